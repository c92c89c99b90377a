"""`python -m tests.pin_fits` records the scores of fits that differ from the first release's.

Run it after you raise a `_revision`. It leaves alone the fits whose revisions are as recorded, so
a change without a new revision still fails the tests.
"""

import json
from pathlib import Path

import miltool
from miltool.core.contract.calibration import uncalibrated

FIXTURES = Path(__file__).parent / "fixtures"
DATA = FIXTURES / "format1" / "every"
RELEASED = json.loads((DATA / "scores.json").read_text())
REVISED = FIXTURES / "revised_fits.json"

# Up to these revisions, only the solver of an svm with over 200 rows has changed.
SAME_ON_FEW_ROWS = dict.fromkeys(["SVM", "MICCLLR", "Vote", "BagVote", "Stacking"], 2)


def method(name):
    spec = RELEASED[name]["spec"]
    estimator = miltool.make_method(spec)
    return estimator if "calibrate" in str(spec) else uncalibrated(estimator)


def revisions(part):
    """The revision of each class in an estimator whose predictions were changed on purpose."""
    if isinstance(part, list | tuple):
        return {name: number for item in part for name, number in revisions(item).items()}
    if not hasattr(part, "get_params"):
        return {}
    inner = revisions(list(part.get_params(deep=False).values()))
    name, number = type(part).__name__, getattr(part, "_revision", 1)
    return inner | {name: number} if number > SAME_ON_FEW_ROWS.get(name, 1) else inner


def fit_and_score(name):
    train = miltool.load_dataset(DATA / RELEASED[name]["train"])
    bags = miltool.load_dataset(DATA / "new.csv").bags
    model = method(name).fit(train.bags, train.labels)
    return {"scores": model.decision_function(bags), "proba": model.predict_proba(bags)}


if __name__ == "__main__":
    pinned = json.loads(REVISED.read_text())
    for name in RELEASED:
        current = revisions(method(name))
        if current != pinned.get(name, {}).get("revisions", {}):
            outputs = {key: value.round(7).tolist() for key, value in fit_and_score(name).items()}
            pinned[name] = {"revisions": current, **outputs}
    lines = [f"{json.dumps(name)}: {json.dumps(pinned[name])}" for name in sorted(pinned)]
    REVISED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
