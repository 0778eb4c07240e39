"""Find the table among a file's rows: past titles and comments, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from .cells import as_number, is_text
from .source import Grid

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE)
_SAMPLE = 30


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _extent(row: list[str]) -> int:
    return next((i + 1 for i in range(len(row) - 1, -1, -1) if row[i]), 0)


def _quote(row: list[str]) -> str:
    text = " ".join(filter(None, row))
    return repr(text if len(text) <= 40 else f"{text[:39]}…")


def _is_prose(row: list[str], width: int, usual: int) -> bool:
    """Whether a row above or below the table is a title or a remark. `usual` cells of a row are filled."""
    first = next(filter(None, row))
    if first.startswith("#") and len(row) != width:
        return True
    too_short = _extent(row) < width - 1 and len(row) != width
    is_sparse = 2 * _filled(row) <= usual and not (row[0] == "" and _extent(row) == width == 2)
    return is_text(first) and (too_short or is_sparse)


def _uncommented(row: list[str], width: int) -> list[str]:
    """NumPy's savetxt writes its header as a comment."""
    if row[0] == "#" and len(row) == width + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]]


def _is_title(row: list[str], below: list[list[str]], width: int, usual: int) -> bool:
    """A row is also a title if it is not of the table's shape and the next row looks like the header."""
    if not below:
        return False
    next_is_header = _looks_like_header(below[0], below[1:]) and all(map(is_text, filter(None, below[0])))
    if row[0].startswith("#") and (next_is_header or below[0][0].startswith("#")):
        return True
    if row[0].startswith("#") and len(_uncommented(row, width)) == width:
        return False
    if _is_prose(row, width, usual):
        # Unless it is the first record of a table without a header, with most of its values missing.
        return (
            len(row) != width
            or next_is_header
            or not any(is_text(other[0]) for other in below[1:])
            or usual <= 2
        )
    is_wordy = is_text(next(filter(None, row)))
    return is_wordy and next_is_header and (len(row) != width or _filled(row) < _filled(below[0]))


def _looks_like_header(row: list[str], body: list[list[str]]) -> bool:
    """Whether some column has text in this row and only numbers below it."""
    for column, cell in enumerate(row):
        if is_text(cell):
            below = [other[column] for other in body if column < len(other)]
            if 2 * sum(map(is_text, below)) < sum(as_number(value) is not None for value in below) + (
                not any(map(is_text, below))
            ):
                return True
    return False


def _counts_up(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row numbers the columns, as 0, 1, 2, … or as years do, and the rows below do not."""

    def counts(cells: list[str]) -> bool:
        cells = cells[1:] if not cells[0].isdecimal() else cells
        return (
            len(cells) > 1
            and all(map(str.isdecimal, cells))
            and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
        )

    if not counts(row) or any(map(counts, body)):
        return False
    has_fractions = any(
        not cell.lstrip("-").isdecimal() for other in body for cell in other if as_number(cell)
    )
    return len(row) > 3 or not row[0] or has_fractions


def _has_header(row: list[str], body: list[list[str]], hints: Collection[str]) -> bool:
    if _looks_like_header(row, body) or _counts_up(row, body):
        return True
    if any(cell.casefold() in hints and is_text(cell) for cell in row):
        return True
    # In a table of nothing but labels, a header is a row whose cells do not come again.
    all_text = all(map(is_text, filter(None, row))) and len(row) > 2
    return all_text and not any(
        cell == other for lower in body for cell, other in zip(row, lower, strict=False)
    )


def find_table(
    grid: Grid, header: str, hints: Collection[str], notes: list[str]
) -> tuple[list[str] | None, Grid]:
    """Return the column names, if there are any, and the rows of data, all of one width.

    `header` is "auto", "yes" or "no", and `hints` are names that mark a header, in lower case.
    """
    rows = [(line, row) for line, row in zip(grid.lines, grid.rows, strict=True) if any(row)]
    if not rows:
        raise ValueError("the file is empty")
    # Empty columns to the left of everything are a margin, and no part of the table.
    if margin := min(next(i for i, cell in enumerate(row) if cell) for _, row in rows):
        rows = [(line, row[margin:]) for line, row in rows]
    middle = [row for _, row in rows[len(rows) // 2 :][:_SAMPLE]]
    width = max(Counter(map(len, middle)).items(), key=lambda item: item[::-1])[0]
    usual = sorted(map(_filled, middle))[len(middle) // 2]

    def upcoming() -> list[list[str]]:
        return [row for _, row in rows[1 : _SAMPLE + 1]]

    while _is_title(rows[0][1], upcoming(), width, usual):
        line, row = rows.pop(0)
        notes.append(f"skipped row {line}, above the table: {_quote(row)}")
    first = _uncommented(rows[0][1], width)
    if len(first) == width - 1 and all(len(row) == width and row[-1] for row in upcoming()):
        first = ["", *first]  # R leaves the column of row names without a name
    names = None
    if header == "yes" or (header == "auto" and _has_header(first, upcoming(), hints)):
        names = first
        if header == "auto" and not any(map(is_text, names)):
            notes.append(
                f"took row {rows[0][0]} as the header, though it holds numbers; --header no keeps it as data"
            )
        rows.pop(0)
    elif header == "auto":
        notes.append("found no header, so the columns are x0, x1, …; --header yes takes the first row as one")
    labelled = sum(is_text(row[0]) for row in middle) * 2 > len(middle)
    while len(rows) > 1:
        line, row = rows[-1]
        is_remark = (
            _is_prose(row, width, usual) and (_filled(row) == 1 or not labelled) and _extent(row) < width
        )
        if not is_remark and not (_SUMMARY.fullmatch(next(filter(None, row))) and row[0] != rows[-2][1][0]):
            break
        notes.append(f"skipped row {line}, below the table: {_quote(rows.pop()[1])}")

    body = Grid([], [], grid.delimiter)
    width = _extent(names) if names else width
    width = max(width, max((_extent(row) for row in middle if len(row) == len(first)), default=0))
    for line, row in rows:
        if row == names or (row[0].startswith("#") and _filled(row) == 1 < width):
            notes.append(f"skipped row {line}, {'a repeat of the header' if row == names else 'a comment'}")
        elif len(row) < width or _extent(row) > max(width, len(first)):
            raise ValueError(
                f"row {line} has {len(row)} cells where the table has {width}, "
                f"so from column {min(len(row), width) + 1} or earlier its values have no certain place"
            )
        else:
            body.rows.append(row)
            body.lines.append(line)
    if not body.rows:
        raise ValueError("the file has a header but no rows")
    width = max(width, max(map(_extent, body.rows)))
    body.rows = [row if len(row) == width else (row + [""] * width)[:width] for row in body.rows]
    return names and (names + [""] * width)[:width], body
