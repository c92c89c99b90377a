import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from miltool import MiltoolError, MiltoolWarning, info
from miltool.datasets.loading import as_dataset
from tests.datasets.contents import strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]


def table(*labels):
    return "bag,label,x\n" + "".join(f"b{n},{label},{n}\n" for n, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "-1"], (-1, 1)),
        (["+1", "−1", "1.0"], ("-1", "+1")),
        (["active", "inactive"], ("inactive", "active")),
        (["TRUE", "FALSE", "?"], ("FALSE", "TRUE")),
        (["10", "9", "2"], (2, 9, 10)),
    ],
)
def test_the_order_of_classes(read, labels, classes):
    assert read(table(*labels)).classes == classes


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [
        (["cat", "dog"], "cat", ("dog", "cat")),
        ([0, 1], 0, (1, 0)),
        (["+1", "-1"], 1, ("-1", "+1")),
        (["no", "yes"], False, ("yes", "no")),
    ],
)
def test_positive_comes_second(read, labels, positive, classes):
    data = read(table(*labels), positive=positive)
    assert (data.classes, data.labels.tolist()) == (classes, labels)


def test_one_class_against_the_rest(read):
    data = read(table("cat", "dog", "?", "eel"), positive="dog")
    assert data.labels.tolist() == ["not dog", "dog", "?", "not dog"]


def test_instance_labels_of_many_classes_need_a_positive_one(read):
    text = "bag,label,x\na,cat,1\na,dog,2\nb,eel,3\nb,cat,4\n"
    with pytest.raises(MiltoolError, match="needs --positive"):
        read(text, instance_labels=True)
    assert read(text, instance_labels=True, positive="dog").labels.tolist() == ["dog", "not dog"]


@pytest.mark.parametrize("column", [["ill", "ill", "well", "ill"], [0, 1, 0, 1]])
def test_a_column_that_is_called_a_label_is_no_feature(read, column):
    text = "bag,label,x,true_label\na,1,3,{}\na,1,4,{}\nb,0,2,{}\nc,1,1,{}\n".format(*column)
    with pytest.warns(MiltoolWarning, match="left out 'true_label'"):
        assert read(text).bags.feature_names == ["x"]


def test_without_labels_nothing_can_be_trained(read):
    with pytest.raises(MiltoolError, match="no bag has a label"):
        read("bag,x\na,1\n", label="none").labelled()


def planted(column, n_bags=24):
    """Bags of three; every third is positive, by its first instance, whose `f` is far out."""
    rng, lines = np.random.default_rng(0), ["bag,label,f,q"]
    for bag, place in np.ndindex(n_bags, 3):
        label = int(bag % 3 == 0)
        hit = label and place == 0
        lines.append(f"{bag},{label},{rng.normal() + 50 * hit},{column(bag, place, label, hit)}")
    return "\n".join(lines)


LEAKS = {
    "numbers": lambda bag, place, label, hit: int(hit),
    "words": lambda bag, place, label, hit: "mid" if hit else ["aaa", "zzz"][place % 2],
    "a fraction": lambda bag, place, label, hit: hit * (bag + 1) / 50,
}


@pytest.mark.parametrize("column", LEAKS.values(), ids=LEAKS)
def test_any_column_that_decides_the_class_is_asked_about(read, column):
    with pytest.raises(
        MiltoolError, match=r"feature 'q' .*give the answer away.*--ignore q.*--use q"
    ):
        read(planted(column))
    assert read(planted(column), use="q").bags.feature_names == ["f", "q"]


def test_a_strong_or_a_merely_likely_feature_is_no_leak(read):
    assert len(read(planted(lambda bag, place, label, hit: int(hit or bag == 1))).bags) == 24


@pytest.mark.parametrize("word", ["null", "None", "NA"])
def test_a_label_that_may_mean_unknown_is_pointed_out(read, word):
    with pytest.warns(MiltoolWarning, match=f"took '{word}' for a"):
        read(table("yes", "no", word))


@pytest.mark.usefixtures("recwarn")
@pytest.mark.parametrize("labels", [[0.5, 1.25, 7, 2], range(20, 40)])
def test_measurements_are_classes_only_on_request(read, labels):
    with pytest.raises(MiltoolError, match="--target label"):
        read(table(*labels)).labelled()
    assert len(read(table(*labels), label=2, nominal=2).labelled().classes) == len(labels)


def test_whole_numbers_are_integers(read):
    labels = read(table(1, -1, 1)).labels
    assert f1_score(labels, [1, 1, -1]) == 0.5
    assert (labels == 1).tolist() == [True, False, True]
    assert read(table("01", "02")).labels.tolist() == ["01", "02"]


def test_a_class_called_none_does_not_settle_which_is_positive_in_a_pair():
    bags = [np.full((2, 1), float(n)) for n in range(4)]
    with pytest.raises(MiltoolError, match="do not tell which is positive"):
        as_dataset((bags, ["None", "Other", "None", "Other"]), {})


def test_info_calls_no_class_positive_while_it_asks_which_is():
    rows = pd.DataFrame({"bag": [*"aabb"], "label": ["cat"] * 2 + ["dog"] * 2, "f": [1.5, 2, 3, 4]})
    with pytest.warns(MiltoolWarning, match="which is positive"):
        assert info(rows)["positive"] is None
    assert info(rows, positive="cat")["positive"] == "cat"
