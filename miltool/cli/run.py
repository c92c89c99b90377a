"""`miltool run`, which passes its options to `miltool.run` and prints the tables.

`option("--flag METAVAR", ...)` is a short form of `click.option`, and the module `options` has the
options that several commands share. `run_and_print` makes the call, prints the tables, and fails if
a method did.
"""

from pathlib import Path
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.options import option
from miltool.cli.running import run_and_print


@click.command()
@click.argument("config")
@options.out_option  # --out: the folder for the results
@options.jobs_option
@option("--repeats N", type=click.IntRange(1), help="Override the config's number of repeats.")
@option("--dataset NAME", "datasets", multiple=True, help="Run only this data set. Repeatable.")
@option(
    "--method LABEL",
    "methods",
    multiple=True,
    help="Run only the method with this label. Repeatable.",
)
@options.select_option
@option("--name NAME", help="The name of the run and of its folder.  [default: the config's name]")
@options.timing_option
@option("--fresh", is_flag=True, help="Compute everything again, and reuse no stored folds.")
@options.reuse_option  # --reuse: use stored folds even for methods with the user's own code
@option("--strict", is_flag=True, help="Stop if a data set can be neither found nor downloaded.")
@option("--scheduler ADDRESS", help="Run on this Dask cluster.")
@options.plugin_option  # --plugin: a Python file to import first
def run(config: str, out: Path, **settings: Any) -> None:
    """Run an experiment from a YAML file.

    CONFIG is a file, or the name of a shipped experiment, such as table1. If a run is interrupted,
    the same command continues it.
    """
    run_and_print(lambda: miltool.run(config, out, **settings), out)
