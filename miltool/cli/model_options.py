"""The options that only the commands of a saved model share."""

import click

by_position_option = click.option(
    "--by-position",
    is_flag=True,
    help="For a model of plain arrays: the named columns are its features, in their order.",
)
