"""log Z of one weight vector at many temperatures."""

import numpy as np

from .._kernels.jit import kernel
from .._kernels.vector import exp, log1p
from .._types import Floats
from .exact import log_excess
from .split import Split, cut_of
from .swaps import MAX_DEGREE

# Beyond this many items, lanes across the items are as fast as lanes across the temperatures.
_SHORT = 2048
_FEW_SCALES = 8


@kernel
def _polynomials(values: Floats, cut: float, sign: float, scales: Floats, degree: int) -> Floats:
    """Return e_0 … e_degree of the odds exp(sign·scale·(values − cut)), a column for each scale."""
    table = np.zeros((degree + 1, scales.size))
    table[0, :] = 1.0
    odds = np.empty(scales.size)
    for count in range(values.size):
        distance = sign * (values[count] - cut)
        for i in range(scales.size):
            odds[i] = exp(scales[i] * distance)
        for r in range(min(count + 1, degree), 0, -1):
            target, source = table[r], table[r - 1]
            for i in range(odds.size):
                target[i] += odds[i] * source[i]
    return table


@kernel
def fill_log_excesses(split: Split, scales: Floats, out: Floats) -> None:
    """Set out[i] to `log_excess(split, scales[i])`."""
    degree = min(split.top.size, split.rest.size - split.top.size)
    if scales.size < _FEW_SCALES or split.rest.size > _SHORT or degree > MAX_DEGREE:
        for i in range(scales.size):
            out[i] = log_excess(split, scales[i])
        return
    cut = cut_of(split)
    leaving = _polynomials(split.top, cut, -1.0, scales, degree)
    entering = _polynomials(split.rest, cut, 1.0, scales, degree)
    out[:] = 0.0
    for j in range(degree, 0, -1):
        for i in range(scales.size):
            out[i] += leaving[j, i] * entering[j, i]
    for i in range(scales.size):
        out[i] = log1p(out[i])
