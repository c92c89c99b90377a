"""The outcome of an experiment, and its stored form: `run.json`, `folds.csv` and predictions."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from miltool.core.errors import DataError, suggestion
from miltool.core.labels import Label, parse_labels
from miltool.core.metrics import METRICS
from miltool.core.spreadsheets import csv_text, from_cell
from miltool.core.tasks import TASKS, Task
from miltool.experiments.migrations import recover_predictions, upgrade_intervals, upgrade_run
from miltool.models.intervals import Interval
from miltool.models.subgroups import SubgroupFigure

FORMAT: Literal[2] = 2
RUN_FILE = "run.json"
SCORES_FILE = "folds.csv"
PREDICTIONS_FILE = "predictions.csv"
FOLD_COLUMNS = ("method", "dataset", "repeat", "fold", "n_train", "n_test")
_DIGITS = 10  # significant digits of stored scores
_CURE = "Run the experiment again; finished folds are not recomputed."


def _known_metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"there is no such metric. {suggestion(name, METRICS)}")
    return name


TaskName = Annotated[str, Field(pattern=f"^({'|'.join(TASKS)})$")]
MetricName = Annotated[str, AfterValidator(_known_metric)]


class CurvePoint(BaseModel):
    """The place of a swept method on its curve."""

    series: str
    parameter: str
    value: float


class MethodRecord(BaseModel):
    label: str
    spec: dict[str, Any]
    curve: CurvePoint | None = None


class DatasetRecord(BaseModel):
    """`missing` says why a data set was not run, and how to supply it.

    If `pooled`, some test fold could not be scored alone (as in leave-one-out), so each repeat is
    scored once, from all its folds, and its row in the scores has fold 0. If `held_out`, the
    one split is a fixed test set, called `test_name`. `tested` counts the tested bags by class,
    and `groups` their groups. `notes` are sentences that belong under every table.
    `columns` names those of y, by option. `read_as` says what was taken for the bag, the outcome
    and the group, and `left_out` why each column without a role was no feature.

    Whatever their features, data sets have one `bags_sha256` if their tested bags have the same ids
    and labels, and one `design_sha256` if they also have the same folds: as they are numbered or,
    if there is a `fold_order`, in that order. Those with one `same_bags_as` are on much the same
    bags, whatever their outcomes. `no_model` has the figures that a method must not be behind.
    """

    name: str
    missing: str | None = None
    bags: int = 0
    classes: list[str] = []
    has_text_labels: bool = False  # if not, the class "1" is the label 1
    positive: str | None = None
    protocol: str = ""
    pooled: bool = False
    held_out: bool = False
    test_name: str | None = None
    tested: list[int] = []
    groups: int | None = None
    covariates: list[str] = []
    columns: dict[str, str] = {}
    read_as: str = ""
    left_out: dict[str, str] = {}
    notes: list[str] = []
    data_sha256: str = ""
    folds_sha256: str = ""
    bags_sha256: str = ""
    design_sha256: str = ""
    fold_order: list[int] = []
    same_bags_as: str = ""
    no_model: dict[str, float] = {}

    @property
    def labels(self) -> tuple[Label, ...]:
        """The `classes` in the type that the user's labels had."""
        return tuple(self.classes) if self.has_text_labels else parse_labels(self.classes)


class CellRecord(BaseModel):
    """One method on one data set.

    `tuned` counts the folds that chose each setting. `remarks` are what the fits most often said
    they chose, and `choices` has all that they said, each with its folds, as in "1.1 2.5".
    `intervals` are each metric's 95% bounds where there are no scores by fold. `without_fold` has,
    for a pooled metric and each repeat, the value with each fold left out in turn; `called` then
    counts a repeat's bags by their predicted class. `subgroups` are rows of `SubgroupFigure`.
    An interval over folds allows for the figure `with_an_outlier`. `constant_folds` counts those in
    which all test bags got one score.
    """

    method: str
    dataset: str
    failure: str | None = None
    tuned: dict[str, int] = {}
    remarks: list[str] = []
    intervals: dict[str, tuple[float, float]] = {}
    without_fold: dict[str, list[list[float]]] = {}
    called: list[int] = []
    with_an_outlier: dict[str, float] = {}
    constant_folds: int = 0
    choices: dict[str, str] = {}
    subgroups: list[tuple[str, str, int, str, float | None, float | None, float | None]] = []


class Run(BaseModel):
    """All that describes a run but its scores.

    `published` holds published accuracies by method and data set. `quoted` names those of its
    rows that were not run, and are ranked beside ours. `notes` say how the run was cut down.
    `files` are those that were written with this one, and `checksums` tell whether they have been
    edited since. Of the `pooled_metrics`, every fold's row holds the value of its whole repeat.
    `plugins` has the SHA-256 of each file of the user's code. `select` is that which was put in
    front of all the methods, as YAML. `baseline` labels the row of the covariates alone, if there
    are any. Unless it `ranks_within_folds`, its pooled figures
    and subgroups set the scores of different folds against each other.
    """

    format: Literal[2] = FORMAT
    name: str
    task: TaskName
    metrics: list[MetricName]
    pooled_metrics: list[str] = []
    ranks_within_folds: bool = True
    widens_best_interval: bool = True
    methods: list[MethodRecord]
    datasets: list[DatasetRecord]
    cells: list[CellRecord]
    notes: list[str] = []
    published: dict[str, dict[str, float]] = {}
    quoted: list[str] = []
    select: str = ""
    baseline: str = ""
    config: str = ""
    versions: dict[str, str] = {}
    device: str = ""
    plugins: dict[str, str | None] = {}
    files: list[str] = []
    checksums: dict[str, str] = {}
    scores_sha256: str = ""
    predictions_sha256: str = ""

    @classmethod
    def from_json(cls, text: str, scores: pd.DataFrame | None = None) -> "Run":
        """Parse `run.json` of any release. Without the `scores`, intervals stay as stored.

        Raises ValueError if the text is damaged.
        """
        try:
            stored = json.loads(text)
            upgrade_run(stored)
            if scores is not None:
                upgrade_intervals(stored, scores)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"this is no {RUN_FILE} of miltool's.") from error
        return cls.model_validate(stored)


@dataclass(frozen=True, eq=False)
class RunResults:
    """A run and its scores: a row for each test fold, with FOLD_COLUMNS and then each metric that
    was computed, in the units that tables show.

    Repeats and folds count from 1. A cell that failed or is missing has no rows.
    """

    run: Run
    scores: pd.DataFrame
    get_predictions: Callable[[], pd.DataFrame | None] = lambda: None

    @property
    def task(self) -> Task:
        return TASKS[self.run.task]

    @property
    def metrics(self) -> list[str]:
        """Those that were computed, which are more than the run asked to see."""
        return [name for name in self.scores.columns if name not in FOLD_COLUMNS]

    @cached_property
    def predictions(self) -> pd.DataFrame | None:
        """A row for each tested bag; None if the file is absent, or is another run's.

        The columns are method, dataset, repeat, fold, bag, label, prediction, score, probability,
        group if any data set has groups, p_<class> and, of more than two, score_<class>. Score and
        probability are those of the positive class or else the predicted one. Classes are text.
        """
        return self.get_predictions()

    @property
    def subgroups(self) -> pd.DataFrame:
        rows = [(one.method, one.dataset, *row) for one in self.run.cells for row in one.subgroups]
        table = pd.DataFrame(rows, columns=["method", "dataset", *SubgroupFigure._fields])
        return table.astype(dict.fromkeys(Interval._fields, float))

    def files(self, tables: dict[str, str | bytes] | None = None) -> dict[str, str | bytes]:
        """The stored form by file name, after the given tables; the run's own file comes last."""
        scores = csv_text(self.scores, _DIGITS)
        files = {**(tables or {}), SCORES_FILE: scores}
        stamps: dict[str, Any] = {"scores_sha256": checksum(scores), "predictions_sha256": ""}
        if self.predictions is not None:
            files[PREDICTIONS_FILE] = text = csv_text(self.predictions, _DIGITS)
            stamps["predictions_sha256"] = checksum(text)
        stamps["checksums"] = {name: checksum(files[name]) for name in sorted(files)}
        run = self.run.model_copy(update={**stamps, "files": sorted(files)})
        return files | {RUN_FILE: run.model_dump_json(indent=1) + "\n"}

    @classmethod
    def load(cls, folder: Path) -> "RunResults":
        try:
            run_json = (folder / RUN_FILE).read_text(encoding="utf-8-sig")
            text = (folder / SCORES_FILE).read_text(encoding="utf-8")
            stored = json.loads(run_json)
            if stored["format"] > FORMAT:
                raise DataError(f"{folder} was written by a newer miltool; upgrade to read it.")
            if checksum(text) != stored["scores_sha256"]:
                raise DataError(f"{folder}: {SCORES_FILE} does not belong to {RUN_FILE}. {_CURE}")
            scores = _from_csv(text, ["method", "dataset"])
            run = Run.from_json(run_json, scores)
        except DataError:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DataError(
                f"{folder}: {RUN_FILE} or {SCORES_FILE} is missing or damaged. {_CURE}"
            ) from error
        path = folder.absolute() / PREDICTIONS_FILE
        return cls(run, scores, partial(_read_predictions, path, run, scores, stored["format"]))


def checksum_of(scores: pd.DataFrame) -> str:
    """That of the file that they are saved to."""
    return checksum(csv_text(scores, _DIGITS))


def _read_predictions(
    path: Path, run: Run, scores: pd.DataFrame, stored_format: int
) -> pd.DataFrame | None:
    labels = ["label", "prediction"] if TASKS[run.task].has_classes else []
    try:
        text = path.read_text(encoding="utf-8")
        frame = _from_csv(text, ["method", "dataset", "bag", "group", *labels])
        if checksum(text) == run.predictions_sha256:
            return frame
        return recover_predictions(frame, scores, stored_format)
    except (OSError, ValueError, LookupError):
        return None


def _from_csv(text: str, text_columns: list[str]) -> pd.DataFrame:
    """A name such as NA or None stays text, and a whole score a float."""
    frame = pd.read_csv(
        io.StringIO(text),
        converters=dict.fromkeys(text_columns, from_cell),
        keep_default_na=False,
        na_filter=False,
        low_memory=False,
    )
    numbers = frame.columns.difference([*text_columns, *FOLD_COLUMNS])
    return frame.assign(**{name: frame[name].replace("", "nan").astype(float) for name in numbers})


def checksum(content: str | bytes) -> str:
    """Of the file as it is read back, whatever git made of its line ends."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")).hexdigest()
