"""From a pilot table to a `Forecast`: score its columns, and estimate the distribution of their effects.

A score is its column's effect plus noise, so the largest scores overstate their effects. As in empirical
Bayes, the distribution is therefore deconvolved from the scores' histogram, by maximum likelihood, in three
shapes. Shuffled targets give the null distribution, and the pilot's halves a measured agreement.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._core import checks
from .._core.notices import progress_bar
from .._core.random import child_generator, root_key
from .._core.results import Table
from .._core.threads import thread_count
from .._core.types import Floats, Ints, Seed
from ..centroid.distributions.fitting import Precision
from ..centroid.distributions.student import NoncentralScores, Student
from ..centroid.effects import LARGEST_EFFECT, MAX_SIZES
from ..centroid.model import TTest, effective_rows
from ..centroid.recovery import USUAL_FDR, checked_fdr
from ..tables.design import Design
from ..tables.prepared import prepared
from .forecast import Curves, Forecast, rows_of_plain_test
from .marginal import DEFAULT_SCORE, MARGINAL_SCORES, MarginalScore
from .procedure import LEVEL, why_untestable
from .scoring import Scoring

_MIN_ROWS = 6
_TASKS = ("auto", "classification", "regression", "survival")
_SPLITS = 20
_PERMUTATIONS = 199
_LIST_GROWTH = 4  # the test for any signal looks at the best column, the best four, the best sixteen, …
_TIE_BREAK = 0.03  # of a score: enough to spread the ties of rare or discrete columns

SHAPES = ("smooth", "free", "alike")  # a mixture of centred normal distributions; any distribution; one size
# A shape must fit better by so many nats to be as likely as the smooth one, which suits most real tables.
_LOG_PRIORS = np.array([0.0, -4.0, -2.5])
_PRECISION = Precision(trusted=20, reach=50, tolerance=1e-8)
_BIN = 0.1  # of a score
_SHIFTS, _LEAST_SHIFT = 120, 0.15  # of t; a smaller one cannot be told from 0
_SHIFT_MARGIN = 2.5  # the grid reaches so many times the largest t, for the tail of a normal distribution
_PARTS, _LEAST_PART = 24, 0.35  # of a mixture, and the shift of its smallest
_NORMAL_SCALE, _FREE_BLUR = 0.7, 0.08  # the spread of a part, over its shift
# Steps of expectation and maximisation. They start from mostly no effect, so a fit leans towards that.
_STEPS = 400
_NULL_COLUMNS = 10  # imagined ones without an effect, so that doubt favours none (as in ashr)
_SHARES = 120


@dataclass(frozen=True, kw_only=True)
class _Pilot:
    """What a pilot table shows."""

    scores: Floats  # divided by their root mean square under shuffled targets
    normal_scores: Floats  # mapped so that their whole distribution under shuffled targets is that of |Z|
    null_spread: float  # the relative standard deviation, between shuffles, of that root mean square
    pvalue: float  # of there being no signal
    half_agreement: float
    half_discoveries: float
    discoveries: int


def discoveries_among(scores: Floats, columns: int, fdr: float) -> Floats:
    """Count what Benjamini and Hochberg's rule rejects. Columns without a score count as not significant."""
    pvalues = 2 * special.ndtr(np.sort(-scores))
    ranks = np.arange(1, scores.shape[-1] + 1)
    return np.asarray(np.max(ranks * (pvalues <= fdr * ranks / columns), axis=-1))


def _strengths(rising: Floats) -> Floats:
    """Return the root mean square of the best scores, for ever longer lists and at last for all."""
    lengths = np.unique(np.minimum(_LIST_GROWTH ** np.arange(16), rising.size))
    return np.asarray(np.sqrt(np.cumsum(rising[::-1] ** 2)[lengths - 1] / lengths))


def _pvalue(strengths: Floats) -> float:
    """Row 0 is the real table's. It is treated as the shuffled ones are, so the test keeps its level."""
    leads = ((strengths - strengths.mean(axis=0)) / (strengths.std(axis=0) + 1e-9)).max(axis=1)
    return float(np.mean(leads >= leads[0] - 1e-6))


def _as_normal(scores: Floats, shuffled: Floats, rng: np.random.Generator) -> Floats:
    """`shuffled` holds the mean shuffled score of each rank. Beyond those, scores keep their distance."""
    scores, shuffled = (np.abs(rng.normal(each, _TIE_BREAK)) for each in (scores, shuffled))
    shuffled.sort()
    normal = special.ndtri(0.5 + 0.5 * (np.arange(shuffled.size) + 0.625) / (shuffled.size + 0.25))  # Blom
    return np.asarray(np.interp(scores, shuffled, normal) + np.maximum(scores - shuffled[-1], 0.0))


def agreement_of(halves: Floats, top: int, rng: np.random.Generator) -> float:
    def best(scores: Floats) -> Ints:
        """Scores have nine decimals, so this breaks nothing but ties."""
        return np.argpartition(scores + 1e-10 * rng.random(scores.size), -top)[-top:]

    return float(np.mean([np.intersect1d(best(first), best(second)).size for first, second in halves])) / top


def _measure(scoring: Scoring, columns: int, top: int, fdr: float) -> _Pilot:
    """`columns` counts the constant ones too, which have no score."""
    rng = child_generator(scoring.key, "ties")
    scores = np.sort(scoring.whole())
    strengths, by_rank = [_strengths(scores)], np.zeros(scores.size)
    for shuffled in scoring.shuffled(_PERMUTATIONS):
        strengths.append(_strengths(shuffled))
        by_rank += shuffled / _PERMUTATIONS
    sizes = np.array(strengths)[1:, -1]
    size = float(np.sqrt(np.mean(sizes**2))) or 1.0
    halves = scoring.halves(_SPLITS, scoring.design.outcome)
    return _Pilot(
        scores=scores / size,
        normal_scores=_as_normal(scores, by_rank, rng),
        null_spread=float(sizes.std()) / size,
        pvalue=_pvalue(np.array(strengths)),
        half_agreement=agreement_of(halves, top, rng),
        half_discoveries=float(np.median(discoveries_among(halves / size, columns, fdr))),
        discoveries=int(discoveries_among(scores / size, columns, fdr)),
    )


class FittedShifts(NamedTuple):
    shifts: Floats  # of t in the pilot, one for each true column, rising
    log_likelihood: float


class Deconvolution:
    """Fits scores up to about `largest`, of a t test with `df` degrees of freedom."""

    def __init__(self, df: int, largest: float) -> None:
        student = Student(df, 2, _PRECISION)
        largest = max(largest, 3.0)
        self._largest_t = float(student.t_of(np.array(largest)))
        self._edges = np.linspace(0, largest, min(math.ceil(largest / _BIN), 400) + 1)
        self._shifts = np.append(0.0, np.geomspace(_LEAST_SHIFT, _SHIFT_MARGIN * self._largest_t, _SHIFTS))
        above = special.expit(-NoncentralScores(student, _PRECISION).logits(self._shifts, self._edges))
        self._chances = np.maximum(-np.diff(above, append=0.0), 1e-100)  # of each bin, for each shift

    def _parts(self, shape: str) -> Floats:
        """Return each part's chance of each shift. The first has no effect."""
        sizes = np.geomspace(_LEAST_PART, self._largest_t, _PARTS)[:, None]
        bounds = np.append(_LEAST_SHIFT, np.sqrt(self._shifts[1:-1] * self._shifts[2:]))
        if shape == "smooth":
            below = special.erf(bounds / (math.sqrt(2) * _NORMAL_SCALE * sizes))
        else:
            below = special.ndtr((bounds / sizes - 1) / _FREE_BLUR)
        return np.vstack([self._shifts == 0, np.diff(below, prepend=0.0, append=1.0)])

    def _mixture(self, counts: Floats, shape: str) -> Floats:
        parts = self._parts(shape)
        chances = parts @ self._chances
        weights = np.append(0.9, np.full(_PARTS, 0.1 / _PARTS))
        for _ in range(_STEPS):
            weights = weights * (chances @ (counts / (weights @ chances))) + 1e-30
            weights[0] += _NULL_COLUMNS
            weights /= weights.sum()
        return np.asarray(weights @ parts)

    def _one_size(self, counts: Floats) -> Floats:
        shares = np.geomspace(1 / counts.sum(), 1, _SHARES)
        fits = [
            np.log(share * self._chances[1:] + (1 - share) * self._chances[0]) @ counts for share in shares
        ]
        share, shift = np.unravel_index(np.argmax(fits), (_SHARES, _SHIFTS))
        distribution = np.zeros(self._shifts.size)
        distribution[0], distribution[1 + shift] = 1 - shares[share], shares[share]
        return distribution

    def fit(self, scores: Floats, shape: str) -> FittedShifts:
        counts = np.histogram(scores, np.append(self._edges, np.inf))[0].astype(float)
        distribution = self._one_size(counts) if shape == "alike" else self._mixture(counts, shape)
        # The true columns take the distribution's quantiles. The strongest column is always one of them.
        columns_above = scores.size * np.cumsum(distribution[:0:-1])
        places = np.searchsorted(columns_above, np.arange(max(round(columns_above[-1]), 1)) + 0.5)
        shifts = self._shifts[:0:-1][np.minimum(places, _SHIFTS - 1)]
        return FittedShifts(
            shifts=shifts[::-1], log_likelihood=float(np.log(distribution @ self._chances) @ counts)
        )


def _test_of(design: Design) -> TTest:
    """The slope on a numeric target has the distribution of a difference between two equal groups."""
    if design.classes is None:
        return TTest()
    smaller, larger = np.sort(np.bincount(design.target.astype(int))).tolist()
    return TTest(ratio=larger / smaller)


def _fitted_curves(
    pilot: _Pilot, design: Design, scorer: MarginalScore, columns: int, top: int, fdr: float
) -> Curves:
    rows = design.target.size
    test = _test_of(design)
    lost = design.basis.shape[1] - (not design.is_within)
    units_per_row = design.sizes.size / rows if scorer.moderated else 1.0
    prior_freedom = scorer.moderated.prior_freedom() if scorer.moderated else 0.0
    freedom = rows_of_plain_test(rows * units_per_row - lost, prior_freedom, test) - test.groups
    size = effective_rows(test, rows - lost)
    deconvolution = Deconvolution(freedom, max(pilot.scores.max(), pilot.normal_scores.max()))
    fits = [deconvolution.fit(pilot.normal_scores, shape) for shape in SHAPES]
    # The scores of correlated columns move together, and so tell less of the shape than their number would.
    independence = 1 / max(2 * pilot.scores.size * pilot.null_spread**2, 1.0)
    weights = special.softmax(independence * np.array([fit.log_likelihood for fit in fits]) + _LOG_PRIORS)
    likeliest = SHAPES[int(np.argmax(weights))]
    # A study counts its discoveries by the scores as they are, however odd their distribution.
    scales = [math.exp(sign * pilot.null_spread) for sign in (0, -1, 1)]
    rescaled = [deconvolution.fit(pilot.scores * scale, likeliest) for scale in scales]
    effects = [np.minimum(fit.shifts / math.sqrt(size), LARGEST_EFFECT) for fit in (*fits, *rescaled)]
    return Curves(
        rows=rows,
        lost_rows=lost,
        units_per_row=units_per_row,
        prior_freedom=prior_freedom,
        columns=columns,
        top=top,
        fdr=fdr,
        test=test,
        has_signal=pilot.pvalue <= LEVEL,
        half_agreement=pilot.half_agreement,
        half_size=size / 2,
        weights=weights,
        effects=tuple(effects[: len(fits)]),
        effects_for_discoveries=tuple(effects[len(fits) :]),
    )


def forecast(
    X: Any,
    y: Any,
    *,
    top: int = 50,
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
        Two classes, numbers, or a structured array of the event and the time.
    top : int
        The length of each study's list of columns.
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
        either. It also has `has_signal`, `pvalue`, `measured`, `copied_rows`, `model` and `plot`.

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
    top = checks.integer("top", top, 1, MAX_SIZES)
    if y is None:
        raise ValueError("a forecast needs a target y, of classes, numbers or censored times")
    table = prepared(X, y, groups, covariates, counts)
    features = table.features
    columns = features.shape[1]
    if columns > MAX_SIZES:
        raise ValueError(f"a forecast takes at most {MAX_SIZES:.0e} columns, got {columns}")
    if features.shape[0] < _MIN_ROWS:
        raise ValueError(
            f"a pilot needs at least {_MIN_ROWS} rows, got {features.shape[0]}; collect more, or plan from "
            "assumed effects with required_samples"
        )
    design = table.design(checks.choice("task", task, _TASKS))
    rows = design.target.size
    varying = features.varying
    if top >= varying.sum():
        raise ValueError(f"top must be less than the {varying.sum()} columns that vary, got top={top}")
    scorer = MarginalScore(features.part(varying), design, checks.choice("score", score, MARGINAL_SCORES))
    with progress_bar(progress, _SPLITS + _PERMUTATIONS, "resample") as advance:
        scoring = Scoring(scorer, design, key, threads, advance)
        pilot = _measure(scoring, columns, top, fdr)
    measured = (rows // 2, pilot.half_agreement, pilot.half_discoveries), (rows, math.nan, pilot.discoveries)
    return Forecast(
        pvalue=pilot.pvalue,
        measured=Table(("n", "agreement", "discoveries"), measured),
        copied_rows=table.copies,
        _obstacle=why_untestable(scoring),
        _curves=_fitted_curves(pilot, design, scorer, columns, top, fdr),
    )
