"""How to estimate: the checked options, and the choice of method and effort for a model."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

from .. import _checks
from .._montecarlo.averaging import MAX_DRAWS, Effort
from .._montecarlo.threads import thread_count
from . import extremes, full, pairs, uniform
from .model import MAX_BETA, Model

METHODS = ("auto", "uniform", "full", "extremes")
SEARCHES = ("auto", "grid", "ascent")
PAPER_SUPPORTS = 10_000
PAPER_DRAWS = 200
_GIBBS_SUPPORTS = 100
MAX_SUPPORT_ENTRIES = 10**9


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    search: str = "auto"
    betas: tuple[float, ...] | None = None
    tol: float | None = None
    draws: int | None = None
    supports: int | None = None
    workers: int = -1
    progress: bool = False


@dataclass(frozen=True)
class Plan:
    """Options with every choice made."""

    method: str
    effort: Effort
    supports: int

    def with_draws(self, draws: int) -> "Plan":
        return replace(self, effort=Effort(draws, threads=self.effort.threads))


def checked_options(
    method: Any, tol: Any, draws: Any, supports: Any, workers: Any, progress: Any,
    *, search: Any = "auto", betas: Any = None, methods: tuple[str, ...] = METHODS,
) -> Options:  # fmt: skip
    if tol is not None and draws is not None:
        raise ValueError(f"give either tol or draws, got tol={tol!r} and draws={draws!r}")
    if method == "gibbs" and "gibbs" not in methods:
        raise ValueError('method="gibbs" estimates only df/dβ; use "auto", "full", "extremes" or "uniform"')
    if method == "gibbs" and search == "grid":
        raise ValueError(
            'method="gibbs" estimates only df/dβ, so it needs search="ascent", got search="grid"'
        )
    thread_count(workers)
    return Options(
        _checks.choice("method", method, methods),
        _checks.choice("search", search, SEARCHES),
        None if betas is None else tuple(_checks.grid("betas", betas, MAX_BETA).tolist()),
        None if tol is None else _checks.positive("tol", tol, 1e-12),
        None if draws is None else _checks.integer("draws", draws, 2, MAX_DRAWS),
        None if supports is None else _checks.integer("supports", supports, 1, MAX_SUPPORT_ENTRIES),
        int(workers),
        bool(progress),
    )


def default_tol(method: str, k: int) -> float:
    return (0.01 if method in ("full", "gibbs") else 0.001) * max(1.0, k / 16)


def _obstacle(method: str, model: Model) -> str | None:
    """Say why `method` cannot serve `model`."""
    if method != "full" and not model.is_gaussian:
        return (
            f'method="{method}" serves only Gaussian noise with loss="l2" and location="mean", '
            f'got {model.noise.label}, {model.loss}, {model.location}; use method="full"'
        )
    if method in ("full", "gibbs") and model.d > full.MAX_D:
        return (
            f'method="{method}" draws every coordinate, so d must be at most {full.MAX_D:.0e}, '
            f'got {_checks.short(model.d)}; method="extremes" serves any d for Gaussian noise, '
            f"the L2 loss, the mean and k up to {extremes.MAX_K}"
        )
    most = {"extremes": extremes.MAX_K, "uniform": uniform.MAX_K}.get(method, model.k)
    if model.k > most:
        return f'method="{method}" needs k of at most {most}, got {model.k}; use method="full"'
    return None


def _cheaper_method(model: Model, draws: int | None, tol: float) -> str:
    if _obstacle("extremes", model):
        return "full"
    if _obstacle("full", model):
        return "extremes"
    # Measured: a draw's standard deviation is about 2√k, and Sobol points gain a whole order in tol.
    plain_draws = draws or max(128.0, 4 * model.k / tol**2)
    sobol_draws = max(4096.0, draws or 25 * math.sqrt(model.k) / tol)
    explicit = extremes.explicit_count(model.d, model.k, tol)
    plain = plain_draws * full.work_per_draw(model.d, model.k, 2)
    return "full" if plain < sobol_draws * extremes.work_per_draw(model.k, explicit, 2) else "extremes"


def make_plan(model: Model, options: Options) -> Plan:
    """Choose the method and the effort, or refuse a model that the method cannot serve."""
    tol = options.tol or default_tol(options.method, model.k)
    method = _cheaper_method(model, options.draws, tol) if options.method == "auto" else options.method
    if obstacle := _obstacle(method, model):
        raise ValueError(obstacle)
    if pairs.needs_rows(model):
        pairs.check_rows_fit(model)
    supports = options.supports or (_GIBBS_SUPPORTS if method == "gibbs" else PAPER_SUPPORTS)
    if method in ("uniform", "gibbs") and supports * model.k > MAX_SUPPORT_ENTRIES:
        raise ValueError(f"supports·k must be at most {MAX_SUPPORT_ENTRIES:.0e}, got {supports * model.k}")
    draws = options.draws or (PAPER_DRAWS if method == "uniform" and not options.tol else None)
    return Plan(
        method, Effort(draws, tol, not options.tol, thread_count(options.workers), options.progress), supports
    )


def warn_if_biased(model: Model, plan: Plan) -> bool:
    """Warn the caller of the public function that calls this; return whether it did."""
    message = uniform.bias_message(model.d, model.k, plan.supports) if plan.method == "uniform" else None
    if message:
        warnings.warn(message, uniform.UniformBiasWarning, stacklevel=3)
    return bool(message)
