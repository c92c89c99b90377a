"""Numeric targets, and what belongs to single instances."""

import numpy as np
import pytest

from miltool import MiltoolError, MiltoolWarning
from tests.datasets.contents import strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

TEXT = "bag,pKi,x\na,7,1\nb,6.5,2\na,7.0,3\nc,8.25,4\n"


def test_a_target_is_predicted_or_split(read):
    data = read(TEXT, target="pKi").labelled()
    assert (data.task, data.y.tolist(), data.classes) == ("regression", [7, 6.5, 8.25], ())
    assert (data.bags.feature_names, data.roles["target"]) == (["x"], "pKi")
    split = read(TEXT, target="pKi", threshold=7)
    assert (split.task, split.y.tolist()) == ("classification", [1, 0, 1])


def test_a_missing_target_is_told_with_its_line(read):
    with pytest.warns(MiltoolWarning, match="bag 'b', line 3: the target 'pKi' is missing"):
        data = read(TEXT.replace("6.5", ""), target="pKi")
    with pytest.warns(MiltoolWarning, match="no label: 'b'"):
        assert data.labelled().y.tolist() == [7, 8.25]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT.replace("6.5", "<5"), {}, "bag 'b', line 3, column 'pKi': '<5' is not a number"),
        (TEXT.replace("7.0", "7.5"), {}, r"targets 7 \(line 2\) and 7.5 \(line 4\)"),
        (TEXT, {"label": "x"}, "not both"),
        (TEXT, {"positive": 7}, "--threshold makes two"),
        (TEXT, {"target": None, "threshold": 7}, "needs --target"),
        (TEXT, {"array": "x"}, "no array 'x'"),
        (TEXT, {"max_instances": 0}, "1 or more"),
    ],
)
def test_faults(read, text, options, message):
    with pytest.raises(MiltoolError, match=message):
        read(text, **{"target": "pKi"} | options)


def test_a_feature_that_restates_the_target_is_named(read):
    text = "bag,pKi,Ki\n" + "".join(f"{n},{n / 4},{10 ** (-n / 4)}\n" for n in range(12))
    with pytest.raises(MiltoolError, match="'Ki' restates the target"):
        read(text, target="pKi")


@pytest.mark.parametrize("words", [("1", "0"), ("yes", "no"), ("ill", "well"), ("a", "z")])
def test_instance_truth_is_in_the_bags_order(read, words):
    text = "bag,label,x,t\na,ill,1,{1}\nb,well,2,{1}\na,ill,3,{0}\nb,well,1,\n".format(*words)
    data = read(text, instance_truth="t", positive="ill")
    np.testing.assert_array_equal(data.instance_truth, [0, 1, 0, np.nan])
    assert data.bags.feature_names == ["x"]
    swapped = data.with_classes(["ill", "well"])
    np.testing.assert_array_equal(swapped.instance_truth, [1, 0, 1, np.nan])


def test_instance_labels_are_the_truth(read):
    text = "bag,label,x\na,cat,1\nb,eel,3\na,dog,2\n"
    assert read(text, instance_labels=True, positive="dog").instance_truth.tolist() == [0, 1, 0]


def test_a_sample_and_a_subset_take_along_what_belongs_to_instances(read):
    rows = [f"{n % 3},{n % 3 % 2},{n // 3 * 10 + n % 3},{int(n % 6 == 1)},{n}\n" for n in range(30)]
    options = {"instance_truth": "t", "keep": "row", "max_instances": 4}
    data = read("bag,label,x,t,row\n" + "".join(rows), **options).subset([2, 1])
    row = data.kept["row"].to_numpy()
    assert (data.ids, data.bags.sizes.tolist()) == (("2", "1"), [4, 4])
    assert row.tolist() == (data.positions * 3 + np.repeat([2, 1], 4)).tolist()
    assert data.bags.instances[:, 0].tolist() == (row // 3 * 10 + row % 3).tolist()
    assert data.instance_truth.tolist() == (row % 6 == 1).tolist()
