"""Which methods may share work, and which stored folds may stand for computing."""

import importlib
import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, StandardScaler

import miltool
from miltool.core.identity import is_fingerprintable
from miltool.experiments import evaluation
from miltool.experiments.computing.store import Store
from miltool.specs import registry
from tests.experiments.plugin_text import PLUGIN
from tests.extras import runnable
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=30)
MAXIMA = np.array([bag.max(axis=0) for bag in BAGS])
pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(replaced tables|your own code|the same class)"),
    pytest.mark.usefixtures("few_resamples"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(registry.METHODS):
        yield


def aucs(methods, data=(BAGS, Y), **options):
    options = {"folds": 3, "repeats": 1, "jobs": 1} | options
    return miltool.compare(data, methods, **options).table("auc").iloc[:, 0].tolist()


def pooling(ufunc):
    class Pooled(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            pass

        def _scores(self, bags):
            return bags.pool(ufunc, bags.instances[:, 0]) - 2

    return Pooled()


class Weighed(ClassifierMixin, BaseEstimator):
    def __init__(self, weights):
        self.weights = weights

    def fit(self, X, y):
        self.classes_ = np.unique(y)

    def predict(self, X):
        return self.decision_function(X) > 0

    def decision_function(self, X):
        is_sparse = sparse.issparse(self.weights)
        return X @ np.ravel(self.weights.toarray() if is_sparse else self.weights)


def over_maxima(learner):
    return miltool.BagStatistics(learner, ["max"])


def on_column(column):
    return over_maxima(
        make_pipeline(FunctionTransformer(lambda X: X[:, column]), RidgeClassifier())
    )


PAIRS = {
    "one factory": lambda good: pooling(np.maximum if good else np.minimum),
    "a slice": lambda good: on_column(slice(0, 1) if good else slice(4, 5)),
    "a range": lambda good: on_column(range(1) if good else range(4, 5)),
    "sparse": lambda good: over_maxima(Weighed(sparse.csr_matrix(np.eye(5)[0 if good else 4]))),
    "a frame": lambda good: over_maxima(Weighed(pd.DataFrame(np.eye(5)[0 if good else 4]))),
    "frozen": lambda good: over_maxima(
        FrozenEstimator(LogisticRegression().fit(MAXIMA, Y if good else 1 - Y))
    ),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
def test_two_methods_that_look_alike_get_their_own_scores(make):
    alone = [aucs([make(good)])[0] for good in (True, False)]
    assert alone[0] > alone[1] + 10
    assert aucs({"A": make(True), "B": make(False)}) == alone
    assert [aucs({"A": make(good)}, out="out")[0] for good in (True, False)] == alone


def test_nor_do_they_share_inside_one_method():
    members = [PAIRS["frozen"](good) for good in (True, False)]
    votes = miltool.compare((BAGS, Y), [miltool.BagVote(members)], folds=3, repeats=1, jobs=1)
    np.testing.assert_allclose(votes.predictions["probability"], 0.5, atol=0.01)


@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(Binarizer(threshold=9, copy=False), LogisticRegression()),
        RidgeClassifier(copy_X=False),
    ],
    ids=["a pipeline", "ridge"],
)
def test_a_learner_that_works_in_place_spoils_no_others_rows(learner):
    def scores(**others):
        methods = others | {"B": over_maxima(LogisticRegression(fit_intercept=False))}
        results = miltool.compare((BAGS, Y), methods, folds=3, repeats=1, jobs=1)
        return results.predictions.query("method == 'B'")["score"].tolist()

    assert scores(A=over_maxima(learner)) == scores()


def test_each_run_reuses_its_own_folds():
    first, _ = (
        aucs({"A": PAIRS["one factory"](good)}, out="out", name=f"{good}") for good in (1, 0)
    )
    assert aucs({"A": PAIRS["one factory"](1)}, out="out", name="1", reuse=True) == first


def test_nor_in_a_selection_by_wrapper():
    def selecting(good):
        select = {"k": 1, "wrapper": "forward", "pool": 5, "criterion": "fcq"}
        learner = make_pipeline(FunctionTransformer(lambda X: X * good), RidgeClassifier())
        return {"type": "minb", "select": select | {"estimator": learner}}

    noisy = planted_bags(n_bags=30, shift=1.5)[:2]
    alone = [aucs([selecting(good)], noisy)[0] for good in (np.int64(1), np.int64(0))]
    assert alone[0] != alone[1]
    assert aucs({"A": selecting(np.int64(1)), "B": selecting(np.int64(0))}, noisy) == alone


@pytest.mark.parametrize("name", runnable([*registry.METHODS, *registry.LEARNERS]))
def test_every_built_in_name_is_plain(name):
    for task in (registry.METHODS.get(name) or registry.LEARNERS[name]).classes:
        assert is_fingerprintable(miltool.make_method(name, task))


def test_scikit_learns_pipelines_and_searches_are_plain_until_they_are_fitted():
    def search(cv):
        learner = GridSearchCV(RidgeClassifier(), {"alpha": np.array([1.0, 9.0])}, cv=cv)
        return make_pipeline(StandardScaler(), learner)

    assert is_fingerprintable(search(KFold(2)))
    assert not is_fingerprintable(search(KFold(2)).fit(MAXIMA, Y))
    assert not is_fingerprintable(
        type("MINB", (miltool.MINB,), {"__module__": miltool.MINB.__module__})()
    )


def test_own_folds_are_offered_and_reused_only_on_request(fits):
    def cost(**options):
        fits.clear()
        aucs({"A": "minb", "B": pooling(np.maximum)}, out="out", **options)
        return fits.count("MINB"), fits.count("Pooled")

    assert cost() == (3, 3)
    with pytest.warns(miltool.MiltoolWarning, match="B holds.* 3 of its 6 folds.*reuse=True"):
        assert cost(repeats=2) == (3, 6)
    assert cost(repeats=3, reuse=True) == (3, 3)
    assert len(list(Path("out/.store/own").rglob("*.json"))) == 9
    with pytest.raises(miltool.MiltoolError, match="without `out`"):
        aucs(["minb"], reuse=True)


def test_reuse_never_mixes_the_folds_of_two_versions(monkeypatch):
    aucs({"A": pooling(np.maximum)}, out="out", repeats=2)
    aucs({"A": pooling(np.minimum)}, out="out", repeats=1)
    resumed = aucs({"A": pooling(np.minimum)}, out="out", repeats=2, reuse=True)
    assert resumed == aucs([pooling(np.minimum)], repeats=2)


def test_stopping_at_the_offer_loses_no_fold(fits, monkeypatch):
    aucs({"A": pooling(np.maximum)}, out="out")
    with monkeypatch.context() as patched:
        patched.setattr(evaluation, "_attempt", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            aucs({"A": pooling(np.maximum)}, out="out")
    fits.clear()
    aucs({"A": pooling(np.maximum)}, out="out", reuse=True)
    assert fits == []


def test_the_commands_compute_an_edited_plugin_again_unless_told_to_reuse(cli):
    def auc(*options):
        result = cli(*options, "--plugin", "mine.py", "--jobs", 1)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv("results/compare/auc.csv").iloc[0, 1], "--reuse" in result.stderr

    write_csv("toy.csv", BAGS, Y)
    Path("mine.py").write_text(PLUGIN)
    compare = ["compare", "toy.csv", "--method", "tallest", "--folds", 2, "--repeats", 1]
    first, offered = auc(*compare)
    assert (first > 95, offered) == (True, False)
    Path("mine.py").write_text(PLUGIN.replace("np.maximum", "np.minimum"))
    assert auc(*compare, "--reuse") == (first, False)
    assert auc("run", "results/compare/compare.yaml", "--reuse") == (first, False)
    assert "mine.py has changed since" in repr(miltool.load_results("results"))
    edited, offered = auc("run", "results/compare/compare.yaml")
    assert (edited < 80, offered) == (True, True)


def test_workers_get_a_module_as_it_is_in_memory(tmp_path, monkeypatch):
    text = PLUGIN.replace("np.maximum", "SETTINGS['pool']") + "SETTINGS = {'pool': np.maximum}"
    Path("edited_in_memory.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with patch.dict(sys.modules):
        module = importlib.import_module("edited_in_memory")
        module.SETTINGS["pool"] = np.minimum
        assert aucs([module.Tallest()], jobs=2) == aucs([pooling(np.minimum)])


def test_other_labels_another_test_file_or_scikit_learn_outdate_the_folds(fits, monkeypatch):
    new = [bag + 1 for bag in BAGS]

    def cost(y=Y, test=(new[:10], Y[:10])):
        fits.clear()
        miltool.compare((BAGS, y), ["minb"], jobs=1, test=test, out="out")
        return len(fits)

    assert [cost(), cost()] == [1, 0]
    assert cost(y=np.roll(Y, 1)) == 1
    assert cost(test=(new[10:20], Y[:10])) == 1
    monkeypatch.setattr(sklearn, "__version__", "0.1")
    assert cost() == 1


def strip_the_store_of_probabilities():
    for path in list(Path("out/.store").glob("*.json")):
        stored = json.loads(path.read_text())
        path.unlink()
        for outcome in stored["outcomes"].values():
            del outcome["proba"]
        Store(path.parent).save(stored["split"], stored["outcomes"])


def test_folds_stored_without_probabilities_do_not_serve_the_auc_of_three_classes():
    data = BAGS, np.arange(30) % 3
    expected = aucs(["minb"], data, out="out")
    strip_the_store_of_probabilities()
    assert aucs(["minb"], data, out="out") == expected


def test_folds_stored_without_probabilities_do_not_serve_the_brier_score(fits):
    expected = miltool.compare((BAGS, Y), ["minb"], folds=3, repeats=1, jobs=1, out="out").table(
        "brier"
    )
    strip_the_store_of_probabilities()
    fits.clear()
    aucs(["minb"], out="out")
    assert fits == []
    again = miltool.compare(
        (BAGS, Y), ["minb"], folds=3, repeats=1, jobs=1, out="out", metrics="brier"
    )
    assert again.table().equals(expected)
