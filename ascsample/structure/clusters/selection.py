"""How many clusters a table has."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.notices import progress_bar, warn_user
from ..._core.random import child_generator, root_key
from ..._core.results import Selection
from ..._core.stored import stored
from ..._core.threads import ordered_map, thread_count
from ..._core.types import Floats, Ints, Seed
from ...tables.columns import checked_features, with_columns
from ...tables.copies import copies_in_words, distinct_rows
from ...tables.counts import without_depth
from ...tables.estimators import estimator_seed, take_rows
from ...tables.matrices import checked_tables, standard_error, warn_at_limit, with_doubt
from ...tables.names import as_pandas
from .boundaries import Judged, Verdict, best_of, choose
from .partitions import Clusterer, Partition, k_means, learn_metric, pair_scores, quiet_single_thread
from .sample import ROWS_PER_COLUMN, Proposer, Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHAPES = ("round", "elongated")
MAX_CANDIDATE = 200
_GROWING_RANGES = 8, 16, 32, 64  # the work grows as the square, so more is left to the user
_MIN_ROWS_PER_CLUSTER = 3
_RESTARTS = 10
_MOST_ATTEMPTS = 15
_ATTEMPT_WORK = 30_000  # attempts · rows · candidates: about a second
_ROWS_FOR_DISTINCT = 5000  # among which distinct ones are counted
_ENTRIES_FOR_THREADS = 5000  # a smaller table spends its time in Python, where threads only hinder each other

ForCounts = Callable[[Callable[[int], Any], range], Iterator[Any]]  # maps, with threads and a progress bar


@stored
@dataclass(frozen=True, repr=False, eq=False)
class ClusterSelection(Selection):
    """A Selection with each row's cluster in `labels`, numbered by falling size, and their `centres`.

    `raw_capacity` counts every boundary of a candidate, and `capacity` only the clear ones.
    """

    labels: Ints
    centres: Floats
    raw_capacity: Floats

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        if np.array_equal(self.raw_capacity, self.capacity):
            return super().plot(ax, **style)
        ax = super().plot(ax, **{"label": "of clear boundaries ± 2 standard errors"} | style)
        ax.plot(self.candidates, self.raw_capacity, ".:", color="grey", label="of all boundaries")
        ax.legend()
        return ax


def _standardised(tables: list[Floats]) -> list[Floats]:
    """Drop constant columns, centre, and divide all columns by one number."""
    varying = np.any([np.ptp(table, axis=0) > 0 for table in tables], axis=0)
    size = max(np.abs(table[:, varying]).max(initial=0) for table in tables)
    centred = [table[:, varying] / size - (table[:, varying] / size).mean(axis=0) for table in tables]
    return [table / np.sqrt(np.mean(np.square(centred))) for table in centred] if varying.any() else centred


class _Outcome(NamedTuple):
    """The arrays have an entry for each candidate, but for the labels."""

    labels: Ints
    reason: str
    capacity: Floats
    stderr: Floats
    raw_capacity: Floats
    seen_beyond: int = 0  # clear groups in a partition with more clusters than the candidates


def _attempts(
    sample: Sample, counts: range, for_counts: ForCounts, has_structure: bool
) -> list[tuple[Verdict, list[Judged]]]:
    """Judge the partitions of one set of random starts; and of more, if the starts seem to matter."""

    def proposed(propose: Callable[[int], list[Judged]]) -> list[Judged]:
        return [each for found in for_counts(propose, counts) for each in found]

    steady = proposed(sample.steady)
    attempts: list[tuple[Verdict, list[Judged]]] = []
    affordable = _ATTEMPT_WORK // (sample.rows.size * len(counts))
    for number in range(max(min(affordable, _MOST_ATTEMPTS), 1)):
        drawn = proposed(partial(sample.drawn, attempt=number))
        attempts.append((choose(steady + drawn, has_structure), steady + drawn))
        answers = {choose(part, has_structure).count for part in (steady, drawn, steady + drawn) if part}
        if not drawn or (not number and len(answers) == 1):
            break
    return attempts


def _boundary_curves(shown: dict[int, Judged], size: int) -> Floats:
    """Return capacity, its error and raw capacity from one table, by what noisy copies would lose."""
    curves = np.zeros((3, size))
    for count, each in shown.items():
        curves[:, count - 1] = *each.capacity(each.clear_groups), each.capacity(np.arange(each.count))[0]
    return curves


def _partition(points: Floats, X: Any, count: int, proposer: Proposer, rng: Generator) -> Partition:
    if proposer.clusterer is None:
        turned = points if proposer.shape == "round" else points @ learn_metric(points, count, rng)
        return k_means(turned, count, rng, restarts=_RESTARTS)
    labels = np.unique(proposer.clusterer.labels(X, count), return_inverse=True)[1]
    centres = [points[labels == label % (labels.max() + 1)].mean(axis=0) for label in range(count)]
    return Partition(points, np.array(centres), labels)


def _agreement_curves(
    sides: list[tuple[Floats, Any]], shown: dict[int, Judged], proposer: Proposer, for_counts: ForCounts
) -> Floats:
    """Return the same from two tables, by how well their own partitions agree.

    Each side is a standardised table and the user's own. A candidate whose clear boundaries part fewer
    groups has the capacity of that many.
    """

    def row_scores(count: int) -> Floats:
        rng = child_generator(proposer.key, count)
        return pair_scores(*(_partition(points, X, count, proposer, rng) for points, X in sides))

    counts = range(2, max([proposer.largest, *shown]) + 1)
    scores = np.array([np.zeros(len(sides[0][0])), *for_counts(row_scores, counts)])
    raw = scores.mean(axis=1).clip(0)
    places = [0, *(shown[count].clear_count - 1 if count in shown else 0 for count in counts)]
    return np.array([raw[places], standard_error(scores)[places], raw])


def _choose(tables: list[Floats], X2: Any, proposer: Proposer, for_counts: ForCounts) -> _Outcome:
    sample = Sample(tables, proposer)
    is_counted = proposer.clusterer is None or proposer.clusterer.has_count
    counts = range(2, proposer.largest + 1 if is_counted else 3)
    beyond = sample.count_beyond() if is_counted else 0
    attempts = _attempts(sample, counts, for_counts, has_structure=beyond > proposer.largest)
    votes = Counter(verdict.count for verdict, _ in attempts)
    verdict, partitions = max(attempts, key=lambda each: (votes[each[0].count], -each[0].count))
    shown = {
        count: best_of([each for each in partitions if each.count == count])
        for count in {each.count for each in partitions}
    }
    size = max([proposer.largest, *shown])
    if verdict.partition:
        shown[verdict.count] = verdict.partition
    if X2 is None:
        curves = _boundary_curves(shown, size)
        if verdict.partition:
            curves[2, verdict.count - 1] = verdict.partition.capacity(verdict.groups)[0]
    else:
        rows = np.sort(sample.rows)
        sides = [(table[rows], take_rows(X, rows)) for table, X in zip(tables, (proposer.X, X2), strict=True)]
        curves = _agreement_curves(sides, shown, proposer, for_counts)
    capacity, stderr, raw = curves
    reason = with_doubt(verdict.reason, verdict.count, votes)
    return _Outcome(sample.all_labels(verdict), reason, capacity, stderr, raw, beyond)


def _grow(
    tables: list[Floats], X2: Any, proposer: Proposer, limits: tuple[int, ...], for_counts: ForCounts
) -> _Outcome:
    """Widen the range of candidates through the `limits`, for as long as the clusters fill it."""
    if proposer.largest == 1:
        zero = np.zeros(1)
        return _Outcome(np.zeros(len(tables[0]), np.int64), "all rows are equal", zero, zero, zero)
    seen = 0
    for limit in limits:
        if limit > seen or limit == limits[-1]:
            outcome = _choose(tables, X2, replace(proposer, largest=min(limit, proposer.largest)), for_counts)
            seen = max(outcome.seen_beyond, np.unique(outcome.labels).size)
            if seen < limit or limit >= proposer.largest:
                break
    return outcome


def _by_falling_size(labels: Ints) -> Ints:
    _, first_rows, numbers, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first_rows, -sizes)))[numbers]


def _checked_clusterer(estimator: Any, has_two_tables: bool, key: np.uint64) -> Clusterer | None:
    if estimator is None:
        return None
    clusterer = Clusterer(estimator, seed=estimator_seed(key))
    if has_two_tables and not clusterer.has_count:
        raise ValueError(
            f"with two tables, the estimator needs n_clusters or n_components, got {estimator!r}"
        )
    return clusterer


def _without_depth(tables: list[Floats], given: list[Any], counts: Any) -> tuple[list[Floats], list[Any]]:
    """Normalise tables of counts together, as arrays and, for a clusterer, under the user's column names."""
    stacked = np.vstack(tables) if len(tables) > 1 else tables[0]
    features, normaliser = without_depth(checked_features(stacked, has_target=False), counts, None)
    if normaliser is None:
        return tables, given
    logs = np.split(features.values, len(tables))
    every = np.ones(stacked.shape[1], bool)
    return logs, [
        with_columns(X, every, values) if hasattr(X, "iloc") else values
        for X, values in zip(map(as_pandas, given), logs, strict=True)
    ]


def select_clusters(
    X: ArrayLike,
    X2: ArrayLike | None = None,
    *,
    max_clusters: int | None = None,
    shape: str = "round",
    estimator: Any = None,
    draws: int = 10,
    counts: bool | str = "auto",
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> ClusterSelection:
    """Choose the number of clusters by capacity. Structureless data gives 1.

    Clusters count where the rows thin out between them by more than chance would make them. About 3000
    random rows decide, together with any small cluster that lies apart from those.

    Parameters
    ----------
    X : array_like, shape (objects, columns)
        Columns count by their own scale; standardise them first if their units differ.
    X2 : array_like, optional
        A second measurement of the same objects, row for row. It shows how much of the spread is noise,
        and so resolves clusters that overlap.
    max_clusters : int, optional
        The largest candidate; a warning says if there seem to be more. By default the range grows from
        8 to 64 while there are. A cluster needs three rows.
    shape : "round" or "elongated"
        "elongated" searches longer for long clusters, under a metric learnt for each candidate. From two
        tables, it also measures capacity in that metric. It needs ten rows for each column.
    estimator : scikit-learn clusterer, optional
        It proposes the partitions, in place of Gaussian mixtures.
        Its `n_clusters` or `n_components` is set for each candidate. One that has neither, such as
        DBSCAN, is fitted once and judged.
    draws : int
        k-means starts anew for every five draws.
    counts : "auto", True or False
        Whether the table is one of counts, whose rows' depths are to be taken out. `centres` stay counts.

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
    tables = checked_tables(X, X2, 2 * _MIN_ROWS_PER_CLUSTER)
    given: list[Any] = [X] if X2 is None else [X, X2]
    given = given if all(np.ndim(each) == 2 for each in given) else tables
    kept, places, copies = distinct_rows(tables, 2 * _MIN_ROWS_PER_CLUSTER)
    if copies.size:
        tables = [table[kept] for table in tables]
        given = [take_rows(each, kept) for each in given]
    normalised, given = _without_depth(tables, given, counts)
    limits = (
        _GROWING_RANGES
        if max_clusters is None
        else (checks.integer("max_clusters", max_clusters, 2, MAX_CANDIDATE),)
    )
    key = root_key(rng)
    threads = thread_count(workers)
    points = _standardised(normalised)
    rows, columns = points[0].shape
    some_rows = points[0][:: 1 + rows // _ROWS_FOR_DISTINCT]
    distinct = len(np.unique(some_rows, axis=0)) if columns else 1
    proposer = Proposer(
        X=given[0],
        clusterer=_checked_clusterer(estimator, X2 is not None, key),
        shape=checks.choice("shape", shape, SHAPES),
        draws=checks.integer("draws", draws, 3, 1000),
        largest=min(distinct, rows // _MIN_ROWS_PER_CLUSTER),
        key=key,
    )
    if shape == "elongated" and rows < ROWS_PER_COLUMN * columns:
        raise ValueError(
            f'shape="elongated" needs ten rows for each column, got {rows} rows and {columns} columns'
        )

    def for_counts(function: Callable[[int], Any], sizes: range) -> Iterator[Any]:
        for result in ordered_map(function, sizes, threads if some_rows.size > _ENTRIES_FOR_THREADS else 1):
            advance(1)
            yield result

    second = None if X2 is None else given[1]
    with quiet_single_thread(), progress_bar(progress, None, "fit") as advance:
        outcome = _grow(points, second, proposer, limits, for_counts)
    labels = _by_falling_size(outcome.labels)
    best = int(labels.max()) + 1
    largest = min(limits[-1], proposer.largest)
    if outcome.seen_beyond > limits[-1]:
        warn_user(
            UserWarning(
                f"clear boundaries part at least {outcome.seen_beyond} clusters; "
                f"a larger max_clusters than {limits[-1]} will do better"
            )
        )
    elif 1 < largest < distinct:
        warn_at_limit(best, largest, "max_clusters" if largest == limits[-1] else "table")
    return ClusterSelection(
        best=best,
        candidates=np.arange(1, outcome.capacity.size + 1),
        capacity=outcome.capacity,
        stderr=outcome.stderr,
        parameter="clusters",
        reason=outcome.reason + copies_in_words(copies),
        labels=labels[places],
        centres=np.array(
            [np.mean([table[labels == label] for table in tables], axis=(0, 1)) for label in range(best)]
        ),
        raw_capacity=outcome.raw_capacity,
    )
