"""Turn columns of text into numbers, with one decision on the decimal mark that the file must support."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from ..._types import Floats
from .cells import MISSING_NUMBERS, TRUTH, Number, as_number

_THREE_DECIMALS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")


class NotNumbersError(ValueError):
    """A column is mostly text."""


def _plain_floats(cells: Any) -> Floats | None:
    """The fast path, for a column that Python can read as it stands."""
    if "_" in "".join(cells):  # float() would read 1_2 as 12
        return None
    try:
        return np.asarray(np.where(cells == "", "nan", cells).astype(float))
    except ValueError:
        return None


def _marks_shown(numbers: Any) -> set[str]:
    """Return the decimal marks that some number cannot do without."""
    marks = set()
    for number in numbers:
        if number is not None and (number.with_point is None or number.with_comma is None):
            marks.add("," if number.with_point is None else ".")
            if len(marks) == 2:
                break
    return marks


class NumberReader:
    """Reads the columns of a frame of text whose index holds the file's row numbers."""

    def __init__(self, frame: Any, delimiter: str, decimal: str | None) -> None:
        self._cells, self._lines, self._names = frame.to_numpy(object), frame.index, frame.columns
        self._delimiter, self._decimal = delimiter, decimal
        self.retyped: dict[str, list[str]] = {}

    @cached_property
    def _file_marks(self) -> set[str]:
        marked = (cell for cell in self._cells.flat if "," in cell or "." in cell)
        return _marks_shown(map(as_number, marked))

    def _error(self, column: int, cell: str, cause: str) -> str:
        row = self._lines[np.argmax(self._cells[:, column] == cell)]
        return f"row {row}, column {self._names[column]!r}: {cell[:40]!r} {cause}"

    def _decimal_mark(self, column: int, numbers: dict[str, Number]) -> str:
        doubtful = next(
            (cell for cell, number in numbers.items() if number.with_point != number.with_comma), None
        )
        if self._decimal or doubtful is None:
            return self._decimal or "."
        marks = _marks_shown(numbers.values())
        if len(marks) == 2:  # the majority decides, and the first of the others is then reported
            commas = sum(number.with_point is None for number in numbers.values())
            return "," if commas > sum(number.with_comma is None for number in numbers.values()) else "."
        marks = marks or self._file_marks
        if len(marks) == 1:
            return min(marks)
        if "." in doubtful and self._delimiter != ";" and "," not in marks:
            return "."
        cause = "may have a decimal mark or a thousands separator; say which with --decimal . or --decimal ,"
        raise ValueError(self._error(column, doubtful, cause))

    def _meanings(self, column: int) -> dict[str, float]:
        cells = self._cells[:, column]
        distinct = list(dict.fromkeys(cells))
        meanings = {cell: np.nan for cell in distinct if cell.casefold() in MISSING_NUMBERS}
        truths = {cell: TRUTH[cell.casefold()] for cell in distinct if cell.casefold() in TRUTH}
        numbers = {cell: number for cell in distinct if (number := as_number(cell))}
        if truths and all(number.with_point in (0, 1) for number in numbers.values()):
            meanings |= truths
            self.retyped.setdefault("read yes and true as 1, no and false as 0", []).append(
                self._names[column]
            )
        if words := [cell for cell in distinct if cell not in meanings and cell not in numbers]:
            if sum(cell in numbers for cell in cells) <= sum(cell not in meanings for cell in cells) / 2:
                raise NotNumbersError(f"text, such as {words[0][:20]!r}")
            raise ValueError(
                self._error(column, words[0], "is not a number; correct it, or --ignore the column")
            )
        mark = self._decimal_mark(column, numbers)
        for cell, number in numbers.items():
            value = number.with_point if mark == "." else number.with_comma
            if value is None:
                raise ValueError(
                    self._error(column, cell, f"does not have the decimal mark {mark!r} of the others")
                )
            meanings[cell] = value
        units = {number.unit: cell for cell, number in numbers.items() if meanings[cell] != 0}
        if len(units) > 1 and ("%" in units or len(units.keys() - {""}) > 1):
            odd = list(units.values())[1]
            raise ValueError(self._error(column, odd, "is not in the same unit as the values above it"))
        remarks = {
            "read decimal commas": mark == "," and any("," in cell for cell in numbers),
            "dropped thousands separators": any(("." if mark == "," else ",") in cell for cell in numbers),
            "read percentages as fractions": "%" in units,
            "dropped currency signs": bool(units.keys() - {"", "%"}),
        }
        for remark in filter(remarks.get, remarks):
            self.retyped.setdefault(remark, []).append(self._names[column])
        return meanings

    def read(self, column: int) -> Floats:
        """Return the column with NaN for missing values; raise NotNumbersError if it is mostly text."""
        cells = self._cells[:, column]
        values = _plain_floats(cells) if self._decimal != "," else None
        if (
            values is not None
            and self._delimiter != ","
            and all(_THREE_DECIMALS.fullmatch(cell) for cell in cells if "." in cell)
        ):
            values = (
                None if any("." in cell for cell in cells) else values
            )  # the points may separate thousands
        if values is None:
            meanings = self._meanings(column)
            values = np.array([meanings[cell] for cell in cells])
        if np.isinf(values).any():
            raise ValueError(self._error(column, cells[np.isinf(values).argmax()], "is infinite"))
        return values
