"""Reads the unit and scale of the tile coordinates in a whole-slide image's file of features.

Heat maps and GeoJSON need them. The HDF5 attributes are those that the tools STAMP, TRIDENT, CLAM
and slideflow write. "Level 0" is a slide's full resolution.

"mpp" stands for micrometres per pixel. An attribute that is called just `mpp` is not read, because
it often describes the resized tiles instead. `axis_of` gives the axis, such as x, that a column's
name refers to, if any. `name_key` is a name in lower case without blanks and punctuation.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from miltool.datasets.folders.bag_files import hdf5_attributes, slideflow_index
from miltool.datasets.names import axis_of, name_key

PIXELS = "pixels"
_MICROMETRES_PER_UNIT = {"nanometres": 1e-3, "micrometres": 1.0, "millimetres": 1e3}
_SPELLINGS = {
    PIXELS: "px|pixels?",
    "nanometres": "nm",
    "micrometres": "[uμ]m|microns?|micromet(re|er)s?",
    "millimetres": "mm",
}
_MPP_KEYS = ("level0_mpp", "mpp_level0", "base_mpp", "native_mpp", "openslide.mpp-x")
_PIXEL_KEYS = ("patch_size_level0", "patch_level", "level0_width", "level_dim")


@dataclass(frozen=True)
class Geometry:
    """How tile coordinates lie on a slide. What is not known is empty, or None.

    `tile_size` is a tile's width, `pixel_size` that of a pixel at full resolution, and `slide_size`
    the slide's width and height, all in the coordinates' `unit`.
    """

    unit: str = ""
    tile_size: float | None = None
    pixel_size: float | None = None
    slide_size: tuple[float, float] | None = None
    is_centred: bool = False  # whether coordinates give a tile's centre, or its top left corner
    text_attributes: tuple[str, ...] = ()  # the file's text attributes, such as the scan's path


def geometry_of_column(name: str) -> Geometry:
    """Return what a coordinate column's name tells, such as 'Centroid X µm'."""
    if not axis_of(name):
        return Geometry()
    unit = _match_unit(name_key(name), prefix=".+")
    is_centred = bool(re.search("cent(roid|er|re)", name_key(name)))
    return Geometry(unit, pixel_size=1.0 if unit == PIXELS else None, is_centred=is_centred)


def geometry_of_file(path: Path) -> Geometry:
    """Return what a bag's file tells by its HDF5 attributes, or by a slideflow index file."""
    if slideflow_index(path):  # slideflow's file of tile centres, if there is one
        return Geometry(PIXELS, pixel_size=1.0, is_centred=True)
    attrs = hdf5_attributes(path)
    unit = _coordinate_unit(attrs)
    pixel_size = 1.0 if unit == PIXELS else None
    tile_size = None
    if um_per_unit := _MICROMETRES_PER_UNIT.get(unit):
        pixel_size = _positive(attrs, *_MPP_KEYS) / um_per_unit or None
        tile_size = _positive(attrs, "tile_size_um") / um_per_unit or _positive(attrs, "tile_size")
    tile_pixels, slide_pixels = _sizes_in_pixels(attrs)
    slide_size = None
    if pixel_size:
        tile_size = tile_size or tile_pixels * pixel_size
        width, height = (side * pixel_size for side in slide_pixels)
        slide_size = (width, height) if width and height else None
    texts = tuple(value for value in attrs.values() if isinstance(value, str))
    return Geometry(unit, tile_size or None, pixel_size, slide_size, text_attributes=texts)


def _match_unit(text: str, prefix: str = "") -> str:
    """Return the unit that the text spells after the regular expression `prefix`, or else ""."""
    units = [unit for unit, regex in _SPELLINGS.items() if re.fullmatch(f"{prefix}({regex})", text)]
    return units[0] if units else ""


def _coordinate_unit(attrs: dict[str, Any]) -> str:
    """Return the unit that the attributes state or imply; an unknown one comes back in quotes.

    Any of the `_PIXEL_KEYS` implies pixels.
    """
    stated = attrs.get("unit", attrs.get("units"))
    if isinstance(stated, str) and stated.strip():
        return _match_unit(name_key(stated)) or f"'{stated}'"
    if attrs.keys() & _PIXEL_KEYS:
        return PIXELS
    return "micrometres" if "tile_size_um" in attrs else ""


def _sizes_in_pixels(attrs: dict[str, Any]) -> tuple[float, tuple[float, float]]:
    """Return a tile's width, and the slide's width and height, at full resolution; 0 if unknown."""
    scale = downsample = _positive(attrs, "downsample")  # of the level that CLAM tiled
    if magnification := _positive(attrs, "target_magnification"):
        scale = _positive(attrs, "level0_magnification") / magnification
    tile = _positive(attrs, "patch_size_level0") or _positive(attrs, "patch_size") * scale
    width = _positive(attrs, "level0_width") or _positive(attrs, "level_dim") * downsample
    height = _positive(attrs, "level0_height") or _positive(attrs, "level_dim", i=1) * downsample
    return tile, (width, height)


def _positive(attrs: dict[str, Any], *names: str, i: int = 0) -> float:
    """Return the first of these attributes that is a finite number above 0, or else 0.

    Of an attribute that is an array, the entry at index `i` counts.
    """
    for name in names:
        with suppress(KeyError, IndexError, TypeError, ValueError):
            value = float(np.ravel(attrs[name])[i])
            if 0 < value < math.inf:
                return value
    return 0.0
