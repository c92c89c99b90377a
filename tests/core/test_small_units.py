import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import miltool
from miltool.core import limits
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(40)
NEW, NEW_Y, _ = planted_bags(40, seed=1)
TREE = {"type": "statistics", "estimator": "cart"}


def accuracy(spec, unit, form=list):
    method = miltool.make_method(spec).fit(form([bag * unit for bag in BAGS]), Y)
    return method.score(form([bag * unit for bag in NEW]), NEW_Y)


@pytest.mark.parametrize(
    "unit", [1e-4, 1e-9, 1e-30, 1e40, [1e-9, 1e-12, 1, 1, 1], [1e-20] + [1e-6] * 4]
)
@pytest.mark.parametrize("spec", [TREE, {"type": "miwrapper", "estimator": "c45"}])
def test_a_method_does_as_well_in_any_unit(spec, unit):
    with pytest.warns(miltool.MiltoolWarning, match="rescaled"):
        assert accuracy(spec, unit) == accuracy(spec, 1) > 0.7


def test_tiny_features_are_rescaled_on_disk_and_in_a_saved_model(tmp_path, monkeypatch):
    def on_disk(bags):
        np.save(path := tmp_path / f"{bags[0][0, 0]}.npy", np.vstack(bags).astype(np.float32))
        return miltool.Bags(np.load(path, mmap_mode="r"), list(map(len, bags)))

    expected = accuracy(TREE, 1)
    miltool.fit(([1e-9 * bag for bag in BAGS], Y), TREE).save(tmp_path / "m")
    assert miltool.load_model(tmp_path / "m").score([1e-9 * bag for bag in NEW], NEW_Y) == expected
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    assert accuracy(TREE, 1e-9, on_disk) == expected


def test_a_transformer_keeps_the_units():
    tiny = [1e-9 * bag for bag in BAGS]
    vectors = miltool.StatisticsEmbedding().fit(tiny, Y).transform(tiny)
    assert np.abs(vectors).max() == np.abs(np.vstack(tiny)).max()


class OwnTrees(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        self.tree_ = DecisionTreeClassifier(random_state=0).fit(self._highs(bags), y)

    def _scores(self, bags):
        return self.tree_.predict(self._highs(bags)) - 0.5

    def _highs(self, bags):
        return bags.pool(np.maximum, bags.instances)


@pytest.mark.filterwarnings("ignore:.*rescaled")
@pytest.mark.parametrize(
    "method",
    [OwnTrees(), miltool.BagStatistics(make_pipeline(FunctionTransformer(abs), miltool.C45()))],
)
def test_so_does_a_users_method_or_learner(method):
    assert accuracy(method, 1e-9) == accuracy(method, 1) > 0.7


def test_a_class_with_constants_of_its_own_can_keep_the_units():
    class OverALimit(OwnTrees):
        _keeps_units = True

        def _scores(self, bags):
            return self._highs(bags)[:, 0] - 2.5e-9

    assert accuracy(OverALimit(), 1e-9) > 0.9
    assert accuracy(miltool.BagVote([OverALimit(), OverALimit()]), 1e-9) > 0.9
