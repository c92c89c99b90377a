"""Whether the site check keeps a scanner from passing for a finding, and still finds a real one.

    python -m benchmarks.sites [--trials N] [--real]

Each of 200 patients has an age and a site, and both move the outcome. The instances show the site's
scanner clearly. With a signal they also show a hidden level that moves the outcome. A trial *says
that the instances add something* if a method wins the paired test against the age alone, by which
the run's verdict goes. The table has the per cent of such trials, without and with `subgroup`.

To be cheap, a method is a least-squares line, and from its scores on all is miltool's own code. A
saved model is judged without a look at the training bags' sites. With `--real`, `statistics` runs
through `miltool.compare` instead, on two classes and two strong sites, and a last column has a
signal that is three times as strong.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import miltool
from benchmarks.simulation import ALPHA, TASKS, answers, blank, line, scored
from miltool.analysis.differences import compare_methods
from miltool.analysis.table import ScoreTable
from miltool.api.results import run_of
from miltool.core.survival import survival_records
from miltool.core.tasks import CLASSIFICATION, REGRESSION
from miltool.datasets.bag_columns import BagColumns
from miltool.datasets.loading import as_dataset
from miltool.experiments.runner import make_plan
from miltool.experiments.sources import Source
from miltool.models import intervals

SIZE, MAX_FALSE_ALARMS = 200, 8
# The number of sites, and the deviation of their effects on the outcome, whose noise has 1.
SITES = {"2 sites, strong": (2, 0.8), "2 sites, weak": (2, 0.25), "6 sites, weak": (6, 0.25)}


def draw(task, n_sites, strength, signal, rng):
    """Return the age and the features in one array, the outcome, and the sites."""
    site, (age, level) = rng.permutation(np.arange(SIZE) % n_sites), rng.normal(size=(2, SIZE))
    effect = (site - site.mean()) / site.std()
    features = np.column_stack([3 * effect, level, np.zeros(SIZE)]) + rng.normal(size=(SIZE, 3)) / 2
    cause = strength * effect + 0.3 * age + signal * level
    if task is CLASSIFICATION:
        y = (cause + rng.normal(size=SIZE) > 0).astype(int)
    elif task is REGRESSION:
        y = cause + rng.normal(size=SIZE)
    else:
        time, end = rng.exponential(np.exp(-cause)), rng.exponential(2.3, SIZE)
        y = survival_records(time < end, np.minimum(time, end))
    return np.column_stack([age, features]), y, site.astype(str)


def dataset(task, X, y, site):
    data = as_dataset((miltool.Bags(X, np.ones(SIZE, int)), y), {}, task)
    if site is None:
        return data
    return replace(data, bag_columns=BagColumns(pd.DataFrame({"site": site}), subgroups=("site",)))


def adds_something(results, baseline):
    table = ScoreTable.from_results(results, results.task.main_metrics[0])
    tests = compare_methods(table.within_subgroups or table, baseline, ALPHA)
    return any(test.outcome == "win" for test in tests)


def trial(task, design, is_checked, sample):
    """The first method has the age alone, and the second the instances too."""
    X, y, site = sample()
    X_test, y_test, test_site = (X, y, site) if design == "3×10 folds" else sample()
    train = dataset(task, X, y, site if is_checked and design != "a saved model" else None)
    test = None if X_test is X else dataset(task, X_test, y_test, test_site if is_checked else None)
    experiment = replace(blank(task, 2, 10, 3), sources=[Source("d0", train, {}, test)], times=())
    plan = make_plan(experiment).with_settings(metrics=list(task.main_metrics[:1]))

    def predict(_, split, method_index):
        columns = slice(None if method_index else 1)
        model = line(task, X[split.train, columns], y[split.train])
        return answers(task, model(X_test[split.test, columns]))

    return adds_something(scored(plan, predict), "m0")


def real_trial(task, design, is_checked, sample):
    X, y, site = sample()
    frame = pd.DataFrame(X[:, 1:].repeat(5, axis=0)).add_prefix("f")
    frame += np.random.default_rng(0).normal(size=frame.shape) / 2
    by_bag = {"bag": np.arange(SIZE), "age": X[:, 0], "label": y, "site": site}
    frame = frame.assign(**{name: column.repeat(5) for name, column in by_bag.items()})
    options = {"subgroup": "site"} if is_checked else {"ignore": "site"}
    results = miltool.compare(frame, "statistics", jobs=1, covariates="age", **options)
    return adds_something(run_of(results), "covariates")


def main(trials, is_real):
    warnings.simplefilter("ignore", miltool.MiltoolWarning)
    intervals._N_RESAMPLES = 2  # the tests use none
    cases = list(product(TASKS.items(), ["3×10 folds", "a test set", "a saved model"], SITES))
    columns = {"unchecked": (0, False), "checked": (0, True), "with a signal": (1, True)}
    if is_real:
        cases, columns = cases[:1], columns | {"with a strong one": (3, True)}
    rows = []
    for (name, task), design, sites in cases:
        rng, row = np.random.default_rng([*f"{name} {design} {sites}".encode()]), {}
        for column, (signal, is_checked) in columns.items():

            def sample(arguments=(task, *SITES[sites], signal, rng)):
                return draw(*arguments)

            run = real_trial if is_real else trial
            n_trials = trials if column == "checked" else trials // 4
            row[column] = 100 * np.mean(
                [run(task, design, is_checked, sample) for _ in range(n_trials)]
            )
        rows.append({"task": name, "design": design, "sites": sites} | row)
    table = pd.DataFrame(rows)
    print(table.round(1).to_string(index=False))
    return (table["checked"] > MAX_FALSE_ALARMS).any()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="a quarter for the other columns")
    parser.add_argument("--real", action="store_true", help="with a real method")
    given = parser.parse_args()
    raise SystemExit(bool(main(given.trials, given.real)))
