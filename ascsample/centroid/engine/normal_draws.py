"""Draws of the extremes of normal scores. Closed forms make them twice as fast as tables do."""

import math

import numpy as np

from ..._kernels.jit import inner_kernel, lean_kernel
from ..._kernels.normal import log_mills_ratio, small_tail_quantile, tail_quantile
from ..._kernels.random import random_word
from ..._kernels.vector import total
from ..._montecarlo.sobol import LANES, Net, fill_points
from ..._types import Floats, Ints
from .order_statistics import Side, sort_lanes, to_log_tails, to_normal
from .request import AddUp, Request
from .swaps import Workspace, fill_excess, new_workspace


@inner_kernel
def _to_values(side: Side, rows: Floats) -> None:
    if not side.is_shuffled:
        to_log_tails(side, rows)
    for rank in range(len(rows)):
        row = rows[rank]
        if side.is_shuffled:
            to_normal(row)
        elif side.remaining > 20.0 * side.explicit:  # no explicit feature can then lie below the median
            for lane in range(LANES):
                row[lane] = small_tail_quantile(row[lane])
        else:
            for lane in range(LANES):
                row[lane] = tail_quantile(row[lane])
    if side.is_shuffled:
        sort_lanes(rows)


@inner_kernel
def _fill_power_sums(edge: Floats, rate: float, count: float, out: Floats) -> None:
    """Set out[r] = log E S_r for r ≥ 1, with weights exp(rate·Y) and Y below the `edge`."""
    for power in range(len(out)):
        row = out[power]
        for lane in range(LANES):
            row[lane] = log_mills_ratio(power * rate - edge[lane]) + power * rate * edge[lane]
    base = out[0]
    log_count = math.log(count)
    for power in range(1, len(out)):
        row = out[power]
        for lane in range(LANES):
            row[lane] += log_count - base[lane]


@lean_kernel
def _add_up(
    net: Net,
    key: np.uint64,
    first: int,
    points: tuple[int, int],
    sides: tuple[Side, Side],
    evaluations: tuple[Floats, Floats, Floats, Ints],
    rows: Floats,
    work: Workspace,
    out: Floats,
) -> None:
    """Add the points of scramble first + i to out[i], whose last entry takes the control."""
    rates, costs, weights, columns = evaluations
    starts = 0, sides[0].explicit, len(rows) - 2
    values, normals = rows[: starts[2]], rows[starts[2] :]
    for scramble in range(len(out)):
        for block in range(points[0] // LANES, (points[1] + LANES - 1) // LANES):
            lanes = slice(max(points[0] - block * LANES, 0), points[1] - block * LANES)
            fill_points(net, random_word(key, first + scramble), block, rows)
            for side in range(2):
                _to_values(sides[side], rows[starts[side] : starts[side + 1]])
                if sides[side].remaining:
                    to_normal(normals[side])
            for row in range(starts[1] if sides[0].is_shuffled else 0):
                out[scramble, -1] += total(rows[row, lanes])
            for i in range(rates.size):
                for side in range(2):
                    if sides[side].remaining:
                        edge = rows[starts[side + 1] - 1]
                        _fill_power_sums(edge, rates[i], sides[side].remaining, work.power_sums[side])
                fill_excess(sides, values, normals, rates[i], costs[i], work)
                out[scramble, columns[i]] += weights[i] * total(work.excess[lanes])


def normal_draws(
    requests: list[Request], size: int, sides: tuple[Side, Side], swaps: int, key: np.uint64
) -> AddUp:
    evaluations = (
        np.concatenate([request.betas * request.contest.scale for request in requests]),
        np.concatenate([request.betas * request.contest.gap for request in requests]),
        np.concatenate([request.weights for request in requests]),
        np.concatenate([request.columns for request in requests]),
    )

    def add_up(net: Net, scrambles: tuple[int, int], points: tuple[int, int]) -> tuple[Floats, Floats]:
        sums = np.zeros((scrambles[1] - scrambles[0], size + 1))
        rows = np.empty((sides[0].explicit + sides[1].explicit + 2, LANES))
        _add_up(net, key, scrambles[0], points, sides, evaluations, rows, new_workspace(swaps), sums)
        return sums[:, :-1], sums[:, -1]

    return add_up
