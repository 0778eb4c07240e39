"""The capacity of a user's own algorithm, from what it gave on pairs of data sets."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.jit import kernel
from .._core.results import Capacity, Curve
from .._core.search import LAST_OCTAVE, maximise, plotting_grid
from .._core.threads import spans
from .._core.types import Floats, Ints
from .._core.vector import fill_exp, total
from ..subsets.exact import pair_information
from ..subsets.uniform import log_binomial

_BLOCK = 1024

MAX_ENUMERATED = 2 * 10**7  # indices in the list of all subsets
_TIE = 1e-12  # costs this close, relative to their size, differ by rounding alone

WEIGHTS = ("boltzmann", "hard")
MAX_ENTRIES = 5 * 10**7
_PIECE = 2**22

PairCurves = Callable[[Floats], Floats]  # from a grid to values of shape (pairs, grid)


@kernel
def log_partitions(costs: Floats, lowest: Floats, betas: Floats) -> Floats:
    """Return log Σ exp(−β·(costs − lowest)), with a row for each row of costs and a column for each β."""
    sums = np.zeros((len(costs), betas.size))
    weights = np.empty(_BLOCK)
    for row in range(len(costs)):
        for start in range(0, costs.shape[1], _BLOCK):
            block = costs[row, start : start + _BLOCK]
            for i in range(betas.size):
                fill_exp(block, lowest[row], -betas[i], weights)
                sums[row, i] += total(weights[: block.size])
    return np.log(sums)


class BoltzmannWeights:
    """The weights of pairs of cost vectors, shape (pairs, hypotheses), at any β."""

    def __init__(self, first: Floats, second: Floats) -> None:
        gaps = [np.ascontiguousarray(costs - costs.min(axis=1, keepdims=True)) for costs in (first, second)]
        self._gaps = (*gaps, gaps[0] + gaps[1])
        self._compromise = self._gaps[2].min(axis=1)

    def information(self, betas: Floats) -> Floats:
        """Return I_β, shape (pairs, temperatures)."""
        zeros = np.zeros_like(self._compromise)
        first, second, joint = (
            log_partitions(gaps, lowest, betas)
            for gaps, lowest in zip(self._gaps, (zeros, zeros, self._compromise), strict=True)
        )
        size = self._gaps[0].shape[1]
        return np.asarray((math.log(size) - first) + (joint - second) - np.outer(self._compromise, betas))


def tie_margin(*costs: Floats) -> float:
    return _TIE * max(float(np.abs(values).max()) for values in costs)


def all_subsets(d: int, k: int) -> Ints:
    """List every k-subset, or refuse if the list would be too long."""
    if log_binomial(d, k) + math.log(max(k, 1)) > math.log(MAX_ENUMERATED):
        raise ValueError(
            f"hard sets list every subset, so k·C(d,k) must be at most {MAX_ENUMERATED:.0e}, "
            f'got d={d} and k={k}; weights="boltzmann" has no such limit'
        )
    count = math.comb(d, k)
    members = itertools.chain.from_iterable(itertools.combinations(range(d), k))
    return np.fromiter(members, np.int64, count * k).reshape(count, k)


def subset_costs(scores: Floats, subsets: Ints) -> Floats:
    """Return the cost of each listed subset, for scores of shape (..., d)."""
    costs = np.zeros((*scores.shape[:-1], len(subsets)))
    for members in subsets.T:
        costs -= scores[..., members]
    return costs


class HardSets:
    """The approximation sets of pairs of cost vectors, shape (pairs, hypotheses), for every width γ at once.

    A set is C_γ = {c : R(c) ≤ R_min + γ}, and I_γ = log(|C|·|C′ ∩ C″| / (|C′|·|C″|)).
    """

    def __init__(self, first: Floats, second: Floats) -> None:
        gaps = [costs - costs.min(axis=1, keepdims=True) for costs in (first, second)]
        # A hypothesis joins each set at its gap, and the intersection at the larger of the two.
        self._entries = np.stack([*gaps, np.maximum(*gaps)])
        self._entries.sort()
        self._margin = tie_margin(first, second)

    def information(self, gammas: Floats) -> Floats:
        """Return I_γ, shape (pairs, widths); it is −inf where the two sets do not meet."""
        first, second, both = (
            np.array([row.searchsorted(gammas + self._margin, "right") for row in entries], float)
            for entries in self._entries
        )
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._entries.shape[2] * both / (first * second)))

    def best_width(self) -> float:
        """Return the least γ that maximises the mean of I_γ, a step function, by visiting every step."""
        _, pairs, size = self._entries.shape
        growth = np.diff(np.log(np.arange(1, size + 1)), prepend=0.0)
        steps = np.repeat(np.array([-growth, -growth, growth])[:, None], pairs, axis=1).ravel()
        order = np.argsort(self._entries, axis=None, kind="stable")
        widths, levels = self._entries.ravel()[order], np.cumsum(steps[order])
        # A width counts once all that ties with it has entered, and every intersection has a member.
        levels = levels[widths.searchsorted(widths + self._margin, "right") - 1]
        levels[widths + self._margin < self._entries[2, :, 0].max()] = -np.inf
        return float(widths[np.argmax(levels >= levels.max() - 1e-10 * pairs)])

    def typical_widths(self, count: int = 100) -> Floats:
        """Return widths at which the first pair's sets have geometrically spaced sizes."""
        ranks = np.geomspace(1, self._entries.shape[2], count).round().astype(int) - 1
        return np.unique(self._entries[:2, 0, ranks])


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"all pairs together may hold at most {MAX_ENTRIES:.0e} values a side, got {entries}"
        )


def _checked_pairs(first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    arrays = []
    for name, values in (("first", first), ("second", second)):
        array = checks.float_array(name, values)
        _check_size(array.size)
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(f"{name} must be a vector, or have a row for each pair, got shape {array.shape}")
        checks.require(name, array, np.abs(array) <= 1e150, "finite, and at most 1e150 in size")
        arrays.append(array)
    if arrays[0].shape != arrays[1].shape:
        raise ValueError(
            f"first and second must have the same shape, got {arrays[0].shape} and {arrays[1].shape}"
        )
    return np.atleast_2d(arrays[0]), np.atleast_2d(arrays[1])


def checked_grid(weights: str, betas: ArrayLike | None, gammas: ArrayLike | None) -> Floats | None:
    """Return whichever grid belongs to the kind of weights."""
    hard = checks.choice("weights", weights, WEIGHTS) == "hard"
    name, grid, other = ("gammas", gammas, betas) if hard else ("betas", betas, gammas)
    if other is not None:
        raise ValueError(f'weights="{weights}" takes {name}, not {"betas" if hard else "gammas"}')
    return None if grid is None else checks.grid(name, grid)


def mean_and_stderr(values: Floats) -> tuple[Floats, Floats]:
    """Average over the first axis. One row alone shows no spread, so its error is NaN."""
    if len(values) == 1:
        return values[0], np.full(values.shape[1], np.nan)
    with np.errstate(invalid="ignore"):  # a mean of −inf has the error NaN
        return values.mean(axis=0), values.std(axis=0, ddof=1) / math.sqrt(len(values))


def _summary(information: PairCurves, pairs: int, grid: Floats) -> Floats:
    """Return rows of means and of standard errors, a few grid points at a time to bound the memory."""
    pieces = spans(0, grid.size, 1 + _PIECE // pairs)
    return np.hstack([mean_and_stderr(information(grid[first:last])) for first, last in pieces])


def _curve(
    information: PairCurves, pairs: int, grid: Floats, optimum: tuple[float, float] | None, weights: str
) -> Curve:
    """`optimum` is the best parameter and one at which to evaluate it; None means the best of the grid."""
    value, stderr = _summary(information, pairs, grid)
    if optimum is None:
        place = int(np.argmax(value))
        best, top, error = float(grid[place]), value[place], stderr[place]
        if not top > 0:  # the search includes uniform weights, which carry nothing
            best, top, error = (math.inf if weights == "hard" else 0.0), 0.0, 0.0 if pairs > 1 else math.nan
    else:
        best, (top, error) = optimum[0], _summary(information, pairs, np.array(optimum[1:]))[:, 0]
    capacity = Capacity(max(float(top), 0.0), float(error), best, weights, pairs)
    parameter = "gamma" if weights == "hard" else "beta"
    return Curve(grid, value, stderr, weights, pairs, capacity=capacity, parameter=parameter)


def boltzmann_curve(information: PairCurves, pairs: int, betas: Floats | None, scale: float) -> Curve:
    """Return the mean curve and its optimum; `scale` is a typical β."""
    if betas is not None:
        return _curve(information, pairs, betas, None, "boltzmann")

    def mean(grid: Floats) -> Floats:
        return np.asarray(_summary(information, pairs, grid)[0])

    best, value = maximise(mean, scale)
    optimum = best, min(best, scale * 2**LAST_OCTAVE)
    return _curve(information, pairs, plotting_grid(mean, best, value, scale), optimum, "boltzmann")


def _hard_curve(first: Floats, second: Floats, gammas: Floats | None) -> Curve:
    sets = HardSets(first, second)
    if gammas is not None:
        return _curve(sets.information, len(first), gammas, None, "hard")
    best = sets.best_width()
    return _curve(sets.information, len(first), np.union1d(sets.typical_widths(), best), (best, best), "hard")


def typical_beta(first: Floats, second: Floats) -> float:
    """Return one over the typical distance of a value from the middle of its vector."""
    stride = 1 + first.shape[1] // 10**5
    values = np.concatenate([first, second])
    distances = np.abs(values - np.median(values[:, ::stride], axis=1, keepdims=True))
    distances = distances[distances > 1e-150]
    return 1 / float(np.median(distances[:: 1 + distances.size // 10**5])) if distances.size else 1.0


def cost_capacity(
    first: ArrayLike,
    second: ArrayLike,
    *,
    weights: str = "boltzmann",
    betas: ArrayLike | None = None,
    gammas: ArrayLike | None = None,
) -> Curve:
    """Return the information curve and the capacity of costs over any finite hypothesis class.

    Parameters
    ----------
    first, second : array_like, shape (hypotheses,) or (pairs, hypotheses)
        The finite cost of every hypothesis on two independent data sets; lower is better.
    weights : "boltzmann" or "hard"
        exp(−β·R), or the indicator of the approximation set {c : R(c) ≤ R_min + γ}.
    betas, gammas : array_like, optional
        The grid, to which the optimum is then confined. By default the search is free.

    Returns
    -------
    Curve
        The mean over pairs, in nats, with its optimum as `.capacity`. For hard sets `.beta` holds γ,
        and the curve is −inf where some pair's sets do not meet. The best β is inf if the curve never
        turns down. Standard errors are across pairs, so a single pair has NaN. The optimum is
        taken on the same pairs, so with few of them it is optimistic.

    Examples
    --------
    >>> curve = cost_capacity([0, 1, 5, 5], [1, 0, 5, 5], weights="hard")
    >>> curve.capacity.beta, round(curve.capacity.bits, 9)
    (1.0, 1.0)
    """
    grid, (first, second) = checked_grid(weights, betas, gammas), _checked_pairs(first, second)
    if weights == "hard":
        return _hard_curve(first, second, grid)
    return boltzmann_curve(
        BoltzmannWeights(first, second).information, len(first), grid, typical_beta(first, second)
    )


def score_capacity(
    first: ArrayLike,
    second: ArrayLike,
    k: int,
    *,
    weights: str = "boltzmann",
    betas: ArrayLike | None = None,
    gammas: ArrayLike | None = None,
) -> Curve:
    """Return the information curve and the capacity of feature scores over the k-subsets.

    `first` and `second` have shape (d,) or (pairs, d), and higher is better: the cost of a subset is
    minus the sum of its scores. Boltzmann weights are summed exactly in near-linear time; hard sets
    list all subsets, up to k·C(d,k) = 2e7. All else is as in `cost_capacity`.

    >>> curve = score_capacity([3, 2.5, 0.1, 0], [2.8, 0.2, 1.9, 0.1], 2)
    >>> round(curve.capacity.value, 3)
    0.089
    """
    grid, (first, second) = checked_grid(weights, betas, gammas), _checked_pairs(first, second)
    k = checks.integer("k", k, 0, MAX_ENTRIES)
    checks.within_d("k", k, first.shape[1])
    if weights == "hard":
        subsets = all_subsets(first.shape[1], k)
        _check_size(len(first) * len(subsets))
        return _hard_curve(subset_costs(first, subsets), subset_costs(second, subsets), grid)
    scale = typical_beta(first, second) if grid is None else 1.0
    return boltzmann_curve(partial(pair_information, first, second, k), len(first), grid, scale)
