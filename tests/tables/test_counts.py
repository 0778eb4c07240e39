import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import ascsample as asc
from ascsample.tables.columns import checked_features
from ascsample.tables.counts import fit_normaliser, normalised
from ascsample.tables.thinning import shares_to_keep, thinned

NOISE = 0.2  # of a count's mean, beyond Poisson's


def simulate(rng, rows=40, columns=200, mean=100, kept=0.6, changed=0, fold=3):
    """Return counts, two classes and the depths. Class 1 has the share `kept` of the depth."""
    y = np.arange(rows) % 2
    depths = rng.lognormal(0, 0.2, rows) * np.where(y, kept, 1)
    means = np.outer(depths, mean * rng.lognormal(-0.5, 1, columns))
    means[y == 1, :changed] *= fold
    return rng.poisson(means * rng.gamma(NOISE**-2, NOISE**2, means.shape)).astype(float), y, depths


def fit(X, counts="auto"):
    return fit_normaliser(checked_features(X, has_target=True), counts)


def logs(X, y, counts=True):
    values = normalised(checked_features(X, has_target=True), counts, y).features.values
    return values.toarray() if sparse.issparse(values) else values


def scale(rng, top):
    """Ratings by people of whom some rate everything higher."""
    return np.clip(rng.normal(rng.normal(top / 2, top / 4, (60, 1)), top / 4, (60, 80)).round(), 0, top)


OTHERS = {
    "genotypes of mixed ancestry": lambda rng: rng.binomial(2, rng.uniform(0.1, 0.5, (60, 1)), (60, 300)),
    "rare variants": lambda rng: rng.binomial(2, rng.uniform(0.01, 0.08, (60, 1)), (60, 300)),
    "0 and 1": lambda rng: rng.random((60, 300)) < rng.random((60, 1)),
    "ratings to 5": lambda rng: 1 + scale(rng, 4),
    "ratings to 100": lambda rng: scale(rng, 100),
    "ratings with a typing error": lambda rng: (
        1 + scale(rng, 4) + 50 * (np.arange(4800).reshape(60, 80) == 7)
    ),
    "pixels": lambda rng: load_digits().data,
    "measurements": lambda rng: rng.lognormal(rng.normal(4, 1, (60, 1)), 1, (60, 300)),
    "intensities with gaps": lambda rng: (simulate(rng)[0] + 1) * 1000 * (rng.random((40, 200)) > 0.1),
    "signed whole numbers": lambda rng: simulate(rng)[0] - 100,
    "few columns": lambda rng: simulate(rng, columns=20)[0],
    "one depth": lambda rng: rng.poisson(rng.lognormal(3, 1, 300), (40, 300)),
    "one depth, and half change": lambda rng: rng.poisson(
        100 + 200 * np.outer(np.arange(40) % 2, np.arange(80) % 2)
    ),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_what_is_not_counts_with_depths_stays(kind):
    assert fit(OTHERS[kind](np.random.default_rng(0))) is None


@pytest.mark.parametrize(("rows", "columns", "mean"), [(6, 60, 100), (40, 1000, 0.3), (400, 100, 5)])
def test_counts_are_known(rows, columns, mean):
    X = simulate(np.random.default_rng(0), rows, columns, mean)[0]
    assert fit(X) and fit(sparse.csr_array(X))


def test_estimated_counts_are_counts_but_a_measurement_beside_counts_is_not():
    rng = np.random.default_rng(0)
    X, y, _ = simulate(rng)
    assert fit(X + rng.random(X.shape) * (np.arange(200) % 2)).kept.size == 200
    frame = pd.DataFrame(X).add_prefix("g").assign(weight=rng.normal(70, 9, 40), town=list("abcd") * 10)
    values = logs(frame, y, "auto")
    assert_allclose(values[:, :200], logs(X, y))
    assert_array_equal(values[:, 200], frame["weight"])


@pytest.mark.parametrize(("changed", "fold", "size"), [(0, 1, 1), (3, 20, 1000), (60, 3, 1)])
def test_depths_are_not_moved_by_huge_genes_or_many_changes(changed, fold, size):
    errors = []
    for seed in range(10):
        X, y, depths = simulate(np.random.default_rng(seed), changed=changed, fold=fold)
        X[:, :changed] *= size
        error = np.log(fit(X, True).depths(X) / depths)
        errors.append(error[y == 1].mean() - error[y == 0].mean())
    # Less than half the standard error of one gene's difference between the classes.
    assert abs(np.mean(errors)) + 2 * stats.sem(errors) < NOISE * np.sqrt(4 / 40) / 2


@pytest.mark.parametrize(("rows", "mean"), [(40, 100), (300, 0.5), (300, 5)])
def test_depth_alone_gives_no_more_alarms_than_chance(rows, mean):
    """The ranks are tested by SciPy, since they are what the zeros of a shallow row move most."""
    alarms = 0
    for seed in range(30):
        X, y, _ = simulate(np.random.default_rng(seed), rows, mean=mean, kept=0.4)
        values = logs(X, y, "auto")
        values = values[:, values.any(axis=0)]
        alarms += stats.mannwhitneyu(values[y == 0], values[y == 1]).pvalue.min() < 0.05 / values.shape[1]
    assert alarms <= stats.binom.ppf(0.999, 30, 0.05)


def test_only_a_depth_that_follows_the_target_is_thinned():
    y = np.arange(40) % 2
    depths = np.repeat(np.geomspace(0.7, 1.4, 20), 2)
    assert_array_equal(shares_to_keep(depths, y), 1)
    assert_allclose(shares_to_keep(depths * (1 + y), np.array(["a", "b"])[y]), 1 / (1 + y))
    assert_allclose(shares_to_keep(depths, np.log(depths)), 0.7 / depths)
    kept = thinned(np.arange(1000.0)[None] + 50, np.array([0.3]))
    total = 549_500
    assert abs(kept.sum() - 0.3 * total) < 4 * np.sqrt(0.21 * total)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    mean=st.sampled_from([0.5, 5, 1e4]),
    kept=st.sampled_from([1, 0.3]),
    gaps=st.sampled_from([0, 0.1]),
    has_empty_row=st.booleans(),
)
def test_neither_storage_nor_the_order_of_rows_matters(seed, mean, kept, gaps, has_empty_row):
    rng = np.random.default_rng(seed)
    X, y, _ = simulate(rng, 20, 60, mean, kept)
    X[rng.random(X.shape) < gaps] = np.nan
    X[0] *= not has_empty_row
    values, order = logs(X, y), rng.permutation(20)
    assert_allclose(logs(sparse.csr_array(X), y), values, atol=1e-9)
    assert_allclose(logs(X[order], y[order]), values[order], atol=1e-9)
    used = fit(X, True).kept
    assert_array_equal(np.isnan(values[:, used]), np.isnan(X[:, used]))
    assert not values[X == 0].any()


@pytest.mark.parametrize("counts", ["auto", True])
def test_whole_numbers_that_are_no_counts_gain_no_signal_from_the_depth(counts):
    rng = np.random.default_rng(0)
    X, y, _ = simulate(rng, rows=200, kept=0.4)
    others = {
        "age": rng.integers(40, 70, 200),
        "year": rng.integers(2015, 2024, 200),
        "sex": y[::-1].cumsum() % 2,
    }
    frame = pd.DataFrame(X).add_prefix("g").assign(**others)
    result = normalised(checked_features(frame, has_target=True), counts, y)
    assert "did not take 'age', 'year', 'sex' as counts" in result.summary
    assert_array_equal(result.features.values[:, 200:], frame[list(others)])
    assert_array_equal(logs(sparse.csr_array(frame.to_numpy()), y)[:, 200:], frame[list(others)])


def test_a_year_beside_sparse_counts_changes_neither_their_filter_nor_their_depths():
    rng = np.random.default_rng(0)
    X, y, _ = simulate(rng, mean=0.3)
    assert_allclose(logs(np.column_stack([X, rng.integers(2000, 2020, 40)]), y)[:, :-1], logs(X, y))


def test_small_counts_of_six_rows_are_seldom_taken_for_measurements():
    rng = np.random.default_rng(0)
    tables = [simulate(rng, rows=6, columns=2000, mean=3)[:2] for _ in range(100)]
    fits = [fit_normaliser(checked_features(X, has_target=True), True, y) for X, y in tables]
    assert sum(each.kept.size + each.dropped.size < 2000 for each in fits) <= stats.binom.isf(1e-3, 100, 0.02)


def test_a_gene_that_rises_where_the_depth_falls_is_still_a_count():
    X, y, _ = simulate(np.random.default_rng(0), rows=100, kept=1 / 4, changed=5, fold=4)
    assert normalised(checked_features(X, has_target=True), "auto", y).normaliser.kept.size == 200


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize("estimator", [None, KMeans()], ids=["mixtures", "k-means"])
def test_clusters_of_counts_are_not_those_of_depth(tables, estimator):
    rng = np.random.default_rng(0)
    kinds = np.arange(90) % 3
    depths = np.where(np.arange(90) % 2, 1, 5)
    means = depths[:, None] * rng.lognormal(3, 1, 60) * rng.lognormal(0, 0.3, (3, 60))[kinds]
    frames = [pd.DataFrame(rng.poisson(means)).add_prefix("g") for _ in range(tables)]
    with pytest.warns(UserWarning, match="took 60 columns as counts"):
        selection = asc.select_clusters(*frames, estimator=estimator, rng=0)
    assert_array_equal(selection.labels, kinds)
    assert_allclose(selection.centres[0], np.mean(frames, axis=0)[kinds == 0].mean(axis=0))
    assert asc.select_clusters(*frames, counts=False, rng=0).best != 3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_clusterer_gets_normalised_counts_under_their_names(frame):
    X = pd.DataFrame(simulate(np.random.default_rng(0))[0]).add_prefix("g")
    by_name = make_pipeline(make_column_transformer(("passthrough", ["g0", "g1"])), KMeans())
    selection = asc.select_clusters(frame(X), estimator=by_name, counts=True, rng=0)
    normal = pd.DataFrame(logs(X, None), columns=X.columns)
    expected = asc.select_clusters(normal, estimator=by_name, counts=False, rng=0)
    assert_allclose(selection.raw_capacity, expected.raw_capacity)


def test_the_selector_says_so_and_returns_the_columns_as_they_came():
    X, y, _ = simulate(np.random.default_rng(0), changed=5, fold=4)
    X[:, -1] = np.arange(40) == 3
    with pytest.warns(UserWarning, match="took 200 columns as counts.*left out 1 .*counts=False") as caught:
        selector = asc.CapacitySelector(random_state=0).fit(X, y)
    assert len(caught) == 1
    assert_array_equal(selector.transform(X), X[:, :5])
    assert selector.pvalues_[-1] == 1
    assert asc.CapacitySelector(counts=False, random_state=0).fit(X, y).k_ > 100
    assert_array_equal(asc.CapacitySelector(counts=True, random_state=0).fit(X, y).scores_, selector.scores_)


def test_every_other_way_in_takes_the_depth_out():
    X, y, _ = simulate(np.random.default_rng(0), kept=0.3)
    frame = pd.DataFrame(X).add_prefix("g")
    assert [asc.forecast(X, y, counts=each, rng=0).has_signal for each in (True, False)] == [False, True]
    tables = [
        asc.compare_scores(table, y, "f", counts=each, splits=3, rng=0)
        for table, each in ((X, True), (logs(X, y), False))
    ]
    assert tables[0].rows == tables[1].rows
    assert asc.CapacitySelector(rule="joint", counts=True, random_state=0).fit(frame, y).k_ == 0
    by_ridge = asc.CapacitySelector(RidgeClassifier(), counts=True, splits=2, permutations=19, random_state=0)
    scores = by_ridge.fit(frame, y).scores_
    assert_allclose(scores, by_ridge.set_params(counts=False).fit(logs(X, y), y).scores_)


def test_new_rows_are_treated_as_the_fitted_ones():
    X, y, _ = simulate(np.random.default_rng(0), rows=100, changed=2, fold=4)
    model = pickle.loads(pickle.dumps(asc.SparseClassifier(counts=True, random_state=0).fit(X[:60], y[:60])))
    chances = model.predict_proba(X[60:])
    assert model.score(X[60:], y[60:]) > 0.9
    assert_allclose(model.predict_proba(5 * X[60:]), chances)
    assert_allclose(model.predict_proba(X[60:61]), chances[:1])
    assert_allclose(model.predict_proba(sparse.csr_array(X[60:])), chances)
    with pytest.raises(ValueError, match="negative"):
        model.predict(-X)


@pytest.mark.parametrize(
    ("X", "counts", "cause"),
    [
        (np.ones((9, 3)), "yes", 'must be "auto", True or False'),
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, -2, 3]}), True, "the column 'b'"),
        (1e200 * np.ones((9, 3)), True, "at most 1e.15"),
        (np.eye(9), True, "takes 2 columns"),
    ],
)
def test_bad_input(X, counts, cause):
    with pytest.raises(ValueError, match=cause):
        fit(X, counts)
