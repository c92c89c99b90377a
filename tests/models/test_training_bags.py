"""Training bags are no test bags, and a model file tells nothing of them."""

import hashlib
import io
import json
import re
import shutil
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from tests.freeze_release import FIXTURES, cohort
from tests.synthetic import planted_bags, write_csv

pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "few_resamples")

BAGS, Y, _ = planted_bags(40)
NEW, NEW_Y, _ = planted_bags(20, seed=1)
SITES = ["A"] * 28 + ["C"] * 12
PATIENTS = [f"MRN{7000 + n // 4 * 2 + n % 2}" for n in range(40)]
MINB = "--method", "minb"


@pytest.fixture(params=["evaluate", "importance", "compare"])
def scored(request, cli):
    """Train on train.csv, and test on a file."""

    def invoke(test, *options):
        if request.param == "compare":
            return cli("compare", "train.csv", "--test", test, *MINB, "--jobs", 1, *options)
        cli("fit", "train.csv", *MINB, "-o", "m", *options)
        quick = ["--feature", "f0", "--repeats", 1] * (request.param == "importance")
        return cli(request.param, "m", test, *quick, *options)

    return invoke


@pytest.mark.parametrize("options", [(), ("--group", "none")])
def test_copies_are_left_out_and_nothing_left_is_an_error(scored, options):
    write_csv("train.csv", BAGS, Y)
    done = scored("train.csv", *options)
    assert (done.exit_code, "all the bags of train are copies" in done.stderr) == (1, True)
    done = scored(write_csv("test.csv", BAGS[:6] + NEW, [*Y[:6], *NEW_Y], "new"), *options)
    assert (done.exit_code, "left out 6 of its 26 bags" in done.stderr) == (0, True)


@pytest.mark.parametrize("prefix", ["", "b"])
def test_ids_that_alone_agree_are_asked_about(scored, prefix):
    write_csv("train.csv", BAGS, Y, prefix)
    done = scored(write_csv("test.csv", NEW, NEW_Y, prefix))
    assert (done.exit_code, "add --unrelated" in done.stderr) == (1, True)
    assert scored("test.csv", "--unrelated").exit_code == 0
    assert scored("test.csv", "--group", "none").exit_code == 0


def test_the_slides_of_other_patients_may_have_the_same_ids():
    model = miltool.fit(write_csv("train.csv", BAGS, Y, patient=PATIENTS), "minb")
    others = [f"Q{n // 2}" for n in range(20)]
    assert model.evaluate(write_csv("test.csv", NEW, NEW_Y, patient=others)).bags == 20


def test_bags_without_a_patient_are_asked_about_if_the_training_bags_had_one(scored):
    write_csv("train.csv", BAGS, Y, patient=PATIENTS)
    done = scored(write_csv("test.csv", NEW, NEW_Y, "new"))
    assert (done.exit_code, "add --unrelated" in done.stderr) == (1, True)
    assert scored("test.csv", "--unrelated").exit_code == 0


def test_unrelated_test_bags_leave_the_groups_of_both_sides_as_they_are():
    write_csv("train.csv", BAGS, Y, family=PATIENTS)
    write_csv("same.csv", NEW, NEW_Y, "new", family=PATIENTS[:20])
    write_csv("other.csv", NEW, NEW_Y, "new", family=[f"{one}x" for one in PATIENTS[:20]])
    options = {"methods": "set_kernel", "group": "family", "jobs": 1}
    waived = miltool.compare("train.csv", test="same.csv", unrelated=True, **options)
    renamed = miltool.compare("train.csv", test="other.csv", **options)
    assert waived.predictions["p_1"].equals(renamed.predictions["p_1"])
    assert waived.summary().equals(renamed.summary())


def test_a_model_predicts_a_training_patients_other_bags_and_scores_them_only_if_told():
    data = miltool.load_dataset(write_csv("all.csv", BAGS, Y, patient=PATIENTS))
    is_first = np.arange(40) % 4 < 2
    model, later = miltool.fit(data.subset(is_first), "minb"), data.subset(~is_first)
    assert len(model.predict(later)) == 20
    with pytest.raises(miltool.MiltoolError, match="add `unrelated=True`"):
        model.evaluate(later)
    assert model.evaluate(later, unrelated=True).bags == 20
    told = miltool.load_dataset(write_csv("new.csv", NEW, NEW_Y, "new"), unrelated=True)
    assert model.evaluate(told).bags == 20


def test_a_config_is_told_the_key_and_not_the_flag(cli):
    write_csv("train.csv", BAGS, Y, patient=PATIENTS)
    write_csv("test.csv", NEW, NEW_Y, "new")
    config = "{methods: [minb], datasets: [{path: train.csv, test: test.csv%s}]}"
    Path("e.yaml").write_text(config % "")
    assert "add `unrelated: true`" in cli("run", "e.yaml", "--jobs", 1).stderr
    Path("e.yaml").write_text(config % ", unrelated: true")
    assert cli("run", "e.yaml", "--jobs", 1).exit_code == 0


def test_discrete_training_bags_are_known_though_others_may_equal_them():
    train, new = (list(np.random.default_rng(n).integers(2, size=(40, 2, 2))) for n in (0, 1))
    model = miltool.fit((train, Y), "minb")
    assert model.evaluate(new, Y).bags == 40
    with pytest.raises(miltool.MiltoolError, match="all the bags"):
        model.evaluate(train, Y)


def test_a_model_remembers_its_holdout_even_without_its_record(cli):
    write_csv("all.csv", BAGS, Y, site=SITES, sex=Y[::-1] * (np.arange(40) % 3 > 0))
    cli("fit", "all.csv", *MINB, "--holdout", "site=c", "-o", "m")
    shutil.copy("m", "alone")
    expected = cli("evaluate", "m", "all.csv", "--holdout", "site=C", "--subgroup", "sex").stdout
    for name in ("m", "alone"):
        done = cli("evaluate", name, "all.csv", "--subgroup", "sex")
        printed = re.sub(r"- Without the .record file.*\n", "", done.stdout)
        assert printed.replace("of alone", "of m") == expected
        assert "only the 12 bags with site=C" in done.stderr
    for columns in ({"site": ["A", "C"] * 10}, {}):
        write_csv("later.csv", NEW, NEW_Y, "new", **columns)
        assert json.loads(cli("evaluate", "m", "later.csv", "--json").stdout)["bags"] == 20


def contents(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = [np.load(io.BytesIO(one)) for name, one in members.items() if name.endswith(".npy")]
    return b"".join(members.values()), arrays


@pytest.mark.parametrize("method", ["minb", "citation_knn"])
def test_a_model_file_holds_no_id_in_any_form(method):
    def saved(name, ids):
        write_csv("all.csv", BAGS, Y, f"{name}slide", patient=ids)
        held, where = [f"patient={one}" for one in ids[:2]], f"patient!={ids[-1]}"
        miltool.fit("all.csv", method, holdout=held, where=where, uncertainty=True).save(name)
        return Path(name).read_bytes()

    assert saved("first", PATIENTS) == saved("second", [f"X{one}" for one in PATIENTS])
    digest = hashlib.sha256(PATIENTS[9].casefold().encode()).digest()[:8]
    assert (digest in contents("first")[0], digest in contents("first.record")[0]) == (False, True)
    assert miltool.Model.load("second").evaluate("all.csv").bags == 4


def test_ids_in_a_list_of_frames_become_no_categories_of_the_model():
    frames = [pd.DataFrame(bag).assign(who=one) for bag, one in zip(BAGS, PATIENTS, strict=True)]
    with pytest.warns(miltool.MiltoolWarning, match="left out 'who'"):
        miltool.save_model(method := miltool.MINB().fit(frames, Y), "m")
    assert b"MRN" not in contents("m")[0]
    assert method.predict(frames[:2]).tolist() == [0, 1]


def test_a_model_file_holds_no_value_of_a_bag():
    ages = np.random.default_rng(0).normal(60, 10, 40)
    write_csv("train.csv", BAGS, Y, age=ages)
    miltool.fit("train.csv", "minb", covariates="age", uncertainty=True).save("m")
    text, arrays = contents("m")
    stored = np.concatenate([one for one in arrays if one.dtype.kind == "f"])
    own = np.concatenate([*(np.append(bag, bag.mean(axis=0)) for bag in BAGS), ages])
    assert np.nanmin(np.abs(stored[:, None] - own)) > 1e-9
    assert not any(f"{age:.9f}"[:-2].encode() in text for age in ages)


def test_the_record_lies_beside_the_model_and_serves_no_other(cli):
    write_csv("train.csv", BAGS, Y)
    write_csv("new.csv", NEW, NEW_Y, "new")
    assert (
        "m.record identifies the training bags" in cli("fit", "train.csv", *MINB, "-o", "m").stderr
    )
    cli("fit", "new.csv", *MINB, "-o", "other")
    shutil.copy("m.record", "other.record")
    done = cli("evaluate", "other", "train.csv")
    assert (done.exit_code, "belongs to another model" in done.stderr) == (0, True)
    assert "cannot be checked for training bags" in done.stderr
    miltool.save_model(miltool.load_model("other"), "m")
    assert not Path("m.record").exists()


def test_an_earlier_model_uses_the_record_inside_it_and_saving_takes_it_out():
    model, train = miltool.Model.load(FIXTURES / "9ffe6e0" / "auto.model"), cohort("t", 0)
    model.save("m")
    for one in (model, miltool.Model.load("m")):
        with pytest.raises(miltool.MiltoolError, match="copies of training bags"):
            one.evaluate(train)
    assert not any(array.dtype == np.uint64 for array in contents("m")[1])


def test_a_method_that_is_made_of_training_data_says_so(cli):
    class Nearest(miltool.BagClassifier):
        def _fit(self, bags, y, weights):
            self.rows_ = bags.instances[bags.spread(y) == 1][::7].astype(np.float32)

        def _scores(self, bags):
            return bags.mean(bags.instances[:, 0])

    write_csv("train.csv", BAGS, Y)
    for method in ("citation_knn", "mioptimalball", "witness_svm", "knn", "minb", "milr"):
        said = cli("fit", "train.csv", "--method", method, "-o", "m").stdout
        for text in (said, cli("info", "m").stdout):
            assert ("holds some of the training data" in text) == (method not in ("minb", "milr"))
    assert "holds some of the training data" in str(miltool.fit((BAGS, Y), Nearest()))


def test_the_default_model_holds_no_training_data_but_an_earlier_one_does():
    assert not miltool.info(miltool.fit((BAGS, Y)))["holds_training_data"]
    assert miltool.info(FIXTURES / "9ffe6e0" / "auto.model")["holds_training_data"]


def test_no_output_replaces_an_input_and_a_users_file_only_by_force(cli):
    write_csv("train.csv", BAGS, Y)
    new = write_csv(Path("new.csv"), NEW, NEW_Y, "new").read_bytes()
    fit = "fit", "train.csv", "--method", "{type: statistics, estimator: lda}", "-o"
    for name, command in [
        ("m", [*fit, "m"]),
        ("n.record", [*fit, "n"]),
        ("a.csv", ["predict", "m", "new.csv", "--embeddings", "a.csv"]),
        ("b.csv", ["explain", "m", "new.csv", "--embeddings", "b.csv"]),
        ("c.svg", ["importance", "m", "new.csv", "--feature", "f0", "--plot", "c.svg"]),
    ]:
        Path(name).write_text("mine")
        assert ("--force" in cli(*command).stderr, Path(name).read_text()) == (True, "mine")
        assert (cli(*command, "--force").exit_code, cli(*command).exit_code) == (0, 0)
    assert "is an input" in cli(*fit, "train.csv", "--force").stderr
    done = cli("predict", "m", "new.csv", "--embeddings", "./new.csv", "--force")
    assert "is an input" in done.stderr
    with pytest.raises(miltool.MiltoolError, match="force=True"):
        miltool.save_model(miltool.load_model("m"), "new.csv")
    assert (Path("new.csv").read_bytes(), len(pd.read_csv("a.csv"))) == (new, 20)


def test_a_bag_without_a_site_is_not_trained_on_unless_the_column_only_marks_the_test_bags():
    for first, n_trained in (("A", 25), ("", 28)):
        write_csv("all.csv", BAGS, Y, site=[""] * 3 + [first] * 25 + ["C"] * 12)
        training, held = miltool.load_dataset("all.csv", holdout="site=C").split()
        assert (len(training.ids), len(held.ids)) == (n_trained, 12)


def test_split_leaves_out_copies_without_groups_too():
    write_csv("all.csv", BAGS[:38] + BAGS[:2], Y, site=SITES)
    held = miltool.load_dataset("all.csv", holdout="site=C", group="none").split()[1]
    assert len(held.ids) == 10


@pytest.mark.parametrize("size", [5, 300])
def test_a_training_bag_is_known_with_fewer_or_more_instances(size):
    rng = np.random.default_rng(0)
    bags, new = (list(rng.normal(size=(n, size, 4))) for n in (20, 10))
    fewer, more = bags[0][: 1 + size // 5], np.vstack([new[0], bags[1]])
    borrowing = np.vstack([new[1], bags[2][:1]])
    model = miltool.fit((bags, np.arange(20) % 2), "minb")
    with pytest.warns(miltool.MiltoolWarning, match="left out 2 of its 11 bags"):
        assert model.evaluate([fewer, more, borrowing, *new[2:]], np.arange(11) % 2).bags == 9


@pytest.mark.parametrize(("method", "is_told"), [("citation_knn", True), ("minb", False)])
def test_saving_in_python_says_if_the_model_holds_training_data(method, is_told, tmp_path):
    bare = miltool.Model(miltool.make_method(method).fit(BAGS, Y))
    for model in (miltool.fit((BAGS, Y), method), bare):
        with warnings.catch_warnings(record=True, action="always") as notices:
            model.save(tmp_path / "m.model")
        assert any("holds some of the training data" in str(n.message) for n in notices) == is_told
