"""The reader of WEKA's ARFF files, and of KEEL's dialect of them.

A *flat* file has one instance a row. A *relational* file has one bag a row: the bag's own
attributes, such as its id and class, and one relational attribute whose quoted value holds all
its instances. The header is parsed here, and the rows by `arff_rows`. Either way the result is a
table with one instance a row.

A `Row` is a pair of a line's tokens and its location, such as "line 7", for messages. A row that
starts with { is *sparse*: it lists only the attributes that differ from their default. A trailing
{number} is the row's weight, and ? is a missing value. `arff_rows` decodes the rows with the
library liac-arff.

`STANDARD_NAMES` has, for each purpose of a column (such as "bag" or "label"), the names that show
that purpose. The `check_*` functions raise if the data would be too large. Of a `Table`, `bag` and
`label` are the columns that the format itself marks as such, `label_columns` are the labels of a
multi-label file, and `used_options` are the format-specific options that apply. `flag` spells an
option as the user writes it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.formats.arff_rows import Row, decode_rows, pop_weight, tokenize, unquote
from miltool.datasets.formats.cells import STRING_DTYPE, make_unique, row_numbers
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_header_width, check_shape, check_table_shape
from miltool.datasets.formats.table import NO_INSTANCES, Table
from miltool.datasets.names import STANDARD_NAMES, is_standard_name
from miltool.datasets.options import ReaderOptions


@dataclass
class _Attribute:
    """An @attribute line.

    `type` is "numeric", "nominal", "string", "date" or "relational". `values` are those of a
    nominal attribute, still in their quotes.
    """

    name: str
    type: str
    values: list[str] = field(default_factory=list)

    @property
    def sparse_default(self) -> str:
        """The value that a sparse row means by leaving this attribute out."""
        if self.values:
            return self.values[0]
        return "0" if self.type == "numeric" else "?"

    def to_column(self, cells: NDArray[Any], is_feature: bool = False) -> Column:
        """Return these cells as a column with this attribute's name and type.

        With `is_feature`, the column is a feature whatever its name suggests.
        """
        categories = tuple(dict.fromkeys(map(unquote, self.values))) or None
        numeric, is_date = self.type == "numeric", self.type == "date"
        return Column(self.name, cells, numeric, categories, is_feature=is_feature, is_date=is_date)


@dataclass
class _Header:
    """All that stands above @data.

    `outer` are the attributes of a row, and `inner` those nested in the relational attribute, if
    there is one. `output` is the class attribute that KEEL's @output names. `is_filtered` says
    that a filter of WEKA's wrote the file, which it notes in the relation's name.
    """

    outer: list[_Attribute] = field(default_factory=list)
    inner: list[_Attribute] = field(default_factory=list)
    output: str | None = None
    is_filtered: bool = False


def detect(file: File) -> bool:
    """Return whether a line near the start begins with @relation or @attribute."""
    return "@" in file.head and bool(re.search(r"(?im)^[ \t]*@(relation|attribute)\s", file.head))


def read(file: File, options: ReaderOptions) -> Table:
    """Read a flat or relational file, and mark the column that it makes the label."""
    check_table_shape(1, len(re.findall("@[aA][tT][tT]", file.text)))  # counts the attributes
    lines = (
        (tokens, f"line {number}")
        for number, line in enumerate(file.text.split("\n"), 1)
        if (tokens := tokenize(line, f"line {number}"))
    )
    header = _read_header(lines)
    check_table_shape(file.text.count("\n") - len(header.outer), len(header.outer))
    check_header_width([attribute.name for attribute in header.outer], options)
    table = _read_relational(header, lines, options) if header.inner else _read_flat(header, lines)
    table.used_options = {"drop_empty"} if header.inner else set()
    outer = [c for c in table.columns if not c.is_feature and c is not table.bag]
    if header.output is not None:
        table.label = next((column for column in outer if column.name == header.output), None)
    elif outer and not any(is_standard_name(column.name, "label") for column in outer):
        last = outer[-1]  # WEKA's rule: the class comes last
        if (header.inner or last.categories) and not is_standard_name(last.name, *STANDARD_NAMES):
            table.label = last
        table.label_columns = _find_label_columns(outer, header)
    return table


def _read_header(lines: Iterator[Row]) -> _Header:
    """Consume the lines up to and including @data."""
    header = _Header()
    attributes = header.outer
    for (keyword, *arguments), location in lines:
        match keyword.lower():
            case "@attribute":
                attributes.append(_read_attribute(arguments, location))
                if attributes[-1].type == "relational":
                    if header.inner or attributes is header.inner:
                        raise DataError(f"{location}: only one attribute can be relational.")
                    attributes = header.inner
            case "@end" if attributes is header.inner and attributes:
                attributes = header.outer
            case "@output" | "@outputs" if arguments:
                header.output = unquote(arguments[0])
            case "@relation":
                header.is_filtered = "weka.filters." in "".join(arguments)
            case "@input" | "@inputs":
                pass
            case "@data" if attributes is header.inner:
                raise DataError(f"{location}: the relational attribute has no @end.")
            case "@data" if attributes and not arguments:
                return header
            case _:
                raise DataError(f"{location}: expected @attribute or @data, not '{keyword[:40]}'.")
    raise DataError("there is no @data line. Is the file cut short?")


def _read_attribute(tokens: list[str], location: str) -> _Attribute:
    """Parse the tokens after @attribute. KEEL's range, as in real[0,1], is dropped."""
    if len(tokens) > 3 and tokens[1] == "{" and tokens[-1] == "}":
        return _Attribute(unquote(tokens[0]), "nominal", tokens[2:-1])
    type_name = tokens[1].lower().partition("[")[0] if len(tokens) > 1 else ""
    if type_name not in ("numeric", "real", "integer", "string", "date", "relational"):
        raise DataError(
            f"{location}: expected a name, in quotes if it has blanks, and then numeric, string, "
            "date, relational or {values}."
        )
    type_name = "numeric" if type_name in ("real", "integer") else type_name
    return _Attribute(unquote(tokens[0]), type_name)


def _decode_columns(rows: Iterable[Row], attributes: list[_Attribute]) -> list[NDArray[Any]]:
    """Return an array of strings for each attribute. Rows go a block at a time, to save memory."""
    values, width = decode_rows(rows, [a.sparse_default for a in attributes]), len(attributes)
    blocks: list[NDArray[Any]] = [np.empty((0, width), STRING_DTYPE)]
    while block := list(islice(values, 1 + 50_000 // width)):  # about 50,000 cells
        blocks.append(np.array(block, STRING_DTYPE))
    return list(np.concatenate(blocks).T)


def _drop_weights(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield instances without their weights, and warn at the end if any weight was not 1."""
    weights = {1.0}
    for tokens, location in rows:
        weights.add(pop_weight(tokens, location))
        yield tokens, location
    if len(weights) > 1:
        warn("the weights of the file's instances are ignored.")


def _find_label_columns(outer: list[Column], header: _Header) -> list[Column]:
    """Return the labels of a multi-label file, or nothing for another file.

    In a relational file they are the bags' attributes that share one pair of values. In a flat
    file they are the {0,1} attributes at the end. `as_ids.values` are a column's distinct values.
    """
    outer = [column for column in outer if not is_standard_name(column.name, *STANDARD_NAMES)]
    if header.inner:
        value_sets = [set(column.as_ids.values) for column in outer]
        value_sets = [{"0", "1"} if values <= {"0", "1"} else values for values in value_sets]
        pairs = zip(outer, value_sets, strict=True)
        return [c for c, values in pairs if len(values) == 2 and value_sets.count(values) > 1]
    trailing = list(takewhile(lambda c: set(c.categories or ()) == {"0", "1"}, reversed(outer)))
    return trailing[::-1] if len(trailing) < len(outer) else []


def _read_flat(header: _Header, lines: Iterator[Row]) -> Table:
    """Read the rows of a file with one instance a row."""
    locations = []

    def rows() -> Iterator[Row]:
        for tokens, location in _drop_weights(lines):
            locations.append(location)
            yield tokens, location

    arrays = _decode_columns(rows(), header.outer)
    columns = [a.to_column(cells) for a, cells in zip(header.outer, arrays, strict=True)]
    return Table(columns, locations.__getitem__)


def _read_relational(header: _Header, lines: Iterator[Row], options: ReaderOptions) -> Table:
    """Read the rows of a file with one bag a row, repeating each bag's values for its instances.

    `bag_index` is the position of the relational attribute. `_read_numbers` is used only if no
    option names one of the instances' attributes, which `options.is_named` checks by name and
    position. `locate` names a row in messages.
    """
    rows = list(lines)
    weights = np.array([pop_weight(tokens, location) for tokens, location in rows])
    bag_index = [attribute.type for attribute in header.outer].index("relational")
    outer, bag_texts = _decode_bags(rows, header.outer, bag_index)
    ids = _find_id_column(outer, bag_index, len(rows))
    absent_bags, original_ids = _find_absent_bags(ids, header), _rename_repeated_ids(ids)
    locations = [f"{row[1]}: bag '{bag_id}'" for row, bag_id in zip(rows, ids.cells, strict=True)]
    bags = [_instance_lines(text or "") for text in bag_texts]
    sizes = np.array([len(bag) for bag in bags], dtype=int)
    if (empty := np.flatnonzero(sizes == 0)).size:
        if not options.drop_empty:
            problem = "is ? (no instances)" if bag_texts[empty[0]] is None else "has no instances"
            hint = f"Use {flag('drop_empty', True)} to leave such bags out."
            raise DataError(f"{locations[empty[0]]} {problem}. {hint}")
        warn(f"left out the bags that have no instances: {quoted_list(ids.cells[empty])}.")
    excluded = dict.fromkeys([*ids.cells[empty].tolist(), *absent_bags], NO_INSTANCES)
    check_shape(int(sizes.sum()), len(header.inner))
    is_all_numeric = all(
        attribute.type == "numeric" and not options.is_named(attribute.name, i)
        for i, attribute in enumerate(header.inner, bag_index)
    )
    arrays = _read_numbers(len(header.inner), bags) if is_all_numeric else None
    arrays = arrays or _decode_columns(_drop_weights(_tokenize_bags(bags, locations)), header.inner)
    inner = [a.to_column(v, is_feature=True) for a, v in zip(header.inner, arrays, strict=True)]
    for column in {ids, *outer}:
        column.cells = column.cells.repeat(sizes)
    bag_of_row, starts = np.arange(len(rows)).repeat(sizes), np.cumsum(sizes) - sizes

    def locate(row: int) -> str:
        return f"instance {row - starts[bag_of_row[row]] + 1}, {rows[bag_of_row[row]][1]}"

    columns = outer[:bag_index] + inner + outer[bag_index:] + ([] if ids in outer else [ids])
    table = Table(columns, locate, bag=ids, bag_weights=weights.repeat(sizes), excluded=excluded)
    table.absent_bags, table.original_ids = absent_bags, original_ids
    return table


def _decode_bags(
    rows: list[Row], attributes: list[_Attribute], bag_index: int
) -> tuple[list[Column], list[str | None]]:
    """Return the bags' own columns, and the text of each bag's instances, or None for ?.

    The relational attribute is at `bag_index`. In a dense row its long text is unquoted here and
    replaced by ?, as liac-arff would be slow on it.
    """
    dense_texts = {}
    for i, (tokens, _) in enumerate(rows):
        if tokens[0] != "{" and len(tokens) == len(attributes) and tokens[bag_index] != "?":
            dense_texts[i], tokens[bag_index] = unquote(tokens[bag_index]), "?"
    arrays = _decode_columns(rows, attributes)
    columns = [a.to_column(cells) for a, cells in zip(attributes, arrays, strict=True)]
    sparse_texts = columns.pop(bag_index).cells
    return columns, [dense_texts.get(i, text or None) for i, text in enumerate(sparse_texts)]


def _find_id_column(outer: list[Column], bag_index: int, n_bags: int) -> Column:
    """Return the bag ids: by a standard name, or from before the instances, or else 1, 2, 3..."""
    other_roles = [role for role in STANDARD_NAMES if role != "bag"]
    candidates = [column for column in outer if is_standard_name(column.name, "bag")]
    candidates += [c for c in outer[:bag_index] if not is_standard_name(c.name, *other_roles)]
    return candidates[0] if candidates else Column("bag", row_numbers(n_bags))


def _find_absent_bags(ids: Column, header: _Header) -> tuple[str, ...]:
    """Return the bag ids that the header declares but that are cut off from the end of the file.

    Nothing is returned if a filter of WEKA's wrote the file, since that makes subsets on purpose.
    """
    declared, n_bags = ids.categories or (), len(ids.cells)
    is_truncated = n_bags and set(ids.cells.tolist()) == set(declared[:n_bags])
    return declared[n_bags:] if is_truncated and not header.is_filtered else ()


def _rename_repeated_ids(ids: Column) -> dict[str, str]:
    """Make the bag ids unique in place. Return a dict from each new id to the written one."""
    written = ids.cells.tolist()
    if len(set(written)) == len(written) or not all(written):
        return {}
    unique = make_unique(written, "bags")  # x, x.2, x.3, with a warning about the "bags"
    ids.cells, ids.categories = np.array(unique, dtype=STRING_DTYPE), None
    return dict(zip(unique, written, strict=True))


def _instance_lines(bag_text: str) -> list[str]:
    """Split a bag's text into a line for each instance, without blank lines and comments."""
    lines = bag_text.replace("\r", "\n").split("\n")
    return [line for line in lines if re.match(r"[\s,]*[^\s,%]", line)]


def _read_numbers(width: int, bags: list[list[str]]) -> list[Floats] | None:
    """Quickly read bags that are only numbers between commas, as columns; else return None."""
    if not any(bags):
        return None
    lines = (line.replace("?", "nan") for bag in bags for line in bag)
    try:
        values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        return None
    return list(values.T) if values.shape[1] == width else None


def _tokenize_bags(bags: list[list[str]], bag_locations: list[str]) -> Iterator[Row]:
    """Yield a row for each instance of each bag."""
    for lines, bag_location in zip(bags, bag_locations, strict=True):
        for number, line in enumerate(lines, 1):
            location = f"{bag_location}, instance {number}"
            yield tokenize(line, location), location
