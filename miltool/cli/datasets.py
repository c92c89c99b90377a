"""`miltool datasets`, which lists the catalogue of data sets and can download them.

`option` is miltool's form of `click.option`. `dataset_lines` yields the lines of the table, and
calls `report` with each message about a download.
"""

import click

from miltool.cli.options import option


@click.command()
@option("--fetch", is_flag=True, help="Download what is missing, and check every file.")
def datasets(fetch: bool) -> None:
    """List the data sets that go by a name.

    Those that are not shipped are downloaded on first use, or found in the folder MILTOOL_DATA.
    """
    from miltool.api.listings import dataset_lines

    for line in dataset_lines(fetch, report=lambda text: click.echo(text, err=True)):
        click.echo(line)
