"""Judge partitions of a table by the boundaries between neighbouring clusters, and choose among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from ..._core.types import Bools, Floats, Ints
from .partitions import merit, whitening
from .valleys import CLEAR, deconvolved_evidence, valley

# The evidence that a further boundary needs, once a clear one shows that there are clusters. The two close
# species of iris have 1.0, and a cut through the skewed class of the Wisconsin biopsies has 0.7.
_LIKELY = 0.8
_LEVEL = 0.1  # the most false alarms in a small table; it has about half as many, since the tests overlap
_RIDGE = 10.0  # so many rows' worth of round scatter steady the axis between two clusters
_LEAST_LENGTH = 0.01  # of an axis; clusters that lie closer on it, or in reverse, have no valley to show
_LEAST_WIDTH = 1.5  # of a corridor to each side, in standard deviations of its two clusters
_FEWEST_ROWS = 3, 5  # of a cluster, in the smallest tables and from 50 rows on; fewer are outliers


class Axis:
    """Fisher's axis between two clusters, with their centres at the positions 0 and 1."""

    def __init__(self, first: Floats, second: Floats) -> None:
        self.origin = first.mean(axis=0)
        self.step = second.mean(axis=0) - self.origin
        self._residuals = first - self.origin, second - self.origin - self.step
        scatter = sum(part.T @ part for part in self._residuals)
        ridge = _RIDGE * np.trace(scatter) / (len(first) + len(second)) + 1e-12 * (self.step @ self.step)
        self._precision = np.linalg.inv(scatter + (ridge + 1e-100) * np.eye(self.step.size))
        self._distance = self.step @ self._precision @ self.step + 1e-100
        self.direction = self._precision @ self.step / self._distance

    def _towards_other(self, part: Floats, step: Floats) -> Floats:
        """Leave each row out, by Sherman and Morrison's formula."""
        pull = 1 / max(len(part) - 1, 1)  # how far the centre moves away, for each unit of the row's residual
        along = part @ (self._precision @ step)
        leverage = ((part @ self._precision) * part).sum(axis=1)
        projection = along + pull * leverage
        moved_distance = self._distance + pull * (along + projection)
        whole = (1 - (1 + pull) * leverage) * moved_distance + (1 + pull) * projection**2
        return np.asarray((1 + pull) * projection / whole)

    def own_positions(self) -> tuple[Floats, Floats]:
        """A row would pull the axis its own way and open a false gap, so each gets the others' axis."""
        first, second = self._residuals
        return self._towards_other(first, self.step), 1 - self._towards_other(second, -self.step)

    def corridor(self, points: Floats, is_own: Bools, other_centres: Floats) -> Bools:
        """Mark the rows between walls that run along the axis, halfway to each other centre.

        Two tiles of an even table are narrowest where they meet, so their own rows alone would show a valley.
        """
        sideways = other_centres - self.origin
        sideways -= np.outer(sideways @ self.direction, self.step)
        normals = sideways @ self._precision
        offsets = points @ normals.T - normals @ self.origin
        walls = np.maximum((sideways * normals).sum(axis=1) / 2, _LEAST_WIDTH * offsets[is_own].std(axis=0))
        return np.asarray((offsets <= walls).all(axis=1))

    def widest_offsets(self, points: Floats) -> Floats:
        """Return the rows' places across the axis, in the direction in which they spread most."""
        centred = points - points.mean(axis=0)
        length = np.linalg.norm(self.direction)
        across = length * centred - np.outer(centred @ self.direction, self.direction / length)
        return np.asarray(across @ np.linalg.eigh(across.T @ across)[1][:, -1])


class Rows(NamedTuple):
    """A table. If it is the mean of two measurements, `errors` is half their difference."""

    points: Floats
    errors: Floats | None = None

    @property
    def clear(self) -> float:
        """The evidence that makes a boundary clear.

        A small table has few gaps in which one can lie, so Bonferroni's correction asks for less.
        """
        gaps = max(len(self.points) - 2 * _FEWEST_ROWS[0] + 1, 1)
        return min(CLEAR, float(-special.ndtri(_LEVEL / gaps)))


class _Boundary(NamedTuple):
    evidence: float
    lost_bits: float


def _boundary(rows: Rows, labels: Ints, centres: Floats, pair: Ints) -> _Boundary:
    points = rows.points
    in_first, in_second = labels == pair[:, None]
    axis = Axis(points[in_first], points[in_second])
    positions = points @ axis.direction - axis.origin @ axis.direction
    positions[in_first], positions[in_second] = axis.own_positions()
    # Among many columns, the clusters lie closer on the others' axes than on their own.
    start = positions[in_first].mean()
    length = max(positions[in_second].mean() - start, _LEAST_LENGTH)
    positions = (positions - start) / length
    spread = math.sqrt((positions[in_first].var() + positions[in_second].var()) / 2)
    is_inside = axis.corridor(points, in_first | in_second, np.delete(centres, pair, axis=0))
    is_near = is_inside & (np.abs(positions - 0.5) < 1)
    found = valley(positions[is_near], spread)
    evidence = found.evidence
    if evidence > rows.clear and found.is_a_bend(axis.widest_offsets(points[is_near]) / length):
        evidence = 0.0
    if rows.errors is not None and evidence <= rows.clear:
        noise = float((rows.errors[in_first | in_second] @ axis.direction).std() / length)
        evidence = max(evidence, deconvolved_evidence(positions[is_inside], noise))
    return _Boundary(evidence, found.loss_between)


class Boundaries(NamedTuple):
    """The arrays have an entry for each pair of neighbours."""

    clusters: int
    pairs: Ints
    evidence: Floats
    lost_bits: Floats  # by the best cut between the centres
    clear: float  # the evidence that makes one of them clear

    def groups(self, least: float) -> Ints:
        """Join the clusters that no boundary with so much evidence parts, and return each cluster's group."""
        linked = np.zeros((self.clusters, self.clusters), bool)
        linked[tuple(self.pairs[self.evidence < least].T)] = True
        return np.asarray(connected_components(linked, directed=False)[1])


def _neighbours(points: Floats, labels: Ints, centres: Floats) -> Ints:
    """Two clusters are neighbours if one has the nearest other centre of some row of the other.

    Nearness is measured with the clusters' shared shape made round, so that the halves of a long one meet.
    A spanning tree adds the pairs without which some clusters would be parted with no test.
    """
    points, labels = points[labels >= 0], labels[labels >= 0]
    rounding = whitening(points - centres[labels])[0]
    rounded = centres @ rounding
    distances = cdist(points @ rounding, rounded, "sqeuclidean")
    distances[np.arange(labels.size), labels] = np.inf
    are_neighbours = minimum_spanning_tree(1 + cdist(rounded, rounded)).toarray() > 0
    are_neighbours[labels, distances.argmin(axis=1)] = True
    return np.argwhere(np.triu(are_neighbours | are_neighbours.T, 1))


def boundaries(rows: Rows, labels: Ints) -> Boundaries:
    centres = np.array([rows.points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    pairs = _neighbours(rows.points, labels, centres)
    found = zip(*(_boundary(rows, labels, centres, pair) for pair in pairs), strict=True)
    evidence, lost_bits = map(np.array, found)
    return Boundaries(len(centres), pairs, evidence, lost_bits, rows.clear)


def without_outliers(labels: Ints) -> Ints:
    """Number the clusters from 0, and give the rows of tiny ones the label −1."""
    names, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_cluster = (names >= 0) & (sizes >= np.clip(labels.size // 10, *_FEWEST_ROWS))
    return np.asarray(np.where(is_cluster, is_cluster.cumsum() - 1, -1)[numbers])


@dataclass(frozen=True, eq=False)
class Judged:
    """A partition into at least two clusters, whose `labels` come from `without_outliers`."""

    labels: Ints
    boundaries: Boundaries
    merit: float

    @property
    def count(self) -> int:
        return self.boundaries.clusters

    @cached_property
    def clear_groups(self) -> Ints:
        """Each cluster's group, when only clear boundaries part them."""
        return self.boundaries.groups(self.boundaries.clear)

    @property
    def clear_count(self) -> int:
        return int(self.clear_groups.max()) + 1

    @cached_property
    def best_split(self) -> float:
        """The most evidence that all the boundaries of some split into groups have."""
        levels = np.sort(self.boundaries.evidence)[::-1]
        return float(next(level for level in levels if self.boundaries.groups(level).any()))

    def capacity(self, groups: Ints) -> tuple[float, float]:
        """Return the entropy of the groups less what their boundaries lose, in nats a row, and its error."""
        sizes = np.bincount(groups[self.labels[self.labels >= 0]])
        rows = int(sizes.sum())
        shares = sizes / rows
        entropy = float(special.entr(shares).sum())
        parts: Bools = np.ptp(groups[self.boundaries.pairs], axis=1) > 0
        lost = math.log(2) * float(self.boundaries.lost_bits[parts].sum()) / rows
        variance = max(float(shares @ np.log(shares) ** 2) - entropy**2, 0.0) + lost
        return max(entropy - lost, 0.0), math.sqrt(variance / rows)


def judge(rows: Rows, features: Floats, labels: Ints) -> Judged:
    return Judged(labels, boundaries(rows, labels), merit(features, labels))


@dataclass(frozen=True)
class Verdict:
    partition: Judged | None  # None for one cluster
    groups: Ints  # the answer's cluster for each of the partition's
    reason: str

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1


def best_of(partitions: list[Judged]) -> Judged:
    """Return the one of most merit among those whose boundaries are all likely, or else the nearest."""
    return max(partitions, key=lambda each: (min(each.boundaries.evidence.min(), _LIKELY), each.merit))


def _one_cluster(reason: str) -> Verdict:
    return Verdict(None, np.zeros(1, np.int64), reason)


def choose(partitions: list[Judged], has_structure: bool) -> Verdict:
    """Clear boundaries show that there are clusters, and the likelihood may then find closer ones."""
    if not partitions:
        return _one_cluster("the rows fall into no two clusters of several rows each")
    clearest = max(partitions, key=lambda each: (each.clear_count, -each.count, each.merit))
    if clearest.clear_count == 1 and not has_structure:
        nearest = max(partitions, key=lambda each: each.best_split)
        share = min(max(nearest.best_split / nearest.boundaries.clear, 0), 0.99)
        return _one_cluster(
            f"no boundary is clear; {nearest.count} clusters came nearest, "
            f"with {share:.0%} of the evidence needed"
        )
    likeliest = best_of(partitions)
    if likeliest.boundaries.evidence.min() >= _LIKELY and likeliest.count >= clearest.clear_count:
        reason = f"clear boundaries show at least {clearest.clear_count}, and this fit is the likeliest"
        return Verdict(likeliest, np.arange(likeliest.count), reason)
    return Verdict(clearest, clearest.clear_groups, "so many groups have a clear boundary between every two")
