"""Runs an experiment's jobs on a Dask cluster, in place of the local process pool.

A job fits and scores some methods on one train/test split. Its result is a pair of the split's key
and a `FoldResult` for each method. A worker runs one job at a time, since its threads share the
random generators, the filters of warnings and the BLAS settings.
"""

import pickle
import random
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.util import module_from_spec
from threading import Lock
from typing import Any

import cloudpickle

from miltool.core.errors import MiltoolError, flag, notify, warn  # `flag` spells an option
from miltool.core.resources import core_versions  # of Python and the main libraries, by name
from miltool.experiments.evaluation import FoldResult, Job, JobData, JobResult, run_job

_ONE_JOB_AT_A_TIME = Lock()


def run_on_cluster(
    jobs: list[Job], job_data: dict[str, JobData], address: str
) -> Iterator[JobResult]:
    """Send the jobs to the Dask scheduler at `address`, and yield their results as they finish.

    `job_data` holds the data sets by name. Each is made the result of a Dask task, so that it is
    sent once and survives the loss of every worker. A method with the user's code that kills its
    workers gets a failure as its result. Any other failure of the cluster raises.
    """
    try:
        import distributed
    except ImportError:
        hint = "pip install 'miltool[cluster]'"
        raise MiltoolError(f"{flag('scheduler')} needs Dask: {hint}.") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MiltoolError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not (n_threads := client.nthreads()):
            warn(f"{address} has no workers yet; waiting for `dask worker`.")
        elif max(n_threads.values()) > 1:
            notify(
                "A worker does one fold at a time, whatever its threads. To use every core, start "
                "`dask worker` with --nworkers -1 --nthreads 1."
            )
        remote_data = {
            name: client.submit(_unpickle, _Pickled(job_data[name]), pure=False)
            for name in {job.dataset for job in jobs}
        }
        futures = {
            client.submit(_run_on_worker, remote_data[job.dataset], _Pickled(job), pure=False): job
            for job in jobs
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:
                job = futures[future]
                if not (job.has_user_code and isinstance(error, distributed.KilledWorker)):
                    hint = "Stored folds are kept; run it again to go on."
                    raise MiltoolError(f"the cluster failed: {error} {hint}") from error
                crash = FoldResult(failure="it crashed the workers that ran it.")
                result = job.split_key, dict.fromkeys(job.methods, crash)
            yield result


class _Pickled:
    """An object that is already pickled, with the versions of the sender's libraries.

    The scheduler passes it on unopened, as it has neither the user's classes nor the bags' files.
    """

    def __init__(self, content: Any) -> None:
        self.content, self.versions = cloudpickle.dumps(content), core_versions()


def _unpickle(pickled: _Pickled) -> Any:
    """Return the object, on a worker. Raise if its library versions are not the sender's."""
    for name in ("miltool", "scikit-learn"):
        version = core_versions()[name]
        if version != pickled.versions[name]:
            raise MiltoolError(f"a worker has {name} {version}, not {pickled.versions[name]}.")
    try:
        return pickle.loads(pickled.content)
    except FileNotFoundError as error:
        raise MiltoolError(f"a worker cannot see the bags in {error.filename}.") from None


def _run_on_worker(data: JobData, job: _Pickled) -> JobResult:
    """Run a job in one of a Dask worker's threads, while the others wait."""
    with _ONE_JOB_AT_A_TIME:
        _give_dask_its_own_generator()
        return run_job(data, _unpickle(job))


@cache
def _give_dask_its_own_generator() -> None:
    """Make Dask's modules use a private copy of the `random` module, once in each process.

    Dask draws random numbers for its messages in another thread, which would otherwise disturb the
    seeded draws of a running method.
    """
    spec: Any = random.__spec__
    random_copy = module_from_spec(spec)
    spec.loader.exec_module(random_copy)
    for name, module in list(sys.modules.items()):
        is_dask_module = name.partition(".")[0] in ("dask", "distributed")
        if is_dask_module and vars(module).get("random") is random:
            vars(module)["random"] = random_copy
