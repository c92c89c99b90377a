"""`miltool rank`."""

from pathlib import Path

import click

from miltool.cli.given_options import warn_if_given
from miltool.core.errors import MiltoolError, suggestion
from miltool.core.resources import write_atomically

_DIAGRAM_KINDS = ("svg", "pdf", "png")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["text", "md", "csv", "latex", "json"]),
    default="text",
    show_default=True,
)
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Rank by this metric of a run, such as auc or rmse, or by this column of a long CSV. "
    "May be repeated.  [default: the first]",
)
@click.option("--baseline", metavar="LABEL", help="Test each method against this one.")
@click.option("--alpha", default=0.05, show_default=True, help="The level of significance.")
@click.option(
    "--diagram",
    metavar="FILE",
    type=Path,
    help="Draw the critical-difference diagram to this .svg, .pdf or .png file.",
)
@click.option("--lower-is-better", is_flag=True, help="For a CSV of errors, losses or times.")
@click.option("--transpose", is_flag=True, help="A CSV's rows are data sets, not methods.")
@click.option("--encoding", default="utf-8", show_default=True, help="A CSV's encoding.")
@click.option("--decimal", type=click.Choice([".", ","]), help="A CSV's decimal mark, if unclear.")
def rank(
    paths: tuple[Path, ...],
    kind: str,
    metrics: tuple[str, ...],
    baseline: str | None,
    alpha: float,
    diagram: Path | None,
    lower_is_better: bool,
    transpose: bool,
    encoding: str,
    decimal: str | None,
) -> None:
    """Rank methods, and test whether they differ.

    PATH is a run's folder, a folder of runs, or a CSV: either with a row for each method and a
    column for each data set, or with a row for each score.
    """
    if not 1e-6 <= alpha <= 0.5:
        raise MiltoolError("--alpha must lie between 0.000001 and 0.5; 5% is 0.05.")
    diagram_kind = diagram.suffix[1:].lower() if diagram else ""
    if diagram and diagram_kind not in _DIAGRAM_KINDS:
        raise MiltoolError(f"--diagram: {diagram} must end in .svg, .pdf or .png.")

    from miltool.analysis.sources import CsvOptions, find_sources, load_tables
    from miltool.analysis.table import PUBLISHED_MARK

    options = CsvOptions(encoding, decimal, lower_is_better, transpose)
    sources = [source for path in paths for source in find_sources(path)]
    tables = [table for source in sources for table in load_tables(source, metrics, options)]
    if all(source.is_dir() for source in sources):
        warn_if_given(["encoding", "decimal"], "it is for CSV files")
    if kind == "csv":
        warn_if_given(["baseline"] if diagram else ["baseline", "alpha"], "a CSV holds no tests")
    labels = [label for table in tables for label in table.values.index]
    if baseline is not None and baseline not in labels:
        if baseline + PUBLISHED_MARK not in labels:
            raise MiltoolError(
                f"--baseline: no method '{baseline}'. {suggestion(baseline, labels)}"
            )
        baseline += PUBLISHED_MARK

    from miltool.analysis.significance import RankTests  # SciPy is slow; bad input need not wait
    from miltool.reporting.ranking import render_ranking

    tested = [RankTests(table, alpha, baseline) for table in tables]

    if diagram:
        if len(tested) > 1:
            raise MiltoolError(
                f"--diagram draws one table, but there are {len(tested)}. Name one, such as "
                f"{sources[0]}, and at most one metric."
            )
        from miltool.reporting.diagram import draw_diagram

        write_atomically(diagram, draw_diagram(tested[0], diagram_kind))
    # As bytes, so that a redirected file is UTF-8 whatever the locale.
    click.echo(render_ranking(tested, kind).encode(errors="replace"), nl=False)
