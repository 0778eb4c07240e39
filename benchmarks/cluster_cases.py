"""The tables on which the choice of k is measured."""

import itertools

import numpy as np
from scipy.spatial.distance import pdist

BLOBS = list(itertools.product(range(1, 7), (2, 10), (4, 6)))


def blobs(rng, k, d, apart, n=300):
    """Unit Gaussians whose two nearest centres are exactly `apart`, and none more than five times that."""
    centres = np.zeros((1, d))
    while k > 1 and (len(centres) < k or pdist(centres).max() > 5 * pdist(centres).min()):
        centres = rng.random((k, d))
    centres *= apart / pdist(centres).min() if k > 1 else 1
    return centres[np.arange(n) % k] + rng.standard_normal((n, d))


def measured_twice(rng, n):
    return blobs(rng, 4, 10, 8, n) + rng.standard_normal((2, n, 10))


NOISE = {
    "stretched Gaussian": lambda rng: rng.standard_normal((300, 4)) * [5, 2, 1, 1],
    "uniform": lambda rng: rng.random((300, 2)),
    "exponential": lambda rng: rng.exponential(size=(300, 3)),
}
HARD = {
    "overlapping, 3 apart (2)": lambda rng: blobs(rng, 2, 2, 3),
    "overlapping, 2 apart (2)": lambda rng: blobs(rng, 2, 2, 2),
    "parallel and elongated (3)": lambda rng: (
        rng.standard_normal((300, 2)) * [12, 1] + np.outer(np.arange(300) % 3, [0, 6])
    ),
}
