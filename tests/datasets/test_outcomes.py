"""Labels, targets and events are read rightly, or asked about."""

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, from_frame, load_dataset
from tests.datasets.cohorts import FEATURES, cohort, saved
from tests.datasets.contents import lenient

pytestmark = [lenient, pytest.mark.usefixtures("with_flags", "in_an_empty_folder")]

RNG = np.random.default_rng(0)
MONTHS, DEAD = RNG.integers(1, 120, 40), np.arange(40) % 2 == 0


def labelled(*labels):
    return saved(cohort(len(labels), label=labels))


@pytest.mark.parametrize("options", [{}, {"positive": "yes"}, {"positive": "YES"}])
def test_case_and_blanks_make_no_other_class(options):
    data = load_dataset(labelled("yes", "Yes ", "yes.", "no", " NO", "\uff4e\uff4f"), **options)
    assert (data.classes, data.codes.tolist()) == (("no", "yes"), [1, 1, 1, 0, 0, 0])


def test_nor_another_category():
    rows = cohort(6, site=["C", "c", "A", "a ", "A", "C"], sex=list("fFmmfM")).assign(
        cell=list("tTb" * 8)
    )
    data = load_dataset(saved(rows), holdout="site=C", covariates="sex")
    assert data.split()[1].ids == ("s0", "s1", "s5")
    assert data.bags.covariates["sex"].tolist() == list("ffmmfm")
    assert data.bags.features[-1].categories == ("b", "t")


@pytest.mark.parametrize(
    "pair",
    [
        ("mutant", "wildtype"),
        ("MSI", "MSS"),
        ("active", "decoy"),
        ("died", "survived"),
        ("benign", "non-benign"),
    ],
)
def test_the_positive_class_is_asked_for_where_the_names_do_not_tell(pair):
    with pytest.raises(MiltoolError, match=f"--positive {pair[0]} or --positive {pair[1]}"):
        load_dataset(labelled(*pair * 3))
    assert miltool.info("data.csv")["classes"] == dict.fromkeys(pair, 3)
    data = load_dataset("data.csv", positive=pair[0])
    assert data.classes == pair[::-1]
    with pytest.raises(MiltoolError, match="--positive"):
        miltool.fit((list(data.bags), data.labels), "statistics")
    assert not miltool.make_method("statistics").fit(list(data.bags), data.labels).flipped_


WORDS = [
    "-",
    "n.a.",
    "ND",
    "unknown",
    "'--",
    "[Not Available]",
    "[Discrepancy]",
    "not reported",
    "not tested",
    "None",
]


@pytest.mark.parametrize("word", WORDS)
def test_one_list_of_missing_values_serves_every_column(word):
    rows = cohort(
        4, label=[word, "yes", "no", "no"], size=[word, 1.5, 2, 3], sex=[word, "yes", "no", "no"]
    )
    rows = rows.astype({"a": object}).assign(
        a=lambda table: table["a"].mask(table.index == 0, word)
    )
    data = load_dataset(saved(rows), positive="yes", covariates=["size", "sex"])
    assert (data.classes, data.codes.tolist()) == (("no", "yes"), [-1, 1, 0, 0])
    assert data.bags.covariates.isna().to_numpy().tolist() == [[True] * 2, *[[False] * 2] * 3]
    assert np.isnan(data.bags.instances).sum() == np.isnan(data.bags.instances[0, 0]) == 1
    assert load_dataset("data.csv", target="size").is_labelled.tolist() == [False, True, True, True]


def test_such_a_word_can_be_a_class():
    assert load_dataset(labelled("-", "+", "-")).classes == ("-", "+")
    assert load_dataset(labelled("none", "mild", "severe")).classes == ("mild", "none", "severe")
    assert load_dataset(labelled("ND", "T2D"), missing="label=none", positive="T2D").classes == (
        "ND",
        "T2D",
    )


@pytest.mark.parametrize(
    ("values", "code", "options"),
    [
        (RNG.normal(7, 1, 40), -999, {"target": "v"}),
        (RNG.integers(40, 80, 40), 999, {"covariates": "v"}),
        (RNG.integers(1, 4000, 40), 9999, {"time": "v", "event": "dead"}),
        (np.arange(40) % 2, 9, {"label": "v"}),
    ],
)
def test_a_code_for_a_missing_value_is_asked_about(values, code, options):
    path = saved(cohort(v=np.where(np.arange(40) < 3, code, values), dead=DEAD))
    with pytest.raises(MiltoolError, match=f"--missing v={code}.*--missing v=none"):
        load_dataset(path, **options)
    for missing, n_missing in ((f"v={code}", 3), ("v=none", 0)):
        data = load_dataset(path, **options, missing=missing)
        unknown = data.bags.covariates["v"].isna() if "covariates" in options else ~data.is_labelled
        assert unknown.sum() == n_missing


def test_so_is_one_in_a_feature_and_a_model_remembers_it():
    rows = cohort()
    coded, blank = (
        rows.assign(a=rows["a"].mask(rows.index % 9 == 0, one)) for one in (-999, np.nan)
    )
    with pytest.raises(MiltoolError, match="--missing a=-999"):
        from_frame(coded)
    model = miltool.fit(coded, "statistics", missing="*=-999")
    assert model.predict(coded).equals(miltool.fit(blank, "statistics").predict(blank))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"vital_status": DEAD * 1}, {"event": "vital_status"}, "--positive; under this name"),
        ({"CNSR": 1 + DEAD}, {"event": "CNSR"}, "CDISC's coding that is 0"),
        (
            {"status": ["Dead", "Deceased", "Alive", "Alive"] * 10},
            {"positive": "Dead"},
            "'Deceased' as censored",
        ),
        ({"DFS_STATUS": DEAD}, {"event": "DFS_STATUS"}, "different endpoints"),
        (
            {"OS_MONTHS": np.where(DEAD & (np.arange(40) > 8), np.nan, MONTHS)},
            {},
            "15 of the 20 bags with an",
        ),
        (
            {"OS_MONTHS": np.where(~DEAD & (np.arange(40) < 14), np.nan, MONTHS)},
            {},
            "7 of the 20 censored",
        ),
        (
            {"to_relapse": MONTHS, "death": DEAD},
            {"time": "to_relapse", "event": "death"},
            "different",
        ),
        (
            {"status": ["Dead", "Died of disease", "Alive", "Alive"] * 10},
            {"positive": "Dead"},
            "as censored",
        ),
        ({}, {"time": None, "event": None, "target": "OS_MONTHS"}, "--event status"),
    ],
)
def test_an_unclear_event_stops_the_run(columns, options, message):
    rows = cohort(**{"OS_MONTHS": MONTHS, "status": DEAD} | columns)
    with pytest.raises(MiltoolError, match=message):
        load_dataset(saved(rows), **{"time": "OS_MONTHS", "event": "status"} | options)


def test_times_that_are_missing_at_random_do_not():
    rows = cohort(months=np.where(np.arange(40) < 10, np.nan, MONTHS), dead=DEAD)
    assert from_frame(rows, time="months", event="dead").is_labelled.sum() == 30


@pytest.mark.parametrize(
    ("column", "options"), [("family", {"group": "family"}), ("sex", {}), ("race", {})]
)
def test_the_datas_own_label_stands_beside_a_sheets_lone_column(column, options):
    rows = cohort(8, label=[0, 0, 0, 1] * 2)
    saved(pd.DataFrame({"bag": rows["bag"].unique(), column: [0, 1] * 4}), "sheet.csv")
    assert (
        load_dataset(saved(rows), labels="sheet.csv", **options).codes.tolist() == [0, 0, 0, 1] * 2
    )
    with pytest.raises(MiltoolError, match="evidently the label"):
        load_dataset(saved(rows.drop(columns="label")), labels="sheet.csv", **options)


@pytest.mark.parametrize("listed", ["patient_id", "enrolment_order", "row", "id", ""])
def test_numbers_never_join_under_different_names(listed):
    numbers = np.arange(1, 41)
    rows = cohort(mrn=numbers[::-1]).assign(bag=numbers.repeat(4)).drop(columns="label")
    saved(pd.DataFrame({listed: numbers, "label": numbers % 2}), "sheet.csv")
    with pytest.raises(MiltoolError, match=f"--on bag={listed or 1} or --on mrn={listed or 1}"):
        load_dataset(saved(rows), labels="sheet.csv")
    data = load_dataset("data.csv", labels="sheet.csv", on=f"mrn={listed or 1}")
    assert (data.codes.tolist(), data.bags.feature_names) == (
        (numbers[::-1] % 2).tolist(),
        FEATURES,
    )


@pytest.mark.parametrize("column", ["target", "class"])
def test_and_beside_a_sheets_column_with_a_vaguer_name(column):
    rows = cohort(8, label=[0, 0, 0, 1] * 2)
    saved(pd.DataFrame({"bag": rows["bag"].unique(), column: [0, 1] * 4}), "sheet.csv")
    assert load_dataset(saved(rows), labels="sheet.csv").codes.tolist() == [0, 0, 0, 1] * 2


def test_two_running_numbers_of_one_name_do_not_join():
    saved(pd.DataFrame({"order": np.arange(40), "label": DEAD}), "sheet.csv")
    with pytest.raises(MiltoolError, match="--on order=order"):
        load_dataset(saved(cohort(order=np.arange(40)).drop(columns="label")), labels="sheet.csv")


@pytest.mark.parametrize("codes", [(998, 999), (-9, -8), (888, 999), (-99.9,)])
def test_codes_do_not_hide_each_other(codes):
    rows = cohort(v=np.r_[codes, np.linspace(5, 8, 40 - len(codes))])
    with pytest.raises(MiltoolError, match=" ".join(f"--missing v={code}" for code in codes)):
        from_frame(rows, target="v")


def test_a_code_among_the_test_targets_stops_only_their_scoring():
    rows = cohort(v=np.r_[np.linspace(5, 8, 39), -999], site=["A", "B"] * 20)
    model = miltool.fit(rows, "statistics", target="v", holdout="site=B")
    assert len(model.predict(rows)) == 40
    with pytest.raises(MiltoolError, match="--missing v=-999"):
        model.evaluate(rows, holdout="site=B")
    assert model.evaluate(rows, holdout="site=B", missing="v=-999").to_dict()["bags"] == 19


@pytest.mark.parametrize(("word", "held"), [("none", "maybe"), ("-", "+")])
def test_held_out_labels_do_not_tell_which_words_are_missing(word, held):
    rows = cohort(8, label=["yes", "no", word] * 2 + [held] * 2, site=list("AAAAAABB"))
    assert from_frame(rows, holdout="site=B").labelled().classes == ("no", "yes")


def test_a_models_own_class_is_no_missing_value():
    model = miltool.fit(cohort(20, label=["-", "+"] * 10), "statistics")
    assert model.evaluate(cohort(5, seed=1, prefix="new", label=["-"] * 5)).to_dict()["bags"] == 5


def test_held_out_bags_do_not_hide_that_no_training_bag_is_censored():
    status = np.where(DEAD, "dead", np.where(np.arange(40) < 30, "", "alive"))
    rows = cohort(months=MONTHS, status=status, site=["A"] * 30 + ["B"] * 10)
    with pytest.raises(MiltoolError, match="no bag is censored"):
        from_frame(rows, time="months", event="status", holdout="site=B")


def test_an_empty_slide_of_numpy_in_a_pt_file_can_be_dropped():
    torch = pytest.importorskip("torch")
    for name, size in (("a", 0), ("b", 2)):
        torch.save({"features": np.ones((size, 3))}, f"{name}.pt")
    sheet = saved(pd.DataFrame({"bag": ["a", "b"], "label": [0, 1]}))
    assert load_dataset(sheet, files="{bag}.pt", drop_empty=True).ids == ("b",)


def test_key_instances_that_all_lie_in_negative_bags_stop_training():
    rows = cohort(8, label=["yes", "no"] * 4)
    rows["hot"] = (rows["label"] == "no") & (rows.index % 4 == 0)
    with pytest.raises(MiltoolError, match=r"is in a 'no' bag.*--positive no"):
        from_frame(rows, instance_truth="hot")
    data = from_frame(rows, instance_truth="hot", positive="no")
    assert data.instance_truth.tolist() == rows["hot"].tolist()
