"""What `run` and `compare` share: an experiment in a terminal."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from miltool.core.errors import UnsavedError


def print_run(run: Callable[[], Any], out: Path) -> None:
    try:
        results = run()
    except UnsavedError as error:  # a full disk must not cost the tables too
        click.echo(error.results)
        raise
    except KeyboardInterrupt:
        click.echo(
            "\nStopped. Finished folds are kept: to resume, run the same command without --fresh. "
            "For a method of your own, add --reuse.",
            err=True,
        )
        raise SystemExit(130) from None
    click.echo(results)
    click.echo(f"The results are in {out / results._stored.run.name}.", err=True)
    if failed := results.failures:
        more = f" {len(failed) - 1} more cells failed." if len(failed) > 1 else ""
        raise click.ClickException(failed[0] + more)
