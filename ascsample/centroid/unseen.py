"""The error that draws cannot show.

Where μ0 nearly always wins, the mean rests on confusions too rare to be drawn, and the spread of the
draws says nothing. A standard error therefore allows for one such confusion.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._types import Floats
from . import pairs
from .engine.confusions import Confusions, confusions
from .laws import scores
from .objective import Objective


def _weighted_confusions(objective: Objective) -> list[tuple[float, Confusions]]:
    model, betas = objective.model, objective.betas
    if not 0 < model.k < model.d:  # the hypothesis then stands in for the support that it lacks
        model = replace(model, k=model.assumed_k)
    if objective.model.is_gaussian:
        return [(weight, confusions(each, betas)) for weight, each in scores.weighted_contests(objective)]
    # A pair of data sets loses by a confusion in either one.
    if not scores.obstacle(model):
        return [(2.0, confusions(scores.contest_of(model, sets=1), betas))]
    # A normal law with the same quartiles stands in. It tells what a confusion costs, but not how rare it is.
    stand_in = confusions(
        scores.normal_contest(model, scale=2 * pairs.statistic_spread(model), gap=2.0), betas
    )
    return [
        (
            2.0,
            replace(
                stand_in,
                bound=np.full(betas.size, np.inf),
                one_loss=np.maximum(stand_in.one_loss, np.minimum(betas, 1.0) ** 2),
            ),
        )
    ]


def allowance(objective: Objective) -> Callable[[int], Floats]:
    """Return the error to allow for, as a function of the number of draws."""
    terms = _weighted_confusions(objective)
    unit = objective.betas if objective.slope else 1.0
    return lambda draws: (
        np.linalg.norm([weight * each.unseen(draws) for weight, each in terms], axis=0) / unit
    )
