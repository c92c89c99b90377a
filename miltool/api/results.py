"""`Results`, from which users get the tables, tests, plots and files of an experiment.

It wraps one or more `ScoreTable`s, each of methods by data sets for one metric. A table that comes
from a run refers to that run's `RunResults`, which hold the folds and the predictions; one that was
read from a CSV file has none.

A *run* is one execution of an experiment. Of a `RunResults`, `scores` has a row for each test fold,
and `run` describes the run: its `datasets`, and its `cells`, each of which is one method on one
data set. A `Block` is a part of a report in no particular format, such as a table or a paragraph;
the functions named `*_blocks` return lists of them. A `Destination` is a file to be written, whose
constructor checks the path and refuses to replace one of the `inputs`. `paper_blocks` gives a table
with each score's uncertainty, and `study.dataset_blocks` the tests between data sets on the same
bags. `paired_blocks` tests two runs against each other. `flag` spells an option for a message.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd

from miltool.analysis.change import Change
from miltool.analysis.predictions import class_metrics_table, confusion_table
from miltool.analysis.table import PUBLISHED_SUFFIX, ScoreTable
from miltool.core.destinations import Destination
from miltool.core.errors import DataError, MiltoolError, did_you_mean, flag, quoted_list
from miltool.core.labels import Label
from miltool.experiments.file_authors import report_destination
from miltool.experiments.folder import write_folder
from miltool.experiments.records import ModelRecord
from miltool.experiments.results import INSTANCES_FILE, PREDICTIONS_FILE, RunResults
from miltool.models.intervals import metrics_by_class
from miltool.reporting import evaluation, outputs, study
from miltool.reporting.blocks import Block, with_datasets_as_rows
from miltool.reporting.breakdowns import subgroup_blocks
from miltool.reporting.data_curves import curve_blocks
from miltool.reporting.formats import as_markdown
from miltool.reporting.latex import as_latex
from miltool.reporting.populations import population_blocks
from miltool.reporting.runs import RankedSources
from miltool.reporting.selection import selection_blocks
from miltool.reporting.uncertainty import paper_blocks

if TYPE_CHECKING:
    from miltool.analysis.significance import RankTests
    from miltool.experiments.config_writing import GeneratedConfig


class _NotAnEvaluationError(MiltoolError, AttributeError):
    """A run's results were asked for what only a model's have. `hasattr` takes this for a no."""


class Results:
    """The scores of methods on data sets, from which you can make tables, tests and plots.

    `compare`, `run`, `Model.evaluate`, `load_results` and `rank` return a `Results` object. You do
    not need to construct one yourself. A notebook displays it as a table. You can ask for any
    metric of the task. Values have the same units as in the printed tables, so accuracy, for
    example, is a percentage.

    The results of `Model.evaluate` describe one model on one data set. In those results,
    `confusion`, `by_class`, `subgroups` and `ratios` have no columns for the method and the data
    set, and are None if they do not apply.

    Parameters
    ----------
    source : RunResults or list of ScoreTable
        A run, or the tables that `rank` has gathered.
    config : GeneratedConfig, default=None
        The config that repeats the run, if the run was defined by arguments or by a dict.
    inputs : list of Path, default=()
        The files that were read. No output is allowed to overwrite them.
    baseline : str, default=None
        The default baseline method, against which `tests` compares the other methods.
    alpha : float, default=0.05
        The default significance level.
    ranked_sources : RankedSources, default=None
        For `rank`, the names of the sources, and whether they are two runs or a folder of runs.
    transpose : bool, default=False
        Whether tables are printed with the data sets as rows.

    Attributes
    ----------
    folds : DataFrame
        A row for each method, data set, repeat and fold, with a column for each metric.
    predictions : DataFrame
        A row for each tested bag, with its label, prediction, score and probability.
    confusion, by_class : DataFrame
        For classification, the confusion matrices and the one-vs-rest metrics of each class.
    subgroups : DataFrame
        The metrics of each subgroup, if the option `subgroup` was given.
    ratios : DataFrame
        The hazard ratios or odds ratios of the model's score and of the covariates. They are
        computed only on a fixed test set.
    populations, instance_scores : DataFrame
        If the option `populations` was given, `populations` shows how much each kind of instance
        contributes to each method's score. `instance_scores` holds the out-of-fold scores of each
        instance.
    failures : list of str
        One message for each pair of method and data set that has no score because of an error.
    metrics : DataFrame
        For `Model.evaluate`, each metric's `value` and confidence interval (`low`, `high`).
    level, coverage, coverage_by_class, width : float, dict or None
        These describe the prediction intervals or sets of classes, if `Model.evaluate` tested a
        model that was fitted with `uncertainty`. `level` is the requested coverage. `coverage` is
        the percentage of bags whose interval or set contains the true value, and
        `coverage_by_class` gives this percentage for each class. `width` is the mean size of the
        intervals or sets.
    unfamiliar : float or None
        For `Model.evaluate`, the percentage of bags that are unlike the training bags.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[centre + step / 10], [centre]] for centre in (0, 5) for step in range(4)]
    >>> results = miltool.compare((bags, [0] * 4 + [1] * 4), "minb", folds=2, repeats=1, jobs=1)
    >>> results.table("accuracy")
             data
    method
    minb    100.0
    >>> len(results.folds), len(results.predictions)
    (2, 8)
    """

    def __init__(
        self,
        source: RunResults | list[ScoreTable],
        config: "GeneratedConfig | None" = None,
        inputs: Sequence[Path] = (),
        baseline: str | None = None,
        alpha: float = 0.05,
        ranked_sources: RankedSources | None = None,
        transpose: bool = False,
    ) -> None:
        self._is_from_rank = isinstance(source, list)
        self._tables = source if isinstance(source, list) else [ScoreTable.from_results(source)]
        self._config, self._inputs = config, inputs
        self._baseline, self._alpha, self._transpose = baseline, alpha, transpose
        self._ranked_sources = ranked_sources or RankedSources({})

    def summary(self, metrics: str | Sequence[str] = (), intervals: bool = False) -> pd.DataFrame:
        """Return the table of methods by metrics, for a run on one data set.

        Parameters
        ----------
        metrics : str or list of str, default=()
            The metrics to include. By default, the metrics that the run prints are included.
        intervals : bool, default=False
            If True, the table is returned in long format, as in summary.csv. It has one row per
            `method` and `metric`, with the `value` and the bounds `low` and `high` of its 95%
            confidence interval.

        Returns
        -------
        summary : DataFrame
        """
        names = [metrics] if isinstance(metrics, str) else metrics
        long = study.summary_frame(study.metric_tables(self._run_on_one_dataset(), names))
        if intervals:
            return long
        wide = long.pivot(index="method", columns="metric", values="value")
        return wide.loc[long["method"].unique(), long["metric"].unique()].rename_axis(columns=None)

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Return the table of methods by data sets, as in <metric>.csv.

        Parameters
        ----------
        metric : str, default=None
            The metric to use. If None, the experiment's first metric is used.

        Returns
        -------
        table : DataFrame of shape (n_methods, n_datasets)
            The scores. A score is NaN if it is missing or if the method failed. `attrs["metric"]`
            holds the name of the metric.
        """
        table = self._table(metric)
        values = table.values.rename_axis("method")
        values.attrs["metric"] = table.metric
        return values

    def ranks(self, metric: str | None = None) -> pd.Series:
        """Return each method's average rank over the data sets.

        Parameters
        ----------
        metric : str, default=None
            The metric to use. If None, the experiment's first metric is used.

        Returns
        -------
        ranks : Series of shape (n_methods,)
            The best rank is 1.
        """
        return self._table(metric).average_ranks.rename("average rank").rename_axis("method")

    def tests(
        self, baseline: str | None = None, alpha: float | None = None, metric: str | None = None
    ) -> dict[str, Any]:
        """Test whether the methods differ.

        Parameters
        ----------
        baseline : str, default=None
            The label of the method against which the others are tested.
        alpha : float, default=None
            The significance level. If None, it is the level that was passed to `rank`, or otherwise
            0.05.
        metric : str, default=None
            The metric to use. If None, the experiment's first metric is used.

        Returns
        -------
        tests : dict
            The same content as the output of `miltool rank --format json`, with each table as a
            data frame. If there are several tables of scores, as for a folder of runs, they are
            listed under the key "tables".

            The key "differences" holds the tests between two runs, or between data sets of one run,
            that have the same bags and folds. For two runs, the key "overall" holds a single test
            of the whole change from the first run to the second.
        """
        from miltool.reporting.ranking import ranking_record

        return ranking_record(self._rank_tests(baseline, alpha, metric), self._ranked_sources)

    def diagram(
        self,
        path: str | Path,
        metric: str | None = None,
        alpha: float | None = None,
        *,
        force: bool = False,
    ) -> None:
        """Draw the critical-difference diagram of the methods' ranks.

        If the results compare two runs, the differences between the runs are drawn instead.

        Parameters
        ----------
        path : str or Path
            The .svg, .pdf or .png file to write.
        metric : str, default=None
            The metric to use. If None, the experiment's first metric is used.
        alpha : float, default=None
            The significance level, as in `tests`.
        force : bool, default=False
            If True, an existing file is replaced even if miltool did not write it.
        """
        from miltool.reporting.change_plot import change_plot  # matplotlib is slow to import
        from miltool.reporting.diagram import draw_diagram
        from miltool.reporting.plotting import render

        file = Destination(path, "diagram", "svg", "pdf", "png", inputs=self._inputs, force=force)
        if changes := self._changes(metric, alpha):
            file.write(render(change_plot(changes[0]).draw, file.extension))
            return
        self._table(metric)  # which raises unless there is just one
        file.write(draw_diagram(self._rank_tests(None, alpha, metric)[0], file.extension))

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each method, data set, repeat and fold, with a column for each metric."""
        return run_of(self).scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each tested bag: its label, prediction, score and probability.

        With two classes, the score and the probability refer to the positive class. With more
        classes, they refer to the predicted class. The columns `p_<class>` hold the probability of
        each class. For survival, the table has the columns `time`, `event` and `risk`.

        Labels keep their original type, and bag ids are strings. Bags that were given as a list are
        numbered from 0.
        """
        return self._with_labels(self._run_with_predictions().predictions, "label", "prediction")

    @property
    def confusion(self) -> pd.DataFrame | None:
        """The number of bags for each method, data set, label and prediction, over all repeats.

        For `Model.evaluate`, this is a matrix with the true classes as rows and the predicted
        classes as columns.
        """
        results = self._run_with_predictions()
        if not results.run.model:
            return self._with_labels(confusion_table(results), "label", "prediction")
        matrix, labels = evaluation.model_confusion(results), results.run.datasets[0].labels
        return None if matrix is None else pd.DataFrame(matrix.to_numpy(), labels, labels)

    @property
    def by_class(self) -> pd.DataFrame | None:
        """Each class's sensitivity, specificity, precision and F1, as in classes.csv."""
        if run_of(self).run.model:
            return None if self.confusion is None else metrics_by_class(self.confusion)
        return self._with_labels(class_metrics_table(self._run_with_predictions()), "class")

    @property
    def subgroups(self) -> pd.DataFrame | None:
        """The metrics of each subgroup that the option `subgroup` defines, as in subgroups.csv."""
        results = run_of(self)
        table = results.subgroups
        return evaluation.model_rows(results, table) if results.run.model else table

    @property
    def ratios(self) -> pd.DataFrame | None:
        """The hazard ratios (survival) or odds ratios (two classes) on a fixed test set.

        The table has one row per `term`, with its `ratio`, the confidence bounds `low` and `high`,
        and the p-value `p`. Each ratio is adjusted for the other terms. The term "score" is the
        model's score from the instances alone, without covariates. Its ratio is per standard
        deviation of that score.
        """
        results = run_of(self)
        table = results.ratios
        return evaluation.model_rows(results, table) if results.run.model else table

    @property
    def populations(self) -> pd.DataFrame:
        """How much each kind of instance contributes to the scores, as in populations.csv.

        A population is a kind of instance, such as a cell type. The table is empty unless the
        option `populations` was given. It has one row per `method`, `dataset` and `population`, and
        lists each method's strongest population first.

        `share` is the mean fraction of a bag's instances that belong to the population, from 0 to
        1. `difference` says how the population's contribution to a bag's score differs between the
        outcomes, and `low` and `high` bound its 95% confidence interval. `p` is a one-sided
        p-value, corrected for the number of populations.
        """
        return run_of(self).populations

    @property
    def instance_scores(self) -> pd.DataFrame:
        """The out-of-fold scores of the instances, as in instances.csv.

        The table exists only if the option `populations` was given. It has one row per tested
        instance, with its `dataset`, `bag`, `item` (its number in the bag) and `population`. Each
        column `score_<method>` holds a method's mean score over the repeats.

        For AnnData, the rows have the same order and index as `obs`. For other data, the rows are
        ordered by bag, and are indexed by `bag` and `item`.
        """
        if (table := run_of(self).instances) is None:
            hint = f"A run with {flag('populations')} writes it."
            raise DataError(f"{INSTANCES_FILE} is not with these results. {hint}")
        if (table["name"] != "").any():
            return table.set_index("name").rename_axis(None)
        return table.drop(columns="name").set_index(["bag", "item"])

    @property
    def metrics(self) -> pd.DataFrame:
        """For `Model.evaluate`, each metric's `value` and confidence interval (`low`, `high`).

        The 95% confidence intervals are computed by resampling the bags, or by resampling whole
        groups if the bags have groups.
        """
        self._model_record()
        return evaluation.model_metrics(run_of(self))

    @property
    def level(self) -> float | None:
        """For `Model.evaluate`, the requested coverage of the intervals or sets, from 0 to 1."""
        return self._model_record().level

    @property
    def coverage(self) -> float | None:
        """For `Model.evaluate`, the percentage of bags whose interval or set has the true value."""
        return self._model_record().coverage

    @property
    def coverage_by_class(self) -> dict[Label, float] | None:
        """For `Model.evaluate`, the `coverage` among the bags of each class."""
        by_name = self._model_record().coverage_by_class or {}
        labels = run_of(self).run.datasets[0].labels
        return {label: by_name[str(label)] for label in labels if str(label) in by_name} or None

    @property
    def width(self) -> float | None:
        """For `Model.evaluate`, the mean width of the intervals, or the mean size of the sets."""
        return self._model_record().width

    @property
    def unfamiliar(self) -> float | None:
        """For `Model.evaluate`, the percentage of bags that are unlike the training bags."""
        return self._model_record().unfamiliar

    @property
    def bags(self) -> int:
        """For `Model.evaluate`, the number of test bags."""
        self._model_record()
        return sum(run_of(self).run.datasets[0].tested)

    @property
    def groups(self) -> int | None:
        """For `Model.evaluate`, the number of groups, such as patients, among the test bags."""
        self._model_record()
        return run_of(self).run.datasets[0].groups

    @property
    def positive(self) -> Label | None:
        """For `Model.evaluate`, the positive class, if there are two classes."""
        self._model_record()
        labels = run_of(self).run.datasets[0].labels
        return labels[1] if len(labels) == 2 else None

    @property
    def notes(self) -> list[str] | None:
        """The cautions that are printed under the first table, or None if there are none.

        Each note names a problem that may make the table's values misleading.
        """
        return list(self._tables[0].notes) or None

    @property
    def failures(self) -> list[str]:
        """One message per method and data set that has no score because of an error."""
        failed = run_of(self).run.failed_cells
        return [f"{cell.method} failed on {cell.dataset}: {cell.failure}" for cell in failed]

    def to_dict(self) -> dict[str, Any]:
        """Return what `miltool evaluate --json` prints, for the results of `Model.evaluate`.

        Returns
        -------
        record : dict
            The results as plain Python values, with the classes as strings.
        """
        self._model_record()
        return evaluation.evaluation_record(run_of(self))

    def to_latex(self, metric: str | None = None, *, transpose: bool = False) -> str:
        """Return a table for a paper in LaTeX, as in <metric>.tex.

        Parameters
        ----------
        metric : str, default=None
            The metric of the table. If None, the experiment's first metric is used. Pass "summary",
            "curves" or "selection" to get the table of the .tex file with that name. For the
            results of `Model.evaluate`, None gives all the tables that the evaluation prints. If
            the results compare two runs, you get the table of their differences and the overall
            verdict.
        transpose : bool, default=False
            If True, the rows are the data sets and the columns are the methods.

        Returns
        -------
        latex : str
        """
        return as_latex(self._oriented(self._paper_blocks(metric), transpose))

    def to_markdown(self, metric: str | None = None, *, transpose: bool = False) -> str:
        """Return a table for a paper in Markdown, as in <metric>.md.

        Parameters
        ----------
        metric : str, default=None
            The metric of the table. If None, the experiment's first metric is used. Pass "summary",
            "curves" or "selection" to get the table of the .md file with that name. For the results
            of `Model.evaluate`, None gives all the tables that the evaluation prints. If the
            results compare two runs, you get the table of their differences and the overall
            verdict.
        transpose : bool, default=False
            If True, the rows are the data sets and the columns are the methods.

        Returns
        -------
        markdown : str
        """
        return as_markdown(self._oriented(self._paper_blocks(metric), transpose))

    def report(self, path: str | Path, *, force: bool = False) -> None:
        """Write the self-contained HTML page of `miltool report`.

        Parameters
        ----------
        path : str or Path
            The .html file to write.
        force : bool, default=False
            If True, an existing file is replaced even if miltool did not write it.
        """
        file = report_destination(path, self._inputs, force)
        from miltool.reporting.page import render_page  # slow to import, so after the checks

        changes = self._ranked_sources.reported_changes(self._tables, self._alpha)
        file.write(render_page(self._tables, changes))

    def figures(self, folder: str | Path, *, force: bool = False) -> list[Path]:
        """Write each plot of the report as a .pdf and a .png, as `miltool report --figures` does.

        Parameters
        ----------
        folder : str or Path
            The folder to write to. It is created if it does not exist.
        force : bool, default=False
            If True, existing files are replaced even if miltool did not write them.

        Returns
        -------
        paths : list of Path
        """
        from miltool.reporting.figures import write_figures  # matplotlib is slow to import

        changes = self._ranked_sources.reported_changes(self._tables, self._alpha)
        return write_figures(self._tables, changes, Path(folder).expanduser(), self._inputs, force)

    def save(self, folder: str | Path) -> None:
        """Write a results folder, which `load_results`, `rank` and `miltool report` read.

        If the run was defined by arguments or by a dict, a config file that repeats the run is
        written too. This requires that the data came from files and that the methods have names.

        Parameters
        ----------
        folder : str or Path
            The folder to write to. It is created if it does not exist. If it holds the tables of an
            earlier run, they are replaced.
        """
        results, config, config_file = run_of(self), self._config, {}
        if config:
            text = config.to_yaml(Path(folder))  # whose paths start at the folder
            results = replace(results, run=results.run.model_copy(update={"config": text}))
            config_file = {config.file_name: text} if config.is_runnable else {}
        files = config_file | results.files(outputs.output_files(results))  # by name, with run.json
        write_folder(Path(folder), results, files, config.file_name if config else "", self._inputs)

    def __repr__(self) -> str:
        if self._is_from_rank:
            return format_ranking(self, "text")
        return outputs.summary_text(run_of(self))

    def _repr_html_(self) -> str:
        from miltool.reporting.page import as_html

        first, *others = self._tables
        if self._is_evaluation:
            return as_html(self._paper_blocks(None))
        if first.results and first.results.has_single_dataset and not others:
            blocks = study.summary_blocks(first.results) + subgroup_blocks(first.results)
            return as_html(blocks + population_blocks(first.results, is_brief=True))
        changes = self._changes(None)
        blocks = self._ranked_sources.paired_blocks(changes)
        if not (changes and self._ranked_sources.pair_has_same_methods):
            blocks += [block for table in self._tables for block in paper_blocks(table)]
        if not others:
            blocks += [] if first.has_only_curves else curve_blocks(first)
            blocks += study.dataset_blocks(first)
        return as_html(self._oriented(blocks))

    @property
    def _is_evaluation(self) -> bool:
        return not self._is_from_rank and run_of(self).run.model is not None

    def _model_record(self) -> ModelRecord:
        """Return the description of the evaluated model, or raise if these are another run's."""
        if (model := run_of(self).run.model) is None:
            raise _NotAnEvaluationError(
                "only the results of Model.evaluate have this; use summary(), table() or tests()."
            )
        return model

    def _with_labels(self, table: Any, *columns: str) -> pd.DataFrame:
        """Return a copy of the table, with labels in place of the class names in these columns.

        Stored tables have the classes as text, whereas a data set's `labels` have the type that the
        user gave, such as int.
        """
        table, datasets = table.copy(), run_of(self).run.datasets
        labels = {(data.name, str(label)): label for data in datasets for label in data.labels}
        for column in columns if labels else ():
            table[column] = [labels[key] for key in table[["dataset", column]].itertuples(False)]
        return table

    def _paper_blocks(self, metric: str | None) -> list[Block]:
        """Return a metric's table, or the summary, with its notes, ready for any text format."""
        if metric is None and self._is_evaluation:
            return evaluation.evaluation_blocks(run_of(self))
        if metric == "summary":
            return study.summary_blocks(self._run_on_one_dataset())
        if metric == "selection":
            return selection_blocks(run_of(self).run) or _refuse("no features were selected")
        if metric == "curves":
            blocks = [b for table in study.metric_tables(run_of(self)) for b in curve_blocks(table)]
            return blocks or _refuse("nothing of the data was swept")
        if changes := self._changes(metric):
            return self._ranked_sources.paired_blocks(changes)
        return paper_blocks(self._table(metric))

    def _oriented(self, blocks: list[Block], transpose: bool = False) -> list[Block]:
        return with_datasets_as_rows(blocks) if transpose or self._transpose else blocks

    def _changes(self, metric: str | None, alpha: float | None = None) -> list[Change]:
        """Return the tests of the new run against the old, if these results are of two runs."""
        if self._ranked_sources.pair is None:
            return []
        check_alpha(alpha := self._alpha if alpha is None else alpha)
        return self._ranked_sources.changes(self._tables_for(metric), alpha)

    def _run_on_one_dataset(self) -> RunResults:
        """Return the run, or raise if it has several data sets."""
        results = run_of(self)
        if not results.has_single_dataset:
            count = len(results.run.datasets)
            raise MiltoolError(f"a summary is of one data set, and here are {count}; use table().")
        return results

    def _run_with_predictions(self) -> RunResults:
        """Return the run, or raise if its folder lacks the file of predictions."""
        results = run_of(self)
        if results.predictions is None:
            hint = "Run the experiment again."
            raise DataError(f"{PREDICTIONS_FILE} is not with these results. {hint}")
        return results

    def _tables_for(self, metric: str | None) -> list[ScoreTable]:
        """Return the tables of this metric, made from the runs if need be; all tables for None."""
        if tables := [table for table in self._tables if metric in (None, table.metric)]:
            return tables
        runs = dict.fromkeys(table.results for table in self._tables)
        if None in runs:
            raise MiltoolError(f"a table of scores is read by one metric; give '{metric}' to rank.")
        return [ScoreTable.from_results(run, metric) for run in runs if run]

    def _table(self, metric: str | None) -> ScoreTable:
        """Return the table of this metric, or raise if there are several."""
        tables = self._tables_for(metric)
        if len(tables) > 1:
            raise MiltoolError(
                f"this takes one table, but there are {len(tables)}. Name one run or file, such as "
                f"that of {tables[0].name}, and at most one metric."
            )
        return tables[0]

    def _rank_tests(
        self, baseline: str | None, alpha: float | None, metric: str | None
    ) -> list["RankTests"]:
        """Return the tests of each table of this metric. None stands for this object's defaults."""
        tables, alpha = self._tables_for(metric), self._alpha if alpha is None else alpha
        check_alpha(alpha)
        baseline = baseline_label(tables, self._baseline if baseline is None else baseline)
        from miltool.analysis.significance import RankTests  # slow to import, so after the checks

        return [RankTests(table, alpha, baseline) for table in tables]


def _refuse(reason: str) -> NoReturn:
    raise MiltoolError(f"this run has no such table, as {reason}.")


def run_of(results: Results) -> RunResults:
    """Return the run that the results come from; raise if they are of several, or of a CSV file."""
    runs = {table.results for table in results._tables}
    run = runs.pop()
    if runs or run is None:
        names = quoted_list(dict.fromkeys(table.name for table in results._tables))
        raise MiltoolError(f"this takes the folds of one run, and {names} is not one.")
    return run


def format_ranking(results: Results, output_format: str) -> str:
    """Return the ranks and tests as `miltool rank` prints them, in one of its formats."""
    from miltool.reporting.ranking import render_ranking

    tests = results._rank_tests(baseline=None, alpha=None, metric=None)
    return render_ranking(tests, output_format, results._ranked_sources, results._transpose)


def check_alpha(alpha: float) -> None:
    """Raise unless `alpha` is a sensible level of significance."""
    if not 1e-6 <= alpha <= 0.5:
        raise MiltoolError(f"{flag('alpha')} must lie between 0.000001 and 0.5; 5% is 0.05.")


def baseline_label(tables: list[ScoreTable], baseline: str | None) -> str | None:
    """Return the label of the baseline's row, with a suffix if its scores are from a paper."""
    labels = [label for table in tables for label in table.values.index]
    if baseline is None or baseline in labels:
        return baseline
    if f"{baseline}{PUBLISHED_SUFFIX}" not in labels:
        hint = did_you_mean(baseline, labels)
        raise MiltoolError(f"{flag('baseline')}: no method '{baseline}'. {hint}")
    return baseline + PUBLISHED_SUFFIX
