"""Open a file of any kind that we read."""

import io
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..._optional import require
from .cells import UNSAVED, stored_text
from .grid import Grid, Row, check_cells
from .layout import find_table, trimmed
from .options import Options
from .sheet import Sheet
from .text import cut_text

MAX_BYTES = 10**9
_PIECE = 2**24
_HEAD = 2**18  # bytes in which a format must show itself, since comments may stand before ARFF's @relation
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@contextmanager
def _failing_as(cause: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """A damaged file makes a library fail in many ways. Its warnings on styles concern no data."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except kind as error:
        raise ValueError(f"{cause}: {getattr(error, 'strerror', None) or error}") from None


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ValueError(f"it holds or unpacks to more than the limit of {MAX_BYTES:.0e} bytes")


def _read_bytes(name: str) -> io.BytesIO:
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
    return io.BytesIO(content)


def _decode(file: io.BytesIO, encoding: str | None, notes: list[str]) -> str:
    with file:  # closing it frees the bytes, which a large table needs room for
        content = file.getvalue()
    if encoding:
        with _failing_as(f"cannot be read as {encoding}"):
            return content.decode(encoding)
    # The library's measure of garbled prose would reject tables of signs such as x|x, and it can take any
    # bytes for one line of Chinese. Bytes that are valid Unicode are hardly ever meant as Windows-1252.
    matches = require("charset_normalizer", "learn").from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=np.inf
    )
    has_lines = re.search(b"[\r\n]", content)
    readable = (match for match in matches if not has_lines or re.search("[\r\n]", str(match)))
    match = min(readable, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise ValueError("the file is not text, xlsx, Parquet or npy; if it is text, name its --encoding")
    if match.encoding == "cp1252" and not content.isascii():
        notes.append("the file is not UTF-8, and was read as Windows-1252; --encoding names another")
    return str(match)


def _workbook_text(file: io.BytesIO, wanted: str | None, notes: list[str]) -> str:
    """Return the sheet that is wanted, or else the largest visible one, with tabs between its cells."""
    pandas = require("pandas", "learn")
    with _failing_as("the file is not a readable xlsx workbook"):
        _check_bytes(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()))
        book = pandas.ExcelFile(file, engine="openpyxl")
        formulas = require("openpyxl", "learn").load_workbook(file, read_only=True)
    if wanted is None:
        names = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
    elif not (names := [name for name in book.sheet_names if name.casefold() == wanted.casefold()]):
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {', '.join(book.sheet_names)}")
    with _failing_as("the workbook is damaged"):
        sheets = pandas.read_excel(book, names, header=None, dtype=object, na_filter=False)
        name = max(sheets, key=lambda name: sheets[name].size)
    if wanted is None and len(book.sheet_names) > 1:
        notes.append(f"read the sheet {name!r}, the largest visible one; --sheet names another")
    cells = sheets[name].map(stored_text)
    if cells.shape != (formulas[name].max_row, formulas[name].max_column) or (cells == "").any(axis=None):
        for saved, written in zip(*(chain(*each[name].rows) for each in (book.book, formulas)), strict=False):
            if written.data_type == "f" and saved.value is None and saved.data_type == "n":
                cells.loc[written.row - 1, written.column - 1] = UNSAVED
    return str(cells.to_csv(sep="\t", header=False, index=False))


def _array_frame(file: io.BytesIO) -> Any:
    with _failing_as("the file is not a readable npy array of numbers"):
        array = np.load(file, allow_pickle=False)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"an npy file must hold a matrix of real numbers, got {array.dtype} of shape {array.shape}"
        )
    return require("pandas", "learn").DataFrame(array.reshape(len(array), -1), dtype=float)


def _parquet_frame(file: io.BytesIO) -> Any:
    parquet = require("pyarrow.parquet", "learn")
    with _failing_as("the file is not readable as Parquet"):
        layout = parquet.read_metadata(file)
        check_cells(layout.num_rows * layout.num_columns)
        frame = require("pandas", "learn").read_parquet(file)
        return frame.reset_index(drop=frame.index.name is None and frame.index.dtype.kind == "i")


def _arff_frame(text: str) -> Any:
    from scipy.io import arff

    with _failing_as("the file is not readable as ARFF"):
        records, _ = arff.loadarff(io.StringIO(text.removeprefix("\ufeff"), newline=None))
    return require("pandas", "learn").DataFrame(records)


def _open(name: str, options: Options, notes: list[str], may_be_one_column: bool) -> Any:
    """Return a Grid, or a DataFrame where the format has typed columns."""
    file = _read_bytes(name)
    head = file.getvalue()[:_HEAD]  # standard input has no ending to go by
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return _array_frame(file)
    if head.startswith(b"PK\3\4"):
        return cut_text(_workbook_text(file, options.sheet, notes), replace(options, delimiter="\t"), notes)
    if name.lower().endswith((".parquet", ".pq")):
        return _parquet_frame(file)
    if re.search(rb"(?im)^[^\w%]{0,3}@relation\s", head):
        return _arff_frame(_decode(file, options.encoding, notes))
    return cut_text(_decode(file, options.encoding, notes), options, notes, may_be_one_column)


def _typed_table(frame: Any, transpose: bool) -> tuple[Row, Grid]:
    header = [] if frame.columns.dtype.kind == "i" else list(map(str, frame.columns))
    if transpose and header:
        raise ValueError("--transpose serves text, xlsx and npy; this format names its own columns")
    arrow = require("pyarrow", "learn")
    return header, Grid.of(
        arrow.array(cells) if cells.dtype.kind in "biuf" else arrow.array(cells.astype("string"), "string")
        for _, cells in (frame.T if transpose else frame).items()
    )


def read_sheet(
    name: str,
    options: Options,
    hints: Collection[str | None] = (),
    rearrange: Callable[[Grid, list[str]], Grid] = lambda grid, notes: grid,
) -> Sheet:
    """Read the file `name`, or standard input for "-". `hints` are names to expect in its header."""
    source = "standard input" if name == "-" else name
    expected = {hint.casefold() for hint in hints if hint}
    notes: list[str] = []
    with _failing_as(source, ValueError):
        found = _open(name, options, notes, may_be_one_column=not expected)
        if isinstance(found, Grid):
            found = rearrange(trimmed(found, options), notes)
            header, grid = find_table(found, options, expected, notes)
        else:
            header, grid = _typed_table(found, options.transpose)
    require("pyarrow", "learn").default_memory_pool().release_unused()  # room for the matrix of numbers
    return Sheet(source, header, grid, options, notes)
