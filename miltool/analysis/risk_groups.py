"""Splits held-out bags into low and high risk, and tests whether those fare differently."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from miltool.core.bags import Floats
from miltool.core.survival import Records
from miltool.core.tasks import SURVIVAL
from miltool.experiments.results import DatasetRecord


class RiskGroups(NamedTuple):
    low: Records
    high: Records

    @classmethod
    def of(cls, bags: pd.DataFrame, data: DatasetRecord) -> "RiskGroups":
        """From a cell's first repeat. Each fold has its own model, so it is cut at its own median.

        Groups that have one outcome each, as a patient's slides do, count once, by their mean risk.
        """
        bags, outcome = bags[bags["repeat"] == 1], ["time", "event"]
        if data.groups == len(bags.reindex(columns=["group", *outcome]).drop_duplicates()):
            bags = bags.groupby(["repeat", "fold", "group", *outcome])["risk"].mean().reset_index()
        risks = bags.groupby("repeat" if data.pooled else "fold")["risk"]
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


def kaplan_meier(y: Records) -> tuple[Floats, Floats, Floats, Floats]:
    """The times from 0; and from each on, the share without an event and its 95% interval."""
    curve = stats.ecdf(_censored(y)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # none at 0 or 1
        low, high = (end.probabilities for end in curve.confidence_interval(method="log-log"))
    share, low, high = (np.r_[1, part] for part in (curve.probabilities, low, high))
    return np.r_[0, curve.quantiles], share, np.fmin(low, share), np.fmax(high, share)


def _censored(y: Records) -> stats.CensoredData:
    return stats.CensoredData.right_censored(y["time"], ~y["event"])
