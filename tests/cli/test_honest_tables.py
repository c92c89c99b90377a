"""Test labels, sampled bags, replaced tables, and the words around the figures."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.analysis.conclusions import judge_conclusions
from miltool.analysis.table import ScoreTable
from miltool.core.resources import shipped_folder
from tests.made_up_results import frame, paper_run, results_of
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=30)
NEW, NEW_Y, _ = planted_bags(n_bags=30, seed=1)
QUICK = ["--method", "minb", "--jobs", 1]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, few_resamples):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["compare", "evaluate"])
def held_out(request, cli):
    def score(train, test, *options):
        write_csv("siteA.csv", BAGS, np.resize(train, 30), "t")
        write_csv("siteB.csv", NEW, np.resize(test, 30))
        if request.param == "compare":
            return cli("compare", "siteA.csv", "--test", "siteB.csv", *QUICK, *options)
        assert (
            cli("fit", "siteA.csv", "--method", "minb", "-o", "my.model", *options).exit_code == 0
        )
        return cli("evaluate", "my.model", "siteB.csv")

    return score


@pytest.mark.parametrize(
    ("negative", "options"),
    [("not toxic", []), *((name, ["--positive", "toxic"]) for name in ("not toxic", "inert"))],
)
@pytest.mark.parametrize("with_negative", [True, False])
def test_an_unknown_test_label_is_refused_by_its_own_name(
    held_out, negative, with_negative, options
):
    test = [*[negative] * with_negative, "toxic", "irritant"]
    result = held_out([negative, "toxic"], test, *options)
    assert result.exit_code == 1
    assert "labels that training lacks: 'irritant'." in result.stderr


def test_one_against_the_rest_points_out_a_label_that_it_never_met(held_out):
    train = ["inert", "toxic", "mild", "toxic"]
    known = held_out(train, train, "--positive", "toxic")
    assert (known.exit_code, "took" in known.stderr) == (0, False)
    new = held_out(train, ["inert", "toxic", "irritant"], "--positive", "toxic")
    assert (new.exit_code, "took 'irritant' for 'not toxic'" in new.stderr) == (0, True)


def test_a_test_bag_whose_label_is_pending_counts_for_no_class(held_out):
    train = ["inert", "toxic", "mild", "toxic"]
    result = held_out(train, ["inert", "toxic", "pending"], "--positive", "toxic")
    assert (result.exit_code, "left out the bags that have no label" in result.stderr) == (0, True)


def test_a_model_samples_new_bags_as_it_did_its_own(cli):
    def read(*arguments):
        return pd.read_csv(io.StringIO(cli(*arguments).stdout))

    for name, seed in (("train.csv", 0), ("new.csv", 1)):
        bags, y, _ = planted_bags(n_bags=30, sizes=(60, 80), seed=seed)
        write_csv(name, [bag + 2 * label for bag, label in zip(bags, y, strict=True)], y, name[0])
    spec = "{type: statistics, statistics: [sum], estimator: lda}"
    cli("fit", "train.csv", "--method", spec, "--max-instances", 5, "-o", "my.model")
    told = read("predict", "my.model", "new.csv")
    assert told.equals(read("predict", "my.model", "new.csv", "--max-instances", 5))
    assert not told.equals(read("predict", "my.model", "new.csv", "--max-instances", 99))
    figures = json.loads(cli("evaluate", "my.model", "new.csv", "--json").stdout)
    assert figures["metrics"]["accuracy"]["value"] == 100
    explained = read("explain", "my.model", "new.csv").groupby("bag", sort=False)
    assert explained["prediction"].first().tolist() == told["prediction"].tolist()
    assert explained.size().tolist() == list(map(len, bags))
    assert "samples of" not in cli("explain", "my.model", "new.csv").stderr
    with pytest.warns(miltool.MiltoolWarning, match="max_instances=5"):
        miltool.load_model("my.model").predict(bags)

    train = miltool.load_dataset("train.csv", max_instances=5)
    miltool.save_model(miltool.make_method(spec).fit(train.bags, train.labels), "python.model")
    miltool.save_model(miltool.load_model("my.model"), "again.model")
    for name in ("python.model", "again.model"):
        assert read("predict", name, "new.csv").equals(told)
    assert (
        miltool.compare(train, [spec], test="new.csv", jobs=1).table("accuracy").iloc[0, 0] == 100
    )


@pytest.mark.parametrize("name", ["mind", "set_kernel", "cce", "migraph", "minb"])
def test_max_bag_size_samples_each_bag_under_every_method(name):
    model = miltool.make_method({"type": name, "max_bag_size": 2}).fit(BAGS, Y)
    assert model.estimator.get_params() == miltool.make_method(name).get_params()
    assert set(model._transform_bags(miltool.Bags(np.ones((9, 5)), [4, 5])).sizes) == {2}


def test_max_instances_is_only_for_methods_that_have_that_parameter():
    assert miltool.make_method("{type: mind, max_instances: 30}").max_instances == 30
    with pytest.raises(miltool.MiltoolError, match=r"no such parameter.*max_bag_size"):
        miltool.make_method("{type: minb, max_instances: 30}")


@pytest.mark.parametrize(
    ("change", "words"),
    [(["--label", "second"], "other bags or labels of 'toy'"), (["--seed", 1], "other figures")],
)
def test_a_table_that_is_replaced_is_kept_and_a_name_avoids_that(cli, change, words):
    write_csv("toy.csv", [bag + bag[::-1] * 2 for bag in BAGS], Y, second=np.arange(30) // 15)
    compare = ["compare", "toy.csv", *QUICK, "--folds", 3, "--repeats", 1]
    cli(*compare)
    table = Path("results/compare/folds.csv").read_text()
    assert "replaced" not in cli(*compare).stderr
    assert "replaced" not in cli(*compare, *change, "--name", "other").stderr
    assert "replaced" not in cli("run", "results/other/compare.yaml", "--jobs", 1).stderr
    assert f"replaced tables in results/compare that held {words}" in cli(*compare, *change).stderr
    assert next(Path("results/.store/replaced").glob("*/folds.csv")).read_text() == table
    assert Path("results/other/folds.csv").read_text() != table


def test_an_edited_config_is_kept_too(cli):
    compare = ["compare", write_csv("toy.csv", BAGS, Y), *QUICK, "--folds", 2, "--repeats", 1]
    cli(*compare)
    config = Path("results/compare/compare.yaml")
    config.write_text(edited := f"# mine\n{config.read_text()}")
    assert "an edited compare.yaml" in cli(*compare).stderr
    assert next(Path("results/.store/replaced").glob("*/compare.yaml")).read_text() == edited
    assert "replaced" not in cli(*compare, "--method", "lda").stderr


def test_a_name_is_a_folders_in_python_too(cli):
    miltool.compare((BAGS, Y), ["minb"], folds=2, repeats=1, jobs=1, out="out", name="mine")
    assert miltool.load_results("out/mine").to_markdown().count("mine: accuracy") == 1
    assert "cannot be a folder's name" in cli("compare", "musk1", "--name", "../up").stderr


def test_a_run_that_cannot_be_read_is_kept_too():
    results = miltool.compare((BAGS, Y), ["minb"], folds=2, repeats=1, jobs=1, out="out")
    Path("out/compare/folds.csv").write_text("edited")
    with pytest.warns(miltool.MiltoolWarning, match="a run that cannot be read"):
        results.save("out/compare")
    assert next(Path("out/.store/replaced").glob("*/folds.csv")).read_text() == "edited"


def test_figures_on_a_test_file_are_headed_with_its_name(cli):
    write_csv("siteA.csv", BAGS, Y, "t")
    write_csv("siteB.csv", NEW, NEW_Y)
    shown = cli("compare", "siteA.csv", "--test", "siteB.csv", *QUICK).stdout
    written = [Path(f"results/compare/auc.{kind}").read_text() for kind in ("md", "tex")]
    for text in (shown, *written):
        assert "siteB (trained on siteA)" in text.replace("\\", "")


def test_what_a_method_chose_is_no_footnote():
    results = results_of(frame({"net": [70] * 5, "auto": [80] * 5}))
    for at, cell in enumerate(results.run.cells):
        varying = [f"It kept epoch {at}.", "It stopped early (in 2 of 10 folds)."]
        cell.remarks = varying if cell.method == "net" else ["It aimed at accuracy."]
    assert not ScoreTable.from_results(results).notes


@pytest.mark.parametrize("name", ["table1", "table2", "table3"])
def test_only_the_papers_own_experiment_is_judged(name):
    def verdicts(config):
        table = ScoreTable.from_results(paper_run(name, config=config))
        return {one.holds for one in judge_conclusions(table)}

    config = (shipped_folder("configs") / f"{name}.yaml").read_text()
    assert verdicts(f"# A comment.\n{config}") == {True}
    assert verdicts(config.replace("sum_log", "mean_log")) == set()
    assert verdicts(config.replace("folds: 10", "folds: 2")) == set()
