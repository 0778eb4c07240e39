import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import ascsample as asc
from tests import oracles

small_tables = st.tuples(st.integers(1, 3), st.integers(1, 7), st.integers(0, 10**6), st.booleans())


def draw(pairs, size, seed, tied):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=size) + 0.5 * rng.normal(size=(2, pairs, size))
    return values.round() if tied else values


@given(small_tables, st.data())
def test_scores_and_costs_agree_with_enumeration(table, data):
    scores, betas = draw(*table), np.linspace(0, 40, 11)
    k = data.draw(st.integers(0, scores.shape[2]))
    costs = -scores[..., oracles.all_subsets(scores.shape[2], k)].sum(axis=-1)
    expected = [oracles.pair_information(*costs, beta).mean() for beta in betas]
    assert_allclose(asc.score_capacity(*scores, k, betas=betas).value, expected, atol=1e-10)
    assert_allclose(asc.cost_capacity(*costs, betas=betas).value, expected, atol=1e-10)
    dense = max(0, *(oracles.pair_information(*costs, beta).mean() for beta in np.geomspace(1e-2, 1e4, 60)))
    best = asc.score_capacity(*scores, k).capacity
    assert best.value >= dense - 1e-9
    assert best.value == pytest.approx(oracles.pair_information(*costs, min(best.beta, 1e5)).mean(), abs=1e-7)


@given(small_tables)
def test_hard_sets_agree_with_python_sets(table):
    costs = draw(*table)

    def information(gamma):
        values = []
        for pair in zip(*costs, strict=True):
            first, second = (
                {c for c, cost in enumerate(side) if cost - side.min() <= gamma} for side in pair
            )
            ratio = costs.shape[2] * len(first & second) / len(first) / len(second)
            values.append(math.log(ratio) if ratio else -math.inf)
        return np.mean(values)

    curve = asc.cost_capacity(*costs, weights="hard")
    assert_allclose(curve.value, [information(gamma) for gamma in curve.beta], atol=1e-12)
    steps = (costs - costs.min(axis=2, keepdims=True)).ravel()
    assert curve.capacity.value == pytest.approx(max(map(information, steps)), abs=1e-12)


def test_hard_sets_over_subsets_and_ties_hidden_by_rounding():
    curve = asc.score_capacity([0.1, 0.2, 0.3, 0], [0.1, 0.2, 0.3, 0], 2, weights="hard", gammas=[0, 0.2])
    assert_allclose(curve.value, [math.log(6), math.log(6 / 4)])  # 0.1 + 0.2 ties with 0.3 + 0


def test_sets_that_do_not_meet_give_minus_infinity_and_are_passed_over():
    curve = asc.cost_capacity([0, 1, 9], [1, 0, 9], weights="hard", gammas=[0, 1])
    assert curve.value[0] == -np.inf
    assert (curve.capacity.beta, curve.capacity.value) == (1, pytest.approx(math.log(1.5)))
    assert curve.plot().get_xlabel().endswith("γ")
    assert asc.cost_capacity([0, 1], [1, 0], weights="hard", gammas=0).capacity.value == 0


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_the_unit_of_the_scores_does_not_matter(unit):
    scores = draw(20, 30, 0, False)
    expected, scaled = (asc.score_capacity(*values, 5).capacity for values in (scores, unit * (scores + 7)))
    assert (scaled.value, scaled.stderr, scaled.beta * unit) == pytest.approx(
        (expected.value, expected.stderr, expected.beta), rel=1e-4
    )


def test_perfect_agreement_needs_infinite_beta_and_constants_carry_nothing():
    best = asc.score_capacity(np.arange(50), np.arange(50), 4).capacity
    assert (best.beta, best.value) == (np.inf, pytest.approx(math.log(230_300)))
    assert asc.cost_capacity([3, 3, 3], [1, 1, 1]).capacity.value == 0


@given(st.integers(1, 2000), st.floats(0, 1))
def test_the_binary_channel_has_shannons_capacity(length, share):
    sent = np.random.default_rng(length).integers(2, size=length)
    received = np.where(np.arange(length) < round(share * length), 1 - sent, sent)
    delta = np.mean(sent != received)
    expected = math.log(2) - special.entr(delta) - special.entr(1 - delta) if delta <= 0.5 else 0
    assert asc.binary_channel_capacity(sent, 2 * received - 1).value == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: asc.score_capacity([1, np.nan], [1, 2], 1), r"first\[1\] is nan"),
        (lambda: asc.cost_capacity([1, 2], [1, np.inf]), r"second\[1\] is inf"),
        (lambda: asc.score_capacity([1, 2, 3], [1, 2], 1), r"same shape, got \(3,\) and \(2,\)"),
        (lambda: asc.cost_capacity([], []), "shape"),
        (lambda: asc.cost_capacity([1], [1], gammas=[1]), "takes betas, not gammas"),
        (lambda: asc.score_capacity(np.ones(999), np.ones(999), 9, weights="hard"), "list every subset"),
        (lambda: asc.binary_channel_capacity("012", "011"), "character '2'"),
        (lambda: asc.binary_channel_capacity([0, 1], [1]), "same positive length"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("weights", ["boltzmann", "hard"])
def test_one_pair_claims_no_standard_error(weights):
    first, second = draw(1, 7, 0, False)
    for curve in (asc.score_capacity(first, second, 2), asc.cost_capacity(first, second, weights=weights)):
        assert np.isnan([*curve.stderr, curve.capacity.stderr]).all()
        assert "±" not in f"{curve} {curve.capacity}"
    assert "±" in str(asc.cost_capacity(*draw(3, 7, 0, False)).capacity)
