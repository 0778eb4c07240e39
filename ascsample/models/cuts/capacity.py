"""The capacity of graph cut, from two weighted graphs on the same vertices."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from ... import _checks
from ..._kernels.random import child_key, root_key
from ..._montecarlo.search import octaves
from ..._montecarlo.threads import ordered_map, thread_count
from ..._output.progress import progress_bar
from ..._results import Capacity, Curve
from ..._types import Floats, Ints, Seed
from ...coding.algorithms import checked_grid, cost_capacity
from .enumeration import MAX_CUTS, all_cut_weights, cut_at, cut_count
from .tempering import anneal, as_graph, refined_schedule

METHODS = ("auto", "exact", "sampled")
MAX_VERTICES = 5000
_RUNS = 16
_MAX_POPULATION_ENTRIES = 5 * 10**7


@dataclass(frozen=True, repr=False, eq=False)
class CutCurve(Curve):
    """A Curve with the best `cut` of the two graphs' mean, as sides 0 and 1, and its `cut_weight` there."""

    cut: Ints
    cut_weight: float


def _checked_graph(name: str, values: Any) -> Any:
    shape = np.shape(values)
    if len(shape) != 2 or shape[0] != shape[1] or not 2 <= shape[0] <= MAX_VERTICES:
        raise ValueError(
            f"{name} must be a square matrix over 2 to {MAX_VERTICES} vertices, got shape {shape}"
        )
    dense = _checks.finite_array(name, values.toarray() if sparse.issparse(values) else values)
    _checks.require(name, dense, np.abs(dense) <= 1e100, "at most 1e100 in size")
    gaps = np.abs(dense - dense.T)
    if gaps.max() > 1e-9 * np.abs(dense).max():
        i, j = np.unravel_index(gaps.argmax(), shape)
        raise ValueError(
            f"{name} must be symmetric, but {name}[{i}, {j}] is {_checks.exact(dense[i, j])} "
            f"and {name}[{j}, {i}] is {_checks.exact(dense[j, i])}; ({name} + {name}.T) / 2 makes it so"
        )
    upper = sparse.csr_array(np.triu(dense, 1))  # a loop crosses no cut
    return sparse.csr_array(upper + upper.T)


def _mean_weight(graph: Any) -> float:
    return float(graph.sum() / (graph.shape[0] * (graph.shape[0] - 1)))


def _exact(graphs: list[Any], balanced: bool, weights: str, grid: Floats | None) -> tuple[Curve, Floats]:
    n = graphs[0].shape[0]
    costs = [
        all_cut_weights(g.toarray() - (not balanced) * _mean_weight(g) * (1 - np.eye(n)), balanced)
        for g in graphs
    ]
    betas, gammas = (None, grid) if weights == "hard" else (grid, None)
    curve = cost_capacity(costs[0], costs[1], weights=weights, betas=betas, gammas=gammas)
    return curve, cut_at(int(np.argmin(costs[0] + costs[1])), n, balanced)


def _default_betas(graphs: list[Any]) -> Floats:
    """Span the β at which random weights of this variance would freeze."""
    n = graphs[0].shape[0]
    variance = np.mean([_mean_weight(graph.power(2)) - _mean_weight(graph) ** 2 for graph in graphs])
    size = max(np.abs(graph.data).max(initial=0) for graph in graphs) or 1.0
    return np.append(0.0, octaves(2 / math.sqrt(n * max(variance, 1e-12 * size**2)), 5, 3.5, 4))


def _sampled(
    graphs: list[Any],
    balanced: bool,
    grid: Floats | None,
    size: int,
    key: np.uint64,
    threads: int,
    progress: bool,
) -> tuple[Curve, Floats]:
    default = _default_betas(graphs)
    betas = default if grid is None else grid
    coarse = np.union1d(betas, default[default < betas.max()])
    three = [
        as_graph(g, 0.0 if balanced else _mean_weight(g), balanced)
        for g in (*graphs, sparse.csr_array(sum(graphs)))
    ]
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
    # The runs' estimates of Z are averaged, and the jackknife gives the error of the logarithm.
    first, second, joint = special.logsumexp(logs, axis=1) - math.log(_RUNS)
    left_out = np.array([special.logsumexp(np.delete(logs, run, axis=1), axis=1) for run in range(_RUNS)])
    value, stderr = joint - first - second, np.sqrt((_RUNS - 1) * left_out.var(axis=0).sum(axis=0))
    best = int(np.argmax(value - 2 * stderr))  # the plain maximum would favour lucky noise
    top = min(max(float(value[best]), 0.0), math.log(cut_count(graphs[0].shape[0], balanced)))
    capacity = Capacity(top, float(stderr[best]), float(betas[best] if top else 0), "sampled", size * _RUNS)
    sides = min(runs[-_RUNS:], key=lambda run: run.best_cost).best_sides
    return Curve(betas, value, stderr, "sampled", size * _RUNS, capacity=capacity), (
        sides != sides[0]
    ).astype(float)


def cut_capacity(
    W: Any,
    W2: Any,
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

    Parameters
    ----------
    W, W2 : array_like or SciPy sparse, shape (n, n)
        Two measurements of the symmetric edge weights, up to 5000 vertices. The diagonal is ignored.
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
        With `.capacity`, and the best `.cut` (of those met, if sampled) with its `.cut_weight`.

    Examples
    --------
    >>> two_triangles = np.kron(np.eye(2), np.ones((3, 3)))
    >>> curve = cut_capacity(two_triangles, two_triangles)
    >>> curve.cut, round(math.exp(curve.capacity.value))
    (array([0, 0, 0, 1, 1, 1]), 10)
    """
    grid, method = checked_grid(weights, betas, gammas), _checks.choice("method", method, METHODS)
    graphs = [_checked_graph("W", W), _checked_graph("W2", W2)]
    n = graphs[0].shape[0]
    if graphs[1].shape[0] != n:
        raise ValueError(f"W and W2 must have the same vertices, got {n} and {graphs[1].shape[0]}")
    size = math.ceil(
        _checks.integer("draws", draws, 4 * _RUNS, _RUNS * _MAX_POPULATION_ENTRIES // (4 * n)) / _RUNS
    )
    key, threads, fits = root_key(rng), thread_count(workers), cut_count(n, balanced) <= MAX_CUTS
    if not fits and (method == "exact" or weights == "hard"):
        raise ValueError(
            f"listing every cut, as the exact method and hard sets do, "
            f"needs at most {26 if balanced else 24} vertices, got {n}"
        )
    if method == "sampled" and weights == "hard":
        raise ValueError('weights="hard" needs method="exact", got method="sampled"')
    if fits and method != "sampled":
        (curve, sides), method = _exact(graphs, bool(balanced), weights, grid), "exact"
    else:
        (curve, sides), method = (
            _sampled(graphs, bool(balanced), grid, size, key, threads, progress),
            "sampled",
        )
    crossing = float(np.mean([sides @ graph @ (1 - sides) for graph in graphs]))
    capacity = curve.capacity and replace(curve.capacity, method=method)
    return CutCurve(
        curve.beta,
        curve.value,
        curve.stderr,
        method,
        curve.draws,
        sides.astype(np.int64),
        crossing,
        capacity=capacity,
        parameter=curve.parameter,
    )
