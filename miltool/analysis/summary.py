"""A run on one data set, as methods by metrics."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from miltool.analysis.resampled import fold_intervals, held_out_intervals
from miltool.analysis.table import ScoreTable, rounded
from miltool.experiments.results import RunResults
from miltool.models.intervals import Interval


def is_alone(results: RunResults | None) -> bool:
    """Whether this is a run on one data set."""
    return results is not None and len(results.run.datasets) == 1


def summary_of(tables: Sequence[ScoreTable]) -> pd.DataFrame:
    """From each metric's table, a row for each method and metric, rounded as it is printed."""
    by_method = defaultdict(list)
    for table in tables:
        intervals, (dataset,) = fold_intervals(table) | held_out_intervals(table), table.values
        for method, value in table.values[dataset].items():
            ends = np.array(intervals.get((method, dataset), [np.nan] * 3)[1:])
            by_method[method].append((method, table.metric, value, *rounded(ends, table.decimals)))
    return pd.DataFrame(chain(*by_method.values()), columns=["method", "metric", *Interval._fields])
