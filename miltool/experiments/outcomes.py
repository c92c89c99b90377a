"""Several labels or targets of one file, each of which an experiment takes as a data set."""

from pathlib import Path
from typing import Any

from miltool.core.errors import ConfigError, flag
from miltool.datasets.formats.files import plain_name
from miltool.datasets.loading import labels_of
from miltool.datasets.options import ALL, NONE, OUTCOME_OPTIONS, SEVERAL_OUTCOMES, as_repeated

Reading = dict[str, Any]


def by_outcome(location: Any, reading: Reading) -> dict[Any, Reading]:
    """The reading options of each outcome, by its column; under None if there is just one.

    `positive` may name one class for all, or one for each.
    """
    given = {name: as_repeated(name, reading.get(name)) for name in (*SEVERAL_OUTCOMES, "positive")}
    option = "target" if given["target"] else "label"
    columns = list(dict.fromkeys(given[option]))
    # Without `label`, ARFF's last is taken, but a MATLAB file has no such default.
    is_matlab = isinstance(location, Path) and plain_name(location).suffix.lower() == ".mat"
    is_named = columns or any(reading.get(name) for name in OUTCOME_OPTIONS)
    if option == "label" and (columns == [ALL] or (is_matlab and not is_named)):
        asked = {"label": ALL if columns else None, "positive": None}
        columns = labels_of(location, reading | asked) or columns
    positives = given["positive"] * (len(columns) if len(given["positive"]) == 1 else 1)
    if len(given["positive"]) > 1 and len(positives) != len(columns):
        raise ConfigError(f"give {flag('positive')} once, or once for each {flag(option)}.")
    if len(columns) > 1 and NONE in columns:
        raise ConfigError(f"{flag(option, NONE)} cannot be one of several.")
    single = reading | {name: values[0] for name, values in given.items() if values}
    if len(columns) < 2:
        return {None: single}
    readings = {column: single | {option: column} for column in columns}
    for own, positive in zip(readings.values(), positives, strict=False):
        own["positive"] = positive
    return readings
