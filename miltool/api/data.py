"""Looks at data without training on it: `info`, `convert` and `select`."""

import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from miltool.core.destinations import Destination
from miltool.core.errors import ConfigError, MiltoolError, flag, warn, warn_ignored_option
from miltool.core.inputs import as_rows
from miltool.core.seals import is_sealed
from miltool.datasets.catalogue import CATALOGUE
from miltool.datasets.conversion import check_format, write_dataset
from miltool.datasets.dataset import Dataset
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, examined
from miltool.datasets.options import STUDY_OPTIONS
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.datasets.sources import files_read, locate
from miltool.datasets.summary import groups_text
from miltool.models.storage.format_detection import is_model_file


@with_reading_options
def info(data: Any, **options: Unpack[ReadingOptions]) -> dict[str, Any]:
    """What `miltool info --json` tells of a data set, or of a model or its file.

    `data` is as for `fit`, and `options` are as for `load_dataset`. It does not stop on what
    training would, but lists that under "questions".
    """
    is_file = isinstance(data, str | Path) and data not in CATALOGUE and is_model_file(locate(data))
    if is_file or hasattr(data, "_facts"):
        from miltool.api.models import Model  # scikit-learn is slow to import

        for name in options:
            raise MiltoolError(f"{flag(name)} says how to read data, but this is a model.")
        return (Model.load(locate(data)) if is_file else data)._facts()
    dataset, questions = examined(data, options)
    warn_of_unused_unrelated(options, dataset)
    for question in questions:
        warn(f"training would stop here: {question}")
    if dataset.looks_like_regression:
        warn(
            f"the labels look like measurements; to predict them, name them with {flag('target')}."
        )
    dataset.warn_of_huge_values()
    return _facts(dataset) | {"questions": questions}


@with_reading_options
def convert(
    data: Any, path: str | Path, *, force: bool = False, **options: Unpack[ReadingOptions]
) -> Dataset:
    """Write data as relational ARFF for WEKA, or as CSV with one instance a row, and return it.

    `path` ends in .arff, .csv or .tsv, and then perhaps in .gz, .bz2 or .xz. An earlier conversion
    of the same file is replaced, and with `force` any file but an input. `options` are as for
    `load_dataset`.
    """
    check_format(path := Path(path))
    for name in options.keys() & {*STUDY_OPTIONS}:
        raise MiltoolError(f"{flag(name)} does not apply: every bag and column is converted.")
    inputs = files_read(data, options)
    origin = os.path.realpath(inputs[0]) if inputs else "data in memory"
    # A conversion of other data is kept, as it may be all that is left of that data.
    purpose = f"conversion of {origin}"
    destination = Destination(path, purpose, inputs=inputs, force=force, is_kept=is_sealed)
    write_dataset(dataset := as_dataset(data, options), destination)
    warn_of_unused_unrelated(options, dataset)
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
    """Rank the features of data in any form by mRMR, as `miltool select` does.

    It uses every label, so to measure the accuracy of a selection, put `select` in a spec instead.
    The settings are those of `MRMR`, with `sigmas` for its `threshold`; by default up to 10
    features, by "mid" for classes and else by "fcq". `options` are as for `load_dataset`.

    Returns
    -------
    DataFrame
        By rank, each feature's `name`, its `index` from 0, and its `relevance`, `redundancy` and
        `score`. The `attrs` name the data set and the criterion.
    """
    from miltool.selection.attributes import rank_attributes
    from miltool.selection.mrmr import CORRELATION_CRITERIA, MRMR

    cuts = {"discretisation": discretisation, "bins": bins, "sigmas": sigmas}
    if "threshold" in options and "target" not in options:
        raise ConfigError(
            f"{flag('threshold')} splits a {flag('target')} into classes; to say where the "
            f"features are cut, use {flag('sigmas')}."
        )
    if bins is not None and discretisation != "quantile":
        raise ConfigError(f"{flag('bins')} needs {flag('discretisation', 'quantile')}.")
    dataset = as_dataset(data, options)
    warn_of_unused_unrelated(options, dataset)
    dataset = dataset.labelled()
    dataset.bags.refuse_if_large("ranking takes all instances at once")
    criterion = criterion or ("mid" if dataset.classes else "fcq")
    for name in (name for name, value in cuts.items() if value is not None):
        if criterion in CORRELATION_CRITERIA:
            warn_ignored_option(f"{flag(name)} has no effect here: {criterion} cuts no feature.")
        elif name == "sigmas" and discretisation not in (None, "sigma"):
            warn_ignored_option(
                f"{flag(name)} has no effect here: it is for {flag('discretisation', 'sigma')}."
            )
    given = {"k": k, "discretisation": discretisation, "threshold": sigmas, "bins": bins}
    selector = MRMR(min(10, dataset.bags.n_features)).set_params(criterion=criterion)
    selector.set_params(**{name: value for name, value in given.items() if value is not None})
    ranked = rank_attributes(dataset._task, selector, dataset.bags.loaded(), dataset.y)
    ranked.attrs = {"dataset": dataset.name, "criterion": criterion}
    return ranked


def _facts(dataset: Dataset) -> dict[str, Any]:
    bags = dataset.bags
    counts = np.bincount(dataset.codes + 1, minlength=len(dataset.classes) + 1)[1:].tolist()
    truth, known = dataset.instance_truth, dataset.y[dataset.is_labelled]
    return {
        "name": dataset.name,
        "bags": len(bags),
        "instances": bags.n_instances,
        "features": bags.n_features,
        "task": dataset.task,
        "target": None,
        "classes": dict(zip(dataset.classes, counts, strict=True)),
        "positive": dataset.classes[1] if len(counts) == 2 else None,
        "unlabelled": int((~dataset.is_labelled).sum()),
        "instance_truth": None
        if truth is None
        else {
            "positive": int((truth == 1).sum()),
            "negative": int((truth == 0).sum()),
            "unknown": int(np.isnan(truth).sum()),
        },
        "bag_sizes": {"min": int(bags.sizes.min()), "max": int(bags.sizes.max())},
        "missing_values": sum(int(np.isnan(bag).sum()) for bag in bags),
        "feature_names": bags.feature_names,
        "nominal": [feature.name for feature in bags.features or () if feature.categories],
        "groups": None if bags.groups is None else len(set(bags.groups) - {""}),
        "grouped": None if bags.groups is None else groups_text(dataset),
        "folds": dataset.folds and len(set(dataset.folds) - {""}),
        "weighted": dataset.weights is not None,
        "columns": dataset._columns,
        "left_out": dataset.left_out,
        "covariates": {} if bags.covariates is None else _covariates(bags.covariates),
        **(dataset._task.facts(known, dataset.roles) if known.size else {}),
        **({} if dataset._files is None else {"files": dataset._files["file"].nunique()}),
        **({"held_out": int(own.is_held_out.sum())} if (own := dataset._own).holdout else {}),
    }


def _covariates(table: pd.DataFrame) -> dict[str, Any]:
    return {
        str(name): {"categories": list(feature.categories or ()), "missing": int(gaps.sum())}
        for (name, gaps), feature in zip(
            table.isna().items(), as_rows(table).features or (), strict=True
        )
    }
