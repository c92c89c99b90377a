import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from miltool.core.caching import cache_scope
from miltool.core.contract.transformer import BagTransformer
from miltool.core.inputs import as_bags
from miltool.methods.compose.selected import SelectedFeatures
from miltool.methods.embedded.miccllr import MICCLLR
from miltool.methods.instance.minb import MINB
from miltool.selection.mrmr import MRMR
from tests.synthetic import planted_bags


@pytest.mark.parametrize("labels", [["no", "yes"], ["inactive", "active"]])
def test_it_is_its_method_on_the_planted_features(labels):
    bags, codes, _ = planted_bags(n_features=8)
    y = np.array(labels)[codes]
    weights = np.linspace(1, 3, len(y))
    model = SelectedFeatures(MRMR(2, "fcd"), MINB()).fit(bags, y, weights)
    planted = [bag[:, :2] for bag in bags]
    plain = MINB().fit(planted, y, weights)
    np.testing.assert_array_equal(model.predict(bags), plain.predict(planted))
    np.testing.assert_allclose(model.decision_function(bags), plain.decision_function(planted))
    np.testing.assert_allclose(model.predict_proba(bags), plain.predict_proba(planted))
    np.testing.assert_allclose(model.instance_scores(bags)[1], plain.instance_scores(planted)[1])
    scores = model._feature_scores(as_bags(bags))
    np.testing.assert_allclose(scores[:, :2], plain._feature_scores(as_bags(planted)))
    assert not scores[:, 2:].any()


def test_three_classes_share_one_selection():
    rng = np.random.default_rng(0)
    y = np.arange(45) % 3
    bags = [rng.normal(size=(4, 6)) + 4 * np.eye(6)[2 * label] for label in y]
    model = SelectedFeatures(MRMR(3), MICCLLR()).fit(bags, y)
    assert sorted(model.selector_.ranking_) == [0, 2, 4]
    np.testing.assert_array_equal(model.predict(bags), y)
    model = SelectedFeatures(MRMR(3), MINB()).fit(bags, y)
    np.testing.assert_array_equal(model._feature_scores(as_bags(bags)).argmax(axis=1), 2 * y)


def test_repeating_a_bags_instances_changes_nothing():
    bags, y, _ = planted_bags()
    swollen = [np.tile(bags[0], (40, 1)), *bags[1:]]
    before, after = (SelectedFeatures(MRMR(4), MINB()).fit(X, y) for X in (bags, swollen))
    np.testing.assert_allclose(after.selector_.scores_, before.selector_.scores_)


def test_noise_stays_at_chance():
    bags, y = list(np.random.default_rng(0).normal(size=(100, 3, 2000))), np.arange(100) % 2
    assert 0.35 < cross_val_score(SelectedFeatures(MRMR(20), MINB()), bags, y).mean() < 0.62


def test_a_fold_shares_the_ranking_and_the_embedding_of_equal_selections(monkeypatch):
    from miltool.selection import discretisation

    done = []
    fit, discretise = BagTransformer.fit_for_task, discretisation.discretise
    monkeypatch.setattr(BagTransformer, "fit_for_task", lambda *a: done.append("embed") or fit(*a))
    monkeypatch.setattr(
        discretisation, "discretise", lambda *given: done.append("cut") or discretise(*given)
    )
    bags, y, _ = planted_bags()
    bags = as_bags(bags)
    with cache_scope():
        for selector in (MRMR(5), MRMR(5, "miq"), MRMR(2)):
            SelectedFeatures(selector, MICCLLR(calibrate=False)).fit(bags, y)
    assert done == ["cut", "embed", "embed"]
