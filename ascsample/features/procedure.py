"""Choose k by capacity, between two bounds that shuffled targets supply.

Capacity measures how reproducible a ranking is, and noise has some too. So nothing is selected unless a
column passes Westfall and Young's single-step max-T test, and the bounds limit the expected false columns.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._core.jit import kernel
from .._core.random import child_generator
from .._core.types import Bools, Floats
from ..subsets.distribution import SubsetDistribution
from .marginal import DEFAULT_SCORE
from .scoring import Scoring

RULES = ("capacity", "significant", "joint")
LEVEL = 0.05
# A bound is the k that maximises k − price·(expected false columns among the k best).
_LOWER_PRICE = 5.0
_UPPER_PRICE = 2.0
_ENVELOPE_RANKS = 1000
_LEAST_CURVE = 20
_MOST_FOR_JOINT = 100
# A long curve is costly. So its first few splits try every β, and the rest only the range that won there.
_LONG_CURVE, _SCOUTS = 1000, 3
_RESAMPLES = 200  # of the splits, for the range of k
_STRIDE = 4  # scores that a merge compares at once, which spares most of its mispredicted branches


@dataclass(frozen=True)
class _Null:
    """What shuffled targets earn."""

    pvalues: Floats  # for each column, adjusted for the number of columns
    qvalues: Floats
    false_counts: Floats  # the mean number of shuffled scores that reach the k-th best real one
    envelope: Floats  # (3, ranks): the 5%, 50% and 95% points of the k-th best shuffled score


@dataclass(frozen=True)
class Choice:
    """What `CapacitySelector` reports, for the columns that vary."""

    scores: Floats
    pvalues: Floats
    qvalues: Floats
    stability: Floats
    envelope: Floats
    support: Bools
    bounds: tuple[int, int]
    k_range: tuple[int, int]
    beta: float
    curve: Floats  # capacity at k = 0, 1, …
    curve_stderr: Floats
    inclusion: Floats
    reason: str


def _max_t_pvalues(scores: Floats, maxima: Floats, sizes: Floats | None) -> Floats:
    """Compare each score with the greatest of each shuffle. Entry 0 of `maxima` is the real table's.

    A joint fit to a shuffled target has more left to explain, and its scores can all be higher than
    the real ones. Given each fit's typical score in `sizes`, standing out from that also counts.
    Real and shuffled tables are treated alike throughout, so the test keeps its level.
    """
    if sizes is not None:
        views = [(scores, maxima), (scores / sizes[0], maxima / sizes)]
        standard = [
            [(part - tops.mean()) / (tops.std() or 1.0) for part in (own, tops)] for own, tops in views
        ]
        scores, maxima = (np.maximum(*parts) for parts in zip(*standard, strict=True))
    return np.asarray(1 - np.sort(maxima[1:]).searchsorted(scores) / maxima.size).round(12)


def _benjamini_hochberg(rising: Floats) -> Floats:
    """Return the q-values of p-values in rising order."""
    rates = rising * rising.size / np.arange(1, rising.size + 1)
    return np.asarray(np.minimum.accumulate(rates[::-1])[::-1].clip(max=1))


def _own_pvalues(scoring: Scoring, scores: Floats, reached: Floats, shuffled: int, highest: float) -> Floats:
    """Return each score's share among so many `shuffled` ones, of which it is `reached` by some.

    Beyond the `highest` of those, a standardised score's p-value goes on falling as that of a χ² does.
    """
    if not scoring.score.is_standardised:
        return (reached + 1) / (shuffled + 1)
    freedom = scoring.design.outcome.shape[1]
    if scoring.score.is_rotated:  # it has that distribution, and rotations near the target would blur it
        return np.asarray(special.chdtrc(freedom, scores**2))
    counts, is_beyond = reached + 1, reached == 0
    last_tail = max(special.chdtrc(freedom, highest**2), np.finfo(float).tiny)
    counts[is_beyond] = np.minimum(special.chdtrc(freedom, scores[is_beyond] ** 2) / last_tail, 1)
    return np.asarray(counts / (shuffled + 1))


@kernel
def add_reaching(counts: Floats, rising: Floats, others: Floats) -> None:
    """Add how many of the `others` reach each score. Both rise, so a merge is quicker than a search."""
    padded = np.append(others, np.full(_STRIDE, np.inf))
    below = 0
    for place, score in enumerate(rising):
        passed = _STRIDE
        while passed == _STRIDE:
            passed = 0
            for step in range(_STRIDE):
                passed += int(padded[np.uint64(below + step)] < score)
            below += passed
        counts[place] += others.size - below


def _null(scoring: Scoring, scores: Floats, permutations: int) -> _Null:
    rising = np.sort(scores)
    reached = np.zeros(scores.size)
    tops = []
    sizes = [np.linalg.norm(rising) or 1.0]
    for shuffled in scoring.shuffled(permutations):
        add_reaching(reached, rising, shuffled)
        tops.append(shuffled[::-1][:_ENVELOPE_RANKS].copy())
        sizes.append(np.linalg.norm(shuffled) or 1.0)
    maxima = np.array([rising[-1], *(top[0] for top in tops)])
    pvalues = _max_t_pvalues(scores, maxima, np.array(sizes) if scoring.score.is_joint else None)
    envelope = np.quantile(tops, [0.05, 0.5, 0.95], axis=0)
    own = _own_pvalues(scoring, rising, reached, permutations * scores.size, maxima[1:].max())
    qvalues = _benjamini_hochberg(own[::-1])[::-1][rising.searchsorted(scores)]
    return _Null(
        pvalues=pvalues, qvalues=qvalues, false_counts=reached[::-1] / permutations, envelope=envelope
    )


def _worthwhile(null: _Null, price: float) -> int:
    """Return how many columns lie where real scores are at least `price` times as dense as shuffled ones."""
    return 1 + int(np.argmax(np.arange(null.false_counts.size) - price * null.false_counts))


def _bounds(scores: Floats, null: _Null, is_joint: bool, rule: str) -> tuple[int, int]:
    significant = int(np.count_nonzero(null.pvalues <= LEVEL))
    if not significant or rule == "significant":
        return significant, significant
    lower = max(significant, _worthwhile(null, _LOWER_PRICE))
    upper = max(lower, _worthwhile(null, _UPPER_PRICE))
    if is_joint:
        # A joint fit to a shuffled target spreads the real signal's variance over all columns, so
        # shuffled scores are too high to bound k. They still decide whether there is any signal.
        used = int(np.count_nonzero(scores > scores.min()))
        upper = max(upper, min(used, scores.size // 2, _MOST_FOR_JOINT))
    return lower, upper


def _reason(k: int, lower: int, upper: int, unbounded: int, least_p: float) -> str:
    if not lower:
        return f"no column beats the best one under shuffled targets (p = {least_p:.3g}, above {LEVEL})"
    if lower == upper:
        return f"shuffled targets leave no choice: both bounds on k are {lower}"
    if unbounded == k:
        return f"capacity peaks at k = {k}, within the bounds {lower} to {upper} from shuffled targets"
    side = (
        f"the lower bound: {lower} columns clearly beat"
        if k == lower
        else f"the upper bound: more than {upper} columns would be too like those under"
    )
    if k in (lower, upper):
        return f"capacity alone would choose k = {unbounded}, so k is {side} shuffled targets"
    return f"k = {k} has the most capacity within the bounds {lower} to {upper} from shuffled targets"


def _first_near_peak(curve: Floats, slack: Floats, low: int, high: int) -> int:
    peak = low + int(np.argmax(curve[low : high + 1]))
    return low + int(np.argmax(curve[low:] >= curve[peak] - slack[peak]))


def _keep_best(scores: Floats, k: int, least: int, most: int) -> Bools:
    """Tied columns are kept or dropped together; they are dropped if keeping them would exceed `most`."""
    if not k:
        return np.zeros(scores.size, bool)
    cut = np.sort(scores)[-k]
    too_many = np.count_nonzero(scores >= cut) > most and np.count_nonzero(scores > cut) >= least
    return np.asarray(scores > cut if too_many else scores >= cut)


def _information(scoring: Scoring, halves: Floats, betas: Floats, largest: int) -> tuple[Floats, Floats]:
    """Return the β that are worth trying, and I for each split, each of those and each k."""
    scouts = _SCOUTS if largest >= _LONG_CURVE else len(halves)
    first = scoring.information(halves[:scouts], betas, largest)
    if scouts >= len(halves):
        return betas, first
    winners = first[..., 1 : halves.shape[-1]].argmax(axis=1)
    tried = slice(winners.min(), winners.max() + 1)
    return betas[tried], np.concatenate(
        [first[:, tried], scoring.information(halves[scouts:], betas[tried], largest)]
    )


def _stability(halves: Floats, k: int) -> Floats:
    """Return the share of the halves that have each column among their k best. Ties share their places."""
    scores = halves.reshape(-1, halves.shape[-1])
    if not k:
        return np.zeros(scores.shape[1])
    cuts = np.partition(scores, -k, axis=1)[:, [-k]]
    is_above, is_tied = scores > cuts, scores == cuts
    shares = (k - is_above.sum(axis=1)) / is_tied.sum(axis=1)
    return np.asarray((is_above.sum(axis=0) + shares @ is_tied) / len(scores))


def why_untestable(scoring: Scoring) -> str | None:
    """Say why this score cannot show anything in this design, if it cannot."""
    design = scoring.design
    if design.obstacle or scoring.score.is_rotated or design.log_shuffles >= -math.log(LEVEL):
        return design.obstacle
    return f'so few rows have too few distinct shuffles to test this score; "{DEFAULT_SCORE}" needs none'


def choose_features(
    scoring: Scoring, splits: int, permutations: int, *, least: int, most: int, rule: str
) -> Choice:
    """`least` and `most` are the user's limits on k, which override the bounds."""
    scores = scoring.whole()
    least, most = min(least, scores.size), min(most, scores.size)
    null = _null(scoring, scores, permutations)
    lower, upper = _bounds(scores, null, scoring.score.is_joint, rule)
    low, high = (min(max(bound, least), most) for bound in (lower, upper))

    halves = scoring.halves(splits, scoring.design.outcome)
    betas = scoring.betas(halves, max(low, 1))
    largest = min(scores.size, max(high + high // 4 + 5, _LEAST_CURVE))
    betas, information = _information(scoring, halves, betas, largest)
    best_betas = information.mean(axis=0).argmax(axis=0)
    per_split = np.take_along_axis(information, best_betas[None, None], axis=1)[:, 0]
    curve = per_split.mean(axis=0)
    stderr = per_split.std(axis=0, ddof=1) / math.sqrt(splits)
    # A joint fit lends a little weight to the neighbours of true columns, so its curve has a flat top.
    slack = stderr * scoring.score.is_joint
    k = _first_near_peak(curve, slack, low, high)
    unbounded = _first_near_peak(curve, slack, 0, curve.size)
    rng = child_generator(scoring.key, "bootstrap")
    resamples = rng.multinomial(splits, np.full(splits, 1 / splits), _RESAMPLES)
    resampled = [_first_near_peak(other, slack, low, high) for other in resamples @ per_split / splits]
    k_range = np.quantile(resampled, [0.1, 0.9], method="nearest")

    reason = _reason(min(max(k, lower), upper), lower, upper, unbounded, null.pvalues.min())
    if not lower:
        reason = why_untestable(scoring) or reason
    if lower and rule == "significant":
        reason = f"so many columns beat the best one under shuffled targets, at p ≤ {LEVEL}"
    if k > upper or k == least > lower:
        reason = f"min_features asks for {least}; " + (
            f"the bounds on k are {lower} to {upper}" if lower else reason
        )
    elif k == most < upper:
        reason = f"max_features allows {most}; the bounds on k are {lower} to {upper}"
    support = _keep_best(scores, k, least, most)
    if (kept := int(support.sum())) != k:
        reason += f"; tied scores stay together, which makes {kept} columns"
    beta = float(betas[best_betas[k]]) if k else 0.0
    # The whole table has twice the rows of a half, so its scores deserve √2 times the confidence.
    inclusion = SubsetDistribution(math.sqrt(2) * beta * scores, kept).inclusion_probabilities()
    return Choice(
        scores=scores,
        pvalues=null.pvalues,
        qvalues=null.qvalues,
        stability=_stability(halves, kept),
        envelope=null.envelope,
        support=support,
        bounds=(lower, upper),
        k_range=(int(k_range[0]), int(k_range[1])),
        beta=beta,
        curve=np.maximum(curve, 0.0),
        curve_stderr=stderr,
        inclusion=inclusion,
        reason=reason,
    )
