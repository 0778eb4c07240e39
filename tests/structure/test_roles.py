import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import ascsample as asc
from ascsample.paper.boolean import accuracy_and_capacity, five_roles, with_coin_flips, wrong_role_bits
from ascsample.structure import role_fitting
from ascsample.structure.role_fitting import Parameters, log_likelihoods, role_sets
from ascsample.structure.roles import _limits

ROLES = np.kron(np.eye(3), np.ones(8)).astype(bool)


def many_roles(rng, count, users):
    """Half of the users hold a second role. The benchmark uses these tables too."""
    roles = rng.random((count, 80)) < 0.2
    first, second = roles[rng.integers(count, size=(2, users))]
    return roles, first | (second & (rng.random((users, 1)) < 0.5))


def small_model(rng):
    return Parameters(rng.random((3, 4)), role_sets(3, 2), rng.dirichlet(np.ones(6)), 0.3, 0.2)


def test_the_likelihood_is_that_of_the_generating_story():
    model = small_model(rng := np.random.default_rng(0))
    granted = (rng.random((10**5, 2, 4)) < model.grants[[0, 2]]).any(axis=1)
    rows = np.where(rng.random(granted.shape) < 0.3, rng.random(granted.shape) < 0.2, granted)
    patterns = np.array(list(itertools.product((0.0, 1.0), repeat=4)))
    chances = np.exp(log_likelihoods(patterns, model.chances())[:, model.sets.tolist().index([1, 0, 1])])
    counts = np.bincount(rows @ [8, 4, 2, 1], minlength=16)
    assert (np.abs(counts - 10**5 * chances) < 4 * np.sqrt(10**5 * chances)).all()


def test_every_step_raises_the_likelihood():
    model = small_model(rng := np.random.default_rng(0))
    X = (rng.random((200, 4)) < [0.1, 0.5, 0.6, 0.9]).astype(float)
    likelihoods = []
    for _ in range(30):
        likelihoods.append(
            special.logsumexp(log_likelihoods(X, model.chances()), axis=1, b=model.set_weights).sum()
        )
        model = role_fitting._step(role_fitting.Users(X), model, 1.0)[0]
    assert (np.diff(likelihoods) > 0).all()


def test_multiple_assignment_is_more_accurate_and_has_more_capacity():
    rng = np.random.default_rng(0)
    runs = np.array([accuracy_and_capacity(rng, 0.4, [(5, 2), (5, 1)]) for _ in range(10)])
    assert runs[:, 0, 0].mean() < 0.01 < runs[:, 1, 0].mean()
    assert np.count_nonzero(runs[:, 0, 1] > runs[:, 1, 1]) >= 9


def test_selection_finds_the_roles_the_noise_and_the_holders():
    roles, clean = five_roles(rng := np.random.default_rng(0), 600)
    X = with_coin_flips(rng, clean, 0.3)
    selection = asc.select_roles(X, max_roles=7, rng=0)
    model = selection.model
    assert (selection.best, wrong_role_bits(model.roles, roles)) == (5, 0)
    assert model.noise == pytest.approx(0.3, abs=4 * 2 * np.sqrt(0.15 * 0.85 / X.size))
    given = selection.assignments.astype(int) @ model.roles > 0
    assert (given != clean).mean() < 0.01
    assert_array_equal(model.unexplained(X).toarray(), X.astype(int) - given)


@pytest.mark.parametrize("count", [8, 9, 12])
def test_many_roles_are_counted_without_a_spare_one(count):
    rng = np.random.default_rng(count)
    roles, clean = many_roles(rng, count, 600)
    selection = asc.select_roles(with_coin_flips(rng, clean, 0.1), rng=0)
    assert (selection.best, wrong_role_bits(selection.model.roles, roles)) == (count, 0)


def test_the_range_grows_only_as_far_as_the_table_allows():
    assert _limits(None, 2, (600, 80)) == [10, 20, 40]
    assert _limits(None, 4, (600, 80)) == _limits(None, 2, (10**5, 1000)) == [10]
    assert _limits(15, 2, (600, 80)) == [15]


def test_roles_that_grant_each_permission_by_chance_are_counted():
    rng = np.random.default_rng(0)
    chances = 0.3 * np.kron(np.eye(3), np.ones(20))[rng.integers(3, size=400)]
    assert asc.select_roles(rng.random(chances.shape) < chances, rng=0).best == 3


def test_noise_and_constant_tables_have_one_role():
    rng = np.random.default_rng(0)
    for X in (rng.random((300, 40)) < rng.random(40), np.zeros((20, 5)), np.ones((20, 5))):
        assert asc.select_roles(X, max_roles=4, rng=0).best == 1


def test_prediction_uses_the_observed_entries_alone():
    rng = np.random.default_rng(0)
    model = asc.fit_roles(sparse.csr_matrix(with_coin_flips(rng, ROLES[np.arange(300) % 3], 0.1)), 3, rng=0)
    observed = np.arange(24) % 4 == 0
    predicted = model.predict_proba(np.where(observed, ROLES, np.nan), observed)
    assert_array_equal(predicted > 0.5, ROLES)
    assert_allclose(model.predict_proba(np.where(observed, ROLES, 1)[1], observed), predicted[1])
    assert_allclose(model.predict_proba(ROLES, np.tile(observed, (3, 1))), predicted)
    assert not model.assign(np.zeros((1, 24))).any()
    capacity = model.capacity(ROLES[np.arange(90) % 3], rng=0)
    assert capacity.value == pytest.approx(np.log(3), abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: asc.select_roles(np.eye(20), max_roles=40, max_per_user=5), "role sets, and the limit"),
        (lambda: asc.fit_roles(2 * np.eye(20), 2), r"X\[0, 0\] is 2"),
        (lambda: asc.fit_roles(sparse.eye(10**6), 2), "at most"),
        (lambda: asc.fit_roles(ROLES, 2).assign(np.eye(5)), "24 permissions, got 5"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


GRANTS = ROLES[np.arange(60) % 3]
GRANTS[7, 0] = True
PAIRS = pd.DataFrame(
    [(f"ann {user}", f"=door{door}") for user, door in np.argwhere(GRANTS)], columns=["User", "Permission"]
)
TABLE = pd.DataFrame(
    GRANTS * 1,
    pd.Index([f"ann {user}" for user in range(60)], name="login"),
    [f"=door{door}" for door in range(24)],
)
FORMS = {
    "pairs": PAIRS.to_csv(index=False),
    "pairs with an index, reversed": PAIRS.iloc[:, ::-1].to_csv(),
    "pairs without a header, shuffled and repeated": pd.concat([PAIRS, PAIRS])
    .sample(frac=1, random_state=0)
    .to_csv(index=False, header=False, sep=";"),
    "pairs among other columns": PAIRS.assign(since=2020, remark="ok").iloc[:, [2, 0, 3, 1]].to_csv(),
    "pairs with odd spaces": PAIRS.to_csv(index=False).replace(" ", "\xa0", 3).replace(" ", "  ", 3),
    "table": TABLE.to_csv(),
    "table with a column of groups": TABLE.assign(group="staff").to_csv(),
    "ticks": TABLE.replace({1: "x", 0: ""}).to_csv(),
    "truth values": TABLE.astype(bool).to_csv(sep="\t"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_command_reads_pairs_and_tables_alike(command, form):
    Path("access.csv").write_text(FORMS[form])
    text = command.text("roles", "access.csv", "--max-roles", "4", "--out", "mined")
    assert "60 users, 24 permissions and 481 grants" in text
    assert "roles: 3" in text
    assert Path("mined/unexplained.csv").read_text() == "user,permission,kind\nann 7,'=door0,extra\n"
    assert len(pd.read_csv("mined/roles.csv")) == 24
    assert len(pd.read_csv("mined/user_roles.csv")) == 60


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (PAIRS.assign(granted="no"), "'granted' may say which pairs are granted"),
        (PAIRS.set_axis(["who", "what"], axis=1).assign(why="ok"), "--ignore all but the users"),
        (PAIRS[["Permission"]], "needs 2 columns with values, and has 1"),
        (2 * TABLE, "row 2, column '=door0': 2 is neither 0 nor 1"),
    ],
)
def test_a_file_of_neither_form_is_refused(command, frame, message):
    frame.to_csv("access.csv", index=False)
    assert message in command.refusal("roles", "access.csv")


def test_numbered_pairs_and_the_prediction_figure(command):
    Path("access.txt").write_text(
        "".join(f"{3 * user + 1} {door + 1}\n" for user, door in np.argwhere(GRANTS))
    )
    assert command.json("roles", "access.txt", "--max-roles", "4")["unexplained"] == [
        {"user": "22", "permission": "1", "kind": "extra"}
    ]
    command.text("figures", "role_prediction", "rank_denoising", "--roles", "access.txt")
    errors = pd.read_csv("figures/role_prediction.csv", index_col=0)["error"]
    assert errors["4 roles, 1 a user"] < 0.05 < errors["column majority"]
    assert "needs --roles" in command.refusal("figures", "role_prediction")
    assert "role sets" in command.refusal("roles", "access.txt", "--max-roles", "150")


@pytest.mark.parametrize("seed", range(4))
def test_a_clean_table_gets_its_rare_role_and_no_spare_one(seed):
    held = np.repeat(np.arange(4), [98, 98, 98, 6])
    flips = np.random.default_rng(seed).random((300, 24)) < 0.01
    assert asc.select_roles(np.kron(np.eye(4), np.ones(6))[held] != flips, rng=seed).best == 4


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_users_who_hold_no_role_make_none(count, noise):
    rng, roles = np.random.default_rng(0), np.kron(np.eye(4), np.ones(8))[:count] > 0
    held = np.where(np.arange(300) % 3, rng.integers(count, size=300), count)
    X = np.vstack([roles, np.zeros(32, bool)])[held] ^ (rng.random((300, 32)) < noise)
    selection = asc.select_roles(X, max_roles=5, rng=0)
    assert selection.best == count and selection.capacity[count - 1] > 0.5
    assert (selection.assignments.sum(axis=1) == (held < count)).mean() > 0.98
    for model in (selection.model, asc.fit_roles(X, count, rng=0)):
        assert sorted(model.roles.tolist()) == sorted(roles.tolist())
