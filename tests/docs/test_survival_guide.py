"""The guide takes the study of slides to a validated model of survival, with its plots."""

import pandas as pd
import pytest

from tests.docs.pages import Page, table

pytest.importorskip("h5py")


@pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")
def test_the_guide_finds_what_the_tiles_add():
    page = Page("guides/survival.md")
    page.assert_shows_what_is_printed()
    assert "50 bags" in page.stdout("evaluate")
    assert (pd.read_csv("results/survival/ratios.csv")["low"] > 1).all()

    risks = table(page.stdout("predict"))
    assert risks["survival_60"].corr(risks["risk"], "spearman") < -0.99
    assert risks.groupby("risk_group")["survival_60"].mean().diff()["low"] > 0.2
    has_lesion = risks["bag"].str[1:].astype(int) % 4 >= 2  # as make_slides.py plants them
    assert risks["risk"].corr(has_lesion) > 0.7
    assert set(table(page.stdout("explain"))["file"]) == {"h5/s2b.h5"}
