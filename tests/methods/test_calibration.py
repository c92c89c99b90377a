"""With nothing set, thresholds and probabilities are sound; an aim moves only the threshold."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, recall_score

import miltool
from miltool import Bags, MiltoolError, make_method
from miltool.specs.building import with_objective
from tests.extras import runnable

SELF_CALIBRATING = ["mind", "set_kernel", "statistics", "miccllr", "miwrapper", "milr", "network"]


def cohort(n, share, seed, rise=2.5):
    """Each positive bag has two key instances among eight, and is a little older."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < share * n).astype(int)
    instances = rng.normal(size=(n, 8, 6))
    instances[y == 1, :2, :2] += rise
    return Bags(instances.reshape(-1, 6), [8] * n), y, pd.DataFrame({"age": rng.normal(1.2 * y)})


def with_ages(bags, ages):
    return Bags(bags.instances, bags.sizes, covariates=ages)


@pytest.mark.parametrize("share", [0.1, 0.3])
@pytest.mark.parametrize("name", runnable(SELF_CALIBRATING))
def test_a_default_method_calls_a_rare_class_and_is_seldom_sure_and_wrong(name, share):
    (bags, y, _), (new, y_true, _) = cohort(120, share, 0), cohort(600, share, 1)
    model = make_method(name).fit(bags, y)
    proba, predicted = model.predict_proba(new), model.predict(new)
    assert abs(proba[:, 1].mean() - share) < 0.05
    assert recall_score(y_true, predicted) > 0.3
    is_sure = proba.max(axis=1) > 0.99
    assert np.sum(is_sure & (predicted != y_true)) <= 0.03 * is_sure.sum()
    if name != "network":  # six more fits of which are for the benchmark
        reference = make_method({"type": name, "calibrate": True}).fit(bags, y)
        assert model.score(new, y_true) > reference.score(new, y_true) - 0.02


@pytest.mark.parametrize("spec", ["mind", "miccllr", "{type: miccllr, select: {k: 10}}"])
def test_on_noise_the_probabilities_stay_near_the_share_of_positives(spec):
    rng, y = np.random.default_rng(0), np.arange(260) % 3 == 0
    bags = list(rng.normal(size=(260, 2, 300)))
    proba = make_method(spec).fit(bags[:60], y[:60]).predict_proba(bags[60:])
    assert brier_score_loss(y[60:], proba[:, 1]) < 0.28


@pytest.mark.parametrize(("name", "learner"), [("miccllr", "svm"), ("miwrapper", "c45")])
def test_a_named_learner_stays_as_published_and_calibration_keeps_the_order(name, learner):
    (bags, y, _), (new, _, _) = cohort(60, 0.3, 0), cohort(50, 0.3, 1)
    named = make_method({"type": name, "estimator": learner})
    published = with_objective(named, "balanced_accuracy").fit(bags, y).decision_function(new)
    raw = make_method({"type": name, "calibrate": False}).fit(bags, y).decision_function(new)
    default = make_method(name).fit(bags, y).decision_function(new)
    np.testing.assert_array_equal(published, raw)
    assert not np.allclose(default, raw)
    assert (np.diff(default[np.argsort(raw)]) >= 0).all()


@pytest.mark.parametrize("has_ages", [False, True])
@pytest.mark.parametrize("spec", ["auto", "milr", "{type: milr, select: {k: 3}}"])
def test_an_aim_moves_the_threshold_and_never_the_probabilities(spec, has_ages):
    (bags, y, ages), (new, _, new_ages) = cohort(60, 0.2, 0, 1), cohort(200, 0.2, 1, 1)
    bags, new = (with_ages(bags, ages), with_ages(new, new_ages)) if has_ages else (bags, new)
    plain = make_method(spec).fit(bags, y)
    aimed = with_objective(make_method(spec), "balanced_accuracy").fit(bags, y)
    assert aimed.predict(new).mean() > plain.predict(new).mean() + 0.1
    np.testing.assert_allclose(aimed.predict_proba(new), plain.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("name", ["auto", "mind", "miccllr"])
def test_among_three_classes_an_aim_leaves_the_probabilities_too(name):
    bags, y, _ = cohort(60, 0.25, 0, 1)
    y[np.flatnonzero(y == 0)[:8]] = 2
    plain = make_method(name).fit(bags, y)
    aimed = make_method({"type": name, "objective": "balanced_accuracy"}).fit(bags, y)
    np.testing.assert_allclose(aimed.predict_proba(bags), plain.predict_proba(bags), atol=1e-9)
    assert np.mean(aimed.predict(bags) == 0) < np.mean(plain.predict(bags) == 0)


def test_calibration_keeps_the_aim():
    bags, y, _ = cohort(30, 0.2, 0, 1)
    plain = make_method("{type: auto, calibrate: true}")
    aimed = with_objective(plain, "balanced_accuracy").fit(bags, y)
    np.testing.assert_allclose(aimed.predict_proba(bags), plain.fit(bags, y).predict_proba(bags))
    assert (aimed.decision_function(bags) > plain.decision_function(bags) + 1).all()


def test_covariates_keep_a_balanced_learners_sensitivity():
    (bags, y, ages), (new, y_true, new_ages) = cohort(300, 0.1, 0, 1), cohort(2000, 0.1, 1, 1)
    spec = "{type: statistics, estimator: {type: logistic_l2, class_weight: balanced}}"
    alone = recall_score(y_true, make_method(spec).fit(bags, y).predict(new))
    joined, new = make_method(spec).fit(with_ages(bags, ages), y), with_ages(new, new_ages)
    assert recall_score(y_true, joined.predict(new)) > alone > 0.4
    assert abs(joined.predict_proba(new)[:, 1].mean() - 0.1) < 0.03


@pytest.mark.parametrize("spec", ["milr", "{type: milr, cutoff: {sensitivity: 0.8}}"])
def test_covariates_without_weight_are_not_needed(spec):
    bags, y, ages = cohort(60, 0.5, 0, 4)
    aged = with_ages(bags, ages.sample(frac=1, random_state=0))
    model = make_method(spec).fit(aged, y)
    np.testing.assert_array_equal(model.predict_proba(bags), model.predict_proba(aged))


def test_a_cutoff_holds_where_the_inner_folds_curves_differ():
    recalls = []
    for seed in range(8):
        (bags, y, _), (new, y_true, _) = cohort(80, 0.3, seed, 0.3), cohort(300, 0.3, 99, 0.3)
        model = make_method("{type: milr, cutoff: {sensitivity: 0.8}}").fit(bags, y)
        recalls.append(recall_score(y_true, model.predict(new)))
    assert np.mean(recalls) > 0.75
    assert np.std(recalls) < 0.2


def test_an_objective_is_refused_where_it_could_not_be_followed():
    with pytest.raises(MiltoolError, match="drop `calibrate`"):
        make_method("{type: mind, objective: f1, calibrate: false}")
    with pytest.raises(MiltoolError, match="drop `calibrate`"):
        miltool.MILR(calibrate=False, objective="f1").fit(*cohort(20, 0.5, 0)[:2])


@pytest.mark.parametrize("name", ["miccllr", "miwrapper", "milr", "statistics"])
def test_one_of_three_classes_may_be_too_rare_to_hold_out(name):
    bags, y, _ = cohort(30, 0.5, 0)
    y[np.flatnonzero(y == 1)[:2]] = 2
    assert make_method(name).fit(bags, y).score(bags, y) > 0.7


def test_on_noise_a_majority_of_one_bag_does_not_decide():
    called = []
    for seed in range(12):
        bags, y, _ = cohort(140, 0.5, seed, rise=0)
        train = np.r_[np.flatnonzero(y == 0)[:20], np.flatnonzero(y == 1)[:19]]
        called.append(make_method("milr").fit(bags[train], y[train]).predict(bags).mean())
    assert np.mean(called) > 0.35


@pytest.mark.parametrize("name", ["milr", "statistics"])
def test_a_rare_class_with_one_key_among_many_instances_is_called(name):
    rng, y = np.random.default_rng(0), np.arange(500) % 10 == 0
    bags = rng.normal(size=(500, 40, 20))
    bags[y, 0, :3] += 3.5
    model = make_method(name).fit(list(bags[:200]), y[:200])
    assert recall_score(y[200:], model.predict(list(bags[200:]))) > 0.6


def test_a_vote_keeps_its_members_aim():
    (bags, y, _), (new, _, _) = cohort(100, 0.1, 0, 1), cohort(300, 0.1, 1, 1)
    plain = make_method("{type: vote, estimators: [milr, mind]}")
    aimed = with_objective(plain, "balanced_accuracy").fit(bags, y)
    assert aimed.predict(new).mean() > plain.fit(bags, y).predict(new).mean() + 0.15
    np.testing.assert_allclose(aimed.predict_proba(new), plain.predict_proba(new))


def test_selecting_every_feature_moves_no_cutoff():
    bags, y, _ = cohort(60, 0.2, 0, 1)
    spec = {"type": "vote", "estimators": ["miwrapper", "milr"], "cutoff": {"specificity": 0.8}}
    plain, selected = (make_method(spec | more).fit(bags, y) for more in ({}, {"select": {"k": 6}}))
    assert selected.threshold_ == pytest.approx(plain.threshold_)


def test_a_subclass_without_the_parameter_is_fitted_once():
    class Counting(miltool.MILR):
        def __init__(self, ridge=1.0):
            super().__init__(ridge=ridge)

        def _fit(self, bags, y, weights):
            fits.append(len(bags))
            super()._fit(bags, y, weights)

    fits = []
    Counting().fit(*cohort(8, 0.5, 0)[:2])
    assert fits == [8]


def test_mind_calibrates_with_one_prototype():
    bags, y, _ = cohort(20, 0.5, 0)
    assert np.ptp(miltool.MInD(max_prototypes=1).fit(bags, y).decision_function(bags)) > 0


def test_feature_scores_behind_a_selection_of_small_features_are_those_of_any_unit():
    bags, y, _ = cohort(30, 0.5, 0)
    scores = []
    for some in (bags, bags.with_instances(bags.instances * [1e-3, 1e-3, 1, 1, 1, 1])):
        model = make_method("{type: miccllr, select: {k: 1}, calibrate: false}").fit(some, y)
        scores.append(model.call_hook(model.combined_feature_scores, some))
    np.testing.assert_allclose(*scores, atol=0.1)


def test_miwrappers_probabilities_survive_inner_folds_of_uneven_classes():
    rng, y = np.random.default_rng(0), np.arange(81) % 2
    bags = rng.normal(size=(81, 300, 3))
    bags[y == 1, :4, :2] += 4
    proba = miltool.MIWrapper().fit(bags[:21], y[:21]).predict_proba(bags[21:])[:, 1]
    assert proba[y[21:] == 1].mean() - proba[y[21:] == 0].mean() > 0.5
