"""The kernels between whole bags, against their definitions."""

from itertools import combinations_with_replacement, product

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from miltool import EMDEmbedding, MiGraphEmbedding
from miltool.core.inputs import as_bags
from miltool.numeric.box_counting import log_box_counts
from miltool.numeric.transport import earth_movers_distances
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(6, sizes=(1, 12))
NEW = planted_bags(4, sizes=(1, 12), seed=1)[0]
DEVIATIONS = np.vstack(BAGS).std(axis=0)


def least_work(a, b):
    n, m = len(a), len(b)
    sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    return linprog(cdist(a, b).ravel(), A_eq=sums, b_eq=[1 / n] * n + [1 / m] * m).fun


def test_the_earth_movers_distance_solves_the_linear_programme():
    tied = [bag[:, :2].round() for bag in BAGS]
    for bags, others in ((NEW, BAGS), (tied, tied[:3])):
        expected = [[least_work(a, b) for b in others] for a in bags]
        found = earth_movers_distances(as_bags(bags), as_bags(others))
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_emd_kernel_is_in_units_of_the_mean_distance():
    distances = np.array([[least_work(a / DEVIATIONS, b / DEVIATIONS) for b in BAGS] for a in BAGS])
    vectors = EMDEmbedding(width=2.0).fit_transform(BAGS)
    expected = np.exp(-distances / (2 * distances.mean()))
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=1e-6)


def test_migraph_is_normalised_and_counts_a_clique_once():
    def gaussian(a, b):
        return np.exp(-0.2 * cdist(a / DEVIATIONS, b / DEVIATIONS, "sqeuclidean"))

    def weights(bag):
        distances = 1 - gaussian(bag, bag)
        return 1 / (distances <= distances.mean()).sum(axis=1)

    def k(a, b):
        return np.average(gaussian(a, b), weights=np.outer(weights(a), weights(b)))

    expected = [[k(a, b) / np.sqrt(k(a, a) * k(b, b)) for b in BAGS] for a in NEW]
    embedding = MiGraphEmbedding(gamma=0.2).fit(BAGS)
    np.testing.assert_allclose(embedding.transform(NEW) @ embedding.transform(BAGS).T, expected)
    pair = NEW[0][:1] + np.array([[-2], [2]])
    np.testing.assert_allclose(*embedding.transform([pair, pair[[0, 0, 0, 1]]]))


def test_box_counts_are_those_found_by_listing_every_box():
    rng = np.random.default_rng(0)
    bags = [rng.integers(5, size=(size, 3)).astype(float) for size in (1, 1, 3, 6)]
    boxes = np.array(list(product(combinations_with_replacement(range(5), 2), repeat=3)))
    lows, highs = boxes[:, None, :, 0], boxes[:, None, :, 1]
    held = np.array([((lows <= bag) & (bag <= highs)).all(axis=2).any(axis=1) for bag in bags])
    expected = held.astype(int) @ held.T
    found = np.exp(log_box_counts(as_bags(bags), as_bags(bags), 5, 20_000, seed=0))
    np.testing.assert_allclose(found[:2, :2], expected[:2, :2])
    np.testing.assert_allclose(found, expected, rtol=0.02)
