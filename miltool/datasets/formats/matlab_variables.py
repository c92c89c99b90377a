"""Works out which of a MATLAB file's variables holds the instances, the bag ids and the labels.

The instances are one matrix with a row each, or a list with a matrix for each bag. Ids and labels
are vectors with a value for each instance or for each bag. They are recognised by the user's
options, by their names and by their shapes; if that leaves a doubt, the user is asked.

Throughout, `bag_of_row` is each instance's bag as a number from 0, or None if that is unknown.
`x_name` is the name of the instances' variable.

`name_key` gives a name in lower case and without punctuation. `is_standard_name` says whether a
name alone gives a column one of the stated roles. `check_shape` raises if a matrix would be too
large, and `flag` spells an option as the user writes it.

Of the options, `array` is the variable that the user named as the instances, and `bag_variable` the
one named as the bag ids. `named_columns` has, in lower case, every name that an option gives. In
the resulting `Table`, a column that `is_extra` is no feature, `label_columns` are the labels of a
multi-label file, and `used_options` are the options that had an effect.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.formats.cells import STRING_DTYPE, make_unique, row_numbers
from miltool.datasets.formats.column import Column, split_matrix
from miltool.datasets.formats.files import check_shape
from miltool.datasets.formats.table import Table
from miltool.datasets.names import is_standard_name, name_key
from miltool.datasets.options import ReaderOptions

Variables = dict[str, Any]  # a matrix, dense or sparse; a vector of text; or a list of matrices
Vectors = dict[str, NDArray[Any]]
# The usual names of variables, in lower case and without punctuation.
_INSTANCES = re.compile("x|data|bags|instances?|fea|feats?|features?")
_LABEL = re.compile("y|gnd|labs?|y(bags?|train|test)|.*(label|lbl|class|target).*")
_LABEL_NAMES = re.compile("(class|label|target)e?s?names?|classes")
_BAG_IDS = re.compile("ids?|names?|groups?|.*bag.*")
_BAG_SIZES = re.compile(".*(size|count|length).*")


def variables_to_table(variables: Variables, options: ReaderOptions) -> Table:
    """Return a table of the features, with a column for each vector that fits the instances.

    A variable that an option names gets its role from that option, so it is `reserved`. The bag ids
    and the label are looked for among the `free` vectors, first by name.
    """
    x_name = _find_instances(variables, options)
    variables, label_names = _split_label_matrices(variables, x_name)
    vectors = {n: _to_vector(v) for n, v in variables.items() if n != x_name and _is_vector(v)}
    reserved = {n for n in options.named_columns if not is_standard_name(n, "bag", "label")}
    free = [name for name in vectors if name.lower() not in reserved and name not in label_names]
    label = _find_by_name(_LABEL, free)
    bag = _find_by_name(_BAG_IDS, [name for name in free if not _LABEL.fullmatch(name_key(name))])
    bag = next((name for name in vectors if name.lower() == options.bag_variable.lower()), bag)
    matrix, bag_of_row = _stack_bags(x_name, variables[x_name], vectors, bag)
    per_row = _align_with_rows(vectors, matrix.shape[0], bag_of_row)
    if label and label not in per_row:
        if bag is None and per_row:  # one of the other vectors may hold the ids
            raise _ambiguity_error(variables)
        n_rows, n_labels = matrix.shape[0], len(vectors[label])
        raise DataError(f"there are {n_rows} rows of features but {n_labels} labels.")
    if bag and bag not in per_row and not _BAG_SIZES.fullmatch(name_key(bag)):
        raise _ambiguity_error(variables)
    is_x_named = options.array or _INSTANCES.fullmatch(name_key(x_name))
    if bag_of_row is None and not per_row and not is_x_named:
        raise _ambiguity_error(variables)
    bag = bag if bag in per_row and _identifies_bags(per_row[bag], bag_of_row) else None
    unused = [name for name in free if name in per_row and name != bag]
    if unused and not (label or label_names or reserved - {options.bag_variable.lower()}):
        # The label is the only vector that is left, once the ids are set aside.
        if bag is None and len(unused) > 1 and bag_of_row is not None:
            bag = next((n for n in unused if _identifies_bags(per_row[n], bag_of_row)), None)
            unused = [name for name in unused if name != bag]
        if len(unused) > 1 or bag_of_row is None:
            raise _ambiguity_error(variables)
        label = unused[0]
    table = _build_table(matrix, per_row, bag_of_row, {"bag": bag, "label": label}, options)
    table.used_options = {"array"} if x_name == options.array else set()
    table.label_columns = [c for c in table.columns if c.name in label_names and c.is_extra]
    return table


def _split_label_matrices(variables: Variables, x_name: str) -> tuple[Variables, list[str]]:
    """Replace a matrix with several labels for each bag by a vector for each label.

    Return all the variables, and the labels' names. The vectors are numbered, as in targets1. If
    a variable lists the names of the classes, each vector is also stored under its class's name.
    `make_unique` renames repeated names, with a warning about the "labels".
    """
    result, bags = dict(variables), variables[x_name]
    label_names: list[str] = []
    for name, value in variables.items():
        if name == x_name or isinstance(value, list) or not _LABEL.fullmatch(name_key(name)):
            continue
        if value.ndim != 2 or min(value.shape) == 1:
            continue
        n_bags = max(value.shape)
        if isinstance(bags, list) and len(bags) in value.shape:
            n_bags = len(bags)
        rows = _to_dense(value if value.shape[1] == n_bags else value.T)
        del result[name]
        names = [f"{name}{number}" for number in range(1, len(rows) + 1)]
        result.update(zip(names, rows, strict=True))
        for other_name, classes in variables.items():
            if _LABEL_NAMES.fullmatch(name_key(other_name)) and np.shape(classes) == (len(rows),):
                names = make_unique([*result, *map(str, classes)], "labels")[len(result) :]
                result.update(zip(names, rows, strict=True))
                result.pop(other_name, None)
        label_names += names
    return result, label_names


def _ambiguity_error(variables: Variables) -> DataError:
    """Return an error that lists the variables with their shapes, and asks for their roles."""

    def shape(value: Any) -> str:
        return f"{len(value)} cells" if isinstance(value, list) else "×".join(map(str, value.shape))

    shapes = quoted_list((f"{name} ({shape(value)})" for name, value in variables.items()), 20)
    return DataError(
        f"the roles of the variables are unclear; found {shapes or 'nothing'}. Name the instances "
        f"with {flag('array')}, the bag ids with {flag('bag')} and the labels with {flag('label')}."
    )


def _find_instances(variables: Variables, options: ReaderOptions) -> str:
    """Return the name of the instances' variable, by the first rule that leaves one candidate."""
    usable = {n: v for n, v in variables.items() if isinstance(v, list) or v.ndim == 2}
    if options.array in usable:
        return str(options.array)
    non_labels = [name for name in usable if not _LABEL.fullmatch(name_key(name))]
    called_x = [name for name in usable if name_key(name) == "x"]
    matrices = [name for name in non_labels if _is_matrix(usable[name])]
    well_named = [name for name in non_labels if _INSTANCES.fullmatch(name_key(name))]
    cell_arrays = [name for name in non_labels if isinstance(usable[name], list)]
    for names in (called_x, matrices, list({*matrices} & {*well_named}), well_named, cell_arrays):
        if len(names) == 1:
            return names[0]
    raise _ambiguity_error(variables)


def _is_matrix(value: Any) -> bool:
    """Return whether the value, or any item of a list, has several rows and several columns."""
    return any(map(_is_matrix, value)) if isinstance(value, list) else min(value.shape) > 1


def _is_vector(value: Any) -> bool:
    """Return whether the value is one row or column, or a list of such, as one for each bag."""
    if isinstance(value, list):
        return not _is_matrix(value)
    return value.ndim == 1 or (value.ndim == 2 and min(value.shape) == 1)


def _to_vector(value: Any) -> NDArray[Any]:
    parts = value if isinstance(value, list) else [value]
    return np.concatenate([_to_dense(part).ravel() for part in parts])


def _to_dense(value: Any) -> NDArray[Any]:
    if hasattr(value, "toarray"):
        check_shape(max(value.shape), min(value.shape))
        value.asformat("csc").check_format()  # or a damaged index would crash SciPy
        return value.toarray()
    return value


def _find_by_name(pattern: re.Pattern[str], names: list[str]) -> str | None:
    """Return the only name that matches. Of several, those with "bag" win, and sizes lose.

    A name with "inst", such as instance_labels, never matches.
    """
    matches = [n for n in names if pattern.fullmatch(name_key(n)) and "inst" not in name_key(n)]
    matches = [name for name in matches if "bag" in name_key(name)] or matches
    matches = [name for name in matches if not _BAG_SIZES.fullmatch(name_key(name))] or matches
    return matches[0] if len(matches) == 1 else None


def _stack_bags(name: str, value: Any, vectors: Vectors, bag: str | None) -> tuple[Any, Any]:
    """Return the instances as the rows of a dense matrix, and `bag_of_row`.

    The bags are the items of a list, or follow from a vector of sizes, or from the ids in the
    vector called `bag`. Instances that are stored as columns are transposed.
    """
    if isinstance(value, list):
        if empty := [i for i, matrix in enumerate(value, 1) if 0 in matrix.shape]:
            raise DataError(f"bag {empty[0]} of '{name}' has no instances; remove it.")
        other_width = [i for i, m in enumerate(value, 1) if m.shape[1] != value[0].shape[1]]
        if other_width and len({matrix.shape[0] for matrix in value}) > 1:
            pair = f"bags 1 and {other_width[0]}"
            raise DataError(f"{pair} of '{name}' differ in their number of features.")
        bags = [matrix.T for matrix in value] if other_width else value
        sizes = [matrix.shape[0] for matrix in bags]
        check_shape(sum(sizes), bags[0].shape[1])
        return np.vstack([_to_dense(matrix) for matrix in bags]), np.arange(len(bags)).repeat(sizes)
    lengths = {len(vector) for vector in vectors.values()}
    if value.shape[0] not in lengths and value.shape[1] in lengths - {1}:
        warn(f"'{name}' has a column for each label or id, so its columns are the instances.")
        value = value.T
    check_shape(*value.shape)
    matrix = _to_dense(value)
    for vector_name, vector in vectors.items():
        is_sizes = _BAG_SIZES.fullmatch(name_key(vector_name)) and len(vector) > 1
        if is_sizes and vector.sum() == len(matrix):
            return matrix, np.arange(len(vector)).repeat(vector.astype(int))
    if bag is None or len(vectors[bag]) != len(matrix):
        return matrix, None
    # The labels of numbered bags come in the order of the numbers.
    return matrix, pd.factorize(vectors[bag], sort=vectors[bag].dtype.kind != "U")[0]


def _align_with_rows(vectors: Vectors, n_rows: int, bag_of_row: Any) -> Vectors:
    """Keep the vectors with a value for each instance, and repeat those with one for each bag."""
    aligned = {}
    for name, vector in vectors.items():
        if len(vector) == n_rows:
            aligned[name] = vector
        elif bag_of_row is not None and len(vector) == bag_of_row.max() + 1:
            aligned[name] = vector[bag_of_row]
    return aligned


def _identifies_bags(vector: NDArray[Any], bag_of_row: Any) -> bool:
    """Return whether each bag has one value, unique to that bag; True if the bags are unknown."""
    if bag_of_row is None:
        return True
    values, bags = vector.tolist(), bag_of_row.tolist()
    return len(set(zip(values, bags, strict=True))) == len(set(values)) == len(set(bags))


def _build_table(
    matrix: NDArray[Any], vectors: Vectors, bag_of_row: Any, roles: dict, options: ReaderOptions
) -> Table:
    """Assemble the table. `roles` maps "bag" and "label" to the name of a vector, or to None.

    Those two columns are renamed after their roles, unless an option uses the variable's name.
    `split_matrix` names the features f1, f2 and so on. The `Table`'s second argument names a row
    in messages.
    """
    columns = split_matrix(matrix.astype(float, casting="same_kind"), "features", "f")
    extras = {}
    for name, vector in vectors.items():
        is_numeric = vector.dtype.kind in "biuf"
        cells = vector.astype(float) if is_numeric else vector.astype(str).astype(STRING_DTYPE)
        extras[name] = Column(name, cells, is_extra=True)
    bag, label = (extras.pop(name) if name else None for name in roles.values())
    if bag is None and bag_of_row is not None:
        bag = Column("bag", bag_of_row + 1.0)
    elif bag is None and all(name.lower() in options.named_columns for name in extras):
        bag = Column("bag", row_numbers(len(matrix)))  # no vector is left that could be the ids
    for role, column in zip(roles, (bag, label), strict=True):
        if column:
            column.name = column.name if column.name.lower() in options.named_columns else role
            columns.append(column)
    return Table([*columns, *extras.values()], lambda row: f"row {row + 1}", bag=bag, label=label)
