"""The default `compare` on generated donors of cells, in turn for each of some checkouts.

    python -m benchmarks.cells_speed [--draws N] [--folds N] FOLDER... [--designs NAME...]

Each of 40 donors has 3,000 cells of 30 features, of eight types in shares of its own, and a small
offset of its own in every feature. In half of the donors one type is altered: it is a rare one that
the others lack, it is more frequent, or it is shifted. Those cells are the key instances.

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
SHARES = np.array([0.3, 0.2, 0.15, 0.12, 0.1, 0.08, 0.05, 0])  # the last is the rare type
DESIGNS = {"rare": 7, "frequent": 5, "shifted": 4}  # the type that is altered
RARE_SHARE, FREQUENCY_RATIO, SHIFT, DONOR_OFFSET = 0.002, 1.8, 0.4, 0.15


def donors(design, seed, cells=CELLS):
    """A table with a cell a row: its donor, the donor's label, whether it is key, its features."""
    rng, altered, tables = np.random.default_rng(seed), DESIGNS[design], []
    centres = rng.normal(size=(len(SHARES), FEATURES))
    for donor in range(DONORS):
        label, shares = donor % 2, SHARES * rng.lognormal(0, 0.3, len(SHARES))
        if label and design == "rare":
            shares[altered] = RARE_SHARE * rng.lognormal(0, 0.5)
        if label and design == "frequent":
            shares[altered] *= FREQUENCY_RATIO
        types = rng.choice(len(SHARES), cells, p=shares / shares.sum())
        X = rng.normal(centres[types] + rng.normal(0, DONOR_OFFSET, FEATURES))
        is_key = (types == altered) & bool(label)
        if design == "shifted":
            X[is_key, :5] += SHIFT
        table = pd.DataFrame(X).add_prefix("marker")
        tables.append(table.assign(bag=f"d{donor}", label=label, key=is_key.astype(int)))
    return pd.concat(tables, ignore_index=True)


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


def run_one(design, seed, folds, cells):
    """Print each method's seconds a fold and AUCs, with the miltool that this process imports."""
    warnings.simplefilter("ignore")
    seconds, metrics = clock_the_methods(), ["auc", "instance_auc"]
    for n_cells, n_folds in ((min(cells, 200), 2), (cells, folds)):
        donors(design, seed, n_cells).to_csv("donors.csv", index=False, float_format="%.7g")
        data = miltool.load_dataset("donors.csv", instance_truth="key")
        seconds.clear()
        start = time.process_time()
        results = miltool.compare(data, folds=n_folds, repeats=1, jobs=1, metrics=metrics)
        total = time.process_time() - start - seconds["instances"]
    table = pd.DataFrame({metric: results.table(metric).iloc[:, 0] for metric in metrics})
    table["seconds"] = [seconds[type(miltool.make_method(m)).__name__] / folds for m in table.index]
    table.loc["all", "seconds"] = total / folds
    print(table.to_json())


def measured(checkout, *arguments):
    from benchmarks.measuring import measure  # not at the top, as `run_one` has another checkout

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command = [sys.executable, Path(__file__).resolve(), "--one", json.dumps(arguments)]
        output = measure(command, one_core=True, PYTHONPATH=str(checkout)).output
    return pd.DataFrame(json.loads(output.splitlines()[-1]), dtype=float)


def print_tables(checkouts, designs, draws, folds, cells=CELLS):
    runs = {
        (design, seed, str(checkout)): measured(checkout, design, seed, folds, cells)
        for design in designs
        for seed in range(draws)
        for checkout in checkouts
    }
    table = pd.concat(runs, names=["design", "seed", "checkout", "method"])
    for column, digits in {"seconds": 2, "auc": 1, "instance_auc": 1}.items():
        by = ["checkout"] if column == "seconds" else ["design", "checkout"]
        means = table[column].dropna().groupby([*by, "method"], sort=False).mean().unstack()
        print(f"\n{column}\n{means.round(digits).to_string(na_rep='')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--one", type=json.loads, help=argparse.SUPPRESS)
    parser.add_argument("checkouts", nargs="*", type=lambda path: Path(path).resolve())
    asked = parser.parse_args()
    if asked.one:
        run_one(*asked.one)
    else:
        print_tables(asked.checkouts or [Path.cwd()], asked.designs, asked.draws, asked.folds)
