"""Compares the accuracies of a run with those that a paper published for the same methods.

A config names the published table, and the run stores it as `Run.published`.
"""

from dataclasses import dataclass

import pandas as pd

from miltool.analysis.table import ScoreTable, drop_incomplete, round_half_up


@dataclass(frozen=True, eq=False)
class PublishedComparison:
    """The run's accuracies (`ours`) and the `published` ones, both as methods by data sets.

    Only methods and data sets that have both are included, so methods that were not run are not.
    `ranks` has the columns "ours" and "published": the average ranks among just these methods.
    """

    ours: pd.DataFrame
    published: pd.DataFrame
    ranks: pd.DataFrame

    @property
    def differences(self) -> pd.DataFrame:
        """Our accuracy minus the published one, in points. Reports call this the gap."""
        return round_half_up(self.ours - self.published)

    @property
    def cell_differences(self) -> pd.Series:
        """The `differences` that are known, indexed by method and data set."""
        return self.differences.stack().dropna()

    @property
    def mean_absolute_difference(self) -> float:
        return float(round_half_up(self.cell_differences.abs().mean()))

    @property
    def rank_correlation(self) -> float | None:
        """Spearman's correlation of the average ranks; None for under 3 methods or all ties."""
        if len(self.ranks) < 3 or self.ranks.nunique().min() < 2:
            return None
        order = self.ranks.rank()
        return float(order["ours"].corr(order["published"]))


def compare_with_published(table: ScoreTable) -> PublishedComparison | None:
    """Return the comparison, or None unless the table has an accuracy that was also published."""
    if table.results is None or table.metric != "accuracy":
        return None
    all_published = pd.DataFrame(table.results.run.published, dtype=float).T
    ours, published = table.values, round_half_up(all_published.reindex_like(table.values))
    has_both = published.notna() & ours.notna()
    if not has_both.any(axis=None):
        return None
    ranks = {
        source: drop_incomplete(values[has_both]).rank(ascending=False).mean(axis=1)
        for source, values in {"ours": ours, "published": published}.items()
    }
    shared = has_both.any(axis=1), has_both.any()
    return PublishedComparison(ours.loc[shared], published.loc[shared], pd.DataFrame(ranks))
