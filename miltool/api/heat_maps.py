"""The files that `explain` writes beside its table: a plot, and tiles for QuPath."""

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
from miltool.core.errors import MiltoolError, flag, listing, notify, warn_ignored_option
from miltool.core.resources import check_writable, kind_of
from miltool.datasets.options import PLACEHOLDER
from miltool.models.explaining import Query
from miltool.models.score_ranges import ScoreRanges

if TYPE_CHECKING:
    from miltool.reporting.pictures import Picture
    from miltool.reporting.tiles import Slide


@dataclass(frozen=True)
class HeatMaps:
    """As the arguments of `Model.explain`, which are checked before the work. `inputs` are the
    files that must not be replaced."""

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
            raise MiltoolError(
                f"{flag('image')} lies under a heat map; name that with {flag('plot')}."
            )
        if self.plot and self.image and Path(self.image).resolve() == Path(self.plot).resolve():
            raise MiltoolError(f"{flag('plot')} would replace {self.image}; choose another name.")
        if self.plot:
            self._plot_file(self.plot)
        if self.geojson:  # its files' names depend on the slides
            kind_of(self.geojson, "geojson", "json")
            check_writable(Path(self.geojson))
        for name in ("image_scale", "tile_size", "pixel_size"):
            size = getattr(self, name)
            if size is not None and not (_is_number(size) and size > 0):
                raise MiltoolError(f"{flag(name)} takes a number above 0, not {size!r}.")
        if self.bounds is not None and not _is_pair(self.bounds):
            raise MiltoolError(f"{flag('bounds')} takes two numbers, x and y, not {self.bounds!r}.")
        for name, needed in (
            ("image_scale", "image"),
            ("tile_size", "plot" if self.plot else "geojson"),
            ("pixel_size", "geojson"),
            ("bounds", "geojson"),
        ):
            if getattr(self, name) is not None and not getattr(self, needed):
                warn_ignored_option(f"{flag(name)} has no effect without {flag(needed)}.")

    def __bool__(self) -> bool:
        return bool(self.plot or self.geojson)

    def write(
        self, query: Query, scores: Floats, by: InstanceRule | None, ranges: ScoreRanges
    ) -> None:
        """`scores` has shape (n_instances,). Nothing is written until every slide is checked."""
        from miltool.reporting import geojson  # matplotlib is slow to import
        from miltool.reporting.colours import colours_for
        from miltool.reporting.heat_map import heat_maps
        from miltool.reporting.pictures import picture_under
        from miltool.reporting.tiles import slides_of

        slides, ids = slides_of(query.data, scores, self.tile_size), query.data.ids

        def picture_of(slide: "Slide") -> "Picture | None":
            path = self.image and _path_for(slide, self.image, ids)
            return picture_under(slide, path, self.image_scale) if path else None

        if self.image and not _tells_apart(slides, self.image, ids):
            example = flag("image", "thumbnails/{slide}.png")
            other = f" Or choose one with {flag('ids')}." * (len(slides) == len(ids))
            raise MiltoolError(
                f"there are {len(slides)} slides ({listing((one.name for one in slides), 3)}), and "
                f"each needs its own picture, as in {example}.{other}"
            )
        tile_files: list[tuple[Slide, Destination, float]] = []
        if self.geojson:
            geojson.check_bounds(slides, self.bounds)
            sizes = geojson.pixel_sizes(slides, self.pixel_size)
            pattern = _for_each(slides, Path(self.geojson), ids)
            files = [self._tile_file(_path_for(slide, pattern, ids)) for slide in slides]
            tile_files = list(zip(slides, files, sizes, strict=True))
        colours = colours_for(query, scores, by, ranges)
        if self.plot:
            plot = self._plot_file(self.plot)
            plot.write(heat_maps(query, slides, colours, picture_of, plot.kind))
        for slide, file, pixel_size in tile_files:
            file.write(geojson.as_geojson(slide, colours, pixel_size, self.bounds))

    def _plot_file(self, path: str | Path) -> Destination:
        inputs = [*self.inputs, self.image]
        return Destination(path, "heat map", "png", "svg", "pdf", inputs=inputs, force=self.force)

    def _tile_file(self, path: Path) -> Destination:
        return Destination(path, "file of tiles", inputs=self.inputs, force=self.force)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_pair(values: object) -> bool:
    return isinstance(values, tuple | list) and len(values) == 2 and all(map(_is_number, values))


def _for_each(slides: list["Slide"], path: Path, ids: tuple[str, ...]) -> Path:
    """QuPath lays a file over one slide."""
    own = (path.with_stem(path.stem + more) for more in ("", "_{slide}", "_{bag}_{slide}"))
    if (pattern := next((one for one in own if _tells_apart(slides, one, ids)), None)) is None:
        raise MiltoolError(
            f"{flag('geojson')}: some slides have one name; choose with {flag('ids')}."
        )
    if pattern != path:
        notify(f"there are {len(slides)} slides, so each gets its own file, {pattern}.")
    return pattern


def _tells_apart(slides: list["Slide"], pattern: str | Path, ids: tuple[str, ...]) -> bool:
    return len({_path_for(slide, pattern, ids) for slide in slides}) == len(slides)


def _path_for(slide: "Slide", pattern: str | Path, ids: tuple[str, ...]) -> Path:
    """Braces are as in the pattern of the files; any other word there is the slide's name."""

    def name(found: re.Match[str]) -> str:
        text = ids[slide.bag] if found[1] == "bag" else slide.names.get(found[1], slide.name)
        return re.sub(r"[/\\:]|^\.", "_", text)  # an id must not lead to another folder

    return Path(re.sub(PLACEHOLDER, name, str(pattern)))
