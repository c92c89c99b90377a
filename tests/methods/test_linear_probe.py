"""The linear probe is scikit-learn's model of the means, with a penalty that is chosen honestly."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

import miltool
from miltool.core import limits
from miltool.learners.fitting import set_logistic_c
from tests.synthetic import follow_up

OUTCOMES = ["two classes", "three classes", "regression", "survival"]


def cohort(outcome, n_bags=60, n_features=6, seed=0):
    """Bags in uneven units, whose outcome follows their first two features' means."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(rng.integers(2, 9), n_features)) for _ in range(n_bags)]
    signal = np.array([2 * bag[:, :2].mean() for bag in bags]) + 0.3 * rng.normal(size=n_bags)
    y = {
        "two classes": (signal > 0.3).astype(int),
        "three classes": np.digitize(signal, [-0.2, 0.5]),
        "regression": 100 + 30 * signal,
        "survival": follow_up(2 * signal, rng),
    }[outcome]
    return [50 + bag * np.geomspace(0.1, 100, n_features) for bag in bags], y


def probe(outcome, **settings):
    task = "classification" if "classes" in outcome else outcome
    return miltool.make_method({"type": "linear_probe", **settings}, task)


def scores_of(model, bags):
    return getattr(model, "decision_function", model.predict)(bags)


@pytest.mark.parametrize("n_features", [6, 200])
@pytest.mark.parametrize("outcome", OUTCOMES[:3])
def test_it_is_scikit_learns_model_of_the_standardised_means(outcome, n_features):
    (bags, y), (new, _) = cohort(outcome, 60, n_features), cohort(outcome, 20, n_features, seed=1)
    weights = np.linspace(0.5, 1.5, len(y))
    model = probe(outcome).fit(bags, y, weights)
    means, new_means = ([bag.mean(axis=0) for bag in part] for part in (bags, new))
    scaler, alpha = StandardScaler().fit(means), model.model_.alpha
    logistic = set_logistic_c(LogisticRegression(tol=1e-10, max_iter=10_000), 1 / alpha)
    theirs, method = (logistic, "predict_proba") if "cl" in outcome else (Ridge(alpha), "predict")
    theirs.fit(scaler.transform(means), y, weights)
    expected = getattr(theirs, method)(scaler.transform(new_means))
    np.testing.assert_allclose(getattr(model, method)(new), expected, atol=1e-4)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_bags_score_is_the_mean_of_its_instances_and_the_sum_of_its_features(outcome):
    bags, y = cohort(outcome)
    settings = {"objective": "balanced_accuracy"} if "classes" in outcome else {}
    model = probe(outcome, **settings).fit(bags, y)
    scores = scores_of(model, bags).reshape(len(bags), -1)
    averaged = [instances.mean() for instances in model.instance_scores(bags)]
    np.testing.assert_allclose(averaged, scores.max(axis=1), atol=1e-9)
    terms = model.call_hook(model.combined_feature_scores, bags)
    intercepts = np.ravel(model.model_.intercept - model.decision_thresholds())
    np.testing.assert_allclose(terms.sum(axis=1) + intercepts[scores.argmax(axis=1)], averaged)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_copies_of_a_bag_in_one_group_do_not_weaken_the_penalty(outcome):
    (bags, _), (_, y) = cohort(outcome, 30, 40), cohort(outcome, 30, seed=1)
    groups = np.arange(30).repeat(4)
    copies = [bags[group] for group in groups]
    grouped = probe(outcome).fit(copies, y[groups], groups=groups)
    assert grouped.model_.alpha > 30 * probe(outcome).fit(copies, y[groups]).model_.alpha


@pytest.mark.parametrize("n_features", [5, 2000])
def test_on_noise_the_probabilities_are_about_as_good_as_the_share_of_positives(n_features):
    y, losses = np.arange(240) % 4 == 0, []
    for seed in range(8):
        bags = np.random.default_rng(seed).normal(size=(240, 1, n_features))
        proba = miltool.LinearProbe().fit(bags[:40], y[:40]).predict_proba(bags[40:])
        losses.append(log_loss(y[40:], proba))
    assert np.mean(losses) < log_loss(y, np.full(240, 0.25)) + 0.04


def test_it_finds_a_difference_that_lies_across_the_main_variation():
    rng, y = np.random.default_rng(0), np.arange(260) % 2
    means = 10 * rng.normal(size=(260, 1)) + rng.normal(size=(260, 4)) + np.outer(y, [2, -2, 0, 0])
    model = miltool.LinearProbe().fit(means[:60, None], y[:60])
    assert roc_auc_score(y[60:], model.decision_function(means[60:, None])) > 0.95


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_feature_that_was_centred_within_each_bag_has_no_effect(dtype):
    bags, y = cohort("two classes")
    for bag in bags:
        bag[:, -1] -= bag[:, -1].mean()
    model = miltool.LinearProbe().fit([bag.astype(dtype) for bag in bags], y)
    assert model.model_.coef[-1] == 0
    assert model.score(bags, y) > 0.8


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_bags_on_disk_are_streamed_to_the_same_scores(outcome, tmp_path, monkeypatch):
    bags, y = cohort(outcome)
    expected = probe(outcome).fit(bags, y)
    np.save(tmp_path / "rows.npy", np.vstack(bags))
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 100)
    on_disk = miltool.Bags(np.load(tmp_path / "rows.npy", mmap_mode="r"), list(map(len, bags)))
    model = probe(outcome).fit(on_disk, y)
    np.testing.assert_allclose(scores_of(model, on_disk), scores_of(expected, bags), atol=1e-6)
    streamed, loaded = model.instance_scores(on_disk), expected.instance_scores(bags)
    np.testing.assert_allclose(np.hstack(streamed), np.hstack(loaded), atol=1e-6)


@pytest.mark.parametrize("objective", ["balanced_accuracy", "f1"])
@pytest.mark.parametrize("outcome", OUTCOMES[:2])
def test_an_aim_calls_the_rarest_class_more_often_and_leaves_the_probabilities(outcome, objective):
    (bags, y), (new, _) = cohort(outcome, 100), cohort(outcome, 300, seed=1)
    y[:50] = 0
    plain, aimed = (probe(outcome, objective=aim).fit(bags, y) for aim in (None, objective))
    np.testing.assert_array_equal(aimed.predict_proba(new), plain.predict_proba(new))
    assert np.mean(aimed.predict(new) == 0) < np.mean(plain.predict(new) == 0) - 0.05


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_classes_of_one_bag_leave_the_others_learnable():
    (bags, y), (new, new_y) = cohort("two classes"), cohort("two classes", 300, seed=1)
    model = miltool.LinearProbe().fit(bags, np.r_[2:7, y[5:]])
    assert model.score(new, new_y) > 0.75
