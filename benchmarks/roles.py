"""Role mining on generated users, and on the HP Labs data beside two plain predictors."""

import common

# isort: split
import sys
import warnings

import numpy as np
from scipy import sparse, stats

import ascsample as asc
from ascsample.paper import boolean

sys.path.insert(0, str(common.ROOT))
from tests.structure.test_roles import many_roles

warnings.simplefilter("ignore")
SEEDS = common.seeds(10)
MODELS = [(5, 2), (5, 1), (15, 1)]
# Each is a file of `user permission` lines. It may also be named for its key.
FILES = {"healthcare": "hc.txt", "domino": "domino.txt", "firewall1": "fire1.txt", "customer": "customer.txt"}


def synthetic_row(noise):
    runs = np.array(
        [boolean.accuracy_and_capacity(np.random.default_rng(seed), noise, MODELS) for seed in SEEDS]
    )
    wrong, capacity = (
        common.means_with_errors(100 * runs[..., 0], 1),
        common.means_with_errors(runs[..., 1], 2),
    )
    chosen = []
    for seed in SEEDS:
        clean = boolean.five_roles(rng := np.random.default_rng(seed), 600)[1]
        chosen.append(
            asc.select_roles(boolean.with_coin_flips(rng, clean, noise), max_roles=8, rng=seed).best
        )
    wins = np.count_nonzero(runs[:, 0, 1] > runs[:, 1:, 1].max(axis=1))
    return [
        f"{noise:.0%}",
        *map("{}% / {}".format, wrong, capacity),
        wins,
        " ".join(map(str, sorted(chosen))),
    ]


def generated():
    header = [
        "noise",
        "multiple assignment",
        "single, 5 roles",
        "single, 15 roles",
        "multiple has most capacity, of 10",
        "roles chosen",
    ]
    common.publish("roles", header, [synthetic_row(noise) for noise in (0.02, 0.1, 0.4, 0.6, 1.0)])


def many_roles_row(count):
    chosen = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        clean = many_roles(rng, count, 600)[1]
        chosen.append(asc.select_roles(boolean.with_coin_flips(rng, clean, 0.1), rng=seed).best)
    return [count, " ".join(map(str, sorted(chosen)))]


def many():
    common.publish("roles-many", ["true roles", "roles chosen"], [many_roles_row(k) for k in (7, 9, 14, 22)])


def real_row(folder, name):
    path = common.data_file(folder, FILES[name], f"{name}.txt")
    users, permissions = (np.unique(column, return_inverse=True)[1] for column in np.loadtxt(path, int).T)
    runs = boolean.prediction_runs(
        sparse.csr_array((np.ones(users.size), (users, permissions))), np.random.default_rng(1000)
    )
    (capacity, error), baselines = runs[:-2].transpose(1, 0, 2), runs[-2:, 1]
    chosen = np.take_along_axis(error, capacity.argmax(axis=0)[None], axis=0)[0]
    correlations = [stats.spearmanr(*split).statistic for split in zip(capacity.T, error.T, strict=True)]
    errors = common.means_with_errors(100 * np.column_stack([chosen, *baselines]), 2)
    return [name, *(f"{cell}%" for cell in errors), *common.means_with_errors(correlations, 2)]


def public(folder):
    header = ["data", "capacity's choice", "nearest neighbour", "column majority", "rank correlation"]
    common.publish("roles-real", header, [real_row(folder, name) for name in FILES])


def memory(folder):
    path = common.data_file(folder, FILES["customer"])
    code = f"from ascsample.cli import main; assert main(['roles', {str(path)!r}]) == 0"
    common.publish_memory("roles-memory", [("`ascsample roles customer.txt`, 10,021 users", code)])


if __name__ == "__main__":
    common.run(__doc__, generated, many, public, memory)
