"""Results do not depend on the threads that share a process, nor on what it did before."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import miltool
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=24)


class Drawing(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        time.sleep(0.02)  # so that other threads get their turn
        self.slopes_ = np.random.normal(size=bags.n_features) + random.random()  # noqa: NPY002

    def _scores(self, bags):
        return bags.pool(np.maximum, bags.instances @ self.slopes_)


def test_a_worker_with_several_threads_gives_the_local_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    arguments = {"data": (BAGS, Y), "methods": [Drawing()], "folds": 4, "repeats": 2}
    worker = {"n_workers": 1, "threads_per_worker": 4, "processes": False}
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**worker, **loopback, local_directory=tmp_path) as cluster,
        pytest.warns(miltool.MiltoolWarning, match="one fold at a time"),
    ):
        remote = miltool.compare(**arguments, scheduler=cluster.scheduler_address)
    assert remote.predictions.equals(miltool.compare(**arguments, jobs=1).predictions)
    assert remote.predictions["score"].is_unique  # each fold has draws of its own


@pytest.mark.usefixtures("own_registry")
def test_modules_that_are_fitted_in_threads_draw_as_they_do_alone():
    torch = pytest.importorskip("torch")

    class Noisy(torch.nn.Module):
        def __init__(self, n_features, n_outputs):
            super().__init__()
            self.output = torch.nn.Linear(n_features, n_outputs)

        def forward(self, bag):
            return self.output(bag * np.random.uniform(1, 2) + random.random()).amax(0)  # noqa: NPY002

    def scores(_):
        method = miltool.make_method({"type": "noisy", "epochs": 2})
        return method.fit(BAGS, Y).decision_function(BAGS).tolist()

    miltool.register("noisy", Noisy)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scores, range(3))) == [scores(0)] * 3
