"""The guide takes two tables and a folder to a table, an external site and a heat map."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.pages import Page, table

h5py = pytest.importorskip("h5py")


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

    with h5py.File("h5/s2b.h5") as file:
        planted = file["coords"][:][file["features"][:, :4].mean(axis=1).argsort()[-9:]]
        n_tiles = len(file["coords"])
    shown = table(page.stdout("explain"))
    assert set(shown["file"]) == {"h5/s2b.h5"}
    assert {*map(tuple, shown[["x", "y"]].to_numpy())} <= {*map(tuple, planted)}
    assert len(json.loads(Path("qupath/s2b.geojson").read_text())["features"]) == n_tiles
    assert len(table(page.stdout("predict"))) == 50
