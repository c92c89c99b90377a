"""Recognises cross-validation folds in a user's CSV of scores, for the module `table_csv`.

Such a file may have a row for each fold or seed, followed by rows such as "mean" and "std". This
module finds the columns that number the folds, and drops the rows that only summarise them.
Columns are Series of text, named by their headers. The patterns below match names after
`normalise_name`, which turns "Test_AUC" into "test auc". A *text column* has words and no scores.
"""

import re
from collections.abc import Iterable

import pandas as pd

from miltool.analysis.table_cells import is_text_column, normalise_name

SUMMARY_NAME = r"(avg|average|mean|median|total|sum|std|sd)( (rank|acc|accuracy))?|rank"
STD_NAME = r"\b(std|stdev|stddev|stderr|deviation)\b"
SHORT_STD_NAME = r"\b(sd|se|sem)\b"
FOLD_NAME = (
    r"(cv )?(fold|repeat|repetition|rep|run|seed|split|resample|iteration|trial)s?( id| no)?"
)
_FOLD_NUMBER = rf"({FOLD_NAME})? ?\d+( 0)?"  # "3", "fold 3", or "3.0" after `normalise_name`
_COMMENT_NAME = r"(comment|note|remark)s?"
_KEY_PREFIX = "fold: "


def as_fold_keys(columns: list[pd.Series]) -> dict[str, pd.Series]:
    """Return the columns under names by which `drop_fold_summaries` knows that they hold folds."""
    return {f"{_KEY_PREFIX}{column.name}": column for column in columns}


def find_fold_columns(columns: list[pd.Series]) -> list[pd.Series]:
    """Return the columns that number the rows as folds, unless another column names the rows.

    Fold columns count in two cases: if one of them is the first column, or if the first column
    holds no text and the fold columns tell all rows apart. Otherwise the first column names the
    methods, and a column such as "seed" only says how each method was run.
    """
    folds = [column for column in columns if _is_fold_column(column)]
    others = [column for column in columns if not any(column is fold for fold in folds)]
    if not folds or any(map(_holds_row_names, others)):
        return []
    identify_rows = not (is_text_column(columns[0]) or pd.concat(folds, axis=1).duplicated().any())
    return folds if folds[0] is columns[0] or identify_rows else []


def drop_fold_summaries(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Keep, for each method and data set, the rows that look most like single folds.

    `cells` has a row for each score, with the columns `method`, `dataset` and those named by
    `as_fold_keys`. Return the rows that are kept, and the labels of the others, such as "mean".
    """
    folds = cells[[name for name in cells if name.startswith(_KEY_PREFIX)]]
    if folds.empty:
        return cells, []
    labels = pd.Series(list(map(tuple, folds.to_numpy())), cells.index)
    priority = labels.map({label: _priority(label) for label in set(labels)})
    is_kept = priority == priority.groupby([cells["method"], cells["dataset"]]).transform("max")
    return cells[is_kept], [" ".join(label).strip() for label in labels[~is_kept].unique()]


def are_fold_names(names: Iterable[str]) -> bool:
    """Return whether all the names are like "fold_0". A bare number does not count."""
    return all(_is_fold_number(name) and not normalise_name(name)[0].isdigit() for name in names)


def _is_fold_number(cell: str) -> bool:
    """Return whether a cell is like "3" or "fold 3", and not like pandas' quartile "25%"."""
    return bool(re.fullmatch(_FOLD_NUMBER, normalise_name(cell))) and "%" not in cell


def _is_fold_column(column: pd.Series) -> bool:
    """Return whether a column numbers folds, by its header or by a row such as "mean".

    A column without a header may be a plain index from pandas, so it counts only if it also has
    such a summary row.
    """
    summaries = (re.fullmatch(SUMMARY_NAME, normalise_name(cell)) for cell in column)
    has_summary = not column.name and any(summaries)
    is_named = bool(re.fullmatch(FOLD_NAME, normalise_name(column.name)))
    return (is_named or has_summary) and sum(map(_is_fold_number, column)) > 1


def _holds_row_names(column: pd.Series) -> bool:
    """Return whether a column has varied text in every row, and is not headed as comments."""
    is_comment = re.fullmatch(_COMMENT_NAME, normalise_name(column.name))
    return is_text_column(column) and column.nunique() > 1 and bool(column.all()) and not is_comment


def _priority(label: tuple[str, ...]) -> int:
    """Rate a row by its cells in the fold columns: 3 if numbered, 1 for a mean, 0 for a deviation.

    Any other row gets 2. So a mean is used only where the folds themselves are not listed.
    """
    if any(re.fullmatch(f"{STD_NAME}|{SHORT_STD_NAME}", normalise_name(cell)) for cell in label):
        return 0
    if any(re.match(rf"({SUMMARY_NAME})\b", normalise_name(cell)) for cell in label):
        return 1
    return 3 if any(map(_is_fold_number, label)) else 2
