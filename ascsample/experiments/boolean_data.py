"""The talk's synthetic Boolean data, and the measures of a role model on it and on real data."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from .._table import Table
from .._types import Bools, Floats
from ..models.roles.likelihood import checked_permissions
from ..models.roles.model import fit_roles
from ..models.roles.sets import role_sets
from ..models.tables import standard_error

CANDIDATES = tuple((roles, per_user) for per_user in (1, 2) for roles in (2, 4, 8, 12))
_MOST_USERS = 2000
_REVEALED = 0.2


def with_coin_flips(rng: Generator, clean: Bools, share: float) -> Bools:
    return np.where(rng.random(clean.shape) < share, rng.random(clean.shape) < 0.5, clean)


def five_patterns(rng: Generator) -> Bools:
    """Return 200 rows that cycle through five random patterns of 100 bits."""
    return (rng.random((5, 100)) < 0.5)[np.arange(200) % 5]


def five_roles(rng: Generator, users: int) -> tuple[Bools, Bools]:
    """Return five random roles over 50 permissions, and users who hold one or two of them."""
    roles = rng.random((5, 50)) < 0.3
    sets = role_sets(5, 2)
    return roles, sets[rng.integers(len(sets), size=users)] @ roles > 0


def wrong_role_bits(found: Bools, true: Bools) -> float:
    """Return the share of wrong bits once each true role is matched to a different found one."""
    from scipy.optimize import linear_sum_assignment

    distances = (true[:, None] != found).mean(axis=2)
    return float(distances[linear_sum_assignment(distances)].mean())


def accuracy_and_capacity(rng: Generator, noise: float, models: list[tuple[int, int]]) -> Floats:
    """Fit each (roles, roles a user) to 300 users; return its wrong bits and its capacity on 300 more."""
    roles, clean = five_roles(rng, 600)
    X = with_coin_flips(rng, clean, noise)
    halves = int(rng.integers(2**63))
    fits = [fit_roles(X[:300], count, max_per_user=per_user, rng=rng) for count, per_user in models]
    return np.array(
        [[wrong_role_bits(fit.roles, roles), fit.capacity(X[300:], rng=halves).value] for fit in fits]
    )


def _nearest_neighbour(known: Floats, new: Floats, revealed: Bools) -> Floats:
    """Let the known users who match best on the revealed entries vote."""
    distances = (new * revealed) @ (1 - known).T + ((1 - new) * revealed) @ known.T
    nearest = distances == distances.min(axis=1, keepdims=True)
    return np.asarray(nearest @ known / nearest.sum(axis=1, keepdims=True))


def _prediction_split(X: Any, rng: Generator) -> Floats:
    """Return (capacity, error) for each candidate, then (0, error) for the two baselines."""
    chosen = X[rng.permutation(X.shape[0])[:_MOST_USERS]]
    rows = chosen.toarray() if sparse.issparse(chosen) else chosen
    known, scored, new = np.split(rows, [len(rows) // 2, 3 * len(rows) // 4])
    new, halves = np.tile(new, (5, 1)), int(rng.integers(2**63))  # five masks for each new user
    revealed = rng.random(new.shape) < _REVEALED

    def error(chances: Floats) -> float:
        return float(((chances > 0.5) != new)[~revealed].mean())

    fits = (fit_roles(known, roles, max_per_user=per_user, rng=rng) for roles, per_user in CANDIDATES)
    results = [
        (fit.capacity(scored, rng=halves).value, error(fit.predict_proba(new, revealed))) for fit in fits
    ]
    return np.array(
        [*results, (0, error(_nearest_neighbour(known, new, revealed))), (0, error(known.mean(axis=0)))]
    )


def prediction_runs(X: Any, rng: Generator, splits: int = 5) -> Floats:
    """Fit on half the users, take capacity on a quarter, and predict 80% of the last quarter's entries."""
    matrix = checked_permissions("the table of permissions", X, 16)
    return np.stack([_prediction_split(matrix, rng) for _ in range(splits)], axis=-1)


def prediction_table(runs: Floats) -> Table:
    names = [f"{roles} roles, {per_user} a user" for roles, per_user in CANDIDATES] + [
        "nearest neighbour",
        "column majority",
    ]
    numbers = np.column_stack([runs.mean(axis=-1), standard_error(runs)]).tolist()
    rows = (
        (name, *row) if i < len(CANDIDATES) else (name, None, row[1], None, row[3])
        for i, (name, row) in enumerate(zip(names, numbers, strict=True))
    )
    return Table(("model", "capacity", "error", "capacity_stderr", "error_stderr"), tuple(rows))
