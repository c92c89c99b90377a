from collections import Counter

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from miltool.core.caching import cache_scope
from miltool.selection import discretisation, mrmr
from miltool.selection.dependence import MutualInformation
from miltool.selection.learner import SelectedLearner
from miltool.selection.mrmr import MRMR
from miltool.selection.wrappers import WrapperSearch


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    return rng.normal(size=(60, 12)) + y[:, None] * rng.random(12), y


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            counts[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    count(mrmr, "check_array")
    count(discretisation, "discretise")
    count(MutualInformation, "redundancy")
    count(WrapperSearch, "_cv_score")
    return counts


@parametrize_with_checks([SelectedLearner(MRMR(2), LogisticRegression())])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_weights_reach_both_steps(data):
    X, y = data
    weights = np.random.default_rng(0).exponential(size=60) ** 3
    model = SelectedLearner(MRMR(3), LogisticRegression()).fit(X, y, weights)
    kept = MRMR(3).fit(X, y, weights).transform(X)
    assert not np.array_equal(kept, MRMR(3).fit_transform(X, y))
    expected = LogisticRegression().fit(kept, y, weights).decision_function(kept)
    np.testing.assert_allclose(model.decision_function(X), expected)


def test_it_offers_what_its_learner_offers():
    assert not hasattr(SelectedLearner(MRMR(), SVC()), "predict_proba")
    assert not hasattr(SelectedLearner(MRMR(), GaussianNB()), "decision_function")


@pytest.mark.parametrize("criterion", ["mid", "fcq"])
def test_noise_stays_at_chance_unless_selection_sees_the_test_folds(criterion):
    X, y = np.random.default_rng(0).normal(size=(100, 3000)), np.arange(100) % 2
    honest = cross_val_score(SelectedLearner(MRMR(20, criterion), GaussianNB()), X, y)
    leaky = cross_val_score(GaussianNB(), MRMR(20, criterion).fit_transform(X, y), y)
    assert 0.35 < honest.mean() < 0.62 < leaky.mean()


def test_a_sweep_checks_discretises_and_ranks_once(data, calls):
    X, y = data
    with cache_scope():
        swept = [SelectedLearner(MRMR(k), GaussianNB()).fit(X, y) for k in (2, 8, 5)]
        predictions = [model.predict_proba(X) for model in swept]
    assert calls == {"check_array": 1, "discretise": 1, "redundancy": 7}
    for k, found in zip((2, 8, 5), predictions, strict=True):
        alone = SelectedLearner(MRMR(k), GaussianNB()).fit(X, y)
        np.testing.assert_array_equal(found, alone.predict_proba(X))


@pytest.mark.parametrize("wrapper", ["forward", "backward"])
def test_a_sweep_runs_the_wrapper_once(data, calls, wrapper):
    with cache_scope():
        for k in (2, 3, 1):
            assert len(MRMR(k, wrapper=wrapper, pool=4).fit(*data).ranking_) == k
    assert calls["_cv_score"] == 4 + 3 + 2


def test_selectors_that_differ_do_not_share(data):
    X, y = data
    wrapped = {"wrapper": "forward", "pool": 4}
    fits = [
        ({}, y, None),
        ({}, np.arange(60) // 30, None),
        ({}, y, np.arange(60) + 1),
        ({"criterion": "miq"}, y, None),
        ({"criterion": "fcd"}, y, None),
        ({"threshold": 0.5}, y, None),
        ({"discretisation": "quantile"}, y, None),
        ({"discretisation": "quantile", "bins": 3}, y, None),
        (wrapped, y, None),
        (wrapped | {"pool": 6}, y, None),
        (wrapped | {"estimator": GaussianNB(priors=[0.02, 0.98])}, y, None),
    ]

    def scores():
        return [MRMR(2, **options).fit(X, *rest).scores_.tolist() for options, *rest in fits]

    with cache_scope():
        together = scores()
    assert together == scores()
