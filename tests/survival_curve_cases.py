"""The survival curves that lifelines and scikit-survival give on the cases of `survival_cases`.

Neither is a dependency. Where both are installed, `python -m tests.survival_curve_cases` records
them. Each fits Cox regression to the standardised risk, with a ridge penalty of 1.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.survival_cases import DESIGNS, case

RECORDED = Path(__file__).parent / "fixtures" / "survival_curves.json"
NEW_RISKS = np.array([-2.5, 0.0, 1.5])


def times_of(y):
    """Six observed times, from the first to the last, as lifelines interpolates any others."""
    return np.unique(np.quantile(y.time, np.linspace(0, 1, 6), method="lower"))


def answers(name):
    from lifelines import CoxPHFitter
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    _, y, risks, weights = case(name)
    times, spread = times_of(y), risks.std()
    cox = CoxPHSurvivalAnalysis(1, ties="efron", tol=1e-13).fit(risks[:, None] / spread, y)
    curves = cox.predict_survival_function(NEW_RISKS[:, None] / spread)
    # lifelines multiplies its penalty by the number of rows, and standardises without the weights.
    penalty = np.cov(risks, aweights=weights, ddof=0) / risks.var(ddof=1) / len(y)
    frame = pd.DataFrame({"risk": risks, "time": y.time, "event": y.event, "weight": weights})
    exact = {"precision": 1e-12, "r_precision": 1e-14}
    weighted = CoxPHFitter(penalizer=float(penalty))
    weighted.fit(frame, "time", "event", weights_col="weight", fit_options=exact)
    new = pd.DataFrame({"risk": NEW_RISKS})
    return {
        "plain": [curve(times).tolist() for curve in curves],
        "weighted": weighted.predict_survival_function(new, times).T.to_numpy().tolist(),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(answers(name))}" for name in DESIGNS)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
