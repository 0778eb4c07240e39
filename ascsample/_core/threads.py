"""Run GIL-free work on a pool that lives for one call.

Unlike Numba's `prange`, a pool survives forks and concurrent callers, passes exceptions on, and
leaves the main thread free to see Ctrl-C.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from . import checks

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_WORKERS = 1024


def thread_count(workers: int, name: str = "workers") -> int:
    """Check `workers`. As in joblib, −1 is every core that this process may use, and −2 all but one."""
    count = checks.integer(name, workers, -MAX_WORKERS, MAX_WORKERS)
    if count == 0:
        raise ValueError(f"{name} must be positive, or -1 for all cores, got 0")
    if count > 0:
        return count
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(cores + 1 + count, 1)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Return threads with the caller's configuration of scikit-learn, which keeps one for each thread."""
    sklearn = sys.modules.get("sklearn")
    configure = partial(sklearn.set_config, **sklearn.get_config()) if sklearn else None
    return ThreadPoolExecutor(threads, initializer=configure)


def ordered_map(function: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Iterator[Result]:
    """Yield function(task) in the order of the tasks, with only a few results in memory at once."""
    if threads <= 1:
        yield from map(function, tasks)
        return
    pool = thread_pool(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut [start, stop) into consecutive pieces of at most `size`."""
    return ((first, min(first + size, stop)) for first in range(start, stop, size))
