"""Find the table among a file's rows: past titles and comments, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from ..._types import Bools
from .cells import is_text, readings
from .grid import SAMPLE, Grid, Row
from .options import Options

_SUMMARY = re.compile(r"(grand |sub)?((?P<sum>totals?|sum|summe|gesamt)|average|mean)\s*:?", re.IGNORECASE)
_ROUNDED = 0.01  # how far a total may be from the sum of the rounded values above it


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    return next((i + 1 for i in range(len(row) - 1, -1, -1) if row[i]), 0)


def _first(row: Row) -> str:
    return next(filter(None, row), "")


def _is_words(row: Row) -> bool:
    return all(map(is_text, filter(None, row)))


def _holds_numbers(body: list[Row], place: int) -> bool:
    cells = [row[place] for row in body if place < len(row)]
    words = sum(map(is_text, cells))
    return not words or 2 * words < sum(bool(readings(cell)) for cell in cells)


def _heads_numbers(row: Row, body: list[Row]) -> bool:
    return any(is_text(cell) and _holds_numbers(body, place) for place, cell in enumerate(row))


class _Shape:
    """What the rows in the middle of the file, which are surely data, look like."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
        self.filled = sorted(map(filled, rows))[len(rows) // 2]
        self.has_labels = 2 * sum(is_text(row[0]) for row in rows) > len(rows)

    def is_prose(self, row: Row) -> bool:
        is_short = len(row) != self.width and (extent(row) < self.width - 1 or row[0].startswith("#"))
        is_sparse = 2 * filled(row) <= self.filled and not extent(row) == self.width == 2
        return is_text(_first(row)) and (is_short or is_sparse)

    def completed(self, row: Row) -> Row:
        """NumPy writes its header as a comment, and R leaves the column of row names without a name."""
        if row[0].startswith("#"):
            return (
                row[1:] if row[0] == "#" and len(row) > self.width else [row[0].removeprefix("# "), *row[1:]]
            )
        is_one_short = len(row) == self.width - 1 and self.width in map(extent, self.rows)
        return ["", *row] if is_one_short else row

    def is_title(self, row: Row, second: Row, *below: Row) -> bool:
        is_comment = row[0].startswith("#")
        if _is_words(second) and _heads_numbers(second, list(below)):
            return (
                is_comment
                or self.is_prose(row)
                or len(row) != self.width
                or filled(row) < max(filled(second), 2)
            )
        if is_comment:
            return second[0].startswith("#") or len(self.completed(row)) != self.width
        may_be_record = len(row) == self.width and self.has_labels and self.filled > 2
        return self.is_prose(row) and not may_be_record

    def is_footnote(self, row: Row) -> bool:
        return self.is_prose(row) and extent(row) < self.width and (filled(row) == 1 or not self.has_labels)


def _counts_up(row: Row) -> bool:
    cells = row if row[0].isdecimal() else row[1:]
    is_whole = len(cells) > 1 and all(map(str.isdecimal, cells))
    return is_whole and all(int(b) == int(a) + 1 for a, b in pairwise(cells))


def _is_header(row: Row, body: list[Row], hints: Collection[str]) -> bool:
    if _heads_numbers(row, body) or any(cell.casefold() in hints and is_text(cell) for cell in row):
        return True
    if _counts_up(row) and not any(map(_counts_up, body)):  # as 0, 1, 2, … or as years do
        numbers = (cell for other in body for cell in other if readings(cell))
        return len(row) > 3 or not row[0] or not all(cell.lstrip("-").isdecimal() for cell in numbers)
    # In a table of nothing but labels, a header is a row whose cells do not come again.
    comes_again = any(cell == other for lower in body for cell, other in zip(row, lower, strict=False))
    return len(row) > 2 and _is_words(row) and not comes_again


def _is_units(row: Row, *body: Row) -> bool:
    has_numbers_below = len(body) > 2 and sum(bool(readings(cell)) for cell in body[0]) > 1
    return has_numbers_below and not any(map(readings, row)) and _heads_numbers(row, list(body))


def _sums_up(row: Row, grid: Grid, shape: _Shape) -> bool:
    """Whether a row that calls itself a total or a mean is one. In a column of numbers, that settles it."""
    label = _SUMMARY.fullmatch(_first(row))
    if not label or _holds_numbers(shape.rows[:-1], row.index(label[0])):
        return bool(label)
    records = grid[np.array([not _SUMMARY.fullmatch(cell) for cell in grid.texts(row.index(label[0]))])]
    for place, cell in enumerate(row[:SAMPLE]):
        for mark, stated in readings(cell).items():
            values = [found[mark].value for found in map(readings, records.texts(place)) if mark in found]
            for part in filter(None, [values, values[1:]]):  # the first may be a header, such as a year
                results = [np.sum(part), len(part)] if label["sum"] else np.mean(part)
                if np.isclose(stated.value, results, rtol=_ROUNDED, atol=_ROUNDED).any():
                    return True
    return False


def _skip(grid: Grid, rows: slice | Bools, what: str, flag: str, notes: list[str]) -> Grid:
    for line, row in zip(grid[rows].lines, grid[rows].rows(), strict=True):
        notes.append(f"skipped row {line}, {what}: {' '.join(row).strip()[:40]!r}; {flag} overrides that")
    return grid[~np.isin(grid.lines, grid[rows].lines)]


def _even_rows(grid: Grid, header: Row, shape: _Shape, options: Options, notes: list[str]) -> Grid:
    """Drop comments and repeats of the header, and refuse a row whose cells have no certain place."""
    width = len(header) or shape.width
    needed = max(extent(row) for row in [header, *shape.rows] if len(row) <= width)
    misfits = np.asarray(grid.table[needed - 1].is_null()) | ~grid.holds([], start=width)
    if options.comment is None:
        is_marked = np.array([cell.startswith("#") for cell in grid.texts(0)], bool)
        is_comment = is_marked & (misfits | (grid.holds([], start=1) & (width > 1)))
        grid, misfits = _skip(grid, is_comment, "a comment", "--comment", notes), misfits[~is_comment]
    for row in grid[misfits][:1].rows():
        raise ValueError(
            f"row {grid[misfits].lines[0]} has {len(row)} cells where the table has {needed}, so from column "
            f"{min(len(row), needed) + 1} or earlier its values have no certain place; "
            "see --delimiter, --skip-rows and --comment"
        )
    while width > max(extent(header), 1) and not any(grid.texts(width - 1)):  # as after a final delimiter
        width -= 1
    return grid.between(0, width)


def trimmed(grid: Grid, options: Options) -> Grid:
    """Drop empty rows, the footer that the user has counted, and a margin of empty columns."""
    grid = grid[~grid.holds([])][: -(options.skip_footer or 0) or None]
    if not grid:
        raise ValueError("no row is left after --skip-rows" if options.skip_rows else "the file is empty")
    while not any(grid.texts(0)):
        grid = grid.between(1, grid.table.num_columns)
    return grid


def _ends_in_footer(grid: Grid, shape: _Shape) -> bool:
    previous, last = grid[-2:].rows()
    return shape.is_footnote(last) or (_first(last) != _first(previous) and _sums_up(last, grid, shape))


def _transposed(grid: Grid, shape: _Shape, options: Options, notes: list[str]) -> Grid:
    first = shape.completed(grid[:1].rows()[0])
    body = _even_rows(grid[1:], first, shape, options, notes)
    notes.append("transposed the table, so the rows that messages name are the file's columns")
    width = body.table.num_columns
    return Grid.of(((row + [""] * width)[:width] for row in [first, *body.rows()]), grid.delimiter)


def _header(first: Row, below: list[Row], choice: str, hints: Collection[str], notes: list[str]) -> Row:
    if choice != "auto":
        return first if choice == "yes" else []
    if not _is_header(first, below, hints):
        notes.append("found no header, so the columns are x0, x1, …; --header yes takes the first row as one")
        return []
    if not any(map(is_text, first)):
        notes.append("took the first row as the header, though it holds numbers; see --header")
    return first


def find_table(grid: Grid, options: Options, hints: Collection[str], notes: list[str]) -> tuple[Row, Grid]:
    """Return the names of the columns, if they have any, and the rows of data. `hints` mark a header."""
    shape = _Shape(grid.middle())
    while options.skip_rows is None and len(grid) > 1 and shape.is_title(*grid[:SAMPLE].rows()):
        grid = _skip(grid, slice(1), "above the table", "--skip-rows", notes)
    while options.skip_footer is None and len(grid) > 2 and _ends_in_footer(grid, shape):
        grid = _skip(grid, slice(-1, None), "below the table", "--skip-footer", notes)
    if options.transpose:
        grid = _transposed(grid, shape, options, notes)
        shape = _Shape(grid.middle())
    first, *below = grid[:SAMPLE].rows()
    header = _header(shape.completed(first), below, options.header, hints, notes)
    if header:
        grid = _skip(grid[1:], grid[1:].holds(first), "a repeat of the header", "--header", notes)
    # Between spaces, a title may pass for the header, and the header for its units.
    if header and below and options.skip_rows is None and grid.delimiter != " " and _is_units(*below):
        grid = _skip(grid, slice(1), "words under the header", "--skip-rows", notes)
    if not (grid := _even_rows(grid, header, shape, options, notes)):
        raise ValueError("the file has a header but no rows")
    return header, grid
