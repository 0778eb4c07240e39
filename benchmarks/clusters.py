"""select_clusters beside silhouette, BIC and the gap statistic. Seeds below 1000 served for tuning."""

import common

# isort: split
import warnings
from concurrent.futures import ProcessPoolExecutor

import cluster_cases as cases
import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

import ascsample as asc

warnings.simplefilter("ignore")
SEEDS = range(1000, 1005)
SIZES = range(1, 9)


def k_means(X, k, seed):
    return KMeans(k, n_init=3, random_state=seed).fit(X)


def silhouette(X, seed):
    return max(SIZES[1:], key=lambda k: silhouette_score(X, k_means(X, k, seed).labels_))


def bic(X, seed):
    return min(
        SIZES,
        key=lambda k: GaussianMixture(k, covariance_type="tied", n_init=3, random_state=seed).fit(X).bic(X),
    )


def gap(X, seed):
    """Tibshirani's rule, against ten uniform tables in the principal-axis box."""
    turned = (X - X.mean(axis=0)) @ np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2].T
    boxes = np.random.default_rng(seed).uniform(turned.min(axis=0), turned.max(axis=0), (10, *turned.shape))
    logs = np.log([[k_means(table, k, seed).inertia_ for k in SIZES] for table in (X, *boxes)])
    gaps, errors = logs[1:].mean(axis=0) - logs[0], logs[1:].std(axis=0) * np.sqrt(1.1)
    return next((k for k in SIZES[:-1] if gaps[k - 1] >= gaps[k] - errors[k]), SIZES[-1])


METHODS = {
    "capacity": lambda X, seed: asc.select_clusters(X, rng=seed, workers=1).best,
    'capacity, shape="elongated"': lambda X, seed: (
        asc.select_clusters(X, shape="elongated", rng=seed, workers=1).best
    ),
    "gap statistic": gap,
    "BIC, shared covariance": bic,
    "silhouette": silhouette,
}
OTHERS = {
    "wine, standardised (3)": lambda rng: stats.zscore(datasets.load_wine().data),
    "iris (3)": lambda rng: datasets.load_iris().data,
    **cases.HARD,
}


def answers(case, seed):
    if isinstance(case, tuple):
        X = cases.blobs(np.random.default_rng([seed, *case]), *case)
    else:
        X = (cases.NOISE | OTHERS)[case](np.random.default_rng(seed))
    return [method(X, seed) for method in METHODS.values()]


def accuracy(pool):
    def run(names):
        tasks = [(name, seed) for name in names for seed in SEEDS]
        return np.reshape(list(pool.map(answers, *zip(*tasks, strict=True))), (len(names), len(SEEDS), -1))

    right = (run(cases.BLOBS) == np.array(cases.BLOBS)[:, :1, None]).sum(axis=(0, 1))
    rows = [
        ["blobs: right, of 120", *right],
        ["noise: answered 1, of 15", *(run(cases.NOISE) == 1).sum(axis=(0, 1))],
    ]
    for name, found in zip(OTHERS, run(OTHERS), strict=True):
        rows.append([name, *(" ".join(map(str, sorted(column))) for column in found.T)])
    common.publish("clusters", ["data (true k)", *METHODS], rows)


def speed():
    make = "X, X2 = cluster_cases.measured_twice(np.random.default_rng(1000), {})".format
    calls = {
        "one table": "asc.select_clusters(X, rng=0, workers=1)",
        "two tables": "asc.select_clusters(X, X2, rng=0, workers=1)",
    }
    steps = [
        (f"{name}, {n:,} → {10 * n:,} rows", make(n), make(10 * n), call)
        for name, call in calls.items()
        for n in (1000, 10_000)
    ]
    common.publish_growth("clusters-growth", steps, "import cluster_cases, numpy as np, ascsample as asc")


if __name__ == "__main__":
    if common.wants("speed"):
        speed()
    if common.wants("accuracy"):
        with ProcessPoolExecutor() as pool:
            accuracy(pool)
