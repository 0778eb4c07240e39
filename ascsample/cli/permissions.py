"""Read who may do what: a 0/1 table, or a list of user and permission pairs."""

import argparse
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .reading import Sheet, add_reading_flags, read_sheet

_USER_WORDS = ("user", "login", "account", "employee", "person", "member", "subject", "name", "uid", "id")
_PERMISSION_WORDS = ("permission", "perm", "entitlement", "privilege", "resource", "right", "grant", "group")
_ENDINGS = ("", "s", "id", "_id", " id", "name", "_name", " name")
_HINTS = [word + ending for word in (*_USER_WORDS, *_PERMISSION_WORDS) for ending in _ENDINGS]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layout",
        choices=("auto", "table", "pairs"),
        default="auto",
        help="a 0/1 table, or user and permission pairs",
    )
    add_reading_flags(parser)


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


def _from_pairs(sheet: Sheet, columns: list[str]) -> Permissions:
    if len(columns) != 2:
        raise ValueError(
            f"{sheet.source}: a list of pairs needs 2 columns, got {len(columns)}; --ignore the others"
        )
    if columns[0].casefold().startswith(_PERMISSION_WORDS) and columns[1].casefold().startswith(_USER_WORDS):
        columns = columns[::-1]
    numbered = []
    for column in columns:
        texts = sheet.identifiers(column)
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
    return Permissions(
        matrix,
        users,
        names,
        [f"a list of pairs: users in {columns[0]!r}, permissions in {columns[1]!r}"],
        sheet.notes,
    )


def _from_table(sheet: Sheet) -> Permissions:
    sheet.read_ticks()
    table = sheet.numbers()
    names, values, row_names = table.names, table.values, table.row_names
    if values[:, 0].max() > 1 and np.unique(values[:, 0]).size == len(values):
        sheet.skipped[names[0]] = "the users' numbers"
        names, values, row_names = names[1:], values[:, 1:], sheet.identifiers(names[0])
    if (wrong := np.argwhere((values != 0) & (values != 1))).size:
        row, column = wrong[0]
        raise ValueError(
            f"{sheet.source}: row {sheet.frame.index[row]}, column {names[column]!r}: "
            f"{values[row, column]:g} is "
            "neither 0 nor 1; if this is a list of pairs, --ignore all but its two columns"
        )
    users = row_names or [str(number) for number in range(1, len(values) + 1)]
    return Permissions(
        values, users, names, ["a 0/1 table, with a row for each user", *sheet.skipped_lines()], sheet.notes
    )


def read_permissions(name: str, arguments: argparse.Namespace) -> Permissions:
    sheet = read_sheet(name, arguments, _HINTS)
    ignored = {sheet.find(column) for column in arguments.ignore}
    columns = [column for column in sheet.names if column not in ignored and any(sheet.texts(column))]
    is_index = len(columns) == 3 and sheet.texts(columns[0]) == list(map(str, range(len(sheet.frame))))
    listed = columns[is_index:]
    looks_listed = len(listed) == 2 and any(set(sheet.texts(column)) - {"0", "1", None} for column in listed)
    if arguments.layout == "pairs" or (arguments.layout == "auto" and looks_listed):
        if is_index:
            sheet.notes.append(f"skipped the column {columns[0]!r}: an index")
        return _from_pairs(sheet, listed)
    return _from_table(sheet)
