"""Estimate the columns' true shifts from their scores, as in empirical Bayes.

A score is its column's shift plus noise, so the largest scores overstate theirs. A distribution of shifts is
therefore fitted to the scores' histogram by maximum likelihood, in one of four shapes.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._core.types import Floats
from ..centroid.distributions.fitting import Precision
from ..centroid.distributions.student import NoncentralScores, Student

# A mixture of centred normal distributions; any distribution; one size; any without faint shifts.
SHAPES = ("smooth", "free", "alike", "evident")
_LEAST_EVIDENT = 3.0  # a shift of t that few columns of noise reach
_PRECISION = Precision(trusted=20, reach=50, tolerance=1e-8)
_BIN = 0.1  # of a score
_SHIFTS, _LEAST_SHIFT = 120, 0.15  # of t; a smaller one cannot be told from 0
_SHIFT_MARGIN = 2.5  # the grid reaches so many times the largest t, for the tail of a normal distribution
_PARTS, _LEAST_PART = 24, 0.35  # of a mixture, and the shift of its smallest
_NORMAL_SCALE, _FREE_BLUR = 0.7, 0.08  # the spread of a part, over its shift
# Steps of expectation and maximisation. They start from mostly no effect, so a fit leans towards that.
_STEPS = 400
# So that doubt favours no effect, columns without one are imagined, as in ashr: this share, up to ten.
_NULL_SHARE, _MOST_NULL_COLUMNS = 0.01, 10
_SHARES = 120  # of true columns, that the shape "alike" tries


class FittedShifts(NamedTuple):
    shifts: Floats  # of t in the pilot, one for each true column, rising
    log_likelihood: float


class Deconvolution:
    """Fits scores up to about `largest`, of a t test with `df` degrees of freedom."""

    def __init__(self, df: int, largest: float) -> None:
        student = Student(df, 2, _PRECISION)
        largest = max(largest, _LEAST_EVIDENT)
        self._largest_t = float(student.t_of(np.array(largest)))
        self._edges = np.linspace(0, largest, min(math.ceil(largest / _BIN), 400) + 1)
        self._shifts = np.append(0.0, np.geomspace(_LEAST_SHIFT, _SHIFT_MARGIN * self._largest_t, _SHIFTS))
        above = special.expit(-NoncentralScores(student, _PRECISION).logits(self._shifts, self._edges))
        self._chances = np.maximum(-np.diff(above, append=0.0), 1e-100)  # of each bin, for each shift

    def _parts(self, shape: str) -> Floats:
        """Return each part's chance of each shift. The first has no effect."""
        least = _LEAST_EVIDENT if shape == "evident" else _LEAST_PART
        sizes = np.geomspace(least, self._largest_t, _PARTS)[:, None]
        bounds = np.append(_LEAST_SHIFT, np.sqrt(self._shifts[1:-1] * self._shifts[2:]))
        if shape == "smooth":
            below = special.erf(bounds / (math.sqrt(2) * _NORMAL_SCALE * sizes))
        else:
            below = special.ndtr((bounds / sizes - 1) / _FREE_BLUR)
        return np.vstack([self._shifts == 0, np.diff(below, prepend=0.0, append=1.0)])

    def _mixture(self, counts: Floats, shape: str) -> Floats:
        parts = self._parts(shape)
        chances = parts @ self._chances
        weights = np.append(0.9, np.full(_PARTS, 0.1 / _PARTS))
        imagined = min(_NULL_SHARE * counts.sum(), _MOST_NULL_COLUMNS)
        for _ in range(_STEPS):
            weights = weights * (chances @ (counts / (weights @ chances))) + 1e-30
            weights[0] += imagined
            weights /= weights.sum()
        return np.asarray(weights @ parts)

    def _one_size(self, counts: Floats) -> Floats:
        shares = np.geomspace(1 / counts.sum(), 1, _SHARES)
        fits = [
            np.log(share * self._chances[1:] + (1 - share) * self._chances[0]) @ counts for share in shares
        ]
        share, shift = np.unravel_index(np.argmax(fits), (_SHARES, _SHIFTS))
        distribution = np.zeros(self._shifts.size)
        distribution[0], distribution[1 + shift] = 1 - shares[share], shares[share]
        return distribution

    def fit(self, scores: Floats, shape: str) -> FittedShifts:
        counts = np.histogram(scores, np.append(self._edges, np.inf))[0].astype(float)
        distribution = self._one_size(counts) if shape == "alike" else self._mixture(counts, shape)
        fitted = distribution @ self._chances
        # The true columns take the quantiles of the mean posterior (Shen and Louis, 1998). Where the scores
        # are few, that keeps the gaps between them. The strongest column is always a true one.
        columns = distribution * (self._chances @ (counts / fitted))
        columns_above = np.cumsum(columns[:0:-1])
        places = np.searchsorted(columns_above, np.arange(max(round(columns_above[-1]), 1)) + 0.5)
        shifts = self._shifts[:0:-1][np.minimum(places, _SHIFTS - 1)]
        return FittedShifts(shifts=shifts[::-1], log_likelihood=float(np.log(fitted) @ counts))
