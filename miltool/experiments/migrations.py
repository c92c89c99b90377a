"""Upgrades the stored results of earlier releases to the current format as they are opened.

No other module knows what an earlier release wrote. `experiments.results` passes the parsed
`run.json` (a dict, changed in place) and the tables of `folds.csv` and `predictions.csv` through
the functions here. The files on disk are never changed.

Where an old run really differs from a current one, the upgrade records that in an ordinary field,
such as `ranks_within_folds=False`. A field that is merely unknown, such as a checksum, stays empty.

The first release wrote format 1. The second introduced format 2, and later ones added keys to it,
so most steps go by the keys that are absent. CHANGELOG.md lists the releases.

In `run.json`, a *cell* is one method on one data set. A data set's "tested" counts its test bags by
class, "held_out" says whether it has a fixed test set, and "missing" why it was not run. Its
"same_bags_as" names the run's first data set on the same bags. The *store* is the cache of finished
folds, whose formats are numbered separately.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.bags import Bags
from miltool.core.metrics import METRICS
from miltool.models.wilson import widen_near_bounds

_FORMAT_1_FILES = ("comparison.csv", "comparison.md", "tuning.csv", "curves.png", "predictions.csv")
_FORMAT_1_SUFFIXES = (".csv", ".md", ".tex", "_std.csv")


def upgrade_run(run: dict[str, Any]) -> None:
    """Bring the contents of `run.json` up to date, apart from what `upgrade_intervals` does.

    Up to release 0.3, metrics such as the AUC ranked the scores of different folds' models
    together. The best method's interval was not widened to allow for its selection, and only two
    files had checksums.
    """
    if run["format"] == 1:  # it had only classification, and did not list its files
        metrics = ["accuracy", *run["metrics"]]
        tables = [metric + suffix for metric in metrics for suffix in _FORMAT_1_SUFFIXES]
        run.update(format=2, task="classification", files=[*tables, *_FORMAT_1_FILES])
    run.setdefault("ranks_within_folds", False)
    run.setdefault("widens_best_interval", run["ranks_within_folds"])
    if not run.get("checksums"):
        run["checksums"] = {
            "folds.csv": run.get("scores_sha256", ""),
            "predictions.csv": run.get("predictions_sha256", ""),
        }
    _mark_same_bags(run["datasets"])


def upgrade_intervals(run: dict[str, Any], scores: pd.DataFrame) -> None:
    """Widen the second release's stored intervals, which could be a single point at 0% or 100%.

    That release did not count the test bags by class, so the classes are taken as equally
    large. Widening twice changes nothing, so such a run may be saved and opened again.

    `widen_near_bounds` widens an interval that is too narrow near a metric's bounds. Its last
    argument, the number of groups of bags, is None here.
    """
    uncounted = {data["name"]: data for data in run["datasets"] if not data.get("tested")}
    for cell in run["cells"]:
        if cell["dataset"] not in uncounted or not cell.get("intervals"):
            continue
        dataset = uncounted[cell["dataset"]]
        rows = scores[(scores["method"] == cell["method"]) & (scores["dataset"] == dataset["name"])]
        n_bags = rows["n_test"].max() if dataset["held_out"] else dataset["bags"]
        n_classes = len(dataset["classes"]) or 1
        counts = [max(n_bags // n_classes, 1)] * n_classes
        for name, (low, high) in cell["intervals"].items():
            metric, mean = METRICS[name], float(rows[name].mean())
            printed = round(mean + math.copysign(1e-9, mean), metric.decimals)  # halves go outwards
            cell["intervals"][name] = widen_near_bounds(metric, printed, low, high, counts, None)


def recover_predictions(
    predictions: pd.DataFrame, scores: pd.DataFrame, stored_format: int
) -> pd.DataFrame | None:
    """Return predictions that lack a checksum if they match the run's scores, and else None.

    Only format 1 lacks that checksum. Its predictions are accepted if they give the accuracies in
    `scores`. That format kept the finished folds of a failed method, which are dropped here, and it
    stored no probabilities.
    """
    if stored_format != 1:
        return None
    keys = ["method", "dataset"]
    predictions = predictions.merge(scores[keys].drop_duplicates())
    by_fold = scores.assign(n_correct=scores["accuracy"] * scores["n_test"] / 100)
    is_correct = predictions["label"] == predictions["prediction"]
    by_bag = predictions.assign(n_correct=is_correct, n_test=1)
    expected = by_fold.groupby(keys)[["n_correct", "n_test"]].sum()
    actual = by_bag.groupby(keys)[["n_correct", "n_test"]].sum()
    if expected.shape != actual.shape or not np.allclose(expected, actual):
        return None
    return predictions.assign(probability=np.nan)


def oldest_valid_store_format(bags: Bags, has_huge_values: bool) -> int:
    """Return the oldest store format whose folds on these bags equal those of a new fit.

    Formats 1 and 2 have the same layout. The releases that wrote format 1 treated huge values, tiny
    units and covariates differently in every method, so their folds of such data are not reused.
    A *huge* value is orders of magnitude beyond the others of its feature. `rescaling_factors` is 1
    for each feature whose unit needs no change. Covariates are values that describe a whole bag.
    """
    from miltool.core.cleaning import rescaling_factors  # scikit-learn is slow to import

    is_rescaled = (rescaling_factors(bags) != 1).any()
    return 2 if has_huge_values or is_rescaled or bags.covariates is not None else 1


def _mark_same_bags(datasets: list[dict[str, Any]]) -> None:
    """Fill in `same_bags_as`, absent up to release 0.3, from the first data set that matches."""
    for index, dataset in enumerate(datasets):
        if not dataset.get("same_bags_as") and not dataset.get("missing"):
            matches = [other for other in datasets[:index] if _have_same_bags(dataset, other)]
            dataset["same_bags_as"] = matches[0]["same_bags_as"] if matches else dataset["name"]


def _have_same_bags(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Compare the bags' checksums or, for several outcomes of one file, the numbers of bags.

    The checksum includes the labels, so it differs between outcomes. Such data sets are recognised
    by being named after their outcome's column.
    """
    if first.get("bags_sha256") and first["bags_sha256"] == second.get("bags_sha256"):
        return True
    are_outcomes = all(data["name"] in data.get("columns", {}).values() for data in (first, second))
    return are_outcomes and first["bags"] == second["bags"]
