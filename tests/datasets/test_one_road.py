"""One table gives one data set in every format, and held-out labels have no say in training."""

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import MiltoolError, from_frame, load_dataset
from tests.datasets.cohorts import saved
from tests.datasets.contents import contents, lenient

pytestmark = [lenient, pytest.mark.usefixtures("in_an_empty_folder")]


def random_table(rng):
    """Bags with a random choice of the columns that tables have."""
    n_bags = rng.integers(12, 30)
    bag = np.arange(n_bags).repeat(rng.integers(2, 6, n_bags))
    n, patient = len(bag), bag // 2

    def of_bags(values):
        return rng.choice(values, n_bags)[bag]

    columns = {
        "index": rng.normal(size=n),
        "count": rng.poisson(3, n),
        "constant": np.zeros(n),
        "holes": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
        "cell": rng.choice(["T", "t", "B", "unknown"], n, p=[0.5, 0.1, 0.3, 0.1]),
        "is_large": rng.random(n) < 0.5,
        "x": rng.integers(9000, size=n),
        "y": rng.random(n),
        "Time": np.cumsum(rng.random(n)),
        "conformer": rng.integers(5, size=n),
        "line": np.arange(n),
        "sequence": [f"C{one}F" for one in rng.permutation(n)],
        "taken": pd.to_datetime(rng.integers(900, size=n), unit="D"),
        "patient": patient,
        "age": of_bags([40, 55.5, 61, np.nan]),
        "stage": of_bags(["0", "I", "II"]),
    }
    chosen = {name: columns[name] for name in rng.permutation(list(columns))[: rng.integers(4, 17)]}
    labels = np.array([["no", "yes"], [0, 1], [0.0, 1.0]][rng.integers(3)])
    start = {"bag": [f"b{one}" for one in bag], "label": labels[patient % 2]}
    return pd.DataFrame(start | {"area": rng.normal(size=n)} | chosen)


def everything(data):
    groups = None if data.bags.groups is None else data.bags.groups.tolist()
    return contents(data), data.bags.features, data.classes, groups, data.left_out, data.roles


def as_folder(table, ending, write):
    for bag, rows in table.groupby("bag"):
        write(rows.drop(columns=["bag", "label"]), f"{bag}.{ending}", index=False)
    sheet = saved(table[["bag", "label"]].drop_duplicates(), "sheet.csv")
    return load_dataset(sheet, files=f"{{bag}}.{ending}")


@pytest.mark.parametrize("seed", range(20))
def test_one_table_gives_one_data_set(seed):
    table = random_table(np.random.default_rng(seed))
    expected = everything(from_frame(table))
    assert everything(load_dataset(saved(table))) == expected
    assert everything(load_dataset(saved(table, sep=";", decimal=","))) == expected
    assert everything(as_folder(table, "csv", pd.DataFrame.to_csv)) == expected
    pytest.importorskip("pyarrow")
    table.to_parquet("data.parquet")
    assert everything(load_dataset("data.parquet")) == expected
    assert everything(as_folder(table, "parquet", pd.DataFrame.to_parquet)) == expected


def training_of(table, is_folder, **options):
    """All that training gets, or the question that it stops on."""
    path, options = saved(table), options | {"holdout": "site=B"}
    if is_folder:
        path = saved(table[["bag", "label", "site"]].drop_duplicates())
        options["files"] = "{bag}.csv"
    try:
        training = load_dataset(path, **options).split()[0]
    except MiltoolError as error:
        return str(error)
    assert everything(training) == everything(load_dataset(path, **options).labelled())
    miltool.fit(path, "minb", **options).save("my.model")
    return everything(training), miltool.Model.load("my.model").predict(table).to_csv()


@pytest.mark.parametrize("seed", range(12))
def test_changing_held_out_labels_changes_nothing_in_training(seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    bag = table["bag"].str[1:].astype(int)
    table["label"] = np.array(["no", "yes"])[bag // 2 % 2]
    table["site"] = np.where(bag // 4 % 3 == 1, "B", "A")
    is_witness = (table["label"] == "yes") & ~table["bag"].duplicated()
    table["kind"] = np.where(
        is_witness & (seed % 3 > 0), "witness", rng.choice(["u", "v"], len(bag))
    )
    options = [{}, {"use": "kind"}, {"positive": "no"}][seed % 3]
    for name, rows in table.groupby("bag") if seed % 2 else ():
        saved(rows.drop(columns=["bag", "label", "site"]), f"{name}.csv")
    expected = training_of(table, seed % 2, **options)
    for labels in (["yes", "no"], ["YES", "maybe"], ["", "no"]):
        changed = np.array(labels)[rng.integers(2, size=bag.max() + 1)[bag]]
        other = table.assign(label=table["label"].mask(table["site"] == "B", changed))
        assert training_of(other, seed % 2, **options) == expected


def test_split_gives_two_data_sets_that_can_each_be_used():
    table = random_table(np.random.default_rng(0))
    is_held = table["bag"].isin(["b0", "b1", "b2", "b3"])
    training, held = from_frame(table.assign(site=is_held), holdout="site=True").split()
    assert (held.labelled().ids, held.classes) == (("b0", "b1", "b2", "b3"), training.classes)
    assert miltool.fit(training, "minb").evaluate(held).to_dict()["bags"] == 4
    with pytest.raises(MiltoolError, match="holdout"):
        training.split()
