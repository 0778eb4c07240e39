"""The error that draws cannot show.

Where μ0 nearly always wins, the mean rests on confusions too rare to be drawn, and the spread of the
draws says nothing. A standard error therefore allows for one such confusion.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from .._types import Floats
from .objective import Objective

# A normal variable that exceeds 4 standard deviations does so by about a quarter of one.
_TYPICAL_MARGIN = 1 / 4


def _all_confusions(objective: Objective) -> Floats:
    """Bound what all confusions together add, by k(d−k)·E softplus(θ_other − θ_true)."""
    model, terms = objective.model, objective.terms
    gap = np.outer(objective.betas, terms.signal)
    spread = np.maximum(math.sqrt(2) * np.outer(objective.betas, terms.noise), 1e-100)
    ratio = gap / spread
    wins = (1 + spread + np.maximum(-gap, 0)) * special.ndtr(-ratio)
    # E[exp X; X < 0], in whichever form does not overflow.
    loses = np.where(
        ratio > spread,
        np.exp(np.minimum(spread**2 / 2 - gap, 0)),
        np.exp(-(np.minimum(np.abs(ratio), 100) ** 2) / 2)
        * special.erfcx(np.abs(spread - ratio) / math.sqrt(2))
        / 2,
    )
    return np.asarray(model.k * float(model.d - model.k) * (wins + loses) @ np.abs(terms.weight))


def one_confusion(spread: Floats) -> Floats:
    """Return the nats that one draw can lose, where a log weight given both data sets has this spread.

    Nearly uniform weights lose the spread's square, and a confusion at the best β about a nat. Beyond
    that the loss grows with the margin by which μ0 is beaten, which is a fraction of the spread.
    """
    return np.minimum(spread**2, np.maximum(1.0, _TYPICAL_MARGIN * spread))


def gaussian_allowance(objective: Objective, bias: float = 0.0) -> Callable[[int], Floats]:
    """Return the error to allow for, as a function of the number of draws."""
    bound = _all_confusions(objective)
    one_draw = one_confusion(objective.betas * objective.terms.noise.max())
    unit = objective.betas if objective.slope else 1.0
    return lambda draws: np.minimum(bound, np.hypot(1 / draws, bias) * one_draw) / unit


def general_allowance(betas: Floats, typical: float, slope: bool, draws: int) -> Floats:
    """The same for any cost, taken as the Gaussian one whose best β is `typical`."""
    error = one_confusion(betas * np.sqrt(4 / typical)) / draws
    return np.asarray(error / betas if slope else error)
