"""Replaces a run's files in a folder: all of them or none, and loses none of the user's own."""

import hashlib
import html
import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from miltool.core.destinations import name_for_copy, refuse_input
from miltool.core.errors import DataError, MiltoolError, flag, listing, notify, warn
from miltool.core.resources import check_nameable, write_atomically
from miltool.experiments.authorship import (
    REPORT_FILE,
    Author,
    EarlierRun,
    author_of_report,
    runs_in_report,
)
from miltool.experiments.config_file import relative
from miltool.experiments.results import FOLD_COLUMNS, RUN_FILE, RunResults, checksum

STORE = ".store"  # beside the runs' folders


def write_folder(
    folder: Path,
    results: RunResults,
    files: dict[str, str | bytes],
    config: str = "",
    inputs: Sequence[object] = (),
) -> None:
    """Write the files of these results. If the earlier run there held others, it is kept aside.

    A file that the user wrote or edited stays in the folder, under another name if need be.
    An earlier run's `config` goes even if there is no new one, as it would not repeat this one.
    """
    check_nameable(folder)
    try:
        lost = _only_in(RunResults.load(folder), results)
    except DataError:
        lost = "a run that cannot be read" * (folder / RUN_FILE).is_file()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        authors = _outdated(folder, results, files, config)
        refuse_inputs(authors, inputs)
        outdates_overview = bool(lost)
        if authors.get(folder / config) is Author.USER:
            lost = lost or f"an edited {config}"
        unsure = Author.UNSURE in authors.values()
        kept = _keep(folder, list(authors)) if lost or unsure else None
        copies = {path: name_for_copy(path) for path in authors if authors[path] is Author.USER}
        _swap(folder, list(authors), files, copies)
    except OSError as error:
        raise MiltoolError(
            f"cannot write {folder}: {error.strerror}. Whatever it held is unchanged."
        ) from error
    if lost:
        warn(
            f"this run replaced tables in {folder} that held {lost}. They are kept in {kept}; to "
            f"get them back, copy its files to {folder}. To keep runs side by side, give each its "
            f"own name ({flag('name')} of compare, or `name:` in a config)."
        )
    elif unsure:
        notify(f"The earlier tables had no checksums to show edits, so they are kept in {kept}.")
    if copies:
        names = listing(copy.name for copy in copies.values())
        warn(f"what you wrote or edited in {folder} was in the way, and is kept as {names}.")
    if (report := folder / REPORT_FILE) in authors and report not in copies:
        notify(f"{report} showed the earlier run, and is removed.")
    if outdates_overview:
        _withdraw_overview(folder, results.run.name)


def refuse_inputs(paths: Iterable[Path], inputs: Sequence[object]) -> None:
    """Stop if a file that a run replaces is also one that it reads."""
    for path in paths:
        refuse_input(path, inputs, "give the run another name or folder")


def _outdated(
    folder: Path, results: RunResults, files: dict[str, str | bytes], config: str
) -> dict[Path, Author]:
    """Find the files that must give way. One of the user's does only if its name is needed."""
    earlier = EarlierRun(folder)
    needed = {*files, config} if earlier.run else {*files}
    if runs_in_report(folder / REPORT_FILE) and not _holds(folder / RUN_FILE, files[RUN_FILE]):
        needed.add(REPORT_FILE)
    authors = {}
    for path in sorted(folder.iterdir()):
        if path.name not in needed | earlier.names or not path.is_file():
            continue
        as_written = [files[path.name]] if path.name in files else []
        if path.name == config:
            as_written += [results.run.config, earlier.run.config if earlier.run else ""]
        is_ours = any(_holds(path, content) for content in as_written)
        author = Author.MILTOOL if is_ours else earlier.author_of(path)
        if author is not Author.USER or path.name in needed:
            authors[path] = author
        else:
            notify(f"{path} is from the earlier run; as you have edited it, it stays.")
    return authors


def _holds(path: Path, content: str | bytes) -> bool:
    return path.is_file() and checksum(path.read_bytes()) == checksum(content)


def _swap(
    folder: Path, old: list[Path], files: dict[str, str | bytes], copies: dict[Path, Path]
) -> None:
    """Everything is written before anything is renamed, and renaming needs no space."""
    # Not tempfile's folder: on Windows, the files made in one can be opened only by their owner.
    scratch = folder / f".{secrets.token_hex(8)}"
    scratch.mkdir()
    with ExitStack() as cleanup, ExitStack() as undo:
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        for name, content in files.items():
            Path(scratch, name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        for path in old:
            aside = copies.get(path, Path(scratch, f"old {path.name}"))
            undo.callback(path.replace(aside).replace, path)
        for name in files:
            undo.callback(Path(scratch, name).replace(folder / name).unlink)
        undo.pop_all()


def _withdraw_overview(folder: Path, name: str) -> None:
    """The report of all the runs beside this one shows figures that have just been replaced."""
    report = folder.parent / REPORT_FILE
    if name not in map(html.unescape, runs_in_report(report)):
        return
    with suppress(OSError, MiltoolError):
        if author_of_report(report) is not Author.USER:
            kept = _keep(folder, [report])
            report.unlink()
            notify(f"{report} showed the earlier run, and is moved to {kept}.")


def _keep(folder: Path, paths: list[Path]) -> Path:
    mark = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:8]
    store = relative(folder.resolve().parent / STORE, Path())
    write_atomically(store / ".gitignore", "*\n")
    kept = store / "replaced" / f"{folder.resolve().name}-{mark}"
    kept.mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.copyfile(path, kept / path.name)
    return kept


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


def _has_other_figures(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    keys = list(FOLD_COLUMNS)
    old = old.set_index(keys)
    again = new.set_index(keys).reindex(index=old.index, columns=old.columns)
    return not (np.isclose(old, again.astype(float), rtol=1e-8, atol=0) | old.isna()).all(axis=None)
