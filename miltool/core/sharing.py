"""Lets the methods of one fold share equal work, such as an embedding or a feature ranking."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

from miltool.core.identity import describe, is_plain

T = TypeVar("T")

_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared_results", default=None)


@contextmanager
def sharing(enabled: bool = True) -> Iterator[None]:
    """Inside this block `shared` remembers, afresh; with `enabled=False` it does not."""
    token = _results.set({} if enabled else None)
    try:
        yield
    finally:
        _results.reset(token)


def is_sharing() -> bool:
    return _results.get() is not None


def sharing_anyway() -> AbstractContextManager[None]:
    """Go on with the `sharing` block around this one or, if there is none, start one."""
    return nullcontext() if is_sharing() else sharing()


def shared(data: object, settings: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, done once per `sharing` block for this very `data` object and equal `settings`.

    Neither the data nor the result may be changed afterwards.
    """
    results = _results.get()
    if results is None:
        return compute()
    key = (id(data), settings)
    if key not in results:
        results[key] = (data, compute())  # holding the data keeps its id from being reused
    return results[key][1]


def shared_answer(fitted: object, data: object, compute: Callable[[], T]) -> T:
    """As `shared`, for this very `fitted` object: a model, or a part that each fit makes anew."""
    return shared(data, id(fitted), lambda: (fitted, compute()))[1]  # held, for its id's sake


def shared_by(estimator: Any, data: object, settings: Hashable, compute: Callable[[], T]) -> T:
    """As `shared`, for work that an estimator does: shared only between equal, plain ones."""
    if _results.get() is None or not is_plain(estimator):
        return compute()
    return shared(data, (repr(describe(estimator)), settings), compute)


def shared_fit(estimator: Any, X: Any, y: Any, weights: Any, fit: Callable[[], T]) -> T:
    """`fit()`, done once for equal estimators, labels and weights on this very X."""
    return shared_by(estimator, X, (y.tobytes(), weights.tobytes()), fit)
