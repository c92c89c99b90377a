"""FCS files are bags of cells, whose channels line up by their markers."""

import csv
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool import load_dataset
from miltool.core.errors import DataError
from miltool.datasets.formats.readers import read_file
from miltool.datasets.options import ReaderOptions
from tests.datasets.contents import lenient, load_new, strict

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
needs_flowio = pytest.mark.skipif(find_spec("flowio") is None, reason="needs FlowIO")

PANEL = ["FSC-A", "FL1-A=CD3", "FL2-A=CD4"]
EVENTS = np.array([[10.5, 2.25, 3.5], [40.5, -5.5, 6.75], [7.5, 80.25, 0.5]])
AML = Path(os.environ.get("MILTOOL_DATA", "none")) / "aml"


def fcs(name="a.fcs", channels=PANEL, events=EVENTS, dtype="<f4", past_end=0, **changes):
    """Write FCS 3.1, with channels as "detector=marker". A keyword that is None is left out."""
    dtype = np.dtype(dtype)
    data, start = np.asarray(events).astype(dtype).tobytes(), 4096
    end = start + len(data) - 1 + past_end
    keywords = {
        "BEGINDATA": start,
        "ENDDATA": end,
        "BYTEORD": "4,3,2,1" if dtype.byteorder == ">" else "1,2,3,4",
        "DATATYPE": {"f": "F", "d": "D"}.get(dtype.char, "I"),
        "MODE": "L",
        "NEXTDATA": 0,
        "PAR": len(channels),
        "TOT": len(events),
    }
    for n, channel in enumerate(channels, 1):
        detector, equals, marker = channel.partition("=")
        keywords |= {f"P{n}B": 8 * dtype.itemsize, f"P{n}R": 1024, f"P{n}N": detector}
        keywords |= {f"P{n}S": marker if equals else None, f"P{n}E": "0,0"}
    pairs = (f"${key}|{value}|" for key, value in (keywords | changes).items() if value is not None)
    text = f"|{''.join(pairs)}".encode()
    offsets = "".join(f"{offset:8}" for offset in (58, 57 + len(text), start, end, 0, 0))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes((f"FCS3.1    {offsets}".encode() + text).ljust(start) + data)
    return Path(name)


def values_of(path):
    return np.array([column.cells for column in read_file(path, ReaderOptions()).columns]).T


def load(*bags, **options):
    """Load the files a.fcs, b.fcs and so on, after writing any that are given as keywords."""
    for name, keywords in zip("abcd", bags, strict=False):
        fcs(f"tubes/{name}.fcs", **keywords)
    rows = "".join(f"{name}.fcs,{i % 2}\n" for i, name in enumerate("abcd"[: len(bags)]))
    Path("labels.csv").write_text(f"file,label\n{rows}")
    return load_dataset("labels.csv", files="tubes/{file}", **options)


def with_channel(channel, values):
    """Return two bags that have one more channel than the panel."""
    events = [np.c_[EVENTS + shift, values] for shift in (0, 1)]
    return [{"channels": [*PANEL, channel], "events": rows} for rows in events]


def feature_names(data):
    return [feature.name for feature in data.bags.features]


@needs_flowio
@strict
@pytest.mark.parametrize("seed", range(12))
def test_channels_line_up_by_name_in_any_order_and_type(seed):
    rng = np.random.default_rng(seed)
    channels = np.array(["FSC-A", "SSC-A= ", "B1-A=CD3", "B1-H=CD3", "V1-A= IFNγ ", "Time"])
    names = np.array(["FSC-A", "SSC-A", "CD3 (B1-A)", "CD3 (B1-H)", "IFNγ", "Time"])
    events = [rng.integers(1024, size=(rng.integers(3, 9), 6)) for _ in range(3)]
    orders = [rng.permutation(6) for _ in events]
    types = rng.choice(["<f4", ">f4", "<f8", ">f8", "<u2", ">u2", ">u4"], 3)
    data = load(
        *(
            {"channels": channels[order], "events": rows[:, order], "dtype": dtype}
            for rows, order, dtype in zip(events, orders, types, strict=True)
        )
    )
    order = [index for index in orders[0] if names[index] != "Time"]
    assert feature_names(data) == names[order].tolist()
    np.testing.assert_array_equal(data.bags.instances, np.concatenate(events)[:, order])


@needs_flowio
def test_another_panel_is_named():
    other = {"channels": [*PANEL[:2], "FL2-A=CD8"]}
    with pytest.raises(DataError, match=r"c\.fcs.*differ in 'CD4', 'CD8'"):
        load({}, {"events": EVENTS + 1}, other)


@needs_flowio
def test_gain_and_log_amplification_are_undone_and_nothing_else_is_done():
    events = [[100, 512, 7], [50, 256, 9]]
    spillover = "2,FL1-A,FL2-A,1,0.5,0.5,1"
    path = fcs(events=events, dtype=">u2", P1G=5, P2E="4,1", SPILLOVER=spillover)
    np.testing.assert_allclose(values_of(path), [[20, 100, 7], [10, 10, 9]])


@needs_flowio
@strict
def test_values_keep_the_precision_that_they_need():
    assert load({}, {"events": EVENTS + 1}).bags.instances.dtype == np.float32
    data = load({}, {"P1G": 9})
    assert data.bags[1][:, 0].tolist() == (EVENTS[:, 0] / 9).tolist()


@needs_flowio
@pytest.mark.parametrize(
    "channel",
    [
        *("Time", "TIME", "HDR-T", "HDR-CE", "Time (s)", "TimeMSW", "Time=Clock", "P9=time"),
        *("Event #", "Event_num", "EventNumber", "Cell_index", "SampleID"),
    ],
)
@strict
def test_a_clock_or_a_number_is_no_feature_unless_asked_for(channel):
    bags, name = with_channel(channel, [1.5, 4.5, 9.5]), channel.split("=")[-1]
    assert feature_names(load(*bags)) == ["FSC-A", "CD3", "CD4"]
    assert load(*bags, keep=name).kept[name].tolist() == [1.5, 4.5, 9.5] * 2
    used = load(*bags, use=name).bags
    assert load_new("tubes", used.features, files="{bag}.fcs").bags[0][:, 3].tolist()[0] == 1.5


@needs_flowio
@strict
@pytest.mark.parametrize(
    "marker", ["TIM-3", "Cell-ID", "CFSE label", "Target", "Class", "ID", "Event_length"]
)
def test_a_measurement_is_a_feature_whatever_its_name(marker):
    assert feature_names(load(*with_channel(f"FL3-A={marker}", [9.5, 1.5, 4.5])))[3:] == [marker]


@needs_flowio
@lenient
@pytest.mark.parametrize("channel", ["label", "gate_label", "cluster_id"])
def test_whole_numbers_under_the_name_of_an_annotation_are_no_feature(channel):
    data = load(*with_channel(channel, [2, 0, 2]))
    assert (feature_names(data), data.labels.tolist()) == (["FSC-A", "CD3", "CD4"], [0, 1])


@needs_flowio
@lenient
def test_a_folder_trains_a_model_that_predicts_new_files():
    rng = np.random.default_rng(0)
    for i in range(12):
        fcs(f"tubes/t{i}.fcs", events=rng.normal(size=(20, 3)) + np.array([0, 3 * (i % 2), 0]))
    pd.DataFrame({"tube": [f"t{i}.fcs" for i in range(12)], "label": [0, 1] * 6}).to_csv(
        "labels.csv", index=False
    )
    model = miltool.fit("tubes", "linear_probe", labels="labels.csv", files="{bag}.fcs")
    events = rng.normal(size=(20, 4)) + np.array([0, 0, 3, 0])
    path = fcs("new/n.fcs", ["Time", *PANEL[::-1]], events)
    for source in ("new", path):
        assert model.predict(source)["prediction"].tolist() == [1]


@needs_flowio
@strict
@pytest.mark.parametrize("changes", [{"past_end": 1}, {"ENDDATA": 4096 + 36}, {"name": "a.001"}])
def test_common_departures_from_the_standard_do_no_harm(changes):
    np.testing.assert_array_equal(values_of(fcs(**changes)), EVENTS)


@needs_flowio
@lenient
def test_a_file_without_events_is_an_empty_bag():
    bags = {}, {"events": EVENTS + 1}, {"events": EVENTS[:0]}
    with pytest.raises(DataError, match="have no instances"):
        load(*bags)
    assert len(load(*bags, drop_empty=True).ids) == 2


@needs_flowio
@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"TOT": 4}, "declares 4 events, but holds 3"),
        ({"TOT": 0}, "declares 0 events, but holds 3"),
        ({"TOT": 10**12}, "declares 1,000,000,000,000 events"),
        ({"PAR": 10**12}, "than the limit"),
        ({"PAR": 9}, "declares 9 channels, but names 3"),
        ({"ENDDATA": 10**15}, "damaged, cut short"),
        ({"BEGINDATA": 4092, "ENDDATA": 4127}, "two places for the start"),
        ({"P2R": None}, r"lacks the keyword \$P2R"),
        ({"P2N": None}, "empty or missing"),
        ({"P2S": "", "P2E": "4,1"}, "empty or missing"),
        ({"BYTEORD": "3,4,1,2"}, "unsupported byte order"),
        ({"MODE": "U"}, "histograms"),
        ({"DATATYPE": "A"}, "stored as text"),
        ({"P2DATATYPE": "I"}, "several types"),
        ({"NEXTDATA": 5000}, "several data sets"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(changes, problem):
    with pytest.raises(DataError, match=problem):
        values_of(fcs(**changes))


@needs_flowio
def test_a_damaged_file_gets_an_error_and_no_traceback(save):
    content, rng = fcs().read_bytes(), np.random.default_rng(0)
    for size in (*range(0, 400, 13), len(content) - 12, len(content) - 1):
        with pytest.raises(DataError):
            values_of(save(content[:size], "short.fcs"))
    for position in range(300):
        changed = content[:position] + rng.bytes(1) + content[position + 1 :]
        try:
            assert values_of(save(changed, "changed.fcs")).shape == EVENTS.shape
        except DataError:
            continue


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "flowio", None)
    with pytest.raises(DataError, match=r"pip install flowio.*\[fcs\]"):
        load({}, {})


@needs_flowio
@pytest.mark.skipif(not AML.is_dir(), reason="needs the folder aml in MILTOOL_DATA")
@lenient
def test_the_aml_study_goes_from_its_files_to_a_table(cli):
    import flowio

    with (AML / "fcs_info.csv").open() as file:
        rows = list(csv.DictReader(file))
    data = load_dataset(AML / "fcs_info.csv", files="{fcsName}")
    assert data.labels.tolist() == [row["Label"] for row in rows]
    for bag, row in zip(data.bags, rows, strict=True):
        expected = flowio.FlowData(AML / row["fcsName"])
        assert bag.shape == (expected.event_count, expected.channel_count) == (500, 7)
        assert feature_names(data) == expected.pns_labels
        np.testing.assert_array_equal(bag, expected.as_array())
    result = cli(
        "compare", AML / "fcs_info.csv", "--files", "{fcsName}", "--method", "linear_probe"
    )
    assert result.exit_code == 0, result.stderr
    assert "linear_probe" in result.stdout


@needs_flowio
@lenient
def test_a_lone_file_is_one_bag():
    with pytest.raises(DataError, match=r"one sample, without bag ids or labels.*\{bag\}\.fcs"):
        load_dataset(fcs())
    values = np.random.default_rng(0).normal(size=(24, 3))
    table = pd.DataFrame(values, columns=["FSC-A", "CD3", "CD4"])
    table = table.assign(donor=table.index // 3, label=table.index // 3 % 2)
    model = miltool.fit(table, "linear_probe", bag="donor")
    assert model.predict("a.fcs")["bag"].tolist() == ["a"]
