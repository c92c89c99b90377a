"""The guide takes two tables and a folder to a table, an external site and a heat map."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.test_pages import ROOT, blocks, table

h5py = pytest.importorskip("h5py")
pytest.importorskip("torch")

GUIDE = (ROOT / "docs" / "slides.md").read_text(encoding="utf-8")


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_finds_the_lesion(cli, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")  # so that workers open the packed bags
    exec(blocks(GUIDE, "python")[0], {})
    lines = "".join(blocks(GUIDE, "sh")).replace("\\\n", "").splitlines()
    done = [cli(*shlex.split(line)[1:]) for line in lines if line.startswith("miltool ")]
    assert [one.stderr for one in done if one.exit_code] == []
    info, _, _, _, external, _, importance, *rest = (one.stdout for one in done)
    _, _, _, at_five_years, of_patient, _, new, of_slide = rest

    assert "bag: 'patient', label: 'relapse'" in info
    tests = pd.read_csv("results/compare/differences.csv").query("metric == 'auc'")
    test = tests.query("method == 'auto' and baseline_method == 'covariates'").iloc[0]
    assert (test["value"] > 85, test["outcome"]) == (True, "win")
    assert {*pd.read_csv("results/compare/subgroups.csv")["level"]} == {*"AB"}
    assert list(pd.read_csv("results/outcomes/auc.csv"))[1:3] == ["relapse", "lesion"]
    assert "50 bags" in external
    assert "odds ratios" in external
    assert pd.read_csv("results/survival/ratios.csv").set_index("term")["low"]["score"] > 1
    assert table(at_five_years).groupby("risk_group")["survival_60"].mean().diff()["low"] > 0.2
    figures = {path.name for path in Path("survival_figures").iterdir()}
    assert figures >= {"kaplan_meier.pdf", "calibration_60.png", "forest.pdf"}
    assert table(importance)["feature"][0] == "age"

    with h5py.File("h5/s2b.h5") as file:
        planted = file["coords"][:][file["features"][:, :4].mean(axis=1).argsort()[-9:]]
    for shown in map(table, (of_patient, of_slide)):
        assert len({*map(tuple, shown[["x", "y"]].to_numpy())} & {*map(tuple, planted)}) >= 7
    assert table(of_patient)["file"].value_counts()["h5/s2b.h5"] >= 7
    assert Path("p2.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads(Path("qupath/s2a.geojson").read_text())["features"]) == 64
    assert len(table(new)) == len(pd.read_csv("embeddings.csv")) == 225
