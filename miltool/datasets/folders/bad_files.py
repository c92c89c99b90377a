"""Reports in one message all the bags' files that are missing, unreadable or empty.

A `ListedFile` has the id of its `bag`, its `path`, and its name `as_written` in the user's list.
The option `skip_bad_files` leaves out all such files, and `drop_empty` only the empty ones. `flag`
spells an option as the user writes it, and `quoted_list(items, n)` shows up to n items.
"""

from collections.abc import Sequence
from itertools import compress

from miltool.core.errors import DataError, flag, quoted_list, warn
from miltool.datasets.folders.patterns import ListedFile
from miltool.datasets.formats.table import NO_INSTANCES
from miltool.datasets.options import ParseOptions

OTHER_FEATURES = "its features and those of bag"  # how that problem starts
MISSING = "missing"  # the problem of a file that does not exist
_MAX_EXAMPLES = 3  # shown if no file can be used, as all then have much the same problem
_MAX_SKIPPED_NAMED = 20  # in a warning, which is repeated under every table of results


def check_files(
    files: Sequence[ListedFile], sizes: Sequence[int], problems: list[str], options: ParseOptions
) -> None:
    """Raise if any file is bad or empty, or only warn if the options say to leave those out.

    `sizes` has each file's number of instances, and `problems` why it could not be read, or "". A
    file with no instances and no problem is empty. If no file at all can be used, this always
    raises.
    """
    results = list(zip(files, sizes, problems, strict=True))
    messages = [_describe(file, problem) for file, _, problem in results if problem]
    empty = [file for file, size, problem in results if not size and not problem]
    one_file_a_bag = len({file.bag for file in files}) == len(files)
    noun = "bags" if one_file_a_bag else "files"
    empty_names = [file.bag if one_file_a_bag else file.as_written for file in empty]
    names = quoted_list(empty_names, max_shown=len(empty))
    if any(sizes) and (options.skip_bad_files or (options.drop_empty and not messages)):
        if messages:
            examples = " ".join(_truncate(messages, _MAX_SKIPPED_NAMED))
            warn(f"left out {len(messages)} of the {len(files)} files: {examples}")
        if empty:
            warn(f"left out the {noun} that have no instances: {names}.")
    elif messages or empty:
        heading = f"{len(messages) + len(empty)} of the {len(files)} files cannot be used:"
        hint = f"Use {flag('drop_empty', True)} to leave them out."
        if messages and any(sizes):
            hint = f"{flag('skip_bad_files', True)} goes on without such files."
            if sum(problem.startswith(OTHER_FEATURES) for problem in problems) > len(files) / 10:
                hint = f"Save them all with the features that they share; or {hint}"
        elif messages:
            messages, hint = _truncate(messages, _MAX_EXAMPLES), f"Check {flag('files')}."
        if empty:
            messages.append(f"the {noun} {names} have no instances.")
        if len(messages) == 1:
            raise DataError(f"{messages[0]} {hint}")
        raise DataError("\n  ".join([heading, *messages]) + f"\n{hint}")


def lost_bags(
    files: Sequence[ListedFile], sizes: Sequence[int], problems: list[str]
) -> dict[str, str]:
    """Return, by its id, why a bag has no usable file. The arguments are as for `check_files`."""
    usable, bad = ({file.bag for file in compress(files, marks)} for marks in (sizes, problems))
    lost = (file.bag for file in files if file.bag not in usable)
    return {bag: "missing or unreadable file" if bag in bad else NO_INSTANCES for bag in lost}


def _truncate(messages: list[str], max_shown: int) -> list[str]:
    n_hidden = len(messages) - max_shown
    return [*messages[:max_shown], f"{n_hidden} more are not shown."] if n_hidden > 0 else messages


def _describe(file: ListedFile, problem: str) -> str:
    if problem == MISSING:
        return f"bag '{file.bag}' has no file {file.path}."
    return f"bag '{file.bag}' ({file.path}): {problem}"
