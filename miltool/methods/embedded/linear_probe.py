"""The linear probe: a penalised linear model of each bag's mean, for each of the three tasks.

For cells it is known as pseudobulk, and for a slide's tiles as linear probing of the mean
embedding. `bags.min_max` has each bag's minima and maxima.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.caching import cached
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.contract.transformer import BagTransformer
from miltool.methods.embedded.base import embed
from miltool.methods.embedded.linear import LinearClassifier, LinearMethod

_ROUNDING = 1e-6  # as a fraction of a feature's range within a bag; enough for single precision


class MeanEmbedding(BagTransformer):
    """An embedding of a bag by its mean instance.

    If a feature was centred within each bag, its means differ by rounding alone, and standardising
    would blow that up into noise. So where `varies_` is false, every bag gets the `centre_`.
    """

    _streams = True  # it can read bags that are too large for memory

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        means, (lows, highs) = _means(bags), bags.min_max
        self.varies_ = np.ptp(means, axis=0) > _ROUNDING * np.median(highs - lows, axis=0)
        self.centre_ = means.mean(axis=0)

    def transform_clean(self, bags: Bags) -> Floats:
        return self._transform(bags)  # no chunks: `map_by_size` reads only a few bags at once

    def _transform(self, bags: Bags) -> Floats:
        return np.where(self.varies_, _means(bags), self.centre_)

    def _output_names(self, bag: Bags) -> list[str]:
        """Return the names of the output columns. `bag` is a dummy with the features' names."""
        return [f"mean({name})" for name in bag.feature_names]


def _means(bags: Bags) -> Floats:
    """Return each bag's mean, in double precision, reading the bags once within a fold."""
    return cached(bags, "means", lambda: bags.map_by_size(lambda stack: stack.mean(1, dtype=float)))


class _LinearProbe(LinearMethod):
    """The embedding and the explanation that the three linear probes share."""

    def _make_embedding(self) -> MeanEmbedding:
        return MeanEmbedding()

    def _feature_scores(self, bags: Bags) -> Floats:
        """Return each feature's term in the score; with over two classes, the predicted one's."""
        coef = self.model_.coef
        coef = coef if coef.ndim == 1 else coef.T[self._scores(bags).argmax(axis=1)]
        return (embed(self.embedding_, bags) - self.model_.centre) * coef


class LinearProbe(_LinearProbe, LinearClassifier):
    """Logistic regression on the bags' standardised means, with a ridge penalty.

    It is the pseudobulk baseline for cells, and the usual probe of a slide's embeddings. More than
    two classes share one multinomial model. An instance's score is the model at that instance, so a
    bag's score is the mean of its instances' scores.

    Parameters
    ----------
    alpha : float, default=None
        The ridge penalty on the coefficients of the standardised means, which is 1 / C. None means
        the one with the least loss in five inner folds, which keep groups whole.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold is set for. None means an experiment's first metric,
        and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    embedding_ : MeanEmbedding
        The fitted transformer from a bag to its mean.
    model_ : LinearModel
        The model of the means. It has `coef` in the features' own units, the `intercept` at the
        mean training bag `centre`, and the penalty `alpha`.
    thresholds_ : ndarray of shape (1,) or (n_classes,)
        What is subtracted from the model's log odds to give the scores.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(2 * label, size=(20, 2)) for label in y]
    >>> model = miltool.LinearProbe().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> np.allclose(model.instance_scores(bags[-1:])[0].mean(), model.decision_function(bags[-1:]))
    True
    """


class LinearProbeRegressor(_LinearProbe, BagRegressor):
    """Ridge regression on the bags' standardised means.

    This is `LinearProbe` for a numeric target.

    Parameters
    ----------
    alpha : float, default=None
        The ridge penalty on the coefficients of the standardised means, as in `Ridge`. None means
        the one with the least loss in five inner folds, which keep groups whole.

    Attributes
    ----------
    embedding_ : MeanEmbedding
        The fitted transformer from a bag to its mean.
    model_ : LinearModel
        The model of the means. It has `coef` in the features' own units, the `intercept` at the
        mean training bag `centre`, and the penalty `alpha`.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.LinearProbeRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """


class LinearProbeSurvival(_LinearProbe, BagSurvival):
    """Cox regression on the bags' standardised means, with a ridge penalty.

    This is `LinearProbe` for the time to an event. `predict` gives the log hazard ratio to the mean
    training bag.

    Parameters
    ----------
    alpha : float, default=None
        The ridge penalty on the coefficients of the standardised means, as in `Cox`. None means
        the one with the least loss in five inner folds, which keep groups whole.

    Attributes
    ----------
    embedding_ : MeanEmbedding
        The fitted transformer from a bag to its mean.
    model_ : LinearModel
        The model of the means. It has `coef` in the features' own units, the `intercept` at the
        mean training bag `centre`, and the penalty `alpha`.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> times = np.tile([1.0, 2.0, 3.0], 9)
    >>> y = np.array([(True, time) for time in times], dtype=[("event", bool), ("time", float)])
    >>> bags = [rng.normal(time, 0.1, size=(4, 2)) for time in times]
    >>> model = miltool.LinearProbeSurvival().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).argsort().tolist()  # the later the event, the lower the risk
    [2, 1, 0]
    """
