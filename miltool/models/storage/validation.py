"""Check the indices and array shapes in the estimators of a loaded model.

Compiled code follows a tree's or an SVM's indices without checking them, so a damaged file could
crash the process. `Unpacker`, which rebuilds a model from its file, runs these checks before the
model is used. Each kind of estimator is recognised by an attribute that it has when fitted.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


def check_indices(objects: Iterable[Any]) -> None:
    """Raise ValueError if an estimator among the objects has invalid indices or shapes."""
    estimators = [item for item in objects if isinstance(item, BaseEstimator)]
    for attribute, is_valid in _CHECK_BY_ATTRIBUTE.items():
        for estimator in estimators:
            if attribute in vars(estimator) and not is_valid(estimator):
                raise ValueError(f"the indices or shapes of {type(estimator).__name__} are invalid")


def nodes_are_valid(is_leaf: Any, left: Any, right: Any, feature: Any, n_features: int) -> bool:
    """Return whether every path through a tree ends, and tests only features that exist.

    The arrays have an entry for each node. `left` and `right` are the indices of its children.
    """
    splits = np.flatnonzero(~is_leaf)
    children, features = np.array([left, right])[:, splits], feature[splits]
    is_acyclic = len(is_leaf) > 0 and ((splits < children) & (children < len(is_leaf))).all()
    return bool(is_acyclic and ((features >= 0) & (features < n_features)).all())


def _c45_is_valid(learner: Any) -> bool:
    """Return True or raise: miltool's C4.5 checks its indices when `_leaves` finds a leaf."""
    if type(learner).__name__ == "C45":
        learner._leaves(np.zeros((1, learner.feature_.max() + 1)))  # `feature_`: split columns
    return True


def _tree_is_valid(learner: Any) -> bool:
    """Check a scikit-learn decision tree. Another kind of `tree_` passes."""
    tree = learner.tree_
    if not hasattr(tree, "node_count"):
        return True
    if not 0 < tree.node_count <= tree.capacity:
        return False
    left, right = tree.children_left, tree.children_right
    return nodes_are_valid(left == -1, left, right, tree.feature, learner.n_features_in_)


def _ensemble_is_valid(ensemble: Any) -> bool:
    """Check that every tree of a scikit-learn ensemble expects the features that it will get.

    scikit-learn checks new data against the ensemble or its first tree, but not the other trees.
    """
    if not hasattr(ensemble, "_make_estimator"):
        return True
    members, n_features = ensemble.estimators_, ensemble.n_features_in_
    if hasattr(ensemble, "_raw_predict_init"):  # gradient boosting, with a tree for each output
        initial_scores = ensemble._raw_predict_init(np.zeros((1, n_features), np.float32))
        if members.shape[1] != initial_scores.shape[1]:
            return False
        members = members.ravel()
    subsets = getattr(ensemble, "estimators_features_", [range(n_features)] * len(members))
    return all(
        member.n_features_in_ == len(features) <= n_features
        for member, features in zip(members, subsets, strict=True)
        if hasattr(member, "tree_")
    )


def _hist_gradient_boosting_is_valid(booster: Any) -> bool:
    """Check the booster's trees. Categorical splits cannot be checked, so they count as invalid."""
    for nodes in (tree.nodes for trees in booster._predictors for tree in trees):
        is_leaf, left, right = nodes["is_leaf"] != 0, nodes["left"], nodes["right"]
        valid = nodes_are_valid(is_leaf, left, right, nodes["feature_idx"], booster.n_features_in_)
        if nodes["is_categorical"].any() or not valid:
            return False
    return getattr(booster, "_preprocessor", None) is None  # set for categorical features


def _libsvm_is_valid(svm: Any) -> bool:
    """Check that the arrays which scikit-learn hands to libsvm agree in their shapes."""
    n_classes, n_vectors = len(svm._n_support), len(svm.support_)
    n_pairs = n_classes * (n_classes - 1) // 2
    is_classifier = svm._impl in ("c_svc", "nu_svc")
    return (
        svm.kernel in ("linear", "poly", "rbf", "sigmoid")
        and svm._n_support.min() >= 0
        and (svm._n_support.sum() == n_vectors if is_classifier else n_classes == 2)
        and svm.support_vectors_.shape == (n_vectors, svm.n_features_in_)
        and svm._dual_coef_.shape == (n_classes - 1, n_vectors)
        and svm._intercept_.shape == (n_pairs,)
        and len(svm._probA) == len(svm._probB) in (0, n_pairs)
    )


_CHECK_BY_ATTRIBUTE = {
    "child_": _c45_is_valid,  # the children of the nodes in miltool's C4.5 tree
    "tree_": _tree_is_valid,
    "_predictors": _hist_gradient_boosting_is_valid,
    "_dual_coef_": _libsvm_is_valid,
    "estimators_": _ensemble_is_valid,  # last, as it may predict with a member
}
