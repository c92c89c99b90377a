import pytest

from miltool import MiltoolError, MiltoolWarning
from miltool.core.bags import Feature
from tests.datasets.contents import INPUTS, contents, load_new, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

KNOWN = [Feature("x"), Feature("class", ("2", "10"))]
BAGS = [("new", "?", [[1, "10"], [3, "2"]])]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("bag,x,class\nnew,1,10\nnew,3,2\n", {}),
        ("class,label,X,bag,junk\n10,,1,new,1O\n2.0,?,3,new,5\n", {}),
        ("scan,x,class\nnew,1,10\nnew,3,2\n", {"bag": "scan", "label": "outcome", "ignore": ["z"]}),
        ("scan,x,class\nnew,1,10\nnew,3,2\n", {"bag": 1, "label": 2, "positive": "a", "fold": "f"}),
        ("bag,x,class\nnew,1,10\nnew,3,2\n", {"label": 1, "bag": 2, "group": "site"}),
    ],
)
def test_the_model_says_what_the_features_are(save, text, options):
    data = load_new(save(text), KNOWN, **options)
    assert (contents(data), list(data.bags.features)) == (BAGS, KNOWN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bag,z\na,1\n", "missing: 'x', 'class'"),
        ("bag,x,class\na,red,2\n", "bag 'a', line 2, column 'x': 'red' is not a number"),
        ("scan,x,class\na,1,2\na,2,2\nb,3,2\nb,4,2\n", "--bag"),
    ],
)
def test_faults(save, text, message):
    with pytest.raises(MiltoolError, match=message):
        load_new(save(text), KNOWN)


def test_a_new_category_is_marked_as_new(save):
    with pytest.warns(MiltoolWarning, match="new to the model"):
        data = load_new(save("bag,x,class\na,1,7\n"), KNOWN)
    assert contents(data) == [("a", "?", [[1, "(new to the model)"]])]


def test_labels_and_groups_are_read_if_they_are_there(save):
    path = save("bag,label,site,x,class\na,no,n,1,2\nb,yes,s,2,2\n")
    data = load_new(path, KNOWN, group="site")
    assert (data.labels.tolist(), data.bags.groups.tolist()) == (["no", "yes"], ["n", "s"])


def test_faulty_labels_do_not_stop_a_prediction():
    with pytest.warns(MiltoolWarning, match="not used: bag 'c' has labels"):
        data = load_new(INPUTS / "25_label_conflict.csv", [Feature("y")])
    assert (data.labels.tolist(), data.bags[0].tolist()) == (["?"] * 4, [[2], [4]])


def test_without_a_header_the_columns_must_add_up(save):
    known, expected = [Feature("f1"), Feature("f2")], [("7", "?", [[1, 2], [3, 4]])]
    blank, absent = save("?,7,1,2\n?,7,3,4\n", "blank.csv"), save("7,1,2\n7,3,4\n")
    assert contents(load_new(blank, known, label=1, bag=2)) == expected
    assert contents(load_new(absent, known, label="none", bag=1)) == expected
    with pytest.raises(MiltoolError, match="--label none"):
        load_new(absent, known, label=1, bag=2)


def test_the_options_for_a_csv_do_not_upset_an_arff_file():
    path, known = INPUTS / "12_unlabeled_bags.arff", [Feature("x"), Feature("y")]
    with pytest.warns(MiltoolWarning, match="--separator has no effect"):
        data = load_new(path, known, label=1, bag=2, separator=";")
    assert (data.ids, data.labels.tolist()) == (tuple("abcd"), [1, "?", 0, "?"])


def test_without_names_from_a_model_the_file_s_own_features_are_read(save):
    data = load_new(save("bag,b,pose,a\nm,1,07,2\n"), None, target="pKi", keep="pose")
    assert (data.bags[0].tolist(), data.kept["pose"].tolist()) == ([[1, 2]], ["07"])
    assert (data.task, data.is_labelled.tolist()) == ("regression", [False])


def test_a_category_like_a_gap_survives_among_numbers(save):
    known = [Feature("dose", ("1", "None"))]
    data = load_new(save("bag,dose\na,1\na,None\n"), known)
    assert contents(data) == [("a", "?", [["1"], ["None"]])]


def test_a_sparse_file_need_not_mention_every_feature(save):
    known = [Feature("f0"), Feature("f1"), Feature("f2")]
    assert load_new(save("0 qid:a 1:5\n"), known).bags[0].tolist() == [[0, 5, 0]]
