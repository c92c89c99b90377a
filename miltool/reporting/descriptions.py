"""What `info` and `select` give, as text for a terminal."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from miltool.core.errors import listing
from miltool.datasets.roles import EXPECTED_REASONS
from miltool.datasets.summary import left_out_text
from miltool.reporting.formats import one_line


def info_text(facts: dict[str, Any]) -> str:
    rows = _model_rows(facts) if "method" in facts else _data_rows(facts)
    return "\n".join(f"{name:17}{one_line(str(value))}" for name, value in rows.items() if value)


def left_out_line(facts: dict[str, Any]) -> str:
    """Name the columns of a data set that were left out unasked, if any were."""
    unasked = {name: why for name, why in facts["left_out"].items() if why not in EXPECTED_REASONS}
    return f"Left out {left_out_text(unasked)}." if unasked and "method" not in facts else ""


def selection_text(ranked: pd.DataFrame) -> str:
    rows = [["rank", "feature", *ranked.columns[1:]]]
    for rank, name, column, *figures in ranked.itertuples():
        rows.append([str(rank), one_line(name), str(column), *(f"{x:.4f}" for x in figures)])
    alignment = ["right", "left", "right", "right", "right", "right"]
    return tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=alignment)


def _model_rows(facts: dict[str, Any]) -> dict[str, Any]:
    classes = (
        f"'{name}'" + " (positive)" * (name == facts["positive"]) for name in facts["classes"]
    )
    names = listing(facts["feature_names"], most=5) or "by position"
    return {
        "method": facts["method"],
        "task": facts["task"],
        "training bags": facts["bags"],
        "features": f"{facts['features']} ({names})",
        "covariates": listing(facts["covariates"], most=20),
        "classes": ", ".join(classes),
        "reading": ", ".join(f"{name}: {value}" for name, value in facts["reading"].items()),
        "read as": facts["read_as"],
        "remarks": " ".join(facts["remarks"]),
        "uncertainty": facts["uncertainty"] and "predictions come with intervals or sets",
        "record": facts["record"] and "present, so tests leave out the training bags",
        "versions": ", ".join(f"{name} {one}" for name, one in facts["versions"].items()),
    }


def _data_rows(facts: dict[str, Any]) -> dict[str, Any]:
    classes = [
        f"'{name}': {count}" + " (positive)" * (name == facts["positive"])
        for name, count in facts["classes"].items()
    ]
    target, truth = facts["target"], facts["instance_truth"]
    sizes = " to ".join(map(str, sorted({*facts["bag_sizes"].values()})))
    return {
        "name": facts["name"],
        "columns": ", ".join(
            f"{role.replace('_', ' ')}: '{name}'" for role, name in facts["columns"].items()
        ),
        "bags": facts["bags"],
        "files": facts.get("files"),
        "instances": f"{facts['instances']} ({sizes} a bag)",
        "features": f"{facts['features']} ({listing(facts['feature_names'], most=5)})",
        "nominal": listing(facts["nominal"]),
        "left out": left_out_text(facts["left_out"], most=12),
        "missing values": facts["missing_values"],
        "covariates": ", ".join(_covariate(*pair) for pair in facts["covariates"].items()),
        "classes": ", ".join(classes),
        "target": target and _range(target),
        "time": "time" in facts and _range(facts["time"]),
        "events": "events" in facts and "{events} seen, {censored} censored".format(**facts),
        "instance truth": truth and ", ".join(f"{n} {kind}" for kind, n in truth.items() if n),
        "unlabelled bags": facts["unlabelled"],
        "groups": (facts["grouped"] or "").replace(" groups", "", 1),
        "folds": facts["folds"],
        "held out": facts.get("held_out"),
        "bag weights": facts["weighted"] and "present; training ignores them",
    }


def _covariate(name: str, facts: dict[str, Any]) -> str:
    kind = f"{len(facts['categories'])} categories" if facts["categories"] else "numbers"
    gaps = f", {facts['missing']} missing" if facts["missing"] else ""
    return f"'{name}' ({kind}{gaps})"


def _range(target: dict[str, Any]) -> str:
    digits = max(6, len(f"{abs(target['mean']):.0f}") + 3)
    low, high, mean = (f"{target[key]:.{digits}g}" for key in ("min", "max", "mean"))
    return f"{target['name']}: {low} to {high}, mean {mean}"
