"""Find the table among a file's rows: past titles and comments, with or without a header."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

from .cells import is_text, readings
from .options import Options
from .rows import Record, Rows, rows_of_cells

Cells = list[str]

_SUMMARY = re.compile(r"(grand |sub)?((?P<sum>totals?|sum|summe|gesamt)|average|mean)\s*:?", re.IGNORECASE)
_SUMS_TRIED = 20  # columns
_ROUNDED = 0.01  # how far a total may be from the sum of the rounded values above it


def filled(row: Cells) -> int:
    return len(row) - row.count("")


def extent(row: Cells) -> int:
    return next((i + 1 for i in range(len(row) - 1, -1, -1) if row[i]), 0)


def _first(row: Cells) -> str:
    return next(filter(None, row), "")


def _skipping(record: Record, row: Cells, what: str, flag: str) -> str:
    text = " ".join(filter(None, row))
    shown = text if len(text) <= 40 else f"{text[:39]}…"
    return f"skipped row {record.line}, {what}: {shown!r}; {flag} overrides that"


class _Shape(NamedTuple):
    """How many cells a row in the middle of the file has, and how many of them are filled."""

    width: int
    filled: int

    def is_prose(self, row: Cells) -> bool:
        if _first(row).startswith("#") and len(row) != self.width:
            return True
        is_short = extent(row) < self.width - 1 and len(row) != self.width
        is_sparse = 2 * filled(row) <= self.filled and not (row[0] == "" and extent(row) == self.width == 2)
        return is_text(_first(row)) and (is_short or is_sparse)

    def uncommented(self, row: Cells) -> Cells:
        """NumPy's savetxt writes its header as a comment."""
        return (
            row[1:] if row[0] == "#" and len(row) == self.width + 1 else [row[0].removeprefix("# "), *row[1:]]
        )

    def is_title(self, row: Cells, below: list[Cells]) -> bool:
        next_is_header = any(_heads_numbers(below[0], below[1:])) and all(
            map(is_text, filter(None, below[0]))
        )
        if row[0].startswith("#") and (next_is_header or below[0][0].startswith("#")):
            return True
        if row[0].startswith("#") and len(self.uncommented(row)) == self.width:
            return False
        if self.is_prose(row):
            # Unless it is the first record of a table without a header, with most of its values missing.
            has_labels = any(is_text(other[0]) for other in below[1:])
            return len(row) != self.width or next_is_header or not has_labels or self.filled <= 2
        return (
            is_text(_first(row))
            and next_is_header
            and (len(row) != self.width or filled(row) < filled(below[0]))
        )


def _shape(rows: Rows) -> _Shape:
    middle = rows.middle()
    width = max(Counter(map(len, middle)).items(), key=lambda item: item[::-1])[0]
    return _Shape(width, sorted(map(filled, middle))[len(middle) // 2])


def _holds_numbers(body: list[Cells], column: int) -> bool:
    below = [row[column] for row in body if column < len(row)]
    words = sum(map(is_text, below))
    return not words or 2 * words < sum(bool(readings(cell)) for cell in below)


def _heads_numbers(row: Cells, body: list[Cells]) -> Iterator[bool]:
    """Say for each column whether it has text in this row, and numbers below."""
    return (is_text(cell) and _holds_numbers(body, column) for column, cell in enumerate(row))


def _counts_up(row: Cells) -> bool:
    cells = row if row[0].isdecimal() else row[1:]
    return (
        len(cells) > 1
        and all(map(str.isdecimal, cells))
        and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
    )


def _is_header(row: Cells, body: list[Cells], hints: Collection[str]) -> bool:
    if any(_heads_numbers(row, body)) or any(cell.casefold() in hints and is_text(cell) for cell in row):
        return True
    if _counts_up(row) and not any(map(_counts_up, body)):  # as 0, 1, 2, … or as years do
        has_fractions = any(
            not cell.lstrip("-").isdecimal() for other in body for cell in other if readings(cell)
        )
        return len(row) > 3 or not row[0] or has_fractions
    # In a table of nothing but labels, a header is a row whose cells do not come again.
    comes_again = any(cell == other for lower in body for cell, other in zip(row, lower, strict=False))
    return len(row) > 2 and all(map(is_text, filter(None, row))) and not comes_again


def _is_units(row: Cells, body: list[Cells]) -> bool:
    if len(body) < 3 or any(map(readings, row)) or not any(_heads_numbers(row, body)):
        return False
    return sum(bool(readings(cell)) for cell in body[0]) > 1


def _is_result_of(total: str, column: Cells, is_sum: bool) -> bool:
    for mark, stated in readings(total).items():
        values = [readings(cell)[mark].value for cell in column if mark in readings(cell)]
        results = (
            [math.fsum(values), len(column) - 1] if is_sum else [math.fsum(values) / max(len(values), 1)]
        )
        if any(math.isclose(stated.value, result, rel_tol=_ROUNDED, abs_tol=_ROUNDED) for result in results):
            return True
    return False


def _sums_up(row: Cells, above: Rows) -> bool:
    """Whether a row that calls itself a total or a mean is one. In a column of numbers, that settles it."""
    label = _SUMMARY.fullmatch(_first(row))
    if not label or _holds_numbers(above.middle(), row.index(label[0])):
        return bool(label)
    columns = zip_longest(*(above.cells(record)[:_SUMS_TRIED] for record in above.records), fillvalue="")
    return any(
        _is_result_of(total, list(column), bool(label["sum"]))
        for total, column in zip(row, columns, strict=False)
    )


def _without_margin(rows: Rows) -> Rows:
    if any(row[0] for row in rows.middle()):
        return rows
    return replace(rows, margin=min(row.index(_first(row)) for row in map(rows.cells, rows.records)))


def _without_titles(rows: Rows, shape: _Shape, notes: list[str]) -> Rows:
    while len(top := rows.head()) > 1 and shape.is_title(top[0], top[1:]):
        notes.append(_skipping(rows.records[0], top[0], "above the table", "--skip-rows"))
        rows = rows.only(rows.records[1:])
    return rows


def _without_footer(rows: Rows, shape: _Shape, notes: list[str]) -> Rows:
    has_labels = 2 * sum(is_text(row[0]) for row in rows.middle()) > len(rows.middle())
    while len(rows.records) > 2:
        row, above = rows.cells(rows.records[-1]), rows.only(rows.records[:-1])
        is_remark = shape.is_prose(row) and (filled(row) == 1 or not has_labels) and extent(row) < shape.width
        is_new_label = row[0] != above.cells(above.records[-1])[0] or not row[0]
        if not is_remark and not (is_new_label and _sums_up(row, above)):
            break
        notes.append(_skipping(rows.records[-1], row, "below the table", "--skip-footer"))
        rows = above
    return rows


def _first_row(rows: Rows, shape: _Shape) -> Cells:
    first, *below = rows.head()
    first = shape.uncommented(first)
    # R leaves the column of row names without a name.
    is_one_short = len(first) == shape.width - 1 and all(len(row) == shape.width for row in below)
    return ["", *first] if is_one_short and any(row[-1] for row in below) else first


def _take_header(
    rows: Rows, first: Cells, options: Options, hints: Collection[str], notes: list[str]
) -> tuple[Cells | None, Rows]:
    below = rows.head(1)
    if options.header == "no" or (options.header == "auto" and not _is_header(first, below, hints)):
        if options.header == "auto":
            notes.append(
                "found no header, so the columns are x0, x1, …; --header yes takes the first row as one"
            )
        return None, rows
    if options.header == "auto" and not any(map(is_text, first)):
        notes.append(f"took row {rows.records[0].line} as the header, though it holds numbers; see --header")
    # Between spaces, a title may pass for the header, and the header for its units.
    is_guessing = options.skip_rows is None and rows.delimiter != " "
    has_units = is_guessing and bool(below) and _is_units(below[0], below[1:])
    if has_units:
        notes.append(_skipping(rows.records[1], below[0], "words under the header", "--skip-rows"))
    return first, rows.only(rows.records[1 + has_units :])


def _even_rows(
    rows: Rows, first: Cells, header: Record | None, comment: str | None, notes: list[str]
) -> Rows:
    """Drop comments and repeats of the header, and refuse a row whose cells have no certain place."""
    least = max(
        [extent(first) if header else 0, *(extent(row) for row in rows.middle() if len(row) == len(first))]
    )
    least = least if header else _shape(rows).width
    most = max(least, len(first))
    kept = []
    for record in rows.records:
        if header and record.text == header.text:
            notes.append(f"skipped row {record.line}, a repeat of the header")
            continue
        if record.width - rows.margin != most or "#" in record.text[: rows.margin + 2]:
            row = rows.cells(record)
            is_sentence = row[0] == "#" and rows.delimiter == " " and len(row) != least
            if comment is None and row[0].startswith("#") and (filled(row) == 1 < least or is_sentence):
                notes.append(_skipping(record, row, "a comment", "--comment"))
                continue
            if len(row) < least or extent(row) > most:
                raise ValueError(
                    f"row {record.line} has {len(row)} cells where the table has {least}, so from column "
                    f"{min(len(row), least) + 1} or earlier its values have no certain place; "
                    "see --delimiter, --skip-rows and --comment"
                )
        kept.append(record)
    return rows.only(kept)


def _transposed(rows: Rows, first: Cells, comment: str | None, notes: list[str]) -> Rows:
    body = _even_rows(rows.only(rows.records[1:]), first, rows.records[0], comment, notes)
    notes.append("transposed the table, so the rows that messages name are the file's columns")
    columns = zip_longest(first, *map(body.cells, body.records), fillvalue="")
    return rows_of_cells(columns, rows.typed_as_text, rows.delimiter.replace(" ", "\t"))


def find_table(
    rows: Rows,
    options: Options,
    hints: Collection[str],
    notes: list[str],
    rearrange: Callable[[Rows, list[str]], Rows],
) -> tuple[Cells | None, Rows]:
    """Return the names of the columns, if they have any, and the rows of data. `hints` mark a header."""
    wanted = [
        record
        for record in rows.records
        if record.line > (options.skip_rows or 0) and not record.text.startswith(options.comment or "\n")
    ]
    rows = rows.only(wanted[: -(options.skip_footer or 0) or None])
    if not rows.records:
        raise ValueError("the file is empty" if not options.skip_rows else "no row is left after --skip-rows")
    rows = rearrange(_without_margin(rows), notes)
    shape = _shape(rows)
    rows = _without_titles(rows, shape, notes) if options.skip_rows is None else rows
    rows = _without_footer(rows, shape, notes) if options.skip_footer is None else rows
    first = _first_row(rows, shape)
    if options.transpose and len(rows.records) > 1:
        rows = _transposed(rows, first, options.comment, notes)
        first = rows.cells(rows.records[0])
    names, body = _take_header(rows, first, options, hints, notes)
    if body.records:
        body = _even_rows(body, first, rows.records[0] if names else None, options.comment, notes)
    if not body.records:
        raise ValueError("the file has a header but no rows")
    return names and names[: extent(names)], body
