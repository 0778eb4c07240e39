"""Gaussian mixtures whose covariances are shrunk towards a shared one, so that small clusters stay sound."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._montecarlo.threads import spans
from ..._types import Floats, Ints

_MOST_STEPS = 30
_SETTLED = 1e-3  # nats a row; a step that gains less ends the fit
_LEAST_VARIANCE = 1e-9  # the columns' mean variance is 1
_BLOCK_ROWS = 2048

_column_pairs = cache(np.triu_indices)


def quadratic_features(points: Floats) -> Floats:
    """Return 1, x and the products x_i·x_j of each row. Both steps of a fit are then one matrix product."""
    first, second = _column_pairs(points.shape[1])
    return np.hstack([np.ones((len(points), 1)), points, points[:, first] * points[:, second]])


@dataclass(frozen=True)
class Mixture:
    coefficients: Floats  # of each cluster's log density and weight, in the quadratic features

    def labels(self, points: Floats) -> Ints:
        blocks = (points[first:last] for first, last in spans(0, len(points), _BLOCK_ROWS))
        return np.concatenate(
            [(quadratic_features(rows) @ self.coefficients.T).argmax(axis=1) for rows in blocks]
        )


def _columns(features: Floats) -> int:
    """d columns have (d + 1)(d + 2)/2 features."""
    return math.isqrt(2 * features.shape[1]) - 1


def _fitted(sums: Floats) -> Mixture:
    """`sums` holds each cluster's sums of the quadratic features."""
    d = _columns(sums)
    first, second = _column_pairs(d)
    sizes = sums[:, 0] + 1e-9
    means = sums[:, 1 : d + 1] / sizes[:, None]
    scatters = np.empty((len(sums), d, d))
    scatters[:, first, second] = scatters[:, second, first] = sums[:, d + 1 :]
    scatters -= sizes[:, None, None] * means[:, :, None] * means[:, None, :]
    shared = scatters.sum(axis=0) / sizes.sum()
    shared += np.eye(d) * (np.trace(shared) / sizes.sum() + _LEAST_VARIANCE)
    prior_rows = d + 2
    covariances = (scatters + prior_rows * shared) / (sizes + prior_rows)[:, None, None]
    precisions = np.linalg.inv(covariances)
    linear = np.einsum("kij,kj->ki", precisions, means)
    constant = (
        np.log(sizes / sizes.sum()) - (np.linalg.slogdet(covariances)[1] + (linear * means).sum(axis=1)) / 2
    )
    quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1.0)
    return Mixture(np.column_stack([constant, linear, quadratic]))


def mixture_of(features: Floats, labels: Ints) -> Mixture:
    """Fit the clusters as they are labelled. Rows with the label −1, or past the last label, are left out."""
    memberships = labels == np.arange(labels.max() + 1)[:, None]
    return _fitted(memberships @ features[: labels.size])


class _Expectation(NamedTuple):
    memberships: Floats
    log_memberships: Floats
    log_likelihood: float


def _expect(mixture: Mixture, features: Floats) -> _Expectation:
    logs = mixture.coefficients @ features.T
    highest = logs.max(axis=0)
    logs = np.maximum(logs - highest, -50.0)  # smaller weights would only be slow
    weights = np.exp(logs)
    totals = weights.sum(axis=0)
    return _Expectation(weights / totals, logs - np.log(totals), float((highest + np.log(totals)).sum()))


def refined(features: Floats, labels: Ints) -> Ints:
    """Improve `labels` by expectation–maximisation."""
    state = _expect(mixture_of(features, labels), features)
    for _ in range(_MOST_STEPS):
        previous, state = state, _expect(_fitted(state.memberships @ features), features)
        if abs(state.log_likelihood - previous.log_likelihood) < _SETTLED * len(features):
            break
    return np.asarray(state.log_memberships.argmax(axis=0))


def merit(features: Floats, labels: Ints) -> float:
    """Return the mixture's log likelihood, less the memberships' entropy and the clusters' price.

    A cluster pays Schwarz's price for its centre, weight and scale, and Akaike's for its shape.
    """
    d = _columns(features)
    state = _expect(mixture_of(features, labels), features)
    price = (d + 2) * math.log(len(features)) / 2 + d * (d + 1) / 2
    doubt = -np.vdot(state.memberships, state.log_memberships)
    return float(state.log_likelihood - doubt - len(state.memberships) * price)
