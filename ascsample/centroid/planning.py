"""How many rows a study needs."""

import math
from dataclasses import replace
from typing import Any

from .. import _checks
from .._kernels.random import root_key
from .._results import Capacity, Frozen
from .._types import Seed
from ..subsets.counting import log_binomial
from .model import MAX_N, SPREAD_RANGE, checked_model
from .options import checked_options, default_tol, make_plan
from .search import find_capacity


class SampleSize(int, Frozen):
    """An int that also carries its Monte Carlo `stderr`, in rows, and the `capacity` that it reaches."""

    stderr: float
    capacity: Capacity


def required_samples(
    d: int | float,
    k: int,
    sigma: float,
    fraction: float = 0.9,
    *,
    noise: Any = "gaussian",
    loss: str = "l2",
    location: str = "mean",
    tol: float | None = None,
    rng: Seed = None,
    workers: int = -1,
) -> SampleSize:
    """Return the least n at which capacity reaches `fraction` of log C(d, k).

    The search bisects on n, and samples a candidate only until it is four standard errors from the
    goal or its error is `tol`. The result is an int with the attributes `stderr` and `capacity`.
    The other arguments are those of `generalization_capacity`.

    >>> required_samples(1e4, 4, 2, rng=0)
    105
    """
    model = checked_model(d, k, sigma, 1, noise, loss, location)
    fraction = _checks.real("fraction", fraction)
    if not 0 < fraction < 1:
        raise ValueError(f"fraction must be above 0 and below 1, which is never reached, got {fraction}")
    options = checked_options(tol=tol, workers=workers)
    key = root_key(rng)
    whole = log_binomial(model.d, model.k)
    goal = fraction * whole
    margin = min(fraction, 1 - fraction) * whole
    usual = default_tol("auto", model.k) / 2 if model.is_gaussian else default_tol("full", model.k)
    finest = options.tol or max(min(usual, margin / 100), 1e-9)

    def capacity_at(n: int) -> Capacity:
        candidate = replace(model, n=n)
        error = max(margin / 10, finest)
        while True:
            plan = make_plan(candidate, replace(options, tol=error))
            plan = replace(plan, effort=replace(plan.effort, capped=tol is None))
            result = find_capacity(candidate, options, plan, key)
            if abs(result.value - goal) >= 4 * result.stderr or error <= finest or result.stderr > error:
                return result
            error = max(min(error, result.stderr) / 4, finest)

    most = min(MAX_N, int((model.sigma / SPREAD_RANGE[0]) ** 2))
    low = 0
    high = min(most, max(1, round(model.sigma**2 * whole / max(model.k, 1))))
    while (reached := capacity_at(high)).value < goal:
        if high == most:
            raise ValueError(f"capacity stays below fraction={fraction:g} of log C(d,k) up to n={most:.3g}")
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        result = capacity_at(middle)
        low, high, reached = (low, middle, result) if result.value >= goal else (middle, high, reached)
    step = math.ceil(high / 10)
    slope = (capacity_at(high + step).value - reached.value) / step
    stderr = reached.stderr / slope if slope > 0 else 0.0 if high == 1 else math.inf
    size = SampleSize(high)
    size.__setstate__({"capacity": reached, "stderr": stderr})
    return size
