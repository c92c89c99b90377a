"""What a run's predictions tell that its scores do not."""

import numpy as np
import pandas as pd

from miltool.experiments.results import DatasetRecord, RunResults
from miltool.models.intervals import confusion_matrix

_BINS = 10


def confusions(results: RunResults) -> dict[tuple[str, str], pd.DataFrame]:
    """The confusion matrix of each method on each test file."""
    classes = {data.name: data.classes for data in results.run.datasets if data.held_out}
    if not any(classes.values()) or results.predictions is None:
        return {}
    return {
        (method, name): confusion_matrix(bags["label"], bags["prediction"], classes[name])
        for (method, name), bags in results.predictions.groupby(["method", "dataset"], sort=False)
        if name in classes
    }


def reliability(bags: pd.DataFrame, data: DatasetRecord) -> pd.DataFrame:
    """The mean probability `said`, the share that came `true`, and the `bags` of each tenth.

    It is that of the positive class or, with more than two, of the predicted one.
    """
    meant = data.positive if len(data.classes) == 2 else bags["prediction"]
    pairs = pd.DataFrame({"said": bags["probability"], "true": bags["label"] == meant}).dropna()
    by_bin = pairs.groupby(np.ceil(pairs["said"] * _BINS).clip(lower=1))
    return by_bin.mean().assign(bags=by_bin.size())
