"""Open a user's file, unpack it, and hand it to the library that reads its format."""

import bz2
import gzip
import io
import lzma
import os
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import IO, Any

import chardet
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from . import FileOptions
from .arff import is_arff, read_arff
from .cells import UNSAVED, stored_text
from .grid import INDEX, Grid, Table, check_cells
from .text import cut_text

MAX_BYTES = 10**9
_PIECE = 2**24  # bytes that are unpacked at a time, to be counted
# A table has too few words to tell code pages apart: each further one that was tried (Mac Roman, 1250,
# 1251, Shift-JIS, GBK) garbled some Windows-1252 headers, such as those with µ, ° or €.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ASCII_SAMPLE = 2**16  # where no byte is past 127, so many tell UTF-16 from ASCII

# How the files of each format begin.
_PARQUET = b"PAR1"
_WORKBOOK = b"PK\3\4"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


@contextmanager
def failing_as(cause: str, kind: type[Exception] = Exception) -> Iterator[None]:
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


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    """Open the archive's one table. Folders do not count, nor the hidden files that Finder adds."""
    archive = zipfile.ZipFile(file)
    files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    shown = [name for name in files if not PurePath(name).name.startswith(".")]
    if len(shown) != 1:
        raise ValueError(f"the archive must hold one table, and holds {', '.join(shown[:5]) or 'none'}")
    return archive.open(shown[0])


_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _read_bytes(name: str) -> io.BytesIO:
    """Unpack as the ending says. The size is counted first, in constant memory."""
    with failing_as("cannot be read"), ExitStack() as stack:
        if name == "-":
            source: IO[bytes] = sys.stdin.buffer
        else:
            _check_bytes(os.stat(name).st_size)
            source = file = stack.enter_context(open(name, "rb"))
            unpack = _UNPACKERS.get(PurePath(name).suffix.lower())
            # The ending of a Parquet file tells of the compression inside it.
            if unpack and not file.peek().startswith(_PARQUET):
                source = stack.enter_context(unpack(file))
                while source.read(_PIECE):
                    _check_bytes(source.tell())
                source.seek(0)
        content = source.read(MAX_BYTES + 1)
    _check_bytes(len(content))
    return io.BytesIO(content)


def _decode(file: io.BytesIO, encoding: str | None, notes: list[str]) -> str:
    with file:  # closing it frees the bytes, which a large table needs room for
        content = file.getvalue()
    if not encoding:
        encoding = chardet.detect(
            content,
            include_encodings=_ENCODINGS,
            max_bytes=_ASCII_SAMPLE if content.isascii() else MAX_BYTES,
            no_match_encoding=None,
            compat_names=False,
        )["encoding"]
        if encoding is None:
            raise ValueError("the file is not text, xlsx, Parquet or npy; if it is text, name its --encoding")
        if encoding == "cp1252":
            notes.append("the file is not UTF-8, and was read as Windows-1252; --encoding names another")
    with failing_as(f"cannot be read as {encoding}"):
        return content.decode(encoding)


def _unsaved_formulas(values: Any, formulas: Any) -> Iterator[tuple[int, int]]:
    """Yield their places, from one sheet that was opened in both ways."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # the size that a sheet declares may be far too small or too large
    for saved_row, written_row in zip(values.rows, formulas.rows, strict=True):
        for saved, written in zip(saved_row, written_row, strict=True):
            if written.data_type == "f" and saved.value is None and saved.data_type == "n":
                yield written.row - 1, written.column - 1


def _workbook_text(file: io.BytesIO, wanted: str | None, notes: list[str]) -> str:
    """Return the sheet that is wanted, or else the largest visible one, with tabs between its cells."""
    with failing_as("the file is not a readable xlsx workbook"):
        _check_bytes(sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()))
        book = pd.ExcelFile(file, engine="openpyxl")
        formulas = openpyxl.load_workbook(file, read_only=True)
    if wanted is None:
        names = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
    elif not (names := [name for name in book.sheet_names if name.casefold() == wanted.casefold()]):
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {', '.join(book.sheet_names)}")
    with failing_as("the workbook is damaged"):
        sheets = pd.read_excel(book, names, header=None, dtype=object, na_filter=False)
        name = max(sheets, key=lambda name: sheets[name].size)
    if wanted is None and len(book.sheet_names) > 1:
        notes.append(f"read the sheet {name!r}, the largest visible one; --sheet names another")
    cells = sheets[name].map(stored_text)
    formulas[name].reset_dimensions()
    if any(cell.data_type == "f" for row in formulas[name].rows for cell in row):
        for place in _unsaved_formulas(book.book[name], formulas[name]):
            cells.loc[place] = UNSAVED
    return str(cells.sort_index(axis=0).sort_index(axis=1).to_csv(sep="\t", header=False, index=False))


def _typed_table(frame: Any, options: FileOptions, indexes: Iterable[Any] = ()) -> Table:
    """Columns that are only numbered have no names, and so are turned here, as numbers."""
    if frame.empty:
        raise ValueError("the table has no rows, or no columns")
    has_header = frame.columns.dtype.kind != "i"
    if options.transpose and not has_header:
        frame = frame.T
    columns = (
        pa.array(cells) if cells.dtype.kind in "biuf" else pa.array(cells.astype("string"), "string")
        for _, cells in frame.items()
    )
    return Table(
        grid=Grid.of(columns),
        header=[str(name).strip() for name in frame.columns] if has_header else [],
        aside=dict.fromkeys(map(str, indexes), INDEX),
        categories=list(map(str, frame.select_dtypes("category"))),
        is_typed=True,
    )


def _read_array(file: io.BytesIO, options: FileOptions) -> Table:
    with failing_as("the file is not a readable npy array of numbers"):
        array = np.load(file, allow_pickle=False)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"an npy file must hold a matrix of real numbers, got {array.dtype} of shape {array.shape}"
        )
    return _typed_table(pd.DataFrame(array.reshape(len(array), -1), dtype=float), options)


def _read_parquet(file: io.BytesIO, options: FileOptions) -> Table:
    with failing_as("the file is not readable as Parquet"):
        layout = parquet.read_metadata(file)
        check_cells(layout.num_rows * layout.num_columns)
        frame = pd.read_parquet(file)
    frame = frame.reset_index([name for name in frame.index.names if name in frame.columns], drop=True)
    whole = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind == "i")
    # Another program may have kept the columns of pandas' index, but not the record of what they are.
    indexes = (name for name in whole if name not in frame or str(name).startswith("__index_level_"))
    return _typed_table(whole, options, indexes)


def open_table(name: str, options: FileOptions, notes: list[str], may_be_one_column: bool) -> Table:
    """Tell the format by the content, since standard input has no ending to go by."""
    file = _read_bytes(name)
    head = file.getvalue()[:8]
    is_parquet = head.startswith(_PARQUET) and file.getvalue().endswith(_PARQUET)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_array(file, options)
    if head.startswith(_WORKBOOK):
        text = _workbook_text(file, options.sheet, notes)
        return Table(grid=cut_text(text, replace(options, delimiter="\t"), notes))
    if head.startswith(_OLD_WORKBOOK):
        raise ValueError("it is an old .xls workbook or has a password; save it as plain xlsx or CSV")
    if is_parquet or name.lower().endswith(".parquet"):
        return _read_parquet(file, options)
    texts = [_decode(file, options.encoding, notes)]  # handed on from a list, so that its user can free it
    if is_arff(texts[0]):
        return _typed_table(read_arff(texts.pop(), notes), options)
    return Table(grid=cut_text(texts.pop(), options, notes, may_be_one_column))
