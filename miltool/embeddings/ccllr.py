"""The class-conditional log likelihood ratio embedding: Algorithm 1 and Equation 8."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.transformer import BagTransformer
from miltool.core.params import with_constructor
from miltool.core.sharing import shared
from miltool.embeddings.densities import BinnedDensity, KernelDensity
from miltool.embeddings.normal_density import (
    NormalDensity,
    cell_widths,
    residues,
    sample_cell_widths,
)

Density = Literal["normal", "equal_width", "equal_frequency", "kernel"]
Aggregation = Literal["mean_log", "sum_log", "printed", "bounded"]
Bins = Annotated[int, Field(ge=2, le=10_000)]
Floor = Annotated[float, Field(ge=1e-300, lt=1)]

_TERMS = {"printed": np.exp, "bounded": expit}  # what is summed, if not the log ratio itself


@with_constructor
class CCLLR(BagTransformer):
    """Describes a bag by how much each feature's values favour the positive class.

    Instances take their bag's label and the weight N/(M·nᵢ). `transform` has shape
    (n_bags, n_features); with more than two classes, one such block for each against the rest.

    Bags too large for memory are read in chunks. The normal density's grid, and the other
    densities altogether, then come from evenly spaced instances of each bag.

    EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional log
    likelihood ratio", 2009.

    Parameters
    ----------
    density : normal, equal_width, equal_frequency or kernel
        How each feature's distribution in each class is estimated.
    aggregation : mean_log, sum_log, printed or bounded
        With r the ratios of a bag's m instances: the mean of ln r; their sum, which reproduces the
        paper; Equation 8 as printed, (ln Σ r)/m; or the mean of r/(1 + r).
    bins : int
        The number of bins of the two binned densities.
    floor : float
        The least probability that a value can have.
    """

    _needs_classes = True
    _streams = True

    density: Density = "normal"
    aggregation: Aggregation = "mean_log"
    bins: Bins = 10
    floor: Floor = 1e-75

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        positives = [1] if y.max() == 1 else range(y.max() + 1)
        labels = [(y == code).astype(np.intp) for code in positives]
        settings = (self.density, self.bins, y.tobytes(), weights.tobytes())
        self.densities_ = shared(bags, settings, lambda: self._estimate(bags, labels, weights))
        if self.aggregation == "sum_log":
            X = bags.instances if not bags.is_large else np.zeros((1, bags.n_features))
            constants = np.where(np.not_equal(X, X[0]).any(axis=0), 0, X[0])
            shares = bags.instance_weights(weights)
            self.residues_ = np.hstack(
                [residues(constants, bags.spread(one), shares) for one in labels]
            )

    def _estimate(self, bags: Bags, labels: list[Ints], weights: Floats) -> list[Any]:
        sample = _thinned(bags) if bags.is_large else bags
        if self.density == "normal":
            widths = cell_widths(sample.instances)
            return [NormalDensity(bags, y, _shares(bags, weights), widths) for y in labels]
        X, shares = sample.instances, sample.instance_weights(weights)
        if self.density == "kernel":
            return [KernelDensity(X, sample.spread(y), shares) for y in labels]
        equal_width = self.density == "equal_width"
        return [BinnedDensity(X, sample.spread(y), shares, self.bins, equal_width) for y in labels]

    def _boost(self, bags: Bags, y: Ints, weights: Floats, draws: Ints) -> Floats:
        """Fit the normal density on `bags[draws]`, weighted, and transform all the bags.

        The rounds of boosting sort the columns once, and weigh a bag instead of repeating it.
        """
        columns, sizes = bags.sorted_columns, bags.sizes[draws]
        totals = np.bincount(draws, weights, minlength=len(bags))
        widths = sample_cell_widths(columns, bags.n_features, bags.spread(totals > 0).nonzero()[0])
        self.densities_ = [NormalDensity(bags, y, totals / bags.sizes, widths)]
        if self.aggregation == "sum_log":
            constants = bags.instances[0].copy()
            constants[columns.features] = 0
            shares = np.repeat(weights * sizes.sum() / weights.sum() / sizes, sizes)
            self.residues_ = residues(constants, np.repeat(y[draws], sizes), shares)
        return self._from_sums(self.densities_[0].sums_of_sorted(bags, self.floor), bags.sizes)

    def _transform(self, bags: Bags) -> Floats:
        return self._from_sums(self._sums(bags), bags.sizes)

    def _transform_only(self, bags: Bags, features: Ints) -> Floats:
        """Vectors of a normal density's log ratios that are right in these features alone."""
        sums, X = np.zeros((len(bags), bags.n_features)), bags.instances.take(features, axis=1)
        sums[:, features] = self.densities_[0].only(features).sums(X, bags.offsets, self.floor)
        return self._from_sums(sums, bags.sizes)

    def _sums(self, bags: Bags) -> Floats:
        """Each bag's sum of the aggregation's terms."""
        term = _TERMS.get(self.aggregation)

        def compute() -> Floats:
            if term is None and self.density == "normal":
                X, offsets = bags.instances, bags.offsets
                return np.hstack([one.sums(X, offsets, self.floor) for one in self.densities_])
            parts = ((chunk, self._log_ratios(chunk)) for chunk in bags.chunks())
            return np.vstack([c.pool(np.add, term(r) if term else r) for c, r in parts])

        return shared(bags, (*self.densities_, self.floor, term), compute)

    def _without_each(self, bag: Bags) -> Floats | None:
        if self.aggregation == "printed":  # its sum can be all one instance's, and cancel
            return None
        terms = self._log_ratios(bag)
        terms = expit(terms) if self.aggregation == "bounded" else terms
        return self._from_sums(terms.sum(axis=0) - terms, bag.spread(bag.sizes - 1))

    def _from_sums(self, sums: Floats, sizes: Ints) -> Floats:
        if self.aggregation == "sum_log":
            return sums + sizes[:, None] * self.residues_
        return (np.log(sums) if self.aggregation == "printed" else sums) / sizes[:, None]

    def _instance_log_ratios(self, bags: Bags) -> Floats:
        """Shape (n_instances,): each instance's log ratios, summed over the features."""
        return np.hstack([self._log_ratios(chunk).sum(axis=1) for chunk in bags.chunks()])

    def _log_ratios(self, bags: Bags) -> Floats:
        return np.hstack([one.log_ratios(bags.instances, self.floor) for one in self.densities_])


def _shares(bags: Bags, weights: Floats) -> Floats:
    return weights * bags.n_instances / weights.sum() / bags.sizes


def _thinned(bags: Bags) -> Bags:
    """Evenly spaced instances of each bag: about one chunk in all, and at least one a bag."""
    most = max(1, limits.CHUNK_CELLS // (bags.n_features * len(bags)))
    parts = [bag[:: -(-len(bag) // most)] for bag in bags]
    return Bags(np.concatenate(parts, dtype=np.float64), [len(part) for part in parts])
