"""Frozen result objects, a table of results that needs no pandas, and how their numbers are spelled."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import FrozenInstanceError, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .checks import short
from .extras import explain_missing_extra
from .files import PathLike, write_csv
from .stored import stored
from .types import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ERROR_DIGITS = 3
_PLAIN_DIGITS = 6  # of a number that has no standard error
_MOST_DIGITS = 10
# The column of each one's standard error, unless that is its name with "_stderr".
_ERROR_COLUMNS = {"value": "stderr", "capacity": "stderr", "fit": "stderr", "true_capacity": "true_stderr"}
_MOST_COLUMN_PLACES = 6


def align(rows: Sequence[Sequence[str]], left: int = 0) -> str:
    """Lay cells out in columns, the first `left` of them flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        [c.ljust(w) if i < left else c.rjust(w) for i, (c, w) in enumerate(zip(row, widths, strict=True))]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in cells)


@stored
@dataclass(frozen=True, repr=False)
class Table:
    """Rows of results. `table["name"]` is a column as an array; iterating gives a dict for each row."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.columns:
            raise KeyError(f"no column {column!r}; the columns are {', '.join(self.columns)}")
        values = [row[self.columns.index(column)] for row in self.rows]
        # Whole numbers beyond 64 bits, such as d = 1e50, become floats so that NumPy can work on them.
        return np.array(values, float if any(isinstance(v, int) and v >= 2**63 for v in values) else None)

    def to_csv(self, path: PathLike) -> None:
        """Write the table atomically, with every digit."""
        write_csv(path, self.columns, self.rows)

    def to_pandas(self) -> Any:
        """Return the table as a pandas DataFrame."""
        with explain_missing_extra():
            import pandas as pd

        return pd.DataFrame({column: self[column] for column in self.columns})

    def _shown(self) -> list[list[str]]:
        """Spell the rows, or of a long table the first and the last."""
        gap = ("…",) * len(self.columns)
        rows = self.rows if len(self) <= 60 else (*self.rows[:25], gap, *self.rows[-25:])
        return [[short(cell) if isinstance(cell, int | float) else str(cell) for cell in row] for row in rows]

    def __repr__(self) -> str:
        return align([self.columns, *self._shown()])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row(cells, "td") for cells in self._shown())
        # The classes keep a notebook from reading text between dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{row(self.columns, 'th')}</thead><tbody>{body}</tbody></table>"
        )


def table_of(**columns: NDArray[Any]) -> Table:
    return Table(tuple(columns), tuple(zip(*(column.tolist() for column in columns.values()), strict=True)))


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _rounded(row: dict[str, Any], column: str) -> Any:
    cell = row[column]
    if not isinstance(cell, float):
        return cell
    if column.endswith("stderr"):
        return significant(cell, _ERROR_DIGITS)
    error = row.get(f"{column}_stderr", row.get(_ERROR_COLUMNS.get(column, "")))
    if error is None:
        return significant(cell, _MOST_DIGITS if column == "ceiling" else _PLAIN_DIGITS)
    if 0 < error < math.inf:
        cell = round(cell, _ERROR_DIGITS - 1 - math.floor(math.log10(significant(error, _ERROR_DIGITS))))
    return significant(cell, _MOST_DIGITS) + 0.0  # the sum has no negative zero


def meaningful(table: Table) -> Table:
    """Keep three digits of each standard error, and its value to the same place.

    The further digits differ from one processor to another.
    """
    return Table(table.columns, tuple(tuple(_rounded(row, column) for column in row) for row in table))


def with_error(value: float, stderr: float) -> str:
    """Spell value ± stderr, with the error to two digits and the value to the same place.

    An error of NaN is not known, and is left out.
    """
    if math.isnan(stderr):
        return f"{value:.6g}"
    if not 0 < stderr < math.inf:
        return f"{value:.6g} ± {stderr:g}"
    places = min(max(1 - math.floor(math.log10(stderr)), 0), 9)
    error = f"{stderr:.{places}f}" if stderr >= 1e-6 else f"{stderr:.0e}"
    return f"{value:.{places}f} ± {error}"


def with_errors(values: Floats, stderr: Floats) -> list[str]:
    """Spell a column to one number of places: those of its largest error. Errors are rounded up."""
    places = min(max(1 - math.floor(math.log10(max(stderr.max(), 1e-9))), 0), _MOST_COLUMN_PLACES)
    shown = np.ceil(stderr * 10**places * (1 - 1e-12)) / 10**places
    return [f"{value:.{places}f} ± {error:.{places}f}" for value, error in zip(values, shown, strict=True)]


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray | float):
        return np.array_equal(first, second, equal_nan=True)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, Table) and isinstance(second, Table):
        return first.columns == second.columns and _same(first.rows, second.rows)
    return bool(first == second)


def same_attributes(first: object, second: object) -> bool:
    """Compare two objects of one class by their attributes, arrays included."""
    return all(_same(value, getattr(second, name)) for name, value in vars(first).items())


class Frozen:
    """What all results share: no attribute or array can be changed, and `==` compares the values."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                frozen = value.copy()  # the caller's array stays writable
                frozen.flags.writeable = False
                vars(self)[name] = frozen

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take attributes, as unpickling and copying do."""
        vars(self).update(state)
        self.__post_init__()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        return same_attributes(self, other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        plain = (value for value in vars(self).values() if isinstance(value, int | str))
        return hash(frozenset(plain))


class Figures(Frozen):
    """A few named numbers that were computed without sampling."""

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.6g}" for name, value in vars(self).items())
        return f"{type(self).__name__}({shown})"


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Frozen):
    """A Monte Carlo estimate: `value`, its `stderr`, the `method` and the number of `draws`.

    `value` and `stderr` are floats, or arrays where an array of β was asked for.
    """

    value: Any
    stderr: Any
    method: str
    draws: int

    def __repr__(self) -> str:
        shown = (
            f"{self.value} ± {self.stderr}" if np.ndim(self.value) else with_error(self.value, self.stderr)
        )
        return f"Estimate({shown}, method={self.method!r}, draws={self.draws})"


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Capacity(Frozen):
    """A capacity: `value` and `stderr` in nats, the best `beta`, the `method` and the number of `draws`."""

    value: float
    stderr: float
    beta: float
    method: str
    draws: int

    @property
    def bits(self) -> float:
        """The capacity in bits."""
        return self.value / math.log(2)

    def __repr__(self) -> str:
        return (
            f"Capacity({with_error(self.value, self.stderr)} nats, beta={self.beta:.6g}, "
            f"method={self.method!r}, draws={self.draws})"
        )


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Ascent(Capacity):
    """A Capacity found by climbing. `path` has a row for each step: beta, gradient (df/dβ) and its stderr."""

    path: Table


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Curve(Frozen):
    """Information in nats along a grid: the arrays `beta`, `value` and `stderr`.

    `capacity` is the optimum, where the function that made the curve searches for one, else None.
    `parameter` says what `beta` holds: the inverse temperature "beta", or the width "gamma" of hard
    approximation sets.
    """

    beta: Floats
    value: Floats
    stderr: Floats
    method: str
    draws: int
    capacity: Capacity | None = field(default=None, kw_only=True)
    parameter: str = field(default="beta", kw_only=True)

    @property
    def gamma(self) -> Floats:
        """The widths of a curve over hard sets; the same array as `beta`."""
        if self.parameter != "gamma":
            raise AttributeError('only a curve over hard sets, made with weights="hard", has gamma')
        return self.beta

    def to_pandas(self) -> Any:
        """Return a DataFrame with the columns beta (or gamma), value and stderr."""
        return table_of(**{self.parameter: self.beta}, value=self.value, stderr=self.stderr).to_pandas()

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the curve with a band of two standard errors, and return the axes.

        `style` holds properties of the line, such as `label` and `color`.
        """
        from .plotting import axes_or_new, styled

        ax = axes_or_new(ax)
        order = np.argsort(self.beta)
        x, y = self.beta[order], self.value[order]
        error = 2 * self.stderr[order]
        (line,) = ax.plot(x, y, **styled(style, marker="o" if x.size < 2 else None))
        ax.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.2, linewidth=0)
        if self.capacity is not None and np.isfinite(self.capacity.beta):
            ax.plot(self.capacity.beta, self.capacity.value, "o", color=line.get_color())
        ax.set_xlabel("inverse temperature β" if self.parameter == "beta" else "approximation width γ")
        ax.set_ylabel("information (nats)")
        return ax

    def __repr__(self) -> str:
        peak = int(np.argmax(self.value))
        return (
            f"{type(self).__name__}({self.beta.size} points, highest "
            f"{with_error(self.value[peak], self.stderr[peak])} nats at "
            f"{self.parameter}={self.beta[peak]:.6g}, method={self.method!r})"
        )


@stored
@dataclass(frozen=True, repr=False, eq=False)
class Selection(Frozen):
    """A choice of model size: the `best` of the `candidates`, each with its `capacity` and `stderr`.

    Capacities are in nats a row. `parameter` names what was chosen, and `reason` says why.
    """

    best: int
    candidates: Ints
    capacity: Floats
    stderr: Floats
    parameter: str
    reason: str

    def to_pandas(self) -> Any:
        """Return a DataFrame with the columns candidate, capacity and stderr."""
        return table_of(candidate=self.candidates, capacity=self.capacity, stderr=self.stderr).to_pandas()

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw capacity against the candidates, with two standard errors, and return the axes.

        `style` holds properties of the line, such as `label` and `color`.
        """
        from matplotlib.ticker import MaxNLocator

        from .plotting import BLUE, GREEN, axes_or_new, styled

        ax = axes_or_new(ax)
        style = styled(style, marker="o", color=BLUE, capsize=3, label="capacity ± 2 standard errors")
        ax.errorbar(self.candidates, self.capacity, 2 * self.stderr, **style)
        ax.axvline(self.best, color=GREEN, label=f"chosen: {self.best}")
        ax.set(xlabel=self.parameter, ylabel="capacity (nats a row)")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend()
        return ax

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.parameter}={self.best}: {self.reason})"
