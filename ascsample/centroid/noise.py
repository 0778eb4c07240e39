"""Noise laws at σ = 1, and direct draws of a column's mean and median under each."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from .. import _checks
from .._montecarlo.threads import spans
from .._types import Floats

ROWS_PER_PIECE = 2**18  # entries drawn at a time where all n rows are needed


class Noise(ABC):
    """A law of ε/σ. `size` counts independent values, and `n` the rows behind each."""

    @property
    def label(self) -> str:
        """Names the law in tables and checkpoints; equal labels mean equal laws."""
        return type(self).__name__.removesuffix("Noise").lower()

    @property
    def has_direct_means(self) -> bool:
        return True

    @abstractmethod
    def draw(self, rng: Generator, size: int) -> Floats: ...

    @abstractmethod
    def quantile(self, level: Floats) -> Floats: ...

    @abstractmethod
    def means(self, rng: Generator, n: int, size: int) -> Floats: ...

    def medians(self, rng: Generator, n: int, size: int) -> Floats:
        """The gaps between sorted uniform numbers are exponential, so n − 1 of them add up to gammas."""
        below, above = rng.standard_gamma((n + 1) // 2, (2, size))
        if n % 2:
            return self.quantile(below / (below + above))
        gap = rng.standard_exponential(size)
        whole = below + gap + above
        return 0.5 * (self.quantile(below / whole) + self.quantile((below + gap) / whole))

    def log_density(self, values: Floats) -> Floats:
        """Return the log density up to a constant."""
        raise ValueError(f"the ceiling is known for the built-in noises only, got noise={self.label}")


@dataclass(frozen=True)
class GaussianNoise(Noise):
    def draw(self, rng: Generator, size: int) -> Floats:
        return rng.standard_normal(size)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(special.ndtri(level))

    def means(self, rng: Generator, n: int, size: int) -> Floats:
        return rng.standard_normal(size) / math.sqrt(n)

    def log_density(self, values: Floats) -> Floats:
        return -0.5 * values**2


@dataclass(frozen=True)
class LaplaceNoise(Noise):
    def draw(self, rng: Generator, size: int) -> Floats:
        return rng.standard_exponential(size) - rng.standard_exponential(size)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(np.copysign(np.log(2 * np.minimum(level, 1 - level)), level - 0.5))

    def means(self, rng: Generator, n: int, size: int) -> Floats:
        return (rng.standard_gamma(n, size) - rng.standard_gamma(n, size)) / n

    def log_density(self, values: Floats) -> Floats:
        return -np.abs(values)


@dataclass(frozen=True)
class MixtureNoise(Noise):
    """Contaminated Gaussian noise: (1 − share)·N(0, σ²) + share·N(0, inflation·σ²).

    The defaults are `noise="mixture"`, and reproduce the paper's Table I.

    >>> MixtureNoise(share=0.05)
    MixtureNoise(share=0.05, inflation=100.0)
    """

    share: float = 0.2
    inflation: float = 100.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "share", _checks.real("share", self.share, 0, 1))
        object.__setattr__(self, "inflation", _checks.real("inflation", self.inflation, 1, 1e12))

    @property
    def label(self) -> str:
        return (
            "mixture"
            if self == MixtureNoise()
            else f"mixture(share={self.share}, inflation={self.inflation})"
        )

    def draw(self, rng: Generator, size: int) -> Floats:
        return rng.standard_normal(size) * np.where(
            rng.random(size) < self.share, math.sqrt(self.inflation), 1.0
        )

    def quantile(self, level: Floats) -> Floats:
        """Newton's method from 0 rises to the root without overshooting, since the tail is convex."""
        wide = math.sqrt(self.inflation)
        tail, x = np.minimum(level, 1 - level), np.zeros(level.size)
        active = np.arange(level.size)
        while active.size:
            at = x[active]
            excess = (
                (1 - self.share) * special.ndtr(-at) + self.share * special.ndtr(-at / wide) - tail[active]
            )
            density = (1 - self.share) * np.exp(-0.5 * at**2) + self.share / wide * np.exp(
                -0.5 * (at / wide) ** 2
            )
            step = math.sqrt(2 * math.pi) * excess / density
            x[active] += step
            active = active[step > 1e-7 * at]  # the error left is about the square of the last step
        return np.copysign(x, level - 0.5)

    def means(self, rng: Generator, n: int, size: int) -> Floats:
        variance = n + (self.inflation - 1) * rng.binomial(n, self.share, size)
        return np.sqrt(variance) / n * rng.standard_normal(size)

    def log_density(self, values: Floats) -> Floats:
        squares = 0.5 * values**2
        if self.share == 0:
            return -squares
        # The wide part is factored out, since it is the one that never underflows.
        odds = (1 - self.share) / self.share * math.sqrt(self.inflation)
        return np.log1p(odds * np.exp(squares / self.inflation - squares)) - squares / self.inflation


@dataclass(frozen=True)
class ScipyNoise(Noise):
    """A frozen `scipy.stats` law, which σ multiplies."""

    law: Any

    @property
    def _family(self) -> str | None:
        from scipy import stats

        family = getattr(self.law, "dist", None)
        name = getattr(family, "name", "")
        return name if type(family) is type(getattr(stats, name or "", self)) else None

    @property
    def label(self) -> str:
        if self._family is None:  # a law of the user's own making is known by its quantiles
            deciles = self.quantile(np.array([1e-3, 0.01, *np.arange(1, 10) / 10, 0.99, 0.999]))
            return f"law(quantiles {' '.join(f'{value:.9g}' for value in deciles)})"
        options = (f"{name}={float(value)}" for name, value in sorted(self.law.kwds.items()))
        return f"{self._family}({', '.join([*(str(float(value)) for value in self.law.args), *options])})"

    @property
    def has_direct_means(self) -> bool:
        return self._family in ("norm", "laplace", "cauchy")

    def draw(self, rng: Generator, size: int) -> Floats:
        return np.asarray(self.law.rvs(size=size, random_state=rng), dtype=float)

    def quantile(self, level: Floats) -> Floats:
        return np.asarray(self.law.ppf(level), dtype=float)

    def means(self, rng: Generator, n: int, size: int) -> Floats:
        if self._family == "cauchy":
            return self.draw(rng, size)
        if self.has_direct_means:
            unit = GaussianNoise() if self._family == "norm" else LaplaceNoise()
            scale = self.law.std() / (1 if self._family == "norm" else math.sqrt(2))
            return np.asarray(self.law.mean() + scale * unit.means(rng, n, size))
        sums = np.zeros(size)
        for first, last in spans(0, n, 1 + ROWS_PER_PIECE // size):
            sums += self.draw(rng, (last - first) * size).reshape(-1, size).sum(axis=0)
        return sums / n


BUILT_IN: dict[str, Noise] = {
    "gaussian": GaussianNoise(),
    "laplace": LaplaceNoise(),
    "mixture": MixtureNoise(),
}


def as_noise(noise: Any) -> Noise:
    """Check a user's `noise` argument."""
    if isinstance(noise, Noise):
        return noise
    if isinstance(noise, str):
        return BUILT_IN[_checks.choice("noise", noise, BUILT_IN)]
    allowed = "noise must be 'gaussian', 'laplace', 'mixture', a MixtureNoise or a frozen scipy.stats law"
    try:
        median = noise.ppf(0.5)
        _ = noise.rvs
    except (AttributeError, TypeError):
        raise TypeError(f"{allowed}, got {noise!r}") from None
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(f"{allowed} with valid scalar parameters, got one whose median is {median}")
    return ScipyNoise(noise)
