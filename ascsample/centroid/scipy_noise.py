"""Noise from `scipy.stats`: frozen distributions, and the newer objects such as `Normal()` and `Mixture`."""

import copyreg
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from .._core import checks
from .._core.threads import spans
from .._core.types import Floats
from .distributions.base import LogitFunction
from .noise import BUILT_IN, PROBE_PLACES, GaussianNoise, LaplaceNoise, Noise, digest

# The double exponential rule, which integrates the density over a far tail.
_STEP = 1 / 10
_PLACES = _STEP * np.arange(-38, 53)
_LOG_NODES = math.pi / 2 * np.sinh(_PLACES)  # from e^−35 to e^142
_LOG_WEIGHTS = _LOG_NODES + np.log(_STEP * math.pi / 2 * np.cosh(_PLACES))
_NUDGE = 1e-4  # of the distance from the median, to measure how fast the density falls

ROWS_PER_PIECE = 2**18  # entries drawn at a time where all n rows are needed
# The names that the newer objects give to the methods of a frozen distribution.
_NEWER_NAMES = {"ppf": "icdf", "sf": "ccdf"}
_TELLING_LEVELS = np.array([1e-3, 0.01, *np.arange(1, 10) / 10, 0.99, 0.999])
_TAIL_DISTANCES = 1e10, 1e20  # in ranges between the quartiles: where a tail's index is measured
_LIGHT_INDEX = 12.0  # a tail with a greater index has all the moments that matter
_LEAST_OWN_TAIL = 1e-3  # a smaller tail that SciPy takes as 1 − cdf has lost digits that a table needs
# SciPy's tail is checked against the density at so many times that distance, or that much nearer to an end.
_TAIL_STEPS = 2.0 ** (np.arange(1, 13) ** 2 / 4)
_CLOSEST_TO_AN_END = 1e6  # nearer still, the rounding of the place itself counts
_DEEPEST_TAIL = 300.0  # nats; no table reaches further
_TAIL_AGREEMENT = 1e-8


def tail_from_density(
    log_density: Callable[[Floats], Floats], values: Floats, end: float, median: float
) -> Floats:
    """Return the logarithm of the mass between each value and the `end` of the support."""
    side = math.copysign(1.0, end - median)
    room = np.maximum(side * (end - values), 0.0)[:, None]
    nudge = _NUDGE * np.minimum(np.abs(values - median), room[:, 0])
    with np.errstate(all="ignore"):
        fall = log_density(values) - log_density(values + side * nudge)
        decay_length = (nudge / np.fmax(fall, _NUDGE))[:, None]
        # A step t from 0 to infinity goes t / (1 + t / room) of the way.
        steps = decay_length * np.exp(_LOG_NODES)
        shrinking = 1 + steps / room
        logs = log_density((values[:, None] + side * steps / shrinking).ravel()).reshape(steps.shape)
        terms = logs + np.log(decay_length) + _LOG_WEIGHTS - 2 * np.log(shrinking)
        return np.asarray(special.logsumexp(np.where(np.isfinite(terms), terms, -np.inf), axis=1))


@dataclass(frozen=True, eq=False)
class ScipyNoise(Noise):
    """A `scipy.stats` distribution, which σ multiplies."""

    distribution: Any
    _identity: object = field(init=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScipyNoise) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __post_init__(self) -> None:
        from scipy import stats

        # Only a family's label says all about its distribution. Equal distributions share their tables,
        # also as copies.
        object.__setattr__(
            self, "_identity", self.label if self._family else (id(self.distribution), digest(self.probe()))
        )
        if hasattr(
            stats, "Normal"
        ):  # SciPy 1.17 would unpickle every one as the standard normal distribution
            copyreg.pickle(
                stats.Normal,
                lambda distribution: (
                    partial(stats.Normal, mu=distribution.mu, sigma=distribution.sigma),
                    (),
                ),
            )

    def probe(self) -> Floats:
        if self._family:
            return np.empty(0)
        if not self.has_density:
            return self.quantile(special.expit(np.linspace(-14, 14, 201)))
        with np.errstate(all="ignore"):
            densities = self.log_density(self._median + self._quartile_range * PROBE_PLACES)
        return np.append(densities, self.quantile(_TELLING_LEVELS))

    @property
    def _is_newer(self) -> bool:
        return hasattr(self.distribution, "icdf")

    def _call(self, name: str, values: Floats) -> Floats:
        method = getattr(self.distribution, _NEWER_NAMES.get(name, name) if self._is_newer else name)
        return np.asarray(method(values), dtype=float)

    @property
    def _family(self) -> str | None:
        """The name of a frozen distribution of SciPy's own."""
        from scipy import stats

        family = getattr(self.distribution, "dist", None)
        name = getattr(family, "name", "")
        return name if type(family) is type(getattr(stats, name or "", self)) else None

    @cached_property
    def label(self) -> str:
        if self._family is not None:
            options = (f"{name}={float(value)}" for name, value in sorted(self.distribution.kwds.items()))
            shapes = (str(float(value)) for value in self.distribution.args)
            return f"{self._family}({', '.join([*shapes, *options])})"
        # Any other distribution is known by its quantiles.
        quantiles = self.quantile(_TELLING_LEVELS)
        if not self._is_newer:
            # Seeds and stored checkpoints depend on this spelling.
            return f"law(quantiles {' '.join(f'{value:.9g}' for value in quantiles)})"
        name = str(self.distribution).partition("(")[0]
        return f"{name if name.isidentifier() else 'distribution'}({digest(quantiles)[:8]})"

    @property
    def _built_in(self) -> Noise | None:
        """The noise of which this distribution is a shifted and scaled copy."""
        from scipy import stats

        if self._family == "norm" or isinstance(self.distribution, getattr(stats, "Normal", ())):
            return GaussianNoise()
        return LaplaceNoise() if self._family == "laplace" else None

    def _location_and_scale(self, unit: Noise) -> tuple[float, float]:
        deviation = self.distribution.standard_deviation() if self._is_newer else self.distribution.std()
        return float(self.distribution.mean()), float(deviation) / (
            math.sqrt(2) if isinstance(unit, LaplaceNoise) else 1
        )

    @property
    def has_direct_means(self) -> bool:
        return self._built_in is not None or self._family == "cauchy"

    @property
    def has_density(self) -> bool:
        if self._is_newer:
            return not any("Discrete" in cls.__name__ for cls in type(self.distribution).__mro__)
        needed = "pdf", "logpdf", "cdf", "sf", "support"
        return all(hasattr(self.distribution, name) for name in needed) and not hasattr(
            getattr(self.distribution, "dist", None), "pmf"
        )

    @property
    def support(self) -> tuple[float, float]:
        # SciPy lets this density repeat for ever, and means one period by its quantiles.
        low, high = (
            self._median + np.array([-math.pi, math.pi])
            if self._family == "vonmises"
            else self.distribution.support()
        )
        return float(low), float(high)

    @cached_property
    def tail_indices(self) -> tuple[float, float]:
        """The density tells, since SciPy's far quantiles can be wrong, or take all the memory there is."""
        if not self.has_density:
            return math.inf, math.inf
        places = self._median + self._quartile_range * np.outer(_TAIL_DISTANCES, [-1.0, 1.0])
        with np.errstate(all="ignore"):
            near, far = self.log_density(places)
            indices = (near - far) / math.log(_TAIL_DISTANCES[1] / _TAIL_DISTANCES[0]) - 1
        is_heavy = np.isinf(self.support) & (indices > 0) & (indices < _LIGHT_INDEX)
        lower, upper = np.where(is_heavy, indices, np.inf).tolist()
        return lower, upper

    def draw(self, rng: Generator, size: int) -> Floats:
        values = (
            self.distribution.sample(size, rng=rng)
            if self._is_newer
            else self.distribution.rvs(size=size, random_state=rng)
        )
        return np.asarray(values, dtype=float)

    def quantile(self, level: Floats) -> Floats:
        return self._call("ppf", level)

    def log_density(self, values: Floats) -> Floats:
        return self._call("logpdf", values)

    def logit(self, values: Floats) -> Floats:
        if unit := self._built_in:
            location, scale = self._location_and_scale(unit)
            return unit.logit((values - location) / scale)
        logits, is_near = np.empty(values.shape), np.ones(values.shape, bool)
        for side, end, start in self._unsound_tails:
            is_near &= ~(is_far := side * (values - start) > 0)
            logits[is_far] = self._logit_from_density(values[is_far], side, end)
        logits[is_near] = self._log_of("cdf", values[is_near]) - self._log_of("sf", values[is_near])
        # SciPy's quadrature gives NaN over a stretch of one rounding step, as next to a truncation.
        for side, end in zip((-1, 1), self.support, strict=True):
            if (has_failed := np.isnan(logits) & (side * (values - self._median) > 0)).any():
                logits[has_failed] = self._logit_from_density(values[has_failed], side, end)
        return logits

    def _logit_from_density(self, values: Floats, side: int, end: float) -> Floats:
        log_tails = tail_from_density(self.log_density, values, end, self._median)
        return np.asarray(side * (np.log(-np.expm1(log_tails)) - log_tails))

    def _log_of(self, name: str, values: Floats) -> Floats:
        """SciPy's own logcdf and logsf may search for the median once for each value."""
        with np.errstate(all="ignore"):
            return np.log(self._call(name, values))

    @cached_property
    def _median(self) -> float:
        return float(self.quantile(np.array([0.5]))[0])

    @cached_property
    def _quartile_range(self) -> float:
        return float(np.ptp(self.quantile(np.array([0.25, 0.75]))))

    @cached_property
    def _unsound_tails(self) -> list[tuple[int, float, float]]:
        """The side, end and start of each tail in which SciPy's function disagrees with the density."""
        starts = self.quantile(np.array([_LEAST_OWN_TAIL, 1 - _LEAST_OWN_TAIL])).tolist()
        found = []
        for side, name, end, start in zip((-1, 1), ("cdf", "sf"), self.support, starts, strict=True):
            if math.isinf(end):
                places = self._median + (start - self._median) * _TAIL_STEPS
            else:
                places = end + (start - end) / _TAIL_STEPS[_TAIL_STEPS < _CLOSEST_TO_AN_END]
            exact = tail_from_density(self.log_density, places, end, self._median)
            counts = exact > -_DEEPEST_TAIL
            if not np.allclose(
                self._log_of(name, places[counts]), exact[counts], rtol=0, atol=_TAIL_AGREEMENT
            ):
                found.append((side, end, start))
        return found

    def mean_logit(self, n: int) -> LogitFunction | None:
        if self._family == "cauchy":
            return self.logit
        if (unit := self._built_in) and (known := unit.mean_logit(n)):
            location, scale = self._location_and_scale(unit)
            return lambda values: known((values - location) / scale)
        return None

    def means(self, rng: Generator, n: int, size: int) -> Floats:
        if self._family == "cauchy":
            return self.draw(rng, size)
        if unit := self._built_in:
            location, scale = self._location_and_scale(unit)
            return np.asarray(location + scale * unit.means(rng, n, size))
        sums = np.zeros(size)
        for first, last in spans(0, n, 1 + ROWS_PER_PIECE // size):
            sums += self.draw(rng, (last - first) * size).reshape(-1, size).sum(axis=0)
        return sums / n


def as_noise(noise: Any) -> Noise:
    """Check a user's `noise` argument."""
    if isinstance(noise, Noise):
        return noise
    if isinstance(noise, str):
        return BUILT_IN[checks.choice("noise", noise, BUILT_IN)]
    allowed = (
        "noise must be 'gaussian', 'laplace', 'mixture', a MixtureNoise, a frozen scipy.stats distribution "
        "or an object such as scipy.stats.Normal()"
    )
    try:
        median, _ = (noise.icdf(0.5), noise.sample) if hasattr(noise, "icdf") else (noise.ppf(0.5), noise.rvs)
    except (AttributeError, TypeError):
        raise TypeError(f"{allowed}, got {noise!r}") from None
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(f"{allowed} with valid scalar parameters, got one whose median is {median}")
    return ScipyNoise(noise)
