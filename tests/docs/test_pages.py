"""The docs' examples do what they show."""

import io
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest

import miltool
from miltool.datasets.formats import registry
from miltool.experiments.config import load_experiment
from miltool.experiments.config_file import parse_config
from miltool.specs.registry import METHODS, RegistryEntry
from tests.synthetic import planted_bags

ROOT = Path(__file__).parents[2]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_the_guide_to_your_own_method_runs(cli, tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "own-method.md").read_text(encoding="utf-8")
    plugin, *scripts = blocks(guide, "python")
    monkeypatch.chdir(tmp_path)
    Path("tallest.py").write_text(plugin)
    Path("script.py").write_text("\n".join(scripts))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert re.search(r"^ours & .*\\\\$", done.stdout, re.MULTILINE)
    assert "ours" in miltool.load_results("results/mine").ranks("accuracy")
    monkeypatch.setitem(METHODS, "tallest", RegistryEntry("tallest"))  # to be taken out afterwards
    for command in blocks(guide, "console")[0].splitlines():
        result = cli(*shlex.split(command)[2:])
        assert result.exit_code == 0, result.stderr
    assert len(result.stdout.splitlines()) == 1 + 92


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_method_and_the_reader_for_contributors_work(monkeypatch):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    method, reader = blocks(page, "python")
    exec(method, names := {"__name__": __name__})
    bags, y, _ = planted_bags()
    assert names["Projection"]().fit(bags[:30], y[:30]).score(bags[30:], y[30:]) > 0.8

    module = ModuleType("miltool.datasets.formats.json_lines")
    exec(reader, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    line = eval(re.search(r"`(Format\(.*\))`", page)[1], vars(registry))
    monkeypatch.setattr(registry, "FORMATS", (*registry.FORMATS, line))
    rows = pd.DataFrame({"bag": [*"aabb"], "label": [0, 0, 1, 1], "size": [0.5, 1.5, 2.5, 4.0]})
    rows.to_json("rows.jsonl", orient="records", lines=True)
    assert miltool.load_dataset("rows.jsonl").bags[1].tolist() == [[2.5], [4.0]]


def test_the_api_reference_and_the_stub_are_up_to_date():
    for path, text in runpy.run_path(ROOT / "docs" / "reference.py")["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def test_the_config_references_first_example_is_valid():
    text = blocks((ROOT / "docs" / "config.md").read_text(encoding="utf-8"), "yaml")[0]
    config = parse_config(text.encode(), ROOT / "data" / "example" / "any.yaml")
    assert len(load_experiment(config).methods) == 6


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]))
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no clone")
def test_git_ignores_a_users_runs_and_tracks_the_reference():
    written = ["results/table1/run.json", "results/comparison.md", "results/report.html"]
    asked = ["git", "check-ignore", *written, "results/reference/table1/run.json"]
    assert subprocess.run(asked, cwd=ROOT, capture_output=True, text=True).stdout.split() == written
