"""Describes an instance by its kernel with a set of points."""

from typing import Literal

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError
from miltool.numeric.pairwise import gaussian_blocks

Kernel = Literal["rbf", "linear"]

MAX_KERNEL_CELLS = 2**26  # 512 MiB


def refuse_large_matrix(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_KERNEL_CELLS:
        raise DataError(
            f"this method would need a matrix of {n_rows:,} by {n_columns:,}, which is too large. "
            "The methods mind, set_kernel and statistics scale."
        )


def nystroem(kernel: Floats) -> Floats:
    """From the prototypes' kernel matrix, the one that turns kernel values with them into
    coordinates. Directions without a clearly positive eigenvalue are dropped."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > max(1e-8 * values[-1], 1e-12)
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(kernel), 1))


class KernelMap:
    """The Gaussian kernel's γ is by default 1 over the number of features."""

    def __init__(self, kernel: Kernel, gamma: float | None, points: Floats) -> None:
        self.kernel = kernel
        self.gamma = gamma or 1 / points.shape[1]
        self.points = points

    def matrix(self, rows: Floats) -> Floats:
        """Shape (n_rows, n_points); refused if that is too large to hold."""
        refuse_large_matrix(len(rows), len(self.points))
        if self.kernel == "linear":
            return rows @ self.points.T
        matrix, start = np.empty((len(rows), len(self.points))), 0
        for block in gaussian_blocks(rows, self.points, self.gamma):
            matrix[start : start + len(block)] = block
            start += len(block)
        return matrix

    def combine(self, rows: Floats, coefficients: Floats) -> Floats:
        """`matrix(rows) @ coefficients`, for any number of rows."""
        if self.kernel == "linear":
            return rows @ (coefficients @ self.points)
        combined, start = np.empty((len(rows), *coefficients.shape[1:])), 0
        for block in gaussian_blocks(rows, self.points, self.gamma):
            combined[start : (start := start + len(block))] = block @ coefficients
        return combined
