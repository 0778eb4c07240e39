"""A small table of results that needs no pandas."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._checks import short
from ._output.files import PathLike, write_csv


def align(rows: Sequence[Sequence[str]], left: int = 0) -> str:
    """Lay cells out in columns, the first `left` of them flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (
        [c.ljust(w) if i < left else c.rjust(w) for i, (c, w) in enumerate(zip(row, widths, strict=True))]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in cells)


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
        from ._optional import require

        return require("pandas", "learn").DataFrame({column: self[column] for column in self.columns})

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
