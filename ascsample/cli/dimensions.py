"""Read whole numbers such as 1e12, and lists and ranges of them."""

import argparse
from decimal import Decimal, InvalidOperation, localcontext

from .._checks import exact

MAX_VALUES = 10**5
HELP = (
    "numbers such as 500 or 1e12, START:STOP:STEP, or START:STOP:logCOUNT for log spacing; STOP is included"
)


def whole_number(text: str) -> int:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None
    if number.is_finite() and number.adjusted() > 300:
        raise argparse.ArgumentTypeError(f"{text} is too large")
    if not number.is_finite() or number != number.to_integral_value():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number")
    return int(number)


def _log_range(start: int, stop: int, count: int) -> list[int]:
    with localcontext() as context:
        context.prec = 30
        inner = (start * (Decimal(stop) / start) ** (Decimal(i) / (count - 1)) for i in range(1, count - 1))
        # Twelve digits make exact powers of ten come out exact.
        return list(dict.fromkeys([start, *(round(Decimal(f"{value:.12g}")) for value in inner), stop]))


def _expand(text: str) -> list[int]:
    if ":" not in text:
        return [whole_number(text)]
    parts = text.split(":")
    if len(parts) != 3:
        raise argparse.ArgumentTypeError(f"{text!r} is not START:STOP:STEP or START:STOP:logCOUNT")
    start, stop, step = map(whole_number, (parts[0], parts[1], parts[2].removeprefix("log")))
    is_log = parts[2].startswith("log")
    if not 1 <= start <= stop or step < 1 + is_log:
        raise argparse.ArgumentTypeError(f"{text} needs 1 ≤ START ≤ STOP, and STEP ≥ 1 or COUNT ≥ 2")
    if (count := step if is_log else (stop - start) // step + 1) > MAX_VALUES:
        raise argparse.ArgumentTypeError(f"{text} has {exact(count)} values, and the limit is {MAX_VALUES}")
    return _log_range(start, stop, step) if is_log else list(range(start, stop + 1, step))


def whole_numbers(text: str) -> list[int]:
    """Expand one word of the command line, in which commas separate numbers and ranges."""
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not parts or any(len(part) == 3 and part[0] == "0" and part.isdigit() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers; write thousands without commas")
    return [value for part in parts for value in _expand(part)]
