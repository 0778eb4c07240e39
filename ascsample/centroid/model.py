"""The sparse centroid model with a cost: its checked parameters, and data drawn from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.random import child_generator, root_key
from .._types import Floats, Ints, Seed
from ..subsets.counting import log_binomial
from ..subsets.uniform import uniform_supports
from .losses import LIKELIHOOD, Loss, OwnLoss, checked_loss, growth
from .noise import GaussianNoise, Noise
from .scipy_noise import as_noise

MAX_D = 10**100
MAX_K = 10**12  # or as near d as this
MAX_N = 10**15
MAX_BETA = 1e12
SPREAD_RANGE = 1e-6, 1e6
MAX_DATA_ENTRIES = 2 * 10**8
_LARGEST_STATISTIC = 1e200
MAX_EFFECTS = 100
_LARGEST_EFFECT = 1e6
LOCATIONS = ("mean", "median")


@dataclass(frozen=True)
class Model:
    d: int
    k: int
    sigma: float
    n: int
    noise: Noise
    loss: Loss
    location: str
    effects: tuple[float, ...]  # the equally likely sizes of a true feature
    assumed_k: int  # the size of a hypothesis

    @property
    def spread(self) -> float:
        """s = σ/√n."""
        return self.sigma / math.sqrt(self.n)

    @property
    def is_gaussian(self) -> bool:
        """Whether this is the case of the paper's Section IV, in which the best β is known."""
        has_paper_cost = (self.loss, self.location) == ("l2", "mean")
        return isinstance(self.noise, GaussianNoise) and has_paper_cost and self.has_paper_centroid

    @property
    def has_paper_centroid(self) -> bool:
        """Whether μ0 is among the hypotheses."""
        return self.effects == (1.0,) and self.assumed_k == self.k

    @property
    def log_hypotheses(self) -> float:
        return log_binomial(self.d, self.assumed_k)

    @property
    def is_ceiling(self) -> bool:
        return self.loss == LIKELIHOOD

    @property
    def smaller_side(self) -> int:
        """How many members two hypotheses can differ in."""
        return min(self.assumed_k, self.d - self.assumed_k)

    @property
    def statistic_tail_indices(self) -> tuple[float, float]:
        """α for each tail of a column's statistic, if it falls as |x|^−α."""
        # A far median needs half of the entries to be far.
        outliers = 1 if self.location == "mean" else (self.n + 1) // 2
        lower, upper = self.noise.tail_indices
        return outliers * lower, outliers * upper

    @property
    def tail_indices(self) -> tuple[float, float]:
        """The same for a score, which grows as the slope of the loss."""
        indices = self.statistic_tail_indices
        if min(indices) == math.inf:
            return indices
        lower, upper = (
            index / (power - 1) if power > 1 else math.inf
            for index, power in zip(indices, growth(self.loss), strict=True)
        )
        return lower, upper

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

    def draw_effects(self, rng: np.random.Generator, pairs: int) -> Floats:
        """Draw the sizes of the true features, of shape (pairs, k). Both data sets of a pair share them."""
        if len(self.effects) == 1:
            return np.full((pairs, self.k), self.effects[0])
        return rng.choice(self.effects, (pairs, self.k))

    def centres(self, unit_statistics: Floats, effects: Floats) -> Floats:
        """Turn an array of shape (..., d) into the columns' statistics; μ0 is the first k features."""
        centres = self.sigma * unit_statistics
        centres[..., : self.k] += effects
        return centres

    def scores(self, centres: Floats) -> Floats:
        """Return how much the cost falls when each feature is switched on."""
        if isinstance(self.loss, OwnLoss):
            return self.loss.gains(centres)
        gains = 2.0 * centres - 1.0
        return gains if self.loss == "l2" else np.clip(gains, -1.0, 1.0)


SETTINGS = tuple(field.name for field in fields(Model))


def _checked_size(name: str, size: Any, d: int) -> int:
    count = _checks.integer(name, size, 0, MAX_D)
    both = f"{name}={_checks.exact(count)} and d={_checks.exact(d)}"
    if count > d:
        raise ValueError(f"{name} must be at most d, got {both}")
    if min(count, d - count) > MAX_K:
        raise ValueError(f"{name} or d − {name} must be at most {MAX_K:.0e}, got {both}")
    return count


def _checked_effects(effects: Any) -> tuple[float, ...]:
    sizes = _checks.finite_array("effects", 1.0 if effects is None else effects)
    if sizes.ndim > 1 or not 1 <= sizes.size <= MAX_EFFECTS:
        raise ValueError(f"effects must be a number or 1 to {MAX_EFFECTS} of them, got shape {sizes.shape}")
    _checks.require(
        "effects", sizes, np.abs(sizes) <= _LARGEST_EFFECT, f"at most {_LARGEST_EFFECT:g} in size"
    )
    return tuple((np.sort(sizes) if np.ptp(sizes) else np.unique(sizes)).tolist())


def spell_effects(effects: tuple[float, ...]) -> str:
    return " ".join(map(_checks.exact, effects))


def checked_model(
    d: Any,
    k: Any,
    sigma: Any,
    n: Any,
    noise: Any = "gaussian",
    loss: Any = "l2",
    location: Any = "mean",
    *,
    effects: Any = None,
    assumed_k: Any = None,
) -> Model:
    for name, value in list(locals().items()):
        if name != "effects" and (isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) != 0):
            raise TypeError(f"{name} must be a single value, got {len(value)} of them; use sweep for several")
    d = _checks.integer("d", d, 1, MAX_D)
    k = _checked_size("k", k, d)
    model = Model(
        d=d,
        k=k,
        sigma=_checks.positive("sigma", sigma),
        n=_checks.integer("n", n, 1, MAX_N),
        noise=as_noise(noise),
        loss=checked_loss(loss),
        location=_checks.choice("location", location, LOCATIONS),
        effects=_checked_effects(effects),
        assumed_k=k if assumed_k is None else _checked_size("assumed_k", assumed_k, d),
    )
    _checks.real("sigma/sqrt(n)", model.spread, *SPREAD_RANGE)
    if abs(model.assumed_k - k) > MAX_K:
        raise ValueError(f"assumed_k must be within {MAX_K:.0e} of k, got {_checks.exact(model.assumed_k)}")
    return model


def model_from(arguments: Mapping[str, Any]) -> Model:
    """Check the model among a function's `locals()`, so that no function has to list its settings again."""
    return checked_model(**{name: arguments[name] for name in SETTINGS if name in arguments})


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
    if model.effects != (1.0,):
        raise ValueError(
            f"the ceiling is known only for effects of size 1, got {spell_effects(model.effects)}"
        )
    loss = "l2" if isinstance(model.noise, GaussianNoise) else LIKELIHOOD
    return replace(model, loss=loss, location="mean", assumed_k=model.k)
