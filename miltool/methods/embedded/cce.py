"""CCE: an ensemble built on clusterings of the instances."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.estimator import in_chunks
from miltool.core.params import Count, Seed, with_constructor
from miltool.learners.interface import Learner, fit_learner, scores_of
from miltool.numeric.pairwise import distance_blocks
from miltool.numeric.prototypes import thinned
from miltool.numeric.scaling import distance_scaler


@with_constructor
class CCE(BagClassifier):
    """Describe a bag by the clusters that it has instances in; several clusterings then vote.

    Zhou and Zhang, "Solving multi-instance problems with classifier ensemble based on constructive
    clustering", Knowledge and Information Systems 2007. Here k-means works on scaled
    features, and the members' mean score settles a tied vote.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on 0/1 vectors of shape (n_bags, n_clusters). By default an SVM with a Gaussian
        kernel.
    n_clusters : sequence of int
        One member for each.
    max_instances : int
        With more training instances than this, k-means gets a sample drawn evenly from the bags.
    random_state : int
        Seeds that sample and k-means.
    """

    _streams = True
    _revision = 2

    estimator: Learner | None = None
    n_clusters: Annotated[Sequence[Count], Field(min_length=1)] = (10, 20, 40, 60, 80)
    max_instances: Count = 5000
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return SVC(C=10)

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = distance_scaler(bags.sample())
        sample = self.scaler_.rows(thinned(bags, self.max_instances, self.random_state).instances)
        n_distinct = len(np.unique(sample, axis=0))
        self.centres_ = [
            KMeans(min(k, n_distinct), random_state=self.random_state).fit(sample).cluster_centers_
            for k in self.n_clusters
        ]
        learner = self._default_learner() if self.estimator is None else self.estimator
        self.estimators_ = [
            fit_learner(self._task, learner, view, y, weights, bags.groups)
            for view in self._views(bags)
        ]

    def _scores(self, bags: Bags) -> Floats:
        scores = np.array(list(map(scores_of, self.estimators_, self._views(bags))))
        # The second term stays below 1, so it cannot overturn a majority.
        return np.where(scores > 0, 1, -1).sum(axis=0) + np.tanh(scores.mean(axis=0)) / 2

    def _views(self, bags: Bags) -> list[Floats]:
        """Each member's vectors, from one pass over the bags."""

        def side_by_side(some: Bags) -> Floats:
            scaled = self.scaler_.bags(some)
            return np.hstack([_occupied(scaled, centres) for centres in self.centres_])

        ends = np.cumsum([len(centres) for centres in self.centres_])
        return np.hsplit(in_chunks(side_by_side, bags), ends[:-1])


def _occupied(bags: Bags, centres: Floats) -> Floats:
    nearest = [block.argmin(axis=1) for block in distance_blocks(bags.instances, centres)]
    occupied = np.zeros((len(bags), len(centres)))
    occupied[bags.spread(np.arange(len(bags))), np.concatenate(nearest)] = 1
    return occupied
