"""The options of the commands that run experiments."""

from pathlib import Path

import click

from miltool.core.limits import MAX_REPEATS

REPEATS = click.IntRange(1, MAX_REPEATS)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    metavar="DIR",
    help="Write the results to DIR/<name>, and keep finished folds in DIR/.store.",
)
reuse_option = click.option(
    "--reuse",
    is_flag=True,
    help="Use the stored folds of methods that hold your own code, too.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes.  [default: all cores]"
)
