"""How the numeric loops are compiled.

Kernels allocate nothing: their callers pass the arrays to fill. That shortens the time to compile
them, which every new installation pays once.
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

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES: dict[Callable[..., Any], str] = {}  # the file of each subroutine


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and keep the machine code on disk. Division follows numpy's rules."""
    # numba notices changes to the kernel's own file alone, and files its code under this name.
    imported = filter(inspect.isfunction, function.__globals__.values())
    for source in sorted({_SOURCES[one] for one in imported if one in _SOURCES}):
        if source != inspect.getfile(function):
            function.__qualname__ += f"_{zlib.crc32(Path(source).read_bytes()):x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles anew
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A function that kernels may call. Called from Python, it is plain Python."""
    _SOURCES[function] = inspect.getfile(function)
    return register_jitable(**_OPTIONS, forceinline=True, **options)(function)


def rough_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """One whose last bits may differ between processors, for the sake of speed."""
    return subroutine(function, fastmath=True)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous read-only view, for numba compiles again for each layout and writability."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
