"""`miltool fit`, which passes its options to `miltool.fit` and saves the model."""

from pathlib import Path
from typing import Any

import click

from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option


@click.command()
@click.argument("data")
@option("--method SPEC", "spec", default="auto", show_default=True, help="The method.")
@option(
    "-o, --output MODEL", required=True, type=options.OUTPUT_FILE, help="The model file to write."
)
@option(
    "--uncertainty",
    is_flag=True,
    help="Also learn prediction intervals, or sets of classes, by ten more fits.",
)
@options.force_option
@options.plugin_option
@data_options
def fit(
    data: str, spec: str, output: Path, uncertainty: bool, force: bool, **settings: Any
) -> None:
    """Train a method on all of DATA, and save the model.

    The model holds no id. MODEL.record, beside it, lets `evaluate` leave out the training bags.
    """
    from miltool.api.fitting import check_destination, fit

    plugins = click.get_current_context().meta["plugins"]
    check_destination(output, data, settings, plugins, force)
    model = fit(data, spec, uncertainty=uncertainty, **settings)
    model.save(output, force=force)
    click.echo(f"{model} Saved {output}.")
