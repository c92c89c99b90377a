"""`python -m tests.freeze_release COMMIT` writes a release's models and results as fixtures.

Run it on that commit. Each model comes from `miltool fit`, and has its predictions beside it.
"""

import contextlib
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from miltool.cli import main

FIXTURES = Path(__file__).parent / "fixtures"
MODULE = """from torch import nn

import miltool


class Tallest(nn.Module):
    def __init__(self, n_features: int, n_outputs: int):
        super().__init__()
        self.output = nn.Linear(n_features, n_outputs)

    def forward(self, bag):
        return self.output(bag).max(0).values


miltool.register("tallest_module", Tallest)
"""
OUTCOMES = {
    "classes": "--label sick --group patient",
    "three": "--label kind",
    "rest": "--label kind --positive c",
    "target": "--target dose",
    "cut": "--target dose --threshold 0.5",
    "survival": "--time months --event status --positive 2",
}
MODELS = {
    **{name: f"{options} --method statistics" for name, options in OUTCOMES.items()},
    "auto": "--label sick",
    "auto_survival": OUTCOMES["survival"],
    "covariates": "--label sick --covariates age --covariates site --method minb",
    "survival_covariates": f"{OUTCOMES['survival']} --covariates age --method statistics",
    "uncertain_classes": "--label sick --uncertainty --method minb",
    "uncertain_target": "--target dose --covariates age --uncertainty --method statistics",
    "held_out": "--label sick --holdout site=C --max-instances 2 --method minb",
    "site_as_feature": "--label sick --method minb",
    "module": "--label sick --plugin module.py --method '{type: tallest_module, epochs: 2}'",
}
RUNS = {
    "classes": f"{OUTCOMES['classes']} --covariates age --subgroup site --method minb",
    "three": f"{OUTCOMES['three']} --method minb",
    "outcomes": "--label sick --label kind --method minb",
    "target": f"{OUTCOMES['target']} --method mind",
    "survival": f"{OUTCOMES['survival']} --covariates age",
    "module": MODELS["module"],
}
OF_BAGS = ("patient", "sick", "kind", "dose", "months", "status", "age", "site")


def cohort(prefix, seed):
    """Thirty bags of three instances, two bags a patient."""
    rng, bag = np.random.default_rng(seed), np.arange(30)
    sick = bag // 2 % 2
    sheet = {
        "bag": [f"{prefix}{n}" for n in bag],
        "patient": [f"{prefix}p{n // 2}" for n in bag],
        "sick": np.where(sick, "yes", "no"),
        "kind": rng.permutation(list("abc") * 10),
        "dose": (sick + rng.normal(0, 0.5, 30)).round(2),
        "months": (1 + rng.exponential(30 - 20 * sick)).round(),
        "status": rng.choice([1, 2, 2], 30),
        "age": rng.integers(40, 80, 30),
        "site": rng.permutation(list("ABC") * 10),
    }
    rows = pd.DataFrame(sheet).loc[bag.repeat(3)]
    values = rng.normal(size=(90, 2)) + np.outer(sick.repeat(3), [1.5, 0])
    return rows.assign(a=values[:, 0], b=values[:, 1], ring=rng.choice(["u", "v"], 90)).round(2)


def miltool(line):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def without_others(options, spare=""):
    return "".join(f" --ignore {name}" for name in OF_BAGS if name not in options + spare)


def freeze(commit):
    (folder := FIXTURES / commit).mkdir()  # a fixture is never written again
    with contextlib.chdir(folder):
        cohort("t", 0).to_csv("train.csv", index=False)
        cohort("n", 1).to_csv("new.csv", index=False)
        Path("module.py").write_text(MODULE)
        for name, options in MODELS.items():
            miltool(f"fit train.csv {options}{without_others(options, name)} -o {name}.model")
            predicted = miltool(f"predict {name}.model new.csv --plugin module.py")
            Path(f"{name}.predicted.csv").write_text(predicted)
        start = "compare train.csv --method statistics --jobs 1"
        for name, options in RUNS.items():
            miltool(
                f"{start} --folds 2 --repeats 1 --name {name} {options}{without_others(options)}"
            )
        held_out = "--label sick --holdout site=C --method minb"
        miltool(f"{start} --name held_out {held_out}{without_others(held_out)}")
        shutil.rmtree("results/.store")
        for table in (*Path("results").glob("*/*.tex"), *Path("results").glob("*/*.md")):
            table.unlink()


if __name__ == "__main__":
    freeze(sys.argv[1])
