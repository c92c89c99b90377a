import numpy as np

from miltool.core.metrics import Predictions
from miltool.core.tasks import CLASSIFICATION
from miltool.models.subgroups import score_subgroups

Y = np.array([0] * 60 + [0, 1] * 60)
LEVELS = {("site", "controls"): np.arange(180) < 60}


def test_a_site_of_one_class_is_set_against_that_class_elsewhere():
    scores = np.where((Y == 1) | (np.arange(180) % 3 > 0), 1.0, -1.0)  # specificity 33 at both
    names = ["balanced_accuracy", "specificity"]
    figures, shortfalls = score_subgroups(CLASSIFICATION, names, LEVELS, Predictions(Y, scores))
    assert np.isnan(figures[0].value)
    assert (round(figures[1].value), shortfalls) == (33, [])
    scores[60:] = Y[60:] - 0.5
    (found,) = score_subgroups(CLASSIFICATION, [], LEVELS, Predictions(Y, scores))[1]
    assert str(found) == "accuracy 33.3 against 100.0"
