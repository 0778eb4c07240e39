"""Import what only an extra provides, or say how to get it."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}, from the extra "{extra}": run pip install ".[{extra}]" '
            "in a checkout of ascsample"
        ) from error
