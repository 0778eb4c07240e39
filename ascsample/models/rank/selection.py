"""Choose the rank of a truncated SVD by capacity, and denoise with it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks
from ..._kernels.random import child_generator, root_key
from ..._output.progress import progress_bar
from ..._results import Selection
from ..._types import Bools, Floats, Seed
from ..tables import GATE, checked_table, checked_tables, clear_peak, standard_error, warn_at_limit
from .codes import code_scores, column_half_codes
from .noise_edge import components_above_noise
from .svd import leading_right_vectors, residual
from .views import centred, checked_center, evening_scales, is_better_uncentred, truncate

MAX_RANK = 500
_GROWING_RANGES = 12, 25, 50, 100  # the work grows as the fourth power, so more is left to the user
_STILL_RISING = 0.8  # of the range: a peak beyond this may not be the last
_FOLDS = 5
_MIN_ROWS, _MIN_COLUMNS = 10, 2
_TEMPERATURES = np.geomspace(1e-4, 1e3, 71)  # in units of the entries' variance

Codes = tuple[Floats, Floats]


@dataclass(frozen=True, repr=False, eq=False)
class RankSelection(Selection):
    """A Selection with the `denoised` matrix at the best rank, rounded if the input is Boolean."""

    denoised: Floats


def is_boolean(matrix: Floats) -> bool:
    return bool(np.all((matrix == 0) | (matrix == 1)))


def _denoised(
    tables: list[Floats], rank: int, binary: bool | None, center: str | None, key: np.uint64
) -> Floats:
    smooth = truncate(
        tables[0] if len(tables) == 1 else tables[0] / 2 + tables[1] / 2,
        rank,
        center,
        child_generator(key, "denoise"),
    )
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
    return _denoised(
        [table],
        _checks.integer("rank", rank, 0, min(table.shape)),
        binary,
        checked_center(center),
        root_key(0),
    )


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
        self._pair = [part @ vectors / math.sqrt(2) for part in rows] if len(tables) > 1 else []
        self._halves = []
        for _ in range(0 if self._pair else splits):
            inside = vectors * (rng.permutation(len(vectors)) % 2)[:, None]
            self._halves.append((rows[0] @ inside, rows[0] @ (vectors - inside), inside.T @ inside))

    def _codes(self, rank: int) -> Iterator[Codes]:
        if self._pair:
            yield self._pair[0][:, :rank], self._pair[1][:, :rank]
        for first, second, overlap in self._halves:
            yield column_half_codes(first[:, :rank], second[:, :rank], overlap[:rank, :rank])

    def scores(self, rank: int) -> Floats:
        total = sum(code_scores(*codes, _TEMPERATURES) for codes in self._codes(rank))
        return np.asarray(total / (len(self._halves) or 1))


def _row_scores(folds: list[_Fold], rank: int) -> Floats:
    scores = np.hstack([fold.scores(rank) for fold in folds])
    return np.asarray(scores[scores.mean(axis=1).argmax()])


def _best_rank(scores: Floats, peak: int, units: list[Floats], rng: np.random.Generator) -> tuple[int, str]:
    if not peak:
        return 0, f"no rank's capacity is {GATE:g} standard errors above 0"
    losses = scores[peak] - scores
    tied = np.flatnonzero(losses.mean(axis=1) <= standard_error(losses))
    best = peak
    # Held-out halves of one matrix miss faint components, which the whole spectrum still shows.
    if tied.size > 1 and len(units) == 1:
        best = int(tied[tied <= components_above_noise(units[0], tied[0], tied[-1], rng)][-1])
    if best == peak:
        return best, "it has the greatest capacity"
    return (
        best,
        f"its capacity is within a standard error of rank {peak}'s, and the singular values favour it",
    )


class _Ranking(NamedTuple):
    best: int
    reason: str
    scores: Floats  # (ranks from 0, rows)


def _ranking(
    views: list[Floats], largest: int, splits: int, key: np.uint64, advance: Callable[[int], object]
) -> _Ranking:
    """The `views` are scaled in place."""
    rows = len(views[0])
    for view in views:
        view /= max(math.sqrt(np.vdot(view, view) / view.size), 1e-12)
    fold_of = child_generator(key, "folds").permutation(rows) % _FOLDS
    folds = []
    for number in range(_FOLDS):
        folds.append(_Fold(views, fold_of == number, largest, splits, child_generator(key, number)))
        advance(1)
    scores = np.array([np.zeros(rows), *(_row_scores(folds, rank) for rank in range(1, largest + 1))])
    return _Ranking(*_best_rank(scores, clear_peak(scores), views, child_generator(key, "edge")), scores)


def _least_ranking(
    units: list[Floats],
    center: str | None,
    ranges: list[int],
    rank_of: Callable[[list[Floats], int], _Ranking],
    key: np.uint64,
) -> _Ranking:
    """A wrong offset or an outsize column only adds components, so the least rank of a few views is taken."""
    views = [centred(unit, center) for unit in units]
    for largest in ranges:
        found = rank_of(views, largest)
        if found.best < _STILL_RISING * largest:
            break
    rng = child_generator(key, "views")

    def lesser(other: _Ranking, how: str) -> _Ranking:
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
    much those agree. Only the leading `max_rank` vectors are computed; BLAS supplies the threads.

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
    limits = _GROWING_RANGES if max_rank is None else (_checks.integer("max_rank", max_rank, 1, MAX_RANK),)
    splits = _checks.integer("splits", splits, 1, 100)
    center = checked_center(center)
    key = root_key(rng)
    rows, columns = tables[0].shape
    room = min(columns if len(tables) > 1 else columns // 2, rows // 2)
    ranges = sorted({min(limit, room) for limit in limits})
    size = max(np.abs(table).max() for table in tables) or 1.0
    with progress_bar(progress, None, "fold") as advance:
        if any(np.ptp(table, axis=0 if center else None).any() for table in tables):
            rank_of = partial(_ranking, splits=splits, key=key, advance=advance)
            found = _least_ranking([table / size for table in tables], center, ranges, rank_of, key)
        else:
            found = _Ranking(0, "nothing varies", np.zeros((ranges[0] + 1, rows)))
    warn_at_limit(found.best, ranges[-1], "max_rank" if ranges[-1] == limits[-1] else "matrix")
    return RankSelection(
        best=found.best,
        candidates=np.arange(len(found.scores)),
        capacity=found.scores.mean(axis=1).clip(0),
        stderr=standard_error(found.scores),
        parameter="rank",
        reason=found.reason,
        denoised=_denoised(tables, found.best, None, center, key),
    )
