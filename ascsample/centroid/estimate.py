"""Run the estimator that a plan names."""

from functools import partial

import numpy as np

from .._montecarlo.averaging import Average, Sampler, average
from .._types import Floats
from . import extremes, pairs
from .full import full_sampler
from .model import Model
from .objective import Objective, information_objective
from .options import Plan
from .uniform import uniform_sampler


def estimate_objective(objective: Objective, plan: Plan, key: np.uint64) -> Average:
    d, k, effort = objective.d, objective.k, plan.effort
    if k in (0, d):  # one hypothesis, and nothing to sample
        return Average(objective.known_part, np.zeros(objective.betas.size), 0)
    bias = 0.0
    sampler: Sampler
    if plan.method == "uniform":
        sampler = uniform_sampler(objective, key, plan.supports)
    elif plan.method == "extremes":
        explicit = extremes.explicit_count(d, k, 10 / effort.draws if effort.draws else effort.tol)
        sampler, bias = (
            extremes.extremes_sampler(objective, key, explicit),
            extremes.bias_bound(d, k, explicit),
        )
    else:
        sampler = full_sampler(objective, key, plan.supports if plan.method == "gibbs" else None)
    unseen = objective.unseen_error()
    result = average(sampler, effort, lambda draws: unseen(np.hypot(1 / draws, bias)))
    return Average(result.value + objective.known_part, result.stderr, result.draws)


def _estimate_positive(model: Model, betas: Floats, plan: Plan, key: np.uint64, slope: bool) -> Average:
    if model.is_gaussian or model.k in (0, model.d):
        return estimate_objective(
            information_objective(model.d, model.k, model.spread, betas, slope), plan, key
        )
    source = partial(pairs.cost_scores, model)
    sampler = pairs.pairs_sampler(model, source, pairs.needs_rows(model), betas, slope, key)
    return average(sampler, plan.effort, partial(pairs.unseen_error, betas, pairs.typical_beta(model), slope))


def estimate_information(
    model: Model, betas: Floats, plan: Plan, key: np.uint64, slope: bool = False
) -> Average:
    """Estimate f, or df/dβ, at each β from shared draws. Both are exactly 0 at β = 0."""
    value, stderr, positive = np.zeros(betas.size), np.zeros(betas.size), betas > 0
    if not positive.any():
        return Average(value, stderr, 0)
    result = _estimate_positive(model, betas[positive], plan, key, slope)
    value[positive], stderr[positive] = result.value, result.stderr
    return Average(value, stderr, result.draws)
