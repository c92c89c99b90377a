"""`miltool methods`, which lists the names that `--method` and configs can use."""

import click

from miltool.cli import options


@click.command()
@click.argument("name", required=False)
@options.plugin_option  # --plugin, which runs a file that registers the user's own methods
def methods(name: str | None) -> None:
    """List the methods, or document one with its parameters."""
    from miltool.api.listings import method_lines  # late, so that other commands start quickly

    click.echo("\n".join(method_lines(name)))
