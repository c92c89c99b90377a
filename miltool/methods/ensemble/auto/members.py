"""The models that `auto`, the default method, blends. They are called the ensemble's members.

`RidgeMember` and `ForestMember` see each bag as one vector. An `InstanceMember` scores single
instances, learning from the bags' labels alone, and reads the bags in chunks so that large data
need not fit in memory. `InstanceForest` is one, and the others are in `witness_search.py`. With
more than two classes, y is one-hot, and every score has an axis for the classes.

The *inner folds* split the training bags, and the blend is fitted on out-of-fold scores. The
*prototypes* are the reference bags with which every bag is compared. `bags.pool` reduces the
instances' values to one for each bag, and `bags.spread` repeats a bag's value for its instances.
`bags.chunks(n)` yields runs of whole bags with about n instances, and `bags.rows` fetches instances
by index.
"""

from math import isqrt
from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.learners.extra_trees import fit_extra_trees

POOLINGS = ("mean", "soft maximum", "maximum")
_CHUNK_INSTANCES = 2500
_SOFT_MAXIMUM_SHARPNESS = 2.5


class RidgeMember:
    """A fitted ridge regression on one kernel or dissimilarity between bags and prototypes.

    `fit_ridges` in `ridges.py` makes it.

    Attributes
    ----------
    coefficients : ndarray of shape (n_coordinates,) or (n_coordinates, n_classes)
        The coefficient of each coordinate; see `scores`.
    intercept : float or ndarray of shape (n_classes,)
        The constant in a score.
    """

    def __init__(self, coefficients: Floats, intercept: Any) -> None:
        self.coefficients, self.intercept = coefficients, intercept

    def scores(self, X: Floats, basis: Floats) -> Floats:
        """Return the bags' scores, given their kernel values or dissimilarities X.

        X has shape (n_bags, n_prototypes). `basis`, of shape (n_prototypes, n_coordinates), turns
        X into the coordinates that the regression was fitted on.
        """
        return X @ (basis @ self.coefficients) + self.intercept


class ForestMember:
    """Extra trees on the bags' summaries: `forests` has one forest for each inner fold.

    Each forest is grown without its fold's bags, so the same trees give the out-of-fold scores and,
    averaged, the scores of new bags. In `summaries`, each bag has a single instance: the minimum,
    mean and maximum of every feature.
    """

    def fit(self, summaries: Bags, y: Floats, weights: Floats, fold_ids: Ints, seed: int) -> Floats:
        """Grow the forests, given each bag's fold; return out-of-fold scores in the shape of y."""
        X, max_features = summaries.instances, isqrt(summaries.n_features)
        out_of_fold = np.empty(y.shape)
        self.forests = []
        for fold in np.unique(fold_ids).tolist():
            train = fold_ids != fold
            forest = fit_extra_trees(X[train], y[train], weights[train], seed + fold, max_features)
            out_of_fold[~train] = forest.predict(X[~train])
            self.forests.append(forest)
        return out_of_fold

    def scores(self, summaries: Bags) -> Floats:
        """Return the mean of the forests' predictions for each bag."""
        return np.mean([forest.predict(summaries.instances) for forest in self.forests], axis=0)


class InstanceMember:
    """The base of a member that has one model of instances for each inner fold.

    Each model is fitted without its fold's bags. So the same models give the out-of-fold scores
    and, averaged, the scores of new bags. A bag gets one score for each of the `POOLINGS`.

    A subclass implements `_fit` and `_fold_scores`, and may override `_fit_transformation` and
    `_transform`. With more than two classes y is one-hot, and all scores have the classes as an
    extra second axis.
    """

    def fit(self, bags: Bags, y: Floats, weights: Floats, fold_ids: Ints, seed: int) -> Floats:
        """Fit, given each bag's fold; return the out-of-fold scores, of shape (n_bags, 3)."""
        train_masks = fold_ids != np.unique(fold_ids)[:, None]
        self._fit_transformation(bags, seed)
        transformed = self._transform_for_fit(bags)
        self._fit(transformed, y, weights, train_masks, seed)
        out_of_fold = np.empty((*y.shape, len(POOLINGS)))
        for fold, test in enumerate(~train_masks):
            chunks, this_fold = transformed[test].chunks(_CHUNK_INSTANCES), slice(fold, fold + 1)
            out_of_fold[test] = np.vstack([self._pool(chunk, this_fold) for chunk in chunks])
        return out_of_fold

    def scores(self, bags: Bags) -> Floats:
        """Return the scores of new bags, of shape (n_bags, 3)."""
        chunks = map(self._transform, bags.chunks(_CHUNK_INSTANCES))
        return np.vstack([self._pool(chunk, slice(None)) for chunk in chunks])

    def instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's mean score under the folds' models, of shape (n_instances,)."""
        chunks = map(self._transform, bags.chunks(_CHUNK_INSTANCES))
        scores = [self._fold_scores(chunk.instances, slice(None)).mean(-1) for chunk in chunks]
        return np.concatenate(scores)

    def _pool(self, bags: Bags, folds: slice) -> Floats:
        """Return the three scores of transformed bags, averaged over the models of these folds.

        Each model's instance scores are pooled first, and the models are averaged afterwards. In
        the other order, new bags would get lower maxima than the out-of-fold bags do.
        """
        scores = self._fold_scores(bags.instances, folds)
        maximum = bags.pool(np.maximum, scores)
        mean_exp = bags.mean(np.exp(_SOFT_MAXIMUM_SHARPNESS * (scores - bags.spread(maximum))))
        soft_maximum = maximum + np.log(mean_exp) / _SOFT_MAXIMUM_SHARPNESS
        return np.stack([bags.mean(scores), soft_maximum, maximum], axis=-1).mean(axis=-2)

    def _fit_transformation(self, bags: Bags, seed: int) -> None:
        """Learn, without labels, whatever `_transform` needs."""

    def _transform(self, bags: Bags) -> Bags:
        """Return the bags in the features that `_fit` and `_fold_scores` work on."""
        return bags

    def _transform_for_fit(self, bags: Bags) -> Bags:
        """Return all the training bags transformed, which a subclass may do less precisely."""
        return self._transform(bags)

    def _fit(self, bags: Bags, y: Floats, weights: Floats, train_masks: Ints, seed: int) -> None:
        """Fit a model on each row of `train_masks`, a boolean array of shape (n_folds, n_bags)."""
        raise NotImplementedError

    def _fold_scores(self, X: Floats, folds: slice) -> Floats:
        """Score the instances X by these folds' models, in shape (n_rows, n_folds).

        The scores must have a standard deviation near 1.
        """
        raise NotImplementedError


class InstanceForest(InstanceMember):
    """Extra trees on a sample of the instances, each with its bag's label.

    Attributes
    ----------
    is_noisy : bool
        Whether a bag's label says little about one instance, so that the trees need more smoothing.
        That holds for a class or an event, and less so for a numeric target.
    forests : list
        The forest of each fold.
    unit : float
        What the forests' predictions are divided by: half the standard deviation of y.
    """

    def __init__(self, is_noisy: bool) -> None:
        self.is_noisy = is_noisy

    def _fit(self, bags: Bags, y: Floats, weights: Floats, train_masks: Ints, seed: int) -> None:
        """Grow each fold's forest on a weighted sample of its training bags' instances.

        The sample's size is limited to 5 times the number of bags, clipped to between 1,000 and
        10,000. A one-hot y is taken to have the standard deviation of a balanced column, 0.5.
        """
        rng, bag_index = np.random.default_rng(seed), bags.spread(np.arange(len(bags)))
        instance_weight = bags.instance_weights(weights)  # a bag's instances share its weight
        max_rows, sqrt_features = np.clip(5 * len(bags), 1000, 10_000), isqrt(bags.n_features)
        max_features, min_leaf = (sqrt_features, 3) if self.is_noisy else (6 * sqrt_features, 1)
        y_std = float(np.sqrt(np.cov(y, aweights=weights, ddof=0))) if y.ndim == 1 else 0.5
        self.unit = y_std / 2 or 1.0
        self.forests = []
        for fold, train in enumerate(train_masks):
            rows, row_weight = _priority_sample(instance_weight * train[bag_index], max_rows, rng)
            X, y_rows = bags.rows(rows), y[bag_index[rows]]
            forest = fit_extra_trees(X, y_rows, row_weight, seed + fold, max_features, min_leaf)
            self.forests.append(forest)

    def _fold_scores(self, X: Floats, folds: slice) -> Floats:
        """Return the scaled predictions of these folds' forests for the instances X."""
        return np.stack([forest.predict(X) for forest in self.forests[folds]], -1) / self.unit


def _priority_sample(weights: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return at most `size` indices, with weights adjusted to represent all the items.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """
    priorities = weights / (1 - rng.random(len(weights)))
    threshold = np.sort(priorities)[-size - 1] if len(weights) > size else 0
    drawn = np.flatnonzero(priorities > threshold)
    return drawn, np.maximum(weights[drawn], threshold)
