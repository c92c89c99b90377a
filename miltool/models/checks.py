"""The contract that every bag method keeps, as a check that users can run on their own."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from miltool.core.bags import Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.transformer import BagTransformer
from miltool.core.errors import MiltoolError
from miltool.core.identity import describe
from miltool.core.metrics import METRICS
from miltool.core.tasks import CLASSIFICATION, task_of_estimator
from miltool.models.storage.files import load_model, save_model
from miltool.specs.building import make_method


def check_method(method: Any, n_features: int = 5) -> None:
    """Try an unfitted method or transformer on small made-up bags, against the rules that
    experiments rely on. Raises `MiltoolError` with the first rule that it breaks.

    It also takes a spec, or the class of a `torch.nn.Module`.
    It does not judge accuracy, since a method may suit other data than these. Raise
    `n_features` for a method that reads a certain column.
    """
    name = method.get("type") if isinstance(method, dict) else method
    name = name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)
    trial = _Trial(method, n_features)
    for rule in _RULES:
        with _broken(name, rule):
            rule(trial)


class _Trial:
    """Bags of noise, in which one instance is shifted by the label."""

    def __init__(self, method: Any, n_features: int) -> None:
        self.is_transformer = isinstance(method, BagTransformer)
        task = task_of_estimator(method) or CLASSIFICATION
        self.classifies = task.has_classes and not self.is_transformer
        is_built = self.is_transformer or isinstance(method, BagPredictor)
        self.method: Any = method if is_built else make_method(method, task.name)
        rng = np.random.default_rng(0)
        levels = np.arange(36.0) % 2 if task.has_classes else rng.random(36)
        bags = [rng.normal(size=(rng.integers(2, 7), n_features)) for _ in levels]
        for bag, level in zip(bags, levels, strict=True):
            bag[rng.integers(len(bag)), :2] += 4 * level
        self.bags, self.y, self.new = bags[:24], task.made_up(levels[:24]), bags[24:]

    @cached_property
    def fitted(self) -> Any:
        return self.fit(self.bags, self.y)

    @cached_property
    def expected(self) -> Floats:
        return self.answers(self.fitted, self.new)

    def fit(self, bags: list[Floats], y: Any) -> Any:
        return clone(self.method).fit(bags, y)

    def answers(self, model: Any, bags: list[Floats]) -> Floats:
        if self.is_transformer:
            return model.transform(bags)
        return model.decision_function(bags) if self.classifies else model.predict(bags)

    def require_as_expected(self, answers: Any) -> None:
        gap = np.abs(answers - self.expected).max()
        _require(gap <= 1e-5 * max(1, np.abs(self.expected).max()), f"they differ by {gap:.3g}")


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise MiltoolError(problem)


@contextmanager
def _broken(name: str, rule: Callable[[_Trial], None]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, MiltoolError) else f"{type(error).__name__}: "
        raise MiltoolError(f"{name} breaks a rule. {rule.__doc__} But: {kind}{error}") from error


def _cloned(trial: _Trial) -> None:
    """The constructor stores each parameter unchanged under its own name."""
    clone(trial.method)


def _fits(trial: _Trial) -> None:
    """It can be fitted on a list of small bags."""
    _require(trial.fitted is not None, "fit did not return the estimator")


def _parameters(trial: _Trial) -> None:
    """`fit` leaves the parameters as they are."""
    before = repr(describe(unfitted := clone(trial.method)))
    model = unfitted.fit(trial.bags, trial.y)
    _require(repr(describe(model)) == before, f"after fitting it is {model!r}")
    for nested in model._nested():
        is_fitted = any(name.endswith("_") and name[0] != "_" for name in vars(nested))
        _require(
            not is_fitted, f"its {type(nested).__name__} was fitted; fit a sklearn.clone of it"
        )


def _shapes(trial: _Trial) -> None:
    """Each bag gets one finite score or vector, and each instance one finite score."""
    _require(np.isfinite(trial.expected).all(), "some are not finite")
    if not trial.is_transformer:
        scores = trial.fitted.instance_scores(trial.new)
        _require(np.isfinite(np.concatenate(scores)).all(), "some instances' are not finite")


def _repeatable(trial: _Trial) -> None:
    """Fitting again gives the same scores, whatever came before; seed chance with a parameter."""
    model = trial.fit([bag + 9 for bag in trial.new], trial.y[: len(trial.new)])
    trial.require_as_expected(trial.answers(model.fit(trial.bags, trial.y), trial.new))


def _independent(trial: _Trial) -> None:
    """A bag's score does not depend on the bags that are scored with it."""
    trial.require_as_expected(np.array([trial.answers(trial.fitted, [b])[0] for b in trial.new]))


def _unordered(trial: _Trial) -> None:
    """A bag's score does not depend on the order of its instances."""
    trial.require_as_expected(trial.answers(trial.fitted, [bag[::-1] for bag in trial.new]))


def _consistent(trial: _Trial) -> None:
    """Probabilities sum to 1, and the likelier class is the one that the score predicts."""
    if trial.classifies:
        proba = trial.fitted.predict_proba(trial.new)
        _require(proba.shape == (len(trial.new), 2), f"their shape is {proba.shape}")
        _require((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1), "they do not sum to 1")
        _require(((proba[:, 1] - proba[:, 0]) * trial.expected >= 0).all(), "the two disagree")


def _centred(trial: _Trial) -> None:
    """A score is above 0 only for a positive bag; probabilities belong in `_proba`."""
    if trial.classifies:
        scores = trial.answers(trial.fitted, trial.bags)
        separates = METRICS["auc"].function(trial.y, scores) > 0.9
        are_proba = scores.min() > 0 and scores.max() <= 1
        _require(not (separates and are_proba), "all lie between 0 and 1, so every bag is positive")


def _many_classes(trial: _Trial) -> None:
    """With `_multiclass`, three classes get a column each."""
    if trial.classifies and trial.method._multiclass:
        model = trial.fit(trial.bags, trial.y * (1 + np.arange(len(trial.y)) % 4 // 2))
        _require(np.isfinite(model.predict_proba(trial.new)).all(), "some are not finite")


def _awkward(trial: _Trial) -> None:
    """Bags of one instance, and a constant feature, give finite scores."""
    constant = np.arange(trial.bags[0].shape[1])[::-1] == 0
    model = trial.fit([np.where(constant, 1, bag[:1]) for bag in trial.bags], trial.y)
    _require(np.isfinite(trial.answers(model, trial.new)).all(), "some are not finite")


def _saved(trial: _Trial) -> None:
    """A saved model scores as before; keep fitted state in arrays, numbers and estimators."""
    if not trial.is_transformer:
        with tempfile.TemporaryDirectory() as folder:
            save_model(trial.fitted, Path(folder, "model"))
            trial.require_as_expected(trial.answers(load_model(Path(folder, "model")), trial.new))


_RULES = (
    _cloned,
    _fits,
    _parameters,
    _shapes,
    _repeatable,
    _independent,
    _unordered,
    _consistent,
    _centred,
    _many_classes,
    _awkward,
    _saved,
)
