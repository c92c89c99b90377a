"""A bag's file may be one of SciPy's sparse matrices."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from miltool import load_dataset
from miltool.core.errors import DataError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def write_bags(form):
    bags = np.random.default_rng(0).poisson(0.4, (4, 6, 8))
    for number, bag in enumerate(bags):
        sparse.save_npz(f"b{number}.npz", form(bag))
    Path("sheet.csv").write_text("bag,label\nb0,0\nb1,1\nb2,0\nb3,1\n")
    return bags


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.bsr_matrix]
)
def test_a_sparse_bag_equals_the_dense_one(form):
    bags = write_bags(form)
    np.testing.assert_array_equal(list(load_dataset("sheet.csv", files="{bag}.npz").bags), bags)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("indices", 10**8, "damaged"), ("indptr", -5, "damaged"), ("shape", 10**9, "limit")],
)
def test_a_damaged_or_vast_one_is_refused(name, value, message):
    write_bags(sparse.csr_matrix)
    with np.load("b2.npz") as stored:
        arrays = dict(stored)
    arrays[name][1] = value
    np.savez("b2.npz", **arrays)
    with pytest.raises(DataError, match=rf"(?s)b2.*{message}"):
        load_dataset("sheet.csv", files="{bag}.npz")
