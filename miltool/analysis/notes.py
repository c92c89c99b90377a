"""What a reader of a run's table must know about its figures."""

from collections.abc import Iterator, Mapping

import pandas as pd

from miltool.analysis.guessing import excess_of_guessing
from miltool.core.covariates import COVARIATES_UNUSED
from miltool.core.errors import flag
from miltool.core.metrics import METRICS
from miltool.experiments.results import RUN_FILE, CellRecord, Run, RunResults
from miltool.models.no_model import worse_than_no_model

MOST_NAMED = 5
_AGAIN = "Run the experiment again"
_BIASED = 0.05  # of average precision, by guessing


def some(names: list[str]) -> str:
    """The names as a sentence has them, with a count in place of the last of many."""
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def notes_of(results: RunResults, metric: str, means: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """`means` has the cells of this metric, and of those that are set against no model."""
    run = results.run
    yield from run.notes
    yield from dict.fromkeys(note for data in run.datasets for note in data.notes)
    if missing := [data.name for data in run.datasets if data.missing]:
        yield f"Left out, as the data is missing: {some(missing)}. {RUN_FILE} says how to get it."
    for data in run.datasets:
        for name, rival in data.no_model.items():
            for line in worse_than_no_model(name, means[name][data.name].to_dict(), rival):
                yield f"{data.name}: {line}" if len(run.datasets) > 1 else line
    yield from _of_biased_metric(run, metric)
    if METRICS[metric].ranks and run.ranks_within_folds:
        yield from _of_small_folds(results, metric, means[metric])
    yield from _of_constant_folds(results)
    yield from _of_unused_covariates(results)
    yield from _of_failures(run)


def _of_biased_metric(run: Run, metric: str) -> Iterator[str]:
    title, is_pooled = METRICS[metric].title, metric in run.pooled_metrics
    folded = [data for data in run.datasets if not (data.held_out or data.missing)]
    if METRICS[metric].is_pooled and not is_pooled and not all(data.pooled for data in folded):
        yield (
            f"This run took {title} as the mean over the folds, which small folds bias "
            f"downwards. {_AGAIN} to have it pooled."
        )
    mixed = [data.name for data in folded if data.pooled or is_pooled]
    if mixed and METRICS[metric].ranks and not run.ranks_within_folds:
        yield (
            f"On {some(mixed)} this run took {title} over the scores of different folds' "
            f"models, which biases it downwards. {_AGAIN} to have it within the folds."
        )


def _of_small_folds(results: RunResults, metric: str, values: pd.DataFrame) -> Iterator[str]:
    scored, title = set(results.scores["dataset"]), METRICS[metric].title
    folded = [data for data in results.run.datasets if data.name in scored and not data.held_out]
    small = [data.name for data in folded if data.pooled]
    if lacking := [name for name in small if values[name].isna().all()]:
        yield (
            f"{title[0].upper()}{title[1:]} is n/a on {some(lacking)}: no test fold has two bags "
            "to set against each other, and the scores of different folds' models do not compare. "
            f"Use larger folds, as with {flag('folds', 5)} and no fold column or leave-one-out."
        )
    if within := [name for name in small if name not in lacking]:
        yield (
            f"On {some(within)} some test folds cannot be scored alone. A metric of ranks then "
            "sets each bag against its own fold, and passes over a fold that has none to compare."
        )
    for data in folded if metric == "average_precision" else ():
        if not data.pooled and (excess := excess_of_guessing(results, data)) > _BIASED:
            yield (
                f"{data.name}: on folds this small, guessing has an average precision "
                f"{100 * excess:.0f} points above the share of positive bags."
            )


def _fold_counts(results: RunResults) -> dict[str, int]:
    """Of each data set with scores by fold, how many they are."""
    folds = results.scores[results.scores["fold"] > 0].drop_duplicates(
        ["dataset", "repeat", "fold"]
    )
    return folds["dataset"].value_counts().to_dict()


def _of_constant_folds(results: RunResults) -> Iterator[str]:
    """Only of the covariates' row, which is the one that others are tested against."""
    for cell in results.run.cells:
        if cell.method == results.run.baseline and cell.constant_folds:
            yield (
                f"The covariates alone told nothing{_where(results, cell, cell.constant_folds)}, "
                f"and {_named(results.run, cell)} gave all bags one score there."
            )


def _of_unused_covariates(results: RunResults) -> Iterator[str]:
    places = [
        f"{_named(results.run, cell)}{_where(results, cell, len(folds.split()))}"
        for cell in results.run.cells
        if (folds := cell.choices.get(COVARIATES_UNUSED))
    ]
    if places:
        yield f"The covariates did not help, and were left out, for {some(places)}."


def _named(run: Run, cell: CellRecord) -> str:
    return f"'{cell.method}'" + f" on {cell.dataset}" * (len(run.datasets) > 1)


def _where(results: RunResults, cell: CellRecord, count: int) -> str:
    total = _fold_counts(results).get(cell.dataset)
    if total is None:
        return f" in {count} fold{'s' * (count > 1)}"
    return f" in {count} of {total} folds" if total > 1 else ""


def _of_failures(run: Run) -> Iterator[str]:
    failures: dict[str, dict[str, list[str]]] = {}
    for cell in run.cells:
        if cell.failure:
            failures.setdefault(cell.failure, {}).setdefault(cell.method, []).append(cell.dataset)
    for text, places in failures.items():
        alike: dict[str, list[str]] = {}
        for method, datasets in places.items():
            alike.setdefault(some(datasets), []).append(method)
        who = "; ".join(f"{some(methods)} failed on {where}" for where, methods in alike.items())
        yield f"{who}: {text}"
