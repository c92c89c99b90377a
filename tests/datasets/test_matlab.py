import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from miltool import MiltoolError, MiltoolWarning, load_dataset
from tests.datasets.contents import contents, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

X = np.array([[1.0, 2], [3, 4], [5, 6]])


@pytest.fixture
def read_mat(tmp_path):
    def read(options=None, **variables):
        savemat(tmp_path / "data.mat", variables, do_compression=True)
        return load_dataset(tmp_path / "data.mat", **options or {})

    return read


@pytest.mark.parametrize("features", [X, X.astype(np.int16), sparse.csc_matrix(X)])
def test_a_plain_table(read_mat, features):
    expected = [("1", "1", [[1, 2]]), ("2", "-1", [[3, 4]]), ("3", "1", [[5, 6]])]
    assert contents(read_mat(X=features, Y=[[1], [-1], [1]])) == expected


@pytest.mark.parametrize("ids", [[9, 4, 9], np.array(["9", "4", "9"], dtype=object)])
def test_prtools(read_mat, ids):
    names = np.array(["positive", "negative"])
    data = read_mat(a={"data": X, "nlab": [1, 2, 1], "lablist": names, "ident": {"milbag": ids}})
    assert contents(data) == [("9", "positive", [[1, 2], [5, 6]]), ("4", "negative", [[3, 4]])]
    assert data.classes == ("negative", "positive")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"A": X}, r"found 'A \(3×2\)'.*--array"),
        ({"X": X, "Y": [1, 2, 1, 2]}, "3 rows of features but 4 labels"),
        ({"X": X * 1j, "Y": [1, 2, 1]}, "laid out otherwise"),
        ({"a": {"data": X, "nlab": [1, 2, 1], "ident": [1, 2, 3]}}, "no bag ids"),
    ],
)
def test_other_layouts_are_refused(read_mat, variables, message):
    with pytest.raises(MiltoolError, match=message):
        read_mat(**variables)


def cells(*items):
    array = np.empty(len(items), dtype=object)
    for n, item in enumerate(items):
        array[n] = item
    return array


MATRICES = [X[:2], X[2:], X + 6, X[:1] + 12]
ROWS, IDS, LABELS = np.vstack(MATRICES), np.array([1, 1, 2, 3, 3, 3, 4]), np.array([1, 0, 0, 1])
BAGS = [(str(n + 1), str(LABELS[n]), bag.tolist()) for n, bag in enumerate(MATRICES)]
PAIRS = [cells(bag, label) for bag, label in zip(MATRICES, LABELS, strict=True)]
LAYOUTS = {
    "a label an instance": {"X": ROWS, "y": LABELS[IDS - 1], "bag_ids": IDS},
    "a label a bag": {"feat": sparse.csc_matrix(ROWS), "bag_labels": LABELS, "bagIdx": IDS},
    "instance labels too": {"X": ROWS, "bags": IDS, "labels": LABELS, "inst_labels": IDS % 2},
    "sizes": {"data": ROWS, "labels": LABELS, "bag_sizes": [2, 1, 3, 1]},
    "in a struct": {"musk": {"X": ROWS, "Y": LABELS, "bag": IDS}},
    "cells in rows": {"musk": np.stack(PAIRS)},
    "cells in columns": {"musk": np.stack(PAIRS).T},
    "cells with names": {"musk": np.stack([cells(*p, str(n)) for n, p in enumerate(PAIRS, 1)])},
    "nested cells": {"musk": cells(*PAIRS)},
    "cells beside labels": {"bags": cells(*MATRICES), "which": LABELS},
    "sparse cells": {"bags": cells(*map(sparse.csc_matrix, MATRICES)), "y": LABELS},
    "transposed bags": {"bags": cells(*(bag.T for bag in MATRICES)), "y": LABELS},
    "a cell an instance": {"bags": cells(*(cells(*bag) for bag in MATRICES)), "y": LABELS},
    "structs": {"bag": np.array(list(map(tuple, PAIRS)), [("instance", "O"), ("label", "O")])},
}


@pytest.mark.parametrize("variables", LAYOUTS.values(), ids=LAYOUTS)
def test_other_layouts_of_the_same_bags(read_mat, variables):
    assert contents(read_mat(**variables)) == BAGS


def test_a_guess_is_told(read_mat):
    with pytest.warns(MiltoolWarning, match="its columns are the instances"):
        assert contents(read_mat(X=ROWS.T, bag=IDS, Y=LABELS[IDS - 1])) == BAGS


def test_values_give_no_variable_its_role(read_mat):
    with pytest.raises(MiltoolError, match=r"unclear.*'u \(1×7\)'.*--bag.*--label"):
        read_mat(A=ROWS, u=IDS, v=LABELS[IDS - 1])


def test_an_element_of_no_known_type_never_reaches_scipy(tmp_path):
    savemat(path := tmp_path / "plain.mat", {"X": X, "Y": [1, 2, 1]})
    path.write_bytes(path.read_bytes().replace(b"\x09\0\0\0\x30", b"\x63\0\0\0\x30"))
    with pytest.raises(MiltoolError, match="damaged or cut short"):
        load_dataset(path)


def test_options_name_the_variables(read_mat):
    variables = {"A": ROWS, "B": -ROWS, "u": IDS, "v": LABELS}
    assert contents(read_mat({"array": "A", "bag": "u", "label": "v"}, **variables)) == BAGS
    with pytest.raises(MiltoolError, match="'u' may or may not hold bag ids"):
        read_mat(X=ROWS, Y=LABELS[IDS - 1], u=IDS)
