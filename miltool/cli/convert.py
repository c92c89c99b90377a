"""`miltool convert`, which passes its options to `miltool.convert`.

`reading` holds the flags of `data_options` that were typed.
"""

from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import OUTPUT_FILE, force_option


@click.command()
@click.argument("source", metavar="IN")
@click.argument("output", metavar="OUT", type=OUTPUT_FILE)
@force_option
@data_options
def convert(source: str, output: Path, force: bool, reading: dict[str, Any]) -> None:
    """Write the data set IN as relational ARFF for WEKA, or as CSV with one instance a row.

    OUT ends in .arff, .csv or .tsv; add .gz, .bz2 or .xz to compress it. The options describe IN.
    """
    from miltool.api.data import convert

    dataset = convert(source, output, force=force, **reading)
    click.echo(f"Wrote {len(dataset.bags)} bags to {output}.", err=True)
