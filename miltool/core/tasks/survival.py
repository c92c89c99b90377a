"""The task of predicting each bag's risk, from times to an event of which some are censored."""

from collections.abc import Mapping, Sequence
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

    A bag is censored, with "event" False, if its follow-up ended before any event. `Task` documents
    the attributes and methods.
    """

    name, estimator_type = "survival", "survival model"
    mixin = "SurvivalAnalysisMixin"  # as in scikit-survival, so that its learners can be registered
    options = ("time", "event")
    has_positive = is_relative = True
    supports_conformal = False
    stratum_noun = "event"
    metrics = run_metrics = compare_metrics = main_metrics = ("c_index",)
    tuning_metric = "c_index"
    plot = "survival"
    prediction_column = "risk"
    outcome_noun = "times and events"
    high_score_meaning = "a high risk"
    required_bags_phrase = " with an event"
    prediction_noun = "a risk"

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, SurvivalRecords]:
        """Validate a structured array of two fields, and return no classes and the records.

        The fields may have any names. The event comes first, unless their names or types say
        otherwise.
        """
        fields = labels.dtype.names or ()
        if len(fields) != 2 or labels.ndim != 1:
            raise DataError(f"for survival, y has a record for each bag, as from {_EXAMPLE}.")
        is_time_first = fields[0] == "time" or fields[1] == "event" or labels.dtype[1].kind == "b"
        event, time = fields[::-1] if is_time_first else fields
        events, times = labels[event], labels[time]
        if times.dtype.kind in "Mm":
            raise DataError(f"'{time}' holds dates or spans; give numbers, such as the days.")
        if survival.may_mark_censoring(event):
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
        return {name: y[name] for name in self.options}

    def is_known(self, y: SurvivalRecords) -> NDArray[np.bool_]:
        return ~np.isnan(y["time"])

    def outcome_problem(self, y: SurvivalRecords) -> str:
        if not y["event"].any():
            return "no bag has an event"
        ranks = survival.time_ranks(y)
        return "no bag outlives another's event" if ranks[y["event"]].min() == ranks.max() else ""

    def describe_outcome(
        self, y: SurvivalRecords, column_names: Mapping[str, str]
    ) -> dict[str, Any]:
        times, n_events = y["time"], int(y["event"].sum())
        statistics = {"min": times.min(), "max": times.max(), "mean": times.mean()}
        time = {"name": column_names.get("time", "time"), **statistics}
        return {"time": time, "events": n_events, "censored": len(y) - n_events}

    def format_counts(self, counts: Sequence[int]) -> str:
        return f"{sum(counts[1:])} events"

    def synthetic_outcome(self, levels: Floats) -> SurvivalRecords:
        return survival.survival_records(np.arange(len(levels)) % 4 > 0, 2 - levels)

    def selection_target(self, y: SurvivalRecords, sample_weight: Floats) -> Floats:
        """Return the martingale residuals. A feature's covariance with them is its Cox score."""
        return survival.RiskSets(y, sample_weight).residuals()

    def required_strata(self, y: SurvivalRecords) -> list[NDArray[np.bool_]]:
        return [y["event"]]

    def strata(self, y: SurvivalRecords) -> Ints:
        return y["event"].astype(np.intp)

    def loss(self, y: SurvivalRecords, outputs: Floats, weights: Floats) -> tuple[float, Floats]:
        """Return Cox's negative log partial likelihood of these log hazards, and its gradient."""
        loss, gradient = survival.RiskSets(y, weights).loss(outputs[:, 0])
        return loss, gradient[:, None]

    def run_columns(
        self, y: SurvivalRecords, y_score: Floats, y_proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        return {"time": y["time"], "event": 1.0 * y["event"], "risk": y_score, "score": y_score}

    def outcome_from_table(self, predictions: Any) -> SurvivalRecords:
        return survival.survival_records(predictions["event"], predictions["time"])
