"""Plain predictors that answer for scikit-learn's, if another version of it fitted those.

Each is made from the stored attributes of the original, and computes with NumPy alone.
"""

from itertools import combinations
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import logit, softmax
from sklearn.utils import gen_batches

from miltool.core.bags import Floats
from miltool.core.limits import CHUNK_CELLS
from miltool.core.scores import scores_to_proba, winners
from miltool.models.storage.validation import nodes_are_sound

_FIELDS = ("left_child", "right_child", "feature", "threshold", "missing_go_to_left")


class StandIn:
    """It keeps the original's public fitted numbers, such as `coef_` and `classes_`."""

    classes_: NDArray[Any]
    intercept_: Any
    n_features_in_: int

    def __init__(self, fitted: Any) -> None:
        for name, value in vars(fitted).items():
            if name == "classes_" or (name.endswith("_") and _is_numeric(value)):
                setattr(self, name, value)

    @staticmethod
    def suits(fitted: Any) -> bool:
        """False for a rare setting that this class does not follow."""
        return True

    def _outputs(self, X: Floats) -> Floats:
        """Shape (n_rows, n_outputs)."""
        raise NotImplementedError

    def _answer(self, X: Any) -> Floats:
        rows = np.asarray(X, dtype=float)
        if rows.shape[1:] != (self.n_features_in_,):
            raise ValueError(f"expected {self.n_features_in_} features, not shape {rows.shape}.")
        outputs = self._outputs(rows)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Any) -> NDArray[Any]:
        answer = self._answer(X)
        return self.classes_[winners(answer)] if hasattr(self, "classes_") else answer


class _WithMargins(StandIn):
    def decision_function(self, X: Any) -> Floats:
        return self._answer(X)


class _WithLogOdds(_WithMargins):
    def predict_proba(self, X: Any) -> Floats:
        return scores_to_proba(self._answer(X))


class _WithShares(StandIn):
    def predict_proba(self, X: Any) -> Floats:
        return self._answer(X).reshape(len(X), -1)


class PlainLinear(StandIn):
    coef_: Floats

    def _outputs(self, X: Floats) -> Floats:
        return (X @ self.coef_.T + self.intercept_).reshape(len(X), -1)


class PlainLinearClassifier(PlainLinear, _WithMargins):
    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.classes_ = getattr(fitted, "_label_binarizer", fitted).classes_  # as ridge keeps them


class PlainLogistic(PlainLinear, _WithLogOdds):
    @staticmethod
    def suits(fitted: Any) -> bool:
        is_against_rest = fitted.solver == "liblinear" and len(fitted.classes_) > 2
        return not is_against_rest and vars(fitted).get("multi_class") not in ("ovr", "multinomial")


class PlainForest(StandIn):
    """The mean of some trees, or one tree."""

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        members = np.ravel(getattr(fitted, "estimators_", [fitted]))
        self.trees = [
            (*(tree.nodes[name].copy() for name in _FIELDS), tree.values[:, 0])
            for tree in (member.tree_ for member in members)
        ]
        self._check()

    @staticmethod
    def suits(fitted: Any) -> bool:
        return fitted.n_outputs_ == 1 and vars(fitted).get("categorical_features") is None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._check()

    def _check(self) -> None:
        for left, right, feature, *_ in self.trees:
            if not nodes_are_sound(left == -1, left, right, feature, self.n_features_in_):
                raise ValueError("a tree is damaged")

    def _outputs(self, X: Floats) -> Floats:
        rows = X.astype(np.float32)  # as scikit-learn's trees see them
        return np.divide(sum(_leaf_values(rows, *tree) for tree in self.trees), len(self.trees))


class PlainForestClassifier(PlainForest, _WithShares):
    pass


class PlainBoosting(PlainForest):
    """Trees that add to a start, taking turns among the outputs."""

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.learning_rate = fitted.learning_rate
        if (prior := getattr(fitted.init_, "class_prior_", None)) is None:
            self.start = fitted.init_.constant_.ravel()
        else:
            is_binary = len(prior) == 2
            self.start = logit(prior[1:]) if is_binary else np.log(prior) - np.log(prior).mean()

    @staticmethod
    def suits(fitted: Any) -> bool:
        is_usual = fitted.init is None and fitted.loss != "exponential"
        return is_usual and vars(fitted).get("categorical_features") is None

    def _outputs(self, X: Floats) -> Floats:
        rows, sums = X.astype(np.float32), np.tile(self.start, (len(X), 1))
        for turn, tree in enumerate(self.trees):
            sums[:, turn % len(self.start)] += self.learning_rate * _leaf_values(rows, *tree)[:, 0]
        return sums


class PlainBoostingClassifier(PlainBoosting, _WithLogOdds):
    pass


class PlainKernel(StandIn):
    """A weighted sum of kernels, one at each support vector."""

    support_vectors_: Floats
    dual_coef_: Floats

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.kernel, self.gamma = fitted.kernel, fitted._gamma
        self.degree, self.coef0 = fitted.degree, fitted.coef0
        self.weights = self.dual_coef_.T

    @staticmethod
    def suits(fitted: Any) -> bool:
        is_usual = vars(fitted).get("decision_function_shape", "ovr") == "ovr"
        return is_usual and not len(fitted._probA) and fitted.kernel != "precomputed"

    def _outputs(self, X: Floats) -> Floats:
        blocks = gen_batches(len(X), 1 + CHUNK_CELLS // (1 + len(self.weights)))
        return (
            np.vstack([self._kernel(X[rows]) @ self.weights for rows in blocks]) + self.intercept_
        )

    def _kernel(self, X: Floats) -> Floats:
        if self.kernel == "rbf":
            return np.exp(-self.gamma * cdist(X, self.support_vectors_, "sqeuclidean"))
        products = X @ self.support_vectors_.T
        if self.kernel == "linear":
            return products
        inner = self.gamma * products + self.coef0
        return inner**self.degree if self.kernel == "poly" else np.tanh(inner)


class PlainKernelClassifier(PlainKernel, _WithMargins):
    """With more than two classes each pair votes, and the margins settle ties."""

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.pairs = np.array(list(combinations(range(len(self.classes_)), 2)))
        owner = np.repeat(np.arange(len(self.classes_)), fitted._n_support)
        self.weights = np.column_stack(
            [
                self.dual_coef_[second - 1] * (owner == first)
                + self.dual_coef_[first] * (owner == second)
                for first, second in self.pairs
            ]
        )

    def _outputs(self, X: Floats) -> Floats:
        margins = super()._outputs(X)
        if len(self.pairs) == 1:
            return margins
        first, second = np.eye(len(self.classes_))[self.pairs.T]
        lead = margins @ (first - second)
        return (margins >= 0) @ first + (margins < 0) @ second + lead / (3 * (np.abs(lead) + 1))


class PlainGaussianBayes(_WithShares):
    class_prior_: Floats
    theta_: Floats
    var_: Floats

    def _outputs(self, X: Floats) -> Floats:
        costs = [
            (np.square(X - mean) / variance + np.log(variance)).sum(axis=1) / 2
            for mean, variance in zip(self.theta_, self.var_, strict=True)
        ]
        return softmax(np.log(self.class_prior_) - np.transpose(costs), axis=1)


class PlainCategoricalBayes(_WithShares):
    class_log_prior_: Floats

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.tables = fitted.feature_log_prob_

    def _outputs(self, X: Floats) -> Floats:
        logs = sum(
            table.T[codes] for table, codes in zip(self.tables, X.T.astype(int), strict=True)
        )
        return softmax(logs + self.class_log_prior_, axis=1)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Number) or (isinstance(value, np.ndarray) and value.dtype != object)


def _leaf_values(X: NDArray[np.float32], *tree: NDArray[Any]) -> Floats:
    left, right, feature, threshold, gap_goes_left, values = tree
    reached, moving = np.zeros(len(X), dtype=np.intp), np.arange(len(X))
    while len(moving := moving[left[reached[moving]] != -1]):
        nodes = reached[moving]
        cells = X[moving, feature[nodes]]
        goes_left = np.where(np.isnan(cells), gap_goes_left[nodes], cells <= threshold[nodes])
        reached[moving] = np.where(goes_left, left[nodes], right[nodes])
    return values[reached]


_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
_ORIGINALS = {
    PlainLinear: ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet", "LinearSVR"],
    PlainLinearClassifier: ["LinearSVC", "RidgeClassifier", "RidgeClassifierCV"],
    PlainLogistic: ["LogisticRegression", "LinearDiscriminantAnalysis"],
    PlainForest: [f"{name}Regressor" for name in _FORESTS],
    PlainForestClassifier: [f"{name}Classifier" for name in _FORESTS],
    PlainBoosting: ["GradientBoostingRegressor"],
    PlainBoostingClassifier: ["GradientBoostingClassifier"],
    PlainKernel: ["SVR", "NuSVR"],
    PlainKernelClassifier: ["SVC", "NuSVC"],
    PlainGaussianBayes: ["GaussianNB"],
    PlainCategoricalBayes: ["CategoricalNB"],
}
STAND_INS: dict[str, type[StandIn]] = {
    name: stand_in for stand_in, names in _ORIGINALS.items() for name in names
}
