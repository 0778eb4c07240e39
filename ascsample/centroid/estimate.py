"""Run the estimator of a plan, unless the answer is known without it."""

from dataclasses import replace

import numpy as np

from .._montecarlo.averaging import Average
from .estimators.base import Plan
from .objective import Objective


def estimate(objective: Objective, plan: Plan, key: np.uint64) -> Average:
    if objective.model.k in (0, objective.model.d):  # one hypothesis, and nothing to sample
        return Average(value=objective.known_part, stderr=np.zeros(objective.betas.size), draws=0)
    return plan.estimator.estimate(objective, plan, key)


def estimate_information(objective: Objective, plan: Plan, key: np.uint64) -> Average:
    """Estimate f or df/dβ, from draws that all β share. Both are exactly 0 at β = 0."""
    betas = objective.betas
    value, stderr = np.zeros((2, betas.size))
    positive = betas > 0
    if not positive.any():
        return Average(value=value, stderr=stderr, draws=0)
    result = estimate(replace(objective, betas=betas[positive]), plan, key)
    value[positive] = result.value
    stderr[positive] = result.stderr
    return replace(result, value=value, stderr=stderr)
