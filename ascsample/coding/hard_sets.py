"""Hard approximation sets C_γ = {c : R(c) ≤ R_min + γ}, and I_γ = log(|C|·|C′ ∩ C″| / (|C′|·|C″|))."""

import itertools
import math

import numpy as np

from .._types import Floats, Ints
from ..subsets.counting import log_binomial

MAX_ENUMERATED = 2 * 10**7  # indices in the list of all subsets
_TIE = 1e-12  # costs this close, relative to their size, differ by rounding alone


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
    """The sets of pairs of cost vectors, shape (pairs, hypotheses), for every width γ at once."""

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
