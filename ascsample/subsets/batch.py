"""The exact methods over a batch of weight vectors, one a row."""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import kernel
from .._kernels.random import random_word
from .._types import Floats, Ints
from .exact import expected_shortfall, fill_inclusion, log_excess
from .split import Split, fill_split
from .tree import Tree, fill_draws, fill_tree


class Splits(NamedTuple):
    """The fields of `Split`, each with a leading axis."""

    members: Ints
    top: Floats
    rest: Floats


@kernel
def split_at(splits: Splits, row: int) -> Split:
    return Split(splits.members[row], splits.top[row], splits.rest[row])


@kernel
def fill_splits(log_weights: Floats, splits: Splits) -> int:
    """Return the first row that defines no law, or −1."""
    for row in range(len(log_weights)):
        if not fill_split(log_weights[row], split_at(splits, row)):
            return row
    return -1


@kernel
def batch_log_excess(splits: Splits) -> Floats:
    out = np.empty(len(splits.top))
    for row in range(out.size):
        out[row] = log_excess(split_at(splits, row), 1.0)
    return out


@kernel
def batch_inclusion(splits: Splits, out: Floats) -> None:
    leaves = np.empty(splits.top.shape[1])
    for row in range(len(out)):
        fill_inclusion(split_at(splits, row), 1.0, out[row], leaves)


@kernel
def batch_entropy(splits: Splits) -> Floats:
    out = np.empty(len(splits.top))
    included, leaves = np.empty(splits.rest.shape[1]), np.empty(splits.top.shape[1])
    for row in range(out.size):
        split = split_at(splits, row)
        out[row] = fill_inclusion(split, 1.0, included, leaves)
        out[row] += expected_shortfall(split, included, leaves)
    return out


@kernel
def batch_draws(splits: Splits, tree: Tree, key: np.uint64, first_row: int, last_row: int, out: Ints) -> None:
    for row in range(first_row, last_row):
        fill_tree(split_at(splits, row), 1.0, tree)
        fill_draws(tree, random_word(key, row), np.int64(0), out[row])  # type: ignore[arg-type]
