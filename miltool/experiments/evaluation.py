"""What a worker does: fits some methods on one training set and scores its test bags."""

import base64
import sysconfig
import traceback
import warnings
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from miltool.core.bags import Bags, Ints
from miltool.core.contract.estimator import libraries_of
from miltool.core.contract.predictor import BagPredictor
from miltool.core.errors import IN_SHELL, MiltoolError, gpu_shortage
from miltool.core.seeding import seeded
from miltool.core.sharing import sharing
from miltool.experiments.folds import Split
from miltool.models.answers import Answers, answers_of

_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))


class JobData(NamedTuple):
    """All that a worker knows of a data set: neither instance truth nor a test file's labels."""

    bags: Bags
    y: NDArray[Any]
    n_classes: int
    held_out: Bags | None = None

    @property
    def n_values(self) -> int:
        return self.bags.n_instances * self.bags.n_features


class Job(NamedTuple):
    """`methods` maps each method's key in the store to its estimator. One that `is_risky` has a
    single method, which may crash the process that runs it."""

    dataset: str
    key: str
    split: Split
    methods: dict[str, BagPredictor]
    with_instances: bool = False
    is_risky: bool = False
    in_shell: bool = False  # for the wording of messages


class Outcome(TypedDict, total=False):
    """Either `failure`, or the rest. `scores` are `decision_function`'s, or predicted targets.
    `versions` are of the optional libraries that the fit ran on, and `plugins` as in a `Run`."""

    scores: list[Any]
    proba: list[list[float]]
    instances: str
    tuned: str | None
    remarks: list[str]
    warnings: list[str]
    versions: dict[str, str]
    device: str
    plugins: dict[str, str | None]
    failure: str


Finished = tuple[str, dict[str, Outcome]]


def do_job(material: JobData, job: Job) -> Finished:
    """The job's key, and each method's outcome."""
    bags, y, n_classes, held_out = material
    _ = bags.is_finite, bags._extremes  # each bag's own, so found once and inherited by every fold
    train, labels = bags[job.split.train], y[job.split.train]
    test = (held_out or bags)[job.split.test]
    classes = list(map(str, range(n_classes)))
    IN_SHELL.set(job.in_shell)
    # A method that seeds nothing draws by its fold, and not by what its worker did before.
    seed = zlib.crc32(np.asarray(job.split.train, "<i8").tobytes())
    outcomes = {}
    # One BLAS thread everywhere: sums then round alike for any number of workers.
    with sharing(), _thread_pools().limit(limits=1):
        for key, method in job.methods.items():
            with seeded(seed):
                outcomes[key] = _attempt(method, train, labels, test, classes, job.with_instances)
    return job.key, outcomes


def answers_in(outcomes: Sequence[Outcome]) -> Answers:
    """Those of several folds, joined. Stored folds may lack what no metric asked of them."""
    answers = Answers(scores=np.concatenate([one["scores"] for one in outcomes]))
    if all("proba" in one for one in outcomes):
        answers["proba"] = np.concatenate([one["proba"] for one in outcomes])
    if all("instances" in one for one in outcomes):
        packed = b"".join(base64.b64decode(one["instances"]) for one in outcomes)
        answers["instance_scores"] = np.frombuffer(packed, "<f8")
    return answers


def _attempt(
    method: BagPredictor, train: Bags, y: Ints, test: Bags, classes: list[str], with_instances: bool
) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            model = clone(method).fit(train, y)
            outcome = _as_outcome(answers_of(model, test, classes, with_instances))
            tuned = outcome["tuned"] = getattr(model, "chosen_", None)
            remarks = model._all_remarks()
            outcome["remarks"] = [one for one in remarks if not tuned or tuned not in one]
            outcome["versions"], outcome["device"] = libraries_of(method), method._device()
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # not even its sys.exit() may end the experiment
            return {"failure": _described(error)}
    outcome["warnings"] = sorted({str(warning.message).split("\n")[0] for warning in caught})
    return outcome


def _as_outcome(answers: Answers) -> Outcome:
    outcome = Outcome(scores=answers["scores"].tolist())
    if "proba" in answers:
        outcome["proba"] = answers["proba"].tolist()
    if "instance_scores" in answers:  # they may be millions, so they are kept as bytes
        packed = answers["instance_scores"].astype("<f8").tobytes()
        outcome["instances"] = base64.b64encode(packed).decode()
    return outcome


def _described(error: BaseException) -> str:
    """With the last place in the user's own code that it passed, if any."""
    if shortage := gpu_shortage(error):
        return shortage
    if isinstance(error, MiltoolError) and not error.__cause__:
        return str(error)
    places = [
        f" ({Path(file).name}, line {line})"
        for frame, line in traceback.walk_tb((error.__cause__ or error).__traceback__)
        # Code that came by value has lost its file's name, but its module's is kept.
        for file in [frame.f_globals.get("__file__") or frame.f_code.co_qualname]
        if not file.startswith(_LIBRARIES)
    ]
    what = str(error) if isinstance(error, MiltoolError) else f"{type(error).__name__}: {error}"
    what = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else what
    return what + "".join(places[-1:])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
