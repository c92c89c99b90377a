"""Objects that are put into the models of earlier releases, so that those predict as they did.

These objects are created only when such a model is loaded, and can be saved with it again. Each is
an attribute of an estimator and not a subclass of its class, so it also works for an estimator of a
user's subclass.

`Auto` is miltool's default method. It combines models that score instances with models that compare
a bag to some training bags, the *prototypes*.
"""

from typing import Any

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.predictor import BagPredictor
from miltool.embeddings.similarities import SetSimilarities
from miltool.numeric.pairwise import self_kernel_norms


class SingletonScorer:
    """A stand-in for the models of instances, which the first release's `Auto` did not have.

    It scores each instance as a bag of its own, as `BagPredictor` does by default. `scores` gives
    no columns, so it adds nothing to the scores of bags.
    """

    def __init__(self, auto: Any) -> None:
        self.auto = auto

    def scores(self, bags: Bags) -> Floats:
        return np.empty((len(bags), 0))

    def instance_scores(self, bags: Bags) -> Floats:
        """Return shape (n_instances,) or, if there is an `Auto` for each class, a column each."""
        if self.auto.per_class_:
            return np.column_stack([model._instance_scores(bags) for model in self.auto.per_class_])
        return BagPredictor._instance_scores(self.auto, bags)


class InstanceSimilarities(SetSimilarities):
    """The kernels between bags in the first release's `Auto`.

    `_comparisons` gives the first three kernels of `SetSimilarities`, each of shape (n_bags,
    n_prototypes), with the set kernel normalised. The set kernel is the mean Gaussian kernel
    between two bags' instances, and a bag's *norm* is the root of its set kernel with itself,
    estimated if the bag has over `max_sample` instances. `masses` has each prototype's norm times
    its number of instances. The inherited `variance` is 1/γ of the Gaussian kernel between
    instances.
    """

    _n_dissimilarities = 0  # all the comparisons are kernels
    masses: Floats

    def _comparisons(self, bags: Bags) -> list[Floats]:
        set_kernel, matching_kernel, linear_kernel, *_ = super()._comparisons(bags)
        bag_norms = self_kernel_norms(bags, 1 / self.variance, max_sample=4000)
        prototype_norms = self.masses / self.prototypes.sizes
        return [set_kernel / np.outer(bag_norms, prototype_norms), matching_kernel, linear_kernel]


class UnitSumCliqueWeights:
    """What replaces the method `_clique_weights` on a `MiGraphEmbedding` of the second release.

    That method gives an instance less weight if it has many near neighbours in its bag. The old
    weights sum to 1, whereas the current ones make the bag's kernel with itself 1. A new fit gives
    the embedding another `scaler_`, and the current weights are then used.
    """

    def __init__(self, embedding: Any, scaler: Any) -> None:
        self.embedding, self.scaler = embedding, scaler

    def __call__(self, bag: Floats) -> Floats:
        weights = type(self.embedding)._clique_weights(self.embedding, bag)
        return weights / weights.sum() if self.embedding.scaler_ is self.scaler else weights
