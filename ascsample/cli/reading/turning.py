"""Turn a table that has a column for each observation, once its annotation is set aside."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from . import FileOptions
from .cells import MISSING_NUMBERS, SAMPLE, Row, fold, is_text, listed, picked, readings
from .grid import Grid, Table
from .layout import counts_up, is_header
from .samples import is_among

_SUBJECT = (
    "gene|transcript|tx|exon|probe|probe ?set|feature|protein|peptide|sequence|peak|otu|asv|tax(on)?|entrez|"
    "ncbi|row|sample"
)
_PROPERTY = (
    "length|len|width|size|start|end|stop|strand|chr|chrom|chromosome|seqnames?|pos|position|gc|gc content|"
    "mass|mol weight|mw|m z|mz|rt|retention time|name|symbol|index|id|id ref|"
    "copies|read count|total|sum|mean|average|"
    "base ?mean|ave ?expr|log ?cpm|log2? ?(fc|fold ?change)|lfcse|stat|(adj )?[pq] ?val(ue)?|padj|fdr"
)
_BEFORE = "effective|eff|average|percent(age)?"
_AFTER = "position|name|bp|kb|da|kda|min|max|med|number|count"
# Whole names only, since a sample may well be called "end_1" or "RT 2".
_ANNOTATION = re.compile(
    rf"(({_SUBJECT}|{_BEFORE}) ?)*({_SUBJECT}|{_PROPERTY})( ?({_AFTER}))*"
    r"|n ?(peaks|(\w+ )?sequences)|.* (ids?|length)|row names|unnamed 0"
)
_NAMES_ROWS = re.compile(rf"(({_SUBJECT}) ?)+(ids?|names?)?|id|index")
_SAMPLED = 8  # rows from the top and from the middle; a column that is empty in them is read whole
_MANY_ROWS = 1000  # among which some counts would be equal


def _plain(name: str) -> str:
    """Return a name's words in lower case, without a remark in brackets."""
    return " ".join(re.findall(r"[^\W_]+", name.partition(" (")[0].casefold()))


def _is_annotation(name: str) -> bool:
    return bool(_ANNOTATION.fullmatch(_plain(name)))


def _is_distinct(cells: Row) -> bool:
    return len(set(cells)) == len(cells) > 1


def _holds_words(body: Grid, place: int, numeric: list[Row]) -> bool:
    """Whether a column has words, or nothing, in the rows in which most others have numbers."""
    cells = [row[place] for row in numeric if place < len(row)]
    words, numbers = sum(map(is_text, cells)), sum(bool(readings(cell)) for cell in cells)
    if words or numbers or not numeric:
        return words > numbers
    return all(is_text(cell) or cell.casefold() in MISSING_NUMBERS for cell in set(body.texts(place)))


def _annotation(table: Table) -> set[int]:
    """Return the places of the columns that describe the file's rows, and so are no observations."""
    first, body = table.header, table.grid
    rows = body.head[:_SAMPLED] + body[len(body) // 2 :][:_SAMPLED].rows()
    # Rows of categories have no number, and rows with much annotation still have several.
    numeric = [row for row in rows if sum(bool(readings(cell)) for cell in row[1:]) > 1]
    repeats = Counter(first)  # a row of classes may say "start" and "end"
    # An index and HTSeq's attributes have no names, and stand before the columns that have.
    unnamed = next((place for place, name in enumerate(first) if name), 0) if any(map(is_text, first)) else 0
    return {
        place
        for place, name in enumerate(first)
        if name in table.aside
        or place < unnamed
        or (repeats[name] == 1 and _is_annotation(name))
        or _holds_words(body, place, numeric)
    }


def _holds_ids(first: Row, body: Grid) -> bool:
    """Whether the first column has whole numbers that never repeat, as those of an observation would."""
    if body.width < 2 or len(body) < _SAMPLED or not all(row[0].isdecimal() for row in body.head):
        return False
    cells = body.texts(0)
    if not all(map(str.isdecimal, cells)) or not _is_distinct(cells):
        return False
    beside_fractions = not any(row[1].isdecimal() for row in body.head[:_SAMPLED])
    return not first[0] or beside_fractions or len(cells) >= _MANY_ROWS or cells == sorted(cells, key=int)


def _begins_with_names(first: Row, body: Grid, hints: Collection[str]) -> bool:
    has_header = is_header(first, body.head, ())
    if has_header and (not first[0] or _is_annotation(first[0])):
        return True
    if (has_header or not first[0]) and _holds_ids(first, body):
        return True
    rows = [first, *body.head, *body.middle] if len(body) > len(body.head) else [first, *body.head]
    names, *others = map(list, zip(*rows, strict=False))
    return is_header(names, others[:SAMPLE], hints)


def _tells_rows_apart(cells: Row) -> bool:
    """Some genes share a symbol or have none, but far more share a chromosome. An index says nothing."""
    is_index = cells[0] in ("0", "1") and counts_up(cells)
    return 3 * len(set(cells)) > len(cells) and not is_index


def _place_of_names(first: Row, body: Grid, is_first: bool, ignored: set[int]) -> int | None:
    """Find the column that names the rows: the first if it may, unless a later one does it better."""
    columns = list(map(list, zip(*body.head, strict=False)))
    distinct = [place for place, cells in enumerate(columns) if place not in ignored and _is_distinct(cells)]
    words = [place for place in distinct if all(map(is_text, columns[place]))]
    if not is_first or not columns:
        return next(iter(words), 0 if is_first else None)
    if not _tells_rows_apart(columns[0]):
        numbers = [place for place in distinct if place and _NAMES_ROWS.fullmatch(_plain(first[place]))]
        return [*words, *numbers, 0][0]
    may_be_row_numbers = not first[0] and all(map(str.isdecimal, columns[0]))  # as R keeps in a sorted table
    return words[0] if words and may_be_row_numbers else 0


def _named(first: Row, wanted: Collection[str]) -> set[int]:
    folded = set(map(fold, wanted))
    return {place for place, name in enumerate(first) if name and fold(name) in folded}


def _observations(
    table: Table, names: int | None, options: FileOptions, samples: Collection[str], notes: list[str]
) -> list[int]:
    """Return the places of the columns that are picked, and are neither ignored nor annotation."""
    first = table.header
    is_picked = picked(first, options.columns or ["*"])
    left_out = {names, *_named(first, options.ignore)}
    places = [place for place in range(len(first)) if is_picked[place] and place not in left_out]
    aside = _annotation(table) - _named(first, [*options.keep, *samples])
    if described := [first[place] or f"column {place + 1}" for place in places if place in aside]:
        notes.append(f"set aside {listed(described)} as annotation; --keep makes a column an observation")
    if aside.issuperset(places):
        raise ValueError("none of its columns is left to be an observation; --keep makes one so")
    return [place for place in places if place not in aside]


def turned(
    table: Table, options: FileOptions, hints: Collection[str], samples: Row, notes: list[str]
) -> tuple[Table, FileOptions]:
    """Return the turned table, and the options that still apply to it.

    The file's first row becomes the first column, whether it holds names, classes or values.
    `samples` are the names in a sample sheet, if there is one.
    """
    first, body = table.header, table.grid
    names = None
    if options.header != "no":
        is_beside_samples = bool(samples) and not is_among(first[0], samples)
        is_first = is_beside_samples or options.header == "yes" or _begins_with_names(first, body, hints)
        names = _place_of_names(first, body, is_first, _named(first, options.ignore))
    places = _observations(table, names, options, samples, notes)
    own = {fold(name) for place, name in enumerate(first) if place != names}
    options = replace(
        options,
        columns=(),
        ignore=[name for name in options.ignore if fold(name) not in own],
        keep=[name for name in options.keep if fold(name) not in own],
        decimal="." if table.is_typed else options.decimal,
    )
    grid = body.turned([first, *table.described], places)
    if names is None:
        notes.append("no column names the rows, so they are x0, x1, …; --header yes takes the first as one")
        return Table(grid=grid), options
    described = [row[0] for row in table.described]
    labels = {first[place] for place in places}
    holds_names = not first[names] or _is_annotation(first[names]) or names > 0 or all(map(is_text, labels))
    return Table(
        grid=grid,
        header=[first[names], *described, *body.texts(names)],
        aside=dict.fromkeys(described, "it describes the samples; --keep uses it"),
        has_row_names=holds_names and len(labels) == len(places),
    ), options
