"""Warnings that arise deep in a computation, and the notice of a long wait."""

import inspect
import warnings

_PACKAGE = __name__.partition(".")[0]
_PATIENCE = 10.0  # seconds
# What one library says to another, which a user can do nothing about.
DEPRECATIONS = DeprecationWarning, PendingDeprecationWarning, FutureWarning


def warn_user(warning: Warning) -> None:
    """Lay the warning at the door of the line that called into the package."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)


def _roughly(seconds: float) -> str:
    for unit, length in (("years", 3.16e7), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):g} {unit}"
    return f"{round(seconds, -1):g} seconds"


class WaitNotice:
    """Call it with the seconds that work is expected to take. It warns of the first long wait alone."""

    def __init__(self, remedy: str) -> None:
        self._remedy = remedy
        self._is_said = False

    def __call__(self, seconds: float) -> None:
        if seconds > _PATIENCE and not self._is_said:
            self._is_said = True
            warn_user(
                UserWarning(f"this will take roughly {_roughly(seconds)}; {self._remedy} would shorten it")
            )
