"""Real processes: several workers, a Dask cluster on loopback, kills and races."""

import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import psutil
import pytest

import miltool
from miltool.experiments.computing.store import Store
from miltool.specs import registry
from miltool.specs.plugins import load_plugin
from tests.experiments.plugin_text import PLUGIN
from tests.synthetic import planted_bags, write_csv

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

CONFIG = """
datasets: [toy.csv]
cv: {folds: 5, repeats: 4}
methods: {A: minb, B: {type: statistics, estimator: {type: extra_trees, n_estimators: 3}}}
"""
N_FOLDS = 20
PAUSING = """
import itertools, time

from miltool.cli import main
from miltool.experiments.computing import store, workers


def save_then_pause(*arguments, save=store.Store.save, count=itertools.count(1)):
    save(*arguments)
    if next(count) == 3:
        time.sleep(120)


workers._MAX_SMALL_VALUES = 0
store.Store.save = save_then_pause
main()
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survival")
    write_csv(folder / "toy.csv", *planted_bags(shift=2)[:2])
    (folder / "toy.yaml").write_text(CONFIG)
    return folder / "toy.yaml"


@pytest.fixture(scope="module")
def expected(config):
    """The results of an undisturbed run with one worker."""
    miltool.run(config, config.parent, jobs=1)
    return results(config.parent)


@pytest.fixture(autouse=True)
def _forgetting_plugins():
    with patch.dict(registry.METHODS):
        yield


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def paused_run(stack, config, tmp_path, monkeypatch):
    """A run on two workers that has stored three folds, with its temporary files in `tmp`."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    (tmp_path / "pausing.py").write_text(PAUSING)
    run = launch(stack, "pausing", "run", config, "--out", tmp_path, "--jobs", 2, cwd=tmp_path)
    wait_until(lambda: len(stored(tmp_path)) >= 3)
    return run


def launch(stack, *command, cwd=None):
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, command)],
        cwd=cwd,
        text=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def finish(process, status=0):
    _, errors = process.communicate(timeout=180)
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return errors


def results(out):
    return [(out / "toy" / name).read_text() for name in ("folds.csv", "predictions.csv")]


def stored(out):
    return set((out / ".store").glob("*.json"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


@pytest.mark.parametrize("how", ["SIGKILL", "Ctrl-C"])
def test_a_stopped_run_leaves_no_workers_and_resumes(
    how, paused_run, cli, config, tmp_path, expected, fits
):
    run = paused_run
    workers = psutil.Process(run.pid).children(recursive=True)
    assert workers
    if how == "SIGKILL":
        run.kill()
    else:
        os.killpg(run.pid, signal.SIGINT)
        assert "to resume, run the same command" in finish(run, status=130)
    wait_until(lambda: have_ended(workers))
    assert not list((tmp_path / "tmp").glob("miltool-*"))
    kept = stored(tmp_path)
    assert len(kept) < N_FOLDS
    assert not (tmp_path / "toy").exists()
    assert cli("run", config, "--out", tmp_path, "--jobs", 1).exit_code == 0
    assert fits.count("MINB") == N_FOLDS - len(kept)
    assert kept <= stored(tmp_path)
    assert results(tmp_path) == expected


def test_two_runs_at_once_on_one_folder(config, tmp_path, expected, cli):
    forked = multiprocessing.get_context("forkserver").Process
    runs = [forked(target=miltool.run, args=(config, tmp_path), kwargs={"jobs": 1}) for _ in "ab"]
    for run in runs:
        run.start()
    for run in runs:
        run.join(150)
        assert run.exitcode == 0
    assert results(tmp_path) == expected
    assert cli("rank", tmp_path).exit_code == 0


def test_a_dead_workers_fold_is_done_again(cli, config, tmp_path, expected, monkeypatch):
    save, saved = Store.save, itertools.count(1)

    def save_then_kill(*arguments):
        save(*arguments)
        if next(saved) == 3:
            os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)

    monkeypatch.setattr(Store, "save", save_then_kill)
    monkeypatch.setattr("miltool.experiments.computing.workers._MAX_SMALL_VALUES", 0)
    result = cli("run", config, "--out", tmp_path, "--jobs", 2)
    assert (result.exit_code, "a worker died" in result.stderr) == (0, True)
    assert results(tmp_path) == expected


SCRIPT = """
import os, time
from pathlib import Path


class Watched(Tallest):
    def _fit(self, bags, y, weights):
        Path(HERE, f"{os.getpid()}.pid").touch()
        time.sleep(0.05)
        while len(list(Path(HERE).glob("*.pid"))) < 2:  # until a second process takes part
            assert time.time() < DEADLINE
            time.sleep(0.05)
        super()._fit(bags, y, weights)


miltool.register("watched", Watched)
"""


def write_watched(folder, ending=""):
    text = f"{PLUGIN}HERE, DEADLINE = {str(folder)!r}, {time.time() + 150}{SCRIPT}{ending}"
    (folder / "watched.py").write_text(text)


def test_a_class_of_a_script_without_a_main_guard_runs_on_two_workers(stack, config, tmp_path):
    data = str(config.with_name("toy.csv"))
    call = f"miltool.compare({data!r}, {{'A': Watched()}}, repeats=1, jobs=2)"
    write_watched(tmp_path, f"{call}.save('two')")
    finish(launch(stack, "watched", cwd=tmp_path))
    exec(PLUGIN, {"__name__": "local"})
    alone = miltool.compare(data, {"A": "tallest"}, jobs=1, repeats=1)
    assert miltool.load_results(tmp_path / "two").folds.equals(alone.folds)


def test_a_class_that_workers_cannot_load_runs_in_this_process(config):
    class Homebound(miltool.MINB):
        def __setstate__(self, state):
            raise ImportError("not here")

    data = config.with_name("toy.csv")
    with pytest.warns(miltool.MiltoolWarning, match="cannot be sent to other workers"):
        results = miltool.compare(data, {"A": Homebound()}, repeats=1, jobs=2)
    assert results.folds.equals(miltool.compare(data, {"A": "minb"}, repeats=1).folds)


def test_a_cluster_that_loses_a_worker_gives_the_local_table(stack, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    elsewhere, contact = tmp_path / "elsewhere", tmp_path / "scheduler.json"
    elsewhere.mkdir()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    launch(stack, "dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", contact)
    wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    options = [*loopback, "--nthreads", 1, "--no-nanny"]
    workers = [launch(stack, "dask", "worker", address, *options, cwd=elsewhere) for _ in range(2)]
    for worker in workers:
        assert any("Registered to" in line for line in worker.stderr)

    bags, y, _ = planted_bags(shift=2)
    np.save(tmp_path / "bags.npy", np.vstack(bags).astype(np.float32))
    data = miltool.Bags(np.load(tmp_path / "bags.npy", mmap_mode="r"), list(map(len, bags))), y
    write_watched(tmp_path)
    load_plugin(tmp_path / "watched.py")
    save, saved = Store.save, itertools.count(1)

    def save_then_kill(*arguments):
        save(*arguments)
        if next(saved) == 8:
            workers[0].kill()

    monkeypatch.setattr(Store, "save", save_then_kill)
    arguments = {"data": data, "methods": ["watched"], "folds": 5, "repeats": 4}
    remote = miltool.compare(**arguments, scheduler=address, out=tmp_path)
    assert workers[0].wait(10) == -signal.SIGKILL
    assert {int(path.stem) for path in tmp_path.glob("*.pid")} == {one.pid for one in workers}
    assert remote.predictions.equals(miltool.compare(**arguments, jobs=1).predictions)
