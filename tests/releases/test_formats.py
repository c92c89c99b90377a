"""What earlier releases wrote must still open, whole. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import miltool
from tests import freeze_models
from tests.synthetic import planted_bags

FOLDER = Path(__file__).parents[1] / "fixtures" / "format1"
SCORES = json.loads((FOLDER / "scores.json").read_text())


@pytest.mark.parametrize("name", SCORES)
def test_a_model_predicts_as_it_did(name):
    bags = miltool.load_dataset(FOLDER / "bags.csv").bags
    model = miltool.load_model(FOLDER / f"{name}.model")
    np.testing.assert_allclose(model.decision_function(bags), SCORES[name], atol=1e-6)


def test_results_give_the_table_that_they_gave(cli):
    written = pd.read_csv(FOLDER / "results" / "accuracy.csv", index_col=0)
    ranked = json.loads(cli("rank", FOLDER / "results", "--format", "json").stdout)
    assert ranked["average_rank"] == written.rank(ascending=False).mean(axis=1).to_dict()


EVERY = FOLDER / "every"
PINNED = json.loads((EVERY / "scores.json").read_text())


def assert_scores_as_pinned(model, name):
    bags = miltool.load_dataset(EVERY / "new.csv").bags
    np.testing.assert_allclose(model.decision_function(bags), PINNED[name]["scores"], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(bags), PINNED[name]["proba"], atol=1e-5)


@pytest.mark.parametrize("name", PINNED)
def test_every_method_and_learner_opens_with_its_scores(name):
    assert_scores_as_pinned(miltool.load_model(EVERY / f"{name}.model"), name)


@pytest.mark.parametrize("path", sorted(freeze_models.FOLDER.glob("*.model")), ids=lambda p: p.stem)
def test_a_model_of_format_2_opens_with_its_scores(path):
    pinned = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(freeze_models.scores(miltool.load_model(path)), pinned, atol=1e-6)


SECOND = FOLDER.parent / "43afe94"
SECOND_SCORES = json.loads((SECOND / "models" / "scores.json").read_text())


@pytest.mark.parametrize("name", SECOND_SCORES)
def test_every_model_of_the_second_release_opens_with_its_scores(name):
    model = miltool.load_model(SECOND / "models" / f"{name}.model")
    bags = miltool.load_dataset(EVERY / "new.csv").bags
    bags = [np.nan_to_num(bag) + 1.7e9 for bag in bags] if name == "shifted" else bags
    scores = getattr(model, "decision_function", model.predict)(bags)
    np.testing.assert_allclose(scores, SECOND_SCORES[name], atol=1e-5)


@pytest.mark.parametrize("path", [FOLDER / "whole_labels.model", SECOND / "whole.model"])
def test_either_releases_model_scores_and_compares_with_todays_labels(path):
    model, data = miltool.load_model(path), miltool.load_dataset(SECOND / "held_out.csv")
    predicted = model.predict(data.bags)
    assert model.score(data.bags, data.labels) == np.mean(predicted == data.labels) == 1
    assert all(said == true for said, true in zip(predicted, data.labels, strict=True))
    assert np.argmax(model.classes_ == data.classes[1]) == 1


def test_the_second_releases_models_keep_their_reading(cli, tmp_path):
    sampled = ["predict", SECOND / "sampled.model", SECOND / "whole.csv"]
    assert cli(*sampled).stdout == cli(*sampled, "--max-instances", 2).stdout
    rows = pd.read_csv(SECOND / "kinds.csv")
    rows[rows.select_dtypes(float).columns] += 0.5  # as they were, they are its training bags
    rows.to_csv(tmp_path / "new.csv", index=False)
    rest = cli("evaluate", SECOND / "rest.model", tmp_path / "new.csv", "--json")
    assert sum(json.loads(rest.stdout)["confusion"]["not toxic"].values()) == 12


@pytest.mark.parametrize("name", ["folds", "test_file", "regression"])
def test_the_second_releases_results_give_their_tables(name, tmp_path):
    folder = SECOND / "results" / name
    results = miltool.load_results(folder)
    results.save(tmp_path)
    written = {path.name for path in folder.glob("*.csv")}
    assert len(written) > 3
    for file in written:
        assert (tmp_path / file).read_text() == (folder / file).read_text()
    assert "[100.00, 100.00]" not in repr(results)
    assert ("This run took R²" in repr(results)) == (name == "regression")


@pytest.mark.filterwarnings("ignore:.*single-instance")
def test_the_second_releases_store_is_still_used(tmp_path, monkeypatch, fits):
    shutil.copytree(SECOND / "store", tmp_path / ".store")
    monkeypatch.setattr("sklearn.__version__", "1.9.1")  # which is part of a method's key
    options = {"folds": 3, "repeats": 2, "jobs": 1, "out": tmp_path}
    results = miltool.compare(SECOND / "whole.csv", ["minb", "c45"], **options)
    stored = miltool.load_results(SECOND / "results" / "folds").folds
    assert results.folds[stored.columns].equals(stored)
    assert fits == []


@pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning")
@pytest.mark.parametrize("kind", ["usual", "huge", "tiny", "covariates"])
def test_folds_of_format_1_are_computed_again_where_cleaning_has_changed(kind, tmp_path, fits):
    bags, y, _ = planted_bags(n_bags=30)
    rows = np.vstack(bags) * (1e-12 if kind == "tiny" else 1)
    rows[0, 0] *= 1e20 if kind == "huge" else 1
    ages = pd.DataFrame({"age": np.arange(30.0)}) if kind == "covariates" else None
    data = miltool.Bags(rows, list(map(len, bags)), covariates=ages), y

    def count_fits():
        fits.clear()
        miltool.compare(data, ["minb"], folds=2, repeats=1, jobs=1, out=tmp_path)
        return fits.count("MINB")

    with patch("miltool.experiments.computing.store.FORMAT", 1):
        assert count_fits() == 2
    assert [count_fits(), count_fits()] == [0 if kind == "usual" else 2, 0]


def test_the_first_releases_whole_labels_are_integers():
    model = miltool.Model.load(FOLDER / "whole_labels.model")
    assert (model.classes, model.predict(FOLDER / "bags.csv")["prediction"].dtype) == ((0, 1), int)


def test_a_users_folds_of_format_1_are_not_offered_where_they_would_not_be_reused(tmp_path):
    class Mine(miltool.MINB):
        pass

    bags, y, _ = planted_bags(n_bags=30)
    data = [bag * 1e-12 for bag in bags], y

    def is_offered():
        with pytest.warns(miltool.MiltoolWarning) as caught:
            miltool.compare(data, [Mine()], folds=2, repeats=1, jobs=1, out=tmp_path)
        return any("folds are stored" in str(warning.message) for warning in caught)

    with patch("miltool.experiments.computing.store.FORMAT", 1):
        assert not is_offered()
    assert [is_offered(), is_offered()] == [False, True]
