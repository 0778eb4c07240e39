"""The paper's estimator: for each Z, average the Boltzmann weight over uniform supports."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.jit import kernel, summing_kernel
from ..._kernels.normal import quantile
from ..._kernels.random import random_unit, random_word
from ..._kernels.vector import dot, exp, fill_exp, total
from ..._montecarlo.averaging import Average, IndependentSampler
from ..._types import Floats, Ints
from ...subsets.counting import log_binomial
from ...subsets.uniform import fill_uniform_supports
from ..model import Model
from ..normals import fill_normals
from ..objective import Objective, Terms
from .base import Estimator, Plan, gaussian_average, gaussian_only

PAPER_SUPPORTS = 10_000
PAPER_DRAWS = 200
PAPER_BETAS = np.arange(1, 201) / 10
MAX_K = 10**6
# If each support is met r times on average, the bias is at most about 1/r nats.
_ENOUGH_VISITS = 20
# Among more features than this, two supports share one with a probability below double precision.
_LARGEST_D = 2**62
_CHUNK = 2048  # supports at a time: two arrays of them fill the first-level cache
_STRIDE = 8  # values of β for each pass over a chunk
_NEGLIGIBLE = 1e-30  # of the highest weight; even 1e9 such weights change no bit of the sum
_MAX_TABLE = 2**20  # beyond this, a look-up in Z misses the cache and costs more than a new draw


class UniformBiasWarning(UserWarning):
    """`method="uniform"` has too few supports to meet the ones that carry the weight."""


class _Running(NamedTuple):
    """For one term: Σ w and Σ energy·w over the supports so far, with w = exp(β·(energy − highest))."""

    highest: Floats  # (1,)
    weight: Floats
    moment: Floats


@summing_kernel
def _advance(weights: Floats, ratios: Floats, sums: Floats) -> None:
    """Add to sums[j] the weights j steps on, for the next _STRIDE steps, and move the weights past them."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    for i in range(weights.size):
        w0 = weights[i]
        ratio = ratios[i]
        square = ratio * ratio
        w2 = w0 * square
        w4 = w2 * square
        w6 = w4 * square
        s0, s1, s2, s3 = s0 + w0, s1 + w0 * ratio, s2 + w2, s3 + w2 * ratio
        s4, s5, s6, s7 = s4 + w4, s5 + w4 * ratio, s6 + w6, s7 + w6 * ratio
        weights[i] = w6 * square if w6 > _NEGLIGIBLE else 0.0  # subnormal numbers are slow
    for j, value in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        sums[j] += value


@kernel
def _accumulate(energies: Floats, betas: Floats, step: float, running: _Running, scratch: Floats) -> None:
    """Take in a chunk of supports. A positive `step` says that `betas` are evenly spaced by it."""
    previous = highest = running.highest[0]
    for start in range(0, energies.size, 128):
        block = energies[start : start + 128]
        above = 0
        for i in range(block.size):
            above += block[i] > highest
        for i in range(block.size if above else 0):
            highest = max(highest, block[i])
    running.highest[0] = highest
    for i in range(betas.size):
        shrink = exp(betas[i] * (previous - highest))
        running.weight[i] *= shrink
        running.moment[i] *= shrink
    weights, ratios = scratch[0, : energies.size], scratch[1, : energies.size]
    if step > 0.0:
        fill_exp(energies, highest, betas[0], weights)
        fill_exp(energies, highest, step, ratios)
        for start in range(0, betas.size, _STRIDE):
            _advance(weights, ratios, running.weight[start:])
    else:
        for i in range(betas.size):
            fill_exp(energies, highest, betas[i], weights)
            running.weight[i] += total(weights)
            running.moment[i] += dot(weights, energies)


@kernel
def _score_supports(supports: Ints, key: np.uint64, table: Floats, overlaps: Floats, noises: Floats) -> None:
    """Set μ·μ0 and μ·Z. Without a `table` of Z, only the coordinates that are met are drawn."""
    k = len(supports)
    overlaps[:] = 0.0
    noises[:] = 0.0
    for place in range(k):
        members = supports[place]
        for i in range(members.size):
            overlaps[i] += 1.0 if members[i] < k else 0.0
        if table.size:
            for i in range(members.size):
                noises[i] += table[np.uint64(members[i])]
        else:
            for i in range(members.size):
                noises[i] += quantile(random_unit(key, members[i]))


@kernel
def _uniform_draws(
    key: np.uint64,
    first: int,
    shape: tuple[int, int, int],
    terms: Terms,
    betas: Floats,
    step: float,
    slope: bool,
    out: Floats,
) -> None:
    """Fill `out` with Σ_terms weight·log(mean Boltzmann weight), or with its derivative in β."""
    d, k, size = shape
    chunk = min(size, _CHUNK, 1 + 2**18 // k)
    indices = np.empty(k * chunk, np.int64)
    table = np.empty(d if d <= min(size * k, _MAX_TABLE) else 0)
    overlaps, noises, energies = np.empty(chunk), np.empty(chunk), np.empty(chunk)
    scratch = np.empty((2, chunk))
    highest = np.empty((terms.weight.size, 1))
    sums = np.empty((terms.weight.size, 2, betas.size + _STRIDE))
    for row in range(len(out)):
        draw_key = random_word(key, first + row)
        supports_key = random_word(draw_key, d)
        fill_normals(draw_key, table)
        highest[:] = -np.inf
        sums[:] = 0.0
        for start in range(0, size, chunk):
            count = min(chunk, size - start)
            supports = indices[: k * count].reshape(k, count)
            fill_uniform_supports(supports_key, start, d, supports)
            _score_supports(supports, draw_key, table, overlaps, noises)
            for term in range(terms.weight.size):
                signal, noise = terms.signal[term], terms.noise[term]
                for i in range(count):
                    energies[i] = signal * overlaps[i] + noise * noises[i]
                running = _Running(highest[term], sums[term, 0], sums[term, 1])
                _accumulate(energies[:count], betas, step, running, scratch)
        for term in range(terms.weight.size):
            for i in range(betas.size):
                weight, moment = sums[term, 0, i], sums[term, 1, i]
                value = moment / weight if slope else betas[i] * highest[term, 0] + math.log(weight / size)
                out[row, i] += terms.weight[term] * value


def _even_step(betas: Floats) -> float:
    """Return the spacing of an evenly spaced, rising grid, and otherwise 0."""
    if betas.size < 3:
        return 0.0
    grid, step = np.linspace(betas[0], betas[-1], betas.size, retstep=True)
    return float(step) if step > 0 and np.all(np.abs(grid - betas) <= 1e-14 * betas) else 0.0


def _work_per_draw(k: int, supports: int, weights: int, is_even: bool) -> float:
    weight_work = 0.03 if is_even else 0.6  # nanoseconds: a multiplication, or an exponential
    return 2000 + supports * (3.0 * k + weights * weight_work)


def _sampler(objective: Objective, key: np.uint64, supports: int) -> IndependentSampler:
    """All terms and all values of β share each Z and its supports."""
    model, terms, betas = objective.model, objective.terms, objective.betas
    step = 0.0 if objective.slope else _even_step(betas)
    shape = min(model.d, _LARGEST_D), model.k, supports
    # The kernel gives the log of the mean weight, and a sampler owes log Z less the known part.
    offset = -objective.known_part
    if not objective.slope:
        offset += objective.constant + terms.weight.sum() * log_binomial(model.d, model.k)

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        values = np.tile(offset, (last - first, 1))
        _uniform_draws(key, first, shape, terms, betas, step, objective.slope, values)
        return values, np.zeros(last - first)

    work = _work_per_draw(model.k, supports, weights=terms.weight.size * betas.size, is_even=step > 0)
    return IndependentSampler(draw, betas.size, work)


class Uniform(Estimator):
    name = "uniform"
    default_tol = 0.001
    default_draws = PAPER_DRAWS
    default_supports = PAPER_SUPPORTS
    is_biased = True

    def obstacle(self, model: Model) -> str | None:
        too_large = f"needs k of at most {MAX_K}, got {model.k}" if model.k > MAX_K else None
        return gaussian_only(model) or too_large

    def warning(self, model: Model, plan: Plan) -> Warning | None:
        log_size = log_binomial(model.d, model.k)
        if log_size <= math.log(plan.supports / _ENOUGH_VISITS) + 1e-9 or not model.smaller_side:
            return None
        if log_size > math.log(plan.supports):
            effect = (
                "rarely include the true one, and capacity stays below about "
                f"log(supports) = {math.log(plan.supports):.1f} nats"
            )
        else:
            effect = f"meet the true one too seldom; they must be {_ENOUGH_VISITS} times C(d,k)"
        return UniformBiasWarning(
            f'method="uniform" is biased here: {plan.supports} supports among C(d,k) = '
            f'10^{log_size / math.log(10):.1f} {effect}. method="auto" or "full" gives the true value.'
        )

    def work(self, model: Model, plan: Plan, draws: float, betas: int) -> float:
        return draws * _work_per_draw(model.k, plan.supports, weights=2 * betas, is_even=betas > 2)

    def default_betas(self, typical: float) -> Floats:
        return PAPER_BETAS

    def estimate(self, objective: Objective, plan: Plan, key: np.uint64) -> Average:
        return gaussian_average(objective, _sampler(objective, key, plan.supports), plan.effort)
