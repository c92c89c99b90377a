"""Predicts many bags a batch at a time, so that a long prediction can show its progress.

A bag's outputs do not depend on the other bags. The batches depend only on the data, and not on the
clock, so the rounding is the same each time.
"""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from miltool.core import limits
from miltool.core.bags import Bags
from miltool.core.caching import cache_scope, lasting_scope
from miltool.experiments.computing.progress import progress_bar

_Outputs = TypeVar("_Outputs")
_MIN_INSTANCES, _MAX_BATCHES = 5_000, 50  # smaller or more batches would cost time
_QUIET_SECONDS = 2.0  # a shorter prediction shows no bar


def in_batches(
    function: Callable[[Bags], _Outputs], bags: Bags, name: str, is_slow: bool = False
) -> list[_Outputs]:
    """Return what `function` gives for each run of bags, under a progress bar with this name.

    A function that `is_slow` for each instance gets small batches, however few the instances are.
    """
    step = max(1 if is_slow else _MIN_INSTANCES, bags.n_instances // _MAX_BATCHES)
    if bags.is_large:  # a batch is loaded whole
        step = min(step, max(1, limits.CHUNK_CELLS // bags.n_features))
    starts = np.flatnonzero(np.diff(bags.offsets[:-1] // step, prepend=-1)).tolist()
    outputs, start_time = [], time.monotonic()
    with progress_bar(name, unit="bags") as show_progress, lasting_scope():
        for first, last in pairwise([*starts, len(bags)]):
            with cache_scope():  # scores, probabilities and classes share their work
                outputs.append(function(bags if len(starts) == 1 else bags[first:last]))
            if time.monotonic() - start_time > _QUIET_SECONDS:
                show_progress(last, len(bags))
    return outputs


def joined(outputs: list[Any]) -> Any:
    """Join the batches' arrays, or their dicts of arrays key by key."""
    if isinstance(outputs[0], dict):
        return {key: joined([batch[key] for batch in outputs]) for key in outputs[0]}
    return np.concatenate(outputs)
