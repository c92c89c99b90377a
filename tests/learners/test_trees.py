"""The shortcuts of the tree learners, against the definitions worked out row by row."""

import itertools

import numpy as np
import pytest
from scipy.special import entr

from miltool import C45, SVM, ADTree, Logistic, Stump
from miltool.core.sorting import sort_columns
from miltool.learners import split_search
from miltool.learners.extra_trees import CentredTrees
from tests.oracle import needs_weka, weka_proba


def awkward_rows(seed, n=300):
    """Continuous, whole-number, mostly zero and constant columns, and one of near equals."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    X = rng.normal(size=(n, 5)) + 0.7 * y[:, None]
    near = X[:, 3].round() * 1e-4 + rng.integers(5, size=n) * 7e-7
    X = np.c_[X[:, 0], (2 * X[:, 1]).round(), X[:, 2] * (X[:, 4] > 1), np.ones(n), near]
    return X, y, rng.lognormal(0, 1, n)


def test_sorted_columns_give_back_the_rows():
    X = np.tile(awkward_rows(0, 9000)[0], 4)  # more than one block of columns
    columns = sort_columns(X)
    np.testing.assert_array_equal(columns.values[columns.ranks], X[:, X.std(axis=0) > 0])
    for k, values in enumerate(np.split(columns.values, columns.starts[1:-1])):
        np.testing.assert_array_equal(values, np.unique(X[:, columns.features[k]]))
        assert columns.min_steps[k] == np.diff(values).min()


@pytest.mark.parametrize("spread", [0, 1, 8])
@pytest.mark.parametrize("seed", range(4))
def test_the_stump_has_the_least_entropy_however_uneven_the_weights(seed, spread):
    X, y, weights = awkward_rows(seed)
    weights = weights**spread / (weights**spread).sum()

    def entropy(left):
        cells = np.bincount(2 * left + y, weights, minlength=4).reshape(2, 2)
        return entr(cells).sum() - entr(cells.sum(axis=1)).sum()

    least = min(entropy(column <= value) for column in X.T for value in np.unique(column))
    stump = Stump().fit(X, y, weights)
    assert entropy(X[:, stump.feature_] <= stump.threshold_) == pytest.approx(least, abs=1e-10)


@needs_weka
def test_deep_trees_on_awkward_columns_are_wekas():
    sets = [awkward_rows(seed, 600) for seed in range(6)]
    answers = weka_proba([("trees.J48", X, y, weights, X) for X, y, weights in sets])
    for (X, y, weights), wekas in zip(sets, answers, strict=True):
        np.testing.assert_allclose(C45().fit(X, y, weights).predict_proba(X), wekas, atol=1e-9)


@pytest.mark.parametrize("learner", [C45(), Stump(), ADTree(), Logistic(), SVM()])
def test_renaming_three_classes_changes_no_prediction(learner):
    """Two of the classes cannot be told apart, so their scores tie."""
    X, y = np.repeat([0.0, 0, 1], 6)[:, None], np.repeat([0, 1, 2], 6)
    verdicts = set()
    for names in map(np.array, itertools.permutations("abc")):
        predicted = learner.fit(X, names[y]).predict(X)
        assert (learner.classes_[learner.predict_proba(X).argmax(axis=1)] == predicted).all()
        verdicts.add(tuple(names.tolist().index(name) for name in predicted))
    assert len(verdicts) == 1


def test_no_cut_gains_more_than_its_bound_which_is_tight_near_chance():
    def entropy(a, b):
        return (entr(a) + entr(b) - entr(a + b)) / np.log(2)

    rng = np.random.default_rng(0)
    for spread in np.geomspace(0.01, 3, 2000):
        left0, left1, right0, right1 = rng.lognormal(0, spread, 4)
        total0, total1 = left0 + right0, left1 + right1
        gain = entropy(total0, total1) - entropy(left0, left1) - entropy(right0, right1)
        gain, bound = gain / (total0 + total1), split_search._max_gain(left0, left1, total0, total1)
        assert gain - 1e-12 < bound < (1.1 * gain + 1e-12 if spread < 0.1 else np.inf)


@pytest.mark.parametrize("step", [1e-8, 4e-6], ids=["hundreds are close", "two are close"])
def test_c45_cuts_only_between_values_that_are_far_enough_apart(step):
    x = np.r_[step * np.arange(900), 1 + step * np.arange(300)]
    tree = C45().fit(x[:, None], np.arange(1200) >= 600)
    assert tree.threshold_[0] == pytest.approx(x[899], abs=1e-6)
    assert len(tree.child_) == 3


@pytest.mark.parametrize("column", [0, 1], ids=["feature", "child"])
@pytest.mark.parametrize("index", [-5, 10**9, np.nan])
def test_an_extra_tree_stops_at_an_index_that_is_out_of_range(column, index):
    X, y, weights = awkward_rows(0)
    forest = CentredTrees(X, 1.0 * y, weights, seed=0, n_tried=2)
    roots = np.r_[0, forest.ends[:-1]]
    forest.nodes[roots, column] = index
    assert np.ptp(forest.predict(X)) == 0
