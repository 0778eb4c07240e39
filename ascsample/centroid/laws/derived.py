"""Laws made from tabulated ones: a mixture, and the law of a function of a value."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from ..._types import Floats
from .fitting import CannotTabulate, Precision, tabulate
from .law import FAR
from .tabulated import Tabulated

Function = Callable[[Floats], Floats]

_MOST_BRANCHES = 16
_GRID = 4096  # values on which a function is searched for turns
_FLAT = 1e-9  # a relative change below this is rounding error
_ZOOM_POINTS, _ZOOMS = 33, 8  # which place a turn to 1e-10 of the grid's step
_HALVINGS = 44


def _logit_of(lower: Floats, upper: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(lower, 1e-305)) - np.log(np.maximum(upper, 1e-305)))


def mix(laws: Sequence[Tabulated], precision: Precision, spread: float) -> Tabulated:
    """Return the law of a value from one of `laws`, all equally likely, whose `spread` is known roughly."""
    if len(laws) == 1:
        return laws[0]

    def logit(values: Floats) -> Floats:
        logits = np.array([law.logit(values) for law in laws])
        return _logit_of(special.expit(logits).sum(axis=0), special.expit(-logits).sum(axis=0))

    lows, highs = zip(*(law.ends for law in laws), strict=True)
    medians = [law.median for law in laws]
    return tabulate(
        logit,
        precision,
        centre=float(np.median(medians)),
        spread=spread,
        bounds=(min(lows), max(highs)),
        corners=[*medians, *lows, *highs],
        inherited_error=max(law.error for law in laws),
    )


def _turn(function: Function, low: float, high: float, sign: float) -> float:
    """Return where sign·function is highest."""
    for _ in range(_ZOOMS):
        grid = np.linspace(low, high, _ZOOM_POINTS)
        best = int(np.argmax(sign * function(grid)))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, _ZOOM_POINTS - 1)]
    return float(low + high) / 2


def _branches(function: Function, grid: Floats, size: float) -> list[Floats]:
    """Cut the grid into stretches on which the function, whose usual `size` is given, does not turn."""
    values = function(grid)
    steps = np.diff(values)
    moving = np.flatnonzero(np.abs(steps) > _FLAT * np.maximum(np.abs(values[1:]), size))
    signs = np.sign(steps[moving])
    changes = np.flatnonzero(np.diff(signs))
    if changes.size >= _MOST_BRANCHES:
        raise CannotTabulate(f"the score of this loss turns more than {_MOST_BRANCHES} times")
    turns = [_turn(function, grid[moving[i]], grid[moving[i + 1] + 1], signs[i]) for i in changes]
    return [
        np.concatenate([[low], grid[(low < grid) & (grid < high)], [high]])
        for low, high in itertools.pairwise([grid[0], *sorted(turns), grid[-1]])
    ]


def _inverse(function: Function, branch: Floats) -> tuple[Function, bool]:
    """Return a function that finds where the branch passes each level, and whether the branch rises."""
    values = function(branch)
    sign = 1.0 if values[-1] >= values[0] else -1.0
    rising = np.maximum.accumulate(sign * values)

    def crossing(levels: Floats) -> Floats:
        place = np.searchsorted(rising, sign * levels, side="right")
        low, high = branch[np.maximum(place - 1, 0)], branch[np.minimum(place, branch.size - 1)]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_past = sign * function(middle) > sign * levels
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        return np.asarray((low + high) / 2)

    return crossing, sign > 0


def _mass_between(lower: Floats, upper: Floats) -> Floats:
    """The arguments are logits, and the result is precise in either tail."""
    return np.asarray(
        special.expit(upper) * special.expit(-lower) * -np.expm1(np.minimum(lower - upper, 0.0))
    )


def transformed(
    law: Tabulated, function: Function, precision: Precision, size: float, spread: float
) -> Tabulated:
    """Return the law of function(Y). The usual `size` and `spread` of its values are known roughly."""
    logits = np.linspace(-precision.reach, precision.reach, _GRID // 4)
    grid = np.union1d(np.linspace(*law.ends, _GRID), np.clip(law.quantile(logits), *law.ends))
    branches = _branches(function, grid, size)
    inverses = [_inverse(function, branch) for branch in branches]

    def place(values: Floats) -> Floats:
        return np.where(values <= grid[0], -FAR, law.logit(values))

    def logit(levels: Floats) -> Floats:
        lower = upper = np.zeros(levels.size)
        for branch, (crossing, rises) in zip(branches, inverses, strict=True):
            start, stop = place(branch[[0, -1]])
            middle = place(crossing(levels))
            before, after = _mass_between(start, middle), _mass_between(middle, stop)
            lower = lower + (before if rises else after)
            upper = upper + (after if rises else before)
        return _logit_of(lower, upper)

    corners = np.concatenate([function(branch[[0, -1]]) for branch in branches])
    return tabulate(
        logit,
        precision,
        centre=float(function(np.array([law.median]))[0]),
        spread=spread,
        bounds=(corners.min(), corners.max()),
        corners=corners,
        inherited_error=law.error,
    )
