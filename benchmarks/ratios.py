"""How often the 95% intervals of adjusted hazard and odds ratios hold the true ratio.

    python -m benchmarks.ratios

Patients have a score, an age that goes with it, a sex and one of three stages, the last in 15% of
them. About half have an event, or are positive. Under "noise" every true ratio is 1, and under
"effect" only that of sex. With "gaps", 15% lack an age and 10% a stage. With "slides", each patient
has two or three bags with one outcome, and scores that differ a little, so 100 bags are about 40
patients. The table shows the term with the least coverage, which should be at least 90%, and the
term with the most false alarms (p < 0.05) on noise. "no ratio" is the share of ratios that are NaN,
which count in neither.
"""

import itertools

import numpy as np
import pandas as pd

from miltool.core.survival import survival_records
from miltool.models.ratios import adjusted_ratios

TRIALS = 500
LOG_RATIOS = {"score": 0.7, "age": 0.03, "male": 0.0, "stage=II": 0.4, "stage=III": 0.8}


def cohort(kind, n_bags, design, effect, rng):
    """The arguments of `adjusted_ratios`, and the true ratios."""
    patients = np.arange(n_bags)
    if design == "slides":
        patients = patients.repeat(rng.integers(2, 4, n_bags))[:n_bags]
    n = patients[-1] + 1
    score, stage = rng.normal(size=n), rng.choice(["I", "II", "III"], n, p=[0.5, 0.35, 0.15])
    age, male = 60 + 4 * score + rng.normal(0, 9, n), rng.random(n) < 0.5
    coefs = effect * np.array(list(LOG_RATIOS.values()))
    risk = np.column_stack([score, age - 60, male, stage == "II", stage == "III"]) @ coefs
    if kind == "hazard":
        seen, lost = rng.exponential(np.exp(-risk)), rng.exponential(1, n)
        y = survival_records(seen <= lost, np.ceil(60 * np.minimum(seen, lost)))
    else:
        y = (risk > rng.logistic(size=n)).astype(int)
    table = pd.DataFrame({"age": age, "male": male, "stage": stage})
    if design == "gaps":
        table = table.mask(rng.random((n, 3)) < [0.15, 0, 0.1])
    table, scores = table.iloc[patients], score[patients]
    if design == "slides":
        # This noise weakens the true slope by about 1%, which is far less than its error.
        scores = scores + rng.normal(0, 0.1, n_bags)
    coefs[0] *= scores[table.notna().all(axis=1)].std(ddof=1)
    return (y[patients], scores, table, patients), dict(zip(LOG_RATIOS, np.exp(coefs), strict=True))


def misses(kind, n_bags, design, effect, trials=TRIALS):
    """Whether each term's interval missed in each trial, or NaN if it had none."""
    rng, found = np.random.default_rng([n_bags, effect]), []
    for _ in range(trials):
        arguments, truth = cohort(kind, n_bags, design, effect, rng)
        rows = [row for row in adjusted_ratios(*arguments).rows if not np.isnan(row.p)]
        found.append({row.term: not row.low <= truth[row.term] <= row.high for row in rows})
    return pd.DataFrame(found, columns=list(LOG_RATIOS), dtype=float)


def summary(kind, n_bags, design, trials=TRIALS):
    """A row of the table. On noise, an interval misses just when its p is under 0.05."""
    noise, effect = (misses(kind, n_bags, design, effect, trials) for effect in (0, 1))
    return {
        "coverage, noise": 100 * (1 - noise.mean().max()),
        "coverage, effect": 100 * (1 - effect.mean().max()),
        "worst term": effect.mean().idxmax(),
        "false alarms": 100 * noise.mean().max(),
        "no ratio": 100 * pd.concat([noise, effect]).isna().to_numpy().mean(),
    }


if __name__ == "__main__":
    designs = itertools.product(("hazard", "odds"), (100, 400), ("plain", "gaps", "slides"))
    table = pd.DataFrame.from_dict({design: summary(*design) for design in designs}, "index")
    print(table.round(1).to_string())
