"""Kernel machines on the normalised set kernel between bags, for each of the three tasks.

`SetKernelEmbedding` gives each bag's coordinates in the kernel's feature space, computed from its
kernel with some or all of the training bags, the prototypes. A linear model on those coordinates is
a kernel machine.

`init_from_fields` writes an `__init__` from the annotated fields, as for a dataclass, and
`with_more_parameters` adds a subclass's fields to those of its base. `base.EmbeddingMethod` fits an
`_embedding_class`, built from the parameters of the same names, and then `estimator` on its
vectors. The other bases supply the task and the default `estimator`, which for `KernelSVM` is a
linear SVM.
"""

from miltool.core import params
from miltool.core.contract.regressor import BagRegressor
from miltool.core.scores import Objective
from miltool.embeddings.set_kernel import SetKernelEmbedding
from miltool.learners.fitting import Learner
from miltool.methods.embedded import base


@params.init_from_fields
class _SetKernel(base.EmbeddingMethod):
    """The parameters and the embedding that the three set-kernel estimators share."""

    _embedding_class = SetKernelEmbedding
    _multiclass = True  # one model handles all the classes, with no one-vs-rest copies
    _streams = True  # it can read bags that are too large for memory a chunk at a time
    _revision = 3  # raised when predictions change, so that stored results are not reused

    estimator: Learner | None = None
    gamma: params.PositiveFloat | None = None
    max_prototypes: params.PositiveInt = 500
    max_instances: params.PositiveInt = 2000
    random_state: params.Seed = 0


@params.with_more_parameters
class SetKernel(_SetKernel, base.KernelSVM, base.CalibratedEmbeddingClassifier):
    """An SVM whose kernel between two bags sums a Gaussian kernel over their pairs of instances.

    This is the kernel of Gärtner et al. [1]_, with their normalisation in feature space, k(X, Y) /
    √(k(X, X)·k(Y, Y)), on scaled features. The learner gets each bag's coordinates in that space.
    They are exact within the limits `max_prototypes` and `max_instances`, and beyond them a Nyström
    approximation whose cost is linear.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of the bags' coordinates in the kernel's feature space. None means
        `LinearSVC(C=10, dual=False)`, a linear SVM with the squared hinge loss.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled
        evenly from the classes.
    max_instances : int, default=2000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True, unless `estimator` is given without an
        `objective`. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means an
        experiment's first metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    embedding_ : SetKernelEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision threshold in log odds (with more than two classes, one for each), or None if
        the model is not calibrated.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.SetKernel().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _needs_few_folds = True  # three calibration folds suffice: its scores are stable on fewer bags

    calibrate: bool | None = None
    objective: Objective | None = None


class SetKernelRegressor(_SetKernel, BagRegressor):
    """Kernel ridge regression with the normalised set kernel between bags.

    The kernel [1]_, and its Nyström approximation on large data, are those of `SetKernel`.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of the bags' coordinates in the kernel's feature space. None means
        `RidgeCV(alphas=np.logspace(-4, 2, 13))`.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=2000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : SetKernelEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.SetKernelRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 4  # raised when predictions change, so that stored results are not reused


class SetKernelSurvival(_SetKernel, base.EmbeddingSurvival):
    """Kernel Cox regression with the normalised set kernel between bags.

    The kernel [1]_, and its Nyström approximation on large data, are those of `SetKernel`.
    `predict` gives a risk, which is higher for an earlier event.

    Parameters
    ----------
    estimator : estimator, default=None
        The survival model of the bags' coordinates in the kernel's feature space. None means
        `Cox(standardise=False)`, whose ridge penalty is chosen by cross-validation.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=2000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : SetKernelEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> times = np.tile([1.0, 2.0, 3.0], 9)
    >>> y = np.array([(True, time) for time in times], dtype=[("event", bool), ("time", float)])
    >>> bags = [rng.normal(time, 0.1, size=(4, 2)) for time in times]
    >>> model = miltool.SetKernelSurvival().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).argsort().tolist()  # the later the event, the lower the risk
    [2, 1, 0]
    """
