from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import plugin_option


@click.command()
@click.argument("data")
@click.option(
    "--method", "spec", default="auto", show_default=True, metavar="SPEC", help="The method."
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="MODEL",
    help="The model file to write.",
)
@click.option(
    "--uncertainty",
    is_flag=True,
    help="Also learn how far to trust a prediction, by ten more fits.",
)
@plugin_option
@data_options
def fit(data: str, spec: str, output: Path, uncertainty: bool, reading: dict[str, Any]) -> None:
    """Train a method on all of DATA, and save the model."""
    from miltool.api.models import check_destination, fit

    check_destination(output)  # before the work
    model = fit(data, spec, uncertainty=uncertainty, **reading)
    model.save(output)
    click.echo(f"{model} Saved {output}.")
