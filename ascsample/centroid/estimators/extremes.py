"""The estimator whose cost does not depend on d: signal, largest noise, and an analytic remainder.

Each vector lane holds one draw.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.jit import kernel, lean_kernel
from ..._kernels.random import random_word
from ..._kernels.vector import exp, log, total
from ..._montecarlo.averaging import Average, Effort
from ..._montecarlo.sobol import LANES, Net, SobolSampler, fill_points
from ..._types import Floats
from ..model import Model
from ..objective import Objective, Terms
from ..order_statistics import Layout, make_layout, to_order_statistics
from ..remainder import fill_log_power_sums, fill_remainder, power_count
from .base import Estimator, Plan, gaussian_average, gaussian_only

# Coefficients stay within e^±1.7k.
MAX_K = 400
_MAX_EXPLICIT = 5000
_RELATIVE_STEP = 1e-4


class _Workspace(NamedTuple):
    coefficients: Floats  # (k + 1, LANES)
    power_sums: Floats
    shift: Floats
    skip: Floats
    take: Floats
    excess: Floats


@kernel
def new_workspace(k: int) -> _Workspace:
    coefficients, power_sums = np.empty((k + 1, LANES)), np.empty((power_count(k) + 1, LANES))
    lanes = np.empty((4, LANES))
    return _Workspace(coefficients, power_sums, lanes[0], lanes[1], lanes[2], lanes[3])


@lean_kernel
def _find_cut(layout: Layout, z: Floats, signal: float, noise: float, cut: Floats) -> None:
    """Set the k-th largest log weight: the best, over i, of the top i signal and top k − i noise."""
    k = layout.k
    for lane in range(cut.size):
        cut[lane] = signal + noise * z[k - 1, lane]
    for noisy in range(1, min(k, layout.explicit) + 1):
        weakest_noise, weakest_signal = z[k + noisy - 1], z[max(k - noisy - 1, 0)]
        level = signal if noisy < k else np.inf
        for lane in range(cut.size):
            cut[lane] = max(cut[lane], min(level + noise * weakest_signal[lane], noise * weakest_noise[lane]))


@lean_kernel
def _find_shift(layout: Layout, z: Floats, signal: float, noise: float, work: _Workspace) -> None:
    """Set a level for the log weights at which the odds below the cut sum to about k at most."""
    k = layout.k
    shift = work.shift
    mass = work.take
    _find_cut(layout, z, signal, noise, shift)
    if layout.remaining:
        edge = z[-2]
        log_sum = work.power_sums[1]
        log_k = math.log(k)
        for lane in range(shift.size):
            shift[lane] = max(shift[lane], noise * edge[lane] + log_sum[lane] - log_k)
    if k > 32:  # for small k, the explicit odds cannot overflow
        mass[:] = 0.0
        for item in range(len(z) - 1):
            row = z[item]
            level = signal if item < k else 0.0
            for lane in range(shift.size):
                log_odds = level + noise * row[lane] - shift[lane]
                mass[lane] += exp(log_odds if log_odds < 0.0 else -np.inf)
        for lane in range(shift.size):
            shift[lane] += log(max(mass[lane] / k, 1.0))


@lean_kernel
def _include_weak(z: Floats, noise: float, work: _Workspace) -> None:
    """Multiply by 1 + odds·t."""
    coefficients, _, shift, _, odds, _ = work
    for lane in range(odds.size):
        odds[lane] = exp(noise * z[lane] - shift[lane])
    for degree in range(len(coefficients) - 1, 0, -1):
        target, source = coefficients[degree], coefficients[degree - 1]
        for lane in range(odds.size):
            target[lane] += odds[lane] * source[lane]


@lean_kernel
def _include_any(z: Floats, item: int, level: float, noise: float, work: _Workspace) -> None:
    """Multiply by skip + take·t, whose larger coefficient is 1; what that scales away goes to `excess`.

    Items come in falling order of their number, so low degrees can no longer reach k and are left out.
    """
    coefficients, _, shift, skip, take, excess = work
    k = len(coefficients) - 1
    sign = -1.0 if item < k else 1.0
    # Two loops, because the compiler will not vectorise one over five arrays.
    for lane in range(take.size):
        take[lane] = level + noise * z[lane] - shift[lane]
        excess[lane] += max(sign * take[lane], 0.0)
    for lane in range(take.size):
        odds = exp(-abs(take[lane]))
        skip[lane], take[lane] = (odds, 1.0) if take[lane] > 0.0 else (1.0, odds)
    for degree in range(k, max(k - item - 1, 0), -1):
        target, source = coefficients[degree], coefficients[degree - 1]
        for lane in range(take.size):
            target[lane] = skip[lane] * target[lane] + take[lane] * source[lane]
    for lane in range(take.size):
        coefficients[0, lane] *= skip[lane]


@lean_kernel
def fill_excess(layout: Layout, z: Floats, signal: float, noise: float, work: _Workspace) -> None:
    """Set work.excess to log Z − Σ_{j∈μ0} θ_j."""
    k = layout.k
    coefficients, power_sums, shift, _, take, excess = work
    if layout.remaining:
        fill_log_power_sums(z[-2], noise, layout.remaining, power_sums)
    _find_shift(layout, z, signal, noise, work)
    coefficients[0, :] = 1.0
    coefficients[1:, :] = 0.0
    if layout.remaining:
        for lane in range(shift.size):
            take[lane] = noise * z[len(z) - 2, lane] - shift[lane]
        fill_remainder(power_sums, take, layout.remaining, z[-1], coefficients)
    for item in range(2 * k, len(z) - 1):  # noise beyond rank k lies below the shift
        _include_weak(z[item], noise, work)
    excess[:] = 0.0
    for item in range(min(2 * k, len(z) - 1) - 1, -1, -1):
        _include_any(z[item], item, signal if item < k else 0.0, noise, work)
    for lane in range(shift.size):
        excess[lane] += log(coefficients[k, lane])


@kernel
def _add_up(
    net: Net,
    key: np.uint64,
    first: int,
    points: tuple[int, int],
    layout: Layout,
    terms: Terms,
    betas: Floats,
    out: Floats,
) -> Floats:
    """Add the points of scramble first + i to out[i]; return the like sums of the signal coordinates."""
    k = layout.k
    z = np.empty((k + layout.explicit + 1, LANES))
    work = new_workspace(k)
    control = np.zeros(len(out))
    for row in range(len(out)):
        for block in range(points[0] // LANES, (points[1] + LANES - 1) // LANES):
            start = max(points[0] - block * LANES, 0)
            stop = points[1] - block * LANES
            fill_points(net, random_word(key, first + row), block, z)
            to_order_statistics(layout, z, work.shift)
            for item in range(k):
                control[row] += total(z[item, start:stop])
            for i in range(betas.size):
                for term in range(terms.weight.size):
                    fill_excess(layout, z, betas[i] * terms.signal[term], betas[i] * terms.noise[term], work)
                    out[row, i] += terms.weight[term] * total(work.excess[start:stop])
    return control


def bias_bound(d: int, k: int, explicit: int) -> float:
    """Bound, in nats, what the remainder's approximation does to f; benchmarks/bias.py checks it."""
    return 0.0 if explicit == d - k else 1e-3 * (max(k + 1, 4) / explicit) ** 4


def explicit_count(d: int, k: int, tol: float) -> int:
    """Choose how many noise coordinates to draw, so that the bias is at most a tenth of `tol`."""
    explicit = 2 * max(k + 1, 4)
    while bias_bound(10**101, k, explicit) > tol / 10 and explicit < _MAX_EXPLICIT:
        explicit += explicit // 4
    # A short remainder has large odds, and is cheap to draw in full.
    return d - k if d - k <= 4 * explicit else explicit


def work_per_draw(k: int, explicit: int, evaluations: int) -> float:
    """Roughly the nanoseconds that one draw takes, with `evaluations` values of log Z."""
    return (k + explicit) * (3.0 + evaluations * (2.0 + k / 8))


def _sampler(objective: Objective, key: np.uint64, explicit: int) -> SobolSampler:
    """The slope is a central difference on shared draws, whose relative error is about 1e-8."""
    layout = make_layout(objective.model.d, objective.model.k, explicit)
    size = objective.betas.size
    # Near 0 a difference drowns in rounding, but there the slope is proportional to β.
    least = 1e-3 / max(1.0, float(objective.terms.noise.max()) ** 2)
    at = np.maximum(objective.betas, least)
    step = _RELATIVE_STEP * at
    betas = np.concatenate([at + step, at - step]) if objective.slope else objective.betas
    per_difference = objective.betas / at / (2 * step)

    def add_up(net: Net, scrambles: tuple[int, int], points: tuple[int, int]) -> tuple[Floats, Floats]:
        sums = np.zeros((scrambles[1] - scrambles[0], betas.size))
        control = _add_up(net, key, scrambles[0], points, layout, objective.terms, betas, sums)
        return (sums[:, :size] - sums[:, size:]) * per_difference if objective.slope else sums, control

    work = work_per_draw(objective.model.k, explicit, betas.size * objective.terms.weight.size)
    return SobolSampler(add_up, objective.model.k + explicit + 1, size, work)


class Extremes(Estimator):
    name = "extremes"
    default_tol = 0.001

    def obstacle(self, model: Model) -> str | None:
        too_large = f"serves k up to {MAX_K}, got {model.k}" if model.k > MAX_K else None
        return gaussian_only(model) or too_large

    def work(self, model: Model, effort: Effort) -> float:
        # Measured: Sobol points gain a whole order in tol over plain Monte Carlo.
        draws = max(SobolSampler.first_draws, effort.draws or 25 * math.sqrt(model.k) / effort.tol)
        return draws * work_per_draw(model.k, explicit_count(model.d, model.k, effort.tol), 2)

    def estimate(self, objective: Objective, plan: Plan, key: np.uint64) -> Average:
        d = objective.model.d
        k = objective.model.k
        effort = plan.effort
        explicit = explicit_count(d, k, 10 / effort.draws if effort.draws else effort.tol)
        sampler = _sampler(objective, key, explicit)
        return gaussian_average(objective, sampler, effort, bias_bound(d, k, explicit))
