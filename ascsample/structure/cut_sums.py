"""Sums over the cuts of a graph: by listing them if it is small, and else by population annealing.

To list the cuts, the vertices are split into two halves. All cuts with a given number of each half on one
side then come from one matrix product, with no running sum that could drift.

For annealing, a population starts as exact uniform cuts. At each step in β it is reweighted, resampled, and
moved by heat-bath sweeps. The product of the mean weights is an unbiased estimate of Z/|C|, with neither
burn-in nor quadrature error, so independent runs show its error.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.jit import inline_kernel, kernel
from .._core.random import random_below, random_unit, random_word, sub_key
from .._core.search import octaves
from .._core.types import Floats, Ints

MAX_CUTS = 2**23

_SWEEPS = 2
_STEP = 0.35  # the standard deviation of the log weights in one step


def cut_count(n: int, balanced: bool) -> int:
    """Count cuts, with mirror images as one."""
    return math.comb(n, n // 2) // (2 - n % 2) if balanced else 1 << (n - 1)


def _sides(size: int) -> Floats:
    return ((np.arange(2**size)[:, None] >> np.arange(size)) & 1).astype(float)


def _blocks(n: int, balanced: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield 0/1 rows for each half, all of whose combinations are cuts. Vertex 0 is always on side 0."""
    left, right = _sides(n // 2)[::2], _sides(n - n // 2)
    if not balanced:
        yield left, right
        return
    for ones in sorted({n // 2, n - n // 2}):
        for on_left in range(n // 2):
            yield left[left.sum(axis=1) == on_left], right[right.sum(axis=1) == ones - on_left]


def all_cut_weights(weights: Floats, balanced: bool) -> Floats:
    """Return xᵀLx for every cut x, where L is the graph's Laplacian."""
    laplacian, half = np.diag(weights.sum(axis=1)) - weights, len(weights) // 2
    parts = []
    for left, right in _blocks(len(weights), balanced):
        block = 2 * left @ laplacian[:half, half:] @ right.T
        block += (left @ laplacian[:half, :half] * left).sum(axis=1)[:, None]
        block += (right @ laplacian[half:, half:] * right).sum(axis=1)
        parts.append(block.ravel())
    # Snapping to a fine grid makes cuts tie that differ by rounding alone.
    quantum = 2.0 ** (math.frexp(np.abs(weights).sum())[1] - 40)
    return np.asarray(np.round(np.concatenate(parts) / quantum) * quantum)


def cut_at(number: int, n: int, balanced: bool) -> Floats:
    """Return the cut at this place in `all_cut_weights`."""
    for left, right in _blocks(n, balanced):
        if number < len(left) * len(right):
            return np.concatenate([left[number // len(right)], right[number % len(right)]])
        number -= len(left) * len(right)
    raise IndexError(number)


class Graph(NamedTuple):
    """Compressed rows with sorted columns. `offset` is subtracted from every weight off the diagonal."""

    starts: Ints
    neighbours: Ints
    weights: Floats
    offset: float
    balanced: bool


class Run(NamedTuple):
    log_ratios: Floats  # log(Z/|C|) at each β
    spreads: Floats  # the standard deviation of the cost there
    best_cost: float
    best_sides: Floats


def mean_weight(graph: Any) -> float:
    return float(graph.sum() / (graph.shape[0] * (graph.shape[0] - 1)))


def default_betas(graphs: list[Any]) -> Floats:
    """Span the β at which random weights of this variance would freeze."""
    n = graphs[0].shape[0]
    variance = np.mean([mean_weight(graph.power(2)) - mean_weight(graph) ** 2 for graph in graphs])
    size = max(np.abs(graph.data).max(initial=0) for graph in graphs) or 1.0
    return np.append(0.0, octaves(2 / math.sqrt(n * max(variance, 1e-12 * size**2)), 5, 3.5, 4))


def as_graph(matrix: Any, balanced: bool) -> Graph:
    offset = 0.0 if balanced else mean_weight(matrix)
    matrix.sort_indices()
    return Graph(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, offset, balanced
    )


@inline_kernel
def _edge(graph: Graph, i: int, j: int) -> float:
    low, high = graph.starts[i], graph.starts[i + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if graph.neighbours[middle] < j else (low, middle)
    return float(graph.weights[low]) if low < graph.starts[i + 1] and graph.neighbours[low] == j else 0.0


@kernel
def _flip(graph: Graph, state: Floats, i: int) -> None:
    """A state holds the sides ±1, the fields W·sides, the sum of the sides, and the cost."""
    n = graph.starts.size - 1
    state[-1] += state[i] * (state[n + i] - graph.offset * (state[-2] - state[i]))
    change = -2.0 * state[i]
    state[i] += change
    state[-2] += change
    fields, edges = state[n:], slice(graph.starts[i], graph.starts[i + 1])
    neighbours, weights = graph.neighbours[edges], graph.weights[edges]
    for edge in range(weights.size):
        fields[np.uint64(neighbours[edge])] += change * weights[edge]


@kernel
def _sweep(graph: Graph, state: Floats, beta: float, key: np.uint64) -> None:
    n = graph.starts.size - 1
    for move in range(_SWEEPS * n):
        i = move % n
        rise = state[i] * (state[n + i] - graph.offset * (state[-2] - state[i]))
        j = random_below(key, 2 * move, n) if graph.balanced else -1
        if graph.balanced:
            if state[i] == state[j]:
                continue
            rise += state[j] * state[n + j] + 2.0 * _edge(graph, i, j)
        # The heat-bath rule, unlike Metropolis', does not flip back and forth for ever at small β.
        if beta * rise < 40.0 and random_unit(key, 2 * move + 1) * (1.0 + math.exp(beta * rise)) < 1.0:
            _flip(graph, state, i)
            if graph.balanced:
                _flip(graph, state, j)


@kernel
def _uniform_states(graph: Graph, size: int, key: np.uint64) -> Floats:
    n = graph.starts.size - 1
    states = np.zeros((size, 2 * n + 2))
    for member in range(size):
        state, member_key, wanted = states[member], random_word(key, member), n // 2
        for i in range(n):
            state[i], state[n + i] = 1.0, graph.weights[graph.starts[i] : graph.starts[i + 1]].sum()
        state[-2] = n
        for i in range(n):
            if random_unit(member_key, i) < (wanted / (n - i) if graph.balanced else 0.5):
                _flip(graph, state, i)
                wanted -= 1
    return states


@kernel
def _step(graph: Graph, states: Floats, out: Floats, beta: float, rise: float, key: np.uint64) -> float:
    """Resample `states` into `out` for a β that is `rise` higher, move them; return the log mean weight."""
    size = len(states)
    lowest = states[:, -1].min()
    cumulative = np.cumsum(np.exp(-rise * (states[:, -1] - lowest)))
    start, parent = random_unit(key, size), 0
    for member in range(size):
        while parent < size - 1 and cumulative[parent] < (start + member) / size * cumulative[-1]:
            parent += 1
        for i in range(states.shape[1]):
            out[member, i] = states[parent, i]
        _sweep(graph, out[member], beta, random_word(key, member))
    return float(math.log(cumulative[-1] / size) - rise * lowest)


def anneal(graph: Graph, betas: Floats, size: int, key: np.uint64) -> Run:
    """Take a population of `size` cuts through rising `betas`."""
    states = _uniform_states(graph, size, sub_key(key, betas.size))
    spare, steps, spreads, best = np.empty_like(states), [], [], states[0].copy()
    for step, (beta, rise) in enumerate(zip(betas, np.diff(betas, prepend=0.0), strict=True)):
        spreads.append(states[:, -1].std())
        steps.append(_step(graph, states, spare, beta, rise, sub_key(key, step)))
        states, spare = spare, states
        leader = states[states[:, -1].argmin()]
        best = leader.copy() if leader[-1] < best[-1] else best
    return Run(np.cumsum(steps), np.array(spreads), float(best[-1]), best[: graph.starts.size - 1])


def refined_schedule(graph: Graph, betas: Floats, size: int, key: np.uint64) -> Floats:
    """Divide each interval of `betas` into small enough steps, as a pilot run measures them."""
    spreads = anneal(graph, betas, size, key).spreads
    starts = np.append(0.0, betas[:-1])
    counts = np.clip(np.ceil((betas - starts) * spreads / _STEP), 1, 200).astype(int)
    intervals = zip(starts, betas, counts, strict=True)
    return np.concatenate([np.linspace(start, stop, count + 1)[1:] for start, stop, count in intervals])
