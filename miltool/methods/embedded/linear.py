"""The bases of the methods that are a penalised linear model of a bag's mean instance.

As the model is linear, a bag's score is the mean of the scores that its instances get as bags of
their own. No calibration curve follows it, which would spoil that. The probabilities are sound
because the penalty is chosen for the held-out likelihood.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import log_expit, logit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import leave_one_out_mean, of_predicted_class
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import PositiveFloat, init_from_fields, with_more_parameters
from miltool.core.scores import Objective, best_thresholds, scores_to_proba
from miltool.learners.linear_model import LinearModel
from miltool.methods.embedded.base import embed, fit_embedding


@init_from_fields
class LinearMethod(BagPredictor):
    """An embedding followed by a `LinearModel`, for any task.

    A subclass writes `_make_embedding`, which must give the mean of a bag's features, as the model
    scores instances too. Fitting sets `embedding_` and `model_`.
    """

    _streams = True  # it can read bags that are too large for memory, a chunk at a time

    alpha: PositiveFloat | None = None

    def _make_embedding(self) -> BagTransformer:
        """Return the unfitted embedding."""
        raise NotImplementedError

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.embedding_ = fit_embedding(self, self._make_embedding(), bags, y, weights)
        vectors = embed(self.embedding_, bags)
        self.model_ = LinearModel(self.task_type, vectors, y, weights, bags.groups, self.alpha)

    def _vector_scores(self, vectors: Floats) -> Floats:
        """Return the scores of bags' or instances' vectors, less any decision threshold."""
        return self.model_.scores(vectors) - self._method_thresholds()

    def _scores(self, bags: Bags) -> Floats:
        return self._vector_scores(embed(self.embedding_, bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's score; with over two classes, for its bag's predicted class."""
        scores = self._instance_scores_by_class(bags)
        return scores if scores.ndim == 1 else of_predicted_class(scores, bags, self._scores(bags))

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        """Return the model at each instance; with over two classes, in a column for each."""
        return np.concatenate([self._vector_scores(chunk.instances) for chunk in bags.chunks()])

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each instance left out."""
        return leave_one_out_mean(self._instance_scores_by_class(bag))

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        """Return the bags' vectors, with named columns."""
        names = self.embedding_._output_names(bags[:1])  # any one bag tells the features' names
        return pd.DataFrame(embed(self.embedding_, bags), columns=names)


@with_more_parameters
class LinearClassifier(LinearMethod, BagClassifier):
    """An embedding followed by logistic regression, with a threshold for an `objective`."""

    _multiclass = True  # one multinomial model, without one-vs-rest

    objective: Objective | None = None

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the model, and set the thresholds by its probabilities for the training bags."""
        super()._fit(bags, y, weights)
        scores = self.model_.scores(embed(self.embedding_, bags))
        is_binary = scores.ndim == 1
        log_odds = scores[:, None] if is_binary else logit(scores_to_proba(scores))
        self.thresholds_ = best_thresholds(self.threshold_objective(), log_odds, y, weights)
        if not is_binary:  # the class whose probability is the most times its threshold wins
            self.thresholds_ = log_expit(self.thresholds_) - log_expit(self.thresholds_).mean()

    def _proba(self, bags: Bags) -> Floats:
        return scores_to_proba(self.model_.scores(embed(self.embedding_, bags)))

    def _method_thresholds(self) -> Floats:
        """Return the decision thresholds, which `_scores` has subtracted from the log odds."""
        return self.thresholds_

    def threshold_objective(self) -> Objective:
        """Return the metric that the decision threshold is set for."""
        return self.objective or "accuracy"

    def _remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        objective = self.threshold_objective()
        return [] if objective == "accuracy" else [f"Its threshold is set for {objective}."]
