"""Replaces a run's files in a folder: all of them or none, and none of the user's own."""

import hashlib
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, MiltoolError, flag, listing, warn
from miltool.core.resources import write_atomically
from miltool.experiments.config_file import relative
from miltool.experiments.results import FOLD_COLUMNS, PREDICTIONS_FILE, RUN_FILE, RunResults

STORE = ".store"  # beside the runs' folders
_FORMAT_1_FILES = ("comparison.csv", "comparison.md", "tuning.csv", "curves.png", PREDICTIONS_FILE)


def write_folder(
    folder: Path, results: RunResults, files: dict[str, str | bytes], config: str = ""
) -> None:
    """Write the files of these results. If the earlier run there held others, it is kept aside.

    An earlier run's `config` goes even if there is no new one, as it would not repeat this one.
    """
    earlier, lost = None, ""
    try:
        earlier = RunResults.load(folder)
        lost = _only_in(earlier, results)
    except DataError:
        lost = "a run that cannot be read" * (folder / RUN_FILE).is_file()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {*files, *([config, *_files_of(earlier)] if earlier else ())}
        lost = lost or (_edited(folder / config, earlier, results) if config in names else "")
        old = [path for path in folder.iterdir() if path.name in names and path.is_file()]
        kept = _keep(folder, old) if lost else None
        _swap(folder, old, files)
    except OSError as error:
        raise MiltoolError(
            f"cannot write {folder}: {error.strerror}. Whatever it held is unchanged."
        ) from error
    if kept:
        warn(
            f"this run replaced tables in {folder} that held {lost}. They are kept in {kept}; to "
            f"get them back, copy its files to {folder}. To keep runs side by side, give each its "
            f"own name ({flag('name')} of compare, or `name:` in a config)."
        )


def _swap(folder: Path, old: list[Path], files: dict[str, str | bytes]) -> None:
    """Everything is written before anything is renamed, and renaming needs no space."""
    with TemporaryDirectory(dir=folder, prefix=".") as scratch, ExitStack() as undo:
        for name, content in files.items():
            Path(scratch, name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        for path in old:
            undo.callback(path.replace(Path(scratch, f"old {path.name}")).replace, path)
        for name in files:
            undo.callback(Path(scratch, name).replace(folder / name).unlink)
        undo.pop_all()


def _keep(folder: Path, paths: list[Path]) -> Path:
    mark = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:8]
    store = relative(folder.resolve().parent / STORE, Path())
    write_atomically(store / ".gitignore", "*\n")
    kept = store / "replaced" / f"{folder.resolve().name}-{mark}"
    kept.mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.copyfile(path, kept / path.name)
    return kept


def _files_of(results: RunResults) -> list[str]:
    if results.run.format > 1:
        return results.run.files
    metrics, endings = ["accuracy", *results.run.metrics], (".csv", ".md", ".tex", "_std.csv")
    return [*(metric + ending for metric in metrics for ending in endings), *_FORMAT_1_FILES]


def _only_in(earlier: RunResults, results: RunResults) -> str:
    """What only the earlier results hold, in words."""
    old, new = earlier.scores, results.scores
    more = [
        f"the {noun} {listing(gone, 5)}"
        for column, noun in (("dataset", "data sets"), ("method", "methods"))
        if len(gone := old[column][~old[column].isin(new[column])].unique())
    ]
    if old["repeat"].max() > new["repeat"].max():
        more.append(f"{old['repeat'].max()} repeats")
    data = {one.name: one.data_sha256 for one in results.run.datasets if not one.missing}
    ran = (one for one in earlier.run.datasets if not one.missing)
    if other := [one.name for one in ran if data.get(one.name, one.data_sha256) != one.data_sha256]:
        more.append(f"other bags or labels of {listing(other, 5)}")
    return "; ".join(more) or "other figures" * _has_other_figures(old, new)


def _edited(path: Path, earlier: RunResults | None, results: RunResults) -> str:
    """`compare` leaves one for the user to edit, and the next `compare` writes another."""
    known = ((earlier or results).run.config, results.run.config)
    is_edited = path.is_file() and path.read_text("utf-8", "replace") not in known
    return f"an edited {path.name}" * is_edited


def _has_other_figures(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    keys = list(FOLD_COLUMNS)
    old = old.set_index(keys)
    again = new.set_index(keys).reindex(index=old.index, columns=old.columns)
    return not (np.isclose(old, again.astype(float), rtol=1e-8, atol=0) | old.isna()).all(axis=None)
