"""The tutorial does what it shows. `python -m tests.docs.test_tutorial` refreshes its figures."""

import ast
import contextlib
import io
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from miltool.cli import main
from tests.docs.notebooks import run_notebook
from tests.docs.test_pages import ROOT, blocks

PAGE = ROOT / "docs" / "tutorial.md"
TUTORIAL = PAGE.read_text(encoding="utf-8")


@contextlib.contextmanager
def in_the_example():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "data" / "example", folder, dirs_exist_ok=True)
        yield


def shown_steps():
    parts = "".join(blocks(TUTORIAL, "console")).split("$ miltool ")[1:]
    return [part.split("\n", 1) for part in parts]


def steps():
    """Each command, what the page shows of its output, and the output."""
    for command, shown in shown_steps():
        arguments = shlex.split(command)
        one_process = ["--jobs", "1"] if arguments[0] in ("run", "compare") else []
        result = CliRunner().invoke(main, arguments + one_process, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        yield command, shown, result.stdout


def to_three_decimals(text):
    return re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.3f}", text).splitlines()


def test_the_commands_print_what_is_shown_and_find_the_best_conformers():
    with in_the_example():
        assert blocks(TUTORIAL, "yaml") == [Path("study.yaml").read_text()]
        done, poses = list(steps()), pd.read_csv("held_out.csv", index_col="conformer")
    assert len(done) == 15
    for command, shown, printed in done:
        lines = iter(to_three_decimals(printed))  # the page leaves some out, but keeps the order
        assert [line for line in to_three_decimals(shown) if line not in lines] == [], command
    best = poses.eval("0.8 * length - thickness - 0.4 * strain").groupby(poses["molecule"]).idxmax()
    assert pd.read_csv(io.StringIO(printed))["conformer"].isin(best).mean() > 0.8


def numbers(text):
    return np.array(re.findall(r"(?<![\w/])-?\d+(?:\.\d+)?(?![\w/])", text), dtype=float)


def has_in_order(text, figures):
    remaining = iter(numbers(text))
    return all(any(abs(number - figure) < 1e-5 for number in remaining) for figure in figures)


def test_a_notebook_shows_the_figures_of_each_command():
    imports, *cells = blocks(TUTORIAL, "python")[0].split("\n\n")
    with in_the_example():
        _, info, *outputs = run_notebook([imports, *cells], ".")
        assert "MI-SVM" in Path("report.html").read_text("utf-8")
    (_, shown), *later_steps = shown_steps()
    info = ast.literal_eval(info)
    counts = [info["bags"], info["instances"], *info["bag_sizes"].values(), info["features"]]
    assert numbers(shown).tolist() == [*counts, info["missing_values"], *info["classes"].values()]
    for (command, shown), output in zip(later_steps, outputs, strict=True):
        lines = iter(output.splitlines())
        for row in filter(lambda row: numbers(row).size, shown.splitlines()):
            name = re.split("[ ,]", row)[0]
            matches = (name in line and has_in_order(line, numbers(row)) for line in lines)
            assert any(matches), (command, row, output)


def test_the_example_with_scikit_learn_runs():
    with in_the_example():
        exec(blocks(PAGE.with_name("models.md").read_text("utf-8"), "python")[1], {})
        assert Path("best.model").is_file()


def refreshed():
    """The page, in which each shown line gives way to the next printed one with the same words."""

    def words(line):
        return re.sub(r"(?<!\w)[-+]?[\d.]+|\s", "", line)

    page = TUTORIAL
    for command, shown, printed in steps():
        lines = iter(printed.splitlines(keepends=True))
        new = [
            next((line for line in lines if words(line) == words(old)), old)
            for old in shown.splitlines(keepends=True)
        ]
        page = page.replace(f"{command}\n{shown}", f"{command}\n{''.join(new)}")
    return page


if __name__ == "__main__":
    with in_the_example():
        PAGE.write_text(refreshed(), encoding="utf-8")
