"""How `fit --uncertainty` fares on new molecules, beside MAPIE's CV+ around the same model.

    python -m benchmarks.uncertainty METHOD FILE...

A row of a file is a conformer, with the columns molecule, fold and pKi beside its descriptors. Each
fold is held out in turn. It needs `pip install mapie`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold

import miltool

LEVEL = 0.9


class ByIndex(RegressorMixin, BaseEstimator):
    """MAPIE takes rows of numbers, so each row holds the index of a bag."""

    bags = None

    def __init__(self, method):
        self.method = method

    def fit(self, X, y):
        self.model_ = miltool.make_method(self.method, "regression").fit(self.bags[X[:, 0]], y)
        return self

    def predict(self, X):
        return self.model_.predict(self.bags[X[:, 0]])


def scores(method, path):
    data = miltool.load_dataset(path, target="pKi", fold="fold")
    ByIndex.bags, folds = data.bags, np.array(data.folds)
    for test in folds == np.unique(folds)[:, None]:
        train, new, y = data.subset(~test), data.subset(test), data.targets[test]
        model = miltool.fit(train, method, uncertainty=True)
        ours = model.predict(new, level=LEVEL)
        cv, rows = GroupKFold(5, shuffle=True, random_state=0), np.flatnonzero(~test)
        groups = rows if train.bags.groups is None else train.bags.groups  # copies of a molecule
        peer = CrossConformalRegressor(ByIndex(method), LEVEL, method="plus", cv=cv)
        peer.fit_conformalize(rows[:, None], train.targets, groups=groups)
        low, high = peer.predict_interval(np.flatnonzero(test)[:, None])[1][:, :, 0].T
        yield {
            "coverage": 100 * np.mean((ours["low"] <= y) & (y <= ours["high"])),
            "CV+ coverage": 100 * np.mean((low <= y) & (y <= high)),
            "width": np.mean(ours["high"] - ours["low"]),
            "CV+ width": np.mean(high - low),
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore", miltool.MiltoolWarning)
    method, *paths = sys.argv[1:]
    table = pd.DataFrame({Path(p).name: pd.DataFrame(scores(method, p)).mean() for p in paths}).T
    print(table.assign(ratio=table["width"] / table["CV+ width"]).round(3).to_string())
