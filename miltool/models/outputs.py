"""Collect a fitted estimator's scores and probabilities for some bags, in one form for every task.

Test folds, test files and a model's new bags are all predicted through this module.

`flipped_`, an attribute of miltool's classifiers, is true if the positive class is the first of
`classes_` and not the second. A high instance score favours the positive class, whichever it is.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.errors import MiltoolError
from miltool.core.metrics import Predictions
from miltool.datasets.dataset import Dataset

_UNSEEN_CLASS_SCORE = -1e300  # of a class that the training bags lack


class ModelOutputs(TypedDict, total=False):
    """An estimator's outputs for some bags, without their true labels.

    `scores` is from `decision_function` for classes, and else from `predict`. Its shape is
    (n_bags,) or, with more than two classes, (n_bags, n_classes). `proba`, only for classes, has
    shape (n_bags, n_classes), and `instance_scores`, only on request, (n_instances,).
    """

    scores: Floats
    proba: Floats
    instance_scores: Floats


def predict_outputs(
    estimator: Any, bags: Bags, classes: Sequence[str], with_instances: bool = False
) -> ModelOutputs:
    """Return a fitted estimator's outputs for the bags, with its instance scores if asked.

    `classes` are the labels as text, in the order wanted for the columns. They may include labels
    that training lacked, and are empty for regression and survival. With two classes, a returned
    score above 0 favours `classes[1]`; `positive_differs` is true if that is not the estimator's
    positive class. In the error messages, "it" is the estimator.
    """
    scores = estimator.decision_function(bags) if classes else estimator.predict(bags)
    if np.isnan(scores).any():
        raise MiltoolError("it gave a score that is not a number.")
    outputs, positive_differs = ModelOutputs(scores=scores), False
    if classes:
        columns = [classes.index(str(label)) for label in estimator.classes_]
        outputs["proba"] = np.zeros((len(bags), len(classes)))
        outputs["proba"][:, columns] = estimator.predict_proba(bags)
    if len(classes) > 2:
        outputs["scores"] = np.full_like(outputs["proba"], _UNSEEN_CLASS_SCORE)
        by_class = scores if len(columns) > 2 else np.column_stack([-scores, scores])
        outputs["scores"][:, columns] = by_class
    elif classes:
        outputs["scores"] = scores if columns[1] else -scores
        positive_differs = bool(columns[1]) == estimator.flipped_
        if positive_differs:  # a tie must stay with the class that the estimator predicts
            outputs["scores"][scores == 0] = np.finfo(float).tiny
    if with_instances:
        instance_scores = np.concatenate(estimator.instance_scores(bags), dtype=float)
        if instance_scores.shape != (bags.n_instances,) or np.isnan(instance_scores).any():
            raise MiltoolError("it did not give a number for each instance.")
        outputs["instance_scores"] = -instance_scores if positive_differs else instance_scores
    return outputs


def make_predictions(data: Dataset, test_index: Any, outputs: ModelOutputs) -> Predictions:
    """Pair the outputs with the true labels of the bags of `data` that `test_index` selects.

    `data.instance_truth` holds the instances' own labels, if the data has any.
    """
    groups = None if data.bags.groups is None else data.bags.groups[test_index]
    predictions = Predictions(data.y[test_index], outputs["scores"], outputs.get("proba"), groups)
    if data.instance_truth is None or "instance_scores" not in outputs:
        return predictions
    return predictions._replace(
        instance_truth=data.subset(test_index).instance_truth,
        instance_scores=outputs["instance_scores"],
        sizes=data.bags.sizes[test_index],
    )
