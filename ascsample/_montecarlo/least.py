"""Find the least whole number at which a rising, costly function reaches 0."""

import math
from collections.abc import Callable
from functools import cache

_WIDEST_STEP = 16.0  # the factor by which one guess may move while the root is not yet bracketed


def least_reaching(function: Callable[[int], float], start: int, most: int) -> int | None:
    """Return n with function(n − 1) < 0 ≤ function(n), or 1; or None if `most` falls short too."""
    value = cache(function)
    low = high = min(max(start, 1), most)
    factor = 2.0
    while value(high) < 0:
        if high == most:
            return None
        low, high = high, min(math.ceil(high * factor), most)
        factor = min(2 * factor, _WIDEST_STEP)
    while value(low) >= 0:
        if low == 1:
            return 1
        low, high = max(int(low / factor), 1), low
        factor = min(2 * factor, _WIDEST_STEP)
    # False position. An end that keeps its place has its weight halved (the Illinois rule).
    below, above = -value(low), value(high)
    was_enough = None
    while high - low > 1:
        share = below / (below + above) if above > 0 else 0.5
        middle = min(max(low + round(share * (high - low)), low + 1), high - 1)
        is_enough = value(middle) >= 0
        shrink = 0.5 if is_enough == was_enough else 1.0
        if is_enough:
            high, above, below = middle, value(middle), shrink * below
        else:
            low, below, above = middle, -value(middle), shrink * above
        was_enough = is_enough
    return high
