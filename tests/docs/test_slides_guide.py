"""The guide takes two tables and a folder to a table, an external site and a heat map."""

import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.pages import Page, table
from tests.extras import needs_torch

h5py = pytest.importorskip("h5py")


def lesion(path):
    with h5py.File(path) as file:
        return {*map(tuple, file["coords"][:][file["features"][:, :4].mean(axis=1).argsort()[-9:]])}


def places(rows):
    return {*map(tuple, rows[["x", "y"]].to_numpy())}


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_finds_the_lesion(cli, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")  # so that workers open the packed bags
    page = Page("guides/slides.md")
    page.assert_shows_what_is_printed()

    tests = pd.read_csv("results/compare/differences.csv").query("baseline_method == 'covariates'")
    assert tests["outcome"].tolist() == ["win", "win"]
    assert {*pd.read_csv("results/compare/subgroups.csv")["level"]} == {*"AB"}
    assert "50 bags" in page.stdout("evaluate")
    assert pd.read_csv("results/external/ratios.csv").set_index("term")["low"]["score"] > 1

    shown = table(page.stdout("explain"))
    assert set(shown["file"]) == {"h5/s2b.h5"}
    assert places(shown) <= lesion("h5/s2b.h5")
    with h5py.File("h5/s2b.h5") as file:
        assert len(json.loads(Path("qupath/s2b.geojson").read_text())["features"]) == len(
            file["coords"]
        )
    assert len(table(page.stdout("predict"))) == 50
    importance = "importance mutation.model slides.csv --labels patients.csv --feature age"
    assert table(cli(*importance.split()).stdout)["importance"][0] > 0


@needs_torch
@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_network_trains_on_the_guides_files_and_takes_new_ones_without_a_list(cli):
    cli("datasets", "--example", ".")
    runpy.run_path("make_slides.py", run_name="__main__")
    data = "slides.csv --files h5/{slide}.h5 --bag patient --labels patients.csv --label mutation"
    cli("fit", *data.split(), "--method", "{type: network, calibrate: false}", "-o", "net.model")
    new = table(cli("predict", "net.model", "h5", "--embeddings", "embeddings.csv").stdout)
    assert len(new) == len(pd.read_csv("embeddings.csv")) == 225
    top = table(cli("explain", "net.model", "h5/s2b.h5", "--top", 3, "--keep", "coords").stdout)
    assert places(top) <= lesion("h5/s2b.h5")
