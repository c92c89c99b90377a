"""The base class of the tasks, which gathers all that depends on what is predicted of a bag.

Here y is the outcome in the form that methods are fitted on: class codes, targets or survival
records. `y_score` is a model's score or prediction for each bag, and `y_proba` its probabilities of
the classes. A *region* is a conformal prediction: an interval for a target, or a set of classes.
"""

from collections.abc import Mapping, Sequence, Sized
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import flag  # spells an option as the user would write it

Classes = tuple[str, ...]  # their names, in the order of their codes; of two, the negative first


class Task:
    """A kind of prediction problem. The defaults suit a task that predicts one number.

    Attributes
    ----------
    name : str
        The task's name in files and for users.
    estimator_type, mixin : str
        scikit-learn's tag for the task's estimators, and the name of their mixin class.
    options : tuple of str
        The reading options that name the columns of y.
    has_classes, has_positive : bool
        Whether y holds class codes, and whether the option `positive` applies.
    has_times : bool
        Whether y holds times, so that a bag's survival can be predicted at a time.
    supports_conformal : bool
        Whether conformal prediction applies, which needs y to be observed.
    is_relative : bool
        Whether a score has meaning only in comparison with other bags' scores, as a risk does.
    stratum_noun : str
        For messages, what folds are stratified on. It is empty if they are not.
    metrics : tuple of str
        The metrics that every run computes.
    run_metrics, compare_metrics : tuple of str
        The metrics that the commands `run` and `compare` show by default.
    tuning_metric : str
        The metric that tuning optimises by default.
    main_metrics : tuple of str
        The metrics by which a subgroup is judged. The first also measures feature importance.
    ranking_metric : str
        The metric over pairs of bags, which can also be taken within subgroups.
    plot : str
        Which plot of the predictions the report draws.
    prediction_column : str
        The column of `Model.predict` that holds the prediction.
    outcome_noun, high_score_meaning, required_bags_phrase, prediction_noun : str
        Phrases for messages: what y holds, what a high score speaks for, which bags every fold
        needs, and what a model predicts.
    """

    name: str
    estimator_type: str
    mixin: str
    options: tuple[str, ...]
    has_classes = has_positive = has_times = is_relative = False
    supports_conformal = True
    stratum_noun = ""
    metrics: tuple[str, ...]
    run_metrics: tuple[str, ...]
    compare_metrics: tuple[str, ...]
    tuning_metric: str
    main_metrics: tuple[str, ...]
    ranking_metric: str
    plot: str
    prediction_column = "prediction"
    outcome_noun, high_score_meaning, required_bags_phrase = "targets", "a high target", ""
    prediction_noun = "a number"

    def summary_metrics(self, classes: Sized) -> tuple[str, ...]:
        """Return the metrics that a run on one data set shows, unless it names its own."""
        return self.compare_metrics

    def extra_metrics(self, classes: Sized) -> tuple[str, ...]:
        """Return the metrics that only a run on one data set computes unasked."""
        return ()

    def ratio_noun(self, classes: Sized) -> str:
        """Return what a regression of y calls the effect of a term, or "" if that is no ratio."""
        return ""

    def options_hint(self) -> str:
        """Return the reading options that select this task, as text for a message."""
        return " and ".join(map(flag, self.options))

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, NDArray[Any]]:
        """Validate a user's labels, and return the names of the classes and y.

        `positive` is the class that the caller chose, and `default_positive` the one that the bags
        were loaded with.
        """
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, so that each task stays a single object in any process."""
        return resolve_name, (f"miltool.core.tasks:{self.name.upper()}",)

    def __repr__(self) -> str:
        return self.name.upper()

    def columns(self, y: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Return y as columns of numbers or booleans, keyed by the option that names each."""
        return {self.options[0]: y}

    def is_known(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        """Return a mask of the bags whose outcome is not missing."""
        return ~np.isnan(y)

    def outcome_problem(self, y: NDArray[Any]) -> str:
        """Return why nothing can be learnt from this y, or "" if something can."""
        return "" if len(np.unique(y)) > 1 else "the target never varies"

    def describe_outcome(self, y: NDArray[Any], column_names: Mapping[str, str]) -> dict[str, Any]:
        """Return the statistics of y that `info` reports. `column_names` is keyed by option."""
        return {}

    def format_counts(self, counts: Sequence[int]) -> str:
        """Return words for a table's title, given the number of bags with each code of `strata`."""
        return ""

    def synthetic_outcome(self, levels: Floats) -> NDArray[Any]:
        """Return a made-up y in which a higher level (from 0 to 1) calls for a higher score."""
        return levels

    def selection_target(self, y: NDArray[Any], sample_weight: Floats) -> NDArray[Any]:
        """Return the classes or numbers against which feature selection ranks the features."""
        return y

    def required_strata(self, y: NDArray[Any]) -> list[NDArray[np.bool_]]:
        """Return a mask for each stratum of which every fold needs a bag."""
        strata = self.strata(y)
        return [strata == code for code in np.unique(strata)]

    def strata(self, y: NDArray[Any]) -> Ints:
        """Return each bag's stratum, a code on which folds and samples are balanced."""
        return np.zeros(len(y), dtype=np.intp)

    def standardised(self, y: NDArray[Any]) -> tuple[NDArray[Any], float, float]:
        """Return y as `loss` takes it, and the centre and scale that turn outputs into scores.

        By default y stays as it is. Only regression targets are rescaled.
        """
        return y, 0.0, 1.0

    def n_outputs(self, y: NDArray[Any]) -> int:
        """Return the number of outputs per bag that a model trained under `loss` has."""
        return 1

    def loss(self, y: NDArray[Any], outputs: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return the weighted mean loss of the outputs, and its gradient. Here it is squared error.

        `outputs` has the shape (n_bags, n_outputs), and the `weights` of the bags sum to 1. The
        gradient is with respect to `outputs`, and each of its rows is divided by that bag's weight.
        """
        errors = outputs - y[:, None]
        return float(weights @ errors[:, 0] ** 2), 2 * errors

    def run_columns(
        self, y: NDArray[Any], y_score: Floats, y_proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """Return the columns that a run's table of predictions has for these test bags."""
        return {"label": y, "prediction": y_score, "score": y_score, "probability": np.nan}

    def outcome_from_table(self, predictions: Any) -> NDArray[Any]:
        """Return y from a run's table of predictions. This is not for classification."""
        return predictions["label"].to_numpy()

    def model_columns(self, y_score: Floats, y_proba: dict[str, Floats]) -> dict[str, Floats]:
        """Return what `Model.predict` shows beside the prediction, such as probabilities.

        `y_proba` is keyed by class name.
        """
        return {}

    def nonconformity(self, y: NDArray[Any], y_score: Floats, y_proba: Any) -> Floats:
        """Return a row for each bag with its nonconformity score: how far the prediction is from y.

        Any columns after the first break ties.
        """
        return np.abs(y - y_score)[:, None]

    def region(self, y_score: Floats, y_proba: Any, bounds: Floats) -> NDArray[Any]:
        """Return a row for each bag that describes every y whose nonconformity is within `bounds`.

        Here the row is the two ends of an interval. `bounds` holds the greatest accepted rows of
        `nonconformity`: one for each class, or else a single one.
        """
        return np.column_stack([y_score - bounds[0, 0], y_score + bounds[0, 0]])

    def region_columns(self, region: NDArray[Any], classes: Classes) -> dict[str, Any]:
        """Return the columns in which `Model.predict` shows the regions."""
        return {"low": region[:, 0], "high": region[:, 1]}

    def coverage(self, y: NDArray[Any], region: NDArray[Any]) -> tuple[NDArray[np.bool_], Any]:
        """Return whether each bag's region holds its y, and the width or size of each region."""
        return (region[:, 0] <= y) & (y <= region[:, 1]), region[:, 1] - region[:, 0]
