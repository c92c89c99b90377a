"""`miltool methods NAME` shows what a method learns with."""

import inspect

import pytest

from miltool.specs.registry import METHODS


def test_the_default_learner_is_shown_for_each_task(cli):
    lines = cli("methods", "mind").stdout.splitlines()
    classes, target, survival = (line for line in lines if line.startswith("The default learner"))
    assert "LogisticRegression" in classes
    assert "C=100" in classes or "alpha=0.01" in classes  # as scikit-learn 1.10 spells it
    assert "RidgeCV" in target
    assert "standardise=False" in survival


@pytest.mark.parametrize("name", METHODS)
def test_every_learner_that_is_left_open_is_shown(cli, name):
    shown = cli("methods", name).stdout
    signatures = [inspect.signature(METHODS[name].load(task)) for task in METHODS[name].classes]
    parameters = [parameter for signature in signatures for parameter in signature.parameters]
    n_learners = parameters.count("estimator") + parameters.count("final_estimator")
    assert shown.count("\nThe default learner: ") == n_learners
    assert shown.count("\nThe default members: ") == parameters.count("estimators")
