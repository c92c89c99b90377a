"""Generated donors of cells, in which one type of cell lies behind the label, or none does.

Each donor has cells of eight types in shares of its own, and a small offset of its own in every
feature. In the positive donors one type is altered: it is a rare one that the others lack, it is
more frequent, or it is shifted. Those cells are the key instances.
"""

import numpy as np
import pandas as pd

SHARES = np.array([0.3, 0.2, 0.15, 0.12, 0.1, 0.08, 0.05, 0])  # the last is the rare type
DESIGNS = {"rare": 7, "frequent": 5, "shifted": 4}  # the type that is altered
DONOR_OFFSET = 0.15


def donors(design, seed, labels, cells, features, rare_share, frequency_ratio, shift):
    """A table with a cell a row: its features, donor, label and type, and whether it is key."""
    rng, altered, tables = np.random.default_rng(seed), DESIGNS.get(design), []
    centres = rng.normal(size=(len(SHARES), features))
    for donor, label in enumerate(labels):
        shares = SHARES * rng.lognormal(0, 0.3, len(SHARES))
        if label and design == "rare":
            shares[altered] = rare_share * rng.lognormal(0, 0.5)
        if label and design == "frequent":
            shares[altered] *= frequency_ratio
        types = rng.choice(len(SHARES), cells, p=shares / shares.sum())
        X = rng.normal(centres[types] + rng.normal(0, DONOR_OFFSET, features))
        is_key = (types == altered) & bool(label)
        if design == "shifted":
            X[is_key, :5] += shift
        table = pd.DataFrame(X).add_prefix("marker")
        tables.append(
            table.assign(bag=f"d{donor}", label=label, key=is_key.astype(int), type=types)
        )
    return pd.concat(tables, ignore_index=True)
