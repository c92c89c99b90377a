import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import calibration, metrics

from miltool import Results
from miltool.analysis.differences import compare_methods, is_worse_than_best
from miltool.analysis.roc_curves import FPR_GRID, mean_curves, reliability_curve
from miltool.analysis.table import ScoreTable
from miltool.reporting.blocks import Paragraph
from miltool.reporting.breakdowns import confusion_blocks
from miltool.reporting.formats import as_text
from miltool.reporting.latex import as_latex
from miltool.reporting.outputs import output_files, summary_text
from tests.made_up_results import frame, predicted, results_of


def written(results, name):
    return pd.read_csv(io.StringIO(output_files(results)[name]), index_col="method")


def test_the_interval_over_folds_is_students_with_the_corrected_variance():
    results = results_of(frame({"a": [70], "top": [99.5]}))
    own = results.scores.query("method == 'a'")["accuracy"]
    expected = stats.t.interval(0.95, 9, 70, stats.sem(own) * np.sqrt(1 + 10 * 20 / 80))
    found = written(results, "accuracy_interval.csv")
    assert found.loc["a", ["low", "high"]].tolist() == pytest.approx(expected, abs=0.005)
    assert found.loc["top", "high"] == 100
    assert "[{:.2f}, {:.2f}]".format(*expected) in summary_text(results)


def test_a_paper_table_has_deviations_bold_and_daggers():
    results = results_of(frame({"best": [80], "near": [79.5], "far": [60]}))
    sd = results.scores.groupby("method")["accuracy"].std()
    text = " ".join(Results(results).to_markdown().split())
    assert f"| **80.00 ± {sd['best']:.2f}** | 1.00 |" in text
    assert f"| 79.50 ± {sd['near']:.2f} | 2.00 |" in text
    assert f"| 60.00 ± {sd['far']:.2f}† | 3.00 |" in text
    assert rf"\textbf{{80.00\,$\pm$\,{sd['best']:.2f}}}" in Results(results).to_latex()


def test_daggers_are_corrected_for_all_the_pairs_of_the_table():
    table = ScoreTable.from_results(
        results_of(frame({"best": [80], "b": [74], "c": [79], "d": [79]}))
    )
    p = min(test.p for test in compare_methods(table, "best", 0.05)) / 3
    assert not is_worse_than_best(table, 5.9 * p)["b", "d1"]
    assert is_worse_than_best(table, 6.1 * p)["b", "d1"]


def test_the_lowest_error_is_the_best():
    results = predicted("regression", folds=8)
    good, poor = (
        line
        for line in Results(results).to_markdown().splitlines()
        if line.startswith(("| g", "| p"))
    )
    assert ("**" in good, "†" in good, "**" in poor, "†" in poor) == (True, False, False, True)
    mae = results.scores.query("method == 'good'")["mae"].mean()
    assert f"good,{mae:.4f}\n" in output_files(results)["mae.csv"]


def test_errors_in_tiny_units_do_not_tie():
    results = predicted("regression", folds=8)
    results.scores["rmse"] *= 1e-9
    table = ScoreTable.from_results(results, "rmse")
    assert table.average_ranks.to_dict() == {"good": 1, "poor": 2}
    assert is_worse_than_best(table, 0.05) == {("poor", "d1"): True}


def test_a_test_file_gets_a_confusion_matrix_and_its_stored_intervals():
    results = predicted("classification")
    bags = results.predictions.query("method == 'poor'")
    expected = metrics.confusion_matrix(bags["label"], bags["prediction"], labels=["yes", "no"])
    assert written(results, "confusion.csv").loc["poor", "bags"].tolist() == list(expected.flat)
    assert "yes {} {} no {} {}".format(*expected.flat) in " ".join(
        as_text(confusion_blocks(results)).split()
    )
    low, high = written(results, "accuracy_interval.csv").loc["poor", ["low", "high"]]
    assert (low, high) == pytest.approx(results.run.cells[1].intervals["accuracy"], abs=0.006)
    assert rf"{low:.2f}, {high:.2f}\]" in Results(results).to_markdown()


def test_reliability_is_scikit_learns_calibration_curve_with_scipys_intervals():
    results = predicted("classification", bags=60)
    bags = results.predictions.query("method == 'poor'")
    true, said = calibration.calibration_curve(
        bags["label"] == "no", bags["probability"], n_bins=4, strategy="quantile"
    )
    found = reliability_curve(pd.concat([bags, bags.assign(repeat=2)]), results.run.datasets[0])
    assert np.allclose(found[["predicted", "observed"]].T, [said, true])
    ends = stats.binomtest(round(15 * true[0]), 15).proportion_ci(method="wilson")
    assert found[["low", "high"]].iloc[0].tolist() == pytest.approx(ends)


@pytest.mark.parametrize("folds", [1, 4])
def test_the_areas_under_the_curves_are_the_tables_figures(folds):
    results = predicted("classification", folds=folds)
    bags, data = results.predictions.query("method == 'poor'"), results.run.datasets[0]
    curves, scores = mean_curves(bags, data), results.scores.query("method == 'poor'")
    areas = [100 * np.trapezoid(curve, FPR_GRID) for curve in curves[:2]]
    assert areas == pytest.approx(scores[["auc", "average_precision"]].mean().tolist(), abs=0.3)


def test_the_names_in_a_note_get_latexs_opening_quotation_mark():
    assert "(`a' and `b c') of Holm's" in as_latex([Paragraph("('a' and 'b c') of Holm's")])
