"""The guide's module is checked, tuned, compared on two workers, saved, loaded and explained."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.notebooks import run_notebook
from tests.docs.pages import ROOT, Page, blocks, read, table
from tests.extras import needs_torch

MODULE, TORCHMIL = blocks(read("guides/own-network.md"), "python")
STUDY = """
tuned = {"type": "gated", "width": {"tune": [8, 32]}, "epochs": 10, "tuning": {"folds": 2}}
results = miltool.compare(
    "molecules.csv", {"ours": tuned, "MINB": "minb"}, folds=2, repeats=1, jobs=2, label="activity"
)
miltool.fit("molecules.csv", "gated", label="activity").save("gated.model")
miltool.Model.load("gated.model").explain("new.csv", top=1)
"""

pytestmark = pytest.mark.usefixtures("own_registry", "in_an_empty_folder")


@needs_torch
def test_a_module_works_in_a_notebook_and_its_model_with_the_plugin(cli):
    cli("datasets", "--example", ".")
    cells = "miltool.api.results.run_of(results).run.cells"
    questions = ["print(results.table('auc').to_csv())", f"print({cells})"]
    _, explained, aucs, summary = run_notebook([MODULE, STUDY, *questions], ".")
    assert pd.read_csv(io.StringIO(aucs), index_col=0).loc["ours", "molecules"] > 70
    assert "width=" in summary

    assert "name its file with --plugin" in cli("predict", "gated.model", "new.csv").stderr
    Path("gated.py").write_text(MODULE)
    result = cli("explain", "gated.model", "new.csv", "--top", 1, "--plugin", "gated.py")
    shown = pd.read_csv(io.StringIO(explained), sep=r"\s+")
    pd.testing.assert_frame_equal(table(result.stdout), shown, atol=1e-5)


@needs_torch
def test_the_guide_trains_the_module_for_classes_and_for_a_target(monkeypatch):
    monkeypatch.syspath_prepend("")
    page = Page("guides/own-network.md")
    del sys.modules["gated"]
    page.assert_shows_what_is_printed()
    assert pd.read_csv("results/compare/auc.csv")["molecules"][0] > 70


def test_the_plugin_for_torchmil_is_the_one_that_was_measured():
    code = TORCHMIL.removeprefix("# deep_models.py\n")
    assert (ROOT / "benchmarks" / "deep_models.py").read_text("utf-8").endswith(code)
