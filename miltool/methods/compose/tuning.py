"""A method made of whichever candidate does best inside the training bags."""

import re
from typing import Any

from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.choosing import INNER_FOLDS, best_of
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import ConfigError, suggestion
from miltool.core.params import Folds, with_constructor
from miltool.methods.compose.members import Wrapper, as_method, fit_member


@with_constructor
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
        It decides, as a table of the inner folds would have it. By default balanced_accuracy, rmse
        or c_index.
    """

    candidates: list[Method]
    settings: list[str]
    folds: Folds = INNER_FOLDS
    metric: str | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        valid = self._task.metrics
        if self.metric not in (None, *valid):
            raise ConfigError(f"metric cannot be '{self.metric}'. {suggestion(self.metric, valid)}")

    def _identity(self) -> dict[str, Any]:
        """The settings are only labels; the candidates tell whether 1 and 1.0 differ."""
        settings = [re.sub(r"(?<=\d)\.0\b", "", setting) for setting in self.settings]
        return self.get_params(deep=False) | {"settings": settings}

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        methods = [as_method(one, self._task) for one in self.candidates]
        candidates = list(zip(self.settings, methods, strict=True))
        self.chosen_, best = best_of(candidates, bags, y, weights, self.folds, self.metric)
        self.estimator_ = fit_member(self._task, best, bags, y, weights)

    def _remarks(self) -> list[str]:
        return [f"Tuning chose {self.chosen_}.", *super()._remarks()]


class Tuned(_Tuning, BagClassifier):
    _revision = 2


class TunedRegressor(_Tuning, BagRegressor):
    _revision = 3


class TunedSurvival(_Tuning, BagSurvival):
    pass
