"""`miltool info`, which passes its options to `miltool.info` and prints the facts.

`data_options` adds the flags that say how to read the data, which arrive as `load_options`. The
*facts* are a dict, in which "classes" has the number of bags of each class, and "positive" is the
label of the positive class. `left_out_line` makes a sentence that names the columns that
unexpectedly did not become features.
"""

import json
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options


@click.command()
@click.argument("data")
@options.json_option
@options.plugin_option  # --plugin, which runs a file of the user's code
@data_options
def info(data: str, as_json: bool, **load_options: Any) -> None:
    """Show how DATA is read, or describe a saved model."""
    from miltool.reporting.descriptions import info_text, left_out_line

    facts = miltool.info(data, **load_options)
    if not as_json:
        click.echo(info_text(facts))
        return
    if left_out := left_out_line(facts):
        click.echo(left_out, err=True)
    if isinstance(facts["classes"], dict):  # the JSON has every label as a string
        facts["classes"] = {str(label): count for label, count in facts["classes"].items()}
    else:  # a model's classes have no counts
        facts["classes"] = [str(label) for label in facts["classes"]]
    facts["positive"] = None if facts["positive"] is None else str(facts["positive"])
    click.echo(json.dumps(facts, indent=2))
