import numpy as np
import pytest

import miltool
from miltool.core.contract.estimator import inner_estimator_scope
from miltool.datasets.catalogue import is_available
from miltool.experiments.folds import weka_folds
from miltool.learners.vote import combine_votes
from tests.synthetic import planted_bags


def ten_by_ten(model, name):
    data = miltool.load_dataset(name)
    bags, y = data.bags, data.codes
    folds = [fold for run in range(1, 11) for fold in weka_folds(y, 10, run)]
    with inner_estimator_scope():  # as in a run, the fits need not detect unfamiliar bags
        return 100 * np.mean([model.fit(bags[a], y[a]).score(bags[b], y[b]) for a, b in folds])


def test_the_optimal_ball_gives_the_papers_cell_on_elephant():
    assert ten_by_ten(miltool.MIOptimalBall(), "elephant") == pytest.approx(72.00)


@pytest.mark.skipif(not is_available("tiger"), reason="needs the tiger data set")
def test_miboost_with_stumps_gives_the_papers_cell_on_tiger():
    assert ten_by_ten(miltool.MIBoost(n_estimators=25), "tiger") == pytest.approx(80.25)


def test_a_majority_outvotes_a_confident_minority_and_the_mean_settles_ties():
    probas = [np.array([[1 - p, p]]) for p in (0.4, 0.4, 1.0, 0.6)]
    assert combine_votes(probas[:3], "average").argmax() == 1
    assert combine_votes(probas[:3], "majority").argmax() == 0
    assert combine_votes(probas, "majority").argmax() == 1


def test_a_vote_of_miccllrs_is_miccllr_over_a_vote():
    bags, y, _ = planted_bags(shift=1.5)
    inside = miltool.MICCLLR(miltool.Vote()).fit(bags, y).predict_proba(bags)
    np.testing.assert_allclose(miltool.BagVote().fit(bags, y).predict_proba(bags), inside)


def test_the_positive_class_can_be_named():
    bags, y, _ = planted_bags()
    labels = np.array(["zebra", "ant"])[y]
    named = miltool.MIOptimalBall().fit(bags, labels, positive="ant")
    expected = miltool.MIOptimalBall().fit(bags, y).predict(bags)
    np.testing.assert_array_equal(named.predict(bags) == "ant", expected)


def test_boosting_refuses_to_reweight_a_method_that_ignores_weights():
    bags, y, _ = planted_bags()
    with pytest.raises(miltool.MiltoolError, match="use mode: resample"):
        miltool.AdaBoostM1(miltool.MIOptimalBall(), mode="reweight").fit(bags, y)


def test_a_boosting_samples_copies_stay_on_one_side_of_inner_folds():
    # If copies were split, one nearest neighbour would be flawless on pure noise, and always win.
    rng = np.random.default_rng(0)
    bags, y = rng.normal(size=(80, 1, 5)), np.arange(80) % 2
    tuned = miltool.make_method("{type: knn, n_neighbors: {tune: [15, 5, 1]}}")
    boosted = [miltool.AdaBoostM1(tuned, 1, random_state=seed).fit(bags, y) for seed in range(6)]
    assert sum(model.estimators_[0].chosen_ == "n_neighbors=1" for model in boosted) <= 3


def test_a_constant_feature_changes_nothing_under_the_bag_mean():
    bags, y, _ = planted_bags(shift=2)
    padded = [np.c_[bag, np.full((len(bag), 9), 0.1)] for bag in bags]
    model = miltool.make_method("{type: svm, kernel: puk}")
    expected = model.fit(bags, y).decision_function(bags)
    np.testing.assert_allclose(model.fit(padded, y).decision_function(padded), expected, atol=1e-5)


def test_logistic_ignores_a_column_whose_variance_underflows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), np.arange(30) % 2
    expected = miltool.Logistic().fit(X[:, :2], y).decision_function(X[:, :2])
    X[:, 2] *= 1e-170
    np.testing.assert_allclose(miltool.Logistic().fit(X, y).decision_function(X), expected)


def test_the_svm_refuses_more_rows_than_it_can_hold():
    with pytest.raises(miltool.MiltoolError, match="linear kernel scales"):
        miltool.SVM("puk").fit(np.zeros((10_001, 1)), np.arange(10_001) % 2)
