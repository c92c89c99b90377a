"""A new fit gives the first release's scores or, after a revision, those recorded for it."""

import json

import numpy as np
import pytest

from tests.pin_fits import RELEASED, REVISED, fit_and_score, method, revisions

PINNED = RELEASED | json.loads(REVISED.read_text())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", PINNED)
def test_a_new_fit_gives_the_pinned_scores(name):
    pinned = PINNED[name]
    assert revisions(method(name)) == pinned.get("revisions", {}), "run `python -m tests.pin_fits`"
    for key, values in fit_and_score(name).items():
        np.testing.assert_allclose(values, pinned[key], atol=1e-5)
