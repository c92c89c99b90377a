"""Draws the permutation importance of features as bars, for `miltool importance --plot`."""

import pandas as pd
from matplotlib.figure import Figure

from miltool.core.metrics import Metric
from miltool.reporting.formats import one_line  # replaces line breaks by spaces
from miltool.reporting.plotting import COLOURS, GREY, INK, render

_MAX_FEATURES = 20


def draw_importance(table: pd.DataFrame, metric: Metric, file_format: str) -> bytes:
    """Return the plot as an svg, pdf or png file.

    `table` has a row for each feature, most important first. Its columns are the name (`feature`),
    how much worse the metric gets when the feature is permuted (`importance`), and the ends of a
    95% interval (`low`, `high`). A `metric.scale` of 100 means that the metric is a percentage.
    """
    top = table.head(_MAX_FEATURES)

    def draw(figure: Figure) -> None:
        figure.set_size_inches(4.6, 0.5 + 0.26 * len(top))
        axes, rows = figure.add_axes((0, 0, 1, 1)), range(len(top))
        colours = [COLOURS[0] if low > 0 else "#c3cad3" for low in top["low"]]  # blue or grey
        axes.barh(rows, top["importance"], 0.65, color=colours)  # 0.65 is a bar's thickness
        axes.hlines(rows, top["low"], top["high"], INK, linewidth=1)  # `INK` is nearly black
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(rows, [one_line(name) for name in top["feature"]])
        axes.set_ylim(len(top) - 0.4, -0.6)  # reversed, to put the first row on top
        change = "rise" if metric.lower_is_better else "fall"
        unit = ", in points," if metric.scale == 100 else ""
        axes.set_xlabel(f"{change} in {metric.title}{unit} when the feature is permuted")
        title = "Lines are 95% intervals; a bar is grey if its interval reaches 0."
        if len(top) < len(table):
            title = f"The first {len(top)} of {len(table)} features. " + title.replace("; ", ";\n")
        axes.set_title(title, loc="left", fontsize=9)

    return render(draw, file_format)  # it calls `draw` on a new figure
