import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import ascsample as asc
from ascsample.paper.boolean import five_patterns, with_coin_flips
from ascsample.structure import rank as svd
from ascsample.structure.rank import _best_rank, code_scores, components_above_noise, has_component
from ascsample.tables.matrices import clear_peak


@given(st.integers(1, 12), st.integers(1, 12), st.data())
def test_denoising_is_the_truncated_svd(rows, columns, data):
    rank = data.draw(st.integers(0, min(rows, columns)))
    X = 5 + np.random.default_rng(rows * columns).normal(size=(rows, columns))
    left, values, right = np.linalg.svd(X - X.mean(), full_matrices=False)
    assert_allclose(asc.denoise(X, rank), X.mean() + left[:, :rank] * values[:rank] @ right[:rank], atol=1e-8)


def test_the_iterative_path_finds_the_same_vectors(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 200)) + rng.normal(size=(300, 200))
    expected = asc.denoise(X, 3)
    monkeypatch.setattr(svd, "_GRAM_SIDE", 10)
    assert_allclose(asc.denoise(X, 3), expected, atol=1e-6)


def test_scores_are_log_ratios_of_normal_densities():
    first, second = np.random.default_rng(0).normal(size=(2, 30, 3))

    def log_density(points, covariance):
        return stats.multivariate_normal(np.zeros(3), covariance + 0.7 * np.eye(3)).logpdf(points)

    by_chance = log_density(first, second.T @ second / 30) + log_density(second, first.T @ first / 30)
    assert_allclose(
        code_scores(first[None], second[None], np.array([0.7]))[0],
        log_density(first - second, 0) - by_chance / 2,
    )


@pytest.mark.parametrize(("noise", "tables"), [(0.4, 1), (0.6, 1), (0.7, 2)])
def test_five_patterns_have_rank_five(noise, tables):
    clean = five_patterns(rng := np.random.default_rng(0))
    selection = asc.select_rank(*(with_coin_flips(rng, clean, noise) for _ in range(tables)), rng=0)
    assert selection.best == 5
    assert set(np.unique(selection.denoised)) == {0, 1}
    assert (selection.denoised != clean).mean() < (0.01 if noise == 0.4 else noise / 4)


@pytest.mark.parametrize("shape", [(200, 100), (40, 300), (300, 6)])
def test_noise_has_rank_zero(shape):
    ranks = [
        asc.select_rank(np.random.default_rng(seed).normal(size=shape), max_rank=6, splits=2, rng=0).best
        for seed in range(20)
    ]
    assert np.count_nonzero(ranks) <= 2


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_the_edge_of_even_or_uneven_noise_is_passed_by_signal_and_seldom_by_noise(spread):
    rng, counts = np.random.default_rng(0), []
    for _ in range(100):
        scales = np.outer(rng.lognormal(0, spread, 120), rng.lognormal(0, spread, 60))
        X = 3 * rng.normal(size=(120, 3)) @ rng.normal(size=(3, 60)) + scales * rng.normal(size=(120, 60))
        counts.append([components_above_noise(X, least, 6, rng) for least in (2, 3)])
    assert np.min(counts) == 3
    assert np.mean(np.array(counts)[:, 1] > 3) < 0.2


def test_a_matrix_without_noise_has_nothing_past_its_rank():
    rng = np.random.default_rng(0)
    X = np.pad(rng.normal(size=(50, 3)) @ rng.normal(size=(3, 30)), 2)
    assert [components_above_noise(X, least, 8, rng) for least in (1, 3)] == [3, 3]


def test_a_tie_in_capacity_is_broken_by_the_singular_values():
    selections = []
    for seed in range(25):
        clean = five_patterns(rng := np.random.default_rng(seed))
        selections.append(asc.select_rank(with_coin_flips(rng, clean, 0.7), max_rank=8, splits=2, rng=seed))
    moved = [each for each in selections if each.best != each.capacity.argmax()]
    assert moved and all("singular values" in each.reason for each in moved)


def test_exact_constant_and_rescaled_matrices():
    rng = np.random.default_rng(0)
    X = stats.zscore(rng.normal(size=(60, 3))) @ rng.normal(size=(3, 40))
    assert asc.select_rank(X, rng=0).best == asc.select_rank(1e-200 * (X + 9), rng=0).best == 3
    constant = asc.select_rank(np.full((20, 20), 0.1), rng=0)
    assert (constant.best, constant.capacity.max()) == (0, pytest.approx(0, abs=1e-6))
    assert_allclose(constant.denoised, 0.1)
    with pytest.warns(UserWarning, match="larger max_rank"):
        asc.select_rank(X, max_rank=2, rng=0)
    with pytest.raises(ValueError, match="at least 10 rows"):
        asc.select_rank(X[:5])


def test_the_command_writes_the_denoised_matrix(command):
    clean = five_patterns(rng := np.random.default_rng(0))
    pd.DataFrame(with_coin_flips(rng, clean, 0.4)).add_prefix("bit").to_csv("bits.csv")
    assert "rank: 5" in command.text("rank", "bits.csv", "--out", "clean.csv", "--plot", "rank.pdf")
    assert (pd.read_csv("clean.csv", index_col=0).to_numpy() != clean).mean() < 0.01


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_grand_mean_adds_no_component(noise):
    rng = np.random.default_rng(0)
    product = rng.random((200, 3)) @ rng.random((3, 20))
    selection = asc.select_rank(product + noise * rng.normal(size=product.shape), rng=0)
    assert selection.best == 3
    assert np.abs(selection.denoised - product).std() <= noise / 2 + 1e-9
    assert asc.select_rank(np.outer(range(1, 13), range(1, 13)), rng=0).best == 1


def test_centred_columns_give_the_count_of_pca():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 30)) + rng.normal(10 * np.arange(30), 0.3, (200, 30))
    assert [asc.select_rank(X, center=center, rng=0).best for center in (None, "columns")] == [3, 2]
    assert asc.select_rank(rng.permuted(X, axis=0), center="columns", rng=0).best == 0
    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = X.mean(axis=0) + left[:, :2] * values[:2] @ right[:2]
    np.testing.assert_allclose(asc.denoise(X, 2, center="columns"), expected, atol=1e-9)


def test_noisy_columns_add_no_component():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 60)) * np.where(np.arange(60) < 3, 6, 1)
    assert asc.select_rank(rng.normal(size=(300, 2)) @ rng.normal(size=(2, 60)) + noise, rng=0).best == 2


def test_the_range_grows_while_capacity_rises():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 18)) @ rng.normal(size=(18, 120)) + rng.normal(size=(300, 120))
    assert asc.select_rank(X, rng=0).best == 18
    with pytest.warns(UserWarning, match="larger max_rank"):
        assert asc.select_rank(X, max_rank=12, rng=0).best == 12


@pytest.mark.parametrize("table", range(4))
def test_the_seed_does_not_decide_on_a_small_table(table):
    rng = np.random.default_rng(table)
    X = stats.zscore(rng.normal(size=(50, 2)) @ rng.normal(size=(2, 8)) + 1.3 * rng.normal(size=(50, 8)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the largest candidate")
        found = [asc.select_rank(X, center="columns", rng=seed) for seed in range(5)]
    usual = stats.mode([each.best for each in found]).mode
    assert usual > 0 and all(each.best == usual or f"may give {usual}" in each.reason for each in found)


def test_a_clear_rank_counts_though_a_vague_one_scores_higher():
    assert clear_peak(means=np.array([0, 0.3, 0.4]), errors=np.array([0, 0.01, 0.3])) == 1


def test_more_fold_assignments_do_not_weaken_the_test_against_zero():
    rounds = np.zeros((8, 2, 100))
    rounds[:, 1] = 0.2 + np.random.default_rng(0).normal(size=(8, 100))  # two errors of one round above 0
    assert _best_rank(rounds, None)[0] == 0
    assert _best_rank(rounds + np.array([[0], [0.2]]), None)[0] == 1


def test_a_component_with_half_the_variance_of_twenty_rows_is_found():
    rng = np.random.default_rng(0)
    tables = (stats.zscore(0.6 * rng.standard_t(3, (20, 1)) + rng.normal(size=(20, 6))) for _ in range(300))
    plain = [X for X in tables if np.linalg.norm(X, 2) ** 2 > X.size / 2]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the largest candidate")
        found = [asc.select_rank(X, center="columns", rng=rng) for X in plain]
    assert sum(each.best == 1 for each in found) >= stats.binom.ppf(0.001, len(plain), 0.95) > 30
    assert any("singular values show" in each.reason for each in found)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=(10, 200)),
        lambda rng: rng.lognormal(size=(30, 6)),
        lambda rng: rng.normal(size=(30, 8)) * rng.lognormal(size=(30, 1)),
        lambda rng: (rng.random((20, 200)) < 0.05) - 0.05,
    ],
)
def test_noise_of_any_kind_seldom_has_a_component(draw):
    rng = np.random.default_rng(0)
    assert sum(has_component(draw(rng), rng) for _ in range(200)) <= stats.binom.isf(0.001, 200, 0.005)


@pytest.mark.parametrize(("noise", "tables", "center"), [(10, 1, None), (100, 1, "columns"), (30, 2, None)])
def test_noisy_rows_add_no_component_and_do_not_spoil_the_others(noise, tables, center):
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    scales = np.where(np.arange(200) < 4, noise, 1)[:, None]
    selection = asc.select_rank(*clean + scales * rng.normal(size=(tables, 200, 50)), center=center, rng=0)
    assert selection.best == 3
    assert "counting from 0: 0, 1, 2, 3)" in selection.reason
    fitted_share = 4 * (200 + 50) / clean.size  # of the noise, by three components and the means
    assert np.mean((selection.denoised - clean)[4:] ** 2) < fitted_share


def test_leverages_are_those_of_the_svd_and_seldom_high_by_chance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30)) * rng.lognormal(size=(200, 1))
    is_high = (np.linalg.svd(X, full_matrices=False)[0][:, :12] ** 2).sum(axis=1) > 0.5
    assert is_high.any() and np.array_equal(svd._has_own_vector(X, 12, rng), is_high)
    losses = sum(svd.ordinary_rows(rng.normal(size=(20, 40)), 10, None, rng).size < 20 for _ in range(300))
    assert losses <= stats.binom.isf(0.001, 300, 0.01)


def test_copied_rows_add_no_component():
    selection = asc.select_rank(np.tile(np.random.default_rng(0).normal(size=(60, 100)), (2, 1)), rng=0)
    assert (selection.best, selection.denoised.shape) == (0, (120, 100))


@pytest.mark.filterwarnings("ignore:the largest candidate")
@pytest.mark.parametrize("seed", range(30))
def test_any_options_together_give_a_whole_answer(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 3), rng.integers(10, 40), rng.integers(2, 30)
    tables = rng.standard_cauchy(shape) * (rng.random(shape) < rng.choice([0.03, 1]))
    options = {"max_rank": rng.choice([None, 1, 4]), "center": rng.choice([None, "columns"])}
    selection = asc.select_rank(*tables, **options, splits=2, rng=seed)
    assert selection.best in selection.candidates
    assert selection.denoised.shape == shape[1:] and np.isfinite(selection.denoised).all()
