"""A command and its function have the same defaults."""

import inspect
import re
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.cli import COMMANDS, main

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

# By command: its required arguments, and the function that it calls.
CALLS = {
    "run": ("x", "experiments.run"),
    "compare": ("x", "experiments.compare"),
    "rank": ("x", "ranking.rank"),
    "report": ("x", "ranking.rank"),
    "fit": ("x -o new.model", "fitting.fit"),
    "predict": ("x x", "models.Model.predict"),
    "explain": ("x x", "models.Model.explain"),
    "evaluate": ("x x", "models.Model.evaluate"),
    "importance": ("x x", "models.Model.importance"),
    "select": ("x", "data.select"),
    "info": ("x", "data.info"),
    "convert": ("x y.csv", "data.convert"),
}


class CalledError(Exception):
    pass


def test_every_command_but_the_listings_has_a_function():
    assert {*COMMANDS} - {*CALLS} == {"datasets", "methods"}


@pytest.mark.parametrize("name", CALLS)
def test_a_command_has_the_defaults_of_its_function(cli, monkeypatch, name):
    def record(*args, **kwargs):
        raise CalledError(signature.bind(*args, **kwargs).arguments)

    line, target = CALLS[name]
    owner, _, method = target.partition(".")[2].partition(".")
    function = getattr(miltool.Model, method) if method else getattr(miltool, owner)
    signature = inspect.signature(function)
    Path("x").write_text("")
    monkeypatch.setattr(miltool.Model, "load", lambda path: object.__new__(miltool.Model))
    monkeypatch.setattr(f"miltool.api.{target}", record)
    with pytest.raises(CalledError) as called:
        cli(name, *line.split())

    defaults = {key: parameter.default for key, parameter in signature.parameters.items()}
    for key, value in called.value.args[0].items():
        if key != "out" and defaults[key] is not inspect.Parameter.empty:  # Python writes nothing
            assert value == defaults[key] or (value, defaults[key]) == ((), None), key
    for option in main.get_command(click.Context(main), name).params:
        stated = re.search(r"\[default: ([\d.]+)\]", getattr(option, "help", None) or "")
        if stated and defaults.get(option.name) is not None:
            assert float(stated[1]) == defaults[option.name], option.name


@pytest.fixture
def rows():
    bag = np.arange(24) // 2
    values = np.random.default_rng(0).normal(size=(24, 2))
    return pd.DataFrame({"bag": bag, "label": bag % 2, "a": values[:, 0], "b": values[:, 1]})


def test_compare_repeats_three_times_in_python_as_in_a_shell(cli, rows):
    rows.to_csv("rows.csv", index=False)
    cli("compare", "rows.csv", "--method", "minb", "--folds", 2, "--jobs", 1)
    results = miltool.compare("rows.csv", "minb", folds=2, jobs=1, out="python")
    assert set(results.folds["repeat"]) == {1, 2, 3}
    for name in ("predictions.csv", "compare.yaml"):
        in_shell, in_python = (Path(out, "compare", name) for out in ("results", "python"))
        assert in_shell.read_text() == in_python.read_text()
    assert len(miltool.run("python/compare/compare.yaml", jobs=1).folds) == 6


@pytest.mark.filterwarnings("error:.*fixes the split")
def test_the_default_repeats_are_not_for_given_folds(rows):
    rows.assign(bag_fold=rows["bag"] // 4).to_csv("rows.csv", index=False)
    assert len(miltool.compare("rows.csv", "minb", jobs=1, out="out").folds) == 3
    assert "cv" not in Path("out/compare/compare.yaml").read_text()
