"""Tiles lie where the slide's file says, and have the model's colours."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import miltool
from miltool import MiltoolError
from miltool.reporting import heat_map

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.usefixtures("with_flags", "in_an_empty_folder")

GRID = np.column_stack(np.divmod(np.arange(36), 6))
KEY = 7
TRIDENT = {"patch_size": 256, "overlap": 128, "patch_size_level0": 512}
TRIDENT |= {"level0_width": 8000, "level0_height": 4000}
CLAM = {"patch_size": 128, "patch_level": 1, "downsample": [4.0, 4.0], "level_dim": [2000, 1000]}
STAMP = {"unit": "um", "tile_size_um": 128.0, "tile_size_px": 224}


def tiles(seed, shift=0):
    features = np.random.default_rng(seed).normal(size=(36, 3))
    features[KEY] += shift
    return features


def fitted(method="minb", y=None):
    y = np.arange(24) % 2 if y is None else y
    return miltool.fit(([tiles(n, 5 * (n % 2)) for n in range(24)], y), method)


@pytest.fixture(scope="module")
def model():
    return fitted()


def write(name="s", features=None, of_file=(), of_coords=(), coords=256 * GRID):
    Path(name).parent.mkdir(exist_ok=True)
    with h5py.File(f"{name}.h5", "w") as file:
        file["features"], file["coords"] = tiles(50) if features is None else features, coords
        file.attrs.update(of_file)
        file["coords"].attrs.update(of_coords)


def read(path="t.json"):
    return json.loads(Path(path).read_text())["features"]


def square(model, data="s.h5", **options):
    """The top left and the bottom right corner of the tile in the second row and column."""
    model.explain(data, geojson="t.json", **options)
    ring = read()[KEY]["geometry"]["coordinates"][0]
    return ring[0] + ring[2]


@pytest.fixture
def drawn(monkeypatch):
    pictures = []
    monkeypatch.setattr(heat_map, "_draw_slide", lambda *given: pictures.append(given[-1]))
    monkeypatch.setattr(heat_map.Figure, "savefig", lambda *_, **__: None)
    monkeypatch.setattr("miltool.core.destinations.write_with_checksum", lambda *_: None)
    return pictures


@pytest.mark.parametrize("attributes", [TRIDENT, CLAM])
def test_the_file_gives_the_sizes_of_its_tiles_and_its_slide(model, drawn, attributes):
    write(of_coords=attributes)
    Image.new("RGB", (333, 167)).save("s.png")
    model.explain("s.h5", plot="p.png", image="s.png")
    assert drawn[0][1:] == (8000, 4000)


@pytest.mark.parametrize("attributes", [TRIDENT, CLAM])
def test_tiles_that_overlap_keep_their_width_and_their_pixels(model, attributes):
    write(of_coords=attributes)
    assert square(model) == square(model, pixel_size=0.25) == [256, 256, 768, 768]


@pytest.mark.parametrize("attributes", [STAMP, {"unit": np.bytes_("um"), "tile_size": 128}])
def test_whole_micrometres_are_no_pixels(model, attributes):
    write(of_file=attributes)
    with pytest.raises(MiltoolError, match=r"are in micrometres.*--pixel-size"):
        square(model)
    assert square(model, pixel_size=0.25) == [1024, 1024, 1536, 1536]
    write(of_file=attributes | {"level0_mpp": 0.5})
    assert square(model) == [512, 512, 768, 768]


def test_a_columns_name_tells_its_unit_and_that_it_is_a_centre(model):
    places = {"Centroid Y µm": 10 * GRID[:, 1] + 100, "Centroid X µm": 10 * GRID[:, 0]}
    table = pd.DataFrame(tiles(50)).add_prefix("f").assign(bag="s", **places)
    with pytest.raises(MiltoolError, match="are in micrometres"):
        square(model, table, keep=list(places))
    assert square(model, table, keep=list(places), pixel_size=0.5) == [10, 210, 30, 230]


def test_slideflows_centres_lie_beside_its_features(model):
    torch = pytest.importorskip("torch")
    Path("bags").mkdir()
    torch.save(torch.tensor(tiles(50)), "bags/s.pt")
    for first in (128, 1128):  # the second must not come from the cache
        np.savez("bags/s.index.npz", 256 * GRID + first)
        assert square(model, "bags") == [first + 128] * 2 + [first + 384] * 2
    Path("bags/s.index.npz").write_text("damaged")
    assert len(model.predict("bags")) == 1


def test_qupaths_crop_is_asked_for_and_taken_off(model, cli):
    write("s.mrxs")
    with pytest.raises(MiltoolError, match=r"QuPath crops.*--bounds"):
        square(model, "s.mrxs.h5")
    assert square(model, "s.mrxs.h5", bounds=(200, 56)) == [56, 200, 312, 456]
    model.save("m")
    cli("explain", "m", "s.mrxs.h5", "--geojson", "t.json", "--bounds", "6", "-4")
    assert read()[KEY]["geometry"]["coordinates"][0][0] == [250, 260]
    write("other")
    with pytest.raises(MiltoolError, match="holds for one slide"):
        square(model, ".", bounds=(200, 56))


@pytest.mark.parametrize(
    ("attributes", "size", "scale", "message"),
    [
        ({}, (100, 100), None, "does not say how large.*Add --image-scale"),
        ({}, (100, 100), 10, "20 of the 36 tiles of 's' would lie outside"),
        (TRIDENT, (100, 200), None, "cannot show the whole of 's'"),
        (TRIDENT, (200, 100), 20, "Leave the option out"),
    ],
)
def test_a_picture_is_never_placed_by_guess(model, attributes, size, scale, message):
    write(of_coords=attributes)
    Image.new("RGB", size).save("s.png")
    with pytest.raises(MiltoolError, match=message):
        model.explain("s.h5", plot="p.png", image="s.png", image_scale=scale, geojson="t.json")
    assert {path.name for path in Path().glob("*.*")} == {"s.h5", "s.png"}


def test_thumbnails_look_as_in_a_viewer(model, drawn):
    write(of_coords=TRIDENT)
    upright = np.full((40, 80), 200, np.uint8)
    upright[:, 60:] = 100
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(upright)).save("turned.png", exif=exif)
    Image.fromarray(257 * upright.astype(np.uint16)).save("deep.png")
    Image.fromarray(np.dstack([0 * upright, 255 - upright])).save("clear.png")
    for name in ("turned", "deep", "clear"):
        model.explain("s.h5", plot="p.png", image=f"{name}.png")
        np.testing.assert_allclose(drawn[-1].pixels[..., 0], upright, atol=1)


def greens(path):
    """Green rises all the way from the darkest colour to the brightest."""
    return [one["properties"]["color"][1] for one in read(path)]


@pytest.mark.parametrize("kind", ["saved", "by removal", "bare", "target", "three classes"])
def test_a_slide_has_its_colours_whatever_is_drawn_with_it(model, kind):
    options = {"by": "removal"} if kind == "by removal" else {}
    if kind == "bare":  # as a model of an earlier release, it knows no scale
        model = miltool.Model(model.estimator)
    elif kind == "target":
        model = fitted("statistics", np.arange(24) % 2 + np.arange(24) / 100)
    elif kind == "three classes":
        model, options = fitted("minb", np.array([*"abcb"] * 6)), {"positive": "b"}
    model.save("m")
    model = miltool.Model.load("m")
    write("h5/low")
    write("h5/high", tiles(51, 5))
    model.explain("h5", geojson="{bag}.json", **options)
    model.explain("h5/low.h5", geojson="alone.json", **options)
    assert greens("alone.json") == greens("low.json")
    assert max(greens("low.json")) < 170 < greens("high.json")[KEY]


def test_the_colour_bar_is_the_models(model, monkeypatch):
    bars = []
    monkeypatch.setattr(heat_map, "_draw_slide", lambda *given: bars.append(given[2].mappable.norm))
    for shift in (0, 50):
        write(features=tiles(50, shift))
        model.explain("s.h5", plot="p.svg")
    assert len({(bar.vmin, bar.vmax) for bar in bars}) == 1


def test_nothing_is_written_if_one_file_is_the_users(model):
    write("h5/a")
    write("h5/b")
    Path("b.geojson").write_text(annotations := '{"type": "FeatureCollection", "features": []}')
    with pytest.raises(MiltoolError, match=r"b\.geojson exists.*--force"):
        model.explain("h5", geojson="{bag}.geojson", plot="p.svg")
    assert [path.read_text() for path in Path().glob("*.*")] == [annotations]
    model.explain("h5", geojson="{bag}.geojson", force=True)
    model.explain("h5", geojson="{bag}.geojson")
    assert len(read("b.geojson")) == 36


def test_a_plot_never_replaces_a_thumbnail(model):
    write(of_coords=TRIDENT)
    Image.new("RGB", (200, 100)).save("s.png")
    with pytest.raises(MiltoolError, match=r"s\.png exists"):
        model.explain("s.h5", plot="s.png")
    with pytest.raises(MiltoolError, match="part of the input"):
        model.explain("s.h5", plot="s.png", image="{slide}.png", force=True)
