import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from miltool import MiltoolError, MiltoolWarning
from miltool.analysis.risk_groups import RiskGroups
from miltool.analysis.survival_calibration import calibration_bins
from miltool.analysis.table import ScoreTable
from miltool.core.survival import survival_records
from miltool.experiments.records import DatasetRecord
from miltool.reporting import figures, plotting, study
from miltool.reporting.plots import list_plots
from miltool.reporting.plotting import render
from miltool.reporting.survival_curves import log_rank_blocks
from tests.made_up_results import frame, predicted, results_of
from tests.reporting.made_up_survival import survival_run


@pytest.fixture
def _blank_figures(monkeypatch):
    """Drawing is slow, and what the files show does not matter here."""
    blank = {
        kind: render(lambda figure: figure.set_size_inches(1, 1), kind) for kind in ("pdf", "png")
    }
    monkeypatch.setattr(figures, "render", lambda draw, kind: blank[kind])


def written(folder, *runs, force=False):
    paths = figures.write_figures(list(map(ScoreTable.from_results, runs)), [], folder, [], force)
    return [str(path.relative_to(folder)) for path in paths]


def plots_of(results):
    plots = list_plots(ScoreTable.from_results(results), study.metric_tables(results))
    return {plot.name: plot for plot in plots.flattened()}


def panels(plot):
    with matplotlib.style.context(plotting._STYLE):
        plot.draw(figure := Figure())
    return figure.axes


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


@pytest.mark.usefixtures("_blank_figures")
def test_the_names_of_runs_stay_in_the_folder_and_apart(tmp_path):
    runs = [predicted("regression") for _ in range(4)]
    for results, name in zip(runs, ["../Été B", "ete_b", "ete b 2", "腫瘍"], strict=True):
        results.run.name = name
    stems = ["ete-b", "ete-b-2", "ete-b-2-2", "run"]
    assert written(tmp_path, *runs)[::2] == [f"{stem}_scatter.pdf" for stem in stems]


@pytest.mark.usefixtures("_blank_figures")
def test_no_figure_is_written_if_one_would_replace_the_users_file(tmp_path):
    results, own = survival_run(), tmp_path / "forest.png"
    own.write_text("mine")
    with pytest.raises(MiltoolError, match="force"):
        written(tmp_path, results)
    assert list(tmp_path.iterdir()) == [own]
    with pytest.raises(MiltoolError, match="name a folder"):
        written(own, results)
    names = written(tmp_path, results, force=True)
    assert names[1::2] == ["kaplan_meier.png", "calibration_60.png", "forest.png"]
    assert written(tmp_path, results, results) == names


@pytest.mark.usefixtures("_blank_figures")
def test_a_run_without_predictions_says_why_it_has_only_ranks(tmp_path):
    with pytest.warns(MiltoolWarning, match="predictions.csv is not with"):
        names = written(tmp_path, results_of(frame({"a": [70, 80], "b": [75, 60]})))
    assert names == ["ranks_accuracy.pdf", "ranks_accuracy.png"]


@pytest.mark.parametrize("folds", [1, 4])
def test_a_legend_has_the_figures_of_the_table(folds):
    results = predicted("classification", folds=folds)
    results.run.metrics = ["auc", "average_precision", "brier"]
    results.run.cells[0].intervals = {"auc": (80.004, 99.5)} if folds == 1 else {}
    (_, auc, precision, brier), _ = study.summary_blocks(results)[0].rows
    plots = plots_of(results)
    assert "[" in auc
    assert legend(panels(plots["roc"])[0])[0] == f"good: AUC {auc}"
    assert legend(panels(plots["precision_recall"])[0])[0] == f"good: AP {precision}"
    assert legend(panels(plots["calibration"])[0])[0] == f"Brier score {brier}"


def test_the_best_methods_three_rows_come_first_and_long_names_cover_nothing():
    name = "network(pooling: gated_attention, width: 128, learning_rate: 0.001) $x^$"
    plot = plots_of(survival_run([name, "b", "c", "d"]))["calibration_60"]
    shown = panels(plot)
    titles = [" ".join(axes.get_title().split()) for axes in shown]
    assert titles[:3] == [name, f"{name} (instances alone)", "covariates"]
    assert "Only the best" in plot.caption
    assert "months = 60" in shown[0].get_xlabel()
    boxes = [part.get_window_extent() for a in shown for part in (a.title, a.get_legend(), a.patch)]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_forest_plot_has_the_numbers_and_arrows_for_what_is_cut_off():
    (axes,) = panels(plots_of(survival_run())["forest"])
    texts = {text.get_text() for text in axes.texts}
    assert {"score (per SD)", "1.85 [1.32, 2.60]", "<0.001", "stage=IV", "n/a"} <= texts
    markers = [line.get_marker() for line in axes.lines if line.get_marker() != "None"]
    assert (axes.get_xscale(), markers) == ("log", ["s", "s", "s", "<", ">"])


def test_risk_groups_go_by_the_cut_of_training_and_by_a_patients_majority():
    bags = pd.DataFrame({"group": list("aaabbc"), "time": [1, 1, 1, 2, 2, 3], "risk": range(6)})
    bags = bags.assign(risk_group=["low", "high", "low", "low", "high", "low"])
    bags = bags.assign(event=1, repeat=1, fold=[1, 1, 1, 2, 2, 3])
    groups = RiskGroups.from_rows(bags, DatasetRecord(name="", groups=3))
    assert [y["time"].tolist() for y in groups] == [[1, 3], [2]]


def test_the_table_and_the_caption_say_how_the_risks_were_cut():
    results = survival_run()
    results.predictions.loc[results.predictions["method"] == "covariates", "risk_group"] = "low"
    grid, notes = log_rank_blocks(results)
    assert grid.rows[2][3:] == ["0 of 0", "n/a", "n/a", "n/a"]
    assert any("is empty" in line for line in notes.lines)
    assert all(
        "training" in text for text in (grid.title, plots_of(results)["kaplan_meier"].caption)
    )
    del results.predictions["risk_group"]
    assert "at the median" in log_rank_blocks(results)[0].title
    assert "at the median" in plots_of(results)["kaplan_meier"].caption


def test_the_hazard_ratio_of_risk_groups_is_that_of_their_rates():
    random = np.random.default_rng(0)
    low, high = (
        survival_records(np.ones(n, bool), random.exponential(mean, n))
        for n, mean in [(1500, 3), (500, 1)]
    )
    ratio, lower, upper = RiskGroups(low, high).hazard_ratio()
    assert 2.5 < lower < 3 < upper < 3.6
    assert ratio == pytest.approx(np.sqrt(lower * upper))


def test_a_bin_that_is_not_followed_until_the_time_has_an_upper_bound():
    bags = pd.DataFrame({"time": [1, 2, 3, 4, 5, 6, 8, 9, 9], "event": [1, 1, 1, 1, 0, 0, 1, 0, 0]})
    bags = bags.assign(survival_8=np.repeat([0.1, 0.5, 0.9], 3), repeat=1, fold=1)
    bags = pd.concat([bags, bags.assign(repeat=2, survival_8=0.3)])
    bins = calibration_bins(bags, DatasetRecord(name=""), 8.0)
    np.testing.assert_allclose(bins["predicted"], [0.1, 0.5, 0.9])
    np.testing.assert_allclose(bins["observed"], [0, 2 / 3, 2 / 3])
    assert bins.query("is_upper_bound")["low"].to_dict() == {1: 0}
    assert bins["high"][0] > 0.5  # three bags do not make it certain
