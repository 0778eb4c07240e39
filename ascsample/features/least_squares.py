"""Fit each column of a block to many targets at once, by matrix products. A sparse block stays sparse.

Targets come as orthonormal `directions` of shape (targets, width, rows), which are 0 in unused rows.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.types import Floats
from ..tables.matrices import ratio

BLOCK_COLUMNS = 2048  # so that a batch's intermediate arrays stay in cache
_ROUNDING = 1e-13  # of a column's sum of squares: less is none
_RIDGE = 1e-10  # for a column whose gaps hide a whole class


def unit_scaled(X: Any) -> tuple[Any, Floats]:
    """Return dense or CSC columns at a size whose squares neither overflow nor vanish, and their units."""
    if sparse.issparse(X):
        columns = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))
        units = np.zeros(X.shape[1])
        np.fmax.at(units, columns, np.abs(X.data))
    else:
        units = np.fmax(np.fmax.reduce(X, axis=0), -np.fmin.reduce(X, axis=0))
    units = np.where(units > 0, units, 1.0)
    if sparse.issparse(X):
        return sparse.csc_array((X.data / units[columns], X.indices, X.indptr), X.shape), units
    return X / units, units


def column_means(columns: Floats) -> Floats:
    """Return the means, NaN aside. NumPy's `nanmean` is slow, and warns of a column without values."""
    means: Floats = columns.mean(axis=0)
    has_gaps = np.isnan(means)
    part = columns[:, has_gaps]
    means[has_gaps] = ratio(np.nansum(part, axis=0), np.sum(~np.isnan(part), axis=0))
    return means


def _times(weights: Floats, matrix: Any) -> Floats:
    return np.asarray(weights.reshape(-1, weights.shape[-1]) @ matrix).reshape(*weights.shape[:-1], -1)


def _squared(X: Any) -> Any:
    return X.power(2) if sparse.issparse(X) else X * X


class Fits(NamedTuple):
    """The last axis is for the columns. An axis along which nothing changes may have the length 1."""

    rows: Floats  # of the used rows that have a value
    total: Floats  # the sum of squares
    explained: Floats
    intercept: Floats
    slopes: Floats  # (targets, width, columns)


class Block:
    def __init__(self, values: Any, has_intercept: bool) -> None:
        """`values` are dense or CSC, and may hold NaN."""
        self._has_intercept = has_intercept
        self._missing: Any = None
        if sparse.issparse(values) and (is_missing := np.isnan(values.data)).any():
            places = values.indices, values.indptr
            self._missing = sparse.csc_array((is_missing.astype(float), *places), values.shape)
            values = sparse.csc_array((np.nan_to_num(values.data), *places), values.shape)
        elif not sparse.issparse(values) and (is_missing := np.isnan(values)).any():
            self._missing = is_missing.astype(float)
            values = np.where(is_missing, 0.0, values)
        self._values = values
        self._squares = _squared(values)
        self._of_all_rows = self._moments(np.ones((1, values.shape[0])))  # every shuffle needs these

    def _observed(self, weights: Floats) -> Floats:
        """Sum the weights of the rows in which each column has a value."""
        total = weights.sum(axis=-1, keepdims=True)
        return np.asarray(total if self._missing is None else total - _times(weights, self._missing))

    def _moments(self, used: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each column's number of values in the used rows, their mean, and their sum of squares."""
        count = self._observed(used)
        squares = _times(used, self._squares)
        mean = ratio(_times(used, self._values), count) * self._has_intercept
        total = squares - count * mean**2
        return count, mean, total * (total > _ROUNDING * squares)

    def fit(self, directions: Floats, used: Floats) -> Fits:
        count, mean, total = self._of_all_rows if len(used) == 1 and used.all() else self._moments(used)
        cross = _times(directions, self._values)
        slopes, intercept = cross, mean
        if self._missing is not None:  # in a column's own rows, the directions are no longer orthonormal
            sums = self._observed(directions) * self._has_intercept
            centres = ratio(sums, count[:, None])
            cross = cross - sums * mean[:, None]
            gram = self._observed(directions[:, :, None] * directions[:, None])
            slopes = _solve(gram - sums[:, :, None] * centres[:, None], cross)
            intercept = mean - (slopes * centres).sum(axis=1)
        explained = np.einsum("twc,twc->tc", slopes, cross)
        return Fits(rows=count, total=total, explained=explained, intercept=intercept, slopes=slopes)

    def sandwich(self, directions: Floats, used: Floats, fits: Fits, members: Any) -> Floats:
        """Return Σu², where u is residual times direction, summed over the rows of each group.

        `members` is the CSR matrix of the groups, or None if each row stands alone. With gaps,
        the sum is scaled up to all the rows.
        """
        count = len(directions)
        regressors = np.hstack([np.broadcast_to(used[:, None], directions[:, :1].shape), directions])
        intercept = np.broadcast_to(fits.intercept[:, None], (count, 1, fits.slopes.shape[2]))
        weights = np.hstack([intercept, fits.slopes])
        leverages = (directions**2).sum(axis=1)
        if members is None:
            squares = self._by_rows(leverages, regressors, weights)
        else:
            squares = np.array(
                [self._by_groups(members, *each) for each in zip(regressors, weights, strict=True)]
            )
        return np.maximum(squares, 0) * ratio(leverages.sum(axis=1, keepdims=True), self._observed(leverages))

    def _by_rows(self, leverages: Floats, regressors: Floats, weights: Floats) -> Floats:
        weighted = leverages[:, None] * regressors
        if self._missing is None:
            of_fit = weighted @ regressors.transpose(0, 2, 1) @ weights
        else:
            gram = self._observed(weighted[:, :, None] * regressors[:, None])
            of_fit = np.einsum("tvwc,twc->tvc", gram, weights)
        of_fit -= 2 * _times(weighted, self._values)
        return np.asarray(_times(leverages, self._squares) + np.einsum("twc,twc->tc", weights, of_fit))

    def _by_groups(self, members: Any, regressors: Floats, weights: Floats) -> Floats:
        values = self._values
        if self._missing is not None:
            for regressor, weight in zip(regressors, weights, strict=True):  # so a gap has no residual
                values = values + self._missing * regressor[:, None] * weight
        width, rows = regressors[1:].shape
        starts = np.append(members.indptr[:-1] + rows * np.arange(width)[:, None], width * rows)
        entries = regressors[1:, members.indices].ravel(), np.tile(members.indices, width), starts
        summing = sparse.csr_array(entries, (starts.size - 1, rows))
        of_values = summing @ values
        of_regressors = summing @ regressors.T
        of_fit = of_regressors.T @ of_regressors @ weights - 2 * (of_regressors.T @ of_values)
        return np.asarray(_squared(of_values).sum(axis=0) + (weights * of_fit).sum(axis=0))

    @cached_property
    def _cubes(self) -> Any:
        return self._squares * self._values

    def skewness(self, signs: Floats, fits: Fits) -> Floats:
        """Return that of each column times `signs`, which are 0 in unused rows. There is no intercept."""
        mean = ratio(_times(signs, self._values), fits.rows)
        second = ratio(fits.total, fits.rows)
        third = ratio(_times(signs, self._cubes), fits.rows) - mean * (3 * second - 2 * mean**2)
        return ratio(third, np.maximum(second - mean**2, 0) ** 1.5, 1e-9 * second**1.5)


def _solve(gram: Floats, cross: Floats) -> Floats:
    width = cross.shape[1]
    if width == 1:
        return ratio(cross, gram[:, 0], _RIDGE)
    systems = np.moveaxis(gram, 3, 1) + _RIDGE * np.eye(width)
    return np.asarray(
        np.linalg.solve(systems, cross.transpose(0, 2, 1)[..., None])[..., 0].transpose(0, 2, 1)
    )
