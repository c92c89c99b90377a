"""Multiple-instance naive Bayes, as in Equations 4 to 7 of EL-Manzalawy and Honavar (2009).

The densities come from the `CCLLR` embedding (class-conditional log likelihood ratios). For each
bag and feature it gives the mean, over the bag's instances, of the log of the value's density in
the positive class divided by its density in the negative class.

`Density`, `Bins` and `Floor` are the types of its parameters, with their allowed values.

`fit_embedding` and `embed` fit and apply the embedding through a cache that methods share.
`BagClassifier` calls the hooks below with two classes, coded 0 and 1. `bags.mean` averages the
instances' values within each bag.
"""

from typing import Literal

import numpy as np
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import init_from_fields  # writes `__init__` from the annotated fields
from miltool.core.scores import scores_to_proba
from miltool.embeddings.ccllr import CCLLR, Bins, Density, Floor
from miltool.methods.embedded.base import embed, fit_embedding


@init_from_fields
class MINB(BagClassifier):
    """Naive Bayes that takes a bag's instances, and their features, as independent.

    This is the baseline of EL-Manzalawy and Honavar [1]_. In training, each instance takes its
    bag's label. It streams large bags from disk.

    Parameters
    ----------
    pooling : {"product", "posterior"}, default="product"
        Whether to multiply the instances' likelihoods (the paper's Equation 5), or to average their
        posterior probabilities.
    density : {"normal", "equal_width", "equal_frequency", "kernel"}, default="normal"
        How the distribution of each feature in each class is estimated: as a normal distribution,
        by a histogram with one of two kinds of bins, or by a kernel density estimate.
    bins : int, default=10
        The number of bins of the two histogram densities.
    floor : float, default=1e-75
        The smallest probability that a value can be given.

    Attributes
    ----------
    embedding_ : CCLLR
        The fitted densities of each feature in each class.
    log_prior_ : float
        The prior log odds of a positive bag.
    per_class_ : sequence of MINB
        With more than two classes, the one-vs-rest model of each class, which then holds the
        attributes above. It is empty for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional
       log likelihood ratio", 2009.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.MINB().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _streams = True  # large bags are read a chunk at a time

    pooling: Literal["product", "posterior"] = "product"
    density: Density = "normal"
    bins: Bins = 10
    floor: Floor = 1e-75

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Estimate the densities and the prior."""
        embedding = CCLLR(self.density, "mean_log", self.bins, self.floor)  # the mean log ratio
        self.embedding_ = fit_embedding(self, embedding, bags, y, weights)
        self.log_prior_ = float(np.log(weights[y == 1].sum() / weights[y == 0].sum()))

    def _scores(self, bags: Bags) -> Floats:
        """Return each bag's log odds or, with "posterior" pooling, 2·P(positive) − 1."""
        if self.pooling == "product":
            return self.log_prior_ + self._feature_scores(bags).sum(axis=1)
        return 2 * bags.mean(expit(self.log_prior_ + self._instance_scores(bags))) - 1

    def _proba(self, bags: Bags) -> Floats:
        """Return the class probabilities that the scores stand for, of shape (n_bags, 2)."""
        scores = self._scores(bags)
        if self.pooling == "product":
            return scores_to_proba(scores)  # reads the scores as log odds
        return np.column_stack([1 - scores, 1 + scores]) / 2

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's log likelihood ratio, summed over the features."""
        return self.embedding_.instance_log_ratios(bags)

    def _feature_scores(self, bags: Bags) -> Floats:
        """Return each feature's log likelihood ratio, summed over the instances of each bag."""
        return embed(self.embedding_, bags) * bags.sizes[:, None]
