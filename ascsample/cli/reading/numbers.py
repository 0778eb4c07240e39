"""A table's columns as text or as numbers. pandas reads plain numbers; the rest need one decimal mark."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._types import Floats
from .cells import MISSING_NUMBERS, TRUTH, UNSAVED, readings
from .rows import Rows

# Up to this many characters every float is read exactly. Beyond, the last of 17 digits may be off.
_EXACT_SIZE = 2 * 10**7


class NotNumbersError(ValueError):
    """A column is mostly text."""


def _marks_shown(cells: Iterable[str]) -> Counter[str]:
    """Count the numbers that cannot do without each decimal mark."""
    allowed = (readings(cell) for cell in cells if not cell.isalnum())
    return Counter(min(marks) for marks in allowed if len(marks) == 1)


@dataclass
class Columns:
    """Columns are known by their place. `retyped` says which of them were read in each unusual way."""

    lines: list[int]  # each row's number in the file
    plain: list[Floats | None]  # each column that needs no second look
    load_text: Callable[[list[int]], Any]  # returns a frame of those columns
    decimal: str | None = None
    delimiter: str = ""
    typed_as_text: set[str] | None = None
    names: list[str] = field(default_factory=list)
    retyped: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    _texts: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def of_frame(cls, frame: Any) -> "Columns":
        frame = frame.set_axis(range(frame.shape[1]), axis=1)
        plain = [
            column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "biuf" else None
            for _, column in frame.items()
        ]

        def load_text(places: list[int]) -> Any:
            return frame[places].map(
                lambda cell: f"{cell:.15g}" if isinstance(cell, float) else str(cell), "ignore"
            )

        return cls(list(range(1, len(frame) + 1)), plain, load_text)

    @classmethod
    def of_rows(cls, rows: Rows, decimal: str | None) -> "Columns":
        is_text = rows.typed_as_text is None
        shown = (
            {decimal}
            if decimal
            else set(_marks_shown(rows.typed_as_text or (cell for row in rows.middle() for cell in row)))
        )
        has_commas = is_text and shown == {","} and rows.delimiter != ","
        # Elsewhere, 1.234 might be a thousand and more.
        trusts_floats = (
            has_commas
            or shown == {"."}
            or (not shown and rows.delimiter != ";")
            or (rows.delimiter == "," and decimal != ",")
        )
        is_small = sum(len(record.text) for record in rows.records) <= _EXACT_SIZE
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about a column of mixed types, which gets a second look
            frame = rows.frame(
                decimal="," if has_commas else ".",
                na_values=["", "NA"],
                float_precision="round_trip" if is_small else None,
            )
        kinds = "iuf" if trusts_floats else "iu"
        plain = [
            column.to_numpy(float) if column.dtype.kind in kinds else None for _, column in frame.items()
        ]
        words = {
            place: column for place, column in frame.items() if column.dtype == "str" and not column.hasnans
        }

        def load_text(places: list[int]) -> Any:
            return words if words.keys() >= set(places) else rows.frame(places, dtype=str)

        columns = cls(
            [record.line for record in rows.records],
            plain,
            load_text,
            decimal,
            rows.delimiter,
            rows.typed_as_text,
        )
        if has_commas:
            columns.retyped["read decimal commas"] = [
                place
                for place, values in enumerate(plain)
                if values is not None and (values > np.floor(values)).any()
            ]
        return columns

    def load(self, places: Iterable[int]) -> None:
        """Fetch the text of several columns in one pass."""
        if wanted := sorted(set(places) - self._texts.keys()):
            frame = self.load_text(wanted)
            for place in wanted:
                self._texts[place] = [
                    cell.strip() if isinstance(cell, str) else "" for cell in frame[place].tolist()
                ]

    def texts(self, place: int) -> list[str]:
        self.load([place])
        if UNSAVED in self._texts[place]:
            cause = "holds a formula that was saved without its value; save it anew, or --ignore the column"
            raise ValueError(f"{self.where(self._texts[place].index(UNSAVED), place)} {cause}")
        return self._texts[place]

    def where(self, row: int, place: int) -> str:
        return f"row {self.lines[row]}, column {self.names[place]!r}"

    def _refusal(self, place: int, cell: str, cause: str) -> ValueError:
        return ValueError(f"{self.where(self.texts(place).index(cell), place)}: {cell[:40]!r} {cause}")

    @cached_property
    def _file_marks(self) -> Counter[str]:
        if self.typed_as_text is not None:
            return _marks_shown(self.typed_as_text)
        self.load(range(len(self.plain)))
        return _marks_shown({cell for texts in self._texts.values() for cell in texts})

    def _decimal_mark(self, place: int, cells: list[str]) -> str:
        doubtful = next((cell for cell in cells if readings(cell).get(".") != readings(cell).get(",")), None)
        if self.decimal or doubtful is None:
            return self.decimal or "."
        if marks := _marks_shown(cells):  # the majority decides, and the first of the others is reported
            return "," if marks[","] > marks["."] else "."
        if len(self._file_marks) == 1:
            return min(self._file_marks)
        if "." in doubtful and self.delimiter != ";" and (self.delimiter == "," or not self._file_marks):
            return "."
        cause = "may have a decimal mark or a thousands separator; say which with --decimal . or --decimal ,"
        raise self._refusal(place, doubtful, cause)

    def _values(self, place: int, cells: list[str]) -> dict[str, float]:
        mark = self._decimal_mark(place, cells)
        if odd := [cell for cell in cells if mark not in readings(cell)]:
            raise self._refusal(place, odd[0], f"does not have the decimal mark {mark!r} of the others")
        numbers = {cell: readings(cell)[mark] for cell in cells}
        units = {number.unit: cell for cell, number in numbers.items() if number.value}
        if len(units) > 1 and ("%" in units or len(units.keys() - {""}) > 1):
            raise self._refusal(place, list(units.values())[1], "is not in the same unit as the values above")
        remarks = {
            "read decimal commas": mark == "," and any("," in cell for cell in numbers),
            "dropped thousands separators": any(("." if mark == "," else ",") in cell for cell in numbers),
            "read percentages as fractions": "%" in units,
            "dropped currency signs": bool(units.keys() - {"", "%"}),
        }
        for remark in filter(remarks.get, remarks):
            self.retyped[remark].append(place)
        return {cell: number.value for cell, number in numbers.items()}

    def _interpreted(self, place: int) -> Floats:
        counts = Counter(self.texts(place))
        meanings = {cell: np.nan for cell in counts if cell.casefold() in MISSING_NUMBERS}
        truths = {cell: TRUTH[cell.casefold()] for cell in counts if cell.casefold() in TRUTH}
        numbers = list(filter(readings, counts))
        if truths and all(readings(cell).get(".") in ((0, ""), (1, "")) for cell in numbers):
            meanings |= truths
            self.retyped["read yes and true as 1, no and false as 0"].append(place)
        if words := [cell for cell in counts if cell not in meanings and not readings(cell)]:
            if sum(map(counts.__getitem__, words)) >= sum(map(counts.__getitem__, numbers)):
                raise NotNumbersError(f"text, such as {words[0][:20]!r}")
            raise self._refusal(place, words[0], "is not a number; correct it, or --ignore the column")
        if self.typed_as_text is not None:
            meanings |= {cell: float(cell) for cell in numbers if cell not in self.typed_as_text}
        meanings |= self._values(place, [cell for cell in numbers if cell not in meanings])
        return np.array([meanings[cell] for cell in self.texts(place)])

    def numbers(self, place: int) -> Floats:
        """Return the column with NaN for missing values; raise NotNumbersError if it is mostly text."""
        values = self._interpreted(place) if (plain := self.plain[place]) is None else plain
        if np.isinf(values).any():
            raise self._refusal(place, self.texts(place)[np.isinf(values).argmax()], "is infinite")
        return values
