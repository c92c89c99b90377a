import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn import metrics

from miltool.core.metrics import METRICS, Predictions, compute_metrics
from miltool.core.tasks import CLASSIFICATION, REGRESSION


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_those_of_classes_equal_scikit_learns(n_classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=40)
    scores = (rng.normal(size=(40, n_classes)) + np.eye(n_classes)[y]).round()  # with ties
    scores -= scores.mean(axis=1, keepdims=True)  # so that equal probabilities have equal scores
    proba = ranked = softmax(scores, axis=1)
    if n_classes == 2:
        scores = ranked = scores[:, 1] - scores[:, 0]
        predicted, truth, average = scores > 0, y, "binary"
    else:
        predicted, truth, average = scores.argmax(axis=1), np.eye(n_classes)[y], "macro"
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "auc": metrics.roc_auc_score(truth, ranked),
        "f1": metrics.f1_score(y, predicted, average=average),
        "mcc": metrics.matthews_corrcoef(y, predicted),
        "average_precision": metrics.average_precision_score(truth, ranked),
        "brier": metrics.brier_score_loss(y, proba),
        "sensitivity": metrics.recall_score(y, predicted, average=average),
        "specificity": np.mean(
            [
                metrics.recall_score(y != code, predicted != code)
                for code in (range(n_classes) if n_classes > 2 else [1])
            ]
        ),
        "precision": metrics.precision_score(y, predicted, average=average),
    }
    assert compute_metrics(expected, Predictions(y, scores, proba)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_those_of_targets_equal_scikit_learns_and_scipys(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=30).round(1)
    predicted = (y + rng.normal(size=30)).round()
    assert compute_metrics(REGRESSION.metrics, Predictions(y, predicted)) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
            "spearman": spearmanr(y, predicted).statistic,
        }
    )


def test_instances_of_unknown_truth_do_not_count():
    truth, scores = np.array([1, 0, np.nan, 1, 0]), np.array([3, 2, 9, 1, 0])
    assert METRICS["instance_auc"].function(truth, scores) == 3 / 4


def test_macro_f1_counts_a_class_that_is_only_predicted():
    y, predicted = np.array([0, 0, 1, 1]), np.array([0, 2, 1, 1])
    expected = metrics.f1_score(y, predicted, average="macro")
    assert compute_metrics(["f1"], Predictions(y, np.eye(3)[predicted]))["f1"] == pytest.approx(
        expected
    )


def test_a_constant_added_to_a_bags_scores_moves_no_metric_of_three_classes():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    scores = rng.normal(size=(60, 3)) + 2 * np.eye(3)[y]
    proba, shifted = softmax(scores, axis=1), scores + rng.normal(0, 9, (60, 1))
    found = compute_metrics(CLASSIFICATION.metrics, Predictions(y, shifted, proba))
    assert found == compute_metrics(CLASSIFICATION.metrics, Predictions(y, scores, proba))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, proba, multi_class="ovr"))


def test_scores_order_the_bags_whose_probabilities_are_rounded_to_one():
    y, scores = np.array([0, 1, 1, 2]), np.array([[9, 0, 0], [0, 9, 0], [8, 1, 0], [0, 0, 9]]) * 1e3
    found = compute_metrics(
        ["auc", "average_precision"], Predictions(y, scores, softmax(scores, axis=1))
    )
    assert found == {"auc": 1, "average_precision": 1}
