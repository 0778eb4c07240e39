"""What the steps of reading hand on: a grid of cells, and with what is known of it, a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.types import Bools, Ints
from .cells import SAMPLE, Row, padded

MAX_CELLS = 5 * 10**7
INDEX = "an index; --keep uses it"
UNASSIGNED = "a count of the reads that belong to no gene"
_WIDE = 1000  # from so many columns on, fewer rows tell enough, and save most of the time


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"the table has about {count} cells, and the limit is {MAX_CELLS:.0e}; npy has none")


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _row(cells: tuple[object, ...]) -> Row:
    """Nulls at its end make a row short. Other nulls are gaps."""
    length = len(cells)
    while length and cells[length - 1] is None:
        length -= 1
    return list(map(_text, cells[:length]))


def _end_to_end(table: Any) -> Any:
    return pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])


def _may_have_marks(cells: Any) -> bool:
    """A look at the bytes spares a table of counts the look at each cell."""
    content = bytes(cells.buffers()[2] or b"")
    return b"." in content or b"," in content or not content.isascii()


@dataclass(frozen=True)
class Grid:
    """A file's cells. Arrow holds them, and only those that need a closer look become Python strings."""

    table: Any  # with null past the end of a short row
    lines: Ints  # each row's number in the file
    delimiter: str = ""
    line_word: ClassVar[str] = "row"
    order: ClassVar[Literal["C", "F"]] = "F"  # in which a block has its cells

    @classmethod
    def of(cls, columns: Iterable[Any], delimiter: str = "") -> "Grid":
        table = pa.table({str(place): cells for place, cells in enumerate(columns)})
        return cls(table, np.arange(len(table)) + 1, delimiter)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Grid":
        if not isinstance(rows, slice):
            places = np.arange(len(self))[rows]
            if not np.all(np.diff(places) == 1):
                return replace(self, table=self.table.take(places), lines=self.lines[places])
            rows = slice(places[0], places[-1] + 1) if places.size else slice(0)  # a run needs no copy
        lines = self.lines[rows]
        return self if len(lines) == len(self) else replace(self, table=self.table[rows], lines=lines)

    @property
    def width(self) -> int:
        return int(self.table.num_columns)

    def columns_between(self, start: int, stop: int) -> "Grid":
        return replace(self, table=self.table.select(range(start, stop)))

    def column(self, place: int) -> Any:
        return self.table[place].combine_chunks()

    def block(self, start: int, stop: int) -> Any:
        """Return the cells of some columns as one array."""
        return _end_to_end(self.table.select(range(start, stop)))

    def texts(self, place: int) -> list[str]:
        if (cells := self.column(place)).type == "string":
            return list(map(str.strip, np.asarray(cells.fill_null(""))))
        return list(map(_text, cells.to_pylist()))

    def rows(self) -> list[Row]:
        rows = zip(*self.table.to_pydict().values(), strict=True) if len(self) else ()
        return list(map(_row, rows))

    def last_row(self) -> Row:
        return self[-1:].rows()[0]

    @cached_property
    def head(self) -> list[Row]:
        return self[: SAMPLE if self.width < _WIDE else SAMPLE // 5].rows()

    @cached_property
    def middle(self) -> list[Row]:
        return self[len(self) // 2 :].head

    def begins_with(self, start: str) -> Bools:
        return np.asarray(pc.starts_with(pc.utf8_ltrim_whitespace(self.table[0]), start).fill_null(False))

    def holds(self, cells: Row, start: int = 0) -> Bools:
        """Say which rows hold these cells and nothing else, from the column `start` on."""
        matches = np.ones(len(self), bool)
        for place, cell in zip(range(start, self.width), chain(cells, repeat("")), strict=False):
            if not matches.any():
                break
            left = self.table[place].filter(matches).fill_null("")
            matches[matches] = pc.equal(pc.utf8_trim_whitespace(left), cell)
        return matches

    def punctuated(self, most: int | None = None) -> set[str]:
        """Return the texts that have more than letters and digits, among about the first `most` cells."""
        table = self.table
        if most:
            table = table.select(range(min(table.num_columns, most)))[: 2 + most // table.num_columns]
        chunks = [chunk for column in table.columns if column.type == "string" for chunk in column.chunks]
        cells = pa.chunked_array(list(filter(_may_have_marks, chunks)), "string")
        return set(map(_text, cells.filter(pc.invert(pc.ascii_is_alnum(cells))).unique().to_pylist()))

    def turned(self, top: Sequence[Row], places: list[int]) -> "TurnedGrid":
        """Put rows on top, and make rows of the columns at `places`. A row has no type, so all is text."""
        added = Grid.of(zip(*(padded(row, self.width) for row in top), strict=True)).table
        table = self.table.rename_columns(added.column_names).cast(added.schema)
        return TurnedGrid(
            pa.concat_tables([added, table]).select(places), np.array(places) + 1, self.delimiter
        )


class TurnedGrid(Grid):
    """The cells of a file whose columns are the rows here. Moving them would take as long as reading them.

    It serves a `Sheet`, and so does not offer `rows`.
    """

    line_word = "column"
    order = "C"

    def __getitem__(self, rows: slice | Bools | Ints) -> Grid:
        places = np.arange(len(self))[rows].tolist()
        return replace(self, table=self.table.select(places), lines=self.lines[rows])

    @property
    def width(self) -> int:
        return len(self.table)

    def last_row(self) -> Row:
        """Return only its start, where a file has the rows that describe its columns."""
        return list(map(_text, self.table[-1][:SAMPLE].to_pylist()))

    @cached_property
    def _joined(self) -> Any:
        return self.block(0, self.width)

    def column(self, place: int) -> Any:
        """Mostly only the first few are asked for singly. Past those, it pays to join all cells once."""
        if place < SAMPLE:
            return self.block(place, place + 1)
        return self._joined.take(place + self.width * np.arange(len(self)))

    def block(self, start: int, stop: int) -> Any:
        return _end_to_end(self.table[start:stop])


@dataclass(frozen=True, kw_only=True)
class Table:
    grid: Grid
    header: Row = field(default_factory=list)  # empty if the columns have no names
    described: Sequence[Row] = ()  # rows that describe the columns, and so stand outside the grid
    aside: Mapping[str, str] = field(default_factory=dict)  # the columns that are no features, and why
    categories: Sequence[str] = ()  # the columns that the file declares as such
    is_typed: bool = False  # the format keeps names and types, so the header need not be sought
    has_row_names: bool = False  # the first column was the file's header
