"""The manual is complete, its links hold, and the examples outside its guides work."""

import re
import subprocess
import sys
import tomllib
from types import ModuleType

import pandas as pd
import pytest
import yaml

import miltool
from miltool.datasets.formats import registry
from miltool.experiments.config import load_experiment
from miltool.experiments.config_file import parse_config
from miltool.specs import builtin
from tests import write_stub
from tests.docs.pages import ROOT, blocks, read
from tests.synthetic import planted_bags

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_method_and_the_reader_for_contributors_work(monkeypatch):
    page = read("architecture.md")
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


def test_the_stub_is_up_to_date():
    assert write_stub.PATH.read_text(encoding="utf-8") == write_stub.stub(), "run `make stub`"


def test_the_citation_has_this_version():
    citation = yaml.safe_load(read("../CITATION.cff"))
    assert citation["version"] == tomllib.loads(read("../pyproject.toml"))["project"]["version"]


def test_the_front_page_lists_every_page():
    listed = {ROOT / "docs" / path for path in re.findall(r"\]\((.+?)\)", read("index.md"))}
    assert {*ROOT.glob("docs/*/*.md")} - listed == set()


def test_the_page_of_methods_names_every_method_and_learner():
    names = [row[0] for row in builtin.METHODS + builtin.LEARNERS]
    assert [name for name in names if f"`{name}`" not in read("reference/methods.md")] == []


def test_the_references_examples_of_your_own_code_run(own_registry):
    examples = blocks(read("reference/extending.md"), "python")
    exec(
        "\n".join(code for code in examples if "torch" not in code), names := {"__name__": __name__}
    )
    assert names["means"].tolist() == [[2, 1], [5, 4]]


@pytest.mark.parametrize(
    ("page", "file", "sizes"),
    [
        ("start/what-is-mil.md", "bags.csv", [2, 3]),
        ("reference/data.md", "bags.csv", [2, 1]),
        ("reference/formats.md", "bags.svm", [1]),
    ],
)
def test_a_pages_example_of_a_file_can_be_read(page, file, sizes, tmp_path):
    (tmp_path / file).write_text(blocks(read(page), "text")[0])
    assert miltool.load_dataset(tmp_path / file).bags.sizes.tolist() == sizes


def test_the_numbers_that_explain_the_statistics_are_the_tutorials():
    examples = "".join(blocks(read("reference/statistics.md"), "text")[:2]).splitlines()
    assert [line for line in examples if line not in read("start/tutorial.md")] == []


def test_the_config_references_first_example_is_valid():
    text = blocks(read("reference/config.md"), "yaml")[0]
    config = parse_config(text.encode(), ROOT / "data" / "example" / "any.yaml")
    assert len(load_experiment(config).methods) == 6


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no clone")
def test_git_ignores_a_users_runs_and_tracks_the_reference():
    written = ["results/table1/run.json", "results/comparison.md", "results/report.html"]
    asked = ["git", "check-ignore", *written, "results/reference/table1/run.json"]
    assert subprocess.run(asked, cwd=ROOT, capture_output=True, text=True).stdout.split() == written
