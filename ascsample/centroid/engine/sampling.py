"""Sample the excess of contests at Sobol points. All contests and all β share the order statistics."""

import numpy as np
from scipy import special

from ..._montecarlo.sobol import SobolSampler
from .normal_draws import normal_draws
from .order_statistics import make_side
from .request import Request
from .tabulated_draws import tabulated_draws

# A side's coefficients then stay below 1e140, so that a product of two does not overflow.
MAX_SWAPS = 128
_MAX_EXPLICIT = 5000


def swaps_needed(expected: float, tol: float) -> int:
    """Return a number of swaps that a draw exceeds so rarely that the loss is far below `tol`.

    The number lies between those of the two sides' coins, each of which is at most Poisson in its spread.
    """
    counts = np.arange(MAX_SWAPS + 1)
    return int(np.count_nonzero(special.pdtrc(counts, expected) > 1e-3 * tol)) + 1


def bias_bound(swaps: int, explicit: int) -> float:
    """Bound, in nats, what the remainder's approximation does to f; benchmarks/bias.py checks it."""
    return 1e-3 * (max(swaps, 4) / explicit) ** 4


def explicit_count(swaps: int, tol: float) -> int:
    """Choose how many features of a side to draw, so that the bias is at most a tenth of `tol`."""
    explicit = 2 * max(swaps, 4)
    while bias_bound(swaps, explicit) > tol / 10 and explicit < _MAX_EXPLICIT:
        explicit += explicit // 4
    return explicit


def drawn_of(count: int, explicit: int) -> int:
    """A short remainder has large odds, and is cheap to draw in full."""
    return count if count <= 4 * explicit else explicit


def work_per_draw(swaps: int, features: int, evaluations: int) -> float:
    """Roughly the nanoseconds of one draw of so many `features`, with `evaluations` values of log Z."""
    return features * (4.0 + evaluations * (2.0 + swaps / 8))


def excess_sampler(
    requests: list[Request], size: int, swaps: int, explicit: int, key: np.uint64
) -> SobolSampler:
    """Sample one request or two, whose contests have the same numbers of features.

    A draw takes a Sobol dimension for each explicit feature, and one for each side's remainder.
    """
    contest = requests[0].contest
    small, large = (make_side(count, drawn_of(count, explicit), swaps) for _, count in contest.sides)
    draws = normal_draws if contest.is_normal else tabulated_draws
    add_up = draws(requests, size, (small, large), swaps, key)
    features = small.explicit + large.explicit
    evaluations = sum(request.betas.size for request in requests)
    return SobolSampler(add_up, features + 2, size, work_per_draw(swaps, features, evaluations))
