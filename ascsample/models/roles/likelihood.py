"""The noise model. A set of roles grants what any of its roles grants; then, with probability
`noise`, a bit is replaced by a coin that shows 1 with probability `noise_ones`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ... import _checks
from ..._results import same_attributes
from ..._types import Floats
from ..tables import MAX_ENTRIES, checked_table

EDGE = 1e-4
_DENSE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Parameters:
    grants: Floats  # (roles, permissions): θ, the chance that a role grants a permission
    sets: Floats  # (sets, roles), of 0 and 1
    set_weights: Floats
    noise: float
    noise_ones: float

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameters) and same_attributes(self, other)

    def chances(self) -> Floats:
        """Return the chance of a 1, shape (sets, permissions)."""
        granted = -np.expm1(self.sets @ np.log1p(-self.grants.clip(0, 1 - 1e-12)))
        return np.asarray(self.noise * self.noise_ones + (1 - self.noise) * granted).clip(1e-9, 1 - 1e-9)


def checked_permissions(name: str, values: Any, least_rows: int, least_columns: int = 2) -> Any:
    """Return a 0/1 matrix, dense or CSR as its density suits."""
    if not sparse.issparse(values):
        table = checked_table(name, values, least_rows, least_columns)
        _checks.require(name, table, (table == 0) | (table == 1), "made of 0 and 1")
        return table if table.mean() > _DENSE_SHARE else sparse.csr_array(table)
    if (
        np.prod(values.shape, dtype=float) > MAX_ENTRIES
        or values.shape[0] < least_rows
        or values.shape[1] < least_columns
    ):
        raise ValueError(
            f"{name} must have at least {least_rows} rows and {least_columns} columns, and at most "
            f"{MAX_ENTRIES:.0e} entries, got shape {values.shape}"
        )
    matrix = sparse.csr_array(values, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (wrong := matrix.data[matrix.data != 1]).size:
        raise ValueError(f"{name} must be made of 0 and 1, got {_checks.exact(wrong[0])}")
    return matrix.toarray() if matrix.nnz > _DENSE_SHARE * np.prod(matrix.shape) else matrix


def log_likelihoods(X: Any, chances: Floats, seen: Any = None) -> Floats:
    """Return log P(row | set), shape (users, sets). `seen` marks the columns, or the entries, that count."""
    log_zero = np.log1p(-chances)
    log_odds = np.log(chances) - log_zero
    if seen is None:
        return np.asarray(X @ log_odds.T + log_zero.sum(axis=1))
    if seen.ndim == 1:
        return np.asarray(X @ (log_odds * seen).T + log_zero @ seen)
    return np.asarray((X * seen) @ log_odds.T + seen @ log_zero.T)


def posterior(log_likelihood: Floats, set_weights: Floats, beta: float = 1.0) -> Floats:
    """Return rows ∝ set_weights·exp(β·log_likelihood)."""
    weights = np.ascontiguousarray(beta * log_likelihood + np.log(set_weights))
    weights -= weights.max(axis=1, keepdims=True)
    np.exp(np.maximum(weights, -200.0, out=weights), out=weights)  # subnormal numbers are slow
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
