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
@option("-k N", type=int, help="How many features to select.  [default: up to 10]")
@option(
    "--criterion",
    type=click.Choice(["mid", "miq", "fcd", "fcq", "maxrel", "maxdep"], case_sensitive=False),
    help="mid subtracts redundancy from relevance, and miq divides relevance by redundancy. Both "
    "use mutual information. fcd and fcq do the same with the F statistic and correlation. "
    "maxrel uses relevance alone, and maxdep the joint information of the selected features.  "
    "[default: mid for classes, otherwise fcq]",
)
@option(
    "--discretisation",
    type=click.Choice(["sigma", "binary", "quantile"]),
    help="How features are binned for mutual information.  [default: sigma]",
)
@option(
    "--sigmas",
    type=float,
    help="For the discretisation sigma, the cuts' distance from the mean in standard deviations.  "
    "[default: 1]",
)
@option(
    "--bins", type=int, help="For the discretisation quantile, the number of bins.  [default: 5]"
)
@options.json_option  # --json, which arrives as `as_json`
@data_options
def select(data: str, as_json: bool, **settings: Any) -> None:
    """Rank features by minimum redundancy and maximum relevance.

    DATA holds bags, or single rows (--bag none). The ranking uses every label in it, so to measure
    the accuracy of the selected features, use `miltool compare --select` instead.
    """
    from miltool.reporting.descriptions import selection_text

    ranking = miltool.select(data, **settings)
    report = ranking.attrs | {"features": ranking.to_dict("records")}
    click.echo(json.dumps(report, indent=2) if as_json else selection_text(ranking))
