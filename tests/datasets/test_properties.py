"""Seeded random data sets survive being written; randomly damaged files raise only our error."""

import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from miltool import Bags, MiltoolError, load_dataset
from miltool.core.bags import Feature
from miltool.datasets.dataset import Dataset
from miltool.datasets.loading import load_with_ambiguities
from miltool.datasets.writers import to_arff, to_csv
from tests.datasets.contents import INPUTS, contents, lenient, load_new

pytestmark = lenient

PIECES = [*"ab ,;'\"\\%{}?@=+-\t\né哥\x01\x1c", "\\n", "007", "1e3"]
DAMAGE = [*PIECES, "", "\r", "\0", "nan", "inf", "{1}", "@data\n", "@end\n", "relational", "²"]


def random_dataset(rng, ends):
    def words(count):
        drawn = ("".join(rng.choice(PIECES, rng.integers(1, 5))) for _ in range(count))
        return tuple(dict.fromkeys(ends.format(word) for word in drawn))

    ids, classes = words(6), words(3)
    features = [Feature(name, words(3) if rng.random() < 0.4 else None) for name in words(4)]
    sizes = rng.integers(1, 4, len(ids))
    shape = (sizes.sum(), len(features))
    values = rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, shape)
    for column, feature in enumerate(features):
        if feature.categories:
            values[:, column] = rng.integers(len(feature.categories), size=len(values))
    values[rng.random(shape) < 0.1] = np.nan
    bags = Bags(values, sizes, features, rng.choice(words(3), len(ids)))
    codes = rng.integers(-1, len(classes), len(ids))
    folds = tuple(rng.choice(words(2), len(ids)).tolist())
    return Dataset("random", bags, ids, classes, codes, rng.random(len(ids)), folds)


# CSV keeps no blanks at a cell's ends, and would take a category that is a number for one.
@pytest.mark.parametrize(("write", "ends"), [(to_arff, "{}"), (to_csv, "=word{}z")])
def test_what_is_written_reads_back(save, write, ends):
    for seed in range(80):
        original = random_dataset(np.random.default_rng(seed), ends)
        copy = load_with_ambiguities(save(write(original)), {"use": "*"})[
            0
        ]  # its folds cut its groups
        assert contents(copy) == contents(original), seed
        assert copy.bags.feature_names == original.bags.feature_names
        assert copy.bags.groups.tolist() == original.bags.groups.tolist()
        assert (copy.folds, copy.weights.tolist()) == (original.folds, original.weights.tolist())
        if write is to_arff:
            assert copy.bags.features == original.bags.features
            assert set(copy.class_names) == set(original.class_names)


def damaged(content, rng):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        rest = b"" if rng.random() < 0.1 else content[at + rng.choice([0, 1, 1, 8]) :]
        content = content[:at] + DAMAGE[rng.integers(len(DAMAGE))].encode() + rest
    return content


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("data.csv"), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


SAMPLES = {path.name: path.read_bytes() for path in sorted(INPUTS.glob("[0-9]*"))}
SAMPLES["data.gz"] = gzip.compress(SAMPLES["13_flat.arff"], mtime=0)
SAMPLES["data.zip"] = zipped(SAMPLES["13_flat.arff"])


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files_raise_only_our_error(save, name):
    rng, refused = np.random.default_rng(0), 0
    options = {"label": 1, "bag": 2} if "noheader" in name else {}
    for _ in range(60):
        path = save(damaged(SAMPLES[name], rng), name)
        with suppress(MiltoolError):
            load_new(path, [Feature("x"), Feature("y", ("2", "4"))], **options)
        try:
            data = load_dataset(path, **options)
        except MiltoolError:
            refused += 1
        else:
            assert len(data.ids) == len(data.codes) == len(data.bags)
    assert refused
