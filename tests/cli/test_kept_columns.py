"""Kept columns come out as they were written."""

import io
from pathlib import Path

import pandas as pd
import pytest

from miltool import load_dataset
from miltool.reporting import heat_map
from tests.datasets.contents import lenient

SPELLINGS = {
    "version": ["1.10", "1.1", "2.50", "3.0"],
    "code": ["007", "7", "010", "1"],
    "well": ["1e3", "1e+03", "2e-05", "1E3"],
    "serial": ["123456789012345678", "", "123456789012345679", "9007199254740993"],
    "flag": ["TRUE", "FALSE", "TRUE", "true"],
    "whole": ["1.0", "2.0", "3.0", "4.0"],
    "mixed": ["1", "2.5", "0.00001", "0.12345678901234567890"],
    "x": ["0.50", "1.50", "2.00", "3.10"],
    "y": ["1e3", "2e3", "1e3", "2e3"],
}
ROWS = pd.DataFrame(
    {"bag": list("pqrs"), "label": [0, 1] * 2, "a": [1, 5, 2, 6], "b": [3, 1, 4, 2]}
)
TABLE = ROWS.assign(**SPELLINGS)
SOURCES = {
    "table": ["all.csv"],
    "arff": ["all.arff"],
    "labels": ["rows.csv", "--labels", "sheet.csv"],
    "sheet": ["sheet.csv", "--files", "{bag}-plain.csv"],
    "files": ["ids.csv", "--files", "{bag}.csv"],
}


@pytest.fixture
def explain(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    inner = TABLE.drop(columns=["bag", "label"])
    TABLE.to_csv("all.csv", index=False)
    ROWS.to_csv("rows.csv", index=False)
    ROWS[["bag", "label"]].to_csv("ids.csv", index=False)
    TABLE.drop(columns=["a", "b"]).to_csv("sheet.csv", index=False)
    arff = ["@attribute id string", "@attribute bag relational"]
    arff += [f"@attribute {name} {'string' if name == 'flag' else 'numeric'}" for name in inner]
    arff += ["@end bag", "@attribute class {0,1}", "@data"]
    for n, bag in enumerate(ROWS.bag):
        inner[n : n + 1].to_csv(f"{bag}.csv", index=False)
        ROWS[["a", "b"]][n : n + 1].to_csv(f"{bag}-plain.csv", index=False)
        arff.append(f'{bag},"{",".join(str(cell or "?") for cell in inner.iloc[n])}",{n % 2}')
    Path("all.arff").write_text("\n".join(arff))
    cli("fit", "rows.csv", "--method", "minb", "-o", "model")

    def run(*arguments):
        result = cli("explain", "model", *arguments, "--features", 0)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)

    return run


@pytest.mark.parametrize("source", SOURCES)
def test_explain_copies_the_spelling(explain, source):
    table = explain(*SOURCES[source], "--keep", *SPELLINGS)
    assert table[list(SPELLINGS)].to_dict("list") == SPELLINGS


@pytest.mark.parametrize(
    ("source", "keep", "name"),
    [("table", 5, "version"), ("files", 3, "version")]
    + [(source, "coords", "x") for source in SOURCES],
)
def test_however_the_column_is_named(explain, source, keep, name):
    assert explain(*SOURCES[source], "--keep", keep)[name].tolist() == SPELLINGS[name]


def test_a_feature_of_the_bags_files_can_be_kept(explain):
    assert explain(*SOURCES["files"], "--keep", "a")["a"].tolist() == ["1", "5", "2", "6"]


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        (SOURCES["table"], [3.1, 2000]),
        (SOURCES["files"], [3.1, 2000]),
        (["commas.csv"], [3.1, 2000]),
        (["all.csv", "--keep", "code", "well", "flag", "x", "whole"], [3.1, 4]),
    ],
)
def test_the_plot_gets_numbers(explain, monkeypatch, arguments, place):
    Path("commas.csv").write_text(TABLE.to_csv(index=False, sep=";").replace(".", ","))
    drawn = []
    monkeypatch.setattr(
        heat_map, "_draw_slide", lambda _, slide, *rest: drawn.append(slide.coordinates)
    )
    explain(*arguments, "--plot", "map.svg", "--id", "s")
    assert drawn[-1].to_numpy().tolist() == [place]


@lenient
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "-20"], "i"),
        (["1", ""], "f"),
        (["1.0", "2.5"], "f"),
        (["1", "2.5"], "f"),
        (["123456789012345678", "1"], "i"),
        (["123456789012345678", ""], "O"),
        (["1.10", "1.1"], "O"),
        (["1", "1.0"], "O"),
        (["1e+03", "2"], "O"),
    ],
)
def test_python_gets_numbers_where_they_lose_nothing(tmp_path, cells, kind):
    ROWS[:2].assign(k=cells).to_csv(tmp_path / "data.csv", index=False)
    kept = load_dataset(tmp_path / "data.csv", keep="k").kept["k"]
    assert kept.dtype.kind == kind
    assert kept[0] == (cells[0] if kind == "O" else pd.to_numeric(cells[0]))
