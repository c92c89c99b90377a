"""`Evaluation`: a fitted model's metrics on test bags, as `Model.evaluate` returns them.

`METRICS` describes each metric by name, and a metric's `needs` is the key of the model's output
that it is computed from, such as "proba". `INSTANCE_METRICS` names those that judge the scores of
instances. A `Block` is a part of a report: a table (`Grid`), its `Notes`, or a `Paragraph`. The
method "minb" in the example is multiple-instance naive Bayes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import warn
from miltool.core.labels import Label
from miltool.core.metrics import INSTANCE_METRICS, METRICS, Array
from miltool.core.scores import predicted_codes
from miltool.core.tasks import TASKS
from miltool.datasets.dataset import Dataset
from miltool.models.baselines import baseline_scores, below_baseline_notes
from miltool.models.intervals import bootstrap_intervals, confusion_matrix, metrics_by_class
from miltool.models.outputs import ModelOutputs, make_predictions
from miltool.models.subgroups import Subgroup, SubgroupScore, score_subgroups, shortfall_message
from miltool.models.uncertainty import covers_too_little
from miltool.models.unfamiliar import many_are_unfamiliar
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.breakdowns import class_grid, confusion_grid, subgroup_grid
from miltool.reporting.formats import as_markdown, as_text, to_json_data
from miltool.reporting.latex import as_latex
from miltool.reporting.tables import format_number


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The metrics of a fitted model on test bags, as returned by `Model.evaluate`.

    It prints as tables, in a terminal or a notebook. Attributes that do not apply are None.

    Attributes
    ----------
    task : str
        "classification", "regression" or "survival".
    bags : int
        The number of test bags.
    groups : int or None
        The number of groups, such as patients, that the bags belong to.
    positive : label or None
        The positive class, if there are two classes.
    metrics : DataFrame
        A row for each metric, in the units that tables show, such as accuracy in per cent: its
        `value`, and the `low` and `high` of a 95% bootstrap interval over the bags or groups.
    confusion : DataFrame or None
        The number of bags, with a row for each true class and a column for each predicted one.
    by_class : DataFrame or None
        The sensitivity, specificity, precision and F1 of each class against the rest.
    subgroups : DataFrame or None
        With the option `subgroup`, a row for each value of its columns and each metric.
    level : float or None
        For a model fitted with `uncertainty`, the nominal coverage of its conformal prediction
        intervals or sets, from 0 to 1.
    coverage : float or None
        The percentage of bags whose interval or set holds the true value.
    coverage_by_class : dict or None
        That percentage among the bags of each class.
    width : float or None
        The mean width of the intervals, or the mean size of the sets.
    unfamiliar : float or None
        The percentage of bags that `Model.predict` would mark as unlike the training bags.
    notes : list of str or None
        Warnings that the model is worse than a constant prediction, or covers far too little.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(20) % 2
    >>> bags = [rng.normal(5 * label, 1, size=(3, 2)) for label in y]
    >>> model = miltool.fit((bags[:12], y[:12]), "minb")
    >>> evaluation = model.evaluate(bags[12:], y[12:])
    >>> evaluation.bags
    8
    >>> float(evaluation.metrics.loc["accuracy", "value"])
    100.0
    """

    task: str
    bags: int
    groups: int | None
    positive: Label | None
    metrics: pd.DataFrame
    confusion: pd.DataFrame | None = None
    by_class: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    level: float | None = None
    coverage: float | None = None
    coverage_by_class: dict[Label, float] | None = None
    width: float | None = None
    unfamiliar: float | None = None
    notes: list[str] | None = None

    @classmethod
    def from_predictions(
        cls,
        data: Dataset,
        model_output: ModelOutputs,
        subgroups: dict[Subgroup, Array],
        trivial_prediction: str | float | None,
        **fields: Any,
    ) -> "Evaluation":
        """Compute the metrics of a model's predictions. `Model.evaluate` calls this.

        Parameters
        ----------
        data : Dataset
            The test bags and their true outcomes.
        model_output : dict
            The model's scores for those bags and, if it has them, its probabilities.
        subgroups : dict
            A mask of the bags of each subgroup, by the subgroup's column and value.
        trivial_prediction : str, float or None
            The commonest class or the mean target of the training bags, if that is known.
        **fields
            Further attributes, such as `coverage`.

        Returns
        -------
        Evaluation
        """
        task, groups = data.task_type, data.bags.groups
        predictions = make_predictions(data, slice(None), model_output)  # paired with true y
        names = [n for n in (*task.metrics, *INSTANCE_METRICS) if METRICS[n].needs in model_output]
        intervals = bootstrap_intervals(task, names, predictions)
        metrics = pd.DataFrame(intervals.values(), pd.Index(names, name="metric"))
        if data.classes:
            classes: Any = np.array(data.classes)
            y_pred = classes[predicted_codes(model_output["scores"])]
            fields["confusion"] = confusion_matrix(classes[data.y], y_pred, classes)
            fields["by_class"] = metrics_by_class(fields["confusion"])
        if subgroups:
            rows, shortfalls = score_subgroups(task, names, subgroups, predictions)
            fields["subgroups"] = pd.DataFrame(rows, columns=SubgroupScore._fields)
            for shortfall in shortfalls:  # a subgroup that scores significantly worse than the rest
                warn(shortfall_message(shortfall.subgroup, str(shortfall)))
        notes = _trivial_baseline_notes(data, metrics, trivial_prediction)
        if level := fields.get("level"):
            notes += _coverage_notes(data, level, fields["coverage"], fields["coverage_by_class"])
        fields["notes"] = notes or None
        n_groups = None if groups is None else len(set(groups))
        return cls(task.name, len(data.ids), n_groups, data.bags.positive, metrics, **fields)

    def to_dict(self) -> dict[str, Any]:
        """Return what `miltool evaluate --json` prints, in which each class is named by text.

        Returns
        -------
        dict
            The attributes that are not None, with each data frame as dicts or lists.
        """
        fields = {name: value for name, value in vars(self).items() if value is not None}
        for name, value in fields.items():
            if name in ("confusion", "by_class"):
                fields[name] = to_json_data(value.rename(index=str, columns=str))
            elif isinstance(value, pd.DataFrame):
                fields[name] = to_json_data(value)
            elif name == "coverage_by_class":
                fields[name] = {str(label): share for label, share in value.items()}
            elif name == "positive":
                fields[name] = str(value)
        return fields

    def to_latex(self) -> str:
        """Return the tables as LaTeX, for a document that loads the booktabs package."""
        return as_latex(self._blocks())

    def to_markdown(self) -> str:
        """Return the tables as Markdown."""
        return as_markdown(self._blocks())

    def __repr__(self) -> str:
        return as_text(self._blocks()).rstrip("\n")

    def _repr_html_(self) -> str:
        from miltool.reporting.page import as_html  # matplotlib is slow to import

        return as_html(self._blocks())

    def _blocks(self) -> list[Block]:
        """Return the tables and notes that every output format shows.

        `decimals_for` gives the number of decimals that suits a value, and `summary_metrics` the
        task's metrics to show by default.
        """
        title = f"Metrics and 95% intervals on {self.bags} bags"
        if self.groups:
            title += f" in {self.groups} groups"
        if self.positive is not None:
            title += f", with '{self.positive}' as the positive class"
        rows = []
        for name, interval in self.metrics.iterrows():
            decimals = METRICS[name].decimals_for(interval["value"])
            rows.append([name, *(format_number(number, decimals) for number in interval)])
        blocks: list[Block] = [Grid(title, ["metric", *self.metrics], rows)]
        if self.notes:
            blocks.append(Notes(self.notes))
        if self.confusion is not None:
            blocks.append(confusion_grid(self.confusion, "Confusion matrix"))
        if self.by_class is not None and len(self.by_class) > 2:
            blocks.append(class_grid(self.by_class.reset_index(), "Figures by class"))
        if self.subgroups is not None:
            classes = () if self.by_class is None else self.by_class.index
            is_shown = self.subgroups["metric"].isin(TASKS[self.task].summary_metrics(classes))
            blocks.append(subgroup_grid(self.subgroups[is_shown], "Subgroups"))
        text = f"{self._describe_coverage()} {self._describe_unfamiliar()}".strip()
        return [*blocks, Paragraph(text)] if text else blocks

    def _describe_coverage(self) -> str:
        if self.level is None:
            return ""
        regions, size = ("intervals", "width") if self.confusion is None else ("sets", "size")
        text = f"Coverage of the {regions} at level {self.level:g}: {self.coverage:.1f}%"
        if self.coverage_by_class:
            shares = (f"{share:.1f}% of '{name}'" for name, share in self.coverage_by_class.items())
            text += f"; by class, {', '.join(shares)}"
        return f"{text}. Mean {size}: {self.width:.3g}."

    def _describe_unfamiliar(self) -> str:
        if self.unfamiliar is None:
            return ""
        count = round(self.unfamiliar * self.bags / 100)
        text = f"Unfamiliar bags: {count} of {self.bags} ({self.unfamiliar:.1f}%)."
        hint = " They are unlike the training bags; check their units and columns."
        return text + hint if many_are_unfamiliar(count, self.bags) else text


def _trivial_baseline_notes(
    data: Dataset, metrics: pd.DataFrame, prediction: str | float | None
) -> list[str]:
    """Return a note for each metric on which one constant `prediction` would beat the model.

    `class_names` are the classes as text.
    """
    encoded = data.class_names.index(prediction) if isinstance(prediction, str) else prediction
    notes = []
    for name, baseline in baseline_scores(data.task_type, data.y, encoded).items():
        notes += below_baseline_notes(name, {"this model": metrics["value"][name]}, baseline)
    return notes


def _coverage_notes(
    data: Dataset, level: float, coverage: float, by_class: dict[Label, float] | None
) -> list[str]:
    """Return a note if the coverage, overall or of a class, is far below the nominal `level`."""
    groups = np.arange(len(data.ids)) if data.bags.groups is None else data.bags.groups
    subsets = {"the bags": (coverage, groups)}
    for label, share in (by_class or {}).items():
        subsets[f"the class '{label}'"] = share, groups[data.y == data.classes.index(label)]
    too_low = [
        f"{share:.1f}% of {name}"
        for name, (share, subset_groups) in subsets.items()
        if covers_too_little(share, level, len(set(subset_groups)))
    ]
    if not too_low:
        return []
    regions = "sets" if data.classes else "intervals"
    return [
        f"The {regions} cover only {', '.join(too_low)}, far less than their level of "
        f"{100 * level:g}%. Do not trust them on such data."
    ]
