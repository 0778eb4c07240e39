"""Flags and output that several subcommands share, so that they are spelled alike everywhere."""

import argparse
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._threads import thread_count
from .dimensions import whole_number


def _seed(text: str) -> int:
    if (seed := whole_number(text)) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return seed


def _workers(text: str) -> int:
    try:
        thread_count(workers := whole_number(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return workers


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_seed, default=0, help="seed of the random numbers (default 0)")
    parser.add_argument(
        "--workers", type=_workers, default=-1, help="threads; -1 for all cores (the default)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_folder_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("figures"), metavar="FOLDER", help="default figures")


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: the first becomes null, the second the string "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return str(value) if isinstance(value, Path) else value


def report(
    arguments: argparse.Namespace, text: str, data: dict[str, Any], files: Iterable[Path] = ()
) -> None:
    """Print the result as text or as JSON, with the files that were written."""
    written = list(files)
    if arguments.json:
        print(json.dumps(_plain(data | {"files": written}), indent=2))
    else:
        if text:
            print(text)
        if written:
            print("wrote", ", ".join(map(str, written)))
