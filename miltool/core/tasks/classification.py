"""The task of predicting one of two or more classes for each bag.

A *run* is an experiment that fits and tests methods, as the commands `run` and `compare` do. A
bag's *region* is its conformal prediction set: the classes whose nonconformity is within a bound.
`flag` spells an option as the user would write it, such as `--label` on the command line.
"""

from collections.abc import Sized
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag
from miltool.core.labels import encode_labels, positive_is_first
from miltool.core.scores import predicted_codes  # the index of each bag's best-scoring class
from miltool.core.tasks.base import Classes, Task

_ONE_CLASS_RATES = ("sensitivity", "specificity", "precision")  # of one class against the rest


class Classification(Task):
    """Classification, in which y holds class codes. Of two classes, 1 is the positive one.

    `y_score` has the shape (n_bags,) for two classes, and otherwise (n_bags, n_classes), as
    `y_proba` always does. `classes` has the names of the classes, in the order of their codes.

    Attributes
    ----------
    estimator_type, mixin : str
        scikit-learn's tag for classifiers, and the name of the base class that marks them.
    options : tuple of str
        The options for reading a data set that name the column of y.
    has_positive : bool
        Whether the user may choose the positive class.
    stratum_noun, outcome_noun : str
        What messages call the strata of the folds, and y.
    metrics : tuple of str
        The metrics that every run computes.
    run_metrics, compare_metrics : tuple of str
        The metrics that the commands `run` and `compare` show by default.
    main_metrics : tuple of str
        The metrics reported for subgroups of bags. The first also measures feature importance.
    plot : str
        The plot of the predictions that a run's report draws.
    """

    name, estimator_type, mixin = "classification", "classifier", "ClassifierMixin"
    options = ("label",)
    has_classes = has_positive = True
    stratum_noun, outcome_noun = "class", "labels"
    run_metrics, compare_metrics = ("accuracy",), ("accuracy", "balanced_accuracy", "auc")
    metrics = (*compare_metrics, "f1", "mcc", "average_precision", "brier", *_ONE_CLASS_RATES)
    tuning_metric = "balanced_accuracy"  # what tuning optimises by default
    main_metrics = ("auc", "balanced_accuracy")
    ranking_metric = "auc"
    plot = "reliability"

    def summary_metrics(self, classes: Sized) -> tuple[str, ...]:
        """Return the metrics that a run on a single data set shows, if the user names none."""
        if len(classes) == 2:
            return (*self.compare_metrics, "sensitivity", "specificity")
        return self.compare_metrics

    def extra_metrics(self, classes: Sized) -> tuple[str, ...]:
        return ("calibration_slope", "calibration_intercept") if len(classes) == 2 else ()

    def ratio_noun(self, classes: Sized) -> str:
        return "odds ratio" if len(classes) == 2 else ""

    def options_hint(self) -> str:
        """Return the options by which a user can supply labels, as text for a message."""
        label, labels, target, threshold = map(flag, ("label", "labels", "target", "threshold"))
        return f"{label}, {labels} for a second table, or {target} with {threshold}"

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, Ints]:
        """Return the names of the classes and y. Of two classes, the positive one gets the code 1.

        `positive` is the class that the caller chose, and `default_positive` the class that was
        positive when the bags were loaded.
        """
        classes, codes = encode_labels(labels)
        if positive_is_first(classes, positive, default_positive):
            classes, codes = classes[::-1], 1 - codes
        return tuple(map(str, classes)), codes

    def outcome_problem(self, y: Ints) -> str:
        """Return why nothing can be learnt from this y, or "" if something can."""
        return "" if np.ptp(y) else "all have one label"

    def synthetic_outcome(self, levels: Floats) -> Ints:
        """Return the classes of generated bags, whose signal has these `levels` from 0 to 1."""
        return levels.round().astype(np.intp)

    def strata(self, y: Ints) -> Ints:
        return y

    def n_outputs(self, y: Ints) -> int:
        """Return how many outputs per bag `loss` takes: one for two classes, else one a class."""
        return int(y.max()) + 1 if y.max() > 1 else 1

    def loss(self, y: Ints, outputs: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return the weighted cross-entropy, and the gradient of each bag's unweighted loss.

        `outputs` has the shape (n_bags, n_outputs). For two classes it holds the log odds of class
        1, and for more classes the logits of a softmax. The `weights` of the bags sum to 1.
        """
        logits = outputs if outputs.shape[1] > 1 else outputs * [0, 1]  # class 0 gets the logit 0
        log_proba, is_true = log_softmax(logits, axis=1), y[:, None] == np.arange(logits.shape[1])
        gradient = (np.exp(log_proba) - is_true)[:, -outputs.shape[1] :]
        return float(-weights @ log_proba[is_true]), gradient

    def run_columns(
        self, y: Ints, y_score: Floats, y_proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """Return the columns of a run's predictions, with a probability for each class.

        "score" and "probability" are those of the positive class if there are two classes, and
        otherwise those of the predicted class.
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
        """Return the columns that `Model.predict` shows beside the predicted class.

        `y_proba` is keyed by class name. A score of exactly 0 is a tie. If the positive class wins
        a tie, the score arrives here as the smallest normal float, and is shown as 0 again.
        """
        columns = {f"p_{name}": column for name, column in y_proba.items()}
        score = np.where(y_score == np.finfo(float).tiny, 0, y_score)
        return {"score": score, **columns} if y_score.ndim == 1 else columns

    def nonconformity(self, y: Ints, y_score: Floats, y_proba: Floats) -> Floats:
        """Return minus the true class's probability and, to break ties, minus its score.

        Ties are common, as many methods give probabilities of exactly 0 or 1.
        """
        by_class = np.column_stack([-y_score, y_score]) if y_score.ndim == 1 else y_score
        return -np.column_stack([values[np.arange(len(y)), y] for values in (y_proba, by_class)])

    def region(self, y_score: Floats, y_proba: Floats, bounds: Floats) -> NDArray[np.bool_]:
        """Return a mask of shape (n_bags, n_classes) of the classes in each bag's region.

        `bounds` holds the greatest nonconformity allowed, with the two columns of `nonconformity`.
        It has a row for each class, or one row for all. A region always includes the predicted
        class and the most probable class.
        """
        columns = []
        for code, bound in enumerate(np.broadcast_to(bounds, (y_proba.shape[1], 2))):
            error, tie_breaker = self.nonconformity(np.full(len(y_score), code), y_score, y_proba).T
            is_within = (error < bound[0]) | ((error == bound[0]) & (tie_breaker <= bound[1]))
            is_best = (predicted_codes(y_score) == code) | (y_proba[:, code] == y_proba.max(axis=1))
            columns.append(is_within | is_best)
        return np.column_stack(columns)

    def region_columns(self, region: NDArray[np.bool_], classes: Classes) -> dict[str, Any]:
        """Return the column in which `Model.predict` shows the regions, as in "cat|dog"."""
        quoted = {name: f'"{name}"' if "|" in name else name for name in classes}
        members = (sorted(compress(classes, row)) for row in region)
        return {"classes": ["|".join(quoted[name] for name in names) for names in members]}

    def coverage(self, y: Ints, region: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], Any]:
        """Return whether each bag's region holds its true class, and the size of each region."""
        return region[np.arange(len(y)), y], region.sum(axis=1)
