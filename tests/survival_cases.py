"""Small survival data, and the answers of lifelines and scikit-survival on them.

Neither is a dependency. Where both are installed, `python -m tests.survival_cases` records them.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

RECORDED = Path(__file__).parent / "fixtures" / "survival.json"
# The bags, their features, the grain of their times, and how soon they are censored.
DESIGNS = {
    "no ties": (60, 3, 1e-9, 2),
    "many ties": (80, 4, 0.5, 2),
    "few events": (70, 2, 0.05, 0.2),
    "no censoring": (30, 2, 0.2, 1e9),
    "wide": (25, 40, 0.1, 3),
}
ALPHAS = (0.5, 20)


def case(name):
    """X, y, risks with ties, and weights."""
    n, width, grain, patience = DESIGNS[name]
    rng = np.random.RandomState(n)  # whose numbers no version of NumPy changes
    X = rng.normal(size=(n, width)) * rng.uniform(0.5, 3, width)
    seen, lost = rng.exponential(np.exp(-X[:, 0] / 2)), rng.exponential(patience, n)
    y = np.rec.fromarrays([seen <= lost, np.minimum(seen, lost) // grain], names="event,time")
    return X, y, X[:, 0].round(), rng.randint(1, 4, n)


def answers(name):
    from lifelines import CoxPHFitter, KaplanMeierFitter
    from lifelines.statistics import logrank_test
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored

    X, y, risks, weights = case(name)
    low, high = y[risks <= 0], y[risks > 0]
    test = logrank_test(low.time, high.time, low.event, high.event)
    curve = KaplanMeierFitter().fit(y.time + 1, y.event)
    frame = pd.DataFrame(X[:, :2]).assign(time=y.time, event=y.event, weight=weights)
    exact = {"precision": 1e-12, "r_precision": 1e-14}
    weighted = CoxPHFitter().fit(frame, "time", "event", weights_col="weight", fit_options=exact)
    return {
        "concordance": concordance_index_censored(y.event, y.time, risks)[0],
        "ridge": [
            CoxPHSurvivalAnalysis(alpha, ties="efron", tol=1e-13).fit(X, y).coef_.tolist()
            for alpha in ALPHAS
        ],
        "weighted": weighted.params_.tolist(),
        "log_rank": [test.test_statistic, test.p_value],
        "curve": curve.survival_function_.join(curve.confidence_interval_).T.to_numpy().tolist(),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(answers(name))}" for name in DESIGNS)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
