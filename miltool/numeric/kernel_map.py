"""The empirical kernel map, which describes a row by its kernel values with reference points."""

from typing import Any, Literal

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError
from miltool.numeric.pairwise import gaussian_blocks

Kernel = Literal["rbf", "linear"]

MAX_KERNEL_CELLS = 2**26  # entries of a kernel matrix, which take 512 MiB


def check_matrix_size(n_rows: int, n_columns: int) -> None:
    """Raise DataError if a kernel matrix of this shape would take too much memory."""
    if n_rows * n_columns > MAX_KERNEL_CELLS:
        raise DataError(
            f"this method would need a matrix of {n_rows:,} by {n_columns:,}, which is too large. "
            "The methods mind, set_kernel and statistics scale."
        )


def nystroem_projection(gram: Floats) -> Floats:
    """Return the Nyström projection, which turns kernel values with prototypes into coordinates.

    The prototypes are the reference points, and `gram` is their kernel matrix. The result has shape
    (n_prototypes, n_components). Directions without a clearly positive eigenvalue are dropped.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    kept = eigenvalues > max(1e-8 * eigenvalues[-1], 1e-12)  # the others are rounding noise
    if not kept.any():
        return np.zeros((len(gram), 1))
    return eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])


class KernelMap:
    """A Gaussian ("rbf") or linear kernel between any rows and a fixed set of points.

    `points` has shape (n_points, n_features). The Gaussian kernel is exp(−γ·distance²), and γ is by
    default 1 over the number of features.
    """

    def __init__(self, kernel: Kernel, gamma: float | None, points: Floats) -> None:
        self.kernel = kernel
        self.gamma = gamma or 1 / points.shape[1]
        self.points = points

    def matrix(self, rows: Floats) -> Floats:
        """Return the kernel values, of shape (n_rows, n_points), or raise if they are too many."""
        check_matrix_size(len(rows), len(self.points))
        if self.kernel == "linear":
            return rows @ self.points.T
        matrix, start = np.empty((len(rows), len(self.points))), 0
        for block in gaussian_blocks(rows, self.points, self.gamma):  # the matrix, in runs of rows
            matrix[start : start + len(block)] = block
            start += len(block)
        return matrix

    def weighted_sum(self, rows: Floats, coefficients: Floats, dtype: Any = float) -> Floats:
        """Return `matrix(rows) @ coefficients` without the matrix, so for any number of rows.

        A Gaussian kernel is computed in the precision `dtype`.
        """
        if self.kernel == "linear":
            return rows @ (coefficients @ self.points)
        sums, start = np.empty((len(rows), *coefficients.shape[1:]), dtype), 0
        points, coefficients = self.points.astype(dtype), coefficients.astype(dtype)
        for block in gaussian_blocks(rows, points, self.gamma):
            np.matmul(block, coefficients, out=sums[start : start + len(block)])
            start += len(block)
        return sums
