"""A call of SciPy's `linprog` that falls back on a second algorithm."""

from typing import Any

from scipy.optimize import OptimizeResult, linprog

from miltool.core.bags import Floats
from miltool.core.errors import DataError


def solve_lp(objective: Floats, **constraints: Any) -> OptimizeResult:
    """Minimise objective·x under `linprog`'s constraints, or raise DataError if that fails.

    The simplex method is tried first, as it is faster. Now and then it gives up on a kernel's
    nearly equal columns, and the interior-point method takes over. The C in the error message is
    the slack penalty of the calling method.
    """
    for method in ("highs-ds", "highs-ipm"):
        options = {"presolve": method == "highs-ipm"}
        result = linprog(objective, method=method, options=options, **constraints)
        if result.success:
            return result
    raise DataError(f"the linear programme has no solution; try another C. {result.message}")
