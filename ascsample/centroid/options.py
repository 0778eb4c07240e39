"""How to estimate: the checked options, and the choice of estimator and effort for a model."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from .. import _checks
from .._montecarlo.averaging import MAX_DRAWS, Effort
from .._montecarlo.threads import thread_count
from .estimators import ESTIMATORS
from .estimators.base import Estimator, Plan
from .model import MAX_BETA, Model

SEARCHES = ("auto", "grid", "ascent")
MAX_SUPPORT_ENTRIES = 10**9
AUTO_TOL = 0.001
_K_AT_DEFAULT_TOL = 16  # from here on the default tolerance grows with k, as capacity does


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asked for. A checkpoint stores these fields by name."""

    method: str = "auto"
    search: str = "auto"
    betas: tuple[float, ...] | None = None
    tol: float | None = None
    draws: int | None = None
    supports: int | None = None
    workers: int = -1
    progress: bool = False


def method_names() -> tuple[str, ...]:
    return "auto", *ESTIMATORS


def _check_slope_only(method: str, search: str, needs_values: bool) -> None:
    if method == "auto" or not ESTIMATORS[method].is_slope_only:
        return
    if needs_values:
        others = ", ".join(f'"{name}"' for name, other in ESTIMATORS.items() if not other.is_slope_only)
        raise ValueError(f'method="{method}" estimates only df/dβ; use "auto" or one of {others}')
    if search == "grid":
        raise ValueError(
            f'method="{method}" estimates only df/dβ, so it needs search="ascent", got search="grid"'
        )


def checked_options(
    *,
    method: Any = "auto",
    search: Any = "auto",
    betas: Any = None,
    tol: Any = None,
    draws: Any = None,
    supports: Any = None,
    workers: Any = -1,
    progress: Any = False,
    needs_values: bool = False,
) -> Options:
    """With `needs_values`, an estimator that gives df/dβ alone is refused."""
    if tol is not None and draws is not None:
        raise ValueError(f"give either tol or draws, got tol={tol!r} and draws={draws!r}")
    thread_count(workers)
    options = Options(
        method=_checks.choice("method", method, method_names()),
        search=_checks.choice("search", search, SEARCHES),
        betas=None if betas is None else tuple(_checks.grid("betas", betas, MAX_BETA).tolist()),
        tol=None if tol is None else _checks.positive("tol", tol, 1e-12),
        draws=None if draws is None else _checks.integer("draws", draws, 2, MAX_DRAWS),
        supports=None if supports is None else _checks.integer("supports", supports, 1, MAX_SUPPORT_ENTRIES),
        workers=int(workers),
        progress=bool(progress),
    )
    _check_slope_only(options.method, options.search, needs_values)
    return options


def default_tol(method: str, k: int) -> float:
    tol = AUTO_TOL if method == "auto" else ESTIMATORS[method].default_tol
    return tol * max(1.0, k / _K_AT_DEFAULT_TOL)


def _choose_estimator(model: Model, method: str, effort: Effort) -> Estimator:
    """Return the estimator named, or the cheapest unbiased one; or say why none will do."""
    unbiased = [each for each in ESTIMATORS.values() if not each.is_biased and not each.is_slope_only]
    able = [each for each in unbiased if not each.obstacle(model)]
    if method == "auto":
        if not able:
            raise ValueError("; ".join(f'method="{each.name}" {each.obstacle(model)}' for each in unbiased))
        return min(able, key=lambda each: each.work(model, effort))
    if obstacle := ESTIMATORS[method].obstacle(model):
        remedy = f'; use method="{able[0].name}"' if able else ""
        raise ValueError(f'method="{method}" {obstacle}{remedy}')
    return ESTIMATORS[method]


def make_plan(model: Model, options: Options) -> Plan:
    """Choose the estimator and the effort, or refuse a model that cannot be served."""
    effort = Effort(
        draws=options.draws,
        tol=options.tol or default_tol(options.method, model.k),
        capped=not options.tol,
        threads=thread_count(options.workers),
        progress=options.progress,
    )
    estimator = _choose_estimator(model, options.method, effort)
    if not options.tol and not options.draws:
        effort = replace(effort, draws=estimator.default_draws)
    supports = (options.supports or estimator.default_supports) if estimator.default_supports else 0
    if (entries := supports * model.k) > MAX_SUPPORT_ENTRIES:
        raise ValueError(f"supports·k must be at most {MAX_SUPPORT_ENTRIES:.0e}, got {entries}")
    return Plan(estimator=estimator, effort=effort, supports=supports)


def plan_warnings(model: Model, options: Options, plan: Plan) -> list[Warning]:
    """Return what the user should know before the work starts."""
    found = [plan.estimator.warning(model, plan)]
    if options.supports and not plan.supports:
        users = " and ".join(f'"{name}"' for name, each in ESTIMATORS.items() if each.default_supports)
        found.append(UserWarning(f'supports has no effect on method="{plan.method}", only on {users}'))
    return [warning for warning in found if warning]


def announced_plan(model: Model, options: Options) -> Plan:
    """Make the plan, and give its warnings to the caller of the public function that calls this."""
    plan = make_plan(model, options)
    for warning in plan_warnings(model, options, plan):
        warnings.warn(warning, stacklevel=3)
    return plan
