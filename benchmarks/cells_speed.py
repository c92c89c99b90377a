"""The default `compare` on generated donors of cells, in turn for each of some checkouts.

    python -m benchmarks.cells_speed FOLDER... [--draws N] [--designs NAME...] [--methods NAME...]

There are 40 donors of 3,000 cells by 30 features; `donors` describes them.

Seconds are CPU seconds a fold, on one core and after a short run that compiles. They leave out the
scoring of instances, which `compare` does only where the key instances are known.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import chdir
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd

import miltool

DONORS, CELLS, FEATURES = 40, 3000, 30
EFFECTS = {"rare_share": 0.004, "frequency_ratio": 1.8, "shift": 0.3}
DESIGNS = ("rare", "frequent", "shifted")


def clock_the_methods():
    """Return a counter of the seconds in each class's public calls, which every release has."""
    seconds, running = Counter(), []

    def clocked(call):
        @wraps(call)
        def timed(model, *args, **kwargs):
            running.append(time.process_time())
            try:
                return call(model, *args, **kwargs)
            finally:
                start = running.pop()
                name = "instances" if call.__name__ == "instance_scores" else type(model).__name__
                seconds[name] += 0 if running else time.process_time() - start

        return timed

    for name in ("fit", "decision_function", "predict_proba", "instance_scores"):
        setattr(miltool.BagClassifier, name, clocked(getattr(miltool.BagClassifier, name)))
    return seconds


def run_one(folds, methods):
    """Print each method's seconds a fold and AUCs, with the miltool that this process imports."""
    warnings.simplefilter("ignore")
    seconds, metrics = clock_the_methods(), ["auc", "instance_auc"]
    for path, n_folds in (("short.csv", 2), ("donors.csv", folds)):
        data = miltool.load_dataset(path, instance_truth="key")
        seconds.clear()
        start = time.process_time()
        results = miltool.compare(data, methods, n_folds, repeats=1, jobs=1, metrics=metrics)
        total = time.process_time() - start - seconds["instances"]
    table = pd.DataFrame({metric: results.table(metric).iloc[:, 0] for metric in metrics})
    table["seconds"] = [seconds[type(miltool.make_method(m)).__name__] / folds for m in table.index]
    table.loc["all", "seconds"] = total / folds
    print(table.to_json())


def measured(checkout, design, seed, folds, cells, methods):
    from benchmarks.donors import donors  # not at the top, as `run_one` has another checkout
    from benchmarks.measuring import measure

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for path, size in (("short.csv", min(cells, 200)), ("donors.csv", cells)):
            table = donors(design, seed, np.arange(DONORS) % 2, size, FEATURES, **EFFECTS)
            table.drop(columns="type").to_csv(path, index=False, float_format="%.7g")
        command = [sys.executable, Path(__file__).resolve(), "--one", folds]
        command += ["--methods", *methods] if methods else []
        output = measure(command, one_core=True, PYTHONPATH=str(checkout)).output
    return pd.DataFrame(json.loads(output.splitlines()[-1]), dtype=float)


def print_tables(checkouts, designs, draws, folds, cells=CELLS, methods=None):
    runs = {
        (design, seed, str(checkout)): measured(checkout, design, seed, folds, cells, methods)
        for design in designs
        for seed in range(draws)
        for checkout in checkouts
    }
    table = pd.concat(runs, names=["design", "seed", "checkout", "method"])
    for column, digits in {"seconds": 2, "auc": 1, "instance_auc": 1}.items():
        by = ["checkout"] if column == "seconds" else ["design", "checkout"]
        means = table[column].dropna().groupby([*by, "method"], sort=False).mean().unstack()
        print(f"\n{column}\n{means.round(digits).to_string(na_rep='')}")
    if len(checkouts) == 2:
        old, new = (table["auc"].xs(str(checkout), level="checkout") for checkout in checkouts)
        change = (new - old).dropna().groupby(["method", "design"], sort=False).agg(["mean", "sem"])
        print(f"\nthe second's auc less the first's\n{change.unstack().round(1).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--one", type=int, help=argparse.SUPPRESS)
    parser.add_argument("checkouts", nargs="*", type=lambda path: Path(path).resolve())
    asked = parser.parse_args()
    if asked.one:
        run_one(asked.one, asked.methods)
    else:
        checkouts = asked.checkouts or [Path.cwd()]
        print_tables(checkouts, asked.designs, asked.draws, asked.folds, methods=asked.methods)
