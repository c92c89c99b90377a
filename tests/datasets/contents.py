"""Data sets in a form that == can compare."""

from dataclasses import replace
from pathlib import Path

import pytest

from miltool.datasets import loading
from miltool.datasets.options import ExpectedData, parse_options

INPUTS = Path(__file__).with_name("inputs")

# An unexpected warning fails the test.
strict = pytest.mark.filterwarnings("error")
lenient = pytest.mark.filterwarnings("ignore::miltool.core.errors.MiltoolWarning")


def contents(dataset):
    """Each bag's id, label and rows; a category is spelled out, and a missing value is None."""
    features = dataset.bags.features

    def cell(value, feature):
        if value != value:
            return None
        return feature.categories[int(value)] if feature.categories else value

    return [
        (name, label, [list(map(cell, row, features)) for row in bag.tolist()])
        for name, label, bag in zip(
            dataset.ids, map(str, dataset.labels), dataset.bags, strict=True
        )
    ]


def load_new(source, features, **options):
    """As a model with these features reads new bags."""
    expected = ExpectedData(len(features or ()), features and tuple(features))
    return loading.load_for_model(source, replace(parse_options(options), expected=expected))
