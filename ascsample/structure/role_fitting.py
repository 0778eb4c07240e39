"""Fit the roles by expectation maximisation while the temperature falls to 1.

A user holds a set of roles, which grants what any of its roles grants. Then, with probability `noise`, a bit
is replaced by a coin that shows 1 with probability `noise_ones`.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse, special

from .._core import checks
from .._core.results import same_attributes
from .._core.stored import stored
from .._core.types import Floats
from ..tables.matrices import MAX_ENTRIES, checked_table

EDGE = 1e-4
_DENSE_SHARE = 0.05

MAX_ROLES = 200
MAX_SETS = 5000
MAX_TABLE = 10**8  # role sets times users, or times permissions

_COOLING = 0.8
_JITTER = 0.02
_STEPS, _FINAL_STEPS, _ROUNDED_STEPS = 8, 40, 20
_LEAST_ROLELESS = 0.02  # of the users; so few do not bend the roles, and `assign` gives them none anyway


@stored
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
        checks.require(name, table, (table == 0) | (table == 1), "made of 0 and 1")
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
        raise ValueError(f"{name} must be made of 0 and 1, got {checks.exact(wrong[0])}")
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


def set_count(roles: int, max_per_user: int) -> int:
    return sum(math.comb(roles, size) for size in range(1, min(roles, max_per_user) + 1))


def most_sets(shape: tuple[int, ...]) -> int:
    return min(MAX_SETS, MAX_TABLE // max(shape))


def check_set_count(roles: int, max_per_user: int, shape: tuple[int, ...]) -> None:
    count, most = set_count(roles, max_per_user), most_sets(shape)
    if count > most:
        raise ValueError(
            f"{roles} roles with up to {max_per_user} a user make {count:.15g} role sets, and the limit "
            f"for this table is {most}; ask for fewer roles, or fewer a user"
        )


def role_sets(roles: int, max_per_user: int) -> Floats:
    """Return a 0/1 row for each set of 1 … max_per_user roles, smaller sets first."""
    sizes = range(1, min(roles, max_per_user) + 1)
    members = [list(chosen) for size in sizes for chosen in itertools.combinations(range(roles), size)]
    return np.array([np.isin(range(roles), chosen) for chosen in members], float)


class Users:
    """The distinct rows of a table with their counts. Real tables repeat most of their rows."""

    def __init__(self, X: Any) -> None:
        compressed = sparse.csr_array(X)
        rows = np.split(compressed.indices, compressed.indptr[1:-1])
        places: dict[bytes, int] = {}
        first_like = [places.setdefault(row.tobytes(), place) for place, row in enumerate(rows)]
        first, counts = np.unique(first_like, return_counts=True)
        self.rows, self.counts, self.total = X[first], counts.astype(float), X.shape[0]
        self.column_means = np.asarray(self.counts @ self.rows) / self.total

    def likelihood(self, model: Parameters) -> float:
        """Return the log of the chance of all users under the model."""
        joint = log_likelihoods(self.rows, model.chances()) + np.log(model.set_weights)
        return float(self.counts @ special.logsumexp(joint, axis=1))

    def first_split(self, rng: Generator) -> float:
        """Return the temperature below which roles differ: the correlation matrix's top eigenvalue."""
        scale = 1 / np.sqrt(self.column_means * (1 - self.column_means) + 0.01)
        vector, size = rng.standard_normal(scale.size), 1.0
        for _ in range(30):
            scores = self.rows @ (vector * scale) - self.column_means @ (vector * scale)
            vector = scale * ((self.counts * scores) @ self.rows) / self.total
            size = float(np.linalg.norm(vector))
            vector /= size or 1.0
        return max(size, 1.0)


def _step(
    users: Users, model: Parameters, temperature: float, learn_grants: bool = True
) -> tuple[Parameters, Floats]:
    """One E-step and three M-steps; also return each set's number of users."""
    shares = posterior(log_likelihoods(users.rows, model.chances()), model.set_weights, 1 / temperature)
    shares *= users.counts[:, None]
    sizes, ones = shares.sum(axis=0), np.asarray(users.rows.T @ shares).T
    zeros = np.maximum(sizes[:, None] - ones, 0.0)
    for _ in range(3):
        chances, noise, bias = model.chances(), model.noise, model.noise_ones
        per_one, per_zero = ones / chances, zeros / (1 - chances)
        grants = model.grants
        if learn_grants:
            evidence = model.sets.T @ ((1 - noise + noise * bias) * per_one + noise * (1 - bias) * per_zero)
            grants = (grants * evidence / (model.sets.T @ sizes + 1e-100)[:, None]).clip(EDGE, 1 - EDGE)
        noisy_ones, noisy_zeros = noise * bias * per_one.sum(), noise * (1 - bias) * per_zero.sum()
        noisy = noisy_ones + noisy_zeros
        noise, bias = np.clip([noisy / users.total / grants.shape[1], noisy_ones / noisy], 1e-6, 1 - 1e-6)
        model = replace(model, grants=grants, noise=float(noise), noise_ones=float(bias))
    return model, sizes


def _settle(users: Users, model: Parameters, steps: int, learn_grants: bool = True) -> Parameters:
    """Iterate at temperature 1, where the sets' weights are learnt too."""
    for _ in range(steps):
        model, sizes = _step(users, model, 1.0, learn_grants)
        model = replace(model, set_weights=(sizes + 1 / sizes.size) / (users.total + 1))
    return model


def _anneal_once(users: Users, sets: Floats, per_user: int, rng: Generator) -> Parameters:
    shape = sets.shape[1], users.column_means.size
    grants = (users.column_means / np.sqrt(per_user) + rng.uniform(0, 0.05, shape)).clip(EDGE, 1 - EDGE)
    model = Parameters(grants, sets, np.full(len(sets), 1 / len(sets)), 0.1, 0.5)
    temperature = users.first_split(rng)
    while temperature > 1:
        for _ in range(_STEPS):
            model = _step(users, model, temperature)[0]
        model = replace(
            model, grants=(model.grants + rng.uniform(-_JITTER, _JITTER, shape)).clip(EDGE, 1 - EDGE)
        )
        temperature *= _COOLING
    return _settle(users, model, _FINAL_STEPS)


def _with_empty_set(sets: Floats) -> Floats:
    return np.vstack([np.zeros(sets.shape[1]), sets])


def _has_roleless_users(users: Users, model: Parameters) -> bool:
    """Whether the empty set draws users who hold nothing, and not those of a role that the model lacks."""
    if model.sets[0].any():
        weights = np.append(1 / len(model.sets), model.set_weights)
        model = replace(model, sets=_with_empty_set(model.sets), set_weights=weights)
    drawn = users.counts * posterior(log_likelihoods(users.rows, model.chances()), model.set_weights)[:, 0]
    return bool(drawn.sum() > _LEAST_ROLELESS * users.total and (drawn @ users.rows).max() < drawn.sum() / 2)


def anneal(
    users: Users,
    roles: int,
    max_per_user: int,
    restarts: int,
    rng: Generator,
    start: Parameters | None = None,
) -> Parameters:
    """Return the most likely of several annealed fits, and of one that goes on from `start`.

    Where some users seem to hold no role, one more fit allows that, or they would take a role of their own.
    """
    sets, per_user = role_sets(roles, max_per_user), min(roles, max_per_user)
    fits = [_anneal_once(users, sets, per_user, rng) for _ in range(restarts)]
    best = max(fits if start is None else [*fits, _settle(users, start, _FINAL_STEPS)], key=users.likelihood)
    if _has_roleless_users(users, best):
        other = _anneal_once(users, _with_empty_set(sets), per_user, rng)
        if _has_roleless_users(users, other):
            return max(best, other, key=users.likelihood)
    return best


def _with_sets(model: Parameters, sets: Floats) -> Parameters:
    return replace(model, sets=sets, set_weights=np.full(len(sets), 1 / len(sets)))


def without_weakest_role(users: Users, model: Parameters) -> Parameters:
    """Drop the role that the users can best do without, and fit the others again."""
    sets = _with_empty_set(model.sets[model.sets.any(axis=1)])
    fits = log_likelihoods(users.rows, _with_sets(model, sets).chances())
    weakest = int(np.argmax([users.counts @ fits[:, holds == 0].max(axis=1) for holds in sets.T]))
    sets = np.delete(sets[sets[:, weakest] == 0], weakest, axis=1)
    smaller = _with_sets(replace(model, grants=np.delete(model.grants, weakest, axis=0)), sets)
    if not _has_roleless_users(users, smaller):
        smaller = _with_sets(smaller, sets[1:])
    return _settle(users, smaller, _FINAL_STEPS)


def rounded(users: Users, model: Parameters) -> Parameters:
    """Round the roles to 0 and 1 and estimate the noise again, some of which soft roles absorb."""
    sharp = replace(
        model, grants=(model.grants > 0.5).astype(float), noise=max(model.noise, 0.05), noise_ones=0.5
    )
    return _settle(users, sharp, _ROUNDED_STEPS, learn_grants=False)
