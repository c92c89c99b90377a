"""Tables that break a score down: by true and predicted class, by class, and by subgroup."""

import pandas as pd

from miltool.analysis.predictions import by_class, confusions
from miltool.analysis.summary import is_alone
from miltool.analysis.table import ScoreTable
from miltool.core.metrics import METRICS
from miltool.experiments.results import RunResults
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.tables import figure, headings, with_interval

_MOST_CLASSES = 12  # of a table that is shown; the CSV files hold any
_ACROSS_FOLDS = (
    "This run ranked a subgroup's bags by the scores of different folds' models, which "
    "biases these figures downwards. Run the experiment again to have them within the folds."
)
_NO_PAIRS = (
    "n/a: no test fold has two bags of that subgroup to set against each other, such as one of "
    "each class. If the subgroup has such bags, use fewer folds, or a test set."
)


def confusion_grid(counts: pd.DataFrame, title: str) -> Grid:
    rows = [[str(label), *map(str, row)] for label, row in counts.iterrows()]
    return Grid(title, ["true class", *(f"predicted {label}" for label in counts.columns)], rows)


def class_grid(figures: pd.DataFrame, title: str) -> Grid:
    """The columns before `bags` name each row."""
    labels = figures.columns.get_loc("bags")
    rows = [
        [*map(str, row[: labels + 1]), *map(figure, row[labels + 1 :])]
        for row in figures.itertuples(index=False)
    ]
    header = [METRICS[name].title if name in METRICS else name for name in figures]
    return Grid(f"{title}, each against the rest, in per cent", header, rows, labels)


def subgroup_grid(figures: pd.DataFrame, title: str) -> Grid:
    """From a row for each `SubgroupFigure`, which earlier columns may name further."""
    names = list(figures.columns[: figures.columns.get_loc("column")])
    metrics = list(figures["metric"].unique())
    sizes = figures["value"].where(figures["value"] > 0).groupby(figures["metric"]).min()
    rows = []
    for key, own in figures.groupby([*names, "column", "level", "bags"], sort=False):
        cells = [
            with_interval(one.value, one.low, one.high, METRICS[name].decimals_for(sizes[name]))
            for name, one in zip(own["metric"], own.itertuples(), strict=True)
        ]
        rows.append([*key[:-3], f"{key[-3]}={key[-2]}", str(key[-1]), *cells])
    titles, unit = headings(metrics)
    header = [*names, "subgroup", "bags", *titles]
    return Grid(f"{title}{unit}, with 95% intervals", header, rows, len(names) + 1, stacks=True)


def subgroup_blocks(results: RunResults, is_brief: bool = False) -> list[Block]:
    """In brief, by the run's first metric and the one that subgroups are first judged by."""
    if (figures := results.subgroups).empty:
        return []
    heading = ScoreTable.from_results(results).heading
    if is_brief:
        figures = figures[
            figures["metric"].isin([results.run.metrics[0], results.task.judged_by[0]])
        ]
    blocks: list[Block] = [
        subgroup_grid(own.drop(columns="dataset"), f"{heading(name)}: subgroups")
        for name, own in figures.groupby("dataset", sort=False)
    ]
    folded = [data.name for data in results.run.datasets if not data.held_out]
    ranks = [name for name, metric in METRICS.items() if metric.ranks]
    ranked = figures[figures["dataset"].isin(folded) & figures["metric"].isin(ranks)]
    if len(ranked) and not results.run.ranks_within_folds:
        blocks.append(Notes([_ACROSS_FOLDS]))
    elif ranked["value"].isna().any():
        blocks.append(Notes([_NO_PAIRS]))
    return blocks


def confusion_blocks(results: RunResults) -> list[Block]:
    """Of a test set, or of a run's only data set; confusion.csv has them all."""
    run, heading = results.run, ScoreTable.from_results(results).heading
    shown = [data.name for data in run.datasets if data.held_out or is_alone(results)]
    repeats = results.scores.groupby("dataset")["repeat"].max()
    return [
        confusion_grid(
            counts,
            f"{method} on {heading(name)}: confusion matrix of the test bags"
            + f", summed over {repeats[name]} repeats" * int(repeats[name] > 1),
        )
        for (method, name), counts in (confusions(results) if shown else {}).items()
        if name in shown and len(counts) <= _MOST_CLASSES
    ]


def class_blocks(results: RunResults) -> list[Block]:
    """Of a run's only data set."""
    first, *others = results.run.datasets
    if others or len(first.classes) > _MOST_CLASSES or (figures := by_class(results)).empty:
        return []
    return [
        class_grid(
            figures.drop(columns="dataset"),
            f"{first.name}: figures by class, over all the predictions",
        )
    ]
