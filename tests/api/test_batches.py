"""Predictions are made in batches, which change nothing and show their progress."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.api import batches
from tests.extras import needs_torch
from tests.synthetic import planted_bags

pytestmark = pytest.mark.usefixtures("few_resamples")


@pytest.fixture
def updates(monkeypatch):
    shown = []

    @contextmanager
    def progress_bar(name, unit):
        yield lambda done, total: shown.append((name, done, total))

    monkeypatch.setattr(batches, "progress_bar", progress_bar)
    return shown


def test_batches_give_the_same_tables_and_show_progress_only_when_slow(monkeypatch, updates):
    arrays, y, _ = planted_bags()
    age = y[:, None] + np.random.default_rng(0).normal(size=(len(y), 1))
    bags = miltool.Bags(np.concatenate(list(arrays)), list(map(len, arrays)), covariates=age)
    model = miltool.fit((bags[:24], y[:24]), "linear_probe")

    def tables():
        results = model.evaluate(bags[24:], y[24:])
        return model.predict(bags), model.explain(bags), results.predictions

    whole = tables()
    assert updates == []
    monkeypatch.setattr(batches, "_MIN_INSTANCES", 20)
    monkeypatch.setattr(batches, "_QUIET_SECONDS", -1)
    for table, expected in zip(tables(), whole, strict=True):
        pd.testing.assert_frame_equal(table, expected)
    for name in ("predict", "explain", "evaluate"):
        steps = [(done, total) for each, done, total in updates if each == name]
        assert len(steps) > 2
        assert steps[-1][0] == steps[-1][1]


@needs_torch
def test_a_users_module_is_built_once_for_all_batches(monkeypatch):
    import torch

    built = []

    class Mean(torch.nn.Module):
        def __init__(self, n_features, n_outputs):
            super().__init__()
            built.append(1)
            self.layer = torch.nn.Linear(n_features, n_outputs)

        def forward(self, bag):
            return self.layer(bag.mean(0))

    bags, y, _ = planted_bags()
    model = miltool.Model(miltool.make_method(Mean).set_params(epochs=1).fit(bags, y))
    monkeypatch.setattr(batches, "_MIN_INSTANCES", 20)
    built.clear()
    model.predict(bags)
    assert len(built) == 1
