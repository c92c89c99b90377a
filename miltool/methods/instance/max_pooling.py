"""The base of the classifiers that give a bag the score of its highest-scoring instance.

That is the standard assumption of multiple-instance learning: a bag is positive if at least one of
its instances is.
"""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import leave_one_out_max


class MaxPoolingClassifier(BagClassifier):
    """A binary classifier of bags for which a subclass writes `_fit` and `_instance_scores`.

    `_instance_scores(bags)` gives one array with a score for each instance, bag after bag.
    `bags.pool` reduces such an array within each bag.
    """

    def _scores(self, bags: Bags) -> Floats:
        """Return the highest instance score in each bag."""
        return bags.pool(np.maximum, self._instance_scores(bags))

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each of its instances left out in turn."""
        return leave_one_out_max(self._instance_scores(bag))
