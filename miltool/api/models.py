"""`fit`, and the `Model` that it gives."""

from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from miltool.core.contract.predictor import InstanceRule
from miltool.core.errors import DataError, MiltoolError, blaming, flag, suggestion, warn
from miltool.core.grids import flow, plain
from miltool.core.identity import describe
from miltool.core.metrics import METRICS, OF_INSTANCES
from miltool.core.resources import check_writable, kind_of, versions, write_atomically
from miltool.core.scores import winners
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import as_dataset, is_readable, refuse_options
from miltool.datasets.options import read_options
from miltool.datasets.pairs import is_pair
from miltool.models import explaining, given_options
from miltool.models.answers import answers_of, evidence_of
from miltool.models.intervals import bootstrap_intervals, confusion_matrix
from miltool.models.schema import Schema
from miltool.models.storage import files
from miltool.models.storage.marks import is_model_file
from miltool.reporting.evaluation import Evaluation
from miltool.specs.building import as_mapping, build_for_data, implied_task, warn_of_plain_learner
from miltool.specs.yaml_reading import read_spec


def fit(data: Any, method: Any = "auto", **options: Any) -> "Model":
    """Train a method on all of the data, as `miltool fit` does.

    Parameters
    ----------
    data : name, path, data set, data frame or pair (bags, labels)
    method : spec, estimator or PyTorch module class
        An estimator is copied, and itself stays as it is.
    **options
        How to read the data, as for `load_dataset`. The model remembers them for new data.
    """
    spec = read_spec(method) if isinstance(method, str) else method
    loaded = None if is_readable(data) else as_dataset(data, options, implied_task([spec]))
    task = loaded._task if loaded else read_options(options).task
    estimator = clone(build_for_data(spec, "method", task))  # its faults need not wait for the data
    dataset = (loaded or as_dataset(data, options)).labelled()
    written = plain(
        as_mapping(spec, "method") if isinstance(spec, str | dict) else {"object": spec}
    )
    warn_of_plain_learner(written, dataset.bags)
    y, asked = (data[1], options.get("positive")) if is_pair(data) else (dataset.labels, None)
    positive = {} if asked is None else {"positive": asked}  # a user's `fit` may not take it
    with blaming(f"{plain(method)} failed on {_name(data, dataset)}"):
        estimator.fit(dataset.bags, y, **positive)
    schema = Schema.of_data(dataset)
    seen = {kind: schema.seen[kind] for kind in ("bags", "groups")}  # later files may reuse ids
    labels = dataset._label_values()
    known = {"spec": written, "reading": schema.reading, "seen": seen, "labels": labels}
    return Model._of(estimator, known)


class Model:
    """A fitted method, with what it knows of its training data. `fit` and `Model.load` give one.

    Each `data` is a name, a path, a data set, a data frame, or bags. Files and frames are read as
    the training data was, with their features matched by name; reading `options` win over that.
    `positive` names the class that scores and metrics speak for.

    Parameters
    ----------
    estimator : fitted bag method
        It stays at hand under this name.
    """

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, str | Path):
            raise MiltoolError("Model takes a fitted estimator; open a file with Model.load.")
        files.check_storable(estimator)
        self.estimator, self._name = estimator, "the model"
        self._spec: Any = None
        self._schema, self._versions = Schema.of_estimator(estimator, {}, {}), versions()
        self._labels: dict[str, Any] = {}

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a file that `save`, `save_model` or `miltool fit` wrote. No code in it is run."""
        stored = files.read_model_file(Path(path))
        model = cls._of(stored["model"], stored)
        model._name, model._versions = str(path), stored["versions"]
        return model

    def save(self, path: str | Path) -> None:
        """Write the model file. It overwrites no file but a model."""
        check_destination(Path(path))
        known = {"reading": self._schema.reading, "seen": self._schema.seen, "labels": self._labels}
        spec = describe(self.estimator) if self._spec is None else self._spec
        files.write_model_file(self.estimator, Path(path), spec, **known)

    def predict(self, data: Any, **options: Any) -> pd.DataFrame:
        """A row for each bag, with its `bag` id and `prediction`.

        Classes add a probability `p_<class>` for each and, if there are two, a `score` that is
        above 0 for the positive one.
        """
        new, asked = self._read(data, options)
        estimator, classes = self.estimator, self._classes(asked)
        with blaming(f"{self._name} failed on {_name(data, new)}"):
            answers = answers_of(estimator, new.bags, classes)
            said = np.asarray(estimator.predict(new.bags)) if classes else answers["scores"]
        labels = map(str, getattr(estimator, "classes_", ()))
        proba = {name: answers["proba"][:, classes.index(name)] for name in labels}
        more = self._schema.task.model_columns(answers["scores"], proba)
        return self._typed(pd.DataFrame({"bag": new.ids, "prediction": said, **more}))

    def evaluate(self, data: Any, y: Any = None, **options: Any) -> Evaluation:
        """Score the model on held-out bags. Bags that are given as arrays need their labels, `y`.

        Returns
        -------
        metrics : DataFrame
            A row for each metric, in the units that tables show: its `value`, and the `low` and
            `high` of a 95% interval from resampling the bags, or whole groups if there are any.
        confusion : DataFrame or None
            The number of bags, with a row for each true class and a column for each predicted one.
        to_latex(), to_markdown(), to_dict()
            Both tables for a paper; and all that `miltool evaluate --json` prints.
        """
        if y is not None and (is_readable(data) or isinstance(data, Dataset)):
            raise DataError("`y` is for bags that are arrays; this data holds its own labels.")
        new, asked = self._read(data if y is None else (data, y), options, scoring=True)
        task, classes, tested = self._schema.task, self._classes(asked), self._schema.held_out(new)
        tested = tested.with_classes(classes) if classes else tested
        has_truth = tested.instance_truth is not None and len(classes) <= 2
        with blaming(f"{self._name} failed on {_name(data, new)}"):
            answers = answers_of(self.estimator, tested.bags, classes, has_truth)
        names = [name for name in (*task.metrics, *OF_INSTANCES) if METRICS[name].reads in answers]
        intervals = bootstrap_intervals(task, names, evidence_of(tested, slice(None), answers))
        metrics = pd.DataFrame(intervals.values(), pd.Index(names, name="metric"))
        confusion, groups = None, tested.bags.groups
        if classes:
            true, said = (
                np.array(classes, object)[one] for one in (tested.y, winners(answers["scores"]))
            )
            confusion = confusion_matrix(true, said, classes)
        n_groups = None if groups is None else len(set(groups))
        return Evaluation(
            task.name, len(tested.ids), n_groups, tested.bags.positive, metrics, confusion
        )

    def explain(
        self,
        data: Any,
        top: int | None = None,
        *,
        ids: Any = (),
        features: int | None = None,
        by: InstanceRule | None = None,
        plot: str | Path | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """For each bag its instances, and then its features, the most telling first.

        The columns are `bag`, `prediction`, `kind`, `rank`, `item` and `score`, and those that
        the option `keep` names. Instances count from 1 within their bag.

        Parameters
        ----------
        top : int, optional
            So many instances of each bag; by default all.
        ids : list of str, optional
            Only these bags.
        features : int, optional
            So many features of each bag, if the method scores them; by default 5.
        by : "alone" or "removal", optional
            As for `instance_scores`.
        plot : path, optional
            Draw the scores on the instances' x and y, to a .png, .svg or .pdf file.
        """
        for name, count in {"top": top, "features": features}.items():
            if count is not None and not (isinstance(count, Integral) and count >= 0):
                raise MiltoolError(f"{flag(name)} takes a whole number from 0, not {count!r}.")
        places: tuple[str, ...] = ()
        if plot:
            kind, keep = kind_of(plot, "png", "svg", "pdf"), read_options(options).keep
            check_writable(Path(plot))
            places = tuple(n for n in "xy" if len(keep) < 2 and n not in keep and is_readable(data))
            options |= {"keep": keep + places} if places else {}
        new, asked = self._read(data, options, places, explained=True)
        sample = None if "max_instances" in options else self._schema.reading.get("max_instances")
        query = explaining.Query(
            self.estimator, _only(ids, new), self._schema.classes, asked, sample
        )
        with blaming(f"{self._name} failed on {_name(data, new)}"):
            by_instance = explaining.scores_by_instance(query, by)
            by_feature = None if features == 0 else explaining.scores_by_feature(query)
            table = explaining.explanations(query, by_instance, by_feature, top, features or 5)
        if features and by_feature is None:
            warn(f"{flag('features')} has no effect, as this method does not score features.")
        if plot:
            from miltool.reporting.heat_map import heat_maps  # matplotlib is slow to import

            write_atomically(Path(plot), heat_maps(query, by_instance, kind))
        return self._typed(table.reset_index(drop=True))

    def __repr__(self) -> str:
        facts, classes = self._facts(), self._schema.classes
        bags = f" on {facts['bags']} bags" if facts["bags"] else ""
        answer = f"It tells {len(classes)} classes apart." if classes else "It predicts a number."
        answer = f"The positive class is '{classes[1]}'." if len(classes) == 2 else answer
        trained = f"Trained{bags} with {facts['features']} features."
        return " ".join([trained, answer, *facts["remarks"]])

    @classmethod
    def _of(cls, estimator: Any, known: dict[str, Any]) -> Self:
        """`known` is what a model file holds beside the estimator; an earlier one lacks some."""
        model = cls(estimator)
        model._spec, model._labels = known.get("spec", {}), known.get("labels", {})
        reading, seen = known.get("reading", {}), known.get("seen", {})
        model._schema = Schema.of_estimator(estimator, reading, seen)
        return model

    def _typed(self, table: pd.DataFrame) -> pd.DataFrame:
        """So that the predictions equal the user's column of labels."""
        if self._labels:
            table["prediction"] = table["prediction"].astype(str).map(self._labels)
        return table

    def _facts(self) -> dict[str, Any]:
        schema, spec = self._schema, self._spec
        has_spec = isinstance(spec, dict) and "type" in spec
        tuned = [f"Tuning chose {self.estimator.chosen_}."] if self.estimator._to_tune else []
        return {
            "method": flow(spec) if has_spec else plain(self.estimator),
            "task": schema.task.name,
            "bags": len(schema.seen["bags"]) if schema.seen else None,
            "features": schema.n_features,
            "feature_names": [feature.name for feature in schema.features or ()],
            "classes": list(schema.classes),
            "positive": schema.classes[1] if len(schema.classes) == 2 else None,
            "reading": plain(schema.reading),
            "remarks": tuned + self.estimator._remarks(),
            "versions": self._versions,
        }

    def _classes(self, asked: int | None) -> tuple[str, ...]:
        """Of two, the one that was asked for comes last."""
        return self._schema.classes[:: -1 if asked == 0 else 1]

    def _read(
        self,
        data: Any,
        given: dict[str, Any],
        optional: tuple[str, ...] = (),
        scoring: bool = False,
        explained: bool = False,
    ) -> tuple[Dataset, int | None]:
        """The new bags, and the code of the class that was asked for."""
        given = {name: value for name, value in given.items() if value is not None}
        is_species = isinstance(data, str) and data == "birds"  # where each is a data set
        positive = None if is_species else given.pop("positive", None)
        asked = given_options.asked_class(self._schema, positive, one_of_many=explained)
        given_options.refuse_options_of_fit(self._schema, given)
        if not is_readable(data):
            refuse_options(given)
        new = self._schema.read(data, given, optional, whole=explained)
        given_options.check_followed(self._schema, given, new, scoring)
        return new, asked


def check_destination(path: Path) -> None:
    check_writable(path)
    if path.is_dir() or (path.exists() and path.stat().st_size and not is_model_file(path)):
        raise MiltoolError(f"{path} exists and is not a model; choose another name.")


def _name(given: Any, data: Dataset) -> str:
    return str(given) if isinstance(given, str | Path) else data.name


def _only(ids: Any, data: Dataset) -> Dataset:
    wanted = {str(one) for one in np.atleast_1d(ids)}
    for name in sorted(wanted.difference(data.ids)):
        raise DataError(f"{data.name} has no bag '{name}'. {suggestion(name, data.ids)}")
    return data.subset([name in wanted for name in data.ids]) if wanted else data
