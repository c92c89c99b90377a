"""`miltool convert`, which passes its options to `miltool.convert`."""

from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options


@click.command()
@click.argument("source", metavar="IN")
@click.argument("output", metavar="OUT", type=options.OUTPUT_FILE)  # a click.Path of a file
@options.force_option  # --force, to replace a file that miltool did not write
@data_options  # the flags that say how to read IN; they and --force arrive in `settings`
def convert(source: str, output: Path, **settings: Any) -> None:
    """Write the data set IN as relational ARFF for WEKA, or as CSV with one instance a row.

    OUT ends in .arff, .csv or .tsv; add .gz, .bz2 or .xz to compress it. The options describe IN.
    """
    dataset = miltool.convert(source, output, **settings)
    click.echo(f"Wrote {len(dataset.bags)} bags to {output}.", err=True)
