"""Find the rows that are copies of earlier ones. It needs neither pandas nor scikit-learn."""

from typing import Any

import numpy as np
from scipy import sparse

from .._core.types import Bools, Floats, Ints
from .matrices import as_array

_BY_CHANCE = 1e-3  # a row is a copy if fewer such pairs are expected in the whole table
_MOST_COPIES_OF_ROW = 10  # on average; a table with more is made of a few patterns, and not of copies
_MOST_COLUMNS = 2000  # on which the chance is judged; leaving the others out only overstates it
_MOST_CELLS = 10**7
_ROWS_FOR_RANK = 200
_MOST_NAMED = 5
_GAP = np.pi * 1e100  # stands for NaN, which equals nothing
_MIXER = np.uint64(0xBF58476D1CE4E5B9)  # of SplitMix64
_SHIFT = np.uint64(31)


def _hashes(values: Floats, columns: Ints) -> Any:
    """Return 64 bits for each value in its column; those of 0 are 0."""
    words = (np.where(np.isnan(values), _GAP, values) + 0.0).view(np.uint64)
    words ^= words >> _SHIFT
    words *= (2 * columns.astype(np.uint64) + np.uint64(1)) * _MIXER
    words ^= words >> _SHIFT
    return words


def _first_equal(X: Any) -> Ints:
    """Return for each row the first that is equal to it."""
    sums = np.zeros(X.shape[0], np.uint64)
    if sparse.issparse(X):
        entries = X.tocoo()
        np.add.at(sums, entries.row, _hashes(entries.data, entries.col))
    else:
        for first in range(0, X.shape[1], _MOST_COLUMNS):
            part = X[:, first : first + _MOST_COLUMNS]
            sums += _hashes(part, first + np.arange(part.shape[1])).sum(axis=1)
            if np.unique(sums).size == sums.size:
                break
    _, firsts, numbers = np.unique(sums, return_index=True, return_inverse=True)
    return np.asarray(firsts[numbers])


def _log_chances(distinct: Any) -> Floats:
    """Return for each of these rows the log of the chance that another has all its values.

    The columns count as independent, but as no more of them than their rank.
    """
    rows, columns = distinct.shape
    count = min(columns, _MOST_COLUMNS, max(_MOST_CELLS // rows, 1))
    part = as_array(distinct[:, np.linspace(0, columns - 1, count).astype(int)])
    logs = np.zeros(rows)
    codes = []
    for column in part.T:
        _, numbers, sizes = np.unique(column, return_inverse=True, return_counts=True)
        codes.append(numbers[:_ROWS_FOR_RANK])
        # A value that no other row has is as likely to recur as the column's values are on the whole.
        of_any = max(sizes @ (sizes - 1.0), 1) / (rows * (rows - 1.0))
        logs += np.log(np.where(sizes > 1, sizes / rows, min(of_any, 1 / rows)))[numbers]
    rank = np.linalg.matrix_rank(np.array(codes, float))
    return np.asarray(logs if rank >= _ROWS_FOR_RANK else logs * rank / count)


def originals(X: Any, labels: Floats | None = None) -> Ints:
    """Return for each row the earlier one that it copies, or else itself. X is dense or CSC.

    A copy has the same values and the same `labels`, and that cannot be chance.
    """
    everyone = np.arange(X.shape[0])
    first = _first_equal(X)
    distinct = np.flatnonzero(first == everyone)
    if distinct.size == everyone.size or distinct.size < max(everyone.size / _MOST_COPIES_OF_ROW, 3):
        return everyone
    pairs = everyone.size * (everyone.size - 1) / 2
    is_rare: Bools = _log_chances(X[distinct]) < np.log(_BY_CHANCE / pairs)
    first = np.where(is_rare[distinct.searchsorted(first)], first, everyone)
    return first if labels is None else _first_equal(np.column_stack([first, labels]))


def distinct_rows(tables: list[Floats], least: int) -> tuple[Ints, Ints, Ints]:
    """Return the rows to keep, each row's place among those, and the copies. At least so many must stay."""
    first = originals(np.hstack(tables) if len(tables) > 1 else tables[0])
    kept, places = np.unique(first, return_inverse=True)
    copies = np.flatnonzero(first != np.arange(first.size))
    if kept.size < least:
        raise ValueError(f"X must have at least {least} rows, got {kept.size}{copies_in_words(copies)}")
    return kept, places, copies


def rows_in_words(why: str, rows: Ints) -> str:
    """Return the end of a reason that names these left-out rows, if there are any."""
    if not rows.size:
        return ""
    named = ", ".join(map(str, rows[:_MOST_NAMED]))
    more = f" and {rows.size - _MOST_NAMED} more" * (rows.size > _MOST_NAMED)
    return f"; {why} (left out, counting from 0: {named}{more})"


def copies_in_words(copies: Ints) -> str:
    return rows_in_words("copied rows count once", copies)
