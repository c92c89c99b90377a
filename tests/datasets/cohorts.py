"""Made-up cohorts whose features are noise, so that any skill is a leak."""

import numpy as np
import pandas as pd

import miltool


def cohort(n_patients=40, n_slides=1, seed=0, prefix="", **of_patients):
    """A row for each tile, four a slide. A patient's slides are alike, and have one label."""
    rng, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(4 * n_slides)
    values = rng.normal(size=(n_patients, 6))[patient] + rng.normal(0, 0.3, (len(patient), 6))
    columns = {"label": rng.permutation(n_patients) % 2} | of_patients
    rows = pd.DataFrame(columns).loc[patient].reset_index(drop=True)
    rows.insert(0, "bag", [f"{prefix}s{n // 4}" for n in range(len(patient))])
    return rows.join(pd.DataFrame(values.round(6), columns=list("abcdef")))


FEATURES = list("abcdef")


def saved(rows, name="data.csv", **settings):
    rows.to_csv(name, index=False, **settings)
    return name


def auc(data, **options):
    """Of a method that knows a bag again."""
    method = {"type": "statistics", "estimator": {"type": "knn", "n_neighbors": 1}}
    folds = {} if "holdout" in options else {"folds": 5, "repeats": 1}
    return miltool.compare(data, [method], jobs=1, **folds, **options).table("auc").iloc[0, 0]
