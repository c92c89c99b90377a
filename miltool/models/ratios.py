"""Hazard ratios and odds ratios of a model's score, adjusted for the covariates.

They come from one unpenalised regression of the outcome on all the *terms*: the score, each numeric
covariate, and each level of a categorical covariate but its reference.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from miltool.core.bags import Feature, Floats, Ints
from miltool.core.inputs import as_singleton_bags
from miltool.core.regression_fits import (
    Likelihood,
    LogisticLikelihood,
    fit_regression,
    sandwich_variances,
)
from miltool.core.survival import RiskSets
from miltool.core.wording import join_names, pluralise

SCORE_TERM = "score"
REFERENCE_NOTE = "The reference"  # starts the note that names the first level of each covariate
_EVENTS_PER_TERM = 5  # with fewer, Wald's intervals fail (Vittinghoff and McCulloch 2007)
FEW_LEVELS, _MAX_LEVELS = 10, 50  # between these, the number of bags decides what is too many
_BAGS_PER_LEVEL = 5
_MIN_NEW_SPREAD = 1e-5  # the fraction of a term's spread that the terms before it must leave


class Ratio(NamedTuple):
    """A term's hazard or odds ratio, with its 95% interval and the p-value of a ratio of 1."""

    term: str
    ratio: float
    low: float
    high: float
    p: float


class Ratios(NamedTuple):
    """A table of ratios, and the sentences to go under it."""

    rows: list[Ratio]
    notes: list[str]


class _Covariate(NamedTuple):
    name: str
    levels: list[str]  # in order; none if it is numeric
    values: Floats  # for a categorical one, the indices of its levels


class _Term(NamedTuple):
    name: str
    column: Floats  # standardised, or all 0 if it is constant
    deviation: float  # its standard deviation, in the units that its ratio is for


def adjusted_ratios(
    y: NDArray[Any],
    score: Floats,
    covariates: pd.DataFrame | None,
    groups: ArrayLike | None = None,
) -> Ratios:
    """Return the ratios of the score and of the covariates, each adjusted for the others.

    For survival records they are hazard ratios, by Cox regression with Efron's ties. For the codes
    0 and 1 they are odds ratios, by logistic regression. The score's ratio is for one standard
    deviation, and a numeric covariate's for one unit. The intervals are Wald's, and are
    cluster-robust if some of the `groups` have several bags. What cannot be estimated is NaN.
    """
    notes: list[str] = []
    score = np.asarray(score, float)
    usable = _usable_covariates(covariates, notes)
    used = _complete_bags(y, score, usable, notes)
    terms = [_standardised(SCORE_TERM, score[used])._replace(deviation=1.0)]
    terms += _covariate_terms([one._replace(values=one.values[used]) for one in usable], notes)
    ids = np.arange(len(y)) if groups is None else np.asarray(groups)
    group_codes = pd.factorize(ids[used], use_na_sentinel=False)[0]
    return Ratios(_ratios(y[used], terms, group_codes, notes), notes)


def _usable_covariates(table: pd.DataFrame | None, notes: list[str]) -> list[_Covariate]:
    """Return the covariates but for those that are mostly missing or have too many levels."""
    if table is None or table.empty:
        return []
    bags, usable = as_singleton_bags(table), []
    max_levels = np.clip(len(table) // _BAGS_PER_LEVEL, FEW_LEVELS, _MAX_LEVELS)
    for feature, dtype, values in zip(
        bags.features or (), table.dtypes, bags.instances.T, strict=True
    ):
        n_missing, n_levels = np.sum(~np.isfinite(values)), len(feature.categories or ())
        start = f"The covariate {feature.name!r} is left out, as it"
        if n_missing > len(table) / 2:
            notes.append(f"{start} is missing in {n_missing:,} of {len(table):,} bags.")
        elif n_levels > max_levels:
            notes.append(f"{start} has too many levels ({n_levels:,}).")
        else:
            usable.append(_in_order(feature, dtype, values))
            if dtype.kind in "Mm":
                notes.append(f"The unit of {feature.name!r} is one second.")
    return usable


def _in_order(feature: Feature, dtype: Any, values: Floats) -> _Covariate:
    """Return a covariate with its levels in natural order, or in an ordered categorical's own."""
    if not feature.categories:
        return _Covariate(feature.name, [], values)
    own = list(dtype.categories.astype("string")) if getattr(dtype, "ordered", False) else []
    levels = list(dict.fromkeys(own + sorted(feature.categories, key=_natural_key)))
    ranks = pd.Series(pd.Index(levels).get_indexer(feature.categories))
    return _Covariate(feature.name, levels, ranks.reindex(values).to_numpy(float))


def _complete_bags(
    y: NDArray[Any], score: Floats, covariates: list[_Covariate], notes: list[str]
) -> NDArray[np.bool_]:
    """Return a mask of the bags that have an outcome, a score and every covariate."""
    columns = [("the outcome", y["time"] if y.dtype.names else y), ("the score", score)]
    columns += [(repr(one.name), one.values) for one in covariates]
    is_known = np.array([np.isfinite(values) for _, values in columns])
    is_complete = np.logical_and.reduce(is_known)
    if n_left_out := np.sum(~is_complete):
        names = [
            name for (name, _), known in zip(columns, is_known, strict=True) if not known.all()
        ]
        notes.append(
            f"{n_left_out:,} of {len(y):,} bags {'is' if n_left_out == 1 else 'are'} left out, "
            f"as {join_names(names, conjunction='or')} is missing."
        )
    return is_complete


def _covariate_terms(covariates: list[_Covariate], notes: list[str]) -> list[_Term]:
    """Return a term for each numeric covariate, and for each level but a covariate's first."""
    terms, references = [], []
    for name, levels, values in covariates:
        codes: list[int] = np.unique(values).astype(int).tolist() if levels else []
        if len(codes) > 1:
            references.append(f"{name}={levels[codes[0]]}")
            terms += [_standardised(f"{name}={levels[one]}", values == one) for one in codes[1:]]
        else:
            term = f"{name} (covariate)" if name == SCORE_TERM else name
            terms.append(_standardised(term, values))
    if references:
        subject = "level is" if len(references) == 1 else "levels are"
        notes.append(f"{REFERENCE_NOTE} {subject} {join_names(references, len(references))}.")
    return terms


def _natural_key(level: str) -> list[Any]:
    """Return a key that ignores case, and sorts "T2" before "T10"."""
    parts = re.split(r"(^-?\d+(?:\.\d+)?|\d+)", level.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _standardised(name: str, values: NDArray[Any]) -> _Term:
    """Return the term of these values, whatever their scale and offset."""
    exponent = np.frexp(np.abs(values, dtype=float).max(initial=0))[1]
    scaled = np.ldexp(values.astype(float), -exponent)  # exact, and its squares cannot overflow
    if len(values) < 2 or np.ptp(scaled) <= np.finfo(float).eps:
        return _Term(name, np.zeros(len(values)), 1.0)
    scaled -= scaled[0]  # so that the mean does not round away what a vast offset leaves
    deviation = scaled.std(ddof=1)
    with np.errstate(over="ignore", under="ignore"):
        return _Term(name, (scaled - scaled.mean()) / deviation, np.ldexp(deviation, exponent))


def _ratios(y: NDArray[Any], terms: list[_Term], groups: Ints, notes: list[str]) -> list[Ratio]:
    """Return a row for each term. `groups` has a code from 0 for each bag."""
    rows = [Ratio(term.name, np.nan, np.nan, np.nan, np.nan) for term in terms]
    columns = np.column_stack([term.column for term in terms])
    n_groups, n_events = groups.max(initial=-1) + 1, _count_events(y, groups)
    is_grouped, is_survival = n_groups < len(y), y.dtype.names is not None
    if is_survival and n_events:  # bags that are censored before any event are in no risk set
        at_risk = y["time"] >= y["time"][y["event"]].min()
        y, columns, groups = y[at_risk], columns[at_risk], groups[at_risk]
    kept = _independent_terms(terms, columns, notes) if n_events else list(range(len(terms)))
    _note_few_events(n_events, len(kept), is_grouped, is_survival, notes)
    if not 0 < len(kept) < n_events:
        return rows
    likelihood: Likelihood = RiskSets(y, np.ones(len(y))) if is_survival else LogisticLikelihood(y)
    design = columns[:, kept] if is_survival else np.c_[columns[:, kept], np.ones(len(y))]
    fit = fit_regression(likelihood, design)
    variances, freedom = fit.covariance.diagonal(), np.full(len(kept), np.inf)
    if is_grouped and fit.is_finite.any():
        # With few groups the sandwich is too small and unsteady. So it is scaled up, is never let
        # fall below the variance for independent bags, and goes with Student's t.
        n_spare = max(n_groups - design.shape[1], 1)
        robust = sandwich_variances(likelihood, design, fit, groups)
        variances = np.maximum(variances, robust * n_groups / n_spare)
        freedom = np.minimum(_effective_groups(columns[:, kept], groups), n_spare)
        notes.append(f"The intervals and p-values allow for the bags being in {n_groups:,} groups.")
    for position, index in enumerate(kept):
        if fit.is_finite[position]:
            estimate = fit.coefs[position], variances[position], freedom[position]
            rows[index] = _wald(terms[index], *estimate)
    infinite = [rows[index].term for index in kept if np.isnan(rows[index].p)]
    reason = (
        "the estimate is infinite. Often a category, such as the reference category, has only one "
        "outcome among the test bags. If so, merge it with another category in your table"
    )
    _note_no_ratio(infinite, reason, notes)
    return rows


def _count_events(y: NDArray[Any], groups: Ints) -> int:
    """Return the number of groups with an event or, for two classes, with the rarer class."""
    masks = [y["event"]] if y.dtype.names else [y == 0, y == 1]
    return min(len(np.unique(groups[mask])) for mask in masks)


def _note_few_events(
    n_events: int, n_terms: int, is_grouped: bool, is_survival: bool, notes: list[str]
) -> None:
    events = pluralise(n_events, "group" if is_grouped else "bag")
    which = "with an event" if is_survival else "of the rarer class"
    amount = f"{events} {which} for {pluralise(n_terms, 'term')}"
    if n_events <= n_terms:
        notes.append(f"No ratio can be estimated from {amount}.")
    elif n_events < _EVENTS_PER_TERM * n_terms:
        notes.append(
            f"With only {amount}, the ratios may be too far from 1 and their intervals too narrow; "
            f"each term needs about {_EVENTS_PER_TERM} such {'groups' if is_grouped else 'bags'}. "
            "Use fewer covariates, or merge categories."
        )


def _effective_groups(columns: Floats, groups: Ints) -> Floats:
    """Return the number of groups on which each term's estimate rests, in effect.

    For a rare level it is about the number of groups that have the level. It is Satterthwaite's
    approximation, from each group's share of the variance of a least-squares coefficient.
    """
    influences = np.linalg.pinv(columns - columns.mean(axis=0))
    shares = np.array([np.bincount(groups, influence**2) for influence in influences])
    return shares.sum(axis=1) ** 2 / np.square(shares).sum(axis=1)


def _independent_terms(terms: list[_Term], columns: Floats, notes: list[str]) -> list[int]:
    """Return the indices of the terms that are neither constant nor given by those before them."""
    kept: list[int] = []
    constant, collinear = [], []
    basis = np.empty((min(columns.shape), len(columns)))  # orthonormal, with a row a kept term
    for index, (term, column) in enumerate(zip(terms, columns.T, strict=True)):
        centred, earlier = column - column.mean(), basis[: len(kept)]
        new = centred - (earlier @ centred) @ earlier
        spread = np.linalg.norm(new)
        if np.ptp(column) == 0:
            constant.append(term.name)
        elif spread < _MIN_NEW_SPREAD * np.linalg.norm(column):
            collinear.append(term.name)
        else:
            basis[len(kept)] = new / spread
            kept.append(index)
    _note_no_ratio(constant, "the bags that inform the fit all have the same value", notes)
    _note_no_ratio(collinear, "earlier terms say the same, and their ratios include it", notes)
    return kept


def _wald(term: _Term, coef: float, variance: float, freedom: float) -> Ratio:
    """Return a term's row, by Student's t with these degrees of freedom, which may be infinite."""
    error = np.sqrt(variance)
    margin = special.stdtrit(freedom, 0.975) * error
    with np.errstate(all="ignore"):  # for a tiny unit, the ratio is rightly 0 or infinite
        ratio, low, high = np.exp((coef + np.array([0, -margin, margin])) / term.deviation).tolist()
    return Ratio(term.name, ratio, low, high, float(2 * special.stdtr(freedom, -abs(coef) / error)))


def _note_no_ratio(names: list[str], reason: str, notes: list[str]) -> None:
    if names:
        terms = join_names(map(repr, names), conjunction="or")
        notes.append(f"There is no ratio for {terms}: {reason}.")
