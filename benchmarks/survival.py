"""Survival: generated slides, shuffled outcomes, and Ki67.

    python -m benchmarks.survival [slides] [shuffled] [ki67]

A slide has 60 to 120 tiles of 32 normal features, and a key tile has four of them raised by 3.
Times are exponential and rounded, and about a third are censored. `ki67` needs ki67_cells.csv.gz
and ki67_patients.csv in MILTOOL_DATA: a row a cell, and a row a patient with a column of folds.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import miltool
from miltool.core.survival import concordance
from tests.synthetic import follow_up

METHODS = ("auto", "network", "statistics", "mind", "set_kernel")
MIXED = "0 to 5 keys among five kinds of tissue"
TISSUES = np.random.default_rng(0).normal(size=(5, 32))  # the keys are of the first kind
# A slide's tiles, its keys, how far those are raised, and its log hazard.
DESIGNS = {
    "three keys or none": lambda rng, n: (n, k := 3 * rng.integers(2), 3, 2 * k / 3),
    "0 to 5 keys": lambda rng, n: (n, k := rng.integers(6), 3, 0.6 * k),
    MIXED: lambda rng, n: (n, k := rng.integers(6), 3, 0.6 * k),
    "the share of up to 10 keys": lambda rng, n: (n, k := rng.integers(11), 3, 30 * k / n),
    "how far three keys are raised": lambda rng, n: (n, 3, (by := rng.uniform(0, 3)) + 1.5, by),
    "0 to 5 keys in 50 to 300 tiles": lambda rng, n: (
        rng.integers(50, 300),
        k := rng.integers(6),
        3,
        0.6 * k,
    ),
}


def slides(design, count, rng):
    drawn = [DESIGNS[design](rng, rng.integers(60, 120)) for _ in range(count)]
    sizes, keys, heights, risks = map(np.array, zip(*drawn, strict=True))
    bags = [rng.normal(size=(size, 32)) for size in sizes]
    for bag, key, height in zip(bags, keys, heights, strict=True):
        bag[:key, :4] += height
        if design == MIXED:
            kinds = rng.choice(5, len(bag), p=rng.dirichlet(np.full(5, 2)))
            bag += TISSUES[kinds * (np.arange(len(bag)) >= key)]
    return bags, follow_up(risks, rng), risks, keys


def on_slides(design, seed):
    rng = np.random.default_rng([1, seed])
    (bags, y, _, _), (new, truth, risks, keys) = slides(design, 200, rng), slides(design, 500, rng)
    row = {"design": design, "true risk": concordance(truth, risks)}
    for name in METHODS:
        model = miltool.make_method(name, "survival").fit(bags, y)
        row[name] = model.score(new, truth)
        if name in METHODS[:2]:
            pairs = zip(model.instance_scores(new), keys, strict=True)
            row[f"{name}: keys"] = np.mean(np.hstack([np.argsort(-s)[:k] < k for s, k in pairs]))
            row[f"{name}: gap"] = row["true risk"] - row[name]
    return row


def generated():
    trials = [(design, seed) for design in DESIGNS for seed in range(10)]
    by_design = in_parallel(on_slides, trials).groupby("design", sort=False)
    print("200 training and 500 test slides, 10 draws; `keys` is their share of the top tiles")
    print(by_design.mean().round(3).to_string())
    print(by_design.max().filter(like="gap").add_prefix("worst ").round(3).to_string())


def on_shuffled(seed):
    bags, y, _, _ = slides("0 to 5 keys", 200, rng := np.random.default_rng([2, seed]))
    return miltool.compare((bags, rng.permutation(y)), METHODS, folds=5, repeats=1, jobs=1).table()[
        "data"
    ]


def shuffled():
    print("Shuffled outcomes: 200 slides, 5 folds, 20 draws")
    scores = in_parallel(on_shuffled, [(seed,) for seed in range(20)])
    print(scores.agg(["mean", "sem"]).round(3).to_string())


def ki67():
    folder = Path(os.environ["MILTOOL_DATA"])
    reading = {"labels": folder / "ki67_patients.csv", "bag": "patient", "ignore": ["x", "y"]}
    reading |= {"time": "months", "event": "recurrence", "fold": "fold"}
    for covariates in ((), ("age", "nodes", "stage", "grade", "her2")):
        print(
            miltool.compare(
                folder / "ki67_cells.csv.gz", repeats=1, covariates=covariates, **reading
            )
        )


def in_parallel(trial, arguments):
    def quietly(*given):
        with warnings.catch_warnings(action="ignore", category=miltool.MiltoolWarning):
            return trial(*given)

    return pd.DataFrame(Parallel(-1)(delayed(quietly)(*given) for given in arguments))


if __name__ == "__main__":
    parts = {"slides": generated, "shuffled": shuffled, "ki67": ki67}
    for name in sys.argv[1:] or parts:
        parts[name]()
