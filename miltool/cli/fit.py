from pathlib import Path
from typing import Any

import click

from miltool.cli.data_options import data_options
from miltool.cli.plugin_option import plugin_option


@click.command()
@click.argument("data")
@click.option(
    "--method", "spec", default="auto", show_default=True, metavar="SPEC", help="The method."
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="MODEL",
    help="The model file to write.",
)
@plugin_option
@data_options
def fit(data: str, spec: str, output: Path, reading: dict[str, Any]) -> None:
    """Train a method on all of DATA, and save the model."""
    from miltool.core.errors import MiltoolError, blaming
    from miltool.core.resources import check_writable
    from miltool.datasets.loading import load_dataset
    from miltool.models.new_data import fingerprints
    from miltool.models.storage.files import is_model_file, write_model_file
    from miltool.specs.building import as_mapping, make_method, warn_of_plain_learner
    from miltool.specs.yaml_reading import read_spec

    check_writable(output)
    if output.exists() and output.stat().st_size and not is_model_file(output):
        raise MiltoolError(f"{output} exists and is not a model; choose another name with -o.")
    is_regression = "target" in reading and "threshold" not in reading
    model = make_method(spec, "regression" if is_regression else "classification")
    long_form = as_mapping(read_spec(spec), "method")
    dataset = load_dataset(data, **reading).labelled()
    warn_of_plain_learner(long_form, dataset.bags)
    with blaming(f"{spec} failed on {data}"):
        model.fit(dataset.bags, dataset.labels)
    seen = fingerprints(dataset.bags)
    write_model_file(model, output, long_form, reading=reading | dataset.roles, seen=seen)
    facts = [f"Trained on {len(dataset.bags)} bags with {dataset.bags.n_features} features."]
    if len(dataset.classes) == 2:
        facts.append(f"The positive class is '{dataset.classes[1]}'.")
    click.echo(" ".join([*facts, *model._remarks(), f"Saved {output}."]))
