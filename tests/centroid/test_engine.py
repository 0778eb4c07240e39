"""The engine behind method="extremes", for any noise, cost, d and k."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ascsample as asc
from ascsample._core.random import root_key
from ascsample.centroid.model import checked_model
from ascsample.centroid.options import Options
from ascsample.centroid.search import find_capacity
from ascsample.centroid.sources.likelihood import ceiling_source
from tests import oracles
from tests.oracles import agree, coverage

CASES = [
    {"noise": noise, "loss": loss, "location": location}
    for noise, loss, location in itertools.product(
        ("gaussian", "laplace", "mixture"), ("l2", "l1"), ("mean", "median")
    )
]
REFERENCE = oracles.read_reference("any_noise_reference.csv")
LAPLACE_MEDIAN = {"noise": "laplace", "location": "median"}
needs_newer_distributions = pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="needs SciPy 1.15")


def name_of(case):
    return "-".join(str(value)[:12] for value in case.values())


def curve(beta, *sizes, method="extremes", rng=0, **options):
    return asc.information_curve(beta, *sizes, method=method, rng=rng, **options)


@pytest.mark.parametrize("row", REFERENCE, ids=name_of)
def test_the_reference_values(row):
    sizes, cost = oracles.model_of(row)
    result = curve(float(row["beta"]), *sizes, **cost, method="auto")
    assert result.stderr[0] <= (0.001 if sizes[1] <= 16 else 0.01)
    assert abs(result.value[0] - float(row["f"])) <= 4 * math.hypot(result.stderr[0], float(row["error"]))


@pytest.mark.parametrize("case", CASES, ids=name_of)
@pytest.mark.parametrize(("d", "k"), [(100, 3), (200, 40)])
def test_all_twelve_cases_agree_with_full(case, d, k):
    sigma = 0.7 if (case["noise"], case["location"]) == ("mixture", "mean") else 2.5
    betas = [1, 5, 30]
    full = curve(betas, d, k, sigma, **case, method="full", draws=6000, rng=1)
    assert agree(curve(betas, d, k, sigma, **case, draws=4096), full)


@pytest.mark.parametrize(
    ("noise", "n", "cost"),
    [
        (stats.t(3), 6, {}),
        (stats.uniform(-1, 2), 2, {"loss": "l1"}),
        (stats.expon(), 4, {"location": "median"}),
        (stats.beta(0.5, 0.5), 3, {}),
        (stats.cauchy(), 9, {"location": "median"}),
        (stats.cauchy(), 9, {"loss": "l1"}),
    ],
    ids=lambda value: getattr(getattr(value, "dist", None), "name", None),
)
def test_scipy_distributions_agree_with_full(noise, n, cost):
    sizes = [0.5, 3], 60, 3, 0.6, n
    full = curve(*sizes, noise=noise, **cost, method="full", draws=20_000, rng=1)
    assert agree(curve(*sizes, noise=noise, **cost, draws=4096), full)


@needs_newer_distributions
@pytest.mark.parametrize("location", ["mean", "median"])
def test_newer_scipy_objects_give_what_their_frozen_twins_give(location):
    mixture = stats.Mixture([stats.Normal(), stats.Normal(sigma=10)], weights=[0.8, 0.2])
    student = stats.make_distribution(stats.t)(df=5)
    for newer, twin in ((stats.Normal(), "gaussian"), (mixture, "mixture"), (student, stats.t(5))):
        first, second = (
            curve(3, 1e4, 4, 0.5, 8, noise=distribution, location=location) for distribution in (newer, twin)
        )
        assert agree(first, second)


@needs_newer_distributions
@pytest.mark.parametrize("role", ["noise", "effects"])
def test_a_truncated_distribution_gives_what_its_frozen_twin_gives(role):
    twins = stats.truncate(stats.Normal(), lb=0.5), stats.truncnorm(0.5, np.inf)
    assert agree(*(curve(3, 1e4, 4, 0.5, 8, **{role: distribution}) for distribution in twins))


def test_a_distribution_without_a_density_falls_back_to_full():
    assert (
        asc.generalization_capacity(20, 2, 3, 10, noise=stats.poisson(1), draws=200, rng=0).method == "full"
    )


def test_what_lies_just_below_an_atom_counts_at_a_large_beta():
    """With so many others tied at the top, neither data set tells anything, so f is 0 at every β."""
    result = curve([14, 50], 1e25, 4, 5, noise="mixture", loss="l1", draws=2**18)
    assert (np.abs(result.value) < 4 * result.stderr).all()
    assert result.stderr.max() < 0.001


@pytest.mark.parametrize("cost", [{}, LAPLACE_MEDIAN, {"loss": "l1"}], ids=str)
def test_no_step_where_the_method_changes(cost):
    """As σ grows, each term goes from the bound to sampling, and on to the expansion."""
    for sigma in np.geomspace(0.9, 2.6, 14):
        sizes = 50 / sigma**2, 2e4, 60, sigma
        # A tighter tolerance moves both changes, so that the two calls straddle them.
        loose, tight = curve(*sizes, **cost, tol=0.05), curve(*sizes, **cost, tol=0.003, rng=1)
        assert agree(loose, tight)


def test_the_expansion_agrees_with_full_where_it_takes_over():
    results = [curve(beta, 400, 100, 4, tol=0.01) for beta in (1.5, 3)]
    assert [result.draws for result in results] == [0, 0]
    for result in results:
        assert agree(result, curve(result.beta, 400, 100, 4, method="full", tol=0.03))


@pytest.mark.parametrize(("d", "k"), [(1e4, 4), (1e6, 4000)])
def test_the_gradient_is_the_slope_of_the_curve(d, k):
    below, above = curve([4.99, 5.01], d, k, 2, **LAPLACE_MEDIAN, draws=8192).value
    slope = asc.information_gradient(5, d, k, 2, **LAPLACE_MEDIAN, draws=8192, rng=0)
    assert slope.value == pytest.approx((above - below) / 0.02, rel=1e-4)


@pytest.mark.parametrize(("d", "sigma"), [(50, 20), (1e4, 2), (1e40, 0.76)])
def test_the_search_reaches_the_top_of_a_fine_grid(d, sigma):
    """At d = 1e40 the curve is 0 for octaves, and has one narrow peak."""
    found = asc.generalization_capacity(d, 4, sigma, **LAPLACE_MEDIAN, rng=0)
    grid = curve(np.geomspace(0.02, 60, 200), d, 4, sigma, **LAPLACE_MEDIAN, draws=4096, rng=1)
    assert found.value + 4 * found.stderr >= (grid.value - 4 * grid.stderr).max() > 0


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((50, 1, 2), {"method": "full", "draws": 200}),
        ((50, 1, 1.3), {"method": "full", "draws": 200}),
        ((50, 1, 1.3), {"method": "extremes"}),
        ((1e6, 1, 2), {"method": "extremes"}),
    ],
    ids=str,
)
def test_two_standard_errors_cover_the_truth_without_the_gaussian_shortcut(sizes, options):
    d, _, sigma = sizes
    beta = 50 / sigma**2
    truth = oracles.information_k1(beta, d, sigma / 10)
    shared = {"noise": stats.norm(), "workers": 1, **options}
    if options["method"] == "full":
        results = [asc.generalization_capacity(*sizes, rng=seed, **shared) for seed in range(200)]
    else:
        results = [curve(beta, *sizes, rng=seed, **shared) for seed in range(200)]
    assert coverage(results, truth) >= 0.9


@settings(max_examples=25)
@given(st.sampled_from(CASES), st.integers(1, 100), st.sampled_from([1, 4, 5000]), st.floats(-1.5, 1))
def test_capacity_is_below_the_ceiling_and_that_below_all_there_is(case, exponent, k, log_sigma):
    sizes = max(10**exponent, k + 1), k, 10**log_sigma
    capacity = asc.generalization_capacity(*sizes, **case, draws=4096, rng=0)
    ceiling = asc.capacity_ceiling(*sizes, noise=case["noise"], draws=4096, rng=1)
    assert 0 <= capacity.value <= ceiling.value + 4 * math.hypot(capacity.stderr, ceiling.stderr)
    assert ceiling.value <= math.log(math.comb(sizes[0], k)) * (1 + 1e-14)


@settings(max_examples=20)
@given(st.sampled_from(CASES), st.integers(3, 60), st.sampled_from([1, 3, 200]), st.floats(0.5, 4))
def test_k_and_d_less_k_are_alike_in_value_and_precision(case, exponent, k, sigma):
    d = 10**exponent
    few, many = (curve(20 / sigma**2, d, size, sigma, **case, draws=4096) for size in (k, d - k))
    assert agree(few, many, errors=1)
    assert many.stderr == pytest.approx(few.stderr, rel=0.1, abs=1e-9)


@settings(max_examples=30)
@given(st.integers(4, 100), st.sampled_from([1, 4, 60, 5000]), st.integers(1, 3000))
def test_the_gaussian_capacity_rises_with_n(exponent, k, n):
    fewer, more = (asc.generalization_capacity(10**exponent, k, 2, m, draws=4096, rng=0) for m in (n, n + 1))
    assert more.value >= fewer.value - 4 * math.hypot(more.stderr, fewer.stderr)


def test_the_ceiling_serves_any_density():
    exact = asc.generalization_capacity(1e12, 4, 1.5, rng=0)
    assert agree(asc.capacity_ceiling(1e12, 4, 0.75, noise=stats.norm(5, 2), tol=0.002, rng=1), exact)
    source = ceiling_source(checked_model(10, 2, 1, 3, noise=stats.t(3)))
    simulated = find_capacity(source, Options(method="full", draws=3000), root_key(0))
    tabulated = asc.capacity_ceiling(10, 2, 1, 3, noise=stats.t(3), rng=1)
    assert (simulated.method, tabulated.method) == ("full", "extremes")
    assert agree(simulated, tabulated)


def test_the_driver_shows_the_whole_true_curve_beside_another_estimate(command):
    words = "highdim", "--noise", "laplace", "--location", "median", "--dims", "100", "200"
    for method in ("full", "extremes"):
        (result,) = command.json(*words, "--sigma", "3", "--method", method)["results"]
        for point in result["points"]:
            assert 0 < abs(point["capacity"] - point["true_capacity"]) < 5 * point["stderr"] + 0.005
    true_curve = np.genfromtxt("figures/capacity_sigma3_true.csv", delimiter=",", names=True)["true_capacity"]
    assert true_curve[0] == 0
    assert true_curve[-1] < 0.01 * result["peak"]["true_capacity"]
