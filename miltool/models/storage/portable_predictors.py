"""NumPy replacements for estimators that were fitted by another version of scikit-learn.

scikit-learn does not promise that a fitted estimator works in another version. So when such a model
file is loaded, each estimator in `PORTABLE_PREDICTORS` is replaced by a predictor from this module.
The predictor is built from `fitted`, a namespace of the original estimator's stored attributes, and
cannot be refitted.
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
from miltool.core.scores import predicted_codes, scores_to_proba  # codes: indices into classes_
from miltool.models.storage.validation import nodes_are_valid

_NODE_FIELDS = ("left_child", "right_child", "feature", "threshold", "missing_go_to_left")


class PortablePredictor:
    """The base class. It keeps the original's numeric fitted attributes, such as `coef_`."""

    classes_: NDArray[Any]
    intercept_: Any
    n_features_in_: int

    def __init__(self, fitted: Any) -> None:
        for name, value in vars(fitted).items():
            if name == "classes_" or (name.endswith("_") and _is_numeric(value)):
                setattr(self, name, value)

    @staticmethod
    def supports(fitted: Any) -> bool:
        """Return False if the original has a rare setting that this class does not reproduce.

        The original estimator is then loaded instead, with a warning that it may predict wrongly.
        """
        return True

    def _outputs(self, X: Floats) -> Floats:
        """Return the predictions, scores or probabilities, in shape (n_rows, n_outputs)."""
        raise NotImplementedError

    def _checked_outputs(self, X: Any) -> Floats:
        """Validate X and return its outputs, in shape (n_rows,) if there is only one."""
        rows = np.asarray(X, dtype=float)
        if rows.shape[1:] != (self.n_features_in_,):
            raise ValueError(f"expected {self.n_features_in_} features, not shape {rows.shape}.")
        outputs = self._outputs(rows)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Any) -> NDArray[Any]:
        outputs = self._checked_outputs(X)
        return self.classes_[predicted_codes(outputs)] if hasattr(self, "classes_") else outputs


class _WithDecisionFunction(PortablePredictor):
    """A classifier whose outputs are scores."""

    def decision_function(self, X: Any) -> Floats:
        return self._checked_outputs(X)


class _WithLogOdds(_WithDecisionFunction):
    """A classifier whose outputs are log odds or, with more than two classes, softmax logits."""

    def predict_proba(self, X: Any) -> Floats:
        return scores_to_proba(self._checked_outputs(X))


class _WithProbabilities(PortablePredictor):
    """A classifier whose outputs are probabilities."""

    def predict_proba(self, X: Any) -> Floats:
        return self._checked_outputs(X).reshape(len(X), -1)


class PortableLinear(PortablePredictor):
    """A linear regressor."""

    coef_: Floats

    def _outputs(self, X: Floats) -> Floats:
        return (X @ self.coef_.T + self.intercept_).reshape(len(X), -1)


class PortableLinearClassifier(PortableLinear, _WithDecisionFunction):
    """A linear classifier without probabilities."""

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.classes_ = getattr(
            fitted, "_label_binarizer", fitted
        ).classes_  # as in RidgeClassifier


class PortableLogistic(PortableLinear, _WithLogOdds):
    """Logistic regression, or linear discriminant analysis."""

    @staticmethod
    def supports(fitted: Any) -> bool:
        is_one_vs_rest = fitted.solver == "liblinear" and len(fitted.classes_) > 2
        return not is_one_vs_rest and vars(fitted).get("multi_class") not in ("ovr", "multinomial")


class PortableForest(PortablePredictor):
    """A regression tree, or the mean of several.

    Each of `trees` is a tuple of arrays with an entry for each node: the `_NODE_FIELDS`, and then
    the outputs. A leaf has the left child -1.
    """

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.trees = []
        for member in np.ravel(getattr(fitted, "estimators_", [fitted])):
            node_arrays = [member.tree_.nodes[name].copy() for name in _NODE_FIELDS]
            self.trees.append((*node_arrays, member.tree_.values[:, 0]))
        self._check_trees()

    @staticmethod
    def supports(fitted: Any) -> bool:
        return fitted.n_outputs_ == 1 and vars(fitted).get("categorical_features") is None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._check_trees()

    def _check_trees(self) -> None:
        """Raise ValueError if a damaged file has given a tree invalid indices."""
        for left, right, feature, *_ in self.trees:
            if not nodes_are_valid(left == -1, left, right, feature, self.n_features_in_):
                raise ValueError("a tree is damaged")

    def _outputs(self, X: Floats) -> Floats:
        rows = X.astype(np.float32)  # as scikit-learn's trees see them
        return np.divide(sum(_leaf_values(rows, *tree) for tree in self.trees), len(self.trees))


class PortableForestClassifier(PortableForest, _WithProbabilities):
    """A classification tree, or the mean of the probabilities of several."""


class PortableBoosting(PortableForest):
    """Gradient boosting: the sum of the trees and of `start`, which has a value for each output.

    With one output for each class, tree i adds to the output i modulo n_classes.
    """

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.learning_rate = fitted.learning_rate
        if (prior := getattr(fitted.init_, "class_prior_", None)) is None:
            self.start = fitted.init_.constant_.ravel()
        else:
            is_binary = len(prior) == 2
            self.start = logit(prior[1:]) if is_binary else np.log(prior) - np.log(prior).mean()

    @staticmethod
    def supports(fitted: Any) -> bool:
        has_plain_sum = fitted.init is None and fitted.loss != "exponential"
        return has_plain_sum and vars(fitted).get("categorical_features") is None

    def _outputs(self, X: Floats) -> Floats:
        rows, sums = X.astype(np.float32), np.tile(self.start, (len(X), 1))
        for index, tree in enumerate(self.trees):
            sums[:, index % len(self.start)] += self.learning_rate * _leaf_values(rows, *tree)[:, 0]
        return sums


class PortableBoostingClassifier(PortableBoosting, _WithLogOdds):
    """Gradient boosting for classes."""


class PortableKernel(PortablePredictor):
    """Support vector regression: a weighted sum of kernels, one at each support vector.

    `weights` has the shape (n_support_vectors, n_outputs).
    """

    support_vectors_: Floats
    dual_coef_: Floats

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.kernel, self.gamma = fitted.kernel, fitted._gamma
        self.degree, self.coef0 = fitted.degree, fitted.coef0
        self.weights = self.dual_coef_.T

    @staticmethod
    def supports(fitted: Any) -> bool:
        """Return False for scores by pair of classes, Platt's probabilities or a Gram matrix."""
        scores_by_class = vars(fitted).get("decision_function_shape", "ovr") == "ovr"
        return scores_by_class and not len(fitted._probA) and fitted.kernel != "precomputed"

    def _outputs(self, X: Floats) -> Floats:
        """Compute the kernel matrix in blocks of about `CHUNK_CELLS` entries, to save memory."""
        blocks = gen_batches(len(X), 1 + CHUNK_CELLS // (1 + len(self.weights)))
        sums = np.vstack([self._kernel(X[rows]) @ self.weights for rows in blocks])
        return sums + self.intercept_

    def _kernel(self, X: Floats) -> Floats:
        if self.kernel == "rbf":
            return np.exp(-self.gamma * cdist(X, self.support_vectors_, "sqeuclidean"))
        products = X @ self.support_vectors_.T
        if self.kernel == "linear":
            return products
        inner = self.gamma * products + self.coef0
        return inner**self.degree if self.kernel == "poly" else np.tanh(inner)


class PortableKernelClassifier(PortableKernel, _WithDecisionFunction):
    """An SVM classifier, with one SVM for each of the `pairs` of classes.

    With more than two classes, a class's score is that of `SVC.decision_function`: the number of
    pairs that it wins, plus its summed margins squashed to between -1/3 and 1/3, so that they only
    settle ties. `predict` takes the highest score, as `SVC.predict` does only with `break_ties`.

    libsvm sorts the support vectors by class, and gives `dual_coef_` n_classes - 1 rows. For the
    pair of classes i < j, the vectors of class i have their coefficients in row j - 1, and those of
    class j in row i.
    """

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.pairs = np.array(list(combinations(range(len(self.classes_)), 2)))
        vector_class = np.repeat(np.arange(len(self.classes_)), fitted._n_support)
        first, second = self.pairs.T
        weights = self.dual_coef_[second - 1] * (vector_class == first[:, None])
        weights += self.dual_coef_[first] * (vector_class == second[:, None])
        self.weights = np.ascontiguousarray(weights.T)  # (n_support_vectors, n_pairs)

    def _outputs(self, X: Floats) -> Floats:
        margins = super()._outputs(X)
        if len(self.pairs) == 1:
            return margins
        first, second = np.eye(len(self.classes_))[self.pairs.T]
        margin_sums = margins @ (first - second)
        votes = (margins >= 0) @ first + (margins < 0) @ second
        return votes + margin_sums / (3 * (np.abs(margin_sums) + 1))


class PortableGaussianBayes(_WithProbabilities):
    """Gaussian naive Bayes."""

    class_prior_: Floats
    theta_: Floats
    var_: Floats

    def _outputs(self, X: Floats) -> Floats:
        negative_log_likelihoods = [
            (np.square(X - mean) / variance + np.log(variance)).sum(axis=1) / 2
            for mean, variance in zip(self.theta_, self.var_, strict=True)
        ]
        return softmax(np.log(self.class_prior_) - np.transpose(negative_log_likelihoods), axis=1)


class PortableCategoricalBayes(_WithProbabilities):
    """Categorical naive Bayes. `tables` has each feature's log probabilities by class and code."""

    class_log_prior_: Floats

    def __init__(self, fitted: Any) -> None:
        super().__init__(fitted)
        self.tables = fitted.feature_log_prob_

    def _outputs(self, X: Floats) -> Floats:
        log_likelihood = sum(
            table.T[codes] for table, codes in zip(self.tables, X.T.astype(int), strict=True)
        )
        return softmax(log_likelihood + self.class_log_prior_, axis=1)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Number) or (isinstance(value, np.ndarray) and value.dtype != object)


def _leaf_values(X: NDArray[np.float32], *tree: NDArray[Any]) -> Floats:
    """Return the outputs of the leaf that each row reaches, in shape (n_rows, n_outputs)."""
    left, right, feature, threshold, missing_goes_left, values = tree
    node_of_row, active = np.zeros(len(X), dtype=np.intp), np.arange(len(X))
    while len(active := active[left[node_of_row[active]] != -1]):  # the rows not yet at a leaf
        nodes = node_of_row[active]
        x = X[active, feature[nodes]]
        goes_left = np.where(np.isnan(x), missing_goes_left[nodes], x <= threshold[nodes])
        node_of_row[active] = np.where(goes_left, left[nodes], right[nodes])
    return values[node_of_row]


_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
_SKLEARN_CLASSES = {
    PortableLinear: ["LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet", "LinearSVR"],
    PortableLinearClassifier: ["LinearSVC", "RidgeClassifier", "RidgeClassifierCV"],
    PortableLogistic: ["LogisticRegression", "LinearDiscriminantAnalysis"],
    PortableForest: [f"{name}Regressor" for name in _FORESTS],
    PortableForestClassifier: [f"{name}Classifier" for name in _FORESTS],
    PortableBoosting: ["GradientBoostingRegressor"],
    PortableBoostingClassifier: ["GradientBoostingClassifier"],
    PortableKernel: ["SVR", "NuSVR"],
    PortableKernelClassifier: ["SVC", "NuSVC"],
    PortableGaussianBayes: ["GaussianNB"],
    PortableCategoricalBayes: ["CategoricalNB"],
}
PORTABLE_PREDICTORS: dict[str, type[PortablePredictor]] = {
    name: portable for portable, names in _SKLEARN_CLASSES.items() for name in names
}
