"""Splits the test bags of a survival run into low and high risk, and compares the two groups.

The HTML report shows their Kaplan-Meier curves and log-rank tests. Survival outcomes are
`SurvivalRecords`: structured arrays with the fields `time` and `event`, which is False for a
censored time.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from miltool.core.bags import Floats, Ints
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks import SURVIVAL
from miltool.experiments.records import DatasetRecord
from miltool.experiments.results import RunResults
from miltool.models.intervals import Interval
from miltool.models.ratios import adjusted_ratios
from miltool.numeric.multiple_tests import holm

_OUTCOME = ["time", "event"]


@dataclass(frozen=True)
class RiskGroups:
    """The observed outcomes of the bags with a `low` and with a `high` predicted risk.

    If the site check found a confounder, `strata` has a code for each bag of `low` and then of
    `high`. The groups are then compared within those strata.
    """

    low: SurvivalRecords
    high: SurvivalRecords
    strata: Ints | None = None

    def __iter__(self) -> Iterator[SurvivalRecords]:
        return iter((self.low, self.high))

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, dataset: DatasetRecord) -> "RiskGroups":
        """Split the first repeat of one method's rows of `predictions.csv`.

        The bags go by their column `risk_group`, whose cut was fixed in training, so a group may be
        empty. A patient who counts once has the group of most of their bags. A tie counts as high,
        as a tumour is graded by its worst slide.

        Without that column, each fold is split at its own median risk, as it has its own model; a
        fold of one bag is left out. Risks that tie at the median go to the side that has fewer
        bags. A patient who counts once has the mean risk of their bags.
        """
        if is_cut_in_training(rows):
            rows = rows.assign(high=rows["risk_group"] == "high")
            rows = first_repeat_by_patient(rows, dataset, ["high"])
            is_high = (rows["high"] >= 0.5).to_numpy()
        else:
            rows = first_repeat_by_patient(rows, dataset, ["risk"])
            rows = rows[rows.duplicated("fold", keep=False)]
            risks = rows.groupby("fold")["risk"]
            is_high = (2 * risks.rank() > risks.transform("size") + 1).to_numpy()
        y = SURVIVAL.outcome_from_table(rows)  # the columns time and event, as `SurvivalRecords`
        order = np.argsort(is_high, kind="stable")
        strata = rows["stratum"].to_numpy(np.intp)[order] if dataset.confounders else None
        return cls(y[~is_high], y[is_high], strata)

    def hazard_ratio(self) -> Interval:
        """Return Cox's hazard ratio of high against low risk; NaN if it cannot be estimated."""
        unknown = Interval(np.nan, np.nan, np.nan)
        if np.isnan(self.log_rank()[0]):  # no event tells the groups apart
            return unknown
        y, is_high = self._pooled()
        sites = None if self.strata is None else pd.DataFrame({"stratum": self.strata.astype(str)})
        per_deviation, *of_strata = adjusted_ratios(y, is_high, sites).rows
        if sites is not None and not of_strata:  # there are too many to adjust for
            return unknown
        return Interval(*np.power(per_deviation[1:4], 1 / is_high.std(ddof=1)).tolist())

    def log_rank(self) -> tuple[float, float]:
        """Return Mantel's χ² (1 degree of freedom) and its p-value; NaN if they are undefined."""
        y, is_high = self._pooled()
        strata = np.zeros(len(y)) if self.strata is None else self.strata
        members = pd.Series(strata).groupby(strata).indices.values()
        excess, variance = sum(
            (_excess_events(y[one], is_high[one]) for one in members), np.zeros(2)
        )
        if not variance:
            return np.nan, np.nan
        return float(excess**2 / variance), float(stats.chi2.sf(excess**2 / variance, 1))

    def _pooled(self) -> tuple[SurvivalRecords, Floats]:
        """Return all the outcomes, and 1 for each that is of high risk and 0 for the others."""
        is_high = np.repeat([0.0, 1.0], [len(self.low), len(self.high)])
        return np.concatenate([self.low, self.high]), is_high


def is_cut_in_training(rows: pd.DataFrame) -> bool:
    """Return whether all these rows of `predictions.csv` have a risk group from their model."""
    return "risk_group" in rows and bool(rows["risk_group"].isin(["low", "high"]).all())


def counts_patients_once(rows: pd.DataFrame, dataset: DatasetRecord) -> bool:
    """Return whether one method's test bags are in groups, such as patients, of one outcome each.

    `dataset.groups` is the number of groups among the test bags, or None.
    """
    return dataset.groups == len(rows.reindex(columns=["group", *_OUTCOME]).drop_duplicates())


def first_repeat_by_patient(
    rows: pd.DataFrame, dataset: DatasetRecord, columns: list[str]
) -> pd.DataFrame:
    """Return one method's rows of the first repeat, with one row for a patient if they count once.

    That row has the patient's fold and outcome, the means of these `columns`, and any stratum of
    their first bag.
    """
    rows = rows[rows["repeat"] == 1]
    if not counts_patients_once(rows, dataset):
        return rows
    summaries = dict.fromkeys(columns, "mean") | ({"stratum": "first"} if "stratum" in rows else {})
    return rows.groupby(["fold", "group", *_OUTCOME]).agg(summaries).reset_index()


def log_rank_tests(results: RunResults) -> dict[tuple[str, str], tuple[float, float]]:
    """Return χ² and its p-value after Holm's correction, by method and data set.

    Only data sets with a fixed test set (`held_out`) are tested. In cross-validation the models
    share training bags, and the test then gives three times as many false positives as it should.
    """
    if results.distinct_predictions is None:
        return {}
    held_out = {dataset.name: dataset for dataset in results.run.datasets if dataset.held_out}
    tests: dict[tuple[str, str], tuple[float, float]] = {}
    for (method, name), rows in results.distinct_predictions.groupby(["method", "dataset"]):
        if name in held_out:
            chi_square, p = RiskGroups.from_rows(rows, held_out[name]).log_rank()
            if not np.isnan(p):
                tests[method, name] = chi_square, p
    adjusted = holm(np.array([p for _, p in tests.values()]))
    return {key: (tests[key][0], float(p)) for key, p in zip(tests, adjusted, strict=True)}


def kaplan_meier(y: SurvivalRecords) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the times from 0, the survival function from each time on, and its 95% bounds."""
    curve = stats.ecdf(stats.CensoredData.right_censored(y["time"], ~y["event"])).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # no bounds at 0 or 1
        low, high = (bound.probabilities for bound in curve.confidence_interval(method="log-log"))
    survival, low, high = np.r_[1, curve.probabilities], np.r_[1, low], np.r_[1, high]
    return np.r_[0, curve.quantiles], survival, np.fmin(low, survival), np.fmax(high, survival)


def _excess_events(y: SurvivalRecords, is_high: Floats) -> Floats:
    """Return the high-risk group's observed less its expected events, and the variance of that."""
    time_index = np.unique(y["time"], return_inverse=True)[1]
    events = np.bincount(time_index, y["event"])
    at_risk = np.bincount(time_index)[::-1].cumsum()[::-1]
    share_high = np.bincount(time_index, is_high)[::-1].cumsum()[::-1] / at_risk
    variances = share_high * (1 - share_high) * (at_risk - events) / np.maximum(at_risk - 1, 1)
    return np.array([is_high @ y["event"] - events @ share_high, events @ variances])
