"""Builds the HTML report: one self-contained page, with no script and nothing to fetch.

This module gathers the tables (as blocks, see `blocks.py`) and plots (as data URIs) of each run.
`templates/report.html` lays them out, and reads the fields of the two classes here.
"""

from dataclasses import dataclass, field

import jinja2

from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import compare_with_published
from miltool.analysis.significance import RankTests
from miltool.analysis.summary import has_single_dataset
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import Run
from miltool.reporting import breakdowns, study, tables, uncertainty, verdicts
from miltool.reporting.blocks import Block, Notes, drop_repeated_notes
from miltool.reporting.curves import draw_curves
from miltool.reporting.diagram import draw_diagram
from miltool.reporting.distributions import BoxPlots, make_box_plots
from miltool.reporting.plotting import data_uri
from miltool.reporting.prediction_plots import draw_predictions
from miltool.reporting.survival_curves import log_rank_blocks


@dataclass(frozen=True)
class _MetricPart:
    """What the page shows of one metric, for methods on several data sets.

    A table that `is_long` is collapsed, and has no plots or intervals. `verdict` is the conclusion
    of the rank tests, and `significance` has their details. `diagram` is the critical-difference
    diagram, `baseline` the paired tests against one method, and `stds` the table of mean ± std.
    """

    title: str
    is_long: bool
    table: list[Block]
    verdict: str
    significance: list[Block]
    diagram: str | None
    baseline: list[Block]
    box_plots: BoxPlots | None
    stds: list[Block]
    intervals: list[Block]


@dataclass
class _Section:
    """What the page shows of one run, or of a CSV of scores, which has only the first three fields.

    A run on a single data set has a `summary` and `box_plots` in place of `metrics`. `curves` is
    the plot of parameter sweeps, and `plots` has the caption and image of each plot of predictions.
    `published` compares the accuracies with a paper's, from which they differ on average by
    `published_difference`; `conclusions` pairs each of the paper's claims with a verdict.
    """

    name: str
    table: ScoreTable
    metrics: list[_MetricPart]
    run: Run | None = None
    curves: str | None = None
    summary: list[Block] = field(default_factory=list)
    differences: list[Block] = field(default_factory=list)
    box_plots: BoxPlots | None = None
    subgroups: list[Block] = field(default_factory=list)
    plots: list[tuple[str, str]] = field(default_factory=list)
    classes: list[Block] = field(default_factory=list)
    confusions: list[Block] = field(default_factory=list)
    published: list[Block] = field(default_factory=list)
    published_difference: float | None = None
    conclusions: list[tuple[str, str]] = field(default_factory=list)
    tuning: list[Block] = field(default_factory=list)


def render_page(score_tables: list[ScoreTable]) -> str:
    """Return the page, with a section for each table's run. Reproductions of a paper come first."""
    sections = sorted(map(_section, score_tables), key=lambda section: not section.conclusions)
    return _environment().get_template("report.html").render(sections=sections)


def as_html(blocks: list[Block]) -> str:
    """Return the blocks as an HTML fragment with its own style, for a notebook."""
    template = '{% from "blocks.html" import show %}<style>td.best { font-weight: 700; }</style>'
    template += "{{ show(blocks) }}"
    return _environment().from_string(template).render(blocks=blocks)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("miltool.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["class_name"] = lambda block: type(block).__name__
    return environment


def _section(table: ScoreTable) -> _Section:
    """Gather the section of a table's run, with all of that run's metrics."""
    results = table.results
    if results is None:
        return _Section(table.name, table, [_metric_part(table)])
    run = results.run
    accuracy = ScoreTable.from_results(results, "accuracy" if results.task.has_classes else None)
    comparison = compare_with_published(accuracy)
    is_long = len(run.methods) > tables.MAX_DETAILED_METHODS
    has_sweep = any(method.curve for method in run.methods)
    metric_tables, has_one_dataset = study.metric_tables(results), has_single_dataset(results)
    baseline = verdicts.choose_baseline(RankTests(table)) if has_one_dataset else None
    method_tests = study.covariate_blocks(results, metric_tables)
    method_tests = method_tests or study.method_blocks(table, baseline, alpha=0.05)
    return _Section(
        run.name,
        table,
        [] if has_one_dataset else list(map(_metric_part, metric_tables)),
        run,
        summary=study.summary_blocks(results, metric_tables) if has_one_dataset else [],
        differences=method_tests + study.dataset_blocks(table),
        box_plots=make_box_plots(table) if has_one_dataset and not is_long else None,
        subgroups=breakdowns.subgroup_blocks(results),
        curves=data_uri(draw_curves(results, "svg")) if has_sweep else None,
        plots=[] if is_long else draw_predictions(table),
        classes=[] if is_long else breakdowns.class_blocks(results) + log_rank_blocks(results),
        confusions=[] if is_long else breakdowns.confusion_blocks(results),
        published=tables.published_blocks(accuracy),
        published_difference=comparison.mean_absolute_difference if comparison else None,
        conclusions=[(c.claim, tables.VERDICTS[c.holds]) for c in judge_conclusions(accuracy)],
        tuning=tables.tuning_blocks(run),
    )


def _metric_part(table: ScoreTable) -> _MetricPart:
    tests = RankTests(table)
    is_long = len(table.values) > tables.MAX_DETAILED_METHODS
    name = METRICS[table.metric].title if table.results and table.metric else table.metric_title
    # The table of scores already shows these notes, so they are dropped from the one below it.
    stds = drop_repeated_notes([Notes(table.ranking_notes), *uncertainty.paper_blocks(table)])[1:]
    return _MetricPart(
        title=name[0].upper() + name[1:],
        is_long=is_long,
        table=tables.score_blocks(table),
        verdict=verdicts.verdict(tests),
        significance=verdicts.significance_blocks(tests),
        diagram=data_uri(draw_diagram(tests, "svg")) if tests.is_testable and not is_long else None,
        baseline=verdicts.baseline_blocks(tests),
        box_plots=None if is_long else make_box_plots(table),
        stds=[] if table.stds is None else stds,
        intervals=[] if is_long else uncertainty.interval_blocks(table),
    )
