"""Match the names in a sample sheet to those of a table, whichever way that lies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .cells import Row, is_text, listed, tidy, tidy_all
from .grid import Grid, Table
from .layout import counts_up
from .sheet import Sheet, is_id_name

# A run of digits or of letters. One last letter stays with its number, so that WT1b does not hold WT1.
_WORD = re.compile(r"\d+(?:[a-z](?![a-z\d]))?|[^\W\d_]+")
_ADDED = re.compile(r"^X(?=[\d._])|(?<=\d)\.0$")  # by R before a name, and by pandas after a number
_MOST_WORDS = 32  # of a name, counted from its end, in which another is sought
_MOST_TRIED = 20  # of the table's rows or columns, in which names are sought
_EXAMPLES = 3
_NONE = -1  # the place of a name that is not found

Words = tuple[str, ...]


@lru_cache(maxsize=2**16)
def _words(name: str) -> Words:
    """Drop what programs change in a name: case, punctuation, and leading zeros."""
    runs = _WORD.findall(_ADDED.sub("", name).casefold())
    return tuple(run.lstrip("0") or "0" for run in runs)


def _parts(name: str) -> Iterator[Words]:
    """Yield what may name a sample in one such as run/s01_L2.bam, the likeliest first."""
    if not is_text(name):
        return
    file = _words(re.split(r"[/\\]", name)[-1])[-_MOST_WORDS:]
    for words in (file, _words(name)[-_MOST_WORDS:]):
        for length in range(len(words), 0, -1):
            for start in range(len(words) - length + 1):
                part = words[start : start + length]
                # Past the start of a file's name, a mere number could be that of a lane or a replicate.
                if not "".join(part).isdecimal() or (words is file and not start):
                    yield part


def _by_words(names: Row) -> dict[Words, int]:
    """CD4+ and CD4- must not pass for one another, so neither has a place here."""
    repeats = Counter(map(_words, set(names)))
    return {words: place for place, words in enumerate(map(_words, names)) if words and repeats[words] == 1}


def _exactly(names: Row, others: Row) -> list[int]:
    places = {name: place for place, name in enumerate(others) if name}
    return [places.get(name, _NONE) for name in names]


def _respelled(names: Row, others: Row) -> list[int]:
    places = _by_words(others)
    return [places.get(_words(name), _NONE) for name in names]


def _holding(names: Row, others: Row) -> list[int]:
    places = _by_words(others)
    return [next((places[part] for part in _parts(name) if part in places), _NONE) for name in names]


def _held_by(names: Row, others: Row) -> list[int]:
    held = _holding(others, names)
    repeats = Counter(held)
    places = {place: other for other, place in enumerate(held) if repeats[place] == 1}
    return [places.get(place, _NONE) for place in range(len(names))]


_WAYS = (_exactly, _respelled, _holding, _held_by)  # each gives the place of every name among the others


class _Match(NamedTuple):
    found: int  # of the sheet's rows that were found
    line: int  # which of the table's rows or columns has the names
    column: str  # of the sheet
    rows: list[int]  # of the sheet, for each name of the table


def _name_columns(samples: Sheet) -> list[str]:
    """Return the columns that may name the samples. Classes repeat, and an index would match any other."""
    columns = {name: samples.texts(name) for name in samples.names}
    named = [name for name in columns if is_id_name(name) or _words(name) == ("sample",)]
    varied = [name for name, texts in columns.items() if 2 * len(set(texts) - {""}) > len(texts)]
    words = [name for name in varied if any(map(is_text, columns[name]))]
    first = [name for name in varied[:1] if not (samples.is_unnamed(name) and counts_up(columns[name]))]
    return list(dict.fromkeys(words + named + first)) or varied[:1] or samples.names[:1]


def _best_match(lines: Sequence[Row], samples: Sheet) -> _Match:
    """Of the matches that find the most, return the strictest."""
    columns = {column: samples.texts(column) for column in _name_columns(samples)}
    best = _Match(found=0, line=0, column=next(iter(columns)), rows=[])
    for way in _WAYS:
        for line, names in enumerate(lines):
            for column, others in columns.items():
                pairs = zip(_exactly(names, others), way(names, others), strict=True)
                rows = [loose if exact == _NONE else exact for exact, loose in pairs]
                if (found := len(set(rows) - {_NONE})) > best.found:
                    best = _Match(found=found, line=line, column=column, rows=rows)
                if best.found == len(others):
                    return best
    return best


def sample_names(samples: Sheet) -> Row:
    """Return all that may be the name of a sample."""
    return [name for column in _name_columns(samples) for name in samples.texts(column) if name]


def is_among(name: str, others: Row) -> bool:
    return any(way([tidy(name)], others) != [_NONE] for way in _WAYS)


def _may_hold_names(header: Row, grid: Grid) -> list[int]:
    pairs = enumerate(zip(header, grid.last_row(), strict=False))
    places = [place for place, (name, cell) in pairs if place and (is_text(cell) or is_id_name(name))]
    return [0, *places[:_MOST_TRIED]]


def lie_in_columns(table: Table, samples: Sheet) -> bool:
    """Say whether the samples are named along a row at a table's top, rather than down one of its columns."""
    grid = table.grid
    first, *below = [table.header] if table.is_typed else grid.head
    worded = [row for row in (*table.described, *below) if all(map(is_text, row[-_EXAMPLES:]))]
    across = _best_match(list(map(tidy_all, [first, *worded[:_MOST_TRIED]])), samples).found
    if not across or (2 * across > min(len(first), len(samples.grid)) and any(map(is_text, first[1:]))):
        return bool(across)
    places = _may_hold_names(first, grid)
    down = _best_match([tidy_all(grid.texts(place)) for place in places], samples).found
    # Numbers may match both ways. Then the samples are the side that has fewer left over.
    return (across, -grid.width) > (down, -len(grid))


def _refuse_repeats(table: Sheet, names: Row, samples: Sheet, match: _Match) -> None:
    listed_names = samples.texts(match.column)
    sides = (samples, listed_names), (table, names)
    both = "; ".join(f"{sheet.source} has {listed(texts, _EXAMPLES)}" for sheet, texts in sides)
    for sheet, texts in sides:
        if twice := [name for name, count in Counter(texts).items() if name and count > 1]:
            lines = [line for line, name in zip(sheet.grid.lines, texts, strict=True) if name == twice[0]]
            raise ValueError(
                f"{sheet.source}: the sample {twice[0]!r} occurs twice, in the {sheet.grid.line_word}s "
                f"{lines[0]} and {lines[1]}; each needs a name of its own ({both})"
            )
    if shared := [row for row, count in Counter(match.rows).items() if row != _NONE and count > 1]:
        rivals = [name for name, row in zip(names, match.rows, strict=True) if row == shared[0]]
        raise ValueError(
            f"{table.source}: the sample {listed_names[shared[0]]!r} of {samples.source} occurs twice, as "
            f"{listed(rivals)}; --columns or --ignore chooses among them"
        )


def _note_match(table: Sheet, names: Row, samples: Sheet, match: _Match) -> None:
    listed_names = samples.texts(match.column)
    pairs = [(name, listed_names[row]) for name, row in zip(names, match.rows, strict=True) if row != _NONE]
    loose = next((f", such as {ours!r} to {theirs!r}" for ours, theirs in pairs if ours != theirs), "")
    side = "columns" if table.options.transpose else "rows"
    table.notes.append(f"matched {match.found} of its {side} to {match.column!r} in {samples.source}{loose}")
    if unlisted := [name for name, row in zip(names, match.rows, strict=True) if row == _NONE]:
        table.notes.append(f"left out {listed(unlisted)}, which {samples.source} does not list")
    found = set(match.rows)
    if absent := [name for row, name in enumerate(listed_names) if name and row not in found]:
        table.notes.append(f"{samples.source} also lists {listed(absent)}, which {table.source} lacks")


def join(table: Sheet, samples: Sheet) -> None:
    """Keep the samples that both have, in the table's order."""
    columns = [table.names[place] for place in _may_hold_names(table.names, table.grid)]
    # Where both files have pandas' index, only that might match.
    is_index = table.is_unnamed(columns[0]) and counts_up(table.texts(columns[0]))
    columns = (columns[1:] if is_index else columns) or columns
    match = _best_match(list(map(table.texts, columns)), samples)
    column = columns[match.line]
    names = table.texts(column)
    if not match.found:
        across = listed(table.names[-_EXAMPLES:]) if table.has_header else "no header"
        raise ValueError(
            f"{table.source}: none of its names is in {samples.source}, whose column {match.column!r} has "
            f"{listed(samples.texts(match.column), _EXAMPLES)}; it has {across}, "
            f"and along its other side {listed(names, _EXAMPLES)}"
        )
    _refuse_repeats(table, names, samples, match)
    table.notes += [f"{samples.source}: {note}" for note in samples.notes]
    samples.notes = table.notes
    _note_match(table, names, samples, match)
    if table.options.transpose and table.has_header:
        table.has_row_names = True  # whatever the file's header holds, it is no feature
    table.aside[column] = "the names of the samples"
    table.samples = samples
    rows = np.array(match.rows)
    table.keep_rows(np.flatnonzero(rows != _NONE))
    samples.keep_rows(rows[rows != _NONE])
