"""log Z for every subset size at once, from one pass of the recurrence or by the saddle point.

The saddle point serves large sizes. Give each item a coin with log odds θ − t. If k heads are expected,
log e_k is Σ softplus(θ − t) + k·t, plus the logarithm of the chance of just k heads, which has a series in
one over their variance. All of that is found on a grid of thresholds t from binned θ, and interpolated in k.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from .._core.jit import inner_kernel, kernel
from .._core.types import Floats
from .._core.vector import add_multiple, exp

_WIDTH = 1 / 8  # of a bin, and of a step in t
_ORDERS = 4  # terms of the Taylor series about a bin's middle
_DERIVATIVES = 6
_CERTAIN = 40.0  # log odds
_MOST_STEPS = 4000
_REACH = _MOST_STEPS + round(_CERTAIN / _WIDTH) + 2  # in bins, between any item and any threshold
_LEAST_VARIANCE = 5.0  # the series is then good to about 1e-3 nats

_NEGLIGIBLE = 1e-25
_NEGLIGIBLE_TAIL = 1e-12  # of the weight of the last item that a subset needs
_MOST_LOG_SUBSETS = 1200.0  # half of it either way stays within floating point
_FEWEST_EXACT, _MOST_EXACT = 24, 100  # sizes from an end, where the saddle point may not hold
_WORTH_APPROXIMATING = 400  # with fewer sizes, the recurrence is about as quick


@cache
def _softplus_table() -> Floats:
    """Return softplus and its derivatives, for each bin from −_REACH to _REACH."""
    log_odds = _WIDTH * np.arange(-_REACH, _REACH + 1)
    chances = special.expit(log_odds)
    table = [np.logaddexp(0.0, log_odds)]
    derivative = Polynomial([0, 1])  # in the logistic function
    while len(table) < _DERIVATIVES:
        table.append(derivative(chances))
        derivative = derivative.deriv() * Polynomial([0, 1, -1])
    return np.array(table)


@kernel
def _binned_moments(descending: Floats) -> tuple[Floats, int]:
    """Return each bin's Σ offset^order / order!, and the lowest bin. `descending` is in bins."""
    lowest = math.floor(descending[-1] + 0.5)
    moments = np.zeros((_ORDERS, math.floor(descending[0] + 0.5) - lowest + 1))
    for place in descending:
        nearest = math.floor(place + 0.5)
        offset = (place - nearest) * _WIDTH
        power = 1.0
        for order in range(_ORDERS):
            moments[order, nearest - lowest] += power
            power *= offset * (1 / (order + 1))
    return moments, lowest


@inner_kernel
def _add_correlation(sums: Floats, weights: Floats, values: Floats) -> None:
    for shift in range(weights.size):
        if weights[shift]:
            add_multiple(sums, weights[shift], values[shift:])


@kernel
def _cumulants(places: Floats, steps: int, table: Floats) -> Floats:
    """Return Σ softplus and its first four derivatives at the thresholds steps − 1 … 0; all is in bins."""
    moments, lowest = _binned_moments(places)
    sums = np.zeros((5, steps))
    start = _REACH + lowest - steps + 1
    for first in range(5):
        for order in range(min(_ORDERS, _DERIVATIVES - first)):
            _add_correlation(sums[first], moments[order], table[first + order, start:])
    return sums


@kernel
def _hermite(knots: Floats, values: Floats, slopes: Floats, first: int, last: int) -> Floats:
    """Interpolate by cubics at the whole numbers from `first` to `last`. SciPy's takes ten times as long."""
    out = np.empty(last - first + 1)
    piece = 0
    for k in range(first, last + 1):
        while piece < knots.size - 2 and knots[piece + 1] < k:
            piece += 1
        width = knots[piece + 1] - knots[piece]
        share = (k - knots[piece]) / width
        rise = values[piece + 1] - values[piece]
        bend = (1 - share) * (width * slopes[piece] - rise) - share * (width * slopes[piece + 1] - rise)
        out[k - first] = values[piece] + share * (rise + (1 - share) * bend)
    return out


def log_ratios_between(descending: Floats, first: int, last: int) -> Floats | None:
    """Return log e_k − (the k largest θ) for k = first … last < d, or None if too few items are in doubt."""
    d = descending.size
    above, below = first // 2, min(last + first // 2, d)
    highest = descending[above - 1] + math.log(d / above)  # at most `first` heads are expected here
    lowest = descending[below - 1] - math.log(below / (below - last))  # and at least `last` here
    steps = (highest - lowest) / _WIDTH + 2
    if not steps < _MOST_STEPS:
        return None
    weights = np.clip(descending - lowest, -_CERTAIN, highest - lowest + _CERTAIN)
    softplus, mean, variance, third, fourth = _cumulants(weights / _WIDTH, int(steps), _softplus_table())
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
    values = softplus + mean * thresholds + log_chance
    logs = _hermite(np.array(mean), values, thresholds - third / (2 * variance**2), first, last)
    return np.asarray(logs - weights[:last].cumsum()[first - 1 :])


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
def log_ratios_by_size(descending: Floats, scales: Floats, largest: int) -> Floats:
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


@inner_kernel
def _take_in_four(sums: Floats, factors: Floats, weights: tuple[float, float, float, float]) -> None:
    """Four items in one sweep are four times as quick, since the sums between them stay in registers."""
    last_before = last_first = last_second = last_third = 1.0  # the sums of one size less
    grown = sums[1:]
    for r in range(factors.size):
        before, factor = grown[r], factors[r]
        first = before + factor * weights[0] * last_before
        second = first + factor * weights[1] * last_first
        third = second + factor * weights[2] * last_second
        grown[r] = third + factor * weights[3] * last_third
        last_before, last_first, last_second, last_third = before, first, second, third


@kernel
def _log_ratios_of_few(descending: Floats, scales: Floats, largest: int) -> Floats:
    """Do as `log_ratios_by_size`, with no division. It runs on e_r in units of the r largest weights.

    That lies between 1 and C(d, r), so it is kept divided by the root of the latter.
    """
    d = descending.size
    balance = np.array([math.sqrt((r + 1) / (d - r)) for r in range(largest)])
    out = np.zeros((scales.size, largest + 1))
    factors = np.zeros(largest)
    rest = descending[largest:] - descending[largest - 1]
    weights = np.zeros(rest.size + 3)  # the last four may need filling up
    for row, scale in enumerate(scales):
        sums = np.zeros(largest + 1)
        sums[0] = 1.0
        for j in range(largest):
            for r in range(j, -1, -1):
                factors[r] = balance[r] * exp(scale * (descending[j] - descending[r]))
                sums[r + 1] += factors[r] * sums[r]
        for j in range(rest.size):  # apart from the recurrence, this runs in SIMD
            weights[j] = exp(scale * rest[j])
        for j in range(0, rest.size, 4):
            if weights[j] * (rest.size - j) < _NEGLIGIBLE_TAIL:
                break
            _take_in_four(sums, factors, (weights[j], weights[j + 1], weights[j + 2], weights[j + 3]))
        log_balance = 0.0
        for r in range(largest):
            log_balance += math.log(balance[r])
            out[row, r + 1] = math.log(sums[r + 1]) - log_balance
    return out


def _log_ratios_of_ends(descending: Floats, scales: Floats, largest: int) -> Floats:
    fits = math.log(math.comb(descending.size, largest)) < _MOST_LOG_SUBSETS
    return (_log_ratios_of_few if fits else log_ratios_by_size)(descending, scales, largest)


def _log_ratios_up_to(descending: Floats, scale: Floats, last: int) -> Floats | None:
    """Use the saddle point from the least size at which it holds, if there is one. There is one scale."""
    for exact in (_FEWEST_EXACT, _MOST_EXACT):
        if (middle := log_ratios_between(scale * descending, exact + 1, last)) is not None:
            return np.append(_log_ratios_of_ends(descending, scale, exact), middle)
    return None


def _log_ratios(descending: Floats, scales: Floats, largest: int) -> Floats:
    if largest < _WORTH_APPROXIMATING:
        return _log_ratios_of_ends(descending, scales, largest)
    last = min(largest, descending.size - _MOST_EXACT)
    out = np.empty((scales.size, largest + 1))
    if last < largest:  # choosing k items is leaving d − k out
        mirrored = _log_ratios_of_ends(-descending[::-1], scales, _MOST_EXACT)
        out[:, last:] = mirrored[:, ::-1][:, : largest + 1 - last]
    for row, scale in enumerate(scales[:, None]):
        if (found := _log_ratios_up_to(descending, scale, last)) is None:
            out[row] = log_ratios_by_size(descending, scale, largest)
        else:
            out[row, : last + 1] = found
    return out


def pair_information_by_size(
    first: Floats, second: Floats, scales: Floats, largest: int, *, exact: bool = True
) -> Floats:
    """Return log(C(d,k)·Σ_S p(S)·q(S)) for k = 0 … largest, shape (scales, largest + 1).

    Unless it is to be `exact`, large sizes take far less time, and may be off by a few thousandths of a nat.
    """
    log_ratios = log_ratios_by_size if exact else _log_ratios
    sizes = np.arange(1, largest + 1)
    information = np.append(0.0, np.cumsum(np.log((first.size - sizes + 1) / sizes)))
    lead = np.zeros(largest)
    for sign, scores in ((1, first + second), (-1, first), (-1, second)):
        descending = -np.sort(-scores)
        information = information + sign * log_ratios(descending, scales, largest)
        lead += sign * descending[:largest]
    return np.asarray(information + np.outer(scales, np.minimum(np.append(0.0, np.cumsum(lead)), 0.0)))
