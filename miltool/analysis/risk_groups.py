"""Splits the test bags of a survival run into low and high risk, and compares the two groups.

The HTML report shows their Kaplan-Meier curves and log-rank tests. Survival outcomes are
`SurvivalRecords`: structured arrays with the fields `time` and `event`, which is False for a
censored time.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from miltool.analysis.fold_statistics import holm
from miltool.core.bags import Floats
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks import SURVIVAL
from miltool.experiments.results import DatasetRecord, RunResults
from miltool.models.intervals import Interval
from miltool.models.ratios import adjusted_ratios

_OUTCOME = ["time", "event"]


class RiskGroups(NamedTuple):
    """The observed outcomes of the bags with a `low` and with a `high` predicted risk."""

    low: SurvivalRecords
    high: SurvivalRecords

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
        return cls(y[~is_high], y[is_high])

    def hazard_ratio(self) -> Interval:
        """Return Cox's hazard ratio of high against low risk; NaN if it cannot be estimated."""
        if not (len(self.low) and len(self.high)):
            return Interval(np.nan, np.nan, np.nan)
        is_high = np.repeat([0.0, 1.0], [len(self.low), len(self.high)])
        (per_deviation,) = adjusted_ratios(np.concatenate(self), is_high, None).rows
        return Interval(*np.power(per_deviation[1:4], 1 / is_high.std(ddof=1)).tolist())

    def log_rank(self) -> tuple[float, float]:
        """Return Mantel's χ² (1 degree of freedom) and its p-value; NaN if they are undefined."""
        if not (len(self.low) and len(self.high)):
            return np.nan, np.nan
        with np.errstate(invalid="ignore", divide="ignore"):
            test = stats.logrank(_as_censored_data(self.low), _as_censored_data(self.high))
        return float(test.statistic**2), float(test.pvalue)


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

    That row has the patient's fold and outcome, and the means of these `columns`.
    """
    rows = rows[rows["repeat"] == 1]
    if not counts_patients_once(rows, dataset):
        return rows
    return rows.groupby(["fold", "group", *_OUTCOME])[columns].mean().reset_index()


def log_rank_tests(results: RunResults) -> dict[tuple[str, str], tuple[float, float]]:
    """Return χ² and its p-value after Holm's correction, by method and data set.

    Only data sets with a fixed test set (`held_out`) are tested. In cross-validation the models
    share training bags, and the test then gives three times as many false positives as it should.
    """
    if results.predictions is None:
        return {}
    held_out = {dataset.name: dataset for dataset in results.run.datasets if dataset.held_out}
    tests: dict[tuple[str, str], tuple[float, float]] = {}
    for (method, name), rows in results.predictions.groupby(["method", "dataset"]):
        if name in held_out:
            chi_square, p = RiskGroups.from_rows(rows, held_out[name]).log_rank()
            if not np.isnan(p):
                tests[method, name] = chi_square, p
    adjusted = holm(np.array([p for _, p in tests.values()]))
    return {key: (tests[key][0], float(p)) for key, p in zip(tests, adjusted, strict=True)}


def kaplan_meier(y: SurvivalRecords) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the times from 0, the survival function from each time on, and its 95% bounds."""
    curve = stats.ecdf(_as_censored_data(y)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # no bounds at 0 or 1
        low, high = (bound.probabilities for bound in curve.confidence_interval(method="log-log"))
    survival, low, high = np.r_[1, curve.probabilities], np.r_[1, low], np.r_[1, high]
    return np.r_[0, curve.quantiles], survival, np.fmin(low, survival), np.fmax(high, survival)


def _as_censored_data(y: SurvivalRecords) -> stats.CensoredData:
    return stats.CensoredData.right_censored(y["time"], ~y["event"])
