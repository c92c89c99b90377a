"""DD-SVM, an SVM on each bag's distances to several concepts.

A concept is a point with a scale for each feature. Every bag of one class should have an instance
near it, and no bag of the other class. The *diverse density* measures how well a point does so, and
the concepts are its local maxima. `ConceptEmbedding` finds the concepts and computes the distances.
`init_from_fields` writes an `__init__` from the annotated fields.
"""

from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import removal_scores
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.embeddings.ddsvm import ConceptEmbedding
from miltool.learners.fitting import Learner
from miltool.methods.embedded.base import EmbeddingClassifier


@init_from_fields
class DDSVM(EmbeddingClassifier):
    """DD-SVM: a classifier of each bag's distances to many local maxima of the diverse density.

    This is the method of Chen and Wang [1]_. The maxima, or concepts, are sought for each class in
    turn, and weak and repeated ones are dropped. The search is that of `DD`: the noisy-or model
    from a few starting points, where the paper counts only a bag's nearest instance and starts from
    every instance.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of vectors of shape (n_bags, n_concepts). None means `SVC(kernel="rbf",
        C=1.0, gamma="scale")`.
    n_starts : int, default=10
        The number of local searches for each class.
    max_iter : int, default=30
        The maximum number of L-BFGS iterations in one search.
    random_state : int, default=0
        The seed for sampling the instances that are ranked as starting points.

    Attributes
    ----------
    embedding_ : ConceptEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    per_class_ : sequence of DDSVM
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
    .. [1] Chen and Wang, "Image categorization by learning and reasoning with regions", JMLR 2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.DDSVM(n_starts=3).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _embedding_class = ConceptEmbedding  # the base constructs it from the parameters below
    _revision = 2  # increased when predictions change, so that stored results are redone

    estimator: Learner | None = None
    n_starts: PositiveInt = 10
    max_iter: PositiveInt = 30
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        """Return the classifier for `estimator=None`."""
        return SVC()

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return, for each instance, how far its bag's score falls when the instance is removed.

        The usual rule, scoring an instance as a bag of its own, would mislead here: a lone instance
        is far from most concepts, unlike a whole bag. `_scores` gives the raw scores of bags,
        `_leave_one_out_scores` those of one bag without each instance in turn, and
        `calibrate_scores` turns either into the scores that the user sees.
        """
        return removal_scores(self._scores, self._leave_one_out_scores, self.calibrate_scores, bags)
