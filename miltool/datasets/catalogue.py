"""The data sets that go by a name: shipped, or downloaded once and checked."""

import io
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from miltool.datasets import birds, genes
from miltool.datasets.downloading import Download
from miltool.datasets.formats.files import read_bytes
from miltool.datasets.options import NONE

_GITHUB = "https://raw.githubusercontent.com"
_SURVEY = f"{_GITHUB}/macarbonneau/MILSurvey/c612d614d945f9f442d7454e288b34369e294e58/Datasets"
_MIL = f"{_GITHUB}/rosasalberto/mil/a2c6414122da38dbfeea94d5a660e7306e2408aa/mil/data/datasets/csv"
_ASU = f"{_GITHUB}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
_WARPED = f"{_GITHUB}/duvenaud/warped-mixtures/ddcd793562587b8a26fe7f9bdfb59eb9e50ae6d4/data"
_LABEL_THEN_BAG = {"label": 1, "bag": 2, "header": False, "separator": ","}
_Shape = tuple[int, int, int]  # bags, instances, features


@dataclass(frozen=True)
class CatalogueEntry:
    """A data set. `content` makes one table of its files' contents."""

    about: str
    shape: _Shape
    files: list[Download]
    options: dict[str, Any] = field(default_factory=dict)
    content: Callable[..., bytes] = bytes


def _one_file(
    about: str, shape: _Shape, address: str, sha256: str, options: dict[str, Any] | None = None
) -> CatalogueEntry:
    return CatalogueEntry(about, shape, [Download(address, sha256)], options or {})


def _member(name: str, archive: bytes) -> bytes:
    return zipfile.ZipFile(io.BytesIO(archive)).read(name)


_ANIMALS = Download(
    f"{_SURVEY}/FoxElephantTiger/fte.zip",
    "52ffad88ca54ad986faa8edeb06c617c1d7766045c1c0763270d6651b38be2a7",
)
_BIRDS = CatalogueEntry(
    "bird song, 13 species: birds-1 to birds-13",
    (548, 10232, 38),
    [
        Download(
            f"{_SURVEY}/Birds/hja_birdsong_features.txt",
            "6cd7374a9bd76468b099a3a5e3891e8461ad84a4dfea2c744c0089b73c16d193",
        ),
        Download(
            f"{_SURVEY}/Birds/hja_birdsong_instance_labels.txt",
            "89203119824f4fd0480b8bc705ef1941c7088fb8bceac74bd9b3e39c88cbe0b6",
        ),
    ],
    birds.LAYOUT,
)
CATALOGUE = {
    "musk1": CatalogueEntry("molecules: musk or not", (92, 476, 166), [Download("musk1.arff.gz")]),
    "musk2": CatalogueEntry(
        "molecules: musk or not", (102, 6598, 166), [Download("musk2.arff.gz")]
    ),
    "elephant": CatalogueEntry(
        "images: an elephant or not", (200, 1391, 230), [Download("elephant.arff.gz")]
    ),
    "fox": CatalogueEntry(
        "images: a fox or not", (200, 1320, 230), [_ANIMALS], content=partial(_member, "fox.mat")
    ),
    "tiger": CatalogueEntry(
        "images: a tiger or not",
        (200, 1220, 230),
        [_ANIMALS],
        content=partial(_member, "tiger.mat"),
    ),
    "newsgroups-hockey": _one_file(
        "posts: any on hockey",
        (100, 1982, 200),
        f"{_SURVEY}/Newsgroups/rec_sport_hockey.txt",
        "ad9afd47595590701cbbbe4cda7e3505ca7fba0650d355b4d64be9d3ae86b6fd",
        {
            "bag": 1,
            "label": 2,
            "ignore": [3],
            "instance_truth": 4,
            "header": False,
            "separator": " ",
        },
    ),
    "protein": _one_file(
        "proteins: thioredoxin fold or not",
        (193, 26611, 9),
        f"{_MIL}/protein.csv",
        "35e23bf3a95fb285bcb99ba0b4ebe23ea924a87a31dab194cccc0eed1c7f4b71",
        _LABEL_THEN_BAG,
    ),
    "brown-creeper": _one_file(
        "bird song: a brown creeper or not",
        (548, 10232, 38),
        f"{_MIL}/birds_brown_creeper.csv",
        "89cbb7f2430ebbf37da45e1efbc22b9db68fee86bcab4914015ab797fed50323",
        _LABEL_THEN_BAG,
    ),
    "birds": _BIRDS,
    **{
        f"birds-{n}": replace(_BIRDS, content=partial(birds.species_table, n))
        for n in range(1, len(birds.SPECIES) + 1)
    },
    "corel-dogs": _one_file(
        "images: dogs or not",
        (2000, 7947, 9),
        f"{_MIL}/corel_dogs.csv",
        "d499f15d29e9a6cb55152c2a65b01a445dae06ae30af7c4ddd57d821d70a53f0",
        _LABEL_THEN_BAG,
    ),
    "ucsb-breast": _one_file(
        "tissue images: malignant or benign",
        (58, 2002, 708),
        f"{_MIL}/ucsb_breast_cancer.csv",
        "9e48d4d5d44ae2728c940e8d79b3e59ffcec3e515017f70d3feb0063148dbd96",
        _LABEL_THEN_BAG,
    ),
    "web1": _one_file(
        "web pages: of interest or not",
        (75, 2212, 5863),
        f"{_MIL}/web_recommendation_1.csv",
        "74e53f8132386b3f5ee6d1d44c1c0a844a6f38d1080a57f0ec924050f8a25c1c",
        _LABEL_THEN_BAG,
    ),
    "colon": _one_file(
        "microarray, 2 classes",
        (62, 62, 2000),
        f"{_ASU}/colon.mat",
        "ffcdeba03eb67cec403fa1dc9f827c22a6e2c57786bf3e01dfe1b4b3e25e0a2f",
    ),
    "leukemia": _one_file(
        "microarray, 2 classes",
        (72, 72, 7070),
        f"{_ASU}/leukemia.mat",
        "eb92382fb77c968864cb0a92a2c77acde7f88ba7fe5fd5a64b98184e3a05269d",
    ),
    "lung": _one_file(
        "microarray, 7 classes",
        (73, 73, 325),
        f"{_ASU}/lung_small.mat",
        "93c6a65eb1f6f9f95ac897010c337254a57c57e7f8c0c9a7963a0e03de8233f4",
    ),
    "lymphoma": _one_file(
        "microarray, 9 classes",
        (96, 96, 4026),
        f"{_ASU}/lymphoma.mat",
        "bd834ed911d47ecf2e07625ed77617d514d89ee398fa2e7a787230f7cf5243f8",
    ),
    "nci9": _one_file(
        "microarray, 9 classes",
        (60, 60, 9712),
        f"{_ASU}/nci9.mat",
        "e336aa43eaf3103803252604375a89141043994a54f93222f7ccc12b5b910789",
    ),
    "yeoh": CatalogueEntry(
        "microarray, 6 classes; a reduced version of its study",
        (248, 248, 2526),
        [
            Download(
                f"{_WARPED}/yeoh-2002-v2_database.txt",
                "c9a00005e6d4a5d602f4a471dcbdde89d6b8e28a127299202f29ded4da51428a",
            )
        ],
        {"label": 1, "bag": NONE, "header": True, "separator": "\t"},
        genes.samples_table,
    ),
}
LISTED = [name for name in CATALOGUE if not name.startswith("birds-")]


def is_available(name: str) -> bool:
    """Whether the data set is on this machine. It never uses the network."""
    return all(file.on_disk() for file in CATALOGUE[name].files)


def fetch(name: str) -> list[Path]:
    """The data set's files, checked, and downloaded first if need be."""
    return [file.fetch(name) for file in CATALOGUE[name].files]


def read(name: str) -> bytes:
    """The data set's table, in whichever format it has."""
    entry = CATALOGUE[name]
    # An archive of several data sets is not for `read_bytes` to unpack.
    files = [p.read_bytes() if p.suffix == ".zip" else read_bytes(p) for p in fetch(name)]
    return entry.content(*files)


def missing_notice(names: Iterable[str]) -> str:
    """One notice for all the data sets that could not be had."""
    return (
        f"could not get {', '.join(dict.fromkeys(names))}. Run `miltool datasets --fetch` with a "
        "connection, or set MILTOOL_DATA to a folder with the files that it names."
    )
