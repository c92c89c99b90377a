"""A slide's tiles as GeoJSON (RFC 7946), with the properties that QuPath reads from version 0.4."""

import json

import numpy as np

from miltool.core.errors import DataError, flag, listing, notify, warn_ignored_option
from miltool.datasets.folders.geometry import PIXELS
from miltool.reporting.colours import Colours
from miltool.reporting.tiles import Slide

Bounds = tuple[float, float]
_CROPPED = (".mrxs", ".scn")  # OpenSlide gives these formats bounds


def pixel_sizes(slides: list[Slide], given: float | None) -> list[float]:
    """Give each slide's width of a pixel, in the unit of its coordinates, or ask for it."""
    sizes = [_pixel_size(slide, given) for slide in slides]
    if given and (names := listing((s.name for s in slides if s.geometry.unit == PIXELS), 3)):
        warn_ignored_option(
            f"{flag('pixel_size')} has no effect on {names}, whose coordinates are pixels."
        )
    if not given and not all(slide.geometry.unit for slide in slides):
        notify(f"Took the whole coordinates for pixels; for another unit add {flag('pixel_size')}.")
    return sizes


def _pixel_size(slide: Slide, given: float | None) -> float:
    unit = slide.geometry.unit
    if size := 1.0 if unit == PIXELS else given or slide.geometry.pixel_size:
        return size
    if not unit and not (slide.places % 1).any(axis=None):
        return 1.0
    found = f"are in {unit}" if unit else "have fractions"
    other = "" if unit else f", or {flag('pixel_size', 1)} if they are pixels"
    raise DataError(
        f"QuPath needs pixels, but the coordinates of '{slide.name}' {found}. Add the width of one "
        f"of the slide's pixels in that unit, as in {flag('pixel_size', 0.25)}{other}."
    )


def check_bounds(slides: list[Slide], bounds: Bounds | None) -> None:
    """QuPath crops some scans to what was scanned, and the files of features do not."""
    if bounds and any(bounds) and len(slides) > 1:
        raise DataError(
            f"{flag('bounds')} holds for one slide, but there are {len(slides)}. Choose one with "
            f"{flag('ids')}, or give its file as the data."
        )
    for slide in slides if bounds is None else ():
        names = (*slide.written.values(), *slide.geometry.notes)
        if scan := next((name for name in names if name.lower().endswith(_CROPPED)), None):
            raise DataError(
                f"QuPath crops a slide such as '{scan}', which would displace its tiles. Give its "
                f"openslide.bounds-x and openslide.bounds-y as {flag('bounds')}, or two zeros if "
                "you open it in QuPath with --no-crop."
            )


def as_geojson(slide: Slide, colours: Colours, pixel_size: float, bounds: Bounds | None) -> str:
    """QuPath takes coordinates for pixels of the full-size slide, from its top left corner."""
    rings = (slide.squares() / pixel_size - (bounds or 0))[:, [0, 1, 2, 3, 0]].tolist()
    scores = np.nan_to_num(slide.scores).tolist()  # JSON has no infinity
    shades = (255 * colours.of(slide)[:, :3]).astype(int).tolist()
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {"objectType": "tile", "color": shade, "measurements": {"score": score}},
        }
        for ring, shade, score in zip(rings, shades, scores, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
