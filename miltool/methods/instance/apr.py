"""APR, a classifier that calls a bag positive if an instance lies in an axis-parallel rectangle.

The rectangle is called the box here. It is grown from one instance of a positive bag, its seed
(which has nothing to do with `random_state`). The innermost loops, at the end of the module, are
compiled by numba through `@numba_kernel` and `@numba_subroutine`, and allocate no arrays.

The base class gives a bag the highest of its `_instance_scores`, and calls `_fit` with y as 0 for a
negative bag and 1 for a positive one. `bags.pool` reduces the instances' values to one for each
bag, and `bags.spread` repeats a bag's value for its instances.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import numba_kernel, numba_subroutine
from miltool.core.params import NonNegativeFloat, PositiveInt, Seed, init_from_fields
from miltool.methods.instance.max_pooling import MaxPoolingClassifier
from miltool.numeric.pairwise import sq_distance_blocks
from miltool.numeric.prototypes import balanced_sample, subsample_instances
from miltool.numeric.scaling import Standardiser
from miltool.numeric.witnesses import witness_indices

Probability = Annotated[float, Field(gt=0, lt=1)]
Box = tuple[Ints, Floats, Floats]  # the columns that it bounds, and their lower and upper bounds
_MAX_SAMPLED_NEGATIVES = 500  # all seeds but the first are chosen far from these instances
_MIN_WIDTH = 1e-6  # so that a side on which all the chosen instances agree still holds them


@init_from_fields
class APR(MaxPoolingClassifier):
    """An axis-parallel box that holds an instance of every positive bag, and none of any other.

    This is the iterated discrimination algorithm of Dietterich et al. [1]_. It alternates two steps
    until the features settle: grow the tightest box from a seed instance, greedily with
    backfitting, and keep the few features that exclude the negative instances. Then it expands each
    side by a kernel density estimate. Unlike in the paper, the features are scaled, and an instance
    scores by how deep inside the box it lies. As the box must reach every positive bag, one wrong
    label can spoil it. Sample weights are ignored.

    Parameters
    ----------
    margin : float, default=1.0
        A feature excludes an instance that lies this many standard deviations outside the box, or
        further outside on that feature than on any other. The paper has 1 Å, about one standard
        deviation on the Musk data.
    tau : float, default=0.999
        The setting for the width of the density's kernel: centred in the box, the kernel would have
        this fraction of its mass inside.
    epsilon : float, default=0.01
        The probability mass of the density that is left outside the expanded box, on each feature.
    n_seeds : int, default=4
        The number of seed instances to try. The first is the paper's, which goes astray if all bags
        share a background of similar instances. The others are far from the negative instances. The
        box with the fewest training errors is kept.
    max_positives : int, default=200
        The maximum number of positive bags that the box is grown on. Beyond it, they are sampled.
    random_state : int, default=0
        The seed for sampling the positive bags and the negative instances.
    scale : {"each", "shared"}, default="each"
        "each" standardises each feature. "shared" divides all by one standard deviation, the root
        of their mean variance, and so keeps their relative sizes, as the paper does. It suits
        features that have one unit.

    Attributes
    ----------
    box_ : tuple of three ndarrays of shape (n_bounded_features,)
        The indices of the scaled features that the box bounds, their lower bounds, and their upper
        bounds.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of APR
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
    .. [1] Dietterich, Lathrop and Lozano-Pérez, "Solving the multiple instance problem with
       axis-parallel rectangles", Artificial Intelligence 1997.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.APR().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _takes_weights = False  # `_fit` ignores the sample weights

    margin: NonNegativeFloat = 1.0
    tau: Probability = 0.999
    epsilon: Probability = 0.01
    n_seeds: PositiveInt = 4
    max_positives: PositiveInt = 200
    random_state: Seed = 0
    scale: Literal["each", "shared"] = "each"

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit a box from each seed, and keep the one with the fewest training errors.

        `scaler_.deviations` are what the features are divided by. `balanced_sample` gets a single
        class here, so it draws a plain random sample of indices.
        """
        self.scaler_ = Standardiser(bags.instances)
        if self.scale == "shared":
            self.scaler_.deviations[:] = np.sqrt(np.mean(self.scaler_.deviations**2))
        scaled = self.scaler_.transform_bags(bags)
        sampled = balanced_sample(y[y == 1], self.max_positives, self.random_state)
        positives, negatives = scaled[y == 1][sampled], scaled[y == 0]
        negative_sample = subsample_instances(negatives, _MAX_SAMPLED_NEGATIVES, self.random_state)
        seed_rows = [None, *_rows_far_from_negatives(positives, negative_sample)]
        boxes = [self._fit_box(positives, negatives, row) for row in seed_rows[: self.n_seeds]]

        def n_errors(box: Box) -> int:
            return np.sum((bags.pool(np.maximum, _depth_in_box(scaled.instances, box)) > 0) != y)

        self.box_ = min(boxes, key=n_errors)

    def _fit_box(self, positives: Bags, negatives: Bags, seed_row: int | None) -> Box:
        """Grow a box and select its features until they settle, then expand its sides.

        `seed_row` is a row of `positives.instances`. None means the paper's seed, which is chosen
        again for each set of features.
        """
        columns = np.arange(positives.n_features)
        while True:
            X = positives.instances.take(columns, axis=1)
            first_row = _minimax_row(positives, X) if seed_row is None else seed_row
            chosen = _grow_box(positives, X, first_row)
            lows, highs = chosen.min(axis=0), chosen.max(axis=0)
            distances = _distance_outside(negatives.instances[:, columns], lows, highs)
            kept = _discriminating_features(distances, self.margin)
            if len(kept) in (0, len(columns)):
                break
            columns = columns[kept]
        X_inside = X[_distance_outside(X, lows, highs).max(axis=1) <= 0]
        lows = np.array([self._expanded_lower_bound(values) for values in X_inside.T])
        highs = np.array([-self._expanded_lower_bound(-values) for values in X_inside.T])
        return columns, lows, highs

    def _expanded_lower_bound(self, values: Floats) -> float:
        """Return the `epsilon` / 2 quantile of a Gaussian kernel density estimate of the values.

        `ndtr` is the standard normal distribution function, and `ndtri` is its inverse. The search
        starts 40 bandwidths below the values, where the distribution function rounds to 0.
        """
        bandwidth = max(np.ptp(values), _MIN_WIDTH) / 2 / ndtri((1 + self.tau) / 2)

        def cdf_error(bound: float) -> float:
            return ndtr((bound - values) / bandwidth).mean() - self.epsilon / 2

        return brentq(cdf_error, values.min() - 40 * bandwidth, values.max() + bandwidth)

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return how deep inside the box each instance lies."""
        return _depth_in_box(self.scaler_.transform(bags.instances), self.box_)


def _distance_outside(X: Floats, lows: Floats, highs: Floats) -> Floats:
    """Return how far each value of X lies outside its column's bounds; it is negative inside."""
    return np.maximum(lows - X, X - highs)


def _depth_in_box(X: Floats, box: Box) -> Floats:
    """Return each row's distance to the nearest side of the box; it is negative outside."""
    columns, lows, highs = box
    return -_distance_outside(X[:, columns], lows, highs).max(axis=1)


def _rows_far_from_negatives(positives: Bags, negatives: Bags) -> Ints:
    """Return the row of each positive bag that is furthest from all negatives, furthest first."""
    blocks = sq_distance_blocks(positives.instances, negatives.instances)  # in blocks of rows
    distances = np.concatenate([block.min(axis=1) for block in blocks])
    rows = witness_indices(positives, distances)  # the row of each bag's largest distance
    return rows[np.argsort(-distances[rows], kind="stable")]


def _minimax_row(bags: Bags, X: Floats) -> int:
    """Return the row of X (the bags' instances) that is nearest to the minimax box.

    On each feature, the minimax box runs from the lowest of the bags' maxima to the highest of
    their minima. Any box that holds an instance of every bag must reach those bounds.
    """
    lows, highs = bags.pool(np.maximum, X).min(axis=0), bags.pool(np.minimum, X).max(axis=0)
    return int(_distance_outside(X, lows, highs).clip(min=0).sum(axis=1).argmin())


def _discriminating_features(distances: Floats, margin: float) -> Ints:
    """Greedily pick a few columns that together exclude every negative instance outside the box.

    `distances` has shape (n_negative_instances, n_columns), as `_distance_outside` gives it.
    """
    is_furthest = distances == distances.max(axis=1, keepdims=True)
    excludes = (distances > margin) | (is_furthest & (distances > 0))
    kept = []
    while excludes.any():
        kept.append(excludes.sum(axis=0).argmax())
        excludes = excludes[~excludes[:, kept[-1]]]
    return np.sort(np.array(kept, dtype=np.intp))


def _grow_box(bags: Bags, X: Floats, seed_row: int) -> Floats:
    """Return one row of X for each bag, such that their bounding box has a small sum of sides.

    X holds the bags' instances, in the selected features. Each step adds the row that enlarges the
    box least, of a bag that has none yet, and then revisits the earlier choices.
    """
    bag_index, chosen = bags.spread(np.arange(len(bags))), np.full(len(bags), seed_row)
    is_candidate = bag_index != bag_index[seed_row]
    scratch = np.empty((len(bags) + 1, 2, X.shape[1]))
    for n_chosen in range(1, len(bags)):
        X_chosen = X[chosen[:n_chosen]]
        bounds = np.array([X_chosen.min(axis=0), X_chosen.max(axis=0)])
        chosen[n_chosen] = _least_growth_row(X, np.flatnonzero(is_candidate), bounds)
        is_candidate &= bag_index != bag_index[chosen[n_chosen]]
        _backfit(X, bags.offsets, bag_index, np.arange(len(X)), chosen[: n_chosen + 1], scratch)
    return X[chosen]


@numba_kernel
def _backfit(
    X: Floats, offsets: Ints, bag_index: Ints, all_rows: Ints, chosen: Ints, bounds: Floats
) -> None:
    """Replace each of `chosen`, in turn, by the row of its bag that adds least to the others' box.

    Row r of X is in bag `bag_index[r]`, bag b starts at row `offsets[b]`, and `all_rows` is
    `arange(len(X))`. `bounds` is scratch space for at least len(chosen) + 1 boxes, each of shape
    (2, n_features): the lower bounds, then the upper ones.
    """
    revisited = bounds[len(chosen)]  # the box of the choices revisited so far: empty at first
    revisited[0], revisited[1] = np.inf, -np.inf
    for i in range(len(chosen) - 1, 0, -1):  # bounds[i] becomes the box of chosen[i:]
        _union(bounds[i + 1], X[chosen[i]], X[chosen[i]], bounds[i])
    for i in range(len(chosen)):
        _union(bounds[i + 1], revisited[0], revisited[1], bounds[0])  # all but chosen[i]
        bag = bag_index[chosen[i]]
        chosen[i] = _least_growth_row(X, all_rows[offsets[bag] : offsets[bag + 1]], bounds[0])
        _union(revisited, X[chosen[i]], X[chosen[i]], revisited)


@numba_subroutine
def _union(bounds: Floats, lows: Floats, highs: Floats, out: Floats) -> None:
    """Write to `out` the smallest box that holds both `bounds` and the box (`lows`, `highs`)."""
    for j in range(len(lows)):
        out[0, j], out[1, j] = min(bounds[0, j], lows[j]), max(bounds[1, j], highs[j])


@numba_kernel
def _least_growth_row(X: Floats, candidates: Ints, bounds: Floats) -> int:
    """Return the candidate row of X that adds least to the sum of the sides of the box `bounds`."""
    best_row, min_growth = candidates[0], np.inf
    for row in candidates:
        growth = 0.0
        for j in range(X.shape[1]):
            growth += max(bounds[0, j] - X[row, j], X[row, j] - bounds[1, j], 0.0)
            if growth >= min_growth:
                break
        if growth < min_growth:
            best_row, min_growth = row, growth
    return best_row
