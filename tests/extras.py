"""Skips what needs an extra that is not installed."""

from importlib.util import find_spec

import pytest

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")


def runnable(names):
    """Methods or experiments as a test's parameters; those that train a network need PyTorch."""
    return [
        pytest.param(name, marks=needs_torch) if name in ("network", "attention") else name
        for name in names
    ]
