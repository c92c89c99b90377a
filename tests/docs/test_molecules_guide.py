"""The guide takes a table of conformers to a tested model, a hit list and the best conformers."""

import pandas as pd
import pytest

from tests.docs.pages import Page, table


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_finds_the_best_conformers(cli):
    page = Page("guides/molecules.md")
    page.assert_shows_what_is_printed()
    assert pd.read_csv("results/compare/rmse.csv", index_col=0).iloc[:, 0].idxmin() == "auto"
    assert table(page.stdout("importance"))["feature"].tolist() == ["length", "thickness", "strain"]

    poses = pd.read_csv("held_out.csv", index_col="conformer")
    best = poses.eval("0.8 * length - thickness - 0.4 * strain").groupby(poses["molecule"]).idxmax()
    top = cli("explain", "pki.model", "held_out.csv", "--top", 1, "--keep", "conformer").stdout
    assert table(top)["conformer"].isin(best).mean() > 0.8
