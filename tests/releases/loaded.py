"""What the catalogue and the manual's examples load as, in a form that can be recorded.

`python -m tests.releases.loaded` prints the record, and needs the whole catalogue and h5py.
"""

import contextlib
import hashlib
import json
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np

import miltool
from miltool.datasets.catalogue import CATALOGUE
from tests.docs.pages import ROOT
from tests.freeze_release import FIXTURES

SIMPLEST = (
    "bag,label,x,y,colour\nmol1,active,1.5,2,red\nmol1,active,3.5,,blue\nmol2,inactive,5.5,6,red\n"
)
SLIDES = {"files": "h5/{slide}.h5", "labels": "patients.csv", "label": "relapse"}
SURVIVAL = {"files": "tiles/{patient}.npy", "time": "months", "event": "status"}
# By name: the page that makes the files, the data, and its options.
EXAMPLES = {
    "molecules": ("tutorial", "molecules.csv", {"label": "activity"}),
    "new molecules": ("tutorial", "new.csv", {"label": "none"}),
    "conformers": ("tutorial", "conformers.csv", {"target": "pki", "ignore": "conformer"}),
    "cut": ("tutorial", "conformers.csv", {"target": "pki", "threshold": 7, "keep": "conformer"}),
    "held out": ("tutorial", "held_out.csv", {"target": "pki", "ignore": "conformer"}),
    "simplest": ("data", "simplest.csv", {}),
    "svmlight": ("data", "lines.svm", {}),
    "slides": ("slides", "slides.csv", SLIDES),
    "patients": ("slides", "slides.csv", SLIDES | {"bag": "patient", "covariates": ["age", "sex"]}),
    "lesions": ("slides", "slides.csv", SLIDES | {"bag": "patient", "label": "lesion"}),
    "survival": ("survival", "patients.csv", SURVIVAL),
    "by site": ("survival", "patients.csv", SURVIVAL | {"covariates": "age", "holdout": "site=C"}),
}


def make_files(page):
    """Write the data of the released manual's page to the working folder."""
    if page == "tutorial":
        shutil.copytree(ROOT / "data" / "example", ".", dirs_exist_ok=True)
    elif page == "data":
        Path("simplest.csv").write_text(SIMPLEST)
        Path("lines.svm").write_text("0:mol1:1 1:1.5 2:2\n1 qid:mol1 1:3.5\n")
    else:
        exec((FIXTURES / "9ffe6e0" / f"{page}_guide.txt").read_text(), {})  # its code as released


def digest(value):
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    content = np.nan_to_num(value, nan=-1).astype("<f8").tobytes() if is_numeric else repr(value)
    return hashlib.sha256(content if is_numeric else content.encode()).hexdigest()[:12]


def labels_as_released(data):
    """The releases gave whole numbers only if every bag had one and, of two, the larger was
    positive. They gave text for all other classes."""
    labels, classes = np.asarray(data.labels), data.classes
    are_numbers = labels.dtype.kind == "i" and (len(classes) != 2 or classes[0] < classes[1])
    return (labels.astype(str) if classes and not are_numbers else labels).tolist()


def record(source, **options):
    with warnings.catch_warnings(action="ignore"):
        data = miltool.load_dataset(source, **options)
    bags = data.bags
    parts = {
        "ids": data.ids,
        "classes": tuple(map(str, data.classes)),
        "labels": labels_as_released(data),
        "sizes": bags.sizes.tolist(),
        "features": [(feature.name, feature.categories) for feature in bags.features],
        "instances": bags.instances,
        "instance_truth": data.instance_truth,
        "groups": None if bags.groups is None else bags.groups.tolist(),
        "covariates": None if bags.covariates is None else bags.covariates.to_dict("list"),
    }
    return {name: digest(part) for name, part in parts.items() if part is not None}


def record_example(name):
    page, source, options = EXAMPLES[name]
    make_files(page)
    return record(source, **options)


if __name__ == "__main__":
    records = {name: record(name) for name in CATALOGUE}
    for name in EXAMPLES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            records[name] = record_example(name)
    lines = (f" {json.dumps(name)}: {json.dumps(one)}" for name, one in records.items())
    print("{\n" + ",\n".join(lines) + "\n}")
