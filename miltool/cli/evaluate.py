import json
import math
from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.plugin_option import plugin_option
from miltool.core.errors import blaming


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for other programs.")
@plugin_option
@data_options
def evaluate(model: Path, data: str, as_json: bool, reading: dict[str, Any]) -> None:
    """Score a saved model on held-out bags, with 95% intervals.

    The intervals come from resampling the bags, or whole groups if there are any. The columns are
    those of training, unless options name others.
    """
    from miltool.core.metrics import METRICS, metrics_of
    from miltool.core.scores import winners
    from miltool.models.applying import model_answers, with_known_labels
    from miltool.models.intervals import bootstrap_intervals, confusion_matrix
    from miltool.models.new_data import model_and_data
    from miltool.reporting.blocks import Grid
    from miltool.reporting.formats import as_text
    from miltool.reporting.tables import figure
    from miltool.reporting.uncertainty import confusion_grid

    query = with_known_labels(model_and_data(model, data, reading, scoring=True))
    with blaming(f"{model} failed on {data}"):
        answers: dict[str, Any] = model_answers(query)
    dataset, bags = query.data, query.data.bags
    offered = dict.fromkeys([*metrics_of(dataset.task), "instance_auc"])  # of either task
    names = [name for name in offered if METRICS[name].reads in answers]
    intervals = bootstrap_intervals(
        names,
        dataset.y,
        groups=bags.groups,
        instance_truth=dataset.instance_truth if "instance_scores" in answers else None,
        sizes=bags.sizes,
        **answers,
    )
    facts: dict[str, Any] = {"task": dataset.task, "bags": len(bags)}
    title = f"{len(bags)} bags"
    if bags.groups is not None:
        facts["groups"] = len(set(bags.groups))
        title += f" in {facts['groups']} groups"
    if len(classes := dataset.classes) == 2:
        facts["positive"] = classes[1]
        title += f", with '{classes[1]}' as the positive class"
    facts["metrics"] = {
        name: {key: None if math.isnan(one) else one for key, one in interval._asdict().items()}
        for name, interval in intervals.items()
    }
    rows = [
        [name, *(figure(one, METRICS[name].decimals_for(interval.value)) for one in interval)]
        for name, interval in intervals.items()
    ]
    grids = [
        Grid(f"Metrics and 95% intervals on {title}", ["metric", "value", "low", "high"], rows)
    ]
    if classes:
        true, said = ([classes[c] for c in one] for one in (dataset.y, winners(answers["scores"])))
        counts = confusion_matrix(true, said, classes)
        facts["confusion"] = counts.to_dict("index")
        grids.append(confusion_grid(counts, "Confusion matrix"))
    click.echo(json.dumps(facts, indent=1) if as_json else as_text(grids).rstrip("\n"))
