"""A user's table, ready to be asked for labels and measurements.

`Sheet` names the columns, and says which of them are measurements, categories or mere bookkeeping.
"""

import difflib
import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.types import Bools, Floats, Ints
from ...tables.columns import level_numbers, why_no_category
from . import FileOptions
from .cells import MISSING_LABELS, Row, caseless, fold, is_text, listed, picked, readings, tidy, tidy_all
from .grid import INDEX, UNASSIGNED, Table
from .numbers import Columns, Plain

_ID_NAME = re.compile(
    r"(?i:i?id|idx|index|row|rownames?|row[ _.]?(no|num|number)|#|unnamed: ?0(\.\d)?"
    r"|.*[ _.-]id|id[ _.-].*)|.*[a-z]I[Dd]"
)
_FEWEST_COUNTED = 5  # fewer values may count up by chance
_STEPS_TRIED = 8  # among 60,000 genes, some count up over five samples
_MOST_LISTED = 20  # lines about skipped columns
_MOST_ALIKE = 3  # lines or names of one kind; more are put into one
_MOST_UNREAD, _FEWEST_UNREAD = 0.9, 20  # with more of the columns unread, and so many, the table was misread
_COMMAS = "read decimal commas"
_COUNTER = "an index: it counts up by one; --keep uses it"


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def _distinct(header: Row, aside: dict[str, str], notes: list[str]) -> list[str]:
    """Give each column a name of its own. A repeat of one that is set aside is set aside too."""
    taken = set(header)
    if len(taken) == len(header) and "" not in taken:
        return header
    names: list[str] = []
    repeats = []
    seen: Counter[str] = Counter()
    for place, text in enumerate(header):
        seen[text] += 1
        name = text or f"x{place}"
        if text and seen[text] > 1:
            name = f"{text} ({seen[text]})"
        while name != text and name in taken:
            name += str(place)
        if text in aside:
            aside[name] = aside[text]
        elif text and name != text:
            repeats.append(name)
        taken.add(name)
        names.append(name)
    if repeats:
        notes.append(f"names that repeat an earlier one are called {listed(repeats, _MOST_ALIKE)}")
    return names


class Numbers(NamedTuple):
    names: list[str]
    values: Floats
    row_names: list[str] | None  # from a skipped column with no repeats
    first_gap: str | None  # where the first missing value is
    categories: list[str]  # whose values are the numbers of levels


class _Filled(NamedTuple):
    is_used: Bools
    categories: list[str]


class Sheet(Columns):
    """`notes` says what was reinterpreted, and `skipped` why each unused column was left out.

    `samples` is its sample sheet, with the same rows.
    """

    def __init__(self, source: str, table: Table, options: FileOptions, notes: list[str]) -> None:
        self._written = tidy_all(table.header) or [""] * table.grid.width
        self.aside = {tidy(name): reason for name, reason in table.aside.items()}
        self.names = _distinct(self._written, self.aside, notes)
        super().__init__(source, table.grid, self.names, options.decimal)
        self.options = options
        self.notes = notes
        self.nominal = set(map(tidy, table.categories))
        self.has_header = bool(table.header)
        self.has_row_names = table.has_row_names
        self.may_be_turned = not (options.transpose or options.samples or table.is_typed)
        self.skipped: dict[str, str] = {}
        self.samples: Sheet | None = None
        self._row_numbers = np.arange(len(table.grid))

    def keep_rows(self, rows: Ints) -> None:
        self.grid = self.grid[rows]
        self._row_numbers = self._row_numbers[rows]
        self._cells.clear()

    def is_unnamed(self, name: str) -> bool:
        return self.has_header and not self._written[self.places[name]]

    def matching(self, wanted: str) -> list[str]:
        if not self.has_header and wanted.isdecimal():
            wanted = f"x{wanted}"
        exact = [name for name, text in zip(self.names, self._written, strict=True) if wanted in (name, text)]
        folded = fold(wanted)
        return exact or [name for name in self.names if fold(name) == folded]

    def find(self, wanted: str) -> str:
        """Return the column that a user means, in whatever letter case."""
        matches = self.matching(wanted)
        if len(matches) > 1:
            raise ValueError(f"{self.source}: {wanted!r} could mean any of the columns {listed(matches)}")
        if matches:
            return matches[0]
        near = difflib.get_close_matches(wanted, self.names, 1)
        present = f"the columns are {listed(self.names)}"
        if self.may_be_turned:
            present += ", and --transpose looks among the rows"
        hint = f"did you mean {near[0]!r}?" if near else present
        raise ValueError(f"{self.source}: there is no column {wanted!r}; {hint}")

    @cached_property
    def ignored(self) -> set[str]:
        elsewhere = self.samples.matching if self.samples else lambda _: []
        return {self.find(name) for name in self.options.ignore if self.matching(name) or not elsewhere(name)}

    @cached_property
    def unpicked(self) -> set[str]:
        if not self.options.columns:
            return set()
        try:
            is_picked = picked(self.names, self.options.columns)
        except ValueError as error:
            raise ValueError(f"{self.source}: {error}") from None
        return {name for name, is_in in zip(self.names, is_picked, strict=True) if not is_in}

    def texts(self, name: str) -> list[str]:
        """Return a column as labels, with "" where one is missing."""
        cells = self.cells(name)
        labels = {cell: "" if cell.casefold() in MISSING_LABELS else tidy(cell) for cell in set(cells)}
        return [labels[cell] for cell in cells]

    def _note_retyping(self) -> None:
        self.notes += [f"{remark} in {listed(names)}" for remark, names in self.retyped.items()]
        self.retyped.clear()
        if self.likely_mark() == "," and _COMMAS not in self.notes:
            self.notes.append(_COMMAS)

    def labels(self, name: str, as_text: bool = False) -> tuple[Any, Bools]:
        """Return a column as numbers if it can be, else as text; and which rows have a value."""
        if not as_text and not isinstance(values := self.read(name), str):
            self._note_retyping()
            return values, ~np.isnan(values)
        texts = self.texts(name)
        spellings: dict[str, str] = {}
        merged = [spellings.setdefault(caseless(text), text) for text in texts]
        if changed := set(texts) - set(merged):
            self.notes.append(f"in {name!r}, ignored the letter case of {listed(sorted(changed))}")
        if dotted := [text for key, text in spellings.items() if key[-1:] == "." and key[:-1] in spellings]:
            self.notes.append(f"in {name!r}, a full stop makes another value of {listed(dotted)}")
        return np.array(merged), np.array(merged) != ""

    def _bookkeeping(self, name: str, values: Floats) -> str | None:
        """Say if a column of numbers only counts or names the rows."""
        is_first = self.places[name] == 0
        if is_first and self.is_unnamed(name) and np.unique(values).size == values.size:
            return INDEX
        if np.any(values > np.floor(values)):
            return None
        if _ID_NAME.fullmatch(name) and not np.unique(values).size <= 2 < values.size:
            return "an ID; --keep uses it"
        counts_up = values.size >= _FEWEST_COUNTED and np.ptp(values - self._row_numbers) == 0
        return _COUNTER if counts_up and (is_first or values[0] in (0, 1)) else None

    def _measurements(self, name: str, is_kept: bool, may_be_category: bool) -> Floats | str | None:
        """Return a column's numbers, or the reason why it is of no use; or None if it is a category."""
        if not is_kept and name in self.aside:
            return self.aside[name]
        is_id = not is_kept and _ID_NAME.fullmatch(name)
        if is_id and not all(map(readings, filter(None, self.texts(name)))):
            return "an ID"  # which may mix numbers and text
        if isinstance(values := self.read(name, may_be_mixed=may_be_category), str):
            return (
                self._why_no_category(name) if may_be_category and len(set(self.cells(name))) > 1 else values
            )
        if (gaps := np.isnan(values)).all():
            return "empty"
        if not is_kept and (reason := self._bookkeeping(name, values)):
            return reason
        is_tick = gaps.any() and np.all(values[~gaps] == 1)  # such as yes, beside none or nothing
        is_category = is_tick or name in self.nominal
        return None if may_be_category and is_category else values

    def _why_no_category(self, name: str) -> str | None:
        counts = Counter(filter(None, self.texts(name)))
        numbers = {text: count for text, count in counts.items() if readings(text)}
        reason = why_no_category({text: counts[text] for text in counts if text not in numbers}, numbers)
        return reason and f"{reason}; --categorical uses it"

    def _levels(self, name: str) -> Floats:
        labels, is_present = self.labels(name, as_text=True)
        return level_numbers(pd.Series(labels).where(is_present))

    def _ordinary(self, plain: Plain, named: Collection[str]) -> Bools:
        """Mark, all at once, the columns that `_measurements` would return as they are."""
        matrix = plain.matrix
        steps = self._row_numbers[:_STEPS_TRIED, None]
        may_count_up = np.all(matrix[:_STEPS_TRIED] - (steps - steps[0]) == matrix[0], axis=0)
        is_ordinary = plain.is_read & ~may_count_up
        if not plain.is_complete[plain.is_read].all():
            low, high = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
            may_be_tick = (low == 1) & (high == 1)
            is_ordinary &= np.isfinite(low) & np.isfinite(high) & ~may_be_tick
        names = pa.array(self.names, "string")
        is_ordinary &= ~np.asarray(pc.match_substring_regex(names, f"^(?:{_ID_NAME.pattern})$"))
        special = {self.names[0], *named, *self.aside, *self.nominal, *self.given}
        is_ordinary[[self.places[name] for name in special if name in self.places]] = False
        return np.asarray(is_ordinary)

    def _refuse_if_unread(self, used: int) -> None:
        meant = {*self.ignored, *self.aside}
        unread = [name for name, reason in self.skipped.items() if name not in meant and reason != "empty"]
        is_mostly_unread = len(unread) >= max(_FEWEST_UNREAD, _MOST_UNREAD * (used + len(unread)))
        if used and not is_mostly_unread:
            return
        why = "; ".join(f"{name!r} is {self.skipped[name]}" for name in (unread or list(self.skipped))[:3])
        if not used:
            raise ValueError(f"{self.source}: there is no column of numbers to use{why and f' ({why})'}")
        raise ValueError(
            f"{self.source}: only {used} of {used + len(unread)} columns could be read ({why}); "
            "see --skip-rows and --transpose, or name the wanted ones with --columns"
        )

    def _fill(self, plain: Plain, without: Collection[str], categorical: Collection[str] | None) -> _Filled:
        """Look at each column that is not ordinary, and put it into the matrix or among the skipped."""
        kept = set(map(self.find, self.options.keep))
        self.skipped = dict.fromkeys(sorted(self.ignored, key=self.places.__getitem__), "--ignore")
        left_out = {*self.ignored, *without, *self.unpicked}
        if self.has_row_names and self.names[0] not in kept:
            left_out.add(self.names[0])
        is_used = self._ordinary(plain, named={*left_out, *(categorical or ())})
        categories: list[str] = []
        for place in np.flatnonzero(~is_used).tolist():
            if (name := self.names[place]) in left_out:
                continue
            values = None
            if name not in (categorical or ()):
                values = self._measurements(name, name in kept, may_be_category=categorical is not None)
            if values is None:
                values = self._levels(name)
                categories.append(name)
            if isinstance(values, str):
                self.skipped[name] = values
            else:
                plain.matrix[:, place] = values
                is_used[place] = True
        return _Filled(is_used=is_used, categories=categories)

    def numbers(
        self,
        without: Collection[str] = (),
        missing_ok: bool = False,
        remedy: str = "fill it in",
        categorical: Collection[str] | None = None,
    ) -> Numbers:
        """Return the columns that hold measurements, and record in `skipped` why the others do not.

        Unless `categorical` is None, the columns that it names are returned too, and any other categories.
        """
        plain = self.plain_table()
        is_used, categories = self._fill(plain, without, categorical)
        if categories:
            self.notes.append(f"found categories in {listed(categories)}")
        self._note_retyping()
        used = np.flatnonzero(is_used)
        self._refuse_if_unread(used.size)
        names = list(compress(self.names, is_used.tolist()))
        is_run = used[-1] - used[0] < used.size  # which needs no copy
        matrix = plain.matrix[:, used[0] : used[-1] + 1] if is_run else plain.matrix[:, used]
        first_gap = None
        if not plain.is_complete[used].all() and (gaps := np.isnan(matrix)).any():
            row, column = divmod(int(gaps.argmax()), len(names))
            first_gap = self.where(row, names[column])
            if not missing_ok:
                raise self.refusal(row, names[column], f"a value is missing; {remedy}")
        return Numbers(names, matrix, self._row_names(), first_gap, categories)

    def _row_names(self) -> list[str] | None:
        """Prefer an ID or a name to an index, which says only where a row stands."""
        unused = [name for name, reason in self.skipped.items() if reason not in ("--ignore", UNASSIGNED)]
        first = self.names[0]
        if self.has_row_names or (first in self.unpicked and any(map(is_text, self.texts(first)))):
            unused.insert(0, first)
        unused.sort(key=lambda name: self.skipped.get(name) in (INDEX, _COUNTER))
        distinct = (texts for texts in map(self.texts, unused) if len(set(texts) - {""}) == len(texts))
        return next(distinct, None)

    def skipped_lines(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        lines = []
        for reason, names in by_reason.items():
            each = [f"skipped the column {name!r}: {reason}" for name in names[:_MOST_ALIKE]]
            together = f"skipped the columns {listed(names, _MOST_ALIKE)}: {reason}"
            lines += each if len(names) <= _MOST_ALIKE else [together]
        rest = "skipped more columns; --json lists them"
        return lines if len(lines) <= _MOST_LISTED else [*lines[: _MOST_LISTED - 1], rest]
