"""Connect to a Dask scheduler, and turn its loss into one line."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._optional import require

_PATIENCE = 5  # seconds


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask would log a traceback for each task and connection that is lost."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def dask_client(address: str | None, checkpoint: Path | None) -> Iterator[Any]:
    """Yield a client, or None without an `address`."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, AssertionError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with _silenced(), client:
        try:
            yield client
        except Exception as error:
            is_lost = (
                isinstance(error, CancelledError | distributed.KilledWorker) or client.status != "running"
            )
            if not is_lost:
                raise
            remedy = (
                f"the same command resumes from {checkpoint}"
                if checkpoint
                else "--checkpoint keeps finished points"
            )
            raise OSError(f"lost the Dask scheduler at {address}, or its workers; {remedy}") from None
