"""The role sets that a user may hold, and the limits on their number."""

import itertools
import math

import numpy as np

from ..._types import Floats

MAX_ROLES = 200
MAX_SETS = 5000
MAX_TABLE = 10**8  # role sets times users, or times permissions


def check_set_count(roles: int, max_per_user: int, shape: tuple[int, ...]) -> None:
    count = sum(math.comb(roles, size) for size in range(1, min(roles, max_per_user) + 1))
    most = min(MAX_SETS, MAX_TABLE // max(shape))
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
