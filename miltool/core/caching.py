"""A temporary cache, by which the methods fitted on one fold avoid repeating equal work.

Several methods often need the same embedding, feature ranking or fitted learner. The experiment
runner opens a `cache_scope` block around each fold, as tuning does around each inner fold. Inside
a block, results are cached by the identity of their data. Outside any block, nothing is cached.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

from miltool.core.identity import describe_estimator, is_fingerprintable

T = TypeVar("T")

_CACHE: ContextVar[dict[Hashable, Any] | None] = ContextVar("cache", default=None)
_LASTING: ContextVar[dict[Hashable, Any] | None] = ContextVar("lasting", default=None)


@contextmanager
def cache_scope(enabled: bool = True) -> Iterator[None]:
    """Start an empty cache for this block or, with `enabled=False`, suspend caching in it."""
    token = _CACHE.set({} if enabled else None)
    try:
        yield
    finally:
        _CACHE.reset(token)


@contextmanager
def lasting_scope() -> Iterator[None]:
    """Keep what `lasting` computes throughout this block, whichever caches come and go in it."""
    token = _LASTING.set({})
    try:
        yield
    finally:
        _LASTING.reset(token)


def lasting(fitted: object, compute: Callable[[], T]) -> T:
    """Return `compute()`, which depends on no data, and is kept for `fitted` in a lasting scope."""
    if (kept := _LASTING.get()) is None:
        return compute()
    if id(fitted) not in kept:
        kept[id(fitted)] = fitted, compute()
    return kept[id(fitted)][1]


def in_cache_scope() -> bool:
    """Return whether a cache is active."""
    return _CACHE.get() is not None


def ensure_cache_scope() -> AbstractContextManager[None]:
    """Return a context that keeps the active cache, or starts one if there is none."""
    return nullcontext() if in_cache_scope() else cache_scope()


def cached(data: object, settings: Hashable, compute: Callable[[], T]) -> T:
    """Return `compute()`, cached by the identity of `data` and the value of `settings`.

    Neither the data nor the result may be changed afterwards.
    """
    cache = _CACHE.get()
    if cache is None:
        return compute()
    key = (id(data), settings)
    if key not in cache:
        cache[key] = (data, compute())  # holding the data keeps its id from being reused
    return cache[key][1]


def cached_by_model(fitted: object, data: object, compute: Callable[[], T]) -> T:
    """Return `compute()`, cached by the identities of `fitted` and `data`.

    `fitted` is a fitted model, or any part of one that each fit creates anew. The cache holds
    `fitted`, so that its id cannot be reused.
    """
    return cached(data, id(fitted), lambda: (fitted, compute()))[1]


def cached_by_params(
    estimator: Any, data: object, settings: Hashable, compute: Callable[[], T]
) -> T:
    """Return `compute()`, cached as by `cached` and also by the estimator's class and parameters.

    `describe_estimator` gives the class and parameters as plain data. Nothing is cached unless the
    estimator `is_fingerprintable`, which means that this description is complete. An estimator that
    holds a user's code is not.
    """
    if _CACHE.get() is None or not is_fingerprintable(estimator):
        return compute()
    return cached(data, (repr(describe_estimator(estimator)), settings), compute)


def cached_fit(estimator: Any, X: Any, y: Any, sample_weight: Any, fit: Callable[[], T]) -> T:
    """Return `fit()`, cached for equal estimators, y and weights on the same object X."""
    return cached_by_params(estimator, X, (y.tobytes(), sample_weight.tobytes()), fit)
