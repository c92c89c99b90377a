"""Which population: tests what each kind of instance, such as a cell type, adds to a model's score.

A population's *part* in a bag is the sum of its instances' scores, each less the average score,
over the number of all the bag's instances. So the parts add up to how far the bag's mean instance
score lies above the average. A part is large if the population scores high, or is frequent, or
both. Each part is regressed on the outcome, with a bag or a group of bags as the unit of the test.

Only one model's scores are compared with each other: the average is that of one test fold, and the
regression has an intercept for each fold. It also has one for each *stratum*, which is a value of a
column such as the batch that predicts the outcome, and a slope for each of the bags' covariates.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import (  # the distribution function of Student's t, and its inverse
    stdtr,
    stdtrit,
)

from miltool.core.bags import Floats, Ints, Mask
from miltool.core.inputs import as_singleton_bags
from miltool.datasets.dataset import Dataset
from miltool.numeric.multiple_tests import holm

# Under cross-validation each bag helps to train the model that scores another, and the reverse. So
# each pair of bags enters the estimate twice, which doubles the variance that the residuals show.
_CROSS_VALIDATION_FACTOR = 2
_ROUNDING = 1e-9
_MAX_SCORE = 1e100  # so that squares are finite


class PopulationEffect(NamedTuple):
    """A population's row of populations.csv, and then its `share_difference`.

    `share` is its mean share of a bag's instances, from 0 to 1. `difference` is its part in the
    positive bags less that in the negative ones or, for a number or a risk, per standard deviation
    of the outcome. With more classes it is the mean of each class against the rest. `low` and
    `high` bound a 95% interval. `p` is one-sided, with Holm's correction for all the populations.
    `share_difference` is the same contrast of its share, and is NaN for more than two classes.
    """

    population: str
    share: float
    difference: float
    low: float
    high: float
    p: float
    share_difference: float


class ScoredFold(NamedTuple):
    """The indices of the `bags` that one model scored, and the `scores` of their instances.

    The scores have the shape (n_instances,) or, with more than two classes, a column for each.
    """

    bags: Ints
    scores: Floats


class _Contrast(NamedTuple):
    """Each population's `difference` between the outcomes, with its `variance` on `df` degrees."""

    difference: Floats
    variance: Floats
    df: float


def population_effects(
    data: Dataset, repeats: Sequence[Sequence[ScoredFold]], strata: Ints | None
) -> list[PopulationEffect]:
    """Return a row for each population that the bags have, the strongest first.

    `repeats` has the folds of each repeat of a cross-validation, or just one fold for a test set.
    The strongest has the largest difference for its standard error. Where no fold and stratum has
    bags with different outcomes, only the shares are known, and the rest is NaN.
    """
    assert data.populations is not None
    populations = data.populations.remove_unused_categories()
    codes = np.split(populations.codes.astype(np.intp), data.bags.offsets[1:-1])
    n_populations, outcome = len(populations.categories), _outcome_columns(data)
    shares = np.array([np.bincount(bag, minlength=n_populations) / len(bag) for bag in codes])
    groups = np.arange(len(shares)) if data.bags.groups is None else data.bags.groups
    nuisance, is_complete = _nuisance_columns(data, strata)
    of_parts, of_shares = [], []
    for folds in map(_on_one_scale, repeats):
        bags = np.concatenate([fold.bags for fold in folds])
        fold_of_bag = np.repeat(np.arange(len(folds)), [len(fold.bags) for fold in folds])
        parts = np.concatenate([_parts(fold, codes, shares) for fold in folds])
        is_tested = is_complete[bags]
        bags, fold_of_bag, parts = bags[is_tested], fold_of_bag[is_tested], parts[is_tested]
        design = outcome[bags], fold_of_bag, nuisance[bags], groups[bags]
        of_parts.append(_contrast(parts, *design))
        of_shares.append(_contrast(np.dstack([shares[bags]] * outcome.shape[1]), *design))
    difference, variance, df = (np.mean(values, axis=0) for values in zip(*of_parts, strict=True))
    is_cross_validated = len(repeats[0]) > 1
    error = np.sqrt(variance * (_CROSS_VALIDATION_FACTOR if is_cross_validated else 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where((difference == 0) & (error == 0), 0, difference / error)
    margin = stdtrit(df, 0.975) * error
    low, high = difference - margin, difference + margin
    if is_cross_validated:  # without a signal, a fold's model errs against that fold's own bags
        high = np.maximum(high, 0)
    share_difference = np.mean([contrast.difference for contrast in of_shares], axis=0)
    if outcome.shape[1] > 1:
        share_difference[:] = np.nan
    numbers = [shares.mean(axis=0), difference, low, high, holm(stdtr(df, -t)), share_difference]
    rows = zip(map(str, populations.categories), np.column_stack(numbers).tolist(), strict=True)
    effects = [PopulationEffect(name, *values) for name, values in rows]
    return [effects[index] for index in np.lexsort([-difference, -t])]


def effects_table(effects: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Return the effects as a table, without `share_difference`."""
    table = pd.DataFrame(list(effects), columns=PopulationEffect._fields)
    return table.astype(dict.fromkeys(table.columns[1:], float)).iloc[:, :-1]


def _outcome_columns(data: Dataset) -> Floats:
    """Return the outcome as a column for each column of the scores."""
    if len(data.classes) > 2:
        return np.eye(len(data.classes))[data.y]
    if data.classes:
        return data.y[:, None].astype(float)
    target = data.task_type.selection_target(data.y, np.ones(len(data.y)))[:, None]
    return target / (target.std() or 1)


def _nuisance_columns(data: Dataset, strata: Ints | None) -> tuple[Floats, Mask]:
    """Return the standardised strata and covariates, and a mask of the bags that lack none.

    Filling a gap with the mean would leave that bag unadjusted, so it is not tested.
    """
    table = pd.DataFrame(index=range(len(data.ids)))
    if data.bags.covariates is not None:
        encoded = as_singleton_bags(data.bags.covariates)  # categories become codes
        for j, feature in enumerate(encoded.features or ()):
            values = encoded.instances[:, j]
            table[str(j)] = pd.Categorical(values) if feature.categories else values
    table["stratum"] = pd.Categorical(np.zeros(len(table)) if strata is None else strata)
    columns = pd.get_dummies(table, dtype=float)
    is_complete = table.dropna(axis=1, how="all").notna().all(axis=1).to_numpy()
    return ((columns - columns.mean()) / columns.std()).fillna(0).to_numpy(), is_complete


def _parts(fold: ScoredFold, codes: Sequence[Ints], shares: Floats) -> Floats:
    """Return the parts of a fold's bags, in the shape (n_bags, n_populations, n_score_columns).

    `codes` has the instances' populations for each of the data's bags.
    """
    scores = fold.scores
    sizes = np.array([len(codes[bag]) for bag in fold.bags])
    n_bags, n_populations = len(sizes), shares.shape[1]
    cells = np.concatenate([codes[bag] + n_populations * i for i, bag in enumerate(fold.bags)])
    sums = [np.bincount(cells, column, n_bags * n_populations) for column in scores.T]
    parts = np.column_stack(sums).reshape(n_bags, n_populations, -1) / sizes[:, None, None]
    parts -= shares[fold.bags, :, None] * parts.sum(axis=1).mean(axis=0)
    return np.where(np.abs(parts) > _ROUNDING * np.abs(scores).max(), parts, 0)


def _on_one_scale(folds: Sequence[ScoredFold]) -> list[ScoredFold]:
    """Return the folds' scores as columns, without outliers, and all with their average spread.

    Folds' models differ in scale, as with other penalties. The widest would drown the rest.
    """
    scores = [_without_outliers(fold.scores.reshape(len(fold.scores), -1)) for fold in folds]
    spreads = np.array([values.std(axis=0).mean() for values in scores])
    varies = spreads > _ROUNDING * np.array([np.abs(values).max() for values in scores])
    factors = spreads.mean() / np.where(varies, spreads, np.inf)
    return list(map(ScoredFold, (fold.bags for fold in folds), map(np.multiply, scores, factors)))


def _without_outliers(scores: Floats) -> Floats:
    """Cap the few scores that lie further beyond all others than those lie apart.

    One artefact, such as a doublet, would otherwise move the average and so every part.
    """
    scores = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
    n_extreme = min(max(1, len(scores) // 1000), (len(scores) - 1) // 4)  # at each end
    low, high = np.partition(scores, [n_extreme, -1 - n_extreme], axis=0)[
        [n_extreme, -1 - n_extreme]
    ]
    return np.clip(scores, 2 * low - high, 2 * high - low)


def _contrast(
    values: Floats, outcome: Floats, folds: Ints, nuisance: Floats, groups: Any
) -> _Contrast:
    """Regress each population's values on the outcome, within the folds and given `nuisance`.

    `values` has the shape (n_bags, n_populations, n_columns), and `outcome` (n_bags, n_columns).
    The slopes of the columns are averaged. The variance is the larger of two estimates: the
    sandwich, which allows for groups and unequal spreads, and the classical one, which is steadier
    with few bags of a class. The degrees of freedom are few if a few groups carry the contrast.
    """
    unknown = np.full(values.shape[1], np.nan)
    if not len(values):
        return _Contrast(unknown, unknown, np.nan)
    x, n_terms = _residuals(outcome, folds, nuisance)
    residuals = _residuals(values.reshape(len(x), -1), folds, nuisance)[0].reshape(values.shape)
    varies = np.square(x).sum(axis=0) > _ROUNDING * len(x)
    group_codes, group_ids = pd.factorize(groups)
    df = len(x) - n_terms - 1.0
    if varies.any():
        # The folds' intercepts cost groups only as far as the contrast is between them.
        group_means = pd.DataFrame(x).groupby(group_codes).transform("mean").to_numpy()
        between_groups = np.square(group_means).sum() / np.square(x).sum()
        df = min(df, round(len(group_ids) - 1 - between_groups * len(set(folds)), 6))
    if not varies.any() or df < 1:
        return _Contrast(unknown, unknown, np.nan)
    x, residuals = x[:, varies], residuals[:, :, varies]
    weights = x / np.square(x).sum(axis=0)
    slopes = np.einsum("bc,bpc->pc", weights, residuals)
    residuals = residuals - x[:, None] * slopes
    weights /= x.shape[1]
    influence = pd.DataFrame(np.einsum("bc,bpc->bp", weights, residuals)).groupby(group_codes).sum()
    sandwich = np.square(influence.to_numpy()).sum(axis=0) * len(group_ids) / df
    classical = np.einsum("cd,bpc,bpd->p", weights.T @ weights, residuals, residuals)
    classical /= len(x) - n_terms - 1
    leverage = np.bincount(group_codes, np.square(weights).sum(axis=1))
    df = min(df, max(1, leverage.sum() ** 2 / np.square(leverage).sum() - 1))
    difference = slopes.mean(axis=1)
    difference[np.abs(difference) <= _ROUNDING * np.abs(values).max()] = 0
    return _Contrast(difference, np.maximum(sandwich, classical), df)


def _residuals(values: Floats, folds: Ints, nuisance: Floats) -> tuple[Floats, int]:
    """Return what the folds and `nuisance` leave of the columns, and the number of those terms."""
    table = pd.DataFrame(np.hstack([nuisance, values]))
    centred = (table - table.groupby(folds).transform("mean")).to_numpy()
    nuisance, values = np.hsplit(centred, [nuisance.shape[1]])
    axes, lengths, _ = np.linalg.svd(nuisance, full_matrices=False)
    axes = axes[:, lengths > _ROUNDING * len(axes)]  # a column may be constant within each fold
    return values - axes @ (axes.T @ values), len(set(folds)) + axes.shape[1]
