"""The tutorial and its Python twin print what they show, and agree with each other."""

import doctest
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from miltool.core.errors import Notice
from tests.docs.notebooks import run_notebook
from tests.docs.pages import Page, blocks, read, table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def to_three_decimals(text):
    """The lines but for empty ones, of which the lowest versions of the libraries print more."""
    rounded = re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.3f}", text)
    return [line for line in rounded.splitlines() if line]


def test_the_tutorial_prints_what_it_shows_and_finds_the_key_shape():
    page = Page("start/tutorial.md")
    assert to_three_decimals(page.printed) == to_three_decimals(page.shown)
    assert page.stdout("rank").count("may be chance") == 2
    assert table(page.stdout("predict"))["prediction"].tolist() == ["active"] * 2 + ["inactive"] * 2
    assert table(page.stdout("explain"))["item"][0] == 2


def test_python_gives_the_figures_of_the_commands(cli):
    with pytest.warns(Notice, match="training (bags|data)"):
        page = Page("start/python.md")
    assert page.printed.splitlines() == page.shown.splitlines()
    methods = [word for name in page.names["methods"] for word in ("--method", name)]
    metrics = ["--metric", "accuracy", "--metric", "auc"]
    cli("compare", "molecules.csv", "--label", "activity", *metrics, *methods)
    summaries = [pd.read_csv(f"results/{name}/summary.csv") for name in ("compare", "tutorial")]
    pd.testing.assert_frame_equal(*summaries)
    scores = table(cli("predict", "best.model", "new.csv").stdout)["score"]
    assert np.allclose(page.names["model"].predict("new.csv")["score"], scores)


def test_the_python_page_runs_in_a_notebook(cli):
    cli("datasets", "--example", ".")
    statements = doctest.DocTestParser().get_examples(
        "".join(blocks(read("start/python.md"), "pycon"))
    )
    outputs = run_notebook([statement.source for statement in statements], ".")
    assert outputs[-1] == statements[-1].want.strip()


def test_the_readmes_python_prints_an_accuracy():
    (script,) = blocks(read("../README.md"), "python")
    assert 0.7 < float(subprocess.check_output([sys.executable, "-c", script])) <= 1
