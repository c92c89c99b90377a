"""The public data sets that can be loaded by name, such as "musk1".

A few are shipped with miltool. The others are downloaded once, and checked against a SHA-256.
registry.txt, beside this module, has a line for each such file: its name, its SHA-256 and its URL.

The bird song data makes one binary data set for each of 13 species. A bag is a recording, and an
instance is a segment of it. In `birds-N`, a recording is positive if any segment is of species N.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from miltool.core.errors import DataError, flag, warn
from miltool.datasets.downloading import Download
from miltool.datasets.formats.files import read_bytes
from miltool.datasets.names import name_key
from miltool.datasets.options import NONE, Options

_Shape = tuple[int, int, int]  # the numbers of bags, instances and features
_REGISTRY_LINES = Path(__file__).with_name("registry.txt").read_text("ascii").splitlines()
_REGISTRY = {name: Download(url, sha256) for name, sha256, url in map(str.split, _REGISTRY_LINES)}
# Options of `load_dataset` for files whose layout cannot be detected. Columns count from 1.
_LABEL_THEN_BAG = {"label": 1, "bag": 2, "header": False, "separator": ","}
_NEWSGROUPS: dict[str, Any] = {"bag": 1, "label": 2, "ignore": [3], "instance_truth": 4}
_NEWSGROUPS |= {"header": False, "separator": " "}
_GENES = {"label": 1, "bag": NONE, "header": True, "separator": "\t"}  # no bag ids
_SPECIES = {
    "BRCR": "Brown Creeper",
    "WIWR": "Winter Wren",
    "PSFL": "Pacific-slope Flycatcher",
    "RBNU": "Red-breasted Nuthatch",
    "DEJU": "Dark-eyed Junco",
    "OSFL": "Olive-sided Flycatcher",
    "HETH": "Hermit Thrush",
    "CBCH": "Chestnut-backed Chickadee",
    "VATH": "Varied Thrush",
    "HEWA": "Hermit Warbler",
    "SWTH": "Swainson's Thrush",
    "HAFL": "Hammond's Flycatcher",
    "WETA": "Western Tanager",
}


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
        Each file's URL and checksum or, for a file that is shipped with miltool, just its name.
    options : dict
        The reading options that its layout needs.
    to_table : callable
        Takes the bytes of each file, and returns those of one table in a format that miltool reads.
    """

    description: str
    shape: _Shape
    files: list[Download]
    options: dict[str, Any] = field(default_factory=dict)
    to_table: Callable[..., bytes] = bytes


def _entry(description: str, shape: _Shape, *file_names: str, **fields: Any) -> CatalogueEntry:
    """Return an entry whose files are listed in registry.txt, or else shipped with miltool."""
    files = [_REGISTRY.get(name) or Download(name) for name in file_names]
    return CatalogueEntry(description, shape, files, **fields)


def _animal(name: str, shape: _Shape) -> CatalogueEntry:
    """Return the entry of the fox or the tiger images, which come in one archive."""
    entry = _entry(f"images: a {name} or not", shape, "fte.zip")
    return replace(entry, to_table=lambda zipped: ZipFile(BytesIO(zipped)).read(f"{name}.mat"))


def _transpose_genes(content: bytes) -> bytes:
    """Turn a tab-separated table with a column for each sample into one with a line for each.

    The lines of `content` are the samples' names, their classes, and then one line for each gene.
    The names are left out, as they give the classes away.
    """
    _names, classes, *genes = (line.split(b"\t") for line in content.splitlines())
    return b"\n".join(map(b"\t".join, zip([b"class", *classes[1:]], *genes, strict=True)))


def _species_table(species: int, features: bytes, labels: bytes) -> bytes:
    """Merge the birds' two published files into a CSV file without a header, for one species.

    `features` and `labels` are the files' contents, each with a header and then a line for each
    segment. A line of the result has 1 if the segment is of this species and otherwise 0, then the
    id of its recording, then its features.
    """
    is_species = [int(line.split(b",")[1]) == species for line in labels.splitlines()[1:]]
    segments = zip(is_species, features.splitlines()[1:], strict=True)
    return b"".join(b"%d,%b\n" % segment for segment in segments)


_mil_csv = partial(_entry, options=_LABEL_THEN_BAG)  # a CSV file: label, bag id, features
_BIRDS = _entry(
    "bird song, 13 species: birds-1 to birds-13",
    (548, 10232, 38),
    "hja_birdsong_features.txt",
    "hja_birdsong_instance_labels.txt",
    options=_LABEL_THEN_BAG | {"instance_labels": True},
)
CATALOGUE = {
    "musk1": _entry("molecules: musk or not", (92, 476, 166), "musk1.arff.gz"),
    "musk2": _entry("molecules: musk or not", (102, 6598, 166), "musk2.arff.gz"),
    "elephant": _entry("images: an elephant or not", (200, 1391, 230), "elephant.arff.gz"),
    "fox": _animal("fox", (200, 1320, 230)),
    "tiger": _animal("tiger", (200, 1220, 230)),
    "newsgroups-hockey": _entry(
        "posts: any on hockey", (100, 1982, 200), "rec_sport_hockey.txt", options=_NEWSGROUPS
    ),
    "protein": _mil_csv("proteins: thioredoxin fold or not", (193, 26611, 9), "protein.csv"),
    "brown-creeper": _mil_csv(
        "bird song: a brown creeper or not", (548, 10232, 38), "birds_brown_creeper.csv"
    ),
    "birds": _BIRDS,
    **{
        f"birds-{n}": replace(_BIRDS, to_table=partial(_species_table, n))
        for n in range(1, len(_SPECIES) + 1)
    },
    "corel-dogs": _mil_csv("images: dogs or not", (2000, 7947, 9), "corel_dogs.csv"),
    "ucsb-breast": _mil_csv(
        "tissue images: malignant or benign", (58, 2002, 708), "ucsb_breast_cancer.csv"
    ),
    "web1": _mil_csv("web pages: of interest or not", (75, 2212, 5863), "web_recommendation_1.csv"),
    "colon": _entry("microarray, 2 classes", (62, 62, 2000), "colon.mat"),
    "leukemia": _entry("microarray, 2 classes", (72, 72, 7070), "leukemia.mat"),
    "lung": _entry("microarray, 7 classes", (73, 73, 325), "lung_small.mat"),
    "lymphoma": _entry("microarray, 9 classes", (96, 96, 4026), "lymphoma.mat"),
    "nci9": _entry("microarray, 9 classes", (60, 60, 9712), "nci9.mat"),
    "yeoh": _entry(
        "microarray, 6 classes; a reduced version of its study",
        (248, 248, 2526),
        "yeoh-2002-v2_database.txt",
        options=_GENES,
        to_table=_transpose_genes,
    ),
}
LISTED_NAMES = [name for name in CATALOGUE if not name.startswith("birds-")]


def choose_species(options: Options) -> tuple[str, Options]:
    """Return the `birds-N` that the option `positive` or `label` names, and the other options.

    A species may be given by its number, its code or its name. The default is the first.

    `options.roles` holds the options that name columns or classes. `name_key` reduces a name to
    lower case, without blanks and punctuation. `flag` spells an option as the user writes it.
    """
    option = "label" if options.roles.positive is None else "positive"
    if (species := getattr(options.roles, option)) is None:
        hint = f"Name one as birds-1 to birds-13, or as in {flag('positive', 'Winter Wren')}."
        warn(f"birds: took the first species, Brown Creeper. {hint}")
        return "birds-1", options
    for number, (code, name) in enumerate(_SPECIES.items(), 1):
        spellings = map(name_key, (code, name, code + name))
        if str(species) == str(number) or name_key(str(species)) in spellings:
            return f"birds-{number}", options.updated(**{option: None})
    choices = ", ".join(f"{number} {name}" for number, name in enumerate(_SPECIES.values(), 1))
    raise DataError(f"there is no species '{species}' ({flag(option)}). Choose from {choices}.")


def is_available(name: str) -> bool:
    """Return whether the data set is on this machine. This never uses the network."""
    return all(file.local_path() for file in CATALOGUE[name].files)


def fetch(name: str) -> list[Path]:
    """Return the data set's files, verified, and downloaded first if need be."""
    return [file.fetch(name) for file in CATALOGUE[name].files]  # the name is for error messages


def read(name: str) -> bytes:
    """Return the bytes of the data set's table, in whichever format it has.

    `read_bytes` decompresses a file. A zip archive holds several data sets, so it is passed to
    `to_table` as it is.
    """
    entry = CATALOGUE[name]
    contents = [p.read_bytes() if p.suffix == ".zip" else read_bytes(p) for p in fetch(name)]
    return entry.to_table(*contents)


def missing_notice(names: Iterable[str]) -> str:
    """Return one message for all the data sets that could not be downloaded."""
    return (
        f"could not get {', '.join(dict.fromkeys(names))}. Run `miltool datasets --fetch` with a "
        "connection, or set MILTOOL_DATA to a folder with the files that it names."
    )
