"""Writes the scored tiles of a slide as GeoJSON (RFC 7946), for `miltool explain --geojson`.

The properties are those that the slide viewer QuPath reads from version 0.4. QuPath takes
coordinates as pixels of the full-size slide, from its top left corner. Coordinates in any other
unit are converted to pixels.

A `Slide` has the `coordinates` and `scores` of the tiles of one microscope slide. Its `geometry`
has what the data tells of the coordinates' `unit` ("" if unknown) and of the `pixel_size`. `flag`
spells an option as the user would write it.
"""

import json
from itertools import chain

import numpy as np

from miltool.core.errors import DataError, flag, notify, quoted_list, warn_ignored_option
from miltool.datasets.folders.geometry import PIXELS
from miltool.reporting.colours import ColourScale
from miltool.reporting.tiles import Slide

Bounds = tuple[float, float]  # the x and y, in pixels, at which a slide's scanned region starts
_CROPPED_FORMATS = (".mrxs", ".scn")  # QuPath crops slides of these formats to the scanned region


def pixel_sizes(slides: list[Slide], requested: float | None) -> list[float]:
    """Return the width of a pixel of each slide, in the unit of its coordinates.

    `requested` is the user's option `pixel_size`. Raise if a slide needs it and it is None.
    """
    sizes = [_pixel_size(slide, requested) for slide in slides]
    option = flag("pixel_size")
    in_pixels = quoted_list((slide.name for slide in slides if slide.geometry.unit == PIXELS), 3)
    if requested and in_pixels:
        warn_ignored_option(f"{option} has no effect on {in_pixels}, whose coordinates are pixels.")
    if not requested and not all(slide.geometry.unit for slide in slides):
        notify(f"The coordinates were taken to be pixels. If they are not, add {option}.")
    return sizes


def _pixel_size(slide: Slide, requested: float | None) -> float:
    """Return one slide's pixel size. Integer coordinates without a unit are taken as pixels."""
    unit = slide.geometry.unit
    if unit == PIXELS:
        return 1.0
    if size := requested or slide.geometry.pixel_size:
        return size
    if not unit and not (slide.coordinates % 1).any(axis=None):
        return 1.0
    problem = f"are in {unit}" if unit else "have fractions"
    hint = "" if unit else f", or {flag('pixel_size', 1)} if they are pixels"
    raise DataError(
        f"QuPath needs pixels, but the coordinates of '{slide.name}' {problem}. Add the width of "
        f"one of the slide's pixels in that unit, as in {flag('pixel_size', 0.25)}{hint}."
    )


def check_bounds(slides: list[Slide], bounds: Bounds | None) -> None:
    """Raise if a slide needs `bounds` and there are none, or if several slides would share them.

    QuPath crops some formats to the scanned region, but the tiles' coordinates are not cropped. A
    slide's format is known only if the data names the scan's file. Two places are searched:
    `placeholders`, the values that were filled into the path pattern of the file of tiles, and
    `text_attributes`, the strings that the file of tiles stores as metadata.
    """
    if bounds and any(bounds) and len(slides) > 1:
        raise DataError(
            f"{flag('bounds')} holds for one slide, but there are {len(slides)}. Choose one with "
            f"{flag('ids')}, or give its file as the data."
        )
    by_slide = ((*slide.placeholders.values(), *slide.geometry.text_attributes) for slide in slides)
    cropped = [text for text in chain(*by_slide) if text.lower().endswith(_CROPPED_FORMATS)]
    if cropped and bounds is None:
        raise DataError(
            f"QuPath crops a slide such as '{cropped[0]}', which would displace its tiles. Give "
            f"its openslide.bounds-x and openslide.bounds-y as {flag('bounds')}, or two zeros if "
            "you open it in QuPath with --no-crop."
        )


def as_geojson(slide: Slide, scale: ColourScale, pixel_size: float, bounds: Bounds | None) -> str:
    """Return a feature collection with a coloured square for each tile, which holds its score.

    `scale` maps scores to colours. A GeoJSON ring lists the four corners, and then the first again.
    """
    rings = (slide.corners() / pixel_size - (bounds or 0))[:, [0, 1, 2, 3, 0]].tolist()
    scores = np.nan_to_num(slide.scores).tolist()  # JSON has no infinity
    colours = (255 * scale.rgba(slide)[:, :3]).astype(int).tolist()
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {"objectType": "tile", "color": rgb, "measurements": {"score": score}},
        }
        for ring, rgb, score in zip(rings, colours, scores, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
