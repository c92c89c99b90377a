"""Users' own classes, and scikit-learn's estimators, inside miltool."""

import pickle
from typing import Protocol

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, learning_curve, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import miltool
from miltool.core.identity import describe_estimator
from miltool.core.inputs import as_bags
from miltool.selection import wrappers
from miltool.specs import plugins
from tests.synthetic import planted_bags

BAGS, Y, KEYS = planted_bags()
NEW, NEW_Y, _ = planted_bags(seed=1)
FOLDS = miltool.BagFolds(2)
PLUGIN = """
import numpy as np, miltool

class Plugged(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        pass
    def _scores(self, bags):
        return bags.pool(np.maximum, bags.instances[:, 0]) - margin()

def margin():
    return {}

miltool.register("plugged", Plugged)
"""


class Tallest(miltool.BagClassifier):
    def __init__(self, column: int = 0):
        self.column = column

    def _fit(self, bags, y, weights):
        self.threshold_ = bags[y == 0].instances[:, self.column].max()

    def _scores(self, bags):
        return bags.pool(np.maximum, bags.instances[:, self.column]) - self.threshold_


class OverLists(BaseEstimator):
    def fit(self, X, y):
        assert isinstance(X, list)
        self.cut_ = max(bag[:, 0].max() for bag, label in zip(X, y, strict=True) if not label)
        return self

    def predict(self, X):
        return np.array([int(bag[:, 0].max() > self.cut_) for bag in X])


def maxima(bags):
    return np.array([bag.max(axis=0) for bag in bags])


pytestmark = pytest.mark.usefixtures("own_registry")


@pytest.mark.parametrize("kind", [Tallest, OverLists])
@pytest.mark.parametrize(
    "spec",
    [
        "mine",
        "{type: adaboost_m1, estimator: mine}",
        "{type: stacking, estimators: [mine, mine]}",
        "{type: vote, estimators: [mine]}",
        "{tune: [mine, {type: mine, select: {k: 2, criterion: fcq}}]}",
        "{type: mine, calibrate: true, max_bag_size: 9}",
    ],
)
def test_a_registered_class_works_in_every_spec(kind, spec):
    miltool.register("mine", kind, takes="bags" if kind is OverLists else None)
    assert miltool.make_method(spec).fit(BAGS, Y).score(NEW, NEW_Y) > 0.85


def test_a_users_parameter_is_tuned_and_checked():
    miltool.register("mine", Tallest)
    model = miltool.make_method("{type: mine, column: {tune: [4, 1]}}").fit(BAGS, Y)
    assert model.chosen_ == "column=1"
    with pytest.raises(miltool.MiltoolError, match="column of Tallest cannot be 'a'"):
        miltool.make_method("{type: mine, column: a}")
    with pytest.raises(miltool.MiltoolError, match="built-in"):
        miltool.register("auto", Tallest)


def test_a_faulty_plugin_is_named_with_its_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\n1 / 0\n")
    result = cli("methods", "--plugin", tmp_path / "mine.py")
    assert "mine.py, line 2: ZeroDivisionError" in result.stderr


def test_an_installed_package_registers_through_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "their_package.py").write_text(PLUGIN.format(2).rpartition("miltool.register")[0])
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[miltool.methods]\ntheirs = their_package:Plugged\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.load_installed_plugins.cache_clear()
    assert type(miltool.make_method("theirs")).__name__ == "Plugged"


def test_whole_numbers_are_floats_only_where_they_mean_the_same():
    def same(spec):
        return (
            len({repr(describe_estimator(miltool.make_method(spec % value))) for value in (1, 1.0)})
            == 1
        )

    assert same("{type: svm, C: %s}")
    assert same("{type: logistic_l2, C: %s}")
    assert same("{type: svm, C: {tune: [%s, 10]}}")
    assert not same("{type: extra_trees, max_features: {tune: [%s, 2]}}")
    assert not same("{type: extra_trees, max_features: %s}")


@pytest.mark.parametrize("method", [miltool.BagStatistics, miltool.MIWrapper])
@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(
            make_pipeline(LogisticRegression()), {"logisticregression__tol": [1e-4]}, cv=FOLDS
        ),
        HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("error::miltool.MiltoolWarning")
def test_any_scikit_learn_estimator_is_a_learner_and_gets_the_weights(method, learner):
    model = method(learner).fit(BAGS, Y, 1 + Y)
    assert roc_auc_score(NEW_Y, model.decision_function(NEW)) > 0.7


def test_a_pipeline_over_lists_is_a_member():
    pipeline = make_pipeline(FunctionTransformer(maxima), LogisticRegression())
    expected = clone(pipeline).fit(BAGS, Y).predict_proba(NEW)
    np.testing.assert_allclose(
        miltool.BagVote([pipeline]).fit(BAGS, Y).predict_proba(NEW), expected
    )


def test_a_learner_of_the_other_task_is_refused():
    with pytest.raises(miltool.MiltoolError, match="Ridge is a regressor"):
        miltool.BagStatistics(Ridge()).fit(BAGS, Y)
    with pytest.raises(miltool.MiltoolError, match="'minb' is only for classification"):
        miltool.make_method("minb", "regression")
    with pytest.raises(miltool.MiltoolError, match="measurements"):
        miltool.MINB().fit(BAGS, np.linspace(0, 1, len(BAGS)))


class Random(Tallest):
    def _fit(self, bags, y, weights):
        self.threshold_ = np.random.default_rng().random()


class Ordered(Tallest):
    def _scores(self, bags):
        return np.array([bag[0, 0] for bag in bags])


class Centred(Tallest):
    def _scores(self, bags):
        return (scores := super()._scores(bags)) - scores.mean()


class Unpooled(Tallest):
    def _scores(self, bags):
        return bags.instances[:, 0]


class Renamed(Tallest):
    def __init__(self, column=0):
        self.which = column


class Uncentred(Tallest):
    def _scores(self, bags):
        return 1 / (1 + np.exp(-super()._scores(bags)))


class TwoColumns(Tallest):
    _multiclass = True

    def _scores(self, bags):
        return np.column_stack([np.zeros(len(bags)), bags.sizes])


class InPlace(miltool.BagClassifier):
    def __init__(self, estimator=None):
        self.estimator = estimator

    def _fit(self, bags, y, weights):
        self.classes_ = np.unique(y)
        self.estimator.fit(maxima(bags), y)

    def _scores(self, bags):
        return (self.estimator.predict(maxima(bags)) - 0.5).tolist()


class Contrary(Tallest):
    def _proba(self, bags):
        return super()._proba(bags)[:, ::-1]


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        (Random, "Fitting again"),
        (Ordered, "order of its instances"),
        (Centred, "scored with it"),
        (Unpooled, "pool the instances"),
        (Renamed, "stores each parameter"),
        (Contrary, "likelier class"),
        (Uncentred, "every bag is positive"),
        (TwoColumns, "three classes"),
        (lambda: InPlace(LogisticRegression()), "LogisticRegression was fitted"),
    ],
)
def test_check_method_names_the_broken_rule(kind, rule):
    with pytest.raises(miltool.MiltoolError, match=rule):
        miltool.check_method(kind())


class Duck:
    fit, predict = OverLists.fit, OverLists.predict


@pytest.mark.parametrize(
    "kind", [Tallest, OverLists, Duck, miltool.CCLLR, miltool.StatisticsEmbedding]
)
def test_check_method_passes_sound_classes(kind):
    assert miltool.check_method(kind()) is None


def test_a_failed_refit_leaves_the_model_as_it_was():
    model = miltool.BagStatistics(LogisticRegression()).fit(BAGS, Y)
    before = model.predict(NEW)
    with pytest.raises(ValueError, match="'C' parameter"):
        model.set_params(estimator__C=-1).fit([bag[:, :2] for bag in BAGS], np.array(["a", "b"])[Y])
    np.testing.assert_array_equal(model.predict(NEW), before)


def test_boostings_members_predict_the_users_labels():
    words = np.array(["inactive", "active"])[Y]
    model = miltool.AdaBoostM1(miltool.MIWrapper(miltool.Stump())).fit(BAGS, words)
    assert np.mean(model.estimators_[0].predict(BAGS) == words) > 0.7


def test_groups_reach_scikit_learns_tools_and_no_split_may_cut_one():
    bags = miltool.Bags(np.vstack(BAGS), list(map(len, BAGS)), groups=np.arange(60) // 6)
    for train, test in miltool.BagFolds().split(bags, Y):
        assert not set(bags.groups[train]) & set(bags.groups[test])
    assert cross_val_score(Tallest(), bags, Y, cv=miltool.BagFolds()).mean() > 0.85
    with pytest.raises(miltool.MiltoolError, match="BagFolds"):
        cross_val_score(Tallest(), bags, Y, cv=4)
    with pytest.raises(miltool.MiltoolError, match="BagFolds"):
        train_test_split(bags, Y, random_state=0)
    assert cross_val_score(Tallest(), list(bags), Y, cv=4).mean() > 0.85
    curve = learning_curve(Tallest(), bags, Y, cv=FOLDS, train_sizes=[0.3, 0.7], shuffle=True)
    assert curve[2].min() > 0.5


def test_nor_may_a_split_that_is_made_by_hand():
    bags = miltool.Bags(np.vstack(BAGS), list(map(len, BAGS)), groups=np.arange(60) // 6)
    model = Tallest().fit(bags[:33], Y[:33])
    with pytest.raises(miltool.MiltoolError, match="one group on both sides"):
        model.decision_function(bags[33:])
    for harmless in (bags[36:], bags[:33], bags):
        assert len(model.predict(harmless)) == len(harmless)
    bags.groups = None
    assert len(model.predict(bags[33:])) == 27


def test_frames_among_arrays_are_not_taken_by_position():
    frames = [pd.DataFrame(bag).add_prefix("f") for bag in BAGS]
    with pytest.raises(miltool.MiltoolError, match="bag 1 is a data frame and bag 0 is not"):
        Tallest().fit(frames, Y).predict([BAGS[0], frames[1].iloc[:, ::-1]])


@pytest.mark.parametrize(
    "learner", ["{type: stump, %s}", "{type: vote, estimators: [{type: stump, %s}]}"]
)
@pytest.mark.parametrize(("method", "grouped"), [("miwrapper", False), ("statistics", True)])
def test_a_wrapper_inside_a_learner_keeps_bags_and_groups_whole(
    method, grouped, learner, monkeypatch
):
    seen, masks = [], wrappers._test_masks
    monkeypatch.setattr(wrappers, "_test_masks", lambda y, g: seen.append(g) or masks(y, g))
    groups = np.arange(60) // 6 if grouped else None
    bags = miltool.Bags(np.vstack(BAGS), list(map(len, BAGS)), groups=groups)
    learner %= "select: {k: 1, wrapper: forward, pool: 2}"
    miltool.make_method(f"{{type: {method}, estimator: {learner}}}").fit(bags, Y)
    np.testing.assert_array_equal(seen[0], groups if grouped else bags.spread(np.arange(60)))


@pytest.mark.parametrize("spec", ["statistics", "{type: miwrapper, estimator: extra_trees}"])
def test_a_timestamp_is_as_good_as_any_feature(spec):
    model = miltool.make_method(spec).fit([bag + 1.7e9 for bag in BAGS], Y)
    model = pickle.loads(pickle.dumps(model))
    assert roc_auc_score(NEW_Y, model.decision_function([bag + 1.7e9 for bag in NEW])) > 0.95


@pytest.mark.parametrize(
    "name", ["lda", "naive_bayes", "{type: statistics, estimator: {type: lda, select: {k: 1}}}"]
)
def test_constant_features_give_the_classes_shares(name):
    model = miltool.make_method(name).fit([np.ones((2, 3))] * 8, np.arange(8) < 2)
    np.testing.assert_allclose(model.predict_proba(np.ones((1, 1, 3))), [[0.75, 0.25]])


@pytest.mark.parametrize("name", ["citation_knn", "c45", "knn", "vote"])
def test_renaming_three_labels_changes_no_prediction(name):
    codes = np.arange(60) % 3
    predictions = [
        miltool.make_method(name).fit(BAGS, names[codes]).predict(NEW)[:, None] == names
        for names in (np.array(["a", "b", "c"]), np.array(["z", "x", "y"]))
    ]
    np.testing.assert_array_equal(*predictions)


def test_sparse_bags_are_taken_and_instance_labels_explained():
    model = Tallest().fit([sparse.csr_matrix(bag) for bag in BAGS], Y)
    assert model.threshold_ == Tallest().fit(BAGS, Y).threshold_
    per_instance = [np.full(len(bag), label) for bag, label in zip(BAGS, Y, strict=True)]
    for labels in (per_instance, np.concatenate(per_instance)):
        with pytest.raises(miltool.MiltoolError, match="not one for each instance"):
            Tallest().fit(BAGS, labels)


def test_a_boolean_column_is_read_alike_with_and_without_a_gap():
    whole, gapped = (
        [pd.DataFrame({"flag": [label == 1, last]}) for label in Y] for last in (False, None)
    )
    for train, new in ((whole, gapped), (gapped, whole)):
        model = miltool.BagStatistics(ExtraTreesClassifier(5, random_state=0), ["max"]).fit(
            train, Y
        )
        assert as_bags(new).features[0].categories is None
        assert roc_auc_score(Y, model.decision_function(new)) == 1


def test_calibration_lowers_the_brier_score_and_keeps_the_order():
    (bags, y, _), (new, new_y, _) = (planted_bags(200, shift=1.5, seed=seed) for seed in (0, 1))
    plain, calibrated = (
        miltool.make_method({"type": "miccllr", "calibrate": on}).fit(bags, y)
        for on in (False, True)
    )
    briers = [brier_score_loss(new_y, m.predict_proba(new)[:, 1]) for m in (plain, calibrated)]
    assert briers[1] < 0.85 * briers[0]
    np.testing.assert_array_equal(
        *(m.decision_function(new).argsort() for m in (plain, calibrated))
    )


def test_calibration_mends_a_threshold_that_is_far_off():
    (bags, y, _), (new, new_y, _) = (planted_bags(200, shift=2.5, seed=seed) for seed in (0, 1))
    model = miltool.make_method("{type: milr, calibrate: true}")
    model.set_params(estimator=Tallest()).fit(bags, y)
    heights = maxima(new)[:, :1]
    best = LogisticRegression().fit(heights, new_y).predict_proba(heights)
    briers = [brier_score_loss(new_y, proba[:, 1]) for proba in (model.predict_proba(new), best)]
    assert briers[0] < 1.2 * briers[1]


def test_text_for_a_gap_in_a_numeric_feature_is_a_gap():
    model = Tallest().fit([pd.DataFrame({"height": bag[:, 0]}) for bag in BAGS], Y)
    scores = [model.decision_function([pd.DataFrame({"height": [gap]})]) for gap in ("NA", np.nan)]
    assert scores[0] == scores[1]


def test_habits_from_scikit_learn_do_no_harm():
    """Setting `classes_`, fitting a parameter in place, a regressor inside, lists for arrays."""
    words = np.array(["no", "yes"])[Y]
    assert InPlace(Ridge()).fit(BAGS, words).score(BAGS, words) > 0.9
    noisy = np.where(np.arange(60) % 7, Y, 1 - Y)
    boosted = miltool.AdaBoostM1(InPlace(Ridge()), n_estimators=2).fit(BAGS, noisy)
    first, second = (member.estimator.coef_ for member in boosted.estimators_)
    assert not np.allclose(first, second)


@pytest.mark.parametrize(
    ("hook", "answer", "message"),
    [
        ("_scores", lambda bags: np.full(len(bags), np.nan), "_scores gave NaN"),
        ("_scores", lambda bags: None, "_scores returned nothing"),
        ("_proba", lambda bags: np.ones(len(bags)), "give each class a column"),
        ("_instance_scores", lambda bags: np.ones(len(bags)), "score each instance"),
    ],
)
def test_a_hook_with_a_wrong_answer_is_named(hook, answer, message):
    model = type("Mine", (Tallest,), {hook: lambda self, bags: answer(bags)})().fit(BAGS, Y)
    with pytest.raises(miltool.MiltoolError, match=message):
        (model.instance_scores if hook == "_instance_scores" else model.predict_proba)(NEW)


def test_a_users_annotations_and_parameter_names_are_respected():
    class Shaped(Protocol):
        shape: tuple

    class Loose(InPlace):
        def __init__(
            self,
            estimator=None,
            gamma: float = None,  # noqa: RUF013
            layers: tuple[int, ...] = (),
            start: Shaped = None,
            calibrate=False,
        ):
            vars(self).update({name: one for name, one in locals().items() if name != "self"})

    miltool.register("loose", Loose)
    model = miltool.make_method("{type: loose, estimator: lda, layers: [2], calibrate: true}")
    assert (model.layers, model.calibrate) == ((2,), True)
    assert model.fit(BAGS, Y).score(NEW, NEW_Y) > 0.85


class NearestMean(BaseEstimator):
    def fit(self, X, y):
        self.means_ = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])

    def predict(self, X):
        return np.square(X[:, None] - self.means_).sum(axis=2).argmin(axis=1)


def test_a_learner_that_only_predicts_gives_votes_for_any_number_of_classes():
    miltool.register("nearest", NearestMean, takes="rows")
    codes = np.arange(60) % 3
    bags = [bag + 30 * np.eye(bag.shape[1])[code] for bag, code in zip(BAGS, codes, strict=True)]
    for method in ("statistics", "miwrapper"):
        model = miltool.make_method({"type": method, "estimator": "nearest"}).fit(bags, codes)
        assert model.score(bags, codes) == 1


def test_register_does_not_guess_what_a_class_takes():
    class Wide(OverLists):
        def predict(self, X):
            return [bag[0, 35] for bag in X]

    with pytest.raises(miltool.MiltoolError, match='takes="bags"'):
        miltool.register("wide", Wide)
    miltool.register("wide", Wide, takes="bags")
    wide = [np.tile(bag, 9) for bag in BAGS]
    with pytest.raises(miltool.MiltoolError, match="fitted on the labels"):
        miltool.make_method("wide").fit(wide, Y).predict(wide)


def test_a_learner_in_place_of_a_method_is_explained():
    with pytest.raises(miltool.MiltoolError, match=r"BagStatistics\(learner\)"):
        miltool.BagVote([LogisticRegression()]).fit(BAGS, Y)


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [
        ({"type": "milr", "ridge": {"tune": np.array([1.5])}}, "ridge=1.5"),
        ({"type": "milr", "ridge": {"tune": [np.float64(2)]}}, "ridge=2.0"),
        ("{type: milr, select: {tune: [null, {k: 2}]}}", "select=null"),
        ("{type: milr, max_bag_size: {tune: [1, null]}}", "max_bag_size=null"),
        ("{type: milr, calibrate: {tune: [true]}}", "calibrate=true"),
        ({"tune": (Tallest(4), Tallest(1))}, "method=Tallest(column=1)"),
    ],
)
def test_pythons_values_and_the_keys_of_a_spec_can_be_tuned(spec, chosen):
    assert miltool.make_method(spec).fit(BAGS, Y).chosen_ == chosen


def test_a_search_with_bag_folds_keeps_each_bag_whole():
    class Spy(miltool.BagFolds):
        def split(self, X, y, groups=None):
            np.testing.assert_array_equal(groups, as_bags(BAGS).spread(np.arange(60)))
            return super().split(X, y, groups)

    search = GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=Spy(2))
    assert miltool.MIWrapper(search).fit(BAGS, Y).estimator_.n_splits_ == 2


def test_a_date_in_a_list_of_frames_is_a_number_of_seconds():
    frame = pd.DataFrame({"when": pd.to_datetime(["1970-01-02", None], utc=True)})
    np.testing.assert_array_equal(as_bags([frame]).instances, [[86400], [np.nan]])


def test_check_method_says_when_its_data_may_be_too_small():
    class Codebook(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            self.clusters_ = KMeans(64, n_init=1, random_state=0).fit(bags.instances)

        def _scores(self, bags):
            return [self.clusters_.transform(bag).min() - 1 for bag in bags]

    with pytest.raises(
        miltool.MiltoolError, match=r"(?s)^Codebook raised .*n_clusters=64.*smaller"
    ):
        miltool.check_method(Codebook())


def test_a_refused_value_of_your_own_parameter_points_to_its_annotation():
    class Seeded(miltool.BagClassifier):
        def __init__(self, random_state: int = 0):
            self.random_state = random_state

    with pytest.raises(miltool.MiltoolError, match="according to its type annotation"):
        miltool.check_method(Seeded(None))
