import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

import miltool
from tests.synthetic import planted_bags, write_csv

BAGS, Y, _ = planted_bags()


@pytest.mark.parametrize("names", [("dog", "cat"), (1, 0)])
def test_the_positive_class_that_was_loaded_reaches_the_estimator(names, tmp_path):
    path = write_csv(tmp_path / "toy.csv", BAGS, np.array(names)[Y])
    data, model = miltool.load_dataset(path, positive=names[1]), miltool.MIOptimalBall()
    expected = model.fit(BAGS[:40], Y[:40]).predict(BAGS[40:])
    predicted = model.fit(data.bags[:40], data.labels[:40]).predict(data.bags[40:])
    np.testing.assert_array_equal(predicted == names[1], expected)


@pytest.mark.parametrize("method", ["mioptimalball", {"type": "mioptimalball", "calibrate": True}])
def test_a_positive_label_of_0_is_never_taken_for_the_code_0(method, tmp_path):
    usual = write_csv(tmp_path / "usual.csv", BAGS, Y)
    turned = write_csv(tmp_path / "turned.csv", BAGS, 1 - Y)
    scores = [
        [
            *miltool.fit(path, method, positive=positive).predict(BAGS)["score"],
            *miltool.compare(path, [method], positive=positive, folds=2, repeats=1).predictions[
                "score"
            ],
        ]
        for path, positive in [(usual, 1), (turned, 0)]
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("names", [(1, 0), (-1, 0), (True, False)])
def test_the_codes_give_the_same_model_as_labels_whose_positive_one_is_0(names, tmp_path):
    path = write_csv(tmp_path / "toy.csv", BAGS, np.array(names)[Y])
    data, model = miltool.load_dataset(path, positive=names[1]), miltool.MIOptimalBall()
    folds = list(miltool.BagFolds(2).split(BAGS, Y))
    expected = cross_val_predict(model, BAGS, Y, cv=folds)
    for bags in (data.bags, pickle.loads(pickle.dumps(data.bags))):
        for y, positive in [(data.labels, names[1]), (data.codes, 1), (data.codes == 1, True)]:
            predicted = cross_val_predict(model, bags, y, cv=folds)
            np.testing.assert_array_equal(predicted == positive, expected)
    assert miltool.info(miltool.fit((data.bags, data.codes), "minb"))["positive"] == 1
    vectors = [miltool.CCLLR().fit_transform(X, Y) for X in (BAGS, data.bags)]
    np.testing.assert_array_equal(*vectors)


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


def training_data(source, labels, folder):
    """Return the bags with these labels as a file, a frame or a pair of arrays."""
    if source == "arrays":
        return BAGS, labels
    path = write_csv(folder / "toy.csv", BAGS, labels)
    if source == "file":
        return path
    return pd.read_csv(path).assign(label=np.repeat(labels, [len(bag) for bag in BAGS]))


@pytest.mark.parametrize("source", ["file", "frame", "arrays"])
@pytest.mark.parametrize(
    "classes", [(0, 1), (1, 0), (False, True), ("no", "yes"), (-1.0, 1.0), ("0", "1")], ids=str
)
def test_labels_have_the_users_type_everywhere(source, classes, tmp_path, cli, few_resamples):
    y = np.array(classes)[Y]
    data, options = training_data(source, y, tmp_path), {"positive": classes[1]}
    is_parsed = (source == "file" and classes == ("0", "1")) or (
        source != "arrays" and isinstance(classes[0], float)
    )
    if is_parsed:
        classes, y = tuple(map(int, classes)), y.astype(int)

    def check(labels, expected=classes):
        found = pd.Series(list(labels) if isinstance(labels, dict) else labels).tolist()
        assert {(label, type(label)) for label in found} == {(one, type(one)) for one in expected}

    if source != "arrays":
        load = miltool.load_dataset if source == "file" else miltool.from_frame
        dataset = load(data, positive=str(classes[1]))
        assert (dataset.classes, type(dataset.labels)) == (classes, np.ndarray)
        check(dataset.labels)
        assert (pd.Series(dataset.labels) == dataset.classes[1]).sum() == Y.sum()
    facts = miltool.info(data, **options)
    check(facts["classes"])
    check([facts["positive"]], classes[1:])

    miltool.fit(data, "minb", **options).save(tmp_path / "model")
    model, new = miltool.Model.load(tmp_path / "model"), [bag + np.sin(bag) / 5 for bag in BAGS]
    evaluation = model.evaluate(new, y)
    assert model.classes == classes == tuple(miltool.info(model)["classes"])
    assert model.estimator.score(new, y) > 0.9
    check([evaluation.positive], classes[1:])
    for labels in (
        model.classes,
        model.estimator.classes_,
        model.estimator.predict(new),
        model.predict(new)["prediction"],
        model.explain(new, top=1)["prediction"],
        evaluation.confusion.index,
        evaluation.confusion.columns,
        evaluation.by_class.index,
    ):
        check(labels)
    names = [str(label) for label in classes]
    assert list(evaluation.to_dict()["confusion"]) == names
    assert f"with '{names[1]}' as the positive class" in " ".join(str(evaluation).split())
    assert json.loads(cli("info", tmp_path / "model", "--json").stdout)["classes"] == names

    fresh = miltool.compare(data, ["minb"], folds=2, repeats=1, **options)
    fresh.save(tmp_path / "results")
    for results in (fresh, miltool.load_results(tmp_path / "results")):
        assert (results.predictions["label"] == classes[1]).sum() == Y.sum()
        check(results.by_class["class"])
        for column in ("label", "prediction"):
            check(results.predictions[column])
            check(results.confusion[column])


def test_a_bag_without_a_label_leaves_the_type_of_the_others(tmp_path):
    data = miltool.load_dataset(write_csv(tmp_path / "toy.csv", BAGS, ["?", *Y[1:]]))
    assert data.labels.tolist() == ["?", *Y[1:]]
    with pytest.raises(miltool.MiltoolError, match="without a label"):
        miltool.MINB().fit(data.bags, data.labels)
    assert miltool.MINB().fit(BAGS[1:], data.labels[1:]).classes_.dtype == int


@pytest.mark.parametrize("names", [("+1", "-1"), ("007", "008"), ("0.5", "1.5")])
def test_labels_that_are_not_written_as_whole_numbers_stay_text(names, tmp_path):
    data = miltool.load_dataset(write_csv(tmp_path / "toy.csv", BAGS, np.array(names)[Y]))
    assert {*data.classes} == {*data.labels} == {*names}


@pytest.mark.parametrize("text", [Y.astype(str), Y.astype(str).astype(object)])
def test_scoring_text_against_numbers_is_an_error(text):
    for trained, tested in [(Y, text), (text, Y)]:
        with pytest.raises(miltool.MiltoolError, match="type of the training labels"):
            miltool.MINB().fit(BAGS, trained).score(BAGS, tested)
