"""Decorators that compile numeric loops with numba.

A *kernel* is a compiled function that Python calls, and a *subroutine* is one that is inlined into
kernels. Neither may allocate: the caller passes the arrays to fill. That shortens the compilation,
which every new installation waits for once. The option `_nrt` turns off numba's runtime for
allocating, and `no_cfunc_wrapper` leaves out an entry point for C callers.
"""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

_NUMBA_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SUBROUTINE_FILES: dict[Callable[..., Any], str] = {}  # the source file of each subroutine


def numba_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and cache its machine code on disk.

    Division by zero follows NumPy's rules, and raises nothing.

    numba's cache watches only the kernel's own file, and is keyed by the function's name. So the
    name gets a checksum of each other file from which subroutines are imported.
    """
    functions = filter(inspect.isfunction, function.__globals__.values())
    sources = {_SUBROUTINE_FILES[callee] for callee in functions if callee in _SUBROUTINE_FILES}
    for source in sorted(sources - {inspect.getfile(function)}):
        function.__qualname__ += f"_{zlib.crc32(Path(source).read_bytes()):x}"
    compiled = numba.njit(nogil=True, **_NUMBA_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles anew
        compiled.enable_caching()
    return compiled


def numba_subroutine(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Let kernels call this function. Called from Python, it runs uncompiled."""
    _SUBROUTINE_FILES[function] = inspect.getfile(function)
    return register_jitable(**_NUMBA_OPTIONS, forceinline=True, **options)(function)


def fastmath_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Do as `numba_subroutine`, with fast arithmetic whose last bits vary by processor."""
    return numba_subroutine(function, fastmath=True)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous read-only view, as numba recompiles for each layout and writability."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
