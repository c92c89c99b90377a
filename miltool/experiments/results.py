"""The results of an experiment (a *run*), and the three files that store them.

`run.json` describes the run, as the module `records` says.
`folds.csv` has the metrics of each test fold, and `predictions.csv` a row for each test bag. All
other tables and plots are made from these. `migrations` upgrades older files as they are opened.

A *cell* is one method on one data set. A *repeat* is one round of cross-validation. A metric is
*pooled* if it is computed once from all the folds of a repeat, and not for each fold.
"""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from miltool.core.errors import DataError
from miltool.core.metrics import times_of
from miltool.core.spreadsheets import csv_text, from_cell
from miltool.core.tasks import TASKS, Task
from miltool.experiments.migrations import recover_predictions
from miltool.experiments.records import FORMAT, RUN_FILE, Run
from miltool.models.intervals import Interval
from miltool.models.populations import effects_table
from miltool.models.subgroups import SubgroupScore

SCORES_FILE = "folds.csv"
PREDICTIONS_FILE = "predictions.csv"
INSTANCES_FILE = "instances.csv"  # only with the option `populations`
REPORT_FILE = "report.html"  # written only on request, and not one of the run's own files
FOLD_COLUMNS = ("method", "dataset", "repeat", "fold", "n_train", "n_test")
_DIGITS = 10  # significant digits of stored scores
_INSTANCE_DIGITS = 6
_HINT = "Run the experiment again; finished folds are not recomputed."


@dataclass(frozen=True, eq=False)
class RunResults:
    """A run with its scores and, read only when needed, its predictions.

    `scores` is the table of `folds.csv`: a row for each cell and test fold, with FOLD_COLUMNS and
    then each metric, in the units that tables show. Repeats and folds count from 1. A cell that
    failed or whose data is missing has no rows. `get_predictions` computes or reads `predictions`,
    and `get_instances` likewise `instances`.
    """

    run: Run
    scores: pd.DataFrame
    get_predictions: Callable[[], pd.DataFrame | None] = lambda: None
    get_instances: Callable[[], pd.DataFrame | None] = lambda: None

    @property
    def task(self) -> Task:
        return TASKS[self.run.task]

    @property
    def has_single_dataset(self) -> bool:
        return len(self.run.datasets) == 1

    @property
    def metrics(self) -> list[str]:
        """The names of all computed metrics; `run.metrics` has only those that are shown."""
        return [name for name in self.scores.columns if name not in FOLD_COLUMNS]

    @property
    def times(self) -> list[float]:
        """The times at which survival was predicted, ascending."""
        return times_of(self.metrics)

    @cached_property
    def predictions(self) -> pd.DataFrame | None:
        """A row for each cell, repeat and test bag; None if the file is absent or another run's.

        The columns are method, dataset, repeat, fold, bag, label, prediction, score, probability,
        group if any data set has groups, p_<class> and, with more than two classes, score_<class>.
        Score and probability are those of the positive class or, with more than two classes, of the
        predicted one. Classes are text. Survival has time, event, risk and score in place of label
        to probability, and may have risk_group and survival_<time>. With `confounders`, stratum is
        a number for each combination of their values.
        """
        return self.get_predictions()

    @cached_property
    def distinct_predictions(self) -> pd.DataFrame | None:
        """The predictions, less any row "(instances alone)" that only repeats its method's.

        That happens if the fit dropped the covariates. Plots and tests should not count it twice.
        """
        if (rows := self.predictions) is None:
            return None

        def of(label: str) -> pd.DataFrame:
            return rows[rows["method"] == label].drop(columns="method").reset_index(drop=True)

        alone = [method for method in self.run.methods if method.instances_of]
        repeated = [one.label for one in alone if of(one.label).equals(of(one.instances_of))]
        return rows[~rows["method"].isin(repeated)] if repeated else rows

    @cached_property
    def instances(self) -> pd.DataFrame | None:
        """A row for each instance with each method's out-of-fold score, if the run kept those."""
        return self.get_instances()

    @property
    def populations(self) -> pd.DataFrame:
        """A row for each cell and population, as in `populations.csv`."""
        cells = [cell for cell in self.run.cells for _ in cell.populations]
        names = pd.DataFrame([(c.method, c.dataset) for c in cells], columns=["method", "dataset"])
        return names.join(effects_table([row for c in self.run.cells for row in c.populations]))

    @property
    def subgroups(self) -> pd.DataFrame:
        """A row for each cell, subgroup and metric, as in `subgroups.csv`.

        After the method and the data set come the fields of a `SubgroupScore`. Its last three are
        those of an `Interval`: the metric's value and its bounds.
        """
        rows = [(c.method, c.dataset, *row) for c in self.run.cells for row in c.subgroups]
        table = pd.DataFrame(rows, columns=["method", "dataset", *SubgroupScore._fields])
        return table.astype(dict.fromkeys(Interval._fields, float))

    @property
    def ratios(self) -> pd.DataFrame:
        """A row for each cell and term, with its hazard or odds ratio, 95% interval and p-value."""
        rows = [(c.method, c.dataset, *row) for c in self.run.cells for row in c.ratios]
        numbers = ["ratio", "low", "high", "p"]
        table = pd.DataFrame(rows, columns=["method", "dataset", "term", *numbers])
        return table.astype(dict.fromkeys(numbers, float))

    def files(self, tables: dict[str, str | bytes] | None = None) -> dict[str, str | bytes]:
        """Return the contents of a results folder by file name, including the given `tables`.

        `run.json` comes last, and holds the checksums of all the others.
        """
        files = {**(tables or {}), SCORES_FILE: csv_text(self.scores, _DIGITS)}
        if self.predictions is not None:
            files[PREDICTIONS_FILE] = csv_text(self.predictions, _DIGITS)
        if self.instances is not None:
            files[INSTANCES_FILE] = csv_text(self.instances, _INSTANCE_DIGITS)
        run = self.run.model_copy(update={"files": sorted(files)})
        run.checksums = {name: checksum(files[name]) for name in run.files}
        run.scores_sha256 = run.checksums[SCORES_FILE]
        run.predictions_sha256 = run.checksums.get(PREDICTIONS_FILE, "")
        return files | {RUN_FILE: run.model_dump_json(indent=1) + "\n"}

    @classmethod
    def load(cls, folder: Path) -> "RunResults":
        """Read a results folder. Raise `DataError` if it is damaged, or its format is too new."""
        try:
            run_json = (folder / RUN_FILE).read_text(encoding="utf-8-sig")
            scores_csv = (folder / SCORES_FILE).read_text(encoding="utf-8")
            stored = json.loads(run_json)
            if stored["format"] > FORMAT:
                raise DataError(f"{folder} was written by a newer miltool; upgrade to read it.")
            if checksum(scores_csv) != stored["scores_sha256"]:
                raise DataError(f"{folder}: {SCORES_FILE} does not belong to {RUN_FILE}. {_HINT}")
            scores = _parse_csv(scores_csv, ["method", "dataset"])
            run = Run.from_json(run_json, scores)
        except DataError:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            problem = f"{RUN_FILE} or {SCORES_FILE} is missing or damaged"
            raise DataError(f"{folder}: {problem}. {_HINT}") from error
        path = folder.absolute() / PREDICTIONS_FILE
        predictions = partial(_read_predictions, path, run, scores, stored["format"])
        return cls(run, scores, predictions, partial(_read_instances, path.parent, run))


def scores_checksum(scores: pd.DataFrame) -> str:
    """Return the checksum that `folds.csv` will have with these scores."""
    return checksum(csv_text(scores, _DIGITS))


def _read_predictions(
    path: Path, run: Run, scores: pd.DataFrame, stored_format: int
) -> pd.DataFrame | None:
    """Return the table of `predictions.csv`, or None if it is unreadable or not this run's.

    Files of format 1 have no checksum. `recover_predictions` accepts those if they agree with the
    `scores`.
    """
    labels = ["label", "prediction"] if TASKS[run.task].has_classes else []
    try:
        text = path.read_text(encoding="utf-8")
        frame = _parse_csv(text, ["method", "dataset", "bag", "group", "risk_group", *labels])
        if checksum(text) == run.predictions_sha256:
            return frame
        return recover_predictions(frame, scores, stored_format)
    except (OSError, ValueError, LookupError):
        return None


def _read_instances(folder: Path, run: Run) -> pd.DataFrame | None:
    """Return the table of `instances.csv`, or None if it is unreadable or not this run's."""
    with suppress(OSError, ValueError, LookupError):
        text = (folder / INSTANCES_FILE).read_text(encoding="utf-8")
        if checksum(text) == run.checksums[INSTANCES_FILE]:
            return _parse_csv(text, ["dataset", "bag", "name", "population"]).astype({"item": int})
    return None


def _parse_csv(text: str, text_columns: list[str]) -> pd.DataFrame:
    """Parse a stored table. Names such as NA or None stay text, and every score is a float.

    `from_cell` removes the apostrophe that was added to keep a spreadsheet from running a cell.
    """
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
    """Return the SHA-256 of a file's content, whatever git has made of its line endings."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")).hexdigest()
