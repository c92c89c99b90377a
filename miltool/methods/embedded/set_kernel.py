"""The normalised set kernel."""

from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import Count, Positive, Seed, with_constructor, with_more_parameters
from miltool.core.scores import Objective
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.embeddings.set_kernel import SetKernelEmbedding
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import (
    CalibratedEmbeddingClassifier,
    EmbeddingMethod,
    EmbeddingSurvival,
    KernelSVM,
)


@other_parameters_as_in(SetKernelEmbedding)
@with_constructor
class _SetKernel(EmbeddingMethod):
    """An SVM whose kernel between two bags sums a Gaussian kernel over their pairs of instances.

    Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002, with their
    normalisation in feature space, k(X, Y) / √(k(X, X)·k(Y, Y)), on scaled features. Here the
    learner gets each bag's coordinates in that space. They are exact within the two limits, and
    past them a Nyström approximation whose cost is linear.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on the coordinates. By default a linear SVM with the squared hinge loss.
    gamma : float, optional
        The γ of exp(−γ·distance²). By default 1 over the number of features that vary.
    """

    _kind = SetKernelEmbedding
    _multiclass = True
    _streams = True
    _revision = 2

    estimator: Learner | None = None
    gamma: Positive | None = None
    max_prototypes: Count = 500
    max_instances: Count = 2000
    random_state: Seed = 0


@other_parameters_as_in(SelfCalibrating)
@with_more_parameters
class SetKernel(_SetKernel, KernelSVM, CalibratedEmbeddingClassifier):
    __doc__ = _SetKernel.__doc__

    _is_steady = True

    calibrate: bool | None = None
    objective: Objective | None = None


class SetKernelRegressor(_SetKernel, BagRegressor):
    """`SetKernel` for a numeric target, with the same parameters: kernel ridge regression."""

    _revision = 3


class SetKernelSurvival(_SetKernel, EmbeddingSurvival):
    """`SetKernel` for survival, with the same parameters: kernel ridge Cox regression."""
