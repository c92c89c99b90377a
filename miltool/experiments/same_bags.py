"""Which data sets of a run are on the same bags, as variants of one set and its outcomes are."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from miltool.datasets.dataset import Dataset
from miltool.experiments.problems import Problem

_NEARLY_ALL = 0.9
_MOST = 0.75  # Fox and Tiger draw their negative bags from one pool, and share 57% of all
_LONGEST_PERIOD = 20
_RUNNING_NUMBER = re.compile(r"\D*\d{1,5}")


def mark_same_bags(problems: Sequence[Problem]) -> None:
    """Each record gets the name of the first data set that it is tied to, perhaps its own."""
    tables = [_bags_of(problem) for problem in problems] if len(problems) > 1 else []
    firsts = list(range(len(problems)))
    for at, problem in enumerate(problems):
        for earlier in range(at):
            is_twin = problem.record.bags_sha256 == problems[earlier].record.bags_sha256
            if firsts[at] != firsts[earlier] and _agree(tables[at], tables[earlier], is_twin):
                kept, gone = sorted((firsts[at], firsts[earlier]))
                firsts = [kept if first == gone else first for first in firsts]
    for problem, first in zip(problems, firsts, strict=True):
        problem.record.same_bags_as = problems[first].record.name


def _bags_of(problem: Problem) -> pd.DataFrame:
    """A row for each training and test bag, by its id."""
    parts = [problem.data, problem.tested] if problem.record.held_out else [problem.data]
    table = pd.concat(map(_described, parts))
    return table[~table.index.duplicated()]


def _described(data: Dataset) -> pd.DataFrame:
    outcome = next(iter(data._task.columns(data.y).values()))
    firsts = [hash(bag[0].tobytes()) for bag in data.bags]
    return pd.DataFrame({"outcome": outcome, "size": data.bags.sizes, "first": firsts}, data.ids)


def _agree(one: pd.DataFrame, other: pd.DataFrame, is_twin: bool) -> bool:
    """Unrelated data sets often number their bags alike, so such ids alone tell nothing. Twins have
    the same ids and outcomes."""
    fewer = min(len(one), len(other))
    contents = (set(zip(table["size"], table["first"], strict=True)) for table in (one, other))
    if len(set.intersection(*contents)) >= _MOST * fewer:
        return True
    ids = one.index[one.index.isin(other.index)]
    if len(ids) < fewer / 2:
        return False
    if not all(map(_RUNNING_NUMBER.fullmatch, ids)):
        return True
    one, other = one.loc[ids], other.loc[ids]
    if is_twin and not _are_unrelated(one["size"].to_numpy(), other["size"].to_numpy()):
        return True
    return any(_cannot_be_chance(one[name].to_numpy(), other[name].to_numpy()) for name in one)


def _are_unrelated(sizes: Any, others: Any) -> bool:
    """As those of two draws of generated bags are."""
    if not (np.ptp(sizes) and np.ptp(others)):
        return False
    return bool(np.corrcoef(sizes, others)[0, 1] < min(4 / np.sqrt(len(sizes)), _NEARLY_ALL))


def _cannot_be_chance(one: Any, other: Any) -> bool:
    """Whether the values agree, though they are neither listed kind by kind nor taken in turn."""
    kinds, counts = np.unique(one, return_counts=True)
    is_listed = len(kinds) < len(one) / 2 and np.count_nonzero(one[1:] != one[:-1]) < len(kinds)
    periods = range(1, min(_LONGEST_PERIOD, len(one) // 2) + 1)
    if is_listed or any(np.array_equal(one[step:], one[:-step]) for step in periods):
        return False
    by_chance = np.square(counts / len(one)).sum()
    return bool(np.mean(one == other) - by_chance >= _NEARLY_ALL * (1 - by_chance))
