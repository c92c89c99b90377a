"""One of two or more classes for each bag."""

from collections.abc import Sized
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag, warn
from miltool.core.labels import encode_labels, positive_is_first
from miltool.core.scores import winners
from miltool.core.tasks.base import Classes, Task


class Classification(Task):
    name, estimator_type, mixin = "classification", "classifier", "ClassifierMixin"
    options = ("label",)
    has_classes = has_positive = True
    stratum, truths = "class", "labels"
    metrics = (
        *("accuracy", "balanced_accuracy", "auc", "f1", "mcc", "average_precision", "brier"),
        *("sensitivity", "specificity", "precision"),
    )
    shown_by_run, shown_by_compare = metrics[:1], metrics[:3]
    tuned_by = "balanced_accuracy"
    judged_by = ("auc", "balanced_accuracy")
    plot = "reliability"

    def shown_alone(self, classes: Sized) -> tuple[str, ...]:
        return (*self.shown_by_compare, *["sensitivity", "specificity"] * (len(classes) == 2))

    def asked_by(self) -> str:
        return "{}, {} for a second table, or {} with {}".format(
            *map(flag, ("label", "labels", "target", "threshold"))
        )

    def checked(
        self, labels: NDArray[Any], positive: object = None, loaded_with: object = None
    ) -> tuple[Classes, Ints]:
        classes, codes = encode_labels(labels)
        if positive_is_first(classes, positive, loaded_with):
            classes, codes = classes[::-1], 1 - codes
        return tuple(map(str, classes)), codes

    def flaw(self, y: Ints) -> str:
        return "" if np.ptp(y) else "all have one label"

    def made_up(self, levels: Floats) -> Ints:
        return levels.round().astype(np.intp)

    def strata(self, y: Ints) -> Ints:
        return y

    def standardised(self, y: Ints) -> tuple[Ints, float, float]:
        return y, 0.0, 1.0

    def n_outputs(self, y: Ints) -> int:
        return int(y.max()) + 1 if y.max() > 1 else 1

    def loss(self, y: Ints, outputs: Floats, shares: Floats) -> tuple[float, Floats]:
        """The outputs are log odds."""
        odds = outputs if outputs.shape[1] > 1 else outputs * [0, 1]
        logs, is_true = log_softmax(odds, axis=1), y[:, None] == np.arange(odds.shape[1])
        return float(-shares @ logs[is_true]), (np.exp(logs) - is_true)[:, -outputs.shape[1] :]

    def run_columns(
        self, y: Ints, scores: Floats, proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """Score and probability are the positive class's or, of more, the predicted one's."""
        names, said, bags = np.array(classes, object), winners(scores), np.arange(len(y))
        each = {"p": proba} | ({"score": scores} if scores.ndim > 1 else {})
        return {
            "label": names[y],
            "prediction": names[said],
            "score": scores if scores.ndim == 1 else scores[bags, said],
            "probability": np.nan
            if proba is None
            else proba[bags, 1 if scores.ndim == 1 else said],
            **{
                f"{kind}_{name}": np.nan if values is None else values[:, code]
                for kind, values in each.items()
                for code, name in enumerate(classes)
            },
        }

    def model_columns(self, scores: Floats, proba: dict[str, Floats]) -> dict[str, Floats]:
        columns = {f"p_{name}": column for name, column in proba.items()}
        shown = np.where(scores == np.finfo(float).tiny, 0, scores)  # which marks a tie
        return {"score": shown, **columns} if scores.ndim == 1 else columns

    def errors(self, y: Ints, scores: Floats, proba: Floats) -> Floats:
        """Scores break ties, as many methods give probabilities of exactly 0 or 1."""
        by_class = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return -np.column_stack([one[np.arange(len(y)), y] for one in (proba, by_class)])

    def region(self, scores: Floats, proba: Floats, bounds: Floats) -> NDArray[np.bool_]:
        """A column for each class. The predicted one is always in, and so is the most probable."""
        columns = []
        for code, bound in enumerate(np.broadcast_to(bounds, (proba.shape[1], 2))):
            first, second = self.errors(np.full(len(scores), code), scores, proba).T
            is_within = (first < bound[0]) | ((first == bound[0]) & (second <= bound[1]))
            is_first = (winners(scores) == code) | (proba[:, code] == proba.max(axis=1))
            columns.append(is_within | is_first)
        return np.column_stack(columns)

    def region_columns(self, region: NDArray[np.bool_], classes: Classes) -> dict[str, Any]:
        for name in (name for name in classes if "|" in name):
            warn(f"the class '{name}' holds a |, which also joins the `classes`; rename it.")
        return {"classes": ["|".join(sorted(compress(classes, row))) for row in region]}

    def covered(self, y: Ints, region: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], Any]:
        return region[np.arange(len(y)), y], region.sum(axis=1)
