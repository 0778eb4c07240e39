"""The test of a boundary: do rows thin out between two centres?

A row's *position* is its place on an axis that has the centres at 0 and 1. Two noisy copies of a row near a
cut may fall on different sides, which loses information. A cut through a valley loses less than a cut through
either centre. *Evidence* is that saving in standard errors, so it is about normal where the rows lie evenly.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from ..._core.types import Floats

# A table gets dozens of tests. Evenly spread rows pass this in fewer than one table in ten.
CLEAR = 2.6

_CUTS = np.array([0.0, 1.0, *np.linspace(0.2, 0.8, 7)])  # through the two centres, and then between them
# The copies' noise follows the clusters' spread, so that a large cluster does not drown a small one.
_NOISE_PER_SPREAD = 0.8
_LEAST_NOISE, _MOST_NOISE = 0.05, 0.15
# The standard error of a difference of two root losses. By Campbell's theorem, it is √(∫l² / 2∫l) for the
# loss l of one row, whatever the noise and the density of rows.
_ROOT_LOSS_ERROR = 0.584

_RIDGE_WIDTH = 0.1  # about as wide as a cut's reach along the axis, so that a slant changes nothing
_RIDGE_PLACES = np.linspace(0.02, 0.98, 25)  # quantiles of the offsets
# Normal clusters keep nearly all of a valley's depth on the ridge, and arcs and rings at most about 0.6.
_RIDGE_SHARE = 0.7
# Flat clusters that touch in a point keep only half, but with more evidence than 19 bends in 20 have.
_RIDGE_EVIDENCE = 2.0

_TENTHS = np.arange(-10, 21)  # the true positions that a deconvolution allows, in tenths
_BIN_EDGES = np.linspace(-1, 2, 25)
_IS_NEAR = np.abs(_TENTHS - 5) <= 7  # further out, other clusters may lie
_IS_BETWEEN = np.abs(_TENTHS - 5) <= 2


def _evidence(loss_inside: float, loss_between: float) -> float:
    """The root of a count varies by about the same amount, whatever the count."""
    return (math.sqrt(loss_inside) - math.sqrt(loss_between)) / _ROOT_LOSS_ERROR


class Valley(NamedTuple):
    """`row_losses` has the bits that each cut loses of each row, shape (cuts, rows)."""

    row_losses: Floats
    loss_inside: float  # by the better of the cuts through the two centres
    loss_between: float  # by the best cut between them

    @property
    def evidence(self) -> float:
        return _evidence(self.loss_inside, self.loss_between)

    def is_a_bend(self, offsets: Floats) -> bool:
        """Whether the valley fills up on the ridge, the path of greatest density from one side to the other.

        A curved cluster piles up its rows where it slants away from the axis, as at the ends of an arc.
        `offsets` are the rows' distances from the axis in one direction, in the units of the positions.
        """
        places = np.sort(offsets)[(_RIDGE_PLACES * offsets.size).astype(int)]
        nearness = np.exp(-0.5 * ((offsets[:, None] - places) / _RIDGE_WIDTH) ** 2)
        on_ridge = (self.row_losses @ nearness).max(axis=1)
        inside = on_ridge[:2].min()
        between = on_ridge[2:].min()
        depth = 1 - self.loss_between / self.loss_inside
        is_shallower = between > (1 - _RIDGE_SHARE * depth) * inside
        return bool(is_shallower and _evidence(inside, between) < _RIDGE_EVIDENCE)


def valley(positions: Floats, spread: float) -> Valley:
    """`spread` is the standard deviation of the positions within the two clusters."""
    noise = min(max(_NOISE_PER_SPREAD * spread, _LEAST_NOISE), _MOST_NOISE)
    side = special.ndtr((positions - _CUTS[:, None]) / noise)
    row_losses = -np.log2(1 - 2 * side * (1 - side))
    losses = row_losses.sum(axis=1)
    return Valley(row_losses, loss_inside=float(losses[:2].min()), loss_between=float(losses[2:].min()))


def _single_peaks() -> list[Floats]:
    """Return for each mode the shapes, as columns, whose sums have one peak, there.

    By Khinchine's theorem these are the flat stretches that hold the mode. Far positions are left free.
    """
    near = _TENTHS[_IS_NEAR]
    places = _TENTHS[:, None]
    far = places == _TENTHS[~_IS_NEAR]
    modes = sorted(range(11), key=lambda mode: abs(mode - 5))  # a peak in the middle most often fits best
    stretches = ((places >= np.minimum(near, mode)) & (places <= np.maximum(near, mode)) for mode in modes)
    return [np.hstack([each, far]).astype(float) for each in stretches]


_SINGLE_PEAKS = _single_peaks()


def deconvolved_evidence(positions: Floats, noise: float) -> float:
    """Return the evidence for a gap that normal noise of this known size has filled.

    The histogram is fitted twice: by true positions with a gap, and by true positions with a single peak.
    The root of the gain in χ² passes z no more often than a normal variable does, if there is a single
    peak. Without a gain, the evidence is −inf.
    """
    counts = np.histogram(positions, _BIN_EDGES)[0]
    errors = np.sqrt(counts + 1.0)
    blurred = np.diff(special.ndtr((_BIN_EDGES[:, None] - _TENTHS / 10) / max(noise, _LEAST_NOISE)), axis=0)
    blurred /= errors[:, None]

    def chi_squared(shapes: Floats) -> float:
        return float(optimize.nnls(shapes, counts / errors, maxiter=100 * shapes.shape[1])[1] ** 2)

    with_gap = chi_squared(blurred[:, ~_IS_BETWEEN])
    gain = math.inf
    for shapes in _SINGLE_PEAKS:
        gain = min(gain, chi_squared(blurred @ shapes) - with_gap)
        if gain <= 0:
            return -math.inf
    return math.sqrt(gain)
