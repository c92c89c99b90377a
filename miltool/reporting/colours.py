"""Maps the scores of instances to colours, for heat maps and GeoJSON files of slides.

A `Slide` holds the `scores` of the tiles (instances) of one microscope slide, and the index of its
`bag`. A tile's colour never depends on which other bags are drawn with it. The colour comes from
the range of instance scores that the model stored in training or, if there is none, from the range
within the tile's own bag.

`ScoreRanges` maps keys to those stored ranges, each [low, high]. Under `PREDICTION_RANGE_KEY` it
has the range of the predictions for whole bags, in regression or survival.

An `ExplanationQuery` holds the fitted `model`, the `data` to explain, its `bags` sampled as in
training, the model's `classes` (empty for other tasks), and the `class_index` that the user asked
about, if any.
"""

from typing import Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from miltool.core.bags import Floats
from miltool.core.contract.predictor import InstanceRule
from miltool.core.errors import as_command, flag, notify
from miltool.models.explaining import ExplanationQuery
from miltool.models.outputs import predict_outputs
from miltool.models.score_ranges import PREDICTION_RANGE_KEY, ScoreRanges, instance_score_range
from miltool.reporting.tiles import Slide

_COLOUR_MAP = "viridis"


class ColourScale(NamedTuple):
    """A linear map from instance scores to colours, which may differ between bags.

    `lows`, `highs` and `max_brightness` have shape (n_bags,). A bag's low score gets the darkest
    colour, and its high score the colour at `max_brightness` (0 to 1) along the colour map.
    `mappable`, `label` and `extend` are the arguments of matplotlib's colour bar.
    """

    lows: Floats
    highs: Floats
    max_brightness: Floats
    mappable: ScalarMappable
    label: str
    extend: Literal["both", "neither"]

    def rgba(self, slide: Slide, opacity: float | None = None) -> Floats:
        """Return the colours of a slide's tiles, with shape (n_tiles, 4)."""
        low, high = self.lows[slide.bag], self.highs[slide.bag]
        brightness = np.interp(slide.scores, [low, high], [0, self.max_brightness[slide.bag]])
        return colormaps[_COLOUR_MAP](brightness, opacity)


def make_colour_scale(
    query: ExplanationQuery, scores: Floats, rule: InstanceRule | None, ranges: ScoreRanges
) -> ColourScale:
    """Return the colour scale for instance `scores`, which have shape (n_instances,).

    `rule` is the user's choice, if any, of how instances are scored: each "alone", or by the effect
    of its "removal". Without a stored range, each bag is scaled separately, and a bag with a low
    prediction gets darker colours.
    """
    bags, ones = query.data.bags, np.ones(len(query.data.ids))
    label = f"score for {_describe_target(query)}"
    if stored := instance_score_range(ranges, query, rule):
        mappable = ScalarMappable(Normalize(stored[0], stored[1]), _COLOUR_MAP)
        return ColourScale(stored[0] * ones, stored[1] * ones, ones, mappable, label, "both")
    max_brightness, dimmed_by = _bag_brightness(query, ranges)
    for_rule = f" for {flag('by', rule)}" if rule else ""
    dimming = f", dimmed by its {dimmed_by}" if dimmed_by else ""
    hint = "" if ranges else f" A model from today's {as_command('fit')} has one."
    notify(
        f"The model has no scale of colours{for_rule}, so each bag's go from its own lowest score "
        f"to its highest{dimming}.{hint}"
    )
    label += ", from 0 to 1 within its bag"
    if dimmed_by:
        label += f",\ntimes the bag's {dimmed_by}"
    finite = np.nan_to_num(scores, posinf=1e300, neginf=-1e300)  # so that differences are finite
    lows, highs = bags.pool(np.minimum, finite), bags.pool(np.maximum, finite)
    mappable = ScalarMappable(Normalize(0, 1), _COLOUR_MAP)
    return ColourScale(lows, highs, max_brightness, mappable, label, "neither")


def explained_class(query: ExplanationQuery) -> str | None:
    """Return the class that high scores favour: the one asked about, or else the positive one.

    Return None if each bag's scores favour its own predicted class, or if there are no classes.
    """
    if query.class_index is not None:
        return query.classes[query.class_index]
    return query.classes[1] if len(query.classes) == 2 else None


def _describe_target(query: ExplanationQuery) -> str:
    """Return what a high score stands for, in words for the colour bar."""
    if name := explained_class(query):
        return f"'{name}'"
    return "the predicted class" if query.classes else query.model.task_type.high_score_meaning


def _bag_brightness(query: ExplanationQuery, ranges: ScoreRanges) -> tuple[Floats, str]:
    """Return each bag's prediction on a scale from 0 to 1, and the name of that quantity.

    Return ones and "" if there are neither probabilities nor a stored range of predictions.
    """
    if not (query.classes or PREDICTION_RANGE_KEY in ranges):
        return np.ones(len(query.data.ids)), ""
    predictions = predict_outputs(query.model, query.bags, query.classes)
    if not query.classes:
        relative = np.interp(predictions["scores"], ranges[PREDICTION_RANGE_KEY], [0, 1])
        return relative, "relative prediction"
    y_proba, name = predictions["proba"], explained_class(query)
    return y_proba[:, query.classes.index(name)] if name else y_proba.max(axis=1), "probability"
