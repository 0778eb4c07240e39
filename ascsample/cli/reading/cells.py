"""What one cell means: a number in some locale, a truth value, a missing value, or a name."""

import fnmatch
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

Row = list[str]
SAMPLE = 30  # rows that a guess looks at
_MOST_NAMED = 8  # names in one message
MARK = "#"  # starts a comment

# A label may really be "none" or "-", so those count as missing only among numbers.
MISSING_LABELS = {
    *("", "na", "n/a", "n.a.", "nan", "-nan", "null", "?"),
    *("<na>", "\\n", "(null)", "#n/a", "#na", "nat"),
}
MISSING_NUMBERS = MISSING_LABELS | {
    *("none", "nil", "missing", "unknown", "n.a", "nd", "n.d.", "k.a."),
    *(".", "..", "...", "-", "--", "---", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "#nv"),
}
UNSAVED = "#unsaved!"  # stands for a workbook's formula that was saved without its value
# The point of a number that a workbook stores as such, and so is right in any locale.
_STORED_POINT = "\u2024"
TRUTH = {
    **dict.fromkeys(("true", "yes", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "no", "falsch", "faux"), 0.0),
}
TICKS = ("x", "X", "✓", "✔")

_LOOKALIKES = str.maketrans("−–０１２３４５６７８９．，＋－％", "--0123456789.,+-%")
_GAPS = " '’\u00a0\u202f\u2009"


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    """Count the cells up to the last that is filled."""
    return next((i + 1 for i in range(len(row) - 1, -1, -1) if row[i]), 0)


def padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]


def _number_pattern(mark: str, separator: str) -> re.Pattern[str]:
    """Match a number with this decimal mark and this thousands separator."""
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_GAPS}{separator}][0-9]{{3}})+(?![0-9{mark}]*[eE])"
    return re.compile(
        r"(?P<open>\()?'?(?P<sign>[-+]?)\s*(?P<before>[$€£¥]?)\s*(?P<inner>[-+]?)"
        rf"(?=[{mark}]?[0-9])(?P<whole>[0-9]*|{grouped})(?:[{mark}](?P<fraction>[0-9]*))?"
        r"(?P<power>[eE][-+]?[0-9]+)?\s*(?P<after>[%$€£¥]?)(?P<trailing>-?)(?(open)\))"
    )


_NUMBER_PATTERNS = {".": _number_pattern(".", separator=","), ",": _number_pattern(",", separator=".")}


class Number(NamedTuple):
    value: float
    unit: str


@lru_cache(maxsize=2**16)
def readings(cell: str) -> dict[str, Number]:
    """Return the cell's number under each decimal mark that it allows, with signs, separators and units."""
    cell = cell.translate(_LOOKALIKES).removeprefix('="').removesuffix('"')
    if cell.lstrip("+-").casefold() in ("inf", "infinity"):
        return dict.fromkeys(_NUMBER_PATTERNS, Number(float(cell), ""))
    found = {}
    for mark, pattern in _NUMBER_PATTERNS.items():
        match = pattern.fullmatch(cell.replace(_STORED_POINT, mark))
        parts = match.groupdict("") if match else {}
        if parts and len(signs := parts["open"] + parts["sign"] + parts["inner"] + parts["trailing"]) < 2:
            size = float(f"0{re.sub('[^0-9]', '', parts['whole'])}.{parts['fraction']}{parts['power']}")
            divisor = (-1 if signs in ("(", "-") else 1) * (100 if parts["after"] == "%" else 1)
            found[mark] = Number(size / divisor, parts["before"] + parts["after"])
    return found


def stored_text(value: object) -> str:
    """Write a workbook's cell on one line."""
    if isinstance(value, float):
        return str(value).replace(".", _STORED_POINT)
    return " ".join(str(value).splitlines())


def tidy(name: str) -> str:
    """Give one spelling to names that look alike: accents composed, and any gap a single space."""
    return unicodedata.normalize("NFC", " ".join(name.replace(_STORED_POINT, ".").split()))


def tidy_all(names: Row) -> Row:
    """Tidy names that are already stripped. One look at them all mostly shows that none needs it."""
    joined = "|".join(names)
    return names if tidy(joined) == joined else list(map(tidy, names))


def caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def fold(name: str) -> str:
    """Give one spelling to the names that a user may type for a column."""
    return tidy(caseless(name).replace("_", " "))


def picked(names: Row, patterns: Sequence[str]) -> list[bool]:
    """Say which names match one of the shell's patterns, or are one, in any letter case."""
    texts = [tidy(caseless(name)) for name in names]
    found: set[str] = set()
    for pattern in patterns:
        wanted = tidy(caseless(pattern))
        if not (matches := {*fnmatch.filter(texts, wanted), *{wanted}.intersection(texts)}):
            raise ValueError(f"--columns {pattern!r} matches none of the columns {listed(names)}")
        found |= matches
    return [text in found for text in texts]


def listed(names: Collection[str], most: int = _MOST_NAMED) -> str:
    shown = ", ".join(map(repr, list(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def is_text(cell: str) -> bool:
    folded = cell.casefold()
    return folded not in MISSING_NUMBERS and folded not in TRUTH and cell != UNSAVED and not readings(cell)
