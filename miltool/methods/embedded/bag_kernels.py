"""Kernel machines on three kernels between whole bags: miGraph, earth mover's, and box counting.

Each kernel is computed by an embedding in `embeddings/bag_kernels/`, between a bag and some or all
of the training bags, the prototypes. The classes here declare the parameters, and put a linear SVM
or ridge regression on that embedding.

`EmbeddingMethod` constructs the `_embedding_class` from the method's parameters of the same names,
and fits `estimator` on its vectors. `init_from_fields` writes `__init__` from the annotated fields.
A class's `_revision` is increased when its predictions change, so that stored results are computed
again. `Learner` is the type of an ordinary estimator of single rows. `KernelSVM` makes a linear SVM
the default `estimator`.
"""

from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import PositiveFloat, PositiveInt, Seed, init_from_fields
from miltool.embeddings.bag_kernels.boxes import BoxEmbedding, Power
from miltool.embeddings.bag_kernels.emd import EMDEmbedding
from miltool.embeddings.bag_kernels.migraph import MiGraphEmbedding
from miltool.learners.fitting import Learner
from miltool.methods.embedded.base import EmbeddingMethod, KernelSVM


class _BagKernel(EmbeddingMethod):
    """A method on a bag kernel. It takes any number of classes, and streams bags from disk."""

    _multiclass = True  # one model serves all classes, with no one-vs-rest wrapping
    _streams = True  # large bags are read a chunk at a time


@init_from_fields
class _MiGraph(_BagKernel):
    """The parameters and the embedding that `MiGraph` and `MiGraphRegressor` share."""

    _embedding_class = MiGraphEmbedding

    estimator: Learner | None = None
    gamma: PositiveFloat | None = None
    bag_size: PositiveInt = 500
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0


class MiGraph(_MiGraph, KernelSVM):
    """The miGraph SVM, on a set kernel in which each clique of similar instances counts once.

    This is the method of Zhou et al. [1]_. Two instances of a bag are neighbours if their Gaussian
    distance, 1 − kernel, is below the bag's mean. The kernel between bags averages the Gaussian
    kernel, with each instance weighted by one over its number of neighbours, and is normalised:
    k(X, Y) / √(k(X, X)·k(Y, Y)). Unlike in the paper, the features are scaled, and three limits
    bound the cost.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of the bags' coordinates in the kernel's feature space. None means
        `LinearSVC(C=10, dual=False)`, a linear SVM with the squared hinge loss.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    bag_size : int, default=500
        The maximum number of instances used from one bag. They are spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled
        evenly from the classes.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : MiGraphEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Zhou, Sun and Li, "Multi-instance learning by treating instances as non-i.i.d. samples",
       ICML 2009.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.MiGraph().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _revision = 2


class MiGraphRegressor(_MiGraph, BagRegressor):
    """Kernel ridge regression with the miGraph kernel between bags.

    The kernel [1]_ is that of `MiGraph`.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of the bags' coordinates in the kernel's feature space. None means
        `RidgeCV(alphas=np.logspace(-4, 2, 13))`.
    gamma : float, default=None
        The γ of the Gaussian kernel, exp(−γ·distance²). None means 1 over the number of features
        that vary.
    bag_size : int, default=500
        The maximum number of instances used from one bag. They are spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : MiGraphEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Zhou, Sun and Li, "Multi-instance learning by treating instances as non-i.i.d. samples",
       ICML 2009.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.MiGraphRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 3


@init_from_fields
class _EMDKernel(_BagKernel):
    """The parameters and the embedding that `EMDKernel` and `EMDKernelRegressor` share."""

    _embedding_class = EMDEmbedding

    estimator: Learner | None = None
    width: PositiveFloat = 1.0
    bag_size: PositiveInt = 40
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0


class EMDKernel(_EMDKernel, KernelSVM):
    """An SVM on the earth mover's distance: the least work that moves one bag onto the other.

    This is the kernel of Zhang et al. [1]_. Their points are the centres of clusters. Here they are
    the instances, scaled and of equal mass. The distance is exact within the three limits below.
    The kernel need not be positive definite, and its negative directions are dropped.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of the bags' coordinates in the kernel's feature space. None means
        `LinearSVC(C=10, dual=False)`, a linear SVM with the squared hinge loss.
    width : float, default=1.0
        The kernel is exp(−distance / A), where A is this multiple of the mean distance between the
        prototypes.
    bag_size : int, default=40
        The maximum number of instances used from one bag. They are spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled
        evenly from the classes.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : EMDEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Zhang, Marszałek, Lazebnik and Schmid, "Local features and kernels for classification of
       texture and object categories", IJCV 2007.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.EMDKernel().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """


class EMDKernelRegressor(_EMDKernel, BagRegressor):
    """Kernel ridge regression on the earth mover's distance between bags.

    The kernel [1]_ is that of `EMDKernel`.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of the bags' coordinates in the kernel's feature space. None means
        `RidgeCV(alphas=np.logspace(-4, 2, 13))`.
    width : float, default=1.0
        The kernel is exp(−distance / A), where A is this multiple of the mean distance between the
        prototypes.
    bag_size : int, default=40
        The maximum number of instances used from one bag. They are spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : EMDEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Zhang, Marszałek, Lazebnik and Schmid, "Local features and kernels for classification of
       texture and object categories", IJCV 2007.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.EMDKernelRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 2


@init_from_fields
class BoxKernel(_BagKernel, KernelSVM):
    """An SVM on the number of axis-parallel boxes that hold an instance of each of two bags.

    This is the method of Tao et al. [1]_, with their power and their empirical kernel map. It can
    learn that a bag must have instances in some regions and none in others. Here a count is
    estimated from a fixed number of random boxes, where the paper draws enough to bound its error,
    and the map is over training bags only, never the test bags.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of vectors of shape (n_bags, n_prototypes). None means `LinearSVC(C=10,
        dual=False)`, a linear SVM with the squared hinge loss.
    power : float, default=None
        The power that the counts are raised to, without which a bag would resemble only itself.
        None means 3 over the number of features that vary, and at most 1. The paper has 1/50 for
        the 166 features of the Musk data.
    n_levels : int, default=100
        The number of values on each feature of the grid that the boxes lie on. The prototypes span
        its middle half.
    n_draws : int, default=None
        The number of boxes drawn to estimate each count. None means 200 times the power, and at
        least 5.
    bag_size : int, default=40
        The maximum number of instances used from one bag. They are spread evenly over it.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled
        evenly from the classes.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled.
    random_state : int, default=0
        The seed for sampling the prototypes, their instances and the boxes.

    Attributes
    ----------
    embedding_ : BoxEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Tao, Scott, Vinodchandran and Osugi, "SVM-based generalized multiple-instance learning
       via approximate box counting", ICML 2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.BoxKernel(n_draws=20).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _embedding_class = BoxEmbedding

    estimator: Learner | None = None
    power: Power | None = None  # above 0, and at most 1
    n_levels: PositiveInt = 100
    n_draws: PositiveInt | None = None
    bag_size: PositiveInt = 40
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0
