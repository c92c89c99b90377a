"""The one table of metrics, which tuning, experiments, ranks and `evaluate` all use.

They equal scikit-learn's, whose input checks would take longer than a fold of Table 1. With two
classes, a metric of one class, such as AUC or sensitivity, is that of class 1. With more it is the
mean over the classes in y (for F1 and precision, also those predicted), each against the rest,
with the bags ranked by their probabilities. A metric that the bags cannot give, as AUC with one
class, is NaN.

Only one model's scores are compared with each other. Each fold's model leans away from that fold's
own bags, so a metric that ranks the scores of several folds sets a bag against its fold alone.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import rows_of
from miltool.core.scores import winners
from miltool.core.survival import concordance

Array = NDArray[Any]


class Predictions(NamedTuple):
    """The truth about some bags, and what was said of them.

    Scores are `decision_function`'s, or else the predictions. The instances' truth is 1, 0 or
    NaN; it and their scores are flat, with `sizes` instances for each bag. If several models gave
    the scores, `folds` has a code from 0 for each bag's.
    """

    y: Array
    scores: Array
    proba: Array | None = None
    groups: Array | None = None
    instance_truth: Any = None
    instance_scores: Array | None = None
    sizes: Any = None
    folds: Array | None = None

    @property
    def ranked(self) -> Array:
        """What the bags are ordered by. A softmax's scores do not compare across bags, so they only
        break ties, as between probabilities that round to 1: complex numbers sort that way."""
        if np.ndim(self.scores) == 1 or self.proba is None:
            return self.scores
        return self.proba + 1j * np.nan_to_num(self.scores)

    def of(self, chosen: Array) -> "Predictions":
        """About these bags alone, by a mask or by their indices."""
        bags = np.arange(len(self.y))[chosen]
        some = Predictions(*(None if part is None else part[bags] for part in self[:4]))  # type: ignore[arg-type]
        some = some._replace(folds=None if self.folds is None else self.folds[bags])
        if self.instance_scores is None:
            return some
        rows = rows_of(self.sizes, bags)
        truth, scores = self.instance_truth[rows], self.instance_scores[rows]
        return some._replace(instance_truth=truth, instance_scores=scores, sizes=self.sizes[bags])

    def units(self) -> Array:
        """A code from 0 for each bag's group or, without groups, for the bag itself."""
        if self.groups is None:
            return np.arange(len(self.y))
        return pd.factorize(self.groups, use_na_sentinel=False)[0]

    def repeated(self, copies: Array) -> "Predictions":
        """With each bag there so many times."""
        proba = None if self.proba is None else self.proba.repeat(copies, axis=0)
        folds = None if self.folds is None else self.folds.repeat(copies)
        scores = self.scores.repeat(copies, axis=0)
        drawn = Predictions(self.y.repeat(copies), scores, proba, folds=folds)
        if self.instance_scores is None:
            return drawn
        sizes, copies = np.repeat(self.sizes, copies), copies.repeat(self.sizes)
        truth, scores = self.instance_truth.repeat(copies), self.instance_scores.repeat(copies)
        return drawn._replace(instance_truth=truth, instance_scores=scores, sizes=sizes)


def fold_codes(sizes: Sequence[int]) -> Array | None:
    """The `folds` of evidence that was joined from test folds of these sizes."""
    return np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 1 else None


@dataclass(frozen=True)
class Metric:
    """`function` takes the truth and the part of `Predictions` that the metric `reads`.

    Tables show `scale` times its value. A metric that a small fold biases `is_pooled` over all
    folds. One that `ranks` the scores takes the `folds` too. `ends` are its least and greatest
    values. A share of successes `counts` all bags alike, or all classes alike, or mostly the
    positive bags; or only the positive ones, the negative ones, or those called positive.
    """

    name: str
    title: str
    function: Callable[..., float]
    scale: int = 1
    lower_is_better: bool = False
    reads: Literal["scores", "proba", "instance_scores"] = "scores"
    is_pooled: bool = False
    ranks: bool = False
    has_units: bool = False
    ends: tuple[int, int] | None = None
    counts: Literal["bags", "classes", "positives", "positive", "negative", "called"] | None = None

    def decimals_for(self, least: float) -> int:
        """For figures of which this is the least above 0."""
        if not (self.has_units and 0 < least < 1):
            return self.decimals
        return int(np.clip(2 - np.floor(np.log10(least)), self.decimals, 30))

    @property
    def decimals(self) -> int:
        return 2 if self.scale == 100 else 4

    def clipped(self, value: float) -> float:
        """Within what the metric can be, in the units that tables show."""
        if self.lower_is_better:
            return max(value, 0)
        least = self.ends[0] * self.scale if self.ends else -math.inf
        return min(max(value, least), self.scale)


def measure(names: Iterable[str], evidence: Predictions) -> dict[str, float]:
    """The named metrics in their own units; NaN where the evidence lacks what one reads."""
    values = {}
    for name in names:
        metric, truth, folds = METRICS[name], evidence.y, evidence.folds
        if (said := getattr(evidence, metric.reads)) is None:
            values[name] = np.nan
        elif metric.reads == "instance_scores":
            folds = None if folds is None else folds.repeat(evidence.sizes)
            values[name] = float(metric.function(evidence.instance_truth, said, folds))
        elif metric.ranks:
            values[name] = float(metric.function(truth, evidence.ranked, folds))
        else:
            values[name] = float(metric.function(truth, said))
    return values


def shown(names: Iterable[str], evidence: Predictions) -> list[float]:
    """As `measure`, in the units that tables show."""
    return [METRICS[name].scale * value for name, value in measure(names, evidence).items()]


def _balanced_accuracy(y: Array, scores: Array) -> float:
    counts, right = np.bincount(y), np.bincount(y, winners(scores) == y)
    return float(np.mean(right[counts > 0] / counts[counts > 0]))


def guessed_precision(positives: Any, bags: Any) -> Any:
    """The average precision of a random order, which on few bags is well above their share of
    positive ones (Bestgen 2015)."""
    harmonic = np.cumsum(1 / np.arange(1, np.max(bags) + 1))[bags - 1]
    return (positives - 1 + harmonic * (bags - positives) / bags) / (bags - 1)


def _by_class(function: Callable[..., float]) -> Callable[..., float]:
    def mean(y: Array, scores: Array, folds: Array | None = None) -> float:
        if scores.ndim == 1:
            return function(y == 1, scores, folds)
        each = [function(y == code, scores[:, code], folds) for code in np.unique(y)]
        known = [value for value in each if not math.isnan(value)]
        return float(np.mean(known)) if known else np.nan

    return mean


def _keys(values: Array, folds: Array) -> Array:
    """Whole numbers that sort by the fold, and then as the values do."""
    return folds * len(values) + np.sort(values).searchsorted(values)


def _auc(is_positive: Array, scores: Array, folds: Array | None) -> float:
    """The share of the pairs of a positive and a negative bag that are in the right order."""
    keys = scores if folds is None else _keys(scores, folds)
    positives, negatives = keys[is_positive], np.sort(keys[~is_positive])
    halves = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    pairs = len(positives) * len(negatives)
    if folds is not None:
        counts = np.bincount(folds[~is_positive], minlength=folds.max(initial=0) + 1)
        pairs = counts[folds[is_positive]].sum()
        halves -= 2 * (counts.cumsum() - counts)[folds[is_positive]].sum()  # of earlier folds
    return halves / (2 * pairs) if pairs else np.nan


def _instance_auc(truth: Array, scores: Array, folds: Array | None = None) -> float:
    known = ~np.isnan(truth)
    return _auc(truth[known] == 1, scores[known], None if folds is None else folds[known])


def _average_precision(is_positive: Array, scores: Array, folds: Array | None) -> float:
    if not is_positive.any():
        return np.nan
    if folds is not None:
        return _precision_within_folds(is_positive, scores, folds)
    hits, everything = np.sort(-scores[is_positive]), np.sort(-scores)
    precisions = hits.searchsorted(hits, "right") / everything.searchsorted(hits, "right")
    return float(precisions.mean())


def _precision_within_folds(is_positive: Array, scores: Array, folds: Array) -> float:
    """What the folds lack of a perfect order, as a share of what guessing would lack in them. It
    is scaled so that guessing gets the share of positive bags, however small the folds are."""
    bags, positives = np.bincount(folds), np.bincount(folds, is_positive)
    if not (is_mixed := (positives > 0) & (positives < bags)).any():
        return np.nan
    keys = _keys(-scores, folds)
    hits, everything = np.sort(keys[is_positive]), np.sort(keys)
    firsts = hits - hits % len(keys)
    right, called = (
        one.searchsorted(hits, "right") - one.searchsorted(firsts) for one in (hits, everything)
    )
    guessed = guessed_precision(positives[is_mixed], bags[is_mixed])
    lack = np.sum(1 - right / called) / (positives[is_mixed] @ (1 - guessed))
    return max(1 - lack * (1 - is_positive.mean()), 0)


def _f1(y: Array, scores: Array) -> float:
    predicted = winners(scores)
    codes = np.array([1]) if scores.ndim == 1 else np.union1d(y, predicted)
    truth, said = y == codes[:, None], predicted == codes[:, None]
    totals = truth.sum(axis=1) + said.sum(axis=1)
    return np.mean(2 * (truth & said).sum(axis=1) / totals) if totals.all() else np.nan


def _sensitivity(y: Array, scores: Array) -> float:
    return _share_of(y == 1, scores > 0) if scores.ndim == 1 else _balanced_accuracy(y, scores)


def _specificity(y: Array, scores: Array) -> float:
    said, codes = winners(scores), [1] if scores.ndim == 1 else np.unique(y)
    return float(np.mean([_share_of(y != code, said != code) for code in codes]))


def _precision(y: Array, scores: Array) -> float:
    """Of more than two classes, one that is never predicted counts as 0."""
    if scores.ndim == 1:
        return _share_of(scores > 0, y == 1)
    said = winners(scores)
    return np.nan_to_num(
        [_share_of(said == code, y == code) for code in np.union1d(y, said)]
    ).mean()


def _share_of(among: Array, is_right: Array) -> float:
    count = np.count_nonzero(among)
    return np.count_nonzero(among & is_right) / count if count else np.nan


def _mcc(y: Array, scores: Array) -> float:
    predicted = winners(scores)
    size = max(y.max(), predicted.max()) + 1
    true, said = (np.bincount(codes, minlength=size) / len(y) for codes in (y, predicted))
    spread = np.sqrt((1 - true @ true) * (1 - said @ said))
    return (np.mean(y == predicted) - true @ said) / spread if spread > 1e-12 else 0.0


def _brier(y: Array, proba: Array) -> float:
    squares = np.square(proba - np.eye(proba.shape[1])[y]).sum(axis=1).mean()
    return squares / 2 if proba.shape[1] == 2 else squares


def _rmse(y: Array, predicted: Array) -> float:
    return np.square(y - predicted).mean() ** 0.5


def _r2(y: Array, predicted: Array) -> float:
    return 1 - np.square(y - predicted).mean() / y.var() if np.ptp(y) else np.nan


def _spearman(y: Array, predicted: Array, folds: Array | None = None) -> float:
    """Predictions that are all alike count as 0, so that one such fold leaves a mean."""
    folds = np.zeros(len(y), np.intp) if folds is None else folds
    true, said = _centred_ranks(y, folds), _centred_ranks(predicted, folds)
    if not true.any():
        return np.nan
    return true @ said / np.sqrt((true @ true) * (said @ said)) if said.any() else 0.0


def _centred_ranks(values: Array, folds: Array) -> Array:
    """The share of a bag's fold that lies below it, less the share that lies above."""
    keys, sizes = _keys(values, folds), np.bincount(folds)
    order, middles = np.sort(keys), 2 * sizes.cumsum() - sizes
    ranks = order.searchsorted(keys) + order.searchsorted(keys, "right")
    return (ranks - middles[folds]) / sizes[folds]


def _share(name: str, title: str, function: Callable[..., float], **more: Any) -> Metric:
    return Metric(name, title, function, scale=100, ends=(0, 1), **more)


METRICS = {
    metric.name: metric
    for metric in (
        _share("accuracy", "accuracy", lambda y, s: np.mean(winners(s) == y), counts="bags"),
        _share("balanced_accuracy", "balanced accuracy", _balanced_accuracy, counts="classes"),
        _share("auc", "AUC", _by_class(_auc), counts="classes", ranks=True),
        _share("f1", "F1", _f1, counts="positives"),
        Metric("mcc", "MCC", _mcc, ends=(-1, 1), counts="classes"),
        _share(
            "average_precision",
            "average precision",
            _by_class(_average_precision),
            counts="positives",
            ranks=True,
        ),
        Metric("brier", "Brier score", _brier, 1, True, reads="proba", ends=(0, 1)),
        _share("sensitivity", "sensitivity", _sensitivity, counts="positive"),
        _share("specificity", "specificity", _specificity, counts="negative"),
        _share("precision", "precision", _precision, counts="called", is_pooled=True),
        _share("instance_auc", "instance AUC", _instance_auc, reads="instance_scores", ranks=True),
        Metric("rmse", "RMSE", _rmse, 1, True, is_pooled=True, has_units=True),
        Metric("mae", "MAE", lambda y, p: np.abs(y - p).mean(), 1, True, has_units=True),
        Metric("r2", "R²", _r2, is_pooled=True),
        Metric("spearman", "Spearman's ρ", _spearman, is_pooled=True, ranks=True, ends=(-1, 1)),
        Metric("c_index", "C-index", concordance, ranks=True, ends=(0, 1), counts="positives"),
    )
}
# These serve any task, if the data has the truth about its instances.
OF_INSTANCES = [name for name, metric in METRICS.items() if metric.reads == "instance_scores"]
