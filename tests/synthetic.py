"""Small seeded data sets whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd


def planted_bags(n_bags=60, n_features=5, shift=4.0, sizes=(3, 8), seed=0):
    """Noise bags; each positive one has one key instance, shifted in features 0 and 1.

    Returns the bags, their 0/1 labels, and each key's position (-1 in a negative bag).
    """
    rng = np.random.default_rng(seed)
    y = np.arange(n_bags) % 2
    bags = [rng.normal(size=(rng.integers(*sizes), n_features)) for _ in y]
    keys = np.array([rng.integers(len(bag)) for bag in bags])
    for bag, key, label in zip(bags, keys, y, strict=True):
        if label:
            bag[key, :2] = shift + rng.normal(scale=0.5, size=2)
    return bags, y, np.where(y == 1, keys, -1)


def write_csv(path, bags, labels=None, prefix="b", **columns):
    """One instance a row. Each of `columns` has a value for each bag."""
    per_bag = {"bag": [f"{prefix}{n}" for n in range(len(bags))], "label": labels, **columns}
    sizes = [len(bag) for bag in bags]
    table = {
        name: np.repeat(values, sizes) for name, values in per_bag.items() if values is not None
    }
    features = {f"f{n}": column for n, column in enumerate(np.vstack(bags).T)}
    pd.DataFrame(table | features).to_csv(path, index=False)
    return path


def without_record(model, path="forgetful.model"):
    """The model without anything by which it would know its training bags, so it scores them."""
    model._training = None
    model.save(path)
    Path(f"{path}.record").unlink()
    return type(model).load(path)


def follow_up(risks, rng, patience=2.0):
    """Records whose hazard is exp(risk), censored at random after `patience` usual times."""
    seen = rng.exponential(np.exp(np.mean(risks) - risks))
    lost = rng.exponential(patience, len(risks))
    return np.rec.fromarrays([seen <= lost, np.minimum(seen, lost).round(2)], names="event,time")


def hazardous_bags(n_bags=120, size=12, n_features=6, seed=0):
    """Noise bags whose first 0 to 3 instances are keys, each of which adds 1 to the log hazard.

    Returns the bags, their records, and the number of keys.
    """
    rng = np.random.default_rng(seed)
    bags, keys = list(rng.normal(size=(n_bags, size, n_features))), rng.integers(4, size=n_bags)
    for bag, count in zip(bags, keys, strict=True):
        bag[:count, :3] += 3
    return bags, follow_up(keys, rng), keys
