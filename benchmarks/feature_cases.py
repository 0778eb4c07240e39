"""The tables on which feature selection is measured. Each case maps a generator to (X, y, true columns)."""

import numpy as np


def gaussian(rng, n, d):
    return rng.standard_normal((n, d))


def heavy_tailed(rng, n, d):
    return rng.standard_t(2, (n, d))


def blocks(rng, n, d):
    """Blocks of 50 columns, correlated at 0.7."""
    return 0.7**0.5 * np.repeat(rng.standard_normal((n, d // 50)), 50, axis=1) + 0.3**0.5 * gaussian(
        rng, n, d
    )


def subjects(rng, n, d):
    """Five rows a subject, correlated at 0.5."""
    return np.repeat(rng.standard_normal((n // 5, d)), 5, axis=0) + gaussian(rng, n, d)


def two_classes(z, noise=gaussian, n=200, d=2000, k=20):
    """z is the expected t statistic of a true column at unit variance."""

    def case(rng):
        X, y, true = noise(rng, n, d), np.arange(n) % 2, rng.choice(d, k, replace=False)
        X[:, true] += np.outer(y, np.broadcast_to(z, k) * 2 / np.sqrt(n))
        return X, y, true

    return case


def regression(rng, n=200, d=2000):
    """Ten coefficients of ±1, unit noise, and AR(0.8) columns."""
    X, true = gaussian(rng, n, d), rng.choice(d, 10, replace=False)
    for j in range(1, d):
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    return X, X[:, true] @ rng.choice([-1, 1], 10) + rng.standard_normal(n), true


SIGNAL = {
    "z = 3": two_classes(3),
    "z = 4": two_classes(4),
    "z = 6": two_classes(6),
    "z = 2 … 8": two_classes(np.linspace(2, 8, 20)),
    "blocks, z = 5": two_classes(5, blocks),
    "t₂ noise, unit shift": two_classes(np.sqrt(200) / 2, heavy_tailed),
    "correlated regression": regression,
}
NOISE = {
    "Gaussian": gaussian,
    "Student t₂": heavy_tailed,
    "correlated blocks": blocks,
    "repeated subjects": subjects,
}


def f1(selected, true):
    return 2 * selected[true].sum() / (selected.sum() + len(true))


def with_shuffled_columns(X, rng, count=500):
    return np.hstack([X, rng.permuted(X[:, rng.integers(X.shape[1], size=count)], axis=0)])
