"""Keeps the rows of a group together in the inner folds of a scikit-learn estimator.

A group is a bag or a patient. A learner such as `LogisticRegressionCV` makes folds of its own. If
those folds split a group, the learner chooses settings that overfit.
"""

import re
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from miltool.core.errors import warn
from miltool.core.folds import BagFolds
from miltool.core.identity import library_of

# These fit their inner estimators on exactly the rows that they get.
_SAME_ROWS_WRAPPERS = re.compile(
    "Pipeline|FeatureUnion|ColumnTransformer|TransformedTargetRegressor"
    "|VotingClassifier|VotingRegressor|SelectFromModel|OneVsRestClassifier"
)


def keep_groups_whole(model: Any, X: Any, y: NDArray[Any], groups: NDArray[Any]) -> None:
    """Replace each group-aware `cv` in an unfitted model by the list of its folds, in place.

    A group-aware `cv` is miltool's splitter `BagFolds`, or a splitter such as `GroupKFold`. It is
    replaced because, of scikit-learn's estimators, only a search passes `groups` on to its
    splitter. Any other `cv`, or early stopping, may split a group, but is the user's choice and so
    only gets a warning.
    """
    for estimator, has_all_rows in _nested_estimators(model, True):
        params = estimator.get_params(deep=False)
        cv = params.get("cv", "none")  # a string, such as "prefit", means that there are no folds
        makes_inner_folds = _stops_early(params) or not isinstance(cv, str)
        if has_all_rows and (isinstance(cv, BagFolds) or "Group" in type(cv).__name__):
            estimator.cv = list(cv.split(X, y, groups))
        elif makes_inner_folds and len(set(groups.tolist())) < len(groups):
            hint = "; give it cv=miltool.BagFolds()" if has_all_rows and "cv" in params else ""
            warn(
                f"the inner folds of {type(estimator).__name__} can split a bag or a group, which "
                f"favours settings that overfit{hint}."
            )


def _nested_estimators(value: Any, has_all_rows: bool) -> Iterator[tuple[Any, bool]]:
    """Yield each estimator inside `value`, and whether it will be fitted on all the rows.

    miltool's own estimators are left out, as they keep groups whole by themselves.
    """
    if isinstance(value, list | tuple):
        for item in value:
            yield from _nested_estimators(item, has_all_rows)
    elif hasattr(type(value), "get_params") and library_of(type(value)) != "miltool":
        yield value, has_all_rows
        passes_all = has_all_rows and bool(_SAME_ROWS_WRAPPERS.fullmatch(type(value).__name__))
        yield from _nested_estimators(list(value.get_params(deep=False).values()), passes_all)


def _stops_early(params: dict[str, Any]) -> bool:
    """Return whether these parameters turn on early stopping by a random share of the rows."""
    is_on = params.get("early_stopping", params.get("n_iter_no_change"))
    return bool(params.get("validation_fraction") and is_on and is_on != "auto")
