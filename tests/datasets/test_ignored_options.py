"""A reading option is followed, refused or pointed out, and never passed over in silence."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from miltool import MiltoolWarning, from_frame, load_dataset
from miltool.datasets.writers import to_arff
from tests.datasets.contents import load_new, strict

pytestmark = [strict, pytest.mark.usefixtures("with_flags")]

FRAME = pd.DataFrame({"bag": [1, 1, 2, 2], "label": [0, 0, 1, 1], "a": [1, 2, 2, 1], "b": 5})
JOINED = {"source": "rows.csv", "labels": "sheet.csv"}
FOLDER = {"source": "sheet.csv", "files": "{bag}.npy"}
FORMAT_OPTIONS = {
    "--separator": {"separator": ","},
    "--header": {"header": True},
    "--decimal": {"decimal": "."},
    "--encoding": {"encoding": "cp1252"},
    "--drop-empty": {"drop_empty": True},
}
OF_CSV = ["--separator", "--header", "--decimal", "--encoding"]


@pytest.fixture(autouse=True)
def files(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    FRAME.to_csv("data.csv", index=False)
    FRAME.drop(columns="label").to_csv("rows.csv", index=False)
    save("bag,label,site,bag_fold\n1,0,7,1\n2,1,8,2\n", "sheet.csv")
    save(to_arff(from_frame(FRAME)), "bags.arff")
    declared = "".join(f"@attribute {name} numeric\n" for name in FRAME)
    save(f"{declared}@data\n{FRAME.to_csv(index=False, header=False)}", "flat.arff")
    save("0 qid:1 1:1\n0 qid:1 1:2\n1 qid:2 1:3\n", "data.svm")
    savemat("data.mat", {"X": np.eye(4), "bag": [1, 1, 2, 2], "Y": [0, 1], "age": [5, 6]})
    savemat("sheet.mat", {"X": np.eye(2), "bag": [1, 2], "label": [0, 1]})
    for bag in (1, 2):
        np.save(f"{bag}.npy", np.eye(2))
        save("a,b,label\n1,2,0\n", f"{bag}.csv")


def load(source, **options):
    if source == "data.parquet":
        pytest.importorskip("pyarrow")
        FRAME.to_parquet(source)
    return from_frame(FRAME, **options) if source == "frame" else load_dataset(source, **options)


@pytest.mark.parametrize("flag", FORMAT_OPTIONS)
@pytest.mark.parametrize(
    ("given", "followed"),
    [
        ({"source": "data.csv"}, OF_CSV),
        ({"source": "bags.arff"}, ["--encoding", "--drop-empty"]),
        ({"source": "flat.arff"}, ["--encoding"]),
        ({"source": "data.svm"}, ["--encoding"]),
        ({"source": "data.mat"}, []),
        ({"source": "data.parquet"}, []),
        ({"source": "frame"}, []),
        ({"source": "data.mat", "labels": "sheet.csv"}, ["--decimal", "--encoding"]),
        (FOLDER, FORMAT_OPTIONS),
        ({"source": "sheet.mat", "files": "{bag}.npy"}, ["--drop-empty"]),
        ({"source": "sheet.mat", "files": "{bag}.csv"}, [*OF_CSV[1:], "--drop-empty"]),
    ],
)
def test_an_option_of_another_format_gets_a_warning(given, followed, flag, recwarn):
    assert load(**given, **FORMAT_OPTIONS[flag]).ids == ("1", "2")
    said = [str(one.message) for one in recwarn]
    assert [text.split()[0] for text in said if "no effect" in text] == [flag] * (
        flag not in followed
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("musk1", {"header": False}, "read without --no-header"),
        ("data.csv", {"label": "none", "ignore": 2, "positive": 0}, "--positive .* no labels"),
        (
            "data.csv",
            {"label": "none", "ignore": 2, "instance_labels": True},
            "--instance-labels .* no labels",
        ),
        ("data.csv", {"target": "label", "nominal": "label"}, "--nominal label has no effect"),
        ("data.csv", {"ignore": "a", "nominal": "a"}, "--nominal a has no effect"),
        ("data.mat", {"nominal": "age"}, "--nominal age has no effect"),
        ("data.svm", {"ignore": "bag"}, "--ignore bag .* serves as --bag"),
        ("data.csv", {"group": "b", "ignore": "b"}, "--ignore b .* serves as --group"),
        ("rows.csv", {"labels": "1.csv", "label": "b", "bag": "bag"}, "--labels has no effect"),
    ],
)
def test_an_option_that_another_defeats_gets_a_warning(save, source, options, message):
    save("bag,other\n1,0\n2,1\n", "1.csv")
    with pytest.warns(MiltoolWarning, match=message):
        load(source, **options)


def test_new_bags_get_a_warning_only_of_options_that_no_model_passes_on(cli):
    for features in (None, load("data.csv").bags.features):
        assert load_new("flat.arff", features, positive=1).ids == ("1", "2")
        with pytest.warns(MiltoolWarning, match="--separator has no effect"):
            load_new("flat.arff", features, separator=",")
    options = ["--separator", ",", "--method", "minb", "--jobs", 1]
    FRAME.assign(bag=FRAME["bag"] + 2, a=[3, 4, 6, 5]).to_csv("others.csv", index=False)
    result = cli("compare", "others.csv", "--test", "flat.arff", *options)
    assert (result.exit_code, "no effect" in result.stderr) == (0, False)


@pytest.mark.parametrize("given", [JOINED, FOLDER])
def test_a_sheets_column_is_no_feature_unless_asked(given):
    with pytest.warns(MiltoolWarning, match="--nominal site has no effect.*--covariates or --use"):
        assert load(**given, nominal="site").bags.n_features == 2
    assert load(**given, use="site").bags.instances[:, 2].tolist() == [7, 7, 8, 8]


@pytest.mark.parametrize("given", [JOINED, FOLDER])
def test_a_sheets_nominal_label_holds_classes(save, given):
    save("bag,label,site\n1,0.5,a\n2,1.5,b\n3,2.5,c\n", "sheet.csv")
    save("bag,label,a\n1,0,4\n1,1,2\n2,0,3\n3,0,1\n", "rows.csv")
    np.save("3.npy", np.eye(2))
    ignore = [2] if given is JOINED else []
    data = load(**given, label="label", nominal=["label", "site"], group="site", ignore=ignore)
    assert data.labelled().classes == ("0.5", "1.5", "2.5")


@pytest.mark.parametrize("given", [JOINED, FOLDER])
def test_a_sheets_column_can_be_ignored(given):
    assert load(**given).folds == ("1", "2")
    assert load(**given, ignore="bag_fold").folds is None


def test_ignoring_a_column_of_the_bags_files_spares_the_sheets():
    assert load("sheet.csv", files="{bag}.csv", ignore="label").classes == (0, 1)


def test_a_number_counts_the_columns_of_a_bags_file(save):
    for bag in (1, 2):
        save(f"a,z,hit,b\n1,7,{bag - 1},2\n", f"{bag}.csv")
    data = load("sheet.csv", files="{bag}.csv", keep=2, instance_truth=3)
    assert data.kept.to_dict("list") == {"z": [7, 7]}
    assert (data.instance_truth.tolist(), list(data.bags.feature_names)) == ([0, 1], ["a", "b"])
