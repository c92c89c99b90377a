import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.model_selection import cross_val_predict

import miltool
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags()


@pytest.mark.parametrize("names", [("dog", "cat"), ("1", "0")])
def test_the_positive_class_that_was_loaded_reaches_the_estimator(names, tmp_path):
    path = write_csv(tmp_path / "toy.csv", BAGS, np.array(names)[Y])
    data, model = miltool.load_dataset(path, positive=names[1]), miltool.MIOptimalBall()
    expected = model.fit(BAGS[:40], Y[:40]).predict(BAGS[40:])
    for y, positive in [(data.labels, names[1]), (data.codes, 1)]:
        predicted = model.fit(data.bags[:40], y[:40]).predict(data.bags[40:])
        np.testing.assert_array_equal(predicted == positive, expected)


def test_a_frames_whole_number_labels_come_back_as_numbers(tmp_path):
    data = miltool.from_frame(pd.read_csv(write_csv(tmp_path / "toy.csv", BAGS, 2 * Y - 1)))
    assert set(cross_val_predict(miltool.MINB(), data.bags, data.labels)) == {-1, 1}


def test_a_question_mark_is_never_a_class():
    with pytest.raises(miltool.MiltoolError, match="without a label"):
        miltool.MINB().fit(BAGS, ["?", *Y[1:]])


def test_a_label_column_left_in_the_frames_is_no_feature():
    frames = [pd.DataFrame(bag).assign(label=label) for bag, label in zip(BAGS, Y, strict=True)]
    with pytest.warns(miltool.MiltoolWarning, match="left out 'label'"):
        assert "label" not in miltool.MINB().fit(frames, Y).feature_names_in_


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "toy.csv", BAGS, Y)


def test_whole_labels_equal_their_text_wherever_the_comparison_can_be_seen(path, tmp_path):
    data = miltool.load_dataset(path)
    miltool.save_model(miltool.MINB().fit(data.bags, data.labels), tmp_path / "model")
    model, positive = miltool.load_model(tmp_path / "model"), data.classes[1]
    predicted = cross_val_predict(miltool.MINB(), data.bags, data.labels)
    for labels in (data.labels, model.predict(data.bags), predicted):
        count = np.count_nonzero(labels)
        assert count > 20
        assert sum(label == positive for label in labels) == count
        assert sum(positive != label for label in labels) == len(Y) - count
        assert list(labels).count(positive) == np.isin(labels, [positive]).sum() == count
        assert (np.full(len(Y), positive, object) == labels).sum() == count
        assert positive in labels
        values, counts = np.unique(labels, return_counts=True)
        assert counts[values == positive] == counts[np.unique(labels) == positive] == count
        assert data.classes.index(labels[1]) == 1
    assert np.argmax(model.classes_ == positive) == list(model.classes_).index(positive) == 1
    assert np.array_equal(model.classes_, data.classes)


def test_so_does_what_is_picked_from_them(path):
    labels = miltool.load_dataset(path).labels
    for picked in (
        np.delete(labels, 0),
        np.copy(labels),
        np.append(labels[:9], labels[9:]),
        np.where(Y, labels, labels),
        miltool.MINB().fit(BAGS, list(labels)).predict(BAGS),
    ):
        assert (picked == "1").sum() == picked.sum() > 20
    assert type(np.where(labels)[0]) is type(np.append(labels, [0.5])) is np.ndarray


def test_and_they_are_still_numbers(path):
    labels = miltool.load_dataset(path).labels
    assert (labels.dtype, labels.sum(), labels[1] + 1) == (np.int64, 30, 2)
    assert isinstance(labels[1], np.int64)
    assert (repr(labels[1]), f"{labels[1]}", {1: "found"}[labels[1]]) == (
        "np.int64(1)",
        "1",
        "found",
    )
    assert {type(label) for label in labels.tolist()} == {int}
    assert np.array(list(labels)).dtype == pd.Series(list(labels)).dtype == np.int64
    assert pickle.loads(pickle.dumps(labels[1])) == 1
    assert [labels[1] == other for other in (1, 1.0, True, 0, None, "0")] == [1, 1, 1, 0, 0, 0]
    assert f1_score(labels, labels) == 1


def test_text_labels_give_the_first_releases_behaviour(path):
    data = miltool.load_dataset(path, text_labels=True).labelled()
    assert (type(data.labels), data.labels.tolist()) == (np.ndarray, list(map(str, Y)))
    predicted = miltool.MINB().fit(data.bags, data.labels).predict(data.bags)
    assert confusion_matrix(data.labels, predicted, labels=data.classes).trace() > 55


def test_a_model_scores_on_labels_of_either_form(path):
    text, whole = (miltool.load_dataset(path, text_labels=form) for form in (True, False))
    expected = miltool.MINB().fit(BAGS, Y).score(BAGS, Y)
    for train, test in ((text, whole), (whole, text)):
        assert miltool.MINB().fit(BAGS, train.labels).score(BAGS, test.labels) == expected
