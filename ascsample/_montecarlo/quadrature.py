"""Adaptive quadrature of several positive functions at once, with all panels of a round in one call."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from .._types import Floats

# The nodes include a panel's ends, so that no step of a monotone factor can hide between two panels.
_NODES = chebyshev.chebpts2(17)
_MOST_ROUNDS = 45
_MOST_PANELS = 400  # more fail to converge only if the function is noisy


def _weights(nodes: Floats) -> Floats:
    integrals = [0.0 if degree % 2 else 2 / (1 - degree**2) for degree in range(nodes.size)]
    return np.asarray(np.linalg.solve(chebyshev.chebvander(nodes, nodes.size - 1).T, integrals), float)


_FINE, _COARSE = _weights(_NODES), _weights(_NODES[::2])


def integrate(
    functions: Callable[[Floats], Floats], edges: Floats, tolerance: float, floors: Floats
) -> Floats:
    """`functions` gives a row for each. A panel may err by `tolerance` times the integral or its floor."""
    lows, highs = edges[:-1], edges[1:]
    done = np.zeros(floors.size)
    for _ in range(_MOST_ROUNDS):
        middles, radii = (lows + highs) / 2, (highs - lows) / 2
        nodes = middles[:, None] + radii[:, None] * _NODES
        values = functions(nodes.ravel()).reshape(-1, *nodes.shape)
        fine, coarse = radii * (values @ _FINE), radii * (values[..., ::2] @ _COARSE)
        totals = done + fine.sum(axis=1)
        is_open = (np.abs(fine - coarse) > tolerance * np.maximum(totals, floors)[:, None]).any(axis=0)
        if not 0 < is_open.sum() <= _MOST_PANELS:
            break
        done += fine[:, ~is_open].sum(axis=1)
        lows, highs = np.append(lows[is_open], middles[is_open]), np.append(middles[is_open], highs[is_open])
    return np.asarray(totals)
