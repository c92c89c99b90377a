"""Paired tests of two cells that were scored on the same bags and folds: two methods, one method on
two sets of features, or in two runs."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from miltool.analysis.guessing import p_of_guessing
from miltool.analysis.predictions import evidence_in
from miltool.analysis.resampled import FoldScores, fold_difference, holm, scores_by_fold
from miltool.analysis.table import ScoreTable, cell_means
from miltool.core.metrics import METRICS, Array, Predictions
from miltool.experiments.results import DatasetRecord, MethodRecord, RunResults
from miltool.models.jackknife import Difference, paired_test, without_each

_Outcome = Literal["win", "tie", "loss"]
Cell = tuple[str, str]  # a method and a data set
_ADDED = ("select", "calibrate", "cutoff")  # keys of a spec that leave it the same method


class PairedTest(NamedTuple):
    """A cell against its baseline. The difference is `value` less `baseline_value`. `p` and the
    `outcome` have Holm's correction for all the tests of one table."""

    method: str
    dataset: str
    baseline_method: str
    baseline_dataset: str
    metric: str
    value: float
    baseline_value: float
    difference: float
    low: float
    high: float
    p: float
    outcome: _Outcome


def between_methods(table: ScoreTable, baseline: str, alpha: float) -> list[PairedTest]:
    if table.results is None:
        return []
    side, others = _Side(table, table.results), table.values.index.drop(baseline, errors="ignore")
    pairs = (((method, name), (baseline, name)) for method in others for name in table.values)
    return _contrasts(side, side, pairs, alpha)


def between_datasets(table: ScoreTable, alpha: float) -> list[PairedTest]:
    """Each data set against the run's first that has its bags and folds."""
    if table.results is None:
        return []
    side, datasets = _Side(table, table.results), table.results.run.datasets
    twins = [(one, next((o for o in datasets if _are_paired(one, o)), one)) for one in datasets]
    pairs = (
        ((method, one.name), (method, first.name))
        for one, first in twins
        if one is not first
        for method in table.values.index
    )
    return _contrasts(side, side, pairs, alpha)


def between_runs(old: ScoreTable, new: ScoreTable, alpha: float) -> list[PairedTest]:
    """Each cell of the new run against the same method on the same bags and folds in the old."""
    if old.results is None or new.results is None:
        return []
    before, after = old.results.run, new.results.run
    twins = []
    for one in after.datasets:
        paired = [other for other in before.datasets if _are_paired(one, other)]
        if paired and _taken_as(old, one) == _taken_as(new, one):
            twin = max(paired, key=lambda o: (o.name == one.name, o.data_sha256 == one.data_sha256))
            twins.append((one.name, twin.name))
    pairs = (
        ((method, name), (earlier, twin))
        for method, earlier in same_methods(before.methods, after.methods).items()
        for name, twin in twins
    )
    return _contrasts(_Side(new, new.results), _Side(old, old.results), pairs, alpha)


def behind_the_best(table: ScoreTable, alpha: float) -> dict[Cell, bool]:
    """For each cell that can be tested, whether it is significantly worse than its column's best.

    Any method could have come out best, so Holm's correction is for all pairs of every column.
    """
    if table.results is None:
        return {}
    p, pairs, side = {}, 0, _Side(table, table.results)
    best_of = min if table.lower_is_better else max
    for data, scores, _ in scores_by_fold(table):
        pairs += math.comb(len(scores), 2)
        best = best_of(scores, key=lambda method: scores[method].mean), data.name
        for cell in [(method, data.name) for method in scores]:
            if cell != best and (test := _test(side, cell, side, best, alpha)):
                p[cell] = test.p
    return dict(zip(p, (holm(np.array([*p.values()]), pairs) <= alpha).tolist(), strict=True))


def same_methods(old: list[MethodRecord], new: list[MethodRecord]) -> dict[str, str]:
    """By a new method's label, that of the old one: it has the same label or, but for what was put
    around it, the same spec. Runs of one method each are always matched."""
    found = {}
    for one in new:
        named = [other for other in old if other.label == one.label]
        alike = named or [other for other in old if _core(other) == _core(one)]
        if len(alike) == 1 or len(old) == len(new) == 1:
            found[one.label] = (alike or old)[0].label
    return found


def with_other_folds(records: Iterable[DatasetRecord]) -> list[str]:
    """The data sets that have the bags of an earlier one, but cannot be paired with it."""
    firsts: dict[str, DatasetRecord] = {}
    known = [(one, firsts.setdefault(one.bags_sha256, one)) for one in records if one.bags_sha256]
    return [one.name for one, first in known if not _are_paired(one, first)]


def tests_used(found: Iterable[PairedTest], table: ScoreTable) -> str:
    by_fold = {data.name for data, _, _ in scores_by_fold(table)}
    names = {
        "the corrected resampled t-test"
        if one.dataset in by_fold
        else "the paired jackknife t-test"
        for one in found
    }
    return " or ".join(sorted(names))


def _taken_as(table: ScoreTable, data: DatasetRecord) -> tuple[bool, bool]:
    """Whether the figure is pooled over folds, and whether it ranks the scores of several."""
    assert table.results
    is_pooled = data.pooled or (table.is_pooled and not data.held_out)
    ranks = METRICS[str(table.metric)].ranks
    return is_pooled, is_pooled and ranks and not table.results.run.ranks_within_folds


def _core(method: MethodRecord) -> dict[str, Any]:
    return {key: value for key, value in method.spec.items() if key not in _ADDED}


def _are_paired(one: DatasetRecord, other: DatasetRecord) -> bool:
    """Without a checksum of the design, the features must be the same too."""
    if one.design_sha256 and other.design_sha256:
        return (one.design_sha256, one.held_out) == (other.design_sha256, other.held_out)
    return bool(one.folds_sha256) and one.folds_sha256 == other.folds_sha256


class _Side:
    """What the cells of one table bring to a test."""

    def __init__(self, table: ScoreTable, results: RunResults) -> None:
        self.table, self.results, self.metric = table, results, str(table.metric)
        self.datasets = {data.name: data for data in results.run.datasets}
        self._left_out: dict[Cell, tuple[Predictions, Array] | None] = {}

    @cached_property
    def values(self) -> dict[Cell, float]:
        return cell_means(self.results, self.metric).stack().dropna().to_dict()

    @cached_property
    def by_fold(self) -> dict[Cell, tuple[FoldScores, float]]:
        return {
            (method, data.name): (own, ratio)
            for data, scores, ratio in scores_by_fold(self.table)
            for method, own in scores.items()
        }

    @cached_property
    def guessing(self) -> dict[Cell, float]:
        return p_of_guessing(self.results, METRICS[self.metric])

    def in_order(self, cell: Cell, other: DatasetRecord) -> FoldScores:
        """For pairing with the `other`. One without a design checksum has the same numbering."""
        own, order = self.by_fold[cell][0], self.datasets[cell[1]].fold_order
        return own._replace(folds=own.folds[order]) if order and other.design_sha256 else own

    def left_out(self, cell: Cell) -> tuple[Predictions, Array] | None:
        """The first repeat's evidence, and the jackknife of the mean over the repeats."""
        data = self.datasets[cell[1]]
        if _taken_as(self.table, data)[1]:
            return None
        if cell not in self._left_out and (data.held_out or data.pooled) and cell in self._bags:
            by_repeat = self._bags[cell].sort_values("bag").groupby("repeat")
            repeats = [evidence_in(bags, data, self.results.task) for _, bags in by_repeat]
            values = np.mean([without_each([self.metric], one)[:, 0] for one in repeats], axis=0)
            self._left_out[cell] = (repeats[0], values) if np.isfinite(values).all() else None
        return self._left_out.get(cell)

    @cached_property
    def _bags(self) -> dict[Any, Any]:
        bags = self.results.predictions
        return {} if bags is None else dict(list(bags.groupby(["method", "dataset"])))


def _contrasts(
    new: _Side, old: _Side, pairs: Iterable[tuple[Cell, Cell]], alpha: float
) -> list[PairedTest]:
    """Those of the pairs that can be tested."""
    tests = {
        (cell, other): found
        for cell, other in pairs
        if cell in new.values and other in old.values
        if (found := _test(new, cell, old, other, alpha))
    }
    raw = [found.p for found in tests.values()]
    corrected, contrasts = holm(np.array(raw)).tolist(), []
    metric = METRICS[new.metric]
    widest = float(metric.scale * np.ptp(metric.ends)) if metric.ends else np.inf
    for ((cell, other), found), p in zip(tests.items(), corrected, strict=True):
        is_ahead = (found.difference < 0) == new.table.lower_is_better
        outcome: _Outcome = "tie" if p > alpha else "win" if is_ahead else "loss"
        low, high = max(found.low, -widest), min(found.high, widest)
        figures = new.values[cell], old.values[other], found.difference, low, high
        contrasts.append(PairedTest(*cell, *other, new.metric, *figures, p, outcome))
    return contrasts


def _test(new: _Side, cell: Cell, old: _Side, other: Cell, alpha: float) -> Difference | None:
    if not (test := _difference(new, cell, old, other, alpha)):
        return None
    floor = min(new.guessing.get(cell, 0), old.guessing.get(other, 0))
    return test._replace(p=max(test.p, floor))


def _difference(new: _Side, cell: Cell, old: _Side, other: Cell, alpha: float) -> Difference | None:
    if cell in new.by_fold and other in old.by_fold:
        own = new.in_order(cell, old.datasets[other[1]])
        theirs = old.in_order(other, data := new.datasets[cell[1]])
        return fold_difference(new.table, data, own, theirs, new.by_fold[cell][1], alpha)
    if not ((first := new.left_out(cell)) and (second := old.left_out(other))):
        return None
    if not np.array_equal(first[0].units(), second[0].units()):  # only one of them has groups
        return None
    difference, gaps = new.values[cell] - old.values[other], first[1] - second[1]
    if new.metric == "rmse" and (total := new.values[cell] + old.values[other]) > 0:
        # This tests the squared errors. A root's jackknife is too sure where one error is large.
        gaps *= (first[1] + second[1]) / total
    return paired_test(new.metric, difference, gaps, first[0], second[0], alpha)
