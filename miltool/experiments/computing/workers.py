"""Decides where an experiment's jobs run: in this process, in a process pool or on a cluster.

A job fits and scores some methods on one train/test split. The commands import this module before
they check their arguments, so it leaves NumPy and scikit-learn to be imported later.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from loky import cpu_count

from miltool.core.errors import ConfigError, flag, warn

if TYPE_CHECKING:
    from miltool.experiments.evaluation import Job, JobData, JobResult

_DEFAULT_WORKERS_ON_GPU = 2
_MAX_SMALL_VALUES = 10**7  # instances × features of a data set on which a run may be very short


class Workers(ExitStack):
    """The workers of one run, as a context manager that ends any process that it has started.

    Parameters
    ----------
    jobs : int or None
        The number of jobs that run at once. None means one for each core.
    scheduler : str, default=None
        The address of a Dask scheduler, whose workers then run all the jobs.
    in_process : bool, default=False
        Run every job in this process. Otherwise a user's own code runs in another process, even
        with one worker, so that its crash cannot end the run.
    """

    def __init__(
        self, jobs: int | None, scheduler: str | None = None, in_process: bool = False
    ) -> None:
        super().__init__()
        if jobs is not None and (not hasattr(jobs, "__index__") or jobs < 1):
            raise ConfigError(f"jobs cannot be {jobs!r}: give 1 or more, or None for all cores.")
        if jobs and scheduler:
            warn(f"{flag('jobs')} is not used, as the cluster's workers do the work.")
        self.jobs, self.scheduler, self.in_process = jobs, scheduler, in_process

    def run(
        self, jobs: list[Job], job_data: dict[str, JobData], on_gpu: bool = False
    ) -> Generator[JobResult, None, None]:
        """Run the jobs, and yield each one's result as it finishes.

        `job_data` holds the data sets by name. Each process keeps a context of its own on a GPU,
        so with `on_gpu` there are by default only a few.
        """
        from miltool.experiments.computing.cluster import run_on_cluster
        from miltool.experiments.computing.pool import ProcessPool
        from miltool.experiments.evaluation import run_job

        n_workers = min(self.jobs or cpu_count(), len(jobs))
        if on_gpu and self.jobs is None:
            n_workers = min(n_workers, _DEFAULT_WORKERS_ON_GPU)
        has_user_code = any(job.has_user_code for job in jobs)
        if self.scheduler:
            yield from run_on_cluster(jobs, job_data, self.scheduler)
        elif self.in_process or (n_workers == 1 and not has_user_code):
            for job in jobs:
                yield run_job(job_data[job.dataset], job)
        else:
            pool = self.enter_context(ProcessPool(n_workers, jobs, job_data))
            # This process may still be on a job when the workers begin, which takes extra memory.
            is_small = all(data.n_values <= _MAX_SMALL_VALUES for data in job_data.values())
            if is_small and not on_gpu and not has_user_code:
                yield from pool.run_here_until_ready()
            yield from pool.run()
