"""A linear model with a ridge penalty on a table of standardised columns, for any task.

It is logistic regression for classes (multinomial for more than two), least squares for a target,
and Cox regression for survival. `task.loss` gives the weighted mean loss of a model's *outputs*, of
shape (n_rows, n_outputs), and the gradient of each row's unweighted loss.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from miltool.core.bags import Floats, Ints
from miltool.core.folds import round_robin_folds
from miltool.core.tasks import SURVIVAL, Task
from miltool.learners.cox import Cox
from miltool.numeric.scaling import Standardiser

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 10_000  # once this many rows are tested, further folds add little
_WEAKEST_PENALTY = 1e-3  # times the total variance of the rows
_PENALTY_STEP = 10**0.5  # the ratio of one penalty to the next
_PATIENCE = 4  # how many weaker penalties are tried after the best so far


class LinearModel:
    """A penalised linear model of the rows X, which is fitted as it is constructed.

    The negative log likelihood, or half the sum of squared errors, is raised by alpha / 2 times the
    sum of the squared coefficients of the standardised columns. Without an `alpha`, five folds
    that keep the `groups` whole choose the one with the least held-out loss. For classes, y holds
    codes from 0.

    Attributes
    ----------
    centre : ndarray of shape (n_columns,)
        The weighted mean of the training rows.
    coef : ndarray of shape (n_columns,) or (n_columns, n_classes)
        The effect of one unit of each column, which is 0 if the column was constant.
    intercept : ndarray of shape () or (n_classes,)
        The score of `centre`.
    alpha : float
        The penalty that was used.
    """

    def __init__(
        self,
        task: Task,
        X: Floats,
        y: NDArray[Any],
        weights: Floats,
        groups: NDArray[Any] | None = None,
        alpha: float | None = None,
    ) -> None:
        self.centre = np.average(X, axis=0, weights=weights)
        if task is SURVIVAL:
            cox = Cox(alpha).fit(X, y, weights, groups)
            self.coef, self.intercept, self.alpha = cox.coef_, np.zeros(()), cox.alpha_
            return
        scaler, factors = Standardiser(X), np.zeros(X.shape[1])
        factors[scaler.columns] = 1 / scaler.deviations  # `columns` are those that vary
        rows = X - self.centre
        rows *= factors
        axes = _principal_axes(rows)
        y, y_centre, y_unit = task.standardised(y)
        problem = _Problem(task, rows @ axes, y)
        if alpha is None:
            alpha = problem.best_penalty(weights, round_robin_folds(groups, y, _N_FOLDS))
        (solution,) = problem.path(weights, np.array([alpha]), tol=1e-14)
        solution = y_unit * (solution[:, 0] if solution.shape[1] == 1 else solution)
        self.coef = (factors * (axes @ solution[1:]).T).T
        self.intercept, self.alpha = np.asarray(y_centre + solution[0]), alpha

    def scores(self, X: Floats) -> Floats:
        """Return each row's log odds, logits of several classes, target or log hazard ratio."""
        # Equal rows must tie, so this is no matrix product, whose rounding depends on position.
        return np.einsum("ij,j...->i...", X - self.centre, self.coef) + self.intercept


class _Problem:
    """The fit on uncorrelated, centred columns, for classes or for a standardised target.

    A *solution* has the shape (1 + n_columns, n_outputs), with the intercepts in its first row. A
    fold's test rows are left out by a weight of 0, so that no fold copies the table.
    """

    def __init__(self, task: Task, rows: Floats, y: NDArray[Any]) -> None:
        self.task, self.rows, self.y, self.n_outputs = task, rows, y, task.n_outputs(y)
        self.variances = rows.var(axis=0)

    def best_penalty(self, weights: Floats, folds: Ints) -> float:
        """Return the penalty with the least held-out loss, trying the strongest first.

        The strongest still lets the scores vary by a standard error of the intercept, a priori. The
        rows cannot show that they vary less, and such a model would only echo the majority.
        """
        strongest = max(self._information(weights), 1)
        n_steps = 1 + int(np.log(strongest / _WEAKEST_PENALTY) / np.log(_PENALTY_STEP))
        penalties = strongest * (self.variances.sum() or 1) / _PENALTY_STEP ** np.arange(n_steps)

        def held_out_losses(is_test: NDArray[np.bool_]) -> Iterator[float]:
            for solution in self.path(weights * ~is_test, penalties, tol=1e-6):
                yield self._loss(solution, weights * is_test)[0]

        totals: list[float] = []
        needed = [k for k in np.unique(folds) if np.count_nonzero(folds < k) < _ENOUGH_HELD_OUT]
        by_fold = [held_out_losses(folds == fold) for fold in needed if folds.any()]
        for losses in zip(*by_fold, strict=True):
            totals.append(sum(losses))
            if len(totals) - np.argmin(totals) > _PATIENCE:
                break
        return float(penalties[np.argmin(totals or [0])])

    def path(self, weights: Floats, penalties: Floats, tol: float) -> Iterator[Floats]:
        """Yield the solution at each penalty, each fit starting from the one before.

        The solver works on the solution divided by `scales`, which evens out the curvatures.
        """
        solution = np.zeros((1 + len(self.variances), self.n_outputs))
        if self.task.has_classes:
            log_priors = np.log(self._class_shares(weights))
            solution[0] = np.diff(log_priors) if self.n_outputs == 1 else log_priors
        curvatures = self._information(weights) * np.r_[1, self.variances][:, None]

        def objective(scaled: Floats, scales: Floats, ridge: Floats) -> tuple[float, Floats]:
            trial = scaled.reshape(solution.shape) * scales
            loss, by_row = self._loss(trial, weights)
            gradient = np.vstack([by_row.sum(axis=0), (by_row.T @ self.rows).T]) + ridge * trial
            return loss + float(np.sum(ridge * trial**2)) / 2, (gradient * scales).ravel()

        for penalty in penalties:
            ridge = penalty * (np.arange(len(solution)) > 0)[:, None]  # none on the intercepts
            scales = 1 / np.sqrt(curvatures + ridge)
            start, options = (solution / scales).ravel(), {"ftol": tol, "gtol": 1e-8}
            fit = minimize(objective, start, (scales, ridge), "L-BFGS-B", jac=True, options=options)
            solution = scales * fit.x.reshape(solution.shape)
            yield solution

    def _loss(self, solution: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return the weighted sum of the rows' losses, and its gradient in their outputs."""
        weights = weights if self.task.has_classes else weights / 2  # half the squared errors
        loss, gradient = self.task.loss(self.y, self.rows @ solution[1:] + solution[0], weights)
        return loss, weights[:, None] * gradient

    def _information(self, weights: Floats) -> float:
        """Return the loss's curvature in an intercept, where the columns have no effect."""
        if not self.task.has_classes:
            return float(weights.sum())
        shares = self._class_shares(weights)
        return float(weights.sum() * np.mean(shares * (1 - shares)))

    def _class_shares(self, weights: Floats) -> Floats:
        """Return each class's share of the weight, kept above 0 for a fold that lacks a class."""
        return np.maximum(np.bincount(self.y, weights) / weights.sum(), 1e-9)


def _principal_axes(rows: Floats) -> Floats:
    """Return those principal axes of centred rows that have variance, as (n_columns, n_axes).

    They come from the smaller of the two Gram matrices, so a wide table is as quick as a long one.
    """
    is_wide = len(rows) < rows.shape[1]
    eigvals, eigvecs = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    varies = eigvals > 1e-12 * eigvals[-1]
    if is_wide:
        return rows.T @ (eigvecs[:, varies] / np.sqrt(eigvals[varies]))
    return eigvecs[:, varies]
