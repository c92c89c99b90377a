"""CCE, the constructive-clustering ensemble, a classifier of bags.

The instances are clustered several times, with different numbers of clusters. Each clustering
describes a bag by the clusters that it has instances in, and has its own classifier.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.estimator import apply_in_chunks
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.learners.fitting import Learner, fit_learner, predict_scores
from miltool.numeric.pairwise import sq_distance_blocks
from miltool.numeric.prototypes import subsample_instances
from miltool.numeric.scaling import distance_scaler


@init_from_fields
class CCE(BagClassifier):
    """CCE: a vote of classifiers, each on the clusters that a bag occupies in one clustering.

    This is the method of Zhou and Zhang [1]_. Here k-means works on scaled features, and the
    classifiers' mean score settles a tied vote. It streams large bags from disk.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of 0/1 vectors of shape (n_bags, n_clusters). None means `SVC(kernel="rbf",
        C=10, gamma="scale")`.
    n_clusters : sequence of int, default=(10, 20, 40, 60, 80)
        The number of clusters in each clustering. The ensemble has one classifier for each.
    max_instances : int, default=5000
        The maximum number of instances that k-means gets. If there are more, a sample is drawn
        evenly from the bags.
    random_state : int, default=0
        The seed for that sample and for k-means.

    Attributes
    ----------
    centres_ : list of ndarrays of shape (n_clusters, n_columns)
        The cluster centres of each clustering, in the n_columns that `scaler_` returns.
    estimators_ : list of estimators
        The fitted classifier of each clustering.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of CCE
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
    .. [1] Zhou and Zhang, "Solving multi-instance problems with classifier ensemble based on
       constructive clustering", Knowledge and Information Systems 2007.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.CCE(n_clusters=(2, 3, 4)).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _streams = True  # it can read bags that are too large for memory, a chunk at a time
    _revision = 2  # raised when the predictions change, so that stored results are not reused

    estimator: Learner | None = None
    n_clusters: Annotated[Sequence[PositiveInt], Field(min_length=1)] = (10, 20, 40, 60, 80)
    max_instances: PositiveInt = 5000
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return SVC(C=10)

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Cluster a sample of the instances, and fit a classifier for each clustering.

        `distance_scaler` fits a scaler of the features that suits distances. `bags.groups` names
        the bags that belong together, such as one patient's.
        """
        self.scaler_ = distance_scaler(bags.sample())  # all instances, or a sample if large
        subsampled = subsample_instances(bags, self.max_instances, self.random_state)
        sample = self.scaler_.transform(subsampled.instances)
        n_distinct = len(np.unique(sample, axis=0))
        self.centres_ = [
            KMeans(min(k, n_distinct), random_state=self.random_state).fit(sample).cluster_centers_
            for k in self.n_clusters
        ]
        learner = self._default_learner() if self.estimator is None else self.estimator
        self.estimators_ = [
            fit_learner(self.task_type, learner, X, y, weights, bags.groups)
            for X in self._occupancies(bags)
        ]

    def _scores(self, bags: Bags) -> Floats:
        """Return the votes for the positive class less those against it, plus a tie-breaker.

        The tie-breaker stays below 1, so it cannot overturn a majority. `predict_scores` is above 0
        where a classifier votes for the positive class.
        """
        scores = np.array(list(map(predict_scores, self.estimators_, self._occupancies(bags))))
        return np.where(scores > 0, 1, -1).sum(axis=0) + np.tanh(scores.mean(axis=0)) / 2

    def _occupancies(self, bags: Bags) -> list[Floats]:
        """Return the `_occupancy` matrix of each clustering, from one pass over the bags."""

        def all_side_by_side(chunk: Bags) -> Floats:
            scaled = self.scaler_.transform_bags(chunk)
            return np.hstack([_occupancy(scaled, centres) for centres in self.centres_])

        column_ends = np.cumsum([len(centres) for centres in self.centres_])
        return np.hsplit(apply_in_chunks(all_side_by_side, bags), column_ends[:-1])


def _occupancy(bags: Bags, centres: Floats) -> Floats:
    """Return a matrix (n_bags, n_clusters): 1 where a bag has an instance in a cluster, else 0.

    `sq_distance_blocks` yields the distances for a block of instances at a time, and `bags.spread`
    repeats each bag's value for each of its instances.
    """
    nearest = [block.argmin(axis=1) for block in sq_distance_blocks(bags.instances, centres)]
    occupancy = np.zeros((len(bags), len(centres)))
    occupancy[bags.spread(np.arange(len(bags))), np.concatenate(nearest)] = 1
    return occupancy
