"""What `run` and `compare` share: an experiment in a terminal."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from miltool.core.errors import AllFailedError, ResultsWarning, UnsavedError


def print_run(run: Callable[[], Any], out: Path) -> None:
    from miltool.api.experiments import isolating_crashes

    try:
        with isolating_crashes(), warnings.catch_warnings(action="ignore", category=ResultsWarning):
            results = run()
    except AllFailedError as error:
        results = error.results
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
