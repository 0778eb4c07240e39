"""Thin the counts of the deeper rows, where the depth goes with the target.

Dividing by its depth gives a shallow row the right mean, but it still has more zeros and more noise, and a
large study takes those for signal. Keeping each count of a deep row by chance makes it a shallow one in every
respect. Only the part of the depth that the target explains is taken away, so most tables lose nothing.
"""

import zlib
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from .._core.types import Bools, Floats
from .design import checked_survival, checked_vector, is_survival

_LEVEL = 0.05  # of the test that depth and target go together; a weaker link is what shuffles show too
_LEAST_SHARE = 0.05  # that a row keeps, so that a class of blanks does not empty the others
_MOST_LEVELS = 30  # of a numeric target that is taken as classes
_ROWS_PER_LEVEL = 3
_MOST_CLASSES = 1000  # each takes a column
LARGEST_COUNT = 1e15  # a little further, and every float is a whole number


def _regressors(y: Any, rows: int) -> Floats:
    if is_survival(y):
        seen, times = checked_survival(y, rows)
        return np.column_stack([seen, pd.Series(times).rank()])
    target = pd.Series(checked_vector("y", y, rows)).infer_objects()
    codes, levels = pd.factorize(target)
    if target.dtype.kind in "iuf" and levels.size > min(_MOST_LEVELS, rows / _ROWS_PER_LEVEL):
        values = np.nan_to_num(target.to_numpy(float))
        return np.asarray(values[:, None] / (np.abs(values).max() or 1.0))
    return np.asarray(codes[:, None] == np.arange(1, min(levels.size, _MOST_CLASSES)), float)


def explained_by_target(values: Floats, y: Any, rows: Bools) -> tuple[Floats, int]:
    """Fit the target to centred values of the marked rows; also return its degrees of freedom."""
    regressors = _regressors(y, rows.size)[rows]
    regressors = regressors - regressors.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(regressors, values, rcond=None)
    return regressors @ slopes, int(rank)


def shares_to_keep(depths: Floats, y: Any) -> Floats:
    """Return for each row the share of its counts at which the log depths no longer follow the target."""
    shares = np.ones(depths.size)
    has_counts = depths > 0
    logs = np.log(depths[has_counts])
    logs -= logs.mean()
    fitted, rank = explained_by_target(logs, y, has_counts)
    free = logs.size - 1 - rank
    if not rank or free < 1 or np.ptp(logs) < 1e-9:
        return shares
    explained = min(fitted @ fitted / (logs @ logs), 1.0)
    if special.betainc(free / 2, rank / 2, 1 - explained) < _LEVEL:  # the F test
        shares[has_counts] = np.maximum(np.exp(fitted.min() - fitted), _LEAST_SHARE)
    return shares


def _thin(row: Floats, share: float) -> None:
    """The row's own counts are the seed, so neither its place nor a `random_state` changes the result."""
    is_filled = row > 0
    counts = row[is_filled]
    whole = np.floor(np.minimum(counts, LARGEST_COUNT))
    rng = np.random.default_rng(zlib.crc32(counts.tobytes()))
    row[is_filled] = rng.binomial(whole.astype(np.int64), share) + share * (counts - whole)


def thinned(counts: Any, shares: Floats) -> Any:
    """Return a dense or CSC table in which each count of a row was kept with the chance of its share."""
    if not sparse.issparse(counts):
        counts = np.array(counts, order="C")
        for row, share in zip(counts, shares, strict=True):
            _thin(row, share)
        return counts
    by_row = counts.tocsr().sorted_indices()
    for (start, stop), share in zip(pairwise(by_row.indptr), shares, strict=True):
        _thin(by_row.data[start:stop], share)
    by_row.eliminate_zeros()
    return by_row.tocsc()
