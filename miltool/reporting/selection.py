"""The table of the features that a run's folds selected, and of how stable that choice is."""

import math

import pandas as pd

from miltool.core.wording import join_names
from miltool.experiments.records import Run, SelectionRecord
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.tables import format_number

_MAX_BRIEF_ROWS, _N_NAMED = 12, 4
_NOTES = [
    "Stability is 1 if all folds chose the same features, and 0 if each chose at random "
    "(Nogueira et al. 2018).",
    "Folds share most of their training bags, so they partly agree even on noise. 'shuffled' is "
    "a rough estimate of that, from shuffling the outcomes once. A stability that is not clearly "
    "higher is no evidence that the features matter.",
    "selection.csv has every feature, with the number of folds that chose it.",
]


def selection_blocks(run: Run, is_brief: bool = False) -> list[Block]:
    """Return a row for each different selection. If `is_brief`, many rows give way to a line."""
    if not (records := run.selections):
        return []
    if is_brief and len(records) > _MAX_BRIEF_ROWS:
        return [Paragraph("selection.csv has the features that the folds chose, and how stably.")]
    n_methods = sum(not method.instances_of for method in run.methods) - bool(run.baseline)
    is_shared = all(len(record.methods) == n_methods for record in records)
    rows = [[*([] if is_shared else [join_names(r.methods, 2)]), *_cells(r)] for r in records]
    header = [*([] if is_shared else ["method"]), "data set", "chosen most often"]
    numbers = ["kept", "in every fold", "stability", "shuffled"]
    title, label = f"{run.name}: the features that the folds selected", f"{run.name} selection"
    return [Grid(title, header + numbers, rows, len(header), label=label), Notes(_NOTES)]


def selection_frame(run: Run) -> pd.DataFrame:
    """Return the rows of `selection.csv`: one for each method, data set and feature it selected."""
    rows = [
        (method, r.dataset, feature, count, count / r.n_folds, r.stability, r.shuffled_stability)
        for r in run.selections
        for method in r.methods
        for feature, count in r.chosen.items()
    ]
    numbers = ["share", "stability", "shuffled_stability"]
    frame = pd.DataFrame(rows, columns=["method", "dataset", "feature", "folds", *numbers])
    return frame.astype(dict.fromkeys(numbers, float))


def _cells(record: SelectionRecord) -> list[str]:
    counts, stabilities = [*record.chosen.values()], (record.stability, record.shuffled_stability)
    return [
        record.dataset,
        ", ".join([*record.chosen][:_N_NAMED] + (["…"] if len(counts) > _N_NAMED else [])),
        f"{sum(counts) / record.n_folds:.4g}/{record.n_features}",
        str(counts.count(record.n_folds)),
        *(format_number(math.nan if value is None else value) for value in stabilities),
    ]
