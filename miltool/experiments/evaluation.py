"""What a worker does: fits some methods on one training set and scores its test bags."""

import base64
import sysconfig
import time
import traceback
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import MiltoolError
from miltool.core.folds import is_numeric
from miltool.core.sharing import sharing
from miltool.experiments.folds import Split

_NEVER = -1e300  # the score of a class that the training bags lack
_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class Material(NamedTuple):
    """All that a worker knows of a data set: neither instance truth nor a test file's labels."""

    bags: Bags
    y: NDArray[Any]
    held_out: Bags | None = None


class Job(NamedTuple):
    """`methods` maps each method's key in the store to its estimator. One that `is_risky` has a
    single method, which may crash the process that runs it."""

    dataset: str
    key: str
    split: Split
    methods: dict[str, BagPredictor]
    with_instances: bool = False
    is_risky: bool = False


class Outcome(TypedDict, total=False):
    """Either `failure`, or the rest. `scores` are `decision_function`'s, or predicted targets."""

    scores: list[Any]
    proba: list[list[float]]
    instances: str
    seconds: float
    tuned: str | None
    remarks: list[str]
    warnings: list[str]
    failure: str


Finished = tuple[str, dict[str, Outcome]]


def do_job(material: Material, job: Job) -> Finished:
    """The job's key, and each method's outcome."""
    bags, y, held_out = material
    train, labels = bags[job.split.train], y[job.split.train]
    test = (held_out or bags)[job.split.test]
    n_classes = 0 if is_numeric(y) else int(y.max()) + 1
    # One BLAS thread everywhere: sums then round alike for any number of workers.
    with sharing(), _thread_pools().limit(limits=1):
        return job.key, {
            key: _attempt(method, train, labels, test, n_classes, job.with_instances)
            for key, method in job.methods.items()
        }


def instance_scores(outcome: Outcome) -> Floats:
    """They may be millions, so they are kept as bytes and not as a list."""
    return np.frombuffer(base64.b64decode(outcome["instances"]), "<f8")


def _attempt(
    method: BagPredictor, train: Bags, y: Ints, test: Bags, n_classes: int, with_instances: bool
) -> Outcome:
    started = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            model = clone(method).fit(train, y)
            outcome = _answers(model, test, n_classes)
            outcome["seconds"] = round(time.perf_counter() - started, 6)
            if with_instances:
                flat = np.concatenate(model.instance_scores(test), dtype="<f8")
                if flat.shape != (test.n_instances,) or np.isnan(flat).any():
                    raise MiltoolError("it did not give a number for each instance.")
                outcome["instances"] = base64.b64encode(flat.tobytes()).decode()
            tuned = outcome["tuned"] = getattr(model, "chosen_", None)
            outcome["remarks"] = [one for one in model._remarks() if not tuned or tuned not in one]
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # not even its sys.exit() may end the experiment
            return {"failure": _described(error)}
    outcome["warnings"] = sorted({str(warning.message).split("\n")[0] for warning in caught})
    return outcome


def _answers(model: Any, test: Bags, n_classes: int) -> Outcome:
    scores = model.decision_function(test) if n_classes else model.predict(test)
    if np.isnan(scores).any():
        raise MiltoolError("it gave a score that is not a number.")
    if not n_classes:
        return {"scores": scores.tolist()}
    proba = np.zeros((len(test), n_classes))
    proba[:, model.classes_] = model.predict_proba(test)
    if len(model.classes_) < n_classes:
        seen = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        scores = np.full_like(proba, _NEVER)
        scores[:, model.classes_] = seen
    return {"scores": scores.tolist(), "proba": proba.tolist()}


def _described(error: BaseException) -> str:
    """With the last place in the user's own code that it passed, if any."""
    if isinstance(error, MiltoolError):
        return str(error)
    places = [
        f" ({Path(file).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        # Code that came by value has lost its file's name, but its module's is kept.
        for file in [frame.f_globals.get("__file__") or frame.f_code.co_qualname]
        if not file.startswith(_LIBRARIES)
    ]
    what = f"{type(error).__name__}: {error}"
    what = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else what
    return what + "".join(places[-1:])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
