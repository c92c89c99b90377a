"""`info`, `convert` and `select`: the public functions that use data but train no method.

`with_reading_options` spells out a function's `**options` in its signature and docstring.
`CATALOGUE` holds the benchmark data sets by name, and `locate` finds the file behind such a name or
a path. `STUDY_OPTIONS` are "where", "holdout", "stratify", "subgroup" and "covariates".
`warn_of_unused_unrelated` warns if the option `unrelated` is set although no test bags are held
out. `flag` spells an option as the user writes it.

A `Destination` is a file to be written. It replaces an existing file only with `force`, or if
miltool wrote that file for the same `purpose`. A file that miltool wrote for another purpose
(`matches_checksum`) is backed up and then replaced.
"""

import os
from collections import Counter
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from miltool.core.checksums import matches_checksum
from miltool.core.destinations import Destination
from miltool.core.errors import ConfigError, MiltoolError, flag, warn, warn_ignored_option
from miltool.core.inputs import as_singleton_bags
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.checks.outcome import UNCLEAR_POSITIVE
from miltool.datasets.conversion import check_output_format, write_dataset
from miltool.datasets.dataset import Dataset
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, load_with_ambiguities
from miltool.datasets.options import STUDY_OPTIONS
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.datasets.sources import input_paths, locate
from miltool.datasets.summary import groups_text
from miltool.models.storage.format_detection import is_model_file


@with_reading_options
def info(data: Any, **options: Unpack[ReadingOptions]) -> dict[str, Any]:
    """Describe a data set or a model, as `miltool info --json` does.

    Training stops with an error if the data is ambiguous, for example if the positive class is
    unclear. This function only warns about the ambiguity, and still describes the data.

    Parameters
    ----------
    data : str, Path, Dataset, DataFrame, tuple of (bags, labels) or Model
        The data, in any form that `fit` accepts, or a model, or the path of a model file.
    **options
        The options for reading the data, as in `miltool.load_dataset`. They are not allowed if
        `data` is a model.

    Returns
    -------
    facts : dict
        For data, the keys include "bags", "instances" and "features" (their counts), "classes" (the
        size of each class) and "columns" (the column that has each role, such as the label). The
        key "questions" lists the ambiguities that would stop training.

        For a model, the keys include "method", "task", "feature_names", "classes" and "versions".

    Examples
    --------
    >>> import miltool
    >>> facts = miltool.info("musk1")
    >>> facts["bags"], facts["instances"], facts["features"]
    (92, 476, 166)
    """
    is_file = isinstance(data, str | Path) and data not in CATALOGUE and is_model_file(locate(data))
    if is_file or hasattr(type(data), "explain"):  # a Model, whose module is slow to import
        from miltool.api.models import Model, describe_model

        if options:
            raise MiltoolError(f"{flag(min(options))} says how to read data, but this is a model.")
        return describe_model(Model.load(locate(data)) if is_file else data)
    dataset, questions = load_with_ambiguities(data, dict(options))
    warn_of_unused_unrelated(options, dataset)
    for question in questions:
        warn(f"training would stop here: {question}")
    if dataset.looks_like_regression:
        hint = f"to predict them, name them with {flag('target')}"
        warn(f"the labels look like measurements; {hint}.")
    dataset.warn_of_huge_values()  # values that dwarf the rest of their feature
    facts = _describe_dataset(dataset) | {"questions": questions}
    if any(UNCLEAR_POSITIVE in question for question in questions):
        facts["positive"] = None
    return facts


@with_reading_options
def convert(
    data: Any, path: str | Path, *, force: bool = False, **options: Unpack[ReadingOptions]
) -> Dataset:
    """Write data as relational ARFF for WEKA, or as CSV with one instance per row.

    Parameters
    ----------
    data : str, Path, Dataset, DataFrame or tuple of (bags, labels)
        The data, as a name that `miltool datasets` lists, a path, or an object in memory.
    path : str or Path
        The file to write. Its name must end in .arff, .csv or .tsv, optionally followed by .gz,
        .bz2 or .xz for compression. An existing file is replaced if it is an earlier conversion of
        the same input file.
    force : bool, default=False
        If True, any other existing file at `path` is replaced too. An input file is never replaced.
    **options
        The options for reading the data, as in `miltool.load_dataset`. Use `where` to convert only
        some bags. The options `holdout`, `stratify`, `subgroup` and `covariates` are not allowed.

    Returns
    -------
    dataset : Dataset
        The data that was written.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.5, 1.0], [1.5, 2.0]], [[2.5, 3.0]]]
    >>> dataset = miltool.convert((bags, ["no", "yes"]), "toy.arff")
    >>> miltool.load_dataset("toy.arff").bags.sizes.tolist()
    [2, 1]
    """
    path, reading = Path(path), dict(options)
    check_output_format(path)
    if refused := [name for name in reading if name in STUDY_OPTIONS and name != "where"]:
        raise MiltoolError(f"{flag(refused[0])} does not apply: every bag and column is converted.")
    inputs = input_paths(data, reading)
    origin = os.path.realpath(inputs[0]) if inputs else "data in memory"
    # An earlier conversion of other data is backed up, as it may be all that is left of that data.
    purpose = f"conversion of {origin}"
    destination = Destination(
        path, purpose, inputs=inputs, force=force, needs_backup=matches_checksum
    )
    dataset = as_dataset(data, reading)
    warn_of_unused_unrelated(reading, dataset)
    write_dataset(dataset, destination)
    return dataset


@with_reading_options
def select(
    data: Any,
    k: int | None = None,
    criterion: str | None = None,
    *,
    discretisation: str | None = None,
    sigmas: float | None = None,
    bins: int | None = None,
    **options: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Rank the features by minimum redundancy and maximum relevance, as `miltool select` does.

    The ranking uses the labels of all bags, so cross-validating the chosen features on the same
    data would be too optimistic. To measure the accuracy of a selection, put the key `select` in a
    method's settings instead. The features are then selected again in each fold.

    Parameters
    ----------
    data : str, Path, Dataset, DataFrame or tuple of (bags, labels)
        The data, as a name that `miltool datasets` lists, a path, or an object in memory.
    k : int, default=None
        How many features to rank. None means 10, or all if there are fewer.
    criterion : {"mid", "miq", "fcd", "fcq", "maxrel", "maxdep"}, default=None
        The criterion by which features are ranked. `MRMR` describes the choices. If None, it is
        "mid" for classification and "fcq" otherwise.
    discretisation : {"sigma", "binary", "quantile"}, default=None
        How features are binned to compute mutual information. `MRMR` describes the choices. If
        None, "sigma" is used.
    sigmas : float, default=None
        With the discretisation "sigma", each feature is cut at this many standard deviations from
        its mean. `MRMR` calls this parameter `threshold`. If None, it is 1.
    bins : int, default=None
        The number of bins for the discretisation "quantile". If None, it is 5.
    **options
        The options for reading the data, as in `miltool.load_dataset`.

    Returns
    -------
    ranking : DataFrame
        One row per feature, in order of rank. The columns are the feature's `name`, its `index`
        (counted from 0), its `relevance`, its `redundancy` and its `score`. The data frame's
        `attrs` hold the names of the data set and of the criterion.

    Examples
    --------
    >>> import miltool
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"noise": [0.3, 0.1, 0.2, 0.4], "dose": [0.1, 0.2, 5.1, 5.3]})
    >>> rows["label"] = ["no", "no", "yes", "yes"]
    >>> miltool.select(rows, k=1, criterion="fcq", bag="none")["name"].tolist()
    ['dose']
    """
    from miltool.selection.mrmr import CORRELATION_CRITERIA, MRMR
    from miltool.selection.on_bags import rank_features

    if "threshold" in options and "target" not in options:
        raise ConfigError(
            f"{flag('threshold')} splits a {flag('target')} into classes; to say where the "
            f"features are cut, use {flag('sigmas')}."
        )
    if isinstance(sigmas, int | float) and not 0 < sigmas < np.inf:
        raise ConfigError(f"{flag('sigmas')} must be a number above 0.")
    if bins is not None and discretisation != "quantile":
        raise ConfigError(f"{flag('bins')} needs {flag('discretisation', 'quantile')}.")
    dataset = as_dataset(data, dict(options))
    warn_of_unused_unrelated(options, dataset)
    dataset = dataset.labelled()  # without the unlabelled and the held-out bags
    dataset.bags.refuse_if_large("ranking takes all instances at once")  # too large for memory
    criterion = criterion or ("mid" if dataset.classes else "fcq")
    for name, value in {"discretisation": discretisation, "bins": bins, "sigmas": sigmas}.items():
        if value is not None and criterion in CORRELATION_CRITERIA:
            warn_ignored_option(f"{flag(name)} has no effect here: {criterion} cuts no feature.")
        elif value is not None and name == "sigmas" and discretisation not in (None, "sigma"):
            needed = flag("discretisation", "sigma")
            warn_ignored_option(f"{flag(name)} has no effect here: it is for {needed}.")
    params = {"k": k, "discretisation": discretisation, "threshold": sigmas, "bins": bins}
    selector = MRMR(min(10, dataset.bags.n_features)).set_params(criterion=criterion)
    selector.set_params(**{name: value for name, value in params.items() if value is not None})
    ranking = rank_features(dataset.task_type, selector, dataset.bags.loaded(), dataset.y)
    ranking.attrs = {"dataset": dataset.name, "criterion": criterion}
    return ranking


def _describe_dataset(dataset: Dataset) -> dict[str, Any]:
    """Return the facts about a data set that `info` gives, by the keys of its JSON.

    `dataset.codes` has each bag's class code, or -1 if it has no label; adding 1 puts those bags in
    a bin that is dropped. `instance_truth` has the labels of single instances, and `folds` each
    bag's fold, if a column gave those. `role_columns` and `roles` name the columns by role, such as
    "label", and `left_out` says why each unused column is no feature. `instance_files` has each
    instance's file, if a bag may have several. `bag_columns.holdout` is the column that marks a
    test set. "excluded" counts the bags that were left out for each reason.
    """
    bags, y_known = dataset.bags, dataset.y[dataset.is_labelled]
    class_sizes = np.bincount(dataset.codes + 1, minlength=len(dataset.classes) + 1)[1:].tolist()
    facts: dict[str, Any] = {
        "name": dataset.name,
        "bags": len(bags),
        "instances": bags.n_instances,
        "features": bags.n_features,
        "task": dataset.task,
        "target": None,
        "classes": dict(zip(dataset.classes, class_sizes, strict=True)),
        "positive": dataset.classes[1] if len(class_sizes) == 2 else None,
        "unlabelled": int((~dataset.is_labelled).sum()),
        "instance_truth": None,
        "bag_sizes": {"min": int(bags.sizes.min()), "max": int(bags.sizes.max())},
        "missing_values": sum(int(np.isnan(bag).sum()) for bag in bags),
        "feature_names": bags.feature_names,
        "nominal": [feature.name for feature in bags.features or () if feature.categories],
        "groups": None if bags.groups is None else len(set(bags.groups) - {""}),
        "grouped": None if bags.groups is None else groups_text(dataset),
        "folds": dataset.folds and len(set(dataset.folds) - {""}),
        "weighted": dataset.weights is not None,
        "columns": dataset.role_columns,
        "left_out": dataset.left_out,
        "covariates": {} if bags.covariates is None else _describe_covariates(bags.covariates),
    }
    if (y_instances := dataset.instance_truth) is not None:
        facts["instance_truth"] = {
            "positive": int((y_instances == 1).sum()),
            "negative": int((y_instances == 0).sum()),
            "unknown": int(np.isnan(y_instances).sum()),
        }
    if y_known.size:  # the range of a target, or the events of survival
        facts |= dataset.task_type.describe_outcome(y_known, dataset.roles)
    if dataset.event_codes:
        facts["event_codes"] = dataset.event_codes
    if dataset.instance_files is not None:
        facts["files"] = dataset.instance_files["file"].nunique()
    if dataset.selection.conditions:
        facts["where"] = dataset.selection.name
    if dataset.excluded:
        facts["excluded"] = dict(Counter(dataset.excluded.values()))
    if dataset.bag_columns.holdout:
        facts["held_out"] = int(dataset.bag_columns.is_held_out.sum())
    return facts


def _describe_covariates(covariates: pd.DataFrame) -> dict[str, Any]:
    """Return each covariate's categories, if it has any, and its number of missing values.

    Covariates are variables of whole bags, such as age. `as_singleton_bags` makes each row a bag of
    one instance, whose `features` describe the columns.
    """
    features, n_missing = as_singleton_bags(covariates).features or (), covariates.isna().sum()
    return {
        str(name): {"categories": list(feature.categories or ()), "missing": int(count)}
        for (name, count), feature in zip(n_missing.items(), features, strict=True)
    }
