"""Shows the progress of a long computation, such as an experiment's folds, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.markup import escape


@contextmanager
def progress_bar(name: str, unit: str = "folds") -> Iterator[Callable[[int, int], None]]:
    """Yield a function `update(done, total)` that redraws a progress bar with this name.

    The bar shows only in a terminal or a notebook, and not before the first update.
    """
    console = Console(stderr=True)
    if console.is_jupyter:  # where rich's bar would need ipywidgets
        yield lambda done, total: print(
            f"\r{name}: {done}/{total} {unit}", end="\n" if done == total else "", file=sys.stderr
        )
        return
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(unit),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    hidden = not console.is_terminal
    with progress.Progress(*columns, console=console, redirect_stdout=False, disable=hidden) as bar:
        task = bar.add_task(escape(name), visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
