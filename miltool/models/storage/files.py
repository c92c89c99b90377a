"""Model files: zip archives of one JSON document and plain arrays. They hold no code."""

import json
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Floats
from miltool.core.contract.estimator import libraries_of
from miltool.core.contract.predictor import BagPredictor
from miltool.core.destinations import Destination
from miltool.core.errors import IN_SHELL, DataError, MiltoolError, command, flag, listing, warn
from miltool.core.identity import describe
from miltool.core.resources import check_nameable, versions
from miltool.models.storage.archives import Pools, as_archive, check_size, pools_of
from miltool.models.storage.format_detection import DOCUMENT, is_model_file
from miltool.models.storage.migrations.contents import upgrade_contents
from miltool.models.storage.migrations.format1 import Format1Converter
from miltool.models.storage.migrations.objects import FORMAT
from miltool.models.storage.packing import Packer
from miltool.models.storage.records import is_record_file, record_content, record_path
from miltool.models.storage.trust import UntrustedError, is_users
from miltool.models.storage.unpacking import Unpacker


def save_model(model: BagPredictor, path: str | Path, *, force: bool = False) -> None:
    """Save a fitted bag method, for `load_model` and for `Model.load` and the commands.
    A model that could not be loaded again is refused, with the reason.

    It replaces no file but a model or, with `force`, any other.
    """
    write_model_file(model, Path(path), describe(model), force=force)


def load_model(path: str | Path) -> Any:
    """Load a fitted bag method. A file that is damaged or holds an untrusted type is refused.

    Loading runs no code from the file. A class of your own must be defined or imported first.
    """
    return read_model_file(Path(path))["model"]


def destinations(
    path: Path, inputs: Iterable[object], force: bool, with_record: bool = True
) -> list[Destination]:
    """Check the places of a model and of its record."""
    inputs = list(inputs)
    places = [Destination(path, "model", inputs=inputs, force=force, is_own=is_model_file)]
    if with_record:
        beside, purpose = record_path(path), "record of training bags"
        places += [Destination(beside, purpose, inputs=inputs, force=force, is_own=is_record_file)]
    return places


def write_model_file(
    model: BagPredictor,
    path: Path,
    spec: Any,
    *,
    record: dict[str, Any] | None = None,
    inputs: Iterable[object] = (),
    force: bool = False,
    **training: Any,
) -> None:
    """`training` is what a `Schema` keeps of the training data. The `record` goes beside it."""
    check_storable(model)
    places = destinations(path, inputs, force, with_record=record is not None)
    try:
        text, pools = _packed_and_proved(model, {"spec": spec, **training})
    except UntrustedError as error:
        raise DataError(
            f"the model {_untrusted(error)} A file can hold arrays, plain values, estimators, and "
            "objects of classes that are defined beside your own estimator; but no code."
        ) from None
    except Exception as error:
        raise DataError(
            f"the model could not be loaded again if it were saved: {error}."
        ) from error
    content = as_archive(DOCUMENT, text, pools, "the model")
    if record is not None:
        places[1].write(record_content(record, content))
    places[0].write(content)
    if record is None and is_record_file(record_path(path)):
        record_path(path).unlink()  # it was of the model that is replaced


def check_storable(model: Any) -> None:
    if not isinstance(model, BagPredictor):
        cure = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
        cure = " Call its own save." if hasattr(model, "save") else cure
        raise MiltoolError(f"only bag methods can be saved, not {type(model).__name__}.{cure}")
    check_is_fitted(model)


def read_model_file(path: Path) -> dict[str, Any]:
    """The `model`, its `spec`, the `versions` that wrote it, and whatever else was written."""
    check_nameable(path)
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            check_size(archive, str(path))
            document, pools = _read_archive(archive)
        if document["format"] > FORMAT:
            raise DataError(f"{path} was written by a newer miltool; upgrade to use it.")
        contents = _checked_contents(document, pools, path)
        if most := contents.get("reading", {}).get("max_instances"):
            contents["model"]._sampled_to = most  # even if no training bag was larger
        contents = upgrade_contents(contents, document["format"])
        return {"seen": {}} | contents | {"versions": document["versions"]}
    except UntrustedError as error:
        how = f"name its file with {flag('plugin')}" if IN_SHELL.get() else "define it first"
        cure = f" If that is your own class, {how}."
        raise DataError(f"{path} {_untrusted(error)}{cure * is_users(str(error))}") from None
    except Exception as error:  # damage can surface as almost any exception
        if isinstance(error, DataError) and str(error).startswith(str(path)):
            raise
        raise DataError(
            f"{path} is damaged, or is not a miltool model; make one with {command('fit')}."
        ) from error


def _packed_and_proved(model: BagPredictor, facts: dict[str, Any]) -> tuple[str, Pools]:
    """The document and the arrays, which are unpacked once to prove that they can be."""
    packer, scores = Packer(), _trial(model)
    is_repeatable = scores is not None and _agree(scores, _trial(model))
    contents = facts | {"model": model, "trial": scores if is_repeatable else None}
    document = {
        "format": FORMAT,
        "versions": versions() | libraries_of(model),
        "contents": packer.pack(contents),
        "objects": packer.objects,
    }
    text, pools = json.dumps(document), packer.pools()
    own_pools = {name: pool.copy() for name, pool in pools.items()}
    copy = Unpacker(packer.objects, own_pools, same_sklearn=True).unpack(document["contents"])
    if is_repeatable and not _agree(scores, _trial(copy["model"])):
        raise ValueError(
            "a copy scores differently, so some of its state is not in its attributes, or its "
            "class has been defined again since it was fitted"
        )
    return text, pools


def _read_archive(archive: zipfile.ZipFile) -> tuple[dict[str, Any], Pools]:
    if DOCUMENT not in archive.namelist():
        converter = Format1Converter(archive)
        return converter.document(), converter.pools()
    return json.loads(archive.read(DOCUMENT)), pools_of(archive)


def _checked_contents(document: dict[str, Any], pools: Pools, path: Path) -> dict[str, Any]:
    """If the model now runs on other code than it was fitted with, it must pass its trial."""
    ours = versions()["scikit-learn"]
    theirs = document["versions"].get("scikit-learn", ours)
    origin = f"{path} was fitted with scikit-learn {theirs}"
    cure = f"Run `pip install scikit-learn=={theirs}`, or fit the model again."
    unusable = f"{origin}, and does not work with {ours}. {cure}"
    unpacker = Unpacker(document["objects"], pools, theirs == ours, document["format"])
    try:
        contents = unpacker.unpack(document["contents"])
    except Exception as error:
        is_about_others = isinstance(error, UntrustedError) and not str(error).startswith(
            "sklearn."
        )
        if theirs == ours or is_about_others:
            raise
        raise DataError(unusable) from error
    model, expected = contents["model"], contents.get("trial")
    if not isinstance(model, BagPredictor):
        raise TypeError("it holds no bag method")
    check_is_fitted(model)
    if theirs == ours and not unpacker.users:
        return contents
    scores = _trial(model)
    if "trial" in contents:
        passes = expected is None or _agree(expected, scores)
    else:  # format 1 recorded no scores
        passes = scores is not None
    if not passes and theirs != ours and (unpacker.borrowed or not unpacker.users):
        raise DataError(unusable)
    if not passes:
        names = listing(sorted(unpacker.users))
        warn(f"{path} scores differently than when it was saved; the code of {names} has changed.")
    elif unpacker.borrowed:
        names = listing(sorted(unpacker.borrowed))
        warn(f"{origin}, and {ours} does not promise to read its {names} rightly. {cure}")
    return contents


def _trial(model: BagPredictor) -> Floats | None:
    """The model's answers on a few made-up bags near its training mean; None if it fails."""
    means = model.cleaner_.means
    wobble = np.sin(np.arange(12.0 * len(means)).reshape(12, -1) % 1009 * 37.7)
    bags = Bags(means + wobble * (1 + np.abs(means)) / 2, [2, 3, 3, 4])
    if names := model._known_covariates.names:
        bags.covariates = pd.DataFrame(np.nan, range(len(bags)), names)
    hooks = [model._all_scores, getattr(model, "_all_proba", model._all_scores)]
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.column_stack([hook(bags) for hook in hooks])
    except Exception:
        return None


def _agree(expected: Any, scores: Floats | None) -> bool:
    """To a tolerance that float32 arithmetic on another machine meets."""
    return np.shape(scores) == expected.shape and np.allclose(scores, expected, 1e-4, 1e-5, True)  # type: ignore[arg-type]


def _untrusted(error: UntrustedError) -> str:
    return f"holds a type that is not on the trusted list: '{str(error).replace(':', '.')}'."
