"""`miltool.fit`, which reads a data set, trains a method on it, and returns a `Model`.

A *spec* is a method as YAML writes it: a name, or a mapping with a `type` and parameters.
`build_for_task` makes the estimator of a spec, and raises if it is for another task than the data.
The argument "method", there and in `spec_record`, is what error messages call the spec. `is_source`
is true of data that has yet to be read: a name, a path or a data frame. `implied_task` is the task
of a spec that is an estimator, and None for a name. `flag` spells an option as the user writes it.

A `Model` is the fitted estimator with its metadata, whose keys model files store:

- "spec": the spec, in a form that JSON can hold.
- "reading": the reading options that also apply to new data. The `Schema`, a description of the
  training data, picks those out.
- "seen": the record by which the model recognises its training bags and the held-out ones.
- "summary", "left_out": which columns served which purpose, and why others were not used.
- "usual": the best constant prediction, which is a baseline for the model.
- "uncertainty": the out-of-fold errors from which conformal intervals or sets are made.
- "score_ranges": the ranges of the training scores, which fix the colours of heat maps.
- "training": the counts and the checksum of the training data, and what was held out.
- "covariates_alone": the model of the covariates alone, against which `evaluate` tests the method.
- "holds_data": whether the estimator contains training instances.
"""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from sklearn.base import clone

from miltool.api.models import Model, assemble_model, source_name
from miltool.core.contract.estimator import inner_estimator_scope
from miltool.core.errors import MiltoolError, flag, prefix_errors
from miltool.core.group_leaks import forget_training_bags
from miltool.core.param_grids import to_yaml_value
from miltool.datasets.dataset import Dataset
from miltool.datasets.ignored_options import warn_of_unused_unrelated
from miltool.datasets.loading import as_dataset, is_source
from miltool.datasets.options import parse_options
from miltool.datasets.reading_options import ReadingOptions, with_reading_options
from miltool.datasets.sources import input_paths
from miltool.datasets.summary import reading_summary
from miltool.datasets.xy_pairs import is_xy_pair
from miltool.models import holdout
from miltool.models.baselines import constant_prediction
from miltool.models.outputs import prepare_survival
from miltool.models.provenance import describe_training
from miltool.models.schema import Schema
from miltool.models.score_ranges import measure_score_ranges
from miltool.models.storage import files
from miltool.models.storage.training_data import holds_training_data
from miltool.models.uncertainty import Uncertainty
from miltool.specs.building import (
    build_for_task,
    implied_task,
    warn_if_instance_learner,
    with_objective,
)
from miltool.specs.mappings import spec_record
from miltool.specs.registry import WRAPPERS
from miltool.specs.yaml_reading import read_spec


@with_reading_options  # spells out `**options` in the signature and the docstring
def fit(
    data: Any, method: Any = "auto", *, uncertainty: bool = False, **options: Unpack[ReadingOptions]
) -> Model:
    """Train a method on all the labelled bags of a data set, as `miltool fit` does.

    Parameters
    ----------
    data : str, Path, Dataset, DataFrame or tuple of (bags, labels)
        The data, as a name that `miltool datasets` lists, a path, or an object in memory.
    method : str, dict, estimator or subclass of torch.nn.Module, default="auto"
        The method to train. It is a name such as "minb", a dict of settings such as
        {"type": "minb", "bins": 5}, or anything else that `make_method` accepts. If you pass an
        estimator, a clone is trained and your object is not changed.
    uncertainty : bool, default=False
        If True, `Model.predict` will also give prediction intervals (for regression) or sets of
        possible classes (for classification). This takes ten additional fits. It is not available
        for survival.
    **options
        The options for reading the data, as in `miltool.load_dataset`. The model remembers them and
        applies them to new data. The bags that `holdout` selects are not trained on, so that you
        can test on them with `Model.evaluate`.

    Returns
    -------
    model : Model
        The fitted method, together with the information that it needs to read new data.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.1], [0.2]], [[0.3], [0.0]], [[5.1], [4.9]], [[5.3], [4.8]]]
    >>> model = miltool.fit((bags, ["no", "no", "yes", "yes"]), "minb")
    >>> model.predict([[[5.0], [5.2]], [[0.2]]])["prediction"].tolist()
    ['yes', 'no']
    """
    spec, reading = read_spec(method), dict(options)
    # Reading a file may take long, so the method is checked first; the options tell the task.
    in_memory = None if is_source(data) else as_dataset(data, reading, implied_task([spec]))
    task = in_memory.task_type if in_memory else parse_options(reading).roles.task
    if uncertainty and not task.supports_conformal:
        raise MiltoolError(
            f"{flag('uncertainty', True)} gives intervals that hold the truth, but "
            f"{task.prediction_noun} is never observed. Leave the option out."
        )
    estimator = clone(build_for_task(spec, "method", task))
    dataset = in_memory or as_dataset(data, reading)
    train = dataset.labelled()  # which also leaves out the bags that are held out
    warn_of_unused_unrelated(reading, dataset)  # the option `unrelated` needs a test set
    schema, recorded_spec = Schema.from_dataset(train), spec_record(spec, "method")
    warn_if_instance_learner(recorded_spec, train.bags)  # if the method is one of single rows
    y, fit_params = train.labels, {}
    if is_xy_pair(data):
        y = data[1]
        if "positive" in reading:  # only then, as a user's `fit` may not take it
            fit_params["positive"] = reading["positive"]
    with prefix_errors(f"{to_yaml_value(method)} failed on {source_name(data, train)}"):
        conformal_errors = vars(Uncertainty.fit(estimator, train)) if uncertainty else None
        estimator.fit(train.bags, y, **fit_params)
    forget_training_bags(estimator)  # drops its own leak check; a Model uses "seen" instead
    baseline = constant_prediction(train.task_type, train.y)  # a class's code, or the mean target
    metadata = {
        "spec": recorded_spec,
        "reading": schema.reading_options,
        "seen": schema.record | holdout.record_entry(dataset),
        "summary": reading_summary(dataset),
        "left_out": dataset.left_out,
        "usual": train.class_names[int(baseline)] if train.classes else baseline,
        "uncertainty": conformal_errors,
        "score_ranges": measure_score_ranges(estimator, train),
        "training": describe_training(dataset, train),
    }
    with warnings.catch_warnings(action="ignore"):  # of cleaning, which the fit has given already
        metadata["covariates_alone"] = _fit_covariates_alone(estimator, train)
        metadata["holds_data"] = holds_training_data(estimator, train.bags)
    return assemble_model(estimator, metadata, input_paths(data, reading))


def _fit_covariates_alone(estimator: Any, train: Dataset) -> Any:
    """Return the model of the covariates alone as a run would fit it, if there are covariates.

    Its threshold is set for the same metric as that of the `estimator`.
    """
    if train.bags.covariates is None:
        return None
    baseline = WRAPPERS["covariates"].load(train.task_type.name)()
    baseline = with_objective(baseline, estimator.threshold_objective() or "accuracy")
    with inner_estimator_scope():  # the model itself knows what is unfamiliar, and its own bags
        baseline.fit(train.bags, train.labels)
    prepare_survival(baseline, train.bags, train.y, with_curves=True)
    return baseline


def check_destination(
    path: Path, data: Any, options: dict[str, Any], plugins: Iterable[str], force: bool
) -> None:
    """Raise before a fit on this data if `Model.save` would refuse to write to `path` after it.

    `plugins` are the files of the user's code. Neither those nor the data's files may be replaced,
    and a file of another kind only with `force`.
    """
    files.model_destinations(path, [*input_paths(data, options), *plugins], force)
