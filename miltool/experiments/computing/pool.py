"""Runs an experiment's jobs on loky's process pool, and survives a job that crashes its worker.

Jobs, data sets and results travel as pickles in a temporary folder, and only their paths go through
the pool. So a data set is sent once however many jobs use it, and a worker that is killed cannot
leave half a message in loky's pipe, on which the pool would hang. Bags that are memory-mapped are
pickled as their file's path.

A `Job` has some `methods` to evaluate on one split of a `dataset`. Hashes identify the split
(`split_key`) and each method (its key in `methods`). A `JobResult` is the split's key with a
`FoldResult` for each method's key. A `TransferError` means that a job or its data could not be
pickled or unpickled. Submitting `int` is a job that does nothing, to see whether a worker is up.
"""

import pickle
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from itertools import count
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import cloudpickle
from loky import BrokenProcessPool, ProcessPoolExecutor

from miltool.core.errors import MiltoolError, warn
from miltool.experiments.computing.worker_process import TransferError, initialize, run_job_file
from miltool.experiments.evaluation import FoldResult, Job, JobData, JobResult, run_job

_START_DELAY = 1.0  # seconds; a run that ends sooner starts no worker
_POLL_INTERVAL = 0.2  # seconds; on Windows, a wait without a timeout ignores Ctrl-C
_SUBMITTED_PER_WORKER = 4  # enough jobs that no worker waits while this process is busy
_WORKER_ENV = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loky would replace a worker that loads a data set
    "PYTHONFAULTHANDLER": "",  # a crash is reported as a failure, without a dump of the stack
}


class ProcessPool(ExitStack):
    """A queue of jobs and the processes that run them, which end with the `with` block.

    `job_data` holds the jobs' data sets by name. No process starts before it is needed.

    The workers get the reading end of a pipe whose writing end stays in this process. The pipe
    closes if this process dies, which tells them to exit. `initialize` sets that up in each worker.
    """

    def __init__(self, n_workers: int, jobs: list[Job], job_data: dict[str, JobData]) -> None:
        super().__init__()
        self._n_workers, self._job_data = n_workers, job_data
        self._waiting = deque(jobs)
        self._submitted: dict[Future[Path], Job] = {}  # in the order of submission
        self._crashes: dict[tuple[str, str], FoldResult] = {}  # by data set and method key
        self._data_files: dict[str, Path] = {}
        self._file_numbers = count()
        temporary = TemporaryDirectory(prefix="miltool-", ignore_cleanup_errors=True)
        self._folder = Path(self.enter_context(temporary))
        self._reading_end, _writing_end = map(self.enter_context, Pipe(duplex=False))
        self._executor = self._new_executor()
        self.callback(lambda: self._executor.shutdown(kill_workers=True))
        if any(job.has_user_code for job in jobs):
            self._pickle_user_modules_by_value()

    def run_here_until_ready(self) -> Iterator[JobResult]:
        """Run jobs in this process until a worker is ready, and yield their results.

        A worker takes a second or two to import its libraries, which is longer than many runs last.
        A thread starts the workers, so that a long job here does not delay their start.
        """
        stop = Event()

        def start_workers() -> None:
            if not stop.wait(_START_DELAY):
                self._executor.submit(int).add_done_callback(lambda _: stop.set())
                stop.wait()
                with suppress(BrokenProcessPool):  # `run` gets the same error, and recovers
                    self._submit_waiting()

        with ThreadPoolExecutor(1) as thread:
            starting = thread.submit(start_workers)
            try:
                while not stop.is_set() and (job := self._pop_waiting()):
                    yield run_job(self._job_data[job.dataset], job)
            finally:
                stop.set()
        starting.result()

    def run(self) -> Iterator[JobResult]:
        """Run the remaining jobs on the workers, and yield their results as they finish."""
        while self._waiting or self._submitted:
            try:
                self._submit_waiting()
                for future in wait(self._submitted, _POLL_INTERVAL, FIRST_COMPLETED).done:
                    yield self._result(future, self._submitted[future])
                    del self._submitted[future]
            except BrokenProcessPool as error:
                yield from self._recover(error)

    def _new_executor(self) -> ProcessPoolExecutor:
        """Return a pool of loky's, whose processes do not run the user's script again."""
        initargs = self._reading_end, self._folder
        return ProcessPoolExecutor(
            self._n_workers, initializer=initialize, initargs=initargs, env=_WORKER_ENV
        )

    def _pop_waiting(self) -> Job | None:
        with suppress(IndexError):  # the other thread may take the last job at any moment
            return self._waiting.popleft()
        return None

    def _submit_waiting(self) -> None:
        max_submitted = _SUBMITTED_PER_WORKER * self._n_workers
        while len(self._submitted) < max_submitted and (job := self._pop_waiting()):
            try:
                self._submitted[self._submit(job)] = job
            except BrokenProcessPool:
                self._waiting.appendleft(job)
                raise

    def _submit(self, job: Job) -> Future[Path]:
        """Return the future of the job's result file; it fails if the job cannot be pickled."""
        future = Future[Path]()
        crashes = {key: self._crashes.get((job.dataset, key)) for key in job.methods}
        if all(crashes.values()):  # all of them have crashed on this data set before
            future.set_result(self._dump((job.split_key, crashes)))
            return future
        try:
            if job.dataset not in self._data_files:
                self._data_files[job.dataset] = self._dump(self._job_data[job.dataset])
            job_file = self._dump(job)
        except Exception as error:
            future.set_exception(TransferError(str(error)))
            return future
        return self._executor.submit(run_job_file, job_file, self._data_files[job.dataset])

    def _dump(self, content: object) -> Path:
        """Pickle `content` into a new temporary file, and return its path."""
        path = self._folder / f"{next(self._file_numbers)}.pkl"
        with path.open("wb") as stream:
            cloudpickle.dump(content, stream)
        return path

    def _result(self, future: Future[Path], job: Job) -> JobResult:
        """Wait for a job's result. A job that did not reach a worker runs in this process."""
        while not future.done():
            wait([future], _POLL_INTERVAL)
        try:
            result_file = future.result()
        except TransferError as error:
            warn(
                "a method cannot be sent to other workers, so it runs in this process, "
                f"where a crash of it would end the run: {error}"
            )
            return run_job(self._job_data[job.dataset], job)
        result = pickle.loads(result_file.read_bytes())
        result_file.unlink()
        return result

    def _recover(self, error: BrokenProcessPool) -> Iterator[JobResult]:
        """Replace a pool in which a worker died, and yield the results of the jobs that it ran.

        loky does not tell which job was to blame, but it starts jobs in order. So the first
        unfinished ones are run again one at a time, until one of them crashes by itself.
        """
        unfinished = []
        for future, job in self._submitted.items():
            if isinstance(future.exception(), BrokenProcessPool):
                unfinished.append(job)
            else:
                yield self._result(future, job)
        self._submitted.clear()
        self._waiting.extendleft(reversed(unfinished))
        self._restart()
        n_known_crashes = len(self._crashes)
        for _ in unfinished[: self._n_workers]:
            job = self._waiting.popleft()
            yield job.split_key, {key: self._run_alone(job, key) for key in job.methods}
            if len(self._crashes) > n_known_crashes:
                return
        cause = _cause_of_death(error)
        warn(f"a worker died ({cause}), perhaps for lack of memory; its fold was done again.")

    def _run_alone(self, job: Job, method_key: str) -> FoldResult:
        """Run one method of a job on the idle pool, and record a crash as that method's failure."""
        job = job._replace(methods={method_key: job.methods[method_key]})
        try:
            _split_key, results = self._result(self._submit(job), job)
            return results[method_key]
        except BrokenProcessPool as error:
            failure = f"it crashed the process that ran it ({_cause_of_death(error)})."
        crash = self._crashes[job.dataset, method_key] = FoldResult(failure=failure)
        self._restart()
        return crash

    def _restart(self) -> None:
        """Start new workers, and raise if they die before they have been given a job."""
        self._executor.shutdown(kill_workers=True)
        self._executor = self._new_executor()
        try:
            self._executor.submit(int).result()
        except BrokenProcessPool as error:
            problem = f"a worker died as it started ({_cause_of_death(error)})"
            raise MiltoolError(f"{problem}; try with one job.") from None

    def _pickle_user_modules_by_value(self) -> None:
        """Send the user's modules as they are in memory, since their files may have changed."""
        registered = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            attributes = getattr(module, "__dict__", {})  # getattr would wake a lazy module
            if attributes.get("__name__") != name or name in registered:
                continue
            if is_user_file(Path(attributes.get("__file__") or "")):
                cloudpickle.register_pickle_by_value(module)
                self.callback(cloudpickle.unregister_pickle_by_value, module)


def is_user_file(file: Path) -> bool:
    """Return whether a module's file is source code outside Python, miltool and site-packages.

    Paths are resolved, since Homebrew's standard library lies behind a symbolic link.
    """
    if file.suffix != ".py" or {"site-packages", "dist-packages"} & {*file.parts}:
        return False
    libraries = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2]
    return not any(file.parent.resolve().is_relative_to(path.resolve()) for path in libraries)


def _cause_of_death(error: BrokenProcessPool) -> str:
    """Return the signal or exit status that loky's message names, as in "{SIGSEGV(-11)}"."""
    match = re.search(r"\{(\w+)\((-?\d+)\)", str(error))
    if not match:
        return "cause unknown"
    name, status = match.groups()
    return name if name.startswith("SIG") else f"status {status}"
