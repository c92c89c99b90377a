"""A small picture of a whole slide, and how it lies under the slide's tiles."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from miltool.core.errors import DataError, flag
from miltool.reporting.tiles import Slide

_MOST_PIXELS = (1600, 1600)  # that are drawn
_WHITES = [2**bits - 1 for bits in (1, 8, 10, 12, 14, 16)]
_SLACK = 0.02  # of the picture's size, by which tiles may overhang or fall short of its edge


class Picture(NamedTuple):
    """Its `width` and `height` are in the units of the tiles' coordinates."""

    pixels: NDArray[Any]
    width: float
    height: float


def picture_under(slide: Slide, path: Path, scale: float | None) -> Picture:
    """`scale` is the units of the coordinates in one of its pixels."""
    size, pixels = _read(path)
    extent = _extent(slide, path, size, scale)
    corners = slide.squares()
    # A tile at the edge may hang over it, but must not lie wholly beyond it.
    is_beyond = (corners[:, 0] > (1 + _SLACK) * extent) | (corners[:, 2] < -_SLACK * extent)
    if is_beyond.any():
        cure = f"Check {flag('image')} and {flag('image_scale')}" if scale else "Check the file"
        raise DataError(
            f"{is_beyond.any(axis=1).sum()} of the {len(corners)} tiles of '{slide.name}' would "
            f"lie outside {path}, which spans {_by(extent)}. {cure}."
        )
    drawn = extent / pixels.shape[1::-1]  # the size of a pixel that is drawn
    return Picture(_grey_under(np.rint(corners / drawn).astype(int), pixels), *extent)


def _extent(slide: Slide, path: Path, size: NDArray[Any], scale: float | None) -> NDArray[Any]:
    """The width and the height that a picture of this `size` spans."""
    if slide.geometry.slide_size is None:
        if scale is None:
            unit = slide.geometry.unit or "the unit of the coordinates"
            raise DataError(
                f"the data does not say how large the slide '{slide.name}' is, so its tiles cannot "
                f"be placed on {path}. Add {flag('image_scale')}: the slide's width, in {unit}, "
                f"divided by the picture's {size[0]} pixels."
            )
        return scale * size
    whole = np.array(slide.geometry.slide_size)

    def spans_it(scale: float) -> bool:
        """A thumbnail's size was rounded to whole pixels."""
        return bool((np.abs(scale * size - whole) <= _SLACK * whole + scale).all())

    if not spans_it(whole.max() / size.max()):
        raise DataError(
            f"{path} cannot show the whole of '{slide.name}': it is {_by(size)}, and the slide "
            f"{_by(whole)}. Give {flag('image')} a thumbnail that is neither cropped nor turned."
        )
    if scale and not spans_it(scale):
        raise DataError(
            f"at {flag('image_scale', scale)}, {path} spans {_by(scale * size)}, but the file of "
            f"'{slide.name}' says {_by(whole)}. Leave the option out."
        )
    return whole


def _by(size: NDArray[Any]) -> str:
    return f"{size[0]:g} by {size[1]:g}"


def _grey_under(corners: NDArray[Any], pixels: NDArray[Any]) -> NDArray[Any]:
    """The stain's colours would falsify those of the tiles."""
    is_under = np.zeros((*pixels.shape[:2], 1), bool)
    for (left, top), _, (right, bottom), _ in corners.clip(min=0).tolist():
        is_under[top:bottom, left:right] = True
    return np.where(is_under, pixels.mean(axis=2, keepdims=True).astype(np.uint8), pixels)


def _read(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    try:
        bombs = Image.DecompressionBombWarning
        with warnings.catch_warnings(action="error", category=bombs), Image.open(path) as file:
            image = _in_eight_bits(ImageOps.exif_transpose(file))
            size = np.array(image.size)
            image.thumbnail(_MOST_PIXELS)
            glass = Image.new("RGBA", image.size, "white")  # where nothing was scanned
            return size, np.asarray(Image.alpha_composite(glass, image).convert("RGB"))
    except Exception as error:  # each format's decoder has errors of its own
        reason = getattr(error, "strerror", None) or "it is no picture, or too large a one"
        raise DataError(
            f"{path} ({flag('image')}): {reason}. Give a thumbnail of the slide, as PNG or JPEG."
        ) from error


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper values. A camera often uses fewer bits than its file has."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
        white = next((one for one in _WHITES if values.max() <= one), values.max())
        image = Image.fromarray(np.rint(255 * values / white).astype(np.uint8))
    return image.convert("RGBA")
