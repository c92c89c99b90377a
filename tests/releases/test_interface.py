"""A program written against a release keeps working. Never regenerate a release's fixture."""

import json
from pathlib import Path

import pytest

from tests.interface import interface

RELEASES = sorted((Path(__file__).parents[1] / "fixtures" / "interface").glob("*.json"))


@pytest.fixture(scope="module")
def today():
    return interface()


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def test_parameters_keep_their_names_order_and_defaults(released, today):
    for name, old in released["callables"].items():
        new = today["callables"][name]
        fixed = {key: default for key, default in old.items() if key != "options"}
        assert list(new)[: len(fixed)] == list(fixed), name
        for key, default in new.items():
            if old.get(key, "required") != "required":
                assert default == old[key], f"{name}: {key}"
            elif key not in old:
                assert default != "required", f"{name}: {key}"


@pytest.mark.parametrize("section", ["flags", "attributes"])
def test_nothing_is_taken_away(released, today, section):
    for name, old in released[section].items():
        assert set(old) <= set(today[section][name]), name
