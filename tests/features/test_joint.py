"""The rule "joint", in the selector and in the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import estimator_checks_generator

from ascsample import CapacitySelector
from ascsample.features.joint import _normalised_for_fold, held_out_scores

JOINT = "select", "table.csv", "--target", "y", "--rule", "joint"


def table(rows=120):
    """x0 to x4 are copies; the target needs one of them, x9, the town and the sex."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("x")
    X.iloc[:, :5] = X[["x0"]].to_numpy() * np.arange(1, 6)
    X["town"], X["sex"] = rng.choice(["north", "west", "south"], rows), rng.choice(["m", "f"], rows)
    y = 2 * X["x0"] - 2 * X["x9"] + 4 * (X["town"] == "west") + 3 * (X["sex"] == "f")
    return X, y + rng.normal(size=rows)


def joint(**options):
    return CapacitySelector(rule="joint", random_state=0, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(*pair, id=pair[1].func.__name__)
        for pair in estimator_checks_generator(joint(min_features=1))
    ],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("task", "make"),
    [
        ("regression", lambda y: y),
        ("classification", lambda y: np.where(y > 3, "ill", "well")),
        ("classification", lambda y: np.where(y > 3, 0.5, 1.5)),
        ("survival", lambda y: np.rec.fromarrays([y < 6, np.exp(np.minimum(y, 6))])),
    ],
)
def test_one_of_several_copies_is_kept(task, make):
    X, y = table(200)
    selector = joint().fit(X, make(y))
    assert selector.task_ == task
    kept = selector.get_feature_names_out()
    assert kept[0] in X.columns[:5]
    assert list(kept[1:]) == ["x9", "town", "sex"]
    assert sorted(map(sorted, selector.sets_)) == [[0, 1, 2, 3, 4], [9], [40], [41]]
    assert_array_equal(selector.transform(X), X[kept])


def test_the_limits_cut_the_list_or_lengthen_it():
    X, y = table()
    short, cut, long = (joint(**limit).fit(X, y) for limit in ({}, {"max_features": 2}, {"min_features": 6}))
    assert (cut.k_, short.k_, long.k_) == (2, 4, 6)
    assert set(cut.get_support(True)) < set(short.get_support(True)) < set(long.get_support(True))
    assert "max_features allows 2" in cut.reason_
    assert "min_features asks for 6" in long.reason_


def test_a_new_fit_leaves_nothing_of_another_rule():
    X, y = table()
    selector = CapacitySelector(permutations=19).fit(X, y).set_params(rule="joint").fit(X, y)
    assert not hasattr(selector, "pvalues_")
    assert len(selector.plot().axes) == 1
    assert not hasattr(selector.set_params(rule="significant").fit(X, y), "sets_")


def test_it_needs_a_target_and_takes_no_score(command):
    X, y = table()
    with pytest.raises(ValueError, match="requires y"):
        joint().fit(X)
    with pytest.raises(ValueError, match="takes no score, got 'lasso'"):
        joint(score_func="lasso").fit(X, y)
    assert "needs a --target" in command.refusal("select", "table.csv", "--rule", "joint")


@pytest.mark.parametrize("is_class", [False, True])
def test_held_out_rows_are_not_seen_and_neither_are_their_groups(is_class):
    rng = np.random.default_rng(0)
    subjects = np.arange(180) // 3
    X, y = pd.DataFrame(rng.normal(size=(60, 300))[subjects]), rng.normal(size=60)[subjects]
    y = y > 0 if is_class else y
    selector = joint(min_features=20).fit(X, y, subjects)
    for row in held_out_scores(selector, X, y, subjects, None, counts=False):
        assert row["score"] < 0.5 * is_class + 3 * row["stderr"]


def test_a_copy_counts_once_and_does_not_give_its_original_away():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(40, 200))), rng.normal(size=40)
    twice = np.tile(np.arange(40), 2)
    once, copied = joint(min_features=20).fit(X, y), joint(min_features=20).fit(X.iloc[twice], y[twice])
    assert_array_equal(copied.copied_rows_, np.arange(40, 80))
    assert_array_equal(copied.scores_, once.scores_)
    scores = held_out_scores(copied, X.iloc[twice], y[twice], None, None, counts=False)
    assert scores.rows == held_out_scores(once, X, y, None, None, counts=False).rows


def test_the_counts_of_a_fold_do_not_depend_on_the_held_out_targets():
    rng = np.random.default_rng(0)
    y, is_held = np.arange(40) % 2, np.arange(40) < 10
    X = pd.DataFrame(rng.poisson(np.outer(1 + y, rng.lognormal(3, 1, 80))))
    logs = _normalised_for_fold(X, y, "auto", is_held)
    assert logs.max(axis=None) < np.log2(X.max(axis=None)) + 2
    assert_array_equal(_normalised_for_fold(X, np.where(is_held, 1 - y, y), "auto", is_held), logs)
    others = X.mask(np.broadcast_to(is_held[:, None], X.shape), 1)
    assert_array_equal(_normalised_for_fold(others, y, "auto", is_held)[10:], logs[10:])


def test_the_held_out_score_is_that_of_new_rows():
    X, y = table(2200)
    selector = joint().fit(X[:200], y[:200])
    for row in held_out_scores(selector, X[:200], y[:200], None, None, counts=False):
        assert row["stderr"] < 0.02
        assert row["score"] == pytest.approx(selector.model_.score(X[200:], y[200:]), abs=3 * row["stderr"])


def test_the_command_says_each_set_in_words(command):
    X, y = table()
    X.assign(y=y).to_csv("table.csv", index=False)
    lines = command.text(*JOINT, "--out", "ranking.csv", "--plot").splitlines()
    rows = {line.split()[1]: " ".join(line.split()[2:]) for line in lines if line.startswith("*")}
    assert rows.pop("x9") == "− 1.000 1.000 x9"
    assert rows.pop("town").startswith("highest at 'west'")
    assert rows.pop("sex").startswith("highest at 'f'")
    (copies,) = rows.values()
    assert copies.startswith("+")
    assert sorted(copies.split("one of ")[1].split(", ")) == list(X.columns[:5])
    assert any(line.startswith("R² on held-out rows") for line in lines)
    assert Path("select.png").exists()
    ranking, result = pd.read_csv("ranking.csv"), command.json(*JOINT)
    assert result["selected"] == list(ranking["column"][ranking["selected"]])
    assert [list(names) for _, names in ranking.groupby("set")["column"]] == result["sets"]


def test_the_command_scores_the_covariates_alone_too(command):
    X, y = table()
    X.assign(y=np.where(y > 3, "ill", "well")).to_csv("table.csv", index=False)
    result = command.json(*JOINT, "--covariates", "town", "sex")
    scores = {row["predictor"]: row["score"] for row in result["held_out"]}
    assert 0.6 < scores["covariates alone"] < 0.9 < scores["selected columns"]


def test_too_few_rows_to_hold_out_still_give_the_sets(command):
    pd.DataFrame({"a": np.arange(9.0) ** 2, "b": np.cos(range(9))}).eval("y = a + 0.5").to_csv("table.csv")
    text = command.text(*JOINT)
    assert "*  a" in text
    assert "no score on held-out rows" in text


def test_a_long_list_points_to_the_rule(command):
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    X = pd.DataFrame(rng.normal(size=(60, 300))).add_prefix("x")
    for copies in (20, 150):
        X.add(np.outer(2 * y, np.arange(300) < copies)).assign(y=y).to_csv("table.csv", index=False)
        assert ("--rule joint" in command.text(*JOINT[:4])) == (copies == 150)
