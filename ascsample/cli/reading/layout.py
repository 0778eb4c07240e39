"""Find the table among a file's rows: past titles and comments, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._core.types import Bools
from . import FileOptions
from .cells import MARK, SAMPLE, TICKS, TRUTH, UNSAVED, Row, extent, filled, is_text, padded, readings
from .grid import Grid, Table

_SUMMARY = re.compile(r"(grand |sub)?((?P<sum>totals?|sum|summe|gesamt)|average|mean)\s*:?", re.IGNORECASE)
_LONG_COUNT = 4  # so many numbers in a record hardly count up by chance
_ROUNDED = 0.01  # how far a total may be from the sum of the rounded values above it


def _first(row: Row) -> str:
    return next(filter(None, row), "")


def _is_words(row: Row) -> bool:
    return all(map(is_text, filter(None, row)))


def _holds_numbers(body: Sequence[Row], place: int) -> bool:
    cells = [row[place] for row in body if place < len(row) and row[place] not in TICKS]
    words = sum(map(is_text, cells))
    return not words or 2 * words < sum(bool(readings(cell)) for cell in cells)


def _heads_numbers(row: Row, body: Sequence[Row]) -> bool:
    names = (place for place, cell in enumerate(row) if is_text(cell) and cell not in TICKS)
    return any(_holds_numbers(body, place) for place in names)


def counts_up(row: Row) -> bool:
    """Whether the cells go as 0, 1, 2, … or as years do, past one name; or past any, if the count is long."""
    numbers = [cell for cell in row if cell and not is_text(cell)]
    cells = numbers if len(numbers) >= _LONG_COUNT else row if row[0].isdecimal() else row[1:]
    is_whole = len(cells) > 1 and all(map(str.isdecimal, cells))
    return is_whole and all(int(b) == int(a) + 1 for a, b in pairwise(cells))


class _Shape:
    """What the rows in the middle of the file, which are surely data, look like."""

    def __init__(self, grid: Grid, has_header: bool = False) -> None:
        self.has_header = has_header
        comments = int(grid.begins_with(MARK).argmin())
        self.rows = rows = grid[comments:].middle
        self.width = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
        self.filled = sorted(map(filled, rows))[len(rows) // 2]
        self.has_labels = 2 * sum(is_text(row[0]) for row in rows) > len(rows)

    def is_prose(self, row: Row) -> bool:
        is_short = len(row) != self.width and (extent(row) < self.width - 1 or row[0].startswith(MARK))
        is_sparse = 2 * filled(row) <= self.filled and not extent(row) == self.width == 2
        return is_text(_first(row)) and (is_short or is_sparse)

    def completed(self, row: Row) -> Row:
        """NumPy writes its header as a comment, and R leaves the column of row names without a name."""
        if row[0] == "#" and len(row) > self.width:
            return row[1:]
        if (
            len(row) == self.width - 1
            and not row[0].startswith(MARK)
            and self.width in map(extent, self.rows)
        ):
            return ["", *row]
        return [row[0].removeprefix("# "), *row[1:]]

    def is_title(self, row: Row, second: Row, *below: Row) -> bool:
        if self.width > _LONG_COUNT and filled(row) == self.width - 1 and not self.completed(row)[0]:
            return False  # it names every column but that of the row names
        is_years = self.width > _LONG_COUNT and filled(row) <= 2 and counts_up(second)
        if is_years or (_is_words(second) and _heads_numbers(second, below)):
            is_lesser = len(row) != self.width or filled(row) < max(filled(second), 2)
            return is_lesser or row[0].startswith(MARK) or self.is_prose(row)
        if row[0].startswith(MARK):
            return second[0].startswith(MARK) or len(self.completed(row)) != self.width
        may_be_record = len(row) == self.width and self.has_labels and self.filled > 2 and not self.has_header
        return self.is_prose(row) and not may_be_record

    def is_expected_header(self, row: Row, hints: Collection[str]) -> bool:
        """Above words, only an expected name tells R's short header, or one with a #, from a title."""
        return filled(row) >= self.width - 1 and any(cell.casefold() in hints for cell in row)

    def is_footnote(self, row: Row) -> bool:
        return self.is_prose(row) and extent(row) < self.width and (filled(row) == 1 or not self.has_labels)


def is_header(row: Row, body: list[Row], hints: Collection[str]) -> bool:
    if _heads_numbers(row, body) or any(cell.casefold() in hints and is_text(cell) for cell in row):
        return True
    if counts_up(row) and not any(map(counts_up, body)):
        numbers = (cell for other in body for cell in other if readings(cell))
        return len(row) > 3 or not row[0] or not all(cell.lstrip("-").isdecimal() for cell in numbers)
    # In a table of nothing but labels, a header is a row whose cells do not come again.
    comes_again = any(cell == other for lower in body for cell, other in zip(row, lower, strict=False))
    return len(row) > 2 and _is_words(row) and not comes_again


def _is_units(row: Row, *body: Row) -> bool:
    has_numbers_below = len(body) > 2 and sum(bool(readings(cell)) for cell in body[0]) > 1
    names_units = _heads_numbers(row, body) or set(row) <= {"", "-"}  # a dash stands for no unit
    return has_numbers_below and names_units and not any(map(readings, row))


def _sums_up(row: Row, records: Grid, is_sum: bool) -> bool:
    """Whether one of the row's cells is the sum, the count or the mean of its column, or a formula."""
    for place, cell in enumerate(row[:SAMPLE]):
        texts = records.texts(place) if readings(cell) else []
        for mark, stated in readings(cell).items():
            values = [found[mark].value for found in map(readings, texts) if mark in found]
            values = values or [TRUTH.get(text.casefold(), text in TICKS) for text in texts]
            for part in filter(None, [values, values[1:]]):  # the first may be a header, such as a year
                results = [np.sum(part), len(part)] if is_sum else [np.mean(part)]
                if np.isclose(stated.value, results, rtol=_ROUNDED, atol=_ROUNDED).any():
                    return True
    return UNSAVED in row


def _ends_in_footer(grid: Grid, shape: _Shape, notes: list[str]) -> bool:
    previous, last = grid[-2:].rows()
    if shape.is_footnote(last):
        return True
    label = _SUMMARY.fullmatch(_first(last))
    if not label or label[0] == _first(previous):
        return False
    place = last.index(label[0])
    records = grid[np.array([not _SUMMARY.fullmatch(cell) for cell in grid.texts(place)])]
    if _holds_numbers(records.middle, place) or _sums_up(last, records, is_sum=bool(label["sum"])):
        return True
    notes.append(f"kept row {grid.lines[-1]}, {label[0]!r}, which sums nothing up; --skip-footer 1 drops it")
    return False


def _skip(grid: Grid, rows: slice | Bools, what: str, flag: str, notes: list[str]) -> Grid:
    skipped = grid[rows]
    for line, row in zip(skipped.lines, skipped.rows(), strict=True):
        notes.append(f"skipped row {line}, {what}: {' '.join(row).strip()[:40]!r}; {flag} overrides that")
    return grid[~np.isin(grid.lines, skipped.lines)]


def _even_rows(grid: Grid, header: Row, shape: _Shape, options: FileOptions, notes: list[str]) -> Grid:
    """Drop comments, and refuse a row whose cells have no certain place."""
    width = len(header) or shape.width
    needed = max(extent(row) for row in [header, *shape.rows] if len(row) <= width)
    misfits = np.asarray(grid.table[needed - 1].is_null()) | ~grid.holds([], start=width)
    if options.comment is None and (is_marked := grid.begins_with(MARK)).any():
        is_comment = is_marked & (misfits | (grid.holds([], start=1) & (width > 1)))
        grid = _skip(grid, is_comment, "a comment", "--comment", notes)
        misfits = misfits[~is_comment]
    if misfit := grid[misfits][:1]:
        count = len(misfit.rows()[0])
        raise ValueError(
            f"row {misfit.lines[0]} has {count} cells where the table has {needed}, so from column "
            f"{min(count, needed) + 1} or earlier its values have no certain place; "
            "see --delimiter, --skip-rows and --comment"
        )
    while width > max(extent(header), 1) and not any(grid.texts(width - 1)):  # as after a final delimiter
        width -= 1
    return grid.columns_between(0, width)


def trimmed(grid: Grid, options: FileOptions) -> Grid:
    """Drop empty rows, the footer that the user has counted, and a margin of empty columns."""
    grid = grid[~grid.holds([])]
    if options.skip_footer:
        grid = grid[: -options.skip_footer]
    if not grid:
        raise ValueError("the file is empty, or has no row that is not skipped")
    # The last row alone nearly always settles it, and spares reading a whole column.
    while not any(grid[-1:].texts(0)) and not any(grid.texts(0)):
        grid = grid.columns_between(1, grid.width)
    return grid


def without_margins(table: Table, options: FileOptions, hints: Collection[str], notes: list[str]) -> Table:
    """Drop the titles above the table, and the footnotes and totals below it."""
    grid = table.grid
    shape = _Shape(grid, has_header=options.header == "yes")
    while options.skip_rows is None and len(grid) > 1 and shape.is_title(*grid.head):
        if options.header == "yes" and shape.is_expected_header(grid.head[0], hints):
            break
        grid = _skip(grid, slice(1), "above the table", "--skip-rows", notes)
    while options.skip_footer is None and len(grid) > 2 and _ends_in_footer(grid, shape, notes):
        grid = _skip(grid, slice(-1, None), "below the table", "--skip-footer", notes)
    return replace(table, grid=grid)


def _has_header(
    grid: Grid, first: Row, options: FileOptions, hints: Collection[str], notes: list[str]
) -> bool:
    if options.header != "auto":
        return options.header == "yes"
    if not is_header(first, grid.head[1:], hints):
        notes.append("found no header, so the columns are x0, x1, …; --header yes takes the first row as one")
        return False
    if not any(map(is_text, first)):
        notes.append(f"took row {grid.lines[0]} as the header, though it holds numbers; see --header")
    return True


def with_header(table: Table, options: FileOptions, hints: Collection[str], notes: list[str]) -> Table:
    """Part the header from the rows of data. Of a table that will be turned, it is the first row anyway."""
    grid = table.grid
    shape = _Shape(grid)
    written, *below = grid.head
    header = shape.completed(written)
    if table.described and not options.transpose:
        notes.append(
            f"skipped {len(table.described)} rows that describe the columns; --transpose can use them"
        )
    if not options.transpose and not _has_header(grid, header, options, hints, notes):
        return replace(table, grid=_even_rows(grid, [], shape, options, notes))
    grid = grid[1:]
    # Between spaces, a title may pass for the header, and the header for its units.
    may_have_units = options.skip_rows is None and grid.delimiter != " " and bool(below)
    may_have_classes = options.transpose and any(is_text(cell) for row in below[:1] for cell in row)
    if may_have_units and not may_have_classes and _is_units(*below):
        grid = _skip(grid, slice(1), "words under the header", "--skip-rows", notes)
    holds_values = options.transpose and not any(map(is_text, written[1:]))
    if not holds_values:
        grid = _skip(grid, grid.holds(written), "a repeat of the header", "--header", notes)
    grid = _even_rows(grid, header, shape, options, notes)
    if not grid and not holds_values:
        raise ValueError("the file has a header but no rows")
    return replace(table, header=padded(header, grid.width), grid=grid)
