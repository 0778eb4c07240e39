"""The points of a sweep: every combination of some settings, or settings given row by row."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..centroid.losses import checked_loss
from ..centroid.model import SETTINGS, Model, model_from
from ..centroid.options import Options, options_from

MAX_POINTS = 10**6
CENTROID = ("effects", "assumed_k")
_REQUIRED = ("d", "k", "sigma")
_ROW_OPTIONS = ("method", "search", "betas", "tol", "draws", "supports")


@dataclass(frozen=True)
class Point:
    model: Model
    options: Options


@dataclass(frozen=True, kw_only=True)
class Design:
    points: list[Point]
    own_options: tuple[str, ...]  # those that some row sets for itself
    description: dict[str, Any]  # all that decides the results, in checked form so that 1e3 is 1000


def settings_of(model: Model) -> dict[str, Any]:
    """Return the model in plain values."""
    return vars(model) | {"noise": model.noise.label, "loss": str(model.loss)}


def telling_settings(model: Model) -> dict[str, Any]:
    """Leave out the effects and assumed_k where they are the paper's, as stored sweeps and their seeds do."""
    settings = settings_of(model)
    return {
        name: value
        for name, value in settings.items()
        if name not in CENTROID or not model.has_paper_centroid
    }


def as_axis(name: str, values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    axis = list(itertools.islice(values, MAX_POINTS + 1))
    if not axis:
        raise ValueError(f"{name} must have at least one value, got none")
    return axis


def _check_size(size: int) -> None:
    if size > MAX_POINTS:
        raise ValueError(f"a sweep may have at most {MAX_POINTS} points, got {size} or more")


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isfinite(value) and not value.is_integer()


def _model(settings: dict[str, Any]) -> Model:
    """A log-spaced d is seldom whole, and k = ρd may miss by rounding error."""
    if missing := [name for name in _REQUIRED if settings[name] is None]:
        raise TypeError(f"a sweep needs {missing[0]}, as an argument or in each of its points")
    d, k = settings["d"], settings["k"]
    whole_d = round(d) if _is_fraction(d) else d
    whole_k = round(k) if _is_fraction(k) and math.isclose(k, round(k)) else k
    return model_from(settings | {"d": whole_d, "k": whole_k})


def _deciding(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _ROW_OPTIONS}


def _effects_axis(effects: Any) -> list[Any]:
    """A sequence of numbers is one model's sizes; a sequence of such sequences is an axis."""
    is_nested = np.iterable(effects) and any(each is None or np.iterable(each) for each in effects)
    return as_axis("effects", effects) if is_nested else [effects]


def grid_design(arguments: Mapping[str, Any]) -> Design:
    """Each setting of the model is one value or a sequence; the later ones vary faster."""
    axes = {
        name: _effects_axis(arguments[name]) if name == "effects" else as_axis(name, arguments[name])
        for name in SETTINGS
    }
    axes["loss"] = [
        checked_loss(loss) for loss in axes["loss"]
    ]  # a function is tried once, and not at each point
    _check_size(stride := math.prod(map(len, axes.values())))
    checked = options_from(arguments)
    models = [_model(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]
    description = {}
    for name, axis in axes.items():
        stride //= len(axis)
        description[name] = [settings_of(models[i * stride])[name] for i in range(len(axis))]
    if all(model.has_paper_centroid for model in models):
        description = {name: axis for name, axis in description.items() if name not in CENTROID}
    else:  # the default of assumed_k follows k, so its axis says too little
        description["assumed_k"] = [model.assumed_k for model in models]
    points = [Point(model, checked) for model in models]
    return Design(points=points, own_options=(), description=description | _deciding(checked))


def _filled_cells(row: Any, allowed: list[str]) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise TypeError(f"each point must be a dict of settings, got {row!r}")
    if unknown := [name for name in row if name not in allowed]:
        raise ValueError(f"{unknown[0]!r} is no setting; the settings are {', '.join(allowed)}")
    # A DataFrame holds NaN where a row says nothing.
    return {name: cell for name, cell in row.items() if not (isinstance(cell, float) and math.isnan(cell))}


def row_design(rows: Any, arguments: dict[str, Any]) -> Design:
    """The `arguments` fill in what a row leaves out."""
    records = as_axis(
        "points", rows.to_dict("records") if hasattr(rows, "columns") and hasattr(rows, "to_dict") else rows
    )
    _check_size(len(records))
    points = []
    named: set[str] = set()
    for number, record in enumerate(records):
        try:
            cells = _filled_cells(record, [*SETTINGS, *_ROW_OPTIONS])
            model = _model(arguments | cells)
            own = {name: cells[name] for name in _ROW_OPTIONS if cells.get(name) is not None}
            points.append(Point(model, options_from(arguments | own)))
        except (TypeError, ValueError) as error:
            raise type(error)(f"in points[{number}]: {error}") from None
        named.update(own)
    return Design(
        points=points,
        own_options=tuple(name for name in _ROW_OPTIONS if name in named),
        description={"points": [settings_of(each.model) | _deciding(each.options) for each in points]},
    )
