"""The records of `run.json`, which describe a run: all but its scores and its predictions.

They are pydantic models, whose field names are the file's keys. A *cell* is one method on one data
set. A *repeat* is one round of cross-validation. A metric is *pooled* if it is computed once from
all the folds of a repeat, and not for each fold.
"""

import json
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from miltool.core.errors import did_you_mean
from miltool.core.labels import Label, parse_labels  # which turns "1" back into 1
from miltool.core.metrics import METRICS, own_metric
from miltool.core.tasks import TASKS
from miltool.experiments.migrations import upgrade_intervals, upgrade_run

FORMAT: Literal[2] = 2
RUN_FILE = "run.json"
TEST_FILE, HELD_OUT = "fixed test file", " held out"  # a whole protocol, and the end of one


def _check_metric_name(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"there is no such metric. {did_you_mean(name, METRICS)}")
    return name


TaskName = Annotated[str, Field(pattern=f"^({'|'.join(TASKS)})$")]
_MetricName = Annotated[str, AfterValidator(_check_metric_name)]
_Number = float | None  # JSON has no NaN


class CurvePoint(BaseModel):
    """A method's place in the plot of a parameter sweep.

    The x axis is the numeric `parameter`, and the method lies at `value`. Methods that differ only
    in that parameter are joined by one line, whose name in the legend is `series`.
    """

    series: str
    parameter: str
    value: float


class MethodRecord(BaseModel):
    """A method's `label` in tables, and its `spec`: its type and settings as a config has them.

    `curve` is set if the method is one of a sweep over a numeric parameter. With covariates, each
    method has a second row for what it predicts from the instances alone. That row has the
    method's label as `instances_of`. A method `is_own` if it holds the user's code, and has a
    `poor_score` if it is meant to learn nothing, as `dummy` is.
    """

    label: str
    spec: dict[str, Any]
    curve: CurvePoint | None = None
    instances_of: str = ""
    is_own: bool = False
    poor_score: bool = False


class ModelRecord(BaseModel, ser_json_inf_nan="strings"):
    """The fitted model that a run evaluated, in place of fitting methods of its own.

    Attributes
    ----------
    file, sha256 : str
        The name and the checksum of its file; empty if it was never saved.
    training_sha256 : str
        The checksum of its training data, if it knows that.
    where, excluded, columns
        As in a `DatasetRecord`, but of its training data.
    has_record : bool
        Whether it had its record, by which training bags are left out of the test set.
    versions : dict
        The versions of the software that fitted it, by name.
    level, coverage, coverage_by_class, width
        For a model with conformal intervals or sets: their nominal level from 0 to 1, the per cent
        of the test bags (and of each class) whose true value they hold, and their mean width.
    unfamiliar : float or None
        The per cent of the test bags that are unlike its training bags, if it can tell.
    """

    file: str = ""
    sha256: str = ""
    training_sha256: str = ""
    where: str = ""
    excluded: dict[str, int] = {}
    columns: dict[str, str] = {}
    has_record: bool = True
    versions: dict[str, str] = {}
    level: float | None = None
    coverage: float | None = None
    coverage_by_class: dict[str, float] | None = None
    width: float | None = None
    unfamiliar: float | None = None
    unfamiliar_notes: list[str] = []  # on the features in which those bags differ


class DatasetRecord(BaseModel):
    """A data set of a run, and how it was split. Whatever is not known is empty.

    Attributes
    ----------
    missing : str or None
        If the data set was not run, why not, and how to supply it.
    bags, groups : int
        The number of all bags, and of the groups (such as patients) among the test bags.
    classes, positive : list of str, and str
        The classes and the positive class, as text.
    protocol : str
        How the bags were split, in words.
    pooled : bool
        Whether some fold could not be scored alone, as in leave-one-out. Every metric is then
        pooled, and each repeat has one row of scores, whose fold is 0.
    held_out : bool
        Whether the only split is a fixed test set, which is called `test_name`. Its repeats are
        then fits with other seeds.
    train_size : float or None
        The mean number of a split's training bags, if only some of them were used.
    generated : dict
        For bags that `make_bags` drew, its arguments.
    family, swept : str and dict
        For one point of a sweep over the data, the name that all its points share, and this
        point's value of each swept key.
    tested : list of int
        The number of test bags in each class; for survival, the censored ones and then the events.
    tested_groups : list of int
        The same numbers of groups, if each group's bags agree in that.
    trained : list of int
        For a fixed test set, the same numbers of the training bags. They are in `trained_groups`.
    where : str
        The conditions by which the bags were chosen, such as "site!=C".
    excluded : dict
        The number of bags that were left out, by the reason.
    covariates : list of str
        The names of the bag-level variables, such as age, that the methods could use.
    populations : str
        The column of the instances' kinds, such as cell types.
    confounders : list of str
        The columns of `subgroup` and `stratify` that predict the outcome, as a site may.
    columns : dict
        The columns that hold the outcome, by their option, such as "label" or "time".
    event_codes : dict
        For survival, whether each value of the event column meant the event.
    read_as : str
        Which columns were taken for the bag, the outcome and the group, in words.
    left_out : dict
        For each column that was not used at all, the reason.
    notes : list of str
        Sentences that belong under every table.
    data_sha256, folds_sha256 : str
        A checksum of the data with its features, and one of that together with the splits.
    bags_sha256, design_sha256 : str
        A checksum of the test bags' ids and outcomes, and one of those together with the folds.
        Neither depends on the features, so they tell which data sets allow a paired test.
    fold_order : list of int
        The order in which `design_sha256` takes the folds; empty if that is their numerical order.
    same_bags_as : str
        The name of the run's first data set on much the same bags, whatever their outcomes.
    no_model : dict
        By metric, the score of a trivial prediction, such as the majority class.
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
    train_size: float | None = None
    generated: dict[str, Any] = {}
    family: str = ""
    swept: dict[str, Any] = {}
    tested: list[int] = []
    tested_groups: list[int] = []
    trained: list[int] = []
    trained_groups: int | None = None
    where: str = ""
    excluded: dict[str, int] = {}
    groups: int | None = None
    covariates: list[str] = []
    populations: str = ""
    confounders: list[str] = []
    columns: dict[str, str] = {}
    event_codes: dict[str, bool] = {}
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
    def is_curve_point(self) -> bool:
        """Whether it only serves a curve. The end of a learning curve is the data set itself."""
        return self.swept not in ({}, {"train_size": None})

    @property
    def has_test_file(self) -> bool:
        """Whether a run trained on this data set and tested on another, which `where` spares."""
        return self.protocol == TEST_FILE

    @property
    def labels(self) -> tuple[Label, ...]:
        """The `classes` in the type that the user's labels had."""
        return tuple(self.classes) if self.has_text_labels else parse_labels(self.classes)


class CellRecord(BaseModel):
    """What a run records of one method on one data set, apart from its scores.

    Attributes
    ----------
    failure : str or None
        The error message, if the method failed.
    tuned : dict
        The number of folds in which tuning chose each setting.
    remarks : list of str
        The choices that the fitted models reported most often, as sentences.
    intervals : dict
        Each metric's 95% bootstrap interval, if the cell has no scores by fold.
    without_fold : dict
        For each pooled metric and each repeat, the value with each fold left out in turn.
    resampled : dict
        For each metric of the user's that has no scores by fold, its values on resamples of the
        bags. These are the same resamples in every cell, and serve the paired tests.
    called : list of int
        The number of one repeat's bags that were predicted as each class. It is recorded only
        together with `without_fold`.
    with_an_outlier : dict
        What each error metric of a regression would be with one more bag far out in the target's
        tail. Intervals over folds are widened by it.
    constant_folds : int
        The number of folds in which all test bags got the same score.
    choices : dict
        For every choice that a fitted model reported, the splits on which it was made. Each split
        is written <repeat>.<fold>, as in "1.1 2.5".
    subgroups : list of tuple
        The metrics on subgroups of the test bags, such as sites, as rows of `RunResults.subgroups`.
    ratios, ratio_notes : list
        On a fixed test set, the rows of `RunResults.ratios`, and sentences to print under them.
    populations : list of tuple
        What each kind of instance adds to the score, as `PopulationEffect`s with None for NaN.
    """

    method: str
    dataset: str
    failure: str | None = None
    tuned: dict[str, int] = {}
    remarks: list[str] = []
    intervals: dict[str, tuple[float, float]] = {}
    without_fold: dict[str, list[list[float]]] = {}
    resampled: dict[str, list[_Number]] = {}
    called: list[int] = []
    with_an_outlier: dict[str, float] = {}
    constant_folds: int = 0
    choices: dict[str, str] = {}
    subgroups: list[tuple[str, str, int, str, float | None, float | None, float | None]] = []
    ratios: list[tuple[str, float | None, float | None, float | None, float | None]] = []
    ratio_notes: list[str] = []
    populations: list[tuple[str, float, _Number, _Number, _Number, _Number, _Number]] = []


class SelectionRecord(BaseModel):
    """The features that some `methods` selected on a data set, out of `n_features`.

    `chosen` has the number of the `n_folds` that chose each feature, the most frequent first.
    `stability` says how alike the folds chose, and `shuffled_stability` how alike they choose when
    the outcomes are shuffled.
    """

    methods: list[str] = []
    dataset: str
    n_folds: int
    n_features: int
    chosen: dict[str, int]
    stability: float | None = None
    shuffled_stability: float | None = None


class Run(BaseModel):
    """The contents of `run.json`: all that describes a run, apart from its scores.

    Attributes
    ----------
    metrics : list of str
        The metrics that the user asked to see. The first is the main one.
    own_metrics : dict
        Whether higher is better, for each of those that is the user's.
    pooled_metrics : list of str
        The metrics for which every fold's row holds the value of its whole repeat.
    ranks_within_folds : bool
        Whether pooled rank metrics, such as the AUC, compare bags only within a fold. If not, they
        compare different models' scores, which biases them, also within subgroups.
    widens_best_interval : bool
        Whether the tables widen the best method's interval, to allow for picking the best of many.
    notes : list of str
        Sentences for every table, such as how the run was cut down from its config.
    published : dict
        Accuracies from a paper, by method and data set.
    quoted : list of str
        The methods in `published` that were not run, but are ranked beside those that were.
    select : str
        The feature selection that was put in front of all the methods, as YAML.
    selections : list of SelectionRecord
        What the folds selected.
    baseline : str
        The label of the model that uses only the covariates, if there are any.
    proportions : str
        The label of the model that uses only the populations' shares, if there are any.
    model : ModelRecord or None
        Set if the run is the evaluation of a fitted model, which is then its first method.
    config : str
        The text of a config that repeats the run.
    versions : dict
        The versions of the software that the run used, by name.
    device : str
        The hardware that the fits ran on.
    plugins : dict
        The SHA-256 of each file of the user's code.
    files, checksums
        The files that were written with this one, and their checksums, which reveal later edits.
    scores_sha256, predictions_sha256 : str
        The checksums of `folds.csv` and `predictions.csv`.
    """

    format: Literal[2] = FORMAT
    name: str
    task: TaskName
    metrics: list[_MetricName]
    own_metrics: dict[str, bool] = {}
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
    selections: list[SelectionRecord] = []
    baseline: str = ""
    proportions: str = ""
    model: ModelRecord | None = None
    config: str = ""
    versions: dict[str, str] = {}
    device: str = ""
    plugins: dict[str, str | None] = {}
    files: list[str] = []
    checksums: dict[str, str] = {}
    scores_sha256: str = ""
    predictions_sha256: str = ""

    @property
    def failed_cells(self) -> list[CellRecord]:
        """The cells in which a method failed, without those of its row of the instances alone."""
        repeated = {method.label for method in self.methods if method.instances_of}
        return [cell for cell in self.cells if cell.failure and cell.method not in repeated]

    @classmethod
    def from_json(cls, text: str, scores: pd.DataFrame | None = None) -> "Run":
        """Parse and upgrade `run.json`. Without the `scores`, intervals stay as stored.

        Raises ValueError if the text is damaged.
        """
        try:
            stored = json.loads(text)
            upgrade_run(stored)
            for name, higher_is_better in stored.get("own_metrics", {}).items():
                METRICS.stored[name] = own_metric(name, higher_is_better)
            if scores is not None:
                upgrade_intervals(stored, scores)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"this is no {RUN_FILE} of miltool's.") from error
        return cls.model_validate(stored)
