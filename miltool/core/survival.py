"""The arithmetic of survival analysis: Harrell's concordance and Cox's partial likelihood.

Survival outcomes are a structured array with a record for each bag. Its field "event" says whether
the event was observed, and "time" is the time to it or, for a censored bag, to the end of
follow-up.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Floats

SurvivalRecords = NDArray[Any]
_MAX_BAGS_FOR_MATRIX = 300  # up to this many, comparing all pairs at once is quicker
_MIN_LOG_HAZARD = -600  # relative to the greatest, so that no risk set's sum is 0
_CENSORING_NAME = re.compile(  # "ned" stands for "no evidence of disease"
    r"\b(is ?)?([cz]ens|cnsr|alive|living|vital|life|surviv[eo]|lost|remission|ned\b|not?\b|non\b)"
    r"|censor|free\b|survival( status)?$"
)


def may_mark_censoring(name: str) -> bool:
    """Return whether a column's name suggests that 1 stands for censoring, and not for an event.

    Examples are "censorship", "CNSR" and "vital_status".
    """
    return bool(_CENSORING_NAME.search(split_words(name)))


def split_words(name: str) -> str:
    """Return a name in lower case, with spaces at its punctuation and camelCase boundaries."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def survival_records(event: ArrayLike, time: ArrayLike) -> SurvivalRecords:
    """Return survival outcomes in scikit-survival's layout. An unknown one has the time NaN."""
    y = np.empty(np.shape(time), [("event", bool), ("time", float)])
    y["event"], y["time"] = event, time
    return y


def time_ranks(y: SurvivalRecords) -> NDArray[np.intp]:
    """Return the dense rank of each bag's time, from 0.

    A bag that is censored at the time of another's event ranks after it.
    """
    ranks = 2 * np.unique(y["time"], return_inverse=True)[1] + ~y["event"]
    return np.unique(ranks, return_inverse=True)[1]


def concordance(y: SurvivalRecords, risks: Floats, folds: NDArray[np.intp] | None = None) -> float:
    """Return Harrell's C-index of the risks, or NaN if no pair of bags is comparable.

    A pair is comparable if one bag's event is known to come first. The index is the fraction of
    such pairs in which that bag has the higher risk, with equal risks counting a half. If `folds`
    gives each bag's fold, only pairs within a fold count.

    With many bags this takes O(n log² n): each pair is counted at the highest bit in which its time
    ranks differ. The `keys` sort the bags by fold, then by the higher bits of the time rank (a
    block), then by risk. Within a block, the bags with the bit set are `late`, and the events
    without it are `early`.
    """
    time_rank, is_event, n_bags = time_ranks(y), y["event"], len(y)
    if n_bags <= _MAX_BAGS_FOR_MATRIX:
        is_pair = time_rank[is_event, None] < time_rank
        if folds is not None:
            is_pair &= folds[is_event, None] == folds
        event_risks = risks[is_event, None]
        n_higher = np.count_nonzero(is_pair & (event_risks > risks))
        n_concordant = (n_higher + np.count_nonzero(is_pair & (event_risks >= risks))) / 2
        return float(n_concordant / np.count_nonzero(is_pair)) if is_pair.any() else np.nan
    risk_rank = np.unique(risks, return_inverse=True)[1]
    fold_offset = 0 if folds is None else folds * n_bags**2
    n_pairs = n_half_points = 0
    for bit in range(int(time_rank.max(initial=0)).bit_length()):
        keys = fold_offset + (time_rank >> bit + 1) * n_bags + risk_rank
        is_late = (time_rank >> bit) % 2 == 1
        early, late = np.sort(keys[is_event & ~is_late]), np.sort(keys[is_late])
        block_starts = early - early % n_bags
        start, end = late.searchsorted(block_starts), late.searchsorted(block_starts + n_bags)
        n_pairs += (end - start).sum()
        lower, not_higher = late.searchsorted(early), late.searchsorted(early, "right")
        n_half_points += (lower + not_higher - 2 * start).sum()
    return n_half_points / (2 * n_pairs) if n_pairs else np.nan


class RiskSets:
    """The risk set of each event: the bags that were still at risk at its time.

    Tied event times are handled as by Efron (1977).

    Attributes
    ----------
    weights, is_event : ndarray of shape (n_bags,)
    time_index : ndarray of shape (n_bags,)
        The index of each bag's time among the sorted distinct times.
    event_times : ndarray of shape (n_events,)
        The `time_index` of each event, ascending.
    tie_fractions : ndarray of shape (n_events,)
        Efron's j / d, for the j-th of d tied events, counting from 0.
    event_weights : ndarray of shape (n_events,)
        The mean weight of the events that are tied with each event.
    total_weights : ndarray of shape (n_events,)
        The weight of each risk set.
    """

    def __init__(self, y: SurvivalRecords, weights: Floats) -> None:
        self.weights, self.is_event = weights, y["event"]
        self.time_index = np.unique(y["time"], return_inverse=True)[1]
        self.event_times = times = np.sort(self.time_index[self.is_event])
        n_tied = np.bincount(times)[times]
        self.tie_fractions = (np.arange(len(times)) - times.searchsorted(times)) / n_tied
        self.event_weights = np.bincount(self.time_index, weights * self.is_event)[times] / n_tied
        self.total_weights = self._risk_set_sums(weights)

    def loss(self, risks: Floats) -> tuple[float, Floats]:
        """Return Cox's negative log partial likelihood of these log hazards, and its gradient.

        Each bag's gradient is divided by its weight. The loss is shifted to be 0 for equal risks,
        so that the losses of few and of many bags can be compared.
        """
        log_hazards = np.maximum(risks - risks.max(), _MIN_LOG_HAZARD)
        sums = self._risk_set_sums(self.weights * np.exp(log_hazards))
        loss = self.event_weights @ np.log(sums / self.total_weights)
        loss -= (self.weights * self.is_event) @ log_hazards
        hazard = self._sums_while_at_risk(self.event_weights, sums)  # cumulative, at the baseline
        return float(loss), np.exp(log_hazards) * hazard - self.is_event

    def information(self, rows: Floats, risks: Floats) -> Floats:
        """Return the loss's Hessian in the coefficients, where `risks` is `rows` times those."""
        hazards, sums, means = self._risk_set_means(rows, risks)
        expected = self.weights * hazards * self._sums_while_at_risk(self.event_weights, sums)
        return (rows.T * expected) @ rows - (means * self.event_weights) @ means.T

    def score_residuals(self, rows: Floats, risks: Floats) -> Floats:
        """Return each bag's share of the gradient of the log partial likelihood (Lin and Wei 1989).

        The gradient is in the coefficients, where `risks` is `rows` times those. Each bag's share
        is divided by its weight.
        """
        hazards, sums, means = self._risk_set_means(rows, risks)
        residuals, times = -self.loss(risks)[1][:, None] * rows, self.event_times
        n_tied = np.bincount(times)[times]
        for column, mean in zip(residuals.T, means, strict=True):
            column += hazards * self._sums_while_at_risk(self.event_weights * mean, sums)
            column -= self.is_event * np.bincount(times, mean / n_tied, len(rows))[self.time_index]
        return residuals

    def residuals(self) -> Floats:
        """Return the martingale residuals: each bag's event indicator less its expected events."""
        return -self.loss(np.zeros(len(self.weights)))[1]

    def log_baseline_hazard(self, risks: Floats) -> Floats:
        """Return the log cumulative hazard of a bag with the risk 0, at each distinct time."""
        hazards = np.exp(np.maximum(risks - risks.max(), _MIN_LOG_HAZARD))
        by_event = self.event_weights / self._risk_set_sums(self.weights * hazards)
        cumulative = np.bincount(self.event_times, by_event, self.time_index.max() + 1).cumsum()
        with np.errstate(divide="ignore"):  # before the first event it is 0
            return np.log(cumulative) - risks.max()

    def _risk_set_means(self, rows: Floats, risks: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the bags' hazards, and each risk set's sum of them and mean row under them.

        The means have the shape (n_columns, n_events).
        """
        hazards = np.exp(np.maximum(risks - risks.max(), _MIN_LOG_HAZARD))
        weighted, lows = self.weights * hazards, rows.min(axis=0)
        sums = self._risk_set_sums(weighted)
        totals = np.array([self._risk_set_sums(weighted * column) for column in (rows - lows).T])
        return hazards, sums, totals / sums + lows[:, None]

    def _sums_while_at_risk(self, values: Floats, sums: Floats) -> Floats:
        """Return each bag's total of `values / sums` over the events for which it was at risk.

        By Efron's correction, a bag is only partly at risk for the events tied with its own.
        """
        times, n_bags = self.event_times, len(self.weights)
        increments = np.bincount(times, values / sums, n_bags)
        corrections = np.bincount(times, self.tie_fractions * values / sums, n_bags)
        return increments.cumsum()[self.time_index] - self.is_event * corrections[self.time_index]

    def _risk_set_sums(self, values: Floats) -> Floats:
        """Return the sum of non-negative values over each risk set, with Efron's correction."""
        tied = np.bincount(self.time_index, values * self.is_event)[self.event_times]
        at_risk = np.bincount(self.time_index, values)[::-1].cumsum()[::-1][self.event_times]
        return np.maximum(at_risk - self.tie_fractions * tied, 1e-300)  # never 0, as a divisor
