"""Read who may do what: a 0/1 table, user and permission pairs, or a list of permissions for each user."""

import argparse
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .reading import reading_options
from .reading.cells import SAMPLE, TICKS, TRUTH, Row, extent, filled, is_text, tidy
from .reading.grid import Grid
from .reading.sheet import Sheet
from .reading.source import read_sheet

_USER_WORDS = ("user", "login", "account", "employee", "person", "member", "subject", "name", "uid", "id")
_PERMISSION_WORDS = ("permission", "perm", "entitlement", "privilege", "resource", "right", "grant", "group")
_ENDINGS = ("", "s", "id", "_id", " id", "name", "_name", " name")
_USER_NAMES, _PERMISSION_NAMES = (
    {word + ending for word in words for ending in _ENDINGS} for words in (_USER_WORDS, _PERMISSION_WORDS)
)
_FLAGS = {"0", "1", "0.0", "1.0", *TICKS, *TRUTH}
_SEPARATORS = re.compile("[,;|]")
_MOSTLY = 0.8  # if this share of the rows has one length, the others are faults and not lists


@dataclass(frozen=True)
class Permissions:
    matrix: Any
    users: list[str]
    names: list[str]
    lines: list[str]
    notes: list[str]


def _natural(name: str) -> list[tuple[int, str]]:
    """Sort 2 before 10, so that the order of a file's lines changes nothing."""
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", name)]


def _holds_lists(sample: list[Row]) -> bool:
    """Whether rows differ in length, have no gaps, and hold more than zeros and ones."""
    lengths = Counter(map(extent, sample))
    is_ragged = max(lengths) > 2 and max(lengths.values()) < _MOSTLY * len(sample)
    has_names = any(cell and cell.casefold() not in _FLAGS for row in sample for cell in row[1:])
    return is_ragged and has_names and all(extent(row) == filled(row) for row in sample)


def _as_pairs(layout: str, grid: Grid, notes: list[str]) -> Grid:
    """Rewrite rows that each list a user and any number of permissions."""
    if layout != "lists" and not (layout == "auto" and _holds_lists(grid.middle)):
        return grid
    notes.append("read each row as a user and their permissions; --layout overrides that")
    rows = grid.rows()
    for place, row in enumerate(rows[:SAMPLE]):
        if row[0].casefold() in _USER_NAMES and filled(row) > 1:
            notes.append(f"skipped the rows up to the header, which is row {grid.lines[place]}")
            rows = rows[place + 1 :]
            break
    if alone := [row[0] for row in rows if filled(row) == 1]:
        notes.append(f"skipped {len(alone)} rows that grant nothing, the first of them {alone[0][:40]!r}")
    pairs = [(row[0], cell) for row in rows for cell in row[1:] if cell]
    return Grid.of(zip(("user", "permission"), *pairs, strict=True))


def _identifiers(sheet: Sheet, column: str) -> list[str]:
    """Return a column of names, none of which may be empty. Even NA can be a name."""
    if "" in (cells := sheet.cells(column)):
        raise sheet.refusal(cells.index(""), column, "a name is missing")
    return list(map(tidy, cells))


def _grants(sheet: Sheet, columns: list[str], layout: str) -> list[tuple[str, str]]:
    """A cell may list several permissions, if each user has one row. "CN=a,OU=b" is one name."""
    users, cells = (_identifiers(sheet, column) for column in columns)
    listing = next((cell for cell in cells if _SEPARATORS.search(cell) and "=" not in cell), None)
    if listing is None or layout == "pairs":
        return list(zip(users, cells, strict=True))
    is_cut_by_guess = sheet.grid.delimiter == " " and sheet.options.delimiter is None
    if is_cut_by_guess and all(map(_SEPARATORS.search, cells[1:-1])):  # a title or a remark need not match
        cause = "may begin with the rest of a user's name; say what parts the cells with --delimiter"
        raise sheet.refusal(cells.index(listing), columns[1], f"{listing[:40]!r} {cause}")
    if layout == "auto" and len(set(users)) < len(users):
        sheet.notes.append(
            f"took {listing[:40]!r} and its like for one permission; --layout lists splits them"
        )
        return list(zip(users, cells, strict=True))
    sheet.notes.append(
        f"split {listing[:40]!r} and its like into several permissions; --layout pairs does not"
    )
    parts = (
        (user, part.strip())
        for user, cell in zip(users, cells, strict=True)
        for part in _SEPARATORS.split(cell)
    )
    return [(user, name) for user, name in parts if name]


def _read_ticks(sheet: Sheet) -> None:
    """In a table of ticks, read x or ✓ as 1; and an empty cell as 0, if no cell says 0."""
    cells = {name: set(sheet.cells(name)) for name in sheet.names if name not in sheet.ignored}
    flags = [name for name, distinct in cells.items() if {""} != distinct <= {"", "0", "1", *TICKS}]
    marks = set().union(*map(cells.__getitem__, flags))
    blank = np.nan if "0" in marks else 0.0
    if marks & set(TICKS) or ("" in marks and not blank):
        for name in flags:
            sheet.given[name] = np.array(
                [float(cell != "0") if cell else blank for cell in sheet.cells(name)]
            )
        sheet.notes.append("read ticks as 1 and empty cells as 0")


def _from_pairs(sheet: Sheet, columns: list[str], layout: str) -> Permissions:
    if len(columns) != 2:
        hint = "; --ignore all but the users and permissions, or see --layout" if len(columns) > 2 else ""
        raise ValueError(
            f"{sheet.source}: as a list of pairs it needs 2 columns with values, and has {len(columns)}{hint}"
        )
    if columns[0].casefold().startswith(_PERMISSION_WORDS) and columns[1].casefold().startswith(_USER_WORDS):
        columns = columns[::-1]
    numbered = []
    for column, texts in zip(columns, zip(*_grants(sheet, columns, layout), strict=True), strict=True):
        labels = sorted(set(texts), key=_natural)
        if len({label.casefold() for label in labels}) < len(labels):
            sheet.notes.append(f"names in {column!r} that differ only in letter case are kept apart")
        places = {label: place for place, label in enumerate(labels)}
        numbered.append((labels, [places[text] for text in texts]))
    (users, rows), (names, places_of_names) = numbered
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, places_of_names)), (len(users), len(names)))
    if matrix.nnz < len(rows):
        sheet.notes.append(f"{len(rows) - matrix.nnz} pairs repeat an earlier one, and count once")
    matrix.data[:] = 1.0
    lines = [f"a list of pairs: users in {columns[0]!r}, permissions in {columns[1]!r}"]
    return Permissions(matrix=matrix, users=users, names=names, lines=lines, notes=sheet.notes)


def _from_table(sheet: Sheet) -> Permissions:
    _read_ticks(sheet)
    table = sheet.numbers()
    names = table.names
    values = table.values
    row_names = table.row_names
    if values[:, 0].max() > 1 and np.unique(values[:, 0]).size == len(values):
        sheet.skipped[names[0]] = "the users' numbers"
        row_names = _identifiers(sheet, names[0])
        names = names[1:]
        values = values[:, 1:]
    if (wrong := np.argwhere((values != 0) & (values != 1))).size:
        row, column = wrong[0]
        cause = "is neither 0 nor 1; if this is a list of pairs, --ignore all but its two columns"
        raise sheet.refusal(row, names[column], f"{values[row, column]:g} {cause}")
    users = row_names or [str(number) for number in range(1, len(values) + 1)]
    lines = ["a 0/1 table, with a row for each user", *sheet.skipped_lines()]
    return Permissions(matrix=values, users=users, names=names, lines=lines, notes=sheet.notes)


def _holds_flags(sheet: Sheet, column: str) -> bool:
    return {text.casefold() for text in sheet.texts(column) if text} <= _FLAGS


def _named_pair(sheet: Sheet, columns: list[str]) -> list[str] | None:
    """Return the columns that the header calls user and permission, if they look like a list."""
    users, permissions = (
        [column for column in columns if column.casefold() in names and not _holds_flags(sheet, column)]
        for names in (_USER_NAMES, _PERMISSION_NAMES)
    )
    if not any(_SEPARATORS.search(text) for column in permissions for text in sheet.texts(column)):
        users = [column for column in users if len(set(sheet.texts(column))) < len(sheet.grid)]
    return users + permissions if len(users) == len(permissions) == 1 else None


def _is_indexed_pair(sheet: Sheet, columns: list[str]) -> bool:
    return len(columns) == 3 and sheet.texts(columns[0]) == list(map(str, range(len(sheet.grid))))


def _pair_columns(sheet: Sheet, columns: list[str]) -> list[str]:
    """Drop an index, and whatever else an export carries beside a named pair."""
    if _is_indexed_pair(sheet, columns):
        sheet.notes.append(f"skipped the column {columns[0]!r}: an index")
        return columns[1:]
    pair = _named_pair(sheet, columns) or columns
    for column in (column for column in columns if column not in pair):
        if _holds_flags(sheet, column):
            raise ValueError(
                f"{sheet.source}: the column {column!r} may say which pairs are granted; "
                "keep only the granted rows, and --ignore it"
            )
        sheet.notes.append(f"skipped the column {column!r}: every row counts as a grant")
    return pair


def _looks_listed(sheet: Sheet, columns: list[str]) -> bool:
    if len(columns) == 2 or _is_indexed_pair(sheet, columns):
        return not all(_holds_flags(sheet, column) for column in columns[-2:])
    if _named_pair(sheet, columns):
        return sum(_holds_flags(sheet, column) for column in columns) < 2
    return all(
        not _holds_flags(sheet, column) and all(is_text(text) for text in sheet.texts(column) if text)
        for column in columns
    )


def read_permissions(name: str, arguments: argparse.Namespace) -> Permissions:
    layout = arguments.layout
    sheet = read_sheet(
        name, reading_options(arguments), _USER_NAMES | _PERMISSION_NAMES, partial(_as_pairs, layout)
    )
    columns = [column for column in sheet.names if column not in sheet.ignored and any(sheet.texts(column))]
    columns = [column for column in columns if column == columns[0] or column not in sheet.unpicked]
    if layout in ("pairs", "lists") or (layout == "auto" and _looks_listed(sheet, columns)):
        return _from_pairs(sheet, _pair_columns(sheet, columns), layout)
    return _from_table(sheet)
