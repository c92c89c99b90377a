"""A type that a public signature names can be imported from `miltool`."""

import inspect
import re
import sys

import miltool

INTERNAL = (
    "bag_columns",
    "grouping",
    "selection",
)  # fields of a `Dataset` that only its readers fill


def public_signatures():
    """Yield those of the functions, of the constructors, and of the methods that users call."""
    for name in miltool.__all__:
        value = getattr(miltool, name)
        is_error = isinstance(value, type) and issubclass(value, Exception)
        if not is_error and value is not miltool.Results:  # which only miltool constructs
            yield inspect.signature(value)
    for cls in (miltool.Model, miltool.Results):
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if not name.startswith("_"):
                yield inspect.signature(method)
    yield inspect.signature(miltool.BagClassifier.bag_tags)


def test_the_types_in_public_signatures_are_exported():
    annotations = []
    for signature in public_signatures():
        annotations.append(signature.return_annotation)
        public = [name for name in signature.parameters if name[0] != "_" and name not in INTERNAL]
        annotations += [signature.parameters[name].annotation for name in public]
    our_classes = {
        name
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("miltool.")
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module_name
    }
    named = set(re.findall(r"\w+", str(annotations)))
    assert {"Feature", "Results"} <= named
    assert named & our_classes <= set(miltool.__all__)
