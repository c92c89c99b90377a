"""The tables of hazard or odds ratios, which a run has for each method on a fixed test set."""

import math

from miltool.analysis.table import NOT_AVAILABLE, ScoreTable
from miltool.experiments.results import RunResults
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.tables import format_p

_SCORE_ALONE_NOTE = "The ratio is per standard deviation of the model's score."
_ADJUSTED_NOTES = [
    "The term 'score' is the model's score without the covariates, and its ratio is per standard "
    "deviation. The ratio of a numeric covariate is per unit.",
    "A ratio tests for an association, so it can be significant even if the gain in prediction is "
    "not.",
]


def format_ratio(ratio: float, low: float, high: float) -> str:
    """Return a ratio with its interval, with enough decimals to tell its ends apart and from 0."""
    if math.isnan(ratio):
        return NOT_AVAILABLE
    if not 1e-4 < low <= high < 1e5:
        return f"{ratio:.2g} [{low:.2g}, {high:.2g}]"
    finest = min(low, high - low or 1)
    decimals = min(max(1 - math.floor(math.log10(finest)), 2), 8)
    return f"{ratio:.{decimals}f} [{low:.{decimals}f}, {high:.{decimals}f}]"


def ratio_blocks(results: RunResults) -> list[Block]:
    """Return a table of ratios, with its notes, for each method and data set that has any."""
    cells = [cell for cell in results.run.cells if cell.ratios]
    if not cells:
        return []
    table, blocks = ScoreTable.from_results(results), list[Block]()
    by_cell = results.ratios.groupby(["method", "dataset"])
    for cell in cells:
        terms = by_cell.get_group((cell.method, cell.dataset)).itertuples()
        rows = [
            [row.term, format_ratio(row.ratio, row.low, row.high), _format_p(row.p)]
            for row in terms
        ]
        noun = results.task.ratio_noun(table.datasets[cell.dataset].classes)
        title = f"{cell.method} on {table.column_title(cell.dataset)}: {noun}s with 95% intervals"
        notes = [_SCORE_ALONE_NOTE]
        if len(rows) > 1:
            title += ", each adjusted for the others"
            notes = _ADJUSTED_NOTES
        blocks += [Grid(f"{title}.", ["term", noun, "p"], rows), Notes([*notes, *cell.ratio_notes])]
    return blocks


def _format_p(p: float) -> str:
    return NOT_AVAILABLE if math.isnan(p) else format_p(p)
