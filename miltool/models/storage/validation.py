"""Finds the wild indices and shapes of a damaged model, which compiled code would follow."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


def check_indices(objects: Iterable[Any]) -> None:
    """Raise ValueError if any is unsound. They are told by the attribute that holds the indices."""
    objects = [part for part in objects if isinstance(part, BaseEstimator)]
    for attribute, is_sound in _CHECKS.items():
        for part in objects:
            if attribute in vars(part) and not is_sound(part):
                raise ValueError(f"the indices or shapes of {type(part).__name__} are unsound")


def nodes_are_sound(is_leaf: Any, left: Any, right: Any, feature: Any, n_features: int) -> bool:
    """Whether every path through a tree ends, and reads only columns that there are."""
    inner = np.flatnonzero(~is_leaf)
    children, tested = np.array([left, right])[:, inner], feature[inner]
    in_order = len(is_leaf) > 0 and ((inner < children) & (children < len(is_leaf))).all()
    return bool(in_order and ((tested >= 0) & (tested < n_features)).all())


def _c45_is_sound(learner: Any) -> bool:
    if type(learner).__name__ == "C45":
        learner._leaves(np.zeros((1, learner.feature_.max() + 1)))  # it checks as it descends
    return True


def _tree_is_sound(learner: Any) -> bool:
    tree = learner.tree_
    if not hasattr(tree, "node_count"):
        return True
    if not 0 < tree.node_count <= tree.capacity:
        return False
    left, right = tree.children_left, tree.children_right
    return nodes_are_sound(left == -1, left, right, tree.feature, learner.n_features_in_)


def _ensemble_is_sound(ensemble: Any) -> bool:
    """scikit-learn checks new data against the ensemble or its first tree, and not the others."""
    if not hasattr(ensemble, "_make_estimator"):
        return True
    members, width = ensemble.estimators_, ensemble.n_features_in_
    if hasattr(ensemble, "_raw_predict_init"):
        start = ensemble._raw_predict_init(np.zeros((1, width), np.float32))
        if members.shape[1] != start.shape[1]:
            return False
        members = members.ravel()
    subsets = getattr(ensemble, "estimators_features_", [range(width)] * len(members))
    return all(
        member.n_features_in_ == len(subset) <= width
        for member, subset in zip(members, subsets, strict=True)
        if hasattr(member, "tree_")
    )


def _histogram_trees_are_sound(booster: Any) -> bool:
    width = booster.n_features_in_
    return getattr(booster, "_preprocessor", None) is None and all(
        not nodes["is_categorical"].any()
        and nodes_are_sound(
            nodes["is_leaf"] != 0, nodes["left"], nodes["right"], nodes["feature_idx"], width
        )
        for nodes in (tree.nodes for trees in booster._predictors for tree in trees)
    )


def _libsvm_is_sound(svm: Any) -> bool:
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


_CHECKS = {
    "child_": _c45_is_sound,
    "tree_": _tree_is_sound,
    "_predictors": _histogram_trees_are_sound,
    "_dual_coef_": _libsvm_is_sound,
    "estimators_": _ensemble_is_sound,  # last, as it may ask the others
}
