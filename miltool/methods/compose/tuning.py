"""Chooses among settings of a method, by cross-validation inside the training bags."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import ConfigError, blaming, suggestion
from miltool.core.folds import inner_folds, is_numeric
from miltool.core.metrics import METRICS, Metric
from miltool.core.params import Folds
from miltool.core.sharing import sharing
from miltool.methods.compose.members import Wrapper, fit_member

_MAX_SHARING = 50  # what is shared stays in memory until the inner fold ends


class _Tuning(Wrapper):
    """What a spec with `{tune: [...]}` becomes. The first of equally good candidates wins.

    Parameters
    ----------
    candidates : list of bag methods
    settings : list of str
        A description of each candidate, such as "estimator.C=10".
    folds : int
        The inner folds; fewer if a class is small.
    metric : str, optional
        It decides, as a table of the inner folds would have it. By default balanced_accuracy, or
        rmse.
    """

    def __init__(
        self,
        candidates: list[Method],
        settings: list[str],
        folds: Folds = 5,
        metric: str | None = None,
    ) -> None:
        self.candidates = candidates
        self.settings = settings
        self.folds = folds
        self.metric = metric

    def _check_settings(self) -> None:
        super()._check_settings()
        valid = [
            name
            for name, metric in METRICS.items()
            if metric.task == self._task and metric.reads != "instance_scores"
        ]
        if self.metric not in (None, *valid):
            raise ConfigError(f"metric cannot be '{self.metric}'. {suggestion(self.metric, valid)}")

    def _identity(self) -> dict[str, Any]:
        """The settings are only labels; the candidates tell whether 1 and 1.0 differ."""
        settings = [re.sub(r"(?<=\d)\.0\b", "", setting) for setting in self.settings]
        return self.get_params(deep=False) | {"settings": settings}

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        metric = METRICS[self.metric or ("rmse" if is_numeric(y) else "balanced_accuracy")]
        folds = inner_folds(bags.groups, y, self.folds)
        answers: list[list[Floats]] = [[] for _ in self.candidates]
        for train, test in folds:
            seen, unseen = bags[train], bags[test]
            with sharing(len(self.candidates) <= _MAX_SHARING):
                for own, one, setting in zip(answers, self.candidates, self.settings, strict=True):
                    with blaming(f"tuning failed at {setting}"):
                        model = fit_member(one, seen, y[train], weights[train])
                        hook = model._all_proba if metric.reads == "proba" else model._all_scores
                        own.append(model._ask(hook, unseen))
        quality = np.array([_quality(metric, [y[test] for _, test in folds], a) for a in answers])
        best = int(np.isclose(quality, quality.max(), rtol=1e-12, atol=0).argmax())
        self.chosen_ = self.settings[best]
        self.estimator_ = fit_member(self.candidates[best], bags, y, weights)

    def _remarks(self) -> list[str]:
        return [f"Tuning chose {self.chosen_}.", *super()._remarks()]


class Tuned(_Tuning, BagClassifier):
    pass


class TunedRegressor(_Tuning, BagRegressor):
    _revision = 2


def _quality(metric: Metric, truths: list[NDArray[Any]], answers: list[Floats]) -> float:
    """Over the inner folds; higher is better."""
    if any(np.isnan(fold).any() for fold in answers):  # or it would pass for a fold without an AUC
        return -np.inf
    if metric.is_pooled:
        truths, answers = [np.concatenate(truths)], [np.concatenate(answers)]
    value = float(np.nansum(list(map(metric.function, truths, answers))))
    return -value if metric.lower_is_better else value
