"""Weighs what is known of whole bags, such as the age, beside a method's score of their instances.

It is a linear model under the task's loss, with an elastic net on the covariates and none on the
score. scikit-learn's would penalise the score too, and could give it a negative weight.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from miltool.core.bags import Floats
from miltool.core.cleaning import Cleaner
from miltool.core.folds import dealt_folds
from miltool.core.inputs import as_rows
from miltool.core.scores import Objective, thresholds_for, winners
from miltool.core.tasks import Task

_PENALTIES = (np.inf, 2, 1, 0.5, 0.1)  # in standard errors of a useless covariate's slope
_BEND_COST = 2  # times that of a straight line
_FOLDS = 10
_LEANINGS = np.linspace(0, 1, 11)  # from the threshold for accuracy to that for balanced accuracy
_LEAST_WEIGHT = 1e-3  # of the score, so that it always ranks the bags that are otherwise alike


class CovariateModel:
    """`scores` must be of bags that their model has not seen, in the shape (n_bags, n_outputs).

    Without them it is a model of the covariates alone. With them it `is_used` only if the
    covariates clearly lower the loss of held-out bags. The threshold between classes is set for
    the `objective` or, without one, so that each class is predicted as often as by the scores.
    """

    thresholds: Floats | float = 0.0  # in log odds

    def __init__(
        self,
        task: Task,
        table: pd.DataFrame,
        scores: Floats | None,
        y: NDArray[Any],
        weights: Floats,
        groups: NDArray[Any] | None,
        objective: Objective | None,
    ) -> None:
        y, self.centre, self.unit = task.standardised(y)
        raw = np.zeros((len(y), task.n_outputs(y))) if scores is None else scores
        self.columns, self.scale = CovariateColumns(table), ScoreScale(raw, task.has_classes)
        problem = _Problem(
            task, self.columns(table), self.scale(raw), y, weights, self.columns.costs
        )
        best, helps = problem.best_penalty(dealt_folds(groups, y, _FOLDS, 0))
        self.is_used = helps or scores is None
        # Where only the order counts, the faintest guess is better than none.
        last = len(_PENALTIES) if scores is None and task.is_relative else best + 1
        fits = [problem.unpacked(solution) for solution in problem.path(last)[best:]]
        self.weight, self.intercepts, self.slopes = max(fits, key=lambda fit: fit[2].any())
        if task.has_classes:
            outputs = self._outputs(table, raw)
            self.thresholds = _thresholds(objective, outputs, raw, y, weights)
            self.intercepts -= self.thresholds

    def scores(self, table: pd.DataFrame | None, scores: Floats) -> Floats:
        """In the shape of a method's own. Bags without a `table` count as average."""
        joined = self.centre + self.unit * self._outputs(table, scores.reshape(len(scores), -1))
        return joined[:, 0] if joined.shape[1] == 1 else joined

    def _outputs(self, table: pd.DataFrame | None, scores: Floats) -> Floats:
        own = 0 if table is None else self.columns(table) @ self.slopes
        return self.weight * self.scale(scores) + self.intercepts + own


class CovariateColumns:
    """Each number and category, standardised; then each number's distance from its mean, which lets
    its line bend there. `costs` are the columns' shares of the penalty."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.cleaner = Cleaner(rows := as_rows(table), "capped")
        values, means = self.cleaner.clean(rows).instances, self.cleaner.means
        counts = np.array([len({*own} - {mean}) for own, mean in zip(values.T, means, strict=True)])
        # By its own deviation, a rare category would count for as much as a common one.
        scales = np.where(counts > 2, values.std(axis=0), np.ptp(values, axis=0) / 2)
        self.scales, self.is_bent = np.where(scales > 0, scales, np.inf), counts > 3
        self.distances = np.abs((values - means) / self.scales).mean(axis=0)
        self.costs = np.repeat([1, _BEND_COST], [len(counts), self.is_bent.sum()])

    def __call__(self, table: pd.DataFrame) -> Floats:
        lines = (self.cleaner.clean(as_rows(table)).instances - self.cleaner.means) / self.scales
        return np.hstack([lines, 2 * (np.abs(lines) - self.distances)[:, self.is_bent]])


class ScoreScale:
    """Standardises scores. A classifier's may run into the thousands, and are squashed first."""

    def __init__(self, scores: Floats, squashes: bool) -> None:
        self.usual = float(np.median(np.abs(scores)) or 1) if squashes else None
        squashed = self._squashed(scores)
        self.mean, self.deviation = float(squashed.mean()), float(squashed.std()) or 1.0

    def __call__(self, scores: Floats) -> Floats:
        return (self._squashed(scores) - self.mean) / self.deviation

    def _squashed(self, scores: Floats) -> Floats:
        return scores if self.usual is None else np.arcsinh(np.nan_to_num(scores / self.usual))


class _Problem(NamedTuple):
    """A solution is the score's weight, the intercepts, and the slopes' parts above and below 0."""

    task: Task
    columns: Floats
    scores: Floats
    y: NDArray[Any]
    weights: Floats
    costs: NDArray[Any]

    def best_penalty(self, folds: NDArray[Any]) -> tuple[int, bool]:
        """Its place among the `_PENALTIES`, by the loss of each fold's bags; and whether the
        covariates then gain more than a standard error, or more than the score itself does."""
        losses = np.array(
            [
                [self._of(~seen)._loss(one)[0] for one in self._of(seen).path(len(_PENALTIES))]
                for seen in folds != np.unique(folds)[:, None]
            ]
        )
        best = 1 + int(losses[:, 1:].mean(axis=0).argmin())
        gains = losses[:, 0] - losses[:, best]
        blind = self._replace(scores=0 * self.scores)
        of_score = blind._loss(blind.path(1)[0])[0] - losses[:, 0].mean()
        return best, bool(gains.mean() > np.clip(of_score, 0, gains.std() / np.sqrt(len(gains))))

    def path(self, steps: int) -> list[Floats]:
        """The solutions at the first so many `_PENALTIES`, each started from the one before."""
        width = self.scores.shape[1]
        solutions = [self._solved(np.r_[1, np.zeros(width * (1 + 2 * len(self.costs)))], np.inf)]
        error = np.sqrt(np.mean(self._loss(solutions[0])[1] ** 2) / len(self.y))
        for penalty in _PENALTIES[1:steps]:
            solutions.append(self._solved(solutions[-1], penalty * error))
        return solutions

    def unpacked(self, solution: Floats) -> tuple[float, Floats, Floats]:
        width = self.scores.shape[1]
        above, below = solution[1 + width :].reshape(2, -1, width)
        return float(solution[0]), solution[1 : 1 + width], above - below

    def _of(self, bags: NDArray[np.bool_]) -> "_Problem":
        names = ("columns", "scores", "y", "weights")
        return self._replace(**{name: getattr(self, name)[bags] for name in names})

    def _loss(self, solution: Floats) -> tuple[float, Floats]:
        weight, intercepts, slopes = self.unpacked(solution)
        outputs = weight * self.scores + intercepts + self.columns @ slopes
        return self.task.loss(self.y, outputs, self.weights / self.weights.sum())

    def _solved(self, start: Floats, penalty: float) -> Floats:
        width, shares = self.scores.shape[1], self.weights / self.weights.sum()
        most, penalty = (0, 0) if np.isinf(penalty) else (None, penalty)
        costs = np.tile(np.repeat(self.costs, width), 2)
        lasso = np.r_[np.zeros(1 + width), penalty * costs]
        # The score and the intercepts get just enough to stay finite on separable classes.
        ridge = np.r_[np.full(1 + width, 0.01 / len(shares)), np.full(len(costs), penalty / 2)]

        def cost(solution: Floats) -> tuple[float, Floats]:
            loss, slopes = self._loss(solution)
            pulls = shares[:, None] * slopes
            by_column = (self.columns.T @ pulls).ravel()
            own = [[np.sum(pulls * self.scores)], pulls.sum(axis=0), by_column, -by_column]
            fine = (lasso + ridge * solution / 2) @ solution
            return loss + fine, np.concatenate(own) + lasso + ridge * solution

        bounds = [(_LEAST_WEIGHT, None), *[(None, None)] * width, *[(0, most)] * len(costs)]
        return minimize(cost, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x


def _thresholds(
    objective: Objective | None, outputs: Floats, own: Floats, y: NDArray[Any], weights: Floats
) -> Floats:
    """Find what to take from the joined `outputs`, given the method's `own` scores."""
    if objective is not None and outputs.shape[1] == 1:
        return thresholds_for(objective, outputs, y, weights)
    log_rates = np.log(np.bincount(y, weights) / weights.sum())
    balancing = np.diff(log_rates) if outputs.shape[1] == 1 else log_rates
    if objective is not None:
        return 0 * balancing if objective == "accuracy" else balancing

    def predicted(scores: Floats) -> NDArray[Any]:
        codes = winners(scores[:, 0] if scores.shape[1] == 1 else scores)
        return np.bincount(codes, weights, len(log_rates))

    counts = np.array([predicted(outputs - leaning * balancing) for leaning in _LEANINGS])
    misses = np.abs(counts - predicted(own)).sum(axis=1)
    return _LEANINGS[np.argmin(misses)] * balancing
