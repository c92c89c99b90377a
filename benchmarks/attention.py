"""`network` beside torchmil's ABMIL of the same size: accuracy on the same folds, and epoch time.

    pip install torchmil
    python -m benchmarks.attention [accuracy] [speed]

torchmil has no training loop, so it gets a usual one: standardised features, Adam at 0.001 with a
weight decay of 0.0001, 8 padded bags a step, and the best of up to 100 epochs on a held-out fifth.
"""

import sys
import time
from copy import deepcopy

import numpy as np
import torch
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
from torch.nn.utils.rnn import pad_sequence
from torchmil.models import ABMIL

import miltool
from benchmarks.measuring import DATASETS
from miltool.methods.neural.training import reproducible_torch

WIDTH = miltool.Network().width


def abmil(n_features):
    torch.manual_seed(0)
    hidden = torch.nn.Sequential(torch.nn.Linear(n_features, WIDTH), torch.nn.ReLU())
    model = ABMIL(in_shape=(n_features,), att_dim=WIDTH, feat_ext=hidden)
    return model, torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-4, fused=True)


def padded(bags):
    if len(bags) == 1:
        return bags[0][None], None
    masks = [torch.ones(len(bag), dtype=torch.bool) for bag in bags]
    return pad_sequence(bags, batch_first=True), pad_sequence(masks, batch_first=True)


def loss_of(model, bags, y, chosen):
    _, losses = model.compute_loss(y[chosen], *padded([bags[bag] for bag in chosen]))
    return sum(losses.values())


def epoch(model, optimiser, bags, y, order, batch_size):
    for first in range(0, len(order), batch_size):
        optimiser.zero_grad()
        loss_of(model, bags, y, order[first : first + batch_size]).backward()
        optimiser.step()


class Torchmil(miltool.BagClassifier):
    def _fit(self, bags, y, weights):
        self.scaler_ = StandardScaler().fit(bags.instances)
        train, held = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
        model, optimiser = abmil(bags.n_features)
        tensors, targets = self._tensors(bags), torch.tensor(y, dtype=torch.float32)
        rng, losses = np.random.default_rng(0), []
        while len(losses) < 100 and (not losses or len(losses) - np.argmin(losses) <= 10):
            epoch(model, optimiser, tensors, targets, rng.permutation(train), 8)
            with torch.no_grad():
                losses.append(loss_of(model, tensors, targets, held).item())
            if losses[-1] == min(losses):
                best = deepcopy(model.state_dict())
        model.load_state_dict(best)
        self.model_ = model

    def _scores(self, bags):
        return self.model_(*padded(self._tensors(bags))).detach().numpy()

    def _tensors(self, bags):
        scaled = torch.tensor(self.scaler_.transform(bags.instances), dtype=torch.float32)
        return scaled.split(bags.sizes.tolist())


def accuracy():
    print("Accuracy, 10 folds:", *DATASETS, "mean")
    datasets, folds = [miltool.load_dataset(name) for name in DATASETS], miltool.BagFolds(10)
    for name, model in {"network": miltool.Network(), "torchmil": Torchmil()}.items():
        runs = [cross_val_score(model, one.bags, one.labels, cv=folds) for one in datasets]
        row = 100 * np.mean(runs, axis=1)
        print(name, *(f"{value:.1f}" for value in [*row, row.mean()]), flush=True)


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def our_epoch(trainer, order):
    for first in range(0, len(order), trainer.estimator.batch_size):
        trainer.step(order[first : first + trainer.estimator.batch_size])
    trainer.parameters()


def epoch_times(bags, y):
    """Medians of 7 epochs each, taken in turn. torchmil gets its tensors ready and standardised."""
    rng = np.random.default_rng(0)
    network = miltool.Network()
    trainers = [network._make_trainer(bags, y, np.ones((len(y), n)), 1, rng) for n in (5, 1)]
    scaler = StandardScaler().fit(bags.sample())
    tensors = [torch.tensor(scaler.transform(bag), dtype=torch.float32) for bag in bags]
    order, targets = rng.permutation(len(y)), torch.tensor(y).float()
    theirs = [(epoch, *abmil(bags.n_features), tensors, targets, order, size) for size in (1, 16)]
    runs = [*((our_epoch, one, order) for one in trainers), *theirs]
    return np.median([[cpu_seconds(*run) for run in runs] for _ in range(7)], axis=0)


def speed():
    print("CPU ms an epoch: network with 5 members, with 1; torchmil with 1 bag a step, with 16")
    datasets = {name: miltool.load_dataset(name) for name in DATASETS}
    cases = {name: (one.bags, one.y) for name, one in datasets.items()}
    tiles = np.random.default_rng(0).standard_normal((16 * 4000, 1024), dtype=np.float32)
    cases["16 slides"] = miltool.Bags(tiles, [4000] * 16), np.arange(16) % 2
    for name, (bags, y) in cases.items():
        with reproducible_torch(bags, seed=0):
            print(name, *(f"{1000 * seconds:.0f}" for seconds in epoch_times(bags, y)), flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ["accuracy", "speed"]:
        {"accuracy": accuracy, "speed": speed}[part]()
