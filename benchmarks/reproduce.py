"""The steps of `make reproduce` from an empty store, in turn for each of some checkouts.

    python -m benchmarks.reproduce [--runs N] FOLDER...

Each step's seconds are the best of N runs, after a short one that compiles. The runs write to a
copy of the checkout's results.
"""

import argparse
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.measuring import MILTOOL, measure

TABLES = ["table1", "table2", "table3"]


def steps(checkout, *options):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(checkout / "results", "results", ignore=shutil.ignore_patterns(".store"))
        commands = [["run", checkout / f"configs/{name}.yaml", *options] for name in TABLES]
        commands += [["rank", *(f"results/{name}" for name in TABLES)], ["report", "results"]]
        return [measure([*MILTOOL, *one], PYTHONPATH=str(checkout)).seconds for one in commands]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("checkouts", nargs="+", type=lambda path: Path(path).resolve())
    asked = parser.parse_args()
    for checkout in asked.checkouts:
        steps(checkout, "--repeats", 1)
    runs = [[steps(checkout) for checkout in asked.checkouts] for _ in range(asked.runs)]
    print("checkout", *TABLES, "rank", "report", "all", sep=" | ")
    for checkout, best in zip(asked.checkouts, np.min(runs, axis=0), strict=True):
        print(checkout, *best.round(1), best.sum().round(1), sep=" | ")
