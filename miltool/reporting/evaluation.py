"""A model's figures on held-out bags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import warn
from miltool.core.labels import Label
from miltool.core.metrics import METRICS, OF_INSTANCES, Array
from miltool.core.scores import winners
from miltool.core.tasks import TASKS
from miltool.datasets.dataset import Dataset
from miltool.models.answers import Answers, evidence_of
from miltool.models.intervals import bootstrap_intervals, class_figures, confusion_matrix
from miltool.models.no_model import no_model_figures, worse_than_no_model
from miltool.models.subgroups import Level, SubgroupFigure, by_subgroup, warning_of
from miltool.models.uncertainty import covers_too_little
from miltool.models.unfamiliar import are_many
from miltool.reporting.blocks import Block, Grid, Notes, Paragraph
from miltool.reporting.breakdowns import class_grid, confusion_grid, subgroup_grid
from miltool.reporting.formats import as_markdown, as_text, for_json
from miltool.reporting.latex import as_latex
from miltool.reporting.tables import figure


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Model.evaluate` gives; it describes the attributes."""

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
    def of(
        cls,
        data: Dataset,
        answers: Answers,
        levels: dict[Level, Array],
        usual: str | float | None,
        **more: Any,
    ) -> "Evaluation":
        """`usual` is the training bags' commonest class or mean target, if that is known."""
        task, groups, evidence = (
            data._task,
            data.bags.groups,
            evidence_of(data, slice(None), answers),
        )
        names = [name for name in (*task.metrics, *OF_INSTANCES) if METRICS[name].reads in answers]
        intervals = bootstrap_intervals(task, names, evidence)
        metrics = pd.DataFrame(intervals.values(), pd.Index(names, name="metric"))
        if data.classes:
            classes: Any = np.array(data.classes)
            y_pred = classes[winners(answers["scores"])]
            more["confusion"] = confusion_matrix(classes[data.y], y_pred, classes)
            more["by_class"] = class_figures(more["confusion"])
        if levels:
            figures, shortfalls = by_subgroup(task, names, levels, evidence)
            more["subgroups"] = pd.DataFrame(figures, columns=SubgroupFigure._fields)
            for shortfall in shortfalls:
                warn(warning_of(shortfall.level, str(shortfall)))
        n_groups = None if groups is None else len(set(groups))
        notes = _against_no_model(data, metrics, usual)
        if "level" in more:
            notes += _undercovered(data, more["level"], more["coverage"], more["coverage_by_class"])
        more["notes"] = notes or None
        return cls(task.name, len(data.ids), n_groups, data.bags.positive, metrics, **more)

    def to_dict(self) -> dict[str, Any]:
        """Return what `miltool evaluate --json` prints, in which each class is named by text."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        for name, value in fields.items():
            if name in ("confusion", "by_class"):
                fields[name] = for_json(value.rename(index=str, columns=str))
            elif isinstance(value, pd.DataFrame):
                fields[name] = for_json(value)
            elif name == "coverage_by_class":
                fields[name] = {str(label): share for label, share in value.items()}
            elif name == "positive":
                fields[name] = str(value)
        return fields

    def to_latex(self) -> str:
        return as_latex(self._blocks())

    def to_markdown(self) -> str:
        return as_markdown(self._blocks())

    def __repr__(self) -> str:
        return as_text(self._blocks()).rstrip("\n")

    def _repr_html_(self) -> str:
        from miltool.reporting.page import as_html  # matplotlib is slow to import

        return as_html(self._blocks())

    def _blocks(self) -> list[Block]:
        title = f"Metrics and 95% intervals on {self.bags} bags"
        title += f" in {self.groups} groups" if self.groups else ""
        if self.positive is not None:
            title += f", with '{self.positive}' as the positive class"
        rows = [
            [
                name,
                *(figure(one, METRICS[name].decimals_for(interval["value"])) for one in interval),
            ]
            for name, interval in self.metrics.iterrows()
        ]
        blocks: list[Block] = [Grid(title, ["metric", *self.metrics], rows)]
        if self.notes:
            blocks.append(Notes(self.notes))
        if self.confusion is not None:
            blocks.append(confusion_grid(self.confusion, "Confusion matrix"))
        if self.by_class is not None and len(self.by_class) > 2:
            blocks.append(class_grid(self.by_class.reset_index(), "Figures by class"))
        if self.subgroups is not None:
            shown = TASKS[self.task].shown_alone(
                () if self.by_class is None else self.by_class.index
            )
            figures = self.subgroups[self.subgroups["metric"].isin(shown)]
            blocks.append(subgroup_grid(figures, "Subgroups"))
        lines = " ".join(filter(None, [self._coverage_line(), self._unfamiliar_line()]))
        return [*blocks, Paragraph(lines)] if lines else blocks

    def _coverage_line(self) -> str:
        if self.level is None:
            return ""
        what, size = ("intervals", "width") if self.confusion is None else ("sets", "size")
        line = f"Coverage of the {what} at level {self.level:g}: {self.coverage:.1f}%"
        if self.coverage_by_class:
            shares = (f"{one:.1f}% of '{name}'" for name, one in self.coverage_by_class.items())
            line += f"; by class, {', '.join(shares)}"
        return f"{line}. Mean {size}: {self.width:.3g}."

    def _unfamiliar_line(self) -> str:
        if self.unfamiliar is None:
            return ""
        count = round(self.unfamiliar * self.bags / 100)
        line = f"Unfamiliar bags: {count} of {self.bags} ({self.unfamiliar:.1f}%)."
        cure = " They are unlike the training bags; check their units and columns."
        return line + cure if are_many(count, self.bags) else line


def _against_no_model(data: Dataset, metrics: pd.DataFrame, usual: str | float | None) -> list[str]:
    answer = data.class_names.index(usual) if isinstance(usual, str) else usual
    notes = []
    for name, rival in no_model_figures(data._task, data.y, answer).items():
        notes += worse_than_no_model(name, {"this model": metrics["value"][name]}, rival)
    return notes


def _undercovered(
    data: Dataset, level: float, coverage: float, by_class: dict[Label, float] | None
) -> list[str]:
    units = np.arange(len(data.ids)) if data.bags.groups is None else data.bags.groups
    parts = {"the bags": (coverage, units)}
    for name, share in (by_class or {}).items():
        parts[f"the class '{name}'"] = share, units[data.y == data.classes.index(name)]
    short = [
        f"{share:.1f}% of {whom}"
        for whom, (share, own) in parts.items()
        if covers_too_little(share, level, len(set(own)))
    ]
    if not short:
        return []
    what = "sets" if data.classes else "intervals"
    return [
        f"The {what} cover only {', '.join(short)}, far less than their level of "
        f"{100 * level:g}%. Do not trust them on such data."
    ]
