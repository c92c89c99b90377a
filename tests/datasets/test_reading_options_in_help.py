"""`help` and editors show every reading option, on every function that takes them."""

import inspect
import re
from dataclasses import fields

import pandas as pd
import pytest

import miltool
from miltool.cli.info import info
from miltool.datasets.options import OPTION_CLASSES, OPTION_NAMES
from miltool.datasets.reading_options import ReadingOptions

FUNCTIONS = ("load_dataset", "from_frame", "compare", "fit", "info", "convert", "select")
METHODS = ("predict", "embed", "evaluate", "importance", "explain")


def test_the_documented_options_are_those_that_are_read_and_the_flags():
    assert set(ReadingOptions.__annotations__) == set(OPTION_NAMES)
    flags = {parameter.name for parameter in info.params} - {"data", "as_json", "plugin"}
    assert flags | {"keep"} == set(OPTION_NAMES)  # which only `explain` has as a flag
    assert not any(field.default for cls in OPTION_CLASSES for field in fields(cls))


@pytest.mark.parametrize("name", FUNCTIONS + METHODS)
def test_help_shows_every_option_with_its_type_and_default(name):
    function = getattr(miltool if name in FUNCTIONS else miltool.Model, name)
    parameters = inspect.signature(function).parameters
    assert "options" not in parameters
    for option in OPTION_NAMES:
        assert parameters[option].default is None
        entries = re.findall(rf"(?m)^{option} : .+, default=None\n    \S", function.__doc__)
        assert len(entries) == 1, option


def test_an_option_at_its_default_is_as_good_as_none():
    frame = pd.DataFrame({"bag": [1, 1, 2], "label": [0, 0, 1], "a": [0.5, 1.5, 2.5]})
    data = miltool.from_frame(frame)
    assert miltool.info(data, **dict.fromkeys(OPTION_NAMES)) == miltool.info(data)
    with pytest.raises(miltool.MiltoolError, match="Did you mean 'label'"):
        miltool.from_frame(frame, lable=None)
