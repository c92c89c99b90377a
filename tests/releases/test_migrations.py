"""Model files of earlier formats are upgraded as they are opened, and today's never are."""

import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import miltool
from miltool.core.errors import DataError
from miltool.models.storage.archives import archive_bytes
from miltool.models.storage.format_detection import DOCUMENT_NAME
from miltool.models.storage.migrations import objects
from miltool.models.storage.migrations.format1 import Format1Converter
from miltool.models.storage.packing import Packer
from tests.freeze_release import FIXTURES
from tests.models.storage.test_files import edit
from tests.synthetic import planted_bags

BAGS, Y, _ = planted_bags(n_bags=20, shift=2)
SECOND = FIXTURES / "43afe94" / "models"


class UsersMInD(miltool.MInD):
    pass


class UsersAuto(miltool.Auto):
    pass


class UsersMiGraphEmbedding(miltool.MiGraphEmbedding):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toy.model"


def mark_as_format_2(path):
    edit(path, f'"format": {objects.FORMAT}', '"format": 2')


def copy_for_editing(stored, path):
    """Copy a model file. One of format 1 gets the layout of format 2, which `edit` needs."""
    with zipfile.ZipFile(stored) as archive:
        if DOCUMENT_NAME in archive.namelist():
            path.write_bytes(stored.read_bytes())
        else:
            document, pools = Format1Converter(archive).convert()
            path.write_bytes(archive_bytes(DOCUMENT_NAME, json.dumps(document), pools, ""))


def test_one_line_renames_a_class(path, monkeypatch):
    model = miltool.APR().fit(BAGS, Y)
    model.helper_class_ = miltool.APR
    del model.scale
    monkeypatch.setattr(miltool.APR, "scale", "each", raising=False)
    miltool.save_model(model, path)
    edit(path, "miltool:APR", "miltool:OldAPR")
    # The table of added attributes still has the old name.
    added = objects._ADDED_IN_FORMAT_3
    monkeypatch.setattr(objects, "_ADDED_IN_FORMAT_3", {"OldAPR": added["APR"]})
    monkeypatch.setitem(objects.RENAMED_CLASSES, "OldAPR", "LaterAPR")
    monkeypatch.setitem(objects.RENAMED_CLASSES, "LaterAPR", "APR")
    with pytest.raises(DataError, match="OldAPR"):
        miltool.load_model(path)

    mark_as_format_2(path)
    loaded = miltool.load_model(path)
    assert type(loaded) is loaded.helper_class_ is miltool.APR
    assert vars(loaded)["scale"] == "each"
    np.testing.assert_array_equal(loaded.decision_function(BAGS), model.decision_function(BAGS))


@pytest.mark.parametrize("cls", [miltool.MInD, UsersMInD])
def test_one_line_renames_an_attribute_of_a_base_class(cls, path, monkeypatch):
    model = cls(calibrate=False).fit(BAGS, Y)
    miltool.save_model(model, path)
    edit(path, '"flipped_"', '"was_flipped_"')
    mark_as_format_2(path)
    monkeypatch.setitem(objects.RENAMED_ATTRIBUTES, "BagClassifier", {"was_flipped_": "flipped_"})
    loaded = miltool.load_model(path)
    assert not hasattr(loaded, "was_flipped_")
    np.testing.assert_array_equal(loaded.decision_function(BAGS), model.decision_function(BAGS))


def test_a_model_of_format_2_keeps_its_detector_of_unfamiliar_bags(path):
    model = miltool.MINB().fit(BAGS, Y)
    miltool.save_model(model, path)
    edit(path, '"familiarity_"', '"_familiarity"')
    mark_as_format_2(path)
    loaded = miltool.load_model(path)
    np.testing.assert_array_equal(loaded.familiarity_.limits, model.familiarity_.limits)


def test_a_users_subclass_keeps_its_behaviour_and_does_not_get_todays_default(path):
    miltool.save_model(UsersMInD(calibrate=False).fit(BAGS, Y), path)
    edit(path, r'\["calibrate", false\], ', "")
    mark_as_format_2(path)
    assert miltool.load_model(path).calibrate is False


def test_a_file_of_todays_format_is_not_upgraded(path, monkeypatch):
    """Today's miGraph has the same attributes as the second release's, which differs."""
    model = miltool.MiGraph().fit(BAGS, Y)
    miltool.save_model(model, path)
    monkeypatch.setitem(objects.RENAMED_CLASSES, "MiGraph", "MInD")
    monkeypatch.setitem(objects.RENAMED_ATTRIBUTES, "BagClassifier", {"flipped_": "other_"})
    loaded = miltool.load_model(path)
    assert vars(loaded).keys() == model.__getstate__().keys()
    assert (type(loaded), type(loaded.embedding_)) == (type(model), type(model.embedding_))


@pytest.mark.parametrize(
    "stored",
    [FIXTURES / "format1" / "every" / "auto.model"]
    + [SECOND / f"{name}.model" for name in ("auto", "migraph", "mind_regressor", "network")],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_an_upgraded_model_can_be_saved_and_opened_again(stored, path):
    bags = miltool.load_dataset(FIXTURES / "format1" / "every" / "new.csv").bags
    model = miltool.load_model(stored)
    miltool.save_model(model, path)
    copy = miltool.load_model(path)
    scores = [getattr(one, "decision_function", one.predict)(bags) for one in (model, copy)]
    np.testing.assert_array_equal(*scores)


def test_the_first_releases_auto_is_todays_once_it_is_fitted_again():
    model = clone(miltool.load_model(FIXTURES / "format1" / "auto.model")).fit(BAGS, Y)
    expected = miltool.Auto(**model.get_params()).fit(BAGS, Y)
    np.testing.assert_array_equal(
        np.concatenate(model.instance_scores(BAGS)), np.concatenate(expected.instance_scores(BAGS))
    )


def test_an_unfitted_parameter_stays_unfitted():
    learner = miltool.load_model(SECOND / "learner_c45.model").estimator
    assert [name for name in vars(learner) if name.endswith("_")] == []


def test_the_tables_name_classes_that_exist():
    sources = [path.read_text("utf-8") for path in Path(miltool.__file__).parent.rglob("*.py")]
    defined = set(re.findall(r"\nclass (\w+)", "".join(sources)))
    names = {
        *objects.RENAMED_CLASSES,
        *objects.RENAMED_ATTRIBUTES,
        *objects._ADDED_IN_FORMAT_3,
        *("Auto", "MiGraphEmbedding"),  # which get parts from `legacy_classes`
        *objects._REMOVED_IN_FORMAT_3,
    }
    assert {objects._current_name(name) for name in names} <= defined


@pytest.mark.parametrize(
    ("stored", "subclass"),
    [
        (FIXTURES / "format1" / "every" / "auto.model", UsersAuto),
        (SECOND / "migraph.model", UsersMiGraphEmbedding),
    ],
    ids=["auto", "migraph"],
)
def test_a_users_subclass_of_a_changed_class_scores_as_it_did(stored, subclass, path):
    bags = miltool.load_dataset(FIXTURES / "format1" / "every" / "new.csv").bags
    expected = miltool.load_model(stored)
    copy_for_editing(stored, path)
    edit(path, f'"miltool:{subclass.__base__.__name__}"', f'"{__name__}:{subclass.__name__}"')
    loaded = miltool.load_model(path)
    miltool.save_model(loaded, path)
    for model in (loaded, miltool.load_model(path), pickle.loads(pickle.dumps(loaded))):
        assert type(getattr(model, "embedding_", model)) is subclass
        np.testing.assert_array_equal(
            model.decision_function(bags), expected.decision_function(bags)
        )
        np.testing.assert_array_equal(
            np.concatenate(model.instance_scores(bags)),
            np.concatenate(expected.instance_scores(bags)),
        )


def test_the_first_releases_auto_scores_each_instance_alone():
    bags = miltool.load_dataset(FIXTURES / "format1" / "every" / "new.csv").bags
    model = miltool.load_model(FIXTURES / "format1" / "every" / "auto.model")
    assert type(model) is miltool.Auto
    np.testing.assert_array_equal(
        np.concatenate(model.instance_scores(bags)),
        np.concatenate(model.instance_scores(bags, by="alone")),
    )


def test_the_second_releases_migraph_embedding_is_todays_once_it_is_fitted_again():
    embedding = miltool.load_model(SECOND / "migraph.model").embedding_
    np.testing.assert_array_equal(
        embedding.fit_transform(BAGS, Y), clone(embedding).fit_transform(BAGS, Y)
    )


def test_no_stored_attribute_has_a_name_that_todays_code_lacks():
    """Such an attribute has been renamed, and needs a line in `RENAMED_ATTRIBUTES`."""
    sources = Path(miltool.__file__).parent.rglob("*.py")
    code = "".join(path.read_text("utf-8") for path in sources if "migrations" not in path.parts)
    todays_names = {*re.findall(r"\.(\w+)", code), *re.findall(r"\n    (\w+):", code)}
    packer = Packer()
    for stored in [*SECOND.glob("*.model"), *(FIXTURES / "9ffe6e0").glob("*.model")]:
        if stored.name != "module.model":  # which needs its plugin
            packer.pack(miltool.load_model(stored))
    for part in packer.packed_values():
        if re.match(r"miltool\.(?!.*migrations)", type(part).__module__):
            assert set(getattr(part, "__dict__", ())) <= todays_names, type(part)
