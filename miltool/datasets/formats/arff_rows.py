"""WEKA's row syntax, rewritten into the narrower one that liac-arff decodes."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import arff

from miltool.core.errors import DataError
from miltool.datasets.formats.cells import to_number

# For WEKA, blanks and commas are all just separators. A quote left on its own was never closed.
_CLOSED = re.compile("|".join(rf"{q}[^{q}\\]*(?:\\.[^{q}\\]*)*{q}" for q in "'\""))
_TOKEN = re.compile(r"""[^\s,'"{}%]+|""" + _CLOSED.pattern + r"""|[{}]|[%'"].*""")
_FOREIGN_ESCAPE = re.compile(r"""(\\[\\'"tnrbf%0-7])|\\(.)""")


def split(line: str, place: str) -> list[str]:
    """The line's tokens, still in their quotes, without its comment."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1][0] == "%":
        tokens.pop()
    elif tokens and tokens[-1][0] in "'\"" and not _CLOSED.fullmatch(tokens[-1]):
        raise DataError(
            f"{place}: a quote is never closed. Is the file cut short? "
            "A bag must be on one line, with \\n between its instances."
        )
    return tokens


def take_weight(tokens: list[str], place: str) -> float:
    """Remove a trailing {weight}."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return 1.0
    weight = to_number(tokens[-2])
    if weight is None or not 0 <= weight < float("inf"):
        raise DataError(f"{place}: {{{tokens[-2]}}} is not a weight.")
    del tokens[-3:]
    return weight


def unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if token.count("\\") == token.count("\\n"):  # most bags; many times faster
        return token[1:-1].replace("\\n", "\n")
    return next(decode_rows([([token], "the header")], ["?"]))[0]


def decode_rows(
    rows: Iterable[tuple[list[str], str]], omitted: Sequence[str]
) -> Iterator[list[str]]:
    """The values of rows given as tokens and a place; '' is missing.

    `omitted` has, for each attribute, the token that a sparse row means by leaving it out.
    """
    place = ""
    defaults = [f"{index} {token}" for index, token in enumerate(omitted) if token != "0"]

    def lines() -> Iterator[str]:
        nonlocal place
        for tokens, place in rows:
            line = _line(tokens, place, len(omitted), defaults)
            yield _FOREIGN_ESCAPE.sub(r"\1\2", line)

    header = ["@relation rows", *(f"@attribute {n} string" for n in range(len(omitted))), "@data"]
    try:
        for values in arff.load(chain(header, lines()), return_type=arff.DENSE_GEN)["data"]:
            yield [value or "" for value in values]
    except DataError:
        raise
    except (arff.ArffException, csv.Error, ValueError) as error:
        raise DataError(f"{place} has a misplaced brace, quote or backslash.") from error


def _line(tokens: list[str], place: str, width: int, defaults: list[str]) -> str:
    if tokens[0] != "{":
        if len(tokens) != width:
            count = f"{len(tokens)} value{'s' * (len(tokens) != 1)}"
            raise DataError(f"{place} has {count}, expected {width}.")
        return ",".join(tokens)
    indices, values = tokens[1:-1:2], tokens[2:-1:2]
    if (
        tokens[-1] != "}"
        or len(set(indices)) != len(values)
        or len(indices) != len(values)
        or not all(re.fullmatch("[0-9]{1,9}", index) and int(index) < width for index in indices)
    ):
        raise DataError(
            f"{place} is not a sparse row, {{index value, ...}} with indices from 0 to {width - 1}."
        )
    pairs = [f"{index} {value}" for index, value in zip(indices, values, strict=True)]
    return "{" + ",".join(defaults + pairs) + "}"  # of two values for an index, the later counts
