"""How many rows a study needs."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

from .. import _checks
from .._kernels.random import root_key
from .._montecarlo.least import least_reaching
from .._output.progress import progress_bar
from .._results import Capacity, Frozen
from .._types import Seed
from ..subsets.counting import log_binomial
from .model import MAX_N, SPREAD_RANGE, checked_model
from .options import announced_plan, checked_options, default_tol, make_plan
from .search import capacity_work, find_capacity

_USUAL_CANDIDATES = 4  # that need the full precision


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
    progress: bool = False,
) -> SampleSize:
    """Return the least n at which capacity reaches `fraction` of log C(d, k).

    The search samples each candidate n only until it is four standard errors from the goal, or its
    error is `tol`. The result is an int with the attributes `stderr` and `capacity`.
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
    usual = default_tol("auto", model) / 2
    finest = options.tol or max(min(usual, margin / 100), 1e-9)

    most = min(MAX_N, int((model.sigma / SPREAD_RANGE[0]) ** 2))
    start = min(most, max(1, round(4 * model.sigma**2 * whole / max(model.smaller_side, 1))))
    first_plan = announced_plan(replace(model, n=start), replace(options, tol=finest), betas=1)
    first_plan.effort.expect(_USUAL_CANDIDATES * capacity_work(replace(model, n=start), options, first_plan))

    @cache
    def capacity_at(n: int) -> Capacity:
        advance(1)
        candidate = replace(model, n=n)
        error = max(margin / 100, finest)
        while True:
            plan = make_plan(candidate, replace(options, tol=error))
            plan = replace(plan, effort=replace(plan.effort, capped=tol is None))
            result = find_capacity(candidate, options, plan, key)
            if abs(result.value - goal) >= 4 * result.stderr or error <= finest or result.stderr > error:
                return result
            error = max(min(error, result.stderr) / 4, finest)

    with progress_bar(progress, None, "candidate") as advance:
        n = least_reaching(lambda n: capacity_at(n).value - goal, start, most)
        if n is None:
            raise ValueError(f"capacity stays below fraction={fraction:g} of log C(d,k) up to n={most:.3g}")
        step = math.ceil(n / 10)
        slope = (capacity_at(n + step).value - capacity_at(n).value) / step
    stderr = capacity_at(n).stderr / slope if slope > 0 else 0.0 if n == 1 else math.inf
    size = SampleSize(n)
    size.__setstate__({"capacity": capacity_at(n), "stderr": stderr})
    return size
