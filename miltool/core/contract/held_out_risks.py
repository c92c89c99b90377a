"""Risks of the training bags from models that did not learn from them, for a baseline hazard.

The hazard is fitted to these risks and applied to those of the *final* model, which learnt from all
the bags. So they are put on that model's scale.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from miltool.core.bags import Bags, Floats
from miltool.core.baseline_hazard import centre_and_spread
from miltool.core.contract.covariate_model import CovariateModel
from miltool.core.contract.inner_cv import INNER_FOLDS, FittedFold
from miltool.core.folds import inner_folds
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks import SURVIVAL


def on_final_scale(
    folds: Iterable[FittedFold], bags: Bags, final_risks: Floats, weights: Floats
) -> Floats:
    """Return each bag's risk from the fold that held it out, on the scale of `final_risks`.

    A fold's model may have a centre and a scale of its own, as when it chose another penalty. Each
    model is standardised by its risks of its own training bags, which are overfitted about as much
    as the final model's. A bag that no fold tests, or that gets a constant risk, counts as average.
    """
    standardised = np.zeros(len(bags))
    for model, train, test, risks in folds:
        centre, spread = centre_and_spread(model.score_new_bags(bags[train]), weights[train])
        standardised[test] = (risks.ravel() - centre) / spread if spread else 0
    centre, spread = centre_and_spread(final_risks, weights)
    return centre + spread * standardised


def with_covariates(
    model: CovariateModel, risks: Floats, bags: Bags, y: SurvivalRecords, weights: Floats
) -> Floats:
    """Return what the covariate model makes of held-out risks, with the covariates held out too.

    The model's own slopes have seen every outcome, which would flatter many weak covariates. So
    they are fitted again in each fold. The method's risk keeps the weight that it has in `model`.
    """
    table, joined = pd.DataFrame(bags.covariates), model.scores(None, risks)
    for train, test in inner_folds(SURVIVAL, y, bags.groups, INNER_FOLDS):
        outcomes = y[train], weights[train], bags[train].groups
        fold_model = CovariateModel(
            SURVIVAL, table.iloc[train], risks[train, None], *outcomes, None
        )
        joined[test] += (fold_model.columns(table.iloc[test]) @ fold_model.slopes).ravel()
    return joined
