"""The public data sets that can be loaded by name, such as "musk1".

A few are shipped with miltool. The others are downloaded once, and checked against a SHA-256.
registry.txt, beside this module, has a line for each such file: its name, its SHA-256 and its URL.
"""

import io
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from miltool.datasets import birds
from miltool.datasets.downloading import Download
from miltool.datasets.formats.files import read_bytes
from miltool.datasets.options import NONE

_REGISTRY_LINES = Path(__file__).with_name("registry.txt").read_text("ascii").splitlines()
_REGISTRY = {name: Download(url, sha256) for name, sha256, url in map(str.split, _REGISTRY_LINES)}
# The reading options of files that do not explain themselves.
_LABEL_THEN_BAG = {"label": 1, "bag": 2, "header": False, "separator": ","}
_NEWSGROUPS: dict[str, Any] = {"bag": 1, "label": 2, "ignore": [3], "instance_truth": 4}
_NEWSGROUPS |= {"header": False, "separator": " "}
_GENES = {"label": 1, "bag": NONE, "header": True, "separator": "\t"}


@dataclass(frozen=True)
class CatalogueEntry:
    """Where a data set comes from, and how to read it.

    Attributes
    ----------
    description : str
        What `miltool datasets` says of it.
    shape : tuple of int
        Its numbers of bags, instances and features.
    files : list of Download
    options : dict
        The reading options that its layout needs.
    to_table : callable
        Takes the bytes of each file, and returns those of one table in a format that miltool reads.
    """

    description: str
    shape: tuple[int, int, int]
    files: list[Download]
    options: dict[str, Any] = field(default_factory=dict)
    to_table: Callable[..., bytes] = bytes


def _files(*names: str) -> list[Download]:
    """Look files up in registry.txt. One that is not listed there is shipped with miltool."""
    return [_REGISTRY.get(name) or Download(name) for name in names]


def _animal(name: str, shape: tuple[int, int, int]) -> CatalogueEntry:
    """Return the entry of the fox or the tiger images, which come in one archive."""

    def extract(archive: bytes) -> bytes:
        return zipfile.ZipFile(io.BytesIO(archive)).read(f"{name}.mat")

    return CatalogueEntry(f"images: a {name} or not", shape, _files("fte.zip"), to_table=extract)


def _transpose_genes(content: bytes) -> bytes:
    """Turn tab-separated lines of names, classes and one gene each into a line for each sample.

    The samples' names are left out, as they give the classes away.
    """
    _, classes, *genes = (line.split(b"\t") for line in content.splitlines())
    return b"\n".join(map(b"\t".join, zip([b"class", *classes[1:]], *genes, strict=True)))


_mil_csv = partial(CatalogueEntry, options=_LABEL_THEN_BAG)
_BIRDS = CatalogueEntry(
    "bird song, 13 species: birds-1 to birds-13",
    (548, 10232, 38),
    _files("hja_birdsong_features.txt", "hja_birdsong_instance_labels.txt"),
    birds.READING_OPTIONS,
)
CATALOGUE = {
    "musk1": CatalogueEntry("molecules: musk or not", (92, 476, 166), _files("musk1.arff.gz")),
    "musk2": CatalogueEntry("molecules: musk or not", (102, 6598, 166), _files("musk2.arff.gz")),
    "elephant": CatalogueEntry(
        "images: an elephant or not", (200, 1391, 230), _files("elephant.arff.gz")
    ),
    "fox": _animal("fox", (200, 1320, 230)),
    "tiger": _animal("tiger", (200, 1220, 230)),
    "newsgroups-hockey": CatalogueEntry(
        "posts: any on hockey", (100, 1982, 200), _files("rec_sport_hockey.txt"), _NEWSGROUPS
    ),
    "protein": _mil_csv(
        "proteins: thioredoxin fold or not", (193, 26611, 9), _files("protein.csv")
    ),
    "brown-creeper": _mil_csv(
        "bird song: a brown creeper or not", (548, 10232, 38), _files("birds_brown_creeper.csv")
    ),
    "birds": _BIRDS,
    **{
        f"birds-{n}": replace(_BIRDS, to_table=partial(birds.species_table, n))
        for n in range(1, len(birds.SPECIES) + 1)
    },
    "corel-dogs": _mil_csv("images: dogs or not", (2000, 7947, 9), _files("corel_dogs.csv")),
    "ucsb-breast": _mil_csv(
        "tissue images: malignant or benign", (58, 2002, 708), _files("ucsb_breast_cancer.csv")
    ),
    "web1": _mil_csv(
        "web pages: of interest or not", (75, 2212, 5863), _files("web_recommendation_1.csv")
    ),
    "colon": CatalogueEntry("microarray, 2 classes", (62, 62, 2000), _files("colon.mat")),
    "leukemia": CatalogueEntry("microarray, 2 classes", (72, 72, 7070), _files("leukemia.mat")),
    "lung": CatalogueEntry("microarray, 7 classes", (73, 73, 325), _files("lung_small.mat")),
    "lymphoma": CatalogueEntry("microarray, 9 classes", (96, 96, 4026), _files("lymphoma.mat")),
    "nci9": CatalogueEntry("microarray, 9 classes", (60, 60, 9712), _files("nci9.mat")),
    "yeoh": CatalogueEntry(
        "microarray, 6 classes; a reduced version of its study",
        (248, 248, 2526),
        _files("yeoh-2002-v2_database.txt"),
        _GENES,
        _transpose_genes,
    ),
}
LISTED_NAMES = [name for name in CATALOGUE if not name.startswith("birds-")]


def is_available(name: str) -> bool:
    """Return whether the data set is on this machine. This never uses the network."""
    return all(file.local_path() for file in CATALOGUE[name].files)


def fetch(name: str) -> list[Path]:
    """Return the data set's files, verified, and downloaded first if need be."""
    return [file.fetch(name) for file in CATALOGUE[name].files]


def read(name: str) -> bytes:
    """Return the bytes of the data set's table, in whichever format it has."""
    entry = CATALOGUE[name]
    # An archive of several data sets is not for `read_bytes` to unpack.
    contents = [p.read_bytes() if p.suffix == ".zip" else read_bytes(p) for p in fetch(name)]
    return entry.to_table(*contents)


def missing_notice(names: Iterable[str]) -> str:
    """Return one message for all the data sets that could not be downloaded."""
    return (
        f"could not get {', '.join(dict.fromkeys(names))}. Run `miltool datasets --fetch` with a "
        "connection, or set MILTOOL_DATA to a folder with the files that it names."
    )
