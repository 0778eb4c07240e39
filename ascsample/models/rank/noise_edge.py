"""Count the singular values that noise alone would not reach."""

import numpy as np
from numpy.random import Generator

from ..._types import Floats
from .svd import leading_right_vectors

_TRACY_WIDOM_90 = 0.45
_BALANCING_ROUNDS = 5
_LEAST_VARIANCE = 0.02  # of the mean, so that a constant row or column is not blown up
_EXACT = 1e-10


def _noise_precisions(matrix: Floats, rank: int, rng: Generator) -> tuple[Floats, Floats] | None:
    """Return factors for rows and columns that even out the residual's variance; None if it has none."""
    right = leading_right_vectors(matrix, rank, rng)
    codes = matrix @ right
    squares = codes @ right.T
    squares -= matrix
    squares **= 2
    if squares.mean() < _EXACT * matrix.var():
        return None
    # A fit leaves less residual where it leans most.
    squares /= (1 - (np.linalg.qr(codes)[0] ** 2).sum(axis=1, keepdims=True)).clip(_LEAST_VARIANCE)
    squares /= (1 - (right**2).sum(axis=1)).clip(_LEAST_VARIANCE)

    def inverse(variances: Floats) -> Floats:
        return np.asarray(1 / (variances / variances.mean()).clip(_LEAST_VARIANCE))

    rows = np.ones(len(matrix))
    for _ in range(_BALANCING_ROUNDS):
        columns = inverse(rows @ squares)
        rows = inverse(squares @ columns)
    return rows, columns


def components_above_noise(matrix: Floats, least: int, most: int, rng: Generator) -> int:
    """Return `least`, and one more for each further singular value past the edge of the noise, to `most`."""
    precisions = _noise_precisions(matrix, least, rng)
    if precisions is None:
        return least
    even = matrix * np.sqrt(precisions[0])[:, None]
    even *= np.sqrt(precisions[1])
    energies = ((even @ leading_right_vectors(even, most, rng)) ** 2).sum(axis=0)
    total = np.vdot(even, even)
    for rank in range(least, most):
        free = np.array(matrix.shape) - rank
        variance, roots = (total - energies[:rank].sum()) / free.prod(), np.sqrt(free - 0.5)
        edge = roots.sum() ** 2 + _TRACY_WIDOM_90 * roots.sum() * (1 / roots).sum() ** (1 / 3)
        if energies[rank] <= max(variance * edge, _EXACT * total):
            return rank
    return most
