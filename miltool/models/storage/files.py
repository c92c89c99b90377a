"""Save and load models. A model file is a zip archive of JSON and arrays, and holds no code.

The JSON *document* has the file's format, the versions of the libraries that wrote it, a table of
objects, and the *contents*: the estimator, with whatever the caller knows of its training.

The contents also have the model's *probe scores*, its outputs for a few synthetic bags, under the
key "trial". They show whether a copy behaves as the original does, both before the file is written
and when it is loaded with another scikit-learn or with a user's own classes.

`MINB`, in the examples, is multiple-instance naive Bayes.

A `Packer` turns the contents into JSON and *pools*, flat arrays of which each stored array is a
slice. An `Unpacker` reverses that. It notes the `user_classes` that it meets, and the
`unportable_classes`, which are fitted classes of another version of scikit-learn. The *training
record* holds fingerprints of the training bags. A `Destination` is a file to write, whose
constructor raises if the path may not be written; `is_ours` recognises an existing file that may be
replaced. `core_versions` covers Python and the required libraries, and `optional_versions` any
others that a model runs on.
"""

import json
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from miltool.core import errors
from miltool.core.bags import Bags, Floats
from miltool.core.contract.estimator import optional_versions
from miltool.core.contract.predictor import BagPredictor
from miltool.core.destinations import Destination
from miltool.core.errors import DataError, MiltoolError, flag, quoted_list, warn
from miltool.core.identity import describe_estimator
from miltool.core.resources import check_path_encodable, core_versions
from miltool.models.storage.allowlist import DisallowedTypeError, is_user_defined
from miltool.models.storage.archives import Pools, archive_bytes, check_unzipped_size, read_pools
from miltool.models.storage.format_detection import DOCUMENT_NAME, is_model_file
from miltool.models.storage.migrations.contents import upgrade_contents
from miltool.models.storage.migrations.format1 import Format1Converter
from miltool.models.storage.migrations.objects import FORMAT  # the current format's number
from miltool.models.storage.packing import Packer
from miltool.models.storage.records import is_record_file, record_bytes, record_path
from miltool.models.storage.unpacking import Unpacker


def save_model(model: BagPredictor, path: str | Path, *, force: bool = False) -> None:
    """Save a fitted bag method to a file that holds no code.

    `load_model`, `Model.load` and the commands can open the file. A model that could not be loaded
    again is refused, with the reason.

    Parameters
    ----------
    model : fitted bag method
        A classifier, regressor or survival estimator of bags.
    path : str or Path
        The file to write. An existing model file is replaced.
    force : bool, default=False
        Whether to replace a file that is not a model.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.0], [0.1]], [[0.2], [0.0]], [[0.1], [5.0]], [[4.8], [0.2]]]
    >>> model = miltool.MINB().fit(bags, [0, 0, 1, 1])
    >>> miltool.save_model(model, "example.model")
    >>> miltool.load_model("example.model")
    MINB()
    """
    write_model_file(model, Path(path), describe_estimator(model), force=force)


def load_model(path: str | Path) -> Any:
    """Load a fitted bag method from a model file, without running any code from it.

    The files of all earlier releases open too. A file that is damaged, or that holds a type which
    is not allowed, is refused. A class of your own must be defined or imported first.

    Parameters
    ----------
    path : str or Path
        A file that `save_model`, `Model.save` or `miltool fit` wrote.

    Returns
    -------
    estimator : fitted bag method
        The estimator alone. `Model.load` also restores how the training data was read.

    Examples
    --------
    >>> import miltool
    >>> bags = [[[0.0], [0.1]], [[0.2], [0.0]], [[0.1], [5.0]], [[4.8], [0.2]]]
    >>> miltool.save_model(miltool.MINB().fit(bags, [0, 0, 1, 1]), "example.model")
    >>> miltool.load_model("example.model").predict([[[0.1], [0.1]], [[0.0], [5.2]]])
    array([0, 1])
    """
    return read_model_file(Path(path))["model"]


def model_destinations(
    path: Path, inputs: Iterable[object], force: bool, with_record: bool = True
) -> list[Destination]:
    """Return the destinations of a model file and of its training record, or raise.

    Neither file may replace one of the `inputs`. Replacing a file of another kind needs `force`.
    """
    inputs = list(inputs)
    checked = [Destination(path, "model", inputs=inputs, force=force, is_ours=is_model_file)]
    if with_record:
        path, purpose = record_path(path), "record of training bags"
        checked += [Destination(path, purpose, inputs=inputs, force=force, is_ours=is_record_file)]
    return checked


def write_model_file(
    model: BagPredictor,
    path: Path,
    spec: Any,
    *,
    record: dict[str, Any] | None = None,
    inputs: Iterable[object] = (),
    force: bool = False,
    **training_info: Any,
) -> None:
    """Write a model with its `spec`, which is the method as a config would describe it.

    `training_info` goes into the file's contents. The `record` of the training bags goes into a
    file beside it; see `records`. `inputs` are paths that must not be overwritten.
    """
    check_storable(model)
    destinations = model_destinations(path, inputs, force, with_record=record is not None)
    try:
        json_text, pools = _pack_and_verify(model, {"spec": spec, **training_info})
    except DisallowedTypeError as error:
        raise DataError(
            f"the model {_describe(error)} A file can hold arrays, plain values, estimators, and "
            "objects of classes that are defined beside your own estimator; but no code."
        ) from None
    except Exception as error:
        problem = f"the model could not be loaded again if it were saved: {error}."
        raise DataError(problem) from error
    model_bytes = archive_bytes(DOCUMENT_NAME, json_text, pools, "the model")
    if record is not None:
        destinations[1].write(record_bytes(record, model_bytes))
    destinations[0].write(model_bytes)
    if record is None and is_record_file(record_path(path)):
        record_path(path).unlink()  # it belonged to the model that was replaced


def check_storable(model: Any) -> None:
    """Raise unless this is a fitted bag method."""
    if not isinstance(model, BagPredictor):
        hint = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
        hint = " Call its own save." if hasattr(model, "save") else hint
        raise MiltoolError(f"only bag methods can be saved, not {type(model).__name__}.{hint}")
    check_is_fitted(model)


def read_model_file(path: Path) -> dict[str, Any]:
    """Return a file's contents in today's format.

    They are the "model", its "spec", the "versions" that wrote it, "seen" (the part of the training
    record that is kept in the model file), and any other `training_info` of `write_model_file`. The
    entry "reading" has the options by which the training data was read. If those include
    `max_instances`, the model's `sampled_size` is set to say that larger bags were sampled down to
    this size.
    """
    check_path_encodable(path)  # in the locale's encoding of file names
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            check_unzipped_size(archive, str(path))  # refuses a zip bomb
            if DOCUMENT_NAME in archive.namelist():
                document, pools = json.loads(archive.read(DOCUMENT_NAME)), read_pools(archive)
            else:
                document, pools = Format1Converter(archive).convert()
        if document["format"] > FORMAT:
            raise DataError(f"{path} was written by a newer miltool; upgrade to use it.")
        contents = upgrade_contents(_unpack_and_verify(document, pools, path), document["format"])
        if max_instances := contents.get("reading", {}).get("max_instances"):
            contents["model"].sampled_size = max_instances  # even if no training bag was larger
        return {"seen": {}} | contents | {"versions": document["versions"]}
    except DisallowedTypeError as error:
        if not is_user_defined(str(error)):
            raise DataError(f"{path} {_describe(error)}") from None
        how = f"name its file with {flag('plugin')}" if errors.IN_SHELL.get() else "define it first"
        problem = f"{path} needs the class '{str(error).rpartition(':')[2]}', which is not loaded"
        raise DataError(f"{problem}. If that is your own class, {how}.") from None
    except Exception as error:  # damage can surface as almost any exception
        if isinstance(error, DataError) and str(error).startswith(str(path)):
            raise
        hint = f"make one with {errors.as_command('fit')}."
        raise DataError(f"{path} is damaged, or is not a miltool model; {hint}") from error


def _pack_and_verify(model: BagPredictor, training_info: dict[str, Any]) -> tuple[str, Pools]:
    """Return the document and the arrays, after checking that they can be unpacked."""
    packer, scores = Packer(), _probe_scores(model)
    is_repeatable = scores is not None and _scores_agree(scores, _probe_scores(model))
    contents = training_info | {"model": model, "trial": scores if is_repeatable else None}
    document = {
        "format": FORMAT,
        "versions": core_versions() | optional_versions(model),
        "contents": packer.pack(contents),
        "objects": packer.objects,
    }
    json_text, pools = json.dumps(document), packer.pools()
    copied_pools = {name: pool.copy() for name, pool in pools.items()}
    copy = Unpacker(packer.objects, copied_pools).unpack(document["contents"])
    if is_repeatable and not _scores_agree(scores, _probe_scores(copy["model"])):
        raise ValueError(
            "a copy scores differently, so some of its state is not in its attributes, or its "
            "class has been defined again since it was fitted"
        )
    return json_text, pools


def _unpack_and_verify(document: dict[str, Any], pools: Pools, path: Path) -> dict[str, Any]:
    """Return the contents, and probe the model if the code that it runs on may have changed.

    That is so if scikit-learn has another version, or the model holds a user's class. Changed probe
    scores are an error if scikit-learn may be the cause, and otherwise a warning.
    """
    running_version = core_versions()["scikit-learn"]
    stored_version = document["versions"].get("scikit-learn", running_version)
    same_sklearn = stored_version == running_version
    origin = f"{path} was fitted with scikit-learn {stored_version}"
    hint = f"Run `pip install scikit-learn=={stored_version}`, or fit the model again."
    incompatible = DataError(f"{origin}, and does not work with {running_version}. {hint}")
    unpacker = Unpacker(document["objects"], pools, same_sklearn, document["format"])
    try:
        contents = unpacker.unpack(document["contents"])
    except Exception as error:
        is_disallowed = isinstance(error, DisallowedTypeError)
        if same_sklearn or (is_disallowed and not str(error).startswith("sklearn.")):
            raise
        raise incompatible from error
    if not isinstance(contents["model"], BagPredictor):
        raise TypeError("it holds no bag method")
    check_is_fitted(contents["model"])
    if same_sklearn and not unpacker.user_classes:
        return contents
    scores = _probe_scores(contents["model"])
    if "trial" in contents:
        passes = contents["trial"] is None or _scores_agree(contents["trial"], scores)
    else:  # format 1 recorded no scores
        passes = scores is not None
    unportable = quoted_list(sorted(unpacker.unportable_classes))
    if not passes and not same_sklearn and (unportable or not unpacker.user_classes):
        raise incompatible
    if not passes:
        names = quoted_list(sorted(unpacker.user_classes))
        warn(f"{path} scores differently than when it was saved; the code of {names} has changed.")
    elif unportable:
        risk = f"{running_version} does not promise to read its {unportable} rightly"
        warn(f"{origin}, and {risk}. {hint}")
    return contents


def _probe_scores(model: BagPredictor) -> Floats | None:
    """Return the scores and probabilities of four bags near the training mean; None on failure.

    The bags' noise is a sine with arbitrary constants, since a random generator's draws may change
    with NumPy. `cleaner_.means` has each feature's training mean, and `known_covariates_` describes
    the covariates of training. `combined_scores` and `combined_proba` take bags that need no
    cleaning, and combine any one-vs-rest models.
    """
    means = model.cleaner_.means
    noise = np.sin(np.arange(12.0 * len(means)).reshape(12, -1) % 1009 * 37.7)
    bags = Bags(means + noise * (1 + np.abs(means)) / 2, [2, 3, 3, 4])
    if names := model.known_covariates_.names:
        bags.covariates = pd.DataFrame(np.nan, range(len(bags)), names)
    scorers = [model.combined_scores, getattr(model, "combined_proba", model.combined_scores)]
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.column_stack([scorer(bags) for scorer in scorers])
    except Exception:
        return None


def _scores_agree(expected: Any, scores: Any) -> bool:
    """Compare to a tolerance that float32 arithmetic on another machine meets."""
    same_shape = np.shape(scores) == expected.shape
    return same_shape and np.allclose(scores, expected, rtol=1e-4, atol=1e-5, equal_nan=True)


def _describe(error: DisallowedTypeError) -> str:
    return f"holds a type that model files do not allow: '{str(error).replace(':', '.')}'."
