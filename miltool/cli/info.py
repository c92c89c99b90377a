"""`miltool info`, which passes its options to `miltool.info` and prints the facts.

`reading` holds the flags of `data_options` that were typed.
"""

import json
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.options import json_option, plugin_option


@click.command()
@click.argument("data")
@json_option
@plugin_option
@data_options
def info(data: str, as_json: bool, reading: dict[str, Any]) -> None:
    """Count the bags, instances, features and classes or targets of DATA, or describe a model."""
    from miltool.api.data import info
    from miltool.reporting.descriptions import info_text, left_out_line

    facts = info(data, **reading)
    if not as_json:
        click.echo(info_text(facts))
        return
    if left_out := left_out_line(facts):
        click.echo(left_out, err=True)
    # The JSON names each class by its text, as every file does. A model's classes have no counts.
    if isinstance(facts["classes"], dict):
        facts["classes"] = {str(label): count for label, count in facts["classes"].items()}
    else:
        facts["classes"] = [str(label) for label in facts["classes"]]
    facts["positive"] = None if facts["positive"] is None else str(facts["positive"])
    click.echo(json.dumps(facts, indent=2))
