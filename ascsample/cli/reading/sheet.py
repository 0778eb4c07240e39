"""A user's table, ready to be asked for labels and numbers."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._types import Bools, Floats
from .cells import MISSING_LABELS, readings
from .numbers import Columns, NotNumbersError
from .options import Options

_ID_NAME = re.compile(
    r"(?i:id|idx|index|row|rownames?|row[ _.]?(no|num|number)|#|unnamed: ?0(\.\d)?"
    r"|.*[ _.-]id|id[ _.-].*)|.*[a-z]I[Dd]"
)
_FEWEST_COUNTED = 5  # fewer values may count up by chance
_IGNORED = "--ignore"
_ID, _INDEX, _COUNTER = (
    f"{what}; --keep uses it" for what in ("an ID", "an index", "an index: it counts up by one")
)


def _tidy(name: str) -> str:
    """Give one spelling to names that look alike: accents composed, and any gap a single space."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _list(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:8]))
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


@contextmanager
def naming(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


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


@dataclass(frozen=True)
class Numbers:
    names: list[str]
    values: Floats
    row_names: list[str] | None  # from a skipped column with no repeats
    first_gap: str | None  # where the first missing value is


class Sheet:
    """`first_cells` are those of the file's first rows, among which a user may look for a column."""

    def __init__(
        self,
        source: str,
        columns: Columns,
        header: list[str] | None,
        options: Options,
        notes: list[str],
        first_cells: list[str],
    ) -> None:
        width = len(columns.plain)
        # A delimiter at the end of each row makes a column with neither name nor values.
        while (
            width > max(len(header or ()), 1)
            and (last := columns.plain[width - 1]) is not None
            and np.isnan(last).all()
        ):
            width -= 1
        self._written = [*map(_tidy, header or ()), *[""] * width][:width]
        self.names = columns.names = _distinct(self._written, notes)
        self.source, self.columns, self.notes, self.options = source, columns, notes, options
        self.lines = columns.lines
        self.has_header = header is not None
        self.skipped: dict[str, str] = {}
        self._places = {name: place for place, name in enumerate(self.names)}
        self._first_cells = first_cells

    def find(self, wanted: str) -> str:
        """Return the column that a user means, in whatever letter case."""
        if not self.has_header and wanted.isdecimal():
            wanted = f"x{wanted}"
        exact = [name for name, text in zip(self.names, self._written, strict=True) if wanted in (name, text)]
        matches = exact or [name for name in self.names if _fold(name) == _fold(wanted)]
        if len(matches) > 1:
            raise ValueError(f"{self.source}: {wanted!r} could mean any of the columns {_list(matches)}")
        if matches:
            return matches[0]
        near = difflib.get_close_matches(wanted, self.names, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"the columns are {_list(self.names)}"
        if not self.options.transpose and _fold(wanted) in map(_fold, self._first_cells):
            hint = "a row has that name, so try --transpose"
        raise ValueError(f"{self.source}: there is no column {wanted!r}; {hint}")

    def _cells(self, name: str) -> list[str]:
        with naming(self.source):
            return self.columns.texts(self._places[name])

    def texts(self, name: str) -> list[str | None]:
        """Return a column as labels, with None where one is missing."""
        labels = {
            cell: None if cell.casefold() in MISSING_LABELS else _tidy(cell)
            for cell in set(self._cells(name))
        }
        return [labels[cell] for cell in self._cells(name)]

    def identifiers(self, name: str) -> list[str]:
        """Return a column of names, none of which may be empty. Even NA can be a name."""
        if "" in (cells := self._cells(name)):
            raise ValueError(
                f"{self.source}: {self.columns.where(cells.index(''), self._places[name])}: a name is missing"
            )
        return list(map(_tidy, cells))

    def _read(self, names: list[str]) -> list[Floats | str]:
        """Return each column's numbers, or the reason why it has none."""
        places = [self._places[name] for name in names]
        self.columns.load(place for place in places if self.columns.plain[place] is None)
        found: list[Floats | str] = []
        with naming(self.source):
            for place in places:
                try:
                    found.append(self.columns.numbers(place))
                except NotNumbersError as reason:
                    found.append(str(reason))
        for remark, retyped in self.columns.retyped.items():
            if concerned := [self.names[place] for place in sorted(set(retyped) & set(places))]:
                self.notes.append(f"{remark} in {_list(concerned)}")
        return found

    def labels(self, name: str, as_text: bool = False) -> tuple[Any, Bools]:
        """Return a column as numbers if it can be, else as text; and which rows have a value."""
        if not as_text and not isinstance(values := self._read([name])[0], str):
            return values, ~np.isnan(values)
        texts, spellings = self.texts(name), dict[str, str]()
        merged = [
            text and spellings.setdefault(unicodedata.normalize("NFKC", text).casefold(), text)
            for text in texts
        ]
        if changed := {text for text, new in zip(texts, merged, strict=True) if text and text != new}:
            self.notes.append(f"in {name!r}, ignored the letter case of {_list(sorted(changed))}")
        return np.array([text or "" for text in merged]), np.array([text is not None for text in merged])

    def _is_worded_id(self, name: str) -> bool:
        """An ID may mix numbers and text, so it is known by its name."""
        is_plain = self.columns.plain[self._places[name]] is not None
        return (
            not is_plain
            and bool(_ID_NAME.fullmatch(name))
            and any(text and not readings(text) for text in self.texts(name))
        )

    def _bookkeeping(self, name: str, values: Floats) -> str | None:
        """Say if a column of numbers only counts or names the rows."""
        is_first = self._places[name] == 0
        if self.has_header and is_first and not self._written[0] and np.unique(values).size == values.size:
            return _INDEX
        if np.any(values > np.floor(values)):
            return None
        if _ID_NAME.fullmatch(name) and not np.unique(values).size <= 2 < values.size:
            return _ID
        counts_up = values.size >= _FEWEST_COUNTED and np.all(np.diff(values) == 1)
        return _COUNTER if counts_up and (is_first or values[0] in (0, 1)) else None

    def numbers(
        self, without: Collection[str] = (), missing_ok: bool = False, remedy: str = "fill it in"
    ) -> Numbers:
        """Return the columns that hold measurements, and record in `skipped` why the others do not."""
        ignored, kept = (
            {self.find(name) for name in names} for names in (self.options.ignore, self.options.keep)
        )
        self.skipped = {name: _IGNORED for name in self.names if name in ignored}
        candidates = [name for name in self.names if name not in ignored and name not in without]
        self.skipped |= {
            name: "an ID" for name in candidates if name not in kept and self._is_worded_id(name)
        }
        candidates, columns = [name for name in candidates if name not in self.skipped], {}
        for name, values in zip(candidates, self._read(candidates), strict=True):
            if isinstance(values, str) or np.isnan(values).all():
                self.skipped[name] = values if isinstance(values, str) else "empty"
            elif name not in kept and (reason := self._bookkeeping(name, values)):
                self.skipped[name] = reason
            else:
                columns[name] = values
        if not columns:
            why = "; ".join(f"{name!r} is {reason}" for name, reason in list(self.skipped.items())[:3])
            raise ValueError(f"{self.source}: there is no column of numbers to use{why and f' ({why})'}")
        matrix, names, first_gap = np.array(list(columns.values())).T, list(columns), None
        if (gaps := np.isnan(matrix)).any():
            row, column = divmod(int(gaps.argmax()), len(names))
            first_gap = self.columns.where(row, self._places[names[column]])
            if not missing_ok:
                raise ValueError(f"{self.source}: {first_gap}: a value is missing; {remedy}")
        return Numbers(names, matrix, self._row_names(), first_gap)

    def _row_names(self) -> list[str] | None:
        """Prefer an ID or a name to an index, which says only where a row stands."""
        unused = [name for name in self.names if self.skipped.get(name, _IGNORED) != _IGNORED]
        for name in sorted(unused, key=lambda name: self.skipped[name] in (_INDEX, _COUNTER)):
            values = self.columns.plain[self._places[name]]
            is_whole = (
                values is not None and self.skipped[name] in (_INDEX, _COUNTER) and not np.any(values % 1)
            )
            texts = (
                [f"{value:.0f}" for value in values]
                if values is not None and is_whole
                else list(filter(None, self.texts(name)))
            )
            if len(set(texts)) == len(self.lines):
                return texts
        return None

    def skipped_lines(self) -> list[str]:
        lines = [f"skipped the column {name!r}: {reason}" for name, reason in self.skipped.items()]
        return (
            lines
            if len(lines) <= 20
            else [*lines[:19], f"skipped {len(lines) - 19} more columns; --json lists them"]
        )
