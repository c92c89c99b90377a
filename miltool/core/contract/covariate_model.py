"""Combine a method's score of each bag with its covariates, such as a patient's age.

This is a linear model under the task's loss, with an elastic net penalty on the covariates and none
on the score. scikit-learn's elastic net would penalise the score too, and could give it a negative
weight.

The `Task` is classification, regression or survival. It supplies the `loss` with its gradient, and
the number of outputs of each bag: one, or one for each of over two classes. Its `standardised`
rescales regression targets, and its `is_relative` says that only the order of the outputs counts.
`as_singleton_bags` makes each row of a table a bag of one instance, the form that a `Cleaner`
takes. `round_robin_folds` deals bags or whole groups out to folds in the order of y; its last
argument is a seed.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from miltool.core.bags import Floats
from miltool.core.cleaning import Cleaner
from miltool.core.folds import round_robin_folds
from miltool.core.inputs import as_singleton_bags
from miltool.core.scores import Objective, best_thresholds, predicted_codes
from miltool.core.tasks import Task

_PENALTIES = (np.inf, 2, 1, 0.5, 0.1)  # in standard errors of the gradient of a useless covariate
_KINK_PENALTY = 2  # of a covariate's kink, relative to that of its slope
_N_FOLDS = 10
_BALANCES = np.linspace(0, 1, 11)  # 0 is the threshold for accuracy, 1 for balanced accuracy
_MIN_SCORE_WEIGHT = 1e-3  # so that the score always ranks the bags that are otherwise alike


class CovariateModel:
    """A fitted linear model of the outcome, from a method's scores and the covariates.

    Parameters
    ----------
    task : Task
    covariates : DataFrame of shape (n_bags, n_covariates)
    scores : ndarray of shape (n_bags, n_outputs) or None
        The method's out-of-fold scores. With None this is a model of the covariates alone.
    y, weights, groups : ndarray of shape (n_bags,)
        The outcomes, the sample weights, and the groups if there are any.
    objective : str or None
        The metric for which the threshold between classes is chosen. With None, each class is
        predicted about as often as by the scores.

    Attributes
    ----------
    is_used : bool
        Whether the covariates clearly lower the cross-validated loss, or there are no scores.
    weight, intercepts, slopes
        The coefficient of the standardised score, the intercepts, and the coefficients of the
        covariates' columns.
    columns : CovariateColumns
        The encoding of the covariates.
    scale : ScoreScale
        The standardisation of the scores.
    centre, unit : float
        The shift and the factor from the model's outputs to the units of y.
    thresholds : ndarray or float
        The decision thresholds in log odds, which are already subtracted from the intercepts.
    """

    thresholds: Floats | float = 0.0

    def __init__(
        self,
        task: Task,
        covariates: pd.DataFrame,
        scores: Floats | None,
        y: NDArray[Any],
        weights: Floats,
        groups: NDArray[Any] | None,
        objective: Objective | None,
    ) -> None:
        y, self.centre, self.unit = task.standardised(y)
        inputs = np.zeros((len(y), task.n_outputs(y))) if scores is None else scores
        self.columns = CovariateColumns(covariates)
        self.scale = ScoreScale(inputs, task.has_classes)
        design = self.columns(covariates)
        problem = _ElasticNet(task, design, self.scale(inputs), y, weights, self.columns.costs)
        best, helps = problem.best_penalty(round_robin_folds(groups, y, _N_FOLDS, 0))
        self.is_used = helps or scores is None
        # Where only the order counts, any slope beats none, so take the first fit that has one.
        n_steps = len(_PENALTIES) if scores is None and task.is_relative else best + 1
        fits = [problem.split_solution(solution) for solution in problem.path(n_steps)[best:]]
        self.weight, self.intercepts, self.slopes = max(fits, key=lambda fit: fit[2].any())
        if task.has_classes:
            outputs = self._linear_outputs(covariates, inputs)
            self.thresholds = _decision_thresholds(objective, outputs, inputs, y, weights)
            self.intercepts -= self.thresholds

    def scores(self, covariates: pd.DataFrame | None, scores: Floats) -> Floats:
        """Return combined scores in the shape of `scores`. Absent covariates count as average."""
        outputs = self._linear_outputs(covariates, scores.reshape(len(scores), -1))
        combined = self.centre + self.unit * outputs
        return combined[:, 0] if combined.shape[1] == 1 else combined

    def _linear_outputs(self, covariates: pd.DataFrame | None, scores: Floats) -> Floats:
        effect = 0 if covariates is None else self.columns(covariates) @ self.slopes
        return self.weight * self.scale(scores) + self.intercepts + effect


class CovariateColumns:
    """The encoding of covariates as the columns of a design matrix, which a call returns.

    First come the standardised numbers and the indicators of the categories. Then comes each
    number's absolute distance from its mean, which lets its effect have a kink there.

    A column with only two values is divided by half its range. Dividing by the standard deviation
    would make a rare category count as much as a common one. An imputed mean is not counted among a
    column's values.

    Attributes
    ----------
    cleaner : Cleaner
        Imputes the covariates, and encodes their categories.
    scales : ndarray of shape (n_encoded,)
        What each encoded column is divided by; infinite if it is constant.
    is_bent : ndarray of shape (n_encoded,)
        Whether a column has enough distinct values for a kink.
    distances : ndarray of shape (n_encoded,)
        The mean absolute standardised value, which centres the column of a kink.
    costs : ndarray of shape (n_columns,)
        The relative penalty of each column.
    """

    def __init__(self, covariates: pd.DataFrame) -> None:
        rows = as_singleton_bags(covariates)
        self.cleaner = Cleaner(rows, "capped")  # extreme outliers are capped
        values, means = self.cleaner.clean(rows).instances, self.cleaner.means
        n_values = np.array([len({*x} - {mean}) for x, mean in zip(values.T, means, strict=True)])
        scales = np.where(n_values > 2, values.std(axis=0), np.ptp(values, axis=0) / 2)
        self.scales, self.is_bent = np.where(scales > 0, scales, np.inf), n_values > 3
        self.distances = np.abs((values - means) / self.scales).mean(axis=0)
        self.costs = np.repeat([1, _KINK_PENALTY], [len(n_values), self.is_bent.sum()])

    def __call__(self, covariates: pd.DataFrame) -> Floats:
        values = self.cleaner.clean(as_singleton_bags(covariates)).instances
        z = (values - self.cleaner.means) / self.scales
        return np.hstack([z, 2 * (np.abs(z) - self.distances)[:, self.is_bent]])


class ScoreScale:
    """The standardisation of a method's scores, which a call applies.

    A classifier's scores may run into the thousands. So with `squashes`, the scores are first
    divided by `usual`, their median magnitude, and passed through arcsinh.
    """

    def __init__(self, scores: Floats, squashes: bool) -> None:
        self.usual = float(np.median(np.abs(scores)) or 1) if squashes else None
        squashed = self._squashed(scores)
        self.mean, self.deviation = float(squashed.mean()), float(squashed.std()) or 1.0

    def __call__(self, scores: Floats) -> Floats:
        return (self._squashed(scores) - self.mean) / self.deviation

    def _squashed(self, scores: Floats) -> Floats:
        return scores if self.usual is None else np.arcsinh(np.nan_to_num(scores / self.usual))


class _ElasticNet(NamedTuple):
    """The penalised fit of the combined model on some bags.

    `columns` is the design matrix of the covariates, and `costs` the relative penalty of each of
    its columns. A *solution* is one vector: the score's weight, the intercepts, and then the
    positive and the negative parts of the slopes, which makes the L1 penalty smooth.
    """

    task: Task
    columns: Floats
    scores: Floats
    y: NDArray[Any]
    weights: Floats
    costs: NDArray[Any]

    def best_penalty(self, folds: NDArray[Any]) -> tuple[int, bool]:
        """Return the index of the best of `_PENALTIES`, and whether the covariates then help.

        `folds` has each bag's fold. The covariates help if they lower the cross-validated loss by
        more than a standard error, or by more than the score itself does.
        """
        by_fold = []
        for fold in np.unique(folds):
            train, test = self._subset(folds != fold), self._subset(folds == fold)
            by_fold.append([test._loss(solution)[0] for solution in train.path(len(_PENALTIES))])
        losses = np.array(by_fold)
        best = 1 + int(losses[:, 1:].mean(axis=0).argmin())
        gains = losses[:, 0] - losses[:, best]
        null_model = self._replace(scores=0 * self.scores)
        score_gain = null_model._loss(null_model.path(1)[0])[0] - losses[:, 0].mean()
        return best, bool(gains.mean() > np.clip(score_gain, 0, gains.std() / np.sqrt(len(gains))))

    def path(self, n_steps: int) -> list[Floats]:
        """Return the solutions at the first `n_steps` penalties, each started from the last."""
        start = np.r_[1, np.zeros(self.scores.shape[1] * (1 + 2 * len(self.costs)))]
        solutions = [self._solve(start, np.inf)]
        std_error = np.sqrt(np.mean(self._loss(solutions[0])[1] ** 2) / len(self.y))
        for penalty in _PENALTIES[1:n_steps]:
            solutions.append(self._solve(solutions[-1], penalty * std_error))
        return solutions

    def split_solution(self, solution: Floats) -> tuple[float, Floats, Floats]:
        """Return the score's weight, the intercepts, and slopes of shape (n_columns, n_outputs)."""
        n_outputs = self.scores.shape[1]
        positive, negative = solution[1 + n_outputs :].reshape(2, -1, n_outputs)
        return float(solution[0]), solution[1 : 1 + n_outputs], positive - negative

    def _subset(self, mask: NDArray[np.bool_]) -> "_ElasticNet":
        names = ("columns", "scores", "y", "weights")
        return self._replace(**{name: getattr(self, name)[mask] for name in names})

    def _loss(self, solution: Floats) -> tuple[float, Floats]:
        """Return the unpenalised loss of a solution, and the gradient of each bag's loss."""
        weight, intercepts, slopes = self.split_solution(solution)
        outputs = weight * self.scores + intercepts + self.columns @ slopes
        return self.task.loss(self.y, outputs, self.weights / self.weights.sum())

    def _solve(self, start: Floats, penalty: float) -> Floats:
        """Return the solution at this penalty. An infinite one holds every slope at 0.

        The score's weight and the intercepts get a tiny ridge penalty, just enough to keep them
        finite when the classes are separable.
        """
        n_outputs, weights = self.scores.shape[1], self.weights / self.weights.sum()
        max_slope, penalty = (0, 0) if np.isinf(penalty) else (None, penalty)
        costs = np.tile(np.repeat(self.costs, n_outputs), 2)
        lasso = np.r_[np.zeros(1 + n_outputs), penalty * costs]
        ridge = np.r_[np.full(1 + n_outputs, 0.01 / len(weights)), np.full(len(costs), penalty / 2)]

        def objective(solution: Floats) -> tuple[float, Floats]:
            loss, output_gradient = self._loss(solution)
            weighted = weights[:, None] * output_gradient
            by_column = (self.columns.T @ weighted).ravel()
            by_score = np.sum(weighted * self.scores)
            gradient = np.concatenate([[by_score], weighted.sum(axis=0), by_column, -by_column])
            cost = (lasso + ridge * solution / 2) @ solution
            return loss + cost, gradient + lasso + ridge * solution

        bounds: list[Any] = [(_MIN_SCORE_WEIGHT, None), *[(None, None)] * n_outputs]
        bounds += [(0, max_slope)] * len(costs)
        return minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x


def _decision_thresholds(
    objective: Objective | None, outputs: Floats, method_scores: Floats, y: Any, weights: Floats
) -> Floats:
    """Return what to subtract from the combined model's `outputs`, to put the threshold at 0.

    Without an objective, the offset is chosen so that each class is predicted about as often as by
    the method's scores. That offset is the log priors times a factor: 0 gives the best accuracy,
    and 1 the best balanced accuracy.
    """
    if objective is not None and outputs.shape[1] == 1:
        return best_thresholds(objective, outputs, y, weights)
    log_priors = np.log(np.bincount(y, weights) / weights.sum())
    balanced = np.diff(log_priors) if outputs.shape[1] == 1 else log_priors
    if objective is not None:
        return 0 * balanced if objective == "accuracy" else balanced

    def class_counts(scores: Floats) -> NDArray[Any]:
        codes = predicted_codes(scores[:, 0] if scores.shape[1] == 1 else scores)  # class indices
        return np.bincount(codes, weights, len(log_priors))

    counts = np.array([class_counts(outputs - balance * balanced) for balance in _BALANCES])
    mismatch = np.abs(counts - class_counts(method_scores)).sum(axis=1)
    return _BALANCES[np.argmin(mismatch)] * balanced
