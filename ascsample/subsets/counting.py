"""The size of the hypothesis class."""

import math


def _beyond_stirling(count: int) -> float:
    """Return log count! less Stirling's formula, to rounding error for a count above 64."""
    inverse = 1 / count
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))


def log_binomial(d: int, k: int) -> float:
    """Return log C(d, k) to rounding error, also where differences of log-gammas would cancel."""
    k = min(k, d - k)
    if k <= 64:
        return math.log(math.comb(d, k))
    log_rest = math.log1p(-k / d)
    entropy = k * math.log(d / k) - (d - k) * log_rest
    small_parts = _beyond_stirling(d) - _beyond_stirling(k) - _beyond_stirling(d - k)
    return entropy - 0.5 * (math.log(2 * math.pi * k) + log_rest) + small_parts
