"""The one place where Numba's compiler options are set."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = __name__.partition(".")[0]


@cache
def _source_digest(module_name: str) -> str:
    """Hash a module's source together with that of every module it imports functions from."""
    module = sys.modules[module_name]
    origins = {getattr(value, "__module__", None) or "" for value in vars(module).values()}
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for origin in sorted(origins - {module_name}):
        if origin.partition(".")[0] == _PACKAGE:
            digest.update(_source_digest(origin).encode())
    return digest.hexdigest()[:10]


def _compile(function: F, **options: Any) -> F:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}} | options
    try:
        # Numba names a cache file after the function and does not notice that a callee in another file
        # changed. With the digest in the name, an edit or a `git pull` cannot bring back an old answer.
        function.__qualname__ += "_" + _source_digest(function.__module__)
        return cast(F, numba.njit(cache=True, **options)(function))
    except (RuntimeError, OSError):  # nowhere to write a cache, or no source to key it by
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile a function that releases the GIL and keeps infinities and NaN meaningful."""
    return _compile(function)


def lean_kernel(function: F) -> F:
    """Compile a function that creates no array. Its views then skip the atomic reference counts."""
    return _compile(function, _nrt=False)


def inline_kernel(function: F) -> F:
    """Compile a small function into its callers, so that their loops still vectorise."""
    return _compile(function, forceinline=True)


def summing_kernel(function: F) -> F:
    """Compile a kernel whose sums may be reordered, which lets them run in vector lanes."""
    return _compile(function, fastmath={"contract", "reassoc"})
