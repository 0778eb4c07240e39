"""Draw the rows that decide the number of clusters, and propose partitions of them.

In a column with few values, such as a count or a rating, the gaps can pass for boundaries. So the rounding
is undone first. A random sample of a large table would miss a small cluster, so such a one is added to it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.cluster import hierarchy

from ..._core.random import child_generator
from ..._core.types import Bools, Floats, Ints
from ...tables.estimators import take_rows
from .boundaries import Judged, Rows, Verdict, boundaries, judge, without_outliers
from .partitions import (
    Clusterer,
    k_means,
    learn_metric,
    local_metric,
    mixture_of,
    quadratic_features,
    refined,
)
from .valleys import CLEAR, valley

ROWS_PER_COLUMN = 10  # that a metric needs, to be learnt

_BACKED = 0.4  # a correlation
_MOST_COLUMNS = 1000  # among more, no single one makes a split

_SAMPLE_ROWS, _WARD_ROWS = 3000, 1000  # Ward's method takes the square of its rows
_ROWS_PER_CLUSTER = 20  # which raise both, where the candidates are many
_MOST_AXES = 32  # a fit's cost grows with their square
_DRAWS_PER_RESTART = 5
_LOOK_AHEAD = 2, 6  # times the largest candidate
_REMOTE_ROWS = 300  # among which small clusters are sought


def _is_backed(table: Floats, columns: Ints) -> Bools:
    """Say which of these columns correlate with another, and so mark groups that are really there."""
    units = (table - table.mean(axis=0)) / np.sqrt(len(table) * table.var(axis=0) + 1e-300)
    return np.asarray(np.count_nonzero(np.abs(units[:, columns].T @ units) > _BACKED, axis=1) > 1)


def _rounding_steps(sample: Floats) -> Floats:
    """Return the step of each column whose values lie on a grid, such as a rating, and otherwise 0."""
    steps = np.zeros(sample.shape[1])
    for column, gaps in enumerate(np.diff(np.sort(sample, axis=0), axis=0).T):
        jumps = gaps[gaps > 0]
        if 0 < jumps.size <= len(sample) / 2 and np.median(jumps) < 1.001 * jumps.min():
            steps[column] = jumps.min()
    return steps


def dithered(table: Floats, sample: Floats, is_crowded: bool, rng: Generator) -> Floats:
    """Undo the rounding of columns on a grid: of all if rows crowd on its points, or else of the unbacked.

    The columns are centred, and keep their variance.
    """
    if not is_crowded and sample.shape[1] > _MOST_COLUMNS:
        return table
    steps = _rounding_steps(sample)
    columns = np.flatnonzero(steps)
    if not is_crowded:
        columns = columns[~_is_backed(sample, columns)]
    if not columns.size:
        return table
    noisy = table[:, columns] + steps[columns] * rng.uniform(-0.5, 0.5, (len(table), columns.size))
    result = table.copy()
    result[:, columns] = noisy * (table[:, columns].std(axis=0) / noisy.std(axis=0))
    return result


def _squared_distances(table: Floats, centres: Floats) -> Floats:
    """Return them less each row's own squared length, shape (rows, centres)."""
    return np.asarray((centres**2).sum(axis=1) - 2 * table @ centres.T)


def remote_clusters(table: Floats, sample: Floats, count: int, rng: Generator) -> Ints:
    """Return some rows of each small cluster that a clear boundary parts from the rest of the whole table.

    The sample is cut into `count` tiles, and the rows furthest from all of them into as many groups.
    """
    tiles = k_means(sample, count, rng, restarts=1)
    centres = tiles.centres[np.bincount(tiles.labels, minlength=count) >= _ROWS_PER_CLUSTER]
    to_tile = _squared_distances(table, centres).min(axis=1)
    remote = table[np.argsort(to_tile + np.einsum("ij,ij->i", table, table))[-_REMOTE_ROWS:]]
    groups = without_outliers(hierarchy.fcluster(hierarchy.linkage(remote, "ward"), count, "maxclust"))
    found = [np.empty(0, np.int64)]
    for group in range(groups.max() + 1):
        centre = remote[groups == group].mean(axis=0)
        nearest = centres[((centres - centre) ** 2).sum(axis=1).argmin()]
        step = centre - nearest
        members = np.flatnonzero(_squared_distances(table, centre[None])[:, 0] < to_tile)
        if members.size and step.any():
            positions = (table @ step - nearest @ step) / (step @ step)
            if valley(positions[positions > -0.5], float(positions[members].std())).evidence > CLEAR:
                found.append(rng.permutation(members)[: 2 * _ROWS_PER_CLUSTER])
    return np.unique(np.concatenate(found))


def _principal_axes(sample: Floats) -> Floats:
    """Return the leading axes as columns, scaled so that the projections have a mean variance of 1."""
    _, singular, axes = linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    count = min(np.count_nonzero(singular > 1e-9 * singular[0]), _MOST_AXES)
    return np.asarray(axes[:count].T / np.sqrt(np.mean(singular[:count] ** 2) / len(sample)))


@dataclass(frozen=True, kw_only=True)
class Proposer:
    """How to propose partitions. `X` is the user's own table, for the user's own `clusterer`."""

    X: Any
    clusterer: Clusterer | None
    shape: str
    draws: int
    largest: int
    key: np.uint64


class Sample:
    """Random `rows` of the mean of one or two standardised tables, on their principal axes."""

    def __init__(self, tables: list[Floats], proposer: Proposer) -> None:
        self._proposer = proposer
        self._table = table = tables[0] if len(tables) == 1 else (tables[0] + tables[1]) / 2
        rng = child_generator(proposer.key, "sample")
        wanted = _ROWS_PER_CLUSTER * proposer.largest
        rows = rng.permutation(len(table))[: max(_SAMPLE_ROWS, wanted)]
        if (distinct := len(np.unique(table[rows], axis=0))) > proposer.largest:
            table = dithered(table, table[rows], is_crowded=distinct < rows.size / 2, rng=rng)
        if rows.size < len(table):
            added = remote_clusters(table, table[rows], proposer.largest, rng)
            rows = np.concatenate([added, rows[~np.isin(rows, added)]])  # in front, for Ward's method
        self.rows = rows
        self._axes = _principal_axes(table[rows])
        self._points = table[rows] @ self._axes
        self._errors = None if len(tables) == 1 else (tables[0][rows] - tables[1][rows]) @ self._axes / 2
        self._features = quadratic_features(self._points)
        first = self._points[: max(_WARD_ROWS, wanted)]
        self._trees = [hierarchy.linkage(first, "ward")]
        if proposer.clusterer is None and 1 < first.shape[1] <= len(first) / ROWS_PER_COLUMN:
            self._trees.append(hierarchy.linkage(first @ local_metric(first), "ward"))
        self._met: dict[bytes, Judged] = {}

    def _judged(self, proposals: Iterable[Ints]) -> list[Judged]:
        """Some proposals end with fewer clusters than they aimed at, and many are met again."""
        found = []
        for labels in map(without_outliers, proposals):
            if labels.max() > 0:
                if (name := _name(labels)) not in self._met:
                    self._met[name] = judge(Rows(self._points, self._errors), self._features, labels)
                found.append(self._met[name])
        return found

    def steady(self, count: int) -> list[Judged]:
        """Return the partitions that need no random start: from Ward's method, or the user's own."""
        proposer = self._proposer
        if proposer.clusterer is None:
            return self._judged(refined(self._features, _cut(tree, count)) for tree in self._trees)
        in_order = np.sort(self.rows)
        rows = take_rows(proposer.X, in_order)
        return self._judged([proposer.clusterer.labels(rows, count)[in_order.searchsorted(self.rows)]])

    def _random_starts(self, count: int, rng: Generator) -> Iterator[Ints]:
        restarts = max(self._proposer.draws // _DRAWS_PER_RESTART, 1)
        yield k_means(self._points, count, rng, restarts=restarts).labels
        if self._proposer.shape == "elongated":
            whitened = self._points @ learn_metric(self._points, count, rng)
            yield k_means(whitened, count, rng, restarts=restarts).labels

    def drawn(self, count: int, attempt: int) -> list[Judged]:
        """Return the partitions from one attempt's random starts."""
        if self._proposer.clusterer:
            return []
        rng = child_generator(self._proposer.key, count, *[attempt] * bool(attempt))
        return self._judged(refined(self._features, start) for start in self._random_starts(count, rng))

    def count_beyond(self) -> int:
        """Return the most clear groups in a few quick partitions with more clusters than any candidate."""
        most = 0
        tree = self._trees[0]
        for factor in _LOOK_AHEAD:
            labels = without_outliers(_cut(tree, min(factor * self._proposer.largest, len(tree) // 8 + 1)))
            if labels.max() >= self._proposer.largest:
                found = boundaries(Rows(self._points[: labels.size]), labels)
                most = max(most, int(found.groups(found.clear).max()) + 1)
        return most

    def all_labels(self, verdict: Verdict) -> Ints:
        """Outliers, and rows beyond the sample, go to the cluster under whose Gaussian they are likeliest."""
        if verdict.partition is None:
            return np.zeros(len(self._table), np.int64)
        own = verdict.partition.labels
        labels = mixture_of(self._features, own).labels(self._table @ self._axes)
        labels[self.rows[own >= 0]] = own[own >= 0]
        return np.asarray(verdict.groups[labels])


def _cut(tree: Floats, count: int) -> Ints:
    return np.asarray(hierarchy.fcluster(tree, count, "maxclust") - 1)


def _name(labels: Ints) -> bytes:
    """Number the clusters as they appear, so that equal partitions have one name."""
    _, first_rows, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return bytes(np.where(labels < 0, -1, first_rows[numbers]).tobytes())
