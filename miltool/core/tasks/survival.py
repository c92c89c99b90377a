"""For each bag the time to an event, or to the end of its follow-up. The answer is a risk."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Floats, Ints
from miltool.core.errors import DataError
from miltool.core.survival import Records, RiskSets, may_mark_censoring, places, records
from miltool.core.tasks.base import Classes, Task

_EXAMPLE = "np.rec.fromarrays([events, times], names='event,time')"


class Survival(Task):
    name, estimator_type = "survival", "survival model"
    mixin = "SurvivalAnalysisMixin"  # as in scikit-survival, so that its learners can be registered
    options = ("time", "event")
    has_positive = is_relative = True
    has_regions = False
    stratum = "event"
    metrics = shown_by_run = shown_by_compare = judged_by = ("c_index",)
    tuned_by = "c_index"
    plot = "survival"
    answer = "risk"
    truths, high, needed_ones = "times and events", "a high risk", " with an event"
    predicts = "a risk"

    def checked(
        self, labels: NDArray[Any], positive: object = None, loaded_with: object = None
    ) -> tuple[Classes, Records]:
        """The fields may have any names. The event comes first, unless names or types say not."""
        names = labels.dtype.names or ()
        if len(names) != 2 or labels.ndim != 1:
            raise DataError(f"for survival, y has a record for each bag, as from {_EXAMPLE}.")
        is_turned = names[0] == "time" or names[1] == "event" or labels.dtype[1].kind == "b"
        event, time = names[::-1] if is_turned else names
        events, times = labels[event], labels[time]
        if times.dtype.kind in "Mm":
            raise DataError(f"'{time}' holds dates or spans; give numbers, such as the days.")
        if may_mark_censoring(event):
            raise DataError(
                f"True in '{event}' may mean an event or the lack of one. Call the field 'event', "
                f"with True where one was seen, as in {_EXAMPLE}."
            )
        if not (is_clear := pd.Series(events.tolist()).isin([0, 1]).to_numpy()).all():
            bag = is_clear.argmin()
            raise DataError(
                f"the event of bag {bag} is '{events[bag]}'. Write True or 1 for an event, and "
                "False or 0 if censored; for R's coding, status == 2."
            )
        numbers = pd.to_numeric(pd.Series(times.tolist()), errors="coerce").to_numpy(float)
        if not (is_time := np.isfinite(numbers) & (numbers >= 0)).all():
            bag = is_time.argmin()
            raise DataError(f"the time of bag {bag} is '{times[bag]}', and not a number from 0.")
        return (), records(events, numbers)

    def columns(self, y: Records) -> dict[str, NDArray[Any]]:
        return {name: y[name] for name in self.options}

    def is_known(self, y: Records) -> NDArray[np.bool_]:
        return ~np.isnan(y["time"])

    def flaw(self, y: Records) -> str:
        if not y["event"].any():
            return "no bag has an event"
        order = places(y)
        return "no bag outlives another's event" * int(order[y["event"]].min() == order.max())

    def facts(self, y: Records, names: Mapping[str, str]) -> dict[str, Any]:
        times, events = y["time"], int(y["event"].sum())
        figures = {"min": times.min(), "max": times.max(), "mean": times.mean()}
        time = {"name": names.get("time", "time"), **figures}
        return {"time": time, "events": events, "censored": len(y) - events}

    def counted(self, strata: Sequence[int]) -> str:
        return f"{sum(strata[1:])} events"

    def made_up(self, levels: Floats) -> Records:
        return records(np.arange(len(levels)) % 4 > 0, 2 - levels)

    def for_selection(self, y: Records, weights: Floats) -> Floats:
        """A feature's covariance with these residuals is its score in Cox's model."""
        return RiskSets(y, weights).residuals()

    def needed(self, y: Records) -> list[NDArray[np.bool_]]:
        return [y["event"]]

    def strata(self, y: Records) -> Ints:
        return y["event"].astype(np.intp)

    def standardised(self, y: Records) -> tuple[Records, float, float]:
        return y, 0.0, 1.0

    def loss(self, y: Records, outputs: Floats, shares: Floats) -> tuple[float, Floats]:
        """The outputs are log hazards."""
        loss, slopes = RiskSets(y, shares).loss(outputs[:, 0])
        return loss, slopes[:, None]

    def run_columns(
        self, y: Records, scores: Floats, proba: Floats | None, classes: Classes
    ) -> dict[str, Any]:
        return {"time": y["time"], "event": 1.0 * y["event"], "risk": scores, "score": scores}

    def y_in(self, predictions: Any) -> Records:
        return records(predictions["event"], predictions["time"])
