"""How a classifier does at every threshold: its ROC, precision-recall and reliability curves."""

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
    """The mean over what the tables take the mean of, so that the areas are the tables' AUC and
    average precision: over the folds, and with more than two classes over each against the rest."""
    evidence = evidence_in(bags, data, CLASSIFICATION)
    if len(data.classes) > 2 and evidence.proba is None:
        return None
    parts = bags.groupby(["repeat"] if data.pooled else ["repeat", "fold"]).indices.values()
    scores = dict(enumerate(evidence.ranked.T)) if len(data.classes) > 2 else {1: evidence.scores}
    found = [
        _curves(is_positive, own[rows])
        for rows in parts
        for code, own in scores.items()
        if 0 < (is_positive := evidence.y[rows] == code).sum() < len(rows)
    ]
    return Curves(*(np.mean(part, axis=0) for part in zip(*found, strict=True))) if found else None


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


def _curves(is_positive: Array, scores: Array) -> Curves:
    order = np.argsort(-scores)
    lasts = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))  # of each tie
    hits = np.cumsum(is_positive[order])[lasts]
    misses = lasts + 1 - hits
    sensitivity = hits / hits[-1]
    roc = np.interp(GRID + 1e-12, [0, *misses / misses[-1]], [0, *sensitivity])
    reached = np.searchsorted(sensitivity, np.maximum(GRID - 1e-12, 1e-12))
    return Curves(roc, (hits / (lasts + 1))[reached], is_positive.mean())
