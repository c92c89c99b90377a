"""How dependable `network` is: 20 seeds on planted bags, and its AUC beside other methods'.

    python -m benchmarks.network planted [SPEC]
    python -m benchmarks.network sets [FILE...]

`sets` takes the catalogue's eleven MIL data sets and any further tables, on 2×5 folds. Like the
catalogue, those are taken as published: equal bags, which mutagenesis has, are not grouped.
"""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score

import miltool
from miltool.experiments.config_file import read_config

# Training bags, features, the range of a bag's size, and the key's raised features and their rise.
PLANTED = {
    "small bags": (40, 5, (3, 8), 2, 4),
    "weak keys": (60, 10, (10, 30), 3, 2.5),
    "many features": (100, 50, (20, 60), 8, 2),
    "large bags": (200, 10, (50, 150), 3, 3),
    "few bags": (30, 32, (20, 40), 8, 2.5),
}


def planted(count, features, sizes, raised, rise, seed):
    """Noise, with one key instance in every other bag."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    bags = [rng.normal(size=(rng.integers(*sizes), features)) for _ in y]
    for bag in bags[1::2]:
        bag[0, :raised] += rise
    return bags, y


def print_planted(spec="network"):
    print("| bags | least AUC of 20 seeds | mean | under 0.7 |\n|---|--:|--:|--:|")
    for name, design in PLANTED.items():
        (new, new_y), aucs = planted(300, *design[1:], seed=999), []
        for seed in range(100, 120):
            model = miltool.make_method(spec).set_params(random_state=seed)
            scores = model.fit(*planted(*design, seed)).decision_function(new)
            aucs.append(roc_auc_score(new_y, scores))
        low = np.sum(np.less(aucs, 0.7))
        print(f"| {name} | {min(aucs):.2f} | {np.mean(aucs):.2f} | {low} |", flush=True)


def print_sets(*files):
    sets = [*read_config("extended").settings["datasets"], *files]
    methods = ["network", "set_kernel", "auto"]
    settings = {"folds": 5, "repeats": 2, "seed": 3, "metrics": ["auc"], "group": "none"}
    table = miltool.compare(sets, methods, **settings).table("auc")
    print(table.assign(mean=table.mean(axis=1)).T.round(1))


if __name__ == "__main__":
    {"planted": print_planted, "sets": print_sets}[sys.argv[1]](*sys.argv[2:])
