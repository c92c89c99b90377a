"""Upgrade what a model file of an earlier format holds beside its estimator.

The *contents* of a file are a dict: the estimator under "model", and what `Model.save` knows of
the training data. Its entry "seen" is the *training record*, the hashes by which
`miltool.models.overlap` recognises training bags in a test set.

The entry "uncertainty" has the out-of-fold "errors" from which conformal intervals are made, and
their number of "units", which are the independent bags or groups. Today both are lists, with an
item for each of "classes" or, if that is empty, one item for all bags; "all_units" is the total.

The first release wrote format 1, and the second and third format 2.
"""

from typing import Any

import numpy as np

from miltool.core.bags import Floats
from miltool.core.familiarity import Familiarity
from miltool.core.labels import parse_labels


def upgrade_contents(contents: dict[str, Any], file_format: int) -> dict[str, Any]:
    """Return the contents in today's form. Their estimator may be changed in place.

    The first release read every label as text. Later releases kept some integer and boolean labels
    as text in the estimator, and stored the typed values under "labels". In both cases
    `parse_labels` gives the estimator's `classes_` their types back.
    """
    if file_format >= 3:
        return contents
    model, contents = contents["model"], dict(contents)
    if (contents.pop("labels", None) or file_format == 1) and hasattr(model, "classes_"):
        labels = np.array(parse_labels(map(str, model.classes_)))
        if labels.dtype.kind in "ib":
            model.classes_ = labels
    if "bags" in contents.get("seen", {}):
        contents["seen"] = _upgrade_record(contents["seen"])
    uncertainty = contents.get("uncertainty") or {}
    if "familiarity" in uncertainty:  # the third release, which pooled the errors of all classes
        model.familiarity_ = _upgrade_familiarity(uncertainty["familiarity"], model)
        pooled = {name: [uncertainty[name]] for name in ("errors", "units")}
        contents["uncertainty"] = pooled | {"classes": (), "all_units": uncertainty["units"]}
    return contents


def first_rows_as_bytes(bag: Floats) -> bytes:
    """Return what the second and third releases hashed of a bag: its first rows, and its size.

    The rows are in float32. The result is empty if that rounding merges half their distinct values.
    """
    rows = bag[:100].astype(np.float32)
    if 2 * len(np.unique(rows)) <= len(np.unique(bag[:100])):
        return b""
    return rows.tobytes() + b"%d" % len(bag)


def _upgrade_familiarity(stored: dict[str, Any], model: Any) -> Familiarity:
    """Rebuild the third release's detector of unfamiliar bags.

    `centre` and `scale` standardise a bag's summary, and `low` and `high` are each feature's range.
    Its *landmarks*, the points that new bags are compared with, were training bags, stored under
    "known". `limits` has a threshold for each novelty score. That release lacked today's last
    score, which counts the features that are missing in a bag although training had them. An
    infinite limit switches that score off, as does a `blank` of 1, the share of training bags that
    lacked a feature. `model.cleaner_.features` describes the training features.
    """
    features = enumerate(model.cleaner_.features or ())
    counts = {column: len(feature.categories or ()) for column, feature in features}
    return Familiarity(
        **{name: stored[name] for name in ("centre", "scale", "low", "high")},
        landmarks=stored["known"],
        limits=np.append(stored["limits"], np.inf),
        blank=np.ones(model.n_features_in_),
        categories={column: np.arange(n, dtype=float) for column, n in counts.items() if n},
    )


def _upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert the training record of the second and third releases.

    That record has a hash of `first_rows_as_bytes` for each of the "bags" and, where a bag was
    joined from several data files such as a patient's slides, for each of those "files". A hash
    that several training bags share is dropped, since a test bag with it need not be a copy.
    """
    unique_hashes = []
    for key in ("bags", "files"):
        if key in record:
            hashes, counts = np.unique(record[key], return_counts=True)
            unique_hashes.append(hashes[counts == 1])
    first_rows = np.concatenate(unique_hashes)
    return {"n_bags": len(record["bags"]), "first_rows": first_rows, "groups": record["groups"]}
