"""The benchmarks reach below the public interface, so a new name there can break them unseen."""

import importlib
from pathlib import Path

import pytest

OPTIONAL = {"h5py", "mapie", "psutil", "resource", "torch", "torchmil"}
NAMES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


# Importing `deep_models` registers its methods; the test of the network guide covers it.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "deep_models"])
def test_a_benchmark_can_be_imported(name):
    try:
        module = importlib.import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"needs {error.name}")
    assert module.__doc__
