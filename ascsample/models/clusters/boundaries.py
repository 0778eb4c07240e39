"""The capacity of the boundary between two clusters, from their rows alone.

Two noisy copies of a row that lies near a cut may fall on different sides, which loses information.
A real boundary runs through a gap, and loses less than a cut through the middle of either cluster.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from ..._types import Bools, Floats, Ints
from .partitions import whitening

_NOISE = 0.2  # of each copy, as a share of the distance between the centres
_RIDGE = 10.0  # so many rows' worth of round scatter steady the axis between two clusters
_CUTS = np.array([0.0, 1.0, *np.linspace(0.2, 0.8, 7)])  # through the two centres, and then between them


def _positions(first: Floats, second: Floats) -> Floats:
    """Place each row on Fisher's axis, with the centres at 0 and 1.

    A row would pull the axis its own way and open a false gap, so each gets the axis of the other rows.
    """
    step = second.mean(axis=0) - first.mean(axis=0)
    residuals = first - first.mean(axis=0), second - second.mean(axis=0)
    scatter = residuals[0].T @ residuals[0] + residuals[1].T @ residuals[1]
    ridge = _RIDGE * np.trace(scatter) / (len(first) + len(second)) + 1e-12 * (step @ step) + 1e-100
    precision = np.linalg.inv(scatter + ridge * np.eye(step.size))
    distance = step @ precision @ step + 1e-100

    def towards_other(part: Floats, direction: Floats) -> Floats:
        """Leave each row out, by Sherman and Morrison's formula."""
        pull = 1 / max(len(part) - 1, 1)  # how far the centre moves away, for each unit of the row's residual
        along = part @ (precision @ direction)
        leverage = ((part @ precision) * part).sum(axis=1)
        projection = along + pull * leverage
        moved_distance = distance + pull * (along + projection)
        whole = (1 - (1 + pull) * leverage) * moved_distance + (1 + pull) * projection**2
        return np.asarray((1 + pull) * projection / whole)

    return np.concatenate([towards_other(residuals[0], step), 1 - towards_other(residuals[1], -step)])


def _root_of_lost_bits(positions: Floats) -> Floats:
    """The root of a count varies by about the same amount, whatever the count."""
    side = special.ndtr((positions - _CUTS[:, None]) / _NOISE)
    lost: Floats = -np.log2(side**2 + (1 - side) ** 2).sum(axis=1)
    return np.sqrt(np.maximum(lost, 0.0))


class Boundaries(NamedTuple):
    """An entry for each pair of neighbours. Losses are roots of bits, summed over the pair's rows."""

    clusters: int
    pairs: Ints
    loss_inside: Floats  # by the better of the cuts through the two centres
    loss_between: Floats  # by the best cut between them

    @property
    def evidence(self) -> Floats:
        return self.loss_inside - self.loss_between

    def weakest(self) -> Floats:
        """Return for each cluster the least of its boundaries' evidence."""
        least = np.full(self.clusters, np.inf)
        np.minimum.at(least, self.pairs, self.evidence[:, None])
        return least

    def groups(self, is_real: Bools) -> Ints:
        """Join the clusters that no real boundary parts, and return each cluster's group."""
        linked = np.zeros((self.clusters, self.clusters), bool)
        linked[tuple(self.pairs[~is_real].T)] = True
        return np.asarray(connected_components(linked, directed=False)[1])


def boundaries(points: Floats, labels: Ints) -> Boundaries:
    """Two clusters are neighbours if one has the nearest other centre of some row of the other.

    Nearness is measured with the clusters' shared shape made round, so that the halves of a long one meet.
    """
    clusters = [points[labels == label] for label in range(labels.max() + 1)]
    centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    rounding = whitening((points - centres[labels])[labels >= 0])[0]
    directions = centres @ rounding @ rounding.T
    are_neighbours = np.zeros((len(clusters), len(clusters)), bool)
    for label, cluster in enumerate(clusters):
        distances = (centres * directions).sum(axis=1) - 2 * cluster @ directions.T
        distances[:, label] = np.inf
        are_neighbours[label, distances.argmin(axis=1)] = True
    pairs = np.argwhere(np.triu(are_neighbours | are_neighbours.T, 1))
    losses = np.array([_root_of_lost_bits(_positions(clusters[a], clusters[b])) for a, b in pairs])
    return Boundaries(len(clusters), pairs, losses[:, :2].min(axis=1), losses[:, 2:].min(axis=1))
