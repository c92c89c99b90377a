"""Builds the HTML report: one self-contained page, with no script and nothing to fetch.

This module gathers the tables (as blocks, see `blocks.py`) and plots (as data URIs) of each run.
`templates/report.html` lays them out, and reads the attributes of the classes here.

A `ScoreTable` has one metric's `values`, with a row for each method and a column for each data set.
Its `results` are those of the run that it comes from, or None for a CSV file. `results.run`
describes the run's methods and data sets, and `results.scores` has a row for each test fold. A
table that `is_pooled`, or a data set that is `pooled`, has one score for each repeat of the
cross-validation, computed from all of its folds together. A *block* is a piece of a report, such as
a table or notes. `RankTests` compares the methods by their ranks across data sets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2
import numpy as np

from miltool.analysis.change import Change
from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import compare_with_published
from miltool.analysis.significance import RankTests
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import RunResults
from miltool.reporting import breakdowns, study, tables, uncertainty, verdicts
from miltool.reporting.blocks import Block, drop_repeated_notes
from miltool.reporting.change import change_blocks
from miltool.reporting.change_plot import change_plot
from miltool.reporting.data_curves import curve_blocks
from miltool.reporting.evaluation import model_blocks
from miltool.reporting.html_widths import box_plots_width, breakable, grid_width
from miltool.reporting.methods_text import methods_blocks
from miltool.reporting.plots import Plots, list_plots
from miltool.reporting.plotting import SCREEN_DPI, Plot, data_uri, render
from miltool.reporting.populations import population_blocks
from miltool.reporting.ratios import ratio_blocks
from miltool.reporting.selection import selection_blocks
from miltool.reporting.survival_curves import log_rank_blocks


class Box(NamedTuple):
    """A box plot's minimum, quartiles and maximum: `scores`, and their `positions` (0 to 100)."""

    scores: list[float]
    positions: list[int]


class BoxPlots(NamedTuple):
    """The `boxes` of one metric, by method and then by data set, for the macro `box_plots`.

    `ranges` has each data set's lowest and highest score, which are its positions 0 and 100.
    `varies_over` completes the heading "Spread over the ...", with "folds", "repeats" or "seeds".
    """

    varies_over: str
    ranges: dict[str, tuple[float, float]]
    boxes: dict[str, dict[str, Box]]


def make_box_plots(table: ScoreTable) -> BoxPlots | None:
    """Return the box plots of a run's table, or None if no method has several scores."""
    if table.results is None:
        return None
    run, scores = table.results.run, table.results.scores.dropna(subset=table.metric)
    table = table.without_curves
    if table.is_pooled:  # every fold's row then holds the value of its whole repeat
        scores = scores.drop_duplicates(["method", "dataset", "repeat"])
    ranges = {}
    boxes: dict[str, dict[str, Box]] = {method.label: {} for method in run.methods}
    for dataset in table.values.columns:
        rows = scores[scores["dataset"] == dataset]
        if not rows["method"].duplicated().any():
            continue
        low, high = ranges[dataset] = rows[table.metric].min(), rows[table.metric].max()
        for method, values in rows.groupby("method")[table.metric]:
            quantiles = np.percentile(values, [0, 25, 50, 75, 100])
            positions = np.rint(100 * (quantiles - low) / (high - low or 1)).astype(int)
            boxes[method][dataset] = Box(quantiles.tolist(), positions.tolist())
    return (
        BoxPlots(uncertainty.varies_over(table).removeprefix("test "), ranges, boxes)
        if ranges
        else None
    )


class _MetricPart:
    """What the page shows of one metric, for methods on several data sets.

    A table that `is_long` is collapsed, and has no plots or intervals. `verdict` is the conclusion
    of the rank tests, and `significance` has their details. `diagram` is the critical-difference
    diagram, `baseline` the paired tests against one method, and `stds` the table of mean ± std.

    `table` has the blocks of the scores themselves, and `intervals` those of their confidence
    intervals. `paper_blocks` is the table of mean ± std in the style of a paper, with its notes.
    """

    def __init__(self, table: ScoreTable, plots: Plots) -> None:
        name = METRICS[table.metric].title if table.results and table.metric else table.metric_title
        is_own = table.results and METRICS[str(table.metric)].is_own
        self.title = name if is_own else name[0].upper() + name[1:]
        self.is_long = len(table.values) > tables.MAX_DETAILED_METHODS
        self.table = tables.score_blocks(table)
        tests = RankTests(table)
        self.verdict = verdicts.verdict(tests)
        self.significance = verdicts.significance_blocks(tests)
        self.diagram = plots.ranks.get(table.metric)
        self.baseline = verdicts.baseline_blocks(tests)
        self.box_plots = None if self.is_long else make_box_plots(table)
        # The table of scores already shows these notes, so they are dropped from the one below it.
        paper = drop_repeated_notes(uncertainty.paper_blocks(table), table.ranking_notes)
        self.stds = [] if table.stds is None else paper
        self.intervals = [] if self.is_long else uncertainty.interval_blocks(table)


class _RunSection:
    """What the page shows of the run that a table comes from, with all of that run's metrics.

    A run on a single data set has a `summary` and `box_plots` in place of `metrics`. The filter
    `image` draws its `plots`, and `methods` has the paragraphs for a paper's Methods section.
    `comparison` sets the accuracies beside a paper's, and `published` is that as tables.
    `conclusions` says whether each of the paper's claims holds.

    The other attributes are lists of blocks: `differences` has the paired tests, `subgroups` the
    scores of subgroups of bags, `classes` the figures of each class, `log_rank` the tests between
    survival curves, `confusions` the confusion matrices, and `tuning` the settings that tuning
    chose. The paired tests set each method against the covariates alone (`covariate_blocks`) or
    else against a baseline method (`method_blocks`), and compare data sets of the same bags
    (`dataset_blocks`). `model` has what the evaluation of a saved model adds, and `ratios` the
    tables of hazard or odds ratios. `populations` says what each kind of instance adds to the first
    method's score, and `all_populations` to every method's. `curves` has the tables of sweeps over
    the data, and `selection` the features that the folds chose.
    """

    def __init__(self, table: ScoreTable, results: RunResults) -> None:
        self.table, self.run = table, results.run
        metric_tables, is_single = study.metric_tables(results), results.has_single_dataset
        is_long = len(self.run.methods) > tables.MAX_DETAILED_METHODS
        self.plots = list_plots(table, metric_tables)
        is_ranked = not (is_single or table.has_only_curves)
        self.metrics = [_MetricPart(t, self.plots) for t in metric_tables] if is_ranked else []
        curves = [block for each in metric_tables for block in curve_blocks(each)]
        self.curves = drop_repeated_notes(curves, table.notes if is_ranked else ())
        self.selection = selection_blocks(self.run)
        self.summary = study.summary_blocks(results, metric_tables) if is_single else []
        baseline = verdicts.choose_baseline(RankTests(table)) if is_single else None
        method_tests = study.covariate_blocks(results, metric_tables)
        method_tests = method_tests or study.method_blocks(table, baseline, alpha=0.05)
        self.differences = method_tests + study.dataset_blocks(table)
        self.box_plots = make_box_plots(table) if is_single and not is_long else None
        self.subgroups = breakdowns.subgroup_blocks(results)
        self.classes = [] if is_long else breakdowns.class_blocks(results)
        self.log_rank = [] if is_long else log_rank_blocks(results)
        self.confusions = [] if is_long else breakdowns.confusion_blocks(results)
        has_classes = results.task.has_classes
        accuracy = ScoreTable.from_results(results, "accuracy" if has_classes else None)
        self.comparison = compare_with_published(accuracy)
        self.published = tables.published_blocks(accuracy)
        self.conclusions = judge_conclusions(accuracy)
        self.tuning = tables.tuning_blocks(self.run)
        self.model = model_blocks(results)
        self.ratios = [] if is_long else ratio_blocks(results)
        self.populations = population_blocks(results, is_brief=True)
        self.all_populations = [] if is_long else population_blocks(results)
        self.methods = methods_blocks(results)


class _FileSection:
    """What the page shows of a CSV file of scores: one metric, and nothing that needs a run."""

    run = None
    conclusions = ()

    def __init__(self, table: ScoreTable) -> None:
        self.table, self.metrics = table, [_MetricPart(table, list_plots(table, [table]))]


class _ChangeSection:
    """What the page shows of a new run against an old one: the table, the verdict and the plot."""

    def __init__(self, change: Change) -> None:
        self.title = f"{change.new.name} against {change.old.name}"
        *self.table, self.verdict = change_blocks(change)
        self.plot = change_plot(change)


def render_page(score_tables: list[ScoreTable], changes: Sequence[Change] = ()) -> str:
    """Return the page: the `changes`, reproductions of a paper, and then each other table's run."""
    sections = [_RunSection(t, t.results) if t.results else _FileSection(t) for t in score_tables]
    sections.sort(key=lambda section: not section.conclusions)
    template = _environment().get_template("report.html")
    return template.render(sections=sections, changes=list(map(_ChangeSection, changes)))


def as_html(blocks: list[Block]) -> str:
    """Return the blocks as an HTML fragment with its own style, for a notebook."""
    template = '{% from "blocks.html" import show %}<style>td.best { font-weight: 700; }</style>'
    return _environment().from_string(template + "{{ show(blocks) }}").render(blocks=blocks)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("miltool.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["VERDICTS"] = tables.VERDICTS  # the words for whether a claim holds
    for function in (grid_width, box_plots_width, breakable):
        environment.globals[function.__name__] = function
    environment.filters["class_name"] = lambda block: type(block).__name__
    environment.filters["image"] = _image
    return environment


def _image(plot: Plot) -> str:
    """Draw a plot, and return it as the `src` of an HTML image."""
    return data_uri(render(plot.draw, plot.page_format, SCREEN_DPI))
