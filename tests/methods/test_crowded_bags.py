"""The shortcuts for very many instances in large bags give what the long way gives."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import miltool
from miltool.numeric import prototypes


def donors(n_bags, seed):
    """Bags of 600 to 700 cells, of which a tenth are raised in the positive ones."""
    rng, y = np.random.default_rng(seed), np.arange(n_bags) % 2
    bags = [rng.normal(rng.normal(0, 0.1, 4), size=(rng.integers(600, 700), 4)) for _ in y]
    for bag in bags[1::2]:
        bag[rng.random(len(bag)) < 0.1, :2] += 2
    return bags, y


(BAGS, Y), (NEW, NEW_Y) = donors(12, 0), donors(10, 1)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("auto", 1e-3), ("mind", 1e-3), ("set_kernel", 0.05)],
)
def test_crowded_bags_get_nearly_the_same_scores(name, tolerance, monkeypatch, tmp_path):
    expected = miltool.make_method(name).fit(BAGS, Y).decision_function(NEW)
    monkeypatch.setattr(prototypes, "_CROWDED_INSTANCES", 0)
    miltool.save_model(miltool.make_method(name).fit(BAGS, Y), tmp_path / "model")
    scores = miltool.load_model(tmp_path / "model").decision_function(NEW)
    assert 0 < np.abs(scores - expected).max() < tolerance
    assert roc_auc_score(NEW_Y, scores) == roc_auc_score(NEW_Y, expected)


def test_small_bags_are_never_crowded(monkeypatch):
    monkeypatch.setattr(prototypes, "_CROWDED_INSTANCES", 0)
    assert miltool.MInD().fit([bag[:500] for bag in BAGS], Y).embedding_.prototypes_.dtype == float


def test_removal_is_still_the_fall_in_the_set_kernels_score(monkeypatch):
    monkeypatch.setattr(prototypes, "_CROWDED_INSTANCES", 0)
    model = miltool.SetKernel(calibrate=False).fit(BAGS, Y)
    [scores] = model.instance_scores(NEW[1:2], by="removal")
    monkeypatch.setattr(prototypes, "_CROWDED_INSTANCES", 10**9)
    [expected] = model.fit(BAGS, Y).instance_scores(NEW[1:2], by="removal")
    np.testing.assert_allclose(scores, expected, atol=0.05 * expected.std())


def test_miwrapper_is_calibrated_on_three_folds_that_keep_groups_whole(monkeypatch):
    monkeypatch.setattr(prototypes, "_CROWDED_INSTANCES", 0)
    used, fit = [], miltool.MIWrapper._fit_with_counts

    def spy(model, bags, y, weights, counts):
        used.append(counts)
        fit(model, bags, y, weights, counts)

    monkeypatch.setattr(miltool.MIWrapper, "_fit_with_counts", spy)
    miltool.MIWrapper().fit(BAGS, Y, groups=np.arange(12) // 2)
    _, *folds = used
    assert len(folds) == 3
    assert (np.sum(folds, axis=0) == 2).all()  # each bag is left out once
    assert all((counts[::2] == counts[1::2]).all() for counts in folds)
