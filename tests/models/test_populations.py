"""The test of what each population adds to a score, against SciPy and on noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from miltool import Bags, Dataset
from miltool.models.populations import ScoredFold, population_effects

SIZE = 30


def cohort(y, rng, groups=None):
    kinds = pd.Categorical(rng.choice([*"abc"], SIZE * len(y)))
    bags = Bags(np.zeros((len(kinds), 1)), [SIZE] * len(y), groups=groups)
    ids, classes = tuple(map(str, range(len(y)))), tuple(range(max(y) + 1))
    return Dataset("cells", bags, ids, classes, np.array(y), populations=kinds)


def effects(data, scores, strata=None, n_folds=1):
    bags = np.array_split(np.arange(len(data.ids)), n_folds)
    folds = list(map(ScoredFold, bags, np.split(scores, n_folds)))
    return pd.DataFrame(population_effects(data, [folds], strata)).set_index("population")


def test_on_a_test_set_it_is_students_t_test_of_the_parts():
    rng = np.random.default_rng(0)
    data = cohort([0, 1] * 12, rng)
    is_b = np.asarray(data.populations == "b")
    scores = rng.normal(size=len(is_b)) + 0.5 * is_b * data.bags.spread(data.y)
    parts = data.bags.mean((scores - scores.mean()) * is_b)
    test, table = stats.ttest_ind(parts[1::2], parts[::2]), effects(data, scores)
    assert table.index[0] == "b"
    row = table.loc["b"]
    assert (row["low"], row["high"]) == pytest.approx(tuple(test.confidence_interval()))
    assert row["p"] == pytest.approx(3 * test.pvalue / 2)
    shares = data.bags.mean(is_b)
    assert row["share"] == pytest.approx(shares.mean())
    assert row["share_difference"] == pytest.approx(shares[1::2].mean() - shares[::2].mean())
    means = data.bags.mean(scores)
    assert table["difference"].sum() == pytest.approx(means[1::2].mean() - means[::2].mean())


def test_the_level_of_a_folds_scores_does_not_count():
    rng = np.random.default_rng(1)
    data = cohort([0, 0, 0, 1] * 3 + [0, 1, 1, 1] * 3, rng)
    scores = rng.normal(size=data.bags.n_instances)
    raised = scores + np.repeat([0, 100], len(scores) // 2)
    pd.testing.assert_frame_equal(effects(data, scores, None, 2), effects(data, raised, None, 2))


def test_nor_does_their_scale():
    rng = np.random.default_rng(1)
    data = cohort([0, 1] * 12, rng)
    scores = rng.normal(0.5 * (data.populations == "b") * data.bags.spread(data.y))
    stretched = scores * np.repeat([1, 30], len(scores) // 2)
    p_values = [effects(data, values, None, 2)["p"] for values in (scores, stretched)]
    pd.testing.assert_series_equal(*p_values)
    assert p_values[0].min() < 0.5


def test_cross_validation_doubles_the_variance_and_an_interval_reaches_zero():
    rng = np.random.default_rng(2)
    data = cohort([0, 1] * 12, rng)
    scores = rng.normal(size=data.bags.n_instances) + data.bags.spread(data.y)
    one, two = (effects(data, scores, None, n_folds).loc["a"] for n_folds in (1, 2))
    assert (two["high"] - two["low"]) / (one["high"] - one["low"]) == pytest.approx(1.41, abs=0.1)
    assert (effects(data, -scores, None, 2)["high"] == 0).all()
    assert (effects(data, -scores)["high"] < 0).all()


@pytest.mark.parametrize("design", ["few positive", "groups", "batch", "three classes"])
def test_noise_is_seldom_named(design):
    rng, index, named = np.random.default_rng(3), np.arange(36), []
    y = {"few positive": index < 5, "three classes": index % 3}.get(design, index // 3 % 2)
    groups = index // 3 if design == "groups" else None
    batch = (y ^ (index < 6)) if design == "batch" else None
    for _ in range(100):
        data, n_columns = cohort(y.astype(int), rng, groups), 3 if y.max() > 1 else 1
        of_bag = rng.normal(size=(36, n_columns))[index if groups is None else groups]
        of_bag += 0 if batch is None else 4 * batch[:, None]
        scores = rng.normal(data.bags.spread(of_bag), 0.3)
        named.append(effects(data, scores, batch)["p"].min() < 0.05)
    assert np.mean(named) <= 0.08


def test_constant_scores_name_nothing():
    data = cohort([0, 1] * 6, np.random.default_rng(4))
    table = effects(data, np.full(data.bags.n_instances, 0.1))
    assert (table["difference"] == 0).all()
    assert (table["p"] == 1).all()


def test_only_shares_are_known_if_no_stratum_has_both_outcomes():
    rng = np.random.default_rng(5)
    data = cohort([0, 1] * 6, rng)
    data = replace(data, populations=data.populations.add_categories("absent"))
    table = effects(data, rng.normal(size=data.bags.n_instances), strata=data.y)
    assert table["share"].sum() == pytest.approx(1)
    assert len(table) == 3
    assert table.drop(columns="share").isna().all(axis=None)


@pytest.mark.parametrize("artefact", [1e6, -np.inf])
def test_one_extreme_score_changes_little(artefact):
    rng = np.random.default_rng(6)
    data = cohort([0, 1] * 12, rng)
    scores = rng.normal(2 * (data.populations == "b") * data.bags.spread(data.y))
    scores[np.argmax(data.populations == "a")] = artefact
    assert effects(data, scores).query("p < 0.001").index[0] == "b"


def test_sites_that_are_left_out_in_turn_allow_a_test_that_keeps_its_level():
    rng, named = np.random.default_rng(7), []
    for signal in [0] * 100 + [2]:
        data = cohort([0, 1] * 15, rng, groups=np.arange(30) // 6)
        of_site = rng.normal(signal, 0.3, 5)[data.bags.groups]
        scores = rng.normal((data.populations == "b") * data.bags.spread(data.y * of_site))
        named.append(effects(data, scores, n_folds=5)["p"].min() < 0.05)
    assert named.pop()
    assert np.mean(named) <= 0.08


def test_gaps_in_a_covariate_do_not_let_its_effect_back_in():
    rng = np.random.default_rng(8)
    data = cohort([0, 1] * 60, rng)
    age = rng.normal(2 * data.y)
    scores = rng.normal((data.populations == "b") * data.bags.spread(age), 0.1)
    assert effects(data, scores)["p"].min() < 0.001
    covariates = pd.DataFrame({"age": np.where(np.arange(120) < 60, np.nan, age), "none": np.nan})
    data = replace(data, bags=data.bags.with_covariates(covariates))
    assert effects(data, scores)["p"].min() > 0.05
