"""miltool select"""

import json
from typing import TYPE_CHECKING, Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.given_options import warn_if_given

if TYPE_CHECKING:
    from miltool.selection.attributes import RankedFeature


@click.command()
@click.argument("data")
@click.option("-k", type=int, metavar="N", help="How many features.  [default: up to 10]")
@click.option(
    "--criterion",
    type=click.Choice(["mid", "miq", "fcd", "fcq", "maxrel", "maxdep"], case_sensitive=False),
    help="Relevance less (d) or over (q) redundancy, by mutual information (mi) or by F statistic "
    "and correlation (fc); relevance alone; or the joint information of the set.  "
    "[default: mid, or fcq for a numeric target]",
)
@click.option(
    "--discretisation",
    type=click.Choice(["sigma", "binary", "quantile"]),
    help="How mutual information cuts a measurement.  [default: sigma]",
)
@click.option(
    "--sigmas",
    type=float,
    help="sigma cuts at mean ± this × σ. Without --target, --threshold says the same.  "
    "[default: 1]",
)
@click.option("--bins", type=int, help="How many bins quantile makes.  [default: 5]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@data_options
def select(data: str, as_json: bool, reading: dict[str, Any], **settings: Any) -> None:
    """Rank features by minimum redundancy and maximum relevance.

    DATA holds bags, or is a plain table (--bag none). The ranking uses every label in it, so to
    measure the accuracy of the selected features, use `select:` in an experiment instead.
    """
    from miltool.core.errors import ConfigError
    from miltool.datasets.loading import load_dataset
    from miltool.selection.attributes import rank_attributes
    from miltool.selection.mrmr import CORRELATION_CRITERIA, MRMR

    settings["threshold"] = settings.pop("sigmas")
    if "threshold" in reading and "target" not in reading:
        if settings["threshold"] is not None:
            raise ConfigError("without --target, --threshold means --sigmas; give one of them.")
        settings["threshold"] = reading.pop("threshold")
    given = {name: value for name, value in settings.items() if value is not None}
    if "bins" in given and given.get("discretisation") != "quantile":
        raise ConfigError("--bins needs --discretisation quantile.")
    dataset = load_dataset(data, **reading).labelled()
    dataset.bags.refuse_if_large("ranking takes all instances at once")
    given.setdefault("criterion", "fcq" if dataset.task == "regression" else "mid")
    selector = MRMR(k=min(10, dataset.bags.n_features)).set_params(**given)
    sigmas = ["sigmas"] if "target" in reading else ["sigmas", "threshold"]
    if selector.criterion in CORRELATION_CRITERIA:
        warn_if_given(["discretisation", "bins", *sigmas], f"{selector.criterion} cuts no feature")
    elif selector.discretisation != "sigma":
        warn_if_given(sigmas, "it is for --discretisation sigma")
    ranked = rank_attributes(selector, dataset.bags.loaded(), dataset.y)
    click.echo(_json(dataset.name, selector.criterion, ranked) if as_json else _table(ranked))


def _json(name: str, criterion: str, ranked: list["RankedFeature"]) -> str:
    keys = ("name", "index", "relevance", "redundancy", "score")
    features = [dict(zip(keys, feature, strict=True)) for feature in ranked]
    return json.dumps({"dataset": name, "criterion": criterion, "features": features}, indent=2)


def _table(ranked: list["RankedFeature"]) -> str:
    from miltool.reporting.formats import one_line

    rows = [["rank", "feature", "index", "relevance", "redundancy", "score"]]
    for rank, (name, column, *figures) in enumerate(ranked, start=1):
        rows.append([str(rank), one_line(name), str(column), *(f"{x:.4f}" for x in figures)])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("><>>>>", widths, strict=True))
    return "\n".join(layout.format(*row) for row in rows)
