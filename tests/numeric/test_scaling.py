import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from miltool import MILES, MiGraph, SetKernel
from miltool.numeric.scaling import distance_scaler


def posts(seed):
    """Short posts of a word or two; a positive bag has one long post, mostly on a topic."""
    rng, y = np.random.default_rng(seed), np.arange(60) % 2
    bags = [(rng.random((12, 150)) < 0.01) * rng.exponential(0.02, (12, 150)) for _ in y]
    for bag in bags[1::2]:
        bag[0, rng.choice(100, 10)] = rng.exponential(0.3, 10)
    return bags, y


@pytest.mark.parametrize("kind", [SetKernel, MILES, MiGraph])
def test_gaussian_kernels_learn_from_sparse_counts(kind):
    bags, y = posts(seed=1)
    assert roc_auc_score(y, kind().fit(*posts(seed=0)).decision_function(bags)) > 0.95


def test_dense_data_is_standardised_even_with_many_rare_columns():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < np.repeat([1, 0.05], [10, 30]))
    expected = StandardScaler().fit_transform(rows)
    np.testing.assert_allclose(distance_scaler(rows).transform(rows), expected)


def test_sparse_columns_keep_their_proportions_and_a_dense_one_is_standardised():
    rows = np.vstack(posts(seed=0)[0])
    rows[:, 0] = np.linspace(1000, 5000, len(rows))
    scaler = distance_scaler(rows)
    variances = scaler.transform(rows).var(axis=0)
    assert variances[0] == pytest.approx(1)
    assert variances.sum() == pytest.approx(np.ptp(rows, axis=0).astype(bool).sum())
    blank, post = scaler.transform(np.array([np.zeros(150), np.arange(150.0)]))[:, 1:3]
    assert (post - blank)[1] == pytest.approx(2 * (post - blank)[0])
