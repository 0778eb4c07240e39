"""Find the capacity: choose β on one set of draws, and estimate f there on another.

The maximum of a noisy curve is biased upwards; a value from fresh draws is not.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from .._kernels.random import child_key
from .._montecarlo.averaging import Average, IndependentSampler
from .._montecarlo.search import ascend, octaves, vertex
from .._results import Capacity
from .._types import Floats
from . import pairs
from .estimate import estimate_information
from .estimators.base import Plan
from .model import Model
from .objective import df_dbeta, f
from .options import Options

_SCAN_DRAWS = 256  # enough to tell one octave of β from the next
_MAX_SEARCH_DRAWS = 10**5
_PLATEAU = 1e-4  # nats: a tenth of the default tolerance


def typical_beta(model: Model) -> float:
    """Return n/(2σ²), which is exactly the best β in the Gaussian case, or else a guess of that kind."""
    return model.n / (2 * model.sigma**2) if model.is_gaussian else pairs.typical_beta(model)


def selection_draws(model: Model, plan: Plan) -> int:
    """A wrong β costs about 1/draws nats, which should be far below the standard error."""
    effort = plan.effort
    if effort.draws:
        return min(effort.draws, max(_SCAN_DRAWS, 10 * math.isqrt(effort.draws)))
    wanted = 10 / effort.tol
    if effort.capped:
        wanted = min(wanted, plan.estimator.affordable_search_draws(model))
    return int(min(max(wanted, IndependentSampler.first_draws), _MAX_SEARCH_DRAWS))


def _wide_scan(typical: float) -> Floats:
    return octaves(typical, below=8, above=6)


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
    betas = _wide_scan(typical)
    beta, climb = _basin(betas, curve(betas, min(draws, _SCAN_DRAWS)), typical)
    if not climb and draws > _SCAN_DRAWS:
        beta, climb = _basin(betas, curve(betas, draws), typical)
    if not climb:
        return beta
    betas = octaves(beta, below=1.25, above=1.25, per_octave=4)
    return vertex(betas, curve(betas, draws).value)


def _candidates(options: Options, plan: Plan, typical: float, climbing: bool) -> Floats:
    if options.betas is not None:
        return np.unique([beta for beta in options.betas if beta > 0])
    return _wide_scan(typical) if climbing else plan.estimator.default_betas(typical)


def _choose_beta(model: Model, options: Options, plan: Plan, value_plan: Plan, key: np.uint64) -> float:
    typical = typical_beta(model)
    climbing = options.search == "ascent" or plan.estimator.is_slope_only
    free = (
        options.search == "auto" and options.betas is None and not climbing and not plan.estimator.is_biased
    )
    if free and model.is_gaussian:
        return typical
    draws = selection_draws(model, value_plan)

    def curve(betas: Floats, count: int) -> Average:
        return estimate_information(f(betas, model), value_plan.with_draws(count), key)

    @cache
    def slope(beta: float) -> float:
        result = estimate_information(df_dbeta(np.array([beta]), model), plan.with_draws(draws), key)
        return float(result.value[0])

    if free:
        return search_freely(curve, typical, draws)
    betas = _candidates(options, plan, typical, climbing)
    if betas.size < 2:
        return float(betas.sum())
    scan = curve(betas, draws)
    if not climbing:
        return _start_of_plateau(betas, scan.value) or float(betas[np.argmax(scan.value)])
    start, climb = _basin(betas, scan, typical)
    return ascend(slope, start, betas[0], betas[-1]) if climb else start


def as_capacity(result: Average, beta: float, method: str) -> Capacity:
    """β = 0 belongs to the search, so capacity is never negative."""
    value = float(result.value[0])
    return Capacity(
        value=max(value, 0.0),
        stderr=float(result.stderr[0]),
        beta=beta if value > 0 else 0.0,
        method=method,
        draws=result.draws,
    )


def find_capacity(model: Model, options: Options, plan: Plan, key: np.uint64) -> Capacity:
    value_plan = replace(plan, estimator=plan.estimator.for_values)
    beta = _choose_beta(model, options, plan, value_plan, child_key(key, "search"))
    result = estimate_information(f(np.array([beta]), model), value_plan, key)
    return as_capacity(result, beta, plan.method)
