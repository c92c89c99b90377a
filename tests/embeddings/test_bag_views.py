"""Each embedding of the rival methods against its definition."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from miltool.core.inputs import as_bags
from miltool.embeddings.concepts import DiverseDensity
from miltool.embeddings.mind import DissimilarityEmbedding
from miltool.embeddings.set_kernel import SetKernelEmbedding
from miltool.embeddings.statistics import StatisticsEmbedding
from miltool.embeddings.tlc import RegionCounts
from miltool.numeric import prototypes
from miltool.numeric.scaling import Standardiser
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(20)
NEW = planted_bags(8, sizes=(1, 6), seed=1)[0]


def squared_distances(a, b):
    return cdist(a, b, "seuclidean", V=np.vstack(BAGS).var(axis=0)) ** 2


def test_statistics_are_numpys():
    names = ("max", "std", "min", "sum", "median", "mean")
    expected = [np.hstack([getattr(np, name)(bag, axis=0) for name in names]) for bag in NEW]
    np.testing.assert_allclose(StatisticsEmbedding(names).fit(BAGS, Y).transform(NEW), expected)


def test_dissimilarity_is_meanmin_from_the_bag_to_the_prototype():
    expected = [[squared_distances(a, b).min(axis=1).mean() / 5 for b in BAGS] for a in NEW]
    np.testing.assert_allclose(DissimilarityEmbedding().fit(BAGS, Y).transform(NEW), expected)


def test_inner_products_are_the_normalised_set_kernel():
    def kernel(a, b):
        return np.exp(-0.4 * squared_distances(a, b)).sum()

    embedding = SetKernelEmbedding(gamma=0.4).fit(BAGS, Y)
    expected = [[kernel(a, b) / np.sqrt(kernel(a, a) * kernel(b, b)) for b in BAGS] for a in NEW]
    np.testing.assert_allclose(embedding.transform(NEW) @ embedding.transform(BAGS).T, expected)


def test_region_counts_start_with_the_size_of_the_bag():
    counts = RegionCounts().fit(BAGS, Y).transform(NEW)
    assert counts.shape[1] >= 3
    assert counts[:, 0].tolist() == [len(bag) for bag in NEW]


def test_diverse_density_is_the_noisy_or_and_has_its_gradient():
    rng = np.random.default_rng(0)
    point, scales, weights = rng.normal(size=5), rng.uniform(0.2, 0.6, 5), rng.uniform(1, 2, 20)

    def by_definition(concept):
        point, scales = np.split(concept, 2)
        none = [np.prod(1 - np.exp(-(((bag - point) * scales) ** 2).sum(axis=1))) for bag in BAGS]
        return -weights @ np.log(np.abs(Y - np.array(none)))

    concept = np.append(point, scales)
    loss, gradient = DiverseDensity(as_bags(BAGS), Y, weights).loss(concept)
    np.testing.assert_allclose(loss, by_definition(concept))
    np.testing.assert_allclose(gradient, approx_fprime(concept, by_definition), atol=1e-4)


def test_a_column_that_varies_by_rounding_alone_is_dropped():
    rows = np.array([[0.1 + 0.2, 1e-20, 0], [0.3, 3e-20, 0]])
    np.testing.assert_allclose(Standardiser(rows).transform(rows), [[-1], [1]])


@pytest.mark.parametrize("kind", [DissimilarityEmbedding, SetKernelEmbedding])
def test_huge_data_gets_a_quarter_of_the_prototypes_in_single_precision(kind, monkeypatch):
    long = planted_bags(3, sizes=(300, 400), seed=2)[0]
    exact = kind(max_instances=60).fit(BAGS, Y).set_params(max_instances=400).transform(long)
    monkeypatch.setattr(prototypes, "_HUGE_CELLS", 0)
    quick = kind(max_instances=240).fit(BAGS, Y)
    assert (quick.prototypes_.n_instances, quick.prototypes_.dtype) == (60, np.float32)
    vectors = quick.transform(long)
    np.testing.assert_allclose(vectors @ vectors.T, exact @ exact.T, rtol=0.15)
