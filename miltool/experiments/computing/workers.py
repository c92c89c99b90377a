"""Runs jobs on this machine's cores, and yields them as they finish.

This process is one of the workers, so work begins at once and a small run waits for no other to
start. Nothing heavy is imported here, so that a helper can start while this process still imports.
On loky's pool, Table 1 takes a quarter longer and ten folds twice as long (`benchmarks.workers`).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator
from contextlib import nullcontext, suppress
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from joblib import cpu_count

from miltool.core.errors import ConfigError, MiltoolError, flag, warn
from miltool.experiments.computing.helper import DiedError, Helper, own_modules_by_value

if TYPE_CHECKING:
    from miltool.experiments.evaluation import Finished, Job, JobData, Outcome

_AHEAD = 3  # jobs that a helper holds, so that it never waits for this busy process
_MOST_ON_A_GPU = 2


class _Returned(NamedTuple):
    """A job that could not be pickled here or unpickled there."""

    job: Job
    cause: str


class Workers:
    """So many workers, one a core or a Dask cluster's. The `with` block's end ends our own.

    Risky jobs are left to helpers, even if there is one worker, unless it is to work `in_process`.
    """

    def __init__(
        self, jobs: int | None, scheduler: str | None = None, in_process: bool = False
    ) -> None:
        if jobs is not None and (not hasattr(jobs, "__index__") or jobs < 1):
            raise ConfigError(f"jobs cannot be {jobs!r}: give 1 or more, or None for all cores.")
        if jobs and scheduler:
            warn(f"{flag('jobs')} is not used, as the cluster's workers do the work.")
        self.jobs, self.scheduler = 1 if scheduler else jobs or cpu_count(), scheduler
        self._in_process, self._is_chosen = in_process, jobs is not None
        self._helpers: list[Helper] = []

    def __enter__(self) -> Self:
        self._grow(min(1, self.jobs - 1))  # the others start once there is work for them
        return self

    def __exit__(self, *_: object) -> None:
        for helper in self._helpers:
            helper.stop()

    def share_one_gpu(self) -> None:
        """Each process holds a context of its own on it, so by default there are few."""
        if not self._is_chosen:
            self.jobs = min(self.jobs, _MOST_ON_A_GPU)

    def run(
        self, jobs: list[Job], materials: dict[str, JobData]
    ) -> Generator[Finished, None, None]:
        from miltool.experiments.computing.cluster import run_on_cluster
        from miltool.experiments.evaluation import Job, do_job

        if self.scheduler:
            yield from run_on_cluster(jobs, materials, self.scheduler)
            return
        takes_part = self._in_process or not any(job.is_risky for job in jobs)
        self._grow(min(len(jobs), self.jobs) - takes_part)
        dispatch = _Dispatch(jobs, materials, self.jobs)
        with nullcontext() if takes_part else own_modules_by_value():
            for helper in self._helpers:
                Thread(target=dispatch.feed, args=(helper,), daemon=True).start()
            for _ in jobs:
                item = (
                    takes_part and dispatch.done.empty() and _take(dispatch.waiting)
                ) or dispatch.done.get()
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, _Returned):
                    warn(
                        "a method cannot be sent to other workers, so it runs in this process, "
                        f"where a crash of it would end the run: {item.cause}"
                    )
                    item = item.job
                yield do_job(materials[item.dataset], item) if isinstance(item, Job) else item
        for how in dispatch.deaths:
            warn(f"a worker died ({how}), perhaps for lack of memory; its fold was done again.")

    def _grow(self, size: int) -> None:
        while len(self._helpers) < size:
            self._helpers.append(Helper())


class _Dispatch:
    """Jobs on their way from `waiting` to `done`, with a thread to feed each helper."""

    def __init__(self, jobs: list[Job], materials: dict[str, JobData], workers: int) -> None:
        self.waiting, self.done = deque(jobs), SimpleQueue[Any]()
        self.deaths: list[str] = []
        self._materials, self._workers = materials, workers
        self._crashes: dict[tuple[str, ...], Outcome] = {}  # by data set and method

    def feed(self, helper: Helper) -> None:
        held: deque[Job] = deque()
        try:
            helper.wait_until_ready()
            while self.waiting or held:
                room = _AHEAD if len(self.waiting) > 2 * _AHEAD * self._workers else 1
                if len(held) < room and (job := _take(self.waiting)):
                    self._hand_over(helper, job, held)
                elif held:
                    self.done.put(self._answer(helper, held.popleft(), held))
        except DiedError as error:
            self.done.put(MiltoolError(f"a worker died as it started ({error}); try with one job."))
        except Exception as error:
            self.done.put(error)

    def _hand_over(self, helper: Helper, job: Job, held: deque[Job]) -> None:
        if crash := self._crashes.get((job.dataset, *job.methods)):  # its cell has failed anyway
            self.done.put((job.key, dict.fromkeys(job.methods, crash)))
            return
        try:
            helper.send(job, self._materials[job.dataset])
        except Exception as error:
            self.done.put(_Returned(job, str(error)))
        else:
            held.append(job)

    def _answer(self, helper: Helper, job: Job, behind: deque[Job]) -> Any:
        """If the helper dies, each method of its job is tried by itself, to find the culprit."""
        try:
            answer = helper.receive()
            return _Returned(job, answer) if isinstance(answer, str) else answer
        except DiedError as error:
            how = str(error)
        while behind:
            self.waiting.appendleft(behind.pop())
        helper.restart()
        if job.is_risky:
            crash: Outcome = {"failure": f"it crashed the process that ran it ({how})."}
            self._crashes[job.dataset, *job.methods] = crash
            return job.key, dict.fromkeys(job.methods, crash)
        self.deaths.append(how)
        outcomes: dict[str, Outcome] = {}
        for key, method in job.methods.items():
            alone = job._replace(methods={key: method}, is_risky=True)
            helper.send(alone, self._materials[job.dataset])
            outcomes |= self._answer(helper, alone, behind)[1]
        return job.key, outcomes


def _take(waiting: deque[Job]) -> Job | None:
    with suppress(IndexError):  # another thread may take the last one at any moment
        return waiting.popleft()
    return None
