"""A method that exits or crashes costs only its own cells; and how the workers are set up."""

import multiprocessing.connection
import os
import select
import signal
import sysconfig
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import miltool
from miltool.experiments.computing import pool, workers
from miltool.specs import registry
from tests.experiments.plugin_text import PLUGIN
from tests.extras import needs_torch
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=30)
FATAL = """
import os, signal, sys

class Fatal(Tallest):
    def _fit(self, bags, y, weights):
        {}

miltool.register("fatal", Fatal)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("toy.csv", BAGS, Y)
    with patch.dict(registry.METHODS):
        yield


@pytest.mark.parametrize(
    ("death", "jobs", "words"),
    [
        ("sys.exit()", 1, "called sys.exit(None) (mine.py, line"),
        ("os._exit(0)", 1, "crashed the process that ran it (status 0)"),
        ("os.kill(os.getpid(), signal.SIGTERM)", 2, "crashed the process that ran it (SIGTERM)"),
    ],
)
def test_a_method_that_dies_shows_as_failed_beside_the_others(cli, death, jobs, words):
    Path("mine.py").write_text(PLUGIN + FATAL.format(death))
    methods = ["--method", "fatal", "--method", "minb", "--method", "tallest"]
    options = ["--plugin", "mine.py", "--jobs", jobs, "--folds", 5, "--repeats", 2]
    result = cli("compare", "toy.csv", *methods, *options)
    assert result.exit_code == 1
    assert f"fatal failed on toy: it {words}" in result.stderr
    cells = pd.read_csv("results/compare/accuracy.csv", index_col=0)["toy"]
    others = miltool.compare("toy.csv", ["minb", "tallest"], folds=5, repeats=2, jobs=1).table()
    assert cells["fatal"] == "failed"
    assert cells.drop("fatal").astype(float).tolist() == others["toy"].tolist()


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_worker_that_is_killed_as_it_answers_hangs_nothing():
    class Interrupted(miltool.MINB):
        def _remarks(self):
            def half_an_answer(line, content):
                if len(content) > select.PIPE_BUF:  # a shorter write is whole or nothing
                    os.write(line.fileno(), content[:4])
                os.kill(os.getpid(), signal.SIGKILL)

            multiprocessing.connection.Connection._send = half_an_answer
            return ["long " * select.PIPE_BUF]

    with pytest.raises(miltool.MiltoolError, match="it crashed the process that ran it"):
        miltool.compare((BAGS, Y), Interrupted(), test=planted_bags(2, seed=1)[:2], jobs=2)


def test_an_exit_in_fit_or_in_a_plugin_is_an_error(cli):
    Path("mine.py").write_text(PLUGIN + FATAL.format("sys.exit(0)"))
    result = cli("fit", "toy.csv", "--method", "fatal", "--plugin", "mine.py", "-o", "my.model")
    assert (result.exit_code, "it called sys.exit(0)" in result.stderr) == (1, True)
    Path("mine.py").write_text("raise SystemExit(0)")
    result = cli("compare", "toy.csv", "--plugin", "mine.py")
    assert (result.exit_code, "mine.py, line 1" in result.stderr) == (1, True)


@pytest.mark.new_workers
@pytest.mark.parametrize("jobs", [1, 2])
def test_every_worker_has_one_blas_thread(jobs, monkeypatch):
    class Counting(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            pools = [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]
            if os.getpid() != parent:  # for a library that a worker has yet to load
                pools.append(int(os.environ["OMP_NUM_THREADS"]))
                pools.append(int(os.environ["VECLIB_MAXIMUM_THREADS"]))
            self.threads_ = max(pools, default=1)

        def _scores(self, bags):
            return 0 * bags.sizes + self.threads_

    parent = os.getpid()
    for name in ("OMP", "OPENBLAS"):
        monkeypatch.setenv(f"{name}_NUM_THREADS", "2")
    with threadpool_limits(2), pytest.warns(miltool.MiltoolWarning, match="the same class"):
        results = miltool.compare("toy.csv", [Counting()], folds=2, repeats=1, jobs=jobs)
    assert set(results.predictions["score"]) == {1}


@needs_torch
@pytest.mark.parametrize(
    ("device", "jobs", "count"), [("auto", None, 2), ("cpu", None, 16), ("auto", 5, 5)]
)
def test_few_workers_share_a_gpu_unless_more_are_asked_for(device, jobs, count, monkeypatch):
    def report(n_workers, *_):
        raise InterruptedError(n_workers)

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr(workers, "cpu_count", lambda: 16)
    monkeypatch.setattr(pool, "ProcessPool", report)
    spec = {"type": "network", "device": device, "calibrate": True}
    with pytest.raises(InterruptedError, match=f"^{count}$"):
        miltool.compare("toy.csv", [spec], repeats=2, jobs=jobs)


def test_a_short_run_starts_no_process_and_leaves_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "_START_DELAY", 600)
    monkeypatch.setattr(pool.ProcessPoolExecutor, "submit", None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert len(miltool.compare("toy.csv", ["minb"], folds=3, repeats=1, jobs=2).folds) == 3
    assert not list(tmp_path.glob("miltool-*"))


def test_workers_take_over_while_this_process_is_on_a_long_job(monkeypatch):
    def long_job(data, job):
        done_here.append(job)
        deadline = time.monotonic() + 120
        while len(submitted) < 3:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return run_job(data, job)

    done_here, submitted, run_job, submit = [], [], pool.run_job, pool.ProcessPool._submit
    monkeypatch.setattr(pool, "_START_DELAY", 0)
    monkeypatch.setattr(pool, "run_job", long_job)
    monkeypatch.setattr(
        pool.ProcessPool, "_submit", lambda self, job: submitted.append(job) or submit(self, job)
    )
    earlier = set(multiprocessing.active_children())
    results = miltool.compare("toy.csv", ["minb"], folds=4, repeats=1, jobs=2)
    assert (len(done_here), len(submitted)) == (1, 3)
    assert set(multiprocessing.active_children()) <= earlier
    alone = miltool.compare("toy.csv", ["minb"], folds=4, repeats=1, jobs=1)
    assert results.predictions.equals(alone.predictions)


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_standard_library_behind_a_link_is_not_the_users_code(monkeypatch, tmp_path):
    (tmp_path / "link").symlink_to(Path(os.__file__).parent)
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path / "link"))
    assert not pool.is_user_file(Path(os.__file__))
    assert pool.is_user_file(tmp_path / "mine.py")
