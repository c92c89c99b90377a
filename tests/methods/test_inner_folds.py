"""Every choice that a method makes by holding bags out keeps groups whole, and is honest."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import miltool
from miltool.core.inputs import as_bags


def replicates(subjects, seed, noise=1.0):
    """Three nearly equal bags of each subject, with one noisy target."""
    rng = np.random.default_rng(seed)
    originals = rng.normal(size=(subjects, 4, 10))
    targets = 2 * originals[:, :, 0].mean(axis=1) + noise * rng.normal(size=subjects)
    rows = originals.repeat(3, axis=0).reshape(-1, 10)
    rows += 0.02 * rng.normal(size=rows.shape)
    groups = np.arange(subjects).repeat(3)
    return miltool.Bags(rows, [4] * len(groups), groups=groups), targets.repeat(3)


(BAGS, TARGET), (NEW, NEW_TARGET) = replicates(50, 0), replicates(100, 1, noise=0)


@pytest.mark.parametrize("name", ["mind", "set_kernel", "migraph"])
def test_replicates_do_not_make_the_default_ridge_overfit(name):
    model = miltool.make_method(name, "regression").fit(BAGS, TARGET)
    loose = miltool.make_method(name, "regression").fit(list(BAGS), TARGET)
    assert model.estimator_.alpha_ >= 10 * loose.estimator_.alpha_
    assert model.score(NEW, NEW_TARGET) > loose.score(NEW, NEW_TARGET)
    assert loose.fit(list(BAGS), TARGET, groups=BAGS.groups).predict(NEW) == pytest.approx(
        model.predict(NEW)
    )


@pytest.mark.parametrize("splitter", [miltool.BagFolds(3), GroupKFold(3)], ids=str)
@pytest.mark.parametrize(
    "make",
    [
        lambda cv: miltool.MInDRegressor(RidgeCV(cv=cv)),
        lambda cv: miltool.MInDRegressor(make_pipeline(StandardScaler(), RidgeCV(cv=cv))),
        lambda cv: miltool.PrimaryInstanceRegressor(RidgeCV(cv=cv), n_starts=1, max_iter=1),
        lambda cv: miltool.make_method(
            GridSearchCV(miltool.MInDRegressor(), {"max_prototypes": [9]}, cv=cv), "regression"
        ),
    ],
    ids=["a learner", "in a pipeline", "primary_instance", "a search over methods"],
)
def test_a_splitter_of_groups_gets_them_wherever_it_stands(make, splitter):
    fitted = make(splitter).fit(BAGS, TARGET).estimator_
    folds = (fitted[-1] if hasattr(fitted, "steps") else fitted).cv
    assert len(folds) == 3
    for train, test in folds:
        assert not {*BAGS.groups[train]} & {*BAGS.groups[test]}


def test_a_users_splitter_that_cuts_groups_is_pointed_out():
    with pytest.warns(miltool.MiltoolWarning, match="RidgeCV can split.*BagFolds"):
        miltool.MInDRegressor(RidgeCV()).fit(BAGS, TARGET)


def test_it_gets_them_inside_a_transformed_target_too():
    learner = TransformedTargetRegressor(RidgeCV(cv=miltool.BagFolds(3)))
    folds = miltool.MInDRegressor(learner).fit(BAGS, TARGET).estimator_.regressor_.cv
    assert [{*BAGS.groups[train]} & {*BAGS.groups[test]} for train, test in folds] == [set()] * 3


@pytest.mark.parametrize(
    "learner",
    [
        GradientBoostingRegressor(n_estimators=2, n_iter_no_change=1),
        BaggingRegressor(RidgeCV(cv=miltool.BagFolds(3)), 2),
    ],
    ids=["early stopping", "folds of a resample"],
)
def test_folds_that_the_groups_cannot_reach_are_pointed_out(learner):
    with pytest.warns(miltool.MiltoolWarning, match=r"can split a bag or a group.*overfit\.$"):
        miltool.BagStatisticsRegressor(learner).fit(BAGS, TARGET)


def test_weights_and_groups_arrive_under_metadata_routing():
    weights = np.linspace(1, 2, len(BAGS))
    pipeline = make_pipeline(StandardScaler(), RidgeCV(cv=miltool.BagFolds(3)))
    for model in (miltool.MInDRegressor(), miltool.MInDRegressor(pipeline)):
        expected = model.fit(BAGS, TARGET, weights).predict(BAGS)
        with config_context(enable_metadata_routing=True):
            np.testing.assert_array_equal(model.fit(BAGS, TARGET, weights).predict(BAGS), expected)


class ByHeart(miltool.BagClassifier):
    """Sure and right about a copy of a training bag, and knows nothing of any other."""

    def _fit(self, bags, y, weights):
        self.known_, self.y_ = bags.mean(bags.instances), y

    def _scores(self, bags):
        distances = np.abs(bags.mean(bags.instances)[:, None] - self.known_).max(axis=2)
        return (2.0 * self.y_[distances.argmin(axis=1)] - 1) * (distances.min(axis=1) < 0.1)


@pytest.mark.parametrize("bags", [BAGS, as_bags(list(BAGS[::3]))], ids=["groups", "no groups"])
def test_calibration_learns_nothing_from_what_was_fitted_on(bags):
    y = np.arange(50).repeat(len(bags) // 50) % 2
    model = miltool.make_method("{type: minb, calibrate: true}").set_params(estimator=ByHeart())
    assert np.abs(model.fit(bags, y).predict_proba(bags) - 0.5).max() < 0.25


@pytest.mark.parametrize("metric", ["r2", "spearman"])
def test_tuning_pools_the_metrics_that_tables_pool(metric, monkeypatch):
    entry, sizes = miltool.core.metrics.METRICS[metric], []
    monkeypatch.setitem(vars(entry), "function", lambda y, *_: sizes.append(len(y)) or 0)
    spec = {"type": "ridge", "alpha": {"tune": [1, 2]}, "tuning": {"metric": metric}}
    miltool.make_method(spec, "regression").fit(BAGS, TARGET)
    assert sizes == [len(BAGS)] * 2
