"""WEKA's ARFF, relational (one bag a row) or flat (one instance a row), and KEEL's dialect."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.formats.arff_rows import decode_rows, split, take_weight, unquote
from miltool.datasets.formats.cells import TEXT, made_unique, numbered
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_columns, check_names, check_shape
from miltool.datasets.formats.table import Table
from miltool.datasets.names import EVIDENT, is_evident
from miltool.datasets.options import ReaderOptions

_Row = tuple[list[str], str]  # tokens, and where they are


@dataclass
class _Attribute:
    name: str
    kind: str  # numeric, nominal, string, date or relational
    values: list[str] = field(default_factory=list)  # a nominal's, as tokens

    @property
    def omitted(self) -> str:
        return self.values[0] if self.values else "0" if self.kind == "numeric" else "?"

    def column(self, cells: NDArray[Any], is_feature: bool = False) -> Column:
        categories = tuple(dict.fromkeys(map(unquote, self.values))) or None
        numeric, is_date = self.kind == "numeric", self.kind == "date"
        return Column(self.name, cells, numeric, categories, is_feature=is_feature, is_date=is_date)


@dataclass
class _Header:
    outer: list[_Attribute] = field(default_factory=list)
    inner: list[_Attribute] = field(default_factory=list)
    output: str | None = None  # KEEL's name for the class
    is_filtered: bool = False  # by WEKA, which says so in the relation's name


def detect(file: File) -> bool:
    head = file.head
    declares = "@" in head and re.search(r"(?im)^[ \t]*@(relation|attribute)\s", head)
    return bool(declares)


def read(file: File, options: ReaderOptions) -> Table:
    text = file.text
    check_columns(1, len(re.findall("@[aA][tT][tT]", text)))
    lines = (
        (tokens, f"line {number}")
        for number, line in enumerate(text.split("\n"), 1)
        if (tokens := split(line, f"line {number}"))
    )
    header = _read_header(lines)
    check_columns(text.count("\n") - len(header.outer), len(header.outer))
    check_names([attribute.name for attribute in header.outer], options)
    table = _relational(header, lines, options) if header.inner else _flat(header, lines)
    table.follows = {"drop_empty"} if header.inner else set()
    outer = [c for c in table.columns if not c.is_feature and c is not table.bag]
    if header.output is not None:
        table.label = next((column for column in outer if column.name == header.output), None)
    elif outer and not any(is_evident(column.name, "label") for column in outer):
        last = outer[-1]  # WEKA's rule: the class comes last
        if (header.inner or last.categories) and not is_evident(last.name, *EVIDENT):
            table.label = last
        table.labels = _several_labels(outer, header)
    return table


def _read_header(lines: Iterator[_Row]) -> _Header:
    header = _Header()
    attributes = header.outer
    for (keyword, *rest), place in lines:
        match keyword.lower():
            case "@attribute":
                attributes.append(_read_attribute(rest, place))
                if attributes[-1].kind == "relational":
                    if header.inner or attributes is header.inner:
                        raise DataError(f"{place}: only one attribute can be relational.")
                    attributes = header.inner
            case "@end" if attributes is header.inner and attributes:
                attributes = header.outer
            case "@output" | "@outputs" if rest:
                header.output = unquote(rest[0])
            case "@relation":
                header.is_filtered = "weka.filters." in "".join(rest)
            case "@input" | "@inputs":
                pass
            case "@data" if attributes is header.inner:
                raise DataError(f"{place}: the relational attribute has no @end.")
            case "@data" if attributes and not rest:
                return header
            case _:
                raise DataError(f"{place}: expected @attribute or @data, not '{keyword[:40]}'.")
    raise DataError("there is no @data line. Is the file cut short?")


def _read_attribute(tokens: list[str], place: str) -> _Attribute:
    if len(tokens) > 3 and tokens[1] == "{" and tokens[-1] == "}":
        return _Attribute(unquote(tokens[0]), "nominal", tokens[2:-1])
    kind = tokens[1].lower().partition("[")[0] if len(tokens) > 1 else ""
    kind = {"real": "numeric", "integer": "numeric"}.get(kind, kind)
    if kind not in ("numeric", "string", "date", "relational"):
        raise DataError(
            f"{place}: expected a name, in quotes if it has blanks, and then numeric, string, "
            "date, relational or {values}."
        )
    return _Attribute(unquote(tokens[0]), kind)


def _decode(rows: Iterable[_Row], attributes: list[_Attribute]) -> list[NDArray[Any]]:
    """Give a column of text for each attribute."""
    values, width = decode_rows(rows, [one.omitted for one in attributes]), len(attributes)
    blocks: list[NDArray[Any]] = [np.empty((0, width), TEXT)]
    while block := list(islice(values, 1 + 50_000 // width)):
        blocks.append(np.array(block, TEXT))
    return list(np.concatenate(blocks).T)


def _unweighted(rows: Iterable[_Row]) -> Iterator[_Row]:
    weights = {1.0}
    for tokens, place in rows:
        weights.add(take_weight(tokens, place))
        yield tokens, place
    if len(weights) > 1:
        warn("the weights of the file's instances are ignored.")


def _several_labels(outer: list[Column], header: _Header) -> list[Column]:
    """A multi-label file has a run of like attributes, none of them evidently the class."""
    outer = [column for column in outer if not is_evident(column.name, *EVIDENT)]
    if header.inner:
        values = [set(column.ids[1]) for column in outer]
        kinds = [{"0", "1"} if found <= {"0", "1"} else found for found in values]
        pairs = zip(outer, kinds, strict=True)
        return [column for column, kind in pairs if len(kind) == 2 and kinds.count(kind) > 1]
    run = list(takewhile(lambda c: set(c.categories or ()) == {"0", "1"}, reversed(outer)))
    return run[::-1] if len(run) < len(outer) else []


def _flat(header: _Header, lines: Iterator[_Row]) -> Table:
    places = []

    def rows() -> Iterator[_Row]:
        for tokens, place in _unweighted(lines):
            places.append(place)
            yield tokens, place

    cells = _decode(rows(), header.outer)
    columns = [a.column(column) for a, column in zip(header.outer, cells, strict=True)]
    return Table(columns, places.__getitem__)


def _relational(header: _Header, lines: Iterator[_Row], options: ReaderOptions) -> Table:
    """One row an instance, with the bag's own attributes repeated."""
    rows = list(lines)
    weights = np.array([take_weight(tokens, place) for tokens, place in rows])
    at = [attribute.kind for attribute in header.outer].index("relational")
    texts = []
    for tokens, _ in rows:  # spare liac-arff the long text
        dense = tokens[0] != "{" and len(tokens) == len(header.outer)
        texts.append(unquote(tokens[at]) if dense and tokens[at] != "?" else None)
        if dense:
            tokens[at] = "?"
    cells = _decode(rows, header.outer)
    bodies = [text if text is not None else cells[at][n] or None for n, text in enumerate(texts)]
    outer = [a.column(column) for a, column in zip(header.outer, cells, strict=True)]
    del outer[at]
    ids = _id_column(outer, at, len(rows))
    absent, repeated_ids = _absent(ids, header), _tell_apart(ids)
    places = [f"{place}: bag '{name}'" for (_, place), name in zip(rows, ids.cells, strict=True)]
    instances = [_instances(body or "") for body in bodies]
    sizes = np.array([len(bag) for bag in instances], dtype=int)
    if (empty := np.flatnonzero(sizes == 0)).size:
        if not options.drop_empty:
            fault = "is ? (no instances)" if bodies[empty[0]] is None else "has no instances"
            cure = f"Use {flag('drop_empty', True)} to leave such bags out."
            raise DataError(f"{places[empty[0]]} {fault}. {cure}")
        warn(f"left out the bags that have no instances: {listing(ids.cells[empty])}.")
    check_shape(int(sizes.sum()), len(header.inner))
    is_plain = all(
        attribute.kind == "numeric" and not options.names(attribute.name, n)
        for n, attribute in enumerate(header.inner, at)
    )
    values = _read_numbers(len(header.inner), instances) if is_plain else None
    values = values or _decode(_unweighted(_split_bags(instances, places)), header.inner)
    columns = [a.column(v, is_feature=True) for a, v in zip(header.inner, values, strict=True)]
    for column in {ids, *outer}:
        column.cells = column.cells.repeat(sizes)
    bag_of_row, starts = np.arange(len(rows)).repeat(sizes), np.cumsum(sizes) - sizes

    def place(row: int) -> str:
        return f"instance {row - starts[bag_of_row[row]] + 1}, {rows[bag_of_row[row]][1]}"

    columns = outer[:at] + columns + outer[at:] + [ids] * (ids not in outer)
    weights = weights.repeat(sizes)
    return Table(columns, place, bag=ids, weights=weights, absent=absent, repeated_ids=repeated_ids)


def _id_column(outer: list[Column], n_before_bag: int, n_bags: int) -> Column:
    others = [role for role in EVIDENT if role != "bag"]
    candidates = [column for column in outer if is_evident(column.name, "bag")]
    candidates += [c for c in outer[:n_before_bag] if not is_evident(c.name, *others)]
    if not candidates:
        return Column("bag", numbered(n_bags))
    return candidates[0]


def _absent(ids: Column, header: _Header) -> tuple[str, ...]:
    """Find the header's last bags, if the file ends before them. WEKA's own subsets do so too."""
    declared, n_bags = ids.categories or (), len(ids.cells)
    is_cut = n_bags and set(ids.cells.tolist()) == set(declared[:n_bags])
    return declared[n_bags:] if is_cut and not header.is_filtered else ()


def _tell_apart(ids: Column) -> dict[str, str]:
    """Rename the bags whose id an earlier one has. Give the ids as written, by the new ones."""
    written = ids.cells.tolist()
    if len(set(written)) == len(written) or not all(written):
        return {}
    unique = made_unique(written, "bags")
    ids.cells, ids.categories = np.array(unique, dtype=TEXT), None
    return dict(zip(unique, written, strict=True))


def _instances(body: str) -> list[str]:
    return [
        line for line in body.replace("\r", "\n").split("\n") if re.match(r"[\s,]*[^\s,%]", line)
    ]


def _read_numbers(width: int, instances: list[list[str]]) -> list[Floats] | None:
    """The quick way, for bags that are nothing but numbers between commas."""
    if not any(instances):
        return None
    lines = (line.replace("?", "nan") for bag in instances for line in bag)
    try:
        values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        return None
    return list(values.T) if values.shape[1] == width else None


def _split_bags(instances: list[list[str]], places: list[str]) -> Iterator[_Row]:
    for lines, bag_place in zip(instances, places, strict=True):
        for number, line in enumerate(lines, 1):
            place = f"{bag_place}, instance {number}"
            yield split(line, place), place
