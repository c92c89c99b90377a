"""What a fitted method remembers of the covariates of its training bags.

A *covariate* describes a whole bag, as a patient's age does. A model compares the covariates of new
bags with this summary, to match them by name and to notice unusual values.

`COVARIATES_UNUSED` is the remark of a fit that gave the covariates no weight. Stored results are
searched for this very text, so it must not change.
"""

from dataclasses import dataclass, field

import pandas as pd

from miltool.core.bags import Feature
from miltool.core.inputs import as_singleton_bags
from miltool.core.rounding import round_outwards

COVARIATES_UNUSED = "The covariates did not help, and have no weight."


@dataclass(frozen=True)
class KnownCovariates:
    """A summary of the training covariates. It is empty if there were none.

    Attributes
    ----------
    features : tuple of Feature
        The name of each covariate, with its categories if it is not numeric.
    ranges : dict of str to (float, float)
        The minimum and maximum of each numeric covariate, rounded down and up respectively.
    missing : tuple of float
        For each covariate, the fraction of bags that had no value.
    """

    features: tuple[Feature, ...] = ()
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    missing: tuple[float, ...] = ()

    @classmethod
    def from_table(cls, covariates: pd.DataFrame | None) -> "KnownCovariates":
        """Summarise a table that has a row for each bag and a column for each covariate."""
        if covariates is None:
            return cls()
        rows = as_singleton_bags(covariates)  # the table as floats; each row is a one-instance bag
        features, values = rows.features or (), pd.DataFrame(rows.instances)
        lows, highs = round_outwards(values.min().to_numpy(), values.max().to_numpy())
        bounds = zip(features, zip(lows.tolist(), highs.tolist(), strict=True), strict=True)
        ranges = {feature.name: ends for feature, ends in bounds if not feature.categories}
        return cls(features, ranges, tuple(values.isna().mean().tolist()))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]
