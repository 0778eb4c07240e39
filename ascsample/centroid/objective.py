"""What the Gaussian estimators average: weighted sums of E(a, b) along rays from the origin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from .._kernels.jit import kernel
from .._kernels.normal import quantile
from .._kernels.random import random_unit
from .._types import Floats
from ..subsets.counting import log_binomial


class Rays(NamedTuple):
    """Ray i contributes weight[i]·E(β·signal[i], β·noise[i]); noise is not negative."""

    weight: Floats
    signal: Floats
    noise: Floats


@dataclass(frozen=True)
class Objective:
    """constant + Σ rays at each of `betas`, which are positive; or, with `slope`, its derivative in β.

    Samplers average log Z − Σ_{j∈μ0} θ_j, which varies less than log Z. `known_part` is the remainder.
    """

    d: int
    k: int
    rays: Rays
    betas: Floats
    constant: float = 0.0
    slope: bool = False

    @property
    def known_part(self) -> Floats:
        rate = self.k * float(self.rays.weight @ self.rays.signal)
        return np.full(self.betas.size, rate) if self.slope else self.constant + rate * self.betas

    def unseen_error(self) -> Callable[[float], Floats]:
        """Return the error to allow for, as a function of its share of what one draw can contribute.

        Where μ0 nearly always wins, the mean rests on confusions too rare to be drawn, and the spread
        of the draws says nothing. All confusions together add at most k(d−k)·E softplus(θ_noise − θ_μ0).
        """
        gap = np.outer(self.betas, self.rays.signal)
        spread = np.maximum(math.sqrt(2) * np.outer(self.betas, self.rays.noise), 1e-100)
        ratio = gap / spread
        wins = (1 + spread + np.maximum(-gap, 0)) * special.ndtr(-ratio)
        # E[exp X; X < 0], in whichever form does not overflow.
        loses = np.where(
            ratio > spread,
            np.exp(np.minimum(spread**2 / 2 - gap, 0)),
            np.exp(-(np.minimum(np.abs(ratio), 100) ** 2) / 2)
            * special.erfcx(np.abs(spread - ratio) / math.sqrt(2))
            / 2,
        )
        bound = self.k * float(self.d - self.k) * (wins + loses) @ np.abs(self.rays.weight)
        size = self.betas * self.rays.noise.max()
        one_draw, unit = np.minimum(size**2, np.maximum(1.0, size / 4)), self.betas if self.slope else 1.0
        return lambda share: np.minimum(bound, share * one_draw) / unit


def information_objective(d: int, k: int, spread: float, betas: Floats, slope: bool) -> Objective:
    """f(β) = log C(d,k) + E(4β, 2√2·βs) − 2·E(2β, 2βs), where s = σ/√n is the `spread` of a mean."""
    rays = Rays(np.array([1.0, -2.0]), np.array([4.0, 2.0]), spread * np.array([math.sqrt(8), 2.0]))
    return Objective(d, k, rays, betas, log_binomial(d, k), slope)


def log_partition_objective(d: int, k: int, a: float, b: float) -> Objective:
    return Objective(d, k, Rays(np.ones(1), np.array([a]), np.array([abs(b)])), np.ones(1))


@kernel
def fill_normals(key: np.uint64, out: Floats) -> None:
    """Draw Z. Coordinate j depends on the key and j alone, and μ0 is the first k coordinates."""
    for j in range(out.size):
        out[j] = quantile(random_unit(key, j))


@kernel
def fill_log_weights(normals: Floats, k: int, signal: float, noise: float, out: Floats) -> None:
    for j in range(out.size):
        out[j] = noise * normals[j] + (signal if j < k else 0.0)
