"""Runs jobs on a Dask cluster, and yields them as they finish."""

import pickle
import warnings
from collections.abc import Iterator
from typing import Any

import cloudpickle

from miltool.core.errors import MiltoolError, flag, warn
from miltool.core.resources import versions
from miltool.experiments.evaluation import Finished, Job, Material, Outcome, do_job


def run_on_cluster(
    jobs: list[Job], materials: dict[str, Material], address: str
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
        if not client.nthreads():
            warn(f"{address} has no workers yet; waiting for `dask worker`.")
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


def _errand(material: Material, job: _Parcel) -> Finished:
    return do_job(material, _opened(job))
