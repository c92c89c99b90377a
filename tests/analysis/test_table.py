import numpy as np
import pytest

from miltool.analysis.table import ScoreTable, round_half_up
from tests.made_up_results import frame, paper_run, results_of


def test_a_cell_is_the_plain_mean_of_its_folds_whatever_their_size():
    results = results_of(frame({"a": [0]}), folds=2)
    results.scores["accuracy"] = [100, 50, 50, 50]
    results.scores["n_test"] = [90, 1, 1, 1]
    table = ScoreTable.from_results(results)
    assert table.values.loc["a", "d1"] == 62.5
    assert table.stds.loc["a", "d1"] == 25


def test_ties_are_judged_on_the_printed_figures():
    table = ScoreTable.from_results(
        results_of(frame({"a": [80.004], "b": [79.996], "c": [80.006]}))
    )
    assert table.average_ranks.to_dict() == {"a": 2.5, "b": 2.5, "c": 1}


@pytest.mark.parametrize("value", [72.125, 72.125 - 1e-12, 72.125 + 1e-12])
def test_halves_round_up_whatever_the_last_bits(value):
    assert round_half_up(value) == 72.13
    assert round_half_up(-value) == -72.13


def test_a_metric_that_is_undefined_on_one_fold_gives_no_figure():
    results = results_of(frame({"a": [70], "b": [80]}))
    results.scores.loc[0, "auc"] = np.nan
    assert ScoreTable.from_results(results, "auc").values["d1"].isna().tolist() == [True, False]


def test_a_missing_data_set_is_left_out_though_quoted_rows_have_it():
    table = ScoreTable.from_results(paper_run("table3", missing=["fox", "tiger"]))
    assert table.ranked_values.shape == (10, 3)
    assert any("Left out" in line and "fox and tiger" in line for line in table.ranking_notes)
    assert any("other folds" in line for line in table.ranking_notes)


def test_quoted_rows_are_accuracies_only():
    assert ScoreTable.from_results(paper_run("table3"), "auc").values.shape == (3, 5)


@pytest.mark.parametrize(("shape", "kept"), [((6, 3), (5, 3)), ((3, 6), (3, 5)), ((2, 2), (2, 1))])
def test_a_hole_costs_its_method_or_its_data_set_whichever_is_less(shape, kept):
    values = frame({f"m{row}": np.arange(shape[1]) + row for row in range(shape[0])})
    values.iloc[0, 0] = np.nan
    assert ScoreTable("t", values).ranked_values.shape == kept


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_not_ranked_is_named(seed):
    random = np.random.default_rng(seed)
    scores = np.where(random.random((5, 4)) < 0.2, np.nan, random.integers(0, 4, (5, 4)))
    table = ScoreTable("t", frame({f"m{index}": row for index, row in enumerate(scores)}))
    methods = len(table.ranked_values)
    assert table.ranked_values.notna().all(axis=None)
    assert (table.ranks.sum() == methods * (methods + 1) / 2).all()
    for name in [*table.values.index, *table.values.columns]:
        ranked = name in table.ranked_values.index or name in table.ranked_values.columns
        assert ranked != any(name in line or "Nothing" in line for line in table.ranking_notes)
