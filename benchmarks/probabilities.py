"""How sound the default methods' thresholds and probabilities are, where positives are few.

    python -m benchmarks.probabilities [METHOD...]

Each is fitted to three draws of three designs, and asked about 1,000 new bags: as it is, with
`calibrate: true`, and with `calibrate: false`. A bag is sure if a class has over 0.99.
"""

import sys

import numpy as np
import pandas as pd

import miltool

METHODS = ["auto", "mind", "set_kernel", "statistics", "miccllr", "miwrapper", "milr", "network"]
# Training bags, features, a positive bag's key instances, and the rise of three of their features.
DESIGNS = [(200, 10, 1, 2.5), (100, 20, 2, 1.2), (100, 50, 3, 2)]


def planted(count, share, rng, features, keys, rise):
    y = rng.permutation(np.arange(count) < share * count).astype(int)
    bags = [rng.normal(size=(rng.integers(5, 20), features)) for _ in y]
    for bag, label in zip(bags, y, strict=True):
        bag[:keys, :3] += rise * label
    return bags, y


def trial(name, share, design, seed):
    rng, (count, *shape) = np.random.default_rng(seed), design
    train, (new, y_true) = planted(count, share, rng, *shape), planted(1000, share, rng, *shape)
    models = [
        miltool.make_method({"type": name, **keys}).fit(*train)
        for keys in ({}, {"calibrate": True}, {"calibrate": False})
    ]
    default, calibrated, raw = (model.predict(new) for model in models)
    is_sure = models[0].predict_proba(new).max(axis=1) > 0.99
    return {
        "accuracy": 100 * np.mean(default == y_true),
        "with calibrate: true": 100 * np.mean(calibrated == y_true),
        "sensitivity": 100 * default[y_true == 1].mean(),
        "with calibrate: false": 100 * raw[y_true == 1].mean(),
        "sure": is_sure.sum(),
        "of those wrong": np.sum(is_sure & (default != y_true)),
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or METHODS:
        for share in (0.1, 0.3):
            trials = pd.DataFrame(trial(name, share, one, n) for one in DESIGNS for n in range(3))
            means, counts = trials.iloc[:, :4].mean(), trials.iloc[:, 4:].sum()
            shortfall = (trials["with calibrate: true"] - trials["accuracy"]).max()
            figures = [*means.round(1).items(), *counts.items()]
            figures.append(("most short", round(shortfall, 1)))
            print(
                f"{name}, {share:.0%}:", *(f"{key} {value};" for key, value in figures), flush=True
            )
