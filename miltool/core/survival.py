"""Times to an event, of which some are censored: their records, Cox's loss and the concordance."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Floats

Records = NDArray[Any]
_FEW_BAGS = 300  # for which a matrix of all pairs is quicker, as in each resample of a bootstrap
_LEAST_LOG = -600  # of a hazard beside the greatest, so that no risk set's sum is 0
_NO_EVENT = re.compile(
    r"\b(is ?)?([cz]ens|cnsr|alive|living|vital|life|surviv[eo]|lost|remission|ned\b|not?\b|non\b)"
    r"|censor|free\b|survival( status)?$"
)


def may_mark_censoring(name: str) -> bool:
    """Under such a name 1 often stands for no event, as in CLAM's, CDISC's and METABRIC's data."""
    return bool(_NO_EVENT.search(words_of(name)))


def words_of(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def records(event: ArrayLike, time: ArrayLike) -> Records:
    """As scikit-survival has them. An unknown outcome has the time NaN."""
    y = np.empty(np.shape(time), [("event", bool), ("time", float)])
    y["event"], y["time"] = event, time
    return y


def places(y: Records) -> NDArray[np.intp]:
    """From 0, in the order of time. A bag that is censored at the time of an event outlives it."""
    ranks = 2 * np.unique(y["time"], return_inverse=True)[1] + ~y["event"]
    return np.unique(ranks, return_inverse=True)[1]


def concordance(y: Records, risks: Floats, folds: NDArray[np.intp] | None = None) -> float:
    """Harrell's: of the pairs in which one bag's event is known to come first, the share in which
    that bag has the higher risk. Equal risks count a half. NaN if there is no such pair. With
    `folds`, a pair is of one fold."""
    place, is_event, count = places(y), y["event"], len(y)
    if count <= _FEW_BAGS:
        is_pair = place[is_event, None] < place
        if folds is not None:
            is_pair &= folds[is_event, None] == folds
        own = risks[is_event, None]
        right = sum(np.count_nonzero(is_pair & side) for side in (own > risks, own >= risks)) / 2
        return float(right / np.count_nonzero(is_pair)) if is_pair.any() else np.nan
    rank = np.unique(risks, return_inverse=True)[1]
    apart = 0 if folds is None else folds * count**2
    pairs = halves = 0
    # Each pair is met once, at the first bit in which their places differ; so time is n·log²n.
    for bit in range(int(place.max(initial=0)).bit_length()):
        keys, is_late = apart + (place >> bit + 1) * count + rank, (place >> bit) % 2 == 1
        early, late = np.sort(keys[is_event & ~is_late]), np.sort(keys[is_late])
        firsts = early - early % count
        start, end = late.searchsorted(firsts), late.searchsorted(firsts + count)
        pairs += (end - start).sum()
        halves += (late.searchsorted(early) + late.searchsorted(early, "right") - 2 * start).sum()
    return halves / (2 * pairs) if pairs else np.nan


class RiskSets:
    """For each event, the bags that were still at risk. Ties are handled as by Efron (1977)."""

    def __init__(self, y: Records, weights: Floats) -> None:
        self.weights, self.is_event = weights, y["event"]
        self.moment = np.unique(y["time"], return_inverse=True)[1]
        self.ends = np.sort(self.moment[self.is_event])  # a moment for each event
        ties = np.bincount(self.ends)[self.ends]
        self.gone = (np.arange(len(ties)) - self.ends.searchsorted(self.ends)) / ties
        self.masses = np.bincount(self.moment, weights * self.is_event)[self.ends] / ties
        self.sizes = self._sums(weights)

    def loss(self, risks: Floats) -> tuple[float, Floats]:
        """Minus Cox's log partial likelihood of these log hazards; and its slope by each, over that
        bag's weight. It is 0 for equal risks, so that the losses of few and of many bags compare.
        """
        logs = np.maximum(risks - risks.max(), _LEAST_LOG)
        sums = self._sums(self.weights * np.exp(logs))
        value = self.masses @ np.log(sums / self.sizes) - (self.weights * self.is_event) @ logs
        steps, spared = (
            np.bincount(self.ends, share * self.masses / sums, len(logs))
            for share in (1, self.gone)
        )
        exposure = steps.cumsum()[self.moment] - self.is_event * spared[self.moment]
        return float(value), np.exp(logs) * exposure - self.is_event

    def residuals(self) -> Floats:
        """Martingale residuals: each bag's event, 1 or 0, less the number expected in its time."""
        return -self.loss(np.zeros(len(self.weights)))[1]

    def _sums(self, values: Floats) -> Floats:
        """For each event, over its risk set."""
        ending = np.bincount(self.moment, values * self.is_event)
        remaining = np.bincount(self.moment, values)[::-1].cumsum()[::-1]
        return np.maximum(remaining[self.ends] - self.gone * ending[self.ends], 1e-300)
