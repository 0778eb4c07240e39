"""Progress bars, which always go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event


@cache  # once in a process is enough
def _say_compiling() -> None:
    from tqdm import tqdm

    tqdm.write("ascsample: compiling, which only the first run has to do", file=sys.stderr)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains why a bar stands still. Numba calls it only if its cache lacks a kernel."""

    def on_start(self, _: object) -> None:
        _say_compiling()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def progress_bar(
    show: bool, total: int | None, unit: str, label: str | None = None
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar by a number of units."""
    if not show:
        yield lambda count: None
        return
    from tqdm import tqdm

    # A log file gets a line now and then; a terminal gets a live bar.
    interval = 0.1 if sys.stderr.isatty() else 10.0
    with (
        tqdm(total=total, unit=unit, desc=label, mininterval=interval) as bar,
        event.install_listener("numba:compile", _CompileNotice()),
    ):
        yield bar.update
