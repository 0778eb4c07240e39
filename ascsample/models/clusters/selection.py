"""How many clusters a table has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ... import _checks
from ..._kernels.random import child_generator, root_key
from ..._montecarlo.threads import ordered_map, thread_count
from ..._output.progress import progress_bar
from ..._results import Selection
from ..._types import Floats, Ints, Seed
from ..tables import checked_tables, simplest_near_best, standard_error, warn_at_limit
from .partitions import (
    Partition,
    k_means,
    learn_metric,
    manufactured_capacity,
    pair_scores,
    quiet_single_thread,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHAPES = ("round", "elongated")
MAX_CANDIDATE = 200
_MIN_ROWS_PER_CLUSTER = 3
_SAMPLE_ROWS = 5000
# A clustering's *clarity* is how far it gets from the uniform table's capacity towards log k.
_LEAST_CLARITY = 0.2
_NEARLY_AS_CLEAR = 0.7


@dataclass(frozen=True, repr=False, eq=False)
class ClusterSelection(Selection):
    """A Selection with each row's cluster in `labels`, numbered by falling size, and their `centres`.

    From one table, `capacity` is `raw_capacity` less what a uniform table earns; from two they are equal.
    """

    labels: Ints
    centres: Floats
    raw_capacity: Floats

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        if np.array_equal(self.raw_capacity, self.capacity):
            return super().plot(ax, **style)
        ax = super().plot(ax, **{"label": "beyond a uniform table's ± 2 standard errors"} | style)
        ax.plot(self.candidates, self.raw_capacity, ".:", color="grey", label="raw capacity")
        ax.legend()
        return ax


def _standardised(tables: list[Floats]) -> list[Floats]:
    """Drop constant columns, centre, and divide all columns by one number."""
    varying = np.any([np.ptp(table, axis=0) > 0 for table in tables], axis=0)
    size = max(np.abs(table[:, varying]).max(initial=0) for table in tables)
    centred = [table[:, varying] / size - (table[:, varying] / size).mean(axis=0) for table in tables]
    return [table / np.sqrt(np.mean(np.square(centred))) for table in centred] if varying.any() else centred


def _principal(points: Floats) -> Floats:
    """Turn to the principal axes, pointing where the rows' third moment is positive."""
    scores, singular, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    scores = (scores * singular)[:, singular > 1e-9 * singular[0]]
    return np.asarray(scores * np.where((scores**3).sum(axis=0) < 0, -1, 1))


def _fit(points: Floats, k: int, shape: str, rng: Generator, restarts: int = 3) -> Partition:
    return k_means(
        points if shape == "round" else points @ learn_metric(points, k, rng), k, rng, restarts=restarts
    )


def _real_and_null(points: Floats, k: int, shape: str, draws: int, key: np.uint64) -> Floats:
    """Return the capacities of manufactured pairs, and those of uniform tables of the same covariance."""
    rng = child_generator(key, k)
    fit = _fit(points, k, shape, rng, restarts=10)
    real = [manufactured_capacity(fit, rng) for _ in range(draws)]
    # The box follows the deviations, since the ranges would jump with every outlier.
    sides = np.sqrt(12) * points.std(axis=0)
    boxes = (sides * child_generator(key, "null", i).random(points.shape) for i in range(draws))
    return np.array([real, [manufactured_capacity(_fit(box, k, shape, rng), rng) for box in boxes]])


def _choose_from_one(results: Floats, rows: int) -> tuple[int, Floats, Floats, str]:
    """`results` has the shape (candidates, 2, draws), with zeros for the one cluster."""
    (real, null), errors = results.mean(axis=2).T, standard_error(results).T
    clarity = (real - null) / (np.log(np.arange(1, real.size + 1)) - null + 1e-9)
    # Under 100 rows, chance alone makes clearer clusters.
    clear = clarity > max(_LEAST_CLARITY * max(1.0, 10 / np.sqrt(rows)), _NEARLY_AS_CLEAR * clarity.max())
    if not clear.any():
        return 0, real - null, np.hypot(*errors), f"no count up to {real.size} clearly beats a uniform table"
    top = int(np.argmax(np.where(clear, real, -np.inf)))
    choice = int(np.argmax(clear & (real >= real[top] - errors[0, top])))
    rivals = ", ".join(map(str, 1 + np.flatnonzero(clear)))
    rank = "has" if choice == top else "is the smallest within a standard error of"
    reason = f"of those that clearly beat a uniform table ({rivals}), it {rank} the greatest raw capacity"
    return choice, real - null, np.hypot(*errors), reason


def _labels(points: Floats, k: int, shape: str, rng: Generator) -> Ints:
    if k == 1:
        return np.zeros(len(points), np.int64)
    labels = _fit(points, k, shape, rng, restarts=10).labels
    _, first_rows, numbers, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first_rows, -sizes)))[numbers]


def select_clusters(
    X: ArrayLike,
    X2: ArrayLike | None = None,
    *,
    max_clusters: int = 8,
    shape: str = "round",
    draws: int = 10,
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> ClusterSelection:
    """Choose the number of k-means clusters by capacity. Structureless data gives 1.

    Parameters
    ----------
    X : array_like, shape (objects, columns)
        Columns count by their own scale; standardise them first if their units differ.
    X2 : array_like, optional
        A second measurement of the same objects, row for row. Without it, pairs are manufactured from
        at most 5000 random rows, and `capacity` is what they earn beyond a uniform table.
    max_clusters : int
        The largest candidate; a warning says if it wins. A cluster needs three rows on average.
    shape : "round" or "elongated"
        "elongated" learns one covariance for all clusters. It needs many more rows than columns.
    draws : int
        Manufactured pairs, and uniform tables, for each candidate.

    Returns
    -------
    ClusterSelection
        `.best`, `.candidates`, `.capacity`, `.stderr`, `.reason`, `.labels`, `.centres` and `.plot()`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.repeat([[0, 0], [8, 0], [0, 8]], 50, axis=0) + rng.normal(size=(150, 2))
    >>> select_clusters(X, max_clusters=5, rng=0).best
    3
    """
    tables, shape = checked_tables(X, X2, 2 * _MIN_ROWS_PER_CLUSTER), _checks.choice("shape", shape, SHAPES)
    limit, draws = (
        _checks.integer("max_clusters", max_clusters, 2, MAX_CANDIDATE),
        _checks.integer("draws", draws, 3, 1000),
    )
    key, threads, points = root_key(rng), thread_count(workers), _standardised(tables)
    rows, columns = points[0].shape
    if shape == "elongated" and rows < 10 * columns:
        raise ValueError(
            f'shape="elongated" needs ten rows for each column, got {rows} rows and {columns} columns'
        )
    sample = (
        points[0][child_generator(key, "sample").permutation(rows)[:_SAMPLE_ROWS]]
        if rows > _SAMPLE_ROWS
        else points[0]
    )
    distinct = len(np.unique(sample, axis=0)) if columns else 1
    candidates = np.arange(1, min(limit, distinct, rows // _MIN_ROWS_PER_CLUSTER) + 1)

    def evaluate(k: int) -> Floats:
        if len(points) == 1:
            return _real_and_null(sample, k, shape, draws, key)
        generator = child_generator(key, k)
        return pair_scores(*(_fit(table, k, shape, generator, restarts=10) for table in points))

    results = [np.zeros((2, draws) if len(points) == 1 else rows)]
    with quiet_single_thread(), progress_bar(progress, candidates.size - 1, "candidate") as advance:
        sample = _principal(sample) if distinct > 1 and len(points) == 1 else sample
        # On a small table, k-means spends its time in Python, and threads only get in each other's way.
        for result in ordered_map(evaluate, candidates[1:].tolist(), threads if sample.size > 5000 else 1):
            results.append(result)
            advance(1)
        scores = np.array(results)
        if len(points) == 1:
            choice, capacity, stderr, reason = _choose_from_one(scores, rows)
        else:
            (choice, reason), capacity, stderr = (
                simplest_near_best(scores, 2),
                scores.mean(axis=1),
                standard_error(scores),
            )
        labels = _labels(np.mean(points, axis=0), choice + 1, shape, child_generator(key, "labels"))
    if 1 < candidates[-1] < distinct:
        warn_at_limit(choice + 1, candidates[-1], "max_clusters" if candidates[-1] == limit else "table")
    centres = np.array(
        [
            np.mean([table[labels == label] for table in tables], axis=(0, 1))
            for label in range(labels.max() + 1)
        ]
    )
    raw = scores[:, 0].mean(axis=1) if len(points) == 1 else capacity.clip(0)
    return ClusterSelection(
        choice + 1, candidates, capacity.clip(0), stderr, "clusters", reason, labels, centres, raw
    )
