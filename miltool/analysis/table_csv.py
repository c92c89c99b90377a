"""Reads a CSV of scores, wide or long, by what its header calls the columns.

Some columns name a score's method, data set, metric or fold. The headers of the others name the
first of these that is lacking.
"""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.analysis.table import FAILED, MISSING, ScoreTable, rounded
from miltool.analysis.table_cells import (
    DEVIATION,
    LAYOUT,
    SHORT_DEVIATION,
    SUMMARY,
    is_blank,
    is_figure,
    is_text,
    read_cells,
    read_figures,
    words,
)
from miltool.analysis.table_folds import FOLD, are_folds, as_keys, folds_as_rows, without_totals
from miltool.core.errors import DataError, blaming, flag, listing, suggestion
from miltool.core.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from miltool.core.metrics import METRICS

# These match headers as `words` gives them.
_AXES = {
    "method": r"method|classifier|algo(rithm)?|model|estimator|learner|regressor|approach",
    "dataset": r"data( ?set)?|problem|benchmark|task",
    "metric": r"metric|measure",
}
_INDEX = r"|no|index|unnamed 0"
_SCORE = rf"\b({'|'.join(METRICS).replace('_', ' ')}|acc|score|value|mean|result)\b"
_TEST = r"\b[pq] ?val(ue)?s?\b|^p( adj\w*| holm)?$|^(padj|fdr|significance)$"
_SIGNIFICANT_DIGITS = 6
_FOLDS_AS_DATASETS = (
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
    """`transpose` says that rows are data sets. `metric` picks among a long table's scores."""
    if isinstance(source, Path):
        with (path := source).open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    else:
        path = Path(source.attrs.get("metric") or "scores")  # which may tell what is better
        content, encoding = source.to_csv().encode(), "utf-8"
    with blaming(str(path)):
        columns, bare = read_cells(content, encoding)
        notes = _ignored("lines without figures", bare)
        cells = _cells(columns, transpose, notes)
        if "metric" in cells:
            metric = _chosen_metric(list(cells["metric"].unique()), metric, notes)
            cells = cells[cells["metric"] == metric]
        elif metric is not None and words(metric) != words(path.stem):
            needed = "a run's folder or a long table"
            raise DataError(f"{flag('metric')} needs {needed}; this has one score.")
        cells, totals = without_totals(cells)
        notes += _ignored("rows that are no folds", totals)
        _check_names(cells)
        values = _means(cells.assign(value=read_figures(cells, decimal)), notes)
        values = _without_summaries(values, notes)
        notes += [_FOLDS_AS_DATASETS] * are_folds(values.columns)
        if not values.notna().any(axis=None):
            raise DataError(f"it holds no figures. {LAYOUT}")
    named = cells[cells["text"].isin([FAILED, MISSING])]
    holes = named.set_index(["method", "dataset"])["text"].to_dict()
    decimals = _decimals(values)
    table = ScoreTable(
        path.stem, rounded(values, decimals), metric, decimals, False, holes, tuple(notes)
    )
    return replace(table, has_folds_as_datasets=are_folds(values.columns))


def _ignored(what: str, names: list[str]) -> list[str]:
    return [f"Ignored, as {what}: {listing(names)}."] if names else []


def _is_count(column: pd.Series, header: str) -> bool:
    is_whole = (cell.removesuffix(".0").isdigit() for cell in column)
    return bool(re.fullmatch(header, words(column.name))) and all(is_whole)


def _deviations(columns: list[pd.Series]) -> list[str]:
    """In capitals, SD and SE count only if many headers have them: SE-ResNet is a name."""
    capitals = sum(bool(re.search(SHORT_DEVIATION, words(column.name))) for column in columns)
    flags = re.IGNORECASE if 3 * capitals >= len(columns) else re.NOFLAG
    marker = re.compile(rf"±|\+/?-|(?i:{DEVIATION})|{SHORT_DEVIATION}", flags)
    found = [
        column.name
        for column in columns
        if marker.search(column.name.replace("_", " "))
        and not any("±" in cell or "+/-" in cell for cell in column)  # these hold both
    ]
    return found if len(found) < len(columns) else []


def _cells(columns: list[pd.Series], transpose: bool, notes: list[str]) -> pd.DataFrame:
    """A row for each score, with its place in the file, its text and its names."""
    unindexed = [column for column in columns if not _is_count(column, _INDEX)]
    is_wide = not (transpose or any(_axis_of(column) for column in columns))
    folds = folds_as_rows(unindexed) if is_wide else []
    columns = unindexed if folds or any(map(is_text, columns)) else columns
    keys = as_keys(folds) or _keys(columns, transpose, notes)
    others = [column for column in columns if not any(column is key for key in keys.values())]
    notes += _ignored("columns without figures", [each.name for each in others if is_text(each)])
    others = [column for column in others if not is_text(column)]
    notes += _ignored("deviations", deviations := _deviations(others))
    tests = [column.name for column in others if re.search(_TEST, words(column.name))]
    notes += _ignored("p-values", tests)
    if not (scores := [column for column in others if column.name not in (*deviations, *tests)]):
        raise DataError(f"it holds no figures. {LAYOUT}")

    lines = columns[0].index
    cells = pd.DataFrame({axis: np.tile(key, len(scores)) for axis, key in keys.items()})
    cells["line"], cells["text"] = np.tile(lines, len(scores)), np.concatenate(scores)
    cells["column"] = np.repeat([column.name for column in scores], len(lines))
    if lacking := [axis for axis in _AXES if axis not in keys]:
        cells[lacking[0]] = cells["column"]
        if "dataset" not in cells:
            cells["dataset"] = "score"
    elif len(scores) > 1:  # such as value, low and high
        name = _chosen_metric([column.name for column in scores], None, notes=[])
        notes += _ignored("further figures", [each.name for each in scores if each.name != name])
        return cells[cells["column"] == name]
    return cells


def _keys(columns: list[pd.Series], transpose: bool, notes: list[str]) -> dict[str, pd.Series]:
    """The columns that name the scores, by what they name."""
    texts = [column for column in columns if is_text(column)] or columns[:1]
    repeats = not texts[0].is_unique
    keys = {}
    for column in reversed(columns):
        has_names = any(not is_figure(cell) and not is_blank(cell) for cell in column)
        if has_names or column is columns[0] or (repeats and _is_count(column, ".*")):
            if axis := _axis_of(column):
                keys[axis] = column
            if repeats and re.fullmatch(FOLD, _header(column)):
                keys |= as_keys([column])

    named = [axis for axis in ("method", "dataset") if axis in keys]
    if transpose and len(named) == 2:
        raise DataError(f"it names both methods and data sets; drop {flag('transpose', True)}.")
    spare = [each for each in columns if not any(each is key for key in keys.values())]
    if not named and spare:
        keys["method"] = spare.pop(0)
    unnamed = [column for column in spare if is_text(column)]
    if len(named) < 2 and len(unnamed) == 1 and repeats and not unnamed[0].is_unique:
        keys["dataset" if "method" in keys else "method"] = unnamed[0]
        notes.append(f"Read as a row for each score, as '{unnamed[0].name}' holds names too.")
    if transpose and named != ["dataset"]:
        turned = {"method": "dataset", "dataset": "method"}
        keys = {turned.get(axis, axis): column for axis, column in keys.items()}
    if "method" not in keys:
        notes.append("Each row was read as a data set.")
    elif not named and not transpose:
        first = listing(keys["method"].unique(), most=2)
        cure = f"If these are data sets, give {flag('transpose', True)}"
        cure += "; if folds, call their column 'fold'" * _is_count(keys["method"], ".*")
        notes.append(f"Read as methods: {first}. {cure}.")
    if not keys.keys() & {"method", "dataset"}:
        raise DataError(f"no column names the methods. {LAYOUT}")
    return keys


def _header(column: pd.Series) -> str:
    return words(re.split(r"[\\/]", column.name)[0])  # a corner may name both axes


def _axis_of(column: pd.Series) -> str | None:
    header = _header(column)
    for axis, synonyms in _AXES.items():
        if re.fullmatch(f"({synonyms})s?( ?(name|id))?", header):
            return axis
    return None


def _chosen_metric(names: list[str], wanted: str | None, notes: list[str]) -> str:
    if wanted is not None:
        if not (found := [name for name in names if words(name) == words(wanted)]):
            raise DataError(f"{flag('metric')}: it has no '{wanted}'. {suggestion(wanted, names)}")
        return found[0]
    tested = [name for name in names if "train" not in name.lower() and "time" not in name.lower()]
    if len(names) == 1:
        return names[0]
    if not (found := [name for name in tested if re.search(_SCORE, words(name))]):
        raise DataError(f"it has several scores, {listing(names)}. Choose with {flag('metric')}.")
    others = listing(name for name in names if name != found[0])
    notes.append(f"Ranked by '{found[0]}'. {flag('metric')} chooses among the others: {others}.")
    return found[0]


def _check_names(cells: pd.DataFrame) -> None:
    for cell in cells[(cells["method"] == "") | (cells["dataset"] == "")].itertuples():
        raise DataError(f"{cell.line}: a method or data set has no name. Give it one.")
    for cell in cells[cells.drop(columns=["line", "text"]).duplicated()].itertuples():
        raise DataError(
            f"{cell.line}: '{cell.method}' on '{cell.dataset}' is there twice. Rename one "
            "or, for their mean, number them in a column called 'fold'."
        )
    if cells["method"].nunique() * cells["dataset"].nunique() > MAX_TABLE_CELLS:
        raise DataError(f"it makes more than {MAX_TABLE_CELLS:,} cells, a table's limit.")


def _means(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Methods by data sets, in the file's order. As in a run, one empty fold empties its cell."""
    by_cell = cells.groupby(["method", "dataset"])["value"]
    sizes = by_cell.size()
    if sizes.max() > 1:
        count = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
        notes.append(f"Each score is the mean of {count} rows.")
    means = by_cell.mean().where(by_cell.count() == sizes).unstack()
    means = means.loc[list(cells["method"].unique()), list(cells["dataset"].unique())]
    return means.rename_axis(index=None, columns=None)


def _decimals(values: pd.DataFrame) -> int:
    """As many as the file has, so that 0.851 and 0.854 do not tie, but not a float's seventeen."""
    shortest = (f"{value:.{_SIGNIFICANT_DIGITS}g}" for value in values.stack().dropna())
    return min(max([2, *(-int(Decimal(text).as_tuple().exponent) for text in shortest)]), 15)


def _without_summaries(values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A method may well be called 'mean', so a row must also have a summary's figures."""
    summaries = [name for name in values if re.search(f"^({SUMMARY})$|{DEVIATION}", words(name))]
    if len(summaries) == values.shape[1]:
        summaries = []
    values = values.drop(columns=summaries)
    last, others = values.iloc[-1], values.iloc[:-1]
    if re.fullmatch(SUMMARY, words(last.name)) and len(others) > 1:
        totals = others.mean(), others.median(), others.sum(), others.std()
        if any(np.allclose(last, total, rtol=1e-3, equal_nan=True) for total in totals):
            values, summaries = others, [*summaries, last.name]
    notes += _ignored("summaries of the other figures", summaries)
    return values
