"""The weight of every cut of a small graph.

The vertices are split into two halves. All cuts with a given number of each half on one side then
come from one matrix product, with no running sum that could drift.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._types import Floats

MAX_CUTS = 2**23


def cut_count(n: int, balanced: bool) -> int:
    """Count cuts, with mirror images as one."""
    return math.comb(n, n // 2) // (2 - n % 2) if balanced else 1 << (n - 1)


def _sides(size: int) -> Floats:
    return ((np.arange(2**size)[:, None] >> np.arange(size)) & 1).astype(float)


def _blocks(n: int, balanced: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield 0/1 rows for each half, all of whose combinations are cuts. Vertex 0 is always on side 0."""
    left, right = _sides(n // 2)[::2], _sides(n - n // 2)
    if not balanced:
        yield left, right
        return
    for ones in sorted({n // 2, n - n // 2}):
        for on_left in range(n // 2):
            yield left[left.sum(axis=1) == on_left], right[right.sum(axis=1) == ones - on_left]


def all_cut_weights(weights: Floats, balanced: bool) -> Floats:
    """Return xᵀLx for every cut x, where L is the graph's Laplacian."""
    laplacian, half = np.diag(weights.sum(axis=1)) - weights, len(weights) // 2
    parts = []
    for left, right in _blocks(len(weights), balanced):
        block = 2 * left @ laplacian[:half, half:] @ right.T
        block += (left @ laplacian[:half, :half] * left).sum(axis=1)[:, None]
        block += (right @ laplacian[half:, half:] * right).sum(axis=1)
        parts.append(block.ravel())
    # Snapping to a fine grid makes cuts tie that differ by rounding alone.
    quantum = 2.0 ** (math.frexp(np.abs(weights).sum())[1] - 40)
    return np.asarray(np.round(np.concatenate(parts) / quantum) * quantum)


def cut_at(number: int, n: int, balanced: bool) -> Floats:
    """Return the cut at this place in `all_cut_weights`."""
    for left, right in _blocks(n, balanced):
        if number < len(left) * len(right):
            return np.concatenate([left[number // len(right)], right[number % len(right)]])
        number -= len(left) * len(right)
    raise IndexError(number)
