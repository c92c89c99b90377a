"""What a fitted estimator says of some bags. Test folds, test files and new bags all come here."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.errors import MiltoolError
from miltool.core.metrics import Predictions
from miltool.datasets.dataset import Dataset

_NEVER = -1e300  # the score of a class that the training bags lack


class Answers(TypedDict, total=False):
    """As the parts of `Predictions` with these names."""

    scores: Floats
    proba: Floats
    instance_scores: Floats


def answers_of(
    estimator: Any, bags: Bags, classes: Sequence[str], with_instances: bool = False
) -> Answers:
    """`classes` are the estimator's labels as text, and perhaps more, in the order that is wanted.
    Of two, the scores speak for the second."""
    scores = estimator.decision_function(bags) if classes else estimator.predict(bags)
    if np.isnan(scores).any():
        raise MiltoolError("it gave a score that is not a number.")
    answers, is_turned = Answers(scores=scores), False
    if classes:
        own = [classes.index(str(label)) for label in estimator.classes_]
        answers["proba"] = np.zeros((len(bags), len(classes)))
        answers["proba"][:, own] = estimator.predict_proba(bags)
    if len(classes) > 2:
        answers["scores"] = np.full_like(answers["proba"], _NEVER)
        answers["scores"][:, own] = scores if len(own) > 2 else np.column_stack([-scores, scores])
    elif classes:
        answers["scores"] = scores if own[1] else -scores
        if is_turned := bool(own[1]) == estimator.flipped_:  # a tie stays with the predicted class
            answers["scores"][scores == 0] = np.finfo(float).tiny
    if with_instances:
        flat = np.concatenate(estimator.instance_scores(bags), dtype=float)
        if flat.shape != (bags.n_instances,) or np.isnan(flat).any():
            raise MiltoolError("it did not give a number for each instance.")
        answers["instance_scores"] = -flat if is_turned else flat
    return answers


def evidence_of(data: Dataset, tested: Any, answers: Answers) -> Predictions:
    """The answers beside the truth. `tested` picks the bags that they are about."""
    groups = None if data.bags.groups is None else data.bags.groups[tested]
    evidence = Predictions(data.y[tested], answers["scores"], answers.get("proba"), groups)
    if data.instance_truth is None or "instance_scores" not in answers:
        return evidence
    return evidence._replace(
        instance_truth=data.subset(tested).instance_truth,
        instance_scores=answers["instance_scores"],
        sizes=data.bags.sizes[tested],
    )
