"""Tests of several methods over several data sets, after Demšar (2006)."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from miltool.analysis.resampled import holm
from miltool.analysis.table import ScoreTable, rounded

MOST_METHODS_IN_PAIRS = 100  # beyond this, Wilcoxon's test needs a baseline
_MOST_EXACT = 50


@dataclass(frozen=True)
class Statistic:
    statistic: float
    df: tuple[int, ...]
    p: float


@dataclass(frozen=True)
class Pair:
    """Wilcoxon's test of two methods. `better` has the larger sum of ranks."""

    better: str
    worse: str
    p: float
    holm_p: float


def friedman(ranks: pd.DataFrame) -> Statistic:
    """Dividing by the ranks' own spread is the correction for ties."""
    methods = len(ranks)
    centred = ranks.to_numpy() - (methods + 1) / 2
    spread = np.square(centred).sum()
    statistic = (methods - 1) * np.square(centred.sum(axis=1)).sum() / spread if spread else 0.0
    return Statistic(float(statistic), (methods - 1,), float(stats.chi2.sf(statistic, methods - 1)))


def iman_davenport(chi_square: float, methods: int, datasets: int) -> Statistic:
    """Infinite if all data sets agree on the order."""
    df = (methods - 1, (methods - 1) * (datasets - 1))
    disagreement = datasets * (methods - 1) - chi_square
    statistic = (datasets - 1) * chi_square / disagreement if disagreement > 1e-9 else math.inf
    return Statistic(statistic, df, float(stats.f.sf(statistic, *df)))


def critical_difference(methods: int, datasets: int, alpha: float) -> float:
    """Nemenyi's: two average ranks further apart than this differ significantly."""
    quantile = stats.studentized_range.isf(alpha, methods, np.inf)
    return float(quantile * math.sqrt(methods * (methods + 1) / (12 * datasets)))


def wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """The sum of signed ranks and the two-sided p-value. Zeros are dropped.

    SciPy's exact test under ties tries every pattern of signs, which is too slow for all pairs.
    """
    differences = differences[differences != 0]
    ranks = stats.rankdata(abs(differences))
    signed = float(ranks @ np.sign(differences))
    if len(ranks) > _MOST_EXACT:
        return signed, float(2 * stats.norm.sf(abs(signed) / np.linalg.norm(ranks)))
    steps = np.rint(2 * ranks).astype(int)  # shared ranks end in .5
    ways = np.zeros(steps.sum() + 1)  # ways[s]: how many sets of ranks add up to s / 2
    ways[0] = 1
    for step in steps:
        ways[step:] += ways[:-step].copy()
    smaller_side = round(ranks.sum() - abs(signed))
    return signed, min(1.0, float(2 * ways[: smaller_side + 1].sum() / ways.sum()))


@dataclass(frozen=True, eq=False)
class RankTests:
    """The tests on a table's ranked part. The text and the diagram both read their verdict here.

    Data sets on the same bags share their luck, so they count as one, by each method's mean score.
    """

    table: ScoreTable
    alpha: float = 0.05
    baseline: str | None = None

    @property
    def methods(self) -> int:
        return self.table.complete.shape[0]

    @property
    def datasets(self) -> int:
        return len(self.table.families)

    @property
    def joined(self) -> list[list[str]]:
        """The data sets that count as one."""
        return [names for names in self.table.families if len(names) > 1]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A column for each independent data set."""
        table = self.table
        means = {names[0]: table.complete[names].mean(axis=1) for names in table.families}
        return rounded(pd.DataFrame(means), table.decimals)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return self.scores.rank(ascending=self.table.lower_is_better)

    @property
    def possible(self) -> bool:
        return self.methods > 1 and self.datasets > 1

    @cached_property
    def order(self) -> pd.Series:
        """The average ranks, best first."""
        return self.ranks.mean(axis=1).sort_values(kind="stable")

    @cached_property
    def friedman(self) -> Statistic:
        return friedman(self.ranks)

    @cached_property
    def iman_davenport(self) -> Statistic:
        return iman_davenport(self.friedman.statistic, self.methods, self.datasets)

    @cached_property
    def critical_difference(self) -> float:
        return critical_difference(self.methods, self.datasets, self.alpha)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Each method against the baseline or, without one, against every other."""
        names = list(self.order.index)
        if self.baseline is not None and self.baseline in names:
            pairs = [(name, self.baseline) for name in names if name != self.baseline]
        elif self.methods <= MOST_METHODS_IN_PAIRS:
            pairs = list(itertools.combinations(names, 2))
        else:
            return []
        # In units of the last printed digit, so that equal differences are exactly equal.
        unit = 10.0**self.table.decimals * (-1 if self.table.lower_is_better else 1)
        scores = dict(zip(names, np.rint(self.scores.loc[names].to_numpy() * unit), strict=True))
        signed, p = np.transpose([wilcoxon(scores[one] - scores[other]) for one, other in pairs])
        pairs = [
            pair if lead >= 0 else pair[::-1] for pair, lead in zip(pairs, signed, strict=True)
        ]
        return [
            Pair(better, worse, float(raw), float(adjusted))
            for (better, worse), raw, adjusted in zip(pairs, p, holm(p), strict=True)
        ]

    @property
    def too_few(self) -> bool:
        """Whether even the same order on every data set would not be significant."""
        if not self.possible:
            return True
        by_chance = math.exp(-(self.datasets - 1) * math.lgamma(self.methods + 1))
        approximated = stats.chi2.sf(self.datasets * (self.methods - 1), self.methods - 1)
        return bool(max(by_chance, approximated if self.methods > 2 else 0) > self.alpha)

    @property
    def too_few_for_pairs(self) -> bool:
        """Whether even a win on every data set would not survive Holm's correction."""
        return len(self.pairs) * 0.5 ** (self.datasets - 1) > self.alpha

    @cached_property
    def significant(self) -> bool:
        """Friedman's test decides, but Wilcoxon's if there are just two methods."""
        if self.too_few:
            return False
        return (self.pairs[0].p if self.methods == 2 else self.friedman.p) <= self.alpha

    @cached_property
    def beaten(self) -> dict[str, list[str]]:
        """The methods that each is shown to be better than, by Nemenyi's test if there are many."""
        if not self.significant:
            return {}
        if self.methods == 2:
            return {self.pairs[0].better: [self.pairs[0].worse]}
        beaten = {
            name: list(self.order.index[self.order - rank > self.critical_difference])
            for name, rank in self.order.items()
        }
        return {name: worse for name, worse in beaten.items() if worse}

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of methods, in order of rank, within which none beats another."""
        if self.methods == 2 and self.significant:
            return []
        names = list(self.order.index)
        groups, reached = [], 0
        for start, name in enumerate(names):
            end = len(names) - len(self.beaten.get(name, ()))
            if end > max(reached, start + 1):
                groups.append(names[start:end])
                reached = end
        return groups
