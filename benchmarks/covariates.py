"""The AUC of `auto` with covariates, without them, and of the covariates alone.

    python -m benchmarks.covariates

Generated bags have 5 to 14 instances of 10 features, an age with 5% gaps, one of five sites and
four numbers of noise. A key instance has three features raised by 3. Each figure is the mean over
20 draws of 150 training and 600 test bags. The five benchmarks get the same covariates, which
there are all noise, and 2 × 10 folds; they need MILTOOL_DATA or a network.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import miltool
from miltool.methods.compose.covariates_baseline import CovariatesAlone

RULES = {
    "a key and an age over 55": lambda key, age, luck: key & (age > 55),
    "a key and an age from 50 to 70": lambda key, age, luck: key & (abs(age - 60) < 10),
    "each adds to the log odds": lambda key, age, luck: 3 * key + (age - 74) / 7 > luck,
    "a key, mostly": lambda key, age, luck: 3 * key - 1.5 > luck,
    "either a key or an age over 60": lambda key, age, luck: key ^ (age > 60),
}


def covariates(n, rng):
    age = rng.normal(60, 10, n)
    table = pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("noise")
    known = np.where(rng.random(n) < 0.05, np.nan, age)
    return table.assign(age=known, site=rng.choice(list("ABCDE"), n)), age


def cohort(rule, n, rng):
    sizes, (table, age) = rng.integers(5, 15, n), covariates(n, rng)
    instances, has_key = rng.normal(size=(sizes.sum(), 10)), rng.random(n) < 0.65
    instances[(np.cumsum(sizes) - sizes)[has_key], :3] += 3
    y = rule(has_key, age, rng.logistic(size=n))
    return miltool.Bags(instances, sizes, covariates=table), y


def trial(rule, seed):
    rng = np.random.default_rng(seed)
    (bags, y), (new, truth) = cohort(rule, 150, rng), cohort(rule, 600, rng)
    bare = miltool.Bags(bags.instances, bags.sizes)
    pairs = (miltool.Auto(), bags), (miltool.Auto(), bare), (CovariatesAlone(), bags)
    return [roc_auc_score(truth, one.fit(X, y).decision_function(new)) for one, X in pairs]


def with_noise(name):
    data = miltool.load_dataset(name)
    table, _ = covariates(len(data.bags), np.random.default_rng(0))
    bags = miltool.Bags(data.bags.instances, data.bags.sizes, covariates=table)
    both = {"with": (bags, data.labels), "without": (data.bags, data.labels)}
    aucs = miltool.compare(both, "auto", repeats=2, metrics="auc").table()
    return [*aucs.loc["auto"], aucs.loc["covariates", "with"]]


if __name__ == "__main__":
    warnings.simplefilter("ignore", miltool.MiltoolWarning)
    rows = {
        name: 100 * np.mean([trial(rule, seed) for seed in range(20)], axis=0)
        for name, rule in RULES.items()
    }
    rows |= {name: with_noise(name) for name in ("musk1", "musk2", "elephant", "fox", "tiger")}
    print(pd.DataFrame(rows, ["both", "instances", "covariates"]).T.round(1).to_string())
