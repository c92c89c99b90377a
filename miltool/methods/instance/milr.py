"""Multiple-instance logistic regression: a linear model of instances, fitted to bag labels.

The instances' probabilities are pooled into the bag's, and L-BFGS maximises the likelihood of the
bags' labels. Bags too large for memory (`Bags.is_large`) are streamed from disk.

`init_from_fields` writes an `__init__` from the annotated fields. The base class does the
calibration, and fits one model per class if there are more than two. `bags.pool` reduces the
instances' values to one for each bag, and `bags.spread` repeats each bag's value for its instances.
The scaler's `columns` are the features that vary in training, and its `means` and `deviations` are
of those features only.
"""

from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.params import NonNegativeFloat, init_from_fields
from miltool.core.scores import Objective
from miltool.numeric.scaling import Standardiser

Pooling = Literal["softmax", "noisy_or", "arithmetic", "geometric"]

_MAX_STREAMED_PASSES = 25
_SOFTMAX_ALPHA = 3.0  # the higher it is, the nearer softmax pooling is to the maximum
_MAX_LOG_ODDS = 300  # beyond this a product of probabilities rounds to 0


@init_from_fields
class MILR(SelfCalibrating):
    """Logistic regression on the instances, fitted through the likelihood of the bags' labels.

    Softmax pooling follows Ray and Craven [1]_, here with α = 3, and the two means follow Xu and
    Frank [2]_. The optimisation starts once, from zero. On large bags from disk it stops after
    about 25 passes over them.

    Parameters
    ----------
    pooling : {"softmax", "noisy_or", "arithmetic", "geometric"}, default="softmax"
        How the instances' probabilities make the bag's. The first two assume that one positive
        instance is enough. The two means assume that every instance counts equally.
    ridge : float, default=1.0
        The penalty on the squared coefficients of the standardised features.
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means an
        experiment's first metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    coefficients_ : ndarray of shape (n_varying_features,)
        The coefficient of each standardised feature. Constant features are left out.
    intercept_ : float
        The constant in an instance's log odds.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision threshold in log odds (with more than two classes, one for each), or None if
        the model is not calibrated.
    per_class_ : sequence of MILR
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
    .. [1] Ray and Craven, "Supervised versus multiple instance learning: an empirical comparison",
       ICML 2005.
    .. [2] Xu and Frank, "Logistic regression and boosting for labeled bags of instances", PAKDD
       2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.MILR().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _streams = True  # it can read bags that do not fit in memory, chunk by chunk

    pooling: Pooling = "softmax"
    ridge: NonNegativeFloat = 1.0
    calibrate: bool | None = None
    objective: Objective | None = None

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Minimise the bags' weighted log loss plus the ridge penalty."""
        self.scaler_ = Standardiser(bags.sample())  # all instances, or some of large bags
        X = self._design_matrix(bags)

        def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            coefficients, intercept = parameters[:-1], parameters[-1]
            log_odds, derivatives = _pool(self.pooling, bags, X @ coefficients + intercept)
            log_loss = weights @ np.logaddexp(0, np.where(y == 1, -log_odds, log_odds))
            residuals = bags.spread(weights * (expit(log_odds) - y)) * derivatives
            gradient = np.append(residuals @ X + 2 * self.ridge * coefficients, residuals.sum())
            return float(log_loss + self.ridge * coefficients @ coefficients), gradient

        start = np.zeros(len(self.scaler_.columns) + 1)
        options = {"maxfun": _MAX_STREAMED_PASSES} if bags.is_large else {"maxiter": 500}
        best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.coefficients_, self.intercept_ = best[:-1], float(best[-1])

    def _design_matrix(self, bags: Bags) -> "Floats | _StreamedMatrix":
        """Return the standardised instances: an array, or for large bags a lazy matrix."""
        if bags.is_large:
            return _StreamedMatrix(bags, self.scaler_)
        return self.scaler_.transform(bags.instances)

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's log odds of being positive."""
        return self._design_matrix(bags) @ self.coefficients_ + self.intercept_

    def _scores(self, bags: Bags) -> Floats:
        """Return each bag's log odds of being positive."""
        return _pool(self.pooling, bags, self._instance_scores(bags))[0]


class _StreamedMatrix:
    """The matrix of standardised instances, which is read bag by bag and never held in memory.

    It supports `matrix @ vector` and `vector @ matrix`. The standardisation is applied to the
    vector or to the product, so the instances are not copied.
    """

    __array_ufunc__ = None  # so that NumPy leaves `vector @ self` to `__rmatmul__`

    def __init__(self, bags: Bags, scaler: Standardiser) -> None:
        self.bags, self.scaler = bags, scaler

    def __matmul__(self, coefficients: Floats) -> Floats:
        """Return the product with a coefficient for each column, of shape (n_instances,)."""
        raw_coefs = np.zeros(self.bags.n_features, self.bags.dtype)
        raw_coefs[self.scaler.columns] = coefficients / self.scaler.deviations
        offset = raw_coefs[self.scaler.columns] @ self.scaler.means
        return np.concatenate([bag @ raw_coefs for bag in self.bags], dtype=float) - offset

    def __rmatmul__(self, residuals: Floats) -> Floats:
        """Return the product with a residual for each instance, of shape (n_columns,).

        Tiny residuals are rounded to 0, since multiplying by subnormal float32 numbers is slow.
        """
        rounded = np.where(np.abs(residuals) < 1e-25, 0, residuals).astype(self.bags.dtype)
        pairs = zip(np.split(rounded, self.bags.offsets[1:-1]), self.bags, strict=True)
        product = np.sum([bag_residuals @ bag for bag_residuals, bag in pairs], axis=0, dtype=float)
        centred = product[self.scaler.columns] - residuals.sum() * self.scaler.means
        return centred / self.scaler.deviations


def _pool(pooling: Pooling, bags: Bags, log_odds: Floats) -> tuple[Floats, Floats]:
    """Pool the instances' log odds into those of their bags.

    Return the bags' log odds, of shape (n_bags,), and the derivative of a bag's log odds with
    respect to each of its instances' log odds, of shape (n_instances,).
    """
    if pooling == "geometric":
        return bags.mean(log_odds), bags.spread(1 / bags.sizes)
    log_odds = log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    p_pos, p_neg = expit(log_odds), expit(-log_odds)  # 1 − p_pos would lose precision
    if pooling == "noisy_or":
        log_bag_p_neg = -bags.pool(np.add, np.logaddexp(0, log_odds))
        bag_p_pos = -np.expm1(log_bag_p_neg)
        return np.log(bag_p_pos) - log_bag_p_neg, p_pos / bags.spread(bag_p_pos)
    alpha = _SOFTMAX_ALPHA if pooling == "softmax" else 0  # 0 gives the arithmetic mean
    softmax = np.exp(alpha * p_pos)
    softmax /= bags.spread(bags.pool(np.add, softmax))
    bag_p_pos, bag_p_neg = bags.pool(np.add, softmax * p_pos), bags.pool(np.add, softmax * p_neg)
    derivatives = softmax * (1 + alpha * (p_pos - bags.spread(bag_p_pos))) * p_pos * p_neg
    return np.log(bag_p_pos / bag_p_neg), derivatives / bags.spread(bag_p_pos * bag_p_neg)
