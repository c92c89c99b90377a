"""Small survival data, and the answers of lifelines, scikit-survival and statsmodels on them.

None is a dependency. Where all are installed, `python -m tests.survival_cases` records them.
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


def horizons(y):
    """Times of events, and times that are nobody's, all before the last."""
    times = np.quantile(y.time[y.event], [0.2, 0.5, 0.8], method="lower")
    return [*times, *(times + 0.5)]


def survival_by(time, y, risks):
    return np.exp(-np.exp(risks / 2) * (time + 1) / (y.time.mean() + 1))


def cohort(name):
    """y, two classes, a score, covariates, and groups of two or three bags."""
    X, y, _, stages = case(name)
    rng = np.random.RandomState(0)
    covariates = pd.DataFrame({"age": 60 + 5 * X[:, 1], "stage": ["I" * one for one in stages]})
    classes = (X[:, 0] / 2 > rng.logistic(size=len(y))).astype(int)
    return y, classes, X[:, 0], covariates, np.arange(len(y)) * 2 // 5


def time_answers(name):
    from sksurv.metrics import brier_score, cumulative_dynamic_auc

    _, y, risks, _ = case(name)
    return {
        "auc_at": [cumulative_dynamic_auc(y, y, risks, time)[0][0] for time in horizons(y)],
        "brier_at": [brier_score(y, y, survival_by(t, y, risks), t)[1][0] for t in horizons(y)],
    }


def ratio_answers(name):
    from lifelines import CoxPHFitter
    from statsmodels.api import GLM, Logit, families

    y, classes, score, covariates, groups = cohort(name)
    terms = pd.get_dummies(covariates, drop_first=True, dtype=float)
    terms.insert(0, "score", score / score.std(ddof=1))
    frame, rows = terms.assign(time=y.time, event=y.event), terms.assign(one=1.0)
    exact = {"fit_options": {"precision": 1e-12, "r_precision": 1e-14}}
    cox = CoxPHFitter().fit(frame, "time", "event", **exact).summary
    robust = CoxPHFitter().fit(frame.assign(id=groups), "time", "event", cluster_col="id", **exact)
    logit = Logit(classes, rows).fit(disp=False, tol=1e-13)
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": groups, "use_correction": False}}
    log_odds = score + 0.5
    offset = GLM(classes, rows["one"], families.Binomial(), offset=log_odds).fit(tol=1e-13)
    slope = Logit(classes, np.c_[log_odds, rows["one"]]).fit(disp=False, tol=1e-13)
    columns = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    odds_ratios = np.c_[np.exp(logit.params), np.exp(logit.conf_int()), logit.pvalues]
    return {
        "hazard_ratios": cox[columns].to_numpy().tolist(),
        "hazard_errors": [cox["se(coef)"].tolist(), robust.standard_errors_.tolist()],
        "odds_ratios": odds_ratios[:-1].tolist(),
        "odds_errors": [
            fit.bse.tolist()[:-1]
            for fit in (logit, Logit(classes, rows).fit(disp=False, tol=1e-13, **clusters))
        ],
        "calibration": [slope.params[0], offset.params.iloc[0]],
    }


def answers(name):
    from lifelines import CoxPHFitter, KaplanMeierFitter
    from lifelines.statistics import logrank_test
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored
    from statsmodels.duration.survfunc import survdiff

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
        "stratified_log_rank": survdiff(y.time, y.event, risks > 0, strata=weights),
        "curve": curve.survival_function_.join(curve.confidence_interval_).T.to_numpy().tolist(),
        **time_answers(name),
        **ratio_answers(name),
    }


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(answers(name))}" for name in DESIGNS)
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
