"""Conformal prediction: intervals for targets, and sets of classes, that hold the true outcome.

The errors of out-of-fold predictions on the training bags bound those of the model that is fitted
on all of them. Each class has a bound of its own (Vovk 2012), since a rare class would otherwise
hardly be covered. The *level* is the share of new bags to cover, and a *region* is an interval or a
set. A model's `outputs` are a dict of its "scores" and, for classes, its "proba". `bdtr(k, n, p)`
is the binomial distribution function, and `flag` spells an option as the user would write it.

The CV+ method is not used, as it keeps a model for each fold, and its interval need not hold the
prediction. Nor is the library MAPIE, which takes only rows of numbers, and whose objects a model
file could not hold.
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
from miltool.core.contract.estimator import inner_estimator_scope
from miltool.core.errors import DataError, MiltoolError, MiltoolWarning, flag
from miltool.core.folds import inner_folds
from miltool.core.tasks import Task
from miltool.datasets.dataset import Dataset
from miltool.models.outputs import ModelOutputs, predict_outputs

_DEFAULT_LEVEL = 0.9
_N_FOLDS = 10
_UNDERCOVERAGE_RISK = 0.02  # the accepted chance that a class is missed twice as often as allowed


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The out-of-fold errors of a method on its training bags. Model files store these fields.

    A *unit* is what counts as independent: a group of bags if there are groups, and else a bag.

    Attributes
    ----------
    errors : list of ndarray
        One array for each class or, without classes, one for all bags. It has a row for each bag,
        from the least error to the greatest. A row is the bag's nonconformity score, followed by
        any values that break ties.
    units : list of int
        The number of units in each of those arrays.
    classes : tuple of str
        The name of the class of each of those arrays; empty without classes.
    all_units : int
        The number of units in all the training data.
    """

    errors: list[Floats]
    units: list[int]
    classes: tuple[str, ...]
    all_units: int

    @classmethod
    def fit(cls, estimator: Any, data: Dataset) -> "Uncertainty":
        """Measure the errors by fitting a clone of the estimator for each inner fold.

        `data.labels` are the outcomes as the user gave them, and `data.y` has classes as codes.
        `task.strata` is each bag's class code, or 0 in a regression. `inner_estimator_scope` marks
        the clones as parts of another fit, which skips the work that only a final model needs.
        """
        bags, task, labels = data.bags, data.task_type, data.labels
        if (n_units := _count_units(bags)) < _N_FOLDS:
            needed = f"{_N_FOLDS} bags" if bags.groups is None else f"{_N_FOLDS} groups"
            raise DataError(f"{flag('uncertainty', True)} needs {needed}, and has {n_units}.")
        folds, fold_errors = inner_folds(task, data.y, bags.groups, _N_FOLDS), []
        for train, test in folds:
            with warnings.catch_warnings(), inner_estimator_scope():
                warnings.simplefilter("ignore", MiltoolWarning)  # the main fit gives the same
                model = clone(estimator).fit(bags[train], labels[train])
                outputs = predict_outputs(model, bags[test], data.class_names)
            y_score, y_proba = outputs["scores"], outputs.get("proba")
            fold_errors.append(task.nonconformity(data.y[test], y_score, y_proba))
        indices, errors = np.concatenate([test for _, test in folds]), np.vstack(fold_errors)
        order = np.lexsort(errors.T[::-1])
        indices, errors = indices[order], errors[order]
        masks = [task.strata(data.y)[indices] == code for code in range(len(data.classes) or 1)]
        class_units = [_count_units(bags[indices[mask]]) for mask in masks]
        return cls([errors[mask] for mask in masks], class_units, data.class_names, n_units)

    def region(
        self, task: Task, outputs: ModelOutputs, classes: tuple[str, ...], level: float | None
    ) -> NDArray[Any]:
        """Return each bag's interval or, for classes, a mask of shape (n_bags, n_classes).

        `classes` gives the order of the classes in `outputs`, and in the mask.
        """
        class_indices = [self.classes.index(name) for name in classes] if self.classes else [0]
        bounds = np.array([self._error_bound(i, self.check_level(level)) for i in class_indices])
        return task.region(outputs["scores"], outputs.get("proba"), bounds)

    def evaluate_coverage(
        self, data: Dataset, outputs: ModelOutputs, level: float | None
    ) -> dict[str, Any]:
        """Return the regions' coverage of labelled bags, in per cent, and their mean size."""
        region = self.region(data.task_type, outputs, data.class_names, level)
        is_covered, widths = data.task_type.coverage(data.y, region)
        by_class = {name: is_covered[data.y == code] for code, name in enumerate(data.class_names)}
        coverages = {name: 100 * float(hits.mean()) for name, hits in by_class.items() if len(hits)}
        return {
            "level": self.check_level(level),
            "coverage": 100 * float(is_covered.mean()),
            "coverage_by_class": coverages or None,
            "width": float(widths.mean()),
        }

    def check_level(self, level: float | None) -> float:
        """Return the level or its default. Raise if the training bags are too few for it."""
        level = _DEFAULT_LEVEL if level is None else level
        if not (isinstance(level, Real) and 0 < level < 1):
            raise MiltoolError(f"{flag('level')} must lie between 0 and 1; 90% is 0.9.")
        if level * (self.all_units + 1) / self.all_units > 1 + 1e-9:
            max_level = math.floor(1000 * self.all_units / (self.all_units + 1)) / 1000
            raise MiltoolError(
                f"{flag('level', level)}: the model's {self.all_units} training bags or groups "
                f"allow at most {max_level:g}."
            )
        return level

    def _error_bound(self, class_index: int, level: float) -> Floats:
        """Return the error that a share `level` of new bags stays within.

        It is infinite if the training units are too few. A small class could by chance get too
        tight a bound. So the rank is raised until it is *safe*, which means that the true coverage
        is unlikely to be under 1 − 2·(1 − level).
        """
        errors, n_units = self.errors[class_index], self.units[class_index]
        rank = level * (n_units + 1)  # the new bag is one more
        if rank > n_units + 1e-9:  # with a tolerance for rounding
            return np.full(errors.shape[1], np.inf)
        if self.classes and level > 0.5:
            is_safe = bdtr(np.arange(n_units), n_units, 2 * level - 1) >= 1 - _UNDERCOVERAGE_RISK
            rank = max(rank, 1 + int(is_safe.argmax()) if is_safe.any() else n_units)
        return errors[max(math.ceil(rank / n_units * len(errors) - 1e-6), 1) - 1]


def undercoverage_notes(data: Dataset, measured: dict[str, Any]) -> list[str]:
    """Return a note if the coverage, overall or of a class, is far below its level.

    `measured` is what `evaluate_coverage` gave for these bags.
    """
    groups = np.arange(len(data.ids)) if data.bags.groups is None else data.bags.groups
    subsets = {"the bags": (measured["coverage"], groups)}
    for name, share in (measured["coverage_by_class"] or {}).items():
        subsets[f"the class '{name}'"] = share, groups[data.y == data.class_names.index(name)]
    too_low = [
        f"{share:.1f}% of {name}"
        for name, (share, subset_groups) in subsets.items()
        if covers_too_little(share, measured["level"], len(set(subset_groups)))
    ]
    if not too_low:
        return []
    regions = "sets" if data.classes else "intervals"
    return [
        f"The {regions} cover only {', '.join(too_low)}, far less than their level of "
        f"{100 * measured['level']:g}%. Do not trust them on such data."
    ]


def covers_too_little(coverage: float, level: float, n_units: int) -> bool:
    """Return whether a coverage, in per cent, is over 5 points below the level, at p < 0.01."""
    p_value = bdtr(round(coverage / 100 * n_units), n_units, level)
    return bool(p_value < 0.01 and coverage / 100 < level - 0.05)


def _count_units(bags: Bags) -> int:
    return len(bags) if bags.groups is None else len(np.unique(bags.groups))
