"""How survival models come by their curves and risk groups. `test_every_survival` tries each."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

import miltool
from miltool import Bags, BagStatisticsSurvival
from miltool.core import limits
from miltool.core.caching import cache_scope
from miltool.core.errors import DataError, warn
from miltool.methods.compose.covariates_baseline import CovariatesAloneSurvival
from miltool.methods.compose.members import ForeignSurvival
from miltool.models.storage.files import load_model, save_model
from miltool.models.storage.training_data import holds_training_data
from tests.synthetic import follow_up

TIMES = [0.2, 0.5, 1]


def cohort(n_bags, seed=0):
    """Bags of one instance with an age, their records, and their true survival at `TIMES`."""
    rng = np.random.default_rng(seed)
    X, age = rng.normal(size=(n_bags, 2)), rng.normal(size=n_bags)
    risks = X[:, 0] + age
    bags = Bags(X, [1] * n_bags, covariates=pd.DataFrame({"age": age}))
    return bags, follow_up(risks, rng), np.exp(-np.outer(np.exp(risks - risks.mean()), TIMES))


(BAGS, Y, _), (NEW, _, TRUTH) = cohort(200), cohort(300, seed=1)
BARE = BAGS.with_covariates(None)


class First(miltool.BagSurvival):
    """Its risk is the first feature."""

    def _fit(self, bags, y, weights):
        pass

    def _scores(self, bags):
        return bags.mean(bags.instances[:, 0])


def curves(model):
    return model.predict_survival_function(NEW, TIMES)


def test_curves_with_covariates_are_near_the_true_ones():
    assert np.abs(curves(BagStatisticsSurvival().fit(BAGS, Y)) - TRUTH).mean() < 0.05


def test_step_functions_arrays_and_times_agree():
    model = First().fit(BARE, Y)
    functions, steps = model.predict_survival_function(NEW), model.unique_times_
    array = model.predict_survival_function(NEW, return_array=True)
    assert steps[-1] == model.baseline_hazard_.end == Y.time.max()
    np.testing.assert_array_equal(functions[0].x, steps)
    np.testing.assert_array_equal([function.y for function in functions], array)
    np.testing.assert_array_equal([function(TIMES) for function in functions], curves(model))
    assert functions[3](0.5) == model.predict_survival_function(NEW, 0.5)[3, 0]
    with pytest.raises(DataError, match="beyond the follow-up"):
        functions[0](steps[-1] + 1)
    with pytest.raises(NotFittedError):
        curves(clone(model))


def test_a_method_that_learns_noise_by_heart_gets_about_one_curve():
    class Nearest(BaseEstimator):
        def fit(self, X, y):
            self.points_, self.risks_ = np.vstack(X)[:, 1], -y["time"]
            return self

        def predict(self, X):
            return self.risks_[np.abs(np.vstack(X)[:, 1:] - self.points_).argmin(axis=1)]

    assert curves(ForeignSurvival(Nearest()).fit(BARE, Y)).std(axis=0).max() < 0.05


def test_the_effect_of_covariates_is_held_out_too():
    noise = np.random.default_rng(0).normal(size=(len(Y), 20))
    bags = BAGS.with_covariates(BAGS.covariates.join(pd.DataFrame(noise).add_prefix("x")))
    model = First().fit(bags, Y)
    in_sample = type(model.baseline_hazard_).fit(Y, model.predict(bags), np.ones(len(Y)))
    assert model.needs_covariates
    assert model.baseline_hazard_.slope < 0.95 * in_sample.slope


def test_folds_whose_risks_have_other_centres_and_scales_give_the_same_curves():
    class Erratic(First):
        def _fit(self, bags, y, weights):
            self.factor_ = 10 ** (y["time"].sum() % 3)

        def _scores(self, bags):
            return self.factor_ * (super()._scores(bags) + 100)

    expected = curves(First().fit(BARE, Y))
    np.testing.assert_allclose(curves(Erratic().fit(BARE, Y)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "method", [BagStatisticsSurvival(), miltool.AutoSurvival(), CovariatesAloneSurvival()], ids=repr
)
def test_a_fold_of_a_run_gets_the_same_only_on_request_and_a_file_keeps_it(method, tmp_path):
    bags, y = BAGS[:60], Y[:60]
    bags.groups = np.arange(60) // 2
    outermost = clone(method).fit(bags, y)
    with cache_scope():
        model = clone(method).fit(bags, y)
        assert model.risk_cut_ is model.baseline_hazard_ is model.unique_times_ is None
        risks = model.predict(NEW)
        model.fit_risk_cut(bags).fit_baseline_hazard(bags, y)
    save_model(model, tmp_path / "model")
    assert model.needs_covariates
    assert not holds_training_data(model, bags)
    np.testing.assert_array_equal(outermost.predict(NEW), risks)
    for other in (model, load_model(tmp_path / "model")):
        for one, two in (
            (outermost, other),
            (outermost.instances_alone(), other.instances_alone()),
        ):
            assert one.risk_cut_ == two.risk_cut_ == pytest.approx(np.median(two.predict(bags)))
            np.testing.assert_allclose(curves(one), curves(two), rtol=1e-12)


def test_covariates_and_curves_share_their_inner_folds_which_no_copy_keeps(monkeypatch):
    fits = []
    monkeypatch.setattr(First, "_fit", lambda self, bags, y, weights: fits.append(len(y)))
    First().fit(BAGS, Y)
    assert fits == [200] + [160] * 5
    with cache_scope():
        assert b"FittedFold" not in pickle.dumps(First().fit(BAGS, Y))


def test_auto_needs_no_further_fits(monkeypatch):
    monkeypatch.delattr("miltool.core.contract.inner_cv.fit_folds")
    assert miltool.AutoSurvival().fit(BARE[:40], Y[:40]).baseline_hazard_.slope > 0


def test_weights_count_and_bags_without_any_do_not():
    weights = np.where(Y.event, 3.0, 1) * (np.arange(200) >= 50)
    model, kept = First().fit(BARE, Y, weights), First().fit(BARE[50:], Y[50:], weights[50:])
    assert model.risk_cut_ == kept.risk_cut_
    np.testing.assert_allclose(curves(model), curves(kept), atol=1e-6)
    assert (curves(model) < curves(First().fit(BARE[50:], Y[50:]))).mean() > 0.9


def test_large_bags_are_streamed(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 100)
    np.save(tmp_path / "x.npy", BAGS.instances)
    on_disk = Bags(np.load(tmp_path / "x.npy", mmap_mode="r"), BAGS.sizes)
    expected = curves(BagStatisticsSurvival().fit(BARE, Y))
    np.testing.assert_allclose(curves(BagStatisticsSurvival().fit(on_disk, Y)), expected, atol=1e-6)


def test_inner_folds_keep_groups_whole_and_leave_the_check_of_leaks_alone():
    class Watchful(First):
        def _fit(self, bags, y, weights):
            assert (np.unique(bags.groups, return_counts=True)[1] == 2).all()
            warn("once")

    bags = Bags(BAGS.instances, BAGS.sizes, groups=np.arange(200) % 50)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = Watchful().fit(bags[:100], Y[:100]).fit(bags[100:], Y[100:])
    assert [str(warning.message) for warning in caught] == ["once"] * 2
    with pytest.raises(DataError, match="one group on both sides"):
        model.predict_survival_function(bags[:100])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("events", [[1, 0], [0, 0, 1]])
def test_a_single_event_gives_all_bags_one_curve(events):
    y = np.rec.fromarrays([events, np.arange(1, len(events) + 1)])
    assert First().fit(BARE[: len(y)], y).baseline_hazard_.slope == 0


def test_a_method_that_fails_on_fewer_bags_is_still_fitted():
    class Greedy(First):
        def _fit(self, bags, y, weights):
            self.last_ = bags[199]

    with pytest.warns(miltool.MiltoolWarning, match="same survival curve"):
        assert Greedy().fit(BARE, Y).baseline_hazard_.slope == 0


@pytest.mark.parametrize(
    ("risks", "n_high"),
    [([1, 2, 3, 4, 5], 2), ([0, 1, 1, 1, 1], 4), ([0, 0, 0, 0, 1], 1), ([2, 2, 2, 2, 2], 0)],
)
def test_tied_risks_are_cut_as_evenly_as_they_can_be(risks, n_high):
    bags = np.reshape(risks, (5, 1, 1))
    groups = First().fit(bags, Y[Y.event][:5]).predict_risk_group(bags)
    assert groups.tolist() == ["low"] * (5 - n_high) + ["high"] * n_high


@pytest.mark.parametrize("gamma", [0.1, {"tune": [1000, 0.1]}], ids=["plain", "tuned"])
def test_the_instances_alone_are_as_if_fitted_without_covariates(gamma):
    method = miltool.SetKernelSurvival(gamma=gamma)
    model, expected = (clone(method).fit(bags[:60], Y[:60]) for bags in (BAGS, BARE))
    alone = model.instances_alone()
    assert alone.risk_cut_ == expected.risk_cut_ != model.risk_cut_
    np.testing.assert_array_equal(curves(alone), curves(expected))
