"""The witness searches: the models in `auto` for a label that depends on a few instances.

`auto` is the default method, an ensemble. A witness is an instance that makes its bag positive, or
its target high. A search looks for a direction in feature space along which witnesses score high.
The base class, `InstanceMember`, fits one model for each inner fold, and pools the instances'
scores into three for each bag. `train_masks` always has shape (n_folds, n_bags), and marks each
fold's training bags.

The base class calls these hooks. `_fit_transformation` and `_transform` learn and apply a
preprocessing of the bags. `_fit` fits all the folds' models; with more than two classes, its y is
one-hot. `_fold_scores` scores instances by the models of a slice of the folds, and `_pool` turns
such scores into the three of each bag.

`bags.sample()` gives all the instances or, if the bags are large, an evenly spaced sample.
`bags.map_by_size(f)` applies f to stacks of equally large bags, and returns a row for each bag.
`bags.spread` repeats each bag's value for its instances, and `bags.mean` and `bags.pool` reduce the
instances' values to one for each bag.
"""

from functools import partial

import numpy as np
from scipy.special import expit, softmax

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.scores import normalise_rows
from miltool.embeddings.similarities import scale_and_clip
from miltool.methods.ensemble.auto.blending import one_vs_rest
from miltool.methods.ensemble.auto.members import InstanceMember
from miltool.numeric.kernel_map import KernelMap, nystroem_projection
from miltool.numeric.microaggregation import MIN_GROUPS_AVERAGED, group_or_bag_ids, microaggregate
from miltool.numeric.prototypes import is_crowded
from miltool.numeric.scaling import Standardiser, shared_distance_scaler

N_LANDMARKS = 200  # the maximum number of points in the Nyström approximation
_SHARPNESS_BY_ROUND = (1, 1.5, 2, 2)  # the inverse temperature of the softmax over a bag
_MIN_PENALTY = 0.03  # the least ridge penalty, as a fraction of the total variance
_MAX_JOINT_CELLS = 2**19  # if n_bags × n_features reaches this, folds are searched one at a time
_MAX_BACKGROUND = 1000  # the most ordinary instances that witnesses are contrasted with
# An instance counts as a witness by a sigmoid of its score, where a typical witness has 1.
_WITNESS_CUTOFF, _WITNESS_CUTOFF_WIDTH = 0.6, 0.1


class WitnessSearch(InstanceMember):
    """A linear score of instances, for a label that depends on a few of them.

    Ridge regression on the bags' means gives a first direction. Each round then averages every bag
    again, with more weight on the instances that score highest, and refits. For bags too large to
    load, a round is one pass for all folds at once, and copies no bag.

    Attributes
    ----------
    directions : ndarray of shape (n_features, n_folds)
        The coefficients of each fold's model.
    centres : ndarray of shape (n_folds,)
        The mean instance's projection on each direction, which is subtracted from the scores.
    """

    def _fit(self, bags: Bags, y: Floats, weights: Floats, train_masks: Ints, seed: int) -> None:
        """Search for a direction in each fold and, with over two classes, for each class."""
        sample = bags.sample()
        scales = self._feature_scales(sample)
        means = bags.map_by_size(lambda stacked_bags: stacked_bags.mean(axis=1)) / scales
        search = partial(_search_directions, bags, sample, scales, means, _ridge_penalty(means))
        # The means of many small bags, for all folds at once, would outweigh the bags in memory.
        all_at_once = bags.is_large or means.size < _MAX_JOINT_CELLS  # large: too large to load
        batches, directions = [train_masks] if all_at_once else train_masks[:, None], []
        for y_binary, binary_weight in one_vs_rest(y, weights):
            directions += [search(masks, y_binary, binary_weight) for masks in batches]
        self.directions = np.hstack(directions).reshape(len(scales), *y.shape[1:], len(train_masks))
        self.centres = np.tensordot(sample.mean(axis=0, dtype=float), self.directions, 1)

    def _feature_scales(self, sample: Floats) -> Floats:
        """Return what to divide each feature by: its standard deviation, or inf if constant."""
        scaler, scales = Standardiser(sample), np.full(sample.shape[1], np.inf)
        scales[scaler.columns] = scaler.deviations  # `columns` are those that vary
        return scales

    def _fold_scores(self, X: Floats, folds: slice) -> Floats:
        """Return the centred projections of the instances X on these folds' directions."""
        return np.tensordot(X, self.directions[..., folds], 1) - self.centres[..., folds]


class ScaledWitnessSearch(WitnessSearch):
    """The witness search on a copy of the bags, scaled and clipped as they are for distances."""

    def _fit_transformation(self, bags: Bags, seed: int) -> None:
        self.scaler = shared_distance_scaler(bags)

    def _transform(self, bags: Bags) -> Bags:
        """Return the bags with scaled features, and extreme values clipped."""
        return bags.with_instances(scale_and_clip(self.scaler, bags.instances))

    def _feature_scales(self, sample: Floats) -> Floats:
        """Return ones, since `_transform` has scaled the features."""
        return np.ones(sample.shape[1])


class KernelWitnessSearch(ScaledWitnessSearch):
    """The witness search in the feature space of a Gaussian kernel, by Nyström's approximation.

    Each landmark is the mean of a few similar instances from different bags or groups, so that the
    model holds no training instance.
    """

    def _fit_transformation(self, bags: Bags, seed: int) -> None:
        """Fit the scaler, choose the landmarks, and compute the Nyström projection.

        `microaggregate` returns the landmarks, and each row's landmark. It aims to average
        `MIN_GROUPS_AVERAGED` groups of bags, such as patients, in each. `bags.rows` picks instances
        by index.
        """
        super()._fit_transformation(bags, seed)
        max_rows = MIN_GROUPS_AVERAGED * N_LANDMARKS
        rows = np.random.default_rng(seed).permutation(bags.n_instances)[:max_rows]
        X = scale_and_clip(self.scaler, bags.rows(rows))
        landmarks, _ = microaggregate(X, bags.spread(group_or_bag_ids(bags))[rows])
        self.kernel = KernelMap("rbf", 1 / (X.var(axis=0).sum() or 1), landmarks)
        self.projection = nystroem_projection(self.kernel.matrix(landmarks))

    def _transform(self, bags: Bags, dtype: type = np.float64) -> Bags:
        """Return the bags with each instance as its coordinates in the kernel's feature space.

        `weighted_sum` multiplies the instances' kernel with the landmarks by the `projection`.
        """
        scaled = super()._transform(bags).instances
        return bags.with_instances(self.kernel.weighted_sum(scaled, self.projection, dtype))

    def _transform_for_fit(self, bags: Bags) -> Bags:
        """Return the coordinates of the training bags, in single precision if they are crowded."""
        return self._transform(bags, np.float32 if is_crowded(bags) else np.float64)


class WitnessCount(WitnessSearch):
    """A count of the instances that resemble the witnesses of an already fitted `search`.

    Noisy labels, such as survival times, give the search only a rough direction. Fisher's
    discriminant between the top instances of the bags with a high y and ordinary instances gives a
    sharp one. In place of the usual poolings, a bag's three scores are the fraction of its
    instances that are witnesses, their number, and its highest instance score.

    Attributes
    ----------
    heights : ndarray of shape (n_folds,)
        The score of the mean witness under each fold's model. An ordinary instance scores 0.
        Scores are divided by it, so it is kept above 0.
    """

    def __init__(self, search: WitnessSearch) -> None:
        self.search = search

    def _transform(self, bags: Bags) -> Bags:
        return self.search._transform(bags)

    def _fit(self, bags: Bags, y: Floats, weights: Floats, train_masks: Ints, seed: int) -> None:
        """Sharpen the search's directions by two rounds of Fisher's discriminant."""
        sample = bags.sample()
        scales, centre = self.search._feature_scales(sample), sample.mean(axis=0)
        background = (sample[:: 1 + len(sample) // _MAX_BACKGROUND] - centre) / scales
        gram = _penalised_gram(background, _ridge_penalty(background))
        # For each fold, each bag's weight in the mean witness: 0 unless its y is above average.
        bag_weights = normalise_rows(train_masks * weights * (y > np.average(y, weights=weights)))
        self.directions = self.search.directions
        for sharpness in _SHARPNESS_BY_ROUND[-2:]:
            means = bags.map_by_size(partial(_softmax_means, sharpness * self.directions))
            mean_witness = np.einsum("fb,bfd->fd", bag_weights, means) - centre  # one for each fold
            directions = _fisher_directions(background, gram, mean_witness / scales)
            self.directions = _scale_to_unit_std(directions / scales[:, None], sample)
        self.centres = centre @ self.directions
        self.heights = np.maximum(np.sum(mean_witness * self.directions.T, axis=1), 1e-6)

    def _pool(self, bags: Bags, folds: slice) -> Floats:
        """Return each bag's fraction of witnesses, their number, and its highest score."""
        scores = self._fold_scores(bags.instances, folds)
        past_cutoff = scores / self.heights[folds] - _WITNESS_CUTOFF
        fraction = bags.mean(expit(past_cutoff / _WITNESS_CUTOFF_WIDTH))
        count, maximum = fraction * bags.sizes[:, None], bags.pool(np.maximum, scores)
        return np.mean([fraction, count, maximum], axis=2).T  # averaged over the folds


def _search_directions(
    bags: Bags,
    sample: Floats,
    scales: Floats,
    bag_means: Floats,
    penalty: float,
    train_masks: Ints,
    y: Floats,
    weights: Floats,
) -> Floats:
    """Run the search on the training bags of each fold.

    Parameters
    ----------
    bags : Bags
        All the bags.
    sample : ndarray of shape (n_sampled_instances, n_features)
        Instances on which the scores are to have a standard deviation of 1.
    scales : ndarray of shape (n_features,)
        What each feature is divided by for the ridge regression.
    bag_means : ndarray of shape (n_bags, n_features)
        The mean of each bag, already divided by `scales`.
    penalty : float
        The ridge penalty, as a fraction of the total variance.
    train_masks : ndarray of bool, of shape (n_folds, n_bags)
        The training bags of each fold.
    y, weights : ndarray of shape (n_bags,)
        The targets, or labels of 0 and 1, and the sample weights.

    Returns
    -------
    directions : ndarray of shape (n_features, n_folds)
        Each fold's coefficients, which apply to the unscaled features.
    """

    def fit_directions(X: Floats) -> Floats:
        """Regress y on each fold's vectors of the bags; X is (n_bags, n_folds, n_features)."""
        coefs = []
        for fold, train in enumerate(train_masks):
            coefs.append(_ridge(X[train, fold], y[train], weights[train], penalty))
        return _scale_to_unit_std((coefs / scales).T, sample)

    shape = (len(bags), len(train_masks), len(scales))
    directions = fit_directions(np.broadcast_to(bag_means[:, None], shape))
    for sharpness in _SHARPNESS_BY_ROUND:
        means = bags.map_by_size(partial(_softmax_means, sharpness * directions))
        directions = fit_directions(np.divide(means, scales, out=means))
    return directions


def _scale_to_unit_std(directions: Floats, sample: Floats) -> Floats:
    """Scale each column so that `sample` has a standard deviation of 1 along it, or else to 0."""
    stds = (directions.T.astype(sample.dtype) @ sample.T).std(axis=1, dtype=float)
    return directions / np.where(stds > 1e-12, stds, np.inf)  # less is rounding noise


def _fisher_directions(X: Floats, gram: Floats, means: Floats) -> Floats:
    """Return Fisher's discriminant from the centred rows X to each row of `means`, up to a factor.

    `gram` is the `_penalised_gram` of X. The result has shape (n_features, len(means)).
    """
    if len(gram) < X.shape[1]:  # it is the Gram matrix of the rows, so use Woodbury's identity
        return means.T - X.T @ np.linalg.solve(gram, X @ means.T)
    return np.asarray(np.linalg.solve(gram, means.T))


def _softmax_means(directions: Floats, bags: Floats) -> Floats:
    """Return each bag's mean instance, weighted by the softmax of its scores on each direction.

    `directions` has shape (n_features, n_directions), and `bags` stacks bags of one size in shape
    (n_bags, size, n_features). The result has shape (n_bags, n_directions, n_features).
    """
    scores = bags.reshape(-1, len(directions)) @ directions.astype(bags.dtype)
    scores = np.ascontiguousarray(scores.reshape(*bags.shape[:2], -1).transpose(0, 2, 1))
    return softmax(scores, axis=2) @ bags


def _ridge_penalty(X: Floats) -> float:
    """Return a penalty for regression on X, as a fraction of its total variance.

    It grows as the correlations between the features look more like chance, by the oracle
    approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).
    """
    (n_rows, n_features), gram = X.shape, _smaller_gram(X - X.mean(axis=0))
    sum_sq, trace_sq = np.sum(gram**2), np.trace(gram) ** 2
    inverse_shrinkage = (n_rows + 1) * (sum_sq - trace_sq / n_features) / (sum_sq + trace_sq or 1)
    shrinkage = 1 / max(inverse_shrinkage, 1.001)  # below 1, so that the penalty is finite
    return _MIN_PENALTY + shrinkage / (1 - shrinkage) / n_features


def _ridge(X: Floats, y: Floats, weights: Floats, penalty: float) -> Floats:
    """Return the coefficients of weighted ridge regression on centred data. X is overwritten."""
    sqrt_weights = np.sqrt(weights / weights.sum())
    X -= sqrt_weights**2 @ X
    X *= sqrt_weights[:, None]
    y_centred = sqrt_weights * (y - sqrt_weights**2 @ y)
    gram = _penalised_gram(X, penalty)
    if len(gram) < X.shape[1]:  # fewer rows than features, so solve the dual
        return X.T @ np.linalg.solve(gram, y_centred)
    return np.linalg.solve(gram, X.T @ y_centred)


def _penalised_gram(X: Floats, penalty: float) -> Floats:
    """Return the smaller Gram matrix of X, with `penalty` times its trace added to the diagonal.

    A tiny constant keeps the result invertible even if X is 0.
    """
    gram = _smaller_gram(X)
    return gram + np.eye(len(gram)) * (penalty * np.trace(gram) + 1e-12)


def _smaller_gram(X: Floats) -> Floats:
    """Return X·Xᵀ or Xᵀ·X, whichever is smaller."""
    return X @ X.T if X.shape[0] < X.shape[1] else X.T @ X
