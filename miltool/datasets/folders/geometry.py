"""What a slide's file says of its coordinates, as STAMP, TRIDENT, CLAM or slideflow write it."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from miltool.datasets.folders.bag_files import attributes_of, index_beside
from miltool.datasets.names import axis_of, key

PIXELS = "pixels"
_MICROMETRES = {"nanometres": 1e-3, "micrometres": 1.0, "millimetres": 1e3}
_UNITS = {
    PIXELS: "px|pixels?",
    "nanometres": "nm",
    "micrometres": "[uμ]m|microns?|micromet(re|er)s?",
    "millimetres": "mm",
}
# A bare `mpp` is left out, as it is as often that of the resized tiles.
_PIXEL_SIZES = ("level0_mpp", "mpp_level0", "base_mpp", "native_mpp", "openslide.mpp-x")
_OF_PIXELS = ("patch_size_level0", "patch_level", "level0_width", "level_dim")


@dataclass(frozen=True)
class Geometry:
    """The sizes are in the coordinates' unit. What is not known is empty, or None."""

    unit: str = ""
    tile_size: float | None = None
    pixel_size: float | None = None
    slide_size: tuple[float, float] | None = None
    is_centred: bool = False  # or else a tile's place is its top left corner
    notes: tuple[str, ...] = ()  # the attributes that are text, such as the scan's path


def geometry_of_name(name: str) -> Geometry:
    """Go by the name of a column, such as 'Centroid X µm'."""
    if not axis_of(name):
        return Geometry()
    units = (unit for unit, words in _UNITS.items() if re.fullmatch(f".+({words})", key(name)))
    unit = next(units, "")
    is_centred = bool(re.search("cent(roid|er|re)", key(name)))
    return Geometry(unit, pixel_size=1.0 if unit == PIXELS else None, is_centred=is_centred)


def geometry_of_file(path: Path) -> Geometry:
    if index_beside(path):
        return Geometry(PIXELS, pixel_size=1.0, is_centred=True)
    facts = attributes_of(path)
    unit = _unit(facts)
    pixel_size = 1.0 if unit == PIXELS else None
    tile_size = None
    if micrometres := _MICROMETRES.get(unit):
        pixel_size = _number(facts, *_PIXEL_SIZES) / micrometres or None
        tile_size = _number(facts, "tile_size_um") / micrometres or _number(facts, "tile_size")
    tile_pixels, slide_pixels = _sizes_in_pixels(facts)
    slide_size = None
    if pixel_size:
        tile_size = tile_size or tile_pixels * pixel_size
        width, height = (side * pixel_size for side in slide_pixels)
        slide_size = (width, height) if width and height else None
    notes = tuple(value for value in facts.values() if isinstance(value, str))
    return Geometry(unit, tile_size or None, pixel_size, slide_size, notes=notes)


def _unit(facts: dict[str, Any]) -> str:
    written = facts.get("unit", facts.get("units"))
    if isinstance(written, str) and written.strip():
        units = (unit for unit, words in _UNITS.items() if re.fullmatch(words, key(written)))
        return next(units, f"'{written}'")
    if facts.keys() & _OF_PIXELS:
        return PIXELS
    return "micrometres" if "tile_size_um" in facts else ""


def _sizes_in_pixels(facts: dict[str, Any]) -> tuple[float, tuple[float, float]]:
    """A tile's width and the slide's size at full resolution, or zeros."""
    shrinking = _number(facts, "downsample")  # of the level that CLAM cut its tiles from
    if target := _number(facts, "target_magnification"):
        shrinking = _number(facts, "level0_magnification") / target
    tile = _number(facts, "patch_size_level0") or _number(facts, "patch_size") * shrinking
    width, height = (
        _number(facts, name) or _number(facts, "level_dim", at=at) * _number(facts, "downsample")
        for at, name in enumerate(("level0_width", "level0_height"))
    )
    return tile, (width, height)


def _number(facts: dict[str, Any], *names: str, at: int = 0) -> float:
    """The first of these that is a number above 0; else 0."""
    for name in names:
        with suppress(KeyError, IndexError, TypeError, ValueError):
            if 0 < (value := float(np.ravel(facts[name])[at])) < math.inf:
                return value
    return 0.0
