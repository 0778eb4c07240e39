"""Write files so that a reader sees the old content or the new, never a part."""

import csv
import io
import os
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

_unfinished: set[Path] = set()


def write_atomically(path: PathLike, content: bytes) -> None:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file() and not target.is_dir():
        target.write_bytes(content)  # a device or a pipe is written to, not replaced
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    _unfinished.add(draft)
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
        _unfinished.discard(draft)


def discard_unfinished() -> None:
    """Remove half-written drafts; for a process that is about to exit without unwinding."""
    for draft in list(_unfinished):
        draft.unlink(missing_ok=True)


def prepare_folder(folder: PathLike) -> Path:
    """Create `folder` and prove that it takes files, so that no work is done in vain."""
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise OSError(f"cannot write to the folder {path}: {cause}") from None
    return path


def prepare_file(file: PathLike) -> Path:
    """Prove that `file` can be written, without touching it."""
    path = Path(file)
    if path.is_dir():
        raise OSError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(f"cannot write {path}: it is read-only")
    if path.is_file() or not path.exists():
        prepare_folder(path.parent)
    return path


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (header, *rows))
    # Without a byte-order mark, Excel garbles anything beyond ASCII.
    write_atomically(path, text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))
