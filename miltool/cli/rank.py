"""`miltool rank`, which passes its options to `miltool.rank` and prints the ranks and tests.

`option` is `click.option` with the flag and its metavar in one string. `force_option` adds --force,
which lets the diagram replace a file that miltool did not write. A *run* is one experiment, and a
*long* CSV has a row for each score.
"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import miltool
from miltool.cli import options
from miltool.cli.options import option
from miltool.core.errors import warn_ignored_option


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@option(
    "--format",
    "output_format",
    type=click.Choice(["text", "md", "csv", "latex", "json"]),
    default="text",
    show_default=True,
    help="The format of the output.",
)
@option(
    "--metric NAME",
    multiple=True,
    help="The metric to rank by, such as auc or rmse. For a CSV file, a column of scores. "
    "Repeatable.  [default: the first]",
)
@option("--baseline LABEL", help="Test each method against this one.")
@option("--alpha", default=0.05, show_default=True, help="The level of significance.")
@option(
    "--diagram FILE",
    type=Path,
    help="Draw the ranks, or two runs' differences, to this .svg, .pdf or .png file.",
)
@option(
    "--lower-is-better", is_flag=True, help="For a CSV file, declare that lower scores are better."
)
@option(
    "--higher-is-better",
    is_flag=True,
    help="For a CSV file, declare that higher scores are better.",
)
@option(
    "--transpose",
    is_flag=True,
    help="For runs, print the data sets as rows. For a CSV file, read its rows as data sets.",
)
@option("--encoding", help="A CSV's encoding.  [default: utf-8]")
@option("--decimal", type=click.Choice([".", ","]), help="A CSV's decimal mark, if unclear.")
@options.force_option
def rank(
    paths: tuple[Path, ...], output_format: str, diagram: Path | None, force: bool, **settings: Any
) -> None:
    """Rank methods, and test whether they differ.

    PATH is a run's folder, a folder of runs, or a CSV: either with a row for each method and a
    column for each data set, or with a row for each score.

    For a folder of runs, it prints one line about each run, and the full tables of the latest.

    To learn whether a change helped, give two runs: first the old one, then the new one. Each
    method's new result is tested against its old result, and one verdict sums up the change.
    """
    from miltool.api.results import format_ranking

    results = miltool.rank(*paths, **settings)
    if output_format == "csv":
        for name in ["baseline"] if diagram else ["baseline", "alpha"]:
            source = click.get_current_context().get_parameter_source(name)
            if source is ParameterSource.COMMANDLINE:
                warn_ignored_option(f"--{name} has no effect here: a CSV holds no tests.")
    if diagram:
        results.diagram(diagram, force=force)
    # As bytes, so that a redirected file is UTF-8 whatever the locale.
    click.echo(format_ranking(results, output_format).encode(errors="replace"), nl=False)
