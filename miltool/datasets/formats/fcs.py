"""The reader of FCS, the format of flow and mass cytometry, with an event (a cell) a row.

FlowIO parses the file, and turns the stored numbers into what the standard calls *scale values*: it
undoes logarithmic amplification ($PnE), divides by the gain ($PnG), and gives the clock in seconds
($TIMESTEP). Files that were acquired with different settings are then on one scale. Neither
compensation nor a transform such as arcsinh is applied.

A *channel* is a column. Its *detector* is its required name, $PnN, and its *marker* is its optional
one, $PnS. A column that `is_extra` is a feature only if the user asks for it, and one that
`is_feature` is a feature whatever its name suggests.
"""

import io
import re
import warnings
from collections import Counter
from typing import Any

import numpy as np

from miltool.core.bags import Floats
from miltool.core.errors import DataError
from miltool.datasets import names
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import File, check_table_shape, import_extra
from miltool.datasets.formats.table import Table
from miltool.datasets.options import ReaderOptions

# Clocks, and what else counts up during a run, by `name_key`. MACSQuant's start with HDR.
_RUNNING = re.compile(
    r"time(stamp)?([lm]sw|\d|[mμun]?s|sec(ond)?s?|min)?|hdr(t|ce|se|v)"
    r"|events?(no|nr|num|number|id|idx|index|count(er)?)?|cell(no|nr|num|number|idx|index)"
)
_CLUSTERS = re.compile(r"(flowsom|phenograph|leiden|louvain|(meta)?cluster)\w*")  # added by tools
_EXPORT_AGAIN = "Export it again as FCS 3.1."


def detect(file: File) -> bool:
    """Return whether the file starts as FCS does, with its version and four blanks."""
    return bool(re.match(rb"FCS\d\.\d {4}", file.content))


def read(file: File, options: ReaderOptions) -> Table:
    """Read the events of an FCS file, with a column for each channel."""
    flowio = import_extra("flowio", "fcs")
    if not file.content.startswith(b"FCS"):
        raise DataError("this is no FCS file, as it does not start with 'FCS'.")
    # Many cytometers misstate the end of the data by a byte, so the events are counted instead.
    settings = {
        "ignore_offset_error": True,
        "ignore_offset_discrepancy": True,
        "nextdata_offset": 0,
    }
    try:
        with warnings.catch_warnings(action="error"):  # FlowIO warns where it has to guess
            warnings.filterwarnings("ignore", ".*incorrect data offset|overflow")
            _check_keywords(
                flowio.FlowData(io.BytesIO(file.content), only_text=True, **settings), file
            )
            data = flowio.FlowData(io.BytesIO(file.content), **settings)
            events = data.as_array(preprocess=True)
    except DataError:
        raise
    except KeyError as error:
        keyword = str(error.args[0]).upper()
        raise DataError(f"this FCS file lacks the keyword ${keyword}. {_EXPORT_AGAIN}") from error
    except Exception as error:  # FlowIO raises errors of many types for a damaged file
        raise DataError(
            f"this FCS file is damaged, cut short or not standard ({error})."
        ) from error
    if len(events) != data.event_count:
        problem = f"it declares {data.event_count:,} events, but holds {len(events):,}"
        raise DataError(f"this FCS file is damaged or cut short ({problem}).")
    column_names = _name_channels(data.pnn_labels, data.pns_labels)
    channels = zip(column_names, data.pnn_labels, events.T, strict=True)
    return Table([_to_column(*channel) for channel in channels], lambda row: f"event {row + 1}")


def _check_keywords(data: Any, file: File) -> None:
    """Raise if a file's keywords show it to be empty, too large, or one that FlowIO would misread.

    `data.text` has the keywords, in lower case and without their $.
    """
    keywords, data_start = data.text, data.header["data_start"]
    if int(keywords.get("nextdata", 0)):
        raise DataError("it holds several data sets. Export each sample as a file of its own.")
    if keywords["mode"].upper() != "L":
        raise DataError("it holds histograms, and not events. Export it in list mode.")
    check_table_shape(data.event_count, data.channel_count)
    # After an empty value, which the standard forbids, FlowIO joins two keywords and loses both.
    delimiter = re.escape(chr(file.content[data.header["text_start"]]))
    joined = [key for key in keywords if re.search(rf".{delimiter}p\d+[nseg]$", key)]
    if joined or sorted(data.channels) != list(range(1, len(data.channels) + 1)):
        raise DataError(f"a keyword of its channels is empty or missing. {_EXPORT_AGAIN}")
    if len(data.channels) != data.channel_count:
        problem = f"declares {data.channel_count:,} channels, but names {len(data.channels):,}"
        raise DataError(f"it {problem}. {_EXPORT_AGAIN}")
    types = {keywords[key].upper() for key in keywords if re.fullmatch(r"(p\d+)?datatype", key)}
    if types not in ({"I"}, {"F"}, {"D"}):
        raise DataError(f"its numbers are stored as text, or in several types. {_EXPORT_AGAIN}")
    if data.version != "2.0" and data_start not in (0, int(keywords["begindata"])):
        raise DataError(f"it gives two places for the start of its events. {_EXPORT_AGAIN}")


def _name_channels(detectors: list[str], markers: list[str]) -> list[str]:
    """Return each channel's marker, or else its detector; and both for a marker that is repeated.

    Numbering the repeats would make the names depend on the order of the channels.
    """
    pairs = [(m.strip() or d.strip(), d.strip()) for m, d in zip(markers, detectors, strict=True)]
    counts = Counter(name.casefold() for name, _ in pairs)
    return [
        name if counts[name.casefold()] == 1 or name == detector else f"{name} ({detector})"
        for name, detector in pairs
    ]


def _to_column(name: str, detector: str, values: Floats) -> Column:
    """Return a channel as a column, in single precision if that loses nothing.

    A channel with fractions is a measurement, even under a name such as "CFSE label". That does not
    hold for coordinates, nor for a sample's number, which FlowJo blurs so that it can be plotted.
    """
    is_running = any(
        _RUNNING.fullmatch(names.name_key(text)) or names.is_timestamp_name(text)
        for text in (name, detector)
    )
    is_derived = bool(_CLUSTERS.fullmatch(names.name_key(name)))
    is_extra = is_running or is_derived or names.is_sample_name(name) or names.is_patient_name(name)
    is_feature = not (is_extra or names.axis_of(name)) and bool((values != values.round()).any())
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    cells = single if np.array_equal(single, values, equal_nan=True) else values
    return Column(name, cells, is_numeric=True, is_feature=is_feature, is_extra=is_extra)
