"""From each fold's outcomes to an experiment's results."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import listing, warn
from miltool.core.metrics import METRICS, Evidence, shown
from miltool.core.resources import versions
from miltool.core.scores import winners
from miltool.experiments.evaluation import Finished, Outcome, answers_in
from miltool.experiments.folds import Split
from miltool.experiments.problems import Problem
from miltool.experiments.results import FOLD_COLUMNS, CellRecord, Run, RunResults, checksum_of
from miltool.experiments.runner import Plan
from miltool.models.answers import evidence_of
from miltool.models.intervals import bootstrap_intervals
from miltool.models.subgroups import Level, Shortfall, by_subgroup, warning_of
from miltool.specs.plugins import plugins_behind

Cell = tuple[str, Problem, list[Outcome]]  # a method's label, and its outcome on each split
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
            cells.append((label, problem, folds))
            own = sorted(fold_rows[record.dataset, key])
            rows += [(label, record.dataset, *row) for row in _rows(problem, folds, metrics, own)]
            _add_uncertainty(record, plan, problem, folds, metrics)
            shortfalls[record.dataset][label] = _add_subgroups(record, plan, problem, folds)
    for problem in plan.problems:
        _note_constant_answers(problem, cells)
        problem.record.notes += _notes_of_subgroups(problem, shortfalls[problem.record.name])
    plugins = plugins_behind(method.estimator for method in experiment.methods)
    scores = pd.DataFrame(rows, columns=[*FOLD_COLUMNS, *metrics])
    run = Run(
        name=experiment.name,
        task=experiment.task.name,
        metrics=experiment.metrics,
        pooled_metrics=pooled,
        methods=[method.record for method in experiment.methods],
        datasets=plan.records,
        cells=records,
        notes=[*experiment.notes, *_notes_of_changed_code(outcomes.values(), plugins)],
        published=published,
        quoted=list(experiment.quoted),
        config=experiment.text,
        versions=_versions(outcomes.values()),
        device=", ".join(sorted({one.get("device", "cpu") for one in outcomes.values()})),
        plugins=plugins,
        scores_sha256=checksum_of(scores),
    )
    return RunResults(run, scores, partial(_predictions, [_predicted(*cell) for cell in cells]))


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
                figures = _figures(problem, [split], [outcome], metrics)
                rows[problem.record.name, method].append((split.repeat, split.fold, *figures))
    return outcomes, rows


def _record(label: str, problem: Problem, folds: list[Outcome]) -> CellRecord:
    record = CellRecord(method=label, dataset=problem.record.name)
    record.failure = next((fold["failure"] for fold in folds if "failure" in fold), None)
    if record.failure is None:
        record.seconds_per_fold = round(float(np.mean([fold["seconds"] for fold in folds])), 4)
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


def _evidence(problem: Problem, splits: Sequence[Split], folds: Sequence[Outcome]) -> Evidence:
    tested = np.concatenate([split.test for split in splits])
    return evidence_of(problem.tested, tested, answers_in(folds))


def _repeats(problem: Problem, folds: list[Outcome]) -> Iterator[tuple[Any, Any]]:
    """Each repeat's splits, and their outcomes."""
    for _, group in groupby(zip(problem.splits, folds, strict=True), lambda one: one[0].repeat):
        splits, parts = zip(*group, strict=True)
        yield splits, parts


def _aligned(problem: Problem, folds: list[Outcome]) -> list[Evidence]:
    """Each repeat's evidence, in the order of the bags."""
    return [
        _evidence(problem, splits, parts).of(np.argsort(np.concatenate([s.test for s in splits])))
        for splits, parts in _repeats(problem, folds)
    ]


def _add_uncertainty(
    record: CellRecord, plan: Plan, problem: Problem, folds: list[Outcome], metrics: list[str]
) -> None:
    """What the intervals need beyond the scores by fold. It takes time, which a table of many
    data sets spends only on the metrics that it shows."""
    task, named, is_alone = problem.data._task, plan.experiment.metrics, len(plan.records) == 1
    if problem.record.held_out:
        resampled = metrics
    else:
        wanted = metrics if is_alone else [*named, *task.shown_by_run]
        pooled = [name for name in metrics if METRICS[name].is_pooled and name in wanted]
        record.without_fold = _without_each_fold(problem, folds, pooled)
        if any(METRICS[name].counts == "called" for name in pooled):
            said = winners(answers_in(folds)["scores"])
            counts = np.bincount(said, minlength=len(problem.data.classes))
            record.called = (counts // problem.splits[-1].repeat).tolist()
        is_needed = is_alone and problem.record.pooled
        resampled = [name for name in named if is_needed and name not in record.without_fold]
    if resampled:
        found = bootstrap_intervals(task, resampled, *_aligned(problem, folds)).items()
        record.intervals = {name: one[1:] for name, one in found if np.isfinite(one).all()}


def _add_subgroups(
    record: CellRecord, plan: Plan, problem: Problem, folds: list[Outcome]
) -> list[Shortfall]:
    if not (levels := problem.tested._own.levels()):
        return []
    task, names = problem.data._task, plan.experiment.metrics
    figures, shortfalls = by_subgroup(task, names, levels, *_aligned(problem, folds))
    record.subgroups = [(*one[:4], *map(_as_stored, one[4:])) for one in figures]  # type: ignore[misc]
    return shortfalls


def _notes_of_subgroups(problem: Problem, shortfalls: dict[str, list[Shortfall]]) -> list[str]:
    """One for each subgroup, with the figures of the first method that fares worse on it."""
    by_level: dict[Level, dict[str, Shortfall]] = defaultdict(dict)
    for label, found in shortfalls.items():
        for one in found:
            by_level[one.level][label] = one
    notes = []
    for level, found_by in by_level.items():
        first, *others = found_by
        evidence = f"{found_by[first]} for '{first}'" + f"; so too for {listing(others)}" * bool(
            others
        )
        notes.append(f"{problem.record.name}: {warning_of(level, evidence)}")
    return notes


def _rows(
    problem: Problem, folds: list[Outcome], metrics: list[str], by_fold: list[Row]
) -> list[Row]:
    """A row a fold, with its repeat's value of each pooled metric; or else a row a repeat."""
    is_pooled = [False] * 4 + [METRICS[name].is_pooled for name in metrics]
    if not (problem.record.pooled or any(is_pooled)):
        return by_fold
    wholes = {
        splits[0].repeat: (splits[0].repeat, 0, *_figures(problem, splits, parts, metrics))
        for splits, parts in _repeats(problem, folds)
    }
    if problem.record.pooled:
        return list(wholes.values())
    return [
        tuple(wholes[row[0]][at] if is_pooled[at] else value for at, value in enumerate(row))
        for row in by_fold
    ]


def _without_each_fold(
    problem: Problem, folds: list[Outcome], metrics: list[str]
) -> dict[str, list[list[float]]]:
    """The jackknife of each metric, unless some fold leaves too little for it."""
    found: dict[str, list[list[float]]] = {name: [] for name in metrics}
    for splits, parts in _repeats(problem, folds) if metrics else ():
        known = _evidence(problem, splits, parts)
        fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        values = [shown(metrics, known.repeated(1 * (fold != n))) for n in range(len(splits))]
        for name, own in zip(metrics, zip(*values, strict=True), strict=True):
            found[name].append(list(map(_as_stored, own)))
    return {name: one for name, one in found.items() if np.isfinite(np.concatenate(one)).all()}


def _figures(
    problem: Problem, splits: Sequence[Split], folds: Sequence[Outcome], metrics: list[str]
) -> Row:
    known = _evidence(problem, splits, folds)
    return len(splits[0].train), len(known.y), *map(_as_stored, shown(metrics, known))


def _as_stored(value: float) -> float:
    """Rounded as folds.csv holds it, so that a table is the same before and after saving."""
    return float(f"{value:.10g}")


def _note_constant_answers(problem: Problem, cells: list[Cell]) -> None:
    if problem.data.classes and np.ptp(problem.tested.y):
        constant = [
            label
            for label, own, folds in cells
            if own is problem
            and not np.ptp(winners(np.concatenate([fold["scores"] for fold in folds])))
        ]
        if constant:
            record = problem.record
            record.notes.append(
                f"{record.name}: {listing(constant)} gave every bag the same class."
            )


def _predictions(frames: list[pd.DataFrame]) -> pd.DataFrame | None:
    if not frames:
        return None
    table = pd.concat(frames, ignore_index=True).fillna({"group": ""})
    return table[sorted(table, key=lambda name: name.startswith("p_"))]  # these come last


def _predicted(label: str, problem: Problem, folds: list[Outcome]) -> pd.DataFrame:
    data, splits = problem.tested, problem.splits
    known, sizes = _evidence(problem, splits, folds), [len(split.test) for split in splits]
    columns = {
        "method": label,
        "dataset": problem.record.name,
        "repeat": np.repeat([split.repeat for split in splits], sizes),
        "fold": np.repeat([split.fold for split in splits], sizes),
        "bag": np.array(data.ids, object)[np.concatenate([split.test for split in splits])],
        **data._task.run_columns(known.y, known.scores, known.proba, data.classes),
    }
    groups = {} if known.groups is None else {"group": known.groups.astype(str)}
    return pd.DataFrame(columns | groups)
