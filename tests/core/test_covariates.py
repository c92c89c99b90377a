"""Covariates beside any method's score."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import check_grad
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score, recall_score, roc_auc_score

import miltool
from miltool import Bags, MiltoolError, make_method
from miltool.core.tasks import CLASSIFICATION, REGRESSION
from miltool.methods.compose.calibration import Calibrated
from miltool.methods.compose.covariates_baseline import CovariatesAlone, CovariatesAloneRegressor
from miltool.methods.compose.cutoff import Cutoff


def cohort(n, seed):
    """Bags, whether each has a key instance, and its age. The other covariates are noise."""
    rng = np.random.default_rng(seed)
    instances, has_key = rng.normal(size=(n, 6, 4)), rng.random(n) < 0.6
    instances[has_key, 0, :2] += 4
    age = rng.normal(60, 10, n)
    table = {"age": np.where(rng.random(n) < 0.05, np.nan, age), "dose": rng.normal(size=n)}
    table["site"] = rng.choice(["A", "B", "C", None], n)
    bags = Bags(instances.reshape(-1, 4), [6] * n, covariates=pd.DataFrame(table))
    return bags, has_key, age


(TRAIN, KEY, AGE), (TEST, TEST_KEY, TEST_AGE) = cohort(150, 0), cohort(400, 1)
BARE = Bags(TRAIN.instances, TRAIN.sizes)
BOTH, TEST_BOTH = KEY & (AGE > 55), TEST_KEY & (TEST_AGE > 55)


def auc(method, bags, y=BOTH, truth=TEST_BOTH):
    return roc_auc_score(truth, method.fit(bags, y).decision_function(TEST))


@pytest.fixture(scope="module")
def auc_of_covariates():
    return auc(CovariatesAlone(), TRAIN)


@pytest.mark.parametrize(
    "spec", ["auto", "milr", "{type: miccllr, select: {k: 2}}", "{type: minb, calibrate: true}"]
)
def test_both_beat_either_alone(spec, auc_of_covariates):
    alone = max(auc(make_method(spec), BARE), auc_of_covariates)
    assert auc(make_method(spec), TRAIN) > alone + 0.04


@pytest.mark.parametrize("seed", range(3))
def test_useless_covariates_cost_auto_at_most_a_point(seed):
    noisy = KEY ^ (np.random.default_rng(seed).random(len(KEY)) < 0.15)
    with_them, without = (auc(miltool.Auto(), one, noisy, TEST_KEY) for one in (TRAIN, BARE))
    assert with_them > without - 0.01


def test_the_instances_are_scored_as_without_covariates():
    joined, bare = (make_method("milr").fit(one, BOTH) for one in (TRAIN, BARE))
    assert joined.n_features_in_ == 4
    np.testing.assert_array_equal(joined.instance_scores(TEST), bare.instance_scores(TEST))
    with pytest.raises(MiltoolError, match="needs the covariates 'age', 'dose', 'site'"):
        joined.predict(BARE)


@pytest.mark.parametrize("spec", ["auto", "minb"])
def test_three_classes(spec):
    model = make_method(spec).fit(TRAIN, KEY * (1 + (AGE > 60)))
    assert model.score(TEST, TEST_KEY * (1 + (TEST_AGE > 60))) > 0.8
    np.testing.assert_array_equal(model.predict_proba(TEST).argmax(axis=1), model.predict(TEST))


def test_a_target():
    model = miltool.AutoRegressor().fit(TRAIN, 1e6 + 20 * KEY + AGE)
    assert r2_score(1e6 + 20 * TEST_KEY + TEST_AGE, model.predict(TEST)) > 0.85


def test_thresholds_are_set_on_the_joined_score():
    model = make_method("{type: minb, cutoff: {sensitivity: 0.97}}").fit(TRAIN, BOTH)
    assert recall_score(TEST_BOTH, model.predict(TEST)) > 0.93
    assert roc_auc_score(TEST_BOTH, model.decision_function(TEST)) > 0.9
    noise = np.random.default_rng(0).normal(0, 12, len(TEST))
    rare, truth = AGE + noise[: len(AGE)] > 74, TEST_AGE + noise > 74
    specs = (
        {"type": "auto", "objective": aim, "max_bag_size": 9}
        for aim in ("balanced_accuracy", "accuracy")
    )
    said = (make_method(spec).fit(TRAIN, rare).predict(TEST) for spec in specs)
    even, usual = (balanced_accuracy_score(truth, one) for one in said)
    assert even > usual


def test_the_covariates_alone_are_a_regression():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 2)) * [10, 0.1] + 50
    line = (rows - 50) @ [0.1, -10]
    bags = Bags(np.zeros((3000, 1)), np.ones(3000), covariates=rows)
    y, target = line + rng.logistic(size=3000) > 0, line + rng.normal(size=3000)
    expected = LogisticRegression(C=1e9, tol=1e-8).fit(rows - 50, y).predict_proba(rows - 50)
    assert np.abs(CovariatesAlone().fit(bags, y).predict_proba(bags) - expected).mean() < 0.02
    expected = LinearRegression().fit(rows, target).predict(rows)
    assert (
        np.abs(CovariatesAloneRegressor().fit(bags, target).predict(bags) - expected).mean() < 0.05
    )


@pytest.mark.parametrize(
    ("task", "width"), [(CLASSIFICATION, 1), (CLASSIFICATION, 3), (REGRESSION, 1)]
)
def test_a_tasks_loss_has_its_slope(task, width):
    rng = np.random.default_rng(0)
    y, shares = np.arange(6) % max(width, 2), rng.dirichlet(np.ones(6))

    def loss(flat):
        return task.loss(y, flat.reshape(6, width), shares)

    def slope(flat):
        return (shares[:, None] * loss(flat)[1]).ravel()

    assert check_grad(lambda flat: loss(flat)[0], slope, rng.normal(size=6 * width)) < 1e-5


def assert_same_answers(model, expected):
    bags = TEST[:20].with_covariates(None)
    for name in ("predict", "predict_proba", "decision_function", "instance_scores"):
        if hasattr(expected, name):
            np.testing.assert_array_equal(getattr(model, name)(bags), getattr(expected, name)(bags))


@pytest.mark.parametrize(
    ("task", "y"),
    [
        ("classification", np.where(BOTH, "active", "inactive")),  # the positive class sorts first
        ("classification", KEY + (AGE > 60).astype(int)),
        ("regression", 10 * KEY + AGE),
    ],
)
def test_the_instances_alone_answer_as_a_fit_without_covariates_does(task, y):
    model, expected = (make_method("statistics", task).fit(bags, y) for bags in (TRAIN, BARE))
    assert_same_answers(model.instances_alone(), expected)
    assert model.needs_covariates
    assert expected.instances_alone() is expected


@pytest.mark.parametrize(
    "wrapped",
    [Calibrated(miltool.MINB(), 2), Cutoff(Calibrated(miltool.MINB(), 2), 0.9, folds=2)],
    ids=["calibrated", "cut"],
)
def test_the_instances_alone_are_not_adjusted_as_scores_with_covariates_were(wrapped):
    y = np.where(BOTH, "active", "inactive")
    model = clone(wrapped).fit(TRAIN, y)
    assert_same_answers(model.instances_alone(), miltool.MINB().fit(BARE, y))
    assert model.needs_covariates
