"""Match the rows of a target, of groups or of covariates to those of a table, by the names in their index."""

from typing import Any

import pandas as pd


def as_pandas(values: Any) -> Any:
    """Return a table or column of polars or Arrow as one of pandas, and anything else as it came."""
    if type(values).__name__ == "LazyFrame":
        raise TypeError("a LazyFrame holds no data yet; call its collect() first")
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def _row_names(values: Any) -> Any:
    """Return a pandas index, unless it holds whole numbers: those say only where a row once stood."""
    is_named = isinstance(values, pd.Series | pd.DataFrame) and values.index.inferred_type != "integer"
    return values.index if is_named else None


def in_order_of(X: Any, name: str, values: Any) -> Any:
    """Return `values` in the order of X's rows if both name them, and otherwise as they came."""
    if isinstance(values, dict):
        return {key: in_order_of(X, name, column) for key, column in values.items()}
    values = as_pandas(values)
    wanted, present = _row_names(X), _row_names(values)
    if wanted is None or present is None or len(wanted) != len(present) or wanted.equals(present):
        return values
    wanted, present = (index.to_flat_index().astype(object) for index in (wanted, present))
    is_shared = wanted.isin(present)
    if (wanted == present)[is_shared].all():  # no name speaks against the order
        return values
    if is_shared.all() and wanted.is_unique:
        return values.iloc[present.get_indexer(wanted)]
    cause = (
        f"{wanted[wanted.duplicated()][0]!r} occurs twice"
        if is_shared.all()
        else f"{name} lacks {wanted[~is_shared][0]!r}"
    )
    raise ValueError(
        f"X and {name} name their rows in different orders, and cannot be matched since {cause}; "
        f"to pair them by position, pass {name}.to_numpy()"
    )


def matched(X: Any, y: Any, groups: Any, covariates: Any) -> tuple[Any, Any, Any]:
    return in_order_of(X, "y", y), in_order_of(X, "groups", groups), in_order_of(X, "covariates", covariates)
