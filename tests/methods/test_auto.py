import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, f1_score, r2_score, roc_auc_score

import miltool
from miltool.core import limits
from miltool.core.inputs import as_bags
from miltool.core.scores import best_thresholds
from miltool.embeddings import similarities
from miltool.embeddings.similarities import SetSimilarities
from miltool.learners.extra_trees import CentredTrees, ClassTrees
from miltool.methods.ensemble.auto import ridges
from miltool.methods.ensemble.auto.blending import platt_scaling
from miltool.specs.building import with_objective
from tests.synthetic import planted_bags


def test_its_comparisons_are_their_definitions():
    arrays, y, _ = planted_bags(n_bags=8, shift=1)
    [comparisons] = (comparer := SetSimilarities()).fit(as_bags(arrays), y, seed=0)()
    rows = np.vstack(arrays)
    scaled = [((bag - rows.mean(axis=0)) / rows.std(axis=0)).clip(-3, 3) for bag in arrays]
    differences = scaled[0][:, None] - comparer.prototypes[1]
    squares = (differences**2).sum(axis=2) / np.vstack(scaled).var(0).sum()
    set_kernel, matching, _, _, best, worst = comparisons
    assert set_kernel[0, 1] == pytest.approx(np.exp(-squares).mean())
    both_ways = [np.exp(-2 * squares.min(axis=axis)).mean() for axis in (0, 1)]
    assert matching[0, 1] == pytest.approx(np.mean(both_ways))
    assert best[0, 1] ** 2 == pytest.approx(squares.min(), abs=1e-5)
    assert worst[0, 1] ** 2 == pytest.approx(squares.min(axis=1).max(), abs=1e-5)


@pytest.mark.parametrize("folds", [None, np.arange(12) % 3])
def test_held_out_ridge_scores_are_those_of_refitting(folds, monkeypatch):
    monkeypatch.setattr(ridges, "_PENALTIES", np.array([0.5]))
    rng = np.random.default_rng(0)
    rows, basis = rng.normal(100, 1, size=(12, 5)), rng.normal(size=(5, 4))
    y, weights, view = rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 12), rows @ basis
    ridge = Ridge(0.5 * np.cov(view.T, aweights=weights, ddof=0).trace())
    fitted = ridges.fit_ridges(lambda: [[rows[:5]], [rows[5:]]], [basis], y, weights, folds)
    [(member, held_out)] = fitted.items()
    seen = np.arange(12) != 9 if folds is None else folds != 0
    for some, scores in [(seen, held_out), (slice(None), member.scores(rows, basis))]:
        expected = ridge.fit(view[some], y[some], weights[some]).predict(view)[9]
        assert scores[9] == pytest.approx(expected - np.average(y[some], 0, weights[some]))


def test_comparing_many_bags_twice_gives_what_keeping_the_comparisons_does(monkeypatch):
    bags, y, _ = planted_bags(n_bags=150, shift=2)
    monkeypatch.setattr(similarities, "_MAX_BAGS", 20)
    monkeypatch.setattr(similarities, "_MAX_INSTANCES", 100)
    kept = miltool.Auto().fit(bags, y).decision_function(bags)
    monkeypatch.setattr(similarities, "_MAX_CACHED_BAGS", 10)
    np.testing.assert_array_equal(miltool.Auto().fit(bags, y).decision_function(bags), kept)


def test_its_trees_predict_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    rows, new = rng.normal(size=(2, 400, 4))
    y, weights = np.sin(2 * rows[:, 0]) + rows[:, 1] * rows[:, 2], rng.uniform(0.5, 2, 400)
    ours = CentredTrees(rows, y, weights, seed=0, n_tried=3).predict(new)
    theirs = ExtraTreesRegressor(30, max_features=3, random_state=0).fit(rows, y, weights)
    assert r2_score(theirs.predict(new), ours + np.average(y, weights=weights)) > 0.9


def test_its_trees_share_out_classes_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    rows, new = rng.normal(size=(2, 400, 4))
    y, weights = (rows + rng.normal(size=(400, 4)) / 2).argmax(axis=1), rng.uniform(0.1, 3, 400)
    ours = ClassTrees(rows, np.eye(4)[y], weights, seed=0, n_tried=2, min_leaf=3)
    theirs = ExtraTreesClassifier(60, min_samples_leaf=3, random_state=0).fit(rows, y, weights)
    shares = ours.predict(new) + np.bincount(y, weights) / weights.sum()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert r2_score(theirs.predict_proba(new), shares) > 0.9


@pytest.mark.parametrize(
    "spec", ["auto", "{type: auto, tuning: {folds: 2}, random_state: {tune: [0]}}"]
)
def test_with_many_classes_it_finds_the_key_instance_of_any(spec):
    rng = np.random.default_rng(0)
    instances, y = rng.normal(size=(240, 5, 8)), np.arange(240) % 6
    instances[np.arange(240), 0, y] += 5
    model = miltool.fit((list(instances[:180]), y[:180].astype(str)), spec)
    assert model.estimator.score(list(instances[180:]), y[180:].astype(str)) > 0.9
    found = np.argmax(model.estimator.instance_scores(list(instances[180:])), axis=1)
    assert np.mean(found == 0) > 0.9
    one_of_each = [5 * np.eye(6, 8)]
    for code in range(6):
        told = model.explain(one_of_each, top=1, positive=str(code))
        assert told["item"].iloc[0] == code + 1
    bag = [instances[200]]
    asked = model.explain(bag, positive=model.predict(bag)["prediction"].item())
    np.testing.assert_allclose(asked["score"], model.explain(bag)["score"])


def test_each_objective_has_the_best_threshold_for_its_metric():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.1).astype(int)
    scores = rng.normal(1.5 * y)
    metrics = {
        "accuracy": lambda y, called: np.mean(y == called),
        "balanced_accuracy": balanced_accuracy_score,
        "f1": f1_score,
    }
    for name, metric in metrics.items():
        slope, intercept = platt_scaling(scores, y, weights := np.ones(len(y)))
        intercept -= best_thresholds(name, slope * scores[:, None] + intercept, y, weights)
        best = max(metric(y, scores > threshold) for threshold in np.arange(0, 3, 0.2))
        assert metric(y, slope * scores + intercept > 0) > best - 0.005


def test_on_noise_it_answers_the_majority_unless_told_to_balance():
    (bags, _, _), (new, _, _) = (planted_bags(n_bags=100, shift=0, seed=seed) for seed in (0, 1))
    y = np.arange(100) < 20
    plain, balanced = miltool.Auto(), with_objective(miltool.Auto(), "balanced_accuracy")
    assert plain.fit(bags, y).predict(new).mean() < 0.05
    assert balanced.fit(bags, y).predict(new).mean() > 0.25
    assert "balanced_accuracy" in balanced._remarks()[0]


def test_it_finds_a_rare_class():
    bags, y, _ = planted_bags(n_bags=200)
    rare = (y == 0) | (np.arange(200) < 12)
    new, new_y, _ = planted_bags(seed=1)
    assert miltool.Auto().fit(as_bags(bags)[rare], y[rare]).score(new, new_y) > 0.85


def test_look_alikes_in_one_group_do_not_make_it_confident():
    rng = np.random.default_rng(0)
    groups = np.arange(120) // 5
    rows = rng.normal(size=(24, 10))[groups] + rng.normal(scale=0.1, size=(120, 10))
    fooled, sober = (
        miltool.Auto().fit(miltool.Bags(rows, np.ones(120), groups=given), groups % 2)
        for given in (None, groups)
    )
    new = list(rows[:, None])
    assert sober.decision_function(new).std() < fooled.decision_function(new).std() / 3


@pytest.mark.parametrize("on_disk", [False, True])
def test_it_finds_one_shifted_tile_in_a_hundred(on_disk, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    tiles, y = rng.standard_normal((160, 200, 25), np.float32), np.arange(160) % 2
    tiles[y == 1, :2] += 0.8
    rows = tiles.reshape(-1, 25)
    if on_disk:
        monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 10_000)
        np.save(tmp_path / "tiles.npy", rows)
        rows = np.load(tmp_path / "tiles.npy", mmap_mode="r")
    bags = miltool.Bags(rows, [200] * 160)
    model = miltool.Auto().fit(bags[:100], y[:100])
    assert roc_auc_score(y[100:], model.decision_function(bags[100:])) > 0.93
    assert np.mean([one.argmax() < 2 for one in model.instance_scores(bags[101::2])]) > 0.85


def test_it_predicts_the_best_conformers_activity_and_names_it():
    rng = np.random.default_rng(0)
    conformers = rng.normal(size=(260, 6, 8))
    activities = conformers[..., :3].sum(axis=2)
    bags, y = list(conformers), 1e-9 * activities.max(axis=1)
    model = miltool.AutoRegressor().fit(bags[:200], y[:200])
    assert model.score(bags[200:], y[200:]) > 0.8
    best = np.argmax(model.instance_scores(bags[200:]), axis=1)
    assert np.mean(best == activities[200:].argmax(axis=1)) > 0.85


def test_a_sampled_model_scores_every_instance_for_any_class():
    bags, y = list(np.random.default_rng(0).normal(size=(30, 5, 3))), np.arange(30) % 3
    model = miltool.fit((bags, y), "{type: auto, max_bag_size: 2}")
    assert sorted(model.explain(bags[:1], positive=2)["item"]) == [1, 2, 3, 4, 5]
