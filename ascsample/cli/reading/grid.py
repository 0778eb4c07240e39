"""A file's cells. Arrow holds them, and only those that need a closer look become Python strings."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from ..._optional import require
from ..._types import Bools, Ints

Row = list[str]
SAMPLE = 30  # rows that a guess looks at


@dataclass(frozen=True)
class Grid:
    columns: list[Any]  # Arrow arrays, with null past the end of a short row
    entries: Ints  # where each row is in those arrays
    lines: Ints  # each row's number in the file
    delimiter: str = ""

    @classmethod
    def of(cls, columns: Iterable[Any], delimiter: str = "") -> "Grid":
        table = require("pyarrow", "learn").table({str(place): cells for place, cells in enumerate(columns)})
        return cls(table.columns, np.arange(len(table)), np.arange(len(table)) + 1, delimiter)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Bools) -> "Grid":
        return replace(self, entries=self.entries[rows], lines=self.lines[rows])

    def column(self, place: int) -> Any:
        return self.columns[place].take(self.entries).combine_chunks()

    def texts(self, place: int) -> list[str]:
        cells = self.column(place).to_pylist()
        return [
            f"{cell:.15g}" if isinstance(cell, float) else "" if cell is None else str(cell).strip()
            for cell in cells
        ]

    def rows(self) -> list[Row]:
        columns = (column.take(self.entries).cast("string").to_pylist() for column in self.columns if self)
        return [[cell.strip() for cell in row if cell is not None] for row in zip(*columns, strict=True)]

    def middle(self) -> list[Row]:
        return self[len(self) // 2 :][:SAMPLE].rows()

    def holds(self, cells: Row, start: int = 0) -> Bools:
        """Say which rows hold these cells and nothing else, from the column `start` on."""
        matches = np.ones(len(self), bool)
        for place, cell in zip(range(start, len(self.columns)), chain(cells, repeat("")), strict=False):
            if matches.any():
                matches[matches] = [text == cell for text in self[matches].texts(place)]
        return matches
