"""An axis-parallel rectangle, by iterated discrimination."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.compiling import kernel, subroutine
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import without_each_max
from miltool.core.params import Count, NonNegative, Seed, with_constructor
from miltool.numeric.pairwise import distance_blocks
from miltool.numeric.prototypes import even_sample, thinned
from miltool.numeric.scaling import Standardiser
from miltool.numeric.witnesses import witnesses

Probability = Annotated[float, Field(gt=0, lt=1)]
Box = tuple[Ints, Floats, Floats]  # the columns, and their lower and upper bounds
_NEGATIVES = 500  # the sample from which a further seed must be far
_LEAST_WIDTH = 1e-6  # so that a side on which all the chosen instances agree still holds them


@with_constructor
class APR(BagClassifier):
    """Find a small box that holds an instance of every positive bag, and none of a negative one.

    Dietterich, Lathrop and Lozano-Pérez, "Solving the multiple instance problem with axis-parallel
    rectangles", Artificial Intelligence 1997. It alternates two steps until the features settle:
    grow the tightest box from a seed, greedily with backfitting, and keep the few features that
    shut out the negative instances. Then it expands each side by a kernel density estimate. Here
    the features are scaled, and an instance scores by how deep inside the box it lies. As the box
    must reach every positive bag, one wrong label can spoil it.

    Parameters
    ----------
    margin : float
        A feature shuts out an instance that lies this many standard deviations outside the box, or
        further outside on it than on any other. The paper has 1 Å, about one deviation on Musk.
    tau : float
        Sets the density's kernel: centred in the box, it would have this much of its mass inside.
    epsilon : float
        The mass of the density that is left outside the expanded box, on each feature.
    n_seeds : int
        The first seed is the paper's, and leads to the background if all bags share one. The others
        are far from the negative instances. The box with the fewest training errors is kept.
    max_positives : int
        With more positive bags than this, the box is grown on a sample of them.
    random_state : int
        Seeds the sampling.
    scale : "each" or "shared"
        "each" standardises each feature. "shared" divides all by one deviation, the root of their
        mean variance, and so keeps their relative sizes, as the paper does. It suits features that
        have one unit.
    """

    _takes_weights = False

    margin: NonNegative = 1.0
    tau: Probability = 0.999
    epsilon: Probability = 0.01
    n_seeds: Count = 4
    max_positives: Count = 200
    random_state: Seed = 0
    scale: Literal["each", "shared"] = "each"

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.scaler_ = Standardiser(bags.instances)
        if self.scale == "shared":
            self.scaler_.deviations[:] = np.sqrt(np.mean(self.scaler_.deviations**2))
        scaled = self.scaler_.bags(bags)
        positives = scaled[y == 1][even_sample(y[y == 1], self.max_positives, self.random_state)]
        negatives = scaled[y == 0]
        far = _far_rows(positives, thinned(negatives, _NEGATIVES, self.random_state))
        boxes = [self._box(positives, negatives, seed) for seed in [None, *far][: self.n_seeds]]

        def errors(box: Box) -> int:
            return np.sum((bags.pool(np.maximum, _depths(scaled.instances, box)) > 0) != y)

        self.box_ = min(boxes, key=errors)

    def _box(self, positives: Bags, negatives: Bags, seed: int | None) -> Box:
        columns = np.arange(positives.n_features)
        while True:
            rows = positives.instances.take(columns, axis=1)
            held = _grow(positives, rows, _minimax_row(positives, rows) if seed is None else seed)
            bounds = held.min(axis=0), held.max(axis=0)
            kept = _discriminating(_outside(negatives.instances[:, columns], *bounds), self.margin)
            if len(kept) in (0, len(columns)):
                break
            columns = columns[kept]
        inside = rows[_outside(rows, *bounds).max(axis=1) <= 0].T
        lows = np.array([self._lower_bound(values) for values in inside])
        return columns, lows, np.array([-self._lower_bound(-values) for values in inside])

    def _lower_bound(self, values: Floats) -> float:
        """Where the values' estimated density has ε/2 of its mass below."""
        deviation = max(np.ptp(values), _LEAST_WIDTH) / 2 / ndtri((1 + self.tau) / 2)

        def excess(bound: float) -> float:
            return ndtr((bound - values) / deviation).mean() - self.epsilon / 2

        return brentq(excess, values.min() - 40 * deviation, values.max() + deviation)

    def _instance_scores(self, bags: Bags) -> Floats:
        return _depths(self.scaler_.rows(bags.instances), self.box_)

    def _scores(self, bags: Bags) -> Floats:
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _scores_without_each(self, bag: Bags) -> Floats:
        return without_each_max(self._instance_scores(bag))


def _outside(rows: Floats, lows: Floats, highs: Floats) -> Floats:
    """How far each value lies outside its bounds; below 0 inside them."""
    return np.maximum(lows - rows, rows - highs)


def _depths(rows: Floats, box: Box) -> Floats:
    columns, lows, highs = box
    return -_outside(rows[:, columns], lows, highs).max(axis=1)


def _far_rows(positives: Bags, negatives: Bags) -> Ints:
    """Each bag's instance that is furthest from any negative one, the furthest first."""
    blocks = distance_blocks(positives.instances, negatives.instances)
    distances = np.concatenate([block.min(axis=1) for block in blocks])
    rows = witnesses(positives, distances)
    return rows[np.argsort(-distances[rows], kind="stable")]


def _minimax_row(bags: Bags, rows: Floats) -> int:
    """The instance nearest to the minimax box, whose bounds any box that holds all bags reaches."""
    lows, highs = bags.pool(np.maximum, rows).min(axis=0), bags.pool(np.minimum, rows).max(axis=0)
    return int(_outside(rows, lows, highs).clip(min=0).sum(axis=1).argmin())


def _discriminating(outside: Floats, margin: float) -> Ints:
    """Few features that together shut out every negative instance that the box does."""
    furthest = outside == outside.max(axis=1, keepdims=True)
    shuts_out = (outside > margin) | (furthest & (outside > 0))
    kept = []
    while shuts_out.any():
        kept.append(shuts_out.sum(axis=0).argmax())
        shuts_out = shuts_out[~shuts_out[:, kept[-1]]]
    return np.sort(np.array(kept, dtype=np.intp))


def _grow(bags: Bags, rows: Floats, seed: int) -> Floats:
    """One row of each bag, for a box with a small sum of sides."""
    owners, chosen = bags.spread(np.arange(len(bags))), np.full(len(bags), seed)
    is_open, scratch = owners != owners[seed], np.empty((len(bags) + 1, 2, rows.shape[1]))
    for count in range(1, len(bags)):
        held = rows[chosen[:count]]
        bounds = np.array([held.min(axis=0), held.max(axis=0)])
        chosen[count] = _cheapest(rows, np.flatnonzero(is_open), bounds)
        is_open &= owners != owners[chosen[count]]
        _backfit(rows, bags.offsets, owners, np.arange(len(rows)), chosen[: count + 1], scratch)
    return rows[chosen]


@kernel
def _backfit(
    rows: Floats, offsets: Ints, owners: Ints, numbers: Ints, chosen: Ints, bounds: Floats
) -> None:
    """Revisit each choice in turn, for the row of the same bag that adds least to the others."""
    earlier = bounds[len(chosen)]
    earlier[0], earlier[1] = np.inf, -np.inf
    for place in range(len(chosen) - 1, 0, -1):  # bounds[i] are those of chosen[i:]
        _join(bounds[place + 1], rows[chosen[place]], rows[chosen[place]], bounds[place])
    for place in range(len(chosen)):
        _join(bounds[place + 1], earlier[0], earlier[1], bounds[0])
        bag = owners[chosen[place]]
        chosen[place] = _cheapest(rows, numbers[offsets[bag] : offsets[bag + 1]], bounds[0])
        _join(earlier, rows[chosen[place]], rows[chosen[place]], earlier)


@subroutine
def _join(bounds: Floats, lows: Floats, highs: Floats, out: Floats) -> None:
    for j in range(len(lows)):
        out[0, j], out[1, j] = min(bounds[0, j], lows[j]), max(bounds[1, j], highs[j])


@kernel
def _cheapest(rows: Floats, candidates: Ints, bounds: Floats) -> int:
    """The candidate that adds least to the box's sides."""
    best, least = candidates[0], np.inf
    for row in candidates:
        growth = 0.0
        for j in range(rows.shape[1]):
            growth += max(bounds[0, j] - rows[row, j], rows[row, j] - bounds[1, j], 0.0)
            if growth >= least:
                break
        if growth < least:
            best, least = row, growth
    return best
