"""Forecasts from a pilot table."""

import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn.datasets import load_breast_cancer

import ascsample as asc
from ascsample.centroid.lists.discoveries import median_discoveries
from ascsample.centroid.model import checked_model
from ascsample.centroid.sources import source_of
from ascsample.features.contrasts import grown_shifts, two_sided_scores
from ascsample.features.deconvolution import SHAPES, Deconvolution
from tests import oracles

DISTRIBUTION = stats.laplace(0, 0.4)


def pilot(seed=0, rows=60, columns=2000, true=400, distribution=DISTRIBUTION):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    X = rng.normal(size=(rows, columns))
    X[:, :true] += np.outer(y, distribution.ppf(rng.random(true)))
    return X, y


@pytest.fixture(scope="module")
def result():
    return asc.forecast(*pilot(), rng=0)


def test_the_intervals_cover_the_planners_answer_and_the_forecast_is_near_it():
    study = {"d": 2000, "k": 400, "sigma": 1, "n": [60, 240], "effects": DISTRIBUTION, "test": asc.TTest()}
    truth = {
        "agreement": asc.sweep(**study, assumed_k=50, measure="recovery")["agreement"],
        "discoveries": asc.sweep(**study, measure="power")["discoveries"],
    }
    tables = [asc.forecast(*pilot(seed), rng=seed).at(study["n"]) for seed in range(12)]
    for name, exact in truth.items():
        covers = [(table[f"{name}_low"] <= exact) & (exact <= table[f"{name}_high"]) for table in tables]
        assert np.mean(covers) >= 0.7
        assert_allclose(np.mean([table[name] for table in tables], axis=0), exact, rtol=0.2)


def test_effects_of_one_size_are_seen_to_level_off():
    """Two lists of 50 from 300 equal effects can share only a sixth, however large the studies."""
    result = asc.forecast(*pilot(true=300, distribution=stats.rv_discrete(values=([1], [1]))), rng=0)
    (row,) = result.at(480)
    assert row["agreement_low"] < 50 / 300 < row["agreement_high"] and row["agreement"] < 1 / 3
    assert result.model["k"] == pytest.approx(300, rel=0.1)
    assert np.median(result.model["effects"]) == pytest.approx(1, rel=0.1)
    with pytest.raises(ValueError, match=r"stays below agreement=0\.8"):
        result.required_samples(agreement=0.8)


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_the_fitted_effects_undo_most_of_the_luck_of_the_best_columns(shape):
    rng, df = np.random.default_rng(0), 40
    shifts = np.abs(rng.normal(0, 1.2, 20_000))
    t = stats.nct.rvs(df, shifts, random_state=rng)
    scores = np.sqrt((df - 0.5) * np.log1p(t**2 / df))
    fitted = Deconvolution(df, scores.max()).fit(scores, shape).shifts
    truth, seen = (np.sort(np.abs(values))[-200:].mean() for values in (shifts, t))
    assert abs(fitted[-200:].mean() - truth) < (seen - truth) / 2


@pytest.mark.parametrize("sigma", [0.5, 0.8, 3])
def test_the_median_number_of_discoveries_against_simulated_rows(sigma):
    study = {"d": 60, "k": 15, "sigma": sigma, "n": 12, "test": asc.TTest()}
    rows = oracles.SimulatedTests(4000, np.random.default_rng(0), **study)
    low, high = np.quantile(oracles.rejected(rows.pvalues, 0.1).sum(axis=1), [0.47, 0.53])
    assert low <= median_discoveries(source_of(checked_model(**study)).ranking, 0.1) <= high


def test_the_table_and_its_inverse(result):
    table = result.at([30, 60, 100, 400])
    assert table.columns[:4] == ("n", "agreement", "agreement_low", "agreement_high")
    for name, goal in (("agreement", 0.6), ("discoveries", 100)):
        assert np.all(np.diff(table[name]) > 0)
        assert np.all((table[f"{name}_low"] <= table[name]) & (table[name] < table[f"{name}_high"]))
        n = result.required_samples(**{name: goal})
        assert isinstance(n, int) and n.low < n < n.high
        for size, column in ((n, name), (n.low, f"{name}_high")):
            before, at = result.at([size - 1, size])[column]
            assert before < goal <= at
    beyond = result.at(16 * 60)["agreement"][0] + 0.01
    with pytest.warns(UserWarning, match="more than 16 times the pilot's 60 rows"):
        assert result.required_samples(agreement=beyond).high == math.inf


def test_noise_promises_nothing():
    results = [asc.forecast(*pilot(seed, 30, 300, true=0), top=10, rng=seed) for seed in range(40)]
    assert sum(result.has_signal for result in results) <= stats.binom.ppf(0.995, 40, 0.05)
    quiet = next(result for result in results if not result.has_signal)
    assert "cannot be told from noise" in repr(quiet)
    with pytest.raises(ValueError, match=r"cannot be told from noise.*no number of rows"):
        quiet.required_samples(discoveries=1)
    (row,) = quiet.at(120)
    assert row["agreement_low"] == pytest.approx(10 / 300) and row["discoveries_low"] == 0
    assert all(each._curves.ceiling == 1 for each in results if not each.has_signal)


def test_the_model_serves_the_centroids_functions(result):
    assert asc.generalization_capacity(**result.model, n=240, rng=0).value > 50
    agreement = asc.support_recovery(**result.model, n=240).agreement
    assert agreement == pytest.approx(result.at(240)["agreement"][0], abs=0.1)
    assert asc.sweep(**result.model, n=[60, 240], measure="recovery")["agreement"][1] == agreement


def test_every_form_of_a_table_gives_the_same_forecast():
    X, y = pilot(rows=40, columns=300, true=60)
    X[np.abs(X) < 0.5] = 0
    X[3, :20] = np.nan
    forms = X, sparse.csr_array(X), pd.DataFrame(X)
    labels = y, y.astype(bool), pd.Series(np.array(["ill", "well"])[y])
    first, *others = (asc.forecast(*pair, top=10, rng=0).at(80) for pair in zip(forms, labels, strict=True))
    for table in others:
        assert_allclose(table.rows, first.rows, atol=0.01)


def test_a_result_is_a_value_whatever_the_threads(result):
    assert result == asc.forecast(*pilot(), rng=0, workers=1) == pickle.loads(pickle.dumps(result))
    assert result != asc.forecast(*pilot(), rng=1)


def test_repeated_subjects_are_no_signal_when_they_are_named():
    subjects = np.arange(80) // 4
    X, y = pilot(rows=20, columns=500, true=0)
    X = X[subjects] + np.random.default_rng(1).normal(0, 0.3, (80, 500))
    assert asc.forecast(X, y[subjects], rng=0).has_signal
    grouped = asc.forecast(X, y[subjects], groups=subjects, rng=0)
    assert not grouped.has_signal and grouped.at(80)["discoveries"][0] < 5


@settings(max_examples=15)
@given(
    st.integers(7, 80),
    st.integers(3, 200),
    st.floats(0, 30),
    st.sampled_from([0, 2, 3]),
    st.booleans(),
    st.integers(0, 99),
)
def test_any_pilot_gives_ordered_figures_within_their_bounds(
    rows, columns, effect, classes, is_adjusted, seed
):
    rng = np.random.default_rng(seed)
    rows = max(rows, 4 * classes)
    y = np.arange(rows) % 3 % classes if classes else rng.normal(size=rows)
    X = rng.normal(size=(rows, columns)) + effect * np.outer(y, rng.random(columns) < rng.random())
    top = int(rng.integers(1, columns))
    result = asc.forecast(X, y, top=top, covariates=rng.normal(size=rows) if is_adjusted else None, rng=seed)
    for row in result.at([rows // 2, rows, 9 * rows]):
        assert top / columns - 1e-12 <= row["agreement_low"] <= row["agreement"] <= row["agreement_high"] <= 1
        assert 0 <= row["discoveries_low"] <= row["discoveries"] <= row["discoveries_high"] <= columns


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: asc.forecast(X[:, :1], y), "at least 2 columns that vary, got 1"),
        (lambda X, y: asc.forecast(X[:5], y[:5]), "at least 6 rows, got 5; collect more"),
        (lambda X, y: asc.forecast(X, None), "needs a target"),
        (lambda X, y: asc.forecast(X[:, :50], y, top=50), "top must be less than the 50 columns"),
        (lambda X, y: asc.forecast(X, y, fdr=1), "fdr must be above 0 and below 1"),
    ],
)
def test_a_bad_pilot_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*pilot(columns=400))


def test_a_narrow_table_keeps_the_discoveries_that_it_has():
    """These pilots find 24 of the 30 columns on average, and studies of twice their rows or more find 26."""
    X, y = load_breast_cancer(return_X_y=True)
    pilots = np.random.default_rng(0).permutation(len(y))[:280].reshape(4, 70)
    results = [asc.forecast(X[rows], y[rows], rng=0) for rows in pilots]
    counts = [result.at([70, 140, 280])["discoveries"] for result in results]
    assert_allclose(np.mean(counts, axis=0), [24, 26, 26], atol=1.5)
    assert all(result.required_samples(discoveries=20) < 70 for result in results)


def test_a_list_longer_than_the_true_columns_is_too_long():
    """Lists of 50 hold the 20 true columns, and share 30²/980 of the others: 0.42 in all."""
    effects = stats.uniform(0.8, 1.7)
    results = [asc.forecast(*pilot(seed, 60, 1000, 20, effects), rng=seed) for seed in range(7)]
    assert np.median([each.at(480)["agreement"][0] for each in results]) == pytest.approx(0.42, abs=0.04)
    assert np.median([each.shorter.top for each in results]) == pytest.approx(20, abs=2)
    for result in results:
        with pytest.raises(ValueError, match=f"the list is too long.*the top {result.shorter.top} can"):
            result.required_samples(agreement=0.8)
    short = results[0].shorter
    assert short.required_samples(agreement=0.8) < 120 and short.shorter is None
    assert short.measured["agreement"][0] > 1.5 * results[0].measured["agreement"][0]


def test_the_ceiling_is_what_lists_with_every_true_column_share(result):
    curves = replace(result._curves, columns=12, top=5, true_columns=2)
    assert curves.ceiling == pytest.approx((2 + stats.hypergeom(10, 3, 3).mean()) / 5)
    assert result._curves.ceiling == 1 and result.shorter is None


@pytest.mark.parametrize(("columns", "top"), [(2, 1), (7, 2), (60, 3), (400, 20), (2000, 50)])
def test_the_default_list_suits_the_table(columns, top):
    X, y = pilot(rows=20, columns=columns, true=2)
    assert asc.forecast(np.hstack([X, np.ones((20, 100))]), y, rng=0).top == top


def test_the_command_names_a_goal_that_chance_meets_and_a_list_that_is_too_long(command):
    words = "forecast", Path(__file__).parents[1] / "data" / "narrow_pilot.csv", "--target", "y"
    data = command.json(*words)
    needed = data["required_samples"][1]
    # The table's three true columns have effects of 2.3, and all 60 have one variance, which is borrowed.
    noise = np.random.default_rng(0).normal(size=(4000, 60))
    scores = (np.abs(noise + 2.3 * math.sqrt(n) / 2 * (np.arange(60) < 3)) for n in range(4, 30))
    listed = (np.mean(each.argsort().argsort() >= 57, axis=0) for each in scores)
    enough = 4 + np.argmax([shares @ shares / 3 >= 0.8 for shares in listed])
    assert data["top"] == 3 and needed["n"] == pytest.approx(enough, rel=0.25)
    by_ranks = command.json(*words, "--score", "rank")["required_samples"][1]
    assert by_ranks["n"] == pytest.approx(29, rel=0.25)
    text = command.text(*words, "--top", 50)
    assert "chance alone meets that goal, since any two lists of 50 of the 60 columns share 83%" in text
    text = command.text(*words, "--top", 12)
    assert "the list is too long" in text and "80% of their top 3, each needs about" in text


@pytest.mark.parametrize("contrasts", [2, 9])
def test_a_two_sided_test_stands_in_for_one_of_several_contrasts(contrasts):
    scores = np.array([0.3, 2, 5, 30])
    expected = stats.norm.isf(stats.chi2.sf(scores**2, contrasts) / 2)
    assert_allclose(two_sided_scores(scores, contrasts), expected, atol=0.01)

    def power(shift, freedom, level=1e-3):
        return stats.ncx2.sf(stats.chi2.isf(level, freedom), freedom, shift**2)

    for shift in (2, 3):
        median = np.sqrt(stats.ncx2.median(contrasts, shift**2))
        goal = two_sided_scores(median, contrasts)
        stand_in = optimize.brentq(lambda each, goal=goal: stats.foldnorm.median(each) - goal, 0, 9)
        for growth in (1, 2, 4):
            grown = grown_shifts(np.array(stand_in), growth, contrasts)
            assert power(grown, 1) == pytest.approx(power(shift * growth**0.5, contrasts), abs=0.04)


def test_several_classes_against_simulated_f_tests():
    rng, y = np.random.default_rng(0), np.arange(50) % 5
    shifts = np.append(rng.gamma(3, 0.14, 150), np.zeros(450))
    means = stats.zscore(rng.normal(size=(5, 600))) * shifts
    tables = [asc.forecast(rng.normal(size=(50, 600)) + means[y], y, rng=0).at([50, 200]) for _ in range(5)]
    for place, n in enumerate((50, 200)):
        pvalues = stats.f.sf(rng.noncentral_f(4, n - 5, n * shifts**2, (400, 600)), 4, n - 5)
        agreement = np.sum(np.mean(pvalues.argsort().argsort() < 30, axis=0) ** 2) / 30
        discoveries = np.median(oracles.rejected(pvalues, 0.05).sum(axis=1))
        assert np.mean([table["agreement"][place] for table in tables]) == pytest.approx(agreement, abs=0.1)
        assert np.mean([table["discoveries"][place] for table in tables]) == pytest.approx(
            discoveries, rel=0.2
        )


def test_a_bad_question_is_named(result):
    with pytest.raises(ValueError, match="n must be between 3 and 61440"):
        result.at(2)
    with pytest.raises(TypeError, match="either agreement or discoveries"):
        result.required_samples()
    with pytest.raises(ValueError, match="agreement must be between 0 and 1"):
        result.required_samples(agreement=80)


def test_the_command(command):
    X, y = pilot(columns=500, true=150)
    table = pd.DataFrame(X).add_prefix("gene").assign(Site=np.array(["a", "b", "c"])[np.arange(60) % 3], y=y)
    table.to_csv("pilot.csv", index=False)
    words = "forecast", "pilot.csv", "--target", "y", "--top", 20, "--fdr", 0.1, "--covariates", "site"
    data = command.json(*words, "--n", 60, 200, "--out", "forecast.csv", "--plot")
    expected = asc.forecast(X, y, top=20, fdr=0.1, covariates=table["Site"], rng=0)
    assert data["forecast"] == list(expected.at([60, 200])) and data["files"] == [
        "forecast.csv",
        "forecast.png",
    ]
    assert data["required_samples"][0]["n"] == expected.required_samples(agreement=0.5)
    assert f"each needs about {data['required_samples'][0]['n']} rows" in command.text(*words)
    table.assign(y=np.random.default_rng(0).permutation(y)).to_csv("pilot.csv", index=False)
    assert "cannot be told from noise" in command.text(*words) and "needs about" not in command.out
    assert "--target" in command.refusal("forecast", "pilot.csv")
    assert "both name the column" in command.refusal(*words, "y")


def test_without_a_signal_the_interval_of_discoveries_starts_at_none(result):
    assert (
        result._curves.discoveries(240)[1]
        > 0
        == replace(result._curves, has_signal=False).discoveries(240)[1]
    )


def test_each_covariate_costs_the_planned_study_a_row(result):
    assert replace(result._curves, lost_rows=3)._along_n(lambda model: model.n, np.ones(5), 120) == 117


def test_the_rule_for_the_halves_starts_at_what_they_show(result):
    angles = [result._curves._angle_from_halves(n) for n in (30, 90)]
    shares = (np.sin(angles) ** 2 - 50 / 2000) / (1 - 50 / 2000)
    assert math.sin(angles[0]) ** 2 == pytest.approx(result.measured["agreement"][0])
    assert shares[1] == pytest.approx(3 * shares[0] / (1 + 2 * shares[0]))


def test_rare_words_hide_no_effects_behind_their_short_tails():
    """A word that occurs twice cannot score high by chance, so a middling score means much."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    rates = np.full((200, 3000), 0.008)
    rates[y == 1, :150], rates[y == 0, :150] = 0.08, 0.0
    X = rng.random(rates.shape) < rates
    result = asc.forecast(X, y, rng=0)
    assert result.model["k"] == pytest.approx(150, rel=0.3)
    selector = asc.CapacitySelector(splits=2, random_state=0).fit(X, y)
    assert result.measured["discoveries"][1] == np.sum(selector.qvalues_ <= 0.05) > 100


def test_a_shuffle_that_repeats_the_target_hides_no_effects():
    """Six rows a class have 462 distinct shuffles, so one in three seeds draws the real target again."""
    X, y = pilot(rows=12, columns=500, true=250, distribution=stats.expon(0, 3))
    largest = [asc.forecast(X, y, rng=seed).model["effects"][-10:].mean() for seed in range(10)]
    assert min(largest) > 0.85 * max(largest)
