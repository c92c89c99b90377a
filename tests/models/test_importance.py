import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import miltool
from miltool.core import limits
from miltool.models.importance import _donor_rows
from tests.synthetic import planted_bags, write_csv

LDA = {"type": "statistics", "estimator": "lda"}


def test_a_linear_models_importance_is_the_one_worked_out_and_its_interval_holds_it():
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 1, 3))
    y = rows[:, 0] @ [1, 3, 0] + random.normal(size=900)
    model = miltool.fit((list(rows[:500]), y[:500]), {"type": "statistics", "estimator": "ridge"})
    found = model.importance(list(rows[500:]), y[500:]).set_index("feature")
    truth = np.sqrt(1 + 2 * np.array([3, 1, 0]) ** 2) - 1  # a permuted x adds 2 (slope)² to the MSE
    assert list(found.index) == ["x1", "x0", "x2"]
    assert ((found["low"] - 0.01 < truth) & (truth < found["high"] + 0.01)).all()
    assert (found["high"] - found["low"]).max() < 0.6


def test_each_bag_gets_the_values_of_one_other_bag():
    sizes = np.random.default_rng(0).integers(1, 7, 30)
    bags = miltool.Bags(np.zeros((sizes.sum(), 1)), sizes)
    rows = _donor_rows(bags, np.random.default_rng(1))
    donors = [set(one) for one in np.split(bags.spread(np.arange(30))[rows], bags.offsets[1:-1])]
    assert sorted(donor for one in donors for donor in one) == list(range(30))
    assert not any(bag in one for bag, one in enumerate(donors))


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_command_finds_the_planted_features_on_the_held_out_bags(cli):
    bags, y, _ = planted_bags(120, shift=2.5)
    write_csv("all.csv", bags, y, site=["A"] * 60 + ["B"] * 60)
    cli("fit", "all.csv", "--method", LDA, "--holdout", "site=B", "-o", "m.model")
    done = cli("importance", "m.model", "all.csv", "--holdout", "site=B", "--plot", "p.svg")
    table = pd.read_csv(io.StringIO(done.stdout))
    assert (list(table), done.stderr) == (["feature", "importance", "low", "high"], "")
    assert set(table["feature"][:2]) == set(table["feature"][table["low"] > 0]) == {"f0", "f1"}
    assert "fall in AUC" in Path("p.svg").read_text()
    one = miltool.Model.load("m.model").importance("all.csv", holdout="site=B", feature="f1")
    np.testing.assert_allclose(one.iloc[:, 1:], table[table["feature"] == "f1"].iloc[:, 1:], 1e-6)
    assert (
        "took only the 60 bags" in cli("importance", "m.model", "all.csv", "--feature", "f0").stderr
    )


def test_what_would_cost_too_much_or_cannot_be_measured_is_refused(monkeypatch):
    bags, y, _ = planted_bags(20, n_features=301)
    model = miltool.fit((bags, y), "minb")
    with pytest.raises(miltool.MiltoolError, match="301 features pass the limit"):
        model.importance("not even read.csv")
    new, y, _ = planted_bags(20, n_features=301, seed=1)
    with pytest.raises(miltool.MiltoolError, match="give no AUC"):
        model.importance(new[::2], y[::2], feature="x0")
    with pytest.raises(miltool.MiltoolError, match="Did you mean 'x300'"):
        model.importance(new, y, feature="x3000")
    monkeypatch.setattr(limits, "MAX_PERMUTED_CELLS", 10**5)
    with pytest.raises(miltool.MiltoolError, match="5 passes"):
        model.importance(new, y, feature="x0")
