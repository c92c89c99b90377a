"""The heat maps that `Model.explain` writes beside its table: a plot, and GeoJSON for QuPath.

They are for bags whose instances are the tiles of microscope slides, with x and y coordinates. A
bag may have several slides. A `Destination` is a file to be written, whose constructor raises if
the path is unsuitable. `flag` spells an option as the user would write it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from miltool.core.bags import Floats
from miltool.core.contract.predictor import InstanceRule
from miltool.core.destinations import Destination
from miltool.core.errors import MiltoolError, flag, notify, quoted_list, warn_ignored_option
from miltool.core.resources import check_extension, check_writable
from miltool.datasets.options import PLACEHOLDER  # a regex for a name in braces
from miltool.models.explaining import ExplanationQuery
from miltool.models.score_ranges import ScoreRanges

if TYPE_CHECKING:
    from miltool.reporting.thumbnails import Thumbnail
    from miltool.reporting.tiles import Slide


@dataclass(frozen=True)
class HeatMaps:
    """The heat maps that the user asks for, which are checked before any work is done.

    Attributes
    ----------
    plot, geojson : path or None
        The files to write.
    image, image_scale
        The picture of a slide to draw under its tiles, and the slide's width over the picture's.
    tile_size, pixel_size : float or None
        The width of a tile, and of a pixel of the slide, in the unit of the coordinates.
    bounds : (float, float) or None
        The x and y, in pixels, at which the scanned region of the slide starts.
    force : bool
        Whether existing files may be replaced.
    inputs : sequence
        The files that were read, which must never be replaced.
    """

    plot: str | Path | None
    image: str | Path | None
    image_scale: float | None
    geojson: str | Path | None
    tile_size: float | None
    pixel_size: float | None
    bounds: tuple[float, float] | None
    force: bool
    inputs: Sequence[object]

    def __post_init__(self) -> None:
        if self.image and not self.plot:
            hint = f"name that with {flag('plot')}"
            raise MiltoolError(f"{flag('image')} lies under a heat map; {hint}.")
        if self.plot and self.image and Path(self.image).resolve() == Path(self.plot).resolve():
            raise MiltoolError(f"{flag('plot')} would replace {self.image}; choose another name.")
        if self.plot:
            self._plot_file(self.plot)  # which raises if it cannot be written
        if self.geojson:  # its files' names depend on the slides
            check_extension(self.geojson, "geojson", "json")
            check_writable(Path(self.geojson))
        for name in ("image_scale", "tile_size", "pixel_size"):
            size = getattr(self, name)
            if size is not None and not (_is_finite(size) and size > 0):
                raise MiltoolError(f"{flag(name)} takes a number above 0, not {size!r}.")
        if self.bounds is not None and not _is_point(self.bounds):
            raise MiltoolError(f"{flag('bounds')} takes two numbers, x and y, not {self.bounds!r}.")
        for name, needed_option in (
            ("image_scale", "image"),
            ("tile_size", "plot" if self.plot else "geojson"),
            ("pixel_size", "geojson"),
            ("bounds", "geojson"),
        ):
            if getattr(self, name) is not None and not getattr(self, needed_option):
                warn_ignored_option(f"{flag(name)} has no effect without {flag(needed_option)}.")

    @property
    def are_wanted(self) -> bool:
        """Whether there is any file to write."""
        return bool(self.plot or self.geojson)

    def write(
        self, query: ExplanationQuery, scores: Floats, by: InstanceRule | None, ranges: ScoreRanges
    ) -> None:
        """Write the plot and the GeoJSON files, but nothing until every slide has been checked.

        `query` holds the model and, as `data`, the data set to explain. `scores`, of shape
        (n_instances,), were computed by the rule `by`: from each instance "alone", or from its
        "removal" from the bag. None means the method's default rule. `ranges` has the low and high
        scores of training instances, which set the colours.
        """
        from miltool.reporting import geojson  # matplotlib is slow to import
        from miltool.reporting.colours import make_colour_scale
        from miltool.reporting.heat_map import draw_heat_maps
        from miltool.reporting.thumbnails import load_thumbnail
        from miltool.reporting.tiles import split_into_slides

        slides, ids = split_into_slides(query.data, scores, self.tile_size), query.data.ids

        def picture_of(slide: "Slide") -> "Thumbnail | None":
            """Return the picture to draw under this slide's tiles, if the user gave any."""
            path = self.image and _path_for(slide, self.image, ids)
            return load_thumbnail(slide, path, self.image_scale) if path else None

        if self.image and not _gives_distinct_paths(slides, self.image, ids):
            example = flag("image", "thumbnails/{slide}.png")
            names = quoted_list((slide.name for slide in slides), 3)
            hint = f" Or choose one with {flag('ids')}." if len(slides) == len(ids) else ""
            problem = f"there are {len(slides)} slides ({names}), and each needs its own picture"
            raise MiltoolError(f"{problem}, as in {example}.{hint}")
        tile_files: list[tuple[Slide, Destination, float]] = []
        if self.geojson:
            geojson.check_bounds(slides, self.bounds)  # raises if they are needed but not given
            pixel_sizes = geojson.pixel_sizes(slides, self.pixel_size)
            pattern = _geojson_pattern(slides, Path(self.geojson), ids)
            for slide, pixel_size in zip(slides, pixel_sizes, strict=True):
                path = _path_for(slide, pattern, ids)
                file = Destination(path, "file of tiles", inputs=self.inputs, force=self.force)
                tile_files.append((slide, file, pixel_size))
        colours = make_colour_scale(query, scores, by, ranges)
        if self.plot:
            plot = self._plot_file(self.plot)
            plot.write(draw_heat_maps(query, slides, colours, picture_of, plot.extension))
        for slide, file, pixel_size in tile_files:
            file.write(geojson.as_geojson(slide, colours, pixel_size, self.bounds))

    def _plot_file(self, path: str | Path) -> Destination:
        """Return the plot's `Destination`, which accepts these three extensions."""
        inputs = [*self.inputs, self.image]
        return Destination(path, "heat map", "png", "svg", "pdf", inputs=inputs, force=self.force)


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_point(values: object) -> bool:
    """Return whether these are two finite numbers."""
    return isinstance(values, tuple | list) and len(values) == 2 and all(map(_is_finite, values))


def _geojson_pattern(slides: list["Slide"], path: Path, ids: tuple[str, ...]) -> Path:
    """Return `path`, with placeholders added if need be, so that each slide gets its own file.

    QuPath lays a file over one slide. `ids` are those of the bags.
    """
    for suffix in ("", "_{slide}", "_{bag}_{slide}"):
        pattern = path.with_stem(path.stem + suffix)
        if _gives_distinct_paths(slides, pattern, ids):
            if suffix:
                notify(f"there are {len(slides)} slides, so each gets its own file, {pattern}.")
            return pattern
    raise MiltoolError(f"{flag('geojson')}: some slides have one name; choose with {flag('ids')}.")


def _gives_distinct_paths(slides: list["Slide"], pattern: str | Path, ids: tuple[str, ...]) -> bool:
    """Return whether the pattern gives each slide a path of its own."""
    return len({_path_for(slide, pattern, ids) for slide in slides}) == len(slides)


def _path_for(slide: "Slide", pattern: str | Path, ids: tuple[str, ...]) -> Path:
    """Return the pattern with its placeholders filled in for this slide.

    {bag} is the id of the slide's bag. A placeholder that is also in the pattern of the data's
    files (the option `files`) gets the same value as there, from `slide.names`. Any other
    placeholder gets the slide's name.
    """

    def fill(match: re.Match[str]) -> str:
        text = ids[slide.bag] if match[1] == "bag" else slide.names.get(match[1], slide.name)
        return re.sub(r"[/\\:]|^\.", "_", text)  # an id must not lead to another folder

    return Path(re.sub(PLACEHOLDER, fill, str(pattern)))
