"""The task of predicting each bag's risk, from times to an event of which some are censored."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core import survival
from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.survival import SurvivalRecords
from miltool.core.tasks.base import Classes, Task

_EXAMPLE = "np.rec.fromarrays([events, times], names='event,time')"


class Survival(Task):
    """Survival analysis, in which y holds records with the fields "event" and "time".

    A bag is censored, with "event" False, if its follow-up ended before any event. The attributes
    and methods override those of `Task`, and the phrases among them are for messages.

    `has_positive` says that the reading option `positive` applies: it names the value that marks an
    event. `is_relative` says that a risk means something only beside other bags' risks. Every run
    computes `metrics`; the commands `run` and `compare` show `run_metrics` and `compare_metrics`;
    and `main_metrics` judge subgroups and feature importance.
    """

    name, estimator_type = "survival", "survival model"
    mixin = "SurvivalAnalysisMixin"  # the base class of scikit-survival's estimators
    options = ("time", "event")  # the reading options that name the columns of y
    has_positive = has_times = is_relative = True
    supports_conformal = False  # conformal prediction needs every time to be observed
    stratum_noun = "event"  # what folds are stratified on
    metrics = run_metrics = compare_metrics = main_metrics = ("c_index",)
    tuning_metric = ranking_metric = "c_index"
    plot = "survival"  # which plot of the predictions the report draws
    prediction_column = "risk"  # its name in the table of `Model.predict`
    outcome_noun = "times and events"  # what y holds
    high_score_meaning = "a high risk"
    required_bags_phrase = " with an event"  # which bags every fold needs
    prediction_noun = "a risk"

    def ratio_noun(self, classes: Sized) -> str:
        return "hazard ratio"

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, SurvivalRecords]:
        """Validate a structured array of two fields, and return no classes and the records.

        The fields may have any names. The event comes first, unless their names or types say
        otherwise. The two arguments about a positive class are for classification only.
        """
        fields = labels.dtype.names or ()
        if len(fields) != 2 or labels.ndim != 1:
            raise DataError(f"for survival, y has a record for each bag, as from {_EXAMPLE}.")
        is_time_first = fields[0] == "time" or fields[1] == "event" or labels.dtype[1].kind == "b"
        event, time = fields[::-1] if is_time_first else fields
        events, times = labels[event], labels[time]
        if times.dtype.kind in "Mm":
            raise DataError(f"'{time}' holds dates or spans; give numbers, such as the days.")
        if survival.may_mark_censoring(event):  # such as the name "censored"
            raise DataError(
                f"True in '{event}' may mean an event or the lack of one. Call the field 'event', "
                f"with True where one was seen, as in {_EXAMPLE}."
            )
        is_boolean = pd.Series(events.tolist()).isin([0, 1]).to_numpy()
        if not is_boolean.all():
            bag = is_boolean.argmin()
            raise DataError(
                f"the event of bag {bag} is '{events[bag]}'. Write True or 1 for an event, and "
                "False or 0 if censored; for R's coding, status == 2."
            )
        numbers = pd.to_numeric(pd.Series(times.tolist()), errors="coerce").to_numpy(float)
        is_valid = np.isfinite(numbers) & (numbers >= 0)
        if not is_valid.all():
            bag = is_valid.argmin()
            raise DataError(f"the time of bag {bag} is '{times[bag]}', and not a number from 0.")
        return (), survival.survival_records(events, numbers)

    def columns(self, y: SurvivalRecords) -> dict[str, NDArray[Any]]:
        """Return the times and the events, by the option that names each column."""
        return {name: y[name] for name in self.options}

    def is_known(self, y: SurvivalRecords) -> NDArray[np.bool_]:
        return ~np.isnan(y["time"])

    def outcome_problem(self, y: SurvivalRecords) -> str:
        """Return why nothing can be learnt from this y, or "" if something can."""
        if not y["event"].any():
            return "no bag has an event"
        ranks = survival.time_ranks(y)  # at one time, censored bags rank after events
        return "no bag outlives another's event" if ranks[y["event"]].min() == ranks.max() else ""

    def describe_outcome(
        self, y: SurvivalRecords, column_names: Mapping[str, str]
    ) -> dict[str, Any]:
        """Return the statistics of y that `info` reports. `column_names` is keyed by option."""
        times, n_events = y["time"], int(y["event"].sum())
        statistics = {"min": times.min(), "max": times.max(), "mean": times.mean()}
        time = {"name": column_names.get("time", "time"), **statistics}
        return {"time": time, "events": n_events, "censored": len(y) - n_events}

    def format_counts(self, counts: Sequence[int]) -> str:
        """Return words for a table's title, given the numbers of censored bags and of events."""
        return f"{sum(counts[1:])} events"

    def synthetic_outcome(self, levels: Floats) -> SurvivalRecords:
        """Return a made-up y in which the risk rises with `levels`.

        `levels` has a number from 0 to 1 for each bag. Every fourth bag is censored.
        """
        return survival.survival_records(np.arange(len(levels)) % 4 > 0, 2 - levels)

    def selection_target(self, y: SurvivalRecords, sample_weight: Floats) -> Floats:
        """Return the martingale residuals, against which feature selection ranks the features.

        A feature's covariance with these residuals is its score statistic in Cox's model.
        """
        return survival.RiskSets(y, sample_weight).residuals()

    def required_strata(self, y: SurvivalRecords) -> list[NDArray[np.bool_]]:
        """Return a mask for each kind of bag that every fold needs: here, only the events."""
        return [y["event"]]

    def strata(self, y: SurvivalRecords) -> Ints:
        """Return each bag's code on which folds are balanced."""
        return y["event"].astype(np.intp)

    def loss(self, y: SurvivalRecords, outputs: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return Cox's negative log partial likelihood of these log hazards, and its gradient.

        `outputs` and the gradient have the shape (n_bags, 1). A `RiskSets` holds, for each event,
        the bags that were still at risk at its time.
        """
        loss, gradient = survival.RiskSets(y, weights).loss(outputs[:, 0])
        return loss, gradient[:, None]

    def run_columns(
        self, y: SurvivalRecords, y_score: Floats, y_proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        """Return the columns that a run's table of predictions has for these test bags."""
        return {"time": y["time"], "event": 1.0 * y["event"], "risk": y_score, "score": y_score}

    def outcome_from_table(self, predictions: Any) -> SurvivalRecords:
        """Return y from a table with the columns of `run_columns`."""
        return survival.survival_records(predictions["event"], predictions["time"])
