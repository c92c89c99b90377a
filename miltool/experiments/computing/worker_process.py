"""The functions that run inside a worker process of `pool.ProcessPool`.

NumPy and scikit-learn are imported late, so that a new worker ignores Ctrl-C as early as it can.
"""

import gc
import os
import pickle
import shutil
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Any


class TransferError(Exception):
    """A job or its data set could not be pickled by the parent, or unpickled by a worker."""


def initialize(parent_pipe: Connection, folder: Path) -> None:
    """Prepare a new worker, which leaves Ctrl-C to its parent and ends when the parent does.

    Nothing is ever sent through `parent_pipe`, but it closes even if the parent is killed. The
    worker then removes `folder`, the pool's temporary folder, as the parent no longer can.
    """

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=exit_with_parent, daemon=True).start()
    import_module("miltool.experiments.evaluation")
    gc.freeze()  # so that collections do not go through the libraries' objects again and again


def run_job_file(job_file: Path, data_file: Path) -> Path:
    """Run the pickled job on the pickled data set, and return the file of its pickled result.

    A *job* is some methods to evaluate on one split. The result overwrites `job_file`.
    """
    from miltool.experiments.evaluation import run_job

    try:
        job, data = pickle.loads(job_file.read_bytes()), _load_once(data_file)
    except Exception as error:
        raise TransferError(str(error)) from None
    result = pickle.dumps(run_job(data, job))
    with job_file.open("r+b") as stream:  # never made anew, in a folder that is being removed
        stream.write(result)
        stream.truncate()
    sys.stdout.flush()  # what a method printed would be lost when the pool kills this process
    return job_file


@cache
def _load_once(data_file: Path) -> Any:
    with data_file.open("rb") as stream:
        return pickle.load(stream)
