"""`miltool select`, which passes its options to `miltool.select` and prints the ranking.

`data_options` adds the flags that say how to read the data. Those flags and the options of the
ranking arrive together as `settings`. The ranking is a data frame with a row for each selected
feature, and its `attrs` name the data set and the criterion.
"""

import json
from typing import Any

import click

import miltool
from miltool.cli import options
from miltool.cli.data_options import data_options
from miltool.cli.options import option  # like click.option, but takes the usage as --help shows it


@click.command()
@click.argument("data")
@option("-k N", type=int, help="How many features.  [default: up to 10]")
@option(
    "--criterion",
    type=click.Choice(["mid", "miq", "fcd", "fcq", "maxrel", "maxdep"], case_sensitive=False),
    help="Relevance less (d) or over (q) redundancy, by mutual information (mi) or by F statistic "
    "and correlation (fc); relevance alone; or the joint information of the set.  "
    "[default: mid for classes, and else fcq]",
)
@option(
    "--discretisation",
    type=click.Choice(["sigma", "binary", "quantile"]),
    help="How features are binned for mutual information.  [default: sigma]",
)
@option("--sigmas", type=float, help="sigma cuts at mean ± this × σ.  [default: 1]")
@option("--bins", type=int, help="How many bins quantile makes.  [default: 5]")
@options.json_option  # --json, which arrives as `as_json`
@data_options
def select(data: str, as_json: bool, **settings: Any) -> None:
    """Rank features by minimum redundancy and maximum relevance.

    DATA holds bags, or single rows (--bag none). The ranking uses every label in it, so to measure
    the accuracy of the selected features, use `select:` in an experiment instead.
    """
    from miltool.reporting.descriptions import selection_text

    ranking = miltool.select(data, **settings)
    report = ranking.attrs | {"features": ranking.to_dict("records")}
    click.echo(json.dumps(report, indent=2) if as_json else selection_text(ranking))
