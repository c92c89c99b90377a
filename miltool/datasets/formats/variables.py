"""Which of a MATLAB file's variables holds the instances, the bag ids and the labels."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.formats.cells import TEXT, made_unique, numbered
from miltool.datasets.formats.column import Column, columns_of
from miltool.datasets.formats.files import check_shape
from miltool.datasets.formats.table import Table
from miltool.datasets.names import is_evident, key
from miltool.datasets.options import ReaderOptions

Variables = dict[str, Any]  # a matrix, dense or sparse; a vector of text; or a list of matrices
Vectors = dict[str, NDArray[Any]]
_INSTANCES = re.compile("x|data|bags|instances?|fea|feats?|features?")
_LABEL = re.compile("y|gnd|labs?|y(bags?|train|test)|.*(label|lbl|class|target).*")
_LABEL_NAMES = re.compile("(class|label|target)e?s?names?|classes")
_BAG = re.compile("ids?|names?|groups?|.*bag.*")
_SIZES = re.compile(".*(size|count|length).*")


def table_of(variables: Variables, options: ReaderOptions) -> Table:
    name = _instances_name(variables, options)
    variables, several = _with_labels_apart(variables, name)
    vectors = {
        part: vector
        for other, value in variables.items()
        if other != name
        for part, vector in _vectors(other, value).items()
    }
    named = {name for name in options.named if not is_evident(name, "bag", "label")}
    free = [other for other in vectors if other.lower() not in named and other not in several]
    label = _called(_LABEL, free)
    bag = _called(_BAG, [n for n in free if not _LABEL.fullmatch(key(n))])
    bag = next((other for other in vectors if other.lower() == options.owner.lower()), bag)
    matrix, owners = _instances(name, variables[name], vectors, bag)
    per_row = {other: _for_each_row(v, matrix.shape[0], owners) for other, v in vectors.items()}
    fitting = {other: vector for other, vector in per_row.items() if vector is not None}
    if label and label not in fitting and bag is None and fitting:  # one of which may be the ids
        raise _unclear(variables)
    if label and label not in fitting:
        n_rows, n_labels = matrix.shape[0], len(vectors[label])
        raise DataError(f"there are {n_rows} rows of features but {n_labels} labels.")
    if bag and bag not in fitting and not _SIZES.fullmatch(key(bag)):
        raise _unclear(variables)
    if not fitting and owners is None and not (options.array or _INSTANCES.fullmatch(key(name))):
        raise _unclear(variables)
    bag = bag if bag in fitting and _are_ids(fitting[bag], owners) else None
    others = [other for other in free if other in fitting and other != bag]
    if not (label or several or named - {options.owner.lower()}) and others:
        if bag is None and len(others) > 1 and owners is not None:  # ids are no classes
            bag = next((other for other in others if _are_ids(fitting[other], owners)), None)
            others = [other for other in others if other != bag]
        if len(others) > 1 or owners is None:
            raise _unclear(variables)
        label = others[0]
    table = _table(matrix, fitting, owners, {"bag": bag, "label": label}, set(options.named))
    table.follows = {"array"} if name == options.array else set()
    table.labels = [c for c in table.columns if c.name in several and c.is_extra]
    return table


def _with_labels_apart(variables: Variables, instances: str) -> tuple[Variables, list[str]]:
    """A matrix of several labels for each bag as a variable for each, and the names of those.

    They are numbered, as in targets1. If a variable has their names, they also go by those.
    """
    apart, bags = dict(variables), variables[instances]
    several: list[str] = []
    for name, value in variables.items():
        if name == instances or isinstance(value, list) or not _LABEL.fullmatch(key(name)):
            continue
        if value.ndim != 2 or min(value.shape) == 1:
            continue
        is_counted = isinstance(bags, list) and len(bags) in value.shape
        n_bags = len(bags) if is_counted else max(value.shape)
        rows = _dense(value if value.shape[1] == n_bags else value.T)
        del apart[name]
        apart |= (labels := {f"{name}{n}": row for n, row in enumerate(rows, 1)})
        for other, texts in variables.items():
            if _LABEL_NAMES.fullmatch(key(other)) and np.shape(texts) == (len(rows),):
                own = made_unique([*apart, *map(str, texts)], "labels")[len(apart) :]
                apart |= (labels := dict(zip(own, rows, strict=True)))
                apart.pop(other, None)
        several += labels
    return apart, several


def _unclear(variables: Variables) -> DataError:
    def shape(value: Any) -> str:
        return f"{len(value)} cells" if isinstance(value, list) else "×".join(map(str, value.shape))

    found = listing((f"{name} ({shape(value)})" for name, value in variables.items()), most=20)
    return DataError(
        f"the roles of the variables are unclear; found {found or 'nothing'}. Name the instances "
        f"with {flag('array')}, the bag ids with {flag('bag')} and the labels with {flag('label')}."
    )


def _instances_name(variables: Variables, options: ReaderOptions) -> str:
    usable = {n: v for n, v in variables.items() if isinstance(v, list) or v.ndim == 2}
    if options.array in usable:
        return str(options.array)
    unnamed = {n: v for n, v in usable.items() if not _LABEL.fullmatch(key(n))}
    wide = [n for n, v in unnamed.items() if _is_matrix(v)]
    cells = [n for n, v in unnamed.items() if isinstance(v, list)]
    evident = [n for n in unnamed if _INSTANCES.fullmatch(key(n))]
    called_x = [n for n in usable if key(n) == "x"]
    for names in (called_x, wide, set(wide) & set(evident), evident, cells):
        if len(names) == 1:
            return next(iter(names))
    raise _unclear(variables)


def _is_matrix(value: Any) -> bool:
    return any(map(_is_matrix, value)) if isinstance(value, list) else min(value.shape) > 1


def _vectors(name: str, value: Any) -> Vectors:
    if isinstance(value, list):  # such as each bag's instances' labels
        is_flat = not _is_matrix(value)
        return {name: np.concatenate([_dense(v).ravel() for v in value])} if is_flat else {}
    if value.ndim == 1 or (value.ndim == 2 and min(value.shape) == 1):
        return {name: _dense(value).ravel()}
    return {}


def _dense(value: Any) -> NDArray[Any]:
    if hasattr(value, "toarray"):
        check_shape(max(value.shape), min(value.shape))
        value.asformat("csc").check_format()  # or a damaged index would crash SciPy
        return value.toarray()
    return value


def _called(pattern: re.Pattern[str], names: list[str]) -> str | None:
    found = [name for name in names if pattern.fullmatch(key(name)) and "inst" not in key(name)]
    found = [name for name in found if "bag" in key(name)] or found
    found = [name for name in found if not _SIZES.fullmatch(key(name))] or found
    return found[0] if len(found) == 1 else None


def _instances(name: str, value: Any, vectors: Vectors, bag: str | None) -> tuple[Any, Any]:
    """The instances as rows and, if it is known, the number of each one's bag."""
    if isinstance(value, list):
        if empty := [n for n, matrix in enumerate(value, 1) if 0 in matrix.shape]:
            raise DataError(f"bag {empty[0]} of '{name}' has no instances; remove it.")
        widths, heights = ({matrix.shape[axis] for matrix in value} for axis in (1, 0))
        if len(widths) > 1 and len(heights) > 1:
            odd = next(n for n, m in enumerate(value, 1) if m.shape[1] != value[0].shape[1])
            raise DataError(f"bags 1 and {odd} of '{name}' differ in their number of features.")
        bags = value if len(widths) == 1 else [matrix.T for matrix in value]
        sizes = [matrix.shape[0] for matrix in bags]
        check_shape(sum(sizes), bags[0].shape[1])
        return np.vstack([_dense(matrix) for matrix in bags]), np.arange(len(bags)).repeat(sizes)
    lengths = {len(vector) for vector in vectors.values()}
    if value.shape[0] not in lengths and value.shape[1] in lengths - {1}:
        warn(f"'{name}' has a column for each label or id, so its columns are the instances.")
        value = value.T
    check_shape(*value.shape)
    for other, vector in vectors.items():
        if _SIZES.fullmatch(key(other)) and len(vector) > 1 and vector.sum() == value.shape[0]:
            return _dense(value), np.arange(len(vector)).repeat(vector.astype(int))
    if bag is None or len(vectors[bag]) != value.shape[0]:
        return _dense(value), None
    # Numbered bags' labels are in the order of the numbers.
    return _dense(value), pd.factorize(vectors[bag], sort=vectors[bag].dtype.kind != "U")[0]


def _for_each_row(vector: NDArray[Any], n_rows: int, owners: Any) -> NDArray[Any] | None:
    if len(vector) == n_rows:
        return vector
    return vector[owners] if owners is not None and len(vector) == owners.max() + 1 else None


def _fixes(cause: NDArray[Any], effect: NDArray[Any]) -> bool:
    return len(set(zip(cause.tolist(), effect.tolist(), strict=True))) == len(set(cause.tolist()))


def _are_ids(vector: NDArray[Any], owners: Any) -> bool:
    return owners is None or (_fixes(vector, owners) and _fixes(owners, vector))


def _table(
    matrix: NDArray[Any],
    vectors: Vectors,
    owners: Any,
    roles: dict[str, str | None],
    named: set[str],
) -> Table:
    columns = columns_of(matrix.astype(float, casting="same_kind"), "features", "f")
    others = {name: Column(name, _cells(v), is_extra=True) for name, v in vectors.items()}
    bag, label = (others.pop(name) if name else None for name in roles.values())
    if bag is None and (owners is not None or all(name.lower() in named for name in others)):
        bag = Column("bag", numbered(len(matrix)) if owners is None else owners + 1.0)
    for role, column in zip(roles, (bag, label), strict=True):
        if column:
            column.name = column.name if column.name.lower() in named else role
            columns.append(column)
    return Table([*columns, *others.values()], lambda row: f"row {row + 1}", bag=bag, label=label)


def _cells(vector: NDArray[Any]) -> NDArray[Any]:
    return vector.astype(float) if vector.dtype.kind in "biuf" else vector.astype(str).astype(TEXT)
