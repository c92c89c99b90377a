"""Rank tests that compare several methods over several data sets, after Demšar (2006).

`RankTests` applies them to a table of scores: Friedman's test of whether any methods differ, then
Nemenyi's and Wilcoxon's tests of which do. Tests on a single data set are in the module
`differences`.

A `ScoreTable` has methods as rows and data sets as columns. Its `ranked_values` are the part
without missing scores, and its `dataset_groups` gather the names of data sets that have the same
bags. `decimals` is the precision to which its scores are printed.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from miltool.analysis.table import ScoreTable, round_half_up
from miltool.numeric.multiple_tests import holm

MAX_PAIRWISE_METHODS = 100  # with more, Wilcoxon's test is done only against a baseline
_MAX_EXACT_SIZE = 50  # with more differences, Wilcoxon's test uses the normal approximation


class OmnibusTest(NamedTuple):
    """A test of whether any of the methods differ: its statistic, degrees of freedom and p."""

    statistic: float
    df: tuple[int, ...]
    p: float


class WilcoxonTest(NamedTuple):
    """Wilcoxon's signed-rank test of two methods, of which `better` has the larger sum of ranks.

    `holm_p` is `p` after Holm's correction for all the pairs that were tested.
    """

    better: str
    worse: str
    p: float
    holm_p: float


def wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """Return the sum of signed ranks and its two-sided p-value. Zeros are dropped.

    SciPy is not used, since under ties its exact test tries every pattern of signs, which is too
    slow to do for all pairs of methods.
    """
    differences = differences[differences != 0]
    ranks = stats.rankdata(abs(differences))
    signed_sum = float(ranks @ np.sign(differences))
    if len(ranks) > _MAX_EXACT_SIZE:
        return signed_sum, float(2 * stats.norm.sf(abs(signed_sum) / np.linalg.norm(ranks)))
    doubled_ranks = np.rint(2 * ranks).astype(int)  # tied ranks can end in .5
    n_subsets = np.zeros(doubled_ranks.sum() + 1)  # [s]: subsets of the ranks that sum to s / 2
    n_subsets[0] = 1
    for rank in doubled_ranks:
        n_subsets[rank:] += n_subsets[:-rank].copy()
    smaller_sum = round(ranks.sum() - abs(signed_sum))  # twice the smaller one-sided rank sum
    return signed_sum, min(1.0, float(2 * n_subsets[: smaller_sum + 1].sum() / n_subsets.sum()))


@dataclass(frozen=True, eq=False)
class RankTests:
    """The rank tests of one table, from which both the text and the diagram take their verdict.

    Only the part of the table without missing scores is tested. Data sets on the same bags are not
    independent, so they count as one, with each method's mean score. `alpha` is the significance
    level, and `baseline` the label of a method that the user wants the others tested against.
    """

    table: ScoreTable
    alpha: float = 0.05
    baseline: str | None = None

    @property
    def n_methods(self) -> int:
        return len(self.table.method_values)

    @property
    def n_datasets(self) -> int:
        """The number of independent data sets."""
        return len(self.table.dataset_groups)

    @property
    def merged_datasets(self) -> list[list[str]]:
        """The names in each group of several data sets that count as one."""
        return [names for names in self.table.dataset_groups if len(names) > 1]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method, and a column for each independent data set."""
        values, groups = self.table.method_values, self.table.dataset_groups
        means = {names[0]: values[names].mean(axis=1) for names in groups}
        return round_half_up(pd.DataFrame(means), self.table.decimals)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return self.table.merit(self.scores).rank(ascending=False)

    @property
    def is_testable(self) -> bool:
        return self.n_methods > 1 and self.n_datasets > 1

    @cached_property
    def average_ranks(self) -> pd.Series:
        """Each method's average rank, sorted with the best first."""
        return self.ranks.mean(axis=1).sort_values(kind="stable")

    @cached_property
    def friedman(self) -> OmnibusTest:
        """Friedman's χ² test, corrected for ties."""
        df = self.n_methods - 1
        centred = self.ranks.to_numpy() - (self.n_methods + 1) / 2
        total = np.square(centred).sum()  # dividing by this is the correction for ties
        statistic = df * np.square(centred.sum(axis=1)).sum() / total if total else 0.0
        return OmnibusTest(float(statistic), (df,), float(stats.chi2.sf(statistic, df)))

    @cached_property
    def iman_davenport(self) -> OmnibusTest:
        """The F test made from Friedman's χ². F is infinite if all data sets rank alike."""
        df = (self.n_methods - 1, (self.n_methods - 1) * (self.n_datasets - 1))
        chi_square = self.friedman.statistic  # the 1e-9 below allows for rounding errors
        disagreement = self.n_datasets * (self.n_methods - 1) - chi_square
        f = (self.n_datasets - 1) * chi_square / disagreement if disagreement > 1e-9 else math.inf
        return OmnibusTest(f, df, float(stats.f.sf(f, *df)))

    @cached_property
    def critical_difference(self) -> float:
        """The distance beyond which two average ranks differ by Nemenyi's test."""
        variance = self.n_methods * (self.n_methods + 1) / (12 * self.n_datasets)
        quantile = stats.studentized_range.isf(self.alpha, self.n_methods, np.inf)
        return float(quantile * math.sqrt(variance))

    @cached_property
    def pairwise(self) -> list[WilcoxonTest]:
        """Wilcoxon's test of each method against the baseline or, without one, every other.

        Scores are counted in units of their last printed digit, so that equal differences are
        exactly equal. Their sign is set so that higher is better.
        """
        names = list(self.average_ranks.index)
        if self.baseline is not None and self.baseline in names:
            pairs = [(name, self.baseline) for name in names if name != self.baseline]
        elif self.n_methods <= MAX_PAIRWISE_METHODS:
            pairs = list(itertools.combinations(names, 2))
        else:
            return []
        merits = self.table.merit(self.scores.loc[names].to_numpy()) * 10.0**self.table.decimals
        scores = dict(zip(names, np.rint(merits), strict=True))
        signed_sums, p_values = np.transpose([wilcoxon(scores[a] - scores[b]) for a, b in pairs])
        tests = []
        for pair, lead, p, holm_p in zip(pairs, signed_sums, p_values, holm(p_values), strict=True):
            better, worse = pair if lead >= 0 else pair[::-1]
            tests.append(WilcoxonTest(better, worse, float(p), float(holm_p)))
        return tests

    @property
    def too_few_datasets(self) -> bool:
        """Whether even the same order on every data set would not be significant.

        `exact_p` is the chance of such agreement, 1 / (n_methods!)^(n_datasets − 1), and
        `friedman_p` is the p-value that Friedman's test would give it.
        """
        if not self.is_testable:
            return True
        exact_p = math.exp(-(self.n_datasets - 1) * math.lgamma(self.n_methods + 1))
        friedman_p = stats.chi2.sf(self.n_datasets * (self.n_methods - 1), self.n_methods - 1)
        return bool(max(exact_p, friedman_p if self.n_methods > 2 else 0) > self.alpha)

    @property
    def too_few_for_pairwise(self) -> bool:
        """Whether even a win on every data set would not survive Holm's correction."""
        return len(self.pairwise) * 0.5 ** (self.n_datasets - 1) > self.alpha

    @cached_property
    def significant(self) -> bool:
        """Whether any methods differ: by Friedman's test, or by Wilcoxon's if there are two."""
        if self.too_few_datasets:
            return False
        return (self.pairwise[0].p if self.n_methods == 2 else self.friedman.p) <= self.alpha

    @cached_property
    def better_than(self) -> dict[str, list[str]]:
        """The methods that each method significantly beats.

        Nemenyi's test decides, or Wilcoxon's if there are only two methods.
        """
        if not self.significant:
            return {}
        if self.n_methods == 2:
            return {self.pairwise[0].better: [self.pairwise[0].worse]}
        ranks = self.average_ranks
        beats = {name: ranks - rank > self.critical_difference for name, rank in ranks.items()}
        return {name: list(ranks.index[mask]) for name, mask in beats.items() if mask.any()}

    @property
    def cliques(self) -> list[list[str]]:
        """The longest sequences of methods, in order of rank, within which none beats another.

        The critical-difference diagram joins each with a bar.
        """
        if self.n_methods == 2 and self.significant:
            return []
        names = list(self.average_ranks.index)
        cliques, previous_end = [], 0
        for start, name in enumerate(names):
            end = len(names) - len(self.better_than.get(name, ()))
            if end > max(previous_end, start + 1):
                cliques.append(names[start:end])
                previous_end = end
        return cliques
