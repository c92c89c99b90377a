"""Writes the tutorial's made-up molecules."""

from pathlib import Path

import numpy as np
import pandas as pd


def molecules(names, rng):
    """An active one has one long, flat shape."""
    rows = []
    for number, name in enumerate(names):
        is_active, n = number % 5 < 2, rng.integers(3, 7)
        shapes = pd.DataFrame(
            {
                "molecule": name,
                "activity": "active" if is_active else "inactive",
                "length": rng.normal(8, 1, n),
                "thickness": rng.normal(4, 0.5, n),
                "energy": np.where(rng.random(n) < 0.05, np.nan, rng.normal(20, 5, n)),
                "ring": rng.choice(["chair", "boat"], n),
            }
        )
        if is_active:
            shapes.loc[rng.integers(n), ["length", "thickness"]] = rng.normal(
                [10.5, 2.8], [0.5, 0.2]
            )
        rows.append(shapes)
    return pd.concat(rows).round(2)


def conformers(names, rng):
    """A molecule binds as well as its best conformer does: long, flat and with little strain."""
    rows = []
    for name in names:
        n = rng.integers(3, 7)
        poses = pd.DataFrame(
            {
                "molecule": name,
                "conformer": [f"{name}-{letter}" for letter in "abcdef"[:n]],
                "length": rng.normal(8, 1, n),
                "thickness": rng.normal(4, 0.5, n),
                "strain": rng.exponential(1, n),
            }
        )
        binding = 4 + 0.8 * poses["length"] - poses["thickness"] - 0.4 * poses["strain"]
        poses.insert(2, "pki", binding.max() + rng.normal(0, 0.2))
        rows.append(poses)
    return pd.concat(rows).round(2)


if __name__ == "__main__":
    generator, here = np.random.default_rng(0), Path(__file__).parent
    known = molecules([f"m{number:02}" for number in range(1, 61)], generator)
    known.to_csv(here / "molecules.csv", index=False)
    new = molecules(["new1", "new2", "new3", "new4"], generator)
    new.drop(columns="activity").to_csv(here / "new.csv", index=False)
    for file, numbers in (("conformers.csv", range(1, 61)), ("held_out.csv", range(61, 91))):
        table = conformers([f"c{number:02}" for number in numbers], generator)
        table.to_csv(here / file, index=False)
