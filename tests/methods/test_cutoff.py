import numpy as np
import pytest

import miltool

LDA = {"type": "statistics", "estimator": "lda"}


def overlapping(n, seed, gap=0.7):
    random, y = np.random.default_rng(seed), np.arange(n) % 3 == 0
    return [random.normal(gap * code, size=(3, 2)) for code in y], y * 1


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("aim", ["sensitivity", "specificity"])
def test_new_bags_get_the_wanted_share_and_the_same_probabilities(aim, positive):
    (bags, y), (new, truth) = overlapping(600, 0), overlapping(1500, 1)
    plain = miltool.make_method(LDA).fit(bags, y, positive=positive)
    cut = miltool.make_method(LDA | {"cutoff": {aim: 0.96}}).fit(bags, y, positive=positive)
    aimed = truth == (positive if aim == "sensitivity" else 1 - positive)
    assert np.mean(plain.predict(new)[aimed] == truth[aimed]) < 0.92
    assert np.mean(cut.predict(new)[aimed] == truth[aimed]) == pytest.approx(0.96, abs=0.025)
    np.testing.assert_allclose(cut.predict_proba(new), plain.predict_proba(new))


def test_where_the_classes_lie_apart_no_bag_is_given_up(tmp_path):
    spec = LDA | {"cutoff": {"sensitivity": 0.7}, "calibrate": True}
    miltool.fit(overlapping(90, 0, gap=6), spec).save(tmp_path / "m.model")
    new, truth = overlapping(90, 1, gap=6)
    assert miltool.load_model(tmp_path / "m.model").score(new, truth) > 0.9


@pytest.mark.parametrize(
    ("cutoff", "problem"),
    [
        ({"sensitivity": 90}, "less than or equal to 1"),
        ({"sensitivity": 0.9, "specificity": 0.9}, "give one of"),
        ({"sensitivty": 0.9}, "Did you mean 'sensitivity'"),
        ({"sensitivity": {"tune": [0.8, 0.9]}}, "cannot be tuned"),
        (0.9, "expected a mapping"),
    ],
)
def test_a_wrong_cutoff_is_refused(cutoff, problem):
    with pytest.raises(miltool.MiltoolError, match=problem):
        miltool.make_method(LDA | {"cutoff": cutoff})


def test_it_needs_two_classes_and_enough_bags():
    method, (bags, y) = (
        miltool.make_method(LDA | {"cutoff": {"sensitivity": 0.95}}),
        overlapping(30, 0),
    )
    with pytest.raises(miltool.MiltoolError, match="two classes"):
        method.fit(bags, np.arange(30) % 3)
    with pytest.warns(miltool.MiltoolWarning, match="too few positive"):
        method.fit(bags, y)


def test_a_cutoff_inside_another_method_is_pointed_out():
    cutoff = {"cutoff": {"sensitivity": 0.9}}
    with pytest.warns(miltool.MiltoolWarning, match="outermost"):
        miltool.make_method({"type": "vote", "estimators": ["minb", LDA | cutoff]})
    with pytest.raises(miltool.MiltoolError, match="outermost"):
        miltool.make_method({"type": "statistics", "estimator": {"type": "lda"} | cutoff})
