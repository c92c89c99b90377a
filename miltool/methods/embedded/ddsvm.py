"""DD-SVM: an SVM on the distances to the peaks of diverse density."""

from sklearn.svm import SVC

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import by_removal
from miltool.core.params import Count, Seed, with_constructor
from miltool.embeddings.ddsvm import ConceptEmbedding
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import EmbeddingClassifier


@other_parameters_as_in(ConceptEmbedding)
@with_constructor
class DDSVM(EmbeddingClassifier):
    """Describe a bag by its distances to many peaks of diverse density, and classify that vector.

    Chen and Wang, "Image categorization by learning and reasoning with regions", JMLR 2004. Peaks
    are sought for each class in turn, and weak and repeated ones dropped. The search is that of
    `dd`: the noisy-or model from a few starts, where the paper counts only a bag's nearest
    instance and starts from every instance.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on shape (n_bags, n_peaks). By default an SVM with a Gaussian kernel.
    """

    _kind = ConceptEmbedding
    _revision = 2

    estimator: Learner | None = None
    n_starts: Count = 10
    max_iter: Count = 30
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return SVC()

    def _instance_scores(self, bags: Bags) -> Floats:
        """By removal, since a lone instance is farther from the peaks than any training bag."""
        return by_removal(self._scores, self._scores_without_each, self._calibrated, bags)
