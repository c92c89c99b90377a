"""Our accuracies beside published ones."""

from dataclasses import dataclass

import pandas as pd

from miltool.analysis.table import ScoreTable, rounded, without_holes


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods and data sets that have both figures. Quoted rows take no part.

    `ranks` has the columns `ours` and `published`: average ranks among just these methods.
    """

    ours: pd.DataFrame
    published: pd.DataFrame
    ranks: pd.DataFrame

    @property
    def gaps(self) -> pd.DataFrame:
        """Ours minus published."""
        return rounded(self.ours - self.published)

    @property
    def cell_gaps(self) -> pd.Series:
        return self.gaps.stack().dropna()

    @property
    def mean_absolute_gap(self) -> float:
        return float(rounded(self.cell_gaps.abs().mean()))

    @property
    def rank_correlation(self) -> float | None:
        """Spearman's correlation of the two orders; None if there is no order to speak of."""
        if len(self.ranks) < 3 or self.ranks.nunique().min() < 2:
            return None
        order = self.ranks.rank()
        return float(order["ours"].corr(order["published"]))


def compare_with_published(table: ScoreTable) -> Comparison | None:
    """None if no cell has both figures."""
    if table.results is None or table.metric != "accuracy":
        return None
    figures = pd.DataFrame(table.results.run.published, dtype=float).T
    published = rounded(figures.reindex_like(table.values))
    shared = published.notna() & table.values.notna()
    if not shared.any(axis=None):
        return None
    rows, columns = shared.any(axis=1), shared.any()
    sides = {"ours": table.values, "published": published}
    ranks = {
        side: without_holes(values[shared]).rank(ascending=False).mean(axis=1)
        for side, values in sides.items()
    }
    return Comparison(
        table.values.loc[rows, columns], published.loc[rows, columns], pd.DataFrame(ranks)
    )
