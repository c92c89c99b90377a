"""The guide takes a clinical sheet and a folder to a table, curves and the tiles that matter."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.docs.test_pages import ROOT, blocks, table

GUIDE = (ROOT / "docs" / "survival.md").read_text(encoding="utf-8")


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_finds_what_the_tiles_add(cli):
    exec("\n".join(blocks(GUIDE, "python")), names := {})
    lines = blocks(GUIDE, "sh")[0].replace("\\\n", "").splitlines()
    done = [cli(*shlex.split(line, comments=True)[1:]) for line in lines]
    assert [one.stderr for one in done if one.exit_code or "arning" in one.stderr] == []
    *_, external, _, risks, tiles = (one.stdout for one in done)

    test = pd.read_csv("results/external/differences.csv").iloc[0]
    assert (test["method"], test["baseline_method"], test["outcome"]) == (
        "auto",
        "covariates",
        "win",
    )
    assert "Kaplan-Meier" in Path("results/external/report.html").read_text(encoding="utf-8")
    assert "80 bags" in external
    assert {path.stem for path in Path("figures").iterdir()} == {
        "kaplan_meier",
        "calibration_60",
        "forest",
    }
    assert table(risks)["survival_60"].corr(table(risks)["risk"], "spearman") < -0.99
    keys = names["keys"]
    assert (np.corrcoef([table(risks)["risk"], keys, names["age"]])[0, 1:] > [0.7, 0.2]).all()
    assert (table(tiles)["item"] <= keys)[keys > 0].mean() > 0.95
    assert names["y"].tolist() == names["data"].labels.tolist()
    assert names["concordance"] > 0.55
