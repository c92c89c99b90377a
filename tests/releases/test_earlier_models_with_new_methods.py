"""What models of earlier releases answer when they are asked for what came later."""

from pathlib import Path

import numpy as np
import pytest

from miltool.core.errors import DataError
from miltool.models.storage.files import load_model

THIRD = Path(__file__).parents[1] / "fixtures" / "9ffe6e0"


@pytest.mark.parametrize("name", ["survival", "auto_survival", "survival_covariates"])
def test_curves_and_risk_groups_need_a_new_fit(name):
    model = load_model(THIRD / f"{name}.model")
    for old in (model, model.instances_alone()):
        assert old.baseline_hazard_ is old.risk_cut_ is None
        for predict in (old.predict_survival_function, old.predict_risk_group):
            with pytest.raises(DataError, match="fit it again"):
                predict(np.zeros((1, 1, old.n_features_in_)))


@pytest.mark.parametrize("name", ["covariates", "survival_covariates"])
def test_the_instances_alone_need_no_covariates(name):
    model = load_model(THIRD / f"{name}.model")
    bags = np.random.default_rng(0).normal(size=(5, 3, model.n_features_in_))
    assert len(model.instances_alone().predict(bags)) == 5
    assert model.needs_covariates
