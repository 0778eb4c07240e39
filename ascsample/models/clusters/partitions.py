"""k-means fits, and the capacity of a pair of them with the centres held fixed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._optional import require
from ..._types import Floats, Ints
from .assignments import tempered

_RELATIVE_BETAS = np.geomspace(0.25, 100, 12)
_RIDGE = 1e-4


@cache
def _thread_pools() -> Any:
    require("sklearn.cluster", "learn")
    return require("threadpoolctl", "learn").ThreadpoolController()


@contextmanager
def quiet_single_thread() -> Iterator[None]:
    """Keep k-means' sums in one order, and silence its remark that duplicate rows left a cluster empty."""
    with _thread_pools().limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", require("sklearn.exceptions", "learn").ConvergenceWarning)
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
        fit = (
            require("sklearn.cluster", "learn")
            .KMeans(k, **options, random_state=rng.integers(2**31))
            .fit(points)
        )
    return Partition(points, fit.cluster_centers_, fit.labels_.astype(np.int64))


def whitening(residuals: Floats) -> tuple[Floats, float]:
    """Return the map that makes the residuals round, and the log of their volume."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    variances = variances.clip(0) + _RIDGE * variances.mean() + 1e-30
    return axes / np.sqrt(variances), float(np.log(variances).sum())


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
