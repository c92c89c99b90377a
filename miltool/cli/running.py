"""What `run` and `compare` share: running an experiment in a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from miltool.experiments.computing.workers import Workers
    from miltool.experiments.runner import Plan


def run_and_report(
    plan: Plan,
    workers: Workers,
    out: Path,
    fresh: bool = False,
    beside: dict[str, str] | None = None,
) -> None:
    from miltool.api import conduct, failures, publish
    from miltool.reporting.outputs import summary

    results = conduct(plan, workers, out, fresh, always_show_progress=True)
    try:
        publish(results, out, beside)
    finally:  # neither a full disk nor a closed pipe may cost the other's output
        click.echo(summary(results))
    click.echo(f"The results are in {out / results.run.name}.", err=True)
    if failed := failures(results):
        more = f" {len(failed) - 1} more cells failed." if len(failed) > 1 else ""
        raise click.ClickException(failed[0] + more)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo(
            "\nStopped. Finished folds are kept: to resume, run the same command without --fresh. "
            "For a method of your own, add --reuse.",
            err=True,
        )
        raise SystemExit(130) from None
