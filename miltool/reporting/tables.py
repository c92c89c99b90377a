"""The tables of a run: scores, deviations, tuned values, and ours beside published."""

import math
from collections.abc import Sequence

import pandas as pd

from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.published import Comparison, compare_with_published
from miltool.analysis.table import ABSENT, ScoreTable, rounded
from miltool.core.metrics import METRICS
from miltool.experiments.results import Run
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph

VERDICTS = {True: "borne out", False: "not borne out", None: "cannot be judged"}
LONG_TABLE = 24  # with more methods than this, details are shown only on request
_SETTINGS_SHOWN = 3


def figure(value: float, decimals: int = 2, sign: str = "") -> str:
    return ABSENT if math.isnan(value) else f"{rounded(value, decimals):{sign}.{decimals}f}"


def p_figure(p: float) -> str:
    """For a table's cell."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def with_interval(value: float, low: float, high: float, decimals: int, sign: str = "") -> str:
    text, *ends = (figure(one, decimals, sign) for one in (value, low, high))
    return text if math.isnan(value + low + high) else f"{text} [{', '.join(ends)}]"


def headings(metrics: Sequence[str]) -> tuple[list[str], str]:
    """The metrics as columns; and their unit, for the title, if they all have the same."""
    are_shares = [METRICS[name].scale == 100 for name in metrics]
    if all(are_shares):
        return [METRICS[name].title for name in metrics], ", in per cent"
    return [METRICS[name].title + " (%)" * (METRICS[name].scale == 100) for name in metrics], ""


def shown_metrics(run: Run) -> list[str]:
    """The run's metrics, and accuracy if published rows are to be ranked by it."""
    return list(dict.fromkeys([*run.metrics, *(["accuracy"] if run.quoted else [])]))


def plain_rows(table: ScoreTable, values: pd.DataFrame) -> list[list[str]]:
    """A header and a row a method, with the reason in each cell that has no figure."""
    datasets = list(values.columns)
    rows = [["method", *datasets]]
    for method, figures in zip(values.index, values.to_numpy().tolist(), strict=True):
        cells = [
            table.holes.get((method, dataset)) or figure(value, table.decimals)
            for dataset, value in zip(datasets, figures, strict=True)
        ]
        rows.append([method, *cells])
    return rows


def score_blocks(table: ScoreTable) -> list[Block]:
    """As in the paper: each score with its rank, and the averages last."""
    header, *rows = plain_rows(table, table.values)
    ranks = table.ranks.reindex_like(table.values)
    ranks.insert(ranks.shape[1], None, table.average_ranks)
    bold = set()
    best = ranks.min().tolist()
    for row, (cells, row_ranks) in enumerate(zip(rows, ranks.to_numpy().tolist(), strict=True)):
        cells.append(figure(table.averages.get(cells[0], math.nan), table.decimals))
        for column, rank in enumerate(row_ranks, 1):
            if not math.isnan(rank):
                cells[column] += f" ({f'{rounded(rank):.2f}'.rstrip('0').rstrip('.')})"
            if rank == best[column - 1] and len(table.complete) > 1:
                bold.add((row, column))
    title = title_of(table, ", with ranks in parentheses")
    return [
        Grid(title, [*map(table.heading, header), "average"], rows, bold=bold),
        Notes(table.caveats),
    ]


def title_of(table: ScoreTable, detail: str) -> str:
    return (
        f"{table.name}{table.selection}: {table.quantity}{detail}"
        + "; lower is better" * table.lower_is_better
    )


def tuning_rows(run: Run) -> list[tuple[str, str, str, int]]:
    """Method, data set, setting and folds; each cell's most frequent setting comes first."""
    return [
        (cell.method, cell.dataset, setting, folds)
        for cell in run.cells
        for setting, folds in sorted(cell.tuned.items(), key=lambda item: (-item[1], item[0]))
    ]


def tuning_blocks(run: Run) -> list[Block]:
    chosen: dict[tuple[str, str], list[str]] = {}
    for method, dataset, setting, folds in tuning_rows(run):
        chosen.setdefault((method, dataset), []).append(f"{setting} ({folds})")
    rows = []
    for cell, settings in chosen.items():
        rest = len(settings) - _SETTINGS_SHOWN
        more = [f"{rest} more in tuning.csv"] if rest > 0 else []
        rows.append([*cell, "; ".join(settings[:_SETTINGS_SHOWN] + more)])
    title = f"{run.name}: tuned values, with the number of training folds that chose each"
    return [Grid(title, ["method", "data set", "chosen"], rows, labels=3)] if rows else []


def comparison_blocks(table: ScoreTable) -> list[Block]:
    """Ours beside published, and the paper's conclusions where they apply."""
    if table.results is None or table.metric != "accuracy" or not table.results.run.published:
        return []
    blocks: list[Block]
    if comparison := compare_with_published(table):
        blocks = [_comparison_grid(table, comparison), Paragraph(_closeness(comparison))]
    else:
        blocks = [Paragraph(f"No cell that {table.name} ran has a published figure to compare.")]
    if conclusions := judge_conclusions(table):
        lines = [f"{each.claim}: {VERDICTS[each.holds]}. {each.evidence}" for each in conclusions]
        blocks += [Paragraph("The paper's conclusions, judged on this run:"), Notes(lines)]
    return blocks


def comparison_rows(table: ScoreTable) -> list[list[str]]:
    rows = [["method", "dataset", "ours", "published", "gap"]]
    if comparison := compare_with_published(table):
        for cell, gap in comparison.cell_gaps.items():
            figures = comparison.ours.loc[cell], comparison.published.loc[cell], gap
            rows.append([*cell, *map(figure, figures)])
    return rows


def _comparison_grid(table: ScoreTable, comparison: Comparison) -> Grid:
    header, *ours = plain_rows(table, comparison.ours)
    gaps, ranks = comparison.gaps, comparison.ranks.reindex(comparison.ours.index)
    rows = []
    for method, *cells in ours:
        published = map(figure, comparison.published.loc[method])
        rows += [
            [method, "ours", *cells, figure(ranks.loc[method, "ours"])],
            ["", "published", *published, figure(ranks.loc[method, "published"])],
            ["", "gap", *(figure(gap, sign="+") for gap in gaps.loc[method]), ""],
        ]
    title = f"{table.name}: our accuracy beside the published, ranked among these rows"
    return Grid(title, ["method", "", *header[1:], "average rank"], rows, labels=2)


def _closeness(comparison: Comparison) -> str:
    gaps = comparison.cell_gaps
    method, dataset = gaps.abs().idxmax()
    text = (
        f"Mean absolute gap: {comparison.mean_absolute_gap:.2f} points over {len(gaps)} "
        f"cell{'s' * (len(gaps) > 1)}."
    )
    if gaps.any():
        text += f" Largest: {gaps[method, dataset]:+.2f}, for {method} on {dataset}."
    if (correlation := comparison.rank_correlation) is not None:
        text += (
            f" Spearman correlation of the {len(comparison.ranks)} average ranks: "
            f"{figure(correlation)}."
        )
    return text
