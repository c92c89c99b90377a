from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click

from miltool.cli.plugin_option import plugin_option
from miltool.cli.run_options import REPEATS, jobs_option, out_option, reuse_option
from miltool.cli.running import resumable, run_and_report


@click.command()
@click.argument("config")
@out_option
@jobs_option
@click.option("--repeats", type=REPEATS, metavar="N", help="Instead of the config's repeats.")
@click.option("--dataset", "datasets", multiple=True, metavar="NAME", help="Only this data set.")
@click.option("--method", "labels", multiple=True, metavar="LABEL", help="Only this method.")
@click.option("--fresh", is_flag=True, help="Read the data and compute stored folds again.")
@reuse_option
@click.option("--strict", is_flag=True, help="Stop if a data set cannot be had.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@plugin_option
def run(
    config: str,
    out: Path,
    jobs: int | None,
    repeats: int | None,
    datasets: tuple[str, ...],
    labels: tuple[str, ...],
    fresh: bool,
    reuse: bool,
    strict: bool,
    scheduler: str | None,
) -> None:
    """Run an experiment from a YAML file.

    CONFIG is a file, or the name of a shipped experiment, such as table1. An interrupted run goes
    on where it stopped. --dataset and --method may be given more than once.
    """
    if fresh and reuse:
        raise click.UsageError("--fresh uses no stored fold and --reuse all; give one of them.")
    with resumable():
        from miltool.experiments.config_file import read_config

        file = read_config(config)  # before the slow imports

        from miltool.experiments.computing.workers import Workers

        with Workers(jobs, scheduler) as workers:
            from miltool.datasets.folders.cache import repacking
            from miltool.experiments.config import load_experiment
            from miltool.experiments.narrowing import narrowed
            from miltool.experiments.runner import make_plan

            experiment = narrowed(load_experiment(file), repeats, datasets, labels)
            experiment = replace(experiment, reuse=reuse or experiment.reuse)
            with repacking() if fresh else nullcontext():
                plan = make_plan(experiment, strict)
            run_and_report(plan, workers, out, fresh)
