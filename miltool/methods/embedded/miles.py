"""MILES, multiple-instance learning via embedded instance selection.

The training instances serve as prototypes, and a bag is described by its similarity to each. A
sparse linear model on those similarities selects the few prototypes that matter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Lasso

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import leave_one_out_max
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.numeric.kernel_map import KernelMap, check_matrix_size
from miltool.numeric.one_norm_svm import OneNormSVM
from miltool.numeric.pairwise import nearest_sq_distances
from miltool.numeric.prototypes import subsample_instances
from miltool.numeric.scaling import distance_scaler


@init_from_fields
class _MILES(BagPredictor):
    """The parameters and the similarities that `MILES` and `MILESRegressor` share.

    `init_from_fields` writes an `__init__` from the annotated fields. `nearest_sq_distances` gives
    the squared distance from each point to each bag's nearest instance, and a `KernelMap` computes
    the kernel between any rows and its fixed `points`. Its `weighted_sum` is that kernel matrix
    times some coefficients. `distance_scaler` fits a scaling of the features for distances, and
    `check_matrix_size` raises if a matrix would take too much memory.
    """

    _revision = 2  # raised when the predictions change, so that stored results are not reused

    gamma: PositiveFloat | None = None
    C: PositiveFloat = 1.0
    max_prototypes: PositiveInt = 2000
    random_state: Seed = 0

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the sparse model on all the prototypes, and keep those that it selects."""
        self.scaler_ = distance_scaler(bags.instances)
        sample = subsample_instances(bags, self.max_prototypes, self.random_state)
        prototypes = self.scaler_.transform(sample.instances)
        check_matrix_size(len(bags), len(prototypes))
        self.map_ = KernelMap("rbf", self.gamma, prototypes)
        coefficients, self.intercept_ = self._fit_sparse(self._similarities(bags), y, weights)
        self.map_ = KernelMap("rbf", self.gamma, prototypes[coefficients != 0])
        self.coefficients_ = coefficients[coefficients != 0]

    def _fit_sparse(self, X: Floats, y: NDArray[Any], weights: Floats) -> tuple[Floats, float]:
        """Fit a linear model with an L1 penalty, and return its coefficients and its intercept."""
        raise NotImplementedError

    def _similarities(self, bags: Bags) -> Floats:
        """Return each bag's highest Gaussian kernel with each prototype: (n_bags, n_prototypes)."""
        squared_distances = nearest_sq_distances(
            self.scaler_.transform_bags(bags), self.map_.points
        )
        return np.exp(-self.map_.gamma * squared_distances)

    def _scores(self, bags: Bags) -> Floats:
        """Return the linear model's output on each bag's similarities."""
        return self._similarities(bags) @ self.coefficients_ + self.intercept_

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each of its instances left out in turn."""
        similarities = self.map_.matrix(self.scaler_.transform(bag.instances))
        return leave_one_out_max(similarities) @ self.coefficients_ + self.intercept_

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the score that each instance would have as a bag of its own."""
        scaled = self.scaler_.transform(bags.instances)
        return self.map_.weighted_sum(scaled, self.coefficients_) + self.intercept_


class MILES(_MILES, BagClassifier):
    """MILES: a 1-norm SVM on each bag's similarities to the training instances.

    This is the method of Chen et al. [1]_. A bag's similarity to a training instance, or prototype,
    is exp(−γ·distance²) from the bag's nearest instance. The SVM selects a few prototypes. Here the
    features are scaled, and an error costs the same in both classes (the paper's μ is ½).

    Parameters
    ----------
    gamma : float, default=None
        The γ of the similarity, which is the paper's 1/σ². None means 1 over the number of features
        that vary.
    C : float, default=1.0
        The cost of slack against the 1-norm of the coefficients: the paper's 1/(2λ).
    max_prototypes : int, default=2000
        The maximum number of training instances that serve as prototypes. If there are more, a
        sample is drawn evenly from the bags.
    random_state : int, default=0
        The seed for sampling the prototypes.

    Attributes
    ----------
    map_ : KernelMap
        The Gaussian kernel. Its `points` are the selected prototypes, in the scaled features.
    coefficients_ : ndarray of shape (n_selected_prototypes,)
        The coefficient of the similarity to each selected prototype.
    intercept_ : float
        The constant in a bag's score.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    per_class_ : sequence of MILES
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
    .. [1] Chen, Bi and Wang, "MILES: multiple-instance learning via embedded instance selection",
       IEEE TPAMI 2006.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.MILES().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    def _fit_sparse(self, X: Floats, y: Ints, weights: Floats) -> tuple[Floats, float]:
        """Fit the 1-norm SVM, which takes the labels as −1 and 1."""
        return OneNormSVM(2.0 * y - 1).fit(X, self.C * weights)


class MILESRegressor(_MILES, BagRegressor):
    """MILES for a numeric target: the lasso on each bag's similarities to the training instances.

    The similarities are those of `MILES` [1]_, and the lasso selects a few prototypes.

    Parameters
    ----------
    gamma : float, default=None
        The γ of the similarity, which is the paper's 1/σ². None means 1 over the number of features
        that vary.
    C : float, default=1.0
        The cost of a squared error, in units of the targets' variance, against the 1-norm of the
        coefficients.
    max_prototypes : int, default=2000
        The maximum number of training instances that serve as prototypes. If there are more, a
        sample is drawn evenly from the bags.
    random_state : int, default=0
        The seed for sampling the prototypes.

    Attributes
    ----------
    map_ : KernelMap
        The Gaussian kernel. Its `points` are the selected prototypes, in the scaled features.
    coefficients_ : ndarray of shape (n_selected_prototypes,)
        The coefficient of the similarity to each selected prototype.
    intercept_ : float
        The constant in a bag's score.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Chen, Bi and Wang, "MILES: multiple-instance learning via embedded instance selection",
       IEEE TPAMI 2006.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.MILESRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    def _fit_sparse(self, X: Floats, y: Floats, weights: Floats) -> tuple[Floats, float]:
        """Fit the lasso, with a penalty that makes C independent of the target's unit."""
        alpha = (y.std() or 1) / (2 * self.C * len(y))
        lasso = Lasso(alpha, max_iter=5000, tol=0.01).fit(X, y, weights)
        return lasso.coef_, float(lasso.intercept_)
