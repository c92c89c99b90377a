"""Adjusted hazard and odds ratios, against lifelines and statsmodels and on awkward covariates."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import stdtrit

from benchmarks import ratios as benchmark
from miltool.core.survival import survival_records
from miltool.models.ratios import adjusted_ratios
from tests.survival_cases import DESIGNS, RECORDED, cohort

ORACLE = json.loads(RECORDED.read_text())
RECORDS, CLASSES, SCORE, TABLE, GROUPS = cohort("many ties")
BAGS = np.arange(len(SCORE))
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=[RECORDS, CLASSES], ids=["hazard", "odds"])
def y(request):
    return request.param


def numbers(ratios):
    return np.array([row[1:] for row in ratios.rows])


def has_event(y):
    return y["event"] if y.dtype.names else y == 1


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, equal_nan=False)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_ratios_are_those_of_lifelines_and_statsmodels(name):
    records, classes, score, table, _ = cohort(name)
    hazard, odds = adjusted_ratios(records, score, table), adjusted_ratios(classes, score, table)
    assert [row.term for row in hazard.rows] == ["score", "age", "stage=II", "stage=III"]
    assert_same(numbers(hazard), ORACLE[name]["hazard_ratios"])
    is_finite = np.less(ORACLE[name]["odds_errors"][0], 100)  # in "wide", a stage separates
    assert_same(numbers(odds)[is_finite], np.array(ORACLE[name]["odds_ratios"])[is_finite])
    assert np.isnan(numbers(odds)[~is_finite]).all()


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_the_order_of_the_bags_changes_nothing(y, groups):
    order = np.random.default_rng(0).permutation(BAGS)
    shuffled = (
        y[order],
        SCORE[order],
        TABLE.iloc[order],
        groups if groups is None else groups[order],
    )
    expected = adjusted_ratios(y, SCORE, TABLE, groups)
    assert_same(numbers(adjusted_ratios(*shuffled)), numbers(expected))


@pytest.mark.parametrize(("unit", "offset"), [(1e300, 0), (1e-300, 0), (1, 2.0**50), (100, -1e9)])
def test_units_and_offsets_change_only_the_ratio_for_a_unit(y, unit, offset):
    score, table = SCORE.round(), TABLE.round()
    expected = numbers(adjusted_ratios(y, score, table))
    moved = table.assign(age=table.age * unit + offset)
    found = numbers(adjusted_ratios(y, score * unit + offset, moved))
    with np.errstate(over="ignore", under="ignore"):
        expected[1, :3] **= 1 / unit
    assert_same(found, expected)


def test_the_reference_is_the_first_level_in_natural_order_that_the_bags_have(y):
    stage = TABLE.stage.map({"I": "T2", "II": "t3", "III": "T10"})
    stage[0], age = "T1", TABLE.age.mask(BAGS == 0)
    ratios = adjusted_ratios(y, SCORE, pd.DataFrame({"score": age, "stage": stage}))
    terms = ["score", "score (covariate)", "stage=t3", "stage=T10"]
    assert [row.term for row in ratios.rows] == terms
    assert "The reference level is stage=T2." in ratios.notes


def test_an_ordered_categorical_keeps_its_order(y):
    grade = TABLE.stage.map({"I": "low", "II": "medium", "III": "high"})
    ordered = pd.Categorical(grade, ["none", "low", "medium", "high"], ordered=True)
    ratios = adjusted_ratios(y, SCORE, TABLE.assign(stage=ordered))
    assert [row.term for row in ratios.rows[2:]] == ["stage=medium", "stage=high"]
    assert_same(numbers(ratios), numbers(adjusted_ratios(y, SCORE, TABLE)))


def test_bags_with_a_gap_are_left_out_unless_most_have_it(y):
    table = TABLE.assign(male=pd.array(BAGS % 2 == 0, "boolean"))
    gappy = table.assign(male=table.male.mask(BAGS < 7), rare=np.where(BAGS < 30, BAGS, np.nan))
    ratios = adjusted_ratios(y, SCORE, gappy)
    assert_same(numbers(ratios), numbers(adjusted_ratios(y[7:], SCORE[7:], table[7:])))
    assert ratios.notes[:2] == [
        "The covariate 'rare' is left out, as it is missing in 50 of 80 bags.",
        "7 of 80 bags are left out, as 'male' is missing.",
    ]


def test_the_unit_of_a_duration_is_named(y):
    ratios = adjusted_ratios(y, SCORE, TABLE.assign(age=pd.to_timedelta(TABLE.age, unit="s")))
    assert_same(numbers(ratios), numbers(adjusted_ratios(y, SCORE, TABLE)))
    assert ratios.notes[0] == "The unit of 'age' is one second."


def test_a_covariate_of_many_levels_is_left_out(y):
    ratios = adjusted_ratios(y, SCORE, pd.DataFrame({"id": BAGS.astype(str)}))
    assert ratios.rows == adjusted_ratios(y, SCORE, None).rows
    assert ratios.notes == ["The covariate 'id' is left out, as it has too many levels (80)."]


@pytest.mark.parametrize(
    ("values", "reason"),
    [(0.1, "same value"), ("A", "same value"), (12 * TABLE.age - SCORE, "earlier terms")],
)
def test_a_term_that_says_nothing_new_leaves_the_others_alone(y, values, reason):
    ratios = adjusted_ratios(y, SCORE, TABLE.assign(extra=values))
    assert_same(numbers(ratios)[:-1], numbers(adjusted_ratios(y, SCORE, TABLE)))
    assert np.isnan(numbers(ratios)[-1]).all()
    assert any("'extra'" in note and reason in note for note in ratios.notes)


@pytest.mark.parametrize("level", ["A", "Z"], ids=["reference", "other"])
def test_a_level_without_events_leaves_the_other_terms_as_without_its_bags(y, level):
    rest = has_event(y) | (BAGS > 20)
    ratios = adjusted_ratios(y, SCORE, TABLE.assign(site=np.where(rest, "M", level)))
    expected = numbers(adjusted_ratios(y[rest], SCORE[rest], TABLE[rest]))
    expected[0, :3] **= SCORE.std(ddof=1) / SCORE[rest].std(ddof=1)
    assert_same(numbers(ratios)[:-1], expected)
    assert np.isnan(numbers(ratios)[-1]).all()
    assert "infinite" in ratios.notes[-1]


def test_a_perfect_score_has_no_ratio():
    for y in survival_records(True, 9 - SCORE), (SCORE > 0).astype(int):
        ratios = adjusted_ratios(y, SCORE, TABLE)
        assert np.isnan(numbers(ratios)).all()
        assert "infinite" in ratios.notes[-1]


@pytest.mark.parametrize(
    ("n_events", "start"), [(0, "No ratio"), (4, "No ratio"), (19, "With only")]
)
def test_few_events_are_noted(n_events, start):
    for y in survival_records(n_events > BAGS, RECORDS.time), (n_events <= BAGS).astype(int):
        ratios = adjusted_ratios(y, SCORE, TABLE)
        assert ratios.notes[-1].startswith(start)
        assert np.isnan(numbers(ratios)).all() == (start == "No ratio")


def test_a_term_that_varies_only_before_the_first_event_has_no_ratio():
    y = survival_records(RECORDS.event & (BAGS > 4), (RECORDS.time + 1) * (BAGS > 4))
    ratios = adjusted_ratios(y, SCORE, pd.DataFrame({"early": BAGS < 3}))
    assert_same(numbers(ratios)[:1], numbers(adjusted_ratios(y, SCORE, None)))
    assert np.isnan(ratios.rows[1].ratio)
    assert "same value" in ratios.notes[0]


@pytest.mark.parametrize(("kind", "n_spare"), [("hazard", 20), ("odds", 19)])
def test_grouped_errors_are_the_greater_of_the_plain_and_the_scaled_robust(
    kind, n_spare, monkeypatch
):
    monkeypatch.setattr("miltool.models.ratios._effective_groups", lambda *_: np.full(4, np.inf))
    records, classes, *rest = cohort("no ties")  # in 24 groups
    ratio, _, high, _ = numbers(adjusted_ratios(records if kind == "hazard" else classes, *rest)).T
    plain, robust = np.array(ORACLE["no ties"][f"{kind}_errors"])
    errors = np.maximum(plain, robust * np.sqrt(24 / n_spare))
    assert_same(np.log(high / ratio), stdtrit(n_spare, 0.975) * errors)


def test_copies_of_a_patient_add_no_certainty():
    records, classes, score, table, _ = cohort("no ties")
    for y in records, classes:
        bags = np.arange(len(y)).repeat(4)
        copies = y[bags], score[bags], table.iloc[bags]
        fits = adjusted_ratios(*copies, bags), adjusted_ratios(y, score, table, np.arange(len(y)))
        grouped, single = (np.log(numbers(fit)[:, 2] / numbers(fit)[:, 1]) for fit in fits)
        np.testing.assert_allclose(grouped / single, 1.1, atol=0.3)
        assert ["60 groups" in fit.notes[-1] for fit in fits] == [True, False]


def test_a_level_of_two_patients_seldom_raises_a_false_alarm():
    rng, patients = np.random.default_rng(0), np.arange(40).repeat(8)
    table, alarms = pd.DataFrame({"rare": patients < 2}), []
    for _ in range(100):
        y, score = survival_records(True, rng.random(40))[patients], rng.random(40)[patients]
        alarms.append(adjusted_ratios(y, score, table, patients).rows[1].p < 0.05)
    assert np.mean(alarms) <= 0.08


@pytest.mark.parametrize("kind", ["hazard", "odds"])
def test_the_benchmark_finds_the_true_ratios_covered(kind):
    assert benchmark.misses(kind, 100, "slides", 1, trials=60).mean().mean() < 0.1


def test_any_small_table_gives_a_ratio_or_a_note_for_each_term():
    values = [
        [0, 1],
        [1.5, 2, -1e308, 1e308],
        [0, 5e-324],
        [1, 2, np.inf, np.nan],
        ["a", "b", None],
    ]
    for rng in map(np.random.default_rng, range(300)):
        n = rng.integers(25)
        events, score = rng.random(n) < rng.random(), rng.choice([0, 1, 2, 3, 1e9, np.nan], n)
        y = survival_records(events, rng.integers(6, size=n)) if n % 2 else events.astype(int)
        table = pd.DataFrame({k: rng.choice(values[k], n) for k in rng.integers(5, size=2)})
        groups = rng.integers(rng.integers(1, 30), size=n) if rng.random() < 0.5 else None
        ratios = adjusted_ratios(y, score, table, groups)
        for row in ratios.rows:
            if np.isnan(row.p):
                assert any("o ratio" in note for note in ratios.notes)
            else:
                assert row.low <= row.ratio <= row.high
