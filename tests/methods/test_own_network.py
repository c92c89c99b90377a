"""A user's `torch.nn.Module` is a method."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import miltool
from miltool.core import limits
from tests.synthetic import planted_bags, write_csv

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("own_registry", "in_an_empty_folder")

BAGS, Y, _ = planted_bags(n_bags=60)
NEW, NEW_Y, NEW_KEYS = planted_bags(n_bags=40, seed=1)


class Maximum(nn.Module):
    def __init__(self, n_features: int, n_outputs: int, width: int = 8):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(n_features, width), nn.Dropout(0.1), nn.ReLU(), nn.Linear(width, n_outputs)
        )

    def forward(self, bag):
        return self.layers(bag).amax(0)


class Scoring(Maximum):
    def forward(self, bag):
        return super().forward(bag), bag[:, 3]


def method(module=Maximum, task="classification", **settings):
    miltool.register("mine", module)
    return miltool.make_method({"type": "mine", "epochs": 2, **settings}, task)


def scores(module=Maximum, bags=BAGS, new=NEW, **settings):
    return method(module, **settings).fit(bags, Y).decision_function(new)


def test_it_finds_the_planted_instance():
    model = method(epochs=15, batch_size=4).fit(BAGS, Y)
    assert model.score(NEW, NEW_Y) > 0.9
    truth = [np.arange(len(bag)) == key for bag, key in zip(NEW, NEW_KEYS, strict=True)]
    assert roc_auc_score(np.concatenate(truth), np.concatenate(model.instance_scores(NEW))) > 0.98


def test_it_learns_a_target_in_any_unit_and_three_classes():
    y, new_y = (np.array([bag[:, 0].max() for bag in bags]) for bags in (BAGS, NEW))
    model = method(task="regression", epochs=15, batch_size=4, noise=0).fit(BAGS, 5e6 + 1e3 * y)
    assert model.score(NEW, 5e6 + 1e3 * new_y) > 0.8
    bags = [bag + 3 * np.eye(5)[2 + n % 3] for n, bag in enumerate(BAGS)]
    three = method(epochs=10, batch_size=4).fit(bags, np.arange(60) % 3)
    assert not three.per_class_
    assert three.score(bags, np.arange(60) % 3) > 0.9


def test_a_score_is_the_modules_on_standardised_features():
    model, rows = method(Scoring).fit(BAGS, Y), np.vstack(BAGS)
    module = Scoring(5, 1).eval()
    module.load_state_dict({name: torch.tensor(one) for name, one in model.state_.items()})
    standardised = (NEW[0] - rows.mean(axis=0)) / rows.std(axis=0)
    output, _ = module(torch.tensor(standardised, dtype=torch.float32))
    assert model.decision_function(NEW)[0] == pytest.approx(
        output.item() + model.shift_[0], abs=1e-5
    )
    np.testing.assert_allclose(model.instance_scores(NEW)[0], standardised[:, 3], atol=1e-5)


def test_its_own_loss_is_the_one_descended():
    class Contrary(Maximum):
        def training_loss(self, bag, y):
            return nn.functional.binary_cross_entropy_with_logits(self(bag)[0], 1 - y)

    turned = method(patience=None).fit(BAGS, 1 - Y).decision_function(NEW)
    assert np.ptp(scores(Contrary, patience=None) - turned) < 1e-5  # the bias is fitted last


@pytest.mark.parametrize("change", [{"random_state": 1}, {"width": 4}, {"noise": 0}])
def test_it_is_repeatable_and_heeds_each_setting(change):
    state = torch.get_rng_state()
    changed = scores(**change)
    np.testing.assert_array_equal(changed, scores(**change))
    assert not np.allclose(changed, scores(), atol=1e-3)
    assert torch.equal(torch.get_rng_state(), state)


def test_it_keeps_the_contract_with_lazy_layers_and_buffers():
    class Lazy(nn.Module):
        def __init__(self, n_features, n_outputs):
            super().__init__()
            self.output = nn.LazyLinear(n_outputs)
            self.register_buffer("mix", torch.randn(n_features, 7))

        def forward(self, bag):
            return self.output(bag @ self.mix).mean(0)

    miltool.check_method(method(Lazy))


def test_a_part_from_outside_the_class_learns_nothing_from_other_fits():
    backbone = nn.Linear(5, 8)
    weights = backbone.weight.clone()

    class Pretrained(Maximum):
        def __init__(self, n_features, n_outputs):
            super().__init__(n_features, n_outputs)
            self.layers[0] = backbone

    np.testing.assert_array_equal(scores(Pretrained), scores(Pretrained))
    assert torch.equal(backbone.weight, weights)


def test_a_module_for_two_classes_takes_more_one_against_the_rest():
    class Binary(Maximum):
        _multiclass = False

    assert len(method(Binary, epochs=1).fit(BAGS, np.arange(60) % 3).per_class_) == 3


def test_a_frozen_part_keeps_its_statistics_and_takes_a_lone_instance():
    class Frozen(Maximum):
        def __init__(self, n_features, n_outputs):
            super().__init__(n_features, n_outputs)
            self.layers[0] = nn.Sequential(self.layers[0], nn.BatchNorm1d(8)).requires_grad_(False)

    model = method(Frozen).fit([BAGS[0][:1], *BAGS[1:]], Y)
    assert (model.state_["layers.0.1.running_var"] == 1).all()


@pytest.mark.parametrize(
    ("ending", "n_classes"),
    [
        (lambda outputs: outputs.amax(0).sigmoid(), 2),
        (lambda outputs: outputs.sigmoid().max(0).values[None], 2),
        (lambda outputs: outputs.mean(0).softmax(-1), 2),
        (lambda outputs: outputs.softmax(1).mean(0), 3),
    ],
)
def test_probabilities_in_place_of_log_odds_are_refused(ending, n_classes):
    class Squashed(Maximum):
        def forward(self, bag):
            return ending(self.layers(bag))

    with pytest.raises(miltool.MiltoolError, match="forward ends in a s"):
        method(Squashed).fit(BAGS, np.arange(60) % n_classes)


def test_a_sigmoid_further_in_is_allowed():
    class Logged(Maximum):
        def forward(self, bag):
            return self.layers(bag).sigmoid().mean(0).logit()

    assert np.ptp(scores(Logged))


def test_a_saved_model_outlives_a_new_parameter(cli):
    plugin = """
import miltool
from tests.methods.test_own_network import Maximum

class Growing(Maximum):
    def __init__(self, n_features, n_outputs{}):
        super().__init__(n_features, n_outputs)

miltool.register("growing", Growing)
"""
    write_csv("toy.csv", BAGS, Y)

    def run(parameters, *words):
        Path("growing.py").write_text(plugin.format(parameters))
        return cli(*words, "toy.csv", "--plugin", "growing.py")

    run("", "fit", "--method", "{type: growing, epochs: 1}", "-o", "m")
    old, new, strict = (run(more, "predict", "m") for more in ("", ", depth=1", ", depth"))
    assert (new.exit_code, new.stdout, new.stderr) == (0, old.stdout, "")
    assert "no attribute 'depth'" in strict.stderr


def test_a_constant_output_is_noticed():
    class Flat(Maximum):
        def forward(self, bag):
            return 0 * super().forward(bag)

    with pytest.warns(miltool.MiltoolWarning, match="Flat gives every bag the same output"):
        scores(Flat)


def test_it_survives_pickling_and_holds_only_arrays():
    model = method().fit(BAGS, Y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.decision_function(NEW), model.decision_function(NEW))
    assert {type(one) for one in model.state_.values()} == {np.ndarray}


def test_it_streams_bags_from_disk_to_the_same_model(monkeypatch):
    tiles = np.random.default_rng(0).normal(3, 2, (60 * 400, 100)).astype(np.float32)
    np.save("tiles.npy", tiles)
    on_disk = miltool.Bags(np.load("tiles.npy", mmap_mode="r"), [400] * 60)
    monkeypatch.setattr(miltool.Bags, "sample", lambda bags: bags.rows(np.arange(500)))
    expected = scores(Maximum, on_disk.loaded(), on_disk.loaded(), noise=0)
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 1000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 400_000)
    tracemalloc.start()
    streamed = scores(Maximum, on_disk, on_disk, noise=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(streamed, expected, atol=2e-3)
    assert peak < tiles.nbytes / 3


def test_a_registered_class_is_written_by_its_name():
    miltool.register("mine", Maximum)
    write_csv("toy.csv", BAGS[:4], Y[:4])
    miltool.compare("toy.csv", [Maximum], folds=2, repeats=1, jobs=1).save("run")
    assert "Maximum: {type: mine}" in Path("run/compare.yaml").read_text("utf-8")


class Unpooled(Maximum):
    def forward(self, bag):
        return self.layers(bag)


class Faulty(Maximum):
    def forward(self, bag):
        return self.layers(bag.T)


class Drawing(Maximum):
    def __init__(self, n_features, n_outputs):
        super().__init__(n_features, n_outputs)
        self.mix = torch.tensor(np.random.default_rng().normal(size=(5, 5))).float()

    def forward(self, bag):
        return super().forward(bag @ self.mix)


class Sizeless(nn.Module):
    def __init__(self, width=8):
        super().__init__()


class Clashing(Maximum):
    def __init__(self, n_features, n_outputs, epochs=3):
        super().__init__(n_features, n_outputs)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Unpooled, r"Unpooled.forward gave \(\d, 1\). It must give shape \(1,\)"),
        (Faulty, "Faulty: RuntimeError"),
        (Drawing, "register_buffer"),
        (Sizeless, "must take its sizes"),
        (Clashing, "its own use for 'epochs'"),
        (Maximum(5, 1), "a subclass of torch.nn.Module"),
    ],
)
def test_a_mistake_in_the_module_is_named(module, message):
    with pytest.raises(miltool.MiltoolError, match=message):
        scores(module)


def test_a_spec_is_named_by_its_type():
    miltool.register("faulty", Faulty)
    with pytest.raises(miltool.MiltoolError, match=r'^faulty breaks the rule "It can be fitted'):
        miltool.check_method({"type": "faulty"})
    with pytest.raises(miltool.MiltoolError, match=r"give Maximum one by miltool\.register"):
        miltool.make_method({"type": Maximum})
