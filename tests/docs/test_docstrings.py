"""Every public name is documented as scikit-learn's are, and its example runs."""

import doctest
import inspect
import re
from typing import Protocol

import pytest
from sklearn.base import BaseEstimator

import miltool
from tests.extras import needs_torch

every_name = pytest.mark.parametrize("name", miltool.__all__)


def sections(name):
    """The text of each section of a docstring, by its title."""
    _, *parts = re.split(r"\n([A-Z][\w ]+)\n-{3,}\n", inspect.getdoc(getattr(miltool, name)))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    """What follows the colon, for each name that a section lists."""
    headings = re.findall(r"^([\w*, ]+?)(?: : (.*))?$", section, re.MULTILINE)
    return {name.lstrip("*"): kind for names, kind in headings for name in names.split(", ")}


@every_name
def test_the_summary_is_a_sentence(name):
    summary = inspect.cleandoc(getattr(miltool, name).__doc__).partition("\n\n")[0]
    assert re.fullmatch(r"[A-Z].*\.", summary, re.DOTALL)


@every_name
def test_every_parameter_is_listed_with_its_default(name):
    value, text = getattr(miltool, name), sections(name)
    if inspect.isclass(value) and not issubclass(value, BaseEstimator) and "Parameters" not in text:
        # Users do not construct it.
        assert issubclass(value, Exception) or Protocol in value.__bases__ or "Attributes" in text
        return
    listed = entries(text.get("Parameters", "")) | entries(text.get("Other Parameters", ""))
    for parameter in inspect.signature(value).parameters.values():
        assert parameter.name in listed
        if parameter.default is None or isinstance(parameter.default, int):
            assert re.search(rf"default={parameter.default}\b", listed[parameter.name]), parameter
        elif parameter.default is not parameter.empty:
            assert "default=" in listed[parameter.name], parameter


@every_name
def test_an_estimator_lists_its_attributes_and_a_function_its_result(name):
    value = getattr(miltool, name)
    if inspect.isfunction(value):
        returns_nothing = inspect.signature(value).return_annotation in (None, "None")
        assert returns_nothing or "Returns" in sections(name)
    elif issubclass(value, BaseEstimator):
        assert "Attributes" in sections(name)


@pytest.mark.usefixtures("in_an_empty_folder", "own_registry")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_torch] if "Network" in name else [])
        for name in miltool.__all__
    ],
)
def test_the_examples_run(name):
    assert ">>> import miltool" in sections(name)["Examples"]
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(getattr(miltool, name), name, globs={}):
        test.globs["__name__"] = "__main__"
        runner.run(test)
    assert runner.tries > 1
    assert runner.failures == 0
