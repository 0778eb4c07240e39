"""Progress bars, which always go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
    with tqdm(total=total, unit=unit, desc=label, mininterval=interval) as bar:
        yield bar.update
