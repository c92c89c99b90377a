"""Times and events as people write them."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import miltool
from tests.datasets.contents import lenient

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
OPTIONS = {"time": "months", "event": "status"}


def written(events, times=(5, 0, 7.5, 9), name="status", **more):
    """Four bags of two rows, from line 2."""
    columns = {"bag": list("abcd"), "months": times, name: events, **more}
    rows = pd.DataFrame(columns).loc[np.arange(4).repeat(2)].assign(f=np.arange(8) ** 2)
    rows.to_csv("data.csv", index=False)
    return "data.csv"


def loaded(path, **options):
    """The data, and its warnings as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = miltool.load_dataset(path, **options)
    return data, " ".join(str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("seen", "censored", "more"),
    [
        ("1", "0", {}),
        ("1.0", "0.0", {}),
        ("TRUE", "false", {}),
        ("Yes", "No", {}),
        ("Dead", "Alive", {}),
        (" deceased", "LIVING ", {}),
        ("1:DECEASED", "0:LIVING", {}),
        ("1:Recurred/Progressed", "0:DiseaseFree", {}),
        ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE", {}),
        ("event", "censored", {}),
        ("relapse", "no relapse", {}),
        ("2", "1", {"positive": 2}),
        ("2.0", "1.0", {"positive": "2"}),
        ("0", "1", {"positive": 0}),
        ("DOD", "NED", {"positive": "dod"}),
        ("1:DECEASED", "0:LIVING", {"positive": "deceased"}),
        ("1:DECEASED", "0:LIVING", {"positive": 1}),
    ],
)
def test_events_are_read(seen, censored, more):
    data, said = loaded(written([seen, seen, censored, seen]), **OPTIONS, **more)
    assert data.labels.tolist() == [(True, 5), (True, 0), (False, 7.5), (True, 9)]
    assert (data.task, data.bags.feature_names, said) == ("survival", ["f"], "")


@pytest.mark.parametrize(
    ("events", "name", "message"),
    [
        ([1, 2, 2, 1], "status", "'1', '2' in 'status'.*`positive=`; in R's coding that is 2"),
        ([0, 1, 2, 1], "status", "`positive=`"),
        ([-1, 1, 1, -1], "status", "`positive=`"),
        (["DOD", "NED", "DOD", "DOD"], "status", "`positive=`"),
        (["1:LIVING", "0:DECEASED"] * 2, "status", "`positive=`"),
        (["1:Still alive", "0:Dead of disease"] * 2, "status", "`positive=`"),
        *(([1, 0, 0, 1], name, "either") for name in ("CNSR", "OScensor", "no_event", "free_5y")),
        ([1, 0, 0, 1], "censorship", "under this name it could be either"),
        (["yes", "no"] * 2, "is_alive", "under this name it could be either"),
        ([1, 0, 0, 1], "overall_survival", "under this name it could be either"),
    ],
)
def test_an_unclear_event_asks_for_positive(events, name, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        miltool.load_dataset(written(events, name=name), time="months", event=name)


def test_an_unclear_event_of_the_metadata_table_names_that_file():
    rows = pd.read_csv(written([1, 2, 2, 1]))
    rows[["bag", "f"]].to_csv("data.csv", index=False)
    rows.drop(columns="f").drop_duplicates().to_csv("clinical.csv", index=False)
    with pytest.raises(miltool.MiltoolError, match=r"in clinical\.csv: it is not evident"):
        miltool.load_dataset("data.csv", labels="clinical.csv", **OPTIONS)


def test_words_are_clear_under_any_name():
    path = written(["dead", "alive"] * 2, name="overall_survival")
    data = miltool.load_dataset(path, time="months", event="overall_survival")
    assert data.labels["event"].tolist() == [True, False] * 2


def test_an_event_may_be_spelled_in_several_ways():
    data, said = loaded(written(["Dead", "DEAD", "alive", "1"]), **OPTIONS)
    assert (data.labels["event"].tolist(), said) == ([True, True, False, True], "")


def test_a_positive_that_goes_against_the_words_is_refused():
    with pytest.raises(miltool.MiltoolError, match="would count 'dead' as censored"):
        loaded(written(["dead", "alive"] * 2), **OPTIONS, positive="alive")


@pytest.mark.parametrize(
    ("events", "name", "positive", "censored"),
    [
        (["DOD", "DOC", "NED", "DOD"], "status", "DOD", ["DOC", "NED"]),
        (["relapse", "dead", "alive", "relapse"], "status", "relapse", "dead"),
        (["relapse", "dead", "dead", "relapse"], "status", "relapse", "dead"),
        ([1, 0, 2, 1], "status", 1, "2"),
        ([2, 0, 1, 2], "status", 2, "1"),
        ([0, 1, 2, 0], "CNSR", 0, ["1", "2"]),
    ],
)
def test_a_possible_event_counts_as_censored_only_if_confirmed(events, name, positive, censored):
    path, options = written(events, name=name), OPTIONS | {"event": name, "positive": positive}
    with pytest.raises(miltool.MiltoolError, match=re.escape(f"add `censored={censored!r}`.")):
        loaded(path, **options)
    data, said = loaded(path, **options, censored=censored)
    assert (data.labels["event"].tolist(), said) == ([True, False, False, True], "")


def test_values_that_plainly_mean_censoring_need_no_confirmation():
    path = written(["DOD", "alive", "lost to follow-up", "DOD"])
    data, said = loaded(path, **OPTIONS, positive="DOD")
    assert (data.labels["event"].tolist(), said) == ([True, False, False, True], "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "DOD", "censored": "NED"}, r"add `censored=\['DOC', 'NED'\]`"),
        ({"positive": "DOD", "censored": ["dod", "DOC", "NED"]}, "both name 'DOD'"),
        ({"censored": "NED"}, "`censored=` needs `event=`, and `positive=`"),
    ],
)
def test_a_wrong_confirmation_is_refused(options, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        loaded(written(["DOD", "DOC", "NED", "DOD"]), **OPTIONS, **options)


@pytest.mark.parametrize(
    ("events", "times", "message"),
    [
        ([1, 0, 1, 0], [5, "", 7, 9], "bag 'b', line 4: the time 'months' is missing"),
        ([1, 0, 1, 0], [5, "[Not Available]", 7, 9], "line 4: the time 'months' is missing"),
        ([1, "NA", 1, 0], [5, 6, 7, 9], "bag 'b', line 4: the event 'status' is missing"),
        ([1, "[Not Available]", 1, 0], [5, 6, 7, 9], "line 4: the event 'status' is missing"),
    ],
)
def test_a_bag_with_a_gap_is_named_and_left_out(events, times, message):
    data, said = loaded(written(events, times), **OPTIONS)
    assert message in said
    with pytest.warns(miltool.MiltoolWarning, match="left out .*'b'"):
        assert data.labelled().ids == ("a", "c", "d")


@pytest.mark.parametrize(
    ("events", "times", "options", "message"),
    [
        ([1, 0, 1, 0], [5, 6, -7, 9], {}, "bag 'c', line 6, column 'months': the time -7 is neg"),
        ([1, 0, 1, 0], [5, ">60", 7, 9], {}, "line 4, column 'months': '>60' is not a number"),
        ([1, 0, 1, 0], ["2020-01-31"] * 4, {}, "'months' holds dates"),
        ([1, 0, 1, 0], [20200131] * 4, {}, "'months' holds dates"),
        ([1, 0, 0, 0], [5, "'--", "", ""], {}, "3 of the 3 censored bags have no 'months'"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"time": "none"}, "survival takes both"),
        (["dead", "", "", ""], [5, 6, 7, 9], {}, "3 with a time have no 'status'"),
        ([0, 0, 0, 0], [5, 6, 7, 9], {}, "no bag has an event"),
        ([0, 0, 0, 1], [5, 6, 7, 9], {}, "no bag outlives another's event"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"positive": 2}, "no bag has the event '2'"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"event": None}, "survival takes both"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"event": "months"}, "both name 'months'"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"label": "status"}, "not both"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"threshold": 6}, "needs `target=`"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"covariates": "months"}, "cannot be a covariate"),
        ([1, 0, 1, 0], [5, 6, 7, 9], {"event": ["status", "f"]}, "takes one column"),
        (
            [1, 0, 1, 0],
            [5, 6, 7, 9],
            {"time": "f", "use": "months"},
            "bag 'a' has the times 0 .* and 1",
        ),
    ],
)
def test_a_fault_is_named(events, times, options, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        miltool.fit(written(events, times), "statistics", **OPTIONS | options)


def cohort(**columns):
    rng = np.random.default_rng(0)
    values = {"t": rng.permutation(30) + 1, "e": np.arange(30) % 2}
    table = pd.DataFrame({name: values[kind] for name, kind in columns.items()})
    rows = table.assign(bag=[f"p{n}" for n in range(30)]).loc[np.arange(30).repeat(2)]
    rows.assign(f=rng.normal(size=60)).to_csv("data.csv", index=False)
    return "data.csv"


@pytest.mark.parametrize(
    ("time", "event"),
    [
        ("months", "recurrence"),
        ("time", "status"),
        ("OS_MONTHS", "OS_STATUS"),
        ("OS.time", "OS"),
        ("AVAL", "CNSR"),
        ("days_to_death", "vital_status"),
        ("survival_months", "censorship"),
        ("Follow-up (years)", "Died"),
    ],
)
def test_half_a_pair_is_pointed_out(time, event):
    path, cure = cohort(**{time: "t", event: "e"}), f"use `time='{time}'` `event='{event}'`"
    assert cure in loaded(path, label=event)[1]
    for option in ({"target": time}, {"target": time, "threshold": 9}):
        with pytest.raises(miltool.MiltoolError, match=re.escape(cure)):
            loaded(path, **option)
        assert "survival study" not in loaded(path, **option, ignore=event)[1]


@pytest.mark.parametrize(
    ("columns", "option", "is_told"),
    [
        ({"survival_days": "t"}, {"target": "survival_days"}, True),
        ({"relapse": "e", "age_years": "t"}, {"label": "relapse"}, False),
        ({"retention_time": "t", "status": "e"}, {"target": "retention_time"}, False),
        ({"year": "t", "status": "e"}, {"label": "status"}, False),
        ({"months": "t", "heart_failure": "e"}, {"label": "heart_failure"}, False),
        ({"survivin": "t"}, {"target": "survivin"}, False),
        ({"seedling_survival_rate": "t"}, {"target": "seedling_survival_rate"}, False),
        ({"months": "t", "smoker": "e"}, {"target": "months"}, False),
        ({"months": "t", "event": "e", "grade": "e"}, {"label": "grade"}, False),
    ],
)
def test_other_columns_are_left_in_peace(columns, option, is_told):
    assert ("survival study" in loaded(cohort(**columns), **option)[1]) == is_told


@lenient
def test_the_two_columns_of_one_endpoint_belong_together():
    path = cohort(status="e", OS_STATUS="e", OS_MONTHS="t", DFS_STATUS="e", DFS_MONTHS="t")
    pair = "use `time='DFS_MONTHS'` `event='DFS_STATUS'`"
    assert pair in loaded(path, label="DFS_STATUS")[1]
    assert pair in miltool.info(path, target="DFS_MONTHS")["questions"][0]
    with pytest.raises(
        miltool.MiltoolError, match="Use `time='DFS_MONTHS'` or `event='OS_STATUS'`"
    ):
        loaded(path, time="OS_MONTHS", event="DFS_STATUS")
    assert "different endpoints" not in loaded(path, time="OS_MONTHS", event="OS_STATUS")[1]
    path = cohort(OS_MONTHS="t", DFS_STATUS="e")
    assert "`event='COLUMN'`" in loaded(path, target="OS_MONTHS")[1]


def test_a_time_of_each_instance_is_no_endpoint():
    frame = pd.read_csv(cohort(status="e")).assign(time=np.arange(60) ** 2)
    frame.to_csv("data.csv", index=False)
    assert "survival study" not in loaded("data.csv", label="status")[1]


@lenient
def test_columns_that_give_the_outcome_away_are_no_features():
    path = cohort(months="t", status="e", d="t", v="e", pfs_months="t")
    assert loaded(path, **OPTIONS)[0].bags.feature_names == ["f"]
    assert "'d' restates the time" in miltool.info(path, **OPTIONS, covariates="d")["questions"][0]
    plain = pd.read_csv(path)[::2].assign(pfs_months=np.arange(30) % 7)
    asked = " ".join(miltool.info(plain, **OPTIONS)["questions"])
    assert all(f"`ignore='{name}'`" in asked for name in ("v", "pfs_months"))


def test_converting_keeps_a_time_that_is_called_event():
    path = cohort(event="t", status="e")
    with pytest.warns(miltool.MiltoolWarning, match="`time='event'` `event='bag_event'`"):
        original = miltool.convert(path, "copy.csv", time="event", event="status")
    copy = miltool.load_dataset("copy.csv", time="event", event="bag_event")
    assert copy.labels.tolist() == original.labels.tolist()


@pytest.mark.parametrize("name", ["copy.csv", "copy.arff"])
def test_a_converted_file_has_the_same_outcomes(name):
    path, options = written([0, 1, "", 0], name="censored"), {"event": "censored", "positive": 0}
    with pytest.warns(miltool.MiltoolWarning) as caught:
        miltool.convert(path, name, time="months", **options)
    assert "read it with `time='months'` `event='event'`" in str(caught[-1].message)
    copy = loaded(name, time="months", event="event")[0]
    assert copy.labels[copy.is_labelled].tolist() == [(True, 5), (False, 0), (True, 9)]
