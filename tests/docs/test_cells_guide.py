"""The guide takes an .h5ad file to the plot of populations, with the batch check."""

import pandas as pd
import pytest

import miltool
from tests.docs.pages import Page, blocks, read, table


def named(folder):
    rows = pd.read_csv(f"results/{folder}/populations.csv").query("method == 'auto' and p < 0.05")
    return rows["population"].tolist()


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_names_the_monocytes_and_not_the_batchs_cells(cli):
    pytest.importorskip("anndata")
    page = Page("guides/cells.md")
    page.assert_shows_what_is_printed()
    assert named("compare") == ["monocyte"]
    assert "part in the score within 'batch'" in page.stdout("compare cells.h5ad")

    top = page.names["cells"].obs.loc[table(page.stdout("explain"))["name"]]
    assert set(top["donor"]) == {"d27"}
    means = page.names["new"].pivot_table("score", "cell_type", "status", observed=True)
    assert (means["ill"] - means["healthy"]).idxmax() == "monocyte"

    options = {"bag": "donor", "label": "status", "positive": "ill", "populations": "cell_type"}
    page.names["results"] = miltool.compare(page.names["cells"], "linear_probe", **options)
    exec(blocks(read("reference/study.md"), "python")[0], page.names)
    monocytes = page.names["cells"].obs.query("cell_type == 'monocyte'")
    means = monocytes.groupby("status", observed=True)["out_of_fold"].mean()
    assert means["ill"] > means["healthy"]

    without_batch = "cells.h5ad --bag donor --label status --positive ill --populations cell_type"
    cli(
        "compare",
        *without_batch.split(),
        *["--method", "auto", "--folds", "5", "--repeats", "1", "--name", "blind"],
    )
    assert {"monocyte", "B cell"} <= set(named("blind"))
