"""Formats the output of the commands `miltool info` and `miltool select` for a terminal.

`info` is the dict that `miltool info --json` prints. It describes a saved model if it has the key
"method", and otherwise a data set.

Its "left_out" maps each column that is not used to the reason. The `EXPECTED_REASONS`, such as that
the user ignored the column, are those that need no mention.
"""

from typing import Any

import pandas as pd
from tabulate import tabulate

from miltool.core.errors import quoted_list
from miltool.core.wording import pluralise
from miltool.datasets.roles import EXPECTED_REASONS
from miltool.datasets.summary import left_out_text
from miltool.reporting.formats import one_line  # replaces line breaks by spaces

_MAX_PANEL = 60  # features that are all listed, so that a stray one can be seen


def info_text(info: dict[str, Any]) -> str:
    """Return a line for each property of a model or data set, omitting the empty ones."""
    rows = _model_rows(info) if "method" in info else _dataset_rows(info)
    return "\n".join(f"{name:17}{one_line(str(value))}" for name, value in rows.items() if value)


def left_out_line(info: dict[str, Any]) -> str:
    """Return a sentence on the columns that unexpectedly became no features, or "" if none did."""
    dropped = {name: why for name, why in info["left_out"].items() if why not in EXPECTED_REASONS}
    return f"Left out {left_out_text(dropped)}." if dropped and "method" not in info else ""


def selection_text(ranking: pd.DataFrame) -> str:
    """Format selected features, indexed by rank: a name, a column number and three scores each.

    The scores are a feature's relevance, its redundancy with the features above it, and the
    criterion that combines the two.
    """
    rows = [["rank", "feature", *ranking.columns[1:]]]
    for rank, name, column, *scores in ranking.itertuples():
        rows.append([str(rank), one_line(name), str(column), *(f"{x:.4f}" for x in scores)])
    alignment = ["right", "left", "right", "right", "right", "right"]
    return tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=alignment)


def _model_rows(info: dict[str, Any]) -> dict[str, Any]:
    """Return the text for each property of a model, by its heading.

    "reading" has the options that the model remembers for reading new data, and "read_as" says
    which columns of the training data had which purpose. "remarks" say what the fit chose. "record"
    is whether the model can recognise its training bags, and "versions" are those of the libraries
    that wrote it. Covariates are values of a whole bag, such as a patient's age. "training"
    describes the training data, but not for an old model or a bare estimator.
    """
    training = info.get("training") or {}
    names = quoted_list(info["feature_names"], max_shown=5) or "by position"
    return {
        "method": info["method"],
        "task": info["task"],
        "training bags": info["bags"],
        **(training and _training_rows(training)),
        "features": f"{info['features']} ({names})",
        "covariates": quoted_list(info["covariates"], max_shown=20),
        "classes": ", ".join(f"'{name}'{_positive_mark(name, info)}" for name in info["classes"]),
        "reading": ", ".join(f"{name}: {value}" for name, value in info["reading"].items()),
        "read as": info["read_as"],
        "remarks": " ".join(info["remarks"]),
        "uncertainty": info["uncertainty"] and "predictions come with intervals or sets",
        "record": info["record"] and "present, so tests leave out the training bags",
        "versions": ", ".join(f"{name} {version}" for name, version in info["versions"].items()),
        "data checksum": training.get("sha256"),
        "file checksum": info.get("sha256"),
    }


def _training_rows(training: dict[str, Any]) -> dict[str, Any]:
    """Return the text on a model's training data, by heading. "counts" has the classes' sizes."""
    source = training["name"] + (training["where"] and f", only bags with {training['where']}")
    sizes = zip(training["classes"], training["counts"], strict=False)  # empty without classes
    groups = training["groups"] and f"{training['groups']} groups"
    parts = [source, groups, ", ".join(f"'{name}': {n}" for name, n in sizes)]
    held_out = f"{training['held_out']} ({pluralise(training['held_out_bags'], 'bag')})"
    return {
        "trained on": "; ".join(filter(None, parts)),
        "held out": training["held_out"] and held_out,
        "left out": _describe_excluded(training["excluded"]),
    }


def _dataset_rows(info: dict[str, Any]) -> dict[str, Any]:
    """Return the text for each property of a data set, by its heading.

    "columns" maps each role, such as "bag" or "label", to its column. "instance_truth" counts the
    instances that have each label of their own. "grouped" is a phrase about the groups of bags,
    such as patients; its word "groups" is dropped, as the heading has it.
    """
    classes = [f"'{name}': {n}{_positive_mark(name, info)}" for name, n in info["classes"].items()]
    columns = [f"{role.replace('_', ' ')}: '{name}'" for role, name in info["columns"].items()]
    instance_labels = [f"{n} {label}" for label, n in (info["instance_truth"] or {}).items() if n]
    sizes = " to ".join(map(str, sorted({*info["bag_sizes"].values()})))  # min and max
    n_shown = _MAX_PANEL if info["features"] <= _MAX_PANEL else 5
    return {
        "name": info["name"],
        "columns": ", ".join(columns),
        "where": info.get("where"),
        "bags": info["bags"],
        "bags left out": _describe_excluded(info.get("excluded", {})),
        "files": info.get("files"),  # how many the instances came from
        "instances": f"{info['instances']} ({sizes} per bag)",
        "features": f"{info['features']} ({quoted_list(info['feature_names'], max_shown=n_shown)})",
        "nominal": quoted_list(info["nominal"]),  # the features that hold categories
        "left out": left_out_text(info["left_out"], max_shown=12),
        "missing values": info["missing_values"],
        "covariates": ", ".join(_describe_covariate(*item) for item in info["covariates"].items()),
        "classes": ", ".join(classes),
        "target": info["target"] and _describe_range(info["target"]),
        "time": "time" in info and _describe_range(info["time"]),
        "events": "events" in info and "{events} seen, {censored} censored".format(**info),
        "event values": quoted_list(v for v, seen in info.get("event_codes", {}).items() if seen),
        "instance truth": ", ".join(instance_labels),
        "unlabelled bags": info["unlabelled"],
        "groups": (info["grouped"] or "").replace(" groups", "", 1),
        "folds": info["folds"],
        "held out": info.get("held_out"),
        "bag weights": info["weighted"] and "present; training ignores them",
    }


def _describe_excluded(counts: dict[str, int]) -> str:
    return ", ".join(f"{pluralise(n, 'bag')} ({reason})" for reason, n in counts.items())


def _positive_mark(name: str, info: dict[str, Any]) -> str:
    return " (positive)" if name == info["positive"] else ""


def _describe_covariate(name: str, summary: dict[str, Any]) -> str:
    values = f"{len(summary['categories'])} categories" if summary["categories"] else "numbers"
    missing = f", {summary['missing']} missing" if summary["missing"] else ""
    return f"'{name}' ({values}{missing})"


def _describe_range(summary: dict[str, Any]) -> str:
    """Format a column's minimum, maximum and mean, with enough digits for large values."""
    digits = max(6, len(f"{abs(summary['mean']):.0f}") + 3)
    low, high, mean = (f"{summary[key]:.{digits}g}" for key in ("min", "max", "mean"))
    return f"{summary['name']}: {low} to {high}, mean {mean}"
