"""A forecast: the agreement and the discoveries of a study of any size, with 80% intervals.

`pilot.forecast` fits distributions of effects to a table. Here the planner turns those into curves along n.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from .._core import checks
from .._core.notices import warn_user
from .._core.results import Frozen, Table
from .._core.stored import stored
from .._core.types import Floats, Ints
from ..centroid.effects import LARGEST_EFFECT
from ..centroid.lists.discoveries import median_discoveries
from ..centroid.model import Model, TTest, checked_model, effective_rows, fewest_test_rows
from ..centroid.planning import OutOfReach, least_reaching
from ..centroid.recovery import ChosenList
from ..centroid.sources import source_of
from ..tables.copies import copies_in_words
from .contrasts import grown_shifts
from .shrinkage import ENOUGH_FREEDOM

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_CHECKED_GROWTH = 16  # times the pilot's rows: as far as the benchmark goes
_MOST_GROWTH = 1024  # a forecast from further off would be no more than its assumptions
_MOST_SIZES = 10**4
_COLUMNS = ("n", *(f"{name}{end}" for name in ("agreement", "discoveries") for end in ("", "_low", "_high")))
_KNOTS_PER_DOUBLING = 2  # the planner is asked at these, and a line in log n joins them
_KEPT_KNOTS = 1024
_LEAST_WEIGHT = 0.002  # a shape with less cannot move an interval
_LEVELS = np.array([0.5, 0.1, 0.9])  # the forecast, and the ends of its 80% interval
_ANGLES = np.linspace(-1.0, 2.6, 721)
# The constants below were tuned; docs/forecast.md says on what. Agreement is measured by the angle whose
# sine is its root, in which its errors are of one size.
_LEAST_SMOOTH_WEIGHT = 0.25  # of the smooth distribution beside the halves, ...
_SMALL_HALF = 4.0  # ... and more as a half's effective rows fall to this
_HALF_WIDTH, _HALF_WIDTH_PER_DOUBLING = 0.08, 0.04
_WIDTH_PER_DISAGREEMENT = 0.25  # between the smooth distribution and the halves
_COUNT_OFFSET = 10.0  # is added to a number of discoveries before its error is taken as relative
_COUNT_WIDTH, _COUNT_WIDTH_PER_DOUBLING = 0.12, 0.05


@lru_cache(maxsize=_KEPT_KNOTS)
def _planned_angle(model: Model) -> float:
    return _angle(ChosenList(source_of(model)).agreement)


@lru_cache(maxsize=_KEPT_KNOTS)
def _planned_log_count(model: Model, fdr: float) -> float:
    return math.log(median_discoveries(source_of(model).ranking, fdr) + _COUNT_OFFSET)


def _angle(agreement: float) -> float:
    return math.asin(math.sqrt(agreement))


def rows_of_plain_test(units: float, prior_freedom: float, test: TTest) -> int:
    """Return the rows at which a plain t test has the freedom of a moderated one on so many units."""
    borrowed = min(prior_freedom, max(ENOUGH_FREEDOM - (units - test.groups), 0))
    return max(round(units + borrowed), fewest_test_rows(test))


@stored
@dataclass(frozen=True, kw_only=True, eq=False)
class Curves(Frozen):
    """Effects are in standard deviations. Each method returns a forecast, and its interval's two ends."""

    rows: int  # of the pilot
    lost_rows: int  # to the covariates
    contrasts: int  # the classes less one, or 1; a two-sided test stands in for theirs
    units_per_row: float  # below 1 if the test counts groups
    prior_freedom: float  # what a variance can borrow from the other columns
    columns: int  # that vary
    true_columns: int  # that may have an effect: by the likeliest shape, or all if the pilot has no signal
    top: int
    fdr: float
    test: TTest
    has_signal: bool
    half_agreement: float
    half_size: float  # the effective rows of a half
    width_of_luck: float  # what a short list or correlated columns add to the interval of agreement
    weights: Floats  # of the shapes
    effects: tuple[Floats, ...]  # in those shapes
    effects_for_discoveries: tuple[Floats, ...]  # as the scores are, and were they a little lower or higher

    @property
    def fewest_rows(self) -> int:
        return fewest_test_rows(self.test) + self.lost_rows + self.contrasts - 1

    @property
    def likeliest_effects(self) -> Floats:
        return self.effects[int(np.argmax(self.weights))]

    @property
    def chance(self) -> float:
        """The agreement of two lists that are drawn at random."""
        return self.top / self.columns

    @property
    def ceiling(self) -> float:
        """The agreement of two lists that both hold every true column, and are filled up at random."""
        spare = self.top - self.true_columns
        return 1 - spare / self.top * (1 - spare / (self.columns - self.true_columns)) if spare > 0 else 1.0

    def _model(self, effects: Floats, n: int) -> Model:
        """Return a plain t test with the degrees of freedom and the shifts of a study of n rows."""
        units = n * self.units_per_row - self.lost_rows - (self.contrasts - 1)
        rows = rows_of_plain_test(units, self.prior_freedom, self.test)
        in_pilot, in_study = (effective_rows(self.test, size - self.lost_rows) for size in (self.rows, n))
        shifts = grown_shifts(effects * math.sqrt(in_pilot), in_study / in_pilot, self.contrasts)
        effects = np.minimum(shifts / math.sqrt(effective_rows(self.test, rows)), LARGEST_EFFECT)
        return checked_model(
            self.columns, effects.size, 1.0, rows, effects=effects, assumed_k=self.top, test=self.test
        )

    def _along_n(self, planned: Callable[[Model], float], effects: Floats, n: int) -> float:
        place = _KNOTS_PER_DOUBLING * math.log2(n / self.rows)
        knots = self.rows * 2 ** (np.array([math.floor(place), math.ceil(place)]) / _KNOTS_PER_DOUBLING)
        sizes = np.unique(np.maximum(np.round(knots), self.fewest_rows))
        values = [planned(self._model(effects, int(size))) for size in sizes]
        return float(np.interp(math.log(n), np.log(sizes), values))

    def _doublings(self, n: int) -> float:
        return max(math.log2(n / self.rows), 0.0)

    def _angle_from_halves(self, n: int) -> float:
        """Between chance and the ceiling, the odds of agreement grow as n does (Spearman and Brown)."""
        room = self.ceiling - self.chance
        share = min(max((self.half_agreement - self.chance) / room, 0.0), 0.999)
        odds = share / (1 - share) * 2 * n / self.rows
        return _angle(self.chance + room * odds / (1 + odds))

    def agreement(self, n: int) -> Floats:
        # Real columns are correlated, and real noise is not normal. Only the halves show that.
        of_halves = (1 - _LEAST_SMOOTH_WEIGHT) * self.half_size / (self.half_size + _SMALL_HALF)
        smooth = self._along_n(_planned_angle, self.effects[0], n)
        halves = self._angle_from_halves(n)
        weights = np.where(self.weights > _LEAST_WEIGHT, self.weights, 0.0)
        centres = np.full(weights.size, smooth + of_halves * (halves - smooth))
        # The other shapes may level off, which that rule for the halves never does. So they are only shifted.
        for shape in 1 + np.flatnonzero(weights[1:]):
            planned, at_half = (
                self._along_n(_planned_angle, self.effects[shape], m) for m in (n, self.rows // 2)
            )
            centres[shape] = planned + of_halves * (_angle(self.half_agreement) - at_half)
        width = _HALF_WIDTH + _HALF_WIDTH_PER_DOUBLING * self._doublings(n)
        width = math.hypot(width, _WIDTH_PER_DISAGREEMENT * (smooth - halves), self.width_of_luck)
        deviation = width / special.ndtri(_LEVELS[-1])
        below = special.ndtr((_ANGLES[:, None] - centres) / deviation) @ weights / weights.sum()
        chance = _angle(self.chance)
        angles = np.clip(np.interp(_LEVELS, below, _ANGLES), chance, math.pi / 2)
        angles[:2] = np.minimum(angles[:2], _angle(self.ceiling))  # the upper end allows for unseen effects
        angles[1] = angles[1] if self.has_signal else chance
        return np.asarray(np.sin(angles) ** 2)

    def discoveries(self, n: int) -> Floats:
        logs = [
            self._along_n(lambda model: _planned_log_count(model, self.fdr), effects, n)
            for effects in self.effects_for_discoveries
        ]
        width = _COUNT_WIDTH + _COUNT_WIDTH_PER_DOUBLING * self._doublings(n)
        counts = np.exp([logs[0], min(logs) - width, max(logs) + width]) - _COUNT_OFFSET
        counts[1] *= self.has_signal
        return np.asarray(np.clip(counts.round(6), 0.0, self.columns) + 0.0)


@stored
class ForecastSize(int, Frozen):
    """An int with the ends of its 80% interval: `low`, and `high`, which may be infinite."""

    low: int
    high: int | float


@stored
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Forecast(Frozen):
    """What studies of other sizes will show, by a pilot table.

    `has_signal` says whether the pilot can be told from noise, and `pvalue` how clearly. `measured` is a
    Table of what the pilot itself shows: n, agreement and discoveries, for its halves and for the whole.
    `copied_rows` were left out as copies of earlier ones.
    """

    pvalue: float
    measured: Table
    copied_rows: Ints
    _curves: Curves
    _shorter: Curves | None
    _obstacle: str | None  # why no test was possible

    @property
    def top(self) -> int:
        return self._curves.top

    @property
    def shorter(self) -> Forecast | None:
        """The forecast for a list of the pilot's discoveries, if `top` exceeds all that show an effect."""
        if self._shorter is None:
            return None
        (half, _, discoveries), whole = self.measured.rows
        measured = Table(self.measured.columns, ((half, self._shorter.half_agreement, discoveries), whole))
        return replace(self, measured=measured, _curves=self._shorter, _shorter=None)

    @property
    def has_signal(self) -> bool:
        return self._curves.has_signal

    @property
    def model(self) -> dict[str, Any]:
        """The fitted d, k, sigma, effects, test and assumed_k: keywords for the centroid's functions.

        Those take the features to be independent. Give them n as well. With three classes or more, the
        effects are those at which a t test has the same power in the pilot.
        """
        curves = self._curves
        effects = curves.likeliest_effects
        study = {"effects": effects.copy(), "test": curves.test, "assumed_k": curves.top}
        return {"d": curves.columns, "k": effects.size, "sigma": 1.0} | study

    def _warn_if_far(self, n: float) -> None:
        if n > _CHECKED_GROWTH * self._curves.rows:
            far = f"more than {_CHECKED_GROWTH} times the pilot's {self._curves.rows} rows"
            warn_user(UserWarning(f"this forecast is for {far}, and none was checked so far out"))

    def at(self, n: Any) -> Table:
        """Return a row for each n, a number of rows or several: the forecasts, and their 80% intervals.

        `agreement` is the expected share of one study's list that another lists too, and `discoveries` the
        median number of columns that pass the false discovery rate. Each has a `_low` and a `_high` column.
        """
        curves = self._curves
        asked = np.ravel(np.array(n, object))
        if not 1 <= asked.size <= _MOST_SIZES:
            raise ValueError(f"n must be a number of rows or 1 to {_MOST_SIZES} of them, got {asked.size}")
        sizes = [checks.integer("n", size, curves.fewest_rows, _MOST_GROWTH * curves.rows) for size in asked]
        self._warn_if_far(max(sizes))
        rows = (
            (size, *curves.agreement(size).tolist(), *curves.discoveries(size).tolist()) for size in sizes
        )
        return Table(_COLUMNS, tuple(rows))

    def _first_reaching(self, curves: Callable[[int], Floats], which: int, goal: float) -> int | float:
        """The ends of an interval may fall again far out, so the search goes up by doublings."""
        low = self._curves.fewest_rows
        for doublings in range(-2, _MOST_GROWTH.bit_length()):
            high = max(round(self._curves.rows * 2**doublings), low)
            if curves(high)[which] >= goal:
                return least_reaching(lambda n: curves(n)[which] - goal, high, low, high) or high
            low = high
        return math.inf

    def _check_length(self, agreement: float) -> None:
        curves = self._curves
        if agreement <= curves.chance:
            raise OutOfReach(
                f"chance alone meets that goal, since any two lists of {self.top} of the {curves.columns} "
                f"columns share {curves.chance:.0%} on average; ask for a shorter list"
            )
        if self._shorter and agreement >= curves.ceiling:
            raise OutOfReach(
                f"the list is too long, since the pilot shows an effect in only about {curves.true_columns} "
                f"columns; lists of {self.top} will share at most {curves.ceiling:.0%}, "
                f"but the top {self._shorter.top} can replicate"
            )

    def required_samples(
        self, *, agreement: float | None = None, discoveries: float | None = None
    ) -> ForecastSize:
        """Return the least n at which the forecast reaches an `agreement`, or so many `discoveries`.

        The int has the ends of its 80% interval as `low` and `high`. A pilot without signal, a goal that
        chance meets, or one that the forecast never reaches, raises a ValueError.
        """
        curves = self._curves
        curve: Callable[[int], Floats]
        if (agreement is None) == (discoveries is None):
            raise TypeError("give either agreement or discoveries, as in required_samples(agreement=0.8)")
        if agreement is None:
            name, curve = "discoveries", curves.discoveries
            goal = checks.positive(name, discoveries, high=curves.columns)
        else:
            name, curve = "agreement", curves.agreement
            goal = checks.positive(name, agreement, high=1)
            self._check_length(goal)
        if not self.has_signal:
            raise OutOfReach(
                f"{self._no_signal}, so no number of rows can be promised; a larger pilot may tell"
            )
        usual, high, low = (self._first_reaching(curve, which, goal) for which in range(3))
        if usual == math.inf:
            hope = f"; at the best it takes n={low}" if low < math.inf else ""
            raise OutOfReach(
                f"the forecast stays below {name}={goal:g} up to n={_MOST_GROWTH * curves.rows}{hope}"
            )
        self._warn_if_far(usual)
        size = ForecastSize(usual)
        size.__setstate__({"low": low, "high": high})
        return size

    def plot(self, **style: Any) -> Figure:
        """Draw both curves against n in a line `style`, with their intervals and what the pilot shows."""
        import matplotlib.pyplot as plt

        from .._core.plotting import own_style
        from .plots import FORECAST_SIZE, draw_forecast

        with own_style():
            return draw_forecast(self, plt.figure(figsize=FORECAST_SIZE, layout="constrained"), **style)

    @property
    def _no_signal(self) -> str:
        return self._obstacle or f"the pilot cannot be told from noise (p = {self.pvalue:.2g})"

    def __repr__(self) -> str:
        curves = self._curves
        verdict = f"signal at p = {self.pvalue:.2g}" if self.has_signal else self._no_signal
        sizes = f"{curves.rows} rows, {curves.columns} columns, top={curves.top}, fdr={curves.fdr:g}"
        return f"Forecast({sizes}: {verdict}{copies_in_words(self.copied_rows)})"
