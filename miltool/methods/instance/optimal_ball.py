"""MIOptimalBall, a classifier that separates bags of instances by one ball in feature space."""

import numpy as np
from sklearn.utils import gen_batches

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import PositiveInt
from miltool.numeric.pairwise import BLOCK_CELLS, nearest_sq_distances
from miltool.numeric.scaling import MinMax


class MIOptimalBall(BagClassifier):
    """The one ball that best separates the bags: a bag is positive if it has an instance inside.

    This is the weak learner of Auer and Ortner [1]_. The centre is an instance of a positive bag.
    The centre and the radius are those that classify the most training bags correctly, and the
    larger radius wins a tie. As in WEKA, the features are min-max scaled, sample weights are
    ignored, and `predict_proba` is 0 or 1.

    Parameters
    ----------
    max_centres : int, default=5000
        The maximum number of instances to try as the centre. Beyond it, evenly spaced ones are
        tried, so that the cost stays linear in the number of instances.

    Attributes
    ----------
    centre_ : ndarray of shape (n_features,)
        The centre of the ball, in scaled features.
    radius_ : float
        The radius of the ball, in scaled features.
    scaler_ : MinMax
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of MIOptimalBall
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
    .. [1] Auer and Ortner, "A boosting approach to multiple instance learning", 2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.MIOptimalBall().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _takes_weights = False  # `fit` ignores `sample_weight`, so `_fit` gets weights of 1

    def __init__(self, max_centres: PositiveInt = 5000) -> None:
        self.max_centres = max_centres

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Find the best radius for each candidate centre, and keep the best of those balls.

        The candidates come in batches, whose matrix of distances has about `BLOCK_CELLS` values.
        `reduced` is the scaled bags without their constant columns, which add no distance. The
        scaler gives such columns an infinite `span`. The first column always stays, in case all are
        constant. Squared distances up to 1e-12 are rounding errors, and count as 0.
        """
        self.scaler_ = MinMax(bags.instances)
        scaled = self.scaler_.transform(bags.instances)
        is_used = np.isfinite(self.scaler_.span) | (np.arange(bags.n_features) == 0)
        reduced = bags.with_instances(scaled if is_used.all() else scaled.compress(is_used, axis=1))
        centre_rows = np.flatnonzero(bags.spread(y == 1))  # the instances of positive bags
        if len(centre_rows) > self.max_centres:
            evenly_spaced = np.linspace(0, len(centre_rows) - 1, self.max_centres).astype(np.intp)
            centre_rows = centre_rows[evenly_spaced]
        results = []
        for batch in gen_batches(len(centre_rows), max(1, BLOCK_CELLS // len(bags))):
            squared = nearest_sq_distances(reduced, reduced.instances[centre_rows[batch]]).T
            results.append(_best_radii(np.sqrt(np.where(squared > 1e-12, squared, 0)), y))
        n_correct, radii = np.hstack(results)
        best = np.where(n_correct == n_correct.max(), radii, -1).argmax()
        self.centre_, self.radius_ = scaled[centre_rows[best]], float(radii[best])

    def _scores(self, bags: Bags) -> Floats:
        """Return the highest instance score in each bag."""
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _proba(self, bags: Bags) -> Floats:
        """Return the predicted classes, one-hot encoded."""
        return np.eye(2)[(self._scores(bags) > 0).astype(np.intp)]

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return how far inside the ball each instance lies; the score is negative outside it."""
        distances = np.linalg.norm(self.scaler_.transform(bags.instances) - self.centre_, axis=1)
        return np.nextafter(self.radius_, np.inf) - distances  # the surface counts as inside


def _best_radii(distances: Floats, y: Ints) -> Floats:
    """Return, for each centre, the most bags that a ball around it gets right, and its radius.

    `distances` has shape (n_centres, n_bags), and holds the distance to each bag's nearest
    instance. The result has shape (2, n_centres): the counts, then the radii. A radius lies halfway
    between two consecutive distances.
    """
    order = distances.argsort(axis=1)
    sorted_distances = np.take_along_axis(distances, order, axis=1)
    n_correct = (y == 0).sum() + np.cumsum(2 * y[order] - 1, axis=1)
    # A ball holds all the bags at its radius, so tied distances share the last one's count.
    is_last_of_tie = np.diff(sorted_distances, axis=1, append=np.inf) > 0
    positions = np.where(is_last_of_tie, np.arange(len(y)), len(y))
    last_of_tie = np.minimum.accumulate(positions[:, ::-1], axis=1)[:, ::-1]
    n_correct = np.take_along_axis(n_correct, last_of_tie, axis=1)[:, :-1]
    radii = sorted_distances[:, 1:] - np.diff(sorted_distances, axis=1) / 2
    max_correct = n_correct.max(axis=1)
    best_radii = np.where(n_correct == max_correct[:, None], radii, -1).max(axis=1)
    return np.array([max_correct, best_radii])
