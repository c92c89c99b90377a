"""The guide takes an .h5ad file to the plot of populations, with the batch check."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.test_pages import ROOT, blocks, table

GUIDE = (ROOT / "docs" / "cells.md").read_text(encoding="utf-8")


def named(folder):
    rows = pd.read_csv(f"results/{folder}/populations.csv").query("method == 'auto' and p < 0.05")
    return rows["population"].tolist()


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_names_the_monocytes_and_not_the_batchs_cells(cli):
    pytest.importorskip("anndata")
    making, in_python = blocks(GUIDE, "python")
    exec(making, names := {})
    lines = "".join(blocks(GUIDE, "sh")[1:]).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines]
    done = [cli(*command) for command in commands]
    assert [one.stderr for one in done if one.exit_code] == []
    compared, _, _, by_type, top = (one.stdout for one in done)

    assert named("compare") == ["monocyte"]
    assert "part in the score within 'batch'" in compared
    assert all(map(Path.exists, map(Path, ["figures/populations.pdf", "types.png", "umap.png"])))
    assert table(by_type)["population"][0] == "monocyte"
    obs = names["cells"].obs
    assert set(obs.loc[table(top)["name"], "donor"]) == {"d7"}
    cli(*(word for word in commands[0] if word not in ("--subgroup", "batch")), "--name", "blind")
    assert {"monocyte", "B cell"} <= set(named("blind"))

    exec(in_python, names)
    for column in ("score", "out_of_fold"):
        means = obs[obs["cell_type"] == "monocyte"].groupby("status", observed=True)[column].mean()
        assert means["ill"] > means["healthy"]
