import numpy as np

from miltool.core.bags import Bags
from miltool.numeric.prototypes import (
    balanced_sample,
    cap_bag_sizes,
    prototype_bags,
    subsample_instances,
)


def test_a_rare_stratum_is_kept_whole():
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1], [95, 5]))
    assert np.bincount(strata[balanced_sample(strata, 20, seed=0)]).tolist() == [15, 5]


def test_only_the_largest_bags_are_thinned_and_instances_stay_in_their_bags():
    sizes = [2, 50, 3, 40]
    sample = subsample_instances(Bags(np.repeat(np.arange(4), sizes)[:, None], sizes), 25, seed=0)
    assert [bag.ravel().tolist() for bag in sample] == [[0] * 2, [1] * 10, [2] * 3, [3] * 10]


def test_prototypes_keep_to_both_limits():
    bags = Bags(np.zeros((300, 1)), np.full(30, 10))
    prototypes = prototype_bags(bags, np.arange(30) % 2, 8, 24, seed=0)
    assert prototypes.sizes.tolist() == [3] * 8


def test_a_capped_bag_keeps_the_same_spread_of_instances_in_any_order():
    values = np.random.default_rng(0).permutation(np.arange(100.0))
    bags = cap_bag_sizes(Bags(np.append(values, [7, 3])[:, None], [100, 2]), 5)
    assert [bag.ravel().tolist() for bag in bags] == [[10, 30, 50, 70, 90], [3, 7]]
