"""The embedding of the two-level classifier (TLC): a bag's instance counts in a tree's nodes."""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.core.errors import DataError
from miltool.core.tasks import CLASSIFICATION
from miltool.learners.c45.tree import C45
from miltool.learners.fitting import fit_learner
from miltool.numeric.pairwise import pool_rows

_BATCH_ROWS = 1024  # instances whose paths through the tree are held at a time


class RegionCounts(BagTransformer):
    """An embedding of a bag by how many of its instances reach each node of a decision tree.

    The tree is C4.5, grown on instances that have their bag's label and share its weight. It takes
    two classes, and has no parameters. `transform` gives shape (n_bags, n_nodes); the first column,
    for the root, is the bag's size.

    Attributes
    ----------
    tree_ : C45
        The fitted tree.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Weidmann, Frank and Pfahringer, "A two-level learning method for generalized multi-instance
    problems", ECML 2003.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> miltool.RegionCounts().fit_transform(bags, y)[:, 0]
    array([2., 3., 2., 2.])
    """

    _needs_classes = True  # `fit` requires y, and takes it as class labels

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Grow the tree. `bags.spread` repeats each bag's label for each of its instances."""
        if y.max() > 1:
            raise DataError("RegionCounts takes two classes; fit it on each against the rest.")
        row_weights = bags.instance_weights(weights)  # each bag's weight, shared by its instances
        self.tree_ = fit_learner(CLASSIFICATION, C45(), bags.instances, bags.spread(y), row_weights)

    def _transform(self, bags: Bags) -> Floats:
        batches = np.split(bags.instances, range(_BATCH_ROWS, bags.n_instances, _BATCH_ROWS))
        paths = (self.tree_.decision_path(rows).astype(float) for rows in batches)
        return pool_rows(bags, np.add, paths)  # sums the paths bag by bag

    def _leave_one_out_vectors(self, bag: Bags) -> Floats:
        """Return the bag's vector without each of its instances in turn."""
        return self._transform(bag) - self.tree_.decision_path(bag.instances)
