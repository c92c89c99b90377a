"""Describes a bag by how many of its instances reach each node of a tree."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.core.errors import DataError
from miltool.core.tasks import CLASSIFICATION
from miltool.learners.c45.tree import C45
from miltool.learners.interface import fit_learner
from miltool.numeric.pairwise import pool_rows

_BATCH = 1024


class RegionCounts(BagTransformer):
    """How many of a bag's instances reach each node of a tree.

    Weidmann, Frank and Pfahringer, "A two-level learning method for generalized multi-instance
    problems", ECML 2003. The tree is C4.5, grown on instances that have their bag's label and share
    its weight. `transform` gives shape (n_bags, n_nodes); the first column is the bag's size.
    """

    _needs_classes = True

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        if y.max() > 1:
            raise DataError("RegionCounts takes two classes; fit it on each against the rest.")
        shares = bags.instance_weights(weights)
        self.tree_ = fit_learner(CLASSIFICATION, C45(), bags.instances, bags.spread(y), shares)

    def _transform(self, bags: Bags) -> Floats:
        batches = np.split(bags.instances, range(_BATCH, bags.n_instances, _BATCH))
        paths = (self.tree_.decision_path(rows).astype(float) for rows in batches)
        return pool_rows(bags, np.add, paths)

    def _without_each(self, bag: Bags) -> Floats:
        return self._transform(bag) - self.tree_.decision_path(bag.instances)
