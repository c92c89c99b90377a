"""Makes a file list for data that comes without one: a folder of bags' files, or one such file.

A *file list*, which messages call a sheet, is the user's table with a row for each bag or file,
such as a CSV of slide ids and labels. New bags for a fitted model need no labels, and so often come
without a file list.

The option `files` (`options.parse.files`) is a pattern of paths such as "h5/{bag}.h5", in which
`PLACEHOLDER` matches each name in braces. The option `bag` (`options.roles.bag`) names the column
of bag ids. An option `is_optional` if it need only apply where the data suits it, as when a model
remembered it from training. `flag` spells an option as the user writes it.
"""

import os
import re
from pathlib import Path

import numpy as np

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.folders.bag_files import is_array_file, slideflow_index
from miltool.datasets.formats import registry
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import uncompressed_name
from miltool.datasets.formats.table import Table
from miltool.datasets.options import PLACEHOLDER, Options


def make_file_list(path: Path, options: Options) -> tuple[Table, Options]:
    """Return a file list with a row for each file, and options whose `files` pattern finds them.

    A bag's id is taken from its file's name. In a folder, the last part of any pattern in the
    option `files` tells which files are meant.

    The `Table`'s second argument names a row in messages. Listing `header` in `used_options`
    prevents the warning that this option has no effect.
    """
    if options.roles.bag is not None and not options.is_optional("bag"):
        raise DataError(f"each file is a bag here, so {flag('bag')} needs a sheet that lists them.")
    prefix, suffix = _name_affixes(path, options) if path.is_dir() else ("", _full_suffix(path))
    files = _visible_files(path, options) if path.is_dir() else [path]
    names = sorted(f.name for f in files if f.name.startswith(prefix) and f.name.endswith(suffix))
    ids = [name.removeprefix(prefix).removesuffix(suffix) for name in names]
    if not ids:
        raise DataError(f"this folder has no file like {prefix}*{suffix}. Check {flag('files')}.")
    placeholders = map(str.casefold, re.findall(PLACEHOLDER, options.parse.files or "{bag}"))
    had_one_file_a_bag = {"bag", str(options.roles.bag).casefold()}.intersection(placeholders)
    if options.is_optional("files") and not had_one_file_a_bag:
        warn(
            f"each file is taken for a bag, but the model learnt from all the files of a "
            f"'{options.roles.bag}' together. For that, give a sheet that lists them."
        )
    id_column = Column("bag", np.array(ids, object), is_numeric=False)
    file_list = Table([id_column], lambda row: ids[row], used_options={"header"})
    return file_list, options.updated(bag=None, files=f"{prefix}{{bag}}{suffix}")


def _name_affixes(folder: Path, options: Options) -> tuple[str, str]:
    """Return the text that the files' names have before and after the bags' ids.

    They come from the pattern in `files`, if the user gave it or if some file matches it. Otherwise
    there is no prefix, and the suffix is the one that the folder's bag files share.
    """
    name = Path(options.parse.files or "").name
    prefix, *_, suffix = re.split(PLACEHOLDER, name) if "{" in name else ("", "")
    is_explicit = options.parse.files is not None and not options.is_optional("files")
    files = _visible_files(folder, options)
    has_match = any(f.name.startswith(prefix) and f.name.endswith(suffix) for f in files)
    if suffix and (is_explicit or has_match):
        return prefix, suffix
    bag_formats = [entry for entry in registry.FORMATS if entry.may_be_one_bag]  # such as CSV
    table_suffixes = [extension for entry in bag_formats for extension in entry.suffixes]
    table_files = [f for f in files if uncompressed_name(f).suffix.lower() in table_suffixes]
    array_files = [file for file in files if is_array_file(file)]  # such as .h5, which beat tables
    endings = sorted({*map(_full_suffix, array_files or table_files)})
    if not endings:
        suffixes = ", ".join([".h5", ".pt", ".npy", *table_suffixes])
        raise DataError(f"this folder holds no file of a bag, such as {suffixes}.")
    if len(endings) > 1:
        example = flag("files", f"{{bag}}{endings[0]}")
        raise DataError(f"this folder holds {quoted_list(endings)} files; choose, as in {example}.")
    return "", endings[0]


def _visible_files(folder: Path, options: Options) -> list[Path]:
    """Return the folder's files, but for hidden ones, the table of labels, and indexes of tiles.

    slideflow, a library for pathology, saves the tiles' coordinates in an index beside each bag's
    file. Excel keeps a hidden file that starts with ~$ beside an open workbook.
    """
    files = [f for f in folder.glob("[!.]*") if not (f.is_dir() or f.name.startswith("~$"))]
    if options.parse.labels is not None:
        labels = Path(os.path.expanduser(options.parse.labels))  # noqa: PTH111 (Path's may raise)
        files = [file for file in files if file.resolve() != labels.resolve()]
    index_files = set(map(slideflow_index, files))
    return [file for file in files if file not in index_files]


def _full_suffix(file: Path) -> str:
    """Return a file's suffix together with that of any compression, such as ".csv.gz"."""
    return file.name.removeprefix(uncompressed_name(file).stem)
