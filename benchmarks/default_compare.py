"""The default `miltool compare`, in turn for each of some checkouts.

    python -m benchmarks.default_compare [--runs N] FOLDER...

A figure is the best seconds of N runs of one repeat of ten folds, on one core and from an empty
store, after a short run that compiles.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import miltool
from benchmarks.growth import generated
from benchmarks.measuring import MILTOOL, measure

SHIPPED = ["musk1", "musk2", "elephant"]
GENERATED = {"200 bags of 20 by 30": (200, 20, 30, 2), "150 bags of 3 classes": (150, 10, 20, 3)}


def seconds(checkout, data, folds=10):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command = [*MILTOOL, "compare", data, "--folds", folds, "--repeats", 1, "--jobs", 1]
        return measure(command, one_core=True, PYTHONPATH=str(checkout)).seconds


def print_times(checkouts, runs, folder):
    sets = {name: name for name in SHIPPED}
    for name, sizes in GENERATED.items():
        sets[name] = Path(folder, f"{len(sets)}.csv")
        miltool.convert(generated("classification", *sizes), sets[name])
    print("data", *checkouts, sep=" | ")
    for name, data in sets.items():
        for checkout in checkouts:
            seconds(checkout, data, folds=2)
        times = [[seconds(checkout, data) for checkout in checkouts] for _ in range(runs)]
        print(name, *np.min(times, axis=0).round(1), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("checkouts", nargs="+", type=lambda path: Path(path).resolve())
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_times(asked.checkouts, asked.runs, scratch)
