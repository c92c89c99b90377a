"""Models that travel between installations: `python -m tests.across_versions save|open FOLDER`."""

import json
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import miltool
from miltool.specs.registry import LEARNERS, METHODS
from tests.synthetic import planted_bags

(BAGS, Y, _), (NEW, _, _) = planted_bags(30), planted_bags(20, seed=1)
ANSWERS = {"classification": Y, "regression": np.array([bag[:, 0].max() for bag in BAGS])}


def specs():
    for task in ANSWERS:
        for name, entry in METHODS.items():
            if task in entry.classes and (name != "network" or find_spec("torch")):
                yield f"{name}-{task}", name, task
        for name, entry in LEARNERS.items():
            if task in entry.classes:
                yield f"learner-{name}-{task}", {"type": "statistics", "estimator": name}, task
    yield "logistic-with-C", "{type: logistic_l2, C: 10}", "classification"


def scores(model):
    return getattr(model, "decision_function", model.predict)(NEW)


def save(folder):
    for name, spec, task in specs():
        model = miltool.make_method(spec, task).fit(BAGS, ANSWERS[task])
        miltool.save_model(model, folder / f"{name}.model")
        (folder / f"{name}.json").write_text(json.dumps(scores(model).tolist()))


def open_all(folder):
    for name, _, task in specs():
        expected = json.loads((folder / f"{name}.json").read_text())
        model = miltool.load_model(folder / f"{name}.model")
        np.testing.assert_allclose(scores(model), expected, atol=1e-7, err_msg=name)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of old settings
            again = model.fit(BAGS, ANSWERS[task])
        if name == "logistic-with-C":  # whose parameter has another name in each
            np.testing.assert_allclose(scores(again), expected, atol=0.05, err_msg=name)


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ConvergenceWarning)
    {"save": save, "open": open_all}[sys.argv[1]](Path(sys.argv[2]))
