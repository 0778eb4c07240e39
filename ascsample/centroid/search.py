"""Find the capacity: choose β on one set of draws, and estimate f there on another.

The maximum of a noisy curve is biased upwards; a value from fresh draws is not.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from .._kernels.random import child_key
from .._montecarlo.averaging import DEFAULT_WORK_LIMIT, Average
from .._montecarlo.search import ascend, octaves, vertex
from .._results import Capacity
from .._types import Floats
from . import pairs
from .estimate import estimate_information
from .model import Model
from .options import Options, Plan

PAPER_BETAS = np.arange(1, 201) / 10
_SCAN_DRAWS = 256
_PLATEAU = 1e-4  # nats


def typical_beta(model: Model) -> float:
    """Return n/(2σ²), which is exactly the best β in the Gaussian case, or else a guess of that kind."""
    return model.n / (2 * model.sigma**2) if model.is_gaussian else pairs.typical_beta(model)


def selection_draws(model: Model, plan: Plan) -> int:
    """A wrong β costs about 1/draws nats, which should be far below the standard error."""
    effort = plan.effort
    if effort.draws:
        return min(effort.draws, max(_SCAN_DRAWS, 10 * math.isqrt(effort.draws)))
    wanted = 10 / effort.tol
    if effort.capped and plan.method != "extremes":
        wanted = min(wanted, DEFAULT_WORK_LIMIT / 2 / pairs.work_per_pair(model, 13, pairs.needs_rows(model)))
    return int(min(max(wanted, 128), 10**5))


def _start_of_plateau(betas: Floats, values: Floats) -> float | None:
    """If the curve has stopped rising but not turned down, return the least β that reaches its level.

    The draws then hold no confusion. Others will, and its cost grows in proportion to β.
    """
    level = values >= values.max() - _PLATEAU
    return float(betas[np.argmax(level)]) if level[-1] and values.max() > 100 * _PLATEAU else None


def _basin(betas: Floats, scan: Average, typical: float) -> tuple[float, bool]:
    """Return the most promising β of a scan, and whether climbing from it makes sense."""
    if (start := _start_of_plateau(betas, scan.value)) is not None:
        return start, False
    best = int(np.argmax(scan.value))
    if scan.value[best] > 2 * scan.stderr[best]:
        return float(betas[best]), True
    # Noise would decide. Of the values that the draws do not rule out, take the nearest to theory's.
    plausible = betas[scan.value + 2 * scan.stderr >= scan.value[best]]
    return float(plausible[np.argmin(np.abs(np.log(plausible / typical)))]), False


def search_freely(curve: Callable[[Floats, int], Average], typical: float, draws: int) -> float:
    """Scan by octaves and zoom in once; `curve(betas, draws)` reuses its draws from call to call."""
    betas = octaves(typical, 8, 6)
    beta, climb = _basin(betas, curve(betas, min(draws, _SCAN_DRAWS)), typical)
    if not climb and draws > _SCAN_DRAWS:
        beta, climb = _basin(betas, curve(betas, draws), typical)
    if not climb:
        return beta
    betas = octaves(beta, 1.25, 1.25, 4)
    return vertex(betas, curve(betas, draws).value)


def _choose_beta(model: Model, options: Options, plan: Plan, value_plan: Plan, key: np.uint64) -> float:
    typical = typical_beta(model)
    free = options.search == "auto" and options.betas is None
    if free and model.is_gaussian and plan.method in ("full", "extremes"):
        return typical
    draws = selection_draws(model, plan)

    def curve(betas: Floats, count: int) -> Average:
        return estimate_information(model, betas, value_plan.with_draws(count), key)

    if free and plan.method == "full":
        return search_freely(curve, typical, draws)
    climbing = options.search == "ascent" or plan.method == "gibbs"
    if options.betas is not None:
        betas = np.unique([beta for beta in options.betas if beta > 0])
    elif climbing:
        betas = octaves(typical, 8, 6)
    else:
        betas = PAPER_BETAS if plan.method == "uniform" else octaves(typical, 5, 3, 8)
    if betas.size < 2:
        return float(betas.sum())
    scan = curve(betas, draws)
    if not climbing:
        return _start_of_plateau(betas, scan.value) or float(betas[np.argmax(scan.value)])

    @cache
    def slope(beta: float) -> float:
        return float(
            estimate_information(model, np.array([beta]), plan.with_draws(draws), key, True).value[0]
        )

    start, climb = _basin(betas, scan, typical)
    return ascend(slope, start, betas[0], betas[-1]) if climb else start


def as_capacity(result: Average, beta: float, method: str) -> Capacity:
    """β = 0 belongs to the search, so capacity is never negative."""
    value, stderr = float(result.value[0]), float(result.stderr[0])
    return Capacity(max(value, 0.0), stderr, beta if value > 0 else 0.0, method, result.draws)


def find_capacity(model: Model, options: Options, plan: Plan, key: np.uint64) -> Capacity:
    # Gibbs draws give the gradient alone; the value comes from the exact sum.
    value_plan = replace(plan, method="full") if plan.method == "gibbs" else plan
    beta = _choose_beta(model, options, plan, value_plan, child_key(key, "search"))
    return as_capacity(estimate_information(model, np.array([beta]), value_plan, key), beta, plan.method)
