"""One way to fit any learner of single rows, ours or scikit-learn's, and to get its predictions.

The multiple-instance methods call these functions rather than the learner, so that they need not
know whether it takes weights or groups, or which methods for prediction it has. A `Task` is
classification, regression or survival, and `has_classes` only for the first.
"""

from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from miltool.core.bags import Floats
from miltool.core.caching import cached_fit
from miltool.core.errors import ConfigError, warn
from miltool.core.identity import library_of
from miltool.core.params import HasFitPredictMeta
from miltool.core.scores import proba_to_scores, scores_to_proba
from miltool.core.tasks import Task
from miltool.learners.grouped_cv import keep_groups_whole
from miltool.learners.workarounds import fit_with_workarounds


@runtime_checkable
class Learner(Protocol, metaclass=HasFitPredictMeta):
    """The type of any estimator of single rows.

    A parameter with this annotation is filled with a learner when a method is built from YAML.

    Examples
    --------
    >>> import miltool
    >>> from sklearn.linear_model import Ridge
    >>> isinstance(Ridge(), miltool.Learner), isinstance("ridge", miltool.Learner)
    (True, False)
    """

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


def fit_learner(
    task: Task, learner: Any, X: Floats, y: NDArray[Any], weights: Floats, groups: Any = None
) -> Any:
    """Return a fitted copy of the learner, with the workarounds that its class needs.

    Within one fold of a run, methods whose learners and training data are equal get the same fitted
    model. A learner that makes inner folds gets `groups`, to keep the rows of each group together.
    """
    fit = partial(fit_clone, task, weights=weights, groups=groups)
    return cached_fit(learner, X, y, weights, lambda: fit_with_workarounds(learner, X, y, fit))


def fit_clone(
    task: Task, estimator: Any, X: Any, y: NDArray[Any], weights: Floats, groups: Any = None
) -> Any:
    """Clone the estimator and fit it, passing the weights and the groups if it can take them.

    It warns if the weights are unequal and the estimator takes none. A classifier always gets
    `classes_`. If `fit` takes no groups, `keep_groups_whole` gives them to any group-aware `cv` in
    the estimator. Metadata routing is switched off, since with routing each inner step would have
    to request the weights and groups.
    """
    model, fit_params = clone(estimator, safe=False), {}
    if groups is not None and has_fit_parameter(model, "groups"):
        fit_params["groups"] = groups
    elif groups is not None:
        keep_groups_whole(model, X, y, groups)
    weight_name = None if (weights == 1).all() else _weight_parameter(model)
    if weight_name:
        fit_params[weight_name] = _defensive_copy(model, weights)
    elif np.ptp(weights) > 0:
        warn(f"{type(model).__name__} takes no weights, so they are ignored.")
    with config_context(enable_metadata_routing=False) if fit_params else nullcontext():
        model.fit(_defensive_copy(model, X), _defensive_copy(model, y), **fit_params)
    if task.has_classes and not hasattr(model, "classes_"):
        with suppress(AttributeError):  # a pipeline's `classes_` is read-only
            model.classes_ = np.unique(y)
    return model


def set_logistic_c(learner: Any, C: float) -> Any:
    """Set a logistic regression's C, which from scikit-learn 1.10 is given as alpha = 1/C."""
    return learner.set_params(alpha=1 / C) if hasattr(learner, "alpha") else learner.set_params(C=C)


def predict_scores(model: Any, X: Any) -> Floats:
    """Return a fitted model's scores, from the best method that it has for that.

    A regressor's scores are its predictions. With two classes, the scores have shape (n_rows,) and
    are above 0 for the second class. With more, they have shape (n_rows, n_classes).
    """
    X = _defensive_copy(model, X)
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X))
    if hasattr(model, "predict_proba"):
        return proba_to_scores(np.asarray(model.predict_proba(X)))  # p₁ − p₀ for two classes
    predicted = np.asarray(model.predict(X), dtype=float)
    if not hasattr(model, "classes_"):
        return predicted
    matches = predicted.reshape(-1, 1) == model.classes_
    if not matches.any(axis=1).all():
        bad_label = predicted.flat[matches.any(axis=1).argmin()]
        raise ConfigError(
            f"{type(model).__name__}.predict gave {bad_label:g}, but it was fitted on the labels "
            f"{model.classes_.tolist()}. Scores belong in decision_function."
        )
    return proba_to_scores(1.0 * matches)


def predict_probabilities(model: Any, X: Any) -> Floats:
    """Return a classifier's probabilities, of shape (n_rows, n_classes).

    If it has no `predict_proba`, its scores are read as log odds.
    """
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(_defensive_copy(model, X)))
    return scores_to_proba(predict_scores(model, X))


def _defensive_copy(model: Any, values: Any) -> Any:
    """Return a copy of the array if the model might overwrite it, as with `copy=False`.

    The copy protects other models that use the same array. miltool's own learners never write to
    their input, so they get no copy.
    """
    is_writeable = isinstance(values, np.ndarray) and values.flags.writeable
    is_ours = library_of(type(model)) == "miltool"
    return values.copy("K") if is_writeable and not is_ours else values


def _weight_parameter(model: Any) -> str | None:
    """Return the name of `fit`'s parameter for weights, also through a pipeline or a search."""
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "steps"):
        name, last_step = model.steps[-1]
        parameter = _weight_parameter(last_step)
        return f"{name}__{parameter}" if parameter else None
    return _weight_parameter(model.estimator) if hasattr(model, "refit") else None  # a search
