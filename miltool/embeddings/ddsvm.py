"""The embedding of the method DD-SVM: a bag's distances to the peaks of diverse density (DD).

A *concept* is a point with a scale for each feature. Its diverse density is high if every bag of
one class, and no bag of the other, has an instance near it.

`DiverseDensity.maximise` returns a peak as a pair: its loss, which is the negative log of its
diverse density, and its concept.
"""

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.instance_scores import leave_one_out_max
from miltool.core.contract.transformer import BagTransformer
from miltool.core.errors import DataError
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.embeddings.concepts import DiverseDensity, concept_distances
from miltool.numeric.scaling import distance_scaler

_DUPLICATE_DISTANCE = 0.05  # relative to a concept's length; Chen and Wang's β


@init_from_fields
class ConceptEmbedding(BagTransformer):
    """An embedding of a bag by the distance from each learnt concept to its nearest instance.

    The concepts are peaks of diverse density, for either of two classes; each is a point with a
    scale for each feature. `transform` gives shape (n_bags, n_concepts).

    Parameters
    ----------
    n_starts : int, default=10
        The number of searches for a peak, for each class.
    max_iter : int, default=30
        The most steps of one search.
    random_state : int, default=0
        The seed of the sample of instances to start from.

    Attributes
    ----------
    concepts_ : ndarray of shape (n_concepts, 2 * n_columns)
        Each concept's point, and then its scales, for the n_columns that `scaler_` returns.
    scaler_ : object
        The scaler of the features.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Chen and Wang, "Image categorization by learning and reasoning with regions", JMLR 2004.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0, 0], [1, 0]], [[0, 1], [1, 1], [0, 0]], [[0, 1], [8, 9]], [[9, 8], [1, 0]]]
    >>> y = [0, 0, 1, 1]
    >>> embedding = miltool.ConceptEmbedding(n_starts=1).fit(bags, y)
    >>> embedding.transform(bags).shape  # one concept for each class
    (4, 2)
    """

    _needs_classes = True  # `fit` requires y, and `_fit` gets it as class codes
    _revision = 2  # raised when the predictions change, so that stored results are not reused

    n_starts: PositiveInt = 10
    max_iter: PositiveInt = 30
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        if y.max() > 1:
            raise DataError("ConceptEmbedding takes two classes; fit it on each against the rest.")
        self.scaler_ = distance_scaler(bags.instances)  # a standardiser that suits sparse data too
        bags = self.scaler_.transform_bags(bags)
        densities = (DiverseDensity(bags, labels, weights) for labels in (y, 1 - y))
        self.concepts_ = np.vstack([self._find_concepts(density) for density in densities])

    def _find_concepts(self, density: DiverseDensity) -> list[Floats]:
        """Return the concepts of the distinct peaks in the lower half of the range of losses."""
        starts = density.starting_concepts(self.n_starts, self.random_state)
        peaks = [density.maximise(start, self.max_iter) for start in starts]
        peaks.sort(key=lambda peak: peak[0])
        threshold = (peaks[0][0] + peaks[-1][0]) / 2
        kept: list[Floats] = []
        for loss, concept in peaks:
            if loss <= threshold and not any(_is_duplicate(better, concept) for better in kept):
                kept.append(concept)
        return kept

    def _transform(self, bags: Bags) -> Floats:
        return bags.pool(np.minimum, self._distances(bags))  # the minimum within each bag

    def _leave_one_out_vectors(self, bag: Bags) -> Floats:
        """Return the bag's vector without each of its instances in turn."""
        return -leave_one_out_max(-self._distances(bag))

    def _distances(self, bags: Bags) -> Floats:
        """Return each instance's distance to each concept, of shape (n_instances, n_concepts).

        `concept_distances` gives squared distances, with each feature weighted by its scale.
        """
        rows = self.scaler_.transform(bags.instances)
        return np.sqrt(np.column_stack([concept_distances(rows, c) for c in self.concepts_]))


def _is_duplicate(better: Floats, other: Floats) -> bool:
    """Return whether two concepts nearly coincide, once each point is multiplied by its scales."""
    points, scales = np.reshape([better, other], (2, 2, -1)).swapaxes(0, 1)
    first, second = points * np.abs(scales)
    return bool(np.linalg.norm(first - second) <= _DUPLICATE_DISTANCE * np.linalg.norm(first))
