"""What a model file holds, and what it is refused for."""

import json
import re
import sys
import zipfile
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, preprocessing, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import miltool
from miltool.core.errors import DataError, MiltoolWarning
from miltool.core.inputs import as_bags
from miltool.models.storage import files
from miltool.models.storage.allowlist import DisallowedTypeError, find_allowed
from miltool.models.storage.migrations.objects import FORMAT
from miltool.models.storage.portable_predictors import PORTABLE_PREDICTORS, PortablePredictor
from miltool.models.storage.unpacking import _sparse_matrix
from miltool.specs.registry import LEARNERS
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=30, shift=2)
NEW, _, _ = planted_bags(n_bags=40, seed=1)
LABELS = {"two": Y, "three": np.arange(len(Y)) % 3, "numbers": Y + np.linspace(0, 1, len(Y))}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toy.model"


def edit(path, old, new):
    """Replace a pattern in the file's document."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[files.DOCUMENT_NAME], count = re.subn(old, new, members[files.DOCUMENT_NAME].decode())
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def save_as_of_another_sklearn(model, path):
    miltool.save_model(model, path)
    edit(path, '"scikit-learn": "[^"]+"', '"scikit-learn": "1.0.9"')


def answers(model):
    names = ("predict", "decision_function", "predict_proba")
    return np.column_stack([getattr(model, name)(NEW) for name in names if hasattr(model, name)])


def on_statistics(learner, labels="two"):
    kind = miltool.BagStatisticsRegressor if labels == "numbers" else miltool.BagStatistics
    return kind(learner).fit(BAGS, LABELS[labels])


def test_damage_is_refused_or_harmless(path):
    model = miltool.MINB().fit(BAGS, Y)
    miltool.save_model(model, path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for position in rng.integers(len(whole), size=25):
        flipped = whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :]
        for content in (flipped, whole[:position]):
            path.write_bytes(content)
            try:
                loaded = miltool.load_model(path)
            except DataError:
                refused += 1
            else:  # the byte was one that a zip file does not use
                np.testing.assert_array_equal(loaded.predict_proba(BAGS), model.predict_proba(BAGS))
    assert refused > 35


def test_a_newer_format_says_so(path):
    miltool.save_model(miltool.MINB().fit(BAGS, Y), path)
    edit(path, f'"format": {FORMAT}', f'"format": {FORMAT + 1}')
    with pytest.raises(DataError, match="newer miltool"):
        miltool.load_model(path)


@pytest.mark.parametrize("extra", [Fraction, Fraction(1, 2), lambda: 0, Path.cwd()])
def test_what_could_not_be_loaded_is_not_saved(extra, path):
    model = miltool.MINB().fit(BAGS, Y)
    model.extra_ = extra
    with pytest.raises(DataError, match="model files do not allow"):
        miltool.save_model(model, path)
    assert not path.exists()


@pytest.mark.parametrize(
    "name",
    [
        "miltool:as_bags",
        "miltool:Sequence",
        "miltool:Store",
        "os:getcwd",
        "zipfile:ZipFile",
        "builtins:eval",
        "numpy:load",
        "numpy:memmap",
        "sklearn.datasets:load_iris",
        "sklearn.utils:Parallel",
        "sklearn.pipeline:make_pipeline",
        "tests.synthetic:write_csv",
        "colorsys:Anything",
    ],
)
def test_functions_and_strangers_classes_are_not_allowed(name, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with pytest.raises(DisallowedTypeError):
        find_allowed(name)
    assert "colorsys" not in sys.modules


def test_no_two_of_our_classes_share_a_name():
    sources = [path.read_text("utf-8") for path in Path(miltool.__file__).parent.rglob("*.py")]
    names = Counter(re.findall(r"\nclass (\w+)", "".join(sources)))
    assert [name for name, count in names.items() if count > 1] == []


def test_what_miltool_hands_to_users_can_be_held_by_a_model(path):
    search = GridSearchCV(miltool.SVM(), {"C": [1, 10]}, cv=miltool.BagFolds(2))
    model = miltool.BagStatistics(search).fit(BAGS, Y)
    model.kept_ = model.bag_tags(), as_bags(BAGS).sorted_columns
    miltool.save_model(model, path)
    assert miltool.load_model(path).estimator.cv.n_splits == 2


def test_bags_on_disk_are_stored_by_value(path, tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(3))
    model = miltool.MINB().fit(BAGS, Y)
    model.kept_ = miltool.Bags(np.load(tmp_path / "rows.npy", mmap_mode="r"), [1, 2])[[1, 0]]
    miltool.save_model(model, path)
    kept = miltool.load_model(path).kept_
    assert (kept.file, kept.instances.argmax(axis=1).tolist()) == (None, [1, 2, 0])
    edit(path, "miltool:Cleaner", "miltool:Bags")  # whose own state could name a file
    with pytest.raises(DataError, match="model files do not allow"):
        miltool.load_model(path)


def wild_child(tree):
    tree.tree_.children_left[0] = 10**6


def wide_member(booster):
    tree = booster.estimators_[1, 0]
    tree.n_features_in_, tree.tree_.feature[0] = 2**40, 2**36


def wild_histogram_node(booster):
    booster._predictors[0][0].nodes["left"][0] = 10**6


@pytest.mark.parametrize(
    ("learner", "damage"),
    [
        (miltool.C45(), lambda tree: tree.child_.put(0, 10**6)),
        (DecisionTreeClassifier(), wild_child),
        (ensemble.GradientBoostingClassifier(n_estimators=3), wide_member),
        (ensemble.HistGradientBoostingClassifier(min_samples_leaf=2), wild_histogram_node),
        (svm.SVC(), lambda fitted: setattr(fitted, "_dual_coef_", np.zeros((1, 1)))),
    ],
)
def test_a_wild_index_is_refused(learner, damage, path, monkeypatch):
    model = on_statistics(learner)
    damage(model.estimator_)
    with monkeypatch.context() as unchecked:
        unchecked.setattr("miltool.models.storage.unpacking.check_indices", lambda objects: None)
        unchecked.setattr(files, "_probe_scores", lambda model: None)
        miltool.save_model(model, path)
    with pytest.raises(DataError, match="damaged"):
        miltool.load_model(path)


@pytest.mark.parametrize(
    ("learner", "labels"),
    [
        (ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2), "three"),
        (ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=2), "numbers"),
        (MLPClassifier(4, max_iter=5, random_state=0), "two"),
        (neighbors.KNeighborsClassifier(algorithm="kd_tree"), "three"),
        (neighbors.KNeighborsRegressor(algorithm="ball_tree"), "numbers"),
        (linear_model.SGDClassifier(random_state=0), "two"),
        (linear_model.SGDClassifier("modified_huber", random_state=0), "two"),
        (ensemble.BaggingClassifier(n_estimators=2, max_features=0.5, random_state=0), "two"),
        (
            ensemble.VotingClassifier([("one", linear_model.LogisticRegression())], voting="soft"),
            "two",
        ),
        (CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2), "two"),
        (GridSearchCV(svm.SVC(), {"C": [1, 9]}, scoring="roc_auc", cv=StratifiedKFold(2)), "two"),
        (make_pipeline(preprocessing.StandardScaler(), SelectKBest(k=4), PCA(2), svm.SVC()), "two"),
        (make_pipeline(preprocessing.FunctionTransformer(np.tanh), svm.SVR()), "numbers"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_scikit_learn_learner_opens_again(learner, labels, path):
    model = on_statistics(learner, labels)
    miltool.save_model(model, path)
    loaded = miltool.load_model(path)
    np.testing.assert_array_equal(answers(loaded), answers(model))
    np.testing.assert_array_equal(answers(clone(loaded).fit(BAGS, LABELS[labels])), answers(model))


def plain_learners():
    for name in PORTABLE_PREDICTORS:
        for package in ("linear_model", "tree", "ensemble", "svm", "naive_bayes"):
            try:
                learner = find_allowed(f"sklearn.{package}:{name}")()
            except DisallowedTypeError:
                continue
            few = {"n_estimators": 3} if hasattr(learner, "n_estimators") else {}
            if name != "CategoricalNB":
                yield learner.set_params(**few)
    yield from (svm.SVC(kernel=kernel) for kernel in ("linear", "poly", "sigmoid"))
    yield from (LEARNERS[name].load("classification")() for name in ("lda", "discrete_nb"))


@pytest.mark.filterwarnings("error::miltool.MiltoolWarning")
@pytest.mark.parametrize("learner", list(plain_learners()), ids=repr)
def test_under_another_scikit_learn_plain_arrays_give_the_same_answers(learner, path):
    is_regressor = learner.__sklearn_tags__().estimator_type == "regressor"
    X, new = (np.array([bag.mean(axis=0) for bag in bags]) for bags in (BAGS, NEW))
    for labels in ["numbers"] if is_regressor else ["two", "three"]:
        model = miltool.MINB().fit(BAGS, Y)
        model.learner_ = original = clone(learner).fit(X, LABELS[labels])
        save_as_of_another_sklearn(model, path)
        miltool.save_model(miltool.load_model(path), path)  # a portable predictor can be saved too
        plain = miltool.load_model(path).learner_
        assert isinstance(getattr(plain, "model_", plain), PortablePredictor)
        for name in ("decision_function", "predict_proba", "classes_"):
            assert hasattr(plain, name) == hasattr(original, name)
        for name in ("decision_function", "predict_proba", "predict")[: 2 + (labels != "three")]:
            if hasattr(original, name):
                expected = getattr(original, name)(new)
                np.testing.assert_allclose(getattr(plain, name)(new), expected, 1e-12, 1e-12)


@pytest.mark.filterwarnings("error::miltool.MiltoolWarning")
@pytest.mark.parametrize("labels", ["two", "numbers"])
@pytest.mark.parametrize("name", ["auto", "mind", "set_kernel"])
def test_built_in_methods_need_no_more_than_the_plain_arrays(name, labels, path):
    task = "regression" if labels == "numbers" else "classification"
    model = miltool.make_method(name, task).fit(BAGS, LABELS[labels])
    save_as_of_another_sklearn(model, path)
    np.testing.assert_allclose(answers(miltool.load_model(path)), answers(model), 1e-12, 1e-12)


@pytest.mark.filterwarnings("error::miltool.MiltoolWarning")
def test_under_another_scikit_learn_a_model_can_be_fitted_again(path):
    model = on_statistics(svm.SVC(C=3))
    save_as_of_another_sklearn(model, path)
    edit(path, '"shrinking"', '"since_removed"')
    refitted = clone(miltool.load_model(path)).fit(BAGS, Y)
    np.testing.assert_array_equal(answers(refitted), answers(model))


@pytest.mark.parametrize(
    "change", [('"coefs_"', '"renamed_"'), ('"relu"', '"tanh"'), (":AdamOptimizer", ":Gone")]
)
def test_a_mismatch_that_matters_names_the_version_to_install(change, path):
    save_as_of_another_sklearn(on_statistics(MLPClassifier(4, max_iter=5, random_state=0)), path)
    with pytest.warns(MiltoolWarning, match=r"'MLPClassifier'.*scikit-learn==1\.0\.9"):
        miltool.load_model(path)
    edit(path, *change)
    with pytest.raises(DataError, match=r"does not work .* install scikit-learn==1\.0\.9"):
        miltool.load_model(path)


class Span(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Cut:
    span: Span
    seen: Counter


class Cutting(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        self.cut_ = Cut(Span(0, bags[y == 0].instances[:, 0].max()), Counter(y.tolist()))
        self.extras_ = {(1, 2): np.asfortranarray(np.eye(2, 3)), "me": self, "set": {np.float32(1)}}

    def _scores(self, bags):
        return bags.pool(np.maximum, bags.instances[:, 0]) - self.cut_.span.high


def test_a_users_class_is_saved_with_its_helpers_and_a_change_of_it_is_noticed(path, monkeypatch):
    model = Cutting().fit(BAGS, Y)
    miltool.save_model(model, path)
    edit(path, __name__, "__main__")  # as if a script had saved it
    loaded = miltool.load_model(path)
    assert (loaded.cut_, loaded.extras_["set"]) == (model.cut_, {1})
    assert loaded.extras_["me"] is loaded
    np.testing.assert_array_equal(loaded.extras_[1, 2], np.eye(2, 3))
    np.testing.assert_array_equal(answers(loaded), answers(model))
    monkeypatch.setattr(Cutting, "_scores", lambda self, bags: np.zeros(len(bags)))
    with pytest.warns(MiltoolWarning, match="'Cutting'.* has changed"):
        miltool.load_model(path)
    edit(path, "Cutting", "Shortest")
    with pytest.raises(DataError, match=r"Shortest'.*define it first"):
        miltool.load_model(path)


def test_state_that_a_copy_would_lose_is_refused(path, monkeypatch):
    def forgetful(self):
        return vars(self) | {"cut_": Cut(Span(0, 0), Counter())}

    monkeypatch.setattr(Cutting, "__getstate__", forgetful)
    with pytest.raises(DataError, match="a copy scores differently"):
        miltool.save_model(Cutting().fit(BAGS, Y), path)


def test_the_file_names_no_module_of_ours(path):
    miltool.save_model(miltool.MInD().fit(BAGS, Y), path)
    names = {
        one["class"]
        for one in json.loads(zipfile.ZipFile(path).read(files.DOCUMENT_NAME))["objects"]
    }
    assert {"miltool:MInD", "sklearn.linear_model:LogisticRegression"} <= names


def test_a_sparse_matrix_whose_rows_run_backwards_is_refused():
    with pytest.raises(ValueError, match="damaged"):
        _sparse_matrix(np.ones(0), np.zeros(0, int), np.array([0, 10**6, 0]), (2, 2))
