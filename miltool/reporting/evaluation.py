"""A model's figures on held-out bags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import warn
from miltool.core.metrics import METRICS, OF_INSTANCES, Array
from miltool.core.scores import winners
from miltool.core.tasks import TASKS
from miltool.datasets.dataset import Dataset
from miltool.models.answers import Answers, evidence_of
from miltool.models.intervals import bootstrap_intervals, class_figures, confusion_matrix
from miltool.models.subgroups import Level, SubgroupFigure, by_subgroup, warning_of
from miltool.reporting.blocks import Block, Grid, Paragraph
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
    positive: str | None
    metrics: pd.DataFrame
    confusion: pd.DataFrame | None = None
    by_class: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    level: float | None = None
    coverage: float | None = None
    width: float | None = None
    unfamiliar: float | None = None

    @classmethod
    def of(
        cls, data: Dataset, answers: Answers, levels: dict[Level, Array], **more: Any
    ) -> "Evaluation":
        task, groups, evidence = (
            data._task,
            data.bags.groups,
            evidence_of(data, slice(None), answers),
        )
        names = [name for name in (*task.metrics, *OF_INSTANCES) if METRICS[name].reads in answers]
        intervals = bootstrap_intervals(task, names, evidence)
        metrics = pd.DataFrame(intervals.values(), pd.Index(names, name="metric"))
        if data.classes:
            true, said = np.array(data.classes, object)[[data.y, winners(answers["scores"])]]
            more["confusion"] = confusion_matrix(true, said, data.classes)
            more["by_class"] = class_figures(more["confusion"])
        if levels:
            figures, shortfalls = by_subgroup(task, names, levels, evidence)
            more["subgroups"] = pd.DataFrame(figures, columns=SubgroupFigure._fields)
            for shortfall in shortfalls:
                warn(warning_of(shortfall.level, str(shortfall)))
        n_groups = None if groups is None else len(set(groups))
        return cls(task.name, len(data.ids), n_groups, data.bags.positive, metrics, **more)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: for_json(fact) if isinstance(fact, pd.DataFrame) else fact
            for name, fact in vars(self).items()
            if fact is not None
        }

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
        title += f", with '{self.positive}' as the positive class" if self.positive else ""
        rows = [
            [
                name,
                *(figure(one, METRICS[name].decimals_for(interval["value"])) for one in interval),
            ]
            for name, interval in self.metrics.iterrows()
        ]
        blocks: list[Block] = [Grid(title, ["metric", *self.metrics], rows)]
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
        return blocks if self.level is None else [*blocks, Paragraph(self._trust())]

    def _trust(self) -> str:
        what = "intervals" if self.confusion is None else "sets"
        size = "width" if self.confusion is None else "size"
        return (
            f"Coverage of the {what} at level {self.level:g}: {self.coverage:.1f}%. "
            f"Mean {size}: {self.width:.3g}. Unfamiliar bags: {self.unfamiliar:.1f}%."
        )
