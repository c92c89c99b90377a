import numpy as np
import pytest
from scipy.spatial.distance import cdist

from miltool.core.inputs import as_bags
from miltool.numeric import pairwise
from miltool.numeric.segments import pool_segments, pool_taken_columns
from tests.synthetic import planted_bags


@pytest.mark.parametrize("large_bag", [0, 500], ids=["as large bags", "as small bags"])
@pytest.mark.parametrize("cells", [1, 200, 2**20], ids=["row", "split bags", "whole"])
def test_blocks_of_any_size_give_scipys_distances(monkeypatch, cells, large_bag):
    monkeypatch.setattr(pairwise, "_LARGE_BAG", large_bag)
    monkeypatch.setattr(pairwise, "_RUN", 11)
    monkeypatch.setattr(pairwise, "BLOCK_CELLS", cells)
    bags = as_bags(planted_bags(9, sizes=(1, 15))[0])
    others = as_bags(planted_bags(6, sizes=(1, 15), seed=1)[0])

    def by_pair(measure):
        return [[measure(cdist(a, b, "sqeuclidean")) for b in others] for a in bags]

    np.testing.assert_allclose(
        pairwise.set_distances(bags, others, np.add), by_pair(lambda d: d.min(axis=1).sum())
    )
    np.testing.assert_allclose(
        pairwise.mean_kernel(bags, others, 0.3), by_pair(lambda d: np.exp(-0.3 * d).mean())
    )
    np.testing.assert_allclose(
        pairwise.nearest_sq_distances(bags, others.instances),
        [cdist(bag, others.instances, "sqeuclidean").min(axis=0) for bag in bags],
    )


def test_no_block_passes_the_bound():
    blocks = pairwise.sq_distance_blocks(np.zeros((3000, 2)), np.zeros((1000, 2)))
    sizes = [block.size for block in blocks]
    assert sum(sizes) == 3000 * 1000
    assert max(sizes) <= pairwise.BLOCK_CELLS


@pytest.mark.parametrize("ufunc", [np.add, np.minimum, np.maximum])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_runs_are_pooled_as_numpy_does(ufunc, axis, dtype):
    values = np.random.default_rng(0).normal(size=(40, 40)).astype(dtype)
    offsets = np.array([0, 1, 4, 5, 30, 40])
    expected = ufunc.reduceat(values, offsets[:-1], axis)
    np.testing.assert_allclose(pool_segments(ufunc, values, offsets, axis), expected, atol=1e-5)
    for damaged in ([0, 41], [-5, 40], [0, 2**62, -(2**63), 40]):
        with pytest.raises(ValueError, match="do not fit"):
            pool_segments(ufunc, values, np.array(damaged), axis)


def test_a_bags_norm_is_the_root_of_its_mean_kernel():
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(size, 3)) for size in (1, 5, 50, 5, 2, 50)]
    expected = [np.exp(-0.3 * cdist(bag, bag, "sqeuclidean")).mean() ** 0.5 for bag in bags]
    np.testing.assert_allclose(pairwise.self_kernel_norms(as_bags(bags), 0.3, 100), expected)


@pytest.mark.parametrize("ufunc", [np.add, np.minimum])
def test_taken_columns_are_pooled_as_their_copy_is(ufunc):
    rng, offsets = np.random.default_rng(0), np.array([0, 1, 4, 20])
    values, columns = rng.normal(size=(5, 7)), rng.integers(7, size=20)
    expected = ufunc.reduceat(values[:, columns], offsets[:-1], axis=1)
    np.testing.assert_allclose(pool_taken_columns(ufunc, values, columns, offsets), expected)
    for damaged in (columns - 7, columns + 7, columns[1:]):
        with pytest.raises(ValueError, match="do not fit"):
            pool_taken_columns(ufunc, values, damaged, offsets)


def test_a_large_bags_norm_is_closer_by_parts_than_by_half_of_its_instances():
    rng = np.random.default_rng(0)
    bags = as_bags([rng.normal(size=(size, 10)) for size in (1, 256, *range(1500, 1520))])
    exact = pairwise.self_kernel_norms(bags, 0.1, 2000)
    errors = np.abs(pairwise.self_kernel_norms_by_parts(bags, 0.1) / exact - 1)
    assert errors[:2].max() < 1e-12
    assert (
        errors.mean() < np.abs(pairwise.self_kernel_norms(bags, 0.1, 1000) / exact - 1).mean() / 2
    )
