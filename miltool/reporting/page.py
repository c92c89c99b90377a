"""The HTML report: one page, with no script and nothing to fetch."""

from dataclasses import dataclass, field

import jinja2

from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import compare_with_published
from miltool.analysis.significance import RankTests
from miltool.analysis.summary import is_alone
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import Run
from miltool.reporting import breakdowns, study, tables, uncertainty, verdicts
from miltool.reporting.blocks import Block, Notes, without_repeats
from miltool.reporting.curves import draw_curves
from miltool.reporting.diagram import draw_diagram
from miltool.reporting.distributions import Distributions, distributions
from miltool.reporting.figures import embedded
from miltool.reporting.prediction_plots import draw_predictions
from miltool.reporting.survival_curves import log_rank_blocks


@dataclass(frozen=True)
class _MetricPart:
    """A run by one metric."""

    title: str
    long: bool
    table: list[Block]
    verdict: str
    significance: list[Block]
    diagram: str | None
    baseline: list[Block]
    distributions: Distributions | None
    deviations: list[Block]
    intervals: list[Block]


@dataclass
class _Section:
    name: str
    table: ScoreTable
    scores: list[_MetricPart]
    run: Run | None = None
    curves: str | None = None
    summary: list[Block] = field(default_factory=list)
    differences: list[Block] = field(default_factory=list)
    spread: Distributions | None = None
    subgroups: list[Block] = field(default_factory=list)
    plots: list[tuple[str, str]] = field(default_factory=list)
    classes: list[Block] = field(default_factory=list)
    confusions: list[Block] = field(default_factory=list)
    comparison: list[Block] = field(default_factory=list)
    gap: float | None = None
    conclusions: list[tuple[str, str]] = field(default_factory=list)
    tuning: list[Block] = field(default_factory=list)


def render_page(found: list[ScoreTable]) -> str:
    """A section for each table's run, with all its metrics. The paper's tables come first."""
    sections = sorted(map(_section, found), key=lambda section: not section.conclusions)
    return _templates().get_template("report.html").render(sections=sections)


def as_html(blocks: list[Block]) -> str:
    """A fragment, with the little style that it needs."""
    template = '{% from "blocks.html" import show %}<style>td.best { font-weight: 700; }</style>'
    template += "{{ show(blocks) }}"
    return _templates().from_string(template).render(blocks=blocks)


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("miltool.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _section(table: ScoreTable) -> _Section:
    results = table.results
    if results is None:
        return _Section(table.name, table, [_scores(table)])
    run = results.run
    accuracy = ScoreTable.from_results(results, "accuracy" if results.task.has_classes else None)
    comparison = compare_with_published(accuracy)
    long = len(run.methods) > tables.LONG_TABLE
    swept = any(method.curve for method in run.methods)
    shown, alone = study.metric_tables(results), is_alone(results)
    baseline = verdicts.fold_baseline(RankTests(table)) if alone else None
    by_method = study.covariate_blocks(results, shown) or study.method_blocks(table, baseline, 0.05)
    return _Section(
        run.name,
        table,
        [] if alone else list(map(_scores, shown)),
        run,
        summary=study.summary_blocks(results, shown) if alone else [],
        differences=by_method + study.dataset_blocks(table),
        spread=distributions(table) if alone and not long else None,
        subgroups=breakdowns.subgroup_blocks(results),
        curves=embedded(draw_curves(results, "svg")) if swept else None,
        plots=[] if long else draw_predictions(table),
        classes=[] if long else breakdowns.class_blocks(results) + log_rank_blocks(results),
        confusions=[] if long else breakdowns.confusion_blocks(results),
        comparison=tables.comparison_blocks(accuracy),
        gap=comparison.mean_absolute_gap if comparison else None,
        conclusions=[(c.claim, tables.VERDICTS[c.holds]) for c in judge_conclusions(accuracy)],
        tuning=tables.tuning_blocks(run),
    )


def _scores(table: ScoreTable) -> _MetricPart:
    tests = RankTests(table)
    long = len(table.values) > tables.LONG_TABLE
    name = METRICS[table.metric].title if table.results and table.metric else table.quantity
    deviations = without_repeats([Notes(table.caveats), *uncertainty.paper_blocks(table)])[1:]
    return _MetricPart(
        title=name[0].upper() + name[1:],
        long=long,
        table=tables.score_blocks(table),
        verdict=verdicts.verdict(tests),
        significance=verdicts.significance_blocks(tests),
        diagram=embedded(draw_diagram(tests, "svg")) if tests.possible and not long else None,
        baseline=verdicts.baseline_blocks(tests),
        distributions=None if long else distributions(table),
        deviations=[] if table.deviations is None else deviations,
        intervals=[] if long else uncertainty.interval_blocks(table),
    )
