"""Compares the accuracies of a run with those that a paper published for the same methods.

A *run* is one execution of an experiment. Its config names a table of the paper's accuracies, and
the run stores that as `Run.published`, by method and data set. A `ScoreTable` has one metric's
`values`, methods by data sets; its `results` are those of the run, or None for a CSV file.
`drop_incomplete` drops either the rows or the columns that have a NaN, and `round_half_up` rounds
to two decimals.
"""

from dataclasses import dataclass

import pandas as pd

from miltool.analysis.table import ScoreTable, drop_incomplete, round_half_up


@dataclass(frozen=True, eq=False)
class PublishedComparison:
    """The run's accuracies (`ours`) and the `published` ones, both as methods by data sets.

    A method or a data set is included only if it has an accuracy in both tables.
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
