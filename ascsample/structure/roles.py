"""Role mining: a fitted model with its capacity and its predictions, and the choice of how many roles."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core import checks
from .._core.notices import progress_bar
from .._core.random import child_generator, child_key, root_key
from .._core.results import Capacity, Frozen, Selection
from .._core.stored import stored
from .._core.threads import ordered_map, thread_count
from .._core.types import Bools, Floats, Seed
from ..tables.matrices import simplest_near_best, standard_error, warn_at_limit
from .role_fitting import (
    MAX_ROLES,
    Parameters,
    Users,
    anneal,
    check_set_count,
    checked_permissions,
    log_likelihoods,
    most_sets,
    posterior,
    rounded,
    set_count,
    without_weakest_role,
)

_BETAS = np.geomspace(0.02, 4, 16)
_MIN_USERS = 8
_GROWING_RANGES = 10, 20, 40
_FULL_RANGE = 0.8  # a fit needs spare roles to find all true ones, so an answer this high asks for more
_GROWING_WORK = 1e9  # role sets · users · permissions: about a minute
_USERS_FOR_THREADS = 2000


def user_scores(model: Parameters, X: Any, splits: int, key: np.uint64) -> tuple[Floats, float]:
    """Return each user's share of the capacity, and the best β.

    Two halves of the permissions each give a user a distribution over role sets. The score is the log of
    their overlap, less the log overlap with the average user, which a bad fit could otherwise earn.
    """
    chances, prior = model.chances(), model.set_weights
    scores = np.zeros((_BETAS.size, X.shape[0]))
    for split in range(splits):
        half = (child_generator(key, split).permutation(X.shape[1]) % 2).astype(float)
        views = log_likelihoods(X, chances, half), log_likelihoods(X, chances, 1 - half)
        for row, beta in zip(scores, _BETAS, strict=True):
            first, second = (posterior(view, prior, beta) for view in views)
            by_chance = np.log(first @ (second.mean(axis=0) / prior)) + np.log(
                second @ (first.mean(axis=0) / prior)
            )
            row += (np.log((first * second) @ (1 / prior)) - 0.5 * by_chance) / splits
    best = int(np.argmax(scores.mean(axis=1)))
    return (scores[best], float(_BETAS[best])) if scores[best].mean() > 0 else (np.zeros(X.shape[0]), 0.0)


@stored
class RoleModel(Frozen):
    """Roles fitted by `fit_roles`. Every method takes a 0/1 matrix of users by permissions, dense or sparse.

    Attributes
    ----------
    roles : ndarray of bool, shape (roles, permissions)
        What each role grants, the most used role first.
    grant_probabilities : ndarray, shape (roles, permissions)
        The same before rounding; capacity and prediction use these.
    noise, noise_ones : float
        Given the rounded roles: the share of bits replaced by a coin, and that coin's chance of a 1.
    """

    roles: Bools
    grant_probabilities: Floats
    noise: float
    noise_ones: float
    _soft: Parameters
    _sharp: Parameters

    def __init__(self, users: Users, soft: Parameters) -> None:
        order = np.argsort(-(soft.set_weights @ soft.sets), kind="stable")
        soft = replace(soft, grants=soft.grants[order], sets=soft.sets[:, order])
        sharp = rounded(users, soft)
        public = {"roles": sharp.grants > 0, "grant_probabilities": soft.grants}
        noise = {"noise": sharp.noise, "noise_ones": sharp.noise_ones}
        self.__setstate__({"_soft": soft, "_sharp": sharp} | public | noise)

    def _checked(self, X: Any, least_rows: int = 1) -> Any:
        matrix = checked_permissions("X", X, least_rows)
        if matrix.shape[1] != self.roles.shape[1]:
            raise ValueError(
                f"X must have the model's {self.roles.shape[1]} permissions, got {matrix.shape[1]}"
            )
        return matrix

    def capacity(self, X: Any, *, splits: int = 6, rng: Seed = None) -> Capacity:
        """Return the capacity in nats a user, on users that the model was not fitted to."""
        scores, beta = user_scores(
            self._soft, self._checked(X, 2), checks.integer("splits", splits, 1, 100), root_key(rng)
        )
        return Capacity(float(scores.mean()), float(standard_error(scores)), beta, "roles", scores.size)

    def predict_proba(self, X: Any, observed: Any) -> Floats:
        """Return each user's chance of each permission, from the entries marked in `observed` alone.

        `observed` is Boolean, with the shape of X or of one row. The other entries may hold anything.
        """
        table = checks.float_array("X", X.toarray() if sparse.issparse(X) else X)
        seen = np.asarray(observed)
        if seen.shape not in (table.shape, table.shape[-1:]) or not np.isin(seen, (0, 1)).all():
            raise ValueError(
                f"observed must be Boolean with the shape {table.shape} or that of a row, got shape "
                f"{seen.shape}"
            )
        known, chances = self._checked(np.atleast_2d(np.where(seen, table, 0.0))), self._soft.chances()
        shares = posterior(log_likelihoods(known, chances, seen.astype(float)), self._soft.set_weights)
        return np.asarray(shares @ chances).reshape(table.shape)

    def assign(self, X: Any) -> Bools:
        """Return each user's most likely roles, shape (users, roles).

        A user holds no role if that explains the row at least as well.
        """
        matrix, model = self._checked(X), self._sharp
        fits = log_likelihoods(matrix, model.chances())
        best = (fits + np.log(model.set_weights)).argmax(axis=1)
        nothing = replace(model, sets=np.zeros((1, len(self.roles))))
        helps = fits[np.arange(len(best)), best] > log_likelihoods(matrix, nothing.chances())[:, 0] + 1e-9
        return np.asarray((model.sets[best] > 0) & helps[:, None] & self.roles.any(axis=1))

    def unexplained(self, X: Any) -> Any:
        """Return a sparse matrix: 1 for a grant that the user's roles do not give, −1 for the reverse."""
        given = sparse.csr_array(self.assign(X), dtype=float) @ sparse.csr_array(self.roles, dtype=float)
        return sparse.csr_array(sparse.csr_array(self._checked(X)) - (given > 0).astype(float), dtype=np.int8)

    def __repr__(self) -> str:
        roles, permissions = self.roles.shape
        return f"RoleModel({roles} roles over {permissions} permissions, noise={self.noise:.3g})"


def checked_effort(max_per_user: int, restarts: int) -> tuple[int, int]:
    max_per_user = checks.integer("max_per_user", max_per_user, 1, MAX_ROLES)
    return max_per_user, checks.integer("restarts", restarts, 1, 100)


def fit_roles(
    X: Any, n_roles: int, *, max_per_user: int = 2, restarts: int = 2, rng: Seed = None
) -> RoleModel:
    """Fit `n_roles` roles to a 0/1 matrix of users by permissions, by deterministic annealing.

    A user holds up to `max_per_user` roles; 1 is single-assignment clustering. The most likely of
    `restarts` fits is kept. More than 5000 role sets are refused.

    >>> roles = np.kron(np.eye(2), np.ones(3))
    >>> fit_roles(np.tile([roles[0], roles[1], roles[0], roles.sum(axis=0)], (9, 1)), 2, rng=0).roles * 1
    array([[1, 1, 1, 0, 0, 0],
           [0, 0, 0, 1, 1, 1]])
    """
    matrix, roles = checked_permissions("X", X, 1), checks.integer("n_roles", n_roles, 1, MAX_ROLES)
    max_per_user, restarts = checked_effort(max_per_user, restarts)
    check_set_count(roles, max_per_user, matrix.shape)
    users = Users(matrix)
    return RoleModel(users, anneal(users, roles, max_per_user, restarts, child_generator(root_key(rng))))


@stored
@dataclass(frozen=True, repr=False, eq=False)
class RoleSelection(Selection):
    """A Selection with the `model` refitted to all users, and their roles in `assignments`."""

    model: RoleModel
    assignments: Bools


def _limits(max_roles: int | None, max_per_user: int, shape: tuple[int, int]) -> list[int]:
    """Return the largest candidate of each range to try."""
    if max_roles is None:
        first, *wider = _GROWING_RANGES
    else:
        first, wider = checks.integer("max_roles", max_roles, 2, MAX_ROLES), []
    check_set_count(first, max_per_user, shape)
    affordable = min(most_sets(shape), _GROWING_WORK / np.prod(shape, dtype=float))
    return [first, *(limit for limit in wider if set_count(limit, max_per_user) <= affordable)]


def _pruned(users: Users, fit: Parameters) -> list[Parameters]:
    """Return fits of 1, 2, … roles by backward elimination, which annealing alone would often miss."""
    fits = [fit]
    while len(fits[-1].grants) > 1:
        fits.append(without_weakest_role(users, fits[-1]))
    return fits[::-1]


def _choose(scores: Floats) -> tuple[int, str]:
    users = scores.shape[1]
    # On a clean table a spare role gains very little, but so evenly that no standard error covers it.
    one_users_own_role = np.log(users)
    with_empty_model = np.vstack([np.zeros(users), scores])
    choice, reason = simplest_near_best(with_empty_model, errors=1, least_gain=one_users_own_role)
    return max(choice, 1), reason


def select_roles(
    X: Any,
    *,
    max_roles: int | None = None,
    max_per_user: int = 2,
    restarts: int = 2,
    splits: int = 6,
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> RoleSelection:
    """Choose the number of roles by capacity. Structureless data gives 1, the same role for everyone.

    Each candidate is fitted to half the users and scored on the others, over `splits` halvings of the
    permissions. Without `max_roles`, the candidates go to 10, 20 and 40, as far as they are needed and the
    table's size allows. A warning says if the largest wins. The other arguments are those of `fit_roles`.

    Returns
    -------
    RoleSelection
        `.best`, `.candidates`, `.capacity`, `.stderr`, `.reason`, `.model`, `.assignments` and `.plot()`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.kron(np.eye(3), np.ones(8))[rng.integers(3, size=200)] != (rng.random((200, 24)) < 0.05)
    >>> select_roles(X, max_roles=5, rng=0).best
    3
    """
    matrix = checked_permissions("X", X, _MIN_USERS)
    max_per_user, restarts = checked_effort(max_per_user, restarts)
    limits = _limits(max_roles, max_per_user, matrix.shape)
    splits = checks.integer("splits", splits, 1, 100)
    key, threads = root_key(rng), thread_count(workers)
    order = child_generator(key, "users").permutation(matrix.shape[0])
    training, held_out = Users(matrix[order[::2]]), matrix[order[1::2]]
    held_users = Users(held_out)

    def score(soft: Parameters) -> Floats:
        # Soft roles absorb noise, and a spare role then seems to help. Where roles are sharp, it does not.
        fit = max(soft, rounded(training, soft), key=held_users.likelihood)
        return user_scores(fit, held_out, splits, child_key(key, "halves"))[0]

    for limit in limits:
        results = []
        with progress_bar(progress, limit, "candidate") as advance:
            largest = anneal(training, limit, max_per_user, restarts, child_generator(key, limit))
            fits = _pruned(training, largest)
            for result in ordered_map(score, fits, threads if matrix.shape[0] > _USERS_FOR_THREADS else 1):
                results.append(result)
                advance(1)
        scores = np.array(results)
        best, reason = _choose(scores)
        if best < _FULL_RANGE * limit:
            break
    warn_at_limit(best, limit, "max_roles")
    everyone = Users(matrix)
    refit = anneal(everyone, best, max_per_user, restarts, child_generator(key, "all"), fits[best - 1])
    model = RoleModel(everyone, refit)
    capacity, stderr = scores.mean(axis=1), standard_error(scores)
    return RoleSelection(
        best, np.arange(1, limit + 1), capacity, stderr, "roles", reason, model, model.assign(matrix)
    )
