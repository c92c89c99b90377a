from typing import TYPE_CHECKING, Any

import click

from miltool.core.spreadsheets import as_cell, digits_for

if TYPE_CHECKING:
    import pandas as pd


def echo_csv(table: "pd.DataFrame") -> None:
    safe = table.rename(columns=_safe)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype("category").map(_safe, na_action="ignore")  # each value once
    for name, column in safe.select_dtypes("float").items():
        digits = digits_for(column.abs().max(), 8)
        safe[name] = column.map(f"{{:.{digits}g}}".format, na_action="ignore")
    click.echo(safe.to_csv(index=False, lineterminator="\n"), nl=False)


def _safe(value: Any) -> str:
    return as_cell(str(value))
