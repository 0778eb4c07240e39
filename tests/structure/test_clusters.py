import math
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import cluster, datasets, mixture
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ascsample as asc
from ascsample.paper.mixtures import critical_temperature, phase_measures, two_sources
from ascsample.structure.clusters import boundaries, valleys
from ascsample.structure.clusters.mixture import gibbs_sweeps
from ascsample.tables.matrices import with_doubt


def blobs(k, d=2, n=150, seed=0, tables=1):
    rng, labels = np.random.default_rng(seed), np.arange(n) % k
    centres = np.zeros((k, d))
    centres[:, :2] = 8 * np.column_stack(np.divmod(np.arange(k), 2))
    return centres[labels] + rng.normal(size=(tables, n, d)), labels


@given(st.integers(2, 30), st.integers(1, 5), st.integers(0, 999))
def test_information_follows_its_formula_whatever_the_labels_are_called(n, k, seed):
    rng = np.random.default_rng(seed)
    p, q = rng.dirichlet(np.ones(k), size=(2, n))
    expected = np.log((p * q / np.sqrt(p.mean(axis=0) * q.mean(axis=0))).sum(axis=1)).mean()
    assert asc.assignment_information(p, q, align=False).value == pytest.approx(expected, abs=1e-12)
    assert asc.assignment_capacity(p, q, align=False, betas=1).value[0] == pytest.approx(expected, abs=1e-12)
    renamed = asc.assignment_information(p, q[:, rng.permutation(k)]).value
    assert renamed == pytest.approx(asc.assignment_information(p, q).value, abs=1e-12)


def test_equal_labels_give_their_entropy_and_uninformative_ones_nothing():
    labels = [0] * 6 + [1] * 3 + [2]
    assert asc.assignment_information(labels, labels).value == pytest.approx(stats.entropy([6, 3, 1]))
    assert asc.assignment_information(*np.tile([0.9, 0.1], (2, 20, 1))).value == pytest.approx(0, abs=1e-15)
    assert asc.assignment_information([0, 0, 1, 1], [0, 1, 2, 2]).value == -np.inf


def test_annealing_reaches_the_quadrature_value_of_the_2d_mixture():
    z, weights = special.roots_hermitenorm(80)
    belief, weights = np.tanh(1 + z), weights / weights.sum()
    expected = weights @ np.log1p(np.outer(belief, belief)) @ weights  # 0.171
    tables = two_sources(np.random.default_rng(0), 10_000, 2, 2)
    curve = asc.mixture_capacity(*tables, 2, betas=np.arange(1, 11) / 10, rng=0)
    assert curve.capacity.beta == 0.5
    assert abs(curve.capacity.value - expected) < 4 * curve.capacity.stderr
    assert curve.value[1] == pytest.approx(0, abs=1e-6)
    centres = curve.centres[4]
    distances = ((tables[:, :, None] - centres) ** 2).sum(axis=3)
    memberships = special.softmax(-0.5 * distances[0], axis=1)
    assert_allclose(memberships.T @ tables[0] / memberships.sum(axis=0)[:, None], centres, atol=1e-4)
    assert curve.generalization_error[4] == pytest.approx((memberships * distances[1]).sum(axis=1).mean())


def test_the_gibbs_sampler_has_the_exact_posterior():
    x, beta, prior = np.array([-1.0, -0.4, 0.2, 1.5]), 0.8, 2.0
    labelings = (np.arange(16)[:, None] >> np.arange(4)) & 1
    precision = [2 * beta * side.sum(axis=1) + 1 / prior for side in (labelings, 1 - labelings)]
    means = [2 * beta * side @ x / t for side, t in zip((labelings, 1 - labelings), precision, strict=True)]
    chances = special.softmax(
        sum(0.5 * (t * m**2 - np.log(t)) for t, m in zip(precision, means, strict=True))
    )
    expected = chances @ sum(m**2 + 1 / t for t, m in zip(precision, means, strict=True))
    squares = []
    for key in range(20_000):
        gibbs_sweeps(x[None], centres := np.zeros((2, 1)), beta, prior, np.uint64(key), 30)
        squares.append((centres**2).sum())
    assert abs(np.mean(squares) - expected) < 4 * stats.sem(squares)


def test_gibbs_prefers_two_clusters_and_peaks_where_the_error_is_least():
    rng, betas = np.random.default_rng(0), np.arange(1, 9) / 10
    pairs = [two_sources(rng, 500, 100, 4) for _ in range(5)]
    two, four = (
        [asc.mixture_capacity(*pair, k, method="gibbs", betas=betas, rng=rng) for pair in pairs]
        for k in (2, 4)
    )
    information = [np.mean([curve.value for curve in curves], axis=0) for curves in (two, four)]
    assert information[0].max() > information[1].max()
    assert abs(information[0].max() - 0.576) < 4 * math.hypot(0.014, two[0].capacity.stderr / math.sqrt(5))
    assert (
        abs(
            information[1].argmax() - np.mean([curve.generalization_error for curve in four], axis=0).argmin()
        )
        <= 1
    )


@pytest.mark.parametrize(("d", "ordered"), [(100, True), (3000, False)])
def test_the_phases_and_the_predicted_split(d, ordered):
    rng = np.random.default_rng(0)
    temperatures = critical_temperature(500, d, 2.5) * np.array([1.15, 0.85, 0.5])
    distance, _, cosine, information = phase_measures(two_sources(rng, 500, d, 2.5), temperatures, rng, 1)
    assert distance[0] < 0.01 < 1 < distance[1]
    assert (cosine[2] > 0.8, information.max() > 0.15) == (ordered, ordered)
    assert ordered or (cosine[2] < 0.3 and information.max() < 0.01)


@pytest.mark.parametrize("method", ["anneal", "gibbs"])
def test_mixtures_find_nothing_in_noise_with_any_number_of_threads(method):
    tables = np.random.default_rng(0).normal(size=(2, 600, 20))
    one, two = (
        asc.mixture_capacity(*tables, 3, method=method, betas=[0.1, 0.4, 1], rng=0, workers=w) for w in (1, 2)
    )
    assert_array_equal(one.value, two.value)
    assert one.capacity.value < 0.02


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize(("k", "d"), [(1, 2), (2, 10), (4, 2)])
def test_blobs_are_counted_and_labelled(k, d, tables):
    data, labels = blobs(k, d, tables=tables)
    selection = asc.select_clusters(*data, max_clusters=6, rng=0)
    assert selection.best == k == len(selection.centres)
    assert adjusted_rand_score(labels, selection.labels) == 1
    assert k > 1 or selection.capacity.max() < 0.05


@pytest.mark.parametrize("draw", ["uniform", "exponential"])
def test_structureless_data_gives_one(draw):
    assert asc.select_clusters(getattr(np.random.default_rng(0), draw)(size=(300, 2)), rng=0).best == 1


def test_wine_has_three_whatever_the_shift_scale_or_constant_columns():
    X = stats.zscore(datasets.load_wine().data)
    plain, moved = (
        asc.select_clusters(table, rng=0) for table in (X, np.pad(X, ((0, 0), (0, 2))) * 1e150 + 3e152)
    )
    assert plain.best == moved.best == 3
    assert_array_equal(plain.labels, moved.labels)
    assert_allclose(plain.capacity, moved.capacity, atol=1e-6)


@pytest.mark.parametrize("shape", ["round", "elongated"])
def test_long_parallel_clusters_are_found(shape):
    labels = np.arange(240) % 3
    X = np.random.default_rng(0).normal(size=(240, 2)) * [12, 1] + np.outer(labels, [0, 8])
    selection = asc.select_clusters(X, shape=shape, max_clusters=5, draws=5, rng=0)
    assert adjusted_rand_score(labels, selection.labels) == 1


@pytest.mark.parametrize("tables", [1, 2])
def test_the_largest_candidate_winning_is_warned_of(tables):
    with pytest.warns(UserWarning, match="larger max_clusters"):
        assert asc.select_clusters(*blobs(4, tables=tables)[0], max_clusters=4, rng=0).best == 4


def test_duplicates_constants_and_few_rows():
    assert asc.select_clusters(np.repeat([[0, 0], [1, 0], [0, 1]], 40, axis=0), rng=0).best == 3
    assert asc.select_clusters(np.ones((20, 3)), rng=0).best == 1
    assert asc.select_clusters(np.ones((20, 3)), np.ones((20, 3)), rng=0).best == 1
    assert asc.select_clusters(np.random.default_rng(0).normal(size=(7, 3)), rng=0).candidates.tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: asc.select_clusters(np.eye(3)), "at least 6 rows"),
        (lambda: asc.select_clusters(np.eye(9), np.eye(8)), r"shapes \(9, 9\) and \(8, 8\)"),
        (lambda: asc.select_clusters(np.full((9, 2), np.nan)), r"X\[0, 0\] is nan"),
        (lambda: asc.mixture_capacity(np.eye(3), np.eye(3), 4), "k must be between 1 and 3"),
        (lambda: asc.mixture_capacity(np.ones((3, 2)), np.eye(3, 2), 2), "rows of X must differ"),
        (lambda: asc.assignment_capacity([[1, 1], [0, 1]], [0, 1]), "row sums of first"),
        (lambda: asc.assignment_capacity([0, 1, 1], [0, 1]), "3 and 2 rows"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_command_pairs_two_files_by_name(command):
    (first, second), labels = blobs(3, tables=2)
    names = pd.Index([f"=cell{i}" for i in range(150)], name="name")
    pd.DataFrame(first, names, ["x", "y"]).to_csv("first.csv")
    pd.DataFrame(second, names, ["X", "Y"]).iloc[::-1, ::-1].to_csv("second.tsv", sep="\t")
    pd.DataFrame(second[1:]).to_csv("short.csv", index=False)
    assert "clusters: 3" in command.text(
        "clusters", "first.csv", "second.tsv", "--out", "labels.csv", "--plot"
    )
    written = pd.read_csv("labels.csv")
    assert (written["row"][0], adjusted_rand_score(labels, written["cluster"])) == ("'=cell0", 1)
    assert command.json("clusters", "first.csv", "--max-clusters", "4", "--standardize")["best"] == 3
    assert "149 rows" in command.refusal("clusters", "first.csv", "short.csv")


def test_positions_are_those_of_axes_fitted_without_the_row(monkeypatch):
    monkeypatch.setattr(boundaries, "_RIDGE", 0.0)
    first, second = np.random.default_rng(0).normal([[[0, 0, 0]], [[3, 1, 0]]], size=(2, 9, 3))
    rest = first[1:]
    axis = np.linalg.solve(
        7 * np.cov(rest.T) + 8 * np.cov(second.T), step := second.mean(axis=0) - rest.mean(axis=0)
    )
    expected = (first[0] - rest.mean(axis=0)) @ axis / (step @ axis)
    assert boundaries.Axis(first, second).own_positions()[0][0] == pytest.approx(expected)


def test_clusters_of_unequal_size_and_stray_rows():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [8000, 400])
    X = rng.normal(size=(8400, 3)) + 9 * labels[:, None]
    X[0] = -40
    assert_array_equal(asc.select_clusters(X, rng=0).labels[1:], labels[1:])
    assert asc.select_clusters(X[7849:8015], rng=0).best == 2


def test_ratings_make_no_clusters_and_one_says_what_came_nearest():
    selection = asc.select_clusters(np.random.default_rng(0).normal(3, 1, (500, 2)).round(), rng=0)
    assert selection.best == 1
    assert re.search(r"\d clusters came nearest, with \d+% of the evidence", selection.reason)


def test_the_range_grows_unless_it_is_given():
    X = datasets.make_blobs(280, 14, centers=14, random_state=1)[0]
    assert asc.select_clusters(X, rng=0).best == 14
    with pytest.warns(UserWarning, match="at least 14 clusters"):
        asc.select_clusters(X, max_clusters=8, rng=0)


@pytest.mark.parametrize(
    ("estimator", "tables"),
    [
        (cluster.AgglomerativeClustering(), 1),
        (cluster.AgglomerativeClustering(), 2),
        (mixture.GaussianMixture(), 1),
        (cluster.DBSCAN(1.2), 1),
    ],
)
def test_any_clusterer_may_propose(estimator, tables):
    data, labels = blobs(3, tables=tables)
    assert adjusted_rand_score(labels, asc.select_clusters(*data, estimator=estimator, rng=0).labels) == 1
    assert asc.select_clusters(*blobs(1, tables=tables)[0], estimator=estimator, rng=0).best == 1


@pytest.mark.parametrize(("labels", "objects"), [(60, 115), (40, 40), (20, 60), (5, 200)])
def test_independent_labels_share_nothing_however_many_they_are(labels, objects):
    rng, pattern = np.random.default_rng(0), np.arange(objects) % labels
    found = [asc.assignment_capacity(*rng.permuted([pattern] * 2, axis=1)).capacity for _ in range(10)]
    assert all(each.value <= 3 * each.stderr + 1e-9 for each in found)
    assert np.mean([each.value for each in found]) < 0.03


def test_many_small_clusters_that_agree_keep_their_entropy():
    labels = np.arange(120) % 60
    assert asc.assignment_capacity(labels, 59 - labels).capacity.value == pytest.approx(np.log(60))


@pytest.mark.parametrize("seed", range(5))
def test_independent_counts_have_one_cluster(seed):
    assert asc.select_clusters(np.random.default_rng(seed).poisson(0.3, (500, 20)), rng=seed).best == 1


def test_the_few_values_of_a_column_make_clusters_only_if_another_backs_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(0, 0.1, 200), "flag": rng.integers(2, size=200)})
    assert asc.select_clusters(frame, rng=0).best == 1
    assert asc.select_clusters(frame.assign(size=frame["size"] + frame["flag"]), rng=0).best == 2
    assert asc.select_clusters(rng.poisson(0.05, (500, 20)), rng=0).best == 1
    answers = frame[["flag"]].to_numpy() ^ (rng.random((200, 8)) < 0.05)
    assert asc.select_clusters(answers, rng=0).best == 2


def test_the_count_is_set_through_nested_pipelines():
    X = np.repeat([[0, 0], [8, 0], [0, 8]], 50, axis=0) + np.random.default_rng(0).normal(size=(150, 2))
    estimator = make_pipeline(StandardScaler(), make_pipeline(KMeans()))
    assert asc.select_clusters(X, estimator=estimator, rng=0).best == 3


def test_seeds_agree_on_lumpy_data_or_say_that_they_may_not():
    X = np.random.default_rng(0).standard_t(2, (150, 6)) + np.repeat(3.5 * np.eye(6)[:3], 50, axis=0)
    found = [asc.select_clusters(X, max_clusters=9, rng=seed) for seed in range(6)]
    usual = stats.mode([each.best for each in found]).mode
    assert all(each.best == usual or "in doubt" in each.reason for each in found)
    assert with_doubt("so", 4, Counter({4: 9, 2: 4, 5: 3, 7: 1})).endswith("another seed may give 2 or 5")
    assert with_doubt("so", 4, Counter({4: 14, 7: 1})) == "so"


def measured_twice(rng, X, noise):
    return X + noise * rng.normal(size=(2, *X.shape))


def on_an_arc(rng, rows, angle=np.pi):
    angles = rng.uniform(0, angle, rows)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.05 * rng.normal(size=(rows, 2))


def on_a_sphere(rng, rows):
    directions = rng.normal(size=(rows, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def two_places(rows, distance):
    return np.outer(np.arange(rows) % 2, [distance, 0])


KINDS = {
    "one blob, twice": (1, lambda rng: measured_twice(rng, rng.normal(size=(300, 2)), 0.3)),
    "30 uniform values": (1, lambda rng: [rng.random(30)]),
    "a sphere": (1, lambda rng: [on_a_sphere(rng, 1000)]),
    "an arc": (1, lambda rng: [on_an_arc(rng, 1500)]),
    "two blobs, twice": (2, lambda rng: measured_twice(rng, rng.normal(two_places(300, 10)), 0.3)),
    "overlapping, twice": (2, lambda rng: measured_twice(rng, two_places(300, 2.5), 1)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_smooth_data_is_not_tiled(kind):
    count, draw = KINDS[kind]
    found = [asc.select_clusters(*draw(np.random.default_rng(seed)), rng=seed).best for seed in range(12)]
    assert found.count(count) >= 8  # nine in ten give fewer once in 200 times


@pytest.mark.filterwarnings("ignore:the largest candidate")
@pytest.mark.parametrize(("rows", "distance"), [(6, 12), (12, 8)])
def test_a_small_table_shows_plain_clusters_and_no_others(rows, distance):
    def times(count, draw):
        return sum(
            asc.select_clusters(draw(np.random.default_rng(n)), rng=n).best == count for n in range(40)
        )

    assert times(2, lambda rng: rng.normal(two_places(rows, distance))) >= 30
    assert times(1, lambda rng: rng.random(rows)) >= 34  # 19 in 20 give fewer once in 300 times


def test_one_table_does_not_resolve_what_two_do():
    first, second = measured_twice(np.random.default_rng(0), two_places(2000, 2), 1)
    assert asc.select_clusters(first, rng=0).best == 1
    selection = asc.select_clusters(first, second, rng=0)
    assert selection.best == 2
    assert abs(selection.capacity[1] - 0.171) < 4 * selection.stderr[1]  # the 2-D mixture's, by quadrature


def test_a_neck_is_a_boundary_and_a_bend_is_not():
    rng = np.random.default_rng(0)
    diamonds = rng.random((2000, 2)) @ [[1, 1], [1, -1]] + two_places(2000, 2)
    arc = on_an_arc(rng, 3000)

    def evidence(X, middle):
        return boundaries.boundaries(boundaries.Rows(X), (X[:, 0] > middle).astype(int)).evidence[0]

    assert evidence(diamonds, 2) > valleys.CLEAR
    assert evidence(arc, 0) == 0


def test_a_few_far_rows_among_many_are_a_cluster_and_heavy_tails_are_not():
    rng = np.random.default_rng(0)
    is_far = np.arange(30_000) < 30
    X = rng.normal(size=(30_000, 3)) + np.outer(is_far, [12, 0, 0])
    assert all(np.array_equal(asc.select_clusters(X, rng=seed).labels, is_far) for seed in range(3))
    assert asc.select_clusters(rng.standard_t(3, X.shape), rng=0).best == 1


@pytest.mark.parametrize("tables", [1, 2])
def test_copied_rows_make_no_clusters(tables):
    data = np.tile(np.random.default_rng(0).normal(size=(tables, 30, 5)), (1, 6, 1))
    selection = asc.select_clusters(*data, rng=0)
    assert (selection.best, selection.labels.size) == (1, 180)
    assert "copied rows count once" in selection.reason


@pytest.mark.parametrize(("rows", "spread"), [(300, 1.0), (3000, 0.1)])
def test_the_evidence_between_two_cuts_of_even_rows_is_standard_normal(rows, spread):
    rng = np.random.default_rng(0)
    tables = (rng.uniform(-1, 2, rng.poisson(rows)) for _ in range(1000))
    losses = np.array([valleys.valley(each, spread).row_losses[:2].sum(axis=1) for each in tables])
    evidence = [valleys._evidence(*pair) for pair in losses]
    assert abs(np.std(evidence) - 1) < 4 / math.sqrt(2 * len(evidence))


@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_deconvolution_finds_a_filled_gap_and_seldom_one_in_even_rows(noise):
    rng = np.random.default_rng(0)

    def evidence(positions):
        return valleys.deconvolved_evidence(rng.normal(positions, noise), noise)

    assert evidence(np.arange(1000) % 2) > valleys.CLEAR
    passes = sum(evidence(rng.uniform(-0.5, 1.5, 1000)) > stats.norm.isf(0.05) for _ in range(100))
    assert passes <= stats.binom.isf(0.001, 100, 0.05)


@pytest.mark.filterwarnings("ignore:the largest candidate", "ignore:clear boundaries part")
@pytest.mark.parametrize("seed", range(16))
def test_any_options_together_give_a_whole_answer(seed):
    rng = np.random.default_rng(seed)
    data = blobs(rng.integers(1, 5), rng.integers(2, 4), rng.integers(30, 90), seed, rng.integers(1, 3))[0]
    selection = asc.select_clusters(
        *data.round(rng.choice([0, 9])),
        max_clusters=rng.choice([None, 2, 5]),
        shape=rng.choice(["round", "elongated"]),
        estimator=[None, KMeans(n_init=1)][rng.integers(2)],
        rng=seed,
    )
    assert np.unique(selection.labels).size == selection.best == len(selection.centres)
    assert selection.best in selection.candidates
    assert np.isfinite([selection.capacity, selection.stderr, selection.raw_capacity]).all()
