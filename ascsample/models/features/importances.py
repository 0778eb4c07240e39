"""Read a fitted estimator's coefficients, and trace them through a Pipeline back to the table's columns."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._types import Bools, Floats, Ints


def _own_importances(estimator: Any) -> Floats:
    if hasattr(estimator, "coef_"):
        coefficients = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
        return np.asarray(np.linalg.norm(np.atleast_2d(coefficients), axis=0))
    if hasattr(estimator, "feature_importances_"):
        return np.asarray(estimator.feature_importances_)
    raise ValueError(
        f"{type(estimator).__name__} has neither coef_ nor feature_importances_, so it cannot score"
    )


def _sources_by_name(steps: Any, X: Any) -> Ints | None:
    """A ColumnTransformer puts "name__" before the names that it passes on."""
    has_names = hasattr(X, "iloc") and all(isinstance(name, str) for name in X.columns)
    names = list(X.columns) if has_names else [f"x{column}" for column in range(X.shape[1])]
    try:
        outputs = steps.get_feature_names_out(names)
    except (AttributeError, ValueError):
        return None
    places = {name: place for place, name in enumerate(names)}
    if list(outputs) == names:
        return np.arange(len(names))
    if any("__" in name for name in names):  # a prefix could then not be told from a name
        return None
    sources = [places.get(name.rpartition("__")[2]) for name in outputs]
    return None if None in sources else np.array(sources)


def _with_rows_moved(X: Any, columns: Bools) -> Any:
    """Move the values of some columns down by one row."""
    order = np.roll(np.arange(X.shape[0]), 1)
    if hasattr(X, "iloc"):
        moved = X.copy()
        moved.isetitem(np.flatnonzero(columns).tolist(), X.iloc[order, columns].set_axis(X.index))
        return moved
    if sparse.issparse(X):
        return X @ sparse.diags_array(1.0 * ~columns) + X[order] @ sparse.diags_array(1.0 * columns)
    return np.where(columns, X[order], X)


def _sources_by_trial(steps: Any, X: Any) -> Ints:
    """An output of one column changes with just the halves of the columns that spell its number in binary."""
    plain = steps.transform(X)

    def changes(columns: Bools) -> Bools:
        other = steps.transform(_with_rows_moved(X, columns)) if columns.any() else plain
        if sparse.issparse(plain):
            return np.asarray(abs(other - plain).sum(axis=0)).ravel() > 0
        is_same = np.isclose(
            np.asarray(other, float), np.asarray(plain, float), rtol=1e-12, atol=0, equal_nan=True
        )
        return np.asarray(~is_same.all(axis=0))

    sources = np.zeros(plain.shape[1], np.int64)
    for bit in range((X.shape[1] - 1).bit_length()):
        has_bit = (np.arange(X.shape[1]) >> bit) % 2 == 1
        with_bit, without = changes(has_bit), changes(~has_bit)
        if (with_bit & without).any():
            names = ", ".join(name for name, _ in steps.steps)
            raise ValueError(
                f"the estimator's coefficients cannot be matched to columns, since its steps ({names}) "
                "mix several columns into one"
            )
        sources += with_bit.astype(np.int64) << bit
    is_varying = changes(np.ones(X.shape[1], bool))
    return np.where(is_varying, sources, -1)


def importances(fitted: Any, X: Any) -> Floats:
    """Return one for each column of X. A dropped one gets 0, and one that became several their norm."""
    if not hasattr(fitted, "steps"):
        values, sources = _own_importances(fitted), np.arange(X.shape[1])
    elif len(fitted) == 1:
        return importances(fitted[-1], X)
    else:
        steps, last = fitted[:-1], fitted[-1]
        values = importances(last, steps.transform(X)) if hasattr(last, "steps") else _own_importances(last)
        named = _sources_by_name(steps, X)
        sources = _sources_by_trial(steps, X) if named is None else named
    if values.shape != sources.shape:
        raise ValueError(
            f"the estimator's {values.size} coefficients cannot be matched to its {sources.size} columns"
        )
    if np.array_equal(sources, np.arange(X.shape[1])):
        return values
    return np.sqrt(np.bincount(sources + 1, values**2, X.shape[1] + 1)[1:])
