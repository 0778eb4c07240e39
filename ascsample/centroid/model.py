"""The sparse centroid model with a cost: its checked parameters, and data drawn from it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.random import child_generator, root_key
from .._types import Floats, Ints, Seed
from ..subsets.uniform import check_k_within_d, uniform_supports
from .noise import GaussianNoise, Noise
from .scipy_noise import as_noise

MAX_D = 10**100
MAX_K = 10**12  # or as near d as this
MAX_N = 10**15
MAX_BETA = 1e12
SPREAD_RANGE = 1e-6, 1e6
MAX_DATA_ENTRIES = 2 * 10**8
_LARGEST_STATISTIC = 1e200
LOSSES = ("l2", "l1")
LOCATIONS = ("mean", "median")
LIKELIHOOD = "likelihood"  # in place of a loss: a column scores its true log-likelihood ratio


@dataclass(frozen=True)
class Model:
    d: int
    k: int
    sigma: float
    n: int
    noise: Noise
    loss: str
    location: str

    @property
    def spread(self) -> float:
        """s = σ/√n."""
        return self.sigma / math.sqrt(self.n)

    @property
    def is_gaussian(self) -> bool:
        """Whether this is the case of the paper's Section IV, in which the best β is known."""
        return isinstance(self.noise, GaussianNoise) and (self.loss, self.location) == ("l2", "mean")

    @property
    def is_ceiling(self) -> bool:
        return self.loss == LIKELIHOOD

    @property
    def smaller_side(self) -> int:
        """How many members two supports can differ in."""
        return min(self.k, self.d - self.k)

    @property
    def tail_indices(self) -> tuple[float, float]:
        """α for each tail of a score, if it falls as |x|^−α. A far median needs half the entries far."""
        if self.loss != "l2":
            return math.inf, math.inf
        outliers = 1 if self.location == "mean" else (self.n + 1) // 2
        lower, upper = self.noise.tail_indices
        return outliers * lower, outliers * upper

    @property
    def loses_without_bound(self) -> bool:
        """Whether f is −∞. A pair loses by the lesser of two opposite outliers, which then has no mean."""
        return self.smaller_side > 0 and sum(self.tail_indices) < 1.001

    def unit_statistics(self, rng: np.random.Generator, size: int) -> Floats:
        """Draw the mean or median of `size` columns of noise at σ = 1."""
        statistics = (self.noise.means if self.location == "mean" else self.noise.medians)(rng, self.n, size)
        if not np.all(np.abs(statistics) < _LARGEST_STATISTIC):
            raise ValueError(f"noise={self.noise.label} gave values that are NaN, or too large to add up")
        return statistics

    def centres(self, unit_statistics: Floats) -> Floats:
        """Turn an array of shape (..., d) into the columns' statistics; μ0 is the first k features."""
        centres = self.sigma * unit_statistics
        centres[..., : self.k] += 1.0
        return centres

    def scores(self, centres: Floats) -> Floats:
        """Return how much the cost falls when each feature is switched on."""
        gains = 2.0 * centres - 1.0
        return gains if self.loss == "l2" else np.clip(gains, -1.0, 1.0)


def checked_sizes(d: Any, k: Any) -> tuple[int, int]:
    d = _checks.integer("d", d, 1, MAX_D)
    k = _checks.integer("k", k, 0, MAX_D)
    check_k_within_d(k, d)
    if min(k, d - k) > MAX_K:
        raise ValueError(
            f"k or d − k must be at most {MAX_K:.0e}, got k={_checks.exact(k)} and d={_checks.exact(d)}"
        )
    return d, k


def checked_model(
    d: Any, k: Any, sigma: Any, n: Any, noise: Any = "gaussian", loss: Any = "l2", location: Any = "mean"
) -> Model:
    for name, value in {
        "d": d,
        "k": k,
        "sigma": sigma,
        "n": n,
        "noise": noise,
        "loss": loss,
        "location": location,
    }.items():
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) != 0:
            raise TypeError(f"{name} must be a single value, got {len(value)} of them; use sweep for several")
    model = Model(
        *checked_sizes(d, k),
        _checks.positive("sigma", sigma),
        _checks.integer("n", n, 1, MAX_N),
        as_noise(noise),
        _checks.choice("loss", loss, LOSSES),
        _checks.choice("location", location, LOCATIONS),
    )
    _checks.real("sigma/sqrt(n)", model.spread, *SPREAD_RANGE)
    return model


@dataclass(frozen=True, eq=False, repr=False)
class CentroidData:
    """`data` of shape (sets, n, d), all drawn around the centroid whose ones stand at `support`."""

    data: Floats
    support: Ints

    def __repr__(self) -> str:
        return f"CentroidData(data of shape {self.data.shape}, support={self.support})"


def check_data_fit(model: Model, sets: int) -> None:
    if (entries := sets * model.n * model.d) > MAX_DATA_ENTRIES:
        raise ValueError(f"sets·n·d must be at most {MAX_DATA_ENTRIES:.0e}, got {_checks.exact(entries)}")


def draw_data(model: Model, sets: int, rng: np.random.Generator) -> CentroidData:
    check_data_fit(model, sets)
    support = uniform_supports(model.d, model.k, 1, rng=rng)[0]
    data = model.noise.draw(rng, sets * model.n * model.d).reshape(sets, model.n, model.d)
    data *= model.sigma
    data[..., support] += 1.0
    return CentroidData(data, support)


def make_sparse_centroid(
    d: int, k: int, sigma: float, n: int = 100, *, noise: Any = "gaussian", sets: int = 2, rng: Seed = None
) -> CentroidData:
    """Draw data sets of n rows X = μ0 + σ·ε, with one uniformly random support of μ0 for all of them.

    `noise` is as in `generalization_capacity`. At most 2e8 entries in all.

    >>> first, second = make_sparse_centroid(50, 4, 2.0, rng=0).data
    >>> first.shape
    (100, 50)
    """
    model = checked_model(d, k, sigma, n, noise)
    return draw_data(
        model, _checks.integer("sets", sets, 1, MAX_DATA_ENTRIES), child_generator(root_key(rng))
    )


def ceiling_model(model: Model) -> Model:
    """Return the model with the cost that no other can beat."""
    if not model.noise.has_density:
        raise ValueError(f"the ceiling needs a noise with a density, got noise={model.noise.label}")
    return replace(
        model, loss="l2" if isinstance(model.noise, GaussianNoise) else LIKELIHOOD, location="mean"
    )
