"""How a matrix is centred and scaled before its rank is sought. A poor choice adds false components."""

import math

import numpy as np
from numpy.random import Generator

from ... import _checks
from ..._types import Floats
from .svd import residual

_ROUNDING = 1e-20  # a smaller share of the sum of squares is nothing
_LEAST_FREEDOM = 25  # with fewer degrees of freedom, a fit can be better by chance
_UNEVEN = 2.0  # a ratio of variances
_LEAST_SCALE = 0.1  # of the median one, so that a nearly constant column is not blown up


def checked_center(center: str | None) -> str | None:
    return None if center is None else _checks.choice("center", center, ["columns"])


def centred(matrix: Floats, center: str | None) -> Floats:
    return np.asarray(matrix - matrix.mean(axis=0 if center else None))


def is_better_uncentred(matrix: Floats, left: Floats, rank: int, rng: Generator) -> bool:
    """Whether the plain matrix fits this rank clearly better than the centred one, whose residual is `left`.

    The grand mean of a product of two thin matrices is no part of it, and taking it off adds a component.
    """
    rows, columns = matrix.shape
    freedom = (rows - rank) * (columns - rank)
    with_mean_off = float(np.vdot(left, left))
    # The least component that noise cannot hide has √(rows·columns) times the noise's variance.
    visible = with_mean_off * math.sqrt(rows * columns) / max(freedom, 1) / 2
    margin = min(visible, with_mean_off / 2) + _ROUNDING * float(np.vdot(matrix, matrix))
    if not rank or freedom < _LEAST_FREEDOM or matrix.size * matrix.mean() ** 2 < margin / 4:
        return False
    plain = residual(matrix, rank, rng)
    return bool(np.vdot(plain, plain) < with_mean_off - margin)


def evening_scales(matrix: Floats, left: Floats) -> Floats | None:
    """Return the columns' deviations, if they are uneven both in the matrix and in what a fit has `left`."""
    variances, noises = matrix.var(axis=0), left.var(axis=0)
    is_varying = variances > _ROUNDING * variances.max()
    if noises.sum() <= _ROUNDING * variances.sum() or not is_varying.any():
        return None
    typical = np.median(variances[is_varying])
    if variances.max() < _UNEVEN * typical or noises.max() < _UNEVEN * noises[is_varying].min():
        return None
    return np.asarray(np.sqrt(np.maximum(variances, _LEAST_SCALE**2 * typical)))


def truncate(matrix: Floats, rank: int, center: str | None, rng: Generator) -> Floats:
    """Return the means plus the best approximation of that rank to the rest."""
    size = np.abs(matrix).max() or 1.0
    unit = matrix / size
    left = residual(centred(unit, center), rank, rng)
    if center is None and is_better_uncentred(unit, left, rank, rng):
        left = residual(unit, rank, rng)
    return np.asarray(size * (unit - left))
