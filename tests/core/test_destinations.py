"""The guard of the files that users name to be written."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from miltool.core.destinations import Destination
from miltool.core.errors import MiltoolError
from miltool.reporting.plotting import render

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def _content(kind):
    if kind in ("png", "svg", "pdf"):
        return render(lambda figure: figure.set_size_inches(1, 1), kind)
    return {"geojson": b'{"features": []}\n', "html": b"<html></html>\n", "csv": b"a,b\n"}[kind]


@pytest.mark.parametrize("kind", ["png", "svg", "pdf", "geojson", "html", "csv"])
def test_only_an_unchanged_file_of_the_same_purpose_is_replaced(kind):
    path, content = Path(f"out/a.{kind}"), _content(kind)
    Destination(path, "plot").write(content)
    Destination(path, "plot").write(content)
    assert [*path.parent.iterdir()] == [path]
    with pytest.raises(MiltoolError, match=r"not miltool's unchanged report.*force=True"):
        Destination(path, "report")
    path.write_bytes(edited := b" " + path.read_bytes())
    with pytest.raises(MiltoolError, match="force=True"):
        Destination(path, "plot")
    assert path.read_bytes() == edited
    Destination(path, "plot", force=True).write(content)
    assert path.read_bytes() != edited


def test_a_sealed_file_is_still_of_its_format():
    for kind in ("png", "svg", "pdf", "geojson"):
        Destination(f"a.{kind}", "plot").write(_content(kind))
    with Image.open("a.png") as picture:
        assert picture.text["Comment"].startswith("miltool-seal:")
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert json.loads(Path("a.geojson").read_text())["features"] == []
    pdf = Path("a.pdf").read_bytes()
    assert pdf[int(pdf.split()[-2]) :].startswith(b"xref")


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("bags/a.csv", "bags/../bags/a.csv"),
        ("link.csv", "bags/a.csv"),
        ("bags/a.csv", "link.csv"),
        ("hard.csv", "bags/a.csv"),
        ("bags/a.csv", "bags"),
        ("link.csv", "bags"),
        ("bags/a.csv", "links"),
        ("bags/a.csv", "bags/{bag}.csv"),
    ],
)
def test_an_input_is_never_replaced(output, source):
    for folder in ("bags", "links"):
        Path(folder).mkdir()
    Path("bags/a.csv").write_text("1,2\n")
    Path("link.csv").symlink_to("bags/a.csv")
    Path("links/a.csv").symlink_to("../bags/a.csv")
    Path("hard.csv").hardlink_to("bags/a.csv")
    with pytest.raises(MiltoolError, match="input"):
        Destination(output, "table", inputs=[None, source], force=True)


def test_a_file_that_appears_during_the_work_is_kept():
    destination = Destination("a.csv", "table")
    Path("a.csv").write_text("mine")
    with pytest.raises(MiltoolError, match="exists"):
        destination.write("new")
    assert Path("a.csv").read_text() == "mine"
