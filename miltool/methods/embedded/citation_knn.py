"""Citation-kNN, a nearest-neighbour method for bags, for classification and regression.

Two kinds of training bag vote on a new bag. Its references are its own nearest neighbours. Its
citers are the training bags that would count it among their nearest neighbours. A bag that is both
votes twice.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import DataError
from miltool.core.params import PositiveInt, init_from_fields
from miltool.numeric.pairwise import set_distances, sq_distance_blocks
from miltool.numeric.scaling import distance_scaler

_MAX_BAGS = 5_000
_MAX_INSTANCES = 50_000
_BATCH_SIZE = 1_000  # the new bags whose distances are held in memory at once
_DISTANCE_DECIMALS = 9  # so that rounding errors do not decide between equal distances


@init_from_fields
class _CitationKNN(BagPredictor):
    """The parameters and the search for neighbours that the classifier and the regressor share."""

    _takes_weights = False  # `fit` ignores `sample_weight`, so `_fit` gets weights of 1
    _revision = 2  # raised when predictions change, so that stored results are not reused

    references: PositiveInt = 2
    citers: PositiveInt = 4
    hausdorff: Literal["minimal", "maximal"] = "minimal"

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Store the scaled bags, and each one's squared distance to its `citers`-th neighbour."""
        if len(bags) > _MAX_BAGS or bags.n_instances > _MAX_INSTANCES:
            raise DataError(
                f"citation_knn compares all pairs of instances, so it takes at most {_MAX_BAGS:,} "
                f"bags and {_MAX_INSTANCES:,} instances. The similar method 'mind' scales."
            )
        self.scaler_ = distance_scaler(bags.instances)  # a feature scaling that suits distances
        self.bags_ = self.scaler_.transform_bags(bags)
        distances = self._distances(bags)
        np.fill_diagonal(distances, np.inf)
        distances.sort(axis=1)
        self.radii_ = distances[:, min(self.citers, len(bags)) - 1].copy()

    def _distances(self, bags: Bags) -> Floats:
        """Return the squared Hausdorff distances, of shape (n_bags, n_training_bags).

        `set_distances` takes each instance's squared distance to the nearest instance of the other
        bag, and reduces those distances over the instance's own bag.
        """
        bags = self.scaler_.transform_bags(bags)
        if self.hausdorff == "minimal":
            return set_distances(bags, self.bags_, np.minimum).round(_DISTANCE_DECIMALS)
        to_training = set_distances(bags, self.bags_, np.maximum)
        from_training = set_distances(self.bags_, bags, np.maximum)
        return np.maximum(to_training, from_training.T).round(_DISTANCE_DECIMALS)

    def _mean_of_voters(self, bags: Bags, y_train: NDArray[Any]) -> Floats:
        """Return, for each bag, the mean of `y_train` over its references and its citers."""
        means = []
        for start in range(0, len(bags), _BATCH_SIZE):
            distances = self._distances(bags[start : start + _BATCH_SIZE])
            votes = (distances <= self.radii_).astype(float)  # 1 for each citer
            references = np.argsort(distances, axis=1, kind="stable")[:, : self.references]
            votes[np.arange(len(votes))[:, None], references] += 1
            means.append(votes @ y_train / votes.sum(axis=1))
        return np.concatenate(means)


class CitationKNNRegressor(_CitationKNN, BagRegressor):
    """Citation-kNN for a numeric target: the mean target of a bag's references and citers.

    The neighbours are those of `CitationKNN` [1]_. The features are scaled, and sample weights are
    ignored. More than 5,000 training bags or 50,000 instances are refused.

    Parameters
    ----------
    references : int, default=2
        The number of the bag's nearest training bags that vote.
    citers : int, default=4
        A training bag also votes if the bag would be among this many of its nearest neighbours.
    hausdorff : {"minimal", "maximal"}, default="minimal"
        The Hausdorff distance between bags. The paper prefers "minimal", the distance between two
        bags' closest instances. That fails if all bags have some similar background instances.
        "maximal" then works, but is swayed by outliers.

    Attributes
    ----------
    bags_ : Bags
        The training bags, with scaled features.
    radii_ : ndarray of shape (n_training_bags,)
        The squared distance within which each training bag cites a new bag.
    targets_ : ndarray of shape (n_training_bags,)
        The target of each training bag.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Wang and Zucker, "Solving the multiple-instance problem: a lazy learning approach", ICML
       2000.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.CitationKNNRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        """Store the training bags and their targets."""
        super()._fit(bags, y, weights)
        self.targets_ = y

    def _scores(self, bags: Bags) -> Floats:
        return self._mean_of_voters(bags, self.targets_)


class CitationKNN(_CitationKNN, BagClassifier):
    """Citation-kNN: a vote of the bag's nearest training bags, and of those it is nearest to.

    This is the method of Wang and Zucker [1]_. A tied vote is negative. Unlike in the paper, the
    features are scaled. Sample weights are ignored, and more than 5,000 training bags or 50,000
    instances are refused.

    Parameters
    ----------
    references : int, default=2
        The number of the bag's nearest training bags that vote.
    citers : int, default=4
        A training bag also votes if the bag would be among this many of its nearest neighbours.
    hausdorff : {"minimal", "maximal"}, default="minimal"
        The Hausdorff distance between bags. The paper prefers "minimal", the distance between two
        bags' closest instances. That fails if all bags have some similar background instances.
        "maximal" then works, but is swayed by outliers.

    Attributes
    ----------
    bags_ : Bags
        The training bags, with scaled features.
    radii_ : ndarray of shape (n_training_bags,)
        The squared distance within which each training bag cites a new bag.
    positive_ : ndarray of bool, of shape (n_training_bags,)
        Whether each training bag is positive.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of CitationKNN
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
    .. [1] Wang and Zucker, "Solving the multiple-instance problem: a lazy learning approach", ICML
       2000.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.CitationKNN().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Store the training bags and their labels."""
        super()._fit(bags, y, weights)
        self.positive_ = y == 1

    def _proba(self, bags: Bags) -> Floats:
        """Return the fraction of the votes for each class, of shape (n_bags, 2)."""
        positive_fraction = self._mean_of_voters(bags, self.positive_)
        return np.column_stack([1 - positive_fraction, positive_fraction])

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return how much nearer each instance is to a positive bag than to a negative one.

        `spread` repeats each bag's value for each of its instances. `sq_distance_blocks` yields the
        squared distances, which measure nearness here, for a block of instances at a time.
        """
        in_positive, scores = self.bags_.spread(self.positive_), []
        for block in sq_distance_blocks(
            self.scaler_.transform(bags.instances), self.bags_.instances
        ):
            scores.append(block[:, ~in_positive].min(axis=1) - block[:, in_positive].min(axis=1))
        return np.concatenate(scores)
