"""Demšar's critical-difference diagram."""

import math

from matplotlib.figure import Figure

from miltool.analysis.significance import RankTests
from miltool.core.errors import MiltoolError
from miltool.reporting import tables
from miltool.reporting.figures import COLOURS, GREY, INK, render
from miltool.reporting.formats import one_line

MOST_METHODS = 200
_LINE_INCHES = 0.21  # the unit of the vertical axis
_BAR_SPACING = 0.45


def draw_diagram(tests: RankTests, kind: str) -> bytes:
    if not tests.possible or tests.methods > MOST_METHODS:
        raise MiltoolError(
            f"a diagram needs 2 to {MOST_METHODS} ranked methods and at least 2 data sets; "
            f"{tests.table.name} has {tests.methods} and {tests.datasets}."
            + " Data sets on the same bags count as one."
            * bool(tests.joined)
        )
    return render(lambda figure: _draw(figure, tests), kind)


def _draw(figure: Figure, tests: RankTests) -> None:
    order, groups, last = tests.order, tests.groups, tests.methods
    on_left = math.ceil(last / 2)
    first_label = 0.9 + _BAR_SPACING * len(groups)
    top, bottom = -3.0 if last > 2 else -1.5, first_label + on_left + 0.3
    figure.set_size_inches(4.4, _LINE_INCHES * (bottom - top))
    axes = figure.add_axes((0, 0, 1, 1))
    margin = 0.04 * (last - 1)
    axes.set(xlim=(1 - margin, last + margin), ylim=(bottom, top))
    axes.set_axis_off()

    axes.plot([1, last], [0, 0], color=INK, linewidth=1)
    step = 1 if last <= 15 else 5 * math.ceil(last / 60)
    for rank in sorted({1, *range(step, last + 1, step)}):
        axes.plot([rank, rank], [0, -0.3], color=INK, linewidth=1)
        axes.text(rank, -0.45, str(rank), ha="center", va="bottom")
    if last > 2:
        difference = tests.critical_difference
        axes.plot([1, 1 + difference], [-1.8, -1.8], "|-", color=INK, linewidth=1, clip_on=False)
        axes.text(1, -2.15, f"critical difference {difference:.2f}", va="bottom")

    for place, (name, rank) in enumerate(order.items()):
        left = place < on_left
        height = first_label + (place if left else last - 1 - place)
        edge = 1 - margin if left else last + margin
        axes.plot([rank, rank, edge], [0, height, height], color=GREY, linewidth=0.8)
        label, shown = one_line(name), tables.figure(rank)
        if left:
            axes.text(edge - margin / 3, height, f"{label} ({shown})", ha="right", va="center")
        else:
            axes.text(edge + margin / 3, height, f"({shown}) {label}", ha="left", va="center")
    for index, group in enumerate(groups):
        heights = [0.5 + _BAR_SPACING * index] * len(group)
        axes.plot(order[group], heights, "o-", color=COLOURS[0], linewidth=2.2, markersize=4)
    axes.text((1 + last) / 2, bottom, _caption(tests), ha="center", va="top", size=8, color=GREY)


def _caption(tests: RankTests) -> str:
    if tests.too_few:
        finding = "Too few data sets to conclude anything"
    elif not tests.significant:
        finding = "No significant difference"
    elif tests.methods == 2:
        finding = "The two differ significantly"
    else:
        finding = "Methods that share a bar do not differ significantly"
    caption = f"Average rank on {tests.datasets} data sets. {finding} (α = {tests.alpha:g})."
    if tests.joined:
        caption += "\nData sets on the same bags count as one."
    if tests.table.complete.shape != tests.table.values.shape:
        caption += "\nMethods or data sets that lack figures are left out."
    return caption
