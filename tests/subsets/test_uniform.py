import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ascsample import uniform_supports
from tests.oracles import all_subsets, goodness_of_fit


@pytest.mark.parametrize(("d", "k"), [(7, 1), (9, 4), (17, 16), (19, 17)])
def test_supports_are_uniform(d, k):
    subsets = all_subsets(d, k)
    draws = uniform_supports(d, k, 30_000, rng=0)
    assert goodness_of_fit(draws, subsets, np.full(len(subsets), 1 / len(subsets))) > 1e-3


def test_the_hashed_path_is_uniform():
    draws = uniform_supports(80, 20, 20_000, rng=0)
    assert stats.chisquare(np.bincount(draws.ravel())).pvalue > 1e-3
    counts = np.bincount((draws < 10).sum(axis=1).clip(0, 6))
    chances = stats.hypergeom.pmf(range(6), 80, 10, 20)
    assert stats.chisquare(counts, len(draws) * np.append(chances, 1 - chances.sum())).pvalue > 1e-3


@given(st.integers(0, 60), st.one_of(st.integers(0, 300), st.integers(0, 2**63 - 61)))
def test_rows_are_sorted_distinct_and_in_range(k, extra):
    draws = uniform_supports(k + extra, k, 7, rng=k)
    assert draws.shape == (7, k)
    assert (np.diff(draws) > 0).all()
    assert ((draws >= 0) & (draws < k + extra)).all()


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(ValueError, match="d must be between"):
        uniform_supports(1e22, 4, 1)
    with pytest.raises(ValueError, match="limit"):
        uniform_supports(10**9, 1000, 10**8)
