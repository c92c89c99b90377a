"""`fit`, and the `Model` that it gives."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone

from miltool.api.heat_maps import HeatMaps
from miltool.core.bags import Bags
from miltool.core.contract.predictor import InstanceRule
from miltool.core.contract.splits import forget_training_bags
from miltool.core.destinations import Destination
from miltool.core.errors import (
    DataError,
    MiltoolError,
    blaming,
    flag,
    listing,
    notify,
    suggestion,
    warn,
    warn_ignored_option,
)
from miltool.core.familiarity import Mask
from miltool.core.grids import flow, plain
from miltool.core.identity import describe
from miltool.core.labels import Label
from miltool.core.limits import MAX_REPEATS
from miltool.core.metrics import METRICS
from miltool.core.resources import versions
from miltool.datasets.dataset import Dataset
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, is_readable, refuse_options
from miltool.datasets.options import as_repeated, read_options
from miltool.datasets.pairs import is_pair
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.datasets.sources import files_read
from miltool.datasets.summary import summary
from miltool.experiments.computing.progress import progress_bar
from miltool.models import explaining, given_options, holdout, overlap, unfamiliar
from miltool.models.answers import answers_of
from miltool.models.importance import chosen_inputs, permutation_importance, refuse_many_features
from miltool.models.no_model import usual_answer
from miltool.models.schema import Schema
from miltool.models.score_ranges import ScoreRanges, score_ranges
from miltool.models.storage import files
from miltool.models.storage.contents import holds_training_data
from miltool.models.storage.records import read_record, record_path
from miltool.models.uncertainty import Uncertainty
from miltool.reporting.evaluation import Evaluation
from miltool.reporting.formats import frame_as_csv
from miltool.specs.building import build_for_data, implied_task, warn_of_plain_learner
from miltool.specs.mappings import spec_record
from miltool.specs.yaml_reading import read_spec

_HOLDS_DATA = (
    "The model holds training instances or bags' vectors; share it only as you would the data."
)


@with_reading_options
def fit(
    data: Any, method: Any = "auto", *, uncertainty: bool = False, **options: Unpack[ReadingOptions]
) -> "Model":
    """Train a method on all of the data, as `miltool fit` does.

    Parameters
    ----------
    data : name, path, data set, data frame or pair (bags, labels)
    method : spec, estimator or PyTorch module class
        An estimator is copied, and itself stays as it is.
    uncertainty : bool
        Also learn, by ten more fits, how far to trust a prediction; see `Model.predict`.
    **options
        How to read the data, as for `load_dataset`. The model remembers them for new data.
        Bags that `holdout` names are left out, for `Model.evaluate` to score.
    """
    spec = read_spec(method) if isinstance(method, str) else method
    loaded = None if is_readable(data) else as_dataset(data, options, implied_task([spec]))
    task = loaded._task if loaded else read_options(options).roles.task
    if uncertainty and not task.has_regions:
        raise MiltoolError(
            f"{flag('uncertainty', True)} gives intervals that hold the truth, but "
            f"{task.predicts} is never observed. Leave the option out."
        )
    estimator = clone(build_for_data(spec, "method", task))  # its faults need not wait for the data
    dataset = (whole := loaded or as_dataset(data, options)).labelled()
    for name in options.keys() & {"stratify", "subgroup"}:
        warn(f"here {flag(name)} only keeps its column out of the features.")
    warn_of_unused_unrelated(options, whole)
    schema = Schema.of_data(dataset)
    written = spec_record(spec, "method")
    warn_of_plain_learner(written, dataset.bags)
    y, asked = (data[1], options.get("positive")) if is_pair(data) else (dataset.labels, None)
    positive = {} if asked is None else {"positive": asked}  # a user's `fit` may not take it
    with blaming(f"{plain(method)} failed on {_name(data, dataset)}"):
        trust = vars(Uncertainty.learn(estimator, dataset)) if uncertainty else None
        estimator.fit(dataset.bags, y, **positive)
    forget_training_bags(estimator)  # a model checks its test bags by its record, and only those
    seen = schema.seen | holdout.remembered(whole)
    known: dict[str, Any] = {"spec": written, "reading": schema.reading, "seen": seen}
    known |= {"summary": summary(whole), "left_out": whole.left_out}
    usual = usual_answer(dataset._task, dataset.y)
    known |= {"usual": dataset.class_names[int(usual)] if dataset.classes else usual}
    known |= {"uncertainty": trust, "score_ranges": score_ranges(estimator, dataset)}
    with warnings.catch_warnings(action="ignore"):  # of cleaning, which the fit has given
        known |= {"holds_data": holds_training_data(estimator, dataset.bags)}
    model = Model._of(estimator, known)
    model._inputs = [path.absolute() for path in files_read(data, options)]
    return model


class Model:
    """A fitted method, with what it knows of its training data. `fit` and `Model.load` give one.

    Each `data` is a name, a path, a data set, a data frame, or bags. The path may be a folder of
    bags' files, or one of them. Files and frames are read as the training data was, with their
    features and covariates matched by name; reading `options` win over that.
    `positive` names the class that scores and metrics speak for. A model of plain arrays takes
    named columns only with `by_position=True`. `force=True` lets an output replace a file that
    miltool did not write, but never an input.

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
        self._summary = ""
        self._schema, self._versions = Schema.of_estimator(estimator, {}, {}), versions()
        self._uncertainty: Uncertainty | None = None
        self._usual: str | float | None = None  # the commonest class or the mean target
        self._score_ranges: ScoreRanges = {}
        self._holds_data = False  # if that was found with the training bags at hand
        self._inputs: list[Path] = []  # the files of its training data
        self._file: Path | None = None

    @property
    def classes(self) -> tuple[Label, ...]:
        """The training labels, with the negative one first if there are two; else empty."""
        labels = np.asarray(getattr(self.estimator, "classes_", ())).tolist()
        return tuple(labels[::-1] if getattr(self.estimator, "flipped_", False) else labels)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a file that `save`, `save_model` or `miltool fit` wrote. No code in it is run."""
        stored = files.read_model_file(Path(path))
        stored["seen"] |= read_record(Path(path))
        model = cls._of(stored["model"], stored)
        model._name, model._versions = str(path), stored["versions"]
        model._file = Path(path).absolute()
        return model

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the model file, which holds no id. It replaces no file but a model, unless forced.

        The record of the training bags, by which `evaluate` leaves them out, goes beside it with
        the further ending .record. Ids can be tested against that file, so keep it with the data.
        """
        schema, seen = self._schema, self._schema.seen
        known: dict[str, Any] = {"reading": schema.reading, "seen": overlap.public_part(seen)}
        known |= {"left_out": schema.left_out, "summary": self._summary}
        known |= {"usual": self._usual, "holds_data": self._holds_data}
        known |= {"score_ranges": self._score_ranges}
        known |= {"uncertainty": vars(self._uncertainty)} if self._uncertainty else {}
        spec = describe(self.estimator) if self._spec is None else self._spec
        record = seen if overlap.has_record(seen) else None
        files.write_model_file(
            self.estimator,
            Path(path),
            spec,
            record=record,
            inputs=self._inputs,
            force=force,
            **known,
        )
        if record:
            notify(
                f"{record_path(Path(path))} records the training bags and their ids, so that "
                "tests can leave them out. Share the model without it."
            )

    @with_reading_options
    def predict(
        self,
        data: Any,
        *,
        level: float | None = None,
        embeddings: str | Path | None = None,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """A row for each bag, with its `bag` id and `prediction`; for survival, its `risk`.

        Classes add a probability `p_<class>` for each and, if there are two, a `score` that is
        above 0 for the positive one.

        `unfamiliar` marks a bag that is unlike the training bags, and whose prediction is not to be
        trusted. A bag without any value gets none.

        A model that was fitted with `uncertainty` adds `low` and `high` for a target, or else the
        `classes` that cannot be ruled out, joined by "|". These hold the truth for a share `level`
        of new bags, 0.9 by default, and of each class; but not for unfamiliar ones.

        `embeddings` names a .csv file for what `embed` gives.
        """
        self._check_level(level)
        vectors_file = self._vectors_file(embeddings, data, options, force)
        new, asked = self._read(data, options)
        estimator, task, classes = self.estimator, self._schema.task, self._classes(asked)
        with blaming(f"{self._name} failed on {_name(data, new)}"):
            answers = answers_of(estimator, new.bags, classes)
            said = np.asarray(estimator.predict(new.bags)) if classes else answers["scores"]
        labels = map(str, getattr(estimator, "classes_", ()))
        proba = {name: answers["proba"][:, classes.index(name)] for name in labels}
        more: dict[str, Any] = task.model_columns(answers["scores"], proba)
        if trust := self._uncertainty:
            more |= task.region_columns(trust.region(task, answers, classes, level), classes)
        table = pd.DataFrame({"bag": new.ids, task.answer: said, **more})
        if (is_blank := unfamiliar.is_blank(new.bags)).any():
            names = listing(np.array(new.ids)[is_blank], 3)
            warn(f"{new.name}: the bags {names} have no values, so they get no prediction.")
        table = _emptied(table, is_blank)
        table["unfamiliar"] = marked = self._is_unfamiliar(new)
        unfamiliar.warn_if_many(new, marked & ~is_blank)
        if self.estimator._familiarity is None:  # an earlier release's cannot vouch for the others
            table["unfamiliar"] = table["unfamiliar"].astype("boolean").where(marked)
        if vectors_file:
            vectors_file.write(frame_as_csv(self._embedded(new.ids, new.bags)))
        return table

    @with_reading_options
    def embed(self, data: Any, **options: Unpack[ReadingOptions]) -> pd.DataFrame:
        """A row for each bag: its `bag` id, and the vector that the method makes of its instances.

        `network` has one, and so has each method that fits a learner on such vectors.
        """
        new, _ = self._read(data, options)
        return self._embedded(new.ids, new.bags)

    @with_reading_options
    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        level: float | None = None,
        **options: Unpack[ReadingOptions],
    ) -> Evaluation:
        """Score the model on held-out bags. Bags that are given as arrays need their labels, `y`.

        Copies of training bags are left out. Of the training file, it scores what `fit` held out.

        Returns
        -------
        metrics : DataFrame
            A row for each metric, in the units that tables show: its `value`, and the `low` and
            `high` of a 95% interval from resampling the bags, or whole groups if there are any.
        confusion, by_class : DataFrame or None
            The number of bags, with a row for each true class and a column for each predicted one;
            and the figures of each class against the rest.
        subgroups : DataFrame or None
            With the option `subgroup`, a row for each of its columns' values and each metric.
        unfamiliar : float or None
            The per cent of the bags that `predict` would mark.
        level, coverage, coverage_by_class, width : float, dict or None
            With `uncertainty`, as in `predict`: the per cent of the bags whose interval or set
            holds the truth, the same for each class, and its mean width or size.
        notes : list of str or None
            Where the model is worse than no model, or covers far less than the level.
        to_latex(), to_markdown(), to_dict()
            The tables for a paper; and all that `miltool evaluate --json` prints.
        """
        self._check_level(level)
        tested = self._tested(data, y, options)
        has_truth = tested.instance_truth is not None and len(tested.classes) <= 2
        levels = tested._own.levels()
        with blaming(f"{self._name} failed on {_name(data, tested)}"):
            answers = answers_of(self.estimator, tested.bags, tested.class_names, has_truth)
        trust = self._uncertainty.judged(tested, answers, level) if self._uncertainty else {}
        if (marked := self._is_unfamiliar(tested)).any() or self.estimator._familiarity:
            trust["unfamiliar"] = 100 * float(marked.mean())
        return Evaluation.of(tested, answers, levels, self._usual, **trust)

    @with_reading_options
    def importance(
        self,
        data: Any,
        y: Any = None,
        *,
        metric: str | None = None,
        feature: str | Sequence[str] = (),
        repeats: int = 5,
        plot: str | Path | None = None,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """How much the model needs each feature and covariate, on held-out bags as for `evaluate`.

        The `importance` of a `feature` is how much worse the metric gets, in the units that tables
        show, when each bag has another bag's values of it. `low` and `high` bound a 95% interval.
        The most important comes first.

        Parameters
        ----------
        metric : str, optional
            By default "auc", or "rmse" for a target, or "c_index" for survival.
        feature : str or list of str, optional
            Only these. By default all, which may be up to 300.
        repeats : int
            The permutations of each feature.
        plot : path, optional
            Draw the first 20 features to a .png, .svg or .pdf file.
        """
        task, wanted = self._schema.task, [*map(str, as_repeated("feature", feature))]
        if (metric := metric or task.judged_by[0]) not in task.metrics:
            hint = suggestion(metric, task.metrics)
            raise MiltoolError(f"{flag('metric')}: {task.name} has no '{metric}'. {hint}")
        if not (isinstance(repeats, Integral) and 1 <= repeats <= MAX_REPEATS):
            raise MiltoolError(f"{flag('repeats')} takes a whole number from 1 to {MAX_REPEATS}.")
        if not (covariates := self._schema.covariates.names):  # before the reading
            refuse_many_features(len(wanted) or self._schema.n_features)
        read, kinds = self._files_read(data, options), ("png", "svg", "pdf")
        picture = plot and Destination(
            plot, "plot of importances", *kinds, inputs=read, force=force
        )
        tested = self._tested(data, y, options)
        unfamiliar.warn_if_many(tested, self._is_unfamiliar(tested))
        if options.get("subgroup"):
            warn_ignored_option(f"{flag('subgroup')} has no effect here.")
        names = [one.name for one in self._schema.features or ()] or tested.bags.feature_names
        inputs = chosen_inputs(names, covariates, wanted, tested.bags)
        with (
            progress_bar("importance", unit="features") as advance,
            blaming(f"{self._name} on {_name(data, tested)}"),
        ):
            table = permutation_importance(
                self.estimator, tested, *inputs, metric, repeats, advance
            )
        if picture:
            from miltool.reporting.importance_plot import draw_importance  # slow to import

            picture.write(draw_importance(table, METRICS[metric], picture.kind))
        return table

    @with_reading_options
    def explain(
        self,
        data: Any,
        top: int | None = None,
        *,
        ids: Any = (),
        features: int | None = None,
        by: InstanceRule | None = None,
        plot: str | Path | None = None,
        image: str | Path | None = None,
        image_scale: float | None = None,
        geojson: str | Path | None = None,
        tile_size: float | None = None,
        pixel_size: float | None = None,
        bounds: tuple[float, float] | None = None,
        embeddings: str | Path | None = None,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """For each bag its instances, and then its features, the most telling first.

        The columns are `bag`, `prediction`, `kind`, `rank`, `item` and `score`, and those that
        the option `keep` names. Instances count from 1 within their bag. Where a bag may have
        several files, `file` and `file_item` tell which, and the place there.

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
        image : path, optional
            A picture of the slide to draw them on. In the path, {slide} stands for each one's name.
        image_scale : float, optional
            The slide's width over the picture's. Needed unless the slide's file has its size.
        geojson : path, optional
            Write each slide's tiles with their scores, for QuPath. It may hold {slide} too.
        tile_size : float, optional
            In the units of the coordinates. By default the file's, or the step between neighbours.
        pixel_size : float, optional
            For `geojson`, a pixel's width if the coordinates have another unit.
        bounds : (x, y), optional
            For `geojson`, the pixels that QuPath crops off the slide's left and top.
        embeddings : path, optional
            As for `predict`.
        """
        for name, count in {"top": top, "features": features}.items():
            if count is not None and not (isinstance(count, Integral) and count >= 0):
                raise MiltoolError(f"{flag(name)} takes a whole number from 0, not {count!r}.")
        vectors_file = self._vectors_file(embeddings, data, options, force)
        places: tuple[str, ...] = ()
        sizes, read = (tile_size, pixel_size), self._files_read(data, options)
        if maps := HeatMaps(plot, image, image_scale, geojson, *sizes, bounds, force, read):
            keep = as_repeated("keep", options.get("keep"))
            places = tuple(n for n in "xy" if len(keep) < 2 and n not in keep and is_readable(data))
            options |= {"keep": keep + places} if places else {}
        new, asked = self._read(data, options, places, explained=True)
        sample = None if "max_instances" in options else self._schema.reading.get("max_instances")
        new = unfamiliar.without_blanks(_only(ids, new))
        query = explaining.Query(self.estimator, new, self._schema.classes, asked, sample)
        as_predicted = new.sampled(sample) if sample else new
        unfamiliar.tell_of_unfamiliar(new, self._is_unfamiliar(as_predicted))
        vectors = self._embedded(new.ids, as_predicted.bags) if vectors_file else None
        with blaming(f"{self._name} failed on {_name(data, new)}"):
            by_instance = explaining.scores_by_instance(query, by)
            by_feature = None if features == 0 else explaining.scores_by_feature(query)
            table = explaining.explanations(query, by_instance, by_feature, top, features or 5)
        if features and by_feature is None:
            warn_ignored_option(
                f"{flag('features')} has no effect, as this method does not score features."
            )
        if maps:
            maps.write(query, by_instance, by, self._score_ranges)
        if vectors_file and vectors is not None:
            vectors_file.write(frame_as_csv(vectors))
        return table.reset_index(drop=True)

    def __repr__(self) -> str:
        facts, classes = self._facts(), self._schema.classes
        bags = f" on {facts['bags']} bags" if facts["bags"] else ""
        answer = f"It predicts {self._schema.task.predicts}."
        answer = f"It tells {len(classes)} classes apart." if classes else answer
        answer = f"The positive class is '{classes[1]}'." if len(classes) == 2 else answer
        trained = f"Trained{bags} with {facts['features']} features."
        return " ".join([trained, answer, *facts["remarks"]])

    @classmethod
    def _of(cls, estimator: Any, known: dict[str, Any]) -> Self:
        """`known` is what a model file holds beside the estimator; an earlier one lacks some."""
        model = cls(estimator)
        model._spec = known.get("spec", {})
        if known.get("uncertainty"):
            model._uncertainty = Uncertainty(**known["uncertainty"])
        reading, seen = known.get("reading", {}), known.get("seen", {})
        schema = Schema.of_estimator(estimator, reading, seen)
        model._summary = known.get("summary", "")
        model._usual, model._score_ranges = known.get("usual"), known.get("score_ranges", {})
        model._holds_data = known.get("holds_data", False)
        model._schema = replace(schema, left_out=known.get("left_out", {}))
        return model

    def _embedded(self, ids: Sequence[str], bags: Bags) -> pd.DataFrame:
        with blaming(f"{self._name} failed"):
            vectors = self.estimator._embedded(bags)
        if vectors is None:
            raise MiltoolError(
                f"{self._name} makes no single vector of a bag. network, statistics, set_kernel, "
                "mind and miccllr are among the methods that do."
            )
        table = pd.concat([pd.Series(ids, name="bag"), vectors], axis=1)
        return _emptied(table, unfamiliar.is_blank(bags))

    def _is_unfamiliar(self, data: Dataset) -> Mask:
        return unfamiliar.is_unfamiliar(data, self.estimator._familiarity, self._schema.covariates)

    def _files_read(self, data: Any, options: dict[str, Any]) -> list[Path]:
        given = {name: value for name, value in options.items() if value is not None}
        own = [self._file, record_path(self._file)] if self._file else []
        return [*files_read(data, self._schema.reading | given), *self._inputs, *own]

    def _vectors_file(
        self, path: str | Path | None, data: Any, options: dict[str, Any], force: bool
    ) -> Destination | None:
        if not path:
            return None
        inputs = self._files_read(data, options)
        return Destination(path, "table of embeddings", "csv", inputs=inputs, force=force)

    def _facts(self) -> dict[str, Any]:
        schema, spec = self._schema, self._spec
        has_spec = isinstance(spec, dict) and "type" in spec
        tuned = [f"Tuning chose {self.estimator.chosen_}."] if self.estimator._to_tune else []
        holds_data = self._holds_data or holds_training_data(self.estimator)
        return {
            "method": flow(spec) if has_spec else plain(self.estimator),
            "task": schema.task.name,
            "bags": schema.seen.get("n_bags"),
            "features": schema.n_features,
            "feature_names": [feature.name for feature in schema.features or ()],
            "covariates": self.estimator._known_covariates.names,
            "classes": list(self.classes),
            "positive": self.classes[1] if len(self.classes) == 2 else None,
            "reading": plain(schema.reading),
            "read_as": self._summary,
            "left_out": schema.left_out,
            "remarks": tuned + self.estimator._all_remarks() + [_HOLDS_DATA] * holds_data,
            "holds_training_data": holds_data,
            "record": overlap.has_record(schema.seen),
            "uncertainty": self._uncertainty is not None,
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
        by_position = bool(given.pop("by_position", False))
        is_species = isinstance(data, str) and data == "birds"  # where each is a data set
        is_of_reading = self._schema.task.has_positive and not self._schema.classes
        positive = None if is_species or is_of_reading else given.pop("positive", None)
        asked = given_options.asked_class(self._schema, positive, one_of_many=explained)
        schema, trained = self._schema, self.estimator._known_covariates.names
        given = given_options.without_idle_covariates(schema, trained, given)
        given_options.refuse_options_of_fit(schema, given)
        if not is_readable(data):
            refuse_options(given)
        finds_holdout = scoring and is_readable(data)
        options = holdout.with_its_column(schema.seen, given) if finds_holdout else given
        new = schema.read(data, options, optional, whole=explained, scored=scoring)
        given_options.check_followed(schema, given, new, scoring)
        if by_position and schema.features:
            warn_ignored_option(
                f"{flag('by_position', True)} has no effect, as the model's features have names."
            )
        new = schema.matched(new, by_position, cure=f"add {flag('by_position', True)}")
        new = holdout.only_held_out(schema.seen, new, given) if finds_holdout else new
        return new._for_testing(), asked

    def _tested(self, data: Any, y: Any, options: dict[str, Any]) -> Dataset:
        """The labelled bags, with the class that was asked for as the positive one."""
        if y is not None and (is_readable(data) or isinstance(data, Dataset)):
            raise DataError("`y` is for bags that are arrays; this data holds its own labels.")
        new, asked = self._read(data if y is None else (data, y), options, scoring=True)
        tested, classes = (
            self._schema.held_out(new, options),
            self.classes[:: -1 if asked == 0 else 1],
        )
        return tested.with_classes(classes) if classes else tested

    def _check_level(self, level: float | None) -> None:
        if self._uncertainty:
            self._uncertainty.checked(level)
        elif level is not None:
            cure = f"fit it again with {flag('uncertainty', True)}"
            raise MiltoolError(
                f"{flag('level')}: {self._name} knows nothing of its errors; {cure}."
            )


def check_destination(
    path: Path, data: Any, options: dict[str, Any], plugins: Iterable[str], force: bool
) -> None:
    """Fail before a fit on this data, as `Model.save` would after it."""
    files.destinations(path, [*files_read(data, options), *plugins], force)


def _emptied(table: pd.DataFrame, rows: Mask) -> pd.DataFrame:
    """Give the table with nothing but the bags' ids in these rows."""
    if not rows.any():
        return table
    for name in table.columns[1:]:
        # As objects, whole numbers and truth values stay what they are beside a gap.
        column = table[name] if table[name].dtype.kind == "f" else table[name].astype(object)
        table[name] = column.mask(rows)
    return table


def _name(given: Any, data: Dataset) -> str:
    return str(given) if isinstance(given, str | Path) else data.name


def _only(ids: Any, data: Dataset) -> Dataset:
    wanted = {str(one) for one in np.atleast_1d(ids)}
    for name in sorted(wanted.difference(data.ids)):
        raise DataError(f"{data.name} has no bag '{name}'. {suggestion(name, data.ids)}")
    return data.subset([name in wanted for name in data.ids]) if wanted else data
