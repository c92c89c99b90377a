import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from miltool.analysis.significance import RankTests, wilcoxon
from miltool.analysis.table import ScoreTable
from tests.made_up_results import frame, published


def random_table(seed, methods=5, datasets=12, decimals=0, step=1.2):
    random = np.random.default_rng(seed)
    scores = random.normal(70, 2, (methods, datasets)) + step * np.arange(methods)[:, None]
    return ScoreTable("t", frame({f"m{i}": row for i, row in enumerate(scores.round(decimals))}))


@pytest.mark.parametrize(
    ("name", "statistic", "p"),
    [("table1", 12.36, 0.089), ("table2", 13.46, 0.036), ("table3", 17.95, 0.036)],
)
def test_friedman_on_the_published_tables(name, statistic, p):
    tests = RankTests(ScoreTable(name, published(name)))
    assert tests.friedman.statistic == pytest.approx(statistic, abs=0.005)
    assert tests.friedman.p == pytest.approx(p, abs=0.0005)
    assert tests.significant == (p < 0.05)


@pytest.mark.parametrize("seed", range(5))
def test_friedman_with_ties_agrees_with_scipy(seed):
    table = random_table(seed)
    expected = stats.friedmanchisquare(*table.values.to_numpy())
    found = RankTests(table).friedman
    assert (found.statistic, found.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_iman_davenport_is_the_two_way_anova_of_the_ranks():
    table = random_table(0)
    ranks = table.ranks.to_numpy()
    means = ranks.mean(axis=1, keepdims=True)
    between = 12 * np.square(means - 3).sum() / 4
    residual = np.square(ranks - means).sum() / 44
    found = RankTests(table).iman_davenport
    assert found.statistic == pytest.approx(between / residual)
    assert found.p == pytest.approx(stats.f.sf(between / residual, 4, 44))


def test_the_critical_difference_for_eight_methods():
    tests = RankTests(ScoreTable("trial", pd.DataFrame(np.eye(8, 5), list("abcdefgh"))))
    assert tests.critical_difference == pytest.approx(3.031 * (72 / 30) ** 0.5, abs=0.001)


@pytest.mark.parametrize("seed", range(5))
def test_nemenyi_agrees_with_scikit_posthocs(seed):
    posthocs = pytest.importorskip("scikit_posthocs")
    tests = RankTests(random_table(seed))
    p = posthocs.posthoc_nemenyi_friedman(tests.table.values.T)
    expected = {frozenset(pair) for pair, value in p.stack().items() if value < 0.05}
    found = {
        frozenset((name, other)) for name, worse in tests.better_than.items() for other in worse
    }
    assert found == expected != set()


@pytest.mark.parametrize("seed", range(3))
def test_wilcoxon_holm_agrees_with_scikit_posthocs(seed):
    posthocs = pytest.importorskip("scikit_posthocs")
    values = random_table(seed, decimals=6).values
    p = posthocs.posthoc_wilcoxon(values.to_numpy().tolist(), p_adjust="holm").to_numpy()
    pairs = RankTests(ScoreTable("t", values, decimals=6)).pairwise
    assert len(pairs) == 10
    for pair in pairs:
        assert pair.holm_p == pytest.approx(p[int(pair.better[1]), int(pair.worse[1])])


@pytest.mark.parametrize("size", [4, 7, 9, 80])
def test_wilcoxon_with_ties_and_zeros_agrees_with_scipy(size):
    differences = np.random.default_rng(size).integers(-2, 5, size).astype(float)
    assert wilcoxon(differences)[1] == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_equal_printed_differences_tie_in_wilcoxons_test():
    table = ScoreTable("t", frame({"a": [0.3, 70.1, 50.2, 9], "b": [0.2, 70.2, 50.1, 1]}))
    assert RankTests(table).pairwise[0].p == pytest.approx(stats.wilcoxon([1, -1, 1, 80]).pvalue)


def test_a_baseline_shrinks_holms_family():
    tests = RankTests(random_table(0), baseline="m0")
    assert [pair.worse for pair in tests.pairwise] == ["m0"] * 4
    best = min(tests.pairwise, key=lambda pair: pair.p)
    assert best.holm_p == pytest.approx(4 * best.p)


@pytest.mark.parametrize(("datasets", "significant"), [(4, False), (5, False), (6, True)])
def test_two_methods_need_six_data_sets_though_chi_square_would_pass_four(datasets, significant):
    tests = RankTests(random_table(0, methods=2, datasets=datasets, step=20))
    assert tests.friedman.p < 0.05
    assert (tests.significant, tests.too_few_datasets) == (significant, not significant)
    assert tests.better_than == ({"m1": ["m0"]} if significant else {})


def test_lower_is_better_turns_every_result_round():
    values = random_table(0).values
    errors = RankTests(ScoreTable("t", 100 - values, lower_is_better=True))
    scores = RankTests(ScoreTable("t", values))
    assert (errors.better_than, errors.pairwise) == (scores.better_than, scores.pairwise)


def test_identical_methods_do_not_differ():
    tests = RankTests(ScoreTable("t", frame({name: [1] * 8 for name in "abc"})))
    assert (tests.friedman.p, tests.pairwise[0].holm_p, tests.significant) == (1, 1, False)


@pytest.mark.parametrize("seed", range(24))
def test_two_methods_share_a_group_just_when_neither_beats_the_other(seed):
    tests = RankTests(random_table(seed, 2 + seed % 8, 3 + seed, step=seed % 3))
    for one, other in itertools.combinations(tests.average_ranks.index, 2):
        differ = other in tests.better_than.get(one, ()) or one in tests.better_than.get(other, ())
        assert differ != any(one in group and other in group for group in tests.cliques)
