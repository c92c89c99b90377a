"""Splits held-out bags into low and high risk, and tests whether those fare differently."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from miltool.analysis.resampled import holm
from miltool.core.bags import Floats
from miltool.core.survival import Records
from miltool.core.tasks import SURVIVAL
from miltool.experiments.results import DatasetRecord, RunResults


class RiskGroups(NamedTuple):
    low: Records
    high: Records

    @classmethod
    def of(cls, bags: pd.DataFrame, data: DatasetRecord) -> "RiskGroups":
        """From a cell's first repeat. Each fold has its own model, so it is cut at its own median.

        Groups that have one outcome each, as a patient's slides do, count once, by their mean risk.
        A fold of one cannot be cut, and is left out.
        """
        bags, outcome = bags[bags["repeat"] == 1], ["time", "event"]
        if data.groups == len(bags.reindex(columns=["group", *outcome]).drop_duplicates()):
            bags = bags.groupby(["repeat", "fold", "group", *outcome])["risk"].mean().reset_index()
        bags = bags[bags.duplicated("fold", keep=False)]
        risks = bags.groupby("fold")["risk"]
        # By mean ranks, so that risks which tie at the median go to the side that has fewer.
        is_high = (2 * risks.rank() > risks.transform("size") + 1).to_numpy()
        y = SURVIVAL.y_in(bags)
        return cls(y[~is_high], y[is_high])

    def log_rank(self) -> tuple[float, float]:
        """Mantel's χ², with one degree of freedom, and its p. NaN if they cannot be compared."""
        if not all(map(len, self)):
            return np.nan, np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            test = stats.logrank(*map(_censored, self))
        return float(test.statistic**2), float(test.pvalue)


def log_rank_tests(results: RunResults) -> dict[tuple[str, str], tuple[float, float]]:
    """By method and data set, χ² and its p after Holm's correction.

    Only a test set has one. The models of folds share training bags, and their risk groups then
    differ on noise three times as often as the level allows.
    """
    held_out = {data.name: data for data in results.run.datasets if data.held_out}
    if results.predictions is None:
        return {}
    tests: dict[tuple[str, str], tuple[float, float]] = {}
    for (method, name), bags in results.predictions.groupby(["method", "dataset"]):
        if name in held_out:
            chi, p = RiskGroups.of(bags, held_out[name]).log_rank()
            tests |= {} if np.isnan(p) else {(method, name): (chi, p)}
    adjusted = holm(np.array([p for _, p in tests.values()]))
    return {cell: (tests[cell][0], float(p)) for cell, p in zip(tests, adjusted, strict=True)}


def kaplan_meier(y: Records) -> tuple[Floats, Floats, Floats, Floats]:
    """The times from 0; and from each on, the share without an event and its 95% interval."""
    curve = stats.ecdf(_censored(y)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # none at 0 or 1
        low, high = (end.probabilities for end in curve.confidence_interval(method="log-log"))
    share, low, high = (np.r_[1, part] for part in (curve.probabilities, low, high))
    return np.r_[0, curve.quantiles], share, np.fmin(low, share), np.fmax(high, share)


def _censored(y: Records) -> stats.CensoredData:
    return stats.CensoredData.right_censored(y["time"], ~y["event"])
