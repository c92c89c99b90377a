"""What a fitted method remembers of its training bags' covariates."""

from dataclasses import dataclass, field

import pandas as pd

from miltool.core.bags import Feature
from miltool.core.inputs import as_rows
from miltool.core.rounding import widened

COVARIATES_UNUSED = "The covariates did not help, and have no weight."  # stored results hold it


@dataclass(frozen=True)
class KnownCovariates:
    """`ranges` has the rounded range of each that is a number, and `missing` each one's share of
    bags without a value."""

    features: tuple[Feature, ...] = ()
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    missing: tuple[float, ...] = ()

    @classmethod
    def of(cls, table: pd.DataFrame | None) -> "KnownCovariates":
        if table is None:
            return cls()
        rows = as_rows(table)
        features, values = rows.features or (), pd.DataFrame(rows.instances)
        lows, highs = widened(values.min().to_numpy(), values.max().to_numpy())
        ends = zip(features, lows.tolist(), highs.tolist(), strict=True)
        ranges = {
            feature.name: (low, high) for feature, low, high in ends if not feature.categories
        }
        return cls(features, ranges, tuple(values.isna().mean().tolist()))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]
