"""The survival curves of lifelines, scikit-survival and R's survival on `survival_cases`.

None is a dependency. Where all are installed, `python -m tests.survival_curve_cases` records them.
Each fits Cox regression to the standardised risk, with a ridge penalty of 1. Only R allows for ties
in the baseline hazard, so the other two get the cases with their ties broken.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from tests.survival_cases import DESIGNS, case

RECORDED = Path(__file__).parent / "fixtures" / "survival_curves.json"
NEW_RISKS = np.array([-2.5, 0.0, 1.5])
R_SCRIPT = """
library(survival)
bags <- read.csv(file("stdin"))
cox <- coxph(Surv(time, event) ~ ridge(risk, theta=1, scale=FALSE), bags, weights=weight, eps=1e-11)
curves <- summary(survfit(cox, data.frame(risk=c({risks})), se.fit=FALSE), times=c({times}))$surv
cat(format(curves, digits=15))
"""


def untied_case(name):
    _, y, risks, weights = case(name)
    y.time += np.arange(len(y)) / len(y)
    return y, risks, weights


def times_of(y):
    """Six observed times, from the first to the last, as lifelines interpolates any others."""
    return np.unique(np.quantile(y.time, np.linspace(0, 1, 6), method="lower"))


def tied_answers(name):
    _, y, risks, weights = case(name)
    spread = np.sqrt(np.cov(risks, aweights=weights, ddof=0))
    columns = {"risk": risks / spread, "time": y.time, "event": 1 * y.event, "weight": weights}
    lists = {"risks": NEW_RISKS / spread, "times": times_of(y)}
    script = R_SCRIPT.format(**{key: ",".join(map(str, values)) for key, values in lists.items()})
    command, table = ["Rscript", "-e", script.strip()], pd.DataFrame(columns).to_csv()
    printed = subprocess.check_output(command, input=table, text=True)
    return np.array(printed.split(), float).reshape(len(NEW_RISKS), -1).tolist()


def answers(name):
    from lifelines import CoxPHFitter
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    y, risks, weights = untied_case(name)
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
        "tied": tied_answers(name),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(answers(name))}" for name in DESIGNS)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
