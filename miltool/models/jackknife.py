"""Standard errors from leaving out each bag in turn, or each group; and the paired test on them.

For a mean over the bags, as accuracy or MAE is, that test is Student's paired t-test. For AUC its
variance is that of DeLong, DeLong and Clarke-Pearson (1988), but for a term of order 1/n.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from miltool.core.metrics import METRICS, Array, Predictions, shown
from miltool.core.scores import winners

_MOST_PARTS, _FEWER_PARTS, _MANY_BAGS = 1000, 200, 10_000


class Difference(NamedTuple):
    """With its interval, and the two-sided p-value of there being none."""

    difference: float
    low: float
    high: float
    p: float


def without_each(names: Sequence[str], evidence: Predictions, most: int = _MOST_PARTS) -> Array:
    """Shape (n_parts, n_names): the metrics less each unit; past `most` units, less a few."""
    units = evidence.units()
    most = most if len(units) <= _MANY_BAGS else min(most, _FEWER_PARTS)
    parts = (np.random.default_rng(0).permutation(units.max() + 1) % most)[units]
    return without_parts(names, evidence, parts)


def without_parts(names: Sequence[str], evidence: Predictions, parts: Array) -> Array:
    """The same, where `parts` has each bag's part, counted from 0."""
    if not parts.any():
        return np.full((1, len(names)), np.nan)
    return np.array(
        [shown(names, evidence.repeated(1 * (parts != part))) for part in range(parts.max() + 1)]
    )


def overlap(evidence: Predictions, share: float = 1) -> float:
    """How many times its standard error grows if each bag also trained the other folds' models, as
    in Nadeau and Bengio's correction. The evidence is about this `share` of all the bags."""
    return 1.0 if evidence.folds is None else math.sqrt(1 + share)


def standard_error(left_out: Array) -> Array:
    """From the values of `without_each`, along the first axis."""
    return np.sqrt((len(left_out) - 1) * left_out.var(axis=0))


def t_test(
    difference: float, error: float, freedom: int, alpha: float = 0.05, least_p: float = 0.0
) -> Difference:
    """Where p would fall under `least_p`, the interval is widened to agree with that."""
    if difference and least_p:
        error = max(error, abs(difference / special.stdtrit(freedom, least_p / 2)))
    reach = float(special.stdtrit(freedom, 1 - alpha / 2) * error)
    t = abs(difference) / error if error else math.inf if difference else 0
    p = float(2 * special.stdtr(freedom, -t))
    return Difference(difference, difference - reach, difference + reach, p)


def paired_test(
    name: str, difference: float, gaps: Array, first: Predictions, second: Predictions, alpha: float
) -> Difference:
    """`gaps` are the metric's differences between two methods in the values of `without_each`."""
    error, floor = float(standard_error(gaps)) * overlap(first), _least_p(name, first, second)
    return t_test(difference, error, len(gaps) - 1, alpha, floor)


def _least_p(name: str, first: Predictions, second: Predictions) -> float:
    """Two methods that class only four bags differently cannot be told apart, even if one is
    right on all four: that is the sign test's p-value, which the t-test would go under."""
    metric = METRICS[name]
    if not metric.counts or metric.ranks:
        return 0.0
    differ = winners(first.scores) != winners(second.scores)
    if first.scores.ndim == 1 and metric.counts in ("positive", "negative"):
        differ &= first.y == (metric.counts == "positive")
    return 2.0 ** (1 - max(len(np.unique(first.units()[differ])), 2))
