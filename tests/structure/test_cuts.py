import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import ascsample as asc
from tests import oracles


def planted(n, within, between, seed):
    sides, rng = np.arange(n) % 2, np.random.default_rng(seed)
    upper = np.triu(rng.random((2, n, n)) < np.where(sides[:, None] == sides, within, between), 1)
    return (upper | upper.transpose(0, 2, 1)).astype(float)


@settings(max_examples=40)
@given(st.integers(2, 9), st.booleans(), st.integers(0, 999))
def test_exact_capacity_agrees_with_a_loop_over_cuts(n, balanced, seed):
    graphs = np.random.default_rng(seed).normal(size=(2, n, n))
    graphs = graphs + graphs.transpose(0, 2, 1)
    cuts = [(0, *rest) for rest in itertools.product((0, 1), repeat=n - 1)]
    cuts = [cut for cut in cuts if not balanced or abs(2 * sum(cut) - n) <= 1]
    edges = list(itertools.combinations(range(n), 2))
    offsets = [0 if balanced else np.mean([graph[edge] for edge in edges]) for graph in graphs]
    costs = np.array(
        [
            [sum(g[i, j] - c for i, j in edges if cut[i] != cut[j]) for cut in cuts]
            for g, c in zip(graphs, offsets, strict=True)
        ]
    )
    curve = asc.cut_capacity(graphs[0], sparse.coo_matrix(graphs[1]), balanced=balanced, betas=[0.1, 1, 5])
    assert_allclose(curve.value, [oracles.pair_information(*costs, beta) for beta in curve.beta], atol=1e-8)
    assert costs.sum(axis=0)[cuts.index(tuple(curve.cut))] == pytest.approx(costs.sum(axis=0).min(), abs=1e-9)
    hard = asc.cut_capacity(*graphs, balanced=balanced, weights="hard", gammas=[0.5, 3])
    assert_allclose(hard.value, asc.cost_capacity(*costs, weights="hard", gammas=[0.5, 3]).value)


@pytest.mark.filterwarnings("ignore:W and W2 are the same")
def test_the_graph_of_the_talk():
    graph = np.zeros((9, 9))
    for i, j in "12 13 14 15 23 24 25 35 45 67 68 69 78 79 89 27 59".split():  # noqa: SIM905
        graph[int(i) - 1, int(j) - 1] = graph[int(j) - 1, int(i) - 1] = 1
    curve = asc.cut_capacity(graph, graph)
    assert (curve.capacity.value, curve.capacity.beta) == (pytest.approx(math.log(126)), np.inf)
    assert (curve.cut.tolist(), curve.cut_weight) == ([0] * 5 + [1] * 4, 2)


@pytest.mark.parametrize(("n", "balanced"), [(18, True), (17, True), (15, False)])
def test_sampling_agrees_with_enumeration_within_its_error(n, balanced):
    distances, betas = [], [0.2, 0.6, 1.5, 4]
    for seed in range(12):
        graphs, options = planted(n, 0.7, 0.3, seed), {"balanced": balanced, "betas": betas}
        exact, sampled = (
            asc.cut_capacity(*graphs, **options),
            asc.cut_capacity(*graphs, method="sampled", draws=512, rng=seed, **options),
        )
        distances.append((sampled.value - exact.value) / sampled.stderr)
        assert not balanced or sampled.cut_weight == exact.cut_weight
    assert np.abs(distances).max() < 4
    assert 0.6 < np.sqrt(np.mean(np.square(distances))) < 1.5


def lattice_log_mean(W, width, beta):
    """Return log mean exp(−β · weight) over all cuts of a lattice, summing out one vertex at a time."""
    logs = np.zeros((2,) * width)  # an axis for each vertex of the front
    differ = 1 - np.eye(2)
    for vertex in range(len(W)):
        above = W[vertex, vertex - width] if vertex >= width else 0
        before = W[vertex, vertex - 1] if vertex % width else 0
        logs = special.logsumexp(
            logs[..., None] - beta * above * differ.reshape(2, *[1] * (width - 1), 2), axis=0
        )
        logs -= beta * before * differ
    return special.logsumexp(logs) - (len(W) + width) * math.log(2)


def test_the_error_holds_far_beyond_the_peak_of_a_glassy_graph():
    width, beta, distances = 12, 8.0, []
    edges = np.nonzero(np.triu(nx.to_numpy_array(nx.grid_2d_graph(20, width))))
    for seed in range(10):
        weights = np.random.default_rng(seed).normal(size=(2, edges[0].size))
        graphs = np.zeros((2, 20 * width, 20 * width))
        graphs[:, edges[0], edges[1]] = weights - weights.mean(axis=1, keepdims=True)
        graphs += graphs.transpose(0, 2, 1)
        first, second, joint = (lattice_log_mean(W, width, beta) for W in (*graphs, graphs.sum(axis=0)))
        curve = asc.cut_capacity(*graphs, balanced=False, betas=[beta], draws=64, rng=seed)
        distances.append((curve.value[0] - (joint - first - second)) / curve.stderr[0])
    assert 0.3 < np.sqrt(np.mean(np.square(distances))) < 1.5


def test_a_large_graph_gives_its_planted_cut_and_noise_gives_nothing():
    clear, again = (asc.cut_capacity(*planted(60, 0.8, 0.2, 0), draws=256, rng=0, workers=w) for w in (1, 2))
    assert_array_equal(clear.cut, np.arange(60) % 2)
    assert_array_equal(clear.value, again.value)
    assert abs(clear.capacity.value - math.log(math.comb(60, 30) / 2)) < 4 * clear.capacity.stderr
    assert asc.cut_capacity(*planted(60, 0.5, 0.5, 0), draws=256, rng=0).capacity.value < 2
    assert (
        np.mean([asc.cut_capacity(*planted(14, 0.5, 0.5, seed)).capacity.value for seed in range(50)]) < 0.5
    )


@pytest.mark.parametrize("n", [6, 30])
@pytest.mark.parametrize("fill", [np.zeros, np.ones])
def test_a_graph_that_prefers_no_cut_carries_nothing(n, fill):
    assert asc.cut_capacity(fill((n, n)), fill((n, n)), draws=64, rng=0).capacity.value == pytest.approx(
        0, abs=1e-6
    )


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        ((np.eye(4, k=1), np.eye(4)), {}, r"W\[0, 1\] is 1 and W\[1, 0\] is 0"),
        ((np.eye(4), np.eye(5)), {}, "same vertices"),
        ((np.ones((4, 3)), np.eye(4)), {}, "square"),
        ((sparse.eye(10**6), np.eye(4)), {}, "5000 vertices"),
        ((np.eye(27), np.eye(27)), {"method": "exact"}, "at most 26 vertices"),
        ((np.eye(40), np.eye(40)), {"weights": "hard"}, "hard sets"),
    ],
)
def test_bad_graphs_are_named(graphs, options, message):
    with pytest.raises(ValueError, match=message):
        asc.cut_capacity(*graphs, **options)


def symmetric(weights):
    return np.triu(weights, 1) + np.triu(weights, 1).T


@pytest.mark.parametrize("weighted", [False, True])
def test_one_graph_with_two_groups(weighted):
    rng, sides = np.random.default_rng(0), np.arange(30) % 2
    together = np.equal.outer(sides, sides)
    W = symmetric(rng.gamma(1 + together) if weighted else rng.random((30, 30)) < 0.05 + 0.5 * together)
    curve = asc.cut_capacity(W, draws=256, rng=0)
    assert curve.pvalue == 0.01
    assert curve.cut_weight == pytest.approx(curve.cut @ W @ (1 - curve.cut))
    assert curve.cut_weight <= W[~together].sum() / 2  # the planted cut's
    assert curve == asc.cut_capacity(W, draws=256, rng=0, workers=1)


def test_random_graphs_seldom_pass():
    rng, sizes = np.random.default_rng(0), np.linspace(0.2, 0.9, 14)
    graphs = (symmetric(rng.random((14, 14)) < np.outer(sizes, sizes)) for _ in range(60))
    passes = sum(asc.cut_capacity(W, rng=rng, workers=1).pvalue <= 0.05 for W in graphs)
    assert passes <= 9  # a level of 5% gives more once in a thousand times
    assert asc.cut_capacity(np.zeros((4, 4))).pvalue == asc.cut_capacity(np.ones((6, 6))).pvalue == 1


def test_one_graph_given_twice_is_warned_of():
    with pytest.warns(UserWarning, match="leave W2 out"):
        assert asc.cut_capacity(*[np.kron(np.eye(2), np.ones((3, 3)))] * 2).pvalue is None


def test_networkx_graphs_are_matched_by_their_vertices():
    rng, graphs = np.random.default_rng(0), [nx.barbell_graph(5, 0), nx.Graph()]
    graphs[1].add_weighted_edges_from((*edge, rng.uniform(1, 2)) for edge in list(graphs[0].edges)[::-1])
    matrices = [nx.to_numpy_array(graph, range(10)) for graph in graphs]
    assert asc.cut_capacity(*graphs, rng=0) == asc.cut_capacity(*matrices, rng=0)
    assert asc.cut_capacity(graphs[0], rng=0).cut.tolist() == [0] * 5 + [1] * 5
    with pytest.raises(ValueError, match="only one has 10"):
        asc.cut_capacity(graphs[0], nx.path_graph(11))
    with pytest.raises(ValueError, match="to_undirected"):
        asc.cut_capacity(graphs[0].to_directed())
