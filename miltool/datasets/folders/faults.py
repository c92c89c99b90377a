"""Tells of every file that cannot be used, all at once."""

from collections.abc import Sequence

from miltool.core.errors import DataError, flag, listing, warn
from miltool.datasets.folders.patterns import Part
from miltool.datasets.options import ParseOptions

MISSING = "missing"
_EXAMPLES = 3  # where no file can be used, they all have much the same fault
_MOST_SKIPPED = 20  # that are named, as the warning stands under every table


def report(
    parts: Sequence[Part], sizes: Sequence[int], faults: Sequence[str], options: ParseOptions
) -> None:
    """Refuse them or, if the options allow, warn. A file with no instances has no other fault."""
    lines = [_line(part, fault) for part, fault in zip(parts, faults, strict=True) if fault]
    empty = [part for part, *found in zip(parts, sizes, faults, strict=True) if not any(found)]
    is_by_bag = len({part.bag for part in parts}) == len(parts)
    kind = "bags" if is_by_bag else "files"
    names = listing((part.bag if is_by_bag else part.written for part in empty), len(empty))
    if any(sizes) and (options.skip_bad_files or (options.drop_empty and not lines)):
        if lines:
            some = " ".join(_first(lines, _MOST_SKIPPED))
            warn(f"left out {len(lines)} of the {len(parts)} files: {some}")
        if empty:
            warn(f"left out the {kind} that have no instances: {names}.")
    elif lines or empty:
        count = f"{len(lines) + len(empty)} of the {len(parts)} files cannot be used:"
        cure = f"Use {flag('drop_empty', True)} to leave them out."
        if lines and any(sizes):
            cure = f"{flag('skip_bad_files', True)} goes on without such files."
        elif lines:
            lines, cure = _first(lines, _EXAMPLES), f"Check {flag('files')}."
        lines += [f"the {kind} {names} have no instances."] if empty else []
        text = "\n  ".join([count, *lines]) + "\n" if lines[1:] else f"{lines[0]} "
        raise DataError(text + cure)


def _first(lines: list[str], most: int) -> list[str]:
    return lines[:most] + [f"{len(lines) - most} more are not shown."] * (len(lines) > most)


def _line(part: Part, fault: str) -> str:
    if fault == MISSING:
        return f"bag '{part.bag}' has no file {part.path}."
    return f"bag '{part.bag}' ({part.path}): {fault}"
