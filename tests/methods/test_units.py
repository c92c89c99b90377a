"""The units of a target or a feature, one huge value, and learners that are the user's own."""

import io
import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import miltool
from miltool.core import limits
from miltool.specs.registry import LEARNERS, METHODS
from tests.extras import runnable
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=50, shift=3)
NEW, NEW_Y, _ = planted_bags(n_bags=40, shift=3, seed=1)
TARGET, NEW_TARGET = (np.array([bag[:, 0].max() for bag in one]) for one in (BAGS, NEW))
MEANS = np.array([bag.mean(axis=0) for bag in BAGS])
REGRESSORS = [name for name, one in (LEARNERS | METHODS).items() if "regression" in one.classes]
COMPOSED = [
    "{type: ridge, alpha: {tune: [1000, 1]}}",
    "{type: miwrapper, estimator: svr}",
    "{type: primary_instance, estimator: cart, n_starts: 2}",
    "{type: stacking, estimators: [mind, cart], final_estimator: svr, folds: 2}",
]
# Less work for the slow ones: a dependence on the unit shows in the first epoch, start or tree.
QUICK_SPECS = {
    "network": "{type: network, epochs: 5}",
    "primary_instance": "{type: primary_instance, n_starts: 2}",
    "gradient_boosting": "{type: gradient_boosting, n_estimators: 30}",
    "random_forest": "{type: random_forest, n_estimators: 30}",
    "extra_trees": "{type: extra_trees, n_estimators: 30}",
}


@pytest.mark.filterwarnings("ignore:.*takes no weights")
@pytest.mark.parametrize("spec", runnable([*sorted({*REGRESSORS} - {"stacking"}), *COMPOSED]))
def test_no_regressor_depends_on_the_targets_unit_or_offset(spec):
    def predicted(unit, offset):
        model = miltool.make_method(QUICK_SPECS.get(spec, spec), "regression")
        model.fit(BAGS, unit * TARGET + offset)
        return (model.predict(NEW) - offset) / unit

    plain = predicted(1, 0)
    for unit in (1e-9, 1e3):
        np.testing.assert_allclose(predicted(unit, 0), plain, atol=5e-3)
    # The offset rounds the targets in their seventh digit, which can break a tree's ties anew.
    assert np.abs(predicted(1, 1.7e9) - plain).mean() < 0.05 * TARGET.std()


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeRegressor(max_depth=2),
        DecisionTreeRegressor(criterion="poisson", max_depth=2),
        DecisionTreeRegressor(min_impurity_decrease=2000),
        GradientBoostingRegressor(n_estimators=5, max_depth=1),
        RandomForestRegressor(20, max_depth=1, random_state=0, oob_score=True),
        PoissonRegressor(),
        SVR(C=10, epsilon=0.5),
    ],
    ids=str,
)
def test_a_fitted_regressor_is_scikit_learns_own_in_the_targets_units(learner):
    y = 100 * TARGET + 500
    fitted = miltool.BagStatisticsRegressor(learner, ["mean"]).fit(BAGS, y).estimator_
    assert type(fitted) is type(learner)
    np.testing.assert_allclose(fitted.predict(MEANS), learner.fit(MEANS, y).predict(MEANS), 1e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*converge")
@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(FunctionTransformer(np.log), StandardScaler(), LogisticRegression()),
        GaussianNB(),
    ],
    ids=["a logarithm", "naive Bayes"],
)
def test_a_users_learner_sees_the_columns_as_they_are(learner):
    years = 2019.0 + Y[:, None]
    model = miltool.BagStatistics(learner, ["mean"]).fit(years[:, None], Y)
    assert type(model.estimator_) is type(learner)
    expected = learner.fit(years, Y).predict_proba(years)
    np.testing.assert_allclose(model.predict_proba(years[:, None]), expected)


def test_what_stands_in_for_an_lda_that_cannot_be_fitted_is_told():
    with pytest.warns(miltool.MiltoolWarning, match="LDA cannot fit"):
        miltool.BagStatistics(LinearDiscriminantAnalysis()).fit(Y[:, None, None], Y)


def named(bags):
    return [pd.DataFrame(bag, columns=["Ipc", *"bcde"], copy=True) for bag in bags]


def spoilt(bags, value, column=0):
    """Frames in which the second bag has this value throughout one column."""
    frames = named(bags)
    frames[1].iloc[:, column] = value
    return frames


MANY, MANY_Y, _ = planted_bags(n_bags=200, shift=3, seed=1)
OUTCOMES = {
    "classification": (Y, MANY_Y),
    "regression": (TARGET, [bag[:, 0].max() for bag in MANY]),
}


@cache
def fitted_on_clean_bags(name, task):
    """The model, its score on the first 40 of the many new bags, and that on all of them."""
    y, new_y = OUTCOMES[task]
    model = miltool.make_method(name, task).fit(named(BAGS), y)
    return model, model.score(MANY[:40], new_y[:40]), model.score(MANY, new_y)


@pytest.mark.parametrize("value", [9999, 1e20, -1e40, 1e300])
@pytest.mark.parametrize(
    ("name", "task"),
    [
        *((name, "regression") for name in ("auto", "mind", "set_kernel", "statistics")),
        *((name, "classification") for name in ("auto", "mind", "miccllr", "statistics")),
    ],
)
def test_one_huge_value_is_named_and_ruins_no_default_method(name, task, value):
    y, new_y = OUTCOMES[task]
    clean, clean_score_on_40, clean_score = fitted_on_clean_bags(name, task)
    with pytest.warns(miltool.MiltoolWarning, match="'Ipc' dwarf"):
        trained = miltool.make_method(name, task).fit(spoilt(BAGS, value), y)
    with pytest.warns(miltool.MiltoolWarning, match="'Ipc' dwarf"):
        tested = clean.score(spoilt(MANY[:40], value), new_y[:40])
    assert tested > clean_score_on_40 - 0.1
    assert trained.score(MANY, new_y) > clean_score - 0.1


def with_column(bags, values):
    return [
        np.column_stack([bag, np.full(len(bag), v)]) for bag, v in zip(bags, values, strict=True)
    ]


def test_a_huge_value_of_a_feature_that_seldom_varies_is_named_too():
    model = miltool.make_method("ridge", "regression").fit(
        with_column(BAGS, np.r_[:50] < 3), TARGET
    )
    with pytest.warns(miltool.MiltoolWarning, match="dwarf"):
        assert model.score(with_column(NEW, 1e6 * (np.r_[:40] < 1)), NEW_TARGET) > 0


@pytest.mark.filterwarnings("error")
def test_large_values_that_several_bags_share_are_a_rare_kind_and_stay():
    doses = np.where(np.r_[:50] < 3, 1000, np.linspace(0, 1, 50))
    model = miltool.make_method("ridge", "regression").fit(with_column(BAGS, doses), doses)
    assert model.predict(with_column(NEW[:1], [1500])) == pytest.approx(1500, rel=0.01)
    with pytest.warns(miltool.MiltoolWarning, match="dwarf"):
        model.fit(with_column(BAGS, np.where(doses > 1, 1e20, doses)), doses)


def test_a_method_says_only_one_thing_of_a_huge_value():
    learner = make_pipeline(FunctionTransformer(np.arcsinh), PoissonRegressor())
    with pytest.warns(miltool.MiltoolWarning) as told:
        miltool.BagStatisticsRegressor(learner).fit(spoilt(BAGS, 1e20), np.exp(TARGET))
    assert {"left so" in str(one.message) for one in told if "dwarf" in str(one)} == {True}


def test_svr_is_unitless_by_itself_too():
    small, large = (miltool.UnitlessSVR().fit(MEANS, unit * TARGET) for unit in (1e-9, 1e3))
    np.testing.assert_allclose(1e9 * small.predict(MEANS), large.predict(MEANS) / 1e3, atol=5e-3)
    assert large.C == 1


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e-18, 0), (1, 1.7e9)])
def test_what_is_printed_keeps_the_targets_digits(
    cli, tmp_path, monkeypatch, few_resamples, unit, offset
):
    monkeypatch.chdir(tmp_path)
    y = unit * TARGET + offset
    write_csv("toy.csv", BAGS, y)
    cli("fit", "toy.csv", "--target", "label", "--method", "ridge", "-o", "model")
    (tmp_path / "model.record").unlink()  # so that the training bags can be scored
    said = miltool.load_model("model").predict(BAGS)
    printed = pd.read_csv(io.StringIO(cli("predict", "model", "toy.csv").stdout))["prediction"]
    np.testing.assert_allclose(printed, said, rtol=0, atol=1e-5 * unit)
    rmse = re.search(r"rmse +(\S+)", cli("evaluate", "model", "toy.csv", "--unrelated").stdout)[1]
    assert float(rmse) / np.sqrt(np.square(said - y).mean()) == pytest.approx(1, abs=0.01)
    low, high = re.search(
        r"label: (\S+) to (\S+),", cli("info", "toy.csv", "--target", "label").stdout
    ).groups()
    assert (float(high) - float(low)) / np.ptp(y) == pytest.approx(1, abs=0.01)
    miltool.compare((BAGS, y), ["ridge"], folds=2, repeats=1, jobs=1, out="out")
    assert miltool.load_results("out/compare").table("rmse").min(axis=None) > 0.1 * unit
    stored = pd.read_csv("out/compare/predictions.csv").sort_values("bag")["label"]
    np.testing.assert_allclose(stored, y, rtol=0, atol=1e-5 * unit)


def test_a_value_too_small_to_be_huge_does_not_ruin_mind_either():
    model = miltool.MInDRegressor().fit(named(BAGS), TARGET)
    assert model.score(spoilt(NEW, 200), NEW_TARGET) > model.score(NEW, NEW_TARGET) - 0.1


def test_a_huge_value_does_not_fill_the_gaps_and_is_capped_on_disk_too(tmp_path, monkeypatch):
    frames = spoilt(BAGS, 1e20)
    np.save(tmp_path / "rows.npy", np.vstack(frames))
    with pytest.warns(miltool.MiltoolWarning, match="dwarf"):
        in_memory = miltool.BagStatistics().fit(frames, Y)
    assert abs(in_memory.cleaner_.means[0]) < 1
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 100)
    on_disk = miltool.Bags(np.load(tmp_path / "rows.npy", mmap_mode="r"), list(map(len, BAGS)))
    with pytest.warns(miltool.MiltoolWarning, match="dwarf"):
        streamed = miltool.BagStatistics().fit(on_disk, Y)
    np.testing.assert_array_equal(streamed.predict_proba(NEW), in_memory.predict_proba(NEW))


def test_a_users_own_code_gets_a_huge_value_as_it_is():
    class Tallest(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            self.tallest_ = bags.instances.max()

    with pytest.warns(miltool.MiltoolWarning, match="'Ipc'.*left so"):
        assert Tallest().fit(spoilt(BAGS, 1e40), Y).tallest_ == 1e40


@pytest.mark.parametrize("name", ["musk1", "musk2", "elephant"])
def test_the_long_tails_of_real_features_are_not_huge(name):
    data, transformer = miltool.load_dataset(name), miltool.StatisticsEmbedding()
    with warnings.catch_warnings(action="error"):
        for train, _ in miltool.BagFolds(10).split(data.bags, data.codes):
            assert np.isfinite(transformer.fit(data.bags[train]).transform(data.bags)).all()


def test_info_and_the_tables_name_the_feature_and_the_bag(cli, tmp_path):
    path = write_csv(tmp_path / "toy.csv", [one.to_numpy() for one in spoilt(BAGS, 1e20, 2)], Y)
    assert "'f2' in 'b1' dwarf" in cli("info", path).stderr
    with pytest.warns(miltool.MiltoolWarning):
        results = miltool.compare(path, ["minb"], folds=2, repeats=1, jobs=1)
    assert "'f2' in 'b1' dwarf" in results.to_markdown()
