"""Survival curves against the true ones, on generated cohorts: python -m benchmarks.survival_curves

A cohort has 400 training patients and 500 new ones, each a bag of 20 to 40 instances of 8 normal
features. A key instance has four of them raised by 3. About a third of the times are censored. The
error is the mean absolute difference between predicted and true survival, over the new patients and
the times by which a quarter, a half and three quarters of all patients have had the event.

In brackets is the error of an isotonic regression of the true survival on the predicted risks. That
much is due to the ranking, and no baseline hazard could mend it.
"""

import time

import numpy as np
import pandas as pd
from scipy.stats import CensoredData, ecdf
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression

import miltool
from miltool.core.contract.estimator import inner_estimator_scope

N_TRAIN, N_NEW = 400, 500
DRAWS = {"auto": 5, "statistics": 5, "mind": 5, "set_kernel": 5, "network": 1}
DESIGNS = {  # what `cohort` is told
    "0 to 3 keys": {"per_key": 0.7},
    "a shift of the mean": {"per_shift": 0.8},
    "keys, age and sex": {"per_key": 0.7, "per_covariate": 0.6},
    "keys, Weibull hazard": {"per_key": 0.7, "shape": 2.5},
    "noise": {},
}


def cohort(rng, per_key=0.0, per_shift=0.0, per_covariate=0.0, shape=1.0):
    """Return bags, their records, three times, and each bag's true survival at those times."""
    n = N_TRAIN + N_NEW
    sizes, keys, shifts = rng.integers(20, 41, n), rng.integers(4, size=n), rng.normal(size=n)
    bags = [rng.normal(size=(size, 8)) for size in sizes]
    for bag, count, shift in zip(bags, keys, shifts, strict=True):
        bag[:count, :4] += 3 * bool(per_key)
        bag[:, :4] += 0.5 * shift * bool(per_shift)
    table = pd.DataFrame({"age": rng.normal(size=n), "sex": rng.integers(2, size=n)})
    risks = per_key * keys + per_shift * shifts + per_covariate * table.sum(axis=1).to_numpy()
    hazards = np.exp(risks - risks.mean())
    seen, lost = rng.exponential(1 / hazards) ** (1 / shape), rng.exponential(2.2, n)
    y = np.rec.fromarrays([seen <= lost, np.minimum(seen, lost)], names="event,time")
    times = np.quantile(seen, [0.25, 0.5, 0.75])
    X = miltool.Bags(np.vstack(bags), sizes, covariates=table if per_covariate else None)
    return X, y, times, np.exp(-hazards[:, None] * times**shape)


def trial(design, draw):
    """Yield a row for the Kaplan-Meier curve, and one for each method that has this many draws."""
    X, y, times, truth = cohort(np.random.default_rng([3, draw]), **DESIGNS[design])
    train, new, y, truth = X[:N_TRAIN], X[N_TRAIN:], y[:N_TRAIN], truth[N_TRAIN:]
    plain = ecdf(CensoredData.right_censored(y.time, ~y.event)).sf.evaluate(times)
    yield {"design": design, "method": "Kaplan-Meier", "error": np.abs(plain - truth).mean()}
    for name in (name for name, n_draws in DRAWS.items() if draw < n_draws):
        model, row = miltool.make_method(name, "survival"), {"design": design, "method": name}
        seconds = cpu_seconds(model, train, y)
        if draw == DRAWS[name] - 1:  # the last, so that no import or compiling is timed
            with inner_estimator_scope():  # which fits neither the hazard nor the cut
                row["slowdown"] = seconds / cpu_seconds(clone(model), train, y)
        row["error"] = np.abs(model.predict_survival_function(new, times) - truth).mean()
        risks, monotone = model.predict(new), IsotonicRegression(increasing=False)
        row["floor"] = np.mean([np.abs(monotone.fit_transform(risks, s) - s) for s in truth.T])
        yield row | {"high": np.mean(model.predict_risk_group(new) == "high")}


def cpu_seconds(model, bags, y):
    start = time.process_time()
    model.fit(bags, y)
    return time.process_time() - start


if __name__ == "__main__":
    draws = range(max(DRAWS.values()))
    rows = pd.DataFrame(row for name in DESIGNS for draw in draws for row in trial(name, draw))
    table = rows.pivot_table("error", "design", "method", sort=False).map("{:.3f}".format)
    floors = rows.pivot_table("floor", "design", "method", sort=False).map(" ({:.3f})".format)
    table[floors.columns] += floors
    by_method = rows.dropna(subset="high").groupby("method")
    table.loc["worst draw"] = rows.groupby("method").error.max().map("{:.3f}".format)
    table.loc["high risk"] = by_method.high.agg(lambda x: f"{x.min():.0%}-{x.max():.0%}")
    table.loc["time of a fit"] = by_method.slowdown.median().map("x{:.1f}".format)
    print(table.fillna("").rename_axis(index=None, columns=None).to_string())
