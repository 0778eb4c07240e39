"""What a cell of text means: a number in some locale, a truth value, a missing value, or a label."""

import re
from functools import lru_cache
from typing import NamedTuple

# A label may really be "none" or "-", so those count as missing only among numbers.
MISSING_LABELS = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "-nan", "null", "?", "<na>", "\\n", "(null)", "#n/a", "#na", "nat")
)
MISSING_NUMBERS = MISSING_LABELS | {
    *(
        "none",
        "nil",
        "missing",
        "unknown",
        "n.a",
        "nd",
        "n.d.",
        "k.a.",
        ".",
        "..",
        "...",
        "-",
        "--",
        "---",
        "–",
        "—",
    ),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?", "#nv"),
}
TRUTH = {
    **dict.fromkeys(("true", "yes", "wahr", "vrai"), 1.0),
    **dict.fromkeys(("false", "no", "falsch", "faux"), 0.0),
}
TICKS = ("x", "X", "✓", "✔")

_LOOKALIKES = str.maketrans("−–０１２３４５６７８９．，＋－％", "--0123456789.,+-%")
_GAPS = " '’\u00a0\u202f\u2009"
_SHAPE = re.compile(
    rf"(?P<open>\()?'?(?P<sign>[-+]?)\s*(?P<before>[$€£¥]?)\s*(?P<inner>[-+]?)"
    rf"(?P<digits>[0-9.,](?:[0-9.,{_GAPS}]*[0-9.,])?)(?P<power>[eE][-+]?[0-9]+)?"
    r"\s*(?P<after>[%$€£¥]?)(?P<trailing>-?)(?(open)\))"
)


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma; None where it cannot be."""

    with_point: float | None
    with_comma: float | None
    unit: str


@lru_cache(maxsize=2)
def _grouped(mark: str) -> re.Pattern[str]:
    separators = f"[{_GAPS}{',' if mark == '.' else '.'}]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{separators}[0-9]{{3}})+"
    return re.compile(rf"(?P<whole>{whole})(?:[{mark}](?P<fraction>[0-9]*))?")


def _value(digits: str, power: str, mark: str) -> float | None:
    match = _grouped(mark).fullmatch(digits)
    if match is None or not (match["whole"] or match["fraction"]):
        return None
    whole = "".join(filter(str.isdigit, match["whole"]))
    return None if power and whole != match["whole"] else float(f"{whole}.{match['fraction'] or 0}{power}")


@lru_cache(maxsize=2**16)
def as_number(cell: str) -> Number | None:
    """Read signs, thousands separators, currency signs and percentages; None if it is no number."""
    cell = cell.translate(_LOOKALIKES).removeprefix('="').removesuffix('"')
    if cell.lstrip("+-").casefold() in ("inf", "infinity"):
        return Number(float(cell), float(cell), "")
    match = _SHAPE.fullmatch(cell)
    if match is None:
        return None
    signs = "".join(match[part] or "" for part in ("open", "sign", "inner", "trailing"))
    values = [_value(match["digits"], match["power"] or "", mark) for mark in ".,"]
    if len(signs) > 1 or values == [None, None]:
        return None
    divisor = (-1 if signs in ("(", "-") else 1) * (100 if match["after"] == "%" else 1)
    point, comma = (None if value is None else value / divisor for value in values)
    return Number(point, comma, match["before"] + match["after"])


def is_text(cell: str) -> bool:
    folded = cell.casefold()
    return folded not in MISSING_NUMBERS and folded not in TRUTH and as_number(cell) is None
