"""From one graph: two independent ones, and a test of its best cut against rewired copies."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ..._kernels.jit import lean_kernel
from ..._kernels.random import child_generator, child_key, random_below
from ..._montecarlo.threads import ordered_map
from ..._types import Bools, Floats, Ints
from .tempering import anneal, as_graph, default_betas

REWIRINGS = 99
_SWAPS_PER_EDGE = 5
_POPULATION = 4  # every graph gets the same search, so the test is valid though it may miss the best cut
_LARGEST_COUNT = 2**53


def _symmetric(ends: Ints, weights: Floats, n: int) -> Any:
    upper = sparse.csr_array((weights, tuple(ends)), (n, n))
    return sparse.csr_array(upper + upper.T)


def _edges(graph: Any) -> tuple[Ints, Floats]:
    upper = sparse.coo_array(sparse.triu(graph))
    return np.array([upper.row, upper.col], np.int64), upper.data


def split_graph(graph: Any, rng: Generator) -> list[Any]:
    """Toss a coin for each unit of a count, which leaves Poisson counts independent; else for each edge."""
    ends, weights = _edges(graph)
    if np.all((weights > 0) & (weights < _LARGEST_COUNT) & (weights % 1 == 0)):
        counts = weights.astype(np.int64)
        unit = np.gcd.reduce(counts) or 1
        first = unit * rng.binomial(counts // unit, 0.5).astype(float)
    else:
        first = weights * rng.integers(2, size=weights.size)
    return [_symmetric(ends, part, graph.shape[0]) for part in (first, weights - first)]


@lean_kernel
def _swap_ends(ends: Ints, is_edge: Bools, key: np.uint64) -> None:
    """Turn edges ab and cd into ad and cb, unless that makes a loop or a double edge. Degrees stay."""
    count = ends.shape[1]
    for attempt in range(_SWAPS_PER_EDGE * count):
        first, choice = random_below(key, 2 * attempt, count), random_below(key, 2 * attempt + 1, 4 * count)
        second, side, other_side = choice >> 2, choice & 1, (choice >> 1) & 1
        a, b = ends[side, first], ends[1 - side, first]
        c, d = ends[other_side, second], ends[1 - other_side, second]
        if a != d and c != b and not is_edge[a, d] and not is_edge[c, b]:
            is_edge[a, b] = is_edge[b, a] = is_edge[c, d] = is_edge[d, c] = False
            is_edge[a, d] = is_edge[d, a] = is_edge[c, b] = is_edge[b, c] = True
            ends[1 - side, first], ends[1 - other_side, second] = d, b


def _rewired(ends: Ints, n: int, key: np.uint64) -> Ints:
    is_edge = np.zeros((n, n), bool)
    is_edge[ends[0], ends[1]] = is_edge[ends[1], ends[0]] = True
    _swap_ends(rewired := ends.copy(), is_edge, key)
    return rewired


def _vertex_factors(ends: Ints, weights: Floats, n: int) -> list[Floats]:
    """Return 1 for each vertex; and where positive weights differ, also its edges' mean weight."""
    if weights.min() <= 0 or not np.ptp(weights):
        return [np.ones(n)]
    degrees = np.bincount(ends.ravel(), minlength=n)
    return [np.ones(n), np.bincount(ends.ravel(), np.tile(weights / weights.mean(), 2), n) / degrees.clip(1)]


def cut_pvalue(graph: Any, balanced: bool, key: np.uint64, threads: int) -> float:
    """Return the share of graphs with these degrees whose best cut is as light.

    All copies are rewired from one rewiring of the graph, which makes them exchangeable with it however
    well the swaps mix (Besag and Clifford 1989). Weights are shuffled. Heavy vertices alone make a light
    cut, so the weights are also shuffled with those factored out, and the larger p-value counts.
    """
    n = graph.shape[0]
    ends, weights = _edges(graph)
    if weights.size < 2:
        return 1.0
    betas = default_betas([graph])[::2]
    hub = _rewired(ends, n, child_key(key, "hub"))
    factors = _vertex_factors(ends, weights, n)

    def lightest(candidate: Any, stream: np.uint64) -> float:
        return anneal(as_graph(candidate, balanced), betas, _POPULATION, stream).best_cost

    def lightest_of_copies(number: int) -> list[float]:
        stream = child_key(key, number)
        new_ends = _rewired(hub, n, child_key(stream, "ends"))
        order = child_generator(stream, "weights").permutation(weights.size)
        found = []
        for factor in factors:
            shuffled = (weights / factor[ends].prod(axis=0))[order] * factor[new_ends].prod(axis=0)
            shuffled *= np.abs(weights).sum() / np.abs(shuffled).sum()
            found.append(lightest(_symmetric(new_ends, shuffled, n), stream))
        return found

    own = lightest(graph, child_key(key, "own")) + 1e-9 * np.abs(weights).sum()  # so that ties count
    others = np.array(list(ordered_map(lightest_of_copies, range(REWIRINGS), threads)))
    return float(1 + (others <= own).sum(axis=0).max()) / (1 + REWIRINGS)
