"""Turn uniform numbers into the sorted signal and the largest noise coordinates of Z.

The least of those is drawn first, and the others upwards from it (Rényi's representation). Their
log tail probabilities are then sums of one-dimensional terms, which Sobol points integrate well.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy import special

from .._kernels.jit import lean_kernel
from .._kernels.normal import quantile, small_tail_quantile, tail_quantile
from .._kernels.vector import log
from .._types import Floats

_REACH = 6.4  # no 32-bit uniform number has a larger normal score


class Layout(NamedTuple):
    """Rows of a block of draws: k signal coordinates, `explicit` noise ones, one for the remainder."""

    k: int
    explicit: int
    remaining: float
    edge_series: Floats  # log P(Z > least explicit coordinate), as a power series in its normal score


@lru_cache(maxsize=64)
def make_layout(d: int, k: int, explicit: int) -> Layout:
    others = d - k
    if explicit == others:
        return Layout(k, explicit, 0.0, np.zeros(1))

    def log_tail(scaled_score: Floats) -> Floats:
        level = special.ndtr(_REACH * scaled_score)
        if others < 10**4 * explicit:
            return np.asarray(np.log(special.betaincinv(explicit, others - explicit + 1, level)))
        # The beta law in its gamma limit, with a relative error of order (explicit/others)².
        rate = special.gammaincinv(explicit, level) / (float(others) - (explicit - 1) / 2)
        return np.asarray(np.log(-np.expm1(-rate)))

    series = chebyshev.cheb2poly(Chebyshev.interpolate(log_tail, 16).coef)
    return Layout(k, explicit, float(others - explicit), np.ascontiguousarray(series[::-1], dtype=float))


@lean_kernel
def _to_normal(row: Floats) -> None:
    for lane in range(row.size):
        row[lane] = quantile(row[lane])


@lean_kernel
def _to_noise(layout: Layout, rows: Floats, log_tail: Floats) -> None:
    least = rows[-1]
    log_tail[:] = 0.0
    if layout.remaining:
        _to_normal(least)
        for coefficient in layout.edge_series:
            for lane in range(log_tail.size):
                log_tail[lane] = log_tail[lane] * least[lane] * (1.0 / _REACH) + coefficient
    for rank in range(layout.explicit, 0, -1):
        row = rows[rank - 1]
        if rank < layout.explicit or not layout.remaining:
            for lane in range(log_tail.size):
                log_tail[lane] += log(row[lane]) * (1.0 / rank)
        if layout.remaining > 20.0 * layout.explicit:
            for lane in range(log_tail.size):
                row[lane] = small_tail_quantile(log_tail[lane])
        else:
            for lane in range(log_tail.size):
                row[lane] = tail_quantile(log_tail[lane])


@lean_kernel
def to_order_statistics(layout: Layout, rows: Floats, scratch: Floats) -> None:
    """Transform uniform `rows` in place. Signal and noise each come out in falling order."""
    for new in range(layout.k):
        _to_normal(rows[new])
        for place in range(new, 0, -1):
            upper, lower = rows[place - 1], rows[place]
            for lane in range(scratch.size):
                upper[lane], lower[lane] = max(upper[lane], lower[lane]), min(upper[lane], lower[lane])
    _to_noise(layout, rows[layout.k : -1], scratch)
    _to_normal(rows[-1])
