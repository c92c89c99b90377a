"""`{"tune": [...]}` on an estimator object works as it does in a spec."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import miltool
from miltool.api.results import run_of
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=40)
NEW, _, _ = planted_bags(n_bags=20, seed=1)
TARGETS = np.array([bag[:, 0].max() for bag in BAGS])
TUNED = {"tune": [4, 0]}  # only column 0 tells


class Tallest(miltool.BagClassifier):
    def __init__(self, column: int = 4):
        self.column = column

    def _fit(self, bags, y, weights):
        self.threshold_ = bags[y == 0].instances[:, self.column].max()

    def _scores(self, bags):
        return bags.pool(np.maximum, bags.instances[:, self.column]) - self.threshold_


def test_fit_chooses_and_leaves_the_parameters_as_given(tmp_path):
    model = Tallest(TUNED).fit(BAGS, Y)
    expected = Tallest(0).fit(BAGS, Y).decision_function(NEW)
    miltool.save_model(model, tmp_path / "model")
    for one in (model, miltool.load_model(tmp_path / "model"), clone(model).fit(BAGS, Y)):
        assert (one.chosen_, one.get_params()) == ("column=0", {"column": TUNED})
        np.testing.assert_array_equal(one.decision_function(NEW), expected)
    assert "Tuning chose column=0." in repr(miltool.Model(model))
    miltool.check_method(Tallest(TUNED))


def test_each_fit_chooses_anew():
    model = Tallest(TUNED).fit(BAGS, Y)
    assert model.fit([bag[:, ::-1] for bag in BAGS], Y).chosen_ == "column=4"
    assert not hasattr(model.set_params(column=1).fit(BAGS, Y), "chosen_")


def test_a_nested_learner_is_tuned_for_a_target():
    model = miltool.BagStatisticsRegressor(Ridge(alpha={"tune": [1e6, 1]})).fit(BAGS, TARGETS)
    expected = miltool.BagStatisticsRegressor(Ridge(alpha=1)).fit(BAGS, TARGETS)
    np.testing.assert_array_equal(model.predict(NEW), expected.predict(NEW))


@pytest.mark.parametrize("y", [Y, np.arange(40) % 3])
def test_an_object_and_its_spec_give_one_table(y):
    depths = {"tune": [1, 4]}
    methods = {
        "object": miltool.BagStatistics(DecisionTreeClassifier(max_depth=depths, random_state=0)),
        "spec": {"type": "statistics", "estimator": {"type": "cart", "max_depth": depths}},
    }
    direct = clone(methods["object"]).fit(BAGS, y).predict_proba(NEW)
    np.testing.assert_array_equal(
        direct, miltool.make_method(methods["spec"]).fit(BAGS, y).predict_proba(NEW)
    )
    results = miltool.compare((BAGS, y), methods, folds=2, repeats=1, jobs=1)
    assert results.table("auc")["data"].nunique() == 1
    assert all("estimator.max_depth=" in str(cell.choices) for cell in run_of(results).run.cells)


def test_a_bad_value_is_named_before_anything_is_fitted():
    with pytest.raises(miltool.MiltoolError, match="column of Tallest cannot be 'x'"):
        Tallest({"tune": [0, "x"]}).fit(BAGS, Y)


class Lifted(miltool.BagClassifier):
    """Columns 1 to 3 tell the class, but for `blur`. `lift` moves no probability."""

    _multiclass = True

    def __init__(self, blur_and_lift=(0, 0)):
        self.blur_and_lift = blur_and_lift

    def _fit(self, bags, y, weights):
        pass

    def _scores(self, bags):
        means, (blur, lift) = bags.mean(bags.instances), self.blur_and_lift
        return means[:, 1:4] + means[:, [4]] * (lift + blur * np.arange(3))


def test_tuning_by_auc_goes_by_the_probabilities_of_three_classes():
    y = np.arange(40) % 3
    bags = [bag + 3 * np.eye(5)[1 + code] for bag, code in zip(BAGS, y, strict=True)]
    blurred, lifted = Lifted((5, -5)), Lifted((0, 99))
    tuned = miltool.make_method({"tune": [blurred, lifted], "tuning": {"metric": "auc"}})
    assert tuned.fit(bags, y).estimator_.blur_and_lift == (0, 99)
