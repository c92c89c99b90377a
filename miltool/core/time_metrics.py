"""The AUC and the Brier score of survival predictions at a given time.

A *case* is a bag whose event came by that time, the time itself included, and a *control* is a bag
that was followed for longer. The other bags were censored too early to tell. To stand in for them,
each case and control is weighted by the inverse of its probability of being uncensored, which is
the Kaplan-Meier estimate from the same bags.

The values are scikit-survival's, with one extension. If follow-up ends at the very time that is
asked about, nobody is followed for longer, and the bags that are censored then are the controls.
"""

import numpy as np

from miltool.core.bags import Floats, Ints, Mask
from miltool.core.survival import SurvivalRecords


def auc_at(time: float, y: SurvivalRecords, risks: Floats, folds: Ints | None = None) -> float:
    """Return the cumulative/dynamic AUC (Uno et al. 2007), or NaN without a case and a control.

    It is the weighted fraction of pairs of a case and a control in which the case has the higher
    risk, with equal risks counting a half. If `folds` gives each bag's fold, only pairs within a
    fold count, though the weights come from all the bags.
    """
    case_weights, control_weights = _censoring_weights(time, y)
    is_case, n_bags = case_weights > 0, len(y)
    fold_starts = np.zeros(n_bags, np.intp) if folds is None else folds.astype(np.intp) * n_bags
    keys = fold_starts + np.sort(risks).searchsorted(risks)  # these sort by fold, then by risk
    cases, controls = keys[is_case], np.sort(keys[control_weights > 0])  # controls weigh the same
    start = controls.searchsorted(fold_starts[is_case])
    end = controls.searchsorted(fold_starts[is_case] + n_bags)
    half_points = controls.searchsorted(cases) + controls.searchsorted(cases, "right") - 2 * start
    pairs = case_weights[is_case] @ (end - start)
    return float(case_weights[is_case] @ half_points / (2 * pairs)) if pairs else np.nan


def brier_at(time: float, y: SurvivalRecords, survival: Floats) -> float:
    """Return the Brier score of Graf et al. (1999), or NaN if no bag was followed until `time`.

    `survival` is each bag's predicted probability of having no event by then.
    """
    if not (y["time"] >= time).any():
        return np.nan
    case_weights, control_weights = _censoring_weights(time, y)
    return float((case_weights @ survival**2 + control_weights @ (1 - survival) ** 2) / len(y))


def cases_and_controls(time: float, y: SurvivalRecords) -> tuple[Mask, Mask]:
    """Return a mask of the cases at this time, and one of the controls."""
    is_case, is_control = y["event"] & (y["time"] <= time), y["time"] > time
    if not is_control.any():
        is_control = ~y["event"] & (y["time"] == time)
    return is_case, is_control


def _censoring_weights(time: float, y: SurvivalRecords) -> tuple[Floats, Floats]:
    """Return each bag's weight as a case and as a control, which is 0 if it is not one."""
    is_case, is_control = cases_and_controls(time, y)
    times, index = np.unique(np.minimum(y["time"], time), return_inverse=True)
    n_lost = np.bincount(index[~is_case & ~is_control], minlength=len(times))
    n_leaving = np.bincount(index[~is_control], minlength=len(times))
    # An event comes before a censoring at the same time, so its bag is not at risk of that.
    n_at_risk = len(y) - n_leaving.cumsum() + n_lost
    uncensored = np.cumprod(1 - n_lost / np.maximum(n_at_risk, 1))[index]
    weights = np.divide(1, uncensored, out=np.zeros(len(y)), where=uncensored > 0)
    return weights * is_case, weights * is_control
