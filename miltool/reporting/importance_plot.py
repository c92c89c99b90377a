"""The most important features as bars, with their intervals."""

import pandas as pd
from matplotlib.figure import Figure

from miltool.core.metrics import Metric
from miltool.reporting.figures import COLOURS, GREY, INK, render
from miltool.reporting.formats import one_line

_MOST = 20


def draw_importance(table: pd.DataFrame, metric: Metric, kind: str) -> bytes:
    top = table.head(_MOST)

    def draw(figure: Figure) -> None:
        figure.set_size_inches(4.6, 0.5 + 0.26 * len(top))
        axes, places = figure.add_axes((0, 0, 1, 1)), range(len(top))
        colours = [COLOURS[0] if low > 0 else "#c3cad3" for low in top["low"]]
        axes.barh(places, top["importance"], 0.65, color=colours)
        axes.hlines(places, top["low"], top["high"], INK, linewidth=1)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(places, [one_line(name) for name in top["feature"]])
        axes.set_ylim(len(top) - 0.4, -0.6)
        change = "rise" if metric.lower_is_better else "fall"
        unit = ", in points," * (metric.scale == 100)
        axes.set_xlabel(f"{change} in {metric.title}{unit} when the feature is permuted")
        part = f"The first {len(top)} of {len(table)} features. " * (len(top) < len(table))
        title = f"{part}Lines are 95% intervals;\na bar is grey if its interval reaches 0."
        axes.set_title(title.replace("\n", "\n" if part else " "), loc="left", fontsize=9)

    return render(draw, kind)
