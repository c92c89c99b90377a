"""Reads new bags for a saved model, as its training data was read."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags
from miltool.core.errors import DataError, MiltoolError, listing, suggestion, warn
from miltool.datasets.assembly.classes import find_class
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import load_for_prediction
from miltool.datasets.options import NONE, ROLE_OPTIONS
from miltool.models.storage.files import read_model_file

Options = dict[str, Any]

# Another file may differ in every other way, and in its columns' numbers.
_REMEMBERED = (
    *("bag", "label", "target", "instance_truth", "group"),
    *("threshold", "positive", "instance_labels", "files", "array", "max_instances"),
)
_REPLACED_BY = {"label": ("target", "threshold"), "target": ("label", "instance_labels")}
_ONLY_FOR_SCORING = ("labels", "threshold", "instance_labels", "group")
_HASHED_ROWS = 100


@dataclass(frozen=True)
class Query:
    """A model and the bags to put to it.

    `classes` are the model's in the order of its own codes: of two, the negative one first; none
    for a regressor. `asked` is the code of the class that --positive names. `seen` has the
    fingerprints of the training "bags" and "groups", if the file kept them. `sample` is the size
    that training cut its bags down to, if `data` has whole bags all the same.
    """

    model: Any
    data: Dataset
    classes: tuple[str, ...]
    asked: int | None
    seen: dict[str, NDArray[np.uint64]]
    sample: int | None = None

    @property
    def bags(self) -> Bags:
        """As the model is to see them."""
        return (self.data.sampled(self.sample) if self.sample else self.data).bags

    @property
    def sign(self) -> int:
        """-1 if the model's scores speak against the class that was asked for."""
        return -1 if self.asked == 0 and len(self.classes) == 2 else 1

    def refuse_one_class_of_many(self) -> None:
        if self.asked is not None and len(self.classes) > 2:
            raise MiltoolError(
                f"--positive: the model tells {len(self.classes)} classes apart. Leave the option "
                "out, or give it to `miltool fit` for a model of that class against the rest."
            )


def model_and_data(
    path: Path, source: str, given: Options, scoring: bool = False, whole: bool = False
) -> Query:
    """`given` are the user's reading options. With `scoring` the bags' labels will be used, and
    with `whole` all their instances."""
    contents, given = read_model_file(path), dict(given)
    model = contents["model"]
    classes = tuple(map(str, getattr(model, "classes_", ())))
    classes = classes[::-1] if getattr(model, "flipped_", False) else classes
    # For the birds, --positive names a species, which is a data set.
    asked = None if source == "birds" else _asked(given.pop("positive", None), classes)
    if "threshold" in given and not classes:
        raise MiltoolError(
            "--threshold makes classes, but the model predicts a number. Leave the option out, or "
            "give it to `miltool fit`."
        )
    remembered = _remembered(contents.get("reading", {}), given)
    if len(classes) == 2 and source not in CATALOGUE:
        remembered["positive"] = classes[1]
    if "target" in (options := remembered | given) and "threshold" not in options:
        remembered.pop("positive", None)
    elif "target" not in options:
        remembered.pop("threshold", None)
    sample = remembered.pop("max_instances", None) if whole else None
    data = _load(source, model, remembered, given)
    _check_options(given, model, data, scoring)
    return Query(model, data, classes, asked, contents.get("seen", {}), sample)


def fingerprints(bags: Bags) -> dict[str, NDArray[np.uint64]]:
    """A hash of each bag's size and first instances, and of each bag's group."""
    heads = (bag[:_HASHED_ROWS].astype(np.float32).tobytes() + b"%d" % len(bag) for bag in bags)
    groups = (str(group).encode() for group in (() if bags.groups is None else bags.groups))
    return {
        name: np.frombuffer(b"".join(hashlib.sha256(one).digest()[:8] for one in parts), "<u8")
        for name, parts in (("bags", heads), ("groups", groups))
    }


def _asked(positive: str | None, classes: tuple[str, ...]) -> int | None:
    if positive is None:
        return None
    if not classes:
        raise MiltoolError("--positive is for classes, but the model predicts a number.")
    if (code := find_class(positive, classes)) is None:
        hint = suggestion(positive, classes)
        raise MiltoolError(f"the model has no class '{positive}' (--positive). {hint}")
    return code


def _remembered(training: Options, given: Options) -> Options:
    replaced = {*given, *(name for option in given for name in _REPLACED_BY.get(option, ()))}
    return {
        name: value
        for name, value in training.items()
        if name in _REMEMBERED
        and name not in replaced
        and not (name in ROLE_OPTIONS and str(value).isdigit())
    }


def _load(source: str, model: Any, remembered: Options, given: Options) -> Dataset:
    """A model of a folder of files also takes a sheet without groups, or one plain table."""
    errors = []
    has_folder = remembered.keys() & {"files", "array"}
    for left_out in [(), ("group",), ("files", "array")] if has_folder else [()]:
        options = {name: value for name, value in remembered.items() if name not in left_out}
        try:
            if model.cleaner_.features is None:
                return _by_position(source, model.n_features_in_, options | given)
            return load_for_prediction(source, model.cleaner_.features, **(options | given))
        except DataError as error:
            errors.append(error)
    raise errors[0]


def _by_position(source: str, width: int, options: Options) -> Dataset:
    """For a model of plain arrays, whose features have no names."""
    data = load_for_prediction(source, None, **options)
    if data.bags.n_features < width and options.get("keep"):  # so features are among the kept
        data = replace(load_for_prediction(source, None, **options | {"keep": ()}), kept=data.kept)
    nominal = [feature.name for feature in data.bags.features or () if feature.categories]
    if nominal or data.bags.n_features != width:
        names = listing(nominal or data.bags.feature_names)
        found = f"words in {names}" if nominal else f"{data.bags.n_features} ({names})"
        raise DataError(
            f"the model was fitted on arrays, so it takes {width} columns of numbers in their "
            f"order, but {source} has {found}. Leave out any others with --ignore."
        )
    return data


def _check_options(given: Options, model: Any, data: Dataset, scoring: bool) -> None:
    """An option that cannot be followed is refused, and one that changes nothing is pointed out."""
    features = {feature.name.casefold(): feature for feature in model.cleaner_.features or ()}
    for option in ("ignore", "nominal"):
        for column in given.get(option, ()):
            feature = features.get(column.casefold())
            if feature and (option == "ignore" or not feature.categories):
                raise MiltoolError(
                    f"--{option}: the model was trained with '{feature.name}' as it is; "
                    "give this option to `miltool fit`."
                )
    missing = [
        role
        for role in ("label", "target", "instance_truth")
        if (column := given.get(role, NONE)) != NONE
        and data.roles
        and data.name not in CATALOGUE
        and not column.isdigit()
        and data.roles.get(role, "").casefold() != column.strip().casefold()
    ]
    missing += ["group"] if given.get("group", NONE) != NONE and data.bags.groups is None else []
    for role in missing:
        problem = f"--{role.replace('_', '-')}: {data.name} has no usable column '{given[role]}'"
        if scoring:
            raise DataError(f"{problem}.")
        warn(f"{problem}, and needs none.")
    idle = ("fold",) if scoring else ("fold", *_ONLY_FOR_SCORING)
    for option in idle if features and data.roles else ():  # else they mark what is no feature
        may_be_kept = option == "labels" and given.get("keep")
        if option in given and option not in missing and not may_be_kept:
            warn(f"--{option.replace('_', '-')} has no effect on this command.")
