"""Cross-validated ridge regression on kernels between bags, for `auto`, the default method.

A `Similarities` object compares each bag with some prototypes in one or more ways, such as several
kernels. Each way is a view: a matrix X of shape (n_bags, n_prototypes), with a `basis` such that
`X @ basis` are the coordinates to regress on. X arrives in chunks of bags and is never held whole.
One pass over the chunks accumulates cross-products, and a second computes the out-of-fold scores.

Those scores do not include the mean of the training labels. Leaving out a bag with a high label
lowers that mean, which would make a model look worse than it is. *Prototypes* are what bags are
compared with, chosen from the training data. A `RidgeMember` is a fitted model of one view, which
holds the coefficients of the coordinates and an intercept.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.embeddings.similarities import ComparisonPasses, Similarities
from miltool.methods.ensemble.auto.members import RidgeMember

_PENALTIES = np.logspace(-3, 1, 9)  # as multiples of the coordinates' total variance


def fit_ridges(
    passes: ComparisonPasses, bases: list[Floats], y: Floats, weights: Floats, fold_ids: Ints | None
) -> dict[RidgeMember, Floats]:
    """Fit a ridge model on each view; return each model's out-of-fold scores, shaped as y.

    Each call of `passes` iterates over the chunks, and yields a list with each view's rows. y has
    shape (n_bags,) or (n_bags, n_targets), and each target gets the penalty with the lowest
    out-of-fold squared error. `fold_ids` gives each bag's fold. None means leave-one-out, which has
    a closed form.
    """
    Y = (y - np.average(y, axis=0, weights=weights)).reshape(len(y), -1)
    solvers = [_TwoPassRidgeCV(basis, Y, weights, fold_ids) for basis in bases]
    for process_chunk in (_TwoPassRidgeCV.accumulate, _TwoPassRidgeCV.score_out_of_fold):
        chunk = slice(0, 0)
        for views in passes():
            chunk = slice(chunk.stop, chunk.stop + len(views[0]))
            for solver, X in zip(solvers, views, strict=True):
                process_chunk(solver, chunk, X)
    return dict(solver.best_fit(y.shape) for solver in solvers)


def ridge_scores(similarities: Similarities, bags: Bags, ridges: Iterator[RidgeMember]) -> Floats:
    """Return the bags' scores, with one entry on the last axis for each view of `similarities`.

    It takes the next model from `ridges` for each view, and leaves the others for the next call.
    `iter_comparisons` yields the views of each chunk of bags.
    """
    models, chunk_scores = list(zip(similarities.bases(), ridges, strict=False)), []
    for views in similarities.iter_comparisons(bags):
        scores = [ridge.scores(X, basis) for X, (basis, ridge) in zip(views, models, strict=True)]
        chunk_scores.append(np.stack(scores, axis=-1))
    return np.concatenate(chunk_scores)


class _RidgePath:
    """The ridge solutions at all of `_PENALTIES`, from one eigendecomposition.

    `products` is Zᵀ·diag(weights)·Z for the matrix Z with the columns (1, X, Y). `variance` is the
    unit of the penalties, and by default the total variance of the coordinates `X @ basis`.

    Attributes
    ----------
    basis_coefs : ndarray of shape (n_coordinates, n_penalties, n_targets)
        The coefficients of the coordinates.
    coefs : ndarray of shape (n_prototypes, n_penalties, n_targets)
        The same solutions, as coefficients of the columns of X.
    """

    def __init__(self, products: Floats, basis: Floats, variance: float | None = None) -> None:
        self.total_weight, n_columns = products[0, 0], len(basis)
        means = products[0, 1:] / self.total_weight
        self.X_mean = means[:n_columns]
        scatter = products[1 : 1 + n_columns, 1:] - self.total_weight * np.outer(self.X_mean, means)
        eigvals, eigvecs = np.linalg.eigh(basis.T @ scatter[:, :n_columns] @ basis)
        self.variance = eigvals.sum() / self.total_weight if variance is None else variance
        penalty_unit = self.variance if self.variance > 1e-18 else np.inf  # constant X: no slope
        self.rotation = basis @ eigvecs  # from the columns of X to the principal axes
        self.inverse_eigvals = 1 / (eigvals.clip(min=0)[:, None] + penalty_unit * _PENALTIES)
        rotated_XtY = (self.rotation.T @ scatter[:, n_columns:])[:, None]
        self.basis_coefs = np.tensordot(eigvecs, self.inverse_eigvals[..., None] * rotated_XtY, 1)
        self.coefs = np.tensordot(basis, self.basis_coefs, 1)

    def scores(self, X: Floats) -> Floats:
        """Return the predictions less the mean of Y, of shape (n_rows, n_penalties, n_targets)."""
        return np.tensordot(X - self.X_mean, self.coefs, 1)

    def leverages(self, X: Floats) -> Floats:
        """Return the hat matrix's diagonal for rows of weight 1, of shape (n_rows, n_penalties).

        With many more bags than columns the leverages are small, and single precision will do.
        """
        dtype = np.float32 if self.total_weight > 5 * len(self.X_mean) else float
        rotated = (X - self.X_mean).astype(dtype) @ self.rotation.astype(dtype)
        return np.square(rotated) @ self.inverse_eigvals + 1 / self.total_weight


class _TwoPassRidgeCV:
    """The cross-validation of ridge regression on one view, for centred targets Y.

    Call `accumulate` on every chunk in order, then `score_out_of_fold` on every chunk in order,
    then `best_fit`. A `chunk` is the slice of all the bags that the rows X belong to.
    """

    def __init__(self, basis: Floats, Y: Floats, weights: Floats, fold_ids: Ints | None) -> None:
        self.basis, self.Y, self.weights, self.fold_ids = basis, Y, weights, fold_ids
        self.fold_products: dict[int, Any] = {}
        self.out_of_fold = np.empty((len(Y), len(_PENALTIES), Y.shape[1]))

    def accumulate(self, chunk: slice, X: Floats) -> None:
        """Add the weighted cross-products of (1, X, Y) to the totals of the rows' folds."""
        if chunk.start == 0:
            self.origin = X[0].astype(float)  # subtracting any one row keeps the products small
        Z = np.column_stack([np.ones(len(X)), X, self.Y[chunk]])
        Z[:, 1 : 1 + len(self.origin)] -= self.origin
        Z *= np.sqrt(self.weights[chunk, None])
        for fold, rows in self._rows_by_fold(chunk):
            Z_fold = Z[rows]
            self.fold_products[fold] = self.fold_products.get(fold, 0) + Z_fold.T @ Z_fold

    def score_out_of_fold(self, chunk: slice, X: Floats) -> None:
        """Store each row's scores at every penalty, from the fit without it or its fold."""
        if chunk.start == 0:
            self._solve()
        X, Y, weights = X - self.origin, self.Y[chunk, None], self.weights[chunk]
        if self.fold_ids is None:
            leverages = weights[:, None] * self.path.leverages(X)
            loo_residuals = (Y - self.path.scores(X)) / (1 - leverages)[..., None]
            # This is Y less the mean of the other bags' Y, since the mean of all is 0.
            Y_loo_centred = Y / (1 - weights / self.path.total_weight)[:, None, None]
            self.out_of_fold[chunk] = Y_loo_centred - loo_residuals
        else:
            for fold, rows in self._rows_by_fold(chunk):
                self.out_of_fold[chunk][rows] = self.path_without[fold].scores(X[rows])

    def best_fit(self, y_shape: tuple[int, ...]) -> tuple[RidgeMember, Floats]:
        """Return the model with each target's best penalty, and its out-of-fold scores."""
        errors = np.tensordot(self.weights, (self.out_of_fold - self.Y[:, None]) ** 2, 1)
        best = np.s_[:, errors.argmin(axis=0), np.arange(errors.shape[1])]
        coefficients = self.path.basis_coefs[best].reshape(-1, *y_shape[1:])
        intercept = -(self.origin + self.path.X_mean) @ self.basis @ coefficients
        return RidgeMember(coefficients, intercept), self.out_of_fold[best].reshape(y_shape)

    def _solve(self) -> None:
        """Compute the path of all the bags and, if there are folds, the path without each fold."""
        total: Any = sum(self.fold_products.values())
        self.path, self.path_without = _RidgePath(total, self.basis), {}
        if self.fold_ids is not None:
            for k, products in self.fold_products.items():
                self.path_without[k] = _RidgePath(total - products, self.basis, self.path.variance)

    def _rows_by_fold(self, chunk: slice) -> list[tuple[int, Any]]:
        """Return each fold in the chunk with an index of its rows; for leave-one-out, one fold."""
        if self.fold_ids is None:
            return [(0, slice(None))]
        return [(fold, self.fold_ids[chunk] == fold) for fold in np.unique(self.fold_ids[chunk])]
