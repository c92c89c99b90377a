"""What a run leaves in its folder, and what it prints."""

from miltool.analysis.table import ScoreTable, scored_metrics
from miltool.experiments.results import RunResults
from miltool.reporting import tables, uncertainty
from miltool.reporting.blocks import Block, Notes, without_repeats
from miltool.reporting.formats import as_csv, as_markdown, as_text
from miltool.reporting.latex import as_latex


def output_files(results: RunResults) -> dict[str, str | bytes]:
    """The tables and plots of a results folder, by file name."""
    run = results.run
    files: dict[str, str | bytes] = {}
    for metric in scored_metrics(results):
        table = ScoreTable.from_results(results, metric)
        files[f"{metric}.csv"] = as_csv(tables.plain_rows(table, table.values))
        if metric in (*run.metrics, "accuracy"):
            files |= _details(table)
    if tuned := tables.tuning_rows(run):
        files["tuning.csv"] = as_csv([("method", "dataset", "setting", "folds"), *tuned])
    if counts := uncertainty.confusion_rows(results):
        files["confusion.csv"] = as_csv(counts)
    if any(method.curve for method in run.methods):
        from miltool.reporting.curves import draw_curves  # matplotlib is slow to import

        files["curves.png"] = draw_curves(results, "png")
    return files


def summary(results: RunResults) -> str:
    """The text for the terminal, without a final newline."""
    run = results.run
    is_short = len(run.methods) <= tables.LONG_TABLE
    blocks: list[Block] = []
    for metric in tables.shown_metrics(run):
        table = ScoreTable.from_results(results, metric)
        blocks += tables.score_blocks(table)
        blocks += uncertainty.interval_blocks(table) if is_short else []
    blocks += uncertainty.confusion_blocks(results) if is_short else []
    blocks += tables.tuning_blocks(run)
    if run.published:
        blocks += tables.comparison_blocks(ScoreTable.from_results(results, "accuracy"))
    return as_text(without_repeats(blocks)).rstrip("\n")


def _details(table: ScoreTable) -> dict[str, str]:
    paper = uncertainty.paper_blocks(table)
    files = {
        f"{table.metric}.md": as_markdown(without_repeats(paper + tables.score_blocks(table))),
        f"{table.metric}.tex": as_latex(paper),
    }
    if table.deviations is not None:
        files[f"{table.metric}_std.csv"] = as_csv(tables.plain_rows(table, table.deviations))
    if intervals := uncertainty.interval_rows(table):
        files[f"{table.metric}_interval.csv"] = as_csv(intervals)
    if comparison := tables.comparison_blocks(table):
        files["comparison.md"] = as_markdown([Notes(list(table.notes)), *comparison])
        files["comparison.csv"] = as_csv(tables.comparison_rows(table))
    return files
