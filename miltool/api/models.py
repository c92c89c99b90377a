"""`Model`: a fitted bag method that reads new data, and predicts, evaluates and explains it.

A model's `Schema` holds the task, the features and the classes of its training data, the options
with which that data was read, and the columns that were `left_out`. The schema's `record` holds
fingerprints of the training bags, by which test sets are checked. They are saved apart from the
model, in the .record file, except for a *public part* that reveals nothing about any single bag.

A bag is *unfamiliar* if it is unlike the training bags, as judged by the estimator's detector,
`familiarity_`. A bag is *blank* if it has no value at all. `Uncertainty` holds the out-of-fold
errors for conformal prediction, which gives each bag a *region*: an interval, or a set of classes.
A *source* is a name, a path or a data frame, to which the reading options apply. A `Destination` is
a checked path to write to. `read_new_data` also returns `positive_index`, the index among the
model's classes of the class that the option `positive` names, or None without that option.
`prefix_errors` re-raises an estimator's errors with a prefix, and `flag` spells an option as the
user would write it. `MINB`, in the example, is multiple-instance naive Bayes.

`with_reading_options` lists a method's `**options` in its signature and docstring, refuses unknown
ones, and drops those that are None.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd

from miltool.api import populations
from miltool.api.batches import in_batches, joined
from miltool.api.heat_maps import HeatMaps  # the plots and GeoJSON files of instance scores
from miltool.api.hit_lists import HitList
from miltool.api.new_data import read_new_data
from miltool.api.scoring_data import ScoringReader
from miltool.core import errors
from miltool.core.bags import Bags, Mask
from miltool.core.contract.predictor import InstanceRule
from miltool.core.destinations import Destination
from miltool.core.errors import DataError, MiltoolError, flag, prefix_errors
from miltool.core.identity import describe_estimator
from miltool.core.labels import Label
from miltool.core.limits import MAX_REPEATS
from miltool.core.metrics import METRICS
from miltool.core.param_grids import inline_yaml, to_yaml_value
from miltool.core.resources import core_versions  # resources: installed files and packages
from miltool.core.times import parse_times
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import is_source
from miltool.datasets.options import NONE, as_tuple
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.datasets.sources import input_paths
from miltool.experiments.computing.progress import progress_bar
from miltool.models import explaining, overlap, unfamiliar
from miltool.models.explaining import ExplanationQuery
from miltool.models.importance import check_feature_count, permutation_importance, select_inputs
from miltool.models.outputs import check_times, predict_outputs, survival_columns
from miltool.models.populations import effects_table
from miltool.models.schema import Schema
from miltool.models.storage import files
from miltool.models.storage.records import read_record, record_path
from miltool.models.storage.training_data import holds_training_data
from miltool.models.uncertainty import Uncertainty
from miltool.reporting.formats import frame_as_csv

if TYPE_CHECKING:
    from miltool.api.evaluating import LockedModel
    from miltool.api.results import Results

_HOLDS_DATA = "The model holds some of the training data, so guard it like the data."


class Model:
    """A fitted method, together with a description of its training data.

    `fit` and `Model.load` return a `Model`. When you pass a file or a data frame to a model, the
    model reads it in the same way as the training data. Features and covariates are matched by
    name.

    Parameters
    ----------
    estimator : BagClassifier, BagRegressor or BagSurvival
        A method that has been fitted.

    Attributes
    ----------
    estimator : BagClassifier, BagRegressor or BagSurvival
        The fitted method itself.
    classes : tuple
        The class labels of the training data. With two classes, the positive class comes second.
        The tuple is empty if the model is not a classifier.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.1], [0.2]], [[0.3], [0.0]], [[5.1], [4.9]], [[5.3], [4.8]]]
    >>> model = miltool.Model(miltool.MINB().fit(bags, ["no", "no", "yes", "yes"]))
    >>> model.save("toy.model")
    >>> miltool.Model.load("toy.model").predict([[[5.0], [5.2]]])[["bag", "prediction"]]
      bag prediction
    0   0        yes
    """

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, str | Path):
            raise MiltoolError("Model takes a fitted estimator; open a file with Model.load.")
        files.check_storable(estimator)  # raises unless it is a fitted bag method
        self.estimator = estimator
        self._name = "the model"  # for messages; a loaded model goes by its path
        self._versions = core_versions()  # of Python and the required libraries
        self._training_files: list[Path] = []
        self._file: Path | None = None  # from which it was loaded
        self._saved_as: dict[str, Any] = {}  # the name and the checksum of its latest file
        self._set_metadata({})

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels of a classifier's classes. With two classes, the positive one comes second."""
        # The estimator's `classes_` are sorted, and `flipped_` is set if the first is positive.
        labels = np.asarray(getattr(self.estimator, "classes_", ())).tolist()
        return tuple(labels[::-1] if getattr(self.estimator, "flipped_", False) else labels)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Load a model from a file, without running any code from the file.

        Parameters
        ----------
        path : str or Path
            A file that `save`, `save_model` or `miltool fit` wrote. If the model's .record file,
            which identifies the training bags, is in the same folder, it is read too.

        Returns
        -------
        model : Model
        """
        stored = files.read_model_file(Path(path))
        stored["seen"] |= read_record(Path(path))  # "seen" is the record of the training bags
        model = cls(stored["model"])
        model._set_metadata(stored)
        model._name, model._versions = str(path), stored["versions"] | stored.get("fitted_with", {})
        model._file, model._saved_as = Path(path).absolute(), _identify(Path(path))
        return model

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the model to a file that contains no bag ids.

        A model from `miltool.fit` also writes a second file, whose name ends in .record. That file
        lets `evaluate` recognise the training bags. Keep it with the data, and do not share it.

        Parameters
        ----------
        path : str or Path
            The file to write. An existing model file at this path is replaced.
        force : bool, default=False
            If True, any other kind of file at this path is replaced too. The training data is never
            replaced.
        """
        full_record = self._schema.record
        metadata: dict[str, Any] = {
            "reading": self._schema.reading_options,
            "seen": overlap.public_part(full_record),
            "left_out": self._schema.left_out,
            "summary": self._reading_summary,
            "usual": self._baseline,
            "holds_data": self._holds_data,
            "score_ranges": self._score_ranges,
            "training": self._training,
            "fitted_with": self._versions,
            "covariates_alone": self._covariates_alone,
        }
        if self._uncertainty:
            metadata["uncertainty"] = vars(self._uncertainty)
        spec = describe_estimator(self.estimator) if self._spec is None else self._spec
        path, inputs = Path(path), self._training_files
        record = full_record if overlap.can_recognise_bags(full_record) else None
        files.write_model_file(
            self.estimator, path, spec, record=record, inputs=inputs, force=force, **metadata
        )
        self._saved_as = _identify(path)
        if record:
            errors.notify(
                f"{record_path(path)} identifies the training bags, so that an evaluation can "
                "leave them out. If you share the model, do not share that file."
            )
        is_told = errors.IN_SHELL.get()  # `miltool fit` prints it anyway
        if not is_told and _holds_training_data(self):
            errors.notify(_HOLDS_DATA)

    @with_reading_options
    def predict(
        self,
        data: Any,
        *,
        top: int | None = None,
        at: float | Sequence[float] = (),
        level: float | None = None,
        embeddings: str | Path | None = None,
        by_position: bool = False,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """Predict each bag's class, target or risk.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The bags, which need no labels. A path may also be a folder with a file for each bag,
            or one such file.
        top : int, default=None
            If given, only this many bags are listed, with the highest first and with a column
            `rank`. Bags are ranked by the score of the positive class, the predicted target or the
            risk. With more than two classes, they are ranked by the probability of the class that
            the option `positive` names.
        at : float or list of float, default=()
            For survival, the times at which to predict the probability of survival. They must lie
            within the follow-up period of the training data.
        level : float, default=None
            The fraction of new bags whose prediction interval or set of classes should contain the
            true value. For classification, this fraction also applies within each class. The model
            must have been fitted with `uncertainty`. If None, the level is 0.9.
        embeddings : str or Path, default=None
            A .csv file to which the vectors of the listed bags are written, as `embed` returns
            them.
        by_position : bool, default=False
            If True, named columns are matched to the model's features by their order. Use this for
            a model that was fitted on arrays, whose features have no names.
        force : bool, default=False
            If True, an output may replace a file that miltool did not write. An input file is never
            replaced.
        **options
            The options for reading the data, as in `miltool.load_dataset`. They override the
            options that were used for training. Here, `positive` names the class that scores and
            metrics refer to. `keep` names columns to copy to the result, from the data or from the
            metadata table `labels`. These columns must have one value per bag.

        Returns
        -------
        predictions : DataFrame
            One row per bag, with its `bag` id and its `prediction`, or its `risk` for survival. A
            bag whose values are all missing gets no prediction. For classification, the columns
            `p_<class>` hold the probability of each class. With two classes, there is also a
            `score`, which is above 0 for the positive class. The column `unfamiliar` marks bags
            that are unlike the training bags. Do not trust their predictions.

            A model that was fitted with `uncertainty` adds further columns. For regression, `low`
            and `high` bound the prediction interval. For classification, `classes` lists the
            classes that cannot be ruled out, separated by "|". A class name that contains "|" is
            put in double quotes. The coverage that `level` promises does not hold for unfamiliar
            bags.

            For survival, `risk_group` is "high" or "low", depending on whether the risk is above
            the median risk of the training bags. Each time in `at` adds a column `survival_<time>`,
            with the probability of having no event up to that time.
        """
        self._check_level(level)
        times = parse_times(at, self._schema.task)
        check_times(self.estimator, times, self._name)
        embeddings_file = self._embeddings_file(embeddings, data, options, force)
        estimator, task = self.estimator, self._schema.task
        hits = HitList(estimator, self._schema, data, options, by_position, top)
        dataset, classes = hits.dataset, hits.classes

        def predict_batch(bags: Bags) -> dict[str, Any]:
            labels = {"labels": estimator.predict(bags)} if classes else {}
            return {**predict_outputs(estimator, bags, classes, times=times), **labels}

        with prefix_errors(f"{self._name} failed on {source_name(data, dataset)}"):
            outputs = joined(in_batches(predict_batch, dataset.bags, "predict"))
        y_pred = outputs["labels" if classes else "scores"]
        class_names = map(str, getattr(estimator, "classes_", ()))
        y_proba = {name: outputs["proba"][:, classes.index(name)] for name in class_names}
        columns: dict[str, Any] = task.model_columns(outputs["scores"], y_proba)  # score, p_<class>
        columns |= survival_columns(outputs)
        if self._uncertainty:
            region = self._uncertainty.region(task, outputs, classes, level)
            columns |= task.region_columns(region, classes)
        table = pd.DataFrame({"bag": dataset.ids, task.prediction_column: y_pred, **columns})
        is_blank = unfamiliar.blank_bags(dataset.bags)
        if is_blank.any():
            names = errors.quoted_list(np.array(dataset.ids)[is_blank], 3)
            problem = f"{dataset.name}: the bags {names} have no values"
            errors.warn(f"{problem}, so they get no prediction.")
        table = _mask_rows(table, is_blank)
        table["unfamiliar"] = is_unfamiliar = self._is_unfamiliar(dataset)
        unfamiliar.warn_if_many(dataset, is_unfamiliar & ~is_blank, self.estimator.familiarity_)
        if estimator.familiarity_ is None:  # with no detector, unmarked bags are left as missing
            table["unfamiliar"] = table["unfamiliar"].astype("boolean").where(is_unfamiliar)
        rows = hits.choose(outputs, is_blank)
        if embeddings_file:
            listed = dataset.subset(rows) if top and len(rows) else dataset  # never of no bags
            vectors = self._embedding_table(listed.ids, listed.bags)
            embeddings_file.write(frame_as_csv(vectors.head(len(rows))))
        return hits.table(table, rows)

    @with_reading_options
    def predict_survival_function(
        self,
        data: Any,
        times: Sequence[float] | None = None,
        *,
        by_position: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """Predict each bag's survival curve, the probability of no event up to each time.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The bags, as for `predict`.
        times : list of float, default=None
            The times at which to evaluate the curves. They must lie within the follow-up period of
            the training data. By default, all times at which the curves step down are used.
        by_position : bool, default=False
            As for `predict`.
        **options
            How to read the data, as for `predict`.

        Returns
        -------
        curves : DataFrame of shape (n_bags, n_times)
            Its index has the bags' ids, and its columns are the times.
        """
        if not self._schema.task.has_times:
            raise MiltoolError(f"{self._name} is for {self._schema.task.name}, not for survival.")
        dataset, _ = read_new_data(self.estimator, self._schema, data, options, by_position)
        with prefix_errors(f"{self._name} failed on {source_name(data, dataset)}"):
            curves = self.estimator.predict_survival_function(
                dataset.bags, times, return_array=True
            )
        columns = self.estimator.unique_times_ if times is None else np.ravel(times)
        curves[unfamiliar.blank_bags(dataset.bags)] = np.nan
        return pd.DataFrame(curves, pd.Index(dataset.ids, name="bag"), columns)

    @with_reading_options
    def embed(
        self, data: Any, *, by_position: bool = False, **options: Unpack[ReadingOptions]
    ) -> pd.DataFrame:
        """Return each bag's embedding, the vector by which the method summarises its instances.

        The method `network` computes embeddings. So does every method that first turns each bag
        into a vector and then fits an ordinary model to those vectors.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The bags, as for `predict`.
        by_position : bool, default=False
            As for `predict`.
        **options
            How to read the data, as for `predict`.

        Returns
        -------
        embeddings : DataFrame
            A row for each bag, with its `bag` id and a column for each component of the vector.
        """
        dataset, _ = read_new_data(self.estimator, self._schema, data, options, by_position)
        return self._embedding_table(dataset.ids, dataset.bags)

    @with_reading_options
    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        metrics: str | Sequence[str] = (),
        at: float | Sequence[float] = (),
        level: float | None = None,
        out: str | Path | None = None,
        name: str = "evaluate",
        by_position: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> "Results":
        """Evaluate the model on labelled bags that it was not trained on.

        The evaluation is the same as that of `compare` or `run` on a fixed test set.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The test bags. Copies of training bags are left out. If this is the training file, only
            the bags that `fit` held out are scored.
        y : array-like of shape (n_bags,), default=None
            The true labels or targets, for bags that are given as arrays.
        metrics : str or list of str, default=()
            Additional metrics, such as one from `register_metric`. They are listed before the usual
            metrics of the task.
        at : float or list of float, default=()
            For survival, the times at which to compute the additional metrics `auc_<time>` and
            `brier_<time>`.
        level : float, default=None
            The level of the prediction intervals or sets, as in `predict`. The evaluation measures
            how often they contain the true value.
        out : str or Path, default=None
            The folder for the output. The results are written to `out/<name>`. If None, nothing is
            written.
        name : str, default="evaluate"
            The name of the evaluation, which is used for its tables and for its folder in `out`.
        by_position : bool, default=False
            As for `predict`.
        **options
            How to read the data, as for `predict`. `subgroup` adds the metrics of each subgroup. If
            the model was fitted without covariates, `covariates` names the columns for which the
            hazard or odds ratios are adjusted.

        Returns
        -------
        results : Results
            The attribute `metrics` holds the model's metrics with 95% confidence intervals, and
            `ratios` holds the hazard or odds ratios. With covariates, `summary` and `tests` compare
            the model with predictions from the instances alone and from the covariates alone.
        """
        from miltool.api import evaluating, running  # slow to import, and `predict` needs neither
        from miltool.api.results import Results
        from miltool.experiments.config import check_name, with_time_metrics
        from miltool.experiments.preparation import warnings_as_notes

        self._check_level(level)
        times, inputs = parse_times(at, self._schema.task), self._input_files(data, options)
        check_times(self.estimator, times, self._name)
        metrics = evaluating.check_added_metrics(metrics, self._schema.task)
        folder = running.check_out_folder(
            out, check_name(name), with_time_metrics(metrics, times), inputs
        )
        with warnings_as_notes("") as notes:
            test = self._test_sets.read_for_evaluation(data, y, options, by_position)
            model = self._locked(test)
            evaluating.check_outcome(model, test, times)
        tested = evaluating.describe_test_set(model, test, notes)
        with prefix_errors(f"{self._name} failed on {source_name(data, test)}"):
            scored = evaluating.score_model(model, tested, name, metrics, times, level)
        running.warn_of_new_notes(scored, already_warned=notes)
        results = Results(scored, inputs=inputs)
        if folder is not None:
            running.save_run(results, folder, name)
        return results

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
        by_position: bool = False,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """Compute the permutation importance of each feature and covariate.

        A feature's importance is how much worse the metric becomes when each bag is given another
        bag's values of that feature.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The test bags, as for `evaluate`.
        y : array-like of shape (n_bags,), default=None
            The true labels or targets, for bags that are given as arrays.
        metric : str, default=None
            The metric to use. If None, it is "auc" for classification, "rmse" for regression, and
            "c_index" for survival.
        feature : str or list of str, default=()
            The features or covariates to assess. By default all are assessed, provided that there
            are at most 300.
        repeats : int, default=5
            The number of permutations of each feature.
        plot : str or Path, default=None
            A .png, .svg or .pdf file in which to plot the 20 most important features.
        by_position : bool, default=False
            As for `predict`.
        force : bool, default=False
            As for `predict`.
        **options
            How to read the data, as for `predict`.

        Returns
        -------
        importances : DataFrame
            One row per `feature`, with the most important first. `importance` has the same units as
            the metric in the printed tables. `low` and `high` bound its 95% confidence interval.
        """
        estimator, schema, task = self.estimator, self._schema, self._schema.task
        wanted = [str(name) for name in as_tuple("feature", feature)]
        metric = metric or task.main_metrics[0]  # the task's default
        if metric not in task.metrics:
            hint = errors.did_you_mean(metric, task.metrics)
            raise MiltoolError(f"{flag('metric')}: {task.name} has no '{metric}'. {hint}")
        if not (isinstance(repeats, Integral) and 1 <= repeats <= MAX_REPEATS):
            raise MiltoolError(f"{flag('repeats')} takes a whole number from 1 to {MAX_REPEATS}.")
        if not schema.covariates.names:  # the count is then known before the data is read
            check_feature_count(len(wanted) or schema.n_features)  # refuses too many
        inputs = self._input_files(data, options)
        plot_file = plot and Destination(
            plot, "plot of importances", "png", "svg", "pdf", inputs=inputs, force=force
        )
        test = self._test_sets.read(data, y, options, by_position)
        unfamiliar.warn_if_many(test, self._is_unfamiliar(test), self.estimator.familiarity_)
        for option in filter(options.get, ("subgroup", "stratify", "populations")):
            errors.warn_ignored_option(f"{flag(option)} has no effect here.")
        names = [column.name for column in schema.features or ()] or test.bags.feature_names
        to_permute = select_inputs(names, schema.covariates.names, wanted, test.bags)
        prefix = f"{self._name} on {source_name(data, test)}"
        with progress_bar("importance", unit="features") as advance, prefix_errors(prefix):
            table = permutation_importance(estimator, test, *to_permute, metric, repeats, advance)
        if plot_file:
            from miltool.reporting.importance_plot import draw_importance  # slow to import

            plot_file.write(draw_importance(table, METRICS[metric], plot_file.extension))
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
        by_position: bool = False,
        force: bool = False,
        **options: Unpack[ReadingOptions],
    ) -> pd.DataFrame:
        """Rank each bag's instances and features by how much they mattered to the prediction.

        The option `populations` names a column with each instance's kind, such as its cell type.
        With this option, the instances' scores are summarised by kind instead, and each kind is
        tested for whether it distinguishes the bags' outcomes. This needs labelled bags, as
        `evaluate` does.

        Parameters
        ----------
        data : str, Path, Dataset, DataFrame, Bags or list of arrays
            The bags, as for `predict`.
        top : int, default=None
            How many instances of each bag to list. None means all.
        ids : list of str, default=()
            Explain only the bags with these ids.
        features : int, default=None
            How many features of each bag to list, if the method can score features. If None, 5 are
            listed, except for AnnData, where no features are listed.
        by : {"alone", "removal"}, default=None
            How to score an instance. "alone" scores the instance as if it were a whole bag.
            "removal" measures how much the bag's score falls when the instance is removed. If None,
            the method's own instance scores are used if it has any, and "alone" is used otherwise.
        plot : str or Path, default=None
            A .png, .svg or .pdf file in which to draw a heat map of the scores. The instances'
            coordinates come from the columns x and y, or from the two columns that `keep` names.
            With `populations`, the table of populations is plotted instead.
        image : str or Path, default=None
            A picture of the slide on which to draw the scores. In the path, `{slide}` is replaced
            by the slide's name.
        image_scale : float, default=None
            The slide's width divided by the picture's. It is needed unless the slide's file states
            the slide's size.
        geojson : str or Path, default=None
            A GeoJSON file for QuPath, to which each slide's tiles and their scores are written.
            This path may also contain `{slide}`.
        tile_size : float, default=None
            The width of a tile, in the units of the coordinates. If None, the width stated in the
            slide's file is used, or otherwise the distance between neighbouring tiles.
        pixel_size : float, default=None
            For `geojson`, the width of a pixel in the units of the coordinates. It is needed if the
            coordinates are not in pixels.
        bounds : tuple of (float, float), default=None
            For `geojson`, the numbers of pixels that QuPath crops from the left and from the top of
            the slide.
        embeddings : str or Path, default=None
            As for `predict`. Only the vectors of the explained bags are written.
        by_position : bool, default=False
            As for `predict`.
        force : bool, default=False
            As for `predict`.
        **options
            How to read the data, as for `predict`. `keep` names columns to copy to the result.

        Returns
        -------
        explanations : DataFrame
            One row per listed instance or feature, with the columns `bag`, `prediction`, `kind`,
            `rank`, `item` and `score`. Instances are numbered from 1 within their bag. If a bag may
            have several files, `file` names the instance's file, and `file_item` is the instance's
            position in that file. For AnnData, the index holds the cells' names, and the rows are
            in the order of `obs` unless `top` is given.

            With `populations`, the table has one row per `population`, with the strongest first.
            The columns `share`, `difference`, `low`, `high` and `p` are as in
            `Results.populations`.
        """
        for name, count in {"top": top, "features": features}.items():
            if count is not None and not (isinstance(count, Integral) and count >= 0):
                raise MiltoolError(f"{flag(name)} takes a whole number from 0, not {count!r}.")
        if options.get("populations", NONE) != NONE:
            populations.refuse_options_of_instances(
                {"top": top, "ids": np.size(ids) or None, "features": features}
                | {"keep": options.get("keep"), "embeddings": embeddings, "geojson": geojson}
                | {"image": image, "image_scale": image_scale, "tile_size": tile_size}
                | {"pixel_size": pixel_size, "bounds": bounds}
            )
            return self._explain_populations(data, by, plot, by_position, force, options)
        estimator, schema = self.estimator, self._schema
        embeddings_file = self._embeddings_file(embeddings, data, options, force)
        inputs = self._input_files(data, options)
        heat_maps = HeatMaps(
            plot, image, image_scale, geojson, tile_size, pixel_size, bounds, force, inputs
        )
        # A heat map needs coordinates. Unless two columns are kept already, look for x and y.
        keep = as_tuple("keep", options.get("keep"))
        coordinates: tuple[str, ...] = ()
        if heat_maps.are_wanted and len(keep) < 2 and is_source(data):
            coordinates = tuple(name for name in ("x", "y") if name not in keep)
            options["keep"] = keep + coordinates
        dataset, positive_index = read_new_data(
            estimator,
            schema,
            data,
            options,
            by_position,
            coordinates,
            whole_bags=True,
            any_class=True,
        )
        dataset = unfamiliar.drop_blank_bags(_select_bags(dataset, ids))
        if features is None and dataset.instance_names is not None:
            features = 0  # so that the rows line up with `obs`
        # Every instance is scored, but predictions use a sample of each bag, as training did.
        training_limit = schema.reading_options.get("max_instances")
        sample_size = None if "max_instances" in options else training_limit
        query = ExplanationQuery(estimator, dataset, schema.classes, positive_index, sample_size)
        sampled = dataset.sampled(sample_size) if sample_size else dataset  # caps the bags' sizes
        is_unfamiliar = self._is_unfamiliar(sampled)
        unfamiliar.report_unfamiliar(sampled, is_unfamiliar, self.estimator.familiarity_)
        vectors = self._embedding_table(dataset.ids, sampled.bags) if embeddings_file else None
        with prefix_errors(f"{self._name} failed on {source_name(data, dataset)}"):
            score = partial(explaining.scores_by_instance, query, by)
            by_instance = joined(
                in_batches(score, dataset.bags, "explain", is_slow=by == "removal")
            )
            by_feature = None if features == 0 else explaining.scores_by_feature(query)
            table = explaining.explanation_table(query, by_instance, by_feature, top, features or 5)
        if features and by_feature is None:
            reason = "this method does not score features"
            errors.warn_ignored_option(f"{flag('features')} has no effect, as {reason}.")
        if heat_maps.are_wanted:
            heat_maps.write(query, by_instance, by, self._score_ranges)
        if embeddings_file and vectors is not None:
            embeddings_file.write(frame_as_csv(vectors))
        return table

    def _explain_populations(
        self,
        data: Any,
        by: InstanceRule | None,
        plot: str | Path | None,
        by_position: bool,
        force: bool,
        options: Mapping[str, Any],
    ) -> pd.DataFrame:
        """Return the table of `explain` for the option `populations`, and draw it if asked."""
        inputs, reader = self._input_files(data, options), self._test_sets
        plot_file = plot and Destination(
            plot, "plot of populations", "png", "svg", "pdf", inputs=inputs, force=force
        )
        test, is_unseen = populations.read_labelled_bags(reader, data, options, by_position)
        unfamiliar.warn_if_many(test, self._is_unfamiliar(test), self.estimator.familiarity_)
        with prefix_errors(f"{self._name} failed on {source_name(data, test)}"):
            effects = populations.explain_populations(reader, test, is_unseen, by)
        if plot_file:
            from miltool.reporting.population_plot import draw_populations  # slow to import

            plot_file.write(draw_populations(effects, test, plot_file.extension))
        return effects_table(effects)

    def __repr__(self) -> str:
        facts, classes = describe_model(self), self._schema.classes
        on_bags = f" on {facts['bags']} bags" if facts["bags"] else ""
        if len(classes) == 2:
            outcome = f"The positive class is '{classes[1]}'."
        elif classes:
            outcome = f"It tells {len(classes)} classes apart."
        else:
            outcome = f"It predicts {self._schema.task.prediction_noun}."
        training = f"Trained{on_bags} with {facts['features']} features."
        return " ".join([training, outcome, *facts["remarks"]])

    def _set_metadata(self, metadata: dict[str, Any]) -> None:
        """Take on what `fit` learnt beside the estimator, by the keys that a model file uses.

        Any key may be absent, as in a file that `save_model` wrote of a bare estimator.
        """
        self._spec = metadata.get("spec")  # the method as the user wrote it
        conformal_errors = metadata.get("uncertainty")
        self._uncertainty = Uncertainty(**conformal_errors) if conformal_errors else None
        reading, record = metadata.get("reading", {}), metadata.get("seen", {})
        schema = Schema.from_estimator(self.estimator, reading, record)
        self._schema = replace(schema, left_out=metadata.get("left_out", {}))
        self._reading_summary = metadata.get("summary", "")  # a line on how the data was read
        self._baseline = metadata.get("usual")  # the commonest class, or the mean target
        self._score_ranges = metadata.get("score_ranges", {})  # for a heat map's colour scale
        self._holds_data = metadata.get("holds_data", False)  # if `fit` found training data in it
        self._training = metadata.get("training")  # what `describe_training` gave
        self._covariates_alone = metadata.get("covariates_alone")  # the baseline of `evaluate`

    def _locked(self, test: Dataset) -> "LockedModel":
        """Return what the evaluation on these bags needs to know of the model."""
        from miltool.api.evaluating import LockedModel, name_method
        from miltool.experiments.records import ModelRecord

        training = self._training or {"bags": self._schema.record.get("n_bags", 0)}
        reading, is_unfamiliar = self._schema.reading_options, self._is_unfamiliar(test)
        outcome = (option for option in self._schema.task.options if option in reading)
        record = ModelRecord(
            **self._saved_as,
            training_sha256=training.get("sha256", ""),
            where=training.get("where", ""),
            excluded=training.get("excluded", {}),
            columns={option: str(as_tuple(option, reading[option])[0]) for option in outcome},
            has_record=overlap.can_recognise_bags(self._schema.record),
            versions=self._versions,
        )
        if is_unfamiliar.any() or self.estimator.familiarity_:
            record.unfamiliar = 100 * float(is_unfamiliar.mean())
        detector = self.estimator.familiarity_
        record.unfamiliar_notes = unfamiliar.describe_difference(test, is_unfamiliar, detector)
        method, baseline = name_method(self.estimator, self._spec), self._covariates_alone
        return LockedModel(method, record, training, baseline, self._baseline, self._uncertainty)

    @property
    def _test_sets(self) -> ScoringReader:
        return ScoringReader(self.estimator, self._schema, self._training, self.classes)

    def _embedding_table(self, ids: Sequence[str], bags: Bags) -> pd.DataFrame:
        """Return a row for each bag with its id and its vector; raise if the method makes none."""
        with prefix_errors(f"{self._name} failed"):
            vectors = self.estimator.embed_new_bags(bags)
        if vectors is None:
            raise MiltoolError(
                f"{self._name} makes no single vector of a bag. network, statistics, set_kernel, "
                "mind and miccllr are among the methods that do."
            )
        table = pd.concat([pd.Series(ids, name="bag"), vectors], axis=1)
        return _mask_rows(table, unfamiliar.blank_bags(bags))

    def _is_unfamiliar(self, data: Dataset) -> Mask:
        """Return for each bag whether its instances or covariates are unlike those of training."""
        return unfamiliar.is_unfamiliar(data, self.estimator.familiarity_, self._schema.covariates)

    def _input_files(self, data: Any, options: Mapping[str, Any]) -> list[Path]:
        """Return the files that no output may replace: the new data's, and the model's own."""
        model_files = [self._file, record_path(self._file)] if self._file else []
        data_files = input_paths(data, {**self._schema.reading_options, **options})
        return [*data_files, *self._training_files, *model_files]

    def _embeddings_file(
        self, path: str | Path | None, data: Any, options: Mapping[str, Any], force: bool
    ) -> Destination | None:
        """Return the checked place for the table of embeddings, if a `path` is given."""
        if not path:
            return None
        inputs = self._input_files(data, options)
        return Destination(path, "table of embeddings", "csv", inputs=inputs, force=force)

    def _check_level(self, level: float | None) -> None:
        """Raise unless the model can give intervals or sets at this level, or none is asked for."""
        if self._uncertainty:
            self._uncertainty.check_level(level)
        elif level is not None:
            problem = f"{flag('level')}: {self._name} knows nothing of its errors"
            raise MiltoolError(f"{problem}; fit it again with {flag('uncertainty', True)}.")


def assemble_model(estimator: Any, metadata: dict[str, Any], data_files: Iterable[Path]) -> Model:
    """Return the `Model` of an estimator that `fit` has just trained on these files.

    `metadata` is what a model file holds beside the estimator, by the keys that it has there.
    """
    model = Model(estimator)
    model._set_metadata(metadata)
    model._training_files = [path.absolute() for path in data_files]
    return model


def _holds_training_data(model: Model) -> bool:
    """Return whether `fit` found training data in the model, or its estimator shows some."""
    return model._holds_data or holds_training_data(model.estimator)


def describe_model(model: Model) -> dict[str, Any]:
    """Return the facts about a model that `miltool.info` gives.

    The estimator's `untuned_params_` is set if any parameter was tuned, and `chosen_` describes the
    result. `fit_remarks` are sentences on what else the fit chose.
    """
    estimator, schema, spec = model.estimator, model._schema, model._spec
    remarks = [f"Tuning chose {estimator.chosen_}."] if estimator.untuned_params_ else []
    remarks += estimator.fit_remarks()
    holds_data = _holds_training_data(model)
    if holds_data:
        remarks.append(_HOLDS_DATA)
    has_spec = isinstance(spec, dict) and "type" in spec
    return {
        "method": inline_yaml(spec) if has_spec else to_yaml_value(estimator),
        "task": schema.task.name,
        "bags": schema.record.get("n_bags"),
        "features": schema.n_features,
        "feature_names": [feature.name for feature in schema.features or ()],
        "covariates": estimator.known_covariates_.names,
        "classes": list(model.classes),
        "positive": model.classes[1] if len(model.classes) == 2 else None,
        "reading": to_yaml_value(schema.reading_options),
        "read_as": model._reading_summary,
        "left_out": schema.left_out,
        "remarks": remarks,
        "holds_training_data": holds_data,
        "record": overlap.can_recognise_bags(schema.record),
        "uncertainty": model._uncertainty is not None,
        "training": model._training,
        "sha256": model._saved_as.get("sha256"),
        "versions": model._versions,
    }


def source_name(source: Any, dataset: Dataset) -> str:
    """Return what a message calls the data: the path as it was given, or the data set's name."""
    return str(source) if isinstance(source, str | Path) else dataset.name


def _identify(path: Path) -> dict[str, str]:
    """Return a model file's name and its SHA-256."""
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _mask_rows(table: pd.DataFrame, rows: Mask) -> pd.DataFrame:
    """Set these rows to missing values in every column but the first, and return the table.

    Integers and booleans become objects first, so that they keep their type beside missing values.
    """
    for name in table.columns[1:] if rows.any() else ():
        column = table[name] if table[name].dtype.kind == "f" else table[name].astype(object)
        table[name] = column.mask(rows)
    return table


def _select_bags(dataset: Dataset, ids: Any) -> Dataset:
    """Return the bags with these ids, or all if there are none; raise for an id that is unknown."""
    wanted = {str(bag_id) for bag_id in np.atleast_1d(ids)}
    if unknown := sorted(wanted.difference(dataset.ids)):
        hint = errors.did_you_mean(unknown[0], dataset.ids)
        raise DataError(f"{dataset.name} has no bag '{unknown[0]}'. {hint}")
    return dataset.subset([bag_id in wanted for bag_id in dataset.ids]) if wanted else dataset
