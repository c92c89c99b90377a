"""Decides whether lower or higher scores are better in a table that `rank` was given.

The table of a *run*, an experiment of miltool's, has `results`, and its metric has a known
direction. For a CSV file the user may give the direction. Otherwise it is inferred from the name of
the score column or of the file, such as "test_rmse". A *loss* is a metric for which lower is
better. The patterns match names after `normalise_name`: lower-case words with single spaces.

A specific loss (`_LOSS`), such as rmse, mae, nll or ece, may stand anywhere in a name. A bare
"error" or "loss" counts only if the name has nothing else but qualifiers, such as "test".
`_AMBIGUOUS` matches words that may or may not name a loss, such as "time", but not "gloss".
"""

import re
from dataclasses import replace
from pathlib import Path

from miltool.analysis.table import ScoreTable
from miltool.analysis.table_cells import normalise_name
from miltool.core.errors import MiltoolError, flag
from miltool.core.metrics import METRICS

_QUALIFIER = r"(test|train|training|val|validation|cv|mean|avg|average|median)"
_LOSS = re.compile(
    r"\b(r?ms(l?e|d)|ma[ep]e?|smape|medae|nll|ece|eer|brier|log ?loss(es)?|(cross )?entropy loss"
    r"|cross entropy|(hinge|hamming|zero one|0 1) loss|err(or)? ?rates?|misclassification"
    r"|(squared?|absolute|percentage|classification|prediction|calibration) errors?)\b"
)
_GENERIC_LOSS = re.compile(rf"({_QUALIFIER} )*(errors?|errs?|loss|losses)( {_QUALIFIER}| \d+)*")
_AMBIGUOUS = re.compile(r"error|(?<![bfg])loss|\b(errs?|times?|runtimes?|seconds|costs?)\b")
_NEGATED = re.compile(r"\b(neg|negative|negated|minus)\b")
_IMPROVEMENT = re.compile(r"\b(reduction|gain|improvement|decrease|drop|skill)s?\b")
_SCORE_NAMES = [normalise_name(name) for name in METRICS if not METRICS[name].lower_is_better]
_HIGHER_IS_BETTER = re.compile(rf"\b({'|'.join(_SCORE_NAMES)}|acc)\b")


def with_direction(table: ScoreTable, lower_is_better: bool, higher_is_better: bool) -> ScoreTable:
    """Return the table with its `lower_is_better` set, from the user's options or by its names.

    Higher is better if nothing says otherwise. Raise if the options contradict each other or a
    run's metric, or if a name is ambiguous.
    """
    lower, higher = flag("lower_is_better", True), flag("higher_is_better", True)  # as typed
    if lower_is_better and higher_is_better:
        raise MiltoolError(f"give {lower} or {higher}, and not both.")
    if table.results:
        if (lower_is_better or higher_is_better) and lower_is_better != table.lower_is_better:
            option, direction = (higher, "lower") if higher_is_better else (lower, "higher")
            raise MiltoolError(
                f"{option} is for CSV files; {table.name} is a run, and {direction} {table.metric} "
                "is better."
            )
        return table
    if lower_is_better or higher_is_better:
        return replace(table, lower_is_better=lower_is_better)
    for name in (table.metric or "", Path(table.name).name):
        words = normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))  # splits camelCase too
        is_loss = bool(_LOSS.search(words) or _GENERIC_LOSS.fullmatch(words))
        names_a_score = bool(_HIGHER_IS_BETTER.search(words))
        if is_loss and _NEGATED.match(words):  # as in scikit-learn's "neg_log_loss"
            return table
        if is_loss and not (names_a_score or _NEGATED.search(words) or _IMPROVEMENT.search(words)):
            note = f"Lower is taken as better, by the name '{name}'."
            return replace(table, lower_is_better=True, notes=(*table.notes, note))
        if is_loss or _AMBIGUOUS.search(words):
            raise MiltoolError(
                f"{table.name}: the name '{name}' does not tell which way is better. Add {lower} "
                f"or {higher}."
            )
        if names_a_score:
            break
    return table
