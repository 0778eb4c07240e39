"""Three ways to part a table's rows: a Gaussian mixture, a user's own clusterer, and k-means.

A mixture's covariances are shrunk towards a shared one, so that small clusters stay sound. `pair_scores`
gives the capacity of two partitions of the same objects, with their centres held fixed.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from ..._core.threads import spans
from ..._core.types import Floats, Ints
from ...tables.estimators import seeded_clone
from .assignments import tempered

_MOST_STEPS = 30
_SETTLED = 1e-3  # nats a row; a step that gains less ends the fit
_LEAST_VARIANCE = 1e-9  # the columns' mean variance is 1
_BLOCK_ROWS = 2048

_column_pairs = cache(np.triu_indices)

_RELATIVE_BETAS = np.geomspace(0.25, 100, 12)
_RIDGE = 1e-4

_METRIC_ROWS = 500  # the work grows as their square
_METRIC_ROUNDS = 6  # by which long, parallel clusters have come apart
_NEAR_SHARE = 0.1  # of the rows; less than a cluster's share, and enough to reach across its width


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
    log_likelihood: float


def _expect(mixture: Mixture, features: Floats) -> _Expectation:
    logs = mixture.coefficients @ features.T
    highest = logs.max(axis=0)
    logs = np.maximum(logs - highest, -50.0)  # smaller weights would only be slow
    weights = np.exp(logs)
    totals = weights.sum(axis=0)
    return _Expectation(weights / totals, float((highest + np.log(totals)).sum()))


def refined(features: Floats, labels: Ints) -> Ints:
    """Improve `labels` by expectation–maximisation."""
    state = _expect(mixture_of(features, labels), features)
    for _ in range(_MOST_STEPS):
        previous, state = state, _expect(_fitted(state.memberships @ features), features)
        if abs(state.log_likelihood - previous.log_likelihood) < _SETTLED * len(features):
            break
    return np.asarray(state.memberships.argmax(axis=0))


def merit(features: Floats, labels: Ints) -> float:
    """Return the mixture's log likelihood, less the clusters' price.

    A cluster pays Schwarz's price for its centre, weight and scale, and Akaike's for its shape.
    """
    d = _columns(features)
    price = (d + 2) * math.log(len(features)) / 2 + d * (d + 1) / 2
    return float(_expect(mixture_of(features, labels), features).log_likelihood - (labels.max() + 1) * price)


class Clusterer:
    """A user's scikit-learn clusterer, to be fitted for a given number of clusters.

    `has_count` is false for one that finds the number itself, as DBSCAN does.
    """

    def __init__(self, estimator: Any, seed: int) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "fit_predict"):
            raise TypeError(
                f"estimator must be a scikit-learn clusterer, with fit_predict, got {estimator!r}"
            )
        self._estimator = seeded_clone(estimator, seed)
        settings = estimator.get_params()
        prefix = ""
        while hasattr(estimator, "steps"):
            name, estimator = estimator.steps[-1]
            prefix += f"{name}__"
        self._count = next(
            (prefix + name for name in ("n_clusters", "n_components") if prefix + name in settings), None
        )
        self.has_count = self._count is not None and settings.get(f"{prefix}distance_threshold") is None

    def labels(self, X: Any, count: int) -> Ints:
        fresh = clone(self._estimator)
        if self.has_count:
            fresh.set_params(**{self._count or "": count})
        return np.asarray(fresh.fit_predict(X), np.int64)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def quiet_single_thread() -> Iterator[None]:
    """Keep k-means' sums in one order, and silence its remark that duplicate rows left a cluster empty."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


@dataclass(frozen=True)
class Partition:
    points: Floats
    centres: Floats
    labels: Ints

    @property
    def residuals(self) -> Floats:
        return np.asarray(self.points - self.centres[self.labels])

    @property
    def logits(self) -> Floats:
        """−‖x_i − μ_a‖², up to a constant for each object."""
        return np.asarray(2 * self.centres @ self.points.T - (self.centres**2).sum(axis=1, keepdims=True))


def k_means(
    points: Floats, k: int, rng: Generator, start: Floats | None = None, restarts: int = 3
) -> Partition:
    options = {"n_init": restarts} if start is None else {"n_init": 1, "init": start}
    with _thread_pools().limit(limits=1, user_api="openmp"):  # OpenMP's limit belongs to the calling thread
        fit = KMeans(k, **options, random_state=rng.integers(2**31)).fit(points)
    return Partition(points, fit.cluster_centers_, fit.labels_.astype(np.int64))


def whitening(residuals: Floats) -> tuple[Floats, float]:
    """Return the map that makes the residuals round, and the log of their volume."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    variances = variances.clip(0) + _RIDGE * variances.mean() + 1e-30
    return axes / np.sqrt(variances), float(np.log(variances).sum())


def local_metric(points: Floats) -> Floats:
    """Return the linear map under which the steps between near rows are round.

    Near rows mostly share a cluster, so this finds the clusters' shape before their number is known
    (the method of Art, Gnanadesikan and Kettenring).
    """
    points = points[:_METRIC_ROWS]
    near = max(int(_NEAR_SHARE * len(points)), 2)  # with the row itself
    metric = whitening(points - points.mean(axis=0))[0]
    for _ in range(_METRIC_ROUNDS):
        turned = points @ metric
        neighbours = cdist(turned, turned, "sqeuclidean").argpartition(near - 1, axis=1)[:, :near]
        metric = whitening((points[neighbours] - points[:, None]).reshape(-1, points.shape[1]))[0]
    return metric


def learn_metric(points: Floats, k: int, rng: Generator) -> Floats:
    """Return the linear map under which k clusters of one shared shape are round.

    k-means alternates with whitening its residuals, from the plain and from the whitened table, and
    the fit with the least residual volume wins (Friedman and Rubin's criterion).
    """
    overall = whitening(points - points.mean(axis=0))[0]
    fits = []
    for metric in (np.eye(points.shape[1]), overall, overall, overall):
        fit = k_means(points @ metric, k, rng, restarts=1)
        for _ in range(10):
            centres = np.linalg.lstsq(metric.T, fit.centres.T, rcond=None)[0].T
            metric, volume = whitening(points - centres[fit.labels])
            previous, fit = fit.labels, k_means(points @ metric, k, rng, centres @ metric)
            if np.array_equal(previous, fit.labels):
                break
        fits.append((volume, metric))
    return min(fits, key=lambda pair: pair[0])[1]


def pair_scores(first: Partition, second: Partition) -> Floats:
    """Return each object's share of the capacity, at the best of a dozen β around 1/(2σ²)."""
    variance = max(0.5 * float(np.mean(first.residuals**2) + np.mean(second.residuals**2)), 1e-12)
    values = tempered(first.logits, second.logits, 2 / variance)(_RELATIVE_BETAS / (2 * variance))
    means = values.mean(axis=0)
    return np.asarray(values[:, means.argmax()] * (means.max() > 0))
