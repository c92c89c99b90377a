"""Tells where a model does worse on held-out bags than no model, or than it promised."""

from collections.abc import Mapping

import numpy as np
from scipy.special import bdtr

from miltool.core.metrics import METRICS, Evidence, shown
from miltool.datasets.dataset import Dataset

_UNLIKELY = 0.01
_LEAST_GAP = 0.05  # between the level and a coverage that is worth a remark


def against_no_model(
    data: Dataset, evidence: Evidence, blind_answer: Mapping[str, float]
) -> dict[str, tuple[float, float]]:
    """By metric, the model's figure and that of no model, where the latter is better.

    Without training's `blind_answer`, only the metrics of order are known for no model.
    """
    task, names = data._task, list(data._task.held_against_blind)
    if blind_answer:
        scores, proba = task.blind_answers(blind_answer, data.classes, len(data.ids))
    else:
        scores, proba = np.zeros_like(evidence.scores), None
        names = [name for name in names if name in ("auc", "c_index")]
    blind = evidence._replace(scores=scores, proba=proba)
    figures = zip(names, shown(names, evidence), shown(names, blind), strict=True)
    return {
        name: (ours, theirs)
        for name, ours, theirs in figures
        if (ours > theirs if METRICS[name].lower_is_better else ours < theirs)
    }


def covers_too_little(coverage: float, level: float, n_units: int) -> bool:
    """Whether a coverage, in per cent, falls further below the level than luck would take it."""
    is_unlikely = bdtr(round(coverage / 100 * n_units), n_units, level) < _UNLIKELY
    return bool(is_unlikely and coverage / 100 < level - _LEAST_GAP)
