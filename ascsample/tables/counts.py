"""Tables of counts: how one is known, and how the depth of its rows is taken out.

A row's depth is the factor that all of its counts share, such as a library's size or a document's length.
docs/counts.md gives the method, and benchmarks/counts.py measures it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special, stats

from .._core.notices import warn_user
from .._core.stored import stored
from .._core.types import Bools, Floats, Ints
from .columns import Features, varying_columns, with_columns
from .matrices import as_array, ratio
from .thinning import LARGEST_COUNT, explained_by_target, shares_to_keep, thinned

_FEWEST_COLUMNS = 40  # in a narrower table, what the columns share may well be the signal
_SAMPLED_COLUMNS = 500  # the fullest ones, which show whether the rows have depths
_SAMPLED_ROWS = 2000
_LEAST_WHOLE = 1 / 3  # of the cells above 0; estimated counts have fractions, and one decimal gives a tenth
_MOST_MEASUREMENTS = 10  # so few columns with fractions are measurements beside the counts
_STRAY_LEVEL = 1e-2  # the chance that any column of counts is taken for a measurement
_LARGEST_GENOTYPE = 2
_MOST_AT_CEILING = 0.1  # of the columns; ratings and pixels end at a value that more of them reach
_LEAST_DISPERSION = 0.8  # variance over mean, which is 1 or more for counts, and about half for ratings
_LARGEST_STEP = 100  # from 0 to the next value; beyond it, the values are intensities and 0 is a gap
_DEPTH_LEVEL = 1e-3  # of the test that the rows differ
_LEAST_SHARING = 0.6  # of the columns must rise with the others; half do by chance
_MOST_AGAINST = 0.3  # of the columns may vary twice as much once the factor is out; more, and it is a signal

_FEWEST_ROWS = 3  # with a count, so that a column of only one small class stays
_LEAST_TOTAL = 15  # of a column, as in edgeR's filter, ...
_MOST_DROPPED = 0.01  # ... unless the columns below it hold more than this share of all counts
_ROUNDS = 12  # of reweighting; enough to let go of a third of the columns
_LARGE_MEAN = 10  # from which counting noise no longer hides the dispersion
_USUAL_EXCESS = 1.5  # a column keeps its full weight up to so many times the variance expected of it
_STEEPNESS = 4  # of its fall beyond that, at which a third of the columns may triple and not move the depths
_PSEUDOCOUNT = 0.5  # as in voom


def _entries(X: Any) -> Floats:
    return np.asarray(X.data if sparse.issparse(X) else X)


def _with_entries(X: Any, entries: Any) -> Any:
    """Return a table like X with other entries. A sparse X keeps its zeros."""
    entries = np.asarray(entries, float)
    return type(X)((entries, X.indices, X.indptr), X.shape) if sparse.issparse(X) else entries


def _columns_count(X: Any, is_marked: Bools) -> Ints:
    """Count the marked entries of each column. A dense table gets no copy in floats."""
    marks = _with_entries(X, is_marked) if sparse.issparse(X) else is_marked
    return np.asarray(marks.sum(axis=0), np.int64)


def _has_fractions(X: Any) -> Bools:
    entries = _entries(X)
    return _columns_count(X, entries > np.floor(entries)) > 0


class _Seen:
    """Counts with 0 in their gaps, and sums that leave the gaps out."""

    def __init__(self, X: Any) -> None:
        is_gap = np.isnan(_entries(X))
        self._gaps = _with_entries(X, is_gap) if is_gap.any() else None
        self.counts = X if self._gaps is None else _with_entries(X, np.where(is_gap, 0.0, _entries(X)))

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """Return each column's number of rows, its sum, and its sum of squares."""
        counts = self.counts
        totals = np.asarray(counts.sum(axis=0))
        squares = np.asarray(_with_entries(counts, _entries(counts) ** 2).sum(axis=0))
        return self.over_rows(np.ones(counts.shape[0])), totals, squares

    def over_rows(self, values: Floats) -> Floats:
        """Sum, for each column, the values of the rows in which it was seen."""
        return np.asarray(values.sum() - (0.0 if self._gaps is None else values @ self._gaps))

    def over_columns(self, values: Floats) -> Floats:
        return np.asarray(values.sum() - (0.0 if self._gaps is None else self._gaps @ values))

    def depths(self, weights: Floats, means: Floats) -> Floats:
        """Return each row's weighted sum, over that of a row of depth 1."""
        return ratio(self.counts @ weights, self.over_columns(weights * means))


def _is_on_count_scale(X: Floats) -> bool:
    """Tell counts from genotypes, ratings, pixels and measurements."""
    positive = X[X > 0]
    tops = np.nanmax(X, axis=0)
    return bool(
        np.mean(positive == np.floor(positive)) >= _LEAST_WHOLE
        and _LARGEST_GENOTYPE < tops.max() <= LARGEST_COUNT
        and np.mean(tops == tops.max()) <= _MOST_AT_CEILING
        and np.median(np.nanvar(X, axis=0) / np.nanmean(X, axis=0)) >= _LEAST_DISPERSION
        and (positive.min() <= _LARGEST_STEP or not np.any(X == 0))
    )


def _rows_share_a_factor(X: Floats) -> bool:
    """Friedman's test must tell the rows apart, and not just by a few of the columns."""
    X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    ranks = stats.rankdata(X, axis=0)
    ranks -= ranks.mean(axis=0)
    sums = ranks.sum(axis=1)
    squares = np.sum(ranks**2, axis=0)
    statistic = (len(X) - 1) * (sums @ sums) / squares.sum()
    rises_with_others = sums @ ranks > squares
    logs = np.log(X + _PSEUDOCOUNT)
    is_against = np.var(logs - logs.mean(axis=1, keepdims=True), axis=0) > 2 * np.var(logs, axis=0)
    return bool(
        special.chdtrc(len(X) - 1, statistic) < _DEPTH_LEVEL
        and rises_with_others.mean() >= _LEAST_SHARING
        and is_against.mean() <= _MOST_AGAINST
    )


def _fullest(X: Any) -> Floats:
    """Return the columns with the fewest zeros, and among those the largest, as a dense table."""
    filled = _columns_count(X, _entries(X) > 0)
    totals = np.asarray(_Seen(X).counts.sum(axis=0))
    sample = X[:, np.lexsort((-totals, -filled))[:_SAMPLED_COLUMNS]]
    return as_array(sample)


def _looks_like_counts(X: Any) -> bool:
    sample = _fullest(X[:: 1 + X.shape[0] // _SAMPLED_ROWS])
    sample = sample[:, varying_columns(sample)]
    return sample.shape[1] > 1 and _is_on_count_scale(sample) and _rows_share_a_factor(sample)


def _count_columns(features: Features, is_told: bool) -> Ints:
    """Return the places of the columns that hold counts, if the table is one of counts."""
    X = features.values
    entries = _entries(X)
    is_number = ~features.is_encoded
    is_count = is_number & (_columns_count(X, entries < 0) == 0)
    if is_told and not is_count[is_number].all():
        place = int(np.argmax(is_number & ~is_count))
        name = place if features.given is None else features.given.columns[place]
        raise ValueError(f"counts cannot be negative, but the column {name!r} has such a value")
    if is_told and np.any(entries > LARGEST_COUNT):
        raise ValueError(f"counts may be at most {LARGEST_COUNT:.0e}, got {np.nanmax(entries):.3g}")
    if is_told:
        return np.flatnonzero(is_count)
    if np.count_nonzero(is_number & ~is_count) > _MOST_MEASUREMENTS:
        return np.zeros(0, np.int64)
    has_fractions = is_count & _has_fractions(X)
    if np.count_nonzero(has_fractions) <= _MOST_MEASUREMENTS:
        is_count &= ~has_fractions
    places = np.flatnonzero(is_count)
    is_wide = np.count_nonzero(features.varying[places]) >= _FEWEST_COLUMNS
    return places if is_wide and _looks_like_counts(_part(X, places)) else places[:0]


def _part(X: Any, places: Ints) -> Any:
    return X if places.size == X.shape[1] else X[:, places]


def _has_enough(counts: Any) -> Bools:
    """Mark the columns that are worth a test. Neither this nor the depths look at a target."""
    totals = np.asarray(counts.sum(axis=0))
    rising = np.sort(totals)
    affordable = rising[np.searchsorted(rising.cumsum(), _MOST_DROPPED * rising.sum())]
    is_spread = _columns_count(counts, _entries(counts) > 0) >= _FEWEST_ROWS
    return np.asarray(is_spread & (totals >= min(_LEAST_TOTAL, affordable)))


def _weights_and_means(seen: _Seen) -> tuple[Floats, Floats]:
    """Fit depth times mean by quasi-likelihood: a column's weight is its mean over its variance.

    So small counts are pooled, a huge column weighs no more than a large one, and one that changes weighs
    little.
    """
    counts = seen.counts
    rows, totals, squares = seen.moments()
    means = totals / rows
    is_large = means >= min(np.median(means), _LARGE_MEAN)
    weights = 1 / (1 + means)
    for _ in range(_ROUNDS):
        depths = seen.depths(weights, means)
        means = totals / seen.over_rows(depths)
        fitted_squares = means**2 * seen.over_rows(depths**2)
        residual_squares = squares - 2 * means * (depths @ counts) + fitted_squares
        # That of a negative binomial.
        dispersions = (residual_squares - totals) / fitted_squares
        dispersion = max(float(np.median(dispersions[is_large])), 0.0)
        excess = residual_squares / (_USUAL_EXCESS * (totals + dispersion * fitted_squares))
        weights = 1 / ((1 + dispersion * means) * np.maximum(excess, 1.0) ** _STEEPNESS)
    return weights, means


def _is_too_even(X: Any, places: Ints) -> Bools:
    """Mark the columns that vary less than any count can, by Fisher's test of dispersion."""
    if not places.size:
        return np.zeros(0, bool)
    seen = _Seen(_part(X, places))
    rows, totals, squares = seen.moments()
    chances = special.chdtr(rows - 1, ratio(rows * squares, totals) - totals)
    is_testable = varying_columns(seen.counts) & ~_has_fractions(seen.counts)
    return np.asarray(is_testable & (chances < _STRAY_LEVEL / places.size))


def _ignores_depth(counts: Any, depths: Floats, y: Any) -> Bools:
    """Mark the columns whose logs vary less without the depth than with it, by an F test.

    Only columns without a zero or a gap are tried. What the target explains is left out, since a gene may
    well fall where the depth rises.
    """
    has_counts = depths > 0
    rows = int(has_counts.sum())
    counts = counts[has_counts]
    is_full = varying_columns(counts) & (_columns_count(counts, _entries(counts) > 0) == rows)
    full = as_array(counts[:, is_full])
    logs = np.log(np.column_stack([depths[has_counts], full]))
    logs -= logs.mean(axis=0)
    explained, rank = (0.0, 0) if y is None else explained_by_target(logs, y, has_counts)
    logs -= explained
    # Sheppard's correction, since small counts are often equal by chance.
    rounding = np.sum(full**-2.0, axis=0) / 12
    alone = np.sum(logs[:, 1:] ** 2, axis=0) + rounding
    with_depth = np.sum((logs[:, 1:] - logs[:, :1]) ** 2, axis=0) + rounding
    free = rows - 2 - rank
    ignores = np.zeros(is_full.size, bool)
    if free > 0:
        chances = special.betainc(free / 2, 1 / 2, np.minimum(alone / with_depth, 1))
        ignores[is_full] = chances < _STRAY_LEVEL / is_full.size
    return ignores


def _without_strays(places: Ints, is_stray: Bools) -> Ints:
    """Leave out a few columns, such as an age or a flag. Where many stray, that is how the counts are."""
    is_few = np.count_nonzero(is_stray) <= min(_MOST_MEASUREMENTS, places.size - _FEWEST_COLUMNS)
    return places[~is_stray] if is_few else places


@stored
@dataclass(frozen=True, kw_only=True, eq=False)
class Normaliser:
    """What was learnt from a table of counts, so that any row can be treated as its rows were."""

    kept: Ints  # the places of the columns with enough counts
    dropped: Ints
    weights: Floats  # of the kept columns in a row's depth
    means: Floats  # in a row of the median depth

    def depths(self, X: Any) -> Floats:
        return _Seen(_part(X, self.kept)).depths(self.weights, self.means)

    def __call__(self, X: Any) -> Any:
        """Return a dense or CSC table with logs for its counts, and 0 in the columns that have too few.

        The logs are log₂(count/depth + ½) + 1, so that a zero stays one, and a sparse table sparse.
        """
        counts = _part(X, self.kept)
        if np.any(_entries(counts) < 0):
            raise ValueError("the model was fitted to counts, but X has a negative value")
        depths = self.depths(X)
        scaled = ratio(_entries(counts), depths[counts.indices] if sparse.issparse(X) else depths[:, None])
        logs = _with_entries(counts, np.log2(1 + scaled / _PSEUDOCOUNT))
        return _replaced(X, self.kept, logs, self.dropped)


def _replaced(X: Any, places: Ints, values: Any, emptied: Ints) -> Any:
    """Return X with these values in some columns, and 0 in others."""
    others = np.setdiff1d(np.arange(X.shape[1]), np.append(places, emptied))
    if sparse.issparse(X):
        zeros = sparse.csc_array((X.shape[0], emptied.size))
        order = np.argsort(np.concatenate([places, emptied, others]))
        return sparse.csc_array(sparse.hstack([values, zeros, X[:, others]], "csc"))[:, order]
    replaced = np.zeros_like(X)
    replaced[:, places] = values
    replaced[:, others] = X[:, others]
    return replaced


def _fitted(X: Any, places: Ints) -> Normaliser | None:
    """Return None if too few of these columns have enough counts to give a depth."""
    has_enough = _has_enough(_Seen(_part(X, places)).counts) if places.size else np.zeros(0, bool)
    if np.count_nonzero(has_enough) < 2:
        return None
    seen = _Seen(_part(X, places[has_enough]))
    weights, means = _weights_and_means(seen)
    depths = seen.depths(weights, means)
    means = means * np.median(depths[depths > 0])
    return Normaliser(kept=places[has_enough], dropped=places[~has_enough], weights=weights, means=means)


def fit_normaliser(features: Features, counts: Any, y: Any = None) -> Normaliser | None:
    """Return None unless `counts` is True, or is "auto" and the table looks like one of counts."""
    if not is_auto(counts) and not isinstance(counts, bool | np.bool_):
        raise ValueError(f'counts must be "auto", True or False, got {counts!r}')
    if not counts:
        return None
    X = features.values
    places = _count_columns(features, is_told=not is_auto(counts))
    # These go first, since a year's size alone would decide the filter and the depths of a sparse table.
    places = _without_strays(places, _is_too_even(X, places))
    normaliser = _fitted(X, places)
    if normaliser is None and not is_auto(counts):
        raise ValueError(f"a depth takes 2 columns with counts in {_FEWEST_ROWS} rows, and X has fewer")
    if normaliser is None:
        return None
    following = _without_strays(places, _ignores_depth(_part(X, places), normaliser.depths(X), y))
    return normaliser if following.size == places.size else _fitted(X, following)


def is_auto(counts: Any) -> bool:
    return isinstance(counts, str) and counts == "auto"


class Normalised(NamedTuple):
    features: Features
    normaliser: Normaliser | None
    summary: str = ""  # one line on what was done


def normalised(features: Features, counts: Any, y: Any) -> Normalised:
    """Normalise the table if `counts` says so, or leaves it open and the table is one of counts.

    The target `y`, if there is one, decides whether rows are thinned, and helps to tell an age from a gene.
    """
    normaliser = fit_normaliser(features, counts, y)
    if normaliser is None:
        return Normalised(features, None)
    X, kept, dropped = features.values, normaliser.kept, normaliser.dropped
    depths = normaliser.depths(X)
    summary = (
        f"took {kept.size + dropped.size:,} columns as counts: evened out the rows' depths, which differ "
        f"up to {depths.max() / depths[depths > 0].min():.1f}-fold, and took logs"
    )
    summary += f"; left out {dropped.size:,} with almost no counts" * bool(dropped.size)
    others = np.setdiff1d(np.flatnonzero(~features.is_encoded), np.append(kept, dropped))
    names = others if features.given is None else features.given.columns[others]
    summary += f"; did not take {', '.join(map(repr, names.tolist()))} as counts" * bool(others.size)
    if y is not None and (shares := shares_to_keep(depths, y)).min() < 1:
        X = _replaced(X, kept, thinned(_part(X, kept), shares), dropped)
        summary += f"; since depth goes with the target, thinned the deeper rows, down to {shares.min():.0%}"
    values, given = normaliser(X), features.given
    if given is not None:
        given = with_columns(given, ~features.is_encoded, values[:, ~features.is_encoded])
    return Normalised(replace(features, values=values, given=given), normaliser, summary)


def without_depth(features: Features, counts: Any, y: Any) -> tuple[Features, Normaliser | None]:
    """Do as `normalised`, and tell a user who has left the choice to us."""
    features, normaliser, summary = normalised(features, counts, y)
    if normaliser and is_auto(counts):
        warn_user(UserWarning(f"{summary}; counts=False overrules that, and counts=True confirms it"))
    return features, normaliser
