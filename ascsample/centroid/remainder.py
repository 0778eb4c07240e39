"""The part of Z that comes from noise coordinates too small to draw one by one.

Given the least drawn coordinate, the others are independent normals cut off there. Their power
sums S_r = Σ w^r have closed-form moments, and Newton's identities turn power sums into elementary
symmetric polynomials. One normal variable gives S_1 its exact mean, variance and skew, and each
other S_r its regression on S_1. Every array has a column for each draw.
"""

import math

from .._kernels.jit import lean_kernel
from .._kernels.normal import log_mills_ratio
from .._kernels.vector import exp
from .._types import Floats

# The remainder's odds are below 0.15 or so, so higher powers do not count.
_MAX_POWER = 8


@lean_kernel
def power_count(k: int) -> int:
    return min(max(k, 3), _MAX_POWER)


@lean_kernel
def fill_log_power_sums(edge: Floats, noise: float, count: float, out: Floats) -> None:
    """Set out[r] = log E S_r for r ≥ 1, with weights w = exp(noise·(z − edge)) and z below `edge`."""
    for power in range(len(out)):
        row = out[power]
        for lane in range(edge.size):
            row[lane] = log_mills_ratio(power * noise - edge[lane])
    base = out[0]
    log_count = math.log(count)
    for power in range(1, len(out)):
        row = out[power]
        for lane in range(edge.size):
            row[lane] += log_count - base[lane]


@lean_kernel
def _perturb(sums: Floats, count: float, normal: Floats, means: Floats) -> None:
    """Move the expected power sums, in rows 1 and up, by their random part. Row 0 is scratch."""
    move, first, second, third = sums[0], sums[1], sums[2], sums[3]
    share = 1.0 / count
    for lane in range(normal.size):
        mean = first[lane] * share
        variance = max(second[lane] - first[lane] * mean, 1e-12 * second[lane] + 1e-150)
        cumulant = third[lane] - mean * (3.0 * second[lane] - 2.0 * first[lane] * mean)
        per_deviation = 1.0 / math.sqrt(variance)
        bend = min(max(cumulant * per_deviation**3 / 6.0, -0.2), 0.2)
        skewed = (normal[lane] + bend * (normal[lane] ** 2 - 1.0)) / math.sqrt(1.0 + 2.0 * bend**2)
        move[lane] = skewed * per_deviation
    # Covariances need the sums as they were. S_1 enters all of them, so its mean is set aside first.
    for lane in range(normal.size):
        means[lane] = first[lane] * share
    for power in range(1, len(sums) - 1):
        row, above = sums[power], sums[power + 1]
        for lane in range(normal.size):
            row[lane] += move[lane] * (above[lane] - means[lane] * row[lane])


@lean_kernel
def fill_remainder(sums: Floats, log_edge_odds: Floats, count: float, normal: Floats, out: Floats) -> None:
    """Set out[j] = e_j(remainder) for j ≥ 1, from `fill_log_power_sums`. Two inputs are overwritten."""
    for power in range(1, len(sums)):
        row = sums[power]
        for lane in range(normal.size):
            row[lane] = exp(row[lane] + power * log_edge_odds[lane])
    _perturb(sums, count, normal, log_edge_odds)
    for degree in range(1, len(out)):
        target = out[degree]
        for power in range(1, min(degree + 1, len(sums))):
            factor = (1.0 if power % 2 else -1.0) / degree
            row = sums[power]
            lower = out[degree - power]
            for lane in range(normal.size):
                target[lane] += factor * row[lane] * lower[lane]
        for lane in range(normal.size):
            target[lane] = max(target[lane], 0.0)
