import numpy as np
import pandas as pd
import pytest

from miltool.core.bags import Bags
from miltool.core.cleaning import Cleaner
from miltool.core.errors import DataError
from miltool.core.inputs import as_bags
from miltool.core.labels import positive_by_name
from tests.synthetic import planted_bags

ARRAYS, _, _ = planted_bags(n_bags=12)


@pytest.mark.parametrize(
    "key", [[3, 3, 0], slice(2, None, 3), np.arange(12) % 2 == 0, ([1, 2], ...)]
)
def test_indexing_is_that_of_a_list(key):
    expected = [ARRAYS[index] for index in np.arange(12)[key]]
    for bag, array in zip(as_bags(ARRAYS)[key], expected, strict=True):
        np.testing.assert_array_equal(bag, array)


@pytest.mark.parametrize("size", [0, 1, 7, 1000])
def test_chunks_hold_every_bag_once(size):
    chunks = list(as_bags(ARRAYS).chunks(size))
    assert [bag.tolist() for chunk in chunks for bag in chunk] == [a.tolist() for a in ARRAYS]


def test_instance_weights_are_the_papers():
    weights = Bags(np.zeros((4, 1)), [1, 3]).instance_weights(np.ones(2))
    np.testing.assert_allclose(weights, [2, 2 / 3, 2 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "non-empty list"),
        (np.ones((4, 3)), "makes bags of one instance"),
        ([np.ones((2, 3)), np.ones((2, 4))], "bag 1 has 4 features"),
        ([[["a"]]], "not an array of numbers"),
        (pd.DataFrame({"x": [1]}), "from_frame"),
    ],
)
def test_what_is_not_bags_is_refused(X, message):
    with pytest.raises(DataError, match=message):
        as_bags(X)


def test_cleaning_uses_only_what_the_training_bags_show():
    train = [pd.DataFrame({"x": [1.0, 3.0, np.nan, 2.0], "c": ["a", "b", "b", "b"]})]
    new = [pd.DataFrame({"extra": 0, "c": ["b", "new", None], "x": [np.nan, 100.0, 5.0]})]
    clean = Cleaner(as_bags(train)).clean(as_bags(new))
    assert clean.feature_names == ["x", "c=a", "c=b"]
    assert clean.instances.tolist() == [[2, 0, 1], [100, 0.25, 0.75], [5, 0.25, 0.75]]
    with pytest.raises(DataError, match="missing: 'c'"):
        Cleaner(as_bags(train)).clean(as_bags([new[0][["x"]]]))


def test_infinity_is_refused_by_name():
    with pytest.raises(DataError, match="'x' has an infinite value"):
        Cleaner(as_bags([pd.DataFrame({"x": [np.inf]})]))


@pytest.mark.parametrize(
    "pair",
    [
        (0, 1),
        ("-1", "+1"),
        ("inactive", "active"),
        ("NON-MUSK", "MUSK"),
        ("not active", "is active"),
        ("no", "Yes"),
    ],
)
def test_the_positive_label_is_recognised_in_either_order(pair):
    assert (positive_by_name(*pair), positive_by_name(*pair[::-1])) == (1, 0)


def test_other_labels_do_not_tell():
    assert positive_by_name("cat", "dog") is None


@pytest.mark.parametrize("seed", range(5))
def test_mapping_bags_by_size_answers_for_each_in_its_place(seed, monkeypatch):
    monkeypatch.setattr("miltool.core.bags._STACK_CELLS", 30)
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 20], 40)
    bags = Bags(rng.normal(size=(sizes.sum(), 3)), sizes)[rng.integers(40, size=30)]
    assert bags.map_by_size(lambda some: some[:, -1]).tolist() == [bag[-1].tolist() for bag in bags]


@pytest.mark.parametrize("indices", [[-1, 0], slice(1, None), np.array([True, False, True])])
def test_rows_takes_any_index(indices):
    some = Bags(np.arange(12).reshape(6, 2), [3, 1, 2])[[2, 1]]
    np.testing.assert_array_equal(some.rows(indices), some.instances[indices])
