"""`miltool datasets`, which lists or downloads the built-in data sets, or copies the example.

`option` is miltool's form of `click.option`. `dataset_lines` yields the lines of the table, and
calls `report` with each message about a download.
"""

from pathlib import Path

import click

from miltool.cli.options import option


@click.command()
@option("--fetch", is_flag=True, help="Download what is missing, and check every file.")
@option(
    "--example FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy the manual's example files and the shipped configs to this folder.",
)
def datasets(fetch: bool, example: Path | None) -> None:
    """List the built-in data sets, or copy the example files.

    Data sets that are not shipped are downloaded on first use. Without a network, put their files
    in a folder, and set the environment variable MILTOOL_DATA to it.
    """
    from miltool.api.example import copy_example
    from miltool.api.listings import dataset_lines

    if example:
        copy_example(example)
        click.echo(f"Copied the example files to {example}.")
    if fetch or not example:
        for line in dataset_lines(fetch, report=lambda text: click.echo(text, err=True)):
            click.echo(line)
