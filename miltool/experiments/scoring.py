"""From each fold's outcomes to an experiment's results."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import listing, warn
from miltool.core.grids import flow
from miltool.core.metrics import METRICS
from miltool.core.resources import versions
from miltool.core.scores import winners
from miltool.experiments.cells import Cell, as_stored
from miltool.experiments.evaluation import Finished, Outcome
from miltool.experiments.problems import Problem
from miltool.experiments.resampling import add_intervals, add_subgroups, subgroup_notes
from miltool.experiments.results import FOLD_COLUMNS, CellRecord, Run, RunResults, checksum_of
from miltool.experiments.runner import Plan
from miltool.models.no_model import no_model_figures, usual_answer
from miltool.models.subgroups import Shortfall
from miltool.specs.plugins import plugins_behind

Row = tuple[float, ...]
_MOST_REMARKS = 3
_READERS = ("h5py", "pyarrow")


def score(
    plan: Plan, work: Iterable[Finished], published: dict[str, dict[str, float]]
) -> RunResults:
    experiment = plan.experiment
    metrics = list(dict.fromkeys([*experiment.task.metrics, *experiment.metrics]))
    pooled = [name for name in metrics if METRICS[name].is_pooled]
    outcomes, fold_rows = _gather(plan.problems, work, metrics)
    records, cells, rows = [], [], []
    shortfalls: dict[str, dict[str, list[Shortfall]]] = defaultdict(dict)
    for method in experiment.methods:
        label, key = method.record.label, method.key
        for problem in plan.problems:
            folds = [outcomes[split, key] for split in problem.split_keys]
            records.append(record := _record(label, problem, folds))
            if record.failure is not None:
                continue
            cells.append((label, cell := Cell(problem, problem.splits, folds)))
            own = sorted(fold_rows[record.dataset, key])
            rows += [(label, record.dataset, *row) for row in _rows(cell, metrics, own)]
            add_intervals(record, cell, plan, metrics)
            shortfalls[record.dataset][label] = add_subgroups(record, cell, experiment.metrics)
    for problem in plan.problems:
        name = problem.record.name
        notes = [*_constant_answers(problem, cells), *subgroup_notes(shortfalls[name])]
        problem.record.notes += [f"{name}: {note}" for note in notes]
        problem.record.no_model = _no_model(problem)
    plugins = plugins_behind(method.estimator for method in experiment.methods)
    scores = pd.DataFrame(rows, columns=[*FOLD_COLUMNS, *metrics])
    run = Run(
        name=experiment.name,
        task=experiment.task.name,
        metrics=experiment.metrics,
        pooled_metrics=pooled,
        ranks_within_folds=True,
        methods=[method.record for method in experiment.methods],
        datasets=plan.records,
        cells=records,
        notes=[*experiment.notes, *_notes_of_changed_code(outcomes.values(), plugins)],
        published=published,
        quoted=list(experiment.quoted),
        select="" if experiment.select is None else flow(experiment.select),
        baseline=experiment.baseline,
        config=experiment.text,
        versions=_versions(outcomes.values()),
        device=", ".join(sorted({one.get("device", "cpu") for one in outcomes.values()})),
        plugins=plugins,
        scores_sha256=checksum_of(scores),
    )
    return RunResults(
        run, scores, partial(_predictions, [cell.predictions(label) for label, cell in cells])
    )


def _notes_of_changed_code(outcomes: Iterable[Outcome], now: dict[str, str | None]) -> list[str]:
    then = {pair for one in outcomes for pair in one.get("plugins", {}).items()}
    changed = sorted({name for name, checksum in then if checksum != now.get(name, checksum)})
    return [f"Stored folds were reused, though {name} has changed since." for name in changed]


def _versions(outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Stored folds, or a cluster's, may have run on several versions of one library."""
    used = sorted({pair for one in outcomes for pair in one.get("versions", {}).items()})
    by_name = groupby(used, lambda pair: pair[0])
    optional = {name: ", ".join(version for _, version in pairs) for name, pairs in by_name}
    readers = {name: sys.modules[name].__version__ for name in _READERS if sys.modules.get(name)}
    return versions() | readers | optional


def _gather(
    problems: list[Problem], work: Iterable[Finished], metrics: list[str]
) -> tuple[dict[tuple[str, str], Outcome], dict[tuple[str, str], list[Row]]]:
    """Outcomes by split and method; rows by data set and method, made while the workers go on."""
    places = defaultdict(list)
    for problem in (problem for problem in problems if not problem.record.pooled):
        for split, key in zip(problem.splits, problem.split_keys, strict=True):
            places[key].append((problem, split))
    outcomes, rows = {}, defaultdict(list)
    for key, finished in work:
        for method, outcome in finished.items():
            outcomes[key, method] = outcome
            for problem, split in () if "failure" in outcome else places[key]:
                figures = Cell(problem, [split], [outcome]).figures(metrics)
                rows[problem.record.name, method].append((split.repeat, split.fold, *figures))
    return outcomes, rows


def _record(label: str, problem: Problem, folds: list[Outcome]) -> CellRecord:
    record = CellRecord(method=label, dataset=problem.record.name)
    record.failure = next((fold["failure"] for fold in folds if "failure" in fold), None)
    if record.failure is None:
        record.constant_folds = sum(_is_constant(fold["scores"]) for fold in folds)
        record.tuned = dict(Counter(filter(None, (f["tuned"] for f in folds))).most_common())
        remarks = Counter(one for fold in folds for one in dict.fromkeys(fold.get("remarks", ())))
        record.remarks = [
            text
            if count == len(folds)
            else f"{text.rstrip('.')} (in {count} of {len(folds)} folds)."
            for text, count in remarks.most_common(_MOST_REMARKS)
        ]
        for split, fold in zip(problem.splits, folds, strict=True):
            tuned = [f"Tuning chose {fold['tuned']}."] if fold["tuned"] else []
            for choice in dict.fromkeys([*tuned, *fold.get("remarks", ())]):
                so_far = record.choices.get(choice, "")
                record.choices[choice] = f"{so_far} {split.repeat}.{split.fold}".lstrip()
        for message in sorted({message for fold in folds for message in fold["warnings"]}):
            warn(f"{label}: {message}")
    return record


def _rows(cell: Cell, metrics: list[str], by_fold: list[Row]) -> list[Row]:
    """A row a fold, with its repeat's value of each pooled metric; or else a row a repeat."""
    is_pooled = [False] * 4 + [METRICS[name].is_pooled for name in metrics]
    wholes: dict[float, Row] = {
        one.splits[0].repeat: (one.splits[0].repeat, 0, *one.figures(metrics))
        for one in (cell.repeats() if cell.problem.record.pooled or any(is_pooled) else ())
    }
    if cell.problem.record.pooled:
        return list(wholes.values())
    return [
        tuple(wholes[row[0]][at] if is_pooled[at] else value for at, value in enumerate(row))
        for row in by_fold
    ]


def _is_constant(scores: list[Any]) -> bool:
    return len(scores) > 1 and all(one == scores[0] for one in scores)


def _no_model(problem: Problem) -> dict[str, float]:
    """Averaged as a method's figures are: over the folds or, if pooled, over the repeats."""
    task, y, parts = problem.data._task, problem.data.y, defaultdict(list)
    for split in problem.splits:
        # Of even classes, a training fold's majority is just the one that its test fold lacks.
        usual = usual_answer(task, y if task.has_classes else y[split.train])
        is_alone = task.has_classes and not problem.record.pooled
        part = problem.tested.y[split.test], np.full(len(split.test), usual)
        parts[split.repeat, split.fold * is_alone].append(part)
    each = [
        no_model_figures(task, *map(np.concatenate, zip(*part, strict=True)))
        for part in parts.values()
    ]
    return {name: as_stored(fmean(one[name] for one in each)) for name in each[0]}


def _constant_answers(problem: Problem, cells: list[tuple[str, Cell]]) -> list[str]:
    if not (problem.data.classes and np.ptp(problem.tested.y)):
        return []
    constant = [
        label
        for label, cell in cells
        if cell.problem is problem
        and not np.ptp(winners(np.concatenate([fold["scores"] for fold in cell.outcomes])))
    ]
    return [f"{listing(constant)} gave every bag the same class."] if constant else []


def _predictions(frames: list[pd.DataFrame]) -> pd.DataFrame | None:
    if not frames:
        return None
    table = pd.concat(frames, ignore_index=True).fillna({"group": ""})
    return table[sorted(table, key=lambda name: name.startswith(("p_", "score_")))]  # come last
