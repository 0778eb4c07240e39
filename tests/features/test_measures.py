"""What the selector says of each column, and survival targets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from statsmodels.duration.hazard_regression import PHReg

import ascsample as asc
from ascsample.features.procedure import add_reaching
from ascsample.tables.design import log_rank_scores
from tests import designs


def fit(X, y, score="moderated", splits=2, **design):
    return asc.CapacitySelector(score, splits=splits, random_state=0).fit(X, y, **design)


def test_qvalues_are_those_of_benjamini_and_hochberg_and_do_not_tie():
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = rng.normal(size=(100, 1000)) + np.outer(y, np.linspace(1.5, -6, 1000).clip(0))
    qvalues = fit(X, y, "f").qvalues_
    expected = stats.false_discovery_control(stats.ttest_ind(X[::2], X[1::2]).pvalue)
    is_measured = expected > 0.01  # by 200 shuffled scores or more, so to within 7%
    assert_allclose(qvalues[is_measured], expected[is_measured], rtol=0.25)
    assert np.unique(np.sort(qvalues)[:50]).size > 25 and qvalues.min() < 1e-8


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_effects_are_those_of_least_squares(form):
    rng = np.random.default_rng(0)
    X, batch, number = 10 * rng.normal(size=(60, 5)), rng.integers(3, size=60), rng.normal(size=60)
    ill = rng.random(60) < 0.2 + 0.2 * batch
    for y, regressor in ((np.where(ill, "treated", "control"), ill), (5 * number, 5 * number)):
        expected = np.linalg.lstsq(np.column_stack([regressor, np.eye(3)[batch]]), X, rcond=None)[0][0]
        assert_allclose(fit(form(X), y, covariates=batch).effects_, expected)
    X[3, 2] = np.nan
    assert_allclose(fit(form(X), None).effects_, np.nanmean(X, axis=0))
    assert_allclose(fit(form(X), ill).effects_, np.nanmean(X[ill], axis=0) - np.nanmean(X[~ill], axis=0))


def test_stability_is_the_share_of_halves_that_list_a_column():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = designs.noise(rng, 80)
    X[:, 0] += 4 * y
    X[:, 1] = X[:, 2] = X[:, 1] + 2 * y
    selector = asc.CapacitySelector(min_features=2, max_features=3, random_state=0).fit(X, y)
    assert_allclose(selector.stability_, np.arange(60) < 3)
    X[:, 2] = rng.permutation(X[::2, 1]).repeat(2) + 2 * y
    weaker = asc.CapacitySelector(max_features=2, random_state=0).fit(X, y).stability_
    assert weaker[0] == 1 and weaker[1] + weaker[2] == pytest.approx(1) and 0 < weaker[1] < 1


def test_the_command_prints_each_columns_qvalue_and_effect(command):
    rng, y = np.random.default_rng(0), np.array(["a", "b", "c"])[np.arange(90) % 3]
    table = pd.DataFrame(designs.noise(rng, 90)).add_prefix("x").assign(y=y, kind=np.char.add(y, "!"))
    table["x1"] -= 5 * (y == "b")
    table.to_csv("t.csv", index=False)
    text = command.text("select", "t.csv", "--target", "y")
    assert "q-value" in text and "in 'b'" in text and "inclusion" not in text
    ranking = {row["column"]: row for row in command.json("select", "t.csv", "--target", "y")["ranking"]}
    assert ranking["x1"]["effect"] == pytest.approx(
        table["x1"][y == "b"].mean() - table["x1"][y != "b"].mean()
    )
    assert ranking["x1"]["qvalue"] < 1e-10 and ranking["x1"]["stability"] == 1
    assert ranking["kind"]["effect"] is None


def censored(rows=300, effect=0.7):
    """Column 0 raises the hazard, and column 1 lowers it. The times have ties."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    times, ends = rng.exponential(np.exp(effect * (X[:, 1] - X[:, 0]))), rng.exponential(2, rows)
    return X, designs.survival(times < ends, np.minimum(times, ends).round(2))


def test_survival_scores_are_coxs_score_test():
    X, y = censored(1000, effect=0.15)
    models = [PHReg(y["time"], column[:, None], y["event"].astype(int), ties="breslow") for column in X.T]
    slopes = np.array([model.score(np.zeros(1))[0] for model in models])
    information = np.array([-model.hessian(np.zeros(1))[0, 0] for model in models])
    assert_allclose(log_rank_scores(y["event"], y["time"]) @ X, slopes, atol=1e-9)
    # The variance under shuffles and Cox's information differ by a few times 1/√events.
    selector = fit(X, y, "f")
    assert_allclose(selector.scores_, np.abs(slopes) / np.sqrt(information), rtol=0.1)
    assert_allclose(selector.effects_, slopes / information, rtol=0.15)


@pytest.mark.parametrize("score", ["moderated", "rank", "lasso"])
def test_columns_that_bear_on_survival_are_found(score):
    selector = asc.CapacitySelector(score, rule="significant", splits=2, permutations=39, random_state=0)
    selector.fit(*censored())
    assert selector.task_ == "survival" and selector.get_support(indices=True).tolist() == [0, 1]
    assert selector.effects_[0] > 0 > selector.effects_[1]


def test_the_commands_take_an_event(command):
    X, y = censored(160)
    table = (
        pd.DataFrame(X).add_prefix("x").assign(days=y["time"], status=np.where(y["event"], "Dead", "alive"))
    )
    table.assign(code=1 + y["event"]).to_csv("t.csv", index=False)
    words = "t.csv", "--target", "days", "--ignore", "code", "--event", "status"
    found = command.json("select", *words)
    assert found["task"] == "survival" and set(found["selected"][:2]) == {"x0", "x1"}
    assert (
        command.json("compare", *words, "--score", "moderated", "--splits", 4)["scores"][0]["pvalue"] == 0.05
    )
    assert command.json("forecast", *words, "--top", 2)["has_signal"]
    joint = command.json("select", *words, "--rule", "joint")
    assert set(joint["selected"]) == {"x0", "x1"}
    assert all(row["measure"] == "concordance" and row["score"] > 0.65 for row in joint["held_out"])
    assert "1 for an event" in command.refusal("select", "t.csv", "--target", "days", "--event", "code")
    assert "needs a --target" in command.refusal("select", "t.csv", "--event", "status")
    assert "holds text" in command.refusal("select", "t.csv", "--target", "status", "--event", "code")


def test_a_survival_target_without_events_is_refused():
    X, y = censored(20)
    with pytest.raises(ValueError, match="needs an event"):
        fit(X, designs.survival(np.zeros(20, bool), y["time"]))


def test_copied_counts_with_a_survival_target():
    X, y = censored(100)
    rng, rows = np.random.default_rng(0), np.r_[np.arange(100), np.arange(10)]
    counts = rng.poisson(
        50 * np.exp(np.hstack([X, rng.normal(size=(100, 200))]) / 3) * (1 + y["event"])[:, None]
    )
    copied, plain = (
        asc.CapacitySelector(counts=True, splits=2, random_state=0).fit(counts[some], y[some])
        for some in (rows, rows[:100])
    )
    assert copied.copied_rows_.size == 10 and copied.effects_[0] > 0 > copied.effects_[1]
    assert_allclose(copied.scores_, plain.scores_)


@given(*[st.lists(st.integers(0, 9) | st.just(np.inf), max_size=30)] * 2)
def test_the_merge_counts_the_scores_that_reach_each(scores, others):
    scores, others = np.sort(np.array(scores, float)), np.sort(np.array(others, float))
    counts = np.ones(scores.size)
    add_reaching(counts, scores, others)
    assert counts.tolist() == [1 + np.sum(others >= score) for score in scores]
