"""SVMs on kernels that compare two whole bags: miGraph, the earth mover's, and box counting."""

from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import Count, Positive, Seed, with_constructor
from miltool.embeddings.bag_kernels.boxes import BoxEmbedding, Power
from miltool.embeddings.bag_kernels.emd import EMDEmbedding
from miltool.embeddings.bag_kernels.migraph import MiGraphEmbedding
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import EmbeddingMethod, KernelSVM


class _BagKernel(EmbeddingMethod):
    _multiclass = True
    _streams = True


@other_parameters_as_in(MiGraphEmbedding)
@with_constructor
class _MiGraph(_BagKernel):
    """miGraph: a set kernel in which each clique of like instances counts once.

    Zhou, Sun and Li, "Multi-instance learning by treating instances as non-i.i.d. samples", ICML
    2009. Two instances of a bag are neighbours if their Gaussian distance, 1 − kernel, is below the
    bag's mean. The kernel between bags averages the Gaussian kernel, with each instance weighted by
    one over its number of neighbours, and is normalised: k(X, Y) / √(k(X, X)·k(Y, Y)). Here the
    features are scaled, and the limits are ours.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on the bags' coordinates in the kernel's feature space. By default a linear SVM.
    """

    _kind = MiGraphEmbedding

    estimator: Learner | None = None
    gamma: Positive | None = None
    bag_size: Count = 500
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0


class MiGraph(_MiGraph, KernelSVM):
    __doc__ = _MiGraph.__doc__
    _revision = 2


class MiGraphRegressor(_MiGraph, BagRegressor):
    """`MiGraph` for a numeric target, with the same parameters: kernel ridge regression."""

    _revision = 3


@other_parameters_as_in(EMDEmbedding)
@with_constructor
class _EMDKernel(_BagKernel):
    """An SVM on the earth mover's distance: the least work that moves one bag onto the other.

    Zhang, Marszałek, Lazebnik and Schmid, "Local features and kernels for classification of texture
    and object categories", IJCV 2007. Their points are the centres of clusters; here they are the
    instances, scaled and of equal mass. The distance is exact within the limits. The kernel need
    not be positive definite, and its negative directions are dropped.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on the bags' coordinates in the kernel's feature space. By default a linear SVM.
    """

    _kind = EMDEmbedding

    estimator: Learner | None = None
    width: Positive = 1.0
    bag_size: Count = 40
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0


class EMDKernel(_EMDKernel, KernelSVM):
    __doc__ = _EMDKernel.__doc__


class EMDKernelRegressor(_EMDKernel, BagRegressor):
    """`EMDKernel` for a numeric target, with the same parameters: kernel ridge regression."""

    _revision = 2


@other_parameters_as_in(BoxEmbedding)
@with_constructor
class BoxKernel(_BagKernel, KernelSVM):
    """An SVM on the number of axis-parallel boxes that hold an instance of each of two bags.

    Tao, Scott, Vinodchandran and Osugi, "SVM-based generalized multiple-instance learning via
    approximate box counting", ICML 2004, with their power and empirical kernel map. It can learn
    that a bag must have instances in some regions and none in others. Here a count is estimated
    from a fixed number of boxes, where the paper draws enough to bound its error, and the map is
    over training bags only, never the test bags.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on shape (n_bags, n_prototypes). By default a linear SVM.
    """

    _kind = BoxEmbedding

    estimator: Learner | None = None
    power: Power | None = None
    n_levels: Count = 100
    n_draws: Count | None = None
    bag_size: Count = 40
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0
