"""Multiple-instance naive Bayes: Equations 4 to 7."""

from typing import Literal

import numpy as np
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import with_constructor
from miltool.core.scores import scores_to_proba
from miltool.embeddings.ccllr import CCLLR, Bins, Density, Floor
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.methods.embedded.base import embed, fit_embedding


@other_parameters_as_in(CCLLR)
@with_constructor
class MINB(BagClassifier):
    """Naive Bayes that takes a bag's instances, and their features, as independent.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional log
    likelihood ratio", 2009.

    Parameters
    ----------
    pooling : product or posterior
        Multiply the instances' likelihoods (Equation 5), or average their posteriors.
    """

    _streams = True

    pooling: Literal["product", "posterior"] = "product"
    density: Density = "normal"
    bins: Bins = 10
    floor: Floor = 1e-75

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        ratios = CCLLR(self.density, "mean_log", self.bins, self.floor)
        self.embedding_ = fit_embedding(self, ratios, bags, y, weights)
        self.log_prior_ = float(np.log(weights[y == 1].sum() / weights[y == 0].sum()))

    def _scores(self, bags: Bags) -> Floats:
        if self.pooling == "product":
            return self.log_prior_ + self._feature_scores(bags).sum(axis=1)
        return 2 * bags.mean(expit(self.log_prior_ + self._instance_scores(bags))) - 1

    def _proba(self, bags: Bags) -> Floats:
        scores = self._scores(bags)
        if self.pooling == "product":
            return scores_to_proba(scores)
        return np.column_stack([1 - scores, 1 + scores]) / 2

    def _instance_scores(self, bags: Bags) -> Floats:
        return self.embedding_._instance_log_ratios(bags)

    def _feature_scores(self, bags: Bags) -> Floats:
        return embed(self.embedding_, bags) * bags.sizes[:, None]
