"""A user's table as numbers: which columns are measurements, which are categories, and which are neither."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .._core.notices import warn_user
from .._core.types import Bools, Floats, Ints
from .names import as_pandas

MAX_ENTRIES = 5 * 10**8
_MOST_TEXT_LEVELS = 100  # more are names or dates, unless the user says otherwise
_MOST_NUMBERS_AMONG_LEVELS = 12  # as in 0, 1, 2, "3+"; more are measurements or serial numbers
_MOST_NAMED = 5
_TIMES = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")  # pandas' names


def why_no_category(words: Mapping[Any, int], numbers: Mapping[Any, int]) -> str | None:
    """Say why a column in which these values occur so often is no category, if it is none."""
    example = repr(str(next(iter(words)))[:20])
    if len(numbers) > _MOST_NUMBERS_AMONG_LEVELS:
        return f"numbers mixed with text, such as {example}"
    levels, cells = len(words) + len(numbers), sum(words.values()) + sum(numbers.values())
    if levels > min(_MOST_TEXT_LEVELS, cells / 2):
        return f"text, such as {example}, with {levels} different values"
    return None


def varying_columns(X: Any) -> Bools:
    """Mark the columns that have two different values, NaN aside."""
    if not sparse.issparse(X):
        return np.asarray(np.fmin.reduce(X, axis=0) < np.fmax.reduce(X, axis=0))
    stored = np.diff(X.indptr)
    low = np.where(stored < X.shape[0], 0.0, np.nan)
    high, columns = low.copy(), np.repeat(np.arange(X.shape[1]), stored)
    np.fmin.at(low, columns, X.data)
    np.fmax.at(high, columns, X.data)
    return np.asarray(low < high)


@dataclass(frozen=True)
class Features:
    """A checked table, as numbers."""

    values: Any  # dense or CSC. A category is in the numbers of its levels, and a skipped column is 0.
    is_encoded: Bools  # in `given` it is no column of numbers
    is_category: Bools  # encoded, with more than two levels
    given: Any = None  # the DataFrame, if there is one

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape  # type: ignore[no-any-return]

    @cached_property
    def varying(self) -> Bools:
        return varying_columns(self.values)

    @property
    def codes(self) -> Ints:
        return np.asarray(self.values[:, self.is_category], np.int64)

    def levels(self) -> dict[int, Any]:
        """Return, for each encoded column, a Series that gives the number of each of its values."""
        levels = {}
        for place in np.flatnonzero(self.is_encoded).tolist():
            numbers = pd.Series(self.values[:, place], _plain(self.given.iloc[:, place]))
            levels[place] = numbers[~numbers.index.duplicated() & self.varying[place]]
        return levels

    def part(self, columns: Bools | Ints) -> "Features":
        if columns.dtype == bool and columns.all():  # a large table is not copied
            return replace(self, given=None)
        return Features(self.values[:, columns], self.is_encoded[columns], self.is_category[columns])


def _plain(column: Any) -> Any:
    """Return a column's values as an index of objects, with every kind of gap as NaN."""
    return pd.Index(column.astype(object).where(column.notna(), np.nan), dtype=object)


def with_columns(X: Any, columns: Bools, values: Floats) -> Any:
    """Return an array or a DataFrame with these values in the marked columns."""
    if not hasattr(X, "iloc"):
        X = X.copy()
        X[:, columns] = values
        return X
    parts = [X.iloc[:, ~columns], pd.DataFrame(values, index=X.index)]
    places = np.argsort(np.argsort(columns, kind="stable"))
    return pd.concat(parts, axis=1).iloc[:, places].set_axis(X.columns, axis=1)


def level_numbers(column: Any) -> Floats:
    """Number a category's levels. A missing value is one more, but stays missing beside just two."""
    codes = pd.Categorical(column).remove_unused_categories().codes
    if codes.max() == 1:
        return np.where(codes < 0, np.nan, codes)
    return np.asarray(pd.factorize(codes)[0], float)  # as they appear, so that their names change nothing


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _encoded(column: Any, has_target: bool) -> Floats | str | None:
    """Return a category's numbers, or why the column is skipped; None for a column of numbers."""
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in _TIMES:
        return "dates or durations"
    if column.dtype.kind == "b":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    if column.dtype.name != "category":
        if any(isinstance(cell, list | np.ndarray) for cell in column):
            return "lists"
        if not any(isinstance(cell, Hashable) and not _is_number(cell) for cell in column.dropna()):
            return None
        counts = column.value_counts(sort=False).to_dict()
        numbers = {cell: count for cell, count in counts.items() if _is_number(cell)}
        words = {cell: count for cell, count in counts.items() if cell not in numbers}
        if reason := why_no_category(words, numbers):
            return reason
    return level_numbers(column) if has_target else "a category, which has no centre"


def _warn_of_skipped(skipped: list[str]) -> None:
    more = f" and {len(skipped) - _MOST_NAMED} more" * (len(skipped) > _MOST_NAMED)
    warn_user(
        UserWarning(
            f"skipped the column{'s' * (len(skipped) > 1)} {', '.join(skipped[:_MOST_NAMED])}{more}; "
            'with a target, any column of the dtype "category" is used'
        )
    )


def _canonical(X: Any) -> Any:
    """Return a dense X as it is, and a sparse one as a CSC copy with each entry stored once."""
    if not sparse.issparse(X):
        return X
    X = sparse.csc_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def as_frame(X: Any) -> Any:
    """Return a pandas DataFrame if X is a frame of any library or may hold text, and otherwise None."""
    X = as_pandas(X)
    if hasattr(X, "iloc"):
        return X if X.ndim == 2 else None
    array = np.array(X, object) if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "OSU" else X
    may_hold_text = isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype.kind in "OSU"
    return pd.DataFrame(array.astype(object)) if may_hold_text else None


def plain_array(frame: Any) -> Any:
    """Return a DataFrame's values with NaN in every gap: as numbers if they all are, and else as objects."""
    frame = frame.where(frame.notna(), np.nan).infer_objects()
    if not all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(object, na_value=np.nan)
    values = frame.to_numpy()
    return frame.to_numpy(float, na_value=np.nan) if values.dtype == object else values


def _check_size(X: Any) -> None:
    shape = getattr(X, "shape", ())
    entries = X.nnz + sum(shape) if sparse.issparse(X) else np.prod(shape, dtype=float)
    if entries > MAX_ENTRIES:
        raise ValueError(f"X may hold at most {MAX_ENTRIES:.0e} entries, got shape {shape}")


def _as_numbers(X: Any, encoded: Mapping[int, Floats], validate: Callable[..., Any]) -> Any:
    """Put the encoded columns into their places in the DataFrame X, if there are any, and check the table."""
    if encoded:
        places = np.isin(np.arange(X.shape[1]), list(encoded))
        X = with_columns(X, places, np.column_stack(list(encoded.values())))
    if hasattr(X, "iloc") and X.ndim == 2 and (X.dtypes == "object").any():
        X = X.where(X.notna(), np.nan)  # scikit-learn knows no other gap among objects
    return _canonical(validate(X, accept_sparse="csc", dtype=float, ensure_all_finite="allow-nan"))


def encoded_alike(X: Any, levels: Mapping[int, Any], validate: Callable[..., Any]) -> Any:
    """Return new rows as numbers, by the `levels` of an earlier table. An unknown level becomes NaN."""
    _check_size(X)
    X = as_pandas(X)
    if not levels:
        return _as_numbers(X, {}, validate)
    frame = X if hasattr(X, "iloc") else pd.DataFrame(check_array(X, dtype=object, ensure_all_finite=False))
    validate(frame, skip_check_array=True)
    encoded = {
        place: numbers.reindex(_plain(frame.iloc[:, place])).to_numpy() for place, numbers in levels.items()
    }
    return _as_numbers(frame, encoded, validate)


def checked_features(X: Any, has_target: bool, validate: Callable[..., Any] | None = None) -> Features:
    """Encode the categories and check the table, by `validate` or else scikit-learn's `check_array`."""
    _check_size(X)
    X = as_pandas(X)
    frame = as_frame(X)
    encoded = {}
    skipped = []
    for place, dtype in enumerate([] if frame is None else frame.dtypes):
        found = None if dtype.kind in "iufc" else _encoded(frame.iloc[:, place], has_target)
        if isinstance(found, str):
            skipped.append(f"{frame.columns[place]!r} ({found})")
            found = np.zeros(len(frame))
        if found is not None:
            encoded[place] = found
    if skipped:
        _warn_of_skipped(skipped)
    values = _as_numbers(frame if encoded else X, encoded, validate or check_array)
    columns = np.arange(values.shape[1])
    return Features(
        values=values,
        is_encoded=np.isin(columns, list(encoded)),
        is_category=np.isin(columns, [place for place, codes in encoded.items() if np.any(codes > 1)]),
        given=frame if encoded or hasattr(X, "iloc") else None,
    )
