"""What every task declares."""

from collections.abc import Mapping, Sequence, Sized
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag

Classes = tuple[str, ...]  # in the order of their codes; of two, the negative one first


class Task:
    """What is to be predicted of a bag. The defaults suit a task whose answer is one number."""

    name: str  # as files and users know it
    estimator_type: str  # scikit-learn's word for its estimators
    mixin: str  # the name of the base class that marks them
    options: tuple[str, ...]  # the reading options that name the columns of y
    has_classes = False
    has_positive = False  # whether that option applies
    has_regions = True  # whether an interval or a set can hold the truth
    is_relative = False  # whether a score means something only beside other bags'
    stratum = ""  # what `strata` tells apart, if folds are stratified
    metrics: tuple[str, ...]  # every run computes these
    shown_by_run: tuple[str, ...]
    shown_by_compare: tuple[str, ...]
    tuned_by: str
    judged_by: tuple[str, ...]  # whether a subgroup is worse; the first also weighs the features
    plot: str  # which of its plots the report draws
    answer = "prediction"  # the column in which a model gives it
    # For messages: what y holds, what a high score speaks for, and which bags are `needed`.
    truths, high, needed_ones = "targets", "a high target", ""
    predicts = "a number"

    def shown_alone(self, classes: Sized) -> tuple[str, ...]:
        """The metrics that a run on one data set shows, unless it names its own."""
        return self.shown_by_compare

    def asked_by(self) -> str:
        """The reading options that ask for it, for a message."""
        return " and ".join(map(flag, self.options))

    def checked(
        self, labels: NDArray[Any], positive: object = None, loaded_with: object = None
    ) -> tuple[Classes, NDArray[Any]]:
        """From a user's labels, the classes and the y that hooks get."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        """There is one of each, in any process."""
        return resolve_name, (f"miltool.core.tasks:{self.name.upper()}",)

    def __repr__(self) -> str:
        return self.name.upper()

    def columns(self, y: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """y as plain numbers or truth values, by the option that names each column."""
        return {self.options[0]: y}

    def is_known(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        return ~np.isnan(y)

    def flaw(self, y: NDArray[Any]) -> str:
        """Why nothing can be learnt from these bags, if so."""
        return "" if len(np.unique(y)) > 1 else "the target never varies"

    def facts(self, y: NDArray[Any], names: Mapping[str, str]) -> dict[str, Any]:
        """What `info` tells of the known y. `names` are its columns', by option."""
        return {}

    def counted(self, strata: Sequence[int]) -> str:
        """What a table's title adds, from the number of bags in each stratum."""
        return ""

    def made_up(self, levels: Floats) -> NDArray[Any]:
        """A y for bags whose scores should rise with these levels, from 0 to 1."""
        return levels

    def for_selection(self, y: NDArray[Any], weights: Floats) -> NDArray[Any]:
        """The classes or the numbers that features are ranked by."""
        return y

    def needed(self, y: NDArray[Any]) -> list[NDArray[np.bool_]]:
        """A mask for each kind of bag that no fold can do without."""
        strata = self.strata(y)
        return [strata == code for code in np.unique(strata)]

    def strata(self, y: NDArray[Any]) -> Ints:
        """What folds and samples of the bags are balanced on."""
        return np.zeros(len(y), dtype=np.intp)

    def standardised(self, y: NDArray[Any]) -> tuple[NDArray[Any], float, float]:
        """y as `loss` takes it; and the centre and the unit that turn outputs into scores."""
        centre, unit = float(y.mean()), float(y.std())
        return (y - centre) / (unit or 1), centre, unit

    def n_outputs(self, y: NDArray[Any]) -> int:
        return 1

    def loss(self, y: NDArray[Any], outputs: Floats, shares: Floats) -> tuple[float, Floats]:
        """Of outputs in the shape (n_bags, n_outputs), the mean loss by the bags' shares; and its
        slope by each output, over that bag's share."""
        errors = outputs - y[:, None]
        return float(shares @ errors[:, 0] ** 2), 2 * errors

    def run_columns(
        self, y: NDArray[Any], scores: Floats, proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """What a run's predictions hold of each tested bag."""
        return {"label": y, "prediction": scores, "score": scores, "probability": np.nan}

    def y_in(self, predictions: Any) -> NDArray[Any]:
        """From a table with the `run_columns`, unless those name classes."""
        return predictions["label"].to_numpy()

    def model_columns(self, scores: Floats, proba: dict[str, Floats]) -> dict[str, Floats]:
        """What a model says of each new bag beside its prediction. `proba` is by class."""
        return {}

    def errors(self, y: NDArray[Any], scores: Floats, proba: Any) -> Floats:
        """A row for each bag: how far the answer is from y. Later columns break ties."""
        return np.abs(y - scores)[:, None]

    def region(self, scores: Floats, proba: Any, bounds: Floats) -> NDArray[Any]:
        """A row for each bag: every y whose error would be within the bound. Here, its two ends.

        `bounds` has a row for each class, or else one.
        """
        return np.column_stack([scores - bounds[0, 0], scores + bounds[0, 0]])

    def region_columns(self, region: NDArray[Any], classes: Classes) -> dict[str, Any]:
        return {"low": region[:, 0], "high": region[:, 1]}

    def covered(self, y: NDArray[Any], region: NDArray[Any]) -> tuple[NDArray[np.bool_], Any]:
        """Whether each bag's region holds its y, and how wide it is."""
        return (region[:, 0] <= y) & (y <= region[:, 1]), region[:, 1] - region[:, 0]
