"""How far a model's predictions can be trusted, from how it does on held-out training bags.

It is conformal prediction with the errors of inner folds, put around the model of all the
bags. Each class has a bound of its own (Vovk 2012), or a rare one would hardly be covered.

CV+ would keep a model for each fold, and its interval need not hold the prediction. MAPIE
takes only rows of numbers, and a model file could not hold its objects.
"""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.contract.estimator import as_inner
from miltool.core.errors import DataError, MiltoolError, MiltoolWarning, flag
from miltool.core.folds import inner_folds
from miltool.core.tasks import Task
from miltool.datasets.dataset import Dataset
from miltool.models.answers import Answers, answers_of

_LEVEL = 0.9
_FOLDS = 10
_UNLIKELY, _LEAST_GAP = 0.01, 0.05  # of a coverage that is worth a remark
_RISK = 0.02  # that the luck of its few training bags has a class missed twice as often as asked


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`errors` has an array for each of the `classes`, or else one for all bags. That has a row for
    each held-out training bag, from the least error to the greatest, as `Task.errors` gives them.

    `units` counts each array's bags or, if there are any, their groups; `all_units` those of all.
    """

    errors: list[Floats]
    units: list[int]
    classes: tuple[str, ...]
    all_units: int

    @classmethod
    def learn(cls, estimator: Any, data: Dataset) -> "Uncertainty":
        """`estimator` is unfitted, and is fitted once for each inner fold."""
        bags, task, labels = data.bags, data._task, data.labels
        if (units := _count_units(bags)) < _FOLDS:
            noun = "bags" if bags.groups is None else "groups"
            raise DataError(f"{flag('uncertainty', True)} needs {_FOLDS} {noun}, and has {units}.")
        folds, parts = inner_folds(task, data.y, bags.groups, _FOLDS), []
        for train, test in folds:
            # The fit on all bags gives each warning once.
            with warnings.catch_warnings(action="ignore", category=MiltoolWarning), as_inner():
                model = clone(estimator).fit(bags[train], labels[train])
                answers = answers_of(model, bags[test], data.class_names)
            parts.append(task.errors(data.y[test], answers["scores"], answers.get("proba")))
        tested, errors = np.concatenate([test for _, test in folds]), np.vstack(parts)
        order = np.lexsort(errors.T[::-1])
        tested, errors = tested[order], errors[order]
        masks = [task.strata(data.y)[tested] == code for code in range(len(data.classes) or 1)]
        counts = [_count_units(bags[tested[mask]]) for mask in masks]
        return cls([errors[mask] for mask in masks], counts, data.class_names, units)

    def region(
        self, task: Task, answers: Answers, classes: tuple[str, ...], level: float | None
    ) -> NDArray[Any]:
        """Each bag's interval or set, as in `Task.region`. The answers are about `classes`."""
        places = [self.classes.index(name) for name in classes] if self.classes else [0]
        bounds = np.array([self._bound(place, self.checked(level)) for place in places])
        return task.region(answers["scores"], answers.get("proba"), bounds)

    def judged(self, data: Dataset, answers: Answers, level: float | None) -> dict[str, Any]:
        """How the intervals or sets fare on labelled bags."""
        region = self.region(data._task, answers, data.class_names, level)
        is_in, widths = data._task.covered(data.y, region)
        owns = {name: is_in[data.y == code] for code, name in enumerate(data.classes)}
        by_class = {name: 100 * float(own.mean()) for name, own in owns.items() if len(own)}
        return {
            "level": self.checked(level),
            "coverage": 100 * float(is_in.mean()),
            "coverage_by_class": by_class or None,
            "width": float(widths.mean()),
        }

    def checked(self, level: float | None) -> float:
        """Give the level that is meant, if the training bags allow it."""
        level = _LEVEL if level is None else level
        if not (isinstance(level, Real) and 0 < level < 1):
            raise MiltoolError(f"{flag('level')} must lie between 0 and 1; 90% is 0.9.")
        if level * (self.all_units + 1) / self.all_units > 1 + 1e-9:
            most = math.floor(1000 * self.all_units / (self.all_units + 1)) / 1000
            raise MiltoolError(
                f"{flag('level', level)}: the model's {self.all_units} training bags or groups "
                f"allow at most {most:g}."
            )
        return level

    def _bound(self, place: int, level: float) -> Floats:
        """The error that this share of new bags stays within; none, if the bags are too few."""
        errors, units = self.errors[place], self.units[place]
        rank = level * (units + 1)  # the new bag is one more
        if rank > units + 1e-9:
            return np.full(errors.shape[1], np.inf)
        if self.classes and level > 0.5:
            is_safe = bdtr(np.arange(units), units, 2 * level - 1) >= 1 - _RISK
            rank = max(rank, 1 + int(is_safe.argmax()) if is_safe.any() else units)
        return errors[max(math.ceil(rank / units * len(errors) - 1e-6), 1) - 1]


def covers_too_little(coverage: float, level: float, n_units: int) -> bool:
    """Whether a coverage, in per cent, falls further below the level than luck would take it."""
    is_unlikely = bdtr(round(coverage / 100 * n_units), n_units, level) < _UNLIKELY
    return bool(is_unlikely and coverage / 100 < level - _LEAST_GAP)


def _count_units(bags: Bags) -> int:
    return len(bags) if bags.groups is None else len(np.unique(bags.groups))
