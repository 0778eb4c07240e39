"""Rows of text, which are cut into cells only where the layout needs a look. pandas reads the bulk."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from ..._optional import require
from .options import Options

MAX_CELLS = 5 * 10**7
_SAMPLE = 30  # rows that a guess looks at
# In order of preference: a comma may also be a decimal mark, and a space may be part of a name.
_DELIMITERS = "\t;|, "
_NEARLY_AS_REGULAR = 0.7


class Record(NamedTuple):
    line: int  # its number in the file
    text: str
    width: int


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"the table has about {count} cells, and the limit is {MAX_CELLS:.0e}; npy has none")


@dataclass(frozen=True)
class Rows:
    """Rows that are not empty. The first `margin` cells of each are, and do not count."""

    records: Sequence[Record]
    delimiter: str
    margin: int = 0
    typed_as_text: set[str] | None = None  # in a workbook; its other cells are numbers beyond doubt

    def cells(self, record: Record) -> list[str]:
        return [cell.strip() for cell in next(_reader([record.text], self.delimiter))[self.margin :]]

    def only(self, records: Sequence[Record]) -> "Rows":
        return replace(self, records=records)

    def head(self, start: int = 0) -> list[list[str]]:
        return list(map(self.cells, self.records[start : start + _SAMPLE]))

    def middle(self) -> list[list[str]]:
        return self.head(len(self.records) // 2)

    def frame(self, places: list[int] | None = None, **options: Any) -> Any:
        """Let pandas read the rows. Columns are numbered from the margin."""
        width = max(record.width for record in self.records)
        frame = require("pandas", "learn").read_csv(
            io.BytesIO(b"\n".join([record.text.encode() for record in self.records])),
            sep=self.delimiter,
            header=None,
            names=range(width),
            usecols=places and [self.margin + place for place in places],
            skipinitialspace=True,
            keep_default_na=False,
            **options,
        )
        return frame.set_axis(frame.columns - self.margin, axis=1).loc[:, 0:]


def _squeezed(line: str) -> str:
    return re.sub("[ \t]{2,}|\t", " ", line).strip()


def _regularity(sample: list[str], delimiter: str) -> float:
    """Return the share of lines that the delimiter cuts into one same number of cells."""
    try:
        widths = Counter(map(len, _reader(map(_squeezed, sample) if delimiter == " " else sample, delimiter)))
    except csv.Error:
        return 0.0
    return max((count for width, count in widths.items() if width > 1), default=0) / max(widths.total(), 1)


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines such as 1,5 hold decimal commas: they stand right under one name, or are like 3,05."""
    top = [line.strip() for line in lines[: 2 * _SAMPLE]]
    is_number = [bool(re.fullmatch(r"[-+]?\d+(,\d+)?", line)) for line in top]
    start = is_number.index(True) if any(is_number) else len(top)
    below = " ".join(top[start:])
    if "," not in below or not all(is_number[i] or not top[i] for i in range(start, len(top))):
        return False
    name = top[start - 1] if start else ""
    return "," not in name and (name[:1].isalpha() or bool(re.search(r"-0,|,0\d", below)))


def _guess_delimiter(lines: list[str], notes: list[str], may_be_one_column: bool) -> str:
    if may_be_one_column and _is_one_column(lines):
        notes.append("read one column, whose commas are decimal marks; --delimiter , reads two")
        return "|"
    sample = list(islice((line for line in lines if line.strip() and not line.startswith("#")), 2 * _SAMPLE))
    shares = {delimiter: _regularity(sample, delimiter) for delimiter in _DELIMITERS}
    if (best := max(shares.values())) <= 0.5:
        return max(_DELIMITERS.strip(" "), key=shares.__getitem__)
    return next(delimiter for delimiter, share in shares.items() if share >= _NEARLY_AS_REGULAR * best)


def _quoted_records(lines: list[str], delimiter: str) -> Iterator[Record]:
    """A quoted cell may hold delimiters and line ends."""
    reader = _reader((f"{line}\n" for line in [*lines, ""]), delimiter)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > len(lines) > start:
                raise csv.Error("a quotation mark is never closed")
            yield Record(start + 1, "\n".join(lines[start : reader.line_num]), len(cells))
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(f"row {start + 1}: {error}") from None


def _records(lines: list[str], delimiter: str, has_quotes: bool) -> list[Record]:
    plain = (Record(number, line, line.count(delimiter) + 1) for number, line in enumerate(lines, 1))
    blank = f'{delimiter}" \t\u00a0'
    found = [
        each
        for each in (_quoted_records(lines, delimiter) if has_quotes else plain)
        if each.text.strip(blank)
    ]
    check_cells(sum(record.width for record in found))
    return found


def rows_of_text(text: str, options: Options, notes: list[str], may_be_one_column: bool) -> Rows:
    text = text.rstrip("\x1a\0").replace("\ufeff", "").replace("\u200b", "")  # end marks, and invisible ones
    lines = (re.sub("\r*\n|\r", "\n", text) if "\r" in text else text).split("\n")
    if "\0" in text:
        row = next(number for number, line in enumerate(lines, 1) if "\0" in line)
        raise ValueError(f"row {row} holds a NUL character, so the file is damaged or is not text")
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE)
    skipped = max(options.skip_rows or 0, bool(declared))
    comment = options.comment or "\n"
    lines = [
        "" if number < skipped or line.startswith(comment) else line for number, line in enumerate(lines)
    ]
    delimiter = options.delimiter or (
        declared[1] if declared else _guess_delimiter(lines, notes, may_be_one_column)
    )
    lines = list(map(_squeezed, lines)) if delimiter == " " else lines
    return Rows(_records(lines, delimiter, has_quotes='"' in text), delimiter)


def rows_of_cells(
    rows: Iterable[Sequence[Any]], typed_as_text: set[str] | None, delimiter: str = "\t"
) -> Rows:
    records = []
    for line, row in enumerate(rows, 1):
        if any(str(cell).strip() for cell in row):
            csv.writer(text := io.StringIO(), delimiter=delimiter).writerow(row)
            records.append(Record(line, text.getvalue().removesuffix("\r\n"), len(row)))
    return Rows(records, delimiter, typed_as_text=typed_as_text)
