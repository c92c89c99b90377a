"""Primary-instance regression, which assumes that one instance of each bag sets its target.

That instance is the bag's primary instance. Which one it is must be learnt along with the regressor
of instances.

`BagRegressor` calls the hooks, such as `_fit` and `_scores`. `bags.instances` stacks all the
instances, and bag i starts at row `bags.offsets[i]`. `bags.mean` and `bags.pool` reduce the
instances' values to one for each bag, and `bags.spread` repeats each bag's value for its instances.
`witness_indices` gives the row of each bag's highest-scoring instance. `fit_learner` returns a
fitted copy, and keeps the bags of a group, such as a patient, together in any inner folds.
"""

from typing import Literal

import numpy as np
from sklearn.linear_model import Ridge

from miltool.core.bags import Bags, Floats
from miltool.core.contract.instance_scores import leave_one_out_max, leave_one_out_mean
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.learners.fitting import Learner, fit_learner, predict_scores
from miltool.numeric.scaling import Standardiser
from miltool.numeric.witnesses import witness_indices


@init_from_fields
class PrimaryInstanceRegressor(BagRegressor):
    """Regression in which one unknown instance of each bag, the primary one, sets its target.

    This is the method of Ray and Page [1]_. Each iteration fits the chosen instances, then chooses
    in each bag the one that is predicted nearest to the bag's target, while the squared error
    falls. The paper leaves open how to predict a new bag, whose primary instance is unknown; see
    `pooling`. Unlike in the paper, the features are standardised, and the first three starts fit
    the bags' means, maxima and minima.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of instances. None means `Ridge(alpha=1.0)`.
    pooling : {"max", "min", "mean"}, default=None
        How the instances' predictions make the bag's. None means the one that fits the training
        bags best.
    n_starts : int, default=10
        The number of starts. All but the first three are from random instances.
    max_iter : int, default=20
        The maximum number of iterations from one start.
    random_state : int, default=0
        The seed for the random starts.

    Attributes
    ----------
    estimator_ : estimator
        The regressor of standardised instances from the best start.
    pooling_ : str
        The pooling that is used for prediction.
    scaler_ : Standardiser
        The scaling of the features, learnt from the training instances.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Ray and Page, "Multiple instance regression", ICML 2001.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.PrimaryInstanceRegressor(n_starts=3).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    estimator: Learner | None = None
    pooling: Literal["max", "min", "mean"] | None = None
    n_starts: PositiveInt = 10
    max_iter: PositiveInt = 20
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        return Ridge()

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        """Keep the regressor from the best start, then choose the pooling."""
        self.scaler_ = Standardiser(bags.instances)
        scaled = self.scaler_.transform_bags(bags)
        rng, X = np.random.default_rng(self.random_state), scaled.instances
        starts = [scaled.mean(X), scaled.pool(np.maximum, X), scaled.pool(np.minimum, X)]
        for _ in range(3, self.n_starts):  # the other starts take a random instance of each bag
            starts.append(X[bags.offsets[:-1] + rng.integers(bags.sizes)])
        fits = [self._fit_from(scaled, y, weights, start) for start in starts[: self.n_starts]]
        _, self.estimator_ = min(fits, key=lambda loss_and_model: loss_and_model[0])
        scores = self._instance_scores(bags)
        poolings: list[str] = [self.pooling] if self.pooling else ["max", "min", "mean"]
        losses = [weights @ np.square(_pool(pooling, bags, scores) - y) for pooling in poolings]
        self.pooling_ = poolings[np.argmin(losses)]

    def _fit_from(
        self, bags: Bags, y: Floats, sample_weight: Floats, X_primary: Floats
    ) -> tuple[float, Learner]:
        """Alternate between fitting the primary instances and choosing them again.

        `X_primary` is the first guess, of shape (n_bags, n_features). Return the lowest weighted
        sum of squared errors that was reached, and the fitted regressor that reached it.
        """
        learner = self._default_learner() if self.estimator is None else self.estimator
        best_loss, best_model = np.inf, learner
        for _ in range(self.max_iter):
            model = fit_learner(self.task_type, learner, X_primary, y, sample_weight, bags.groups)
            squared_errors = np.square(predict_scores(model, bags.instances) - bags.spread(y))
            primary_rows = witness_indices(bags, -squared_errors)
            loss = float(sample_weight @ squared_errors[primary_rows])
            if loss >= best_loss:
                break
            best_loss, best_model, X_primary = loss, model, bags.instances[primary_rows]
        return best_loss, best_model

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the regressor's prediction for each instance."""
        return predict_scores(self.estimator_, self.scaler_.transform(bags.instances))

    def _scores(self, bags: Bags) -> Floats:
        """Return the pooled prediction for each bag."""
        return _pool(self.pooling_, bags, self._instance_scores(bags))

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's prediction with each of its instances left out in turn."""
        scores = self._instance_scores(bag)
        if self.pooling_ == "mean":
            return leave_one_out_mean(scores)
        return leave_one_out_max(scores) if self.pooling_ == "max" else -leave_one_out_max(-scores)


def _pool(pooling: str, bags: Bags, scores: Floats) -> Floats:
    """Return the "mean", "max" or "min" of the instance scores in each bag."""
    if pooling == "mean":
        return bags.mean(scores)
    return bags.pool(np.maximum if pooling == "max" else np.minimum, scores)
