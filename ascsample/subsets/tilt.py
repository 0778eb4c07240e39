"""Turn the law into independent coins whose expected count is k.

Conditioned on k heads, coins with log odds scale·(θ − cut) + tilt have the Gibbs law for any tilt.
The right tilt makes k heads a likely outcome, so that nothing of weight underflows.
"""

import math

import numpy as np

from .._kernels.jit import inline_kernel, kernel
from .._kernels.vector import dot, exp, total
from .._types import Floats

BLOCK = 512


@inline_kernel
def flip_odds(value: float, cut: float, scale: float, tilt: float) -> float:
    return exp(scale * (value - cut) + tilt)


@kernel
def fill_flip_chances(values: Floats, cut: float, scale: float, tilt: float, out: Floats) -> None:
    """Set each coin's chance to flip, and pad `out` with coins that never do."""
    for i in range(values.size):
        odds = flip_odds(values[i], cut, scale, tilt)
        out[i] = odds / (1.0 + odds)
    out[values.size :] = 0.0


@kernel
def _flip_moments(values: Floats, cut: float, scale: float, tilt: float) -> tuple[float, float]:
    """Return the mean and variance of the number of flips."""
    chances = np.empty(min(BLOCK, values.size))
    mean = squares = 0.0
    for start in range(0, values.size, BLOCK):
        fill_flip_chances(values[start : start + BLOCK], cut, scale, tilt, chances)
        mean += total(chances)
        squares += dot(chances, chances)
    return mean, mean - squares


@kernel
def balance(top: Floats, rest: Floats, cut: float, scale: float) -> tuple[float, float]:
    """Return a tilt at which about as many coins enter as leave, and the variance of the count.

    Newton's method runs on log(entering/leaving), which is nearly linear in the tilt, inside a bracket.
    """
    low, high = -math.log(rest.size) - 3.0, math.log(top.size) + 3.0
    tilt = 0.0
    while True:
        leaving, leaving_variance = _flip_moments(top, cut, -scale, -tilt)
        entering, entering_variance = _flip_moments(rest, cut, scale, tilt)
        variance = leaving_variance + entering_variance
        if abs(entering - leaving) <= 0.2 * max(1.0, math.sqrt(variance)):
            return tilt, variance
        if entering > leaving:
            high = tilt
        else:
            low = tilt
        if entering > 0.0:
            slope = entering_variance / entering + leaving_variance / leaving
            tilt -= (math.log(entering) - math.log(leaving)) / slope
        if not low < tilt < high:
            tilt = 0.5 * (low + high)
