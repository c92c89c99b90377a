"""The generators that a whole process shares. A user's code may draw from any of them."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def reseed(seed: int) -> None:
    """Seed Python's, NumPy's and, if it is loaded, PyTorch's."""
    random.seed(int(seed))
    np.random.seed(seed)  # noqa: NPY002 (that is the shared one)
    for generator in _torch_generators():
        generator.manual_seed(int(seed))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Afterwards the generators are as they were."""
    of_python, of_numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    of_torch = [(generator, generator.get_state()) for generator in _torch_generators()]
    try:
        reseed(seed)
        yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)  # noqa: NPY002
        for generator, state in of_torch:
            generator.set_state(state)


def _torch_generators() -> list[Any]:
    """A GPU has one only once CUDA has started. `torch.manual_seed` would leave a note for it,
    and so seed the user's later work."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "default_generator"):
        return []
    return [torch.default_generator, *torch.cuda.default_generators]
