"""Another process that computes jobs. Nothing heavy is imported here, so that it starts early."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import sysconfig
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

import cloudpickle
from joblib.externals.loky.backend import get_context

if TYPE_CHECKING:
    from miltool.experiments.evaluation import Finished, Job, Material

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_materials: dict[str, Material] = {}  # in a helper


class Helper:
    """A pool of one process, so that a crash tells which job caused it."""

    def __init__(self) -> None:
        self._lock, self._is_stopped = Lock(), False  # two threads must not shut a pool at once
        self._start()

    def submit(self, job: Job, material: Material) -> Future[Finished | str]:
        """It gives the outcomes, or why the job could not be unpickled. A data set is sent once."""
        packed, is_new = cloudpickle.dumps(job), job.dataset not in self._has
        self._has.add(job.dataset)
        return self._pool.submit(_compute, packed, job.dataset, material if is_new else None)

    def restart(self) -> str:
        """After the process has died; it says how."""
        with self._lock:
            self._pool.shutdown()
            code = self._process.exitcode or 0
            if not self._is_stopped:
                self._start()
        return str(signal.strsignal(-code)) if code < 0 else f"status {code}"

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._process.terminate()
            self._pool.shutdown()

    def _start(self) -> None:
        self._lifeline, theirs = Pipe()
        # Unlike Python's own, loky's processes do not run the user's script again. Its executor
        # is no use, as it replaces a process that has grown, and with it the data sets.
        self._pool = ProcessPoolExecutor(1, get_context("loky"), _set_up, (theirs,))
        self.started, self._has = self._pool.submit(_import_everything), set[str]()
        (self._process,) = self._pool._processes.values()


@contextmanager
def own_modules_by_value() -> Iterator[None]:
    """Inside, the user's modules travel as they are in memory, which their files may not be."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            facts = getattr(module, "__dict__", {})
            is_named = facts.get("__name__") == name and name not in registered
            if is_named and _is_own(Path(facts.get("__file__") or "")):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _is_own(file: Path) -> bool:
    if file.suffix != ".py" or {"site-packages", "dist-packages"} & {*file.parts}:
        return False
    libraries = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[2]
    return not any(file.is_relative_to(library) for library in libraries)


def _set_up(lifeline: Any) -> None:
    """A helper leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def end_with_parent() -> None:
        wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(_ONE_THREAD)
    Thread(target=end_with_parent, daemon=True).start()


def _import_everything() -> None:
    import_module("miltool.experiments.evaluation")


def _compute(packed: bytes, dataset: str, material: Any) -> Finished | str:
    from miltool.experiments.evaluation import do_job

    material = _materials.setdefault(dataset, material)
    try:
        job = pickle.loads(packed)
    except Exception as error:
        return str(error)
    finished = do_job(material, job)
    sys.stdout.flush()  # what a method printed, as this process ends without a word
    return finished
