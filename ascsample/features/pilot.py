"""From a pilot table to a `Forecast`.

Shuffled targets give the null distribution, `deconvolution.py` the effects, and the pilot's halves a measured
agreement.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from .._core import checks
from .._core.notices import progress_bar
from .._core.random import child_generator, root_key
from .._core.results import Table
from .._core.threads import thread_count
from .._core.types import Bools, Floats, Ints, Seed
from ..centroid.effects import LARGEST_EFFECT, MAX_SIZES
from ..centroid.model import TTest, effective_rows
from ..centroid.recovery import USUAL_FDR, checked_fdr
from ..tables.design import Design
from ..tables.prepared import prepared
from .contrasts import two_sided_scores
from .deconvolution import SHAPES, Deconvolution
from .forecast import Curves, Forecast, rows_of_plain_test
from .marginal import DEFAULT_SCORE, MARGINAL_SCORES, MarginalScore
from .procedure import LEVEL, add_reaching, why_untestable
from .scoring import Scoring

_MIN_ROWS = 6
_USUAL_TOP, _SHORT_TOP = 50, 3
_TASKS = ("auto", "classification", "regression", "survival")
_SPLITS = 20
_PERMUTATIONS = 199
_LIST_GROWTH = 4  # the test for any signal looks at the best column, the best four, the best sixteen, …
_WIDTH_OF_ONE = 0.18  # for a list of one column; tuned on narrow tables
_WIDTH_PER_SPREAD, _MOST_SPREAD_WIDTH = 1.5, 0.1  # tuned on genotypes and gene expression
# A shape must fit better by so many nats to be as likely as the smooth one, which suits most real tables.
_LOG_PRIORS = {"smooth": 0.0, "free": -4.0, "alike": -2.5, "evident": -1.0}
_FEW_TRUE_COLUMNS = 20  # the prior of "evident" was tuned on tables with about so many


@dataclass(frozen=True, kw_only=True)
class _Pilot:
    """What a pilot table shows."""

    scores: Floats  # rising, and mapped so that under shuffled targets they are distributed as |Z| is
    null_spread: float  # the relative standard deviation, between shuffles, of the scores' root mean square
    pvalue: float  # of there being no signal
    half_agreement: float
    halves: Floats  # the scores of both halves of each split
    half_discoveries: float
    discoveries: int


def discoveries_among(scores: Floats, fdr: float) -> Floats:
    """Count what Benjamini and Hochberg's rule rejects."""
    pvalues = 2 * special.ndtr(np.sort(-scores))
    ranks = np.arange(1, scores.shape[-1] + 1)
    return np.asarray(np.max(ranks * (pvalues <= fdr * ranks / ranks.size), axis=-1))


def _strengths(rising: Floats) -> Floats:
    """Return the root mean square of the best scores, for ever longer lists and at last for all."""
    lengths = np.unique(np.minimum(_LIST_GROWTH ** np.arange(16), rising.size))
    return np.asarray(np.sqrt(np.cumsum(rising[::-1] ** 2)[lengths - 1] / lengths))


def _pvalue(strengths: Floats) -> float:
    """Row 0 is the real table's. It is treated as the shuffled ones are, so the test keeps its level."""
    leads = ((strengths - strengths.mean(axis=0)) / (strengths.std(axis=0) + 1e-9)).max(axis=1)
    return float(np.mean(leads >= leads[0] - 1e-6))


def agreement_of(halves: Floats, top: int, rng: np.random.Generator) -> float:
    def best(scores: Floats) -> Ints:
        """Scores have nine decimals, so this breaks nothing but ties."""
        return np.argpartition(scores + 1e-10 * rng.random(scores.size), -top)[-top:]

    return float(np.mean([np.intersect1d(best(first), best(second)).size for first, second in halves])) / top


class _PooledNull:
    """Maps rising scores to those of |Z| that are as rare among the shuffled scores of all columns."""

    def __init__(self, scores: Floats) -> None:
        self._scores = scores
        self._reaching, self._exceeding = np.ones(scores.size), np.zeros(scores.size)
        self._count, self._highest = 1, 0.0  # a score counts among its own null, and reaches itself

    def add(self, shuffled: Floats) -> None:
        add_reaching(self._reaching, self._scores, shuffled)
        add_reaching(self._exceeding, np.nextafter(self._scores, np.inf), shuffled)
        self._count += shuffled.size
        self._highest = max(self._highest, shuffled[-1])

    def _as_normal(self, reaching: Floats) -> Floats:
        beyond = np.maximum(self._scores - self._highest, 0)
        return np.asarray(beyond - special.ndtri(reaching / self._count / 2))

    def tested(self) -> Floats:
        """Return the scores that the selector's q-values stand for."""
        return self._as_normal(self._reaching)

    def spread(self, rng: np.random.Generator) -> Floats:
        """Rare and discrete columns tie. A randomised p-value spreads them as normal scores would be."""
        return self._as_normal(rng.uniform(np.maximum(self._exceeding, 0.5), self._reaching))


def _unlike_the_target(scoring: Scoring) -> Bools:
    """Mark the shuffles that share less than half of the real target's variance. The rest keep its signal."""
    design = scoring.design
    everyone = np.ones((1, design.target.size), bool)
    (real,) = design.directions(design.outcome[None], everyone)
    shuffles = (design.directions(scoring.shuffled_target(i)[None], everyone) for i in range(_PERMUTATIONS))
    return np.array([np.sum((real.T @ each) ** 2) < real.shape[1] / 2 for each in shuffles])


def _measure(scoring: Scoring, top: int, fdr: float) -> _Pilot:
    rng = child_generator(scoring.key, "ties")
    two_sided = partial(two_sided_scores, contrasts=scoring.design.outcome.shape[1])
    scores = two_sided(np.sort(scoring.whole()))
    strengths = [_strengths(scores)]
    of_all, without_signal = _PooledNull(scores), _PooledNull(scores)
    shuffles = map(two_sided, scoring.shuffled(_PERMUTATIONS))
    for shuffled, is_unlike in zip(shuffles, _unlike_the_target(scoring), strict=True):
        strengths.append(_strengths(shuffled))
        of_all.add(shuffled)
        if is_unlike:
            without_signal.add(shuffled)
    tested = spread = scores  # rotations leave them normal
    if not scoring.score.is_rotated:
        tested, spread = of_all.tested(), without_signal.spread(rng)
    sizes = np.array(strengths)[1:, -1]
    halves = two_sided(scoring.halves(_SPLITS, scoring.design.outcome))
    return _Pilot(
        scores=np.sort(spread),
        null_spread=float(sizes.std() / (np.sqrt(np.mean(sizes**2)) or 1.0)),
        pvalue=_pvalue(np.array(strengths)),
        half_agreement=agreement_of(halves, top, rng),
        halves=halves,
        half_discoveries=float(np.median(discoveries_among(np.interp(halves, scores, tested), fdr))),
        discoveries=int(discoveries_among(tested, fdr)),
    )


def _test_of(design: Design) -> TTest:
    """The slope on a numeric target has the distribution of a difference between two equal groups."""
    if design.classes is None or design.classes.size > 2:
        return TTest()
    smaller, larger = np.sort(np.bincount(design.target.astype(int))).tolist()
    return TTest(ratio=larger / smaller)


def _log_prior(shape: str, true_columns: int) -> float:
    """The more true columns there are, the less likely it is that none is faint."""
    crowding = max(true_columns / _FEW_TRUE_COLUMNS, 1.0) if shape == "evident" else 1.0
    return _LOG_PRIORS[shape] - math.log(crowding) / 2


def _width_of_luck(pilot: _Pilot, top: int) -> float:
    """The halves' agreement is less sure where the list is short, or its columns rise and fall together."""
    of_correlation = min(_WIDTH_PER_SPREAD * pilot.null_spread, _MOST_SPREAD_WIDTH)
    return math.hypot(_WIDTH_OF_ONE / math.sqrt(top), of_correlation)


def _fitted_curves(
    pilot: _Pilot, design: Design, prior_freedom: float | None, top: int, fdr: float
) -> Curves:
    """`prior_freedom` is None unless the score is moderated."""
    rows = design.target.size
    test = _test_of(design)
    lost = design.basis.shape[1] - (not design.is_within)
    units_per_row = design.sizes.size / rows if prior_freedom is not None else 1.0
    prior_freedom = prior_freedom or 0.0
    contrasts = design.outcome.shape[1]
    freedom = (
        rows_of_plain_test(rows * units_per_row - lost - (contrasts - 1), prior_freedom, test) - test.groups
    )
    size = effective_rows(test, rows - lost)
    deconvolution = Deconvolution(freedom, pilot.scores.max())
    fits = [deconvolution.fit(pilot.scores, shape) for shape in SHAPES]
    # The scores of correlated columns move together, and so tell less of the shape than their number would.
    independence = 1 / max(2 * pilot.scores.size * pilot.null_spread**2, 1.0)
    log_likelihoods = np.array([fit.log_likelihood for fit in fits])
    log_priors = [_log_prior(shape, fit.shifts.size) for shape, fit in zip(SHAPES, fits, strict=True)]
    weights = special.softmax(independence * log_likelihoods + log_priors)
    likeliest = int(np.argmax(weights))
    scales = math.exp(-pilot.null_spread), math.exp(pilot.null_spread)
    rescaled = [deconvolution.fit(pilot.scores * scale, SHAPES[likeliest]) for scale in scales]
    effects = [np.minimum(fit.shifts / math.sqrt(size), LARGEST_EFFECT) for fit in (*fits, *rescaled)]
    has_signal = pilot.pvalue <= LEVEL
    return Curves(
        rows=rows,
        lost_rows=lost,
        contrasts=contrasts,
        units_per_row=units_per_row,
        prior_freedom=prior_freedom,
        columns=pilot.scores.size,
        top=top,
        fdr=fdr,
        test=test,
        has_signal=has_signal,
        half_agreement=pilot.half_agreement,
        half_size=size / 2,
        width_of_luck=_width_of_luck(pilot, top),
        true_columns=fits[likeliest].shifts.size if has_signal else pilot.scores.size,
        weights=weights,
        effects=tuple(effects[: len(fits)]),
        effects_for_discoveries=(effects[likeliest], *effects[len(fits) :]),
    )


def _for_shorter_list(curves: Curves, pilot: _Pilot, rng: np.random.Generator) -> Curves | None:
    """If a list has more places than there are true columns, return the curves of the pilot's discoveries."""
    if curves.true_columns >= curves.top:
        return None
    top = min(max(pilot.discoveries, 1), curves.true_columns)
    agreement = agreement_of(pilot.halves, top, rng)
    return replace(curves, top=top, half_agreement=agreement, width_of_luck=_width_of_luck(pilot, top))


def usual_top(columns: int) -> int:
    """Two lists of this length share a twentieth by chance, or in a narrow table up to a third."""
    return max(min(columns // 20, _USUAL_TOP), min(columns // 3, _SHORT_TOP), 1)


def forecast(
    X: Any,
    y: Any,
    *,
    top: int | None = None,
    fdr: float = USUAL_FDR,
    score: str = DEFAULT_SCORE,
    covariates: Any = None,
    groups: Any = None,
    task: str = "auto",
    counts: bool | str = "auto",
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> Forecast:
    """Forecast from a pilot table how well the chosen features of larger studies will replicate.

    It allows for the luck of the pilot's best columns, and its 80% intervals for correlated columns.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame
        At least 6 rows, and up to 1e6 columns. It may hold NaN and categories.
    y : array
        Classes, numbers, or a structured array of the event and the time.
    top : int, optional
        The length of each study's list of columns. The default is a twentieth of those that vary, up to 50;
        in a table of fewer than 60, a third of them, up to 3.
    fdr : float
        The false discovery rate at which discoveries are counted.
    score : "moderated", "rank" or "f"
        How each study ranks its columns, as in `CapacitySelector`.
    covariates, groups, task, counts
        As in `CapacitySelector` and its `fit`.

    Returns
    -------
    Forecast
        `at(n)` gives the agreement and the discoveries at any number of rows, and `required_samples` inverts
        either. It also has `top`, `shorter`, `has_signal`, `pvalue`, `measured`, `copied_rows`, `model` and
        `plot`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(60) % 2
    >>> X = rng.normal(size=(60, 2000)) + np.outer(y, rng.laplace(0, 0.2, 2000))
    >>> result = forecast(X, y, rng=0)
    >>> result.has_signal, result.at([60, 240])["agreement"].round(1)
    (True, array([0.4, 0.6]))
    """
    fdr = checked_fdr(fdr)
    threads = thread_count(workers)
    key = root_key(rng)
    if y is None:
        raise ValueError("a forecast needs a target y, of classes, numbers or censored times")
    table = prepared(X, y, groups, covariates, counts)
    features = table.features
    if features.shape[1] > MAX_SIZES:
        raise ValueError(f"a forecast takes at most {MAX_SIZES:.0e} columns, got {features.shape[1]}")
    if features.shape[0] < _MIN_ROWS:
        raise ValueError(
            f"a pilot needs at least {_MIN_ROWS} rows, got {features.shape[0]}; collect more, or plan from "
            "assumed effects with required_samples"
        )
    design = table.design(checks.choice("task", task, _TASKS))
    rows = design.target.size
    varying = features.varying
    if (columns := int(varying.sum())) < 2:
        raise ValueError(f"a ranking needs at least 2 columns that vary, got {columns}")
    top = usual_top(columns) if top is None else checks.integer("top", top, 1, MAX_SIZES)
    if top >= columns:
        raise ValueError(f"top must be less than the {columns} columns that vary, got top={top}")
    scorer = MarginalScore(features.part(varying), design, checks.choice("score", score, MARGINAL_SCORES))
    with progress_bar(progress, _SPLITS + _PERMUTATIONS, "resample") as advance:
        scoring = Scoring(scorer, design, key, threads, advance)
        pilot = _measure(scoring, top, fdr)
    prior_freedom = scorer.moderated.prior_freedom() if scorer.moderated else None
    curves = _fitted_curves(pilot, design, prior_freedom, top, fdr)
    measured = (rows // 2, pilot.half_agreement, pilot.half_discoveries), (rows, math.nan, pilot.discoveries)
    return Forecast(
        pvalue=pilot.pvalue,
        measured=Table(("n", "agreement", "discoveries"), measured),
        copied_rows=table.copies,
        _obstacle=why_untestable(scoring),
        _curves=curves,
        _shorter=_for_shorter_list(curves, pilot, child_generator(key, "shorter")),
    )
