"""Heat maps on pictures and for QuPath, and the bags' embeddings."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread, imsave

import miltool
from miltool import MiltoolError, MiltoolWarning

pytestmark = pytest.mark.usefixtures("with_flags")

COORDS = 100 * np.column_stack(np.divmod(np.arange(12), 4)) + [200, 0]  # three wide, four high
KEY = 5  # the tile at (300, 100)


@pytest.fixture
def model(in_an_empty_folder):
    rng, lines = np.random.default_rng(0), ["patient,slide,label"]
    for n in range(16):
        features = rng.normal(size=(12, 2))
        features[KEY] += 9 * (n % 4 == 3)
        np.savez(f"s{n}.npz", features=features, coords=COORDS)
        lines.append(f"p{n // 2},s{n},{n // 2 % 2}")
    Path("slides.csv").write_text("\n".join(lines))
    return miltool.fit("slides.csv", "minb", files="{slide}.npz", bag="patient")


def test_each_slide_has_its_own_tiles_and_panel(model):
    with pytest.warns(MiltoolWarning, match="each gets its own file"):
        table = model.explain("slides.csv", ids="p1", geojson="t.geojson", plot="p.svg")
    collection = json.loads(Path("t_s3.geojson").read_text())
    best = max(collection["features"], key=lambda one: one["properties"]["measurements"]["score"])
    assert (collection["type"], len(collection["features"])) == ("FeatureCollection", 12)
    ring = [[300, 100], [400, 100], [400, 200], [300, 200], [300, 100]]
    assert best["geometry"] == {"type": "Polygon", "coordinates": [ring]}
    assert best["properties"].pop("color")[1] > 180  # near the bright end
    own = {"objectType": "tile", "measurements": {"score": table["score"][0]}}
    assert best["properties"] == own
    assert Path("t_s2.geojson").exists()
    chance = model.predict("slides.csv")["p_1"][1]
    for words in ("p1, s2: predicted 1", "p1, s3: predicted 1", f"of '1': {chance:.2f}"):
        assert words in Path("p.svg").read_text()


@pytest.mark.parametrize(("tile_size", "width"), [(None, 100), (224, 224)])
def test_sparse_and_lone_tiles_keep_their_width(model, tile_size, width):
    np.savez(
        "s0.npz",
        features=np.ones((5, 2)),
        coords=[[0, 0], [100, 0], [900, 0], [0, 900], [900, 900]],
    )
    np.savez("s1.npz", features=np.ones((1, 2)), coords=[[0, 0]])
    model.explain("slides.csv", ids="p0", geojson="{bag}/{slide}.json", tile_size=tile_size)
    for name in ("s0", "s1"):
        first = json.loads(Path(f"p0/{name}.json").read_text())["features"][0]
        assert first["geometry"]["coordinates"][0][2] == [width, width]


@pytest.mark.filterwarnings("ignore:each file is taken")
def test_micrometres_become_pixels(model):
    np.savez("s0.npz", features=np.ones((2, 2)), coords=[[0.5, 10], [112.5, 10]])
    with pytest.raises(MiltoolError, match=r"QuPath needs pixels.*--pixel-size"):
        model.explain("s0.npz", geojson="t.json")
    for tile_size in (None, 112):
        model.explain("s0.npz", geojson="t.json", pixel_size=0.25, tile_size=tile_size)
        ring = json.loads(Path("t.json").read_text())["features"][0]["geometry"]["coordinates"][0]
        assert ring[:3] == [[2, 40], [450, 40], [450, 488]]


@pytest.mark.filterwarnings("ignore:each file is taken")
def test_the_tiles_lie_on_the_picture_at_its_scale(model):
    imsave("red.png", np.full((80, 100, 3), [255, 0, 0], np.uint8))
    model.explain("s3.npz", plot="p.png", image="red.png", image_scale=10)
    is_red = (imread("p.png")[..., :3] == [1, 0, 0]).all(axis=2)
    rows, columns = (np.flatnonzero(is_red.any(axis=axis)) for axis in (1, 0))
    is_tile = ~is_red[rows[0] + 2 : rows[-1] - 2, columns[0] + 2 : columns[-1] - 2]
    centre = (np.argwhere(is_tile).mean(axis=0) / is_tile.shape * [800, 1000]).tolist()
    assert [*centre, 1000 * is_tile.mean()] == pytest.approx([200, 350, 150], abs=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plot": "p.png", "image": "one.png"}, "each needs its own picture"),
        ({"plot": "p.png", "image": "{slide}.npz"}, "s2.npz .* no picture"),
        ({"plot": "p.png", "image": "p.png"}, "would replace"),
        ({"image": "one.png"}, "name that with --plot"),
        ({"geojson": "tiles.csv"}, "must end in .geojson"),
        ({"embeddings": "slides.csv"}, "would be replaced"),
        ({"embeddings": "e.csv"}, "makes no single vector"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(MiltoolError, match=message):
        model.explain("slides.csv", ids="p1", **options)


def test_embeddings_are_what_the_learner_sees(model):
    spec = {"type": "statistics", "statistics": ["mean"], "calibrate": True}
    model = miltool.fit("slides.csv", spec, files="{slide}.npz", bag="patient")
    model.predict("slides.csv", embeddings="e.csv")
    tiles = np.vstack([np.load(f"s{n}.npz")["features"] for n in (2, 3)])
    assert pd.read_csv("e.csv", index_col="bag").loc["p1"].tolist() == pytest.approx(tiles.mean(0))


def test_a_networks_embedding_gives_its_score(model):
    pytest.importorskip("torch")
    spec = {"type": "network", "epochs": 2, "calibrate": False}
    model = miltool.fit("slides.csv", spec, files="{slide}.npz", bag="patient")
    weights, bias = model.estimator.layers_["output"]
    units = model.embed("slides.csv").set_index("bag").to_numpy()
    scores = (units @ weights.ravel() + bias.sum()) / 5
    assert scores.ravel() == pytest.approx(model.predict("slides.csv")["score"], abs=1e-6)


@pytest.mark.parametrize(
    ("layout", "is_upright"),
    [
        *((layout, True) for layout in ("cloud", "rounded cloud")),
        *((layout, False) for layout in ("sampled grid", "hexagonal", "uneven", "two stains")),
    ],
)
def test_points_are_upright_dots_and_tiles_hang_as_in_an_image(model, layout, is_upright):
    rng = np.random.default_rng(0)
    cloud, cells = rng.normal(size=(2000, 2)), rng.permutation(10_000)[:2000]
    grid = 256.0 * np.column_stack(np.divmod(cells, 100))
    full = 256.0 * np.column_stack(np.divmod(np.arange(1600), 40))
    coords = {
        "cloud": cloud,
        "rounded cloud": cloud.round(1),
        "sampled grid": grid,
        "hexagonal": (full + np.outer(full[:, 1] % 512, [0.5, 0])) * [1, 0.866],
        "uneven": full + rng.uniform(-16, 16, full.shape),
        "two stains": np.tile(grid, (2, 1)),
    }[layout]
    features = 9.0 * (coords[:, [1, 1]] > np.median(coords[:, 1]))  # the key ones have a high y
    np.savez("s2.npz", features=features, coords=coords)
    with warnings.catch_warnings(action="ignore", category=MiltoolWarning):
        model.explain("s2.npz", plot="p.png")
    pixels = imread("p.png")[:, :1400, :3]  # without the colour bar
    is_coloured = np.ptp(pixels, axis=2) > 0.2
    rows, is_bright = np.nonzero(is_coloured)[0], pixels[is_coloured][:, 1] > 0.5
    assert (rows[is_bright].mean() < rows[~is_bright].mean()) == is_upright
    assert is_coloured.mean() > 0.03
