"""What a sampler is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from ..._montecarlo.sobol import Net
from ..._types import Floats, Ints
from ..laws.scores import Contest

# Takes the net, and the (first, last) of the scrambles and of the points. Returns a row of sums for each
# scramble, and the like sums of a control whose mean is 0.
AddUp = Callable[[Net, tuple[int, int], tuple[int, int]], tuple[Floats, Floats]]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Add weights[i] times the excess of `contest` at betas[i] to entry columns[i] of the result."""

    contest: Contest
    betas: Floats
    weights: Floats
    columns: Ints
