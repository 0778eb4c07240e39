"""The table reader and its flags. What it drops or reinterprets it notes; what is ambiguous it refuses.

`source.read_sheet` calls the steps in their order:

1. `formats` opens the file as a `grid` of `cells`, with the help of `text` and `arff`.
2. `layout` finds the header and the rows in it, and `programs` what a laboratory program has added.
3. `turning` transposes the table if the samples are its columns.
4. `sheet` says which columns are measurements, labels or categories, and `numbers` reads them.
5. `samples` joins a sample sheet.

Those need the extra "learn". The options and their flags are here and need nothing, so a command can offer
them and still run without a file.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a user may say about a file. Whatever is left as None is guessed."""

    encoding: str | None = None
    sheet: str | None = None
    delimiter: str | None = None
    comment: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    transpose: bool = False
    header: str = "auto"
    decimal: str | None = None
    samples: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()


def _delimiter(text: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(delimiter.encode(errors="replace")) != 1 or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not tab, space, or one plain character")
    return delimiter


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the table (text, xlsx, Parquet, ARFF or npy; - is stdin)"
    ).add_argument
    add("--encoding", metavar="NAME", help="of text that is neither Unicode nor Windows-1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--delimiter", type=_delimiter, metavar="MARK", help="between cells: a character, tab or space")
    add("--comment", metavar="MARK", help="leave out the rows that begin with this; '' keeps them all")
    add("--skip-rows", type=_count, metavar="N", help="just so many rows stand above the table")
    add("--skip-footer", type=_count, metavar="N", help="just so many rows stand below it")
    add("--transpose", action="store_true", help="the file has a column for each observation")
    add("--header", choices=("auto", "yes", "no"), default="auto", help="is the first row one?")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    add("--samples", metavar="FILE", help="a sample sheet, matched to the table's rows or columns by name")
    patterns: dict[str, Any] = columns | {"metavar": "PATTERN"}
    add("--columns", **patterns, help="read only the file's columns that match, such as 'LFQ *'")
    add("--ignore", **columns, help="leave these columns out")
    add("--keep", **columns, help="use these columns though they look like an index, an ID or annotation")


def add_permission_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layout",
        choices=("auto", "table", "pairs", "lists"),
        default="auto",
        help="a 0/1 table; user and permission pairs; or each user with all of their permissions",
    )
    add_reading_flags(parser)


def reading_options(arguments: argparse.Namespace) -> FileOptions:
    return FileOptions(**{field.name: getattr(arguments, field.name) for field in fields(FileOptions)})
