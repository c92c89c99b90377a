"""Our learners and methods beside WEKA 3.6.14's, on the same training sets, weighted and not."""

import itertools
import json

import numpy as np
import pytest

from miltool import SVM
from tests.oracle import needs_weka, weka_proba
from tests.weka_cases import COMMANDS, RUNS, our_proba, recording, wekas_proba


def assert_agree(ours, wekas, command):
    assert np.mean((ours > 0.5) == (wekas > 0.5)) >= 0.99, command
    assert np.mean(np.abs(ours - wekas) < 1e-3) >= 0.95, command


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", RUNS)
def test_against_recorded_answers(name, command):
    recorded = np.array(json.loads(recording(name).read_text())[command])
    assert_agree(our_proba(command, name), recorded, command)


@needs_weka
def test_against_the_jar():
    for command, answers in wekas_proba("musk1").items():
        assert_agree(our_proba(command, "musk1"), answers, command)


def overlapping_classes(seed, weighted):
    rng = np.random.default_rng(seed)
    y = (rng.random(200) < 0.4).astype(int)
    X = rng.normal(size=(200, 4)) + np.outer(y, [1.5, 1, 0, 0])
    return X[:120], y[:120], rng.integers(1, 4, 120) if weighted else np.ones(120), X[120:]


@needs_weka
def test_the_svms_logistic_model_gives_wekas_probabilities():
    """WEKA's solver has converged where it gives one answer for both orders of the rows."""
    kernels = {"linear": "PolyKernel", "puk": "Puk", "rbf": "RBFKernel"}
    trials = list(itertools.product(kernels, [False, True], range(3)))
    jobs = []
    for kernel, weighted, seed in trials:
        command = "functions.SMO -M -C 8 -L 1e-5 -K weka.classifiers.functions.supportVector."
        *training, test = overlapping_classes(seed, weighted)
        for step in (1, -1):
            jobs.append((command + kernels[kernel], *(part[::step] for part in training), test))
    answers, compared = weka_proba(jobs), set()
    for trial, wekas, reversed_ in zip(trials, answers[::2], answers[1::2], strict=True):
        kernel, weighted, seed = trial
        if np.allclose(wekas, reversed_, atol=1e-3):
            *training, test = overlapping_classes(seed, weighted)
            model = SVM(kernel, C=8, logistic_model=True).fit(*training)
            np.testing.assert_allclose(model.predict_proba(test), wekas, atol=0.004)
            np.testing.assert_array_equal(model.predict(test), wekas.argmax(axis=1))
            compared.add((kernel, weighted))
    assert len(compared) == 6
