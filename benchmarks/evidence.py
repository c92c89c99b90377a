"""What a cutoff, the sets of classes and the mark of unfamiliar bags give on new bags.

python -m benchmarks.evidence
"""

import warnings

import numpy as np
import pandas as pd

import miltool

BENCHMARKS = ("musk1", "musk2", "elephant", "fox", "tiger")
LDA = {"type": "statistics", "estimator": "lda"}


def folds(name):
    data = miltool.load_dataset(name)
    for train, test in miltool.BagFolds().split(data.bags, data.labels):
        yield data.subset(train), data.subset(test)


def on_new_bags(name, method):
    for train, test in folds(name):
        is_positive = test.codes == 1
        cut = miltool.fit(train, {"type": method, "cutoff": {"sensitivity": 0.9}}).predict(test)
        sets = miltool.fit(train, method, uncertainty=True).predict(test)["classes"].str.split("|")
        is_in = np.array(
            [test.class_names[code] in one for code, one in zip(test.codes, sets, strict=True)]
        )
        yield {
            "sensitivity": 100 * np.mean(cut["score"][is_positive] > 0),
            "positives covered": 100 * is_in[is_positive].mean(),
            "negatives covered": 100 * is_in[~is_positive].mean(),
        }


def marked(name):
    for train, test in folds(name):
        model, values = miltool.fit(train, "minb"), test.bags.instances
        deviations = train.bags.instances.std(axis=0)
        is_first = np.arange(values.shape[1]) == 0
        changes = {
            "as they are": values,
            "times 10": 10 * values,
            "times 0.1": values / 10,
            "shifted": values + 3 * deviations,
            "the first shifted": values + 3 * deviations * is_first,
            "reversed": values[:, ::-1],
        }
        yield {
            change: 100 * model.predict(test.bags.with_instances(moved))["unfamiliar"].mean()
            for change, moved in changes.items()
        }


def rare_class_covered(seed):
    """The per cent of new bags that are covered, of a class with 30 of the 375 training bags."""
    random, y = np.random.default_rng(seed), np.arange(375) < 30
    train = random.normal(0.5 * y[:, None, None], size=(375, 3, 2))
    model = miltool.fit((list(train), 1 * y), LDA, uncertainty=True)
    new = list(random.normal(0.5, size=(1000, 3, 2)))
    return 100 * model.predict(new)["classes"].str.contains("1").mean()


def means(rows):
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", miltool.MiltoolWarning)
    print("Bags that are marked as unfamiliar, in per cent")
    shares = pd.DataFrame({name: means(marked(name)) for name in BENCHMARKS}).T
    print(shares.round(1).to_string(), flush=True)
    rare = np.array([rare_class_covered(seed) for seed in range(200)])
    print(
        f"A rare class: {rare.mean():.1f}% covered, and 80% in {np.sum(rare >= 80)} of 200 trials"
    )
    found = {
        (method, name): means(on_new_bags(name, method))
        for method in ("set_kernel", "mind", "miccllr")
        for name in BENCHMARKS
    }
    print(pd.DataFrame(found).T.round(1))
    print(pd.DataFrame(found).T.mean().round(1))
