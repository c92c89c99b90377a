"""How often the paired test and the warning of a worse subgroup are right, by simulation; and what
a cutoff and the sets of classes give on new bags of the five benchmarks.

    python -m benchmarks.evidence
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri

import miltool
from miltool.core.metrics import Evidence, shown
from miltool.core.tasks import CLASSIFICATION, REGRESSION
from miltool.models.jackknife import paired_test, without_each
from miltool.models.subgroups import by_subgroup

RANDOM = np.random.default_rng(0)


def scores(y, auc, common=0.0):
    """With this AUC. Two methods share half of their noise."""
    noise = RANDOM.normal(size=len(y))
    noise = (noise + common) / 2**0.5 if np.ndim(common) else noise
    return 2**0.5 * ndtri(auc) * (y - 0.5) + noise


def told_apart(name, bags):
    y, common = np.arange(bags) % 2, RANDOM.normal(size=bags)
    pair = [Evidence(y, scores(y, 0.85, common)) for _ in range(2)]
    gaps = np.subtract(*(without_each([name], one)[:, 0] for one in pair))
    difference = np.subtract(*(shown([name], one)[0] for one in pair))
    return paired_test(name, difference, gaps, *pair, 0.05).p <= 0.05


def is_warned_of(bags, worse):
    """One of three sites, of so many bags each, has the AUC `worse`, or errors so much larger."""
    site, y = np.arange(3 * bags) % 3, np.arange(3 * bags) % 2
    task, evidence = CLASSIFICATION, Evidence(y, scores(y, np.where(site, 0.9, min(worse, 0.9))))
    if worse >= 1:
        errors = RANDOM.normal(size=len(y)) * np.where(site, 1, worse)
        task, evidence = REGRESSION, Evidence(0.0 * y, errors)
    return bool(by_subgroup(task, [], {("site", n): site == n for n in range(3)}, evidence)[1])


def on_new_bags(name, method):
    data = miltool.load_dataset(name)
    for train, test in miltool.BagFolds().split(data.bags, data.labels):
        spec = {"type": method, "cutoff": {"sensitivity": 0.9}}
        cut = miltool.fit(data.subset(train), spec).evaluate(data.subset(test))
        sets = miltool.fit(data.subset(train), method, uncertainty=True).evaluate(data.subset(test))
        yield cut.metrics.loc["sensitivity", "value"], sets.coverage, sets.unfamiliar


def rates(trial, rows, sizes, trials):
    table = {
        size: [100 * np.mean([trial(row, size) for _ in range(trials)]) for row in rows]
        for size in sizes
    }
    return pd.DataFrame(table, rows).round(1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", miltool.MiltoolWarning)
    print("Equal methods told apart on a test set, by its bags")
    print(rates(told_apart, ["accuracy", "auc", "mcc"], [20, 50, 200], 1000))
    print("Warnings, by the bags of a site: AUC 0.9 or 0.5, errors 1 or 2 times those of the rest")
    print(rates(lambda row, size: is_warned_of(size, row), [0.9, 0.5, 1, 2], [10, 30, 100], 200))
    found = {
        (method, name): np.mean([*on_new_bags(name, method)], axis=0)
        for method in ("set_kernel", "mind", "miccllr")
        for name in ("musk1", "musk2", "elephant", "fox", "tiger")
    }
    print(pd.DataFrame(found, ["sensitivity", "coverage", "unfamiliar"]).T.round(1))
