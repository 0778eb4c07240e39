"""The default score: a t or F statistic that withstands outliers, unequal spreads, groups and few rows.

1. `tables/outliers.py` takes the covariates out of each column, and pulls its outliers in.
2. `least_squares.py` fits it to the target.
3. `shrinkage.py` moderates the residual variance, where the rows are few.
4. That variance is widened where the sandwich estimate exceeds it, but never narrowed: a sparse column that
   happens to miss a rare class would have almost none.
5. The statistic becomes the root of a χ² that is as rare, which is the scale of the score "f".
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from .._core.threads import spans
from .._core.types import Floats, Ints
from ..tables.design import Design
from ..tables.matrices import ratio
from ..tables.outliers import can_tell_outliers, winsorised, winsorised_about_fit, winsorised_sparse
from .least_squares import BLOCK_COLUMNS, Block, Fits, column_means, unit_scaled
from .shrinkage import ENOUGH_FREEDOM, fitted_prior, lower_limit, moderated, towards_mean, trend_basis

_LEAST_UNEXPLAINED = 1e-12
_TIE_DECIMALS = 12  # rounding errors must not rank equal means
_FEW_ROWS = 100  # with more, not even a half borrows, unless gaps or covariates take most of them
_MOST_ROUNDING_SHARE = 0.25  # of a column's variance; a rare value varies less than rounding would
# Bonferroni's level at which a column is beyond doubt. Only then may the target guide its outliers, so that
# adds at most this much to the false alarms.
_BEYOND_DOUBT = 0.005
_EVEN = 0.02  # leverages whose relative variance is less leave the sandwich nothing to add
_NORMAL_SKEW_VARIANCE = 6.0  # of the skewness of m normal rows, times m


def _unit_means(X: Any, design: Design) -> Any:
    """Average the rows of each unit."""
    if not sparse.issparse(X):
        return design.unit_means(X)
    if np.isnan(X.data).any():
        parts = (X[:, first:last].toarray() for first, last in spans(0, X.shape[1], BLOCK_COLUMNS))
        return sparse.hstack([sparse.csc_array(design.unit_means(part)) for part in parts], "csc")
    means = sparse.csc_array(sparse.diags_array(1 / design.sizes) @ design.members @ X)
    means.eliminate_zeros()
    return means


def _some_columns(X: Any, places: Ints) -> Floats:
    """Return these columns as a dense array, which is a view where it can be."""
    if sparse.issparse(X):
        return np.asarray(X[:, places].toarray())
    is_run = places[-1] - places[0] + 1 == places.size
    return np.asarray(X[:, places[0] : places[-1] + 1] if is_run else X[:, places])


def _rounding_variance(columns: Floats) -> Floats:
    """Return step²/12 for the least step between a column's values. Few counts can agree by mere chance."""
    steps = np.diff(np.sort(columns, axis=0), axis=0)
    least = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(np.isfinite(least), least**2 / 12, 0.0)


def _without_skew(t: Floats, skewness: Floats, count: Floats) -> Floats:
    """Hall's transformation (1992), which makes the t statistic of a skewed mean nearly symmetric."""
    count = np.maximum(count, 1)
    noise = np.mean(_NORMAL_SKEW_VARIANCE / count * (1 + skewness**2), axis=1, keepdims=True)
    bend = towards_mean(skewness, noise)[0] / (3 * np.sqrt(count))
    return np.asarray(t * (1 + bend * t * (1 + bend * t / 3)) + bend / 2)


def _as_root_of_chi_square(squares: Floats, freedom: Floats, width: Floats) -> Floats:
    """Convert `width` times an F statistic by Bartlett's factor. It works in place, since that is quicker."""
    np.maximum(squares, 0, out=squares)
    squares /= freedom
    np.log1p(squares, out=squares)
    squares *= freedom + width / 2 - 1
    return np.asarray(np.sqrt(squares, out=squares))


class _Variances(NamedTuple):
    values: Floats
    freedom: Floats


class _Fitted(NamedTuple):
    directions: Floats
    width: Floats  # the degrees of freedom of each target
    fits: list[Fits]  # one for each block
    rows: Floats
    explained: Floats
    own: _Variances  # of each column alone


class ModeratedScore:
    """Scores columns of numbers. Where each group has one target, its rows are averaged into one."""

    def __init__(self, X: Any, design: Design) -> None:
        self._unmerged = design
        if design.is_between:
            X = _unit_means(X, design)
            design = design.merged
        self._design = design
        rows, columns = X.shape
        self._has_intercept = design.task != "mean" and not design.is_within
        # A pair has one difference, so it has no two residuals that could go together.
        self._rows_may_correlate = bool(design.sizes.max() > 1 + design.is_within)
        self._units, self._means, self._rounding = np.ones(columns), np.zeros(columns), np.zeros(columns)
        is_sparse = np.zeros(columns, bool)
        if sparse.issparse(X) and rows > _FEW_ROWS and not (design.covariates or design.is_within):
            stored = np.diff(X.indptr)
            gaps = np.diff(np.append(0, np.isnan(X.data).cumsum())[X.indptr])
            is_sparse = (stored > gaps) & (2 * stored < rows + gaps)
        dense, others = (
            [places[first:last] for first, last in spans(0, places.size, BLOCK_COLUMNS)]
            for places in (np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse))
        )
        self._places = [*dense, *others]
        self._order = np.argsort(np.concatenate(self._places)) if others and dense else slice(None)
        values = [winsorised(self._dense(X, places), design) for places in dense]
        self._blocks = [Block(part, self._has_intercept) for part in values]
        self._blocks += [Block(self._sparse(X, places), self._has_intercept) for places in others]
        if design.task != "mean" and can_tell_outliers(design):
            self._free_strong_columns(X, values)

    @cached_property
    def _trend(self) -> Floats:
        return trend_basis(self._means)

    def _dense(self, X: Any, places: Ints) -> Floats:
        columns, units = unit_scaled(_some_columns(X, places))
        self._units[places] = units
        self._means[places] = units * column_means(columns).round(_TIE_DECIMALS)
        if len(columns) <= _FEW_ROWS:
            self._rounding[places] = _rounding_variance(columns)
        return np.asarray(columns)

    def _sparse(self, X: Any, places: Ints) -> Any:
        columns, units = unit_scaled(X[:, places])
        self._units[places] = units
        sums = np.add.reduceat(np.nan_to_num(columns.data), columns.indptr[:-1])
        gaps = np.add.reduceat(np.isnan(columns.data), columns.indptr[:-1], dtype=int)
        self._means[places] = units * (sums / (X.shape[0] - gaps)).round(_TIE_DECIMALS)
        return winsorised_sparse(columns, self._design)

    def _free_strong_columns(self, X: Any, values: list[Floats]) -> None:
        """A strong effect makes outliers of a whole class. So pull in such a column's residuals instead."""
        design = self._design
        everyone = np.ones((1, design.units.size))
        directions = self._directions(design.outcome[None], everyone)
        least = special.chdtri(directions.shape[1], _BEYOND_DOUBT / X.shape[1])
        is_strong = self._scores(design.outcome[None], everyone)[0] ** 2 > least
        for number, (places, columns) in enumerate(zip(self._places, values, strict=False)):
            strong = np.flatnonzero(is_strong[places])
            if strong.size:
                given = self._dense(X, places[strong])
                columns[:, strong] = winsorised_about_fit(given, design, directions[0].T)
                self._blocks[number] = Block(columns, self._has_intercept)

    def _directions(self, outcomes: Floats, used: Floats) -> Floats:
        design = self._design
        if design.task == "regression":
            targets = outcomes[..., 0].T
            outcomes = winsorised(targets / np.abs(targets).max(axis=0), design).T[..., None]
        return np.ascontiguousarray(design.directions(outcomes, used > 0).transpose(0, 2, 1))

    def _joined(self, parts: list[Floats]) -> Floats:
        """Put the blocks' results side by side, unless all are the same single column."""
        if all(part.shape[1] == 1 and np.array_equal(part, parts[0]) for part in parts):
            return parts[0]
        pairs = zip(parts, self._places, strict=True)
        whole = [np.broadcast_to(part, (len(part), places.size)) for part, places in pairs]
        return np.hstack(whole)[:, self._order]

    def _row_freedom(self, count: Floats, used: Floats, width: Floats) -> Floats:
        """A half bears its share of what the covariates and the groups' means take."""
        design = self._design
        covariates = (design.basis.shape[1] - self._has_intercept) * used.mean(axis=1, keepdims=True)
        groups = design.is_within * design.sizes.size * count / design.units.size
        return np.asarray(count - self._has_intercept - covariates - groups - width)

    def _concentration(self, directions: Floats) -> tuple[Floats, Floats]:
        """Return the sum of the units' leverages, and the sum of their squared shares of it."""
        leverages = (directions**2).sum(axis=1) @ self._design.members.T
        width = leverages.sum(axis=1, keepdims=True)
        return width, ratio((leverages**2).sum(axis=1, keepdims=True), width**2)

    def _widened(
        self, directions: Floats, used: Floats, fits: list[Fits], own: Floats, model: _Variances
    ) -> _Variances:
        """Widen the `model` variances by as much as the sandwich estimates exceed the columns' `own`."""
        design = self._design
        width, concentration = self._concentration(directions)
        units = used[:, design.first_rows].sum(axis=1, keepdims=True)
        is_needed = (concentration * units > 1 + _EVEN) & (not design.is_small) | self._rows_may_correlate
        if design.task == "mean" or not is_needed.any():
            return model
        groups = design.members if design.has_groups else None
        pairs = zip(self._blocks, fits, strict=True)
        squares = self._joined([block.sandwich(directions, used, each, groups) for block, each in pairs])
        fitted_share = concentration * (1 if design.has_groups else width)
        expected = width * np.maximum(1 - fitted_share, 0) * design.free_units / design.sizes.size
        factors = np.where(own > 0, ratio(squares, expected * own), 1.0)

        if design.is_small:  # a rotation's uneven weights must not cost it freedom that the real target has
            concentration = self._concentration(self._directions(design.outcome[None], used))[1]
        # Satterthwaite's degrees of freedom, as inverses. The residuals that both estimates share cancel.
        of_sandwich = np.minimum(ratio(concentration, 1 - concentration), 1)
        free_rows = np.maximum(used.sum(axis=1, keepdims=True) - design.is_within * units - 1, 1)
        of_factors = np.maximum(of_sandwich - 1 / free_rows, _LEAST_UNEXPLAINED)
        noise = 2 * of_factors / (1 + 2 * of_factors) * np.mean(factors**2, axis=1, keepdims=True)
        shrunk, own_weight = towards_mean(factors, noise)
        widening = np.maximum(np.maximum(shrunk, lower_limit(factors, 1 / of_factors)), 1)
        # The more a variance rests on the sandwich, the nearer it comes to the sandwich's freedom.
        usual = np.maximum(factors.mean(axis=1, keepdims=True), 1)
        reliance = is_needed * np.maximum(own_weight**2, 1 - usual**-2)
        inverse = 1 / model.freedom
        inverse = inverse + reliance * np.maximum(of_sandwich - inverse, 0)
        return _Variances(model.values * np.where(is_needed, widening, 1.0), 1 / inverse)

    def _own_variances(self, count: Floats, total: Floats, explained: Floats, freedom: Floats) -> Floats:
        """Return the residual variances, or 0 where no row is left for one."""
        least = _LEAST_UNEXPLAINED * total
        if self._design.units.size <= _FEW_ROWS:
            rounding = np.minimum(self._rounding, total * ratio(_MOST_ROUNDING_SHARE, count))
            least = np.maximum(least, freedom * rounding)
        return ratio(np.maximum(total - explained, least), freedom, 0.5)

    def _unskewed(self, squares: Floats, signs: Floats, fits: list[Fits], count: Floats) -> Floats:
        """Correct the squared t statistics of the columns' means, each row with its sign."""
        pairs = zip(self._blocks, fits, strict=True)
        skewness = self._joined([block.skewness(signs, each) for block, each in pairs])
        t = np.sqrt(squares) * np.sign(self._joined([each.slopes[:, 0] for each in fits]))
        return np.where(squares > 0, _without_skew(t, skewness, count) ** 2, 0.0)

    def _fitted(self, outcomes: Floats, used: Floats) -> _Fitted:
        design = self._design
        directions = self._directions(outcomes, used)
        width = np.count_nonzero(directions.any(axis=2), axis=1, keepdims=True).astype(float)
        fits = [block.fit(directions, used) for block in self._blocks]
        count = self._joined([each.rows for each in fits])
        total = self._joined([each.total for each in fits])
        explained = self._joined([each.explained for each in fits])
        freedom = self._row_freedom(count, used, width)
        own = self._own_variances(count, total, explained, freedom)
        if design.has_groups:
            units = design.free_units * used[:, design.first_rows].mean(axis=1, keepdims=True)
            freedom = np.minimum(freedom, (units - 1) * width)
        variances = _Variances(own, np.maximum(freedom, 1.0))
        return _Fitted(
            directions=directions, width=width, fits=fits, rows=count, explained=explained, own=variances
        )

    def prior_freedom(self) -> float:
        """Return the degrees of freedom that the other columns can lend to a column's variance."""
        own = self._fitted(self._design.outcome[None], np.ones((1, self._design.units.size))).own
        return float(fitted_prior(*own, self._units, self._trend)[1][0, 0])

    def __call__(self, outcomes: Floats, used: Floats) -> Floats:
        design = self._unmerged
        if design.is_between:
            outcomes = np.array([design.unit_means(outcome) for outcome in outcomes])
            used = used[:, design.first_rows]
        return self._scores(outcomes, used)

    def _scores(self, outcomes: Floats, used: Floats) -> Floats:
        design = self._design
        directions, width, fits, count, explained, model = self._fitted(outcomes, used)
        own = model.values
        if model.freedom.min() < ENOUGH_FREEDOM:
            model = _Variances(*moderated(*model, self._units, self._trend))
        variances, freedom = self._widened(directions, used, fits, own, model)
        squares = ratio(explained, variances)
        squares *= own > 0
        if design.task == "mean" and not design.is_small:
            squares = self._unskewed(squares, outcomes[..., 0] * used, fits, count)
        return _as_root_of_chi_square(squares, freedom, width)
