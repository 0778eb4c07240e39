"""Read a table with a target column, for `select`, `compare` and `forecast`."""

import argparse
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._core.types import Bools
from ..tables.columns import varying_columns
from ..tables.design import TASKS, make_design
from . import common
from .common import whole_number
from .counted import without_depth
from .events import survival_target
from .reading import add_reading_flags, reading_options
from .reading.cells import caseless, listed, readings, tidy
from .reading.sheet import Sheet
from .reading.source import read_sheet


def add_flags(parser: argparse.ArgumentParser, needs_target: bool = False) -> None:
    parser.add_argument("file", metavar="FILE", help="a table with a row for each observation")
    about = "classes, or numbers" if needs_target else "without one, look for columns whose centre is not 0"
    parser.add_argument("--target", metavar="COLUMN", required=needs_target, help=about)
    parser.add_argument("--classes", metavar="CLASS", nargs="+", help="use only the rows of these classes")
    parser.add_argument("--groups", metavar="COLUMN", help="rows with the same value belong together")
    parser.add_argument(
        "--event", metavar="COLUMN", help="the target is a time, and this says whether its event was seen"
    )
    parser.add_argument(
        "--covariates",
        metavar="COLUMN",
        nargs="+",
        default=[],
        help="take these out, such as batch, sex or age",
    )
    parser.add_argument(
        "--categorical",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        default=[],
        help="these hold codes of categories, and not amounts",
    )
    tasks = [task for task in TASKS if task != "mean" or not needs_target]
    parser.add_argument("--task", choices=tasks, default="auto", help="default auto")
    common.add_counts_flag(parser)
    common.add_run_flags(parser)
    add_reading_flags(parser)


def add_resampling_flags(parser: argparse.ArgumentParser, permutations: int) -> None:
    parser.add_argument("--splits", type=whole_number, default=20, help="half splits (default 20)")
    parser.add_argument(
        "--permutations",
        type=whole_number,
        default=permutations,
        help=f"shuffled targets (default {permutations})",
    )


@dataclass(frozen=True)
class LabelledTable:
    """The rows and columns of `sheet` that are of use, as the library takes them. Counts are normalised."""

    sheet: Sheet
    X: Any
    raw: Any  # the same columns before that
    y: Any
    groups: Any
    covariates: Any
    target: str | None
    usable: Bools  # marks the rows of the sheet that X has

    def level_name(self, column: str, code: float) -> str:
        """Return what the file says where a category of X has this code."""
        row = np.flatnonzero(self.usable)[(self.X[column] == code).to_numpy().argmax()]
        return self.sheet.texts(column)[int(row)]

    def task(self, asked: str) -> str:
        return make_design(self.X.shape, self.y, self.groups, asked).task

    def describe(self, task: str) -> list[str]:
        classes = np.unique(self.y).size if self.target else 0
        what = {
            "classification": f"classification of {self.target!r} ({classes} classes)",
            "regression": f"regression on the numeric target {self.target!r}",
            "survival": f"survival, with the time {self.target!r}",
            "mean": "no target, so columns whose centre is not 0",
        }[task]
        grouped = "" if self.groups is None else f" in {np.unique(self.groups).size} groups"
        adjusted = "" if self.covariates is None else f"; without {', '.join(map(repr, self.covariates))}"
        return [
            f"task: {what}; {len(self.X)} rows{grouped}, {self.X.shape[1]} columns{adjusted}",
            *self.sheet.skipped_lines(),
        ]


def _home(sheet: Sheet, name: str) -> Sheet:
    """Return the sample sheet, unless there is none or only the table has this column."""
    samples = sheet.samples
    return samples if samples and (samples.matching(name) or not sheet.matching(name)) else sheet


def _find(sheet: Sheet, name: str) -> str:
    return _home(sheet, name).find(name)


def _class_key(text: str) -> str | float:
    return readings(text)["."].value if "." in readings(text) else caseless(tidy(text))


def _rows_of_classes(sheet: Sheet, target: str | None, classes: list[str] | None) -> Bools:
    if classes is None:
        return np.ones(len(sheet.grid), bool)
    if target is None:
        raise ValueError("--classes needs a --target")
    texts = _home(sheet, target).texts(target)
    present = {_class_key(text): text for text in texts if text}
    wanted = {_class_key(name): name for name in classes}
    if absent := [name for key, name in wanted.items() if key not in present]:
        raise ValueError(f"--classes: {target!r} has no class {absent[0]!r}, only {listed(present.values())}")
    if len(wanted) < 2:
        raise ValueError(f"--classes needs at least two of {listed(present.values())}")
    is_wanted = np.array([_class_key(text) in wanted for text in texts])
    if others := [text for key, text in present.items() if key not in wanted]:
        sheet.notes.append(f"left out {np.count_nonzero(~is_wanted)} rows, of the classes {listed(others)}")
    return is_wanted


def _read_labels(
    table: Sheet, names: Iterable[str], as_text: Collection[str | None], usable: Bools
) -> tuple[dict[str, Any], Bools]:
    """Return these columns, and which of the usable rows have a value in all of them."""
    labels = {}
    for name in dict.fromkeys(names):
        sheet = _home(table, name)
        labels[name], present = sheet.labels(name, as_text=name in as_text)
        if not present.any():
            raise ValueError(f"{sheet.source}: the column {name!r} is empty")
        if (lost := sheet.grid.lines[usable & ~present]).size:
            first = f"first {sheet.grid.line_word} {lost[0]}"
            sheet.notes.append(f"left out {lost.size} of the rows for want of a value in {name!r}, {first}")
        usable &= present
    return labels, usable


def _read_features(
    sheet: Sheet, usable: Bools, without: Collection[str], categorical: Collection[str] | None
) -> Any:
    """Return a DataFrame of the columns that vary among the usable rows."""
    table = sheet.numbers(without=without, missing_ok=True, categorical=categorical)
    if table.first_gap:
        gaps = np.count_nonzero(np.isnan(table.values))
        sheet.notes.append(
            f"{gaps} missing values are left out column by column, the first in {table.first_gap}"
        )
    X = pd.DataFrame(table.values[usable], columns=table.names)
    varying = varying_columns(X.to_numpy())
    if table.categories:
        X = X.astype(dict.fromkeys(table.categories, "category"))
    if varying.any():
        sheet.skipped |= dict.fromkeys(X.columns[~varying], "constant")
        X = X.loc[:, varying]
    return X


def read_table(arguments: argparse.Namespace) -> LabelledTable:
    common.prepare_outputs([arguments.out, arguments.plot], [arguments.file, arguments.samples])
    named = [
        arguments.target,
        arguments.event,
        arguments.groups,
        *arguments.covariates,
        *arguments.categorical,
    ]
    sheet = read_sheet(arguments.file, reading_options(arguments), named)
    covariates = list(dict.fromkeys(_find(sheet, name) for name in arguments.covariates))
    target, event, group = (
        None if name is None else _find(sheet, name)
        for name in (arguments.target, arguments.event, arguments.groups)
    )
    if target is not None and target == group:
        raise ValueError(f"--target and --groups both name the column {target!r}")
    if event and (target is None or arguments.task not in ("auto", "survival")):
        raise ValueError("--event needs a --target of times, and takes no other --task than survival")
    if arguments.task == "survival" and not event:
        raise ValueError("--task survival needs --event, and a --target of times")
    if event and event in (target, group, *covariates):
        raise ValueError(f"--event names the column {event!r}, which has another part already")
    if target in covariates:
        raise ValueError(f"--target and --covariates both name the column {target!r}")
    if target is None and arguments.task in ("classification", "regression"):
        raise ValueError(f"--task {arguments.task} needs --target")
    categorical = {_find(sheet, name) for name in arguments.categorical}
    has_target = target is not None and arguments.task != "mean"
    if not has_target and categorical - {group}:
        raise ValueError("--categorical needs a target, since a category has no centre")
    usable = _rows_of_classes(sheet, target, arguments.classes)
    declared = {name for name in (target, *covariates) if name and name in _home(sheet, name).nominal}
    as_text = {
        group,
        *categorical,
        *declared - ({target} if arguments.task == "regression" or event else set()),
    }
    labels, usable = _read_labels(sheet, filter(None, (target, event, group, *covariates)), as_text, usable)
    if arguments.task == "regression" and target and labels[target].dtype.kind != "f":
        raise ValueError(
            f"{sheet.source}: --task regression needs numbers, but the column {target!r} holds text"
        )
    listed_too = (name for name in labels if _home(sheet, name) is not sheet)
    sheet.aside |= {copy: "also in the sample sheet" for name in listed_too for copy in sheet.matching(name)}
    without = [name for name in labels if _home(sheet, name) is sheet]
    X = _read_features(sheet, usable, without, categorical if has_target else None)
    y, groups = (labels[name][usable] if name else None for name in (target, group))
    if y is not None and y.dtype.kind == "f" and np.all((y % 1 == 0) & (np.abs(y) < 2**53)):
        y = y.astype(np.int64)
    if target and event:
        y = survival_target(target, y, event, labels[event][usable])
    raw = X
    if has_target or arguments.counts:
        X = without_depth(raw, y if has_target else None, arguments.counts, sheet)
    adjusted = pd.DataFrame({name: labels[name][usable] for name in covariates}) if covariates else None
    return LabelledTable(
        sheet=sheet,
        X=X,
        raw=X if X is raw else raw[X.columns],
        y=y,
        groups=groups,
        covariates=adjusted,
        target=target,
        usable=usable,
    )
