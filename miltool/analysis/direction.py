"""Which way is better in a table. A run knows; a CSV may tell by its column's name or its own."""

import re
from dataclasses import replace
from pathlib import Path

from miltool.analysis.table import ScoreTable
from miltool.analysis.table_cells import words
from miltool.core.errors import MiltoolError, flag
from miltool.core.metrics import METRICS

_PART = r"(test|train|training|val|validation|cv|mean|avg|average|median)"
# These match names as `words` gives them. A cost's word may stand anywhere, a bare one only alone.
_COST = re.compile(
    r"\b(r?ms(l?e|d)|ma[ep]e?|smape|medae|nll|ece|eer|brier|log ?loss(es)?|(cross )?entropy loss"
    r"|cross entropy|(hinge|hamming|zero one|0 1) loss|err(or)? ?rates?|misclassification"
    r"|(squared?|absolute|percentage|classification|prediction|calibration) errors?)\b"
)
_BARE_COST = re.compile(rf"({_PART} )*(errors?|errs?|loss|losses)( {_PART}| \d+)*")
_UNCLEAR = re.compile(r"error|(?<![bfg])loss|\b(errs?|times?|runtimes?|seconds|costs?)\b")
_NEGATED = re.compile(r"\b(neg|negative|negated|minus)\b")
_CHANGED = re.compile(r"\b(reduction|gain|improvement|decrease|drop|skill)s?\b")
_GAINS = [words(name) for name, metric in METRICS.items() if not metric.lower_is_better]
_GAIN = re.compile(rf"\b({'|'.join(_GAINS)}|acc)\b")


def directed(table: ScoreTable, lower_is_better: bool, higher_is_better: bool) -> ScoreTable:
    lower, higher = flag("lower_is_better", True), flag("higher_is_better", True)
    if lower_is_better and higher_is_better:
        raise MiltoolError(f"give {lower} or {higher}, and not both.")
    if table.results:
        if higher_is_better if table.lower_is_better else lower_is_better:
            given, way = (higher, "lower") if table.lower_is_better else (lower, "higher")
            raise MiltoolError(
                f"{given} is for CSV files; {table.name} is a run, and {way} {table.metric} is "
                "better."
            )
        return table
    if lower_is_better or higher_is_better:
        return replace(table, lower_is_better=lower_is_better)
    for name in (table.metric or "", Path(table.name).name):
        said = words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
        is_cost = bool(_COST.search(said) or _BARE_COST.fullmatch(said))
        is_gain = bool(_GAIN.search(said))
        if is_cost and _NEGATED.match(said):  # as scikit-learn's scorers are
            return table
        if is_cost and not (is_gain or _NEGATED.search(said) or _CHANGED.search(said)):
            note = f"Lower is taken as better, by the name '{name}'."
            return replace(table, lower_is_better=True, notes=(*table.notes, note))
        if is_cost or _UNCLEAR.search(said):
            raise MiltoolError(
                f"{table.name}: the name '{name}' does not tell which way is better. Add {lower} "
                f"or {higher}."
            )
        if is_gain:
            break
    return table
