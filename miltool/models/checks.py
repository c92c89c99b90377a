"""`check_method`: the rules that every bag method must keep, for users to run on their own.

Each rule is a function that raises if it is broken. Its docstring states the rule, and is quoted in
the error message. Transformers are exempt from the rule on saving.

A method's `_multiclass` says that it handles more than two classes itself, without one-vs-rest
models. Its `_proba` is the optional hook that gives probabilities. A *spec* is a method's name or
its description in YAML, from which `make_method` builds an estimator. `describe_estimator` gives an
estimator's class and parameters as plain values.
"""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from miltool.core.bags import Floats
from miltool.core.contract.estimator import inner_estimator_scope
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.survival import BagSurvival
from miltool.core.contract.transformer import BagTransformer
from miltool.core.errors import MiltoolError
from miltool.core.identity import describe_estimator
from miltool.core.metrics import METRICS
from miltool.core.tasks import CLASSIFICATION, task_of_estimator
from miltool.models.storage.files import load_model, save_model
from miltool.specs.building import make_method


def check_method(method: Any, n_features: int = 5) -> None:
    """Check on small synthetic bags that a method follows the rules that experiments rely on.

    It must be possible to clone and to save the method, and its results must be repeatable. A bag's
    score must not depend on other bags or on the order of the bag's instances. Accuracy is not
    checked, because the synthetic bags may not suit the method.

    The checks fit the method on as few as 12 bags or 24 instances. If it needs more, for example to
    find 100 clusters, check it with smaller settings.

    Parameters
    ----------
    method : estimator, transformer, spec or PyTorch module class
        The unfitted bag method or bag transformer to check. A method's name or settings, or
        anything else that `make_method` accepts, also works.
    n_features : int, default=5
        The number of features in the synthetic bags. Increase it if your method reads a specific
        column that these bags would otherwise lack.

    Raises
    ------
    MiltoolError
        If the method breaks a rule. The message states the first rule that was broken.

    Examples
    --------
    >>> import miltool
    >>> class FirstInstance(miltool.BagClassifier):
    ...     def _fit(self, bags, y, weights):
    ...         pass
    ...     def _scores(self, bags):
    ...         return [bag[0, 0] for bag in bags]
    >>> try:
    ...     miltool.check_method(FirstInstance())
    ... except miltool.MiltoolError as error:
    ...     print(error)
    FirstInstance breaks the rule "A bag's score does not depend on the order of its ...
    """
    name = method.get("type") if isinstance(method, dict) else method
    name = name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)
    case = _TestCase(method, n_features)
    for rule in _RULES:
        try:
            rule(case)
        except Exception as error:
            raise MiltoolError(_describe_failure(name, rule.__doc__, error)) from error


def _describe_failure(name: str, rule: str | None, error: Exception) -> str:
    """Say which rule a method broke or, if it may have refused so little data, what to do."""
    is_ours = isinstance(error, MiltoolError)
    cause = error if is_ours else f"{type(error).__name__}: {error}"
    if is_ours or not isinstance(error, ValueError):
        return f'{name} breaks the rule "{rule}" Found: {cause}'
    return (
        f'{name} raised an error while this rule was checked: "{rule}" The error was {cause}\n'
        "The checks fit on as few as 12 bags or 24 instances. If your method needs more data than "
        "that, check it with smaller settings."
    )


class _TestCase:
    """An unfitted method, and bags of noise in which the outcome shifts one instance."""

    def __init__(self, method: Any, n_features: int) -> None:
        self.is_transformer = isinstance(method, BagTransformer)
        task = task_of_estimator(method) or CLASSIFICATION
        self.is_classifier = task.has_classes and not self.is_transformer
        is_estimator = self.is_transformer or isinstance(method, BagPredictor)
        self.method: Any = method if is_estimator else make_method(method, task.name)
        rng = np.random.default_rng(0)
        signals = np.arange(36.0) % 2 if task.has_classes else rng.random(36)
        bags = [rng.normal(size=(rng.integers(2, 7), n_features)) for _ in signals]
        for bag, signal in zip(bags, signals, strict=True):
            bag[rng.integers(len(bag)), :2] += 4 * signal  # by up to four standard deviations
        self.X_train, self.X_test = bags[:24], bags[24:]
        self.y_train = task.synthetic_outcome(signals[:24])  # a y that follows the signals

    @cached_property
    def fitted(self) -> Any:
        """A clone of the method, fitted on the training bags as a user would fit it."""
        return clone(self.method).fit(self.X_train, self.y_train)

    @cached_property
    def expected(self) -> Floats:
        """The outputs of `fitted` for the test bags."""
        return self.outputs(self.fitted, self.X_test)

    def fit(self, bags: list[Floats], y: Any) -> Any:
        """Fit a clone as the model of a fold, which spends no time on survival curves."""
        with inner_estimator_scope():
            return clone(self.method).fit(bags, y)

    def outputs(self, model: Any, bags: list[Floats]) -> Floats:
        """Return a transformer's vectors, a classifier's scores, or else the predictions."""
        if self.is_transformer:
            return model.transform(bags)
        return model.decision_function(bags) if self.is_classifier else model.predict(bags)

    def require_as_expected(self, outputs: Any) -> None:
        """Raise unless these outputs for the test bags equal `expected`, up to rounding errors."""
        error = np.abs(outputs - self.expected).max()
        _require(error <= 1e-5 * max(1, np.abs(self.expected).max()), f"they differ by {error:.3g}")


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise MiltoolError(problem)


def _check_clone(case: _TestCase) -> None:
    """The constructor stores each parameter unchanged under its own name."""
    clone(case.method)


def _check_fit(case: _TestCase) -> None:
    """It can be fitted on a list of small bags."""
    _require(case.fitted is not None, "fit did not return the estimator")


def _check_parameters_unchanged(case: _TestCase) -> None:
    """`fit` leaves the parameters as they are."""
    model = clone(case.method)
    before = repr(describe_estimator(model))
    with inner_estimator_scope():
        model = model.fit(case.X_train, case.y_train)
    _require(repr(describe_estimator(model)) == before, f"after fitting it is {model!r}")
    for nested in model.nested_estimators():
        if any(name.endswith("_") and name[0] != "_" for name in vars(nested)):
            raise MiltoolError(f"its {type(nested).__name__} was fitted; fit a sklearn.clone of it")


def _check_finite_outputs(case: _TestCase) -> None:
    """Each bag gets one finite score or vector, and each instance one finite score."""
    _require(np.isfinite(case.expected).all(), "some are not finite")
    if not case.is_transformer:
        scores = case.fitted.instance_scores(case.X_test)
        _require(np.isfinite(np.concatenate(scores)).all(), "some instances' are not finite")


def _check_refit(case: _TestCase) -> None:
    """Fitting again gives the same scores, whatever came before; make any seed a parameter."""
    model = case.fit([bag + 9 for bag in case.X_test], case.y_train[: len(case.X_test)])
    with inner_estimator_scope():
        model = model.fit(case.X_train, case.y_train)
    case.require_as_expected(case.outputs(model, case.X_test))


def _check_bags_independent(case: _TestCase) -> None:
    """A bag's score does not depend on the bags that are scored with it."""
    case.require_as_expected(np.array([case.outputs(case.fitted, [bag])[0] for bag in case.X_test]))


def _check_instance_order(case: _TestCase) -> None:
    """A bag's score does not depend on the order of its instances."""
    case.require_as_expected(case.outputs(case.fitted, [bag[::-1] for bag in case.X_test]))


def _check_probabilities(case: _TestCase) -> None:
    """Probabilities sum to 1, and the likelier class is the one that the score predicts."""
    if case.is_classifier:
        proba = case.fitted.predict_proba(case.X_test)
        _require(proba.shape == (len(case.X_test), 2), f"their shape is {proba.shape}")
        _require((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1), "they do not sum to 1")
        _require(((proba[:, 1] - proba[:, 0]) * case.expected >= 0).all(), "the two disagree")


def _check_scores_centred(case: _TestCase) -> None:
    """A score above 0 predicts the positive class; probabilities belong in `_proba`."""
    if case.is_classifier:
        scores = case.outputs(case.fitted, case.X_train)
        separates = METRICS["auc"].function(case.y_train, scores) > 0.9
        are_proba = scores.min() > 0 and scores.max() <= 1
        _require(not (separates and are_proba), "all lie between 0 and 1, so every bag is positive")


def _check_survival_curves(case: _TestCase) -> None:
    """Survival curves lie between 0 and 1, and fall with the time and with the risk."""
    if isinstance(case.method, BagSurvival):
        curves = case.fitted.predict_survival_function(case.X_test, return_array=True)
        _require(((curves >= 0) & (curves <= 1)).all(), "some do not lie between 0 and 1")
        by_risk = curves[np.argsort(case.expected)]
        _require(all(np.diff(by_risk, axis=axis).max() < 1e-5 for axis in (0, 1)), "some rise")


def _check_multiclass(case: _TestCase) -> None:
    """With `_multiclass`, three classes get finite probabilities."""
    if case.is_classifier and case.method._multiclass:
        y = case.y_train * np.resize([1, 1, 2, 2], len(case.y_train))  # half of the 1s become 2s
        model = case.fit(case.X_train, y)
        _require(np.isfinite(model.predict_proba(case.X_test)).all(), "some are not finite")


def _check_degenerate_bags(case: _TestCase) -> None:
    """Bags of one instance, and a constant feature, give finite scores."""
    bags = [np.hstack([bag[:1, :-1], [[1.0]]]) for bag in case.X_train]
    model = case.fit(bags, case.y_train)
    _require(np.isfinite(case.outputs(model, case.X_test)).all(), "some are not finite")


def _check_save_and_load(case: _TestCase) -> None:
    """A saved model scores as before; keep fitted state in arrays, numbers and estimators."""
    if not case.is_transformer:
        with tempfile.TemporaryDirectory() as folder:
            save_model(case.fitted, Path(folder, "model"))
            case.require_as_expected(case.outputs(load_model(Path(folder, "model")), case.X_test))


_RULES = (
    _check_clone,
    _check_fit,
    _check_parameters_unchanged,
    _check_finite_outputs,
    _check_refit,
    _check_bags_independent,
    _check_instance_order,
    _check_probabilities,
    _check_scores_centred,
    _check_survival_curves,
    _check_multiclass,
    _check_degenerate_bags,
    _check_save_and_load,
)
