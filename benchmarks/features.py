"""CapacitySelector beside four other selectors. Seeds below 1000 served for tuning and are not used here."""

import common

# isort: split
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import feature_cases as cases
import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.feature_selection import SelectFdr, SelectKBest, f_classif, f_regression
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, lars_path
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import ascsample as asc

warnings.simplefilter("ignore")
FIRST_SEED = 1000


def is_numeric(y):
    return y.dtype.kind == "f"


def capacity(X, y, seed, score="rank", groups=None, **options):
    return asc.CapacitySelector(score, random_state=seed, **options).fit(X, y, groups).get_support()


def fdr(X, y, seed, alpha=0.05):
    return SelectFdr(f_regression if is_numeric(y) else f_classif, alpha=alpha).fit(X, y).get_support()


def k_best(X, y, seed):
    steps = (SelectKBest(f_regression), Ridge()) if is_numeric(y) else (SelectKBest(), LogisticRegression())
    grid = {"selectkbest__k": [1, 2, 5, 10, 20, 50, 100, 200]}
    return GridSearchCV(make_pipeline(*steps), grid, cv=5).fit(X, y).best_estimator_[0].get_support()


def l1(X, y, seed):
    logistic = LogisticRegressionCV(
        Cs=np.geomspace(0.02, 5, 8), l1_ratios=[1], solver="liblinear", random_state=seed
    )
    return (LassoCV(alphas=20, eps=0.02) if is_numeric(y) else logistic).fit(X, y).coef_.ravel() != 0


def stability(X, y, seed):
    """The Lasso path's first 40 steps on 50 half-samples, with the cut-off 0.6."""
    rng, votes = np.random.default_rng(seed), np.zeros(X.shape[1])
    for _ in range(50):
        rows = rng.permutation(len(y))[: len(y) // 2]
        votes[lars_path(stats.zscore(X[rows]), y[rows] - y[rows].mean(), method="lasso", max_iter=40)[1]] += 1
    return votes >= 30


PEERS = {
    "SelectFdr 5%": fdr,
    "SelectFdr 10%": partial(fdr, alpha=0.1),
    "KBest, 5-fold": k_best,
    "L1, 5-fold": l1,
    "stability": stability,
}
SLOW = ("lasso", "L1, 5-fold", "stability")


def signal_table(name, which, seed):
    """`which` is a peer's name or one of our scores."""
    X, y, true = cases.SIGNAL[name](np.random.default_rng(seed))
    return cases.f1(PEERS[which](X, y, seed) if which in PEERS else capacity(X, y, seed, which), true)


def noise_table(name, which, seed):
    groups = np.repeat(np.arange(20), 5) if name == "repeated subjects" else None
    X, y = (
        cases.NOISE[name](np.random.default_rng(seed), 100, 500),
        (np.arange(100) if groups is None else groups) % 2,
    )
    if which in PEERS:
        return PEERS[which](X, y, seed).any()
    if which == "compare_scores":
        return (
            asc.compare_scores(X, y, "rank", groups=groups, splits=2, max_features=10, rng=seed, workers=1)[
                "pvalue"
            ][0]
            <= 0.05
        )
    permutations = 39 if which == "lasso" else 199
    return capacity(X, y, seed, which, groups, splits=2, permutations=permutations).any()


def real_table(load, seed):
    X, y = load(return_X_y=True)
    X = cases.with_shuffled_columns(X, np.random.default_rng(seed))
    return [
        count
        for kept in (capacity(X, y, seed), fdr(X, y, seed))
        for count in (kept[:-500].sum(), kept[-500:].sum())
    ]


def speed():
    make = "X, y, _ = feature_cases.two_classes(5, d={}, k=50)(np.random.default_rng(1000))".format
    setup = "import feature_cases, numpy as np, ascsample as asc"
    call = "asc.CapacitySelector(random_state=0).fit(X, y)"
    common.publish_growth(
        "features-growth",
        [(f"200 rows, {d:,} → {10 * d:,} columns", make(d), make(10 * d), call) for d in (2000, 20_000)],
        setup,
    )
    X, y, _ = cases.two_classes(5, d=20_000, k=50)(np.random.default_rng(FIRST_SEED))
    ours, theirs = common.best_times(lambda: capacity(X, y, 0), lambda: k_best(X, y, 0), seconds=3)
    common.publish_speeds("features-speed", [("fit 200 × 20,000", ours, "KBest, 5-fold", theirs)])


def accuracy(pool):
    def means(function, count, places):
        return common.means_with_errors(
            pool.map(function, range(FIRST_SEED, FIRST_SEED + count), chunksize=5), places
        )

    rows = []
    for name in cases.SIGNAL:
        f1 = {
            which: means(partial(signal_table, name, which), 30 if which in SLOW else 200, 3)[0]
            for which in ("rank", *(["lasso"] if "regression" in name else []), *PEERS)
        }
        rows += [[name, ours, f1[ours], *map(f1.get, PEERS)] for ours in f1 if ours not in PEERS]
    common.publish("features-f1", ["case", "our score", "capacity", *PEERS], rows)
    counts = {
        "rank": 1000,
        "f": 500,
        "lasso": 200,
        "compare_scores": 200,
        "SelectFdr 5%": 1000,
        "L1, 5-fold": 40,
        "stability": 40,
    }
    rows = [
        [name, *(means(partial(noise_table, name, which), n, 3)[0] for which, n in counts.items())]
        for name in cases.NOISE
    ]
    common.publish(
        "features-noise", ["noise", *(f"{which} ({n} tables)" for which, n in counts.items())], rows
    )
    loaders = {"wine (13)": datasets.load_wine, "breast cancer (30)": datasets.load_breast_cancer}
    rows = [[name, *means(partial(real_table, load), 100, 2)] for name, load in loaders.items()]
    common.publish(
        "features-real", ["table", "real columns kept", "noise kept", "SelectFdr 5%: real", "noise"], rows
    )


if __name__ == "__main__":
    if common.wants("speed"):
        speed()
    if common.wants("accuracy"):
        with ProcessPoolExecutor() as pool:
            accuracy(pool)
