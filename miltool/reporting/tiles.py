"""The instances of each slide as tiles: where they lie, and how wide they are."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from miltool.core.bags import Floats
from miltool.core.errors import DataError, flag, listing
from miltool.datasets.dataset import Dataset
from miltool.datasets.folders.geometry import Geometry, geometry_of_file, geometry_of_name
from miltool.datasets.formats.frame import column_of
from miltool.datasets.formats.layout import find_decimal
from miltool.datasets.names import axis_of, bare_id

_ID = r"0\d|\d{19}|\d+[eE]\d"  # such as 007 or the well 1e3, which can be read as numbers
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


class Slide(NamedTuple):
    """One file of a bag or, failing files, the whole bag. `bag` is that bag's index, and `written`
    are the values that the pattern of the files was filled with, by their columns."""

    bag: int
    written: dict[str, str]
    places: pd.DataFrame
    scores: Floats
    width: float  # of a tile
    geometry: Geometry

    @property
    def names(self) -> dict[str, str]:
        return {column: bare_id(value) for column, value in self.written.items()}

    @property
    def name(self) -> str:
        return "-".join(self.names.values())

    def squares(self, least_width: float = 0) -> Floats:
        """Shape (n_tiles, 4, 2), clockwise from the top left corner."""
        corners = _CORNERS - 0.5 * self.geometry.is_centred
        return self.places.to_numpy(float)[:, None] + max(self.width, least_width) * corners


def slides_of(data: Dataset, scores: Floats, tile_size: float | None) -> list[Slide]:
    """`scores` has shape (n_instances,)."""
    places, slides = _coordinates(data.kept), []
    cells = None if data._files is None else data._files.filter(like="{")
    for bag, start, end in zip(*data._file_runs(), strict=True):
        rows = slice(data.bags.offsets[bag] + start, data.bags.offsets[bag] + end)
        filled: Any = {"bag": data.ids[bag]} if cells is None else cells.iloc[rows.start]
        written = {column.strip("{}"): value for column, value in filled.items()}
        file = data.ids[bag] if data._files is None else data._files["file"].iloc[rows.start]
        geometry = _geometry(data._paths.get(file), str(places.columns[0]))
        width = tile_size or geometry.tile_size or _step(places.iloc[rows])
        slides.append(Slide(int(bag), written, places.iloc[rows], scores[rows], width, geometry))
    usual = min((slide.width for slide in slides if slide.width), default=1.0)
    return [slide._replace(width=slide.width or usual) for slide in slides]


def _geometry(path: Path | None, column: str) -> Geometry:
    """A file speaks only of its own coordinates, which are called x and y."""
    return geometry_of_file(path) if path and column == "x" else geometry_of_name(column)


def _step(places: pd.DataFrame) -> float:
    """Between near neighbours, so that tiles on a grid meet, however sparse; 0 of one tile."""
    distinct = np.unique(places.to_numpy(float), axis=0)
    steps = KDTree(distinct).query(distinct, k=2, p=np.inf)[0][:, 1] if len(distinct) > 1 else 0
    return float(np.quantile(steps, 0.1, method="lower"))


def _coordinates(kept: pd.DataFrame | None) -> pd.DataFrame:
    """The kept columns x and y or, failing those, the only two that hold numbers."""
    if kept is None or kept.shape[1] < 2:
        raise DataError(
            f"a heat map needs the instances' coordinates, but the data has no columns "
            f"x and y, nor an array coords with a row for each. Name two with {flag('keep')}."
        )
    named = {str(name).casefold(): name for name in kept}
    coded = {name: values.astype("category").cat for name, values in kept.items()}
    numbers = {name: _numbers(coded[name].categories) for name in kept}
    numeric = [name for name in kept if np.isfinite(numbers[name]).all()]
    if {"x", "y"} <= set(named):
        chosen = [named["x"], named["y"]]
    elif len(chosen := numeric) > 2:
        chosen = [n for n in numeric if not coded[n].categories.astype(str).str.match(_ID).any()]
    if len(chosen) != 2 or not set(chosen) <= set(numeric):
        raise DataError(
            f"a heat map needs two columns of numbers for coordinates, but {flag('keep')} gave "
            f"{listing(kept)}. Keep x and y, or exactly two others."
        )
    if kept[chosen].isna().any(axis=None):
        raise DataError(f"for a heat map, some instances have no value for {listing(chosen)}.")
    if [axis_of(str(name)) for name in chosen] in (["y", "x"], ["row", "col"]):
        chosen.reverse()
    return pd.DataFrame({name: numbers[name][coded[name].codes] for name in chosen})


def _numbers(values: pd.Index) -> Floats:
    """NaN for words. A text file's columns are kept as written, perhaps with a decimal comma."""
    column = column_of("", values.to_series())
    if column.is_text:
        column.decimal = find_decimal([(0, column.cells.tolist())], separator="")
    with suppress(DataError):
        return column.finite_numbers()
    return np.full(len(values), np.nan)
