import io
import json

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.core.folds import inner_folds
from miltool.core.tasks import CLASSIFICATION, REGRESSION
from tests.synthetic import planted_bags, write_csv

RIDGE = {"type": "statistics", "estimator": "ridge"}
LDA = {"type": "statistics", "estimator": "lda"}


def molecules(n, seed):
    random = np.random.default_rng(seed)
    bags = [random.normal(5, size=(size, 4)) for size in random.integers(2, 6, n)]
    return bags, np.array([bag[:, 0].max() for bag in bags]) + random.normal(0, 0.3, n)


@pytest.fixture(scope="module")
def model():
    return miltool.fit(molecules(200, 0), RIDGE, uncertainty=True)


def test_the_interval_is_the_conformal_rank_of_the_held_out_errors_around_the_whole_fit(model):
    bags, y = molecules(200, 0)
    errors = []
    for train, test in inner_folds(REGRESSION, y, None, 10):
        part = miltool.make_method(RIDGE, "regression").fit([bags[n] for n in train], y[train])
        errors += [*np.abs(part.predict([bags[n] for n in test]) - y[test])]
    said = model.predict(bags, level=0.8)
    assert said["prediction"].equals(miltool.fit((bags, y), RIDGE).predict(bags)["prediction"])
    rank = int(np.ceil(201 * 0.8))
    np.testing.assert_allclose(said["high"] - said["prediction"], sorted(errors)[rank - 1])
    np.testing.assert_allclose(said["prediction"] - said["low"], sorted(errors)[rank - 1])


def test_new_bags_are_covered_and_familiar_and_evaluate_says_so(model):
    bags, y = molecules(600, 1)
    said, judged = model.predict(bags), model.evaluate(bags, y).to_dict()
    assert 86 < judged["coverage"] < 94
    assert judged["coverage"] == pytest.approx(
        100 * ((said["low"] <= y) & (y <= said["high"])).mean()
    )
    assert judged["unfamiliar"] == pytest.approx(100 * said["unfamiliar"].mean())
    assert judged["unfamiliar"] < 5


@pytest.mark.filterwarnings("ignore:.*dwarf")
@pytest.mark.parametrize(
    ("scale", "shift"), [(20, 0), (0.05, 0), (1, -6), (1, [0, 0, 15, 0]), (1e200, 0)]
)
def test_far_bags_are_unfamiliar_even_where_the_method_tames_their_values(model, scale, shift):
    far = [bag * scale + shift for bag in molecules(40, 2)[0]]
    assert model.predict(far)["unfamiliar"].all()


def test_groups_are_held_out_whole_and_count_once():
    bags, y = molecules(40, 3)
    copies = miltool.Bags(np.vstack(bags * 4), [len(b) for b in bags] * 4, groups=[*range(40)] * 4)
    nearest = {"type": "statistics", "estimator": {"type": "knn", "n_neighbors": 1}}
    fitted = miltool.fit((copies, np.tile(y, 4)), nearest, uncertainty=True)
    judged = fitted.evaluate(*molecules(200, 4), group="none")
    assert judged.coverage > 80  # a leak would give no width at all
    with pytest.raises(miltool.MiltoolError, match=r"40 training .* at most 0\.975"):
        fitted.predict(bags, level=0.99)


@pytest.mark.parametrize(("n_classes", "method"), [(2, LDA), (3, LDA), (2, "minb")])
def test_sets_of_classes_cover_and_hold_the_prediction(n_classes, method):
    def data(n, seed):
        random, y = np.random.default_rng(seed), np.arange(n) % n_classes
        gain = 20 if method == "minb" else 1  # so many instances make its probabilities 0 or 1
        bags = [random.normal(code / gain**0.5 * 0.8, size=(3 * gain, 2)) for code in y]
        return bags, np.array(list("abc"))[y]

    positive = "b" if n_classes == 2 else None
    fitted = miltool.fit(data(150, 0), method, uncertainty=True, positive=positive)
    bags, y = data(600, 1)
    said = fitted.predict(bags, level=0.95)
    sets = said["classes"].str.split("|")
    assert 0.91 < np.mean([label in one for label, one in zip(y, sets, strict=True)]) < 0.985
    assert all(label in one for label, one in zip(said["prediction"], sets, strict=True))
    assert 1 < sets.str.len().mean() < n_classes - 0.2
    if n_classes == 2:
        assert fitted.predict(bags, level=0.95, positive="a")["classes"].equals(said["classes"])


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_commands_give_what_python_does_and_the_file_keeps_it(cli):
    write_csv("train.csv", *planted_bags(40, shift=2)[:2], prefix="t")
    write_csv("new.csv", *planted_bags(20, shift=2, seed=1)[:2])
    fitted = miltool.fit("train.csv", "minb", uncertainty=True)
    cli("fit", "train.csv", "--method", "minb", "--uncertainty", "-o", "m.model")
    miltool.Model.load("m.model").save("again.model")
    said = cli("predict", "again.model", "new.csv", "--level", 0.95).stdout
    said, ours = (
        pd.read_csv(io.StringIO(said), dtype={"classes": str}),
        fitted.predict("new.csv", level=0.95),
    )
    assert list(said)[-2:] == ["classes", "unfamiliar"]
    assert said.iloc[:, -2:].values.tolist() == ours.iloc[:, -2:].values.tolist()
    judged = json.loads(cli("evaluate", "m.model", "new.csv", "--json", "--level", 0.5).stdout)
    assert (judged["level"], judged["width"]) == (0.5, 1)
    assert judged["coverage"] == judged["metrics"]["accuracy"]["value"]
    assert "90% is 0.9" in cli("predict", "m.model", "new.csv", "--level", 90).stderr
    cli("fit", "train.csv", "--method", "minb", "-o", "plain.model")
    assert "with --uncertainty" in cli("predict", "plain.model", "new.csv", "--level", 0.9).stderr


def test_too_few_bags_are_refused():
    with pytest.raises(miltool.MiltoolError, match="needs 10 bags, and has 9"):
        miltool.fit(molecules(9, 0), RIDGE, uncertainty=True)


def test_a_blank_bag_is_unfamiliar_and_so_is_one_in_which_a_constant_varies():
    bags, y = molecules(60, 0)
    bags = [np.pad(bag, [(0, 0), (0, 1)]) for bag in bags]
    fitted = miltool.fit((bags, y), RIDGE, uncertainty=True)
    new = [bags[0], bags[0] * np.nan, bags[0] + [0, 0, 0, 0, 1], bags[0] * [1, 1, np.nan, 1, 1]]
    assert fitted.predict(new)["unfamiliar"].tolist() == [False, True, True, True]


def test_a_cutoff_does_not_rule_out_the_more_probable_class():
    spec = LDA | {"cutoff": {"sensitivity": 0.97}}
    fitted = miltool.fit(planted_bags(100, shift=2)[:2], spec, uncertainty=True)
    said = fitted.predict(planted_bags(100, shift=2, seed=1)[0], level=0.6)
    doubtful = said[(said["score"] > 0) & (said["p_1"] < 0.5)]
    assert set(doubtful["classes"]) == {"0|1"}


def rare_class(n, share, seed):
    random, y = np.random.default_rng(seed), 1 * (np.arange(n) < share * n)
    return list(random.normal(0.5 * y[:, None, None], size=(n, 3, 2))), y


def test_a_rare_class_is_covered_too_and_evaluate_tells_each_classes_coverage(few_resamples):
    fitted = miltool.fit(rare_class(375, 0.08, 0), LDA, uncertainty=True)
    judged = fitted.evaluate(*rare_class(1000, 0.3, 1))
    by_class = judged.to_dict()["coverage_by_class"]
    assert min(by_class["0"], by_class["1"]) > 85
    assert judged.width < 1.8
    assert f"{by_class['1']:.1f}% of '1'" in " ".join(str(judged).split())
    turned = fitted.evaluate(*rare_class(1000, 0.3, 1), positive=0)
    assert turned.coverage_by_class == {0: by_class["0"], 1: by_class["1"]}


def test_a_class_too_rare_for_the_level_is_never_ruled_out():
    fitted = miltool.fit(rare_class(100, 0.05, 0), LDA, uncertainty=True)
    assert fitted.predict(rare_class(100, 0, 1)[0])["classes"].str.contains("1").all()


def test_evaluate_says_when_no_model_would_do_better_and_intervals_fail(model, few_resamples):
    bags, y = molecules(100, 1)
    assert model.evaluate(bags, y).notes is None
    judged = model.evaluate(bags, y[::-1])
    blind = np.sqrt(np.mean(np.square(y - molecules(200, 0)[1].mean())))
    short, worse, advice = judged.to_dict()["notes"]
    assert "do not predict with that method" in advice
    assert f"against {blind:.4f} for the training mean" in worse
    assert f"cover only {judged.coverage:.1f}%" in short
    assert "Worse than no model" in str(judged)


def test_a_class_with_the_separator_in_its_name_is_quoted_in_a_set():
    region, classes = np.array([[True, True, True], [True, False, False]]), ("ER|PR", "ER", "PR")
    assert CLASSIFICATION.region_columns(region, classes)["classes"] == ['ER|"ER|PR"|PR', '"ER|PR"']
