"""The task of predicting one of two or more classes for each bag."""

from collections.abc import Sized
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag, warn
from miltool.core.labels import encode_labels, positive_is_first
from miltool.core.scores import predicted_codes
from miltool.core.tasks.base import Classes, Task

_BY_CLASS = ("sensitivity", "specificity", "precision")


class Classification(Task):
    """Classification, in which y holds class codes. Of two classes, 1 is the positive one.

    `Task` documents the attributes and methods. Scores have the shape (n_bags,) for two classes,
    and otherwise (n_bags, n_classes).
    """

    name, estimator_type, mixin = "classification", "classifier", "ClassifierMixin"
    options = ("label",)
    has_classes = has_positive = True
    stratum_noun, outcome_noun = "class", "labels"
    run_metrics, compare_metrics = ("accuracy",), ("accuracy", "balanced_accuracy", "auc")
    metrics = (*compare_metrics, "f1", "mcc", "average_precision", "brier", *_BY_CLASS)
    tuning_metric = "balanced_accuracy"
    main_metrics = ("auc", "balanced_accuracy")
    plot = "reliability"

    def summary_metrics(self, classes: Sized) -> tuple[str, ...]:
        if len(classes) == 2:
            return (*self.compare_metrics, "sensitivity", "specificity")
        return self.compare_metrics

    def options_hint(self) -> str:
        label, labels, target, threshold = map(flag, ("label", "labels", "target", "threshold"))
        return f"{label}, {labels} for a second table, or {target} with {threshold}"

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, Ints]:
        classes, codes = encode_labels(labels)
        if positive_is_first(classes, positive, default_positive):
            classes, codes = classes[::-1], 1 - codes
        return tuple(map(str, classes)), codes

    def outcome_problem(self, y: Ints) -> str:
        return "" if np.ptp(y) else "all have one label"

    def synthetic_outcome(self, levels: Floats) -> Ints:
        return levels.round().astype(np.intp)

    def strata(self, y: Ints) -> Ints:
        return y

    def n_outputs(self, y: Ints) -> int:
        return int(y.max()) + 1 if y.max() > 1 else 1

    def loss(self, y: Ints, outputs: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return the cross-entropy and its gradient. The outputs are log odds, or logits."""
        logits = outputs if outputs.shape[1] > 1 else outputs * [0, 1]
        log_proba, is_true = log_softmax(logits, axis=1), y[:, None] == np.arange(logits.shape[1])
        gradient = (np.exp(log_proba) - is_true)[:, -outputs.shape[1] :]
        return float(-weights @ log_proba[is_true]), gradient

    def run_columns(
        self, y: Ints, y_score: Floats, y_proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """Return the columns of a run's predictions, with a probability for each class.

        "score" and "probability" are the positive class's or, of more than two, the predicted
        one's.
        """
        names, y_pred, rows = np.array(classes, object), predicted_codes(y_score), np.arange(len(y))
        is_binary = y_score.ndim == 1
        y_proba = np.full((len(y), len(classes)), np.nan) if y_proba is None else y_proba
        columns = {
            "label": names[y],
            "prediction": names[y_pred],
            "score": y_score if is_binary else y_score[rows, y_pred],
            "probability": y_proba[:, 1] if is_binary else y_proba[rows, y_pred],
        }
        columns |= {f"p_{name}": y_proba[:, code] for code, name in enumerate(classes)}
        if not is_binary:
            columns |= {f"score_{name}": y_score[:, code] for code, name in enumerate(classes)}
        return columns

    def model_columns(self, y_score: Floats, y_proba: dict[str, Floats]) -> dict[str, Floats]:
        columns = {f"p_{name}": column for name, column in y_proba.items()}
        score = np.where(y_score == np.finfo(float).tiny, 0, y_score)  # which stands for a tie
        return {"score": score, **columns} if y_score.ndim == 1 else columns

    def nonconformity(self, y: Ints, y_score: Floats, y_proba: Floats) -> Floats:
        """Return minus the true class's probability and, to break ties, minus its score.

        Ties are common, as many methods give probabilities of exactly 0 or 1.
        """
        by_class = np.column_stack([-y_score, y_score]) if y_score.ndim == 1 else y_score
        return -np.column_stack([values[np.arange(len(y)), y] for values in (y_proba, by_class)])

    def region(self, y_score: Floats, y_proba: Floats, bounds: Floats) -> NDArray[np.bool_]:
        """Return a mask of shape (n_bags, n_classes) of the classes in each bag's set.

        The predicted class is always in it, and so is the most probable one.
        """
        columns = []
        for code, bound in enumerate(np.broadcast_to(bounds, (y_proba.shape[1], 2))):
            error, tie_breaker = self.nonconformity(np.full(len(y_score), code), y_score, y_proba).T
            is_within = (error < bound[0]) | ((error == bound[0]) & (tie_breaker <= bound[1]))
            is_best = (predicted_codes(y_score) == code) | (y_proba[:, code] == y_proba.max(axis=1))
            columns.append(is_within | is_best)
        return np.column_stack(columns)

    def region_columns(self, region: NDArray[np.bool_], classes: Classes) -> dict[str, Any]:
        for name in classes:
            if "|" in name:
                warn(f"the class '{name}' holds a |, which also joins the `classes`; rename it.")
        return {"classes": ["|".join(sorted(compress(classes, row))) for row in region]}

    def coverage(self, y: Ints, region: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], Any]:
        return region[np.arange(len(y)), y], region.sum(axis=1)
