"""What scikit-learn's and PyTorch's users take for granted."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import miltool
from miltool.specs.builtin import TRANSFORMERS
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=24)
FRAMES = [pd.DataFrame(bag, columns=list("abcde")) for bag in BAGS]


def test_feature_names_are_kept_if_there_are_any():
    model = miltool.MINB().fit(FRAMES, Y)
    assert model.feature_names_in_.tolist() == list("abcde")
    assert not hasattr(model.fit(BAGS, Y), "feature_names_in_")


@pytest.mark.parametrize("name", [path.rpartition(".")[2] for path in TRANSFORMERS])
def test_a_transformer_gives_frames_on_request(name):
    expected = getattr(miltool, name)().fit(FRAMES, Y).transform(FRAMES)
    transformer = getattr(miltool, name)().set_output(transform="pandas")
    frame = transformer.fit_transform(FRAMES, Y)
    assert frame.columns.tolist() == transformer.get_feature_names_out().tolist()
    assert frame.columns.is_unique
    np.testing.assert_array_equal(frame, expected)


def test_statistics_are_named_after_their_features():
    pipeline = make_pipeline(miltool.StatisticsEmbedding(["min", "max"]), LogisticRegression())
    names = pipeline.fit(FRAMES, Y)[:-1].get_feature_names_out()
    assert names[[0, -1]].tolist() == ["min(a)", "max(e)"]
    assert pipeline.fit(BAGS, Y)[0].get_feature_names_out(list("vwxyz"))[1] == "min(w)"


@pytest.mark.parametrize("spec", ["mind", "{type: miccllr, select: {k: 2}}"])
def test_frames_as_the_global_output_change_no_score(spec):
    expected = miltool.make_method(spec).fit(FRAMES, Y).decision_function(FRAMES)
    with sklearn.config_context(transform_output="pandas"):
        scores = miltool.make_method(spec).fit(FRAMES, Y).decision_function(FRAMES)
    np.testing.assert_array_equal(scores, expected)


def test_groups_are_routed_to_the_splitter_and_to_fit():
    class Remembering(miltool.MINB):
        def _fit(self, bags, y, weights):
            self.groups_ = bags.groups
            super()._fit(bags, y, weights)

    groups, keep = np.arange(24) // 4, {"return_estimator": True, "return_indices": True}
    with sklearn.config_context(enable_metadata_routing=True):
        method = Remembering().set_fit_request(groups=True)
        done = cross_validate(
            method, BAGS, Y, cv=miltool.BagFolds(3), params={"groups": groups}, **keep
        )
    for model, test in zip(done["estimator"], done["indices"]["test"], strict=True):
        assert {*model.groups_} == {*groups} - {*groups[test]}


def test_tensors_are_taken_with_their_gradients():
    torch = pytest.importorskip("torch")
    tensors = [torch.tensor(bag, requires_grad=True) for bag in BAGS]
    expected = miltool.MINB().fit(BAGS, Y).decision_function(BAGS)
    model = miltool.MINB().fit(tensors, torch.tensor(Y))
    whole = miltool.Bags(torch.cat(tensors), list(map(len, BAGS)))
    np.testing.assert_array_equal(model.decision_function(whole), expected)
    assert model.score([one.bfloat16() for one in tensors], Y) > 0.9


def test_a_helper_may_have_the_name_of_another_bases_hook():
    class Helped(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            self._members = [self._check(bags, y)]

        def _check(self, bags, y):
            return len(bags) == len(y)

        def _transform(self, rows):
            return rows[:, 0] - 2.5

        def _scores(self, bags):
            return bags.pool(np.maximum, self._transform(bags.instances))

    class Proportion(miltool.BagRegressor):
        def _fit(self, bags, y, weights):
            pass

        def _proba(self, rows):
            return rows[:, 0] > 2.5

        def _scores(self, bags):
            return bags.mean(self._proba(bags.instances))

    assert Helped().fit(BAGS, Y).fit(BAGS, Y).score(BAGS, Y) > 0.9
    assert Proportion().fit(BAGS, Y).predict(BAGS[1:2]) == [1 / len(BAGS[1])]


def test_a_generated_constructor_is_as_one_written_by_hand():
    class Forgetful(miltool.MILES):
        def __init__(self, C: float = 5.0):
            pass

    assert vars(miltool.C45(0.1)) == {"confidence": 0.1, "min_leaf": 2}
    assert miltool.C45() != miltool.C45()
    assert not dataclasses.is_dataclass(miltool.C45)
    with pytest.raises(miltool.MiltoolError, match="min_leaf of C45 cannot be 0"):
        miltool.C45(min_leaf=0).fit([[0.0], [1.0]], [0, 1])
    assert not hasattr(Forgetful(), "C")
