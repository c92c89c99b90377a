"""`miltool fit`, which passes its options to `miltool.fit` and saves the model.

`option` is `click.option` with the flag and its metavar in one string. --force allows replacing a
file that miltool did not write, and --plugin runs a file of the user's code. A *spec* is a method's
name, or YAML that also sets the method's parameters. `data_options` adds the flags that say how to
read the data, which arrive as `load_options`. The file MODEL.record holds fingerprints of the
training bags, by which later commands recognise those bags.
"""

from pathlib import Path
from typing import Any

import click

from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option


@click.command()
@click.argument("data")
@option("--method SPEC", "spec", default="auto", show_default=True, help="The method to train.")
@option(
    "-o, --output MODEL", required=True, type=options.OUTPUT_FILE, help="The model file to write."
)
@option(
    "--uncertainty",
    is_flag=True,
    help="Also learn prediction intervals, or sets of classes. This takes ten more fits.",
)
@options.force_option
@options.plugin_option
@data_options
def fit(
    data: str, spec: str, output: Path, uncertainty: bool, force: bool, **load_options: Any
) -> None:
    """Train a method on all of DATA, and save the model.

    A second file, MODEL.record, lets `miltool evaluate` recognise the training bags. Keep that file
    with your data, and share only MODEL, which holds no ids of bags or patients.
    """
    from miltool.api.fitting import check_destination, fit

    plugins = click.get_current_context().meta["plugins"]  # the files given with --plugin
    check_destination(output, data, load_options, plugins, force)  # fails now, not after a long fit
    model = fit(data, spec, uncertainty=uncertainty, **load_options)
    model.save(output, force=force)
    click.echo(f"{model} Saved {output}.")
