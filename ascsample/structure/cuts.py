"""The capacity of graph cut, from one weighted graph or from two on the same vertices.

One graph is split into two independent ones, and its best cut is tested against rewired copies.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import sparse, special

from .._core import checks
from .._core.jit import lean_kernel
from .._core.notices import progress_bar, warn_user
from .._core.random import child_generator, child_key, random_below, root_key
from .._core.results import Capacity, Curve
from .._core.stored import stored
from .._core.threads import ordered_map, thread_count
from .._core.types import Bools, Floats, Ints, Seed
from ..coding.algorithms import checked_grid, cost_capacity
from .cut_sums import (
    MAX_CUTS,
    all_cut_weights,
    anneal,
    as_graph,
    cut_at,
    cut_count,
    default_betas,
    mean_weight,
    refined_schedule,
)

REWIRINGS = 99
_SWAPS_PER_EDGE = 5
_POPULATION = 4  # every graph gets the same search, so the test is valid though it may miss the best cut
_LARGEST_COUNT = 2**53

METHODS = ("auto", "exact", "sampled")
MAX_VERTICES = 5000
_RUNS = 16
_MAX_POPULATION_ENTRIES = 5 * 10**7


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


@stored
@dataclass(frozen=True, repr=False, eq=False)
class CutCurve(Curve):
    """A Curve with the best `cut` of the two graphs' mean, as sides 0 and 1, and its `cut_weight` there.

    From one graph, those are its own, and `pvalue` says whether it falls into two groups; else that is None.
    """

    cut: Ints
    cut_weight: float
    pvalue: float | None

    def __repr__(self) -> str:
        return (
            super().__repr__()
            if self.pvalue is None
            else f"{super().__repr__()[:-1]}, pvalue={self.pvalue:g})"
        )


def _is_networkx(graph: Any) -> bool:
    return hasattr(graph, "adj") and hasattr(graph, "nodes")


def _as_matrices(W: Any, W2: Any) -> list[Any]:
    """The vertices of networkx graphs are matched by name, and stand in the order of the first."""
    named = [graph for graph in (W, W2) if _is_networkx(graph)]
    if not named:
        return [W, W2]
    import networkx

    vertices = list(named[0])
    if not vertices or any(graph.is_directed() for graph in named):
        raise ValueError("a networkx graph must have vertices and be undirected; see its to_undirected()")
    if odd := [vertex for graph in named for vertex in graph if any(vertex not in each for each in named)]:
        raise ValueError(f"W and W2 must have the same vertices, but only one has {odd[0]!r}")
    return [
        networkx.to_scipy_sparse_array(graph, vertices, dtype=float) if _is_networkx(graph) else graph
        for graph in (W, W2)
    ]


def _checked_graph(name: str, values: Any) -> Any:
    shape = np.shape(values)
    if len(shape) != 2 or shape[0] != shape[1] or not 2 <= shape[0] <= MAX_VERTICES:
        raise ValueError(
            f"{name} must be a square matrix over 2 to {MAX_VERTICES} vertices, got shape {shape}"
        )
    dense = checks.finite_array(name, values.toarray() if sparse.issparse(values) else values)
    checks.require(name, dense, np.abs(dense) <= 1e100, "at most 1e100 in size")
    gaps = np.abs(dense - dense.T)
    if gaps.max() > 1e-9 * np.abs(dense).max():
        i, j = np.unravel_index(gaps.argmax(), shape)
        raise ValueError(
            f"{name} must be symmetric, but {name}[{i}, {j}] is {checks.exact(dense[i, j])} "
            f"and {name}[{j}, {i}] is {checks.exact(dense[j, i])}; ({name} + {name}.T) / 2 makes it so"
        )
    upper = sparse.csr_array(np.triu(dense, 1))  # a loop crosses no cut
    return sparse.csr_array(upper + upper.T)


def _second_graph(values: Any, first: Any) -> Any:
    second = _checked_graph("W2", values)
    if second.shape != first.shape:
        raise ValueError(f"W and W2 must have the same vertices, got {first.shape[0]} and {second.shape[0]}")
    if not (second != first).nnz and np.ptp(first.toarray()[np.triu_indices(first.shape[0], 1)]):
        warn_user(
            UserWarning(
                "W and W2 are the same graph, and with no independent noise any graph scores highly; "
                "leave W2 out to test one graph"
            )
        )
    return second


def _exact(graphs: list[Any], balanced: bool, weights: str, grid: Floats | None) -> tuple[Curve, Floats]:
    n = graphs[0].shape[0]
    costs = [
        all_cut_weights(g.toarray() - (not balanced) * mean_weight(g) * (1 - np.eye(n)), balanced)
        for g in graphs
    ]
    betas, gammas = (None, grid) if weights == "hard" else (grid, None)
    curve = cost_capacity(costs[0], costs[1], weights=weights, betas=betas, gammas=gammas)
    # A cut's error is that of sampling cuts, for the two graphs as they are, and a list of all has none.
    capacity = curve.capacity and replace(curve.capacity, stderr=0.0)
    curve = replace(curve, stderr=np.zeros_like(curve.stderr), capacity=capacity)
    return curve, cut_at(int(np.argmin(costs[0] + costs[1])), n, balanced)


def _sampled(
    graphs: list[Any],
    balanced: bool,
    grid: Floats | None,
    size: int,
    key: np.uint64,
    threads: int,
    progress: bool,
) -> tuple[Curve, Floats]:
    default = default_betas(graphs)
    betas = default if grid is None else grid
    coarse = np.union1d(betas, default[default < betas.max()])
    three = [as_graph(g, balanced) for g in (*graphs, sparse.csr_array(sum(graphs)))]
    schedules = list(
        ordered_map(lambda i: refined_schedule(three[i], coarse, size, child_key(key, i)), range(3), threads)
    )
    tasks, runs = [(i, run) for i in range(3) for run in range(_RUNS)], []
    with progress_bar(progress, len(tasks), "run") as advance:
        for run in ordered_map(
            lambda task: anneal(three[task[0]], schedules[task[0]], size, child_key(key, *task)),
            tasks,
            threads,
        ):
            runs.append(run)
            advance(1)
    logs = np.array(
        [run.log_ratios[schedules[i].searchsorted(betas)] for (i, _), run in zip(tasks, runs, strict=True)]
    )
    logs = logs.reshape(3, _RUNS, betas.size)
    first, second, joint = special.logsumexp(logs, axis=1) - math.log(_RUNS)  # the runs' mean estimates of Z
    value = joint - first - second
    # Where the runs settle in different cuts, the luckiest few carry the mean, and the best cut may be as
    # far beyond them as they are apart. So the runs count by their effective number, which is Kish's.
    effective_runs = 1 / (special.softmax(logs, axis=1) ** 2).sum(axis=1)
    stderr = np.sqrt((logs.var(axis=1, ddof=1) / effective_runs).sum(axis=0))
    best = int(np.argmax(value - 2 * stderr))  # the plain maximum would favour lucky noise
    top = min(max(float(value[best]), 0.0), math.log(cut_count(graphs[0].shape[0], balanced)))
    capacity = Capacity(top, float(stderr[best]), float(betas[best] if top else 0), "sampled", size * _RUNS)
    sides = min(runs[-_RUNS:], key=lambda run: run.best_cost).best_sides
    curve = Curve(betas, value, stderr, "sampled", size * _RUNS, capacity=capacity)
    return curve, (sides != sides[0]).astype(float)


def cut_capacity(
    W: Any,
    W2: Any = None,
    *,
    balanced: bool = True,
    method: str = "auto",
    weights: str = "boltzmann",
    betas: ArrayLike | None = None,
    gammas: ArrayLike | None = None,
    draws: int = 2048,
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> CutCurve:
    """Return the information curve and the capacity of cutting a graph in two, in nats for the whole graph.

    It does not count communities. Hundreds of vertices take minutes, and `progress=True` shows the time left.

    Parameters
    ----------
    W, W2 : array_like, SciPy sparse or networkx graph, shape (n, n)
        Symmetric edge weights, up to 5000 vertices; the diagonal is ignored. W2 is an independent
        measurement of the same graph. Without it, coins split the edges of W between two graphs, and the
        best cut is tested against 99 rewirings that keep the degrees.
    balanced : bool
        Allow bisections only. If false, all cuts count, and each graph's mean weight is subtracted
        from its edges, for otherwise the empty cut would always win.
    method : "auto", "exact" or "sampled"
        "exact" lists up to 2²³ cuts: 26 vertices, or 24 if not balanced. "auto" samples beyond that.
    weights, betas, gammas
        As in `cost_capacity`. Hard sets need the exact method.
    draws : int
        Cuts to take through the temperatures, over 16 independent runs.

    Returns
    -------
    CutCurve
        With `.capacity`, and the best `.cut` (of those met, if sampled) with its `.cut_weight`. From one
        graph also `.pvalue`, which is small if it falls into two groups. Judge by that: random graphs
        have some capacity too. The cut of a networkx graph is in the order of `list(W)`.

    Examples
    --------
    >>> two_cliques = np.kron(np.eye(2), np.ones((6, 6)))
    >>> curve = cut_capacity(two_cliques, rng=0)
    >>> curve.cut, curve.pvalue
    (array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]), 0.01)
    """
    grid = checked_grid(weights, betas, gammas)
    method = checks.choice("method", method, METHODS)
    key = root_key(rng)
    W, W2 = _as_matrices(W, W2)
    whole = _checked_graph("W", W)
    n = whole.shape[0]
    graphs = (
        split_graph(whole, child_generator(key, "split")) if W2 is None else [whole, _second_graph(W2, whole)]
    )
    size = math.ceil(
        checks.integer("draws", draws, 4 * _RUNS, _RUNS * _MAX_POPULATION_ENTRIES // (4 * n)) / _RUNS
    )
    threads = thread_count(workers)
    fits = cut_count(n, balanced) <= MAX_CUTS
    if not fits and (method == "exact" or weights == "hard"):
        raise ValueError(
            f"listing every cut, as the exact method and hard sets do, "
            f"needs at most {26 if balanced else 24} vertices, got {n}"
        )
    if method == "sampled" and weights == "hard":
        raise ValueError('weights="hard" needs method="exact", got method="sampled"')
    if method == "auto":
        method = "exact" if fits else "sampled"
    if method == "exact":
        curve, sides = _exact(graphs, bool(balanced), weights, grid)
    else:
        curve, sides = _sampled(graphs, bool(balanced), grid, size, key, threads, progress)
    crossing = float(np.mean([sides @ graph @ (1 - sides) for graph in ([whole] if W2 is None else graphs)]))
    capacity = curve.capacity and replace(curve.capacity, method=method)
    return CutCurve(
        curve.beta,
        curve.value,
        curve.stderr,
        method,
        curve.draws,
        sides.astype(np.int64),
        crossing,
        pvalue=cut_pvalue(whole, bool(balanced), child_key(key, "test"), threads) if W2 is None else None,
        capacity=capacity,
        parameter=curve.parameter,
    )
