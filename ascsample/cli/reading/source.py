"""From a file's bytes to rows of text cells, or to an array."""

import codecs
import csv
import io
import re
import sys
import warnings
import zipfile
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..._optional import require
from ..._types import Floats

MAX_BYTES = 10**9
MAX_CELLS = 5 * 10**7
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file; save it as plain .xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it, or pipe it in",
    b"%PDF": "a PDF file, not a table",
    b"PAR1": "a Parquet file; save it as CSV",
}
# In order of preference: a comma may also be a decimal mark, and a space may be part of a name.
_DELIMITERS = "\t;|, "
_INVISIBLE = re.compile("[\ufeff\u200b]")


@dataclass
class Grid:
    """Rows of stripped cells, each with its line number in the file."""

    rows: list[list[str]]
    lines: list[int]
    delimiter: str = ""


def read_bytes(name: str) -> bytes:
    try:
        if name == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif Path(name).stat().st_size <= MAX_BYTES:
            with open(name, "rb") as file:
                content = file.read(MAX_BYTES + 1)
        else:
            raise ValueError(f"the file is larger than the limit of {MAX_BYTES:.0e} bytes")
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"the input is larger than the limit of {MAX_BYTES:.0e} bytes")
    return content


def _check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"the table has about {count} cells, and the limit is {MAX_CELLS:.0e}; npy has none")


def _decode(content: bytes, notes: list[str]) -> str:
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    even, odd = content[0:2000:2].count(0), content[1:2000:2].count(0)
    if encoding is None and max(even, odd) > max(len(content[:2000]) / 4, 10 * min(even, odd)):
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise ValueError(f"the file begins as {encoding} text but is damaged") from None
        text = content.decode("cp1252", errors="backslashreplace")
        notes.append("the file is not UTF-8, and was read as Windows-1252")
    text = text.rstrip("\x1a\0")  # end-of-file marks of old programs
    if "\0" in text:
        raise ValueError("the file is not text, xlsx or npy")
    return re.sub(
        "\r+\n?", lambda ends: "\n" if "\n" in ends[0] else "\n" * len(ends[0]), _INVISIBLE.sub("", text)
    )


def _records(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _sniff(lines: list[str]) -> str:
    """Take the delimiter that splits the most lines into one same number of cells."""
    sample = list(islice((line for line in lines if line.strip() and not line.startswith("#")), 60))

    def regularity(delimiter: str) -> float:
        try:
            widths = Counter(map(len, _records(sample, delimiter)))
        except csv.Error:
            return 0.0
        return max((count for width, count in widths.items() if width > 1), default=0) / max(
            widths.total(), 1
        )

    shares = {delimiter: regularity(delimiter) for delimiter in _DELIMITERS}
    best = max(shares.values())
    return (
        next(d for d in _DELIMITERS if shares[d] >= 0.7 * best)
        if best > 0.5
        else max("\t;|,", key=shares.__getitem__)
    )


def _parse_text(text: str) -> Grid:
    lines = [f"{line}\n" for line in text.split("\n")]
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)
    if declared:
        lines[0] = "\n"
    delimiter = declared[1] if declared else _sniff(lines)
    _check_cells(
        len(lines)
        + (
            len(re.findall(" +", text[: 10**6])) * len(text) // 10**6
            if delimiter == " "
            else text.count(delimiter)
        )
    )
    grid, reader, line = Grid([], [], delimiter), _records(lines, delimiter), 1
    try:
        for record in reader:
            if reader.line_num == len(lines) > line:
                raise csv.Error("a quotation mark is never closed")
            grid.rows.append([cell.strip() for cell in record])
            grid.lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"row {line}: {error}") from None
    return grid


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        text = "" if value != value else repr(value)
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be read as 1234
    return _INVISIBLE.sub("", str(value)).strip()


def _parse_workbook(content: bytes, wanted: str | None, notes: list[str]) -> Grid:
    pandas = require("pandas", "learn")
    require("openpyxl", "learn")
    try:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked <= MAX_BYTES:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
                sheets = pandas.read_excel(
                    io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
                )
    except Exception as error:  # a damaged archive fails in many ways
        raise ValueError(f"the file is a zip archive but not a readable xlsx workbook ({error})") from None
    if unpacked > MAX_BYTES:
        raise ValueError(f"the workbook unpacks to more than the limit of {MAX_BYTES:.0e} bytes")
    filled = [name for name, sheet in sheets.items() if sheet.size] or list(sheets)
    matches = [name for name in sheets if wanted is not None and name.casefold() == wanted.casefold()]
    if wanted is not None and not matches:
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {', '.join(sheets)}")
    name = matches[0] if matches else max(filled, key=lambda name: sheets[name].size)
    if wanted is None and len(filled) > 1:
        notes.append(f"read the sheet {name!r}, the largest of {len(filled)}; --sheet names another")
    rows = [[_cell_text(value) for value in row] for row in sheets[name].to_numpy().tolist()]
    return Grid(rows, list(range(1, len(rows) + 1)))


def _parse_array(content: bytes) -> Floats:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"the file is not a readable npy array of numbers ({error})") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"an npy file must hold a matrix of real numbers, got {array.dtype} of shape {array.shape}"
        )
    return np.asarray(array.reshape(len(array), -1), dtype=float)


def parse(content: bytes, sheet: str | None, notes: list[str]) -> Grid | Floats:
    """Tell the format from the content, since names mislead and standard input has none."""
    if content.startswith(b"\x93NUMPY"):
        return _parse_array(content)
    if content.startswith(b"PK\x03\x04"):
        return _parse_workbook(content, sheet, notes)
    for mark, description in _FOREIGN.items():
        if content.startswith(mark) and b"\0" in content[:4000]:
            raise ValueError(f"the file is {description}")
    return _parse_text(_decode(content, notes))
