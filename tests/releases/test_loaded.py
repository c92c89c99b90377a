"""The catalogue and the manual's examples load as they did in the last release."""

import json

import pytest

from miltool.datasets.catalogue import CATALOGUE, is_available
from tests.freeze_release import FIXTURES
from tests.releases.loaded import EXAMPLES, record, record_example

RECORDED = json.loads((FIXTURES / "9ffe6e0" / "loaded.json").read_text())


@pytest.mark.parametrize("name", [name for name in RECORDED if name in CATALOGUE])
def test_a_catalogued_data_set(name):
    if not is_available(name):
        pytest.skip(f"{name} is not downloaded; see `miltool datasets`")
    assert record(name) == RECORDED[name]


@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_documented_example(name):
    if EXAMPLES[name][0] == "slides":
        pytest.importorskip("h5py")
    assert record_example(name) == RECORDED[name]
