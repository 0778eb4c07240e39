"""Let a two-sided test of one contrast stand in for a test of several, as among three classes or more.

A score becomes the |z| that is as rare. A shift, the root of the noncentrality, becomes the one whose median
p-value is the same. The two tests then have nearly the same power at every level.
"""

from functools import cache

import numpy as np
from scipy import special

from .._core.types import Floats

_SCORES = np.linspace(0, 35, 701)  # beyond these, a p-value would underflow
_MEDIANS = special.ndtri(0.75) + np.append(0, np.geomspace(1e-3, 34, 200))  # of |Z + shift|


def _roots_of_chi_square(scores: Floats, contrasts: int) -> Floats:
    return np.asarray(np.sqrt(special.chdtri(contrasts, 2 * special.ndtr(-scores))))


@cache
def _shifts(contrasts: int) -> Floats:
    """Return the shifts whose median scores are as rare as `_MEDIANS`."""
    medians = _roots_of_chi_square(_MEDIANS[1:], contrasts)
    return np.append(0.0, np.sqrt(special.chndtrinc(medians**2, contrasts, 0.5)))


def _mapped(values: Floats, knots: Floats, images: Floats) -> Floats:
    """Far out, the two scales differ by nearly a constant."""
    return np.asarray(np.interp(values, knots, images) + np.maximum(values - knots[-1], 0))


def two_sided_scores(scores: Floats, contrasts: int) -> Floats:
    return scores if contrasts == 1 else _mapped(scores, _roots_of_chi_square(_SCORES, contrasts), _SCORES)


def grown_shifts(shifts: Floats, growth: float, contrasts: int) -> Floats:
    """Return what two-sided shifts become when the rows, and so the noncentralities, grow by this factor."""
    if contrasts == 1:
        return np.asarray(shifts * np.sqrt(growth))
    own = _mapped(shifts, _shifts(1), _shifts(contrasts))
    return _mapped(own * np.sqrt(growth), _shifts(contrasts), _shifts(1))
