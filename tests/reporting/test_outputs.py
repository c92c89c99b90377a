import csv
import html
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from miltool import Results
from miltool.reporting.formats import as_csv, as_text, frame_as_csv
from miltool.reporting.outputs import output_files, summary_text
from miltool.reporting.tables import tuning_blocks
from tests.made_up_results import (
    AWKWARD,
    frame,
    paper_run,
    predicted,
    published,
    results_of,
    sweep,
    write_outputs,
)


def awkward_results():
    means = frame({name: [70 + i, 80 - i] for i, name in enumerate(AWKWARD)}, AWKWARD[:2])
    figures = (means + 1).to_dict("index")
    results = results_of(
        means, AWKWARD[0], notes=["- cut by --repeats", *AWKWARD], published=figures
    )
    results.run.cells[0].tuned = {"=C": 3, "C=10": 7}
    return results


def test_accuracy_csv_holds_the_cells_and_nothing_else(tmp_path):
    means = frame({"a": [70.126, 0, 5], "b": [np.nan, 0, 100]})
    figures = {"EM-DD": {"d1": 84.5, "d2": 60}}
    results = results_of(
        means, missing=["d2"], notes=["Cut down."], published=figures, quoted=["EM-DD"]
    )
    write_outputs(results, tmp_path)
    assert (tmp_path / "accuracy.csv").read_text().splitlines() == [
        "method,d1,d2,d3",
        "a,70.13,missing,5.00",
        "b,failed,missing,100.00",
        "EM-DD (published),84.50,60.00,n/a",
    ]
    files = [(tmp_path / f"accuracy.{ending}").read_text() for ending in ("md", "tex")]
    for text in [summary_text(results), *files]:
        for part in ("Cut down.", "the data is missing: d2.", "b failed on d1: it ran out"):
            assert part in text


def test_the_summary_is_laid_out_as_in_the_paper():
    text = " ".join(summary_text(paper_run("table1", published("table1") + 1)).split())
    assert "MINB 78.06 (8) 78.90 (6) 82.70 (1.5) 57.80 (3) 73.00 (6) 74.09 (4.9)" in text
    assert "published 77.06 77.90 81.70 56.80 72.00 4.90 gap +1.00" in text
    assert "Mean absolute gap: 1.00 points over 40 cells" in text
    assert "Vote ranks best: borne out" in text


def test_every_metric_gets_its_cells_and_the_runs_own_get_details():
    rich = sweep(["NB"], sizes=(1, 2), datasets=["d1"])
    rich.run.metrics = ["auc"]
    rich.run.published = {"NB k=1": {"d1": 50}}
    rich.run.cells[0].tuned = {"C=1": 10}
    endings = (".csv", ".md", ".tex", "_std.csv", "_interval.csv")
    expected = {metric + ending for metric in ("accuracy", "auc") for ending in endings}
    expected |= {"balanced_accuracy.csv", "f1.csv"}
    extra = {"comparison.csv", "comparison.md", "tuning.csv", "curves.png", "differences.csv"}
    extra |= {"summary.csv", "summary.md", "summary.tex", "methods.md"}
    assert set(output_files(rich)) == expected | extra


def test_the_notes_of_a_run_stand_under_each_written_table_and_once_in_the_terminal():
    means = frame({name: [70, 71, 1, 1] for name in "ab"})
    results = results_of(means, missing=["d3", "d4"], metrics=["accuracy", "auc"])
    results.run.datasets[0].notes = ["The test file shares 3 bags."]
    files = output_files(results)
    written = [files[name] for name in ("accuracy.md", "accuracy.tex", "auc.md", "auc.tex")]
    for text in [summary_text(results), Results(results)._repr_html_(), *written]:
        for note in ("shares 3 bags", "d3 and d4"):
            assert text.count(note) == 1
        assert text.count("Left out") == 1


def test_a_run_with_no_scores_at_all(tmp_path):
    results = results_of(frame({"a": [np.nan, 1]}), missing=["d2"], published={"a": {"d1": 1}})
    write_outputs(results, tmp_path)
    assert (tmp_path / "accuracy.csv").read_text() == "method,d1,d2\na,failed,missing\n"
    assert "Nothing is ranked" in summary_text(results)


def test_tuned_values_come_most_frequent_first():
    assert "C=10 (7); =C (3)" in as_text(tuning_blocks(awkward_results().run))


def test_no_csv_cell_is_a_formula(tmp_path):
    write_outputs(awkward_results(), tmp_path)
    for path in tmp_path.glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not any(cell.startswith("=") for cell in cells)
        assert {"'=1+1", "'=C"} & set(cells)


def test_names_stay_text_in_markdown(tmp_path):
    write_outputs(awkward_results(), tmp_path)
    page = MarkdownIt("js-default", {"html": True}).render((tmp_path / "accuracy.md").read_text())
    for name in AWKWARD:
        assert f">{html.escape(name)}</td>" in page
        assert f"<li>{html.escape(name)}</li>" in page
    assert "<li>- cut by --repeats</li>" in page


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="needs pdflatex and poppler",
)
def test_the_latex_compiles_and_names_stay_text(tmp_path, cli):
    write_outputs(awkward_results(), tmp_path)
    awkward_results().save(tmp_path / "odd")
    predicted("regression").save(tmp_path / "held")
    paper_run("table3").save(tmp_path / "table3")
    sweep("ABCDEFGHIJKL", datasets=[f"set{i}" for i in range(11)]).save(tmp_path / "long")
    (tmp_path / "rank.tex").write_bytes(cli("rank", tmp_path, "--format", "latex").stdout_bytes)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\input{accuracy}\input{rank}\end{document}"
    )
    for command in (["pdflatex", "-halt-on-error", "paper"], ["pdftotext", "-layout", "paper.pdf"]):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, input=b"")
    text = (tmp_path / "paper.txt").read_text()
    assert re.search(r"a.b & <c>", text)  # LaTeX draws an underscore as a rule
    for part in ("=1+1", "[1] 50% #\\", "--repeats", "L k=100", "set10", "EM-DD (published)"):
        assert part in text
    assert "Float too large" not in (tmp_path / "paper.log").read_text(errors="replace")


def test_tables_need_neither_matplotlib_nor_scipy_stats():
    script = (
        "import sys, miltool.reporting.outputs;"
        "print({'matplotlib', 'scipy.stats'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_csv_keeps_repeated_headers_and_a_carriage_return_inside_its_cell():
    assert as_csv([("method", "method"), ("=a", "-1.50")]) == "method,method\n'=a,-1.50\n"
    assert frame_as_csv(pd.DataFrame({"bag": ["a\r=b"]})) == '"bag"\n"a\r=b"\n'
