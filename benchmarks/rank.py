"""select_rank beside Gavish–Donoho, Minka and bi-cross-validation. Seeds below 1000 served for tuning."""

import common

# isort: split
import itertools
import warnings

import numpy as np
from sklearn.decomposition import PCA

import ascsample as asc
from ascsample.experiments.boolean_data import five_patterns, with_coin_flips

warnings.simplefilter("ignore")
SEEDS = range(1000, 1030)
MAX_RANK = 12


def gavish_donoho(X, rng):
    """The hard threshold for an unknown noise level, with their cubic approximation of its factor."""
    values, aspect = np.linalg.svd(X, compute_uv=False), min(X.shape) / max(X.shape)
    return np.count_nonzero(values > np.polyval([0.56, -0.95, 1.82, 1.43], aspect) * np.median(values))


def minka(X, rng):
    """scikit-learn centres each column, which takes away one component; so the mean counts as one more."""
    return PCA("mle").fit(X).n_components_ + (np.sum(X.mean(axis=0) ** 2) * len(X) > 2 * X.var(axis=0).sum())


def bi_cross_validation(X, rng):
    """Hold out each quarter of a 2 × 2 split, three times over."""
    errors = np.zeros(MAX_RANK + 1)
    for _ in range(3):
        rows, columns = (rng.permutation(size) % 2 == 0 for size in X.shape)
        for r, c in itertools.product((rows, ~rows), (columns, ~columns)):
            left, values, right = np.linalg.svd(X[~r][:, ~c], full_matrices=False)
            down, across = X[r][:, ~c] @ right.T / values, left.T @ X[~r][:, c]
            errors += [((X[r][:, c] - down[:, :k] @ across[:k]) ** 2).sum() for k in range(MAX_RANK + 1)]
    return errors.argmin()


def boolean(share):
    def case(rng):
        clean = five_patterns(rng)
        return [with_coin_flips(rng, clean, share).astype(float) for _ in range(2)], clean

    return case


def gaussian(strength):
    def case(rng):
        left, right = (np.linalg.qr(rng.standard_normal((size, 5)))[0] for size in (200, 100))
        return list(strength * 20_000**0.25 * left @ right.T + rng.standard_normal((2, 200, 100))), None

    return case


CASES = {f"Boolean, {share:.0%} noise": (boolean(share), 5) for share in (0.05, 0.4, 0.6, 0.7, 0.8)}
CASES |= {
    "pure noise": (boolean(1.0), 0),
    "Gaussian, strong": (gaussian(3), 5),
    "Gaussian, weak": (gaussian(1.5), 5),
}


def accuracy():
    rows = []
    for name, (case, rank) in CASES.items():
        found, wrong_bits = [], []
        for seed in SEEDS:
            (X, X2), clean = case(rng := np.random.default_rng(seed))
            ours = asc.select_rank(X, rng=seed)
            peers = [peer(X - X.mean(), rng) for peer in (gavish_donoho, minka, bi_cross_validation)]
            found.append([ours.best, *peers, asc.select_rank(X, X2, rng=seed).best])
            wrong_bits.append(100 * (ours.denoised != clean).mean())
        bits = f"{common.means_with_errors(wrong_bits, 2)[0]}%" if rank and clean is not None else ""
        rows.append([name, *(np.array(found) == rank).sum(axis=0), bits])
    header = [
        "right, of 30",
        "capacity",
        "Gavish–Donoho",
        "Minka",
        "bi-cross-validation",
        "capacity, two matrices",
        "wrong bits left",
    ]
    common.publish("rank", header, rows)


def speed():
    rng = np.random.default_rng(1000)
    X = 0.3 * rng.standard_normal((10_000, 5)) @ rng.standard_normal((5, 2000)) + rng.standard_normal(
        (10_000, 2000)
    )
    ours, selection = common.timed(asc.select_rank, X)
    assert selection.best == 5
    theirs = common.timed(np.linalg.svd, X, False)[0]
    common.publish_speeds(
        "rank-speed", [("select and denoise, 10,000 × 2,000", ours, "one full SVD", theirs, "")]
    )


if __name__ == "__main__":
    if common.wants("speed"):
        speed()
    if common.wants("accuracy"):
        accuracy()
