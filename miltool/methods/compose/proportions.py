"""The baseline that predicts from the shares of a bag's populations, such as its cell types.

An experiment with the option `populations` adds it to its table, to show what the methods gain over
counting. It gets bags whose only feature is each instance's population, as a code from 0.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.contract.transformer import BagTransformer
from miltool.core.outliers import OutlierPolicy
from miltool.methods.embedded.linear import LinearClassifier, LinearMethod


class ShareEmbedding(BagTransformer):
    """An embedding of a bag by each population's share of its instances.

    There is a column for each code up to the highest of training, and one for all beyond.
    """

    _streams = True
    huge_value_policy = None  # the values are codes

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.n_columns_ = int(bags.min_max[1].max()) + 2

    def columns_of(self, instances: Floats) -> NDArray[np.intp]:
        """Return the column of each instance."""
        return np.minimum(instances[:, 0].astype(np.intp), self.n_columns_ - 1)

    def _transform(self, bags: Bags) -> Floats:
        counts = [np.bincount(self.columns_of(bag), minlength=self.n_columns_) for bag in bags]
        return np.array(counts) / bags.sizes[:, None]


class ProportionsMethod(LinearMethod):
    """A penalised linear model of the standardised shares, as `linear_probe` is of the means."""

    huge_value_policy: OutlierPolicy | None = None
    _keeps_units = True

    def _make_embedding(self) -> ShareEmbedding:
        return ShareEmbedding()

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        """Return for each instance the score of a bag that has only its population."""
        by_population = self._vector_scores(np.eye(self.embedding_.n_columns_))
        return by_population[self.embedding_.columns_of(np.concatenate(list(bags)))]


class Proportions(ProportionsMethod, LinearClassifier):
    """The baseline of shares for classification."""


class ProportionsRegressor(ProportionsMethod, BagRegressor):
    """The baseline of shares for a numeric target."""


class ProportionsSurvival(ProportionsMethod, BagSurvival):
    """The baseline of shares for the time to an event."""


PROPORTIONS_BY_TASK = {
    cls.task_type: cls for cls in (Proportions, ProportionsRegressor, ProportionsSurvival)
}
