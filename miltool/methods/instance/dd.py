"""Diverse Density, a classifier that looks for one region which only positive bags reach.

The region is called the concept. It is stored as one vector: a point t, followed by a scale s for
each feature. An instance x matches it with the probability exp(−Σ s²(x − t)²). The diverse density
of a concept is the likelihood of the training labels under it.

`Bags` holds the instances of all bags in one array, `instances`, and `bags.pool(np.add, values)`
sums a value of each instance within each bag. The base class calls `_fit` and the scoring methods
with two classes only, coded as 0 and 1, and `weights` has a weight for each bag.
"""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.embeddings.concepts import DiverseDensity, concept_distances, log_miss_probabilities
from miltool.numeric.noisy_or import leave_one_out_sums, noisy_or_log_odds
from miltool.numeric.scaling import distance_scaler


@init_from_fields
class DD(BagClassifier):
    """Diverse Density: a point near an instance of each positive bag, and far from negative bags.

    This is the method of Maron and Lozano-Pérez [1]_ with the noisy-or model, under which a bag is
    positive unless each of its instances fails to match. It learns the point together with a scale
    for each feature. The paper starts a search from every positive instance. Here the
    features are scaled, up to 500 positive instances are ranked by their diverse density, and
    searches start only from the best `n_starts` of them.

    Parameters
    ----------
    n_starts : int, default=10
        The number of local searches, each of which starts in a different positive bag.
    max_iter : int, default=100
        The maximum number of L-BFGS iterations in one search.
    random_state : int, default=0
        The seed for sampling the instances that are ranked as starting points.

    Attributes
    ----------
    concept_ : ndarray of shape (2 * n_varying_features,)
        The best point that was found, followed by the scale of each feature. The features are
        those that `scaler_` gives: it drops constant ones, and adds one to sparse data.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of DD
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
    .. [1] Maron and Lozano-Pérez, "A framework for multiple-instance learning", 1998.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.DD(n_starts=3).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _revision = 2  # raised when the predictions change, so that stored results are not reused

    n_starts: PositiveInt = 10
    max_iter: PositiveInt = 100
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Search from each starting point, and keep the concept with the lowest loss."""
        self.scaler_ = distance_scaler(bags.instances)  # standardises, unless the data is sparse
        density = DiverseDensity(self.scaler_.transform_bags(bags), y, weights)
        starts = density.starting_concepts(self.n_starts, self.random_state)
        optima = [self._local_search(density, start) for start in starts]
        _, self.concept_ = min(optima, key=lambda loss_and_concept: loss_and_concept[0])

    def _local_search(self, density: DiverseDensity, concept: Floats) -> tuple[float, Floats]:
        """Maximise the diverse density from `concept`; return the loss and the concept reached.

        The loss is minus the log of the diverse density, so lower is better.
        """
        return density.maximise(concept, self.max_iter)

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the log probability that each instance matches: minus its squared distance."""
        return -concept_distances(self.scaler_.transform(bags.instances), self.concept_)

    def _scores(self, bags: Bags) -> Floats:
        """Return the log odds that at least one instance of each bag matches the concept.

        A *miss* is an instance's failure to match. `noisy_or_log_odds` takes the log probability
        that all of a bag's instances miss.
        """
        log_p_miss = log_miss_probabilities(-self._instance_scores(bags))
        return noisy_or_log_odds(bags.pool(np.add, log_p_miss))

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each of its instances left out in turn."""
        log_p_miss = log_miss_probabilities(-self._instance_scores(bag))
        return noisy_or_log_odds(leave_one_out_sums(log_p_miss))
