"""log Z and inclusion probabilities of the law ∝ exp(scale·Σθ), by the cheaper of two exact methods."""

import numpy as np

from .._kernels.jit import kernel
from .._types import Floats
from .fourier import fourier_log_excess, fourier_probabilities
from .split import Split, cut_of
from .swaps import MAX_DEGREE, elementary_symmetric, swap_log_excess, swap_probabilities


@kernel
def _swaps_that_matter(split: Split, cut: float, scale: float) -> int:
    """Return a degree beyond which the terms A_j·B_j ≤ (A_1·B_1)^j / j!² vanish, or MAX_DEGREE + 1."""
    possible = min(split.top.size, split.rest.size - split.top.size)
    if possible <= MAX_DEGREE:
        return possible
    first = np.int64(1)
    one_swap = elementary_symmetric(split.top, cut, -scale, first)[1]  # type: ignore[arg-type]
    one_swap *= elementary_symmetric(split.rest, cut, scale, first)[1]  # type: ignore[arg-type]
    bound, degree = 1.0, 0
    while bound > 1e-18 and degree <= MAX_DEGREE:
        degree += 1
        bound *= one_swap / degree**2
    return degree


@kernel
def log_excess(split: Split, scale: float) -> float:
    """Return log Z − scale·Σ top, which is minus the log probability of the best subset. scale > 0."""
    cut = cut_of(split)
    degree = _swaps_that_matter(split, cut, scale)
    if degree == 0:
        return 0.0
    if degree <= MAX_DEGREE:
        return swap_log_excess(split.top, split.rest, cut, scale, degree)
    return fourier_log_excess(split.top, split.rest, cut, scale)


@kernel
def fill_inclusion(split: Split, scale: float, included: Floats, leaves: Floats) -> float:
    """Fill all inclusion probabilities and, for the k largest, their complements; return `log_excess`."""
    cut = cut_of(split)
    degree = _swaps_that_matter(split, cut, scale)
    stays = np.ones(split.top.size)
    if degree == 0:
        included[:] = 0.0
        leaves[:] = 0.0
        excess = 0.0
    elif degree <= MAX_DEGREE:
        excess = swap_probabilities(split.top, split.rest, cut, scale, degree, (stays, leaves, included))
    else:
        excess = fourier_probabilities(split.top, split.rest, cut, scale, (stays, leaves, included))
    for i in range(stays.size):
        included[split.members[i]] = 1.0 - leaves[i] if leaves[i] < 0.5 else stays[i]
    return excess


@kernel
def expected_shortfall(split: Split, included: Floats, leaves: Floats) -> float:
    """Return Σ top − E Σθ as a sum of non-negative terms, so that nothing cancels."""
    cut = cut_of(split)
    shortfall = 0.0
    for i in range(leaves.size):
        if leaves[i] > 0.0:
            shortfall += leaves[i] * (split.top[i] - cut)
    for j in range(included.size):
        if included[j] > 0.0 and split.rest[j] > -np.inf:
            shortfall += included[j] * (cut - split.rest[j])
    return shortfall
