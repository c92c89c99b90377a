"""The guide's one config, in a small form, gives every table and plot that the guide lists."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.docs.pages import Page

SMALLER = {
    "  - musk2\n": "",
    "[20, 40, 80, null]": "[20, null]",
    "n_bags: 200": "n_bags: 60",
    "0.1, 0.2, 0.4": "0.4",
    "folds: 5, repeats: 3": "folds: 3",
    "  MILR: milr\n": "",
}


@pytest.mark.usefixtures("own_registry", "in_an_empty_folder")
def test_one_config_gives_the_experiments_of_a_paper(cli):
    page = Page("guides/methods-paper.md", SMALLER)
    ranks = cli(
        *["rank", "results/paper", "--baseline", "ours", "--format", "latex", "--transpose"]
    ).stdout

    for name in re.findall(r"`((?:results|figures)/\S+\.\w+)`", page.shown):
        assert Path(name).stat().st_size, name
    benchmark = Path("results/paper/auc.tex").read_text()
    assert r"\label{tab:paper-auc}" in benchmark
    assert r"method & musk1 & elephant & rank \\" in benchmark
    assert "lead over ours" in ranks
    assert re.search(r"^data set & no rounds & mean pooling", ranks, re.MULTILINE)

    curves = pd.read_csv("results/paper/curves.csv").query("method == 'ours' and metric == 'auc'")
    assert curves["x"].tolist() == [20, 133, 0.05, 0.4]
    assert (curves["value"].diff().iloc[[1, 3]] > 0).all()
    assert ((curves["low"] < curves["value"]) & (curves["value"] <= curves["high"])).all()
    assert (pd.read_csv("results/paper/fit_seconds.csv", index_col=0) > 0).all(axis=None)

    if shutil.which("pdflatex"):
        Path("ranks.tex").write_text(ranks)
        inputs = ["ranks", "results/paper/fit_seconds", "results/paper/enrichment"]
        body = "".join(rf"\input{{{name}}}\clearpage" for name in inputs) + r"\ref{tab:paper-auc}"
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        Path("main.tex").write_text(start + body + r"\end{document}")
        for _ in range(2):
            done = subprocess.run(["pdflatex", "-halt-on-error", "main"], capture_output=True)
        assert done.returncode == 0
        assert not re.search(b"undefined|multiply.defined|Overfull", done.stdout)
