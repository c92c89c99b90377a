"""Accented names where the locale knows only ASCII."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.synthetic import planted_bags, write_csv

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode"),
]
BAGS, Y, _ = planted_bags(n_bags=12)
CONFIG = "{name: étude, datasets: [toy.csv], methods: [minb], cv: {folds: 2}}"


def python(*arguments):
    in_ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | in_ascii, capture_output=True, encoding="utf-8")


def test_the_command_says_why_it_cannot_find_an_accented_column():
    write_csv("données.csv", BAGS, Y, maladé=Y)
    done = python("-m", "miltool", "convert", "données.csv", "été.csv", "--label", "maladé")
    assert done.stderr.startswith("Error:")
    assert "PYTHONUTF8=1" in done.stderr


def test_a_program_is_told_why_a_run_cannot_have_an_accented_name():
    write_csv("toy.csv", BAGS, Y)
    Path("study.yaml").write_text(CONFIG, encoding="utf-8")
    done = python("-c", "import miltool; miltool.run('study.yaml', 'out', jobs=1)")
    assert "MiltoolError: out/\\xe9tude cannot be a file's name" in done.stderr


def test_a_file_name_may_be_in_another_encoding(cli):
    write_csv(path := os.fsdecode(b"donn\xe9es.csv"), BAGS, Y)
    quick = ["--method", "minb", "--folds", 2, "--jobs", 1]
    assert cli("compare", path, *quick).exit_code == 0
    assert "cannot be a folder's name" in cli("compare", path, *quick, "--name", path).stderr
