"""The tables that say which population, such as a cell type, a method's score rests on.

A cell's `populations` are `PopulationEffect`s, the strongest first. Their `difference` is how much
more the population adds to the score in one outcome than in the other.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from miltool.core.errors import flag, quoted_list
from miltool.core.tasks import Task
from miltool.core.wording import join_names
from miltool.experiments.records import CellRecord, DatasetRecord
from miltool.experiments.results import RunResults
from miltool.models.populations import PopulationEffect
from miltool.reporting.blocks import Block, Grid, Notes
from miltool.reporting.tables import describe_p, format_number, format_p, format_with_interval

ALPHA = 0.05
_MAX_BRIEF_ROWS = 8


def describe_adjustment(confounders: Sequence[str], covariates: Sequence[str]) -> str:
    """Return words such as " within 'batch', given 'age'"; or "" if there are no such columns."""
    parts = [f" within {quoted_list(confounders)}"] if confounders else []
    return ",".join(parts + ([f" given {quoted_list(covariates)}"] if covariates else []))


def why_not_testable(adjustment: str) -> str:
    """Return the sentence for populations that have no test under this adjustment."""
    if adjustment:
        problem = "too few bags differ in their outcome, so it cannot be told apart from that"
        return f"The populations cannot be tested:{adjustment}, {problem}."
    return (
        "The populations cannot be tested: the test bags of one model are too few, or have one "
        f"outcome. Under cross-validation, try fewer folds with {flag('folds')}."
    )


def cells_with_populations(
    results: RunResults,
) -> Iterator[tuple[DatasetRecord, CellRecord, list[PopulationEffect]]]:
    """Yield each data set and cell that has populations with its effects, in the tables' order."""
    for dataset in results.run.datasets:
        for cell in results.run.cells:
            if cell.dataset == dataset.name and cell.populations:
                rows = ((name, np.array(values, float)) for name, *values in cell.populations)
                yield dataset, cell, [PopulationEffect(name, *values) for name, values in rows]


def describe_contrast(task: Task, classes: Sequence[str]) -> str:
    """Return the words that say between what the difference is taken."""
    if len(classes) == 2:
        return f"'{classes[1]}' minus '{classes[0]}'"
    if classes:
        return "each class minus the rest, averaged"
    return f"per standard deviation of the {'excess of events' if task.has_times else 'target'}"


def population_blocks(results: RunResults, is_brief: bool = False) -> list[Block]:
    """Return a table of populations, with its verdict, for each method and data set.

    In brief there are only the strongest populations of the first method, and the verdict of the
    row of proportions. Picking the method with the least p-value would name populations by chance.
    """
    blocks, shown = list[Block](), set()
    cells = list(cells_with_populations(results))
    by_shares = {
        dataset.name: _verdict(cell.method, effects)
        for dataset, cell, effects in cells
        if cell.method == results.run.proportions and not math.isnan(effects[0].p)
    }
    for dataset, cell, effects in cells:
        if is_brief and dataset.name in shown:
            continue
        shown.add(dataset.name)
        within = describe_adjustment(dataset.confounders, dataset.covariates)
        if math.isnan(effects[0].p):
            blocks.append(Notes([why_not_testable(within)]))
            continue
        listed = effects[:_MAX_BRIEF_ROWS] if is_brief else effects
        tested = dataset.test_name or dataset.name
        title = f"{cell.method} on {tested}: each population's part in the score{within}, "
        title += f"{describe_contrast(results.task, dataset.classes)}, with 95% intervals."
        notes = [_verdict(cell.method, effects)]
        notes += [by_shares[dataset.name]] if is_brief and dataset.name in by_shares else []
        notes.append(
            f"The p-values are one-sided, with Holm's correction for {len(effects)} tests."
        )
        notes[-1] += " A bag that lacks a covariate is not tested." if dataset.covariates else ""
        if len(listed) < len(effects):
            notes[-1] += f" Only the first {len(listed)} are shown here."
        blocks += [_grid(listed, title), Notes(list(dict.fromkeys(notes)))]
    return blocks


def _grid(effects: Sequence[PopulationEffect], title: str) -> Grid:
    """Format the effects, with the difference in share if the outcome gives it a direction."""
    largest = max(max(abs(effect.low), abs(effect.high)) for effect in effects) or 1
    decimals = min(max(2 - math.floor(math.log10(largest)), 0), 9)
    columns = {
        "population": [effect.population for effect in effects],
        "share %": [format_number(100 * effect.share) for effect in effects],
        "change of share": [format_number(100 * e.share_difference, sign="+") for e in effects],
        "difference": [
            format_with_interval(e.difference, e.low, e.high, decimals, "+") for e in effects
        ],
        "p": [format_p(effect.p) for effect in effects],
    }
    if math.isnan(effects[0].share_difference):
        del columns["change of share"]
    return Grid(title, list(columns), list(map(list, zip(*columns.values(), strict=True))))


def _verdict(method: str, effects: Sequence[PopulationEffect]) -> str:
    """Name the populations whose part differs significantly, or say that none does."""
    first, *others = effects
    if first.p >= ALPHA:
        return f"For {method}, no population's part differs significantly with the outcome."
    names = [f"'{effect.population}'" for effect in others if effect.p < ALPHA]
    then = ""
    if names:
        then = f", then {join_names(names) if len(names) < 4 else f'{len(names)} others'}"
    clearest = f"the clearest difference is in '{first.population}' ({describe_p(first.p)})"
    return f"For {method}, {clearest}{then}."
