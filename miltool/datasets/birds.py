"""The catalogue's bird song data, which makes one binary data set for each of 13 species.

A bag is a recording, and an instance is a segment of it, labelled with the species that sings. In
the data set `birds-N`, a recording is positive if any of its segments is of species number N.
"""

from miltool.core.errors import DataError, flag, warn
from miltool.datasets.names import name_key
from miltool.datasets.options import Options

SPECIES = {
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
READING_OPTIONS = {"label": 1, "bag": 2, "instance_labels": True, "header": False, "separator": ","}


def choose_species(options: Options) -> tuple[str, Options]:
    """Return the `birds-N` that the option `positive` or `label` names, and the other options.

    A species may be given by its number, its code or its name. The default is the first.
    """
    option = "label" if options.roles.positive is None else "positive"
    if (species := getattr(options.roles, option)) is None:
        warn(
            "birds: took the first species, Brown Creeper. Name one as birds-1 to birds-13, "
            f"or as in {flag('positive', 'Winter Wren')}."
        )
        return "birds-1", options
    for number, (code, name) in enumerate(SPECIES.items(), 1):
        if str(species) == str(number) or name_key(str(species)) in map(
            name_key, (code, name, code + name)
        ):
            return f"birds-{number}", options.updated(**{option: None})
    choices = ", ".join(f"{number} {name}" for number, name in enumerate(SPECIES.values(), 1))
    raise DataError(f"there is no species '{species}' ({flag(option)}). Choose from {choices}.")


def species_table(species: int, features: bytes, labels: bytes) -> bytes:
    """Merge the two published files into a CSV file without a header, for one species.

    A line is a segment: 1 if it is of this species and otherwise 0, its recording, its features.
    """
    lines = zip(labels.splitlines()[1:], features.splitlines()[1:], strict=True)
    return b"".join(
        b"%d,%b\n" % (int(label.split(b",")[1]) == species, row) for label, row in lines
    )
