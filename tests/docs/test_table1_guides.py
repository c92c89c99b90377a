"""The guides to Table 1 and to mRMR run, on two data sets and one repeat.

Their output then differs from what the pages show, so only `make examples` keeps that up to date.
"""

import pytest

from tests.docs.pages import Page

SMALLER = {
    "$ miltool run table1": "$ miltool run table1 --repeats 1 --dataset musk1 --dataset elephant"
}


@pytest.mark.usefixtures("in_an_empty_folder")
def test_table_1_is_set_beside_the_paper_and_beside_its_run_with_selection():
    assert "published" in Page("guides/reproduce.md", SMALLER).stdout("run table1")
    with_selection = Page("guides/mrmr.md", SMALLER)
    assert "shuffled" in with_selection.stdout("--select")
    assert "no significant difference" in with_selection.stdout("rank")
