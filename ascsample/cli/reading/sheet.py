"""A user's table, ready to be asked for labels and numbers."""

import argparse
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._optional import require
from ..._types import Bools, Floats
from .cells import MISSING_LABELS, TICKS, as_number
from .layout import find_table
from .numbers import NotNumbersError, NumberReader
from .source import Grid, parse, read_bytes

_ID_NAME = re.compile(
    r"(?i:id|idx|index|row|rownames?|row[ _.]?(no|num|number)|#|unnamed: ?0(\.\d)?"
    r"|.*[ _.-]id|id[ _.-].*)|.*[a-z]I[Dd]"
)


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table (CSV, TSV, xlsx or npy; - is standard input)")
    group.add_argument(
        "--header", choices=("auto", "yes", "no"), default="auto", help="is the first row one?"
    )
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    group.add_argument("--ignore", **columns, help="leave these columns out")
    group.add_argument("--keep", **columns, help="use these columns though they look like an index or an ID")


def _tidy(name: str) -> str:
    """Give one spelling to names that look alike: accents composed, and any gap a single space."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _list(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:8]))
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


@dataclass(frozen=True)
class Numbers:
    names: list[str]
    values: Floats
    row_names: list[str] | None  # from a skipped column with no repeats


class Sheet:
    """`frame` holds text, or floats for npy, and its index holds the rows' numbers in the file."""

    def __init__(
        self,
        source: str,
        frame: Any,
        header: list[str] | None,
        delimiter: str,
        arguments: argparse.Namespace,
        notes: list[str],
    ) -> None:
        self.source, self.frame, self.notes, self.has_header = source, frame, notes, header is not None
        self.skipped: dict[str, str] = {}
        self._header, self._delimiter, self._arguments = header, delimiter, arguments
        self._is_text = frame.dtypes.iloc[0].kind == "O"

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, wanted: str) -> str:
        """Return the column that a user means, in whatever letter case."""
        names, written = self.names, self._header or self.names
        if self._header is None and wanted.isdecimal():
            wanted = f"x{wanted}"
        exact = [name for name, text in zip(names, written, strict=True) if wanted in (name, text)]
        matches = exact or [name for name in names if _fold(name) == _fold(wanted)]
        if len(matches) > 1:
            raise ValueError(f"{self.source}: {wanted!r} could mean any of the columns {_list(matches)}")
        if not matches:
            near = difflib.get_close_matches(wanted, names, 1)
            hint = f"did you mean {near[0]!r}?" if near else f"the columns are {_list(names)}"
            raise ValueError(f"{self.source}: there is no column {wanted!r}; {hint}")
        return matches[0]

    def _read(self, names: list[str]) -> Iterator[Floats | str]:
        """Yield each column's numbers, or the reason why it has none."""
        places = self.frame.columns.get_indexer(names)
        reader = NumberReader(self.frame, self._delimiter, self._arguments.decimal) if self._is_text else None
        with _naming(self.source):
            for name, place in zip(names, places, strict=True):
                try:
                    values = reader.read(place) if reader else self.frame.to_numpy()[:, place]
                except NotNumbersError as reason:
                    yield str(reason)
                    continue
                if np.isinf(values).any():
                    raise ValueError(
                        f"row {self.frame.index[np.isinf(values).argmax()]}, column {name!r} is infinite"
                    )
                yield values
        for remark, columns in reader.retyped.items() if reader else ():
            self.notes.append(f"{remark} in {_list(columns)}")

    def texts(self, name: str) -> list[str | None]:
        """Return a column as labels, with None where one is missing."""
        if not self._is_text:
            return [None if value != value else f"{value:.15g}" for value in self.frame[name]]
        return [None if cell.casefold() in MISSING_LABELS else _tidy(cell) for cell in self.frame[name]]

    def identifiers(self, name: str) -> list[str]:
        """Return a column of names, none of which may be empty. Even NA can be a name."""
        cells = [_tidy(cell) for cell in self.frame[name]] if self._is_text else self.texts(name)
        if blank := [row for row, cell in zip(self.frame.index, cells, strict=True) if not cell]:
            raise ValueError(f"{self.source}: row {blank[0]}, column {name!r}: a name is missing")
        return [str(cell) for cell in cells]

    def read_ticks(self) -> None:
        """In a table of ticks, read x or ✓ as 1; and an empty cell as 0, if no cell says 0."""
        if not self._is_text:
            return
        cells = self.frame.to_numpy(object, copy=True)
        ticks = self.frame.isin(TICKS).to_numpy()
        cells[ticks] = "1"
        is_flags = np.isin(cells.astype("U2"), ("", "0", "1")).all(axis=0) & (cells != "").any(axis=0)
        blanks = (cells == "") & is_flags & ~np.any(cells[:, is_flags] == "0")
        cells[blanks] = "0"
        if ticks[:, is_flags].any() or blanks.any():
            self.frame.iloc[:, is_flags] = cells[:, is_flags]
            self.notes.append("read ticks as 1 and empty cells as 0")

    def labels(self, name: str, as_text: bool = False) -> tuple[Any, Bools]:
        """Return a column as numbers if it can be, else as text; and which rows have a value."""
        if not as_text:
            (values,) = self._read([name])
            if not isinstance(values, str):
                return values, ~np.isnan(values)
        texts, spellings = self.texts(name), dict[str, str]()
        merged = [
            text and spellings.setdefault(unicodedata.normalize("NFKC", text).casefold(), text)
            for text in texts
        ]
        if changed := {text for text, new in zip(texts, merged, strict=True) if text and text != new}:
            self.notes.append(f"in {name!r}, ignored the letter case of {_list(sorted(changed))}")
        return np.array([text or "" for text in merged]), np.array([text is not None for text in merged])

    def _index_reason(self, name: str, place: int, values: Floats) -> str | None:
        if (
            self._header is not None
            and not self._header[place]
            and place == 0
            and np.unique(values).size == values.size
        ):
            return "an index"
        if np.any(values % 1 > 0):
            return None
        is_flag = np.unique(values).size <= 2 < values.size
        if self._header is not None and _ID_NAME.fullmatch(name) and not is_flag:
            return "an ID"
        counts_up = values.size >= 5 and np.all(np.diff(values) == 1)
        return "an index: it counts up by one" if counts_up and (place == 0 or values[0] in (0, 1)) else None

    def numbers(self, without: Collection[str] = (), missing_ok: bool = False) -> Numbers:
        """Return the columns that hold measurements, and record in `skipped` why the others do not."""
        ignored, kept = (
            {self.find(name) for name in names} for names in (self._arguments.ignore, self._arguments.keep)
        )
        places = {name: place for place, name in enumerate(self.names)}
        self.skipped = dict.fromkeys(sorted(ignored, key=places.__getitem__), "--ignore")
        candidates = [name for name in places if name not in ignored and name not in without]
        if self._is_text and self._header:  # an ID may mix numbers and text, so it is known by name
            for name in candidates:
                if (
                    name not in kept
                    and _ID_NAME.fullmatch(name)
                    and any(text and not as_number(text) for text in self.texts(name))
                ):
                    self.skipped[name] = "an ID"
        candidates, columns = [name for name in candidates if name not in self.skipped], {}
        for name, values in zip(candidates, self._read(candidates), strict=True):
            if isinstance(values, str):
                self.skipped[name] = values
            elif np.isnan(values).all():
                self.skipped[name] = "empty"
            elif name not in kept and (reason := self._index_reason(name, places[name], values)):
                self.skipped[name] = f"{reason}; --keep uses it"
            else:
                columns[name] = values
        if not columns:
            why = "; ".join(f"{name!r} is {reason}" for name, reason in list(self.skipped.items())[:3])
            raise ValueError(f"{self.source}: there is no column of numbers to use{why and f' ({why})'}")
        matrix = np.column_stack(list(columns.values()))
        if (gaps := np.argwhere(np.isnan(matrix))).size:
            first = f"row {self.frame.index[gaps[0, 0]]}, column {list(columns)[gaps[0, 1]]!r}"
            if not missing_ok:
                raise ValueError(
                    f"{self.source}: {first}: a value is missing; fill it in, or drop the row or the column"
                )
            self.notes.append(
                f"{len(gaps)} missing values are left out column by column, the first in {first}"
            )
        return Numbers(list(columns), matrix, self._row_names())

    def _row_names(self) -> list[str] | None:
        """Prefer an ID or a name to an index, which says only where a row stands."""
        unused = [name for name in self.names if name in self.skipped and self.skipped[name] != "--ignore"]
        for name in sorted(unused, key=lambda name: self.skipped[name].startswith("an index")):
            texts = [text for text in self.texts(name) if text]
            if len(set(texts)) == len(self.frame):
                return texts
        return None

    def skipped_lines(self) -> list[str]:
        lines = [f"skipped the column {name!r}: {reason}" for name, reason in self.skipped.items()]
        return (
            lines
            if len(lines) <= 20
            else [*lines[:19], f"skipped {len(lines) - 19} more columns; --json lists them"]
        )


def _distinct(header: list[str], notes: list[str]) -> list[str]:
    names, taken = [], set(header)
    seen: Counter[str] = Counter()
    for place, text in enumerate(header):
        name = text
        while not name or seen[name] or (name != text and name in taken):
            name = f"{text} ({seen[text] + 1})" if text and name == text else f"{name or 'x'}{place}"
        if text and name != text:
            notes.append(f"column {place + 1} repeats the name {text!r}, and is called {name!r}")
        seen.update({name, text} - {""})
        names.append(name)
    return names


def read_sheet(name: str, arguments: argparse.Namespace, hints: Collection[str | None] = ()) -> Sheet:
    """Read the file `name`, or standard input for "-". `hints` are names to expect in its header."""
    pandas, notes = require("pandas", "learn"), list[str]()
    source = "standard input" if name == "-" else name
    with _naming(source):
        content = parse(read_bytes(name), arguments.sheet, notes)
        if isinstance(content, Grid):
            header, body = find_table(
                content, arguments.header, {hint.casefold() for hint in hints if hint}, notes
            )
            frame, delimiter = (
                pandas.DataFrame(np.array(body.rows, object), body.lines, dtype=object),
                body.delimiter,
            )
        else:
            header, frame, delimiter = None, pandas.DataFrame(content, range(1, len(content) + 1)), ""
    header = header and [_tidy(text) for text in header]
    frame.columns = _distinct(header or [""] * frame.shape[1], notes)
    return Sheet(source, frame, header, delimiter, arguments, notes)
