"""One way to fit and ask any single-instance learner, ours or scikit-learn's."""

from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from miltool.core.bags import Floats
from miltool.core.errors import ConfigError, warn
from miltool.core.identity import library_of
from miltool.core.params import FitsAndPredicts
from miltool.core.scores import proba_to_scores, scores_to_proba
from miltool.core.sharing import shared_fit
from miltool.core.tasks import Task
from miltool.learners.guards import guarded
from miltool.learners.splitting import keep_groups_whole


@runtime_checkable
class Learner(Protocol, metaclass=FitsAndPredicts):
    """Any estimator of single rows. As an annotation, it has YAML fill in a learner."""

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


def fit_learner(
    task: Task, learner: Any, X: Floats, y: NDArray[Any], weights: Floats, groups: Any = None
) -> Any:
    """A fitted copy, which the methods of a fold share if their learners and rows are equal.

    A learner that makes inner folds gets `groups`, to keep the rows of each together.
    """
    fit = partial(fit_copy, task, weights=weights, groups=groups)
    return shared_fit(learner, X, y, weights, lambda: guarded(learner, X, y, fit))


def fit_copy(
    task: Task, estimator: Any, X: Any, y: NDArray[Any], weights: Floats, groups: Any = None
) -> Any:
    model, extras = clone(estimator, safe=False), {}
    if groups is not None and has_fit_parameter(model, "groups"):
        extras["groups"] = groups
    elif groups is not None:
        keep_groups_whole(model, X, y, groups)
    if not (weights == 1).all() and (key := _weight_key(model)):
        extras[key] = _own(model, weights)
    elif np.ptp(weights) > 0:
        warn(f"{type(model).__name__} takes no weights, so they are ignored.")
    # Under scikit-learn's routing, each inner step would have had to ask for the extras.
    with config_context(enable_metadata_routing=False) if extras else nullcontext():
        model.fit(_own(model, X), _own(model, y), **extras)
    if task.has_classes and not hasattr(model, "classes_"):
        with suppress(AttributeError):  # a pipeline asks its last step
            model.classes_ = np.unique(y)
    return model


def with_cost(learner: Any, C: float) -> Any:
    """A logistic regression with this C, which from scikit-learn 1.10 is given as 1/alpha."""
    return learner.set_params(**{"alpha": 1 / C} if hasattr(learner, "alpha") else {"C": C})


def scores_of(model: Any, X: Any) -> Floats:
    """A regressor's predictions; of a classifier, shape (n,) and above 0 for the second class or,
    with more classes, shape (n, n_classes)."""
    X = _own(model, X)
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X))
    if hasattr(model, "predict_proba"):
        return proba_to_scores(np.asarray(model.predict_proba(X)))
    predicted = np.asarray(model.predict(X), dtype=float)
    if not hasattr(model, "classes_"):
        return predicted
    matches = predicted.reshape(-1, 1) == model.classes_
    if not matches.any(axis=1).all():
        stray = predicted.flat[matches.any(axis=1).argmin()]
        raise ConfigError(
            f"{type(model).__name__}.predict gave {stray:g}, but it was fitted on the labels "
            f"{model.classes_.tolist()}. Scores belong in decision_function."
        )
    return proba_to_scores(1.0 * matches)


def proba_of(model: Any, X: Any) -> Floats:
    """Shape (n, n_classes)."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(_own(model, X)))
    return scores_to_proba(scores_of(model, X))


def _own(model: Any, values: Any) -> Any:
    """A copy for a learner that may work in place, as with `copy=False`: others use them too."""
    is_writeable = isinstance(values, np.ndarray) and values.flags.writeable
    is_ours = library_of(type(model)) == "miltool"
    return values.copy("K") if is_writeable and not is_ours else values


def _weight_key(model: Any) -> str | None:
    """The argument of `fit` that takes weights, also through a pipeline or a search."""
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        return (key := _weight_key(last)) and f"{name}__{key}"
    return _weight_key(model.estimator) if hasattr(model, "refit") else None
