"""The target of a table, and how its rows may be split and shuffled."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse, special

from .._core import checks
from .._core.types import Bools, Floats, Ints
from .covariates import Covariates, checked_covariates, orthonormal, residuals_of

TASKS = ("auto", "classification", "regression", "survival", "mean")
MIN_ROWS = 8  # for a model of several columns
_FEWEST_CLASS_ROWS = 3
_FEWEST_ROWS = 2 * _FEWEST_CLASS_ROWS
_FEWEST_PAIRS = 3
_FEW_NUMBERED_CLASSES, _MOST_NUMBERED_CLASSES = 5, 20
_ROWS_OF_NUMBERED_CLASS = 4  # rarer whole numbers are taken as amounts, unless they are few
_MOST_ROWS_OF_SUBJECT = 3  # on average; a covariate with such small categories names subjects
# The target's mean square between groups, over that within them. Chance gives 1, so less is by design.
_BALANCED = 0.25
_FEWEST_TO_SHUFFLE = 10  # free units. Five rows a class have 9, and only 126 distinct shuffles.
_ROUNDING = 1e-9


def checked_vector(name: str, values: Any, rows: int) -> Any:
    vector = np.asarray(values)
    vector = vector[:, 0] if vector.ndim == 2 and vector.shape[1] == 1 else vector
    if vector.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows} rows, got shape {vector.shape}")
    if (missing := np.flatnonzero(pd.isna(vector))).size:
        raise ValueError(f"{name} has a missing value (NaN) in row {missing[0]}")
    return vector


def _encode(vector: Any) -> tuple[Any, Ints]:
    """Number the distinct values as they appear, so that renaming them changes nothing."""
    numbers, _ = pd.factorize(vector)
    return vector[np.unique(numbers, return_index=True)[1]], numbers


def checked_units(groups: Any, rows: int, least: int = 4) -> Ints:
    """Number the groups, or the rows if there are none."""
    units = np.arange(rows) if groups is None else _encode(checked_vector("groups", groups, rows))[1]
    if units.max() + 1 < least:
        raise ValueError(f"groups must have at least {least} distinct values, got {units.max() + 1}")
    return units


def is_survival(y: Any) -> bool:
    return bool(getattr(getattr(y, "dtype", None), "names", None))


def checked_survival(y: Any, rows: int) -> tuple[Bools, Floats]:
    """Return whether each row's event was seen, and its time, from a structured array of the two."""
    fields = [y[name] for name in y.dtype.names]
    if len(fields) != 2 or sum(field.dtype == bool for field in fields) != 1:
        raise ValueError(f"a survival target needs a boolean field, the event, and the time; got {y.dtype}")
    seen, times = fields if fields[0].dtype == bool else fields[::-1]
    times = checks.finite_array("the time", checked_vector("y", times, rows))
    checks.require("the time", times, times >= 0, "0 or more")
    return np.asarray(seen).ravel(), times


def log_rank_scores(seen: Bools, times: Floats) -> Floats:
    """Return each row's event less its Nelson–Aalen cumulative hazard.

    A column's product with these is the numerator of Cox's score test, with Breslow's rule for ties.
    """
    places = np.unique(times, return_inverse=True)[1]
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    return np.asarray(seen - (np.bincount(places, seen) / at_risk).cumsum()[places])


def _infer_task(y: Any, is_categorical: bool) -> str:
    counts = np.bincount(_encode(y)[1])
    is_numeric = y.dtype.kind in "iuf" or all(isinstance(value, int | float | np.number) for value in y)
    if is_categorical or not is_numeric or counts.size <= 2:
        return "classification"
    if counts.size > _MOST_NUMBERED_CLASSES or np.any(y.astype(float) % 1):
        return "regression"
    well_filled = y.size >= 2 * _ROWS_OF_NUMBERED_CLASS * counts.size
    is_few = counts.size <= _FEW_NUMBERED_CLASSES
    if counts.min() >= (_FEWEST_CLASS_ROWS if is_few else _ROWS_OF_NUMBERED_CLASS) or (
        well_filled and is_few
    ):
        return "classification"
    if well_filled:
        message = f"the target's {counts.size} whole numbers include rare ones, so it is taken as numeric"
        warnings.warn(f"{message}; name the task to be sure", stacklevel=2)
    return "regression"


def task_of(y: Any, task: str) -> str:
    """Return the task that was named, or else the one that the target suggests."""
    checks.choice("task", task, TASKS)
    if is_survival(y):
        if task == "classification":
            raise ValueError('a survival target has no classes; leave the task at "auto"')
        return "survival"
    if task == "survival":
        raise ValueError("the task survival needs a structured array of the event and the time as its target")
    if task != "auto":
        return task
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    return _infer_task(checked_vector("y", y, len(np.atleast_1d(np.asarray(y)))), is_categorical)


def _indicators(target: Floats, classes: Any) -> Floats:
    """Return a target as columns of numbers: itself, or an indicator of each class but the first."""
    if classes is None:
        return target[:, None]
    return np.asarray(target[:, None] == np.arange(1, classes.size), float)


@dataclass(frozen=True)
class Design:
    """`target` holds class numbers, values, log-rank scores, or for the sparse mean a 1 for each row.

    `units` numbers the groups, or the rows if there are none. A unit is never split. Scores take the target
    as an *outcome*, which has a row for each row and a column for each degree of freedom.
    """

    task: str
    target: Floats
    classes: Any
    units: Ints
    covariates: Covariates | None = None
    events: int = 0  # of a survival target

    @cached_property
    def outcome(self) -> Floats:
        return _indicators(self.target, self.classes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.units)

    @property
    def has_groups(self) -> bool:
        return self.sizes.size < self.units.size

    @cached_property
    def first_rows(self) -> Ints:
        return np.unique(self.units, return_index=True)[1]

    @cached_property
    def members(self) -> Any:
        """A sparse matrix that sums the rows of each unit."""
        return sparse.csr_array((np.ones(self.units.size), (self.units, np.arange(self.units.size))))

    def unit_means(self, columns: Floats) -> Floats:
        """Return each unit's mean, NaN aside."""
        is_seen = ~np.isnan(columns)
        counts = self.members @ is_seen.astype(float)
        return np.asarray(self.members @ np.where(is_seen, columns, 0.0) / np.where(counts, counts, np.nan))

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """The outcome's fit to the covariates; and what that leaves between the units, and within them."""
        left = self.covariates.remove(self.outcome) if self.covariates else self.outcome
        first = left[self.first_rows]
        between = first + self.unit_means(left - first[self.units])  # exact where a unit has one value
        return self.outcome - left, between, left - between[self.units]

    @cached_property
    def is_between(self) -> bool:
        """Whether there are groups, and each has one target."""
        return self.has_groups and np.array_equal(self.target[self.first_rows][self.units], self.target)

    @cached_property
    def is_within(self) -> bool:
        """Whether the target is balanced within the groups, as in pairs, so that their means say nothing."""
        if not self.has_groups or self.is_between:
            return False
        _, between, within = self._parts
        size = np.abs(within).max() or 1.0
        spread = self.sizes @ ((between - between[self.units].mean(axis=0)) / size) ** 2
        mean_square = np.sum((within / size) ** 2) / (self.units.size - self.sizes.size)
        return bool(spread.sum() / (self.sizes.size - 1) < _BALANCED * mean_square)

    @cached_property
    def known(self) -> Floats:
        """Orthonormal columns that span the constant and the covariates."""
        rows = self.units.size
        if self.covariates:
            return self.covariates.basis
        return np.full((rows, int(self.task != "mean")), rows**-0.5)

    @cached_property
    def basis(self) -> Floats:
        """`known`; or in a design within groups, what their means leave of it."""
        if not self.is_within:
            return self.known
        return orthonormal(self.known - self.unit_means(self.known)[self.units])

    def remove(self, columns: Floats) -> Floats:
        """Take out the constant and the covariates, and in a design within groups their means too."""
        if self.is_within:
            counts = self.members @ (1.0 - np.isnan(columns))
            has_lost_partners = (counts == 1) & (self.sizes > 1)[:, None]
            means = np.nan_to_num(self.unit_means(columns))
            shifted = columns - means[self.units]
            is_left = np.abs(np.nan_to_num(shifted)).max(axis=0) > _ROUNDING * np.abs(means).max(axis=0)
            columns = np.where(has_lost_partners[self.units], np.nan, shifted * is_left)
        return residuals_of(self.basis, columns)

    @cached_property
    def merged(self) -> "Design":
        """The design of the units' means, for a target that is between them."""
        covariates = self.covariates
        if covariates:
            covariates = replace(covariates, basis=orthonormal(self.unit_means(covariates.basis)))
        units = np.arange(self.sizes.size)
        return replace(self, target=self.target[self.first_rows], units=units, covariates=covariates)

    @cached_property
    def free_units(self) -> float:
        """The number of units, less the degrees of freedom that the constant and the covariates take."""
        units = self.sizes.size
        if self.is_between:
            return self.merged.free_units
        if self.is_within:
            return float(units - self.basis.shape[1] * min(units / (self.units.size - units), 1))
        return round(float(units - self.sizes @ (self.unit_means(self.basis) ** 2).sum(axis=1)), 9)

    @property
    def is_small(self) -> bool:
        """Whether the distinct shuffles are too few for a test."""
        return self.free_units < _FEWEST_TO_SHUFFLE

    @cached_property
    def log_shuffles(self) -> float:
        """The log of the number of distinct shuffles, of which a target and its mirror image are one."""
        units = self.sizes.size
        if self.task == "mean" or self.is_within:
            return float((units - 1) * np.log(2))
        if self.has_groups and not self.is_between:
            return float(special.gammaln(units + 1) + (units - 1) * np.log(2))
        counts = np.unique(self.target[self.first_rows], return_counts=True)[1]
        has_mirror = np.array_equal(counts, counts[::-1])
        return float(special.gammaln(units + 1) - special.gammaln(counts + 1).sum() - has_mirror * np.log(2))

    @cached_property
    def obstacle(self) -> str | None:
        """Why no column can be tested, if none can."""
        design = self.merged if self.is_between else self
        if design.covariates and not design.covariates.remove(design.outcome - design.outcome[0]).any():
            return "no test is possible, since the covariates fix the target"
        if design.free_units <= (1 if design.has_groups else self.outcome.shape[1]):
            units = f"{self.sizes.size} {'groups' if self.has_groups else 'rows'}"
            return f"no test is possible, since the target and the covariates use up all {units}"
        return None

    def half(self, rng: Generator, is_stratified: bool = True) -> Bools:
        """Pair the units in order of their target, and give one of each pair to each half."""
        sizes = self.sizes
        strata = is_stratified * np.bincount(self.units, self.target) / sizes
        order = np.lexsort((rng.random(sizes.size), strata))
        coins = rng.integers(2, size=(sizes.size + 1) // 2).astype(bool)
        chosen = np.empty(sizes.size, bool)
        chosen[order] = np.column_stack([coins, ~coins]).ravel()[: sizes.size]
        return chosen[self.units]

    def shuffled(self, rng: Generator) -> Floats:
        """Return an outcome that is as likely as the real one if no column has to do with it.

        It keeps its fit to the covariates (Freedman and Lane). The units trade the means of what is left,
        and each flips the sign of the rest or not (the wild cluster bootstrap).
        """
        units = self.sizes.size
        if self.task == "mean":
            return np.asarray(rng.choice([-1.0, 1.0], units)[self.units, None])
        fitted, between, within = self._parts
        traded = between[rng.permutation(units)]
        signs = rng.choice([-1.0, 1.0], (units, 1))
        return np.asarray(fitted + traded[self.units] + signs[self.units] * within)

    def rotated(self, rng: Generator) -> Floats:
        """Return an outcome with normal draws for the trades and the signs (Langsrud's rotation test).

        Those never run out, however few the units; but the test then takes the columns to be normal.
        """
        fitted, between, within = self._parts
        weights = rng.standard_normal((self.sizes.size, 1))[self.units]
        if self.task == "mean":
            return weights
        spread = np.abs(between - between.mean(axis=0)).mean()
        return np.asarray(fitted + spread * rng.standard_normal(between.shape)[self.units] + weights * within)

    def labels(self, outcome: Floats) -> Floats:
        """Return an outcome in the form of `target`. Each class takes its number of nearest rows."""
        if self.classes is None:
            return outcome[:, 0]
        nearness = np.column_stack([1 - outcome.sum(axis=1), outcome]).round(9)
        counts = np.bincount(self.target.astype(int), minlength=self.classes.size)
        labels = np.full(len(outcome), np.nan)
        for number in np.argsort(counts, kind="stable"):
            free = np.flatnonzero(np.isnan(labels))
            labels[free[np.argsort(-nearness[free, number], kind="stable")[: counts[number]]]] = number
        return labels

    def directions(self, outcomes: Floats, used: Bools) -> Floats:
        """Return orthonormal columns that span what `remove` leaves of each outcome in its used rows.

        The other rows are 0, and so are the last columns where too little is left.
        """
        count, rows, width = outcomes.shape
        if self.task != "mean":
            outcomes = outcomes - outcomes[:, :1]
        outcomes = outcomes / np.abs(outcomes).max(axis=(1, 2), keepdims=True).clip(np.finfo(float).tiny)
        left = self.remove(outcomes.transpose(1, 0, 2).reshape(rows, -1))
        left = left.reshape(rows, count, width).transpose(1, 0, 2) * used[..., None]
        if self.task != "mean":
            means = left.sum(axis=1) / used.sum(axis=1, keepdims=True)
            left -= means[:, None] * used[..., None]
        directions, sizes, axes = np.linalg.svd(left, full_matrices=False)
        return np.asarray(directions * (sizes > _ROUNDING)[:, None] * (axes if width == 1 else 1.0))


def _subjects(covariates: Covariates) -> Ints | None:
    """Return the covariate that names subjects, if one does: it has many categories of very few rows."""
    finest = max(covariates.categories, key=np.max, default=None)
    if finest is None or finest.max() + 1 < max(_FEWEST_PAIRS, finest.size / _MOST_ROWS_OF_SUBJECT):
        return None
    return _encode(finest)[1]


def _checked_target(y: Any, task: str, shape: tuple[int, ...], units: Ints) -> Design:
    rows = shape[0]
    if is_survival(y):
        seen, times = checked_survival(y, rows)
        if not (scores := log_rank_scores(seen, times)).any():
            raise ValueError(f"a survival target needs an event that others outlive, got {seen.sum()} events")
        return Design(task_of(y, task), scores, None, units, events=int(seen.sum()))
    values = checked_vector("y", y, rows)
    classes, numbers = _encode(values)
    if classes.size < 2:
        raise ValueError(f"the target has one class, {str(classes[0])!r}, so nothing can predict it")
    if (task := task_of(y, task)) == "regression":
        return Design(task, checks.finite_array("y", values), None, units)
    if (counts := np.bincount(numbers)).min() < _FEWEST_CLASS_ROWS:
        raise ValueError(
            f"class {str(classes[counts.argmin()])!r} has {counts.min()} of the {_FEWEST_CLASS_ROWS} rows "
            f"that each class needs (n_samples={rows}, n_features={shape[1]}); "
            "drop it (a command takes --classes), or use the task regression if the target is numeric"
        )
    return Design(task, numbers.astype(float), classes, units)


def make_design(shape: tuple[int, ...], y: Any, groups: Any, task: str, covariates: Any = None) -> Design:
    """Check the target, groups and covariates of a table of this shape, and infer the task."""
    rows = shape[0]
    task = checks.choice("task", task, TASKS)
    if rows < _FEWEST_ROWS:
        raise ValueError(f"two halves need at least {_FEWEST_ROWS} rows, got n_samples={rows}")
    units = checked_units(groups, rows, _FEWEST_PAIRS)
    if task == "mean" or (y is None and task == "auto"):
        if covariates is not None:
            raise ValueError(
                "covariates need a target; without one, they would take out the very centres sought"
            )
        return Design("mean", np.ones(rows), None, units)
    if y is None:
        raise ValueError(f'task="{task}" requires y to be passed, but the target y is None')
    design = _checked_target(y, task, shape, units)
    if covariates is None:
        return design
    independent = design.sizes.size if design.is_between else rows
    outcome = design.outcome / np.abs(design.outcome).max()
    checked = checked_covariates(covariates, rows).bent(outcome, independent)
    subjects = _subjects(checked) if groups is None else None
    return replace(design, covariates=checked, units=units if subjects is None else subjects)
