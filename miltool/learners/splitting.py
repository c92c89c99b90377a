"""Gets the groups to a scikit-learn estimator that makes folds of its own."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from miltool.core.errors import warn
from miltool.core.folds import BagFolds
from miltool.core.identity import library_of

# These fit their parts on the very rows that they get.
_PASSING_ROWS_ON = (
    *("Pipeline", "FeatureUnion", "ColumnTransformer", "TransformedTargetRegressor"),
    *("VotingClassifier", "VotingRegressor", "SelectFromModel", "OneVsRestClassifier"),
)


def keep_groups_whole(model: Any, X: Any, y: NDArray[Any], groups: NDArray[Any]) -> None:
    """Turn each `cv` of this unfitted copy into its folds, as only a search passes groups on.

    How to split is the user's choice, so a way that cuts a group only gets a warning.
    """
    for part, has_all_rows in _parts(model, True):
        settings = part.get_params(deep=False)
        cv = settings.get("cv", "none")
        if has_all_rows and (isinstance(cv, BagFolds) or "Group" in type(cv).__name__):
            part.cv = list(cv.split(X, y, groups))
        elif (_stops_early(settings) or not isinstance(cv, str)) and _has_repeats(groups):
            can_be_mended = has_all_rows and "cv" in settings
            warn(
                f"the inner folds of {type(part).__name__} can split a bag or a group, which "
                f"favours settings that overfit{'; give it cv=miltool.BagFolds()' * can_be_mended}."
            )


def _parts(value: Any, has_all_rows: bool) -> Iterator[tuple[Any, bool]]:
    """Each estimator in it, but for miltool's, which see to their own groups."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, has_all_rows)
    elif hasattr(type(value), "get_params") and library_of(type(value)) != "miltool":
        inner = list(value.get_params(deep=False).values())
        yield value, has_all_rows
        yield from _parts(inner, has_all_rows and type(value).__name__ in _PASSING_ROWS_ON)


def _stops_early(settings: dict[str, Any]) -> bool:
    """By a random share of the rows."""
    is_on = settings.get("early_stopping", settings.get("n_iter_no_change"))
    return bool(settings.get("validation_fraction") and is_on and is_on != "auto")


def _has_repeats(groups: NDArray[Any]) -> bool:
    return len(set(groups.tolist())) < len(groups)
