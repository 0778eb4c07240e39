"""log Z for every subset size at once, from one pass of the recurrence or by the saddle point."""

import numpy as np

from .._kernels.jit import kernel
from .._kernels.vector import exp
from .._types import Floats
from .saddle import log_excesses_between

_NEGLIGIBLE = 1e-25
_ALWAYS_EXACT = 100  # sizes from either end
_WORTH_APPROXIMATING = 400  # with fewer sizes, the recurrence is about as quick


@kernel
def _take_in(ratios: Floats, weights: Floats, shrink: float, factors: Floats) -> None:
    """Take one more item into e_r/e_(r−1). Entry 0 only serves the entries above it."""
    for r in range(ratios.size):
        weights[r] *= shrink
        factors[r] = ratios[r] / (ratios[r] + weights[r])
    above, their_weights = ratios[1:], weights[1:]
    for r in range(above.size):
        above[r] = (above[r] + their_weights[r]) * factors[r]


@kernel
def log_excesses_by_size(descending: Floats, scales: Floats, largest: int) -> Floats:
    """Return log e_k(exp(scale·θ)) − scale·(the k largest θ), shape (scales, largest + 1), in O(d·largest).

    The recurrence runs on the ratios e_r/e_(r−1) in units of the r-th largest weight. Those lie
    between 1/r and d, so nothing overflows for any k or any spread.
    """
    out = np.zeros((scales.size, largest + 1))
    ratios, weights, factors = np.empty(largest + 1), np.empty(largest + 1), np.empty(largest + 1)
    for row in range(scales.size):
        ratios[0], weights[0] = 1.0, 0.0
        settled = 0  # no later item can change the ratios up to here
        for j in range(descending.size):
            shrink = exp(scales[row] * (descending[j] - descending[max(j - 1, 0)]))
            top = min(j, largest)
            _take_in(ratios[settled : top + 1], weights[settled : top + 1], shrink, factors)
            if j < largest:
                ratios[j + 1], weights[j + 1] = factors[top - settled], 1.0
            while settled < top and weights[settled + 1] < _NEGLIGIBLE:
                settled += 1
            if settled == largest:
                break
        for k in range(1, largest + 1):
            out[row, k] = out[row, k - 1] + np.log(ratios[k])
    return out


def _log_excesses(descending: Floats, scales: Floats, largest: int) -> Floats:
    if largest < _WORTH_APPROXIMATING:
        return log_excesses_by_size(descending, scales, largest)
    d = descending.size
    last = min(largest, d - _ALWAYS_EXACT)
    out = np.empty((scales.size, largest + 1))
    out[:, : _ALWAYS_EXACT + 1] = log_excesses_by_size(descending, scales, _ALWAYS_EXACT)
    if last < largest:  # choosing k items is leaving d − k out
        mirrored = log_excesses_by_size(-descending[::-1], scales, _ALWAYS_EXACT)
        out[:, last:] = mirrored[:, ::-1][:, : largest + 1 - last]
    for row, scale in enumerate(scales):
        middle = log_excesses_between(scale * descending, _ALWAYS_EXACT + 1, last)
        if middle is None:
            out[row] = log_excesses_by_size(descending, scales[row : row + 1], largest)
        else:
            out[row, _ALWAYS_EXACT + 1 : last + 1] = middle
    return out


def pair_information_by_size(
    first: Floats, second: Floats, scales: Floats, largest: int, *, exact: bool = True
) -> Floats:
    """Return log(C(d,k)·Σ_S p(S)·q(S)) for k = 0 … largest, shape (scales, largest + 1).

    Unless it is to be `exact`, large sizes take far less time, and may be off by a few thousandths of a nat.
    """
    log_excesses = log_excesses_by_size if exact else _log_excesses
    sizes = np.arange(1, largest + 1)
    information = np.append(0.0, np.cumsum(np.log((first.size - sizes + 1) / sizes)))
    lead = np.zeros(largest)
    for sign, scores in ((1, first + second), (-1, first), (-1, second)):
        descending = -np.sort(-scores)
        information = information + sign * log_excesses(descending, scales, largest)
        lead += sign * descending[:largest]
    return np.asarray(information + np.outer(scales, np.minimum(np.append(0.0, np.cumsum(lead)), 0.0)))
