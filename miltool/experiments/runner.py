"""Runs an experiment: whatever the store lacks is computed, and the rest is read."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest
from typing import Any

from miltool.core.errors import IN_SHELL, ConfigError, DataError, DataUnavailableError, flag, warn
from miltool.core.metrics import METRICS, OF_INSTANCES
from miltool.datasets import catalogue
from miltool.experiments.computing.store import Store
from miltool.experiments.computing.workers import Workers
from miltool.experiments.config import Experiment, NamedEstimator
from miltool.experiments.evaluation import Finished, Job, Outcome
from miltool.experiments.problems import Problem, prepare
from miltool.experiments.results import DatasetRecord, MethodRecord
from miltool.experiments.reuse import FoldCache
from miltool.experiments.same_bags import mark_same_bags
from miltool.specs.building import aimed_at, warn_of_plain_learner
from miltool.specs.registry import WRAPPERS

_LAST = 32  # jobs


@dataclass(frozen=True)
class Plan:
    """An experiment with its data. `records` has the missing data sets too."""

    experiment: Experiment
    problems: list[Problem]
    records: list[DatasetRecord]

    def with_settings(self, **changes: Any) -> "Plan":
        return replace(self, experiment=replace(self.experiment, **changes))

    def with_baseline(self) -> "Plan":
        """With a last row for the covariates alone, if there are any."""
        if not any(record.covariates for record in self.records):
            return self
        methods, label = self.experiment.methods, "covariates"
        label += " alone" * any(method.record.label == label for method in methods)
        estimator = WRAPPERS["covariates"].load(self.experiment.task.name)()
        record = MethodRecord(label=label, spec={"type": "covariates"})
        baseline = NamedEstimator(record, aimed_at(estimator, self.experiment.metrics[0]))
        return self.with_settings(methods=[*methods, baseline], baseline=label)


def make_plan(experiment: Experiment, strict: bool = False) -> Plan:
    problems, causes = {}, {}
    for source in experiment.sources:
        try:
            problems[source.name] = prepare(source, experiment.cv)
        except DataUnavailableError as error:
            if strict:
                raise
            is_absent = source.test is None and not catalogue.is_available(str(source.location))
            causes[source.name] = "" if is_absent else str(error)
    absent = catalogue.missing_notice(name for name, cause in causes.items() if not cause)
    notices = {name: cause or absent for name, cause in causes.items()}
    notice = " ".join(dict.fromkeys(notices.values()))
    if not problems:
        raise DataUnavailableError(f"nothing was run: {notice}")
    if notice:
        warn(notice)
    records = [
        problems[name].record
        if name in problems
        else DatasetRecord(name=name, missing=notices[name])
        for name in (source.name for source in experiment.sources)
    ]
    _warn_of_idle_cv(experiment, list(problems.values()))
    mark_same_bags(list(problems.values()))
    if len(records) == 1 and not experiment.names_metrics:
        experiment = replace(experiment, metrics=[*experiment.task.shown_alone(records[0].classes)])
    metrics = _with_metrics_of_instances(experiment, problems)
    return Plan(replace(experiment, metrics=metrics), list(problems.values()), records)


def compute(
    plan: Plan,
    workers: Workers,
    store: Store | None,
    fresh: bool,
    on_progress: Callable[[int, int], None],
) -> Iterator[Finished]:
    """Every method's outcome on every split, as they come. Progress counts the jobs to do."""
    for method, problem in product(plan.experiment.methods, plan.problems):
        if method.record.label != plan.experiment.baseline:
            warn_of_plain_learner(method.record.spec, problem.data.bags)
        if not method.estimator.bag_tags().streams:
            try:
                problem.data.bags.refuse_if_large(f"{method.record.label} cannot stream them")
            except DataError as error:
                raise DataError(f"{problem.record.name}: {error}") from None
    shelves = FoldCache(store, plan.experiment, plan.problems, fresh)
    outcomes, jobs = _stored_and_pending(plan, shelves)
    yield from outcomes.items()
    if not jobs:
        return
    on_gpu = any(method.estimator._device() != "cpu" for method in plan.experiment.methods)
    materials = {problem.record.name: problem.material for problem in plan.problems}
    # With the shortest jobs last, no worker waits long for another at the end.
    jobs[-_LAST:] = sorted(jobs[-_LAST:], key=lambda job: -materials[job.dataset].n_values)
    on_progress(0, len(jobs))
    with closing(workers.run(jobs, materials, on_gpu)) as work:
        for done, (key, finished) in enumerate(work, 1):
            shelves.save(key, finished)
            on_progress(done, len(jobs))
            yield key, finished


def _stored_and_pending(
    plan: Plan, shelves: FoldCache
) -> tuple[dict[str, dict[str, Outcome]], list[Job]]:
    read = {METRICS[name].reads for name in plan.experiment.metrics}
    methods = {one.key: one.estimator for one in plan.experiment.methods}
    with_truth = {
        p.record.data_sha256 for p in plan.problems if p.tested.instance_truth is not None
    }
    outcomes: dict[str, dict[str, Outcome]] = {}
    queues: list[list[Job]] = [[] for _ in plan.problems]
    for problem, queue in zip(plan.problems, queues, strict=True):
        with_instances = "instance_scores" in read and problem.record.data_sha256 in with_truth
        with_proba = "proba" in read or len(problem.data.classes) > 2  # whose AUC goes by them
        needed = {"scores", *["proba"] * with_proba, *["instances"] * with_instances}
        for split, key in zip(problem.splits, problem.split_keys, strict=True):
            if key in outcomes:  # the same data under another name
                continue
            known = shelves.load(key)
            outcomes[key] = {k: known[k] for k in methods if needed <= {*known.get(k, ())}}
            pending = {k: one for k, one in methods.items() if k not in outcomes[key]}
            job = Job(problem.record.name, key, split, {}, with_instances, in_shell=IN_SHELL.get())
            own = [k for k in pending if k in shelves.own]
            queue += [job._replace(methods={k: pending.pop(k)}, is_risky=True) for k in own]
            # A fold's methods share work, but a lone split would then keep only one worker busy.
            parts = [{k: pending[k]} for k in pending] if problem.record.held_out else [pending]
            queue += [job._replace(methods=part) for part in parts if part]
    # Taking the data sets in turn keeps the estimate of the time left steady.
    return outcomes, [job for job in chain(*zip_longest(*queues)) if job is not None]


def _with_metrics_of_instances(experiment: Experiment, problems: dict[str, Problem]) -> list[str]:
    """Instance truth brings its metrics, unless a benchmark set among others merely has some."""
    have = {name for name, one in problems.items() if one.tested.instance_truth is not None}
    own = {source.name for source in experiment.sources if not isinstance(source.location, str)}
    if not (asked := [name for name in experiment.metrics if name in OF_INSTANCES]):
        is_wanted = bool(have & own) or len(have) == len(experiment.sources)
        return experiment.metrics + OF_INSTANCES * is_wanted
    if not have:
        option = flag("instance_truth")
        raise ConfigError(f"{asked[0]} needs the instances' labels; name them with {option}.")
    return experiment.metrics


def _warn_of_idle_cv(experiment: Experiment, problems: list[Problem]) -> None:
    given = ", ".join(experiment.cv.model_dump(exclude_defaults=True))
    if given and all(one.record.held_out or one.data.folds for one in problems):
        warn(f"a test set or a fold column fixes the split, so these are not used: {given}.")
