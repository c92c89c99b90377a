"""A run on one data set, as methods by metrics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from miltool.analysis.resampled import fold_intervals, held_out_intervals
from miltool.analysis.table import ScoreTable, rounded
from miltool.experiments.results import RunResults


def is_alone(results: RunResults | None) -> bool:
    """Whether this is a run on one data set."""
    return results is not None and len(results.run.datasets) == 1


def summary_of(tables: Sequence[ScoreTable]) -> pd.DataFrame:
    """From each metric's table, a row for each method and metric, rounded as it is printed."""
    rows = []
    for table in tables:
        intervals, dataset = (
            fold_intervals(table) | held_out_intervals(table),
            table.values.columns[0],
        )
        for method, value in table.values[dataset].items():
            _, *ends = intervals.get((method, dataset), [np.nan] * 3)
            rows.append((method, table.metric, value, *rounded(np.array(ends), table.decimals)))
    summary = pd.DataFrame(rows, columns=["method", "metric", "value", "low", "high"])
    return summary.iloc[np.argsort(pd.factorize(summary["method"])[0], kind="stable")].reset_index(
        drop=True
    )
