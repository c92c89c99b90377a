"""How often the 95% intervals hold the truth, and the paired test errs: `[--trials N]`.

Classes: each bag has one feature, normal about its class's mean, and is classified by the sign.
Over folds the cut is learnt, midway between the training means. AUC and accuracy are simulated
apart, each at the distance between the classes that gives it. A target: a line is fitted to it.
The truth over folds is the mean score of the folds' own models on the whole population.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from miltool.analysis.differences import against_baseline
from miltool.analysis.resampled import fold_intervals
from miltool.analysis.table import ScoreTable
from miltool.core.bags import Bags
from miltool.core.metrics import Evidence, measure
from miltool.core.tasks import CLASSIFICATION
from miltool.datasets.dataset import Dataset
from miltool.experiments.config import experiment_from
from miltool.experiments.runner import make_plan
from miltool.experiments.scoring import score
from miltool.models.intervals import bootstrap_intervals

# Bags, the share of positive ones, and the bags of a group, which are copies of each other.
DESIGNS = [(20, 0.5, 1), (40, 0.5, 1), (100, 0.5, 1), (40, 0.25, 1), (120, 0.5, 3)]
TRUTHS = [("accuracy", 95), ("auc", 99), ("accuracy", 75), ("auc", 80)]
REPEATS = 3  # as `miltool compare` has


def tables(data, fit, methods):
    """The results of an experiment in which `fit(method, train, test)` gives the test scores."""
    settings = {"datasets": [data], "cv": {"repeats": REPEATS}}
    specs = {name: {"type": "mind", "random_state": name} for name in range(methods)}
    plan = make_plan(experiment_from(settings | {"methods": specs}, Path("coverage.yaml")))
    (problem,), facts = plan.problems, {"seconds": 0, "tuned": None, "warnings": []}
    splits = dict(zip(problem.split_keys, problem.splits, strict=True))  # repeats can share one
    work = [
        (key, {method.key: {"scores": fit(at, split.train, split.test), **facts}})
        for key, split in splits.items()
        for at, method in enumerate(plan.experiment.methods)
    ]
    return score(plan, work, {})


def dataset(size, groups=None, **answers):
    bags = Bags(np.zeros((size, 1)), np.ones(size), groups=groups)
    return Dataset("data", bags, tuple(map(str, range(size))), **answers)


def class_trial(rng, metric, truth, size, positives, copies):
    """Whether the intervals on a test file and over folds hold the truth; and their widths."""
    half = stats.norm.ppf(truth / 100) / (1 if metric == "accuracy" else np.sqrt(2))
    y = (np.arange(size // copies) < positives * size // copies).astype(int)
    x, y = ((2 * y - 1) * half + rng.normal(size=len(y))).repeat(copies), y.repeat(copies)
    groups, truths = np.arange(size) // copies if copies > 1 else None, []

    def fit(_, train, test):
        cut = (x[train][y[train] == 1].mean() + x[train][y[train] == 0].mean()) / 2
        right = stats.norm.cdf([half - cut, half + cut]) @ [positives, 1 - positives]
        truths.append(100 * right if metric == "accuracy" else truth)
        return x[test] - cut

    results = tables(dataset(size, groups, classes=("0", "1"), codes=y), fit, 1)
    (folds,) = fold_intervals(ScoreTable.from_results(results, metric)).values()
    file = bootstrap_intervals(CLASSIFICATION, [metric], Evidence(y, x, groups=groups))[metric]
    held = [file.low <= truth <= file.high, folds.low <= np.mean(truths) <= folds.high]
    return [*(100 * one for one in held), file.high - file.low, folds.high - folds.low]


def target_trial(rng, size, is_skewed):
    """Two equally good lines, on two noisy measurements of the target."""

    def draw(count):
        y = rng.lognormal(0, 0.75, count) if is_skewed else rng.normal(size=count)
        return y, y + rng.normal(0, 0.65 * (1.15 if is_skewed else 1), (2, count))

    (y, x), (all_y, all_x), truths = draw(size), draw(50_000), []

    def fit(method, train, test):
        line = np.polyfit(x[method, train], y[train], 1)
        if method == 0:
            truths.append(measure(["r2"], Evidence(all_y, np.polyval(line, all_x[0])))["r2"])
        return np.polyval(line, x[method, test])

    results = tables(dataset(size, classes=(), codes=np.full(size, -1), targets=y), fit, 2)
    row = []
    for metric, truth in (
        ("r2", np.mean(truths)),
        ("spearman", stats.spearmanr(all_y, all_x[0])[0]),
    ):
        table = ScoreTable.from_results(results, metric)
        value, low, high = fold_intervals(table)["0", "data"]
        (duel,) = against_baseline(table, "0", 0.05)
        row += [truth, value, 100 * (low <= truth <= high), 100 * (duel.outcome != "tie")]
    return row


def main(trials):
    rng = np.random.default_rng(0)
    rows = {
        (*truth, *design): np.mean([class_trial(rng, *truth, *design) for _ in range(trials)], 0)
        for truth in TRUTHS
        for design in DESIGNS
    }
    columns = ["test file, %", "folds, %", "test file, width", "folds, width"]
    table = pd.DataFrame(rows, columns).T
    print(table.rename_axis(["metric", "truth", "bags", "positive", "group"]).round(1).to_string())
    rows = {
        (size, is_skewed): np.mean([target_trial(rng, size, is_skewed) for _ in range(trials)], 0)
        for is_skewed in (False, True)
        for size in (20, 40, 100)
    }
    parts = ["truth", "table", "covered, %", "false alarms, %"]
    table = pd.DataFrame(rows, pd.MultiIndex.from_product([["r2", "spearman"], parts])).T
    print(table.rename_axis(["bags", "skewed"]).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    main(parser.parse_args().trials)
