"""The overlap of two subset laws, log Σ_S p(S)·q(S), along a grid of temperatures."""

import numpy as np

from .._kernels.jit import kernel
from .._types import Floats
from .counting import log_binomial
from .exact import expected_shortfall, fill_inclusion
from .scales import fill_log_excesses
from .split import Split, empty_split, fill_split


@kernel
def _compromise(scores: Floats, alone: Split, joint: Split) -> float:
    """Return how much lower the jointly best subset scores than the best; exactly 0 if they tie.

    Members that only one of them has are compared one against one, so nothing large cancels.
    """
    loss, other = 0.0, 0
    for i in range(alone.top.size):
        if joint.rest[alone.members[i]] > -np.inf:
            while alone.rest[joint.members[other]] == -np.inf:
                other += 1
            loss += alone.top[i] - scores[joint.members[other]]
            other += 1
    return loss


@kernel
def _fill_slopes(split: Split, scales: Floats, out: Floats) -> None:
    included, leaves = np.empty(split.rest.size), np.empty(split.top.size)
    for i in range(scales.size):
        fill_inclusion(split, scales[i], included, leaves)
        out[i] = -expected_shortfall(split, included, leaves)


@kernel
def _fill_log_overlaps(
    first: Floats, second: Floats, k: int, scales: Floats, slope: bool, out: Floats
) -> None:
    """Set out[pair, i] = log(Z₁₂ / (Z₁·Z₂)) for the finite scores times scales[i] > 0, or its slope."""
    d = first.shape[1]
    joint, alone = empty_split(d, k), empty_split(d, k)
    summed, term = np.empty(d), np.empty(scales.size)
    for pair in range(len(first)):
        for j in range(d):
            summed[j] = first[pair, j] + second[pair, j]
        out[pair, :] = 0.0
        for part in range(3):
            scores = summed if part == 0 else first[pair] if part == 1 else second[pair]
            split = joint if part == 0 else alone
            fill_split(scores, split)
            if slope:
                _fill_slopes(split, scales, term)
            else:
                fill_log_excesses(split, scales, term)
            sign, loss = (1.0, 0.0) if part == 0 else (-1.0, _compromise(scores, split, joint))
            for i in range(scales.size):
                out[pair, i] += sign * term[i] - loss * (1.0 if slope else scales[i])


def pair_information(first: Floats, second: Floats, k: int, scales: Floats, slope: bool = False) -> Floats:
    """Return log(C(d,k)·Σ_S p(S)·q(S)), or its slope, in the shape (pairs, scales)."""
    positive = scales > 0
    values = np.empty((len(first), np.count_nonzero(positive)))
    first, second = (np.require(scores, float, ("C", "W")) for scores in (first, second))
    # The kernel indexes by rank, which NaN and a sum that overflows do not have.
    if not float(np.abs(first).max(initial=0.0)) + float(np.abs(second).max(initial=0.0)) < np.inf:
        raise ValueError("the scores must be finite, also when added, but some are NaN or too large")
    _fill_log_overlaps(first, second, k, scales[positive], slope, values)
    result = np.zeros((len(first), scales.size))
    result[:, positive] = values if slope else values + log_binomial(first.shape[1], k)
    return result
