"""The sheet that a folder of bags' files, or one such file, does without."""

import re
from pathlib import Path

import numpy as np

from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.folders.bag_files import holds_arrays, index_beside
from miltool.datasets.formats.column import Column
from miltool.datasets.formats.files import plain_name
from miltool.datasets.formats.readers import bag_file_suffixes
from miltool.datasets.formats.table import Table
from miltool.datasets.options import PLACEHOLDER, Options


def sheet_for(path: Path, options: Options) -> tuple[Table, Options]:
    """A row for each file, whose name is its bag's id; and options that lead from the folder there.

    In a folder, the last part of any pattern in `files` tells which files are meant.
    """
    if options.roles.bag is not None and not options.is_optional("bag"):
        raise DataError(f"each file is a bag here, so {flag('bag')} needs a sheet that lists them.")
    start, end = _around_ids(path, options) if path.is_dir() else ("", _ending(path))
    names = sorted(file.name for file in _files(path)) if path.is_dir() else [path.name]
    names = [name for name in names if name.startswith(start) and name.endswith(end)]
    ids = [name.removeprefix(start).removesuffix(end) for name in names]
    if not ids:
        raise DataError(f"this folder has no file like {start}*{end}. Check {flag('files')}.")
    named = {name.casefold() for name in re.findall(PLACEHOLDER, options.parse.files or "{bag}")}
    if options.is_optional("files") and not named & {"bag", str(options.roles.bag).casefold()}:
        warn(
            f"each file is taken for a bag, but the model learnt from all the files of a "
            f"'{options.roles.bag}' together. For that, give a sheet that lists them."
        )
    sheet = Table([Column("bag", np.array(ids, object), numeric=False)], lambda row: ids[row])
    sheet.follows = {"header"}
    return sheet, options.updated(bag=None, files=f"{start}{{bag}}{end}")


def _around_ids(folder: Path, options: Options) -> tuple[str, str]:
    """What the files' names have before and after their ids."""
    name = Path(options.parse.files or "").name
    start, *_, end = re.split(PLACEHOLDER, name) if "{" in name else ("", "")
    is_given = options.parse.files is not None and not options.is_optional("files")
    files = _files(folder)
    if end and (is_given or any(f.name.startswith(start) and f.name.endswith(end) for f in files)):
        return start, end
    tables = bag_file_suffixes()
    kinds = [f for f in files if holds_arrays(f) or plain_name(f).suffix.lower() in tables]
    endings = sorted({*map(_ending, [f for f in kinds if holds_arrays(f)] or kinds)})
    if not endings:
        suffixes = ", ".join([".h5", ".pt", ".npy", *tables])
        raise DataError(f"this folder holds no file of a bag, such as {suffixes}.")
    if len(endings) > 1:
        example = flag("files", f"{{bag}}{endings[0]}")
        raise DataError(f"this folder holds {listing(endings)} files; choose, as in {example}.")
    return "", endings[0]


def _files(folder: Path) -> list[Path]:
    files = [file for file in folder.glob("[!.]*") if not file.is_dir()]
    indices = set(map(index_beside, files))
    return [file for file in files if file not in indices]


def _ending(file: Path) -> str:
    return file.name.removeprefix(plain_name(file).stem)
