"""Data that would mislead, or that is too large, is refused with the way out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, from_frame, load_dataset
from miltool.datasets.formats import files
from miltool.datasets.formats.cells import looks_misspelt

pytestmark = [
    pytest.mark.usefixtures("in_an_empty_folder"),
    pytest.mark.filterwarnings("ignore::miltool.MiltoolWarning"),
]
N_BAGS = 40
Y = np.arange(N_BAGS) % 2


def frame(**of_bags):
    rows = {name: np.repeat(values, 2) for name, values in of_bags.items()}
    ids = np.repeat([f"b{n}" for n in range(N_BAGS)], 2)
    return pd.DataFrame({"bag": ids, "v": np.random.default_rng(0).random(2 * N_BAGS), **rows})


def test_a_covariate_that_decides_the_label_is_asked_about():
    data = frame(label=Y, operated=Y, age=np.arange(N_BAGS) // 2 + 40)
    with pytest.raises(MiltoolError, match=r"covariate 'operated' decides.*use='operated'"):
        from_frame(data, covariates=["operated", "age"])
    assert from_frame(data, covariates="age").bags.covariates.shape == (N_BAGS, 1)
    assert "operated" in from_frame(data, covariates="operated", use="operated").bags.covariates


@pytest.mark.parametrize("events", [Y, np.where(Y, "Dead", "Alive")])
def test_a_survival_time_is_no_target_beside_events_of_any_name(events):
    data = frame(survival_months=np.arange(N_BAGS) + 3.5, sex=Y[::-1], outcome=events)
    with pytest.raises(MiltoolError, match=r"event='outcome'.*ignore='outcome'"):
        from_frame(data, target="survival_months")
    assert from_frame(data, target="survival_months", ignore="outcome").task == "regression"


@pytest.mark.parametrize("labels", [[1, *Y[1:]], sorted(Y)], ids=["one differs", "half differ"])
def test_a_second_table_that_contradicts_the_data_is_asked_about(labels):
    frame(label=Y).to_csv("data.csv", index=False)
    frame(label=labels)[["bag", "label"]][::2].to_csv("sheet.csv", index=False)
    with pytest.raises(MiltoolError, match=r"both tables have 'label'.*ignore='label'"):
        load_dataset("data.csv", labels="sheet.csv")
    assert load_dataset("data.csv", labels="sheet.csv", ignore="label").labels.tolist() == labels


def test_bag_ids_with_fractions_are_asked_about_as_whole_ones_are():
    rows = frame(label=Y, entry=np.arange(N_BAGS) / 10 + 1).drop(columns="bag")
    with pytest.raises(MiltoolError, match="'entry' may or may not hold bag ids"):
        from_frame(rows)
    assert len(from_frame(rows, bag="entry").ids) == N_BAGS


def test_a_models_new_data_is_held_to_the_same():
    model = miltool.fit(frame(label=Y).assign(v=lambda one: -one["v"]), "minb")
    frame(label=Y).to_csv("data.csv", index=False)
    frame(label=np.sort(Y))[["bag", "label"]][::2].to_csv("sheet.csv", index=False)
    options = {"labels": "sheet.csv", "group": "none"}
    with pytest.raises(MiltoolError, match=r"both tables have 'label'.*ignore='label'"):
        model.evaluate("data.csv", **options)
    assert model.evaluate("data.csv", **options, ignore="label").bags == N_BAGS
    Path("cut.arff").write_text(
        "@relation r\n@attribute id {a,b,c}\n@attribute bag relational\n@attribute v numeric\n"
        "@end bag\n@attribute label {0,1}\n@data\na,'-0.5',0\nb,'-0.4',1\n"
    )
    with pytest.raises(MiltoolError, match=r"'c'.*cut short"):
        model.predict("cut.arff")
    assert len(model.predict("cut.arff", drop_empty=True)) == 2


@pytest.mark.parametrize(
    ("test", "message"),
    [(["tumor", "tumour"], "looks like 'tumour'"), (["cancer", "normal"], "has no 'tumour'")],
)
def test_a_positive_test_bag_under_another_name_is_not_taken_for_negative(test, message):
    training = frame(label=["tumour", "normal", "benign", "tumour"] * 10)
    new = frame(label=test * 20).assign(bag=lambda one: "new" + one["bag"], v=lambda one: -one["v"])
    model = miltool.fit(training, "minb", positive="tumour")
    with pytest.raises(MiltoolError, match=message):
        model.evaluate(new)


def test_nor_is_a_held_out_one():
    labels = ["tumour", "normal", "benign"] * 10 + ["tumor", "normal"] * 5
    with pytest.raises(MiltoolError, match="looks like 'tumour'"):
        from_frame(
            frame(label=labels, site=[*"A" * 30, *"B" * 10]), positive="tumour", holdout="site=B"
        )


@pytest.mark.parametrize(
    "pair",
    [("type1", "type4"), ("stage II", "stage III"), ("luminal A", "luminal B"), ("HER2+", "HER2-"),
     ("typical", "atypical"), ("LUAD", "LUSC")],
)  # fmt: skip
def test_classes_of_one_family_are_no_misspellings(pair):
    assert not looks_misspelt(*pair)


@pytest.mark.parametrize("other", ["Deceasd", "Expired", "DOD"])
def test_another_word_for_the_event_is_not_censored(other):
    data = frame(days=np.arange(N_BAGS) + 1, status=["Deceased", "Alive", "Alive", other] * 10)
    with pytest.raises(MiltoolError, match=f"would count '{other}' as censored"):
        from_frame(data, time="days", event="status", positive="Deceased")


def test_a_third_code_among_instance_labels_is_not_negative():
    data = frame(label=Y).assign(truth=[0, 0, 1, -1] * 20)
    with pytest.raises(MiltoolError, match="missing='truth=-1'"):
        from_frame(data, instance_truth="truth")
    truth = from_frame(data, instance_truth="truth", missing="truth=-1").instance_truth
    assert np.isnan(truth).sum() == 20


def test_a_third_word_among_instance_labels_is_negative_only_if_negative_bags_hold_it():
    data = frame(label=["normal", "tumour"] * 20)
    kinds = ["normal", "stroma", "tumour", "stroma"] * 20
    assert from_frame(data.assign(truth=kinds), instance_truth="truth").instance_truth.sum() == 20
    data["truth"] = ["normal", "stroma", "tumour", "in situ"] * 20
    with pytest.raises(MiltoolError, match="'in situ' in 'truth' would count as negative"):
        from_frame(data, instance_truth="truth")


def test_a_flaw_in_the_test_labels_is_the_error_itself():
    data = frame(label=["normal", "tumour"] * 20)
    model = miltool.fit(data.assign(truth=data["label"]), "minb", instance_truth="truth")
    data["truth"] = ["normal", "normal", "tumour", "unsure"] * 20
    with pytest.raises(MiltoolError, match="add `missing='truth=unsure'`"):
        model.evaluate(data)


def test_arff_bags_of_one_id_are_one_group():
    rows = "".join(f"m{n // 2},'{n}.5,{n * n}',{n // 2 % 2}\n" for n in range(16))
    Path("twice.arff").write_text(
        "@relation r\n@attribute id string\n@attribute bag relational\n@attribute u numeric\n"
        f"@attribute v numeric\n@end bag\n@attribute class {{0,1}}\n@data\n{rows}"
    )
    groups = load_dataset("twice.arff").bags.groups
    assert groups.tolist() == [f"m{n // 2}" for n in range(16)]


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
def test_one_feature_too_many_is_refused_by_the_header(kind, monkeypatch):
    wide = frame(label=Y, note=Y).assign(
        **{f"f{n}": np.cos(np.arange(80) * n) for n in range(1, 41)}
    )
    if kind == "parquet":
        pytest.importorskip("pyarrow")
    source = wide if kind == "frame" else f"wide.{kind}"
    if kind != "frame":
        getattr(wide, f"to_{kind}")(source, index=False)
    monkeypatch.setattr(files, "MAX_FEATURES", 40)
    assert miltool.info(source, ignore="f7")["features"] == 40
    monkeypatch.setattr("miltool.datasets.loading.resolve_roles", None)  # it is not reached
    with pytest.raises(MiltoolError, match="limit of 40"):
        miltool.info(source)


def test_a_code_in_test_targets_is_kept_only_for_the_column_that_is_named():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(40, 2)), columns=["size", "pKi"]).assign(bag=range(40))
    model, test = miltool.fit(rows[:20], "ridge", target="pKi"), rows[20:].copy()
    test.loc[25, "pKi"] = 999
    with pytest.raises(miltool.MiltoolError, match="999"):
        model.evaluate(test, missing="size=none")
    for name in ("pKi", "PKI", "p*"):
        assert model.evaluate(test, missing=f"{name}=none").to_dict()["bags"] == 20


def test_bag_ids_with_fractions_are_noticed_in_shuffled_rows_too():
    rows = frame(label=Y, entry=np.arange(N_BAGS) / 10 + 1).drop(columns="bag")
    with pytest.raises(MiltoolError, match="share a value of 'entry'"):
        from_frame(rows.sample(frac=1, random_state=0))


@pytest.mark.parametrize("unit", [1, 0.1])
def test_a_measurement_that_repeats_is_no_group_just_because_the_rows_are_sorted_by_label(unit):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"length": unit * rng.integers(40, size=400), "v": rng.random(400)})
    assert len(from_frame(rows.assign(label=np.arange(400) // 200)).ids) == 400


def test_unnamed_bag_ids_are_asked_about_if_only_each_bags_first_row_has_the_label():
    rows = frame(label=Y, entry=np.arange(N_BAGS) / 10 + 1).drop(columns="bag")
    with pytest.raises(MiltoolError, match="'entry' may or may not hold bag ids"):
        from_frame(rows.assign(label=rows["label"][::2]))
    only_if_labelled = rows[["label", "entry"]][::2]
    assert len(from_frame(rows[["v"]].join(only_if_labelled), use="v").ids) == len(rows)
