"""SciPy's solver of linear programmes, as the methods that need one use it."""

from typing import Any

from scipy.optimize import OptimizeResult, linprog

from miltool.core.bags import Floats
from miltool.core.errors import DataError


def solved(prices: Floats, **constraints: Any) -> OptimizeResult:
    # The simplex method is faster, but now and then gives up on a kernel's near-equal columns.
    for method in ("highs-ds", "highs-ipm"):
        options = {"presolve": method == "highs-ipm"}
        if (result := linprog(prices, method=method, options=options, **constraints)).success:
            return result
    raise DataError(f"the linear programme has no solution; try another C. {result.message}")
