import json
import subprocess
from dataclasses import replace

import click
import numpy as np
import pytest
from click.testing import CliRunner

from miltool import load_dataset
from miltool.cli.data_options import data_options
from miltool.core import limits
from miltool.datasets import catalogue
from miltool.datasets.options import OPTION_NAMES
from miltool.datasets.writers import to_arff
from tests.datasets.contents import INPUTS, contents, lenient
from tests.datasets.test_properties import random_dataset
from tests.oracle import JAR, needs_weka


def test_info(cli):
    facts = json.loads(cli("info", "musk1", "--json").stdout)
    assert [facts[name] for name in ("bags", "instances", "features")] == [92, 476, 166]
    assert facts["classes"] == {"0": 45, "1": 47}
    text = cli("info", INPUTS / "22_noheader_label_first.csv", "--label", 1, "--bag", 2).stdout
    assert "'-1': 1, '1': 3 (positive)" in text


def test_warnings_and_errors_go_to_stderr(cli):
    warned = cli("info", INPUTS / "28_label_leak_column.csv", "--json")
    assert (json.loads(warned.stdout)["features"], "inst_label" in warned.stderr) == (2, True)
    failed = cli("info", INPUTS / "26_text_in_feature.csv")
    assert (failed.exit_code, failed.stdout, "line 6" in failed.stderr) == (1, "", True)


def test_a_command_gets_none_for_each_option_that_was_not_given():
    @click.command()
    @data_options
    def show(**options):
        click.echo(json.dumps({key: value for key, value in options.items() if value is not None}))

    assert {p.name for p in show.params} == {*OPTION_NAMES} - {"keep"}
    assert CliRunner().invoke(show).stdout == "{}\n"
    given = CliRunner().invoke(show, "--no-header --ignore a --ignore 3 --drop-empty").stdout
    assert json.loads(given) == {"ignore": ["a", "3"], "header": False, "drop_empty": True}


@pytest.mark.parametrize("number", ["05", "07", "09", "12", "21", "23"])
def test_convert_loses_nothing(cli, tmp_path, number):
    source = next(INPUTS.glob(f"{number}_*"))
    original = load_dataset(source)
    for name in ("a.csv", "b.arff.gz", "c.tsv", "d.arff"):
        result = cli("convert", source, source := tmp_path / name)
        assert (result.exit_code, "Warning" in result.stderr) == (0, False)
        copy = load_dataset(source)
        assert (contents(copy), copy.classes) == (contents(original), original.classes)
        assert copy.bags.features == original.bags.features
        assert np.array_equal(copy.weights, original.weights)


def test_convert_says_what_csv_cannot_carry(cli, tmp_path):
    (tmp_path / "in.arff").write_text(
        "@relation r\n@attribute id {a,b}\n@attribute bag relational\n@attribute grade {1,2}\n"
        "@attribute size {small,large}\n@attribute index numeric\n@end bag\n"
        '@attribute class {pear,apple}\n@data\na,"1,small,5",pear\nb,"2,large,6",apple\n'
    )
    said = cli("convert", tmp_path / "in.arff", tmp_path / "out.csv").stderr
    for loss in ("--positive apple", "'grade' are nominal", "categories of 'size'", "'index' are"):
        assert loss in said


def test_convert_keeps_text_from_running_as_a_formula(cli, tmp_path):
    (tmp_path / "in.csv").write_text("bag,label,=x\n=1+1,-1,-2\n@b,1,3\n")
    cli("convert", tmp_path / "in.csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "bag,label,'=x\n'=1+1,-1,-2\n'@b,1,3\n"
    assert load_dataset(tmp_path / "out.csv").ids == ("=1+1", "@b")


@pytest.mark.parametrize("name", ["in.csv", "link.csv", "out.xlsx"])
def test_convert_refuses_its_own_input_and_unknown_formats(cli, tmp_path, name):
    content = (INPUTS / "23_excel_semicolon_bom.csv").read_bytes()
    (tmp_path / "in.csv").write_bytes(content)
    (tmp_path / "link.csv").symlink_to("in.csv")
    assert cli("convert", tmp_path / "in.csv", tmp_path / name).exit_code == 1
    assert (tmp_path / "in.csv").read_bytes() == content
    assert not (tmp_path / "out.xlsx").exists()


def as_weka_writes_it(path):
    command = ["java", "-Dfile.encoding=UTF-8", "-cp", JAR, "weka.filters.AllFilter"]
    subprocess.run([*command, "-i", path, "-o", path.with_name("weka.arff")], check=True)
    return load_dataset(path.with_name("weka.arff"))


@needs_weka
def test_weka_reads_a_converted_file(cli, tmp_path):
    cli("convert", "musk1", tmp_path / "musk1.arff")
    assert contents(as_weka_writes_it(tmp_path / "musk1.arff")) == contents(load_dataset("musk1"))


@needs_weka
@lenient
def test_weka_reads_awkward_text(tmp_path):
    data = random_dataset(np.random.default_rng(1), "{}")
    whole = data.bags.instances.clip(-9, 9).round()  # WEKA writes only six decimals
    data = replace(data, bags=data.bags.with_instances(whole, data.bags.features))
    data = replace(data, folds=tuple(data.bags.groups.tolist()))  # folds must not cut groups
    assert any(feature.categories for feature in data.bags.features)
    (tmp_path / "ours.arff").write_text(to_arff(data), encoding="utf-8")
    copy = as_weka_writes_it(tmp_path / "ours.arff")
    assert (contents(copy), copy.bags.features) == (contents(data), data.bags.features)


def test_datasets_lists_the_catalogue(cli):
    rows = [line.split() for line in cli("datasets").stdout.splitlines()[1:]]
    assert len(rows) == 18
    assert rows[0][:5] == ["musk1", "92", "476", "166", "shipped"]


def test_fetch_goes_on_past_a_bad_file(cli, monkeypatch, tmp_path):
    (tmp_path / "bad.csv").write_text("changed")
    monkeypatch.setenv("MILTOOL_DATA", str(tmp_path))
    bad = catalogue.CatalogueEntry("", (1, 1, 1), [catalogue.Download("bad.csv", "0" * 64)])
    monkeypatch.setattr(catalogue, "CATALOGUE", {"bad": bad, "musk1": catalogue.CATALOGUE["musk1"]})
    monkeypatch.setattr(catalogue, "LISTED_NAMES", ["bad", "musk1"])
    result = cli("datasets", "--fetch")
    assert (result.exit_code, "wrong checksum" in result.stderr) == (1, True)
    assert [line.split()[4] for line in result.stdout.splitlines()[1:]] == ["failed", "shipped"]


TARGETS = "bag,pKi,x,z,t\na,7,1,5,1\na,7,2,3,0\nb,6,0,4,0\nc,9.5,7,4,\n"


def test_info_on_targets_and_truth(cli, tmp_path):
    (tmp_path / "in.csv").write_text(TARGETS)
    said = cli("info", tmp_path / "in.csv", "--target", "pKi", "--instance-truth", "t").stdout
    assert "pKi: 6 to 9.5, mean 7.5" in said
    assert "1 positive, 2 negative, 1 unknown" in said


@pytest.mark.parametrize("name", ["out.csv", "out.arff"])
def test_convert_carries_targets(cli, tmp_path, name):
    (tmp_path / "in.csv").write_text(TARGETS)
    options = ("--target", "pKi", "--instance-truth", "t")
    said = cli("convert", tmp_path / "in.csv", tmp_path / name, *options).stderr
    copy = load_dataset(tmp_path / name, target="pKi")
    assert (copy.y.tolist(), copy.bags.feature_names) == ([7, 6, 9.5], ["x", "z"])
    assert "--target pKi" in said
    assert ("instances' labels" in said) == (copy.instance_truth is None) == (name == "out.arff")


def test_bags_too_large_for_memory_are_counted_or_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path))
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 20)
    (tmp_path / "sheet.csv").write_text("slide,label\na,0\nb,1\n")
    for seed, name in enumerate("ab"):
        np.save(tmp_path / name, np.random.default_rng(seed).random((9, 2), dtype=np.float32))
    sheet, files = tmp_path / "sheet.csv", ("--files", "{bag}.npy")
    assert "18 (9 per bag)" in cli("info", sheet, *files).stdout
    for command in (["select", sheet], ["convert", sheet, tmp_path / "out.csv"]):
        assert "--max-instances" in cli(*command, *files).stderr
        assert cli(*command, *files, "--max-instances", 5).exit_code == 0


def test_the_example_is_copied_again_but_never_over_an_edited_file(cli, tmp_path):
    assert [cli("datasets", "--example", tmp_path).exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "study.yaml").write_text("mine")
    (tmp_path / "molecules.csv").unlink()
    result = cli("datasets", "--example", tmp_path)
    assert result.exit_code == 1
    assert "study.yaml exists and differs from the example; name a new folder" in result.stderr
    assert (tmp_path / "study.yaml").read_text() == "mine"
    assert not (tmp_path / "molecules.csv").exists()
