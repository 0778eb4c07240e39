"""The paper's estimator: for each Z, average the Boltzmann weight over uniform supports."""

import math
from typing import NamedTuple

import numpy as np

from .._kernels.jit import kernel, summing_kernel
from .._kernels.normal import quantile
from .._kernels.random import random_unit, random_word
from .._kernels.vector import dot, exp, fill_exp, total
from .._montecarlo.averaging import IndependentSampler
from .._types import Floats, Ints
from ..subsets.counting import log_binomial
from ..subsets.uniform import fill_uniform_supports
from .objective import Objective, Rays, fill_normals

MAX_K = 10**6
# Among more features than this, two supports share one with a probability below double precision.
_LARGEST_D = 2**62
_CHUNK = 2048  # supports at a time: two arrays of them fill the first-level cache
_STRIDE = 8  # values of β for each pass over a chunk
_NEGLIGIBLE = 1e-30
_MAX_TABLE = 2**20


class UniformBiasWarning(UserWarning):
    """`method="uniform"` has too few supports to meet the ones that carry the weight."""


class _Running(NamedTuple):
    """For one ray: Σ w and Σ energy·w over the supports so far, with w = exp(β·(energy − highest))."""

    highest: Floats  # (1,)
    weight: Floats
    moment: Floats


@summing_kernel
def _advance(weights: Floats, ratios: Floats, sums: Floats) -> None:
    """Add to sums[j] the weights j steps on, for the next _STRIDE steps, and move the weights past them."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    for i in range(weights.size):
        w0, ratio = weights[i], ratios[i]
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
    rays: Rays,
    betas: Floats,
    step: float,
    slope: bool,
    out: Floats,
) -> None:
    """Fill `out` with Σ_rays weight·log(mean Boltzmann weight), or with its derivative in β."""
    d, k, size = shape
    chunk = min(size, _CHUNK, 1 + 2**18 // k)
    indices = np.empty(k * chunk, np.int64)
    table = np.empty(d if d <= min(size * k, _MAX_TABLE) else 0)
    overlaps, noises, energies = np.empty(chunk), np.empty(chunk), np.empty(chunk)
    scratch = np.empty((2, chunk))
    highest = np.empty((rays.weight.size, 1))
    sums = np.empty((rays.weight.size, 2, betas.size + _STRIDE))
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
            for ray in range(rays.weight.size):
                signal, noise = rays.signal[ray], rays.noise[ray]
                for i in range(count):
                    energies[i] = signal * overlaps[i] + noise * noises[i]
                _accumulate(
                    energies[:count], betas, step, _Running(highest[ray], sums[ray, 0], sums[ray, 1]), scratch
                )
        for ray in range(rays.weight.size):
            for i in range(betas.size):
                weight, moment = sums[ray, 0, i], sums[ray, 1, i]
                value = moment / weight if slope else betas[i] * highest[ray, 0] + math.log(weight / size)
                out[row, i] += rays.weight[ray] * value


def _even_step(betas: Floats) -> float:
    """Return the spacing of an evenly spaced, rising grid, and otherwise 0."""
    if betas.size < 3:
        return 0.0
    grid, step = np.linspace(betas[0], betas[-1], betas.size, retstep=True)
    return float(step) if step > 0 and np.all(np.abs(grid - betas) <= 1e-14 * betas) else 0.0


def uniform_sampler(objective: Objective, key: np.uint64, supports: int) -> IndependentSampler:
    """All rays and all values of β share each Z and its supports."""
    d, k, rays, betas = objective.d, objective.k, objective.rays, objective.betas
    step = 0.0 if objective.slope else _even_step(betas)
    # The kernel gives log mean w. Samplers deliver log Z less the known part, Σ weight·β·signal·k.
    offset = -objective.known_part
    if not objective.slope:
        offset += objective.constant + rays.weight.sum() * log_binomial(d, k)

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        values = np.tile(offset, (last - first, 1))
        _uniform_draws(
            key, first, (min(d, _LARGEST_D), k, supports), rays, betas, step, objective.slope, values
        )
        return values, np.zeros(last - first)

    work = 2000 + supports * (3.0 * k + rays.weight.size * betas.size * (0.03 if step else 0.6))
    return IndependentSampler(draw, betas.size, work)


def bias_message(d: int, k: int, supports: int) -> str | None:
    """Say why the estimate cannot be trusted, if the supports are fewer than the subsets."""
    log_size = log_binomial(d, k)
    if log_size <= math.log(supports) + 1e-9:
        return None
    return (
        f'method="uniform" is biased here: {supports} supports among C(d,k) = '
        f"10^{log_size / math.log(10):.1f} rarely include the true one, and capacity stays below about "
        f'log(supports) = {math.log(supports):.1f} nats. method="auto" or "full" gives the true value.'
    )
