"""torchmil's CLAM, DSMIL and TransMIL as methods for classes. It is a plugin."""

from torch import nn
from torchmil import models

import miltool


class Torchmil(nn.Module):
    _multiclass = False

    def forward(self, bag):
        return self.model(bag[None], return_att=True)  # as a batch of one bag

    def training_loss(self, bag, y):
        if y not in (0, 1):
            raise ValueError("torchmil's models are for classes.")
        _, losses = self.model.compute_loss(y[None], bag[None])
        return sum(losses.values())


def hidden(n_features, width):
    return nn.Sequential(nn.Linear(n_features, width), nn.ReLU())


class CLAM(Torchmil):
    def __init__(self, n_features, n_outputs, width=32, k_sample=1):
        super().__init__()
        layer = hidden(n_features, width)
        self.model = models.CLAM_SB((n_features,), width, k_sample=k_sample, feat_ext=layer)


class DSMIL(Torchmil):
    def __init__(self, n_features, n_outputs, width=32):
        super().__init__()
        self.model = models.DSMIL((n_features,), width, feat_ext=hidden(n_features, width))


class TransMIL(Torchmil):
    def __init__(self, n_features, n_outputs, width=32):
        super().__init__()
        self.model = models.TransMIL((n_features,), width, feat_ext=hidden(n_features, width))


miltool.register("clam", CLAM)
miltool.register("dsmil", DSMIL)
miltool.register("transmil", TransMIL)
