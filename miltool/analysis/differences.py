"""Paired significance tests between cells that were scored on the same bags and folds.

A *cell* is one method on one data set. The two cells of a test are two methods on one data set,
one method on two data sets that differ only in their features, or one method in two runs.

Cells with a score for each fold get the corrected resampled t-test. Others, such as those of a
holdout test set or of leave-one-out, get a jackknife t-test on the stored predictions. Pairs that
allow neither are left out. `alpha` is always the significance level.

Where a column such as the site predicts the outcome, a method can lead by telling the site. A
difference in any metric then counts only as far as it also holds among the bags of one subgroup.

A `ScoreTable` has one metric's `values` for methods by data sets, the `results` of the run that it
comes from, if any, and the cells' `fold_scores`. A `DatasetRecord` describes a data set of a run:

- It is `held_out` if it has a fixed test set, and `pooled` if its folds are too small to be scored
  alone. A pooled metric is computed once from the bags of all folds.
- Its checksums cover the test bags' ids and outcomes (`bags_sha256`), those with the folds
  (`design_sha256`), the data with its features (`data_sha256`), and that data with the splits
  (`folds_sha256`).
- `fold_order` is the order in which `design_sha256` takes the folds, if not that of their numbers.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from miltool.analysis.chance import p_values_against_chance
from miltool.analysis.fold_scores import Cell, FoldScores
from miltool.analysis.fold_statistics import corrected_t_test
from miltool.analysis.predictions import predictions_from_rows
from miltool.analysis.table import ScoreTable, cell_means
from miltool.core.metrics import METRICS, Array, Predictions
from miltool.experiments.results import DatasetRecord, MethodRecord, RunResults
from miltool.models.jackknife import Difference, jackknife_metrics, paired_test
from miltool.numeric.multiple_tests import holm

_Verdict = Literal["win", "tie", "loss"]
_WRAPPER_KEYS = ("select", "calibrate", "cutoff")  # keys of a spec that leave it the same method


class PairedTest(NamedTuple):
    """The test of a cell against a baseline cell, which is a row of `differences.csv`.

    `difference` is `value` minus `baseline_value`, even if lower values are better; `low` and
    `high` are its confidence interval. `outcome` is "win" or "loss" if the cell is significantly
    better or worse. `p` and `outcome` have Holm's correction for all the tests that were returned
    together.
    """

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
    outcome: _Verdict


def compare_methods(table: ScoreTable, baseline: str, alpha: float) -> list[PairedTest]:
    """Test every other method against the `baseline` method, on each data set.

    The rows of the instances alone are there to be read, and would only dilute the tests.
    """
    if table.results is None:
        return []
    cells = _Cells(table, table.results)
    others = table.values.index.drop([baseline, *table.instance_rows], errors="ignore")
    pairs = (((method, name), (baseline, name)) for method in others for name in table.values)
    return _test_pairs(cells, cells, pairs, alpha)


def compare_datasets(table: ScoreTable, alpha: float) -> list[PairedTest]:
    """Test each cell against its method on the first data set with the same bags and folds."""
    if table.results is None:
        return []
    cells, datasets, pairs = _Cells(table, table.results), table.results.run.datasets, []
    for index, dataset in enumerate(datasets):
        if earlier := [other.name for other in datasets[:index] if _are_paired(dataset, other)]:
            pairs += [((label, dataset.name), (label, earlier[0])) for label in table.values.index]
    return _test_pairs(cells, cells, pairs, alpha)


def compare_runs(old: ScoreTable, new: ScoreTable, alpha: float) -> list[PairedTest]:
    """Test each cell of the new run against the same method, bags and folds in the old run.

    Of several old data sets that fit, that of the same name is preferred, and then one with the
    same features.
    """
    if old.results is None or new.results is None:
        return []
    old_run, new_run, old_names = old.results.run, new.results.run, {}
    for name, data in new.datasets.items():
        paired = [other for other in old_run.datasets if _are_paired(data, other)]
        if paired and _pooling(old, data) == _pooling(new, data):
            match = max(paired, key=lambda d: (d.name == name, d.data_sha256 == data.data_sha256))
            old_names[name] = match.name
    pairs = (
        ((label, name), (old_label, old_name))
        for label, old_label in match_methods(old_run.methods, new_run.methods).items()
        for name, old_name in old_names.items()
    )
    return _test_pairs(_Cells(new, new.results), _Cells(old, old.results), pairs, alpha)


def is_worse_than_best(table: ScoreTable, alpha: float) -> dict[Cell, bool]:
    """Return whether each cell is significantly worse than the best method on its data set.

    Only cells with scores by fold are tested. Any method could have come out best, so Holm's
    correction is for all pairs of methods on every data set.
    """
    if table.results is None:
        return {}
    p_values, n_pairs, cells = {}, 0, _Cells(table, table.results)
    best_of = min if table.lower_is_better else max
    for dataset in dict.fromkeys(name for _, name in table.fold_scores):
        column = [cell for cell in table.fold_scores if cell[1] == dataset]
        n_pairs += math.comb(len(column), 2)
        best = best_of(column, key=lambda cell: table.fold_scores[cell].mean)
        for cell in column:
            if cell != best and (test := _test_pair(cells, cell, cells, best, alpha)):
                p_values[cell] = test.p
    is_worse = holm(np.array([*p_values.values()]), n_pairs) <= alpha
    return dict(zip(p_values, is_worse.tolist(), strict=True))


def match_methods(old: list[MethodRecord], new: list[MethodRecord]) -> dict[str, str]:
    """Map the labels of a new run's methods to those of the same methods in an old run.

    Methods match by label, or else by their specs (their settings as a config gives them) without
    feature selection, calibration and cutoff. Runs of one method each always match.
    """
    old_labels = {}
    for method in new:
        same_label = [other for other in old if other.label == method.label]
        alike = [other for other in old if bool(other.instances_of) == bool(method.instances_of)]
        matches = same_label or [m for m in alike if _bare_spec(m) == _bare_spec(method)]
        if len(matches) == 1 or len(old) == len(new) == 1:
            old_labels[method.label] = (matches or old)[0].label
    return old_labels


def datasets_with_other_folds(datasets: Iterable[DatasetRecord]) -> list[str]:
    """Return the names of the data sets with an earlier data set's bags, but other folds."""
    checksummed = [dataset for dataset in datasets if dataset.bags_sha256]
    first = {dataset.bags_sha256: dataset for dataset in reversed(checksummed)}
    return [data.name for data in checksummed if not _are_paired(data, first[data.bags_sha256])]


def describe_tests(tests: Iterable[PairedTest], table: ScoreTable) -> str:
    """Return the names of the statistical tests that gave these results, for a title."""
    by_fold = {dataset for _, dataset in table.fold_scores}
    names = {True: "the corrected resampled t-test", False: "the paired jackknife t-test"}
    return " or ".join(sorted({names[test.dataset in by_fold] for test in tests}))


def _pooling(table: ScoreTable, dataset: DatasetRecord) -> tuple[bool, bool]:
    """Return whether the metric is pooled over folds, and whether it ranks scores across them."""
    assert table.results
    is_pooled = dataset.pooled or (table.is_pooled and not dataset.held_out)
    uses_ranks = METRICS[str(table.metric)].is_rank_based
    return is_pooled, is_pooled and uses_ranks and not table.results.run.ranks_within_folds


def _bare_spec(method: MethodRecord) -> dict[str, Any]:
    return {key: value for key, value in method.spec.items() if key not in _WRAPPER_KEYS}


def _are_paired(first: DatasetRecord, second: DatasetRecord) -> bool:
    """Return whether two data sets are known to have the same test bags in the same folds.

    Where `design_sha256` is unknown, `folds_sha256` decides, which also covers the features.
    """
    if first.design_sha256 and second.design_sha256:
        return (first.design_sha256, first.held_out) == (second.design_sha256, second.held_out)
    return bool(first.folds_sha256) and first.folds_sha256 == second.folds_sha256


class _Cells:
    """What the paired tests need of the cells of one table, each part computed at most once."""

    def __init__(self, table: ScoreTable, results: RunResults) -> None:
        self.table, self.results, self.metric = table, results, str(table.metric)
        self._jackknives: dict[Cell, tuple[Predictions, Array] | None] = {}

    @cached_property
    def means(self) -> dict[Cell, float]:
        """The unrounded score of each cell that has one."""
        return {
            (method, dataset): mean
            for dataset, by_method in cell_means(self.results, self.metric).items()
            for method, mean in by_method.items()
            if not math.isnan(mean)
        }

    @cached_property
    def within_subgroups(self) -> "_Cells | None":
        table = self.table.within_subgroups
        return None if table in (None, self.table) else _Cells(table, self.results)

    @cached_property
    def p_against_chance(self) -> dict[Cell, float]:
        return p_values_against_chance(self.results, METRICS[self.metric])

    def aligned_scores(self, cell: Cell, other: DatasetRecord) -> FoldScores:
        """Return a cell's scores by fold, in an order that pairs them with the `other` data set's.

        Data sets that were paired without a design checksum already number their folds alike.
        """
        scores, order = self.table.fold_scores[cell], self.table.datasets[cell[1]].fold_order
        if order and other.design_sha256:
            return scores._replace(folds=scores.folds[order])
        return scores

    def jackknife(self, cell: Cell) -> tuple[Predictions, Array] | None:
        """Return the first repeat's predictions, and the metric with each bag or group left out.

        The values are means over the repeats. Return None if the cell cannot be tested this way.
        """
        dataset, task = self.table.datasets[cell[1]], self.results.task
        _, ranks_across_folds = _pooling(self.table, dataset)
        if ranks_across_folds or not (dataset.held_out or dataset.pooled):
            return None
        if cell not in self._jackknives and cell in self._prediction_rows:
            by_repeat = self._prediction_rows[cell].sort_values("bag").groupby("repeat")
            repeats = [predictions_from_rows(rows, dataset, task) for _, rows in by_repeat]
            left_out = [jackknife_metrics([self.metric], repeat)[:, 0] for repeat in repeats]
            values = np.mean(left_out, axis=0)
            self._jackknives[cell] = (repeats[0], values) if np.isfinite(values).all() else None
        return self._jackknives.get(cell)

    @cached_property
    def _prediction_rows(self) -> dict[Any, Any]:
        rows = self.results.predictions
        return {} if rows is None else dict(list(rows.groupby(["method", "dataset"])))


def _test_pairs(
    new: _Cells, old: _Cells, pairs: Iterable[tuple[Cell, Cell]], alpha: float
) -> list[PairedTest]:
    """Test pairs of a cell of `new` and a baseline cell of `old`, with Holm's correction.

    A metric's `bounds` are its range, if it has one, and its `scale` is 100 for a percentage.
    """
    uncorrected = {}
    for cell, baseline in pairs:
        is_scored = cell in new.means and baseline in old.means
        if is_scored and (test := _test_pair(new, cell, old, baseline, alpha)):
            uncorrected[cell, baseline] = test
    p_values = holm(np.array([test.p for test in uncorrected.values()])).tolist()
    metric, tests = METRICS[new.metric], []
    max_difference = float(metric.scale * np.ptp(metric.bounds)) if metric.bounds else np.inf
    for ((cell, baseline), test), p in zip(uncorrected.items(), p_values, strict=True):
        verdict: _Verdict = "win" if (test.difference < 0) == new.table.lower_is_better else "loss"
        if p > alpha:
            verdict = "tie"
        low, high = max(test.low, -max_difference), min(test.high, max_difference)
        estimates = new.means[cell], old.means[baseline], test.difference, low, high
        tests.append(PairedTest(*cell, *baseline, new.metric, *estimates, p, verdict))
    return tests


def _test_pair(
    new: _Cells, cell: Cell, old: _Cells, baseline: Cell, alpha: float
) -> Difference | None:
    """Test one cell against a baseline cell, or return None if no test is possible.

    Each cell also has a p-value against chance, and the test's p-value is raised to at least the
    smaller of those two. A metric with an ideal value is not tested, as a difference in it does not
    tell which cell is the better.
    """
    if METRICS[new.metric].ideal is not None:
        return None
    test: Difference | None
    if cell in new.table.fold_scores and baseline in old.table.fold_scores:
        dataset = new.table.datasets[cell[1]]
        scores = new.aligned_scores(cell, old.table.datasets[baseline[1]])
        baseline_scores = old.aligned_scores(baseline, dataset)
        test = corrected_t_test(new.table, dataset.bags, scores, baseline_scores, alpha)
    else:
        test = _jackknife_test(new, cell, old, baseline, alpha)
    min_p = min(new.p_against_chance.get(cell, 0), old.p_against_chance.get(baseline, 0))
    if test is None:
        return None
    p_within = _p_within_subgroups(new, cell, old, baseline, new.table.merit(test.difference) > 0)
    return None if p_within is None else test._replace(p=max(test.p, min_p, p_within))


def _p_within_subgroups(
    new: _Cells, cell: Cell, old: _Cells, baseline: Cell, is_ahead: bool
) -> float | None:
    """Return the p-value of the same two cells within subgroups, or 0 if they have no confounder.

    It is None if they cannot be tested there, and 1 if the one that `is_ahead` overall is not.
    """
    confounders = new.table.datasets[cell[1]].confounders
    if not confounders or confounders != old.table.datasets[baseline[1]].confounders:
        return 0.0
    if not ((first := new.within_subgroups) and (second := old.within_subgroups)):
        return 0.0  # this is the test within subgroups itself
    is_scored = cell in first.means and baseline in second.means
    test = _test_pair(first, cell, second, baseline, alpha=0.05) if is_scored else None
    if test is None:
        return None
    return test.p if (test.difference > 0) == is_ahead else 1.0


def _jackknife_test(
    new: _Cells, cell: Cell, old: _Cells, baseline: Cell, alpha: float
) -> Difference | None:
    """Test two cells on their predictions, or return None if those are absent or do not pair.

    For RMSE the squared errors are tested, as the jackknife of their root underestimates the
    variance if one error is large. `unit_codes` numbers the groups, or else the bags.
    """
    if not ((first := new.jackknife(cell)) and (second := old.jackknife(baseline))):
        return None
    (predictions, values), (baseline_predictions, baseline_values) = first, second
    if not np.array_equal(predictions.unit_codes(), baseline_predictions.unit_codes()):
        return None  # only one of them has groups
    difference, left_out = new.means[cell] - old.means[baseline], values - baseline_values
    if new.metric == "rmse" and (total := new.means[cell] + old.means[baseline]) > 0:
        left_out *= (values + baseline_values) / total
    return paired_test(new.metric, difference, left_out, predictions, baseline_predictions, alpha)
