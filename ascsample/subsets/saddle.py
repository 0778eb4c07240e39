"""log Z for many large subset sizes at once, by the saddle point.

Give each item a coin with log odds θ − t. If k heads are expected, log e_k is Σ softplus(θ − t) + k·t, plus
the logarithm of the chance of just k heads, which has a series in one over their variance. All of that is
found on a grid of thresholds t from binned θ, and interpolated in k.
"""

import math

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special
from scipy.interpolate import CubicHermiteSpline

from .._types import Floats

_WIDTH = 1 / 8  # of a bin, and of a step in t
_ORDERS = 4  # terms of the Taylor series about a bin's middle
_DERIVATIVES = 6
_CERTAIN = 40.0  # log odds
_MOST_STEPS = 4000
_LEAST_VARIANCE = 5.0  # the series is then good to about 1e-3 nats


def _logistic_derivatives() -> list[Polynomial]:
    """Return the derivatives of softplus from the first on, as polynomials in the logistic function."""
    found = [Polynomial([0, 1])]
    while len(found) < _DERIVATIVES - 1:
        found.append(found[-1].deriv() * Polynomial([0, 1, -1]))
    return found


_POLYNOMIALS = _logistic_derivatives()


def _cumulants(places: Floats, steps: int) -> Floats:
    """Return Σ softplus and its first four derivatives at the thresholds 0 … steps − 1; all is in bins."""
    bins = np.round(places)
    offsets = (places - bins) * _WIDTH
    lowest = int(bins.min())
    numbers = (bins - lowest).astype(np.int64)
    moments = []
    powers = np.ones(places.size)
    for order in range(_ORDERS):
        moments.append(np.bincount(numbers, powers))
        powers = powers * offsets / (order + 1)
    log_odds = _WIDTH * np.arange(lowest - steps + 1, lowest + moments[0].size)
    chances = special.expit(log_odds)
    derivatives = [np.logaddexp(0.0, log_odds), *(polynomial(chances) for polynomial in _POLYNOMIALS)]
    sums = [
        np.sum(
            [
                np.correlate(table, moment)
                for table, moment in zip(derivatives[first:], moments, strict=False)
            ],
            axis=0,
        )
        for first in range(5)
    ]
    return np.array(sums)[:, ::-1]


def log_excesses_between(descending: Floats, first: int, last: int) -> Floats | None:
    """Return log e_k − (the k largest θ) for k = first … last < d, or None if too few items are in doubt."""
    d = descending.size
    above, below = first // 2, min(last + first // 2, d)
    highest = descending[above - 1] + math.log(d / above)  # at most `first` heads are expected here
    lowest = descending[below - 1] - math.log(below / (below - last))  # and at least `last` here
    steps = (highest - lowest) / _WIDTH + 2
    if not steps < _MOST_STEPS:
        return None
    weights = np.clip(descending - lowest, -_CERTAIN, highest - lowest + _CERTAIN)
    softplus, mean, variance, third, fourth = _cumulants(weights / _WIDTH, int(steps))[:, ::-1]
    thresholds = _WIDTH * np.arange(int(steps))[::-1]
    used = slice(max(int(mean.searchsorted(first)) - 1, 0), int(mean.searchsorted(last)) + 1)
    if variance[used].min() < _LEAST_VARIANCE:
        return None
    softplus, mean, variance, third, fourth, thresholds = np.array(
        [softplus, mean, variance, third, fourth, thresholds]
    )[:, used]
    log_chance = (
        -np.log(2 * math.pi * variance) / 2 + fourth / (8 * variance**2) - 5 * third**2 / (24 * variance**3)
    )
    logs = CubicHermiteSpline(
        mean, softplus + mean * thresholds + log_chance, thresholds - third / (2 * variance**2)
    )
    return np.asarray(logs(np.arange(first, last + 1)) - weights.cumsum()[first - 1 : last])
