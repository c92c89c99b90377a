"""The arguments and options that several commands share."""

from functools import partial
from pathlib import Path

import click


def _load(context: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> None:
    context.meta["plugins"] = paths
    for path in paths:
        from miltool.api.listings import load_plugin

        load_plugin(path)


plugin_option = click.option(
    "--plugin",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE.py",
    callback=_load,
    expose_value=False,
    help="Run this file first, to register your own methods; repeatable.",
)
plot_option = partial(
    click.option, "--plot", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE"
)
embeddings_option = click.option(
    "--embeddings",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.csv",
    help="Also write the vector that the method makes of each bag, if it makes one.",
)
level_option = click.option(
    "--level",
    type=float,
    metavar="SHARE",
    help="Of new bags whose interval or set of classes is to hold the truth, for a model that was "
    "fitted with --uncertainty.  [default: 0.9]",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that miltool did not write, but never an input."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
model_argument = click.argument(
    "model", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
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
