"""Turn columns of cells into numbers: Arrow reads plain ones in blocks, and the rest are read one by one."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.types import Bools, Floats
from .cells import MISSING_NUMBERS, TRUTH, UNSAVED, readings, tidy
from .grid import Grid

_EVIDENCE = 3000  # cells in which a file's decimal mark is looked for first
_MOST_TYPOS = 2  # more words among numbers are meant
# Arrow reads only decimal points. Where the mark is not known, it must read no fraction.
_RESPELLING = {",": bytes.maketrans(b".,", b",."), "": bytes.maketrans(b".", b",")}
_BLOCK_CELLS = 2**19  # that are read in one call, since a call for each column would take most of the time
_NARROWEST_BLOCK = 8  # one with an odd cell is halved, down to so many columns


def _marks_shown(cells: Iterable[str]) -> Counter[str]:
    """Count the numbers that cannot do without each decimal mark."""
    allowed = (readings(cell) for cell in cells if not cell.isalnum())
    return Counter(min(marks) for marks in allowed if len(marks) == 1)


def plain_numbers(cells: Any, mark: str) -> Floats | None:
    """Read an array of nothing but plain numbers and gaps."""
    if cells.type != "string":
        return np.asarray(cells.cast("float64", safe=False))
    valid, offsets, data = cells.buffers()
    content = data.to_pybytes()
    if mark != ".":  # on the bytes, since Arrow's own replacing takes longer than its reading
        data = pa.py_buffer(content.translate(_RESPELLING[mark]))
        cells = pa.Array.from_buffers(cells.type, len(cells), [valid, offsets, data], offset=cells.offset)
    kind = "uint64" if content.isdigit() else "float64"  # whole numbers take two thirds of the time
    with suppress(pa.ArrowException):
        return np.asarray(cells.cast(kind))
    with suppress(pa.ArrowException):
        cells = pc.utf8_trim_whitespace(cells)
        gaps = [gap.encode().translate(_RESPELLING.get(mark)).decode() for gap in MISSING_NUMBERS]
        is_gap = pc.is_in(pc.ascii_lower(cells), pa.array(gaps))
        return np.asarray(pc.if_else(is_gap, None, cells).cast("float64"))
    return None


class Plain(NamedTuple):
    """A matrix for all the columns of a grid."""

    matrix: Floats
    is_read: Bools  # the columns of plain numbers and gaps; the others hold zeros
    is_complete: Bools  # those of them that are finite throughout


class Columns:
    """`retyped` lists the columns that were read in each unusual way; `given` overrides a column."""

    def __init__(self, source: str, grid: Grid, names: list[str], decimal: str | None) -> None:
        self.source = source
        self.grid = grid
        self.decimal = decimal
        self.places = dict(zip(names, range(len(names)), strict=True))
        self.retyped: dict[str, list[str]] = {}
        self.given: dict[str, Floats] = {}
        self._cells: dict[str, list[str]] = {}

    def where(self, row: int, name: str) -> str:
        if self.grid.line_word == "column":
            return f"row {name!r}, column {self.grid.lines[row]}"
        return f"row {self.grid.lines[row]}, column {name!r}"

    def refusal(self, row: int, name: str, cause: str) -> ValueError:
        return ValueError(f"{self.source}: {self.where(row, name)}: {cause}")

    def _load(self, name: str) -> list[str]:
        if UNSAVED in (cells := self.grid.texts(self.places[name])):
            cause = "holds a formula that was saved without its value; save it anew, or --ignore the column"
            raise ValueError(f"{self.source}: {self.where(cells.index(UNSAVED), name)} {cause}")
        return cells

    def cells(self, name: str) -> list[str]:
        if name not in self._cells:
            self._cells[name] = self._load(name)
        return self._cells[name]

    def _cell_refusal(self, name: str, cell: str, cause: str) -> ValueError:
        return self.refusal(self.cells(name).index(cell), name, f"{cell[:40]!r} {cause}")

    @cached_property
    def _file_marks(self) -> Counter[str]:
        return _marks_shown(self.grid.punctuated(_EVIDENCE)) or _marks_shown(self.grid.punctuated())

    def likely_mark(self) -> str:
        """Return the decimal mark of plain numbers, or "" if each column must show its own."""
        if self.decimal or self.grid.delimiter == ",":
            return self.decimal or "."
        if len(self._file_marks) == 1:
            return min(self._file_marks)
        return "" if self._file_marks or self.grid.delimiter == ";" else "."

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        doubtful = next((cell for cell in cells if readings(cell).get(".") != readings(cell).get(",")), None)
        if self.decimal or doubtful is None:
            return self.decimal or "."
        if marks := _marks_shown(cells):  # the majority decides, and the first of the others is reported
            return "," if marks[","] > marks["."] else "."
        if len(self._file_marks) == 1:
            return min(self._file_marks)
        if "." in doubtful and self.likely_mark() == ".":
            return "."
        cause = "may have a decimal mark or a thousands separator; say which with --decimal . or --decimal ,"
        raise self._cell_refusal(name, doubtful, cause)

    def _values(self, name: str, cells: list[str]) -> dict[str, float]:
        mark = self._decimal_mark(name, cells)
        if odd := [cell for cell in cells if mark not in readings(cell)]:
            raise self._cell_refusal(name, odd[0], f"does not have the decimal mark {mark!r} of the others")
        numbers = {cell: readings(cell)[mark] for cell in cells}
        units = {number.unit: cell for cell, number in numbers.items() if number.value}
        if len(units) > 1 and ("%" in units or len(units.keys() - {""}) > 1):
            raise self._cell_refusal(
                name, list(units.values())[1], "is not in the same unit as the values above"
            )
        is_unusual = mark != self.likely_mark()  # the file's own mark is noted once for all
        remarks = {
            "read decimal commas": mark == "," and is_unusual and any("," in cell for cell in numbers),
            "dropped thousands separators": any(("." if mark == "," else ",") in cell for cell in numbers),
            "read percentages as fractions": "%" in units,
            "dropped currency signs": bool(units.keys() - {"", "%"}),
        }
        for remark in filter(remarks.get, remarks):
            self.retyped.setdefault(remark, []).append(name)
        return {cell: number.value for cell, number in numbers.items()}

    def _interpreted(self, name: str, may_be_mixed: bool) -> Floats | str:
        cells = self._load(name)  # not kept: as strings, numbers take many times the room
        counts = Counter(cells)
        meanings = {cell: np.nan for cell in counts if cell.casefold() in MISSING_NUMBERS}
        truths = {cell: TRUTH[cell.casefold()] for cell in counts if cell.casefold() in TRUTH}
        numbers = list(filter(readings, counts))
        if truths and all(readings(cell).get(".") in ((0, ""), (1, "")) for cell in numbers):
            meanings |= truths
        if words := [cell for cell in counts if cell not in meanings and not readings(cell)]:
            worded = sum(map(counts.__getitem__, words))
            if worded >= sum(map(counts.__getitem__, numbers)) or (may_be_mixed and worded > _MOST_TYPOS):
                return f"text, such as {tidy(words[0])[:20]!r}"
            raise self._cell_refusal(name, words[0], "is not a number; correct it, or --ignore the column")
        if truths:
            self.retyped.setdefault("read yes and true as 1, no and false as 0", []).append(name)
        meanings |= self._values(name, numbers)
        return np.array([meanings[cell] for cell in cells])

    def read(self, name: str, may_be_mixed: bool = False) -> Floats | str:
        """Return the column's numbers, with NaN for missing ones; or else the reason why it has none."""
        if name in self.given:
            return self.given[name]
        plain = plain_numbers(self.grid.column(self.places[name]), self.likely_mark())
        values = self._interpreted(name, may_be_mixed) if plain is None else plain.astype(float)
        if not isinstance(values, str) and np.isinf(values).any():
            raise self._cell_refusal(name, self.cells(name)[np.isinf(values).argmax()], "is infinite")
        return values

    def plain_table(self) -> Plain:
        rows, width = len(self.grid), self.grid.width
        matrix = np.zeros((rows, width), order=self.grid.order)
        is_read = np.zeros(width, bool)
        is_complete = np.zeros(width, bool)
        step = 1 + _BLOCK_CELLS // rows
        blocks = list(pairwise([0, *range(1, width, step), width]))  # the first column mostly holds names
        while blocks:
            start, stop = blocks.pop()
            values = None
            with suppress(pa.ArrowInvalid):  # typed columns may be of several types
                values = plain_numbers(self.grid.block(start, stop), self.likely_mark())
            if values is not None:
                values = values.reshape(rows, -1, order=self.grid.order)
                matrix[:, start:stop] = values
                is_read[start:stop] = True
                is_complete[start:stop] = np.isfinite(values).all(axis=0)
            elif stop - start > _NARROWEST_BLOCK:
                blocks += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
        return Plain(matrix=matrix, is_read=is_read, is_complete=is_complete)
