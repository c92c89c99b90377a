"""The table of file formats, and the suffixes by which an id may name a file.

A format's reader is a module of this folder with a function
``read(file: File, options: ReaderOptions)`` that returns a `Table` with a row per instance. It may
also have ``detect(file: File) -> bool``, which recognises the format by its content, and
``read_in_place(path, options)``, which gets an uncompressed file unread. To add a format, write
that module and add a line to `FORMATS`. The format can then hold data, a table of labels, or a
single bag.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from miltool.datasets.names import strip_zero_fraction


@dataclass(frozen=True)
class Format:
    """A file format that miltool reads.

    Attributes
    ----------
    name : str
        What messages call it.
    module : str
        The name of its reader in this folder.
    suffixes : tuple of str
        The endings of its files, in lower case and with the dot.
    is_text : bool
        Whether the reader decodes the file, so that the option `encoding` applies.
    may_be_one_bag : bool
        Whether each such file in a folder is taken for one bag, even without the option `files`.
    is_one_bag : bool
        Whether even a lone file is taken for one bag, unless an option names its bags or labels.
    """

    name: str
    module: str
    suffixes: tuple[str, ...]
    is_text: bool = True
    may_be_one_bag: bool = True
    is_one_bag: bool = False

    @property
    def reader(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


CSV = Format("CSV", "delimited", (".csv", ".tsv", ".txt"))
FORMATS = (
    CSV,
    Format("MATLAB", "matlab", (".mat",), is_text=False, may_be_one_bag=False),
    Format("Parquet", "parquet", (".parquet",), is_text=False),
    Format("Excel", "workbook", (".xlsx", ".xlsm", ".xls", ".ods"), is_text=False),
    Format("AnnData", "annotated", (".h5ad",), is_text=False),
    Format("FCS", "fcs", (".fcs",), is_text=False, is_one_bag=True),
    Format("ARFF", "arff", (".arff",), may_be_one_bag=False),
    Format("svmlight", "svmlight", (".svm", ".svml", ".svmlight", ".libsvm"), may_be_one_bag=False),
)
_TABLES = "|".join(end[1:] for entry in FORMATS if entry.may_be_one_bag for end in entry.suffixes)
_IMAGES = r"svs|ndpi|tiff?|btf|mrxs|scn|vms|vmu|vsi|bif|czi|qptiff|isyntax|dcm|png|jpe?g"
_ARRAYS = r"h5|hdf5|pth?|np[yz]"
_FILE_SUFFIX = re.compile(rf"(?i)\.(ome\.)?({_TABLES}|{_IMAGES}|{_ARRAYS})(\.(gz|bz2|xz|zip))?$")


def strip_file_suffix(value: str) -> str:
    """Return an id without a file's suffix such as .svs, which metadata tables often add."""
    return _FILE_SUFFIX.sub("", strip_zero_fraction(value))
