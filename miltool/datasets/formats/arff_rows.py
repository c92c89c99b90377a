"""Decodes the data rows of an ARFF file, for the reader in the sibling module `arff`.

WEKA accepts a looser syntax than the liac-arff package (imported here as `arff`) does: blanks as
separators, weights in braces, unknown escapes. So each row is split into tokens as WEKA does it,
and rewritten in the strict form, which liac-arff then decodes. A `location` such as "line 7" is
for error messages.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import arff

from miltool.core.errors import DataError
from miltool.datasets.formats.cells import to_number

Row = tuple[list[str], str]  # its tokens, and its location
_QUOTED = re.compile("|".join(rf"{q}[^{q}\\]*(?:\\.[^{q}\\]*)*{q}" for q in "'\""))
# A bare word, a quoted string, a brace, or the rest of the line after % or an unclosed quote.
_TOKEN = re.compile(r"""[^\s,'"{}%]+|""" + _QUOTED.pattern + r"""|[{}]|[%'"].*""")
_ESCAPE = re.compile(r"""(\\[\\'"tnrbf%0-7])|\\(.)""")  # group 1: known to liac-arff; 2: not


def tokenize(line: str, location: str) -> list[str]:
    """Return a line's tokens, still in their quotes, without its comment."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1][0] == "%":
        tokens.pop()
    elif tokens and tokens[-1][0] in "'\"" and not _QUOTED.fullmatch(tokens[-1]):
        raise DataError(
            f"{location}: a quote is never closed. Is the file cut short? "
            "A bag must be on one line, with \\n between its instances."
        )
    return tokens


def pop_weight(tokens: list[str], location: str) -> float:
    """Remove a trailing {weight} from the tokens and return it; return 1 if there is none."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return 1.0
    weight = to_number(tokens[-2])
    if weight is None or not 0 <= weight < float("inf"):
        raise DataError(f"{location}: {{{tokens[-2]}}} is not a weight.")
    del tokens[-3:]
    return weight


def unquote(token: str) -> str:
    """Return a token without its quotes, and with its escapes resolved."""
    if token[0] not in "'\"":
        return token
    if token.count("\\") == token.count("\\n"):  # true of most bags, and many times faster
        return token[1:-1].replace("\\n", "\n")
    return next(decode_rows([([token], "the header")], ["?"]))[0]


def decode_rows(rows: Iterable[Row], sparse_defaults: Sequence[str]) -> Iterator[list[str]]:
    """Yield each row's values as strings, with '' for a missing one.

    `sparse_defaults` has, for each attribute, the token that is assumed if a sparse row omits it.
    An escape that liac-arff does not know loses its backslash.
    """
    location, width = "", len(sparse_defaults)
    default_pairs = [f"{i} {token}" for i, token in enumerate(sparse_defaults) if token != "0"]

    def strict_lines() -> Iterator[str]:
        nonlocal location
        for tokens, location in rows:
            yield _ESCAPE.sub(r"\1\2", _join_tokens(tokens, location, width, default_pairs))

    header = ["@relation rows", *(f"@attribute {i} string" for i in range(width)), "@data"]
    try:
        for values in arff.load(chain(header, strict_lines()), return_type=arff.DENSE_GEN)["data"]:
            yield [value or "" for value in values]
    except DataError:
        raise
    except (arff.ArffException, csv.Error, ValueError) as error:
        raise DataError(f"{location} has a misplaced brace, quote or backslash.") from error


def _join_tokens(tokens: list[str], location: str, width: int, default_pairs: list[str]) -> str:
    """Check a dense or sparse row of `width` attributes, and write it in the strict syntax.

    A sparse row is written as {index value, ...}. `default_pairs` are put before its own pairs, for
    the attributes whose default is not the "0" that liac-arff assumes.
    """
    if tokens[0] != "{":
        if len(tokens) != width:
            noun = "value" if len(tokens) == 1 else "values"
            raise DataError(f"{location} has {len(tokens)} {noun}, expected {width}.")
        return ",".join(tokens)
    indices, values = tokens[1:-1:2], tokens[2:-1:2]
    in_range = all(re.fullmatch("[0-9]{1,9}", index) and int(index) < width for index in indices)
    if not (in_range and tokens[-1] == "}" and len(set(indices)) == len(indices) == len(values)):
        expected = f"{{index value, ...}} with indices from 0 to {width - 1}"
        raise DataError(f"{location} is not a sparse row, {expected}.")
    pairs = [f"{index} {value}" for index, value in zip(indices, values, strict=True)]
    return "{" + ",".join(default_pairs + pairs) + "}"  # the later value of an index counts
