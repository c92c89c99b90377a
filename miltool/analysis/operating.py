"""How a classifier does at every threshold: its ROC, precision-recall and reliability curves."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from miltool.analysis.predictions import evidence_in
from miltool.core.metrics import Array
from miltool.core.tasks import CLASSIFICATION
from miltool.experiments.results import DatasetRecord
from miltool.models.ceiling import wilson

GRID = np.linspace(0, 1, 201)
_MOST_BINS, _BAGS_A_BIN = 10, 15


class Curves(NamedTuple):
    """At each point of GRID: the sensitivity at that false positive rate, and the precision at that
    sensitivity. `chance` is the precision of guessing."""

    roc: Array
    precision: Array
    chance: float


def mean_curves(bags: pd.DataFrame, data: DatasetRecord) -> Curves | None:
    """The mean of the folds' own curves, and with more than two classes of each against the rest.
    The folds weigh as in the tables, so the area under the ROC curve is their AUC."""
    evidence = evidence_in(bags, data, CLASSIFICATION)
    if len(data.classes) > 2 and evidence.proba is None:
        return None
    folds = bags.groupby(["repeat", "fold"]).indices.values()
    scores = dict(enumerate(evidence.ranked.T)) if len(data.classes) > 2 else {1: evidence.scores}
    by_class = []
    for code, own in scores.items():
        is_positive = evidence.y == code
        pairs = [is_positive[rows].sum() * (~is_positive[rows]).sum() for rows in folds]
        found = [_curves(is_positive[rows], own[rows]) for rows in compress(folds, pairs)]
        if found:
            by_class.append(_mean(found, list(filter(None, pairs)) if data.pooled else None))
    return _mean(by_class, None) if by_class else None


def reliability(bags: pd.DataFrame, data: DatasetRecord) -> pd.DataFrame:
    """For bins that each hold enough bags: the mean probability `said`, the share that came `true`,
    and Wilson's interval of that, in which a bag counts once however many repeats tested it.

    It is the probability of the positive class or, with more than two, of the predicted one.
    """
    meant = data.positive if len(data.classes) == 2 else bags["prediction"]
    pairs = pd.DataFrame({"said": bags["probability"], "true": bags["label"] == meant}).dropna()
    repeats = bags["repeat"].nunique()
    count = np.clip(len(pairs) // repeats // _BAGS_A_BIN, 3, _MOST_BINS)
    places = pairs.groupby(np.ceil(pairs["said"].rank(pct=True) * count))["said"].transform("mean")
    by_bin = pairs.groupby(np.ceil(places * _MOST_BINS).clip(lower=1))  # or the dots would crowd
    bins = by_bin.mean().assign(bags=by_bin.size() / repeats)
    ends = np.reshape(list(map(wilson, bins["true"], bins["bags"])), (-1, 2))
    return bins.assign(low=ends[:, 0], high=ends[:, 1])


def _mean(found: list[Curves], weights: list[int] | None) -> Curves:
    roc, precision, chance = (np.average(part, 0, weights) for part in zip(*found, strict=True))
    return Curves(roc, precision, float(chance))


def _curves(is_positive: Array, scores: Array) -> Curves:
    order = np.argsort(-scores)
    lasts = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))  # of each tie
    hits = np.cumsum(is_positive[order])[lasts]
    misses = lasts + 1 - hits
    sensitivity = hits / hits[-1]
    roc = np.interp(GRID + 1e-12, [0, *misses / misses[-1]], [0, *sensitivity])
    reached = np.searchsorted(sensitivity, np.maximum(GRID - 1e-12, 1e-12))
    return Curves(roc, (hits / (lasts + 1))[reached], is_positive.mean())
