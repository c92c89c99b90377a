"""The points that `auto` keeps are nobody's."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import miltool
from miltool.models.storage.packing import Packer
from miltool.numeric.microaggregation import microaggregate
from tests.synthetic import follow_up, planted_bags


@pytest.mark.parametrize("seed", range(10))
def test_every_mean_is_of_three_owners_and_every_row_in_one_mean(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(1, 80), 3))
    owners = rng.geometric(rng.uniform(0.05, 0.9), len(rows))
    means, clusters = microaggregate(rows, owners)
    for cluster, mean in enumerate(means):
        assert len(set(owners[clusters == cluster])) >= min(3, len(set(owners)))
        np.testing.assert_allclose(mean, rows[clusters == cluster].mean(axis=0))


@pytest.mark.parametrize("jitter", [0, 0.02])
def test_near_copies_of_a_row_are_not_averaged_into_that_row(jitter):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 8)).repeat(3, axis=0) + jitter * rng.normal(size=(120, 8))
    assert cdist(microaggregate(rows, np.arange(120))[0], rows).min() > 0.3


@pytest.mark.parametrize("sizes", [(1, 2), (3, 8)])
@pytest.mark.parametrize("task", ["classification", "regression", "survival"])
def test_auto_keeps_no_instance_and_no_bags_summary(task, sizes):
    bags, y, _ = planted_bags(n_features=8, shift=1, sizes=sizes)
    y = follow_up(1.0 * y, np.random.default_rng(0)) if task == "survival" else y
    packer = Packer()
    packer.pack(miltool.make_method("auto", task).fit(bags, y))
    arrays = [
        one for one in packer.packed_values() if isinstance(one, np.ndarray) and one.ndim == 2
    ]
    arrays += [one.instances for one in packer.packed_values() if isinstance(one, miltool.Bags)]
    summaries = np.array([[bag.min(axis=0), bag.mean(axis=0), bag.max(axis=0)] for bag in bags])
    for rows in (np.vstack(bags), summaries.reshape(60, -1), summaries[:, ::2].reshape(60, -1)):
        scaled = ((rows - rows.mean(axis=0)) / rows.std(axis=0)).clip(-3, 3)
        kept = np.vstack([scaled + 9, *(one for one in arrays if one.shape[1] == rows.shape[1])])
        assert cdist(kept, scaled).min() > 0.1
