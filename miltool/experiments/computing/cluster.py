"""Runs jobs on a Dask cluster, and yields them as they finish."""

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

from miltool.core.errors import MiltoolError, flag, notify, warn
from miltool.core.resources import versions
from miltool.experiments.evaluation import Finished, Job, JobData, Outcome, do_job

# A worker's threads share the random generators, the filters of warnings and the BLAS settings.
_TURN = Lock()


def run_on_cluster(
    jobs: list[Job], materials: dict[str, JobData], address: str
) -> Iterator[Finished]:
    try:
        import distributed
    except ImportError:
        raise MiltoolError(
            f"{flag('scheduler')} needs Dask: pip install 'miltool[cluster]'."
        ) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MiltoolError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not (threads := client.nthreads()):
            warn(f"{address} has no workers yet; waiting for `dask worker`.")
        elif max(threads.values()) > 1:
            notify(
                "A worker does one fold at a time, whatever its threads. To use every core, start "
                "`dask worker` with --nworkers -1 --nthreads 1."
            )
        # As a job's result, a data set is sent once and survives the loss of every worker.
        held = {
            name: client.submit(_opened, _Parcel(materials[name]), pure=False)
            for name in {job.dataset for job in jobs}
        }
        futures = {
            client.submit(_errand, held[job.dataset], _Parcel(job), pure=False): job for job in jobs
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                finished = future.result()
            except Exception as error:
                job = futures[future]
                if not (job.is_risky and isinstance(error, distributed.KilledWorker)):
                    raise MiltoolError(
                        f"the cluster failed: {error} Stored folds are kept; run it again to go on."
                    ) from error
                crash: Outcome = {"failure": "it crashed the workers that ran it."}
                finished = job.key, dict.fromkeys(job.methods, crash)
            yield finished


class _Parcel:
    """Passes the scheduler whole and unopened: it has neither a user's classes nor their files."""

    def __init__(self, content: Any) -> None:
        self.content, self.versions = cloudpickle.dumps(content), versions()


def _opened(parcel: _Parcel) -> Any:
    for name in ("miltool", "scikit-learn"):
        if (own := versions()[name]) != parcel.versions[name]:
            raise MiltoolError(f"a worker has {name} {own}, not {parcel.versions[name]}.")
    try:
        return pickle.loads(parcel.content)
    except FileNotFoundError as error:
        raise MiltoolError(f"a worker cannot see the bags in {error.filename}.") from None


def _errand(material: JobData, job: _Parcel) -> Finished:
    with _TURN:
        _give_dask_its_own_generator()
        return do_job(material, _opened(job))


@cache
def _give_dask_its_own_generator() -> None:
    """Dask draws from Python's for its messages, in a thread of its own, while a method runs."""
    spec: Any = random.__spec__
    spec.loader.exec_module(own := module_from_spec(spec))
    for name, module in list(sys.modules.items()):
        is_of_dask = name.partition(".")[0] in ("dask", "distributed")
        if is_of_dask and vars(module).get("random") is random:
            vars(module)["random"] = own
