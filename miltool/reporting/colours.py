"""The colours of tiles. They never depend on which other bags are drawn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from miltool.core.bags import Floats
from miltool.core.contract.predictor import InstanceRule
from miltool.core.errors import command, flag, notify
from miltool.models.answers import answers_of
from miltool.models.explaining import Query
from miltool.models.score_ranges import PREDICTIONS, ScoreRanges, range_for
from miltool.reporting.tiles import Slide

_COLOUR_MAP = "viridis"


@dataclass(frozen=True)
class Colours:
    """In each bag, the scores from `lows` to `highs` go from the darkest colour to the share
    `tops` of the way to the brightest. The other fields describe the colour bar."""

    lows: Floats
    highs: Floats
    tops: Floats
    scale: ScalarMappable
    label: str
    ends: Literal["both", "neither"]

    def of(self, slide: Slide, opacity: float | None = None) -> Floats:
        """Shape (n_tiles, 4)."""
        low, high = self.lows[slide.bag], self.highs[slide.bag]
        shares = np.interp(slide.scores, [low, high], [0, self.tops[slide.bag]])
        return colormaps[_COLOUR_MAP](shares, opacity)


def colours_for(
    query: Query, scores: Floats, by: InstanceRule | None, ranges: ScoreRanges
) -> Colours:
    """Use the model's own scale. Failing that, a bag is only as bright as its prediction."""
    bags, ones = query.data.bags, np.ones(len(query.data.ids))
    meaning = f"score for {_subject(query)}"
    if ends := range_for(ranges, query, by):
        scale = ScalarMappable(Normalize(ends[0], ends[1]), _COLOUR_MAP)
        return Colours(ends[0] * ones, ends[1] * ones, ones, scale, meaning, "both")
    tops, how = _bag_levels(query, ranges)
    cure = f" A model from today's {command('fit')} has one." if not ranges else ""
    scale_of = f" for {flag('by', by)}" if by else ""
    notify(
        f"The model has no scale of colours{scale_of}, so each bag's go from its own lowest score "
        f"to its highest{how and f', dimmed by its {how}'}.{cure}"
    )
    finite = np.nan_to_num(scores, posinf=1e300, neginf=-1e300)
    lows, highs = bags.pool(np.minimum, finite), bags.pool(np.maximum, finite)
    scale = ScalarMappable(Normalize(0, 1), _COLOUR_MAP)
    label = f"{meaning}, from 0 to 1 within its bag" + (how and f",\ntimes the bag's {how}")
    return Colours(lows, highs, tops, scale, label, "neither")


def class_of(query: Query) -> str | None:
    """That which the scores speak for; None if it is each bag's predicted one, or there is none."""
    if query.asked is not None or len(query.classes) == 2:
        return query.classes[1 if query.asked is None else query.asked]
    return None


def _subject(query: Query) -> str:
    if name := class_of(query):
        return f"'{name}'"
    return "the predicted class" if query.classes else query.model._task.high


def _bag_levels(query: Query, ranges: ScoreRanges) -> tuple[Floats, str]:
    """Each bag's prediction from 0 to 1, and what that is; or ones, if nothing can tell."""
    if not (query.classes or PREDICTIONS in ranges):
        return np.ones(len(query.data.ids)), ""
    answers = answers_of(query.model, query.bags, query.classes)
    if not query.classes:
        return np.interp(answers["scores"], ranges[PREDICTIONS], [0, 1]), "relative prediction"
    proba, name = answers["proba"], class_of(query)
    return proba[:, query.classes.index(name)] if name else proba.max(axis=1), "probability"
