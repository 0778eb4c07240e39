"""Pull in the outliers of each column, as Huber's estimator does. NaN stays, and is not counted."""

import math
from typing import Any

import numpy as np
from scipy import sparse, special

from .._core.types import Floats
from .design import Design

_DEVIATIONS_PER_MAD = 1.4826  # in normal noise
# In standard deviations. It keeps 99% of the information in normal noise, and as much as ranks in t₂.
_REACH = 2.0
_REACH_OF_STRONG = 3.0  # with 2, the top 20 genes of two yeast studies agree less than under a plain t test
_MAD_EFFICIENCY = 0.37  # so the MAD of m rows is as rough as a standard deviation of 0.37·m
# Without a target, pulling in one long tail would move the very mean that is tested. At so many standard
# deviations times √rows, it moves that of lognormal noise by a tenth of a standard error.
_REACH_PER_ROOT_ROW = 1.5
_FEWEST_FREE_ROWS = 10
_COVARIATE_ROUNDS = 3  # a fit spreads an outlier over other rows, and each round undoes most of that
_HUBER_ROUNDS = 8  # of reweighting; each shrinks an outlier's pull by about the rows of its class


def _middle(rising: Floats, start: Any, stop: Any) -> Floats:
    """Return the median of the entries from `start` to `stop` of each sorted row."""
    places = np.column_stack([(start + stop - 1) // 2, (start + stop) // 2]).clip(0, rising.shape[1] - 1)
    return np.asarray(np.take_along_axis(rising, places, axis=1).mean(axis=1))


def _median_size(residuals: Floats) -> Floats:
    """Return the MAD about 0. So half of the residuals lie within it, also where they have few values."""
    sizes = np.abs(residuals.T, order="C")
    sizes.sort()
    return _middle(sizes, 0, np.count_nonzero(~np.isnan(sizes), axis=1))


def _median_and_mad(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the median, the median of the deviations that are not 0, and the share of those that are."""
    values = np.array(columns.T, order="C")
    values.sort()
    counts = values.shape[1] - np.count_nonzero(np.isnan(values), axis=1)
    median = _middle(values, 0, counts)
    values -= median[:, None]
    np.abs(values, out=values)
    values.sort()
    ties = np.count_nonzero(values == 0, axis=1)
    return median, _middle(values, ties, counts), ties / np.maximum(counts, 1)


def _free_rows(design: Design) -> int:
    return int(design.units.size - design.basis.shape[1] - design.is_within * design.sizes.size)


def can_tell_outliers(design: Design) -> bool:
    """Among very few rows an outlier looks like an effect. Left in, it only lowers a t statistic."""
    return _free_rows(design) >= _FEWEST_FREE_ROWS


def _reach(design: Design, deviations: float = _REACH) -> float:
    """Return how many MADs from its centre a value may lie. It grows where the MAD is rough."""
    rows = design.units.size
    if design.task == "mean":
        return _DEVIATIONS_PER_MAD * _REACH_PER_ROOT_ROW * math.sqrt(rows)
    free = _free_rows(design)
    return _DEVIATIONS_PER_MAD * float(special.stdtrit(_MAD_EFFICIENCY * free, special.ndtr(deviations)))


def _least_mad(columns: Floats) -> Floats:
    """Where most values are equal, a fit makes them differ a little. That is no measure of the others."""
    _, mad, tied = _median_and_mad(columns)
    return np.where(tied > 0.5, mad, 0.0)


def _pulled_in(columns: Floats, reach: float, least_mad: Floats) -> Floats:
    median, mad, _ = _median_and_mad(columns)
    limit = reach * np.maximum(mad, least_mad)
    return np.asarray(np.clip(columns, median - limit, median + limit))


def winsorised(columns: Floats, design: Design) -> Floats:
    """Return what the design leaves of the columns, with the outliers pulled in. The target plays no part."""
    if not can_tell_outliers(design):
        return design.remove(columns)
    if not design.covariates and not design.is_within:
        median, mad, _ = _median_and_mad(columns)
        limit = _reach(design) * mad
        pulled: Floats = np.clip(columns - median, -limit, limit)
        return pulled + median if design.task == "mean" else pulled
    least_mad = _least_mad(columns)
    for _ in range(_COVARIATE_ROUNDS):
        columns = _pulled_in(design.remove(columns), _reach(design), least_mad)
    return design.remove(columns)


def winsorised_sparse(X: Any, design: Design) -> Any:
    """Do as `winsorised` for CSC columns that are mostly 0, but leave them uncentred."""
    counts = np.diff(X.indptr)
    sizes = np.abs(X.data)
    rising = sizes[np.lexsort((sizes, np.repeat(np.arange(counts.size), counts)))]
    starts = X.indptr[:-1].astype(np.int64)
    stops = starts + np.add.reduceat(~np.isnan(sizes), starts, dtype=np.int64)
    mad = (rising[(starts + stops - 1) // 2] + rising[(starts + stops) // 2]) / 2
    limit = np.repeat(_reach(design) * mad, counts)
    return sparse.csc_array((np.clip(X.data, -limit, limit), X.indices, X.indptr), X.shape)


def winsorised_about_fit(columns: Floats, design: Design, directions: Floats) -> Floats:
    """Return Huber's pseudo-observations: a robust fit to the target, plus its residuals pulled in.

    Unlike `winsorised`, this leaves an effect whole, however far it sets a class from the others.
    """
    least_mad = _least_mad(columns)
    columns = design.remove(columns)
    is_seen = ~np.isnan(columns)
    filled = np.nan_to_num(columns)
    regressors = np.column_stack([np.full(len(columns), len(columns) ** -0.5), directions])
    width = regressors.shape[1]
    products = (regressors[:, :, None] * regressors[:, None]).reshape(len(columns), -1)
    reach = _reach(design, _REACH_OF_STRONG)
    weights = is_seen.astype(float)
    for _ in range(_HUBER_ROUNDS):
        gram = (weights.T @ products).reshape(-1, width, width) + 1e-14 * np.eye(width)
        fitted = regressors @ np.linalg.solve(gram, ((weights * filled).T @ regressors)[..., None])[..., 0].T
        residuals = columns - fitted
        limit = reach * np.maximum(_median_size(residuals), least_mad) + np.finfo(float).tiny
        weights = np.nan_to_num(limit / np.maximum(np.abs(residuals), limit))
    share_inside = np.sum(weights == 1, axis=0) / is_seen.sum(axis=0)
    return design.remove(fitted + np.clip(residuals, -limit, limit) / share_inside)
