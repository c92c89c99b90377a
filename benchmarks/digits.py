"""Networks on real images: bags of scikit-learn's digits, positive if they hold a nine.

python -m benchmarks.digits [--torchmil]
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import miltool

SEEDS = range(5)


def bags_of(images, digits, n_bags, rng):
    """Bags of 5 to 15 images, their labels, and which of all their instances are nines."""
    members = [rng.choice(len(images), rng.integers(5, 16), replace=False) for _ in range(n_bags)]
    nines = [digits[chosen] == 9 for chosen in members]
    labels = np.array([is_nine.any() for is_nine in nines], dtype=int)
    return [images[chosen] for chosen in members], labels, np.concatenate(nines)


def aucs(model, seed):
    """Bag and instance AUC on 500 bags, after training on 300 that share no image with them."""
    rng = np.random.default_rng(seed)
    images, digits = load_digits(return_X_y=True)
    train, test = train_test_split(np.arange(len(digits)), test_size=0.4, random_state=seed)
    model.fit(*bags_of(images[train], digits[train], 300, rng)[:2])
    bags, labels, nines = bags_of(images[test], digits[test], 500, rng)
    return (
        roc_auc_score(labels, model.decision_function(bags)),
        roc_auc_score(nines, np.concatenate(model.instance_scores(bags))),
    )


def report(name, spec):
    start = time.process_time()
    runs = np.array([aucs(miltool.make_method(spec), seed) for seed in SEEDS])
    cells = [f"{column.mean():.3f} ({column.min():.3f})" for column in runs.T]
    seconds = (time.process_time() - start) / len(SEEDS)
    print(f"{name:10} {cells[0]:17} {cells[1]:22} {seconds:.0f}", flush=True)


def report_torchmil():
    from benchmarks.deep_models import CLAM

    class BareCLAM(CLAM):
        """Without its clustering loss."""

        def training_loss(self, bag, y):
            return self.model.compute_loss(y[None], bag[None])[1]["BCEWithLogitsLoss"]

    miltool.register("bare_clam", BareCLAM)
    for name in ["clam", "bare_clam", "dsmil", "transmil"]:
        report(name, name)


if __name__ == "__main__":
    print("method     bag AUC (lowest)  instance AUC (lowest)  CPU s a draw")
    for pooling in ["attention", "gated", "max", "mean"]:
        report(pooling, {"type": "network", "pooling": pooling})
    if "--torchmil" in sys.argv:
        report_torchmil()
