"""The guide takes a folder of .h5 files to a table and a heat map."""

import io
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.test_pages import ROOT, blocks

h5py = pytest.importorskip("h5py")
pytest.importorskip("torch")

GUIDE = (ROOT / "docs" / "slides.md").read_text(encoding="utf-8")


def test_the_guide_finds_the_tumour(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    exec(blocks(GUIDE, "python")[0], {})
    lines = "".join(blocks(GUIDE, "sh")).replace("\\\n", "").splitlines()
    for command in (line for line in lines if line.startswith("miltool ")):
        result = cli(*shlex.split(command)[1:])
        assert result.exit_code == 0, result.stderr

    assert pd.read_csv("results/compare/auc.csv", index_col=0).loc["network"].iloc[0] > 90
    assert Path("s2.png").read_bytes().startswith(b"\x89PNG")
    with h5py.File("h5/s2.h5") as file:
        planted = file["coords"][:][file["features"][:, :4].mean(axis=1).argsort()[-9:]]
    shown = pd.read_csv(io.StringIO(result.stdout))[["x", "y"]].to_numpy()
    assert len({*map(tuple, shown)} & {*map(tuple, planted)}) >= 8
