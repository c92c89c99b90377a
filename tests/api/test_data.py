import json

import pandas as pd
import pytest

import miltool
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags(n_bags=30)


@pytest.fixture
def forms(in_an_empty_folder):
    write_csv("toy.csv", BAGS, Y)
    return ["toy.csv", miltool.load_dataset("toy.csv"), pd.read_csv("toy.csv"), (BAGS, Y)]


def test_info_gives_the_commands_facts(cli, forms):
    printed = json.loads(cli("info", "toy.csv", "--json").stdout)
    assert printed == miltool.info("toy.csv") | {"classes": {"0": 15, "1": 15}, "positive": "1"}
    for facts in map(miltool.info, forms):
        assert (facts["instances"], facts["classes"]) == (sum(map(len, BAGS)), {0: 15, 1: 15})


def test_select_gives_the_commands_ranking(cli, forms):
    printed = pd.DataFrame(
        json.loads(cli("select", "toy.csv", "-k", 2, "--json").stdout)["features"]
    )
    assert printed["index"][0] in (0, 1)
    for data in forms:
        assert miltool.select(data, 2)["score"].tolist() == pytest.approx(printed["score"].tolist())


def test_what_convert_writes_is_read_back(forms):
    for data in forms:
        miltool.convert(data, "toy.arff")
        again = miltool.load_dataset("toy.arff")
        assert isinstance(again, miltool.Dataset)
        assert again.labels.tolist() == Y.tolist()
        assert again.bags[7] == pytest.approx(BAGS[7])
