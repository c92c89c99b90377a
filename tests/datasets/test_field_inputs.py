"""Files in the forms of real public ones, against field_inputs/EXPECTED.tsv."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from miltool import MiltoolError, MiltoolWarning, load_dataset
from tests.datasets.contents import INPUTS, contents, lenient

pytestmark = pytest.mark.usefixtures("with_flags")

FOLDER = INPUTS.with_name("field_inputs")
with (FOLDER / "EXPECTED.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
BAGS = [("a", "1", [[1, 0], [0, 4]]), ("b", "-1", [[0, 0]])]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_expected(cli, monkeypatch, tmp_path, row):
    monkeypatch.chdir(tmp_path)
    result = cli(*(FOLDER / w if (FOLDER / w).exists() else w for w in row["command"].split()))
    kind, _, word = row["expect"].partition(":")
    assert (result.exit_code != 0) == (kind == "error")
    said = result.stderr.replace(str(FOLDER), "")
    assert word[1:] not in said if word.startswith("!") else word in said
    if kind == "ok":
        facts = json.loads(result.stdout)
        assert all(facts[name] == int(row[name]) for name in ("bags", "instances", "features"))
        assert ";".join(f"{c}={n}" for c, n in facts["classes"].items()) == row["class_counts"]


@lenient
@pytest.mark.parametrize("number", [29, 31, 32, 33, 35, 36, 42, 43, 47])
def test_every_form_gives_the_same_instances(number):
    data = load_dataset(next(FOLDER.glob(f"{number}_*")))
    expected = pd.read_csv(FOLDER / "37_instances.csv")
    np.testing.assert_array_equal(data.bags.instances, expected[["f1", "f2"]])
    np.testing.assert_array_equal(data.bags.sizes, expected.groupby("bag").size())


@pytest.mark.parametrize(
    "text",
    [
        "1:a:1 1:1\n2:a:1 2:4\n3:b:-1\n",
        "# from 0\n1 qid:a 0:1 # first\n\n-1 qid:b\n1\tqid:a\t1:4\n",
        "\ufeffa:1 1:1 2:0\r\na:1 2:4\r\nb:-1 1:0\r\n",
    ],
)
def test_svmlight_is_known_by_its_content(read, text):
    assert contents(read(text)) == BAGS


@pytest.mark.parametrize("fault", ["2:x", "2:1 1:1", "2", "99999999999999999999:1"])
def test_a_fault_in_svmlight_names_its_line(save, fault):
    with pytest.raises(MiltoolError, match="line 4 is not svmlight"):
        load_dataset(save(f"1 qid:a 1:1\n\n1 qid:a 1:2\n0 qid:b {fault}\n0 qid:b 1:1", "a.svm"))


INSTANCES = "scan,x,y\na,1,0\nb,0,0\na,0,4\n"


@pytest.mark.parametrize(
    ("sheet", "options"),
    [
        ("scan,ill\nb,-1\na,1\n", {}),
        ("age;Class;Scan\r\n1,5;-1;b\r\n2,5;1;a\r\n", {}),
        ("id,ill,x\nb,-1,7\na,1,8\na,1,8\n", {"bag": "scan", "label": "ill"}),
        ("a,1\nb,-1\n", {"bag": "scan"}),
    ],
)
def test_labels_from_a_second_file(read, save, sheet, options):
    assert contents(read(INSTANCES, labels=save(sheet, "labels.csv"), **options)) == BAGS


def test_an_id_that_pandas_wrote_as_a_float_still_matches(read, save):
    sheet = save("bag,label\n8.0,no\n7.0,yes\n", "labels.csv")
    assert read("bag,x\n7,1\n8,2\n", labels=sheet).labels.tolist() == ["yes", "no"]


@lenient
@pytest.mark.parametrize(("above", "end"), [("A title\n", "\n"), ("", ",\n")])
def test_a_short_header_in_an_untidy_file(read, above, end):
    text = (FOLDER / "43_short_header.csv").read_text()
    assert contents(read(above + text.replace("\n", end))) == contents(read(text))


def test_targets_and_groups_from_a_second_file(read, save):
    sheet = save("scan;site;size\nb;n;1,5\nc;s;2,5\n", "labels.csv")
    with pytest.warns(MiltoolWarning) as caught:
        data = read(INSTANCES, labels=sheet, target="size", group="scan")
    np.testing.assert_array_equal(data.y, [np.nan, 1.5])
    assert ["'a'" in str(caught[0].message), "'c'" in str(caught[1].message)] == [True, True]


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        ("scan,ill\na,1\nb,0\na,0\n", {}, "'a' has two rows that differ in 'ill'.*line 2.*line 4"),
        ("scan,ill\nc,yes\nd,no\n", {}, "match none of the bags'"),
        ("scan,u,v\na,1,1\nb,0,1\n", {}, "'u', 'v'.* --label.* --target"),
        ("scan,patient\na,1\nb,0\n", {}, "--label.* --target"),
        ("scan,u\nb,1\na,big\n", {"target": "u"}, "bag 'a', line 3 of labels.csv, column 'u'"),
    ],
)
def test_faults_of_a_second_file(read, save, sheet, options, message):
    with pytest.raises(MiltoolError, match=message):
        read(INSTANCES, labels=save(sheet, "labels.csv"), **options)


def test_a_long_parquet_table_with_a_column_of_lists(tmp_path):
    pytest.importorskip("pyarrow")
    vectors = list(np.array([[1, 0], [0, 0], [0, 4]], dtype=np.float32))
    frame = pd.DataFrame({"bag": list("aba"), "label": [1, -1, 1], "x": [5, 6, 7], "y": 0})
    frame.assign(embedding=vectors).to_parquet(tmp_path / "tiles.parquet")
    with pytest.warns(MiltoolWarning, match="'x', 'y' .coordinates"):
        assert contents(load_dataset(tmp_path / "tiles.parquet")) == BAGS
    kept = load_dataset(tmp_path / "tiles.parquet", keep=["x", "y"]).kept
    assert kept.to_dict("list") == {"x": [5, 7, 6], "y": [0, 0, 0]}
