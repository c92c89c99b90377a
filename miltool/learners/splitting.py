"""Gets the groups to a scikit-learn estimator that makes folds of its own."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from miltool.core.errors import warn
from miltool.core.folds import BagFolds


def keep_groups_whole(model: Any, X: Any, y: NDArray[Any], groups: NDArray[Any]) -> None:
    """Turn each `cv` of this unfitted copy into its folds, as only a search passes groups on.

    Which splitter to use is the user's choice, so one that cuts a group only gets a warning.
    """
    for part in _parts(model):
        if isinstance(part.cv, BagFolds) or "Group" in type(part.cv).__name__:
            part.cv = list(part.cv.split(X, y, groups))
        elif not isinstance(part.cv, str) and len(set(groups.tolist())) < len(groups):
            warn(
                f"the inner folds of {type(part).__name__} can split a bag or a group, which "
                "favours settings that overfit; give it cv=miltool.BagFolds()."
            )


def _parts(model: Any) -> Iterator[Any]:
    """The model or, of a pipeline, the steps: all that is fitted on the very same rows."""
    if hasattr(model, "steps"):
        for _, step in model.steps:
            yield from _parts(step)
    elif hasattr(model, "get_params") and "cv" in model.get_params(deep=False):
        yield model
