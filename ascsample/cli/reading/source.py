"""Open a file of any kind that we read."""

import io
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._optional import require
from .cells import UNSAVED
from .layout import find_table
from .numbers import Columns
from .options import Options
from .rows import Rows, check_cells, rows_of_cells, rows_of_text
from .sheet import Sheet, naming

MAX_BYTES = 10**9
_PIECE = 2**24
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@contextmanager
def _failing_as(cause: str) -> Iterator[None]:
    """A damaged file makes a library fail in many ways. Its remarks on styles concern no data."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        raise ValueError(f"{cause}: {getattr(error, 'strerror', None) or error}") from None


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ValueError(f"it holds or unpacks to more than the limit of {MAX_BYTES:.0e} bytes")


def _read_bytes(name: str) -> bytes:
    """pandas unpacks the file as its ending says. Its size is counted first, in constant memory."""
    common = require("pandas.io.common", "learn")
    with _failing_as("cannot be read"), sys.stdin.buffer if name == "-" else open(name, "rb") as file:
        packing = common.infer_compression(name, "infer")
        with common.get_handle(file, "rb", compression=packing, is_text=False) as opened:
            if packing:
                while opened.handle.read(_PIECE):
                    _check_bytes(opened.handle.tell())
                opened.handle.seek(0)
            elif name != "-":
                _check_bytes(os.stat(name).st_size)
            content: bytes = opened.handle.read(MAX_BYTES + 1)
    _check_bytes(len(content))
    return content


def _decode(content: bytes, encoding: str | None, notes: list[str]) -> str:
    if encoding:
        with _failing_as(f"cannot be read as {encoding}"):
            return content.decode(encoding)
    match = require("charset_normalizer", "learn").from_bytes(content, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise ValueError("the file is not text, xlsx, Parquet or npy; if it is text, name its --encoding")
    if match.encoding == "cp1252" and not content.isascii():
        notes.append("the file is not UTF-8, and was read as Windows-1252; --encoding names another")
    return str(match)


def _sheet_cells(book: Any, wanted: str | None, notes: list[str]) -> tuple[str, Any]:
    """Return the name and the cells of the sheet that is wanted, or else of the largest visible one."""
    if wanted is None:
        names = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
    elif not (names := [name for name in book.sheet_names if name.casefold() == wanted.casefold()]):
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {', '.join(book.sheet_names)}")
    with _failing_as("the workbook is damaged"):
        sheets = book.parse(names, header=None, dtype=object, na_filter=False)
        name = max(sheets, key=lambda name: sheets[name].size)
    if wanted is None and len(book.sheet_names) > 1:
        notes.append(f"read the sheet {name!r}, the largest visible one; --sheet names another")
    return name, sheets[name].to_numpy(copy=True)


def _workbook_rows(content: bytes, wanted: str | None, notes: list[str]) -> Rows:
    pandas, openpyxl = require("pandas", "learn"), require("openpyxl", "learn")
    with _failing_as("the file is not a readable xlsx workbook"):
        _check_bytes(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        book = pandas.ExcelFile(io.BytesIO(content), engine="openpyxl")
        formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    name, cells = _sheet_cells(book, wanted, notes)
    rows = cells.tolist()
    if (cells == "").any():
        for row, saved, written in zip(rows, book.book[name].rows, formulas[name].rows, strict=False):
            for place, (value, formula) in enumerate(zip(saved[: len(row)], written, strict=False)):
                if formula.data_type == "f" and value.value is None and value.data_type == "n":
                    row[place] = UNSAVED
    return rows_of_cells(rows, typed_as_text={cell.strip() for cell in cells.flat if isinstance(cell, str)})


def _array_frame(content: bytes) -> Any:
    with _failing_as("the file is not a readable npy array of numbers"):
        array = np.load(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"an npy file must hold a matrix of real numbers, got {array.dtype} of shape {array.shape}"
        )
    return require("pandas", "learn").DataFrame(array.reshape(len(array), -1), dtype=float)


def _parquet_frame(content: bytes) -> Any:
    parquet = require("pyarrow.parquet", "learn")
    with _failing_as("the file is not readable as Parquet"):
        layout = parquet.read_metadata(io.BytesIO(content))
        check_cells(layout.num_rows * layout.num_columns)
        frame = require("pandas", "learn").read_parquet(io.BytesIO(content))
        return frame.reset_index(drop=frame.index.name is None and frame.index.dtype.kind == "i")


def _arff_frame(text: str) -> Any:
    from scipy.io import arff

    with _failing_as("the file is not readable as ARFF"):
        records = arff.loadarff(io.StringIO(text, newline=None))[0]
    names = records.dtype.names
    return require("pandas", "learn").DataFrame(
        {
            name: records[name].astype(str) if records[name].dtype.kind == "S" else records[name]
            for name in names
        }
    )


def _open(name: str, options: Options, notes: list[str], may_be_one_column: bool) -> Any:
    """Return Rows, or a DataFrame where the format has typed columns."""
    content = _read_bytes(name)
    # Standard input has no ending to go by.
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return _array_frame(content)
    if content.startswith(b"PK\3\4"):
        return _workbook_rows(content, options.sheet, notes)
    if name.lower().endswith((".parquet", ".pq")):
        return _parquet_frame(content)
    text = _decode(content, options.encoding, notes).removeprefix("\ufeff")
    del content
    if re.search(r"^@relation\s", text[: _PIECE // 64], re.IGNORECASE | re.MULTILINE):
        return _arff_frame(text)
    return rows_of_text(text, options, notes, may_be_one_column)


def read_sheet(
    name: str,
    options: Options,
    hints: Collection[str | None] = (),
    rearrange: Callable[[Rows, list[str]], Rows] = lambda rows, notes: rows,
) -> Sheet:
    """Read the file `name`, or standard input for "-". `hints` are names to expect in its header."""
    source = "standard input" if name == "-" else name
    expected = {hint.casefold() for hint in hints if hint}
    notes: list[str] = []
    with naming(source):
        found = _open(name, options, notes, may_be_one_column=not expected)
        if isinstance(found, Rows):
            header, body = find_table(found, options, expected, notes, rearrange)
            labels = [row[0] for row in found.head()]
            return Sheet(source, Columns.of_rows(body, options.decimal), header, options, notes, labels)
        header = None if found.columns.dtype.kind == "i" else list(map(str, found.columns))
        if options.transpose and header:
            raise ValueError("--transpose serves text, xlsx and npy; this format names its own columns")
        return Sheet(
            source, Columns.of_frame(found.T if options.transpose else found), header, options, notes, []
        )
