"""Drawing shared by result objects and figures. Importing this module loads matplotlib."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._files import PathLike, write_atomically

if TYPE_CHECKING:
    from ._results import Curve, Selection
    from ._table import Table

BLUE, RED, GREEN, ORANGE, GREY = "#1f5fbf", "#d62728", "#11805a", "#e08a00", "#666666"

# No dates, so that drawing the same figure again gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def new_figure(width: float, height: float) -> Figure:
    """Return a figure that needs no display and leaves pyplot's state alone."""
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a PNG, PDF or SVG file, as the suffix says."""
    kind = Path(path).suffix.lower().lstrip(".")
    content = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(content, format=kind, dpi=130, metadata=_METADATA[kind])
    if caught:  # one line, where matplotlib would give one for each character that its font lacks
        warnings.warn(f"in drawing {path}: {caught[0].message}", stacklevel=2)
    write_atomically(path, content.getvalue())


def save_figure_and_table(figure: Figure, table: Table, folder: Path, name: str) -> list[Path]:
    """Write PNG, PDF and CSV; the numbers first, so that they outlive any trouble in drawing."""
    png, pdf, csv = (folder / f"{name}.{kind}" for kind in ("png", "pdf", "csv"))
    table.to_csv(csv)
    for path in (png, pdf):
        save_figure(figure, path)
    return [png, pdf, csv]


def draw_curve(curve: Curve, ax: Axes | None, label: str | None = None) -> Axes:
    ax = axes_or_new(ax)
    order = np.argsort(curve.beta)
    x, y, error = curve.beta[order], curve.value[order], 2 * curve.stderr[order]
    (line,) = ax.plot(x, y, marker="o" if x.size < 2 else None, label=label)
    ax.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.2, linewidth=0)
    if curve.capacity is not None and np.isfinite(curve.capacity.beta):
        ax.plot(curve.capacity.beta, curve.capacity.value, "o", color=line.get_color())
    ax.set_xlabel("inverse temperature β" if curve.parameter == "beta" else "approximation width γ")
    ax.set_ylabel("information (nats)")
    return ax


def draw_selection(selection: Selection, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    error, label = 2 * selection.stderr, "capacity ± 2 standard errors"
    ax.errorbar(selection.candidates, selection.capacity, error, fmt="o-", color=BLUE, capsize=3, label=label)
    ax.axvline(selection.best, color=GREEN, label=f"chosen: {selection.best}")
    ax.set(xlabel=selection.parameter, ylabel="capacity (nats a row)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
