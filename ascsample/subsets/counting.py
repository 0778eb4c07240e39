"""The size of the hypothesis class."""

import math

import numpy as np


def log_binomial(d: int, k: int) -> float:
    """Return log C(d, k) to rounding error, also where differences of log-gammas would cancel."""
    k = min(k, d - k)
    if k <= 64:
        return math.log(math.comb(d, k))
    steps = np.arange(k, dtype=float)
    return float(np.log((float(d) - steps) / (k - steps)).sum())
