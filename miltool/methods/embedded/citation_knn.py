"""Citation-kNN."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import DataError
from miltool.core.params import Count, with_constructor
from miltool.numeric.pairwise import distance_blocks, set_distances
from miltool.numeric.scaling import distance_scaler

_MAX_BAGS = 5_000
_MAX_INSTANCES = 50_000
_BATCH = 1_000
_DECIMALS = 9  # so that rounding does not decide between equal distances


@with_constructor
class _CitationKNN(BagPredictor):
    """A vote of the bag's nearest training bags, and of those that count it among their nearest.

    Wang and Zucker, "Solving the multiple-instance problem: a lazy learning approach", ICML 2000.
    A tied vote is negative. Here the features are scaled. More than 5,000 training bags or
    50,000 instances are refused.

    Parameters
    ----------
    references : int
        How many of the bag's nearest training bags vote.
    citers : int
        A training bag also votes if the bag would be among this many of its nearest.
    hausdorff : "minimal" or "maximal"
        The paper prefers the minimal distance, that between two bags' closest instances. It fails
        where all bags share a background; the maximal one then works, but is swayed by outliers.
    """

    _takes_weights = False
    _revision = 2

    references: Count = 2
    citers: Count = 4
    hausdorff: Literal["minimal", "maximal"] = "minimal"

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        if len(bags) > _MAX_BAGS or bags.n_instances > _MAX_INSTANCES:
            raise DataError(
                f"citation_knn compares all pairs of instances, so it takes at most {_MAX_BAGS:,} "
                f"bags and {_MAX_INSTANCES:,} instances. The method mind is similar, and scales."
            )
        self.scaler_ = distance_scaler(bags.instances)
        self.bags_ = self.scaler_.bags(bags)
        distances = self._distances(bags)
        np.fill_diagonal(distances, np.inf)
        distances.sort(axis=1)
        self.radii_ = distances[:, min(self.citers, len(bags)) - 1].copy()

    def _distances(self, bags: Bags) -> Floats:
        bags = self.scaler_.bags(bags)
        if self.hausdorff == "minimal":
            return set_distances(bags, self.bags_, np.minimum).round(_DECIMALS)
        there = set_distances(bags, self.bags_, np.maximum)
        back = set_distances(self.bags_, bags, np.maximum)
        return np.maximum(there, back.T).round(_DECIMALS)

    def _poll(self, bags: Bags, values: NDArray[Any]) -> Floats:
        """For each bag, the mean of its voters' values."""
        batches = (bags[start : start + _BATCH] for start in range(0, len(bags), _BATCH))
        return np.concatenate(
            [votes @ values / votes.sum(1) for votes in map(self._votes, batches)]
        )

    def _votes(self, bags: Bags) -> Floats:
        distances = self._distances(bags)
        votes = (distances <= self.radii_).astype(float)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.references]
        votes[np.arange(len(bags))[:, None], nearest] += 1
        return votes


class CitationKNNRegressor(_CitationKNN, BagRegressor):
    """`CitationKNN` for a numeric target, with the same parameters: the voters' mean target."""

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        super()._fit(bags, y, weights)
        self.targets_ = y

    def _scores(self, bags: Bags) -> Floats:
        return self._poll(bags, self.targets_)


class CitationKNN(_CitationKNN, BagClassifier):
    __doc__ = _CitationKNN.__doc__

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        super()._fit(bags, y, weights)
        self.positive_ = y == 1

    def _proba(self, bags: Bags) -> Floats:
        shares = self._poll(bags, self.positive_)
        return np.column_stack([1 - shares, shares])

    def _instance_scores(self, bags: Bags) -> Floats:
        """How much nearer the instance is to a positive bag than to a negative one."""
        positive = self.bags_.spread(self.positive_)
        blocks = distance_blocks(self.scaler_.rows(bags.instances), self.bags_.instances)
        return np.concatenate(
            [block[:, ~positive].min(axis=1) - block[:, positive].min(axis=1) for block in blocks]
        )
