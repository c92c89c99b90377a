"""Ridge regression on each of a comparer's views, in two passes that keep no view whole.

Held-out scores leave out the mean of the training labels: it moves against the label of a held-out
bag, and would make a member look worse than it is.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.embeddings.similarities import Passes, Similarities
from miltool.methods.ensemble.auto.members import RidgeMember

_PENALTIES = np.logspace(-3, 1, 9)


def fit_ridges(
    passes: Passes, bases: list[Floats], y: Floats, weights: Floats, folds: Ints | None
) -> dict[RidgeMember, Floats]:
    """Each with the penalty that is best on held-out bags, and its scores of those, shaped as y.

    Without `folds` one bag is held out at a time, which has a closed form.
    """
    targets = (y - np.average(y, axis=0, weights=weights)).reshape(len(y), -1)
    fits = [_Fit(basis, targets, weights, folds) for basis in bases]
    for step in (_Fit.add, _Fit.hold_out):
        for some, comparisons in _numbered(passes):
            for fit, rows in zip(fits, comparisons, strict=True):
                step(fit, some, rows)
    return dict(fit.best(y.shape) for fit in fits)


def ridge_scores(comparer: Similarities, bags: Bags, ridges: Iterator[RidgeMember]) -> Floats:
    """Along the last axis, those of the next ridges: one for each of the comparer's views."""
    own = list(zip(comparer.bases(), ridges, strict=False))
    parts = (
        [ridge.scores(rows, basis) for rows, (basis, ridge) in zip(some, own, strict=True)]
        for some in comparer.compared(bags)
    )
    return np.concatenate([np.stack(part, axis=-1) for part in parts])


def _numbered(passes: Passes) -> Iterator[tuple[slice, list[Floats]]]:
    done = 0
    for comparisons in passes():
        yield slice(done, done := done + len(comparisons[0])), comparisons


class _Path:
    """The fit at every penalty, from the weighted products of (1, comparison, targets)."""

    def __init__(self, products: Floats, basis: Floats, variance: float | None = None) -> None:
        self.mass, width = products[0, 0], len(basis)
        means = products[0, 1:] / self.mass
        centred = products[1 : 1 + width, 1:] - self.mass * np.outer(means[:width], means)
        values, vectors = np.linalg.eigh(basis.T @ centred[:, :width] @ basis)
        self.variance = values.sum() / self.mass if variance is None else variance
        unit = self.variance if self.variance > 1e-18 else np.inf
        self.centre, self.rotation = means[:width], basis @ vectors
        self.inverses = 1 / (values.clip(min=0)[:, None] + unit * _PENALTIES)
        pulls = self.inverses[..., None] * (self.rotation.T @ centred[:, width:])[:, None]
        self.in_view = np.tensordot(vectors, pulls, 1)  # the coefficients of the view's coordinates
        self.coefficients = np.tensordot(basis, self.in_view, 1)

    def scores(self, rows: Floats) -> Floats:
        """Shape (n_rows, n_penalties, n_targets)."""
        return np.tensordot(rows - self.centre, self.coefficients, 1)

    def leverages(self, rows: Floats) -> Floats:
        """Shape (n_rows, n_penalties), for a weight of 1."""
        dtype = np.float32 if self.mass > 5 * len(self.centre) else float  # then they are small
        rotated = (rows - self.centre).astype(dtype) @ self.rotation.astype(dtype)
        return np.square(rotated) @ self.inverses + 1 / self.mass


class _Fit:
    """It must `add` all the bags, and then `hold_out` all."""

    def __init__(self, basis: Floats, targets: Floats, weights: Floats, folds: Ints | None) -> None:
        self.basis, self.targets, self.weights, self.folds = basis, targets, weights, folds
        self.products: dict[int, Any] = {}  # by fold
        self.held_out = np.empty((len(targets), len(_PENALTIES), targets.shape[1]))

    def add(self, some: slice, rows: Floats) -> None:
        if some.start == 0:
            self.origin = rows[0].astype(float)  # keeps the products small
        terms = np.column_stack([np.ones(len(rows)), rows, self.targets[some]])
        terms[:, 1 : 1 + len(self.origin)] -= self.origin
        terms *= np.sqrt(self.weights[some, None])
        for fold, own in self._by_fold(some):
            self.products[fold] = self.products.get(fold, 0) + (part := terms[own]).T @ part

    def hold_out(self, some: slice, rows: Floats) -> None:
        if some.start == 0:
            self._solve()
        rows, targets, weights = rows - self.origin, self.targets[some, None], self.weights[some]
        if self.folds is None:
            kept = 1 - weights[:, None] * self.whole.leverages(rows)
            misses = (targets - self.whole.scores(rows)) / kept[..., None]
            self.held_out[some] = targets / (1 - weights / self.whole.mass)[:, None, None] - misses
        else:
            for fold, own in self._by_fold(some):
                self.held_out[some][own] = self.without[fold].scores(rows[own])

    def best(self, shape: tuple[int, ...]) -> tuple[RidgeMember, Floats]:
        errors = np.tensordot(self.weights, (self.held_out - self.targets[:, None]) ** 2, 1)
        chosen = np.s_[:, errors.argmin(axis=0), np.arange(errors.shape[1])]
        coefficients = self.whole.in_view[chosen].reshape(-1, *shape[1:])
        intercept = -(self.origin + self.whole.centre) @ self.basis @ coefficients
        return RidgeMember(coefficients, intercept), self.held_out[chosen].reshape(shape)

    def _solve(self) -> None:
        total: Any = sum(self.products.values())
        self.whole = _Path(total, self.basis)
        self.without = {
            fold: _Path(total - own, self.basis, self.whole.variance)
            for fold, own in (() if self.folds is None else self.products.items())
        }

    def _by_fold(self, some: slice) -> list[tuple[int, Any]]:
        if self.folds is None:
            return [(0, slice(None))]
        return [(fold, self.folds[some] == fold) for fold in np.unique(self.folds[some])]
