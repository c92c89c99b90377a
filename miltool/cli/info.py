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
    if as_json and (left_out := left_out_line(facts)):
        click.echo(left_out, err=True)
    if as_json:  # which names each class by its text, as every file does
        if isinstance(classes := facts["classes"], dict):
            facts["classes"] = {str(label): count for label, count in classes.items()}
        else:
            facts["classes"] = [str(label) for label in classes]
        facts["positive"] = None if facts["positive"] is None else str(facts["positive"])
    click.echo(json.dumps(facts, indent=2) if as_json else info_text(facts))
