"""The default score: its parts against plain linear algebra, and its level and power in awkward designs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special, stats

import ascsample as asc
from ascsample.features.least_squares import Block
from ascsample.features.scoring import make_score
from ascsample.features.shrinkage import fitted_prior, trend_basis
from ascsample.tables.prepared import prepared
from tests import designs


def scorer(X, y=None, groups=None, covariates=None, name="moderated"):
    table = prepared(X, y, groups, covariates, counts=False)
    design = table.design("auto")
    return make_score(name, table.features.part(table.features.varying), design, np.uint64(0)), design


def scores(*table, **options):
    score, design = scorer(*table, **options)
    return score(design.outcome[None], None)[0]


def fit(table, score="moderated"):
    return asc.CapacitySelector(score, splits=2, random_state=0).fit(**table)


def as_normal(t, freedom):
    return np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 3), st.sampled_from(["dense", "sparse", "gaps"]), st.booleans())
def test_fits_and_sandwiches_are_those_of_least_squares(seed, width, form, has_groups):
    rng, rows = np.random.default_rng(seed), 40
    X = rng.normal(1, 1, (rows, 4)) * (rng.random((rows, 4)) < 0.7)
    X[rng.random(X.shape) < 0.15 * (form == "gaps")] = np.nan
    used = rng.random(rows) < 0.8
    regressors = np.column_stack([np.ones(rows), rng.exponential(size=(rows, width))]) * used[:, None]
    directions = np.linalg.qr(regressors)[0][:, 1:] * used[:, None]
    groups = np.eye(10)[rng.permutation(rows) % 10].T if has_groups else np.eye(rows)
    block = Block(sparse.csc_array(X) if form == "sparse" else X, has_intercept=True)
    fits = block.fit(directions.T[None], 1.0 * used[None])
    members = sparse.csr_array(groups) if has_groups else None
    sandwich = block.sandwich(directions.T[None], 1.0 * used[None], fits, members)
    for place, column in enumerate(X.T):
        seen = used & ~np.isnan(column)
        residual = np.zeros(rows)
        residual[seen] = (
            column[seen] - regressors[seen] @ np.linalg.lstsq(regressors[seen], column[seen], rcond=None)[0]
        )
        expected = (
            np.sum((groups @ (residual[:, None] * directions)) ** 2) * width / np.sum(directions[seen] ** 2)
        )
        assert (fits.total - fits.explained)[0, place] == pytest.approx(residual @ residual)
        assert sandwich[0, place] == pytest.approx(expected)


def test_with_many_rows_and_no_outliers_it_is_the_plain_t_test():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.uniform(-1, 1, (400, 30)) + 0.1 * y[:, None]
    assert_allclose(scores(X, y), as_normal(stats.ttest_ind(X[y == 0], X[y == 1]).statistic, 398), atol=1e-7)
    pairs = np.arange(400) // 2
    X[1::2] = X[::2] + rng.uniform(-0.9, 1, (200, 30))
    assert_allclose(
        scores(X, y, pairs), as_normal(stats.ttest_rel(X[::2], X[1::2]).statistic, 199), atol=1e-7
    )


def test_with_few_rows_it_is_smyths_moderated_t():
    rng, y, freedom = np.random.default_rng(0), np.arange(6) % 2, 4
    X = rng.normal(size=(6, 49)) * np.sqrt(5 / rng.chisquare(5, 49))  # too few columns for a trend
    variances = (X[::2].var(axis=0, ddof=1) + X[1::2].var(axis=0, ddof=1)) / 2
    logs = np.log(variances) - special.digamma(freedom / 2) + np.log(freedom / 2)
    excess = logs.var(ddof=1) - special.polygamma(1, freedom / 2)
    lent = 2 * optimize.brentq(lambda half: special.polygamma(1, half) - excess, 0.01, 1e3)
    prior = np.exp(logs.mean() + special.digamma(lent / 2) - np.log(lent / 2))
    shrunk = (freedom * variances + lent * prior) / (freedom + lent)
    t = (X[::2].mean(axis=0) - X[1::2].mean(axis=0)) / np.sqrt(shrunk * 2 / 3)
    assert_allclose(
        scores(X, y), as_normal(t, freedom + lent), rtol=1e-3
    )  # the prior's freedom is interpolated


def test_the_prior_follows_a_trend_and_finds_its_freedom():
    rng, means = np.random.default_rng(0), np.linspace(0, 3, 50_000)
    variances = np.exp(-means) * rng.f(4, 6, (1, means.size))
    prior, freedom = fitted_prior(variances, np.full((1, 1), 4.0), np.ones(means.size), trend_basis(means))
    assert freedom.item() == pytest.approx(6, rel=0.1)
    assert_allclose(prior[0], np.exp(-means), rtol=0.1)


def test_a_column_in_tiny_units_keeps_its_own_variance():
    rng, y = np.random.default_rng(0), np.arange(12) % 2
    X = rng.normal(size=(12, 500))
    X[:, 0] = 1e-4 * (X[:, 0] + 10 * y)
    assert scores(X, y).argmax() == 0


@pytest.mark.parametrize("members", [50, 10])
def test_it_does_not_saturate_and_withstands_outliers(members):
    rng, y = np.random.default_rng(0), np.arange(100) < members
    X = rng.normal(size=(100, 1)) + np.outer(y, [2, 4, 8, 16, 32])
    X = np.hstack([X, designs.noise(rng)])
    clean = scores(X, y)[:5]
    assert np.all(np.diff(clean) > 1)
    X[[0, 99], :5] = [[-1e6], [1e6]]
    assert np.all(scores(X, y)[:5] > 0.6 * clean) and np.all(scores(X, y, name="f")[:5] < 3)


@pytest.mark.parametrize("design", designs.NOISE.values(), ids=list(designs.NOISE))
def test_the_best_score_of_noise_is_like_that_of_its_shuffles(design):
    """Beside four shuffles, the real table should have the best score in one case of five."""
    tables, wins = 50, 0
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        score, checked = scorer(**design(rng))
        draw = checked.rotated if score.is_rotated else checked.shuffled
        outcomes = np.array([checked.outcome, *(draw(rng) for _ in range(4))])
        wins += score(outcomes, None).max(axis=1).argmax() == 0
    assert wins <= stats.binom.isf(1e-3, tables, 1 / 5)


@pytest.mark.parametrize("design", designs.STRONG.values(), ids=list(designs.STRONG))
def test_strong_columns_are_found(design):
    selector = fit(design(np.random.default_rng(0)))
    assert selector.get_support()[: designs.TRUE].all() and selector.k_ < 2 * designs.TRUE


def test_a_skewed_mean_is_found_on_either_side():
    table = designs.skewed(np.random.default_rng(0))
    table["X"][:, :10] += np.repeat([-0.8, 0.8], 5)
    assert fit(table).get_support()[:10].all()


@pytest.mark.parametrize("names", [np.array(list("abcd")), np.arange(4)])
def test_subjects_as_a_covariate_work_as_pairs_do(names):
    table = designs.four_pairs(np.random.default_rng(0), effect=6)
    as_groups = fit(table)
    as_covariate = fit(table | {"groups": None, "covariates": names[table["groups"]]})
    assert_allclose(as_covariate.scores_, as_groups.scores_, atol=1e-7)
    assert_allclose(as_covariate.pvalues_, as_groups.pvalues_)
    assert_allclose(as_covariate.stability_, as_groups.stability_)


def test_subjects_that_fix_the_class_leave_nothing_to_test():
    table = designs.four_pairs(np.random.default_rng(0))
    selector = fit({"X": table["X"], "y": table["groups"] % 2, "covariates": table["groups"].astype(str)})
    assert selector.k_ == 0 and "no test is possible" in selector.reason_


def test_a_score_that_needs_shuffles_says_when_there_are_too_few():
    selector = fit(designs.three_a_class(np.random.default_rng(0), effect=8), "rank")
    assert selector.k_ == 0 and "too few distinct shuffles" in selector.reason_


def test_a_category_that_matches_six_rows_by_chance_is_no_discovery():
    table = designs.three_a_class(np.random.default_rng(0))
    table["X"] = pd.DataFrame(table["X"]).assign(flag=table["y"], kind=pd.Categorical([0, 1, 0, 1, 0, 2]))
    assert fit(table | {"X": table["X"].rename(columns=str)}).pvalues_[-2:].min() > 0.05


def test_a_category_of_the_subjects_does_not_drown_the_numbers():
    rng, subjects = np.random.default_rng(0), np.arange(300) // 10
    X = pd.DataFrame({"x": rng.normal(size=300), "kind": pd.Categorical(rng.integers(4, size=30)[subjects])})
    score, design = scorer(X, subjects % 2, subjects)
    squares = score(np.array([design.shuffled(rng) for _ in range(200)]), None) ** 2
    assert_allclose(squares.mean(axis=0), 1, atol=0.5)  # it would be about 20 for the category


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_any_mix_gives_the_same_sound_result_in_any_form(seed):
    rng = np.random.default_rng(seed)
    options = designs.random_options(rng)
    table = designs.mixed(rng, **options)
    selector = asc.CapacitySelector(splits=2, permutations=19, random_state=seed).fit(**table)
    by_score = np.argsort(selector.scores_)
    assert np.all(np.diff(selector.qvalues_[by_score]) <= 0) and selector.qvalues_.min() > 0
    assert selector.stability_.sum() == pytest.approx(selector.k_)
    other = table["X"].iloc[:, ::-1]
    other = other if options["categories"] else sparse.csr_array(other.to_numpy())
    assert_allclose(scores(**table | {"X": other})[::-1], scores(**table), atol=1e-7)


def test_a_sparse_table_scores_as_its_dense_form():
    rng = np.random.default_rng(0)
    X = rng.standard_t(2, (300, 20)) * (rng.random((300, 20)) < np.linspace(0.02, 0.9, 20))
    X[:, ::3] = np.where(rng.random((300, 7)) < 0.1, np.nan, X[:, ::3])
    trios = np.arange(300) // 3
    for y, groups in ((trios < 13, None), (rng.normal(size=300), trios), (trios % 3, trios), (None, trios)):
        assert_allclose(scores(sparse.csr_array(X), y, groups), scores(X, y, groups), atol=1e-7)


def test_a_forecast_from_three_rows_a_class():
    rng, y = np.random.default_rng(0), np.arange(6) % 2
    effects = stats.norm(0, 2)
    X = rng.normal(size=(6, 2000))
    X[:, :600] += np.outer(y, effects.rvs(600, random_state=rng))
    result = asc.forecast(X, y, rng=0)
    (row,) = result.at(48)
    truth = asc.support_recovery(2000, 600, 1, 48, effects=effects, test=asc.TTest(), assumed_k=50).agreement
    assert result.has_signal and row["agreement_low"] < truth < row["agreement_high"]
    assert "too few distinct shuffles" in repr(asc.forecast(X, y, score="rank", rng=0))


def test_a_strong_column_of_few_values_scores_about_as_under_the_plain_test():
    """Just half of these counts are 0, so their residuals have a tiny MAD about a median that is not 0."""
    counts = [np.repeat(np.arange(6), each) for each in ([58, 64, 45, 23, 5, 5], [142, 52, 3, 2, 1, 0])]
    X = np.column_stack([np.concatenate(counts), np.random.default_rng(0).normal(size=400)])
    fits = (asc.CapacitySelector(score, splits=2, random_state=0) for score in ("moderated", "f"))
    ours, plain = (each.fit(X, np.arange(400) // 200).scores_[0] for each in fits)
    assert ours == pytest.approx(plain, rel=0.1)


def test_a_slightly_smaller_class_is_not_pulled_in_as_a_whole():
    """The median then lies in the larger class. Pulling in the other would take its variance away."""
    rng, y = np.random.default_rng(0), np.arange(86) < 42
    X = rng.uniform(-1, 1, (86, 40)) + np.outer(y, np.linspace(4, 12, 40))
    assert_allclose(scores(X, y), scores(X, y, name="f"), rtol=0.02)


def test_three_numbered_classes_of_three_rows_are_classes():
    y = np.arange(9) % 3
    X = np.random.default_rng(0).normal(size=(9, 500)) + np.outer(6 * (y == 1), np.arange(500) < 50)
    selector = asc.CapacitySelector(random_state=0).fit(X, y)
    assert selector.task_ == "classification" and np.all(selector.qvalues_[:50] <= 0.05)
    assert asc.forecast(X, y, rng=0).at(18)["discoveries"][0] == pytest.approx(53, rel=0.2)
