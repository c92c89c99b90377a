"""Collect a fitted estimator's scores and probabilities for some bags, in one form for every task.

Test folds, test files and a model's new bags are all predicted through this module.

`flipped_`, an attribute of miltool's classifiers, is true if the positive class is the first of
`classes_` and not the second. A high instance score favours the positive class, whichever it is.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np

from miltool.core.bags import Bags, Floats, Mask
from miltool.core.contract.predictor import InstanceRule
from miltool.core.contract.survival import FLAT_CURVES
from miltool.core.errors import MiltoolError, as_command, flag, notify
from miltool.core.metrics import Predictions, at_time
from miltool.core.times import check_follow_up
from miltool.datasets.dataset import Dataset
from miltool.models.explaining import scores_by_class

_UNSEEN_CLASS_SCORE = -1e300  # of a class that the training bags lack


class ModelOutputs(TypedDict, total=False):
    """An estimator's outputs for some bags, without their true labels.

    `scores` is from `decision_function` for classes, and else from `predict`. Its shape is
    (n_bags,) or, with more than two classes, (n_bags, n_classes). `proba`, only for classes, has
    shape (n_bags, n_classes), and `instance_scores`, only on request, is as `scores` with a row for
    each instance.

    A survival model also tells which bags are in the group of high risk, by the cut of its
    training, and on request each bag's probability of `survival`, by time.
    """

    scores: Floats
    proba: Floats
    instance_scores: Floats
    is_high_risk: Mask
    survival: dict[float, Floats]


def predict_outputs(
    estimator: Any,
    bags: Bags,
    classes: Sequence[str],
    with_instances: bool = False,
    times: Sequence[float] = (),
) -> ModelOutputs:
    """Return a fitted estimator's outputs for the bags, with its instance scores if asked.

    `classes` are the labels as text, in the order wanted for the columns. They may include labels
    that training lacked, and are empty for regression and survival. With two classes, a returned
    score above 0 favours `classes[1]`. In the error messages, "it" is the estimator.
    """
    scores = estimator.decision_function(bags) if classes else estimator.predict(bags)
    if np.isnan(scores).any():
        raise MiltoolError("it gave a score that is not a number.")
    outputs = ModelOutputs(scores=scores)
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
        positive_differs = bool(columns[1]) == estimator.flipped_  # from the estimator's own
        if positive_differs:  # a tie must stay with the class that the estimator predicts
            outputs["scores"][scores == 0] = np.finfo(float).tiny
    if getattr(estimator, "risk_cut_", None) is not None:
        outputs["is_high_risk"] = scores > estimator.risk_cut_
    if times:
        by_time = estimator.baseline_hazard_.survival(scores, np.array(times)).T
        outputs["survival"] = dict(zip(times, by_time, strict=True))
    if with_instances:
        instance_scores = instance_outputs(estimator, bags, classes)
        shape = (bags.n_instances, *outputs["scores"].shape[1:])
        if instance_scores.shape != shape or np.isnan(instance_scores).any():
            raise MiltoolError("it did not give a number for each instance.")
        outputs["instance_scores"] = instance_scores
    return outputs


def instance_outputs(
    estimator: Any, bags: Bags, classes: Sequence[str], by: InstanceRule | None = None
) -> Floats:
    """Return the instances' scores by the rule `by`, for the classes as in `predict_outputs`.

    A class that training lacked gets 0 throughout.
    """
    columns = [classes.index(str(label)) for label in estimator.classes_] if classes else []
    if len(columns) > 2:
        by_class = estimator.call_hook(partial(scores_by_class, estimator, by), bags, True)
    else:
        scores = np.concatenate(estimator.instance_scores(bags, by), dtype=float)
        scores = -scores if getattr(estimator, "flipped_", False) else scores  # for `classes_[1]`
        if len(classes) <= 2:
            return -scores if columns and not columns[1] else scores
        by_class = np.column_stack([-scores, scores])
    all_scores = np.zeros((len(by_class), len(classes)))
    all_scores[:, columns] = by_class
    return all_scores


def prepare_survival(estimator: Any, bags: Bags, y: Any, with_curves: bool) -> None:
    """Give a survival model that was fitted on these bags as part of a run what its fit skipped.

    That is the cut between its risk groups and, as it takes further fits, only on request its
    baseline hazard. A model of another task is left as it is.
    """
    if estimator.task_type.has_times:
        estimator.fit_risk_cut(bags)
        if with_curves:
            estimator.fit_baseline_hazard(bags, y)


def check_times(estimator: Any, times: Sequence[float], model_name: str) -> None:
    """Raise unless the survival model has a curve that reaches each of the times.

    The user gets a notice if the curve is the same for every bag.
    """
    if not times:
        return
    if estimator.baseline_hazard_ is None:
        problem = f"{model_name} is from a release that fitted no survival curves"
        raise MiltoolError(f"{flag('at')}: {problem}; make it again with {as_command('fit')}.")
    check_follow_up(times, estimator.baseline_hazard_.end, "the training bags")
    if estimator.baseline_hazard_.slope == 0:
        notify(f"{model_name}: {FLAT_CURVES}")


def survival_columns(outputs: ModelOutputs) -> dict[str, Any]:
    """Return the columns "risk_group" and "survival_<time>", as far as the outputs have them."""
    columns: dict[str, Any] = {}
    if "is_high_risk" in outputs:
        columns["risk_group"] = np.where(outputs["is_high_risk"], "high", "low").astype(object)
    by_time = outputs.get("survival", {})
    return columns | {at_time("survival", time): by_time[time] for time in by_time}


def make_predictions(data: Dataset, test_index: Any, outputs: ModelOutputs) -> Predictions:
    """Pair the outputs with the true labels of the bags of `data` that `test_index` selects.

    `data.instance_truth` holds the instances' own labels, if the data has any.
    """
    groups = None if data.bags.groups is None else data.bags.groups[test_index]
    predictions = Predictions(data.y[test_index], outputs["scores"], outputs.get("proba"), groups)
    predictions = predictions._replace(survival=outputs.get("survival"))
    if data.instance_truth is None or "instance_scores" not in outputs:
        return predictions
    return predictions._replace(
        instance_truth=data.subset(test_index).instance_truth,
        instance_scores=outputs["instance_scores"],
        sizes=data.bags.sizes[test_index],
    )
