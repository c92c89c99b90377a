"""What a network does about a GPU, which is imitated here."""

from pathlib import Path

import numpy as np
import pytest

import miltool
from miltool.core.inputs import as_bags
from miltool.experiments.evaluation import Job, JobData, run_job
from miltool.experiments.folds import Split
from tests.methods.test_own_network import BAGS, Maximum, Y, method, scores
from tests.synthetic import write_csv

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("own_registry", "in_an_empty_folder")


@pytest.fixture
def gpu(monkeypatch):
    """As CUDA's, its generator is listed only once it has started. Tensors stay on the CPU."""
    generator, as_tensor = torch.Generator(), torch.as_tensor

    def start():
        monkeypatch.setattr(torch.cuda, "default_generators", (generator,))

    def on_cpu(values, dtype=None, device=None):
        start() if device == "cuda" else None
        return as_tensor(values, dtype=dtype)

    monkeypatch.setattr(torch.cuda, "default_generators", ())
    monkeypatch.setattr(torch.cuda, "init", start)
    monkeypatch.setattr(torch, "as_tensor", on_cpu)
    monkeypatch.setattr("miltool.methods.neural.base.TorchPredictor.fit_device", lambda _: "cuda")
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    return generator


def test_the_first_fit_is_seeded_and_deterministic(gpu):
    modes = set()

    class Dropping(Maximum):
        def forward(self, bag):
            modes.add(torch.are_deterministic_algorithms_enabled())
            return super().forward(bag * torch.rand(bag.shape, generator=gpu))

    state = gpu.get_state()
    np.testing.assert_array_equal(scores(Dropping, epochs=1), scores(Dropping, epochs=1))
    assert modes == {True}
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.equal(gpu.get_state(), state)


def test_a_frozen_recurrent_layer_passes_gradients_without_its_dropout():
    class AsOnCudnn(nn.LSTM):
        def forward(self, rows):
            outputs, _ = super().forward(rows)
            if outputs.requires_grad and not self.training:
                outputs.register_hook(lambda _: pytest.fail("cuDNN needs the training mode."))
            assert torch.equal(outputs, super().forward(rows)[0])
            return outputs

    class Recurrent(Maximum):
        def __init__(self, n_features, n_outputs):
            super().__init__(n_features, n_outputs)
            self.layers[1] = AsOnCudnn(8, 8, num_layers=2, dropout=0.5).requires_grad_(False)

    assert np.ptp(scores(Recurrent, epochs=1))


def run_out(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


class Greedy(Maximum):
    forward = run_out


class OwnEstimator(miltool.BagClassifier):
    _fit = _scores = run_out


@pytest.mark.parametrize("name", ["network", "greedy", "own_estimator"])
def test_a_full_gpu_is_named_with_its_cure(name, cli, monkeypatch):
    monkeypatch.setattr("miltool.methods.neural.training.LayersTrainer.step", run_out)
    miltool.register("greedy", Greedy)
    miltool.register("own_estimator", OwnEstimator)
    write_csv("toy.csv", BAGS[:8], Y[:8])
    assert "`device: cpu`" in cli("fit", "toy.csv", "--method", name, "-o", "m").stderr
    assert not Path("m").exists()
    with pytest.raises(miltool.MiltoolError, match="`device: cpu`"):
        miltool.fit("toy.csv", name)
    material, split = JobData(as_bags(BAGS), Y, 2), Split(1, 1, np.arange(8), np.arange(8))
    _, outcomes = run_job(material, Job("toy", "", split, {name: miltool.make_method(name)}))
    assert "`device: cpu`" in outcomes[name]["failure"]


def test_so_it_is_for_a_bare_estimator():
    with pytest.raises(miltool.MiltoolError, match="`device: cpu`"):
        method(Greedy).fit(BAGS, Y)
