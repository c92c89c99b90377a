"""A user's attention is drawn to what speaks against too, so `explain` gives its scores a sign."""

import numpy as np
import pytest

import miltool

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("own_registry")

HARMFUL, PROTECTIVE = 0, 1  # their places in a bag, and the features that mark them


class Attending(nn.Module):
    """It attends to both marks, and learns what each does."""

    def __init__(self, n_features, n_outputs):
        super().__init__()
        self.output = nn.Linear(n_features, n_outputs)

    def forward(self, bag):
        attention = bag[:, HARMFUL].relu() + 1.5 * bag[:, PROTECTIVE].relu()
        return attention.softmax(0) @ self.output(bag), attention


class Sharing(Attending):
    def forward(self, bag):
        output, attention = super().forward(bag)
        return output, attention.softmax(0)


class Signed(Attending):
    def forward(self, bag):
        return super().forward(bag)[0], self.output(bag)[:, 0]


class Choosy(Attending):
    def forward(self, bag):
        return super().forward(bag)[0] + 0 * bag[:, 0].topk(5).values.sum(), super().forward(bag)[1]


def fitted(module, task):
    rng, is_high = np.random.default_rng(0), np.arange(40) % 2 == 1
    bags = rng.normal(size=(40, 8, 3))
    bags[is_high, HARMFUL, HARMFUL] += 8
    bags[~is_high, PROTECTIVE, PROTECTIVE] += 8
    y = {
        "classification": is_high,
        "regression": 1000 + is_high + rng.normal(0, 0.1, 40),
        "survival": np.rec.fromarrays(
            [np.ones(40, bool), rng.uniform(1, 2, 40) + 5 * ~is_high], names="event,time"
        ),
    }[task]
    miltool.register("mine", module)
    spec = {"type": "mine", "epochs": 5, "batch_size": 4, "learning_rate": 0.05, "patience": None}
    return miltool.make_method(spec, task).fit(list(bags), y)


def assert_signed(model):
    new = np.random.default_rng(1).normal(size=(10, 8, 3))
    new[:, [HARMFUL, PROTECTIVE], [HARMFUL, PROTECTIVE]] += 8
    scores = np.array(model.instance_scores(list(new)))
    assert {*scores.argmax(axis=1)} == {HARMFUL}
    assert {*scores.argmin(axis=1)} == {PROTECTIVE}
    assert scores[:, PROTECTIVE].max() < 0 < scores[:, HARMFUL].min()


@pytest.mark.parametrize(
    ("module", "task"),
    [
        (Attending, "regression"),
        (Attending, "survival"),
        (Attending, "classification"),
        (Sharing, "regression"),
        (Signed, "regression"),
        (Choosy, "regression"),
    ],
)
def test_a_protective_instance_comes_last(module, task):
    assert_signed(fitted(module, task))


def test_so_it_does_for_a_model_of_an_earlier_release():
    model = fitted(Attending, "regression")
    model.usual_output_, model.attends_to_both_ = None, False  # as its file is upgraded
    assert_signed(model)
