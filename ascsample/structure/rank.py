"""Choose the rank of a truncated SVD by capacity, and denoise with it.

A rank's score is how well two estimates of a held-out row's coordinates, its *codes*, agree along so many
singular vectors. Arrays of codes have a leading axis for the pairs of estimates, such as the halvings of the
columns. Among ranks that tie, the singular values that noise alone would not reach decide. A *view* is the
matrix centred and scaled in one way; a poor view adds false components, so a few are tried.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import linalg, special

from .._core import checks
from .._core.notices import progress_bar
from .._core.random import child_generator, child_key, root_key
from .._core.results import Selection
from .._core.stored import stored
from .._core.types import Bools, Floats, Ints, Seed
from ..tables.copies import copies_in_words, distinct_rows, rows_in_words
from ..tables.matrices import (
    CRITICAL_Z,
    checked_table,
    checked_tables,
    clear_peak,
    ratio,
    standard_error,
    warn_at_limit,
    with_doubt,
)

# Up to this many columns or rows, the Gram matrix is cheaper than iterating.
_GRAM_SIDE = 3000

_EDGE = 1e-9  # keeps the share of a vector in one half of the columns off 0 and 1

_TRACY_WIDOM_90 = 0.45
_BALANCING_ROUNDS = 5
_LEAST_VARIANCE = 0.02  # of the mean, so that a constant row or column is not blown up
_EXACT = 1e-10  # a smaller share of the variance leaves no noise to measure

_ROUNDING = 1e-20  # a smaller share of the sum of squares is nothing
_LEAST_FREEDOM = 25  # with fewer degrees of freedom, a fit can be better by chance
_UNEVEN = 2.0  # a ratio of variances
_LEAST_SCALE = 0.1  # of the median one, so that a nearly constant column is not blown up

_SIGN_FLIPS = 199  # so pure noise passes in one matrix of 200
_MOST_FLIPPED_ENTRIES = 500_000  # each flip costs a decomposition, and all of these some seconds
_HIGH_LEVERAGE = 0.5  # Huber's bound: such a row has more say in its own fit than all others together
_LEVERAGE_LEVEL = 0.01  # the share of normal matrices that lose a row by chance

_FOLDS = 5
_TEMPERATURES = np.geomspace(1e-4, 1e3, 71)  # in units of the entries' variance
# Each round has its own fold assignment. Small tables need many, and there they are cheap.
_FIRST_ROUNDS = 8  # which are doubled until their resamples all give one answer
_WORK = 100_000  # rounds · ranks · (rows + columns + overhead): about a second
_OVERHEAD_ROWS = 200
_RESAMPLES = 100

MAX_RANK = 500
_GROWING_RANGES = 12, 25, 50, 100  # the work grows as the fourth power, so more is left to the user
_STILL_RISING = 0.8  # of the range: a peak beyond this may not be the last
_MIN_ROWS, _MIN_COLUMNS = 10, 2


def _leading_eigenvectors(gram: Floats, count: int) -> Floats:
    size = len(gram)
    return np.asarray(linalg.eigh(gram, subset_by_index=(size - count, size - 1))[1][:, ::-1])


def leading_right_vectors(matrix: Floats, count: int, rng: Generator) -> Floats:
    """Return the first `count` right singular vectors as columns; count ≤ min(shape)."""
    rows, columns = matrix.shape
    if min(rows, columns) > max(_GRAM_SIDE, 20 * count) and matrix.any():
        from scipy.sparse.linalg import svds

        _, values, vectors = svds(matrix, count, tol=1e-4, v0=rng.standard_normal(min(rows, columns)))
        return np.asarray(vectors[np.argsort(-values)].T)
    if columns <= rows:
        return _leading_eigenvectors(matrix.T @ matrix, count)
    return np.asarray(np.linalg.qr(matrix.T @ _leading_eigenvectors(matrix @ matrix.T, count))[0])


def _projected(rows: Floats, fitted: Floats, rank: int, rng: Generator) -> Floats:
    """Project the rows on so many leading singular vectors of `fitted`."""
    if not rank:
        return np.zeros_like(rows)
    vectors = leading_right_vectors(fitted, rank, rng)
    return np.asarray(rows @ vectors @ vectors.T)


def residual(matrix: Floats, rank: int, rng: Generator) -> Floats:
    """Return what the best approximation of that rank leaves."""
    left = _projected(matrix, matrix, rank, rng)
    return np.subtract(matrix, left, out=left)


def column_half_codes(first_part: Floats, second_part: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """Turn the projections of two column halves into two estimates of one code, with white noise.

    `overlap` is V_AᵀV_A, the share of each vector that lies in the first half.
    """
    shares, rotation = np.linalg.eigh(overlap)
    shares = shares.clip(_EDGE, 1 - _EDGE)[:, None]
    balance = np.sqrt((1 - shares) / shares)
    return first_part @ rotation * balance, second_part @ rotation / balance


def _surprise(codes: Floats, others: Floats, temperatures: Floats) -> Floats:
    """Sum log det(I + C/t) + aᵀ(C + tI)⁻¹a over the pairs; C holds the second moments of the `others`."""
    variances, axes = np.linalg.eigh(others.transpose(0, 2, 1) @ others / others.shape[1])
    spread = variances.clip(0).ravel() + temperatures[:, None]
    squares = ((codes @ axes) ** 2).transpose(0, 2, 1).reshape(variances.size, -1)
    return np.asarray(
        np.log(spread / temperatures[:, None]).sum(axis=1, keepdims=True) + (1 / spread) @ squares
    )


def code_scores(first: Floats, second: Floats, temperatures: Floats) -> Floats:
    """Return each row's mean log overlap, less that with a random other row; shape (temperatures, rows)."""
    distance = ((first - second) ** 2).sum(axis=(0, 2)) / (2 * temperatures[:, None])
    surprise = _surprise(first, second, temperatures) + _surprise(second, first, temperatures)
    return np.asarray((0.25 * surprise - distance) / len(first))


def _noise_precisions(matrix: Floats, rank: int, rng: Generator) -> tuple[Floats, Floats] | None:
    """Return factors for rows and columns that even out the residual's variance; None if it has none."""
    right = leading_right_vectors(matrix, rank, rng)
    codes = matrix @ right
    squares = codes @ right.T
    squares -= matrix
    squares **= 2
    if squares.mean() < _EXACT * matrix.var():
        return None
    # A fit leaves less residual where it leans most.
    squares /= (1 - (np.linalg.qr(codes)[0] ** 2).sum(axis=1, keepdims=True)).clip(_LEAST_VARIANCE)
    squares /= (1 - (right**2).sum(axis=1)).clip(_LEAST_VARIANCE)

    def inverse(variances: Floats) -> Floats:
        return np.asarray(1 / (variances / variances.mean()).clip(_LEAST_VARIANCE))

    rows = np.ones(len(matrix))
    for _ in range(_BALANCING_ROUNDS):
        columns = inverse(rows @ squares)
        rows = inverse(squares @ columns)
    return rows, columns


def components_above_noise(matrix: Floats, least: int, most: int, rng: Generator) -> int:
    """Return `least`, and one more for each further singular value past the edge of the noise, to `most`."""
    precisions = _noise_precisions(matrix, least, rng)
    if precisions is None:
        return least
    even = matrix * np.sqrt(precisions[0])[:, None]
    even *= np.sqrt(precisions[1])
    energies = ((even @ leading_right_vectors(even, most, rng)) ** 2).sum(axis=0)
    total = np.vdot(even, even)
    for rank in range(least, most):
        free = np.array(matrix.shape) - rank
        variance, roots = (total - energies[:rank].sum()) / free.prod(), np.sqrt(free - 0.5)
        edge = roots.sum() ** 2 + _TRACY_WIDOM_90 * roots.sum() * (1 / roots).sum() ** (1 / 3)
        if energies[rank] <= max(variance * edge, _EXACT * total):
            return rank
    return most


def _standardised(matrix: Floats) -> Floats:
    deviations = centred(matrix, "columns")
    lengths = np.linalg.norm(deviations, axis=0)
    return ratio(deviations, lengths, _EXACT * np.linalg.norm(matrix, axis=0))


def has_component(matrix: Floats, rng: Generator) -> bool:
    """Whether the columns' correlations have a greater first eigenvalue than under any of many random signs.

    This is the sign-flip parallel analysis of Hong, Sheng and Dobriban, which allows each entry a noise of
    its own size. Pure noise is outdone within a few tries.
    """

    def first_value(table: Floats) -> float:
        return float(np.linalg.norm(table @ leading_right_vectors(table, 1, rng)))

    even = _standardised(matrix)
    own = first_value(even) - _EXACT  # so that ties count against it
    flipped = (_standardised(even * rng.choice([-1, 1], even.shape)) for _ in range(_SIGN_FLIPS))
    return all(first_value(table) < own for table in flipped)


def checked_center(center: str | None) -> str | None:
    return None if center is None else checks.choice("center", center, ["columns"])


def centred(matrix: Floats, center: str | None) -> Floats:
    return np.asarray(matrix - matrix.mean(axis=0 if center else None))


def is_better_uncentred(matrix: Floats, left: Floats, rank: int, rng: Generator) -> bool:
    """Whether the plain matrix fits this rank clearly better than the centred one, whose residual is `left`.

    The grand mean of a product of two thin matrices is no part of it, and taking it off adds a component.
    """
    rows, columns = matrix.shape
    freedom = (rows - rank) * (columns - rank)
    with_mean_off = float(np.vdot(left, left))
    # The least component that noise cannot hide has √(rows·columns) times the noise's variance.
    visible = with_mean_off * math.sqrt(rows * columns) / max(freedom, 1) / 2
    margin = min(visible, with_mean_off / 2) + _ROUNDING * float(np.vdot(matrix, matrix))
    if not rank or freedom < _LEAST_FREEDOM or matrix.size * matrix.mean() ** 2 < margin / 4:
        return False
    plain = residual(matrix, rank, rng)
    return bool(np.vdot(plain, plain) < with_mean_off - margin)


def evening_scales(matrix: Floats, left: Floats) -> Floats | None:
    """Return the columns' deviations, if they are uneven both in the matrix and in what a fit has `left`."""
    variances, noises = matrix.var(axis=0), left.var(axis=0)
    is_varying = variances > _ROUNDING * variances.max()
    if noises.sum() <= _ROUNDING * variances.sum() or not is_varying.any():
        return None
    typical = np.median(variances[is_varying])
    if variances.max() < _UNEVEN * typical or noises.max() < _UNEVEN * noises[is_varying].min():
        return None
    return np.asarray(np.sqrt(np.maximum(variances, _LEAST_SCALE**2 * typical)))


def _has_own_vector(matrix: Floats, rank: int, rng: Generator) -> Bools:
    """Mark the rows whose leverage on so many singular vectors is high, and more than chance gives."""
    squares = (matrix @ leading_right_vectors(matrix, rank, rng)) ** 2
    energies = squares.sum(axis=0)
    leverages = ratio(squares, energies, _EXACT * energies.sum()).sum(axis=1)
    rows = len(matrix)
    by_chance = special.betaincinv(rank / 2, (rows - rank) / 2, 1 - _LEVERAGE_LEVEL / rows)
    return np.asarray(leverages > max(_HIGH_LEVERAGE, by_chance))


def ordinary_rows(matrix: Floats, rank: int, center: str | None, rng: Generator) -> Ints:
    """Return the rows that are left when those with a singular vector of their own are taken out in turn.

    A very noisy row has one, which would push the shared components down the list. Most rows must remain.
    """
    rows = np.arange(len(matrix))
    while True:
        others = rows[~_has_own_vector(centred(matrix[rows], center), min(rank, rows.size // 2), rng)]
        if others.size == rows.size or others.size < max(len(matrix) / 2, _MIN_ROWS):
            return rows
        rows = others


def truncate(
    matrix: Floats, rank: int, center: str | None, rng: Generator, rows: Ints | None = None
) -> Floats:
    """Return the means plus the best approximation of that rank to the rest, both fitted to these rows."""
    size = np.abs(matrix).max() or 1.0
    unit = matrix / size
    fitted = slice(None) if rows is None or rows.size == len(matrix) else rows  # a slice makes no copy
    means = unit[fitted].mean(axis=0 if center else None)
    rest = unit - means
    smooth = means + _projected(rest, rest[fitted], rank, rng)
    if center is None and is_better_uncentred(unit[fitted], unit[fitted] - smooth[fitted], rank, rng):
        smooth = _projected(unit, unit[fitted], rank, rng)
    return np.asarray(size * smooth)


class _Fold:
    """Singular vectors from the other rows, and this fold's rows projected on them in two ways."""

    def __init__(
        self, tables: list[Floats], held_out: Bools, largest: int, splits: int, rng: np.random.Generator
    ) -> None:
        training = (
            np.mean([table[~held_out] for table in tables], axis=0)
            if len(tables) > 1
            else tables[0][~held_out]
        )
        vectors = leading_right_vectors(training, largest, rng)
        rows = [table[held_out] for table in tables]
        self._overlaps = None
        if len(tables) > 1:
            self._parts = [(part @ vectors / math.sqrt(2))[None] for part in rows]
            return
        halves = (vectors * (rng.permutation(len(vectors)) % 2)[:, None] for _ in range(splits))
        inside, overlaps = zip(*((rows[0] @ half, half.T @ half) for half in halves), strict=True)
        self._parts = [np.array(inside), rows[0] @ vectors - inside]
        self._overlaps = np.array(overlaps)

    def scores(self, rank: int) -> Floats:
        first, second = (part[..., :rank] for part in self._parts)
        if self._overlaps is not None:
            first, second = column_half_codes(first, second, self._overlaps[:, :rank, :rank])
        return code_scores(first, second, _TEMPERATURES)


def _round(
    views: list[Floats], largest: int, splits: int, key: np.uint64, advance: Callable[[int], object]
) -> Floats:
    """Return each row's score at each rank's best temperature, shape (ranks from 0, rows)."""
    fold_of = child_generator(key, "folds").permutation(len(views[0])) % _FOLDS
    folds = []
    for number in range(_FOLDS):
        folds.append(_Fold(views, fold_of == number, largest, splits, child_generator(key, number)))
        advance(1)
    scores = np.zeros((largest + 1, fold_of.size))
    in_folds_order = np.argsort(fold_of, kind="stable")
    for rank in range(1, largest + 1):
        tempered = np.hstack([fold.scores(rank) for fold in folds])
        scores[rank, in_folds_order] = tempered[tempered.mean(axis=1).argmax()]
    return scores


def _best_rank(rounds: Floats, above_noise: Callable[[int, int], int] | None) -> tuple[int, str]:
    scores = rounds.mean(axis=0)
    # Averaging rounds steadies the rows' scores, but not the luck of the matrix, which all rows share.
    # So the test against 0 keeps the error of a single round.
    if not (peak := clear_peak(scores.mean(axis=1), standard_error(rounds).mean(axis=0))):
        return 0, f"no rank's capacity is {CRITICAL_Z:g} standard errors above 0"
    losses = scores[peak] - scores
    tied = np.flatnonzero(losses.mean(axis=1) <= standard_error(losses))
    best = peak
    # Held-out halves of one matrix miss faint components, which the whole spectrum still shows.
    if tied.size > 1 and above_noise:
        best = int(tied[tied <= above_noise(tied[0], tied[-1])][-1])
    if best == peak:
        return best, "it has the greatest capacity"
    return (
        best,
        f"its capacity is within a standard error of rank {peak}'s, and the singular values favour it",
    )


class RankScores(NamedTuple):
    best: int
    reason: str
    scores: Floats  # (ranks from 0, rows)
    votes: Counter[int]  # the answers when the rounds are resampled


def ranking(
    views: list[Floats], largest: int, splits: int, key: np.uint64, advance: Callable[[int], object]
) -> RankScores:
    """Score every rank on held-out rows, and choose among them. The `views` are scaled in place."""
    for view in views:
        view /= max(math.sqrt(np.vdot(view, view) / view.size), 1e-12)

    @cache
    def above_noise(least: int, most: int) -> int:
        return components_above_noise(views[0], least, most, child_generator(key, "edge"))

    def choice(rounds: Floats) -> tuple[int, str]:
        return _best_rank(rounds, above_noise if len(views) == 1 else None)

    def resampled(rounds: Floats) -> Counter[int]:
        picks = child_generator(key, "resamples").integers(len(rounds), size=(_RESAMPLES, len(rounds)))
        return Counter(choice(rounds[pick])[0] for pick in picks)

    affordable = _WORK // (largest * (sum(views[0].shape) + _OVERHEAD_ROWS))
    rounds, votes = [_round(views, largest, splits, key, advance)], Counter[int]()
    while len(rounds) < affordable and len(votes) != 1:
        for number in range(len(rounds), min(max(2 * len(rounds), _FIRST_ROUNDS), affordable)):
            rounds.append(_round(views, largest, splits, child_key(key, "round", number), advance))
        votes = resampled(np.array(rounds))
    return RankScores(*choice(np.array(rounds)), np.mean(rounds, axis=0), votes)


@stored
@dataclass(frozen=True, repr=False, eq=False)
class RankSelection(Selection):
    """A Selection with the `denoised` matrix at the best rank, rounded if the input is Boolean."""

    denoised: Floats


def is_boolean(matrix: Floats) -> bool:
    return bool(np.all((matrix == 0) | (matrix == 1)))


def _rounded(smooth: Floats, tables: list[Floats], binary: bool | None = None) -> Floats:
    rounds = all(map(is_boolean, tables)) if binary is None else binary
    return (smooth > 0.5).astype(float) if rounds else smooth


def denoise(X: ArrayLike, rank: int, *, binary: bool | None = None, center: str | None = None) -> Floats:
    """Return X with its grand mean kept and the rest cut to `rank` singular vectors.

    Where X fits that rank clearly better as it is, nothing is taken off. `center="columns"` keeps the
    columns' means instead, as PCA does.
    `binary` rounds the result to 0 and 1; by default that is done if X holds nothing else.

    >>> denoise([[1, 1, 0], [1, 1, 0], [0, 0, 1]], 1)
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """
    table = checked_table("X", X, 1)
    rank = checks.integer("rank", rank, 0, min(table.shape))
    smooth = truncate(table, rank, checked_center(center), child_generator(root_key(0), "denoise"))
    return _rounded(smooth, [table], binary)


def _least_ranking(
    units: list[Floats],
    center: str | None,
    ranges: list[int],
    rank_of: Callable[[list[Floats], int], RankScores],
    key: np.uint64,
) -> RankScores:
    """A wrong offset or an outsize column only adds components, so the least rank of a few views is taken."""
    views = [centred(unit, center) for unit in units]
    for largest in ranges:
        found = rank_of(views, largest)
        if found.best < _STILL_RISING * largest:
            break
    rng = child_generator(key, "views")

    def lesser(other: RankScores, how: str) -> RankScores:
        return other._replace(reason=f"{other.reason}, {how}") if other.best < found.best else found

    if center is None and found.best > 1:
        left = residual(centred(units[0], None), found.best - 1, rng)
        if is_better_uncentred(units[0], left, found.best - 1, rng):
            views = [unit.copy() for unit in units]
            found = lesser(rank_of(views, largest), "with the grand mean left in")
    if len(units) == 1 and found.best:
        scales = evening_scales(views[0], residual(views[0], found.best, rng))
        if scales is not None:
            found = lesser(rank_of([views[0] / scales], largest), "with the columns on one scale")
    return found


def _by_singular_values(found: RankScores, view: Floats, rng: Generator) -> RankScores:
    """Return the rank of a matrix that has a component, but too few rows for its capacity to be clear."""
    peak = 1 + int(found.scores[1:].mean(axis=1).argmax())
    return found._replace(
        best=components_above_noise(view, 1, peak, rng),
        reason=f"{found.reason}, but the singular values show this one",
        votes=Counter(),
    )


def _largest_rank(rows: int, columns: int, tables: int) -> int:
    """Each estimate of a code needs as many columns as the rank, and one matrix must give two."""
    return min(columns * tables // 2, rows // 2)


def select_rank(
    X: ArrayLike,
    X2: ArrayLike | None = None,
    *,
    max_rank: int | None = None,
    center: str | None = None,
    splits: int = 8,
    rng: Seed = None,
    progress: bool = False,
) -> RankSelection:
    """Choose the rank of a truncated SVD by capacity. Pure noise gives 0.

    Singular vectors are fitted on four fifths of the rows. Each held-out row then gives two estimates
    of its coordinates, from two halves of its columns or from the two matrices, and capacity is how
    much those agree. A small table is split many times over, and `reason` names any other rank that
    another seed might give. It also names any row that is left out for having a singular vector of its
    own, as a very noisy one does. Only the leading `max_rank` vectors are computed; BLAS supplies the
    threads.

    Parameters
    ----------
    X : array_like, shape (rows, columns)
    X2 : array_like, optional
        A second measurement of the same matrix.
    max_rank : int, optional
        The largest candidate; a warning says if it wins. By default the range grows from 12 to 100 while
        capacity still rises. From one matrix it is at most half the columns.
    center : None or "columns"
        By default a constant offset does not count, so a constant matrix has rank 0. With "columns" the
        columns' means do not count, which gives the number of principal components.
    splits : int
        Halvings of the columns.

    Returns
    -------
    RankSelection
        `.best`, `.candidates`, `.capacity`, `.stderr`, `.reason`, `.denoised` and `.plot()`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 80)) + rng.normal(size=(200, 80))
    >>> select_rank(X, rng=0).best
    3
    """
    tables = checked_tables(X, X2, _MIN_ROWS, _MIN_COLUMNS)
    kept, places, copies = distinct_rows(tables, _MIN_ROWS)
    tables = [table[kept] for table in tables] if copies.size else tables
    limits = _GROWING_RANGES if max_rank is None else (checks.integer("max_rank", max_rank, 1, MAX_RANK),)
    splits = checks.integer("splits", splits, 1, 100)
    center = checked_center(center)
    key = root_key(rng)
    size = max(np.abs(table).max() for table in tables) or 1.0
    mean = tables[0] if len(tables) == 1 else tables[0] / 2 + tables[1] / 2
    columns = mean.shape[1]
    first_range = min(_GROWING_RANGES[0], _largest_rank(len(mean), columns, len(tables)))
    rows = ordinary_rows(mean / size, first_range, center, child_generator(key, "leverage"))
    ranges = sorted({min(limit, _largest_rank(rows.size, columns, len(tables))) for limit in limits})
    units = [table[rows] / size for table in tables]
    with progress_bar(progress, None, "fold") as advance:
        if any(np.ptp(unit, axis=0 if center else None).any() for unit in units):
            rank_of = partial(ranking, splits=splits, key=key, advance=advance)
            found = _least_ranking(units, center, ranges, rank_of, key)
        else:
            found = RankScores(0, "nothing varies", np.zeros((ranges[0] + 1, rows.size)), Counter())
    can_flip = len(tables) == 1 and mean.size <= _MOST_FLIPPED_ENTRIES
    if not found.best and can_flip and has_component(mean / size, child_generator(key, "signs")):
        found = _by_singular_values(found, centred(units[0], center), child_generator(key, "edge"))
    smooth = truncate(mean, found.best, center, child_generator(key, "denoise"), rows)
    left_out = rows_in_words("rows with a singular vector of their own do not count", np.delete(kept, rows))
    warn_at_limit(found.best, ranges[-1], "max_rank" if ranges[-1] == limits[-1] else "matrix")
    return RankSelection(
        best=found.best,
        candidates=np.arange(len(found.scores)),
        capacity=found.scores.mean(axis=1).clip(0),
        stderr=standard_error(found.scores),
        parameter="rank",
        reason=with_doubt(found.reason, found.best, found.votes) + left_out + copies_in_words(copies),
        denoised=_rounded(smooth, tables)[places],
    )
