"""The test of whether a column, such as the site, predicts the outcome."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from miltool.core.survival import survival_records
from miltool.core.tasks import CLASSIFICATION, REGRESSION, SURVIVAL
from miltool.models.confounders import association_p


@pytest.mark.parametrize("seed", range(3))
def test_it_is_pearsons_test_for_classes_and_kruskals_for_a_target(seed):
    rng = np.random.default_rng(seed)
    site, y = rng.choice(list("ABCD"), 90), rng.integers(2 + seed, size=90)
    pearson = stats.chi2_contingency(pd.crosstab(site, y), correction=False).pvalue
    assert association_p(CLASSIFICATION, site, y) == pytest.approx(pearson)
    kruskal = stats.kruskal(*(y[site == name] for name in "ABCD")).pvalue
    assert association_p(REGRESSION, site, 1.0 * y) == pytest.approx(kruskal)


def test_for_survival_it_follows_the_hazard_and_not_the_length_of_follow_up():
    rng, site = np.random.default_rng(0), np.arange(200) % 2

    def p(hazard_ratio):
        death, end = rng.exponential(hazard_ratio**-site), rng.uniform(0, 1 + 3 * site)
        return association_p(SURVIVAL, site, survival_records(death < end, np.minimum(death, end)))

    assert np.mean([p(1.0) < 0.05 for _ in range(100)]) < 0.12
    assert np.mean([p(2.0) < 0.05 for _ in range(20)]) > 0.7


def test_a_constant_column_or_outcome_predicts_nothing():
    assert association_p(CLASSIFICATION, np.zeros(6), np.arange(6) % 2) == 1
    assert association_p(CLASSIFICATION, np.arange(6) % 2, np.zeros(6, int)) == 1
    assert association_p(REGRESSION, np.arange(6) % 2, np.zeros(6)) == 1


def test_copies_of_a_patients_bag_count_once():
    rng = np.random.default_rng(0)
    sex, y, patients = rng.integers(2, size=60), rng.integers(3, size=60), np.arange(60).repeat(5)
    once = association_p(CLASSIFICATION, sex, y)
    assert association_p(CLASSIFICATION, sex[patients], y[patients], patients) == pytest.approx(
        once
    )


def test_it_keeps_its_level_if_the_sites_differ_in_the_bags_of_a_patient():
    rng, patients = np.random.default_rng(0), np.arange(60).repeat([1] * 15 + [8] * 45)
    for by_patient in (True, False):
        ys = (rng.integers(2, size=375)[patients if by_patient else ...] for _ in range(100))
        assert (
            np.mean([association_p(CLASSIFICATION, patients < 15, y, patients) < 0.05 for y in ys])
            < 0.11
        )
