"""Leading singular vectors, without the others."""

import numpy as np
from numpy.random import Generator
from scipy import linalg

from ..._types import Floats

# Up to this many columns or rows, the Gram matrix is cheaper than iterating.
_GRAM_SIDE = 3000


def _leading_eigenvectors(gram: Floats, count: int) -> Floats:
    size = len(gram)
    return np.asarray(linalg.eigh(gram, subset_by_index=(size - count, size - 1))[1][:, ::-1])


def leading_right_vectors(matrix: Floats, count: int, rng: Generator) -> Floats:
    """Return the first `count` right singular vectors as columns; count ≤ min(shape)."""
    rows, columns = matrix.shape
    if min(rows, columns) > max(_GRAM_SIDE, 20 * count) and matrix.any():
        from scipy.sparse.linalg import svds

        _, values, vectors = svds(matrix, count, tol=1e-4, v0=rng.standard_normal(min(rows, columns)))
        return np.asarray(vectors[np.argsort(-values)].T)
    if columns <= rows:
        return _leading_eigenvectors(matrix.T @ matrix, count)
    return np.asarray(np.linalg.qr(matrix.T @ _leading_eigenvectors(matrix @ matrix.T, count))[0])


def residual(matrix: Floats, rank: int, rng: Generator) -> Floats:
    """Return what the best approximation of that rank leaves."""
    if not rank:
        return matrix.copy()
    vectors = leading_right_vectors(matrix, rank, rng)
    left = matrix @ vectors @ vectors.T
    return np.subtract(matrix, left, out=left)
