"""How often `compare --populations` puts the right population first, and names one on noise.

    python -m benchmarks.populations [power] [noise] [designs] [--trials N] [--jobs N]

`power` and `noise` run the default methods on 40 generated donors. `designs` runs the two linear
rows, which are quick, on noise in harder designs: few positive donors, other outcomes, several
samples a donor, a batch that predicts the label, and a test set.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import miltool
from benchmarks.donors import DESIGNS, donors

DONORS, FEATURES, ALPHA = 40, 10, 0.05
EFFECTS = {"rare_share": 0.02, "frequency_ratio": 2.5, "shift": 1.0}
NOISE_DESIGNS = (
    *("plain", "12 donors", "6 of 40 positive", "3 classes", "number", "survival"),
    *("3 samples a donor", "batch", "batch, not named", "test set"),
)


def cells_of(design, seed, cells, labels=None):
    labels = np.arange(DONORS) % 2 if labels is None else labels
    return donors(design, seed, labels, cells, FEATURES, **EFFECTS).drop(columns="key")


def strongest(table, methods=None, **options):
    """Each method's first population, with its p-value."""
    warnings.simplefilter("ignore")
    results = miltool.compare(table, methods, populations="type", jobs=1, **options)
    return results.populations.groupby("method", sort=False).first()


def power_trial(design, seed):
    first = strongest(cells_of(design, seed, 500), repeats=1)
    is_first = first["population"] == str(DESIGNS[design])
    return pd.concat({"first": is_first, "and named": is_first & (first["p"] < ALPHA)})


def noise_trial(seed):
    names_one = strongest(cells_of("noise", seed, 100), folds=5, repeats=1)["p"] < ALPHA
    return pd.concat([names_one, pd.Series({"any of them": names_one.any()})])


def noise_in_design(design, seed):
    """A table of cells that tell nothing of the outcome, and the options to read it with."""
    rng, index = np.random.default_rng([1, seed]), np.arange(DONORS)
    labels = {"12 donors": index[:12] % 2, "6 of 40 positive": index < 6, "3 classes": index % 3}
    table = cells_of("noise", seed, 90, labels.get(design, index % 2).astype(int))
    donor = pd.factorize(table["bag"])[0]
    if design == "number":
        return table.assign(label=rng.lognormal(size=DONORS)[donor]), {"target": "label"}
    if design == "survival":
        event, time = rng.random(DONORS) < 0.7, rng.exponential(size=DONORS)
        table = table.drop(columns="label").assign(time=time[donor], event=event[donor])
        return table, {"time": "time", "event": "event"}
    if design == "3 samples a donor":
        samples = table["bag"] + "-" + (table.index % 3).astype(str)
        return table.assign(donor=table["bag"], bag=samples), {"group": "donor"}
    if design.startswith("batch"):  # 90% of a batch has one label, and one type is shifted in it
        batch = ((index % 2) ^ (index < DONORS // 10))[donor]
        table.loc[(batch == 1) & (table["type"] == 0), table.columns[:5]] += 2
        named = {"subgroup" if design == "batch" else "ignore": "batch"}
        return table.assign(batch=batch), named
    if design == "test set":
        return table.assign(part=np.where(donor < 20, "a", "b")), {"holdout": "part=b"}
    return table, {}


def design_trial(design, seed):
    table, options = noise_in_design(design, seed)
    return strongest(table, "linear_probe", **options)["p"] < ALPHA


def per_cent(trial, arguments, jobs):
    outcomes = Parallel(jobs)(delayed(trial)(*each) for each in arguments)
    return (100 * pd.DataFrame(outcomes).mean()).round(1)


def measured(part, trials, jobs=1, designs=NOISE_DESIGNS):
    seeds = range(trials or {"power": 10}.get(part, 200))
    if part == "noise":
        return per_cent(noise_trial, [(seed,) for seed in seeds], jobs)
    trial, names = (power_trial, DESIGNS) if part == "power" else (design_trial, designs)
    columns = {name: per_cent(trial, [(name, seed) for seed in seeds], jobs) for name in names}
    return pd.DataFrame(columns) if part == "power" else pd.DataFrame(columns).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="of power, noise and designs; by default all")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--jobs", type=int, default=-1)
    asked = parser.parse_args()
    for part in asked.parts or ("power", "noise", "designs"):
        print(f"\n{part}, in per cent of the trials")
        print(measured(part, asked.trials, asked.jobs).to_string(), flush=True)
