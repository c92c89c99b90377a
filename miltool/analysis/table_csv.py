"""Reads a user's CSV or workbook of scores into a `ScoreTable`, with the layout of its header.

Each score has up to three *axes*: its method, its data set and its metric. *Key columns* hold the
names along an axis, or number the folds. The headers of the remaining columns, which hold scores,
name the first axis that has no key column. So `method,musk1,musk2` is a wide table,
`method,dataset,auc,f1` has a column for each metric, and `method,dataset,metric,value` is long.

Every layout is first turned into `cells`, a data frame with a row for each score. Functions that
take `notes` append a sentence for whatever they guess or ignore, to print under the table.

A column is a series of strings, indexed by where each line is in the file, and named by its header.
A *text column* has words and no scores. `normalise_name` reduces a column's header to its
lower-case words. `FAILED` and `MISSING` are the words that miltool's own tables have in a cell
without a score. The imported `*_NAME` constants are patterns for headers: `SUMMARY_NAME` matches
"average" and the like, `STD_NAME` matches "std", and `SHORT_STD_NAME` "sd" or "se".
`NO_SCORES` is an error message, and `flag` spells an option as the user writes it.
"""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.analysis import table_cells, table_folds
from miltool.analysis.table import FAILED, MISSING, ScoreTable, round_half_up
from miltool.analysis.table_cells import (
    NO_SCORES,
    is_blank,
    is_score,
    is_text_column,
    normalise_name,
)
from miltool.analysis.table_folds import SHORT_STD_NAME, STD_NAME, SUMMARY_NAME
from miltool.core.errors import DataError, did_you_mean, flag, prefix_errors, quoted_list
from miltool.core.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from miltool.core.metrics import METRICS

# Patterns for headers, after `normalise_name`.
_AXES = {
    "method": r"method|classifier|algo(rithm)?|model|estimator|learner|regressor|approach",
    "dataset": r"data( ?set)?|problem|benchmark|task",
    "metric": r"metric|measure",
}
_INDEX_NAME = r"|no|index|unnamed 0"
_SCORE_NAME = rf"\b({'|'.join(METRICS).replace('_', ' ')}|acc|score|value|mean|result)\b"
_P_VALUE_NAME = r"\b[pq] ?val(ue)?s?\b|^p( adj\w*| holm)?$|^(padj|fdr|significance)$"
_SIGNIFICANT_DIGITS = 6
_FOLDS_AS_DATASETS_NOTE = (
    "The data sets look like folds, which share their training bags, so they count as one in the "
    "tests. For the means, give each fold a row, with its number in a column 'fold'."
)


def read_scores(
    source: Path | pd.DataFrame,
    encoding: str = "utf-8",
    decimal: str | None = None,
    transpose: bool = False,
    metric: str | None = None,
) -> ScoreTable:
    """Read a table of scores from a CSV, a workbook or a frame. Scores by fold are averaged.

    `transpose` says that the rows are data sets. `metric` chooses among several in the table.
    Whether lower scores are better is decided afterwards, by the module `direction`.

    `drop_fold_summaries` removes rows such as "mean" from among the rows of single folds.
    """
    if isinstance(source, Path):
        path = source
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    else:
        path = Path(source.attrs.get("metric") or "scores")  # may tell whether lower is better
        content, encoding = source.to_csv().encode(), "utf-8"
    with prefix_errors(str(path)):
        columns, lines_without_scores = table_cells.read_columns(path, content, encoding, decimal)
        notes = _ignored_note("lines without figures", lines_without_scores)
        cells = _melt(columns, transpose, notes)
        if "metric" in cells:
            metric = _choose_metric(list(cells["metric"].unique()), metric, notes)
            cells = cells[cells["metric"] == metric]
        elif metric is not None and normalise_name(metric) != normalise_name(path.stem):
            needed = "a run's folder or a long table"
            raise DataError(f"{flag('metric')} needs {needed}; this has one score.")
        cells, summary_rows = table_folds.drop_fold_summaries(cells)
        notes += _ignored_note("rows that are no folds", summary_rows)
        _check_cells(cells)
        if table_cells.is_workbook(path) and not cells["text"].str.contains(",").any():
            decimal = decimal or "."  # so that a true 1.255 beside 980 is not taken for ambiguous
        values = _pivot_means(cells.assign(value=table_cells.parse_scores(cells, decimal)), notes)
        values = _drop_summaries(values, notes)
        if are_folds := table_folds.are_fold_names(values.columns):
            notes.append(_FOLDS_AS_DATASETS_NOTE)
        if not values.notna().any(axis=None):
            raise DataError(NO_SCORES)
    empty = cells[cells["text"].isin([FAILED, MISSING])]
    reasons = empty.set_index(["method", "dataset"])["text"].to_dict()
    decimals = _count_decimals(values)
    return ScoreTable(
        name=path.stem,
        values=round_half_up(values, decimals),
        metric=metric,
        decimals=decimals,
        empty_reasons=reasons,
        notes=tuple(notes),
        has_folds_as_datasets=are_folds,
    )


def _ignored_note(reason: str, names: list[str]) -> list[str]:
    """Return a list with the note that these rows or columns were ignored, if there are any."""
    return [f"Ignored, as {reason}: {quoted_list(names)}."] if names else []


def _is_integer_column(column: pd.Series, header_pattern: str = ".*") -> bool:
    are_integers = (cell.removesuffix(".0").isdigit() for cell in column)
    return bool(re.fullmatch(header_pattern, normalise_name(column.name))) and all(are_integers)


def _std_columns(columns: list[pd.Series]) -> list[str]:
    """Return the names of the columns that hold standard deviations, or none if all seem to.

    In capitals, SD and SE count only if many headers have them, as SE-ResNet is a method's name.
    """
    n_short = sum(bool(re.search(SHORT_STD_NAME, normalise_name(c.name))) for c in columns)
    flags = re.IGNORECASE if 3 * n_short >= len(columns) else re.NOFLAG
    pattern = re.compile(rf"±|\+/?-|(?i:{STD_NAME})|{SHORT_STD_NAME}", flags)
    names = [
        column.name
        for column in columns
        if pattern.search(column.name.replace("_", " "))
        and not any("±" in cell or "+/-" in cell for cell in column)  # these hold the score too
    ]
    return names if len(names) < len(columns) else []


def _melt(columns: list[pd.Series], transpose: bool, notes: list[str]) -> pd.DataFrame:
    """Return a row for each score, with its `text`, its `line` and `column`, and its keys.

    The keys are `method`, `dataset`, perhaps `metric`, and any that number the folds.
    `as_fold_keys` returns the fold columns in a dict, under names that mark them as folds.
    """
    without_index = [column for column in columns if not _is_integer_column(column, _INDEX_NAME)]
    is_wide = not (transpose or any(_axis_of(column) for column in columns))
    fold_columns = table_folds.find_fold_columns(without_index) if is_wide else []
    if fold_columns or any(map(is_text_column, columns)):  # or else the index must name the rows
        columns = without_index
    keys = table_folds.as_fold_keys(fold_columns) or _find_key_columns(columns, transpose, notes)
    others = [column for column in columns if not any(column is key for key in keys.values())]
    notes += _ignored_note("columns without figures", [c.name for c in others if is_text_column(c)])
    numeric = [column for column in others if not is_text_column(column)]
    stds = _std_columns(numeric)
    p_values = [c.name for c in numeric if re.search(_P_VALUE_NAME, normalise_name(c.name))]
    notes += _ignored_note("deviations", stds) + _ignored_note("p-values", p_values)
    scores = [column for column in numeric if column.name not in (*stds, *p_values)]
    if not scores:
        raise DataError(NO_SCORES)

    lines, headers = columns[0].index, [column.name for column in scores]
    cells = pd.DataFrame({axis: np.tile(key, len(scores)) for axis, key in keys.items()})
    cells["line"], cells["text"] = np.tile(lines, len(scores)), np.concatenate(scores)
    cells["column"] = np.repeat(headers, len(lines))
    if axes_without_key := [axis for axis in _AXES if axis not in keys]:
        cells[axes_without_key[0]] = cells["column"]
        if "dataset" not in cells:
            cells["dataset"] = "score"
    elif len(scores) > 1:  # such as value, low and high
        chosen = _choose_metric(headers, None, notes=[])
        notes += _ignored_note("further figures", [name for name in headers if name != chosen])
        return cells[cells["column"] == chosen]
    return cells


def _find_key_columns(
    columns: list[pd.Series], transpose: bool, notes: list[str]
) -> dict[str, pd.Series]:
    """Return the key columns by their axis.

    If no header says "method" or "dataset", the first free column is taken to name the methods.
    """
    text_columns = [column for column in columns if is_text_column(column)] or columns[:1]
    names_repeat = not text_columns[0].is_unique  # as in a long table, or one with folds
    keys = {}
    for column in reversed(columns):  # so that the first of two for one axis wins
        has_names = any(not is_score(cell) and not is_blank(cell) for cell in column)
        if has_names or column is columns[0] or (names_repeat and _is_integer_column(column)):
            if axis := _axis_of(column):
                keys[axis] = column
            if names_repeat and re.fullmatch(table_folds.FOLD_NAME, _header(column)):
                keys |= table_folds.as_fold_keys([column])

    named_axes = [axis for axis in ("method", "dataset") if axis in keys]
    if transpose and len(named_axes) == 2:
        raise DataError(f"it names both methods and data sets; drop {flag('transpose', True)}.")
    unused = [column for column in columns if not any(column is key for key in keys.values())]
    if not named_axes and unused:
        keys["method"] = unused.pop(0)
    texts = [column for column in unused if is_text_column(column)]
    if len(named_axes) < 2 and len(texts) == 1 and names_repeat and not texts[0].is_unique:
        keys["dataset" if "method" in keys else "method"] = texts[0]
        notes.append(f"Read as a row for each score, as '{texts[0].name}' holds names too.")
    if transpose and named_axes != ["dataset"]:
        swapped = {"method": "dataset", "dataset": "method"}
        keys = {swapped.get(axis, axis): column for axis, column in keys.items()}
    if "method" not in keys:
        notes.append("Each row was read as a data set.")
    elif not named_axes and not transpose:
        hint = f"If these are data sets, give {flag('transpose', True)}"
        if _is_integer_column(keys["method"]):
            hint += "; if folds, call their column 'fold'"
        methods = quoted_list(keys["method"].unique(), max_shown=2)
        notes.append(f"Read as methods: {methods}. {hint}.")
    if not keys.keys() & {"method", "dataset"}:
        raise DataError(f"no column names the methods. {table_cells.HEADER_HINT}")
    return keys


def _header(column: pd.Series) -> str:
    """Return the normalised header. Of a header such as "method / dataset", use the first part."""
    return normalise_name(re.split(r"[\\/]", column.name)[0])


def _axis_of(column: pd.Series) -> str | None:
    """Return the axis that a column's header names, if any."""
    for axis, synonyms in _AXES.items():
        if re.fullmatch(f"({synonyms})s?( ?(name|id))?", _header(column)):
            return axis
    return None


def _choose_metric(names: list[str], requested: str | None, notes: list[str]) -> str:
    """Return the requested name, or else the first that looks like a score on test data."""
    option = flag("metric")
    if requested is not None:
        for name in names:
            if normalise_name(name) == normalise_name(requested):
                return name
        raise DataError(f"{option}: it has no '{requested}'. {did_you_mean(requested, names)}")
    if len(names) == 1:
        return names[0]
    on_test_data = [name for name in names if not re.search("train|time", name.lower())]
    if not (scores := [n for n in on_test_data if re.search(_SCORE_NAME, normalise_name(n))]):
        raise DataError(f"it has several scores, {quoted_list(names)}. Choose with {option}.")
    others = quoted_list(name for name in names if name != scores[0])
    notes.append(f"Ranked by '{scores[0]}'. {option} chooses among the others: {others}.")
    return scores[0]


def _check_cells(cells: pd.DataFrame) -> None:
    """Raise if a score has no method or data set or is there twice, or if there are too many."""
    unnamed = cells[(cells["method"] == "") | (cells["dataset"] == "")]
    if len(unnamed):
        raise DataError(f"{unnamed.iloc[0].line}: a method or data set has no name. Give it one.")
    duplicates = cells[cells.drop(columns=["line", "text"]).duplicated()]
    if len(duplicates):
        cell = duplicates.iloc[0]
        raise DataError(
            f"{cell.line}: '{cell.method}' on '{cell.dataset}' is there twice. Rename one "
            "or, for their mean, number them in a column called 'fold'."
        )
    if cells["method"].nunique() * cells["dataset"].nunique() > MAX_TABLE_CELLS:
        raise DataError(f"it makes more than {MAX_TABLE_CELLS:,} cells, a table's limit.")


def _pivot_means(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the mean scores as methods by data sets, in the order of the file.

    As in miltool's own experiments, one fold without a score makes the mean NaN.
    """
    grouped = cells.groupby(["method", "dataset"])["value"]
    sizes = grouped.size()
    if sizes.max() > 1:
        count = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
        notes.append(f"Each score is the mean of {count} rows.")
    means = grouped.mean().where(grouped.count() == sizes).unstack()
    means = means.loc[list(cells["method"].unique()), list(cells["dataset"].unique())]
    return means.rename_axis(index=None, columns=None)


def _count_decimals(values: pd.DataFrame) -> int:
    """Return the decimals that show each value to six significant digits, from 2 to 15."""
    texts = (f"{value:.{_SIGNIFICANT_DIGITS}g}" for value in values.stack().dropna())
    return min(max([2, *(-int(Decimal(text).as_tuple().exponent) for text in texts)]), 15)


def _drop_summaries(values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the columns and the last row that summarise the others, such as "average".

    A method may well be called "mean", so a row must also have the values of a summary.
    """
    pattern = f"^({SUMMARY_NAME})$|{STD_NAME}"
    summaries = [name for name in values if re.search(pattern, normalise_name(name))]
    if len(summaries) == values.shape[1]:
        summaries = []
    values = values.drop(columns=summaries)
    last, others = values.iloc[-1], values.iloc[:-1]
    if re.fullmatch(SUMMARY_NAME, normalise_name(last.name)) and len(others) > 1:
        statistics = others.mean(), others.median(), others.sum(), others.std()
        if any(np.allclose(last, row, rtol=1e-3, equal_nan=True) for row in statistics):
            values, summaries = others, [*summaries, last.name]
    notes += _ignored_note("summaries of the other figures", summaries)
    return values
