import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import miltool
from benchmarks.digits import aucs
from benchmarks.network import PLANTED, planted
from miltool import Bags, Network, NetworkRegressor
from miltool.core import limits
from miltool.core.inputs import as_bags
from miltool.methods.neural import pooling as poolings
from tests.synthetic import planted_bags

torch = pytest.importorskip("torch")

BAGS, Y, _ = planted_bags(n_bags=60)
NEW_BAGS, NEW_Y, NEW_KEYS = planted_bags(n_bags=60, seed=1)
every_pooling = pytest.mark.parametrize("pooling", ["attention", "gated", "max", "mean"])


def scores(bags=BAGS, new=NEW_BAGS, **settings):
    return Network(epochs=3, **settings).fit(bags, Y).decision_function(new)


@cache
def default_scores():
    return scores()


@every_pooling
def test_finds_the_planted_instance(pooling):
    model = Network(pooling, epochs=15).fit(BAGS, Y)
    assert model.score(NEW_BAGS, NEW_Y) > 0.85
    truth = [np.arange(len(bag)) == key for bag, key in zip(NEW_BAGS, NEW_KEYS, strict=True)]
    found = model.instance_scores(NEW_BAGS)
    assert roc_auc_score(np.concatenate(truth), np.concatenate(found)) > 0.98


def test_gated_attention_is_the_papers_formula_with_the_outputs_lead():
    model = Network("gated", epochs=2, n_members=2, calibrate=False).fit(BAGS, Y)
    bag = NEW_BAGS[1]
    names, outputs, by_instance = ["query", "gate", "attention", "output", "lead"], [], []
    for member in range(2):
        layers = ([one[member] for one in model.layers_[name]] for name in names)
        W, b = (np.hsplit(one, 2)[member] for one in model.layers_["hidden"])
        (V, v), (U, u), (w, w0), (C, c), (lead, l0) = layers
        h = np.maximum(bag @ W + b, 0)
        logits = (np.tanh(h @ V + v) * expit(h @ U + u)) @ w + w0 + lead * (h @ C + c) + l0
        outputs.append(softmax(logits.ravel()) @ h @ C + c)
        by_instance.append((logits + np.log(expit(h @ C + c))).ravel())
    np.testing.assert_allclose(model.decision_function([bag]), np.mean(outputs))
    np.testing.assert_allclose(model.instance_scores([bag])[0], np.mean(by_instance, axis=0))


@every_pooling
def test_training_pools_as_prediction_does(pooling):
    from miltool.methods.neural.training import _torch_bag_reducer

    model, bags = Network(pooling, epochs=2, calibrate=False).fit(BAGS, Y), as_bags(BAGS)
    parts = map(torch.tensor, model._forward(bags))
    pooled = poolings.pool(pooling, _torch_bag_reducer(bags.sizes, "cpu"), *parts)
    np.testing.assert_allclose(pooled.mean(axis=1), model.decision_function(BAGS))


def test_a_wide_layer_takes_smaller_steps_and_a_bias_does_not_decay():
    from miltool.methods.neural.optimiser import AveragedAdamW

    start = np.random.default_rng(0).normal(size=(128, 2)), np.ones(2)
    ours, theirs = ([torch.tensor(array, requires_grad=True) for array in start] for _ in range(2))
    settings = Network(learning_rate=0.1, weight_decay=0.5)
    optimiser = AveragedAdamW(ours, [128, None], settings, fused=True)
    groups = [{"params": theirs[0], "lr": 0.05}, {"params": theirs[1], "weight_decay": 0}]
    reference = torch.optim.AdamW(groups, 0.1, weight_decay=0.5)
    for _ in range(5):
        before = theirs[0].detach().clone()
        reference.zero_grad()
        for matrix, bias in (ours, theirs):
            (matrix + bias).sin().sum().backward()
        optimiser.step()
        reference.step()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(optimiser.averages[0], 0.2 * before + 0.8 * theirs[0].detach())


@every_pooling
@pytest.mark.parametrize("y", [Y, np.arange(60) % 3, np.linspace(100, 200, 60)])
def test_removal_equals_scoring_the_bag_without_the_instance(pooling, y):
    is_target = y.dtype.kind == "f"
    model = (NetworkRegressor if is_target else Network)(pooling, epochs=1).fit(BAGS, y)
    score, bag = model.predict if is_target else model.decision_function, NEW_BAGS[1]
    whole = score([bag]).ravel()
    without = score([np.delete(bag, row, axis=0) for row in range(len(bag))])
    expected = (whole - without.reshape(len(bag), -1))[:, whole.argmax()]
    np.testing.assert_allclose(model.instance_scores([bag], by="removal")[0], expected, atol=1e-9)


def test_predicts_a_target_in_any_unit():
    targets, new = (
        np.array([5e6 + 1e3 * bag[:, 0].max() for bag in bags]) for bags in (BAGS, NEW_BAGS)
    )
    assert NetworkRegressor(epochs=25).fit(BAGS, targets).score(NEW_BAGS, new) > 0.85
    np.testing.assert_allclose(
        NetworkRegressor(epochs=1).fit(BAGS, np.full(60, 7)).predict(BAGS), 7
    )


def test_the_features_units_do_not_matter():
    bags, new = ([1e9 + bag * [1, 1e3, 1, 1e6, 1] for bag in some] for some in (BAGS, NEW_BAGS))
    np.testing.assert_allclose(scores(bags, new), default_scores(), atol=1e-3)


def test_weights_decide_between_bags_that_disagree():
    bags, y = [np.full((2, 1), side) for side in (0.0, 0.0, 1.0, 1.0)], [0, 1, 0, 1]
    model = Network(noise=0, calibrate=False).fit(bags, y, sample_weight=[4, 1, 1, 4])
    np.testing.assert_allclose(model.predict_proba(bags)[:, 1], [0.2, 0.2, 0.8, 0.8], atol=0.03)


def test_stops_early_on_noise_and_keeps_the_best_epoch():
    y = np.arange(60) // 30
    model = Network(patience=4).fit(BAGS, y)
    assert model.epoch_ - 51 == np.argmin(model.losses_) < len(model.losses_) < 30  # 200 steps on
    shorter = Network(epochs=model.epoch_).fit(BAGS, y)
    np.testing.assert_array_equal(shorter.decision_function(BAGS), model.decision_function(BAGS))
    assert Network(epochs=2, patience=None).fit(BAGS, y).losses_ == []


def test_holds_out_whole_groups_and_trains_on_the_rest(monkeypatch):
    from miltool.methods.neural.training import LayersTrainer

    taught, groups = np.zeros((60, 5), dtype=bool), np.arange(60) // 4

    def note(trainer, batch):
        taught[batch] = trainer.weights[batch] > 0

    monkeypatch.setattr(LayersTrainer, "step", note)
    Network(epochs=1).fit(Bags(np.vstack(BAGS), list(map(len, BAGS)), groups=groups), Y)
    assert (taught.sum(axis=1) == 4).all()
    assert [(own.sum(), len(set(groups[own]))) for own in taught.T] == [(48, 12)] * 5


def test_the_held_out_loss_is_of_members_that_did_not_see_the_bag():
    y = np.arange(60) // 30
    wide = list(np.random.default_rng(0).normal(size=(60, 1, 80)))
    model = Network(epochs=30, noise=0).fit(wide, y)
    assert model.score(wide, y) == 1
    assert min(model.losses_) > np.log(2)


@pytest.mark.parametrize("seed", range(4))
def test_no_seed_stays_at_chance_on_a_few_dozen_bags(seed):
    bags, y = planted(60, *PLANTED["weak keys"][1:], seed=seed)
    new, new_y = planted(100, *PLANTED["weak keys"][1:], seed=99)
    model = Network(epochs=30, random_state=seed).fit(bags, y)
    assert roc_auc_score(new_y, model.decision_function(new)) > 0.9


def test_on_sparse_counts_it_goes_by_direction_and_is_saved_so(tmp_path):
    rng = np.random.default_rng(0)
    counts = (rng.random((120, 4, 60)) < 0.05) * 1.0
    counts[1::2, 0, :3] = 1
    counts *= np.exp(2 * rng.normal(size=(120, 4, 1)))  # texts of very different lengths
    miltool.save_model(Network(epochs=20).fit(list(counts[:60]), Y), tmp_path / "model")
    scores = miltool.load_model(tmp_path / "model").decision_function(list(counts[60:]))
    assert roc_auc_score(Y, scores) > 0.93


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"width": 8},
        {"batch_size": 4},
        {"weight_decay": 5},
        {"noise": 0},
        {"n_members": 2},
    ],
)
def test_is_repeatable_and_heeds_each_setting(change):
    changed = scores(**change)
    np.testing.assert_array_equal(changed, scores(**change))
    assert not np.allclose(changed, default_scores(), atol=1e-3)


def test_leaves_pytorch_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    torch.set_num_threads(2)
    with torch.no_grad():
        scores()
    after = torch.get_num_threads()
    torch.set_num_threads(threads)
    assert after == 2
    assert torch.equal(torch.get_rng_state(), state)


def test_streams_float32_from_disk_to_the_same_model(tmp_path, monkeypatch):
    tiles = np.random.default_rng(0).normal(3, 2, (60 * 400, 100)).astype(np.float32)
    np.save(tmp_path / "tiles.npy", tiles)
    on_disk = Bags(np.load(tmp_path / "tiles.npy", mmap_mode="r"), [400] * 60)
    monkeypatch.setattr(Bags, "sample", lambda bags: bags.rows(np.arange(500)))
    expected = scores(on_disk.loaded(), on_disk.loaded(), noise=0, n_members=1)
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 1000)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 400_000)
    tracemalloc.start()
    streamed = scores(on_disk, on_disk, noise=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(streamed, expected, atol=2e-3)
    assert peak < tiles.nbytes / 3


def test_without_pytorch_it_predicts_but_does_not_train(tmp_path, monkeypatch):
    miltool.save_model(Network(epochs=3).fit(BAGS, Y), tmp_path / "model")
    expected = default_scores()
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "miltool.methods.neural.training")
    loaded = miltool.load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(NEW_BAGS), expected)
    with pytest.raises(miltool.MiltoolError, match=r'pip install "\.\[torch\]"'):
        loaded.fit(BAGS, Y)


def test_a_missing_gpu_and_divergence_are_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(miltool.MiltoolError, match="finds no GPU"):
        scores(device="cuda")
    with pytest.raises(miltool.MiltoolError, match="lower its learning_rate"):
        scores(learning_rate=1e20)


def test_finds_nines_among_digits():
    bag_auc, instance_auc = aucs(Network(), seed=0)
    assert bag_auc >= 0.97
    assert instance_auc >= 0.95
