"""Soft k-means and its Gibbs sampler. Data is held as (columns, objects) and is centred."""

import math

import numpy as np

from ..._kernels.jit import kernel
from ..._kernels.normal import quantile
from ..._kernels.random import random_unit, random_word
from ..._kernels.vector import dot, total
from ..._types import Floats
from .assignments import fill_softmax


@kernel
def fill_memberships(data: Floats, centres: Floats, beta: float, out: Floats) -> None:
    """Set out[a, i] ∝ exp(−β·‖x_i − μ_a‖²)."""
    for cluster in range(len(centres)):
        out[cluster, :] = -dot(centres[cluster], centres[cluster])
    for column in range(len(data)):
        values = data[column]
        for cluster in range(len(centres)):
            row, weight = out[cluster], 2.0 * centres[cluster, column]
            for i in range(values.size):
                row[i] += weight * values[i]
    fill_softmax(out, beta, out)


@kernel
def soft_k_means(
    data: Floats, centres: Floats, beta: float, tolerance: float, steps: int, memberships: Floats
) -> bool:
    """Move the centres for up to `steps` steps; return whether they came to rest."""
    sizes = np.empty(len(centres))
    for _ in range(steps):
        fill_memberships(data, centres, beta, memberships)
        for cluster in range(len(centres)):
            sizes[cluster] = total(memberships[cluster])
        moved = 0.0
        for column in range(len(data)):
            for cluster in range(len(centres)):
                if sizes[cluster] > 1e-200:
                    mean = dot(memberships[cluster], data[column]) / sizes[cluster]
                    moved += (mean - centres[cluster, column]) ** 2
                    centres[cluster, column] = mean
        if moved < tolerance**2:
            return True
    return False


@kernel
def gibbs_sweeps(
    data: Floats, centres: Floats, beta: float, prior_variance: float, key: np.uint64, sweeps: int
) -> tuple[Floats, Floats]:
    """Alternate draws of labels and of centres; return the mean memberships and the mean centres."""
    k, (d, n) = len(centres), data.shape
    chances, labels = np.empty((k, n)), np.empty((k, n))
    mean_chances, mean_centres = np.zeros((k, n)), np.zeros((k, d))
    for sweep in range(sweeps):
        sweep_key = random_word(key, sweep)
        fill_memberships(data, centres, beta, chances)
        labels[:] = 0.0
        for i in range(n):
            remaining, label = random_unit(sweep_key, i), 0
            for cluster in range(k - 1):
                remaining -= chances[cluster, i]
                label += remaining > 0.0
            labels[label, i] = 1.0
        for cluster in range(k):
            precision = 2.0 * beta * total(labels[cluster]) + 1.0 / prior_variance
            for column in range(d):
                mean = 2.0 * beta * dot(labels[cluster], data[column]) / precision
                noise = quantile(random_unit(sweep_key, n + cluster * d + column))
                centres[cluster, column] = mean + noise / math.sqrt(precision)
                mean_centres[cluster, column] += mean / sweeps
            for i in range(n):
                mean_chances[cluster, i] += chances[cluster, i] / sweeps
    return mean_chances, mean_centres
