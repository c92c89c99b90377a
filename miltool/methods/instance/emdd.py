"""EM-DD, a faster variant of the Diverse Density classifier in `dd.py`.

Both look for a *concept*, a point near which only positive bags have instances. It is stored as one
vector, together with a scale for each feature. An instance's score is minus its scaled squared
distance d to the point, and the instance *matches* the concept with the probability exp(−d).

The diverse density of a concept is the likelihood of the training labels under it. A
`DiverseDensity` holds the training bags, and its `loss` gives the negative log of that likelihood
and the gradient. Its `maximise` returns the loss and the concept at which a search stops, and
`positive` marks its positive bags. `DD` runs `_local_search` from each starting point, and keeps
the best concept.
"""

import numpy as np

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import leave_one_out_max
from miltool.core.params import with_defaults
from miltool.embeddings.concepts import DiverseDensity, match_log_odds
from miltool.methods.instance.dd import DD
from miltool.numeric.witnesses import witness_indices

_MAX_M_STEP_ITER = 10  # of L-BFGS, in one maximisation step


@with_defaults(max_iter=10)  # the parameters of `DD`, with this default changed
class EMDD(DD):
    """EM-DD: Diverse Density in which only each bag's nearest instance counts.

    This is the method of Zhang and Goldman [1]_. Each iteration picks the instance of each bag that
    is nearest to the concept (the E step) and optimises the concept on those alone (the M step),
    while the diverse density rises. The best concept is chosen on the training bags. Unlike in the
    paper, an M step takes at most ten L-BFGS iterations, the features are scaled, and the starting
    points are those of `DD`, not the instances of three random bags.

    Parameters
    ----------
    n_starts : int, default=10
        The number of local searches, each of which starts in a different positive bag.
    max_iter : int, default=10
        The maximum number of EM iterations in one search.
    random_state : int, default=0
        The seed for sampling the instances that are ranked as starting points.

    Attributes
    ----------
    concept_ : ndarray of shape (2 * n_varying_features,)
        The best point that was found, followed by the scale of each feature. Features that are
        constant in training are left out.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of EMDD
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
    .. [1] Zhang and Goldman, "EM-DD: an improved multiple-instance learning technique", NIPS 2001.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.EMDD(n_starts=2, max_iter=3).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    def _local_search(self, density: DiverseDensity, concept: Floats) -> tuple[float, Floats]:
        """Run EM from `concept`; return the negative log diverse density and the last concept."""
        nearest_density = _on_nearest_instances(density, concept)
        loss, _ = nearest_density.loss(concept)
        for _ in range(self.max_iter):
            _, new_concept = nearest_density.maximise(concept, _MAX_M_STEP_ITER)
            nearest_density = _on_nearest_instances(density, new_concept)
            new_loss, _ = nearest_density.loss(new_concept)
            if new_loss >= loss:
                break
            loss, concept = new_loss, new_concept
        return loss, concept

    def _scores(self, bags: Bags) -> Floats:
        """Return the log odds that each bag's nearest instance matches the concept.

        `match_log_odds` takes distances, and `bags.pool` reduces values within each bag.
        """
        return match_log_odds(-bags.pool(np.maximum, self._instance_scores(bags)))

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each of its instances left out in turn."""
        return match_log_odds(-leave_one_out_max(self._instance_scores(bag)))


def _on_nearest_instances(density: DiverseDensity, concept: Floats) -> DiverseDensity:
    """Return the diverse density of the same bags, each cut to its instance nearest `concept`."""
    nearest_rows = witness_indices(density.bags, -density.distances(concept))  # each bag's argmax
    singletons = Bags(density.bags.instances[nearest_rows], np.ones(len(nearest_rows)))
    return DiverseDensity(singletons, density.positive.astype(np.intp), density.weights)
