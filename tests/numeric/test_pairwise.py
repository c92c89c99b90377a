import numpy as np
import pytest
from scipy.spatial.distance import cdist

from miltool.core.inputs import as_bags
from miltool.numeric import pairwise
from tests.synthetic import planted_bags


@pytest.mark.parametrize("cells", [1, 200, 2**20], ids=["row", "split bags", "whole"])
def test_blocks_of_any_size_give_scipys_distances(monkeypatch, cells):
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
        pairwise.nearest_distances(bags, others.instances),
        [cdist(bag, others.instances, "sqeuclidean").min(axis=0) for bag in bags],
    )


def test_no_block_passes_the_bound():
    blocks = pairwise.distance_blocks(np.zeros((3000, 2)), np.zeros((1000, 2)))
    sizes = [block.size for block in blocks]
    assert sum(sizes) == 3000 * 1000
    assert max(sizes) <= pairwise.BLOCK_CELLS
