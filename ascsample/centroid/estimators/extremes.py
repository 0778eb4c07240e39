"""The estimator whose cost depends on neither d nor k, for any noise and cost with a tabulated law."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._montecarlo.averaging import Average, Effort, average
from ..._montecarlo.sobol import SobolSampler
from ..._montecarlo.threads import spans
from ..._output.notices import warn_user
from ..._types import Bools, Floats
from ..engine import sampling
from ..engine.confusions import Confusions, confusions
from ..engine.expansion import expand
from ..engine.request import Request
from ..laws import scores
from ..laws.statistics import convolution_work
from ..model import Model
from ..objective import Objective
from .base import Estimator, Plan

_ALWAYS_SAMPLED = 12  # with a side this small, the expansion is never good enough to be worth trying
_BATCH = 64  # values of β at a time, which bounds the memory of their tables
_RELATIVE_STEP = 1e-4  # of a central difference, whose relative error is then about 1e-8
_SHARE_BESIDE_SAMPLING = 0.6  # of tol, for an expansion; errors add in squares, so sampling keeps 0.8
_LARGEST_SHARE = 0.9
_LONG_RUN = 10**6  # draws: what sampling is taken to have when it competes with the expansion
# Measured nanoseconds: of a call's set-up, of the expansions at one β, and of tabulating a model's laws.
_CALL_WORK = 1e6
_EXPANSION_WORK = 4e6
_TABLE_WORK = 5e7


@dataclass(frozen=True, kw_only=True)
class _Term:
    """One contest along a batch of β, with what is known of it without sampling."""

    weight: float
    contest: scores.Contest
    confusions: Confusions
    value: Floats
    error: Floats
    is_sampled: Bools
    swaps: int  # the most that a sampled β needs


def _settle(
    weight: float, contest: scores.Contest, objective: Objective, effort: Effort, tol: float, budget: Floats
) -> _Term:
    """Choose for each β on its own: the bound on confusions, the expansion, or else sampling.

    The expansion is taken if its weighted error is within the `budget`.
    """
    betas, most, surplus = objective.betas, contest.most_swaps, abs(contest.surplus)
    found = confusions(contest, betas)
    allowed = tol / abs(weight)
    # The excess lies between 0 and the bound, which changes with β no faster than this.
    error = found.bound * (abs(contest.gap) + 1 / betas if objective.slope else 1.0)
    value = np.zeros(betas.size) if objective.slope else found.bound / 2
    is_sampled = error > allowed / 20
    swaps = most if most <= _ALWAYS_SAMPLED else 1
    for i in np.flatnonzero(is_sampled & (most > _ALWAYS_SAMPLED)):
        expansion = expand(contest, betas[i], objective.slope)
        needed = min(most, surplus + sampling.swaps_needed(max(expansion.swaps - surplus, 0.0), allowed))
        sampling_error = expansion.fluctuation / math.sqrt(effort.draws or _LONG_RUN) / 4
        if expansion.error <= max(budget[i] / abs(weight), sampling_error) or needed > sampling.MAX_SWAPS:
            value[i], error[i], is_sampled[i] = expansion.value, expansion.error, False
        else:
            swaps = max(swaps, needed)
    value[is_sampled] = 0.0
    error[is_sampled] = 0.0
    return _Term(
        weight=weight,
        contest=contest,
        confusions=found,
        value=value,
        error=error,
        is_sampled=is_sampled,
        swaps=swaps,
    )


def _settle_all(objective: Objective, effort: Effort, tol: float) -> list[_Term]:
    """If the first term is settled or small, the second may use most of `tol`."""
    terms = []
    budget = np.full(objective.betas.size, _SHARE_BESIDE_SAMPLING * tol)
    for weight, contest in scores.weighted_contests(objective):
        terms.append(term := _settle(weight, contest, objective, effort, tol, budget))
        is_hard = term.is_sampled & (term.confusions.bound > 10 * tol)
        budget = np.where(is_hard, budget, _LARGEST_SHARE * tol - abs(weight) * term.error)
    return terms


def _request(term: _Term, objective: Objective) -> Request:
    columns = np.flatnonzero(term.is_sampled)
    betas = objective.betas[columns]
    if not objective.slope:
        return Request(
            contest=term.contest, betas=betas, weights=np.full(betas.size, term.weight), columns=columns
        )
    centres = np.maximum(betas, _least_beta(objective))
    steps = _RELATIVE_STEP * centres
    weights = term.weight * betas / centres / (2 * steps)
    return Request(
        contest=term.contest,
        betas=np.concatenate([centres + steps, centres - steps]),
        weights=np.concatenate([weights, -weights]),
        columns=np.tile(columns, 2),
    )


def _least_beta(objective: Objective) -> float:
    """Below this, a difference drowns in rounding; but there the slope is proportional to β."""
    contest = scores.contest_of(objective.model, sets=2)
    return 1e-3 / max(1.0, contest.scale * contest.entering.spread) ** 2


def _sample(
    terms: list[_Term], objective: Objective, effort: Effort, tol: float, settled: Floats, key: np.uint64
) -> Average:
    """Average what is left to sample. `settled` is the error of all else, and is part of the result's."""
    contest = terms[0].contest
    larger_side = contest.sides[1][1]
    swaps = max(term.swaps for term in terms)
    explicit = sampling.explicit_count(swaps, tol)
    has_remainder = sampling.drawn_of(larger_side, explicit) < larger_side
    bias = sampling.bias_bound(swaps, explicit) if has_remainder else 0.0
    unit = objective.betas if objective.slope else 1.0
    table_error = sum(
        abs(term.weight) * term.is_sampled * term.contest.error * _sensitivity(term) for term in terms
    )
    # The remainder's bias shrinks with the excess, where that is small.
    sizes = [term.is_sampled * np.minimum(_sensitivity(term), 1.0) for term in terms]
    floor = np.hypot(settled, (table_error + bias * np.max(sizes, axis=0)) / unit)
    # No number of draws lowers the floor, so one near `tol` must not keep the run going.
    counted = np.where(floor < (1 + _LARGEST_SHARE) / 2 * effort.tol, floor, effort.tol / math.sqrt(2))

    def unseen(draws: int) -> Floats:
        errors = [term.weight * term.is_sampled * term.confusions.unseen(draws) / unit for term in terms]
        return np.asarray(np.linalg.norm([counted, *errors], axis=0))

    requests = [_request(term, objective) for term in terms]
    result = average(
        sampling.excess_sampler(requests, objective.betas.size, swaps, explicit, key), effort, unseen
    )
    return replace(result, stderr=np.sqrt(result.stderr**2 + floor**2 - counted**2))


def _sensitivity(term: _Term) -> Floats:
    """Bound the change of a sampled excess for each relative change in the tails of its laws."""
    return np.minimum(term.confusions.bound, term.swaps * term.confusions.one_loss)


def _estimate_batch(objective: Objective, effort: Effort, key: np.uint64) -> Average:
    # A fixed number of Sobol points reaches an error of about ten over that number.
    tol = min(10 / effort.draws, Extremes.loosest_default_tol) if effort.draws else effort.tol
    terms = _settle_all(objective, effort, tol)
    value = objective.known_part + sum(term.weight * term.value for term in terms)
    rounding = 0.0 if objective.slope else 4e-16 * np.abs(objective.known_part)
    error = rounding + sum(abs(term.weight) * term.error for term in terms)
    left = [term for term in terms if term.is_sampled.any()]
    if not left:
        return Average(value=value, stderr=np.asarray(error), draws=0)
    result = _sample(left, objective, effort, tol, np.asarray(error), key)
    return replace(result, value=value + result.value)


class Extremes(Estimator):
    name = "extremes"
    default_tol = 0.001
    loosest_default_tol = 0.01
    scan_draws = SobolSampler.first_draws  # fewer would cost as much

    def obstacle(self, model: Model) -> str | None:
        if model.smaller_side and not 0 < model.k < model.d:
            return "needs some features to be true and some not"
        reason = scores.obstacle(model) if model.smaller_side else None
        return reason and f"cannot tabulate {model.noise.label} noise, since {reason}"

    def draws_for(self, model: Model, tol: float) -> float:
        # Measured: Sobol points gain a whole order in tol over plain Monte Carlo.
        return max(SobolSampler.first_draws, 25 * math.sqrt(min(model.smaller_side, _ALWAYS_SAMPLED)) / tol)

    def setup_work(self, model: Model) -> float:
        if model.is_gaussian:
            return 0.0
        if model.smaller_side <= _ALWAYS_SAMPLED and abs(model.assumed_k - model.k) >= sampling.MAX_SWAPS:
            return math.inf  # too many swaps to sample and too few in doubt to expand: "full" is more precise
        is_convolved = model.location == "mean" and not model.noise.has_direct_means
        precision = scores.precision_for(model)
        return _TABLE_WORK + (convolution_work(model.noise, model.n, precision) if is_convolved else 0.0)

    def work(self, model: Model, plan: Plan, draws: float, betas: int) -> float:
        swaps = min(model.smaller_side, _ALWAYS_SAMPLED)
        if swaps < model.smaller_side:
            return _CALL_WORK + betas * _EXPANSION_WORK
        features = swaps + sampling.explicit_count(swaps, plan.effort.tol)
        per_draw = sampling.work_per_draw(swaps, features, 2 * betas)
        return _CALL_WORK + max(draws, SobolSampler.first_draws) * per_draw

    def estimate(self, objective: Objective, plan: Plan, key: np.uint64) -> Average:
        effort = plan.effort
        batches = (
            replace(objective, betas=objective.betas[first:last])
            for first, last in spans(0, objective.betas.size, _BATCH)
        )
        results = [_estimate_batch(batch, effort, key) for batch in batches]
        stderr = np.concatenate([result.stderr for result in results])
        if not effort.draws and not effort.capped and stderr.max() > effort.tol:
            warn_user(
                UserWarning(f"tol={effort.tol:g} is out of reach here, and the error is {stderr.max():.2g}")
            )
        return Average(
            value=np.concatenate([result.value for result in results]),
            stderr=stderr,
            draws=max(result.draws for result in results),
        )
