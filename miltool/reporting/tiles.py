"""Arranges the instances of bags as square tiles on slides, for heat maps and GeoJSON files.

In pathology a bag is a microscope slide, or several slides of one patient, and each instance is a
tile cut from a slide. The tiles' coordinates are in `Dataset.kept`, the columns that were kept
beside the features when the data was read. The tiles' size comes from the user, from the file, or
from their spacing. `flag` spells an option as the user writes it.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, quoted_list
from miltool.datasets.dataset import Dataset
from miltool.datasets.folders.geometry import Geometry, geometry_of_column, geometry_of_file
from miltool.datasets.formats.frame import to_column
from miltool.datasets.formats.layout import find_decimal
from miltool.datasets.formats.registry import strip_file_suffix
from miltool.datasets.names import axis_of

_NUMERIC_ID = r"0\d|\d{19}|\d+[eE]\d"  # ids that parse as numbers, such as 007 or the well 1e3
_EMBEDDING = r"(?i)umap|t.?sne|pca?.?\d|phate|diffmap"
_MAX_LAYERS = 4  # tiles at one place, as of several stains
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


class Slide(NamedTuple):
    """The tiles of one file of a bag or, if the data did not come as such files, of a whole bag.

    Attributes
    ----------
    bag : int
        The index of the bag in its data set.
    placeholders : dict
        What filled each placeholder in the pattern of the files, such as `{slide}` in
        "features/{slide}.h5". Without such a pattern it maps "bag" to the bag's id.
    coordinates : DataFrame of shape (n_tiles, 2)
        The x and y of each tile.
    scores : ndarray of shape (n_tiles,)
        The score that the model gave each tile.
    tile_width : float
        In the unit of the coordinates.
    geometry : Geometry
        What the file or the columns' names tell of units and sizes, and whether the coordinates
        are those of a tile's centre (`is_centred`) or of its top left corner.
    is_tiled : bool
        Whether the instances are tiles: they have a stated size, or lie on a grid. If not, they are
        points, as the cells of a UMAP are.
    """

    bag: int
    placeholders: dict[str, str]
    coordinates: pd.DataFrame
    scores: Floats
    tile_width: float
    geometry: Geometry
    is_tiled: bool = True

    @property
    def names(self) -> dict[str, str]:
        """The values of the placeholders, without a file extension such as .svs."""
        return {key: strip_file_suffix(value) for key, value in self.placeholders.items()}

    @property
    def name(self) -> str:
        return "-".join(self.names.values())

    def corners(self, min_width: float = 0) -> Floats:
        """Return the tiles' corners, clockwise from the top left, with shape (n_tiles, 4, 2)."""
        square = _UNIT_SQUARE - 0.5 if self.geometry.is_centred else _UNIT_SQUARE
        return self.coordinates.to_numpy(float)[:, None] + max(self.tile_width, min_width) * square


def split_into_slides(data: Dataset, scores: Floats, tile_size: float | None) -> list[Slide]:
    """Split a data set into slides, given `scores` of shape (n_instances,).

    If a bag may have several files, `data.instance_files` has a row for each instance: its "file",
    and a column such as "{slide}" for each placeholder. `data.file_ranges()` gives each file's bag,
    and its range of rows within that bag.

    Coordinates that a file of arrays itself holds are called x and y, and then that file describes
    the geometry. For other coordinates, only the column's name does. A slide with one tile has no
    spacing, so if nothing else gives its tile width, it gets the smallest width of the other
    slides. `data.file_paths` maps a file's name to its path.
    """
    all_coordinates, slides = _find_coordinates(data.kept), []
    files = data.instance_files
    placeholders = None if files is None else files.filter(like="{")
    for bag, start, end in zip(*data.file_ranges(), strict=True):
        rows = slice(data.bags.offsets[bag] + start, data.bags.offsets[bag] + end)
        row: Any = {"bag": data.ids[bag]} if placeholders is None else placeholders.iloc[rows.start]
        values = {column.strip("{}"): value for column, value in row.items()}
        file = data.ids[bag] if files is None else files["file"].iloc[rows.start]
        coordinates = all_coordinates.iloc[rows]
        path, x_name = data.file_paths.get(file), str(coordinates.columns[0])
        geometry = geometry_of_file(path) if path and x_name == "x" else geometry_of_column(x_name)
        width, is_tiled = tile_size or geometry.tile_size, True
        if not width:
            width, is_tiled = _tile_spacing(coordinates)
        slides.append(Slide(int(bag), values, coordinates, scores[rows], width, geometry, is_tiled))
    default_width = min((slide.tile_width for slide in slides if slide.tile_width), default=1.0)
    return [slide._replace(tile_width=slide.tile_width or default_width) for slide in slides]


def _tile_spacing(coordinates: pd.DataFrame) -> tuple[float, bool]:
    """Return the distance between close neighbours (0 for one tile), and if they form a grid.

    Tiles of this width meet if they lie on a grid, however sparsely it is filled.

    The distance is the larger of those in x and in y, from each tile to its nearest neighbour. Its
    first decile is returned. On a grid, at most a few tiles share a place. They lie a whole number
    of half spacings from their neighbours, or else at much the same distance, as they do if the
    grid is hexagonal, turned or uneven. Columns with names such as UMAP1 are never a grid.
    """
    points, counts = np.unique(coordinates.to_numpy(float), axis=0, return_counts=True)
    if len(points) == 1:
        return 0.0, True
    distances, neighbours = KDTree(points).query(points, k=2, p=np.inf)
    spacing = float(np.quantile(distances[:, 1], 0.1, method="lower"))
    half_steps = 2 * (points[neighbours[:, 1]] - points) / spacing
    near, far = np.quantile(np.hypot(*half_steps.T), [0.1, 0.5])  # 1 to 2.6 for random points
    is_aligned = (np.abs(half_steps - half_steps.round()) < 0.05).all(axis=1)
    is_grid = (is_aligned.mean() > 0.5 or far < 1.25 * near) and counts.max() <= _MAX_LAYERS
    return spacing, bool(is_grid and not re.search(_EMBEDDING, str(coordinates.columns[0])))


def _find_coordinates(kept: pd.DataFrame | None) -> pd.DataFrame:
    """Return the kept columns x and y as numbers or, failing those, the only two numeric ones.

    `axis_of` gives the axis that a name such as "Centroid X µm" stands for.
    """
    if kept is None or kept.shape[1] < 2:
        raise DataError(
            f"a heat map needs the instances' coordinates, but the data has no columns "
            f"x and y, nor an array coords with a row for each. Name two with {flag('keep')}."
        )
    by_lower_name = {str(name).casefold(): name for name in kept}
    # As categories, each distinct value is parsed only once.
    columns = {name: values.astype("category").cat for name, values in kept.items()}
    numbers = {name: _parse_numbers(columns[name].categories) for name in kept}
    chosen = numeric = [name for name in kept if np.isfinite(numbers[name]).all()]
    if {"x", "y"} <= set(by_lower_name):
        chosen = [by_lower_name["x"], by_lower_name["y"]]
    elif len(numeric) > 2:
        texts = {name: columns[name].categories.astype(str) for name in numeric}
        chosen = [name for name in numeric if not texts[name].str.match(_NUMERIC_ID).any()]
    if len(chosen) != 2 or not set(chosen) <= set(numeric):
        raise DataError(
            f"a heat map needs two columns of numbers for coordinates, but {flag('keep')} gave "
            f"{quoted_list(kept)}. Keep x and y, or exactly two others."
        )
    if kept[chosen].isna().any(axis=None):
        raise DataError(f"for a heat map, some instances have no value for {quoted_list(chosen)}.")
    if [axis_of(str(name)) for name in chosen] in (["y", "x"], ["row", "col"]):
        chosen.reverse()
    return pd.DataFrame({name: numbers[name][columns[name].codes] for name in chosen})


def _parse_numbers(values: pd.Index) -> Floats:
    """Return the values as numbers, or all NaN if any is not one.

    The kept columns of a text file are still text, perhaps with a decimal comma. So the values are
    wrapped as a nameless `Column`, the data readers' class that parses such text.

    `find_decimal` takes numbered rows of cells, and is given all the values as row 0.
    """
    column = to_column("", values.to_series())
    if column.is_text:
        column.decimal = find_decimal([(0, column.cells.tolist())], separator="")
    with suppress(DataError):
        return column.finite_numbers()
    return np.full(len(values), np.nan)
