"""`miltool info`, which passes its options to `miltool.info` and prints the facts."""

import json
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options


@click.command()
@click.argument("data")
@options.json_option
@options.plugin_option
@data_options
def info(data: str, as_json: bool, **settings: Any) -> None:
    """Count the bags, instances, features and classes or targets of DATA, or describe a model."""
    from miltool.reporting.descriptions import info_text, left_out_line

    facts = miltool.info(data, **settings)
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
