"""The option `where`, the comparisons that it shares with `holdout`, and the bags left out."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, MiltoolWarning, from_frame, load_dataset
from miltool.datasets.conditions import Condition
from tests.datasets.cohorts import FEATURES, cohort, saved
from tests.datasets.contents import contents, lenient

pytestmark = [pytest.mark.usefixtures("in_an_empty_folder"), lenient]
SITES = [*"ABC" * 10]


def chosen(values, *conditions):
    """The indices of the bags that `where` takes, which must be those that `holdout` marks."""
    path = saved(cohort(len(values), v=values))
    ids = load_dataset(path, where=conditions).ids
    assert load_dataset(path, holdout=conditions).test_part().ids == ids
    return [int(name[1:]) for name in ids]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" age >= 50 ", ("age", ">=", "50")),
        ("site == 'C'", ("site", "=", "C")),
        ("site!=C", ("site", "!=", "C")),
        ("age<50", ("age", "<", "50")),
        ("age_group=<50", ("age_group", "=", "<50")),
        ("size=>5cm", ("size", "=", ">5cm")),
        ("size!=>=5", ("size", "!=", ">=5")),
        ("age>50=yes", ("age>50", "=", "yes")),
        ("<CD3>=high", ("<CD3>", "=", "high")),
        ("<CD3>>=2", ("<CD3>", ">=", "2")),
        ('"urgent!"="=a"', ("urgent!", "=", "=a")),
        ("site", None),
        ("age>", None),
        ("=A", None),
    ],
)
def test_a_condition_is_read_and_written(text, expected):
    assert (condition := Condition.parse(text)) == expected
    assert not expected or Condition.parse(str(condition)) == expected


DAYS = ["2020-12-31T23:00", "2021-01-01", "2021-01-01 18:30:00+09:00", "2021-07-01", "2022-01-01"]


@pytest.mark.parametrize(
    ("values", "conditions", "expected"),
    [
        (["A", "b", "C", "NA"], ["v=a", "v=B"], [0, 1]),
        (["A", "b", "C", "NA"], ["v!=c"], [0, 1]),
        (["A", "b", "C", ""], ["v!=A", "V!=C"], [1]),
        (["A", "b", "C", ""], ["v=(missing)"], [3]),
        (["A", "unknown", "C", ""], ["v=unknown"], [1, 3]),
        (["T<2 and N>0", "other"], ["v=T<2 and N>0"], [0]),
        (["<50", ">=50", "<50"], ["v=<50"], [0, 2]),
        (["1.0", "2", "1"], ["v!=1"], [1]),
        (["9", "10", "100", "", "-3"], ["v>=9", "v<100"], [0, 1]),
        (["9", "10", "100"], ["v=9", "v=100", "v>9"], [2]),
        (DAYS, ["v>=2021-01-01"], [1, 2, 3, 4]),
        (DAYS, ["v<=2021-01-01"], [0, 1, 2]),
        (DAYS, ["v>2021-01-01"], [3, 4]),
        (DAYS, ["v>2021"], [4]),
        (["31/01/2021", "02/03/2021", ""], ["v>2021-02"], [1]),
        (["1/31/2021", "2/3/2021", "3/2/2021"], ["v>2021-02"], [2]),
        (["01/02/2020", "02/03/2021"], ["v>=2021"], [1]),
        (["01.02.2021", "02.03.2021"], ["v>2021-02"], [1]),
        (["15 Jan 2021", "1 Mar 2021"], ["v>2021-02"], [1]),
        (DAYS, ["v>=2021", "v<2021-07"], [1, 2]),
        (DAYS[2:], ["v<2021-01-01T10:00Z"], [0]),
        (["2020", "2021", "2022"], ["v<2021-01-01"], [0]),
    ],
)
def test_conditions_choose_bags(values, conditions, expected):
    assert chosen(values, *conditions) == expected


def test_decimal_commas_and_codes_for_missing_values():
    rows = cohort(4, v=["0,5", "1,5", "10", "999"]).round().convert_dtypes()
    options = {"decimal": ",", "missing": "v=999"}
    for where in (["v>1,25"], ["v>1.25"], ["v=1.5", "v=10,0"], ["v!=0,5"]):
        assert load_dataset(saved(rows, sep=";"), where=where, **options).ids == ("s1", "s2")


@pytest.mark.parametrize("option", ["where", "holdout"])
@pytest.mark.parametrize(
    ("values", "conditions", "message"),
    [
        (["site1", "c33"], "v!=c3", "no bag has the value 'c3'. Did you mean 'c33'"),
        ([1, 2], "v=>1", "To compare, write .*v>=1"),
        ([1, 2], {"v": ">=1"}, "To compare, write .*v>=1"),
        ([1, 2], "0<v<=1", "several conditions"),
        ([1, 2], "v>0 and v<2", "several conditions"),
        (["2021-01-01", "2022-01-01"], "v=2021", "give .*v>=2021.* and .*v<=2021"),
        (["31/01/21", "02/03/21"], "v>2020", "Save the column's dates"),
        (["01/02/2021", "02/03/2021"], "v>2021-02", "'02/03/2021' may have its day or its month"),
        ([1, 2], "v>2", "no bag has v>2"),
        ([1, 2], ["v>1", "v<2"], "no bag has v>1 and v<2"),
        ([1, 2], "v>high", "'high' is neither a number nor a date"),
        ([1, 2], "v>1,5", "'1,5' is neither a number nor a date"),
        ([1, 2], "v>2021-02-30", "is neither a number nor a date"),
        ([1, 2], "v>2021-02-03", "'1' cannot be compared"),
        ([1, "old"], "v>0", "bag 's1', line 6, column 'v': 'old' is neither"),
        (["2021-01-01", "02/03/2021"], "v>2020", "line 6, column 'v': '02/03/2021' is neither"),
        (["2021", "2022"], "v>2021-06-01", "'2021' may lie before or after"),
        ([1, 2], "a>0", "a bag can have only one"),
        ([1, 2], {"v": []}, "write a column and its value"),
        ([1, 2], "vv=1", "no column 'vv'"),
    ],
)
def test_a_bad_condition_is_an_error(option, values, conditions, message):
    with pytest.raises(MiltoolError, match=message):
        load_dataset(saved(cohort(2, v=values)), **{option: conditions})


@pytest.mark.parametrize("dates", [[43115, 44500], [20180115, 20211031]])
def test_dates_as_plain_numbers_are_not_compared_with_a_year(dates):
    path = saved(cohort(2, surgery_date=dates))
    with pytest.raises(MiltoolError, match="dates as plain numbers"):
        load_dataset(path, where="surgery_date>=2021")
    assert load_dataset(path, where=f"surgery_date>{dates[0]}").ids == ("s1",)


def study(seed):
    """Site C has what would change the reading: a class, a category, a typo, a bag-level value."""
    rng = np.random.default_rng(seed)
    patients = [f"P{n}" for n in range(10, 40)]
    rows = cohort(30, 2, seed, patient=patients, site=rng.permutation(SITES))
    is_c = rows["site"] == "C"
    rows["age"] = rng.integers(30, 80, 30).repeat(8)
    rows["label"] = np.where(is_c, "other", np.array(["no", "yes"])[rows["label"]])
    rows["kind"] = np.where(is_c, "z", rng.choice(["x", "y"], len(rows)))
    rows["dose"] = np.where(is_c, rng.random(len(rows)), rows["age"] / 7)
    rows["a"] = rows["a"].astype(object).where(~is_c, "oops")
    return rows.sample(frac=1, random_state=seed)


def written(rows, layout, folder):
    """The path and the options of these rows in one table, in two, or in a file for each bag."""
    Path(folder).mkdir()
    if layout == "table":
        return saved(rows, f"{folder}/data.csv"), {}
    of_patients = ["patient", "site", "age", "label"]
    options = {"labels": saved(rows[of_patients].drop_duplicates(), f"{folder}/patients.csv")}
    if layout == "labels":
        return saved(rows.drop(columns=of_patients[1:]), f"{folder}/data.csv"), options
    for name, bag in rows[rows["site"] != "C"].groupby("bag"):  # site C's files do not exist
        saved(bag[[*FEATURES, "kind", "dose"]], f"{folder}/{name}.csv")
    listed = rows[["bag", "patient"]].drop_duplicates()
    return saved(listed, f"{folder}/data.csv"), options | {"files": "{bag}.csv"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", ["table", "labels", "files"])
def test_where_equals_filtering_the_file_first(layout, seed):
    def loaded(rows, folder, **more):
        path, options = written(rows, layout, folder)
        with warnings.catch_warnings(record=True, action="always") as caught:
            data = load_dataset(path, covariates="age", **options, **more)
        said = [str(one.message) for one in caught if one.category is MiltoolWarning]
        bags, left_out = data.bags, data.left_out.keys()
        facts = contents(data), data.classes, bags.features, list(bags.groups), left_out, said
        return data, (*facts, bags.covariates.to_dict())

    rows, age = study(seed), 40 + 5 * seed
    is_kept = (rows["site"] != "C") & (rows["age"] > age)
    data, facts = loaded(rows, "all", where=["site!=c", f"age>{age}"])
    assert facts == loaded(rows[is_kept], "part")[1]
    reason = f"outside the selection site!=C and age>{age}"
    assert data.excluded == dict.fromkeys(rows["bag"][~is_kept], reason)


def test_each_choice_of_files_has_its_own_pack():
    rows = cohort(30, site=SITES)
    for name, bag in rows.groupby("bag"):
        np.save(name, bag[FEATURES].to_numpy())
    path = saved(rows[["bag", "label", "site"]].drop_duplicates())
    loaded = [load_dataset(path, files="{bag}.npy", where={"site": site}) for site in "ABA"]
    assert loaded[0].bags.file == loaded[2].bags.file != loaded[1].bags.file


def test_only_chosen_bags_need_a_row_of_labels(recwarn):
    rows = cohort(30, site=SITES)
    for listed in (rows, rows[rows["site"] != "C"]):
        labels = saved(listed[["bag", "label"]].drop_duplicates(), "labels.csv")
        data = load_dataset(saved(rows.drop(columns="label")), labels=labels, where="site!=C")
        assert (data.is_labelled.sum(), len(recwarn)) == (20, 0)


def test_tables_that_disagree_on_the_column_are_asked_about():
    rows = cohort(30, site=SITES)
    labels = saved(cohort(30, site=SITES[::-1])[["bag", "site"]].drop_duplicates(), "labels.csv")
    with pytest.raises(MiltoolError, match="both tables have 'site'"):
        load_dataset(saved(rows), labels=labels, where="site!=C")


def test_the_column_is_no_feature_but_may_be_the_label():
    rows = cohort(30, age=range(30, 60), label=[0, 1, 2] * 10).iloc[::4].drop(columns="bag")
    data = from_frame(rows, "none", where=["label!=2", "age>=33"])
    assert (data.classes, data.bags.feature_names) == ((0, 1), FEATURES)
    assert data.ids[:3] == ("4", "5", "7")  # the rows' numbers among all
    assert "age" in from_frame(rows, "none", where="age>=33", use="age").bags.feature_names
    path = saved(rows, header=False)
    assert load_dataset(path, bag="none", label=1, where="2>=33").bags.n_features == 6


def test_the_column_is_still_asked_about_as_a_group():
    rows = cohort(30, 3, family=[f"F{n}" for n in range(10, 40)])
    with pytest.raises(MiltoolError, match="share a value of 'family'"):
        from_frame(rows, where="family!=F10")


def test_bags_without_a_value_are_counted_and_never_trained_on():
    rows = cohort(30, year=["", 2020, 2021] * 10)
    with pytest.warns(MiltoolWarning, match="left out 10 of the 30 bags .* no 'year'"):
        assert from_frame(rows, where="year!=2021").excluded["s0"] == "no value of year"
    training, test = from_frame(rows, holdout="year>2020").split()
    assert (len(training.ids), test.name) == (10, "year>2020")
    assert training.excluded == {f"s{n}": "no value of year" for n in range(0, 30, 3)}
    with pytest.raises(MiltoolError, match="leaves no bag to train on"):
        from_frame(rows, holdout="year>=2020").labelled()


def test_a_patient_on_both_sides_of_a_date_is_an_error():
    rows = cohort(30, 2, patient=range(30))
    rows["date"] = pd.to_datetime(np.tile(["2020-05-01", "2021-05-01"], 30).repeat(4))
    with pytest.raises(MiltoolError, match=r"on both sides of .*date>=2021-01-01"):
        from_frame(rows, holdout="date>=2021-01-01")


def test_the_reasons_for_leaving_bags_out_add_up():
    rows = cohort(12, site=[*"AB" * 5, "C", "C"], label=[None, *[0, 0, 1] * 3, 0, 1])
    for name, bag in rows.groupby("bag"):
        np.save(name, bag[FEATURES].to_numpy()[: 0 if name == "s4" else None])
    Path("s2.npy").unlink()
    np.save("s1", np.load("s6.npy"))
    path = saved(rows[["bag", "label", "site"]].drop_duplicates())
    options = {"files": "{bag}.npy", "skip_bad_files": True, "holdout": "site=B"}
    data = load_dataset(path, where="site!=C", **options)
    assert data.labelled().subset([0]).excluded | data.split()[1].excluded == {
        "s0": "no outcome",
        "s1": "copy of a training bag",
        "s2": "missing or unreadable file",
        "s4": "no instances",
        "s10": "outside the selection site!=C",
        "s11": "outside the selection site!=C",
    }


def test_a_relational_file_is_chosen_from(read):
    text = """@relation r
@attribute bag {p,q,r,s}
@attribute site {A,B}
@attribute x relational
@attribute f numeric
@end x
@attribute class {0,1}
@data
p,A,"1\\n2",0,{2}
q,B,"3",1
r,A,"",1
s,A,"4\\n7",1
"""
    data = read(text, where="site=A", drop_empty=True)
    assert (data.ids, data.weights.tolist()) == (("p", "s"), [2, 1])
    assert data.excluded == {"r": "no instances", "q": "outside the selection site=A"}


def test_the_commands_take_where(cli):
    path = saved(cohort(30, site=SITES))
    where, method = ("--where", "site != c"), ("--method", "minb")
    assert "site!=C" in cli("info", path, *where).stdout
    assert json.loads(cli("info", path, *where, "--json").stdout)["bags"] == 20
    cli("convert", path, "part.csv", *where)
    assert cli("select", path, *where).stdout == cli("select", "part.csv").stdout
    cli("fit", path, *where, *method, "-o", "chosen")
    cli("fit", path, "--holdout", "site=C", *method, "-o", "held")
    first, second = (cli("predict", model, path).stdout for model in ("chosen", "held"))
    assert (first, first.count("\n")) == (second, 31)  # a model does not remember the choice
    assert cli("predict", "chosen", path, "--where", "site=C").stdout.count("\n") == 11
    assert (
        json.loads(cli("evaluate", "chosen", path, "--where", "site=C", "--json").stdout)["bags"]
        == 10
    )


def test_a_comparison_is_that_of_the_chosen_bags_alone():
    rows, settings = study(0), {"folds": 2, "repeats": 1, "jobs": 1}
    whole = miltool.compare(saved(rows), "minb", where="site!=C", **settings)
    part = miltool.compare(saved(rows[rows["site"] != "C"]), "minb", **settings)
    pd.testing.assert_frame_equal(whole.predictions, part.predictions)


def test_loaded_data_refuses_where():
    with pytest.raises(MiltoolError, match="`where=` says how to read a file"):
        miltool.fit(from_frame(cohort(30, site=SITES)), "minb", where="site=A")
