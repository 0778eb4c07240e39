"""The talk's Gaussian mixtures, and what is measured on them."""

from typing import Any

import numpy as np
from numpy.random import Generator

from .._types import Floats
from ..models.clusters.mixture import mixture_capacity
from ..models.tables import standard_error

CURVE_COLUMNS = ("beta", "information", "stderr", "generalization_error", "generalization_stderr")
PHASE_MEASURES = ("separation", "overlap", "cosine", "information")
# Centres closer than this, in units of the sources' spread, have not split and so have no direction.
_UNSPLIT = 0.1


def two_sources(rng: Generator, n: int, d: int, separation: float) -> Floats:
    """Measure n objects twice. Each is one of two unit Gaussians, `separation` apart along axis 0."""
    tables = rng.standard_normal((2, n, d))
    tables[..., 0] += separation * (np.arange(n) % 2 - 0.5)
    return tables


def mean_curve(pairs: list[Floats], k: int, **options: Any) -> Floats:
    """Return a row for each of `CURVE_COLUMNS`, as means over the pairs of tables."""
    curves = (mixture_capacity(pair[0], pair[1], k, **options) for pair in pairs)
    runs = np.array(
        [[c.beta, c.value, c.stderr, c.generalization_error, c.generalization_stderr] for c in curves]
    )
    means = runs.mean(axis=0)
    if len(pairs) > 1:  # the spread between pairs replaces that within one
        means[[2, 4]] = standard_error(np.moveaxis(runs[:, [1, 3]], 0, -1))
    return np.asarray(means)


def critical_temperature(n: int, d: int, separation: float) -> float:
    """Return twice the top eigenvalue that the spiked covariance model predicts."""
    ratio = n / d
    spike = separation**2 / 4
    if ratio * spike**2 > 1:
        return 2 * (1 + spike) * (1 + 1 / (ratio * spike))
    return float(2 * (1 + ratio**-0.5) ** 2)


def phase_measures(tables: Floats, temperatures: Floats, rng: Generator, workers: int) -> Floats:
    """Return the centres' distance, its part along the true axis, their cosine, and the information."""
    curve = mixture_capacity(tables[0], tables[1], 2, betas=1 / temperatures, rng=rng, workers=workers)
    difference = curve.centres[:, 0] - curve.centres[:, 1]
    distance = np.linalg.norm(difference, axis=1)
    overlap = np.abs(difference[:, 0])
    cosine = np.where(distance > _UNSPLIT, overlap / np.maximum(distance, _UNSPLIT), 0.0)
    return np.array([distance, overlap, cosine, curve.value])
