"""A model's figures on held-out bags."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from miltool.core.metrics import METRICS
from miltool.reporting.blocks import Block, Grid
from miltool.reporting.formats import as_markdown, as_text
from miltool.reporting.latex import as_latex
from miltool.reporting.tables import figure
from miltool.reporting.uncertainty import confusion_grid


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `Model.evaluate` gives; it describes the attributes."""

    task: str
    bags: int
    groups: int | None
    positive: str | None
    metrics: pd.DataFrame
    confusion: pd.DataFrame | None

    def to_dict(self) -> dict[str, Any]:
        figures = self.metrics.astype(object).where(self.metrics.notna(), None)
        counts = None if self.confusion is None else self.confusion.to_dict("index")
        facts = vars(self) | {"metrics": figures.to_dict("index"), "confusion": counts}
        return {name: fact for name, fact in facts.items() if fact is not None}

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
        counts = (
            [] if self.confusion is None else [confusion_grid(self.confusion, "Confusion matrix")]
        )
        return [Grid(title, ["metric", *self.metrics], rows), *counts]
