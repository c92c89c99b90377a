"""TLC: two-level classification."""

from sklearn.ensemble import GradientBoostingClassifier

from miltool.embeddings.tlc import RegionCounts
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import EmbeddingClassifier


class TLC(EmbeddingClassifier):
    """Cut the instance space into regions with a tree, and classify each bag's counts in them.

    Weidmann, Frank and Pfahringer, "A two-level learning method for generalized multi-instance
    problems", ECML 2003. Every node of the tree is a region. Here the tree is a pruned C4.5, and
    there is no attribute selection.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on shape (n_bags, n_nodes). By default ten stumps, boosted on the logistic loss by
        scikit-learn's gradient boosting, which stands in for the paper's LogitBoost.
    """

    _kind = RegionCounts

    def __init__(self, estimator: Learner | None = None) -> None:
        self.estimator = estimator

    def _default_learner(self) -> Learner:
        return GradientBoostingClassifier(
            n_estimators=10, max_depth=1, learning_rate=1.0, random_state=0
        )
