"""CapacitySelector beside other selectors, on generated tables and on public ones."""

import common

# isort: split
import warnings
from functools import partial

import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.feature_selection import SelectFdr, SelectFwe, SelectKBest, f_classif, f_regression
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, lars_path
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ascsample as asc

warnings.simplefilter("ignore")
SEED = common.FIRST_SEED
F1_TABLES = {"lasso": 30, "L1, 5-fold": 30, "stability": 30, "moderated": 60}
SHUFFLED_COLUMNS = 500
NOISE_TABLES = {
    "moderated": 1000,
    "rank": 1000,
    "f": 500,
    "lasso": 200,
    "compare_scores": 200,
    "SelectFdr 5%": 1000,
    "L1, 5-fold": 40,
    "stability": 40,
}


def gaussian(rng, n, d):
    return rng.standard_normal((n, d))


def heavy_tailed(rng, n, d):
    return rng.standard_t(2, (n, d))


def blocks(rng, n, d):
    """Blocks of 50 columns, correlated at 0.7."""
    shared = np.repeat(rng.standard_normal((n, d // 50)), 50, axis=1)
    return 0.7**0.5 * shared + 0.3**0.5 * gaussian(rng, n, d)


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


# Each case maps a generator to (X, y, true columns).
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


def is_numeric(y):
    return y.dtype.kind == "f"


def capacity(X, y, seed, score="moderated", groups=None, **options):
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


def means(function, count, places):
    return common.means_with_errors(common.over_seeds(function, count), places)


def f1_score(name, which, seed):
    """`which` is a peer's name or one of our scores."""
    X, y, true = SIGNAL[name](np.random.default_rng(seed))
    kept = PEERS[which](X, y, seed) if which in PEERS else capacity(X, y, seed, which)
    return 2 * kept[true].sum() / (kept.sum() + len(true))


def accuracy():
    rows = []
    for name in SIGNAL:
        scores = ["moderated", "rank", "lasso"] if "regression" in name else ["moderated", "rank"]
        f1 = {
            which: means(partial(f1_score, name, which), F1_TABLES.get(which, 200), 3)[0]
            for which in (*scores, *PEERS)
        }
        rows += [[name, score, f1[score], *map(f1.get, PEERS)] for score in scores]
    common.publish("features-f1", ["case", "our score", "capacity", *PEERS], rows)


def is_false_alarm(name, which, seed):
    groups = np.repeat(np.arange(20), 5) if name == "repeated subjects" else None
    X = NOISE[name](np.random.default_rng(seed), 100, 500)
    y = (np.arange(100) if groups is None else groups) % 2
    if which in PEERS:
        return PEERS[which](X, y, seed).any()
    if which == "compare_scores":
        table = asc.compare_scores(
            X, y, "rank", groups=groups, splits=2, max_features=10, rng=seed, workers=1
        )
        return table["pvalue"][0] <= 0.05
    permutations = 39 if which == "lasso" else 199
    return capacity(X, y, seed, which, groups, splits=2, permutations=permutations).any()


def noise():
    rows = [
        [name, *(means(partial(is_false_alarm, name, which), n, 3)[0] for which, n in NOISE_TABLES.items())]
        for name in NOISE
    ]
    header = ["noise", *(f"{which} ({n} tables)" for which, n in NOISE_TABLES.items())]
    common.publish("features-noise", header, rows)


def columns_kept(load, seed):
    """Add shuffled columns to a real table; count the real and the added ones that we and SelectFdr keep."""
    X, y = load(return_X_y=True)
    real = X.shape[1]
    rng = np.random.default_rng(seed)
    X = np.hstack([X, rng.permuted(X[:, rng.integers(real, size=SHUFFLED_COLUMNS)], axis=0)])
    masks = capacity(X, y, seed), fdr(X, y, seed)
    return [count for kept in masks for count in (kept[:real].sum(), kept[real:].sum())]


def added_noise():
    loaders = {"wine (13)": datasets.load_wine, "breast cancer (30)": datasets.load_breast_cancer}
    rows = [[name, *means(partial(columns_kept, load), 100, 2)] for name, load in loaders.items()]
    header = ["table", "real columns kept", "noise kept", "SelectFdr 5%: real", "noise"]
    common.publish("features-real", header, rows)


def expression_rows(name, X, y):
    selectors = {
        "capacity": asc.CapacitySelector(random_state=SEED),
        '`rule="significant"`': asc.CapacitySelector(rule="significant", random_state=SEED),
        "SelectFdr 5%": SelectFdr(),
        "SelectFwe 5%": SelectFwe(),
    }
    folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=SEED).split(X, y))
    for label, selector in selectors.items():
        model = make_pipeline(selector, StandardScaler(), LogisticRegression(max_iter=1000))
        model.fit(X, y)  # compiles
        results = []
        for train, test in folds:
            seconds = common.timed(selector.fit, X[train], y[train])[0]
            model[1:].fit(selector.transform(X[train]), y[train])
            results.append((selector.get_support().sum(), model.score(X[test], y[test]), seconds))
        kept, accuracy, seconds = np.transpose(results)
        cells = *common.means_with_errors(kept, 0), *common.means_with_errors(accuracy, 3)
        yield [f"{name}, {len(X)} × {X.shape[1]:,}", label, *cells, common.duration(np.median(seconds))]


def public(folder):
    rows = []
    for name in ("singh", "khan"):
        table = common.read_r(folder, name)[name]
        rows += expression_rows(name.title(), np.asarray(table["x"], float), np.asarray(table["y"], str))
    common.publish(
        "features-public", ["table", "selector", "columns kept", "accuracy", "time of a fit"], rows
    )


def speed():
    make = "X, y, _ = features.two_classes(5, d={}, k=50)(np.random.default_rng(1000))".format
    setup = "import features, numpy as np, ascsample as asc"
    call = "asc.CapacitySelector(random_state=0).fit(X, y)"
    common.publish_growth(
        "features-growth",
        [(f"200 rows, {d:,} → {10 * d:,} columns", make(d), make(10 * d), call) for d in (2000, 20_000)],
        setup,
    )
    X, y, _ = two_classes(5, d=20_000, k=50)(np.random.default_rng(SEED))
    ours, theirs = common.best_times(lambda: capacity(X, y, 0), lambda: k_best(X, y, 0), seconds=3)
    common.publish_speeds("features-speed", [("fit 200 × 20,000", ours, "KBest, 5-fold", theirs)])


if __name__ == "__main__":
    common.run(__doc__, speed, accuracy, noise, added_noise, public)
