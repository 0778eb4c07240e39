"""Drawing shared by result objects and figures. Importing this module loads matplotlib."""

import io
import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .files import PathLike, write_atomically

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
