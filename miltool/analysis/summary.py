"""Summarises a run on a single data set as methods by metrics, with confidence intervals."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from miltool.analysis.fold_statistics import fold_intervals, stored_intervals
from miltool.analysis.table import ScoreTable, round_half_up
from miltool.experiments.results import RunResults
from miltool.models.intervals import Interval


def has_single_dataset(results: RunResults | None) -> bool:
    """Return whether these are the results of a run on exactly one data set."""
    return results is not None and len(results.run.datasets) == 1


def summary_frame(tables: Sequence[ScoreTable]) -> pd.DataFrame:
    """Return the rows of `summary.csv`, from a table of one data set for each metric.

    The columns are method, metric, value, and the low and high of its 95% interval, which are NaN
    if there is none. The numbers are rounded as they are printed.
    """
    rows = defaultdict(list)  # by method, so that each method's rows stay together
    for table in tables:
        intervals, (dataset,) = fold_intervals(table) | stored_intervals(table), table.values
        for method, value in table.values[dataset].items():
            _, low, high = intervals.get((method, dataset), [np.nan] * 3)
            low, high = round_half_up(np.array([low, high]), table.decimals)
            rows[method].append((method, table.metric, value, low, high))
    return pd.DataFrame(chain(*rows.values()), columns=["method", "metric", *Interval._fields])
