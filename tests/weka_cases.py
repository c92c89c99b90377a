"""The training sets on which we are compared with WEKA.

`python -m tests.weka_cases` runs WEKA and records its answers, for machines without Java.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

import miltool
from miltool.experiments.folds import weka_folds
from tests.oracle import weka_proba

RUNS = {"musk1": 1, "elephant": 2}  # for each data set, the run of WEKA's that gives its folds
J48, STUMP = "-W weka.classifiers.trees.J48", "-W weka.classifiers.trees.DecisionStump"
WRAPPER = "-W weka.classifiers.mi.MIWrapper -- -P 2"

LEARNERS = {
    "trees.J48": miltool.C45(),
    "trees.J48 -C 0.1 -M 5": miltool.C45(confidence=0.1, min_leaf=5),
    "trees.DecisionStump": miltool.Stump(),
    "trees.ADTree": miltool.ADTree(),
    "functions.Logistic": miltool.Logistic(),
    "functions.SMO": miltool.SVM(),
}
METHODS = {
    f"mi.MIWrapper -P 1 {J48}": miltool.MIWrapper(miltool.C45(), pooling="mean"),
    f"mi.MIWrapper -P 2 -A 1 {J48}": miltool.MIWrapper(miltool.C45(), weighting="unit"),
    f"mi.MIWrapper -P 3 -A 2 {J48}": miltool.MIWrapper(miltool.C45(), "per_bag", "max"),
    f"mi.MIBoost -R 25 {STUMP}": miltool.MIBoost(n_estimators=25),
    f"mi.MIBoost -R 25 {J48}": miltool.MIBoost(miltool.C45(), n_estimators=25),
    "mi.MIOptimalBall": miltool.MIOptimalBall(),
    f"meta.AdaBoostM1 -I 5 {WRAPPER} {J48}": miltool.AdaBoostM1(miltool.MIWrapper(), 5),
}
# On bags of one instance, boosting bags is boosting rows, which WEKA can also do by reweighting.
ON_SINGLETONS = {
    f"meta.AdaBoostM1 {J48}": miltool.AdaBoostM1(miltool.make_method("c45"), mode="reweight"),
    f"meta.AdaBoostM1 -Q {J48}": miltool.AdaBoostM1(miltool.make_method("c45")),
}
COMMANDS = [*LEARNERS, *METHODS, *ON_SINGLETONS]


def recording(name):
    """Return the file of WEKA's answers on this data set."""
    return Path(__file__).parent / "fixtures" / f"weka_predictions_{name}.json"


@cache
def _data(name):
    data = miltool.load_dataset(name)
    # Rounding makes the means of constant columns exactly constant.
    return data.bags, data.bags.mean(data.bags.instances).round(4), data.codes


def cases(command, name):
    """(train, y, weights, test) for three folds; a learner gets weights in the second."""
    return _folds(name, on_bags=command in METHODS, has_weights=command in LEARNERS)


@cache
def _folds(name, on_bags, has_weights):
    bags, means, y = _data(name)
    X, folds = bags if on_bags else means, []
    for fold, (train, test) in enumerate(weka_folds(y, 3, RUNS[name])):
        weighted = has_weights and fold == 1
        weights = 0.2 + np.sqrt(train % 17) / 2 if weighted else None
        folds.append((X[train], y[train], weights, X[test]))
    return folds


def our_proba(command, name):
    model, parts = (LEARNERS | METHODS | ON_SINGLETONS)[command], []
    for train, y, weights, test in cases(command, name):
        if command in ON_SINGLETONS:
            train, test = train[:, None], test[:, None]
        parts.append(model.fit(train, y, weights).predict_proba(test)[:, 1])
    return np.concatenate(parts)


def wekas_proba(name):
    jobs = [(command, *case) for command in COMMANDS for case in cases(command, name)]
    answers = np.concatenate(weka_proba(jobs))[:, 1].reshape(len(COMMANDS), -1)
    return dict(zip(COMMANDS, answers, strict=True))


if __name__ == "__main__":
    for name in RUNS:
        lines = [
            f"{json.dumps(command)}: {json.dumps(answers.round(6).tolist(), separators=(',', ':'))}"
            for command, answers in wekas_proba(name).items()
        ]
        recording(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")
