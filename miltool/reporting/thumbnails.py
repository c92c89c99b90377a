"""Loads the thumbnail of a whole slide, and scales it to lie under the tiles of a heat map.

The *extent* of a thumbnail is the width and height that it spans in the unit of the tiles'
coordinates. It comes from the slide's size, if the data records that, or from the user's `scale`.

A `Slide` holds the square tiles that were cut from one microscope slide. Its `corners()` have shape
(n_tiles, 4, 2), clockwise from the top left. Its `geometry` has the `unit` of the coordinates, and
the `slide_size` (width and height) in that unit, where those are known. `flag` spells an option as
the user writes it.
"""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from miltool.core.errors import DataError, flag
from miltool.reporting.tiles import Slide

_MAX_DRAWN_SIZE = (1600, 1600)  # pixels
_WHITE_LEVELS = [2**bits - 1 for bits in (1, 8, 10, 12, 14, 16)]  # the value of white, by bit depth
_TOLERANCE = 0.02  # the share of the extent by which tiles may overhang or miss the edge


class Thumbnail(NamedTuple):
    """A thumbnail: RGB `pixels` of shape (rows, columns, 3), and its extent."""

    pixels: NDArray[Any]
    width: float
    height: float


def load_thumbnail(slide: Slide, path: Path, scale: float | None) -> Thumbnail:
    """Load a slide's thumbnail, with the parts under tiles in grey. Raise if the tiles lie outside.

    `scale` is the width of one pixel of the file, in the unit of the tiles' coordinates.

    A tile at the edge of the thumbnail may hang over that edge, but must not lie wholly beyond it.
    """
    size, pixels = _read_image(path)
    extent = _extent(slide, path, size, scale)
    corners = slide.corners()
    top_left, bottom_right = corners[:, 0], corners[:, 2]
    is_outside = (top_left > (1 + _TOLERANCE) * extent) | (bottom_right < -_TOLERANCE * extent)
    if is_outside.any():
        hint = f"Check {flag('image')} and {flag('image_scale')}" if scale else "Check the file"
        raise DataError(
            f"{is_outside.any(axis=1).sum()} of the {len(corners)} tiles of '{slide.name}' would "
            f"lie outside {path}, which spans {_format_size(extent)}. {hint}."
        )
    pixel_size = extent / pixels.shape[1::-1]  # the shape's columns and rows, as width and height
    return Thumbnail(_desaturate_tiles(np.rint(corners / pixel_size).astype(int), pixels), *extent)


def _extent(slide: Slide, path: Path, size: NDArray[Any], scale: float | None) -> NDArray[Any]:
    """Return the extent of an image with this `size` in pixels, or raise if it is unknown."""
    if slide.geometry.slide_size is None:
        if scale is None:
            unit = slide.geometry.unit or "the unit of the coordinates"
            raise DataError(
                f"the data does not say how large the slide '{slide.name}' is, so its tiles cannot "
                f"be placed on {path}. Add {flag('image_scale')}: the slide's width, in {unit}, "
                f"divided by the picture's {size[0]} pixels."
            )
        return scale * size
    slide_size = np.array(slide.geometry.slide_size)

    def spans_slide(scale: float) -> bool:
        """Return whether the image is as large as the slide, give or take a pixel of rounding."""
        return bool((np.abs(scale * size - slide_size) <= _TOLERANCE * slide_size + scale).all())

    if not spans_slide(slide_size.max() / size.max()):
        raise DataError(
            f"{path} cannot show the whole of '{slide.name}': it is {_format_size(size)}, and the "
            f"slide {_format_size(slide_size)}. Give {flag('image')} a thumbnail that is neither "
            "cropped nor turned."
        )
    if scale and not spans_slide(scale):
        raise DataError(
            f"at {flag('image_scale', scale)}, {path} spans {_format_size(scale * size)}, but the "
            f"file of '{slide.name}' says {_format_size(slide_size)}. Leave the option out."
        )
    return slide_size


def _format_size(size: NDArray[Any]) -> str:
    return f"{size[0]:g} by {size[1]:g}"


def _desaturate_tiles(corners: NDArray[Any], pixels: NDArray[Any]) -> NDArray[Any]:
    """Turn the pixels under the tiles grey, as the stain would falsify the tiles' colours.

    `corners` are the tiles' corners in pixels. The stain is the dye that colours the tissue.
    """
    is_covered = np.zeros((*pixels.shape[:2], 1), bool)
    for (left, top), _, (right, bottom), _ in corners.clip(min=0).tolist():
        is_covered[top:bottom, left:right] = True
    return np.where(is_covered, pixels.mean(axis=2, keepdims=True).astype(np.uint8), pixels)


def _read_image(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return an image's original width and height, and its RGB pixels at a size fit for drawing."""
    try:
        too_large = Image.DecompressionBombWarning
        with warnings.catch_warnings(action="error", category=too_large), Image.open(path) as file:
            image = _to_rgba(ImageOps.exif_transpose(file))
            size = np.array(image.size)
            image.thumbnail(_MAX_DRAWN_SIZE)
            background = Image.new("RGBA", image.size, "white")  # shows where nothing was scanned
            return size, np.asarray(Image.alpha_composite(background, image).convert("RGB"))
    except Exception as error:  # each format's decoder has errors of its own
        reason = getattr(error, "strerror", None) or "it is no picture, or too large a one"
        raise DataError(
            f"{path} ({flag('image')}): {reason}. Give a thumbnail of the slide, as PNG or JPEG."
        ) from error


def _to_rgba(image: Image.Image) -> Image.Image:
    """Convert to 8-bit RGBA, scaling deeper values, which Pillow would clip.

    A camera often uses fewer bits than its file has, so white is taken to be the lowest of the
    `_WHITE_LEVELS` that no pixel exceeds.
    """
    if image.mode.startswith(("I", "F")):  # Pillow's modes of wide integers and of floats
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
        white = min((n for n in _WHITE_LEVELS if values.max() <= n), default=values.max())
        image = Image.fromarray(np.rint(255 * values / white).astype(np.uint8))
    return image.convert("RGBA")
