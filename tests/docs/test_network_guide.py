"""The guide's module is checked, tuned, compared on two workers, saved, loaded and explained."""

import io
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.notebooks import run_notebook
from tests.docs.test_pages import ROOT, blocks
from tests.extras import needs_torch

GUIDE = (ROOT / "docs" / "own-network.md").read_text(encoding="utf-8")
MODULE, STUDY, TORCHMIL = blocks(GUIDE, "python")


@needs_torch
@pytest.mark.usefixtures("own_registry", "in_an_empty_folder")
def test_a_module_works_in_a_notebook_and_its_model_with_the_plugin(cli):
    shutil.copytree(ROOT / "data" / "example", ".", dirs_exist_ok=True)
    cells = "miltool.api.results.run_of(results).run.cells"
    questions = ["print(results.table('auc').to_csv())", f"print({cells})"]
    _, explained, aucs, summary = run_notebook([MODULE, STUDY, *questions], ".")
    assert pd.read_csv(io.StringIO(aucs), index_col=0).loc["ours", "molecules"] > 70
    assert "width=" in summary

    assert "name its file with --plugin" in cli("predict", "gated.model", "new.csv").stderr
    Path("gated.py").write_text(MODULE)
    for command in blocks(GUIDE, "console")[0].splitlines():
        result = cli(*shlex.split(command)[2:])
        assert result.exit_code == 0, result.stderr
    shown = pd.read_csv(io.StringIO(explained), sep=r"\s+")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), shown, atol=1e-5)


def test_the_plugin_for_torchmil_is_the_one_that_was_measured():
    assert (ROOT / "benchmarks" / "deep_models.py").read_text("utf-8").endswith(TORCHMIL)
