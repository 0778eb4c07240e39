"""Read Weka's ARFF, dense or sparse.

SciPy's reader takes no sparse rows or strings, and liac-arff no dates, weights or levels with bare spaces.
The format is lines of comma-separated cells, so one pattern cuts both the declarations and the rows.
"""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .grid import check_cells

_HEAD = 2**18  # characters in which @relation must come, since comments may stand before it
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A quotation mark opens a quote only at the start of a word, so that 5'UTR is one.
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s{{}},%]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_TEXT = ("string", "date")

Cell = str | None


class _Attribute(NamedTuple):
    name: str
    is_numeric: bool
    levels: list[str] | None

    @property
    def omitted(self) -> Cell:
        """What a sparse row means by leaving it out."""
        return "0" if self.is_numeric else self.levels[0] if self.levels else None


def is_arff(text: str) -> bool:
    return bool(re.search(r"(?im)^[^\w%]{0,3}@relation\s", text[:_HEAD]))


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tokens of each line that holds more than a comment."""
    for number, line in enumerate(io.StringIO(text.removeprefix("\ufeff"), newline=None), 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _cell(words: list[str]) -> Cell:
    return None if words in ([], ["?"]) else " ".join(map(_unquoted, words))


def _between_commas(tokens: list[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 2:
        raise ValueError("declares an attribute without a name or a type")
    name, kind, *rest = tokens
    if kind == "{" and "}" in rest:
        listed = rest[: rest.index("}")]
        parts = _between_commas(listed) if "," in listed else [[word] for word in listed]
        levels = [" ".join(map(_unquoted, words)) for words in parts if words]
        return _Attribute(_unquoted(name), is_numeric=False, levels=list(dict.fromkeys(levels)))
    if kind.lower() not in (*_NUMERIC, *_TEXT):
        raise ValueError(
            f"declares {_unquoted(name)!r} as {kind!r}, not as a number, text, a date or {{levels}}"
        )
    return _Attribute(_unquoted(name), is_numeric=kind.lower() in _NUMERIC, levels=None)


def _without_weight(tokens: list[str]) -> tuple[list[str], bool]:
    """Also say whether the row had a weight other than 1."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return tokens, False
    return tokens[: -4 if tokens[-4] == "," else -3], not re.fullmatch(r"1\.?0*", tokens[-2])


def _sparse_row(tokens: list[str], omitted: list[Cell]) -> list[Cell]:
    if tokens[-1] != "}":
        raise ValueError("opens a brace that is never closed")
    row = omitted.copy()
    for place, *words in filter(None, _between_commas(tokens[1:-1])):
        if not place.isdecimal() or int(place) >= len(row) or not words:
            raise ValueError(f"has {place!r} where an attribute's number and a value should stand")
        row[int(place)] = _cell(words)
    return row


def _dense_row(tokens: list[str], width: int) -> list[Cell]:
    """Commas part the cells, or else white space does as well."""
    parts = _between_commas(tokens)
    if len(parts) != width:
        parts = [[token] for token in tokens if token != ","]
    if len(parts) != width:
        raise ValueError("does not have one cell for each attribute")
    return list(map(_cell, parts))


def _column(attribute: _Attribute, cells: tuple[Cell, ...], lines: list[int]) -> Any:
    if attribute.levels is not None:
        odd = set(cells) - {None, *attribute.levels}
        column = None if odd else pd.Categorical(cells, attribute.levels)
    elif attribute.is_numeric:
        try:
            return np.array(cells, float)
        except ValueError:
            odd = {cell for cell in cells if cell and pd.isna(pd.to_numeric(cell, errors="coerce"))} or {""}
    else:
        return pd.array(cells, "string")
    if odd:
        row = min(map(cells.index, odd))
        expected = "a number" if attribute.is_numeric else "one of its levels"
        raise ValueError(f"row {lines[row]}, column {attribute.name!r}: {cells[row]!r} is not {expected}")
    return column


def read_arff(text: str, notes: list[str]) -> Any:
    """Return a DataFrame in which each nominal attribute is a category."""
    attributes: list[_Attribute] = []
    omitted: list[Cell] | None = None  # known once the data begin
    rows: dict[int, list[Cell]] = {}
    weighted = 0
    for number, tokens in _lines(text):
        keyword = tokens[0].lower()
        check_cells(len(rows) * len(attributes))  # a sparse file may stand for many more than it holds
        try:
            if omitted is not None:
                tokens, has_weight = _without_weight(tokens)
                weighted += has_weight
                rows[number] = (
                    _sparse_row(tokens, omitted) if keyword == "{" else _dense_row(tokens, len(omitted))
                )
            elif keyword == "@attribute":
                attributes.append(_attribute(tokens[1:]))
            elif keyword == "@data":
                omitted = [attribute.omitted for attribute in attributes]
            elif keyword != "@relation":
                raise ValueError(f"begins with {tokens[0][:40]!r}, where @attribute or @data should stand")
        except ValueError as error:
            raise ValueError(f"the file is not readable as ARFF: row {number} {error}") from None
    if not rows or not attributes:
        raise ValueError("the ARFF file has no attribute, or no row after @data")
    if weighted:
        notes.append(f"{weighted} rows have a weight other than 1, which is not used")
    by_attribute = zip(attributes, zip(*rows.values(), strict=True), strict=True)
    frame = pd.DataFrame(dict(enumerate(_column(*each, list(rows)) for each in by_attribute)))
    return frame.set_axis([attribute.name for attribute in attributes], axis=1)
