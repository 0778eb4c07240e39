"""From a model to the laws of its scores."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..losses import OwnLoss
from ..model import Model
from ..objective import Objective
from .derived import mix, transformed
from .fitting import CannotTabulate, Precision
from .law import STANDARD_NORMAL, Law
from .likelihood import evidence_laws
from .statistics import statistic_law
from .sums import add, shorter
from .tabulated import Tabulated

# With lighter tails than x^−1.5, what lies beyond the table adds under 1e-6 of their scale to a mean.
_LEAST_TAIL_INDEX = 1.49


@dataclass(frozen=True, kw_only=True)
class Contest:
    """True features against the others. With Y from each one's law, a swap of two gains
    scale·(Y_leaving + Y_entering) − gap, so on both sides the high values are the dangerous ones.
    """

    leaving: Law  # of minus a true feature's score
    entering: Law  # of another feature's score
    true_count: int
    other_count: int
    scale: float
    gap: float
    added: int = 0  # how many more features enter than leave

    @property
    def sides(self) -> tuple[tuple[Law, int], tuple[Law, int]]:
        """Each law with its number of features. The smaller side is first, which makes k ↔ d − k exact."""
        true, other = (self.leaving, self.true_count), (self.entering, self.other_count)
        return (true, other) if self.true_count <= self.other_count else (other, true)

    @property
    def surplus(self) -> int:
        """How many more features of the second side swap than of the first."""
        return self.added if self.true_count <= self.other_count else -self.added

    @property
    def most_swaps(self) -> int:
        """The most features of either side that can swap."""
        return min(self.true_count + max(self.added, 0), self.other_count + max(-self.added, 0))

    @property
    def is_normal(self) -> bool:
        return self.leaving is self.entering is STANDARD_NORMAL

    @property
    def error(self) -> float:
        return self.leaving.error + self.entering.error


def precision_for(model: Model) -> Precision:
    """The steps are coarse, so that neighbouring models share their tables."""
    trusted = 10 * math.ceil(math.log(model.d) / 10 + 0.5)
    # A relative error of the tails is one of capacity, which is up to 100 nats a feature.
    digits = math.ceil(math.log10(max(model.smaller_side, min(model.k, model.d - model.k), 10))) + 7
    return Precision(trusted=trusted, reach=trusted + 40, tolerance=10.0 ** -min(digits, 13))


def statistic_of(model: Model) -> Tabulated:
    """Return the law of a column's statistic at σ = 1, or raise `CannotTabulate`."""
    if not model.noise.has_density:
        raise CannotTabulate("it has no density")
    return statistic_law(model.noise, model.location, model.n, precision_for(model))


def score_spread(model: Model) -> float:
    """Return roughly the spread of a score, where the loss does not clip it."""
    size = model.loss.size if isinstance(model.loss, OwnLoss) else 1.0
    return 2 * size * model.sigma * statistic_of(model).spread


@lru_cache(maxsize=256)
def score_law(model: Model, centre: float) -> Tabulated:
    """Return the law of the score in one data set of a feature whose true value is `centre`."""
    law = statistic_of(model)
    if isinstance(model.loss, OwnLoss):
        precision = shorter(precision_for(model))
        return transformed(
            law.scaled(model.sigma, centre), model.loss.gains, precision, model.loss.size, score_spread(model)
        )
    scores = law.scaled(2 * model.sigma, 2 * centre - 1)
    return scores.clipped(-1.0, 1.0) if model.loss == "l1" else scores


@lru_cache(maxsize=64)
def _twice(law: Tabulated, low: float, high: float, precision: Precision) -> Tabulated:
    clipped = law.clipped(low, high)
    return add(clipped, clipped, shorter(precision), law.spread)


def _deviation_law(model: Model, centre: float, sets: int) -> Tabulated:
    """Return the law of Y, where a built-in score in one data set is 2·centre − 1 + 2σ·Y, summed over `sets`.

    Under L2 it is the same for every centre and σ; and a Y near 0 keeps more digits than a score near 1.
    """
    law = statistic_of(model)
    limit = 1.0 if model.loss == "l1" else math.inf
    low, high = ((end - (2 * centre - 1)) / (2 * model.sigma) for end in (-limit, limit))
    return law.clipped(low, high) if sets == 1 else _twice(law, low, high, precision_for(model))


@lru_cache(maxsize=16)
def _summed_laws(model: Model, sets: int) -> tuple[Tabulated, Tabulated]:
    """Return the laws of a true feature's Y and of another's. With a user's loss, Y is the score itself."""
    precision = shorter(shorter(precision_for(model)))
    is_own = isinstance(model.loss, OwnLoss)
    spread = score_spread(model) if is_own else statistic_of(model).spread

    def law_at(centre: float, usual: float) -> Tabulated:
        if is_own:
            law = score_law(model, centre)
            return law if sets == 1 else add(law, law, precision, spread)
        law = _deviation_law(model, centre, sets)
        return law if centre == usual else law.scaled(1.0, sets * (centre - usual) / model.sigma)

    # Both data sets share a feature's effect, so the sums are mixed, and not the other way round.
    true = mix([law_at(effect, usual=1.0) for effect in model.effects], shorter(precision), spread)
    return true, law_at(0.0, usual=0.0)


def obstacle(model: Model) -> str | None:
    """Say why the law of the model's scores cannot be tabulated."""
    if min(model.tail_indices) < _LEAST_TAIL_INDEX:
        return f"the tails of its {model.location} are too heavy"
    try:
        if model.is_ceiling or isinstance(model.loss, OwnLoss):
            contest_of(model, sets=1)
        elif not model.is_gaussian:
            statistic_of(model)
    except CannotTabulate as reason:
        return str(reason)
    return None


def normal_contest(model: Model, scale: float, gap: float) -> Contest:
    return Contest(
        leaving=STANDARD_NORMAL,
        entering=STANDARD_NORMAL,
        true_count=model.k,
        other_count=model.d - model.k,
        scale=max(scale, 1e-150),
        gap=gap,
    )


def contest_of(model: Model, sets: int) -> Contest:
    """Return the contest of the scores summed over one data set or two."""
    counts = {"true_count": model.k, "other_count": model.d - model.k}
    if model.is_gaussian:
        return normal_contest(model, scale=2 * math.sqrt(sets) * model.spread, gap=2.0 * sets)
    if model.is_ceiling:
        leaving, entering = (
            evidence_laws(model.noise, step / model.sigma, model.n, precision_for(model))[sets - 1]
            for step in (1.0, -1.0)
        )
        return Contest(leaving=leaving, entering=entering, scale=1.0, gap=0.0, **counts)
    true, other = _summed_laws(model, sets)
    is_own = isinstance(model.loss, OwnLoss)
    return Contest(
        leaving=true.mirrored(),
        entering=other,
        scale=1.0 if is_own else 2 * model.sigma,
        gap=0.0 if is_own else 2.0 * sets,
        added=model.assumed_k - model.k,
        **counts,
    )


def reach_of_signal(model: Model) -> float:
    """Return log(d/k) at which, in two data sets, as many others as true features have a typical true score.

    Little capacity is left from there on. For Gaussian noise it is about n/σ².
    """
    contest = contest_of(model, sets=2)
    # Just below that score, so that an atom there counts.
    level, median = contest.gap / contest.scale, contest.leaving.median
    typical = level - median - 1e-9 * (level + abs(median))
    return max(float(contest.entering.logit(np.array([typical]))[0]), 0.0)


def weighted_contests(objective: Objective) -> list[tuple[float, Contest]]:
    """The objective is its known part, plus each weight times E log(Z / weight of μ0) of its contest."""
    model = objective.model
    if not model.is_gaussian:
        return [(1.0, contest_of(model, sets=2)), (-2.0, contest_of(model, sets=1))]
    return [
        (weight, normal_contest(model, scale=noise, gap=signal))
        for weight, signal, noise in zip(*(column.tolist() for column in objective.terms), strict=True)
    ]
