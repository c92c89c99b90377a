"""Another process that computes jobs. Nothing heavy is imported here, so that it starts early."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

import cloudpickle
from joblib.externals.loky.backend import get_context

if TYPE_CHECKING:
    from miltool.experiments.evaluation import Finished, Job, JobData

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class DiedError(Exception):
    """Its argument says how the helper's process ended."""


class Helper:
    """It answers the jobs in the order in which they were sent.

    No library's pool serves. A shared one cannot tell which job crashed it. Of pools of one
    process, Python's hangs if that dies or is stopped while it answers, and loky's replaces one
    that has grown, and with it the data sets.
    """

    def __init__(self) -> None:
        self._lock, self._is_stopped, self._is_ready = Lock(), False, False
        self._start()

    def wait_until_ready(self) -> None:
        if not self._is_ready:
            self.receive()
            self._is_ready = True

    def send(self, job: Job, material: JobData) -> None:
        """It raises what pickling does. That the process has died shows in `receive`."""
        packed = cloudpickle.dumps(job)
        with suppress(OSError):
            self._line.send((packed, job.dataset, None if job.dataset in self._has else material))
        self._has.add(job.dataset)

    def receive(self) -> Finished | str:
        """The job's outcomes, or why it could not be unpickled."""
        try:
            return self._line.recv()
        except (EOFError, OSError):
            with self._lock:
                self._process.join()
            code = self._process.exitcode
            raise DiedError(signal.strsignal(-code) if code < 0 else f"status {code}") from None

    def restart(self) -> None:
        with self._lock:
            if not self._is_stopped:
                self._start()
        self._is_ready = False
        self.wait_until_ready()

    def stop(self) -> None:
        self._is_stopped = True
        self._process.terminate()
        with self._lock:
            self._process.terminate()  # it may have been restarted meanwhile
            self._process.join()

    def _start(self) -> None:
        self._line, theirs = Pipe()
        self._is_ready, self._has = False, set[str]()
        # Unlike Python's own, loky's processes do not run the user's script again.
        self._process = get_context("loky").Process(target=_help, args=(theirs,), env=_ONE_THREAD)
        self._process.start()
        theirs.close()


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


def _help(line: Any) -> None:
    """A helper's life. It leaves Ctrl-C to its parent, and ends with it even if that is killed."""
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(line.recv_bytes())
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=listen, daemon=True).start()

    from miltool.experiments.evaluation import do_job

    materials: dict[str, JobData] = {}
    with suppress(ConnectionError):
        line.send(None)
        while True:
            packed, name, material = pickle.loads(inbox.get())
            material = materials.setdefault(name, material)
            try:
                job = pickle.loads(packed)
            except Exception as error:
                line.send(str(error))
            else:
                answer = do_job(material, job)
                sys.stdout.flush()  # what a method printed, as this process ends without a word
                line.send(answer)
