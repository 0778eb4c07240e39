"""Pickles: new ones name only `ascsample`, and those of every release still open.

A pickle names a class by its module and holds its attributes. So a class that users can hold carries
`@stored`, and this module has a table for each of the two things that can change.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)
State = dict[str, Any]

_PACKAGE = "ascsample"

# Where the stored classes live that are not public names.
HOMES = {
    "_core.results": ("Ascent",),
    "centroid.model": ("CentroidData",),
    "centroid.planning": ("OutOfReach", "SampleSize"),
    "centroid.recovery": ("Power", "Recovery"),
    "coding.protocol": ("ChannelResult",),
    "features.forecast": ("Curves", "Forecast", "ForecastSize"),
    "paper.fit": ("FitQuality", "TwoExponentials"),
    "paper.study": ("Study",),
    "paper.study_file": ("Settings",),
    "regression.fit": ("Fit", "Inputs"),
    "regression.matrix": ("Encoding",),
    "regression.sets": ("CredibleSet",),
    "structure.clusters.mixture": ("MixtureCurve",),
    "structure.clusters.selection": ("ClusterSelection",),
    "structure.cuts": ("CutCurve",),
    "structure.rank": ("RankSelection",),
    "structure.role_fitting": ("Parameters",),
    "structure.roles": ("RoleModel", "RoleSelection"),
    "subsets.distribution": ("Splits",),
    "tables.counts": ("Normaliser",),
    "tables.covariates": ("Coding",),
}

# Modules that are gone, but in which released pickles look for a class.
_FORMER_HOMES = (
    "_results",
    "_table",
    "centroid.power",
    "centroid.t_test",
    "centroid.uniform",
    "experiments.fit",
    "experiments.highdim",
    "figures.study",
    "models.clusters.mixture",
    "models.clusters.selection",
    "models.cuts.capacity",
    "models.features.selector",
    "models.forecast.curves",
    "models.forecast.result",
    "models.rank.selection",
    "models.roles.likelihood",
    "models.roles.model",
    "models.roles.selection",
    "studies.study",
    "subsets.batch",
)


def _unmeasured(selector: State) -> State:
    """Return what a fitted selector has gained. It cannot be worked out without the table."""
    unknown = np.full(len(selector["pvalues_"]), np.nan)
    measures = dict.fromkeys(("qvalues_", "effects_", "stability_"), unknown)
    return measures | {"copied_rows_": np.zeros(0, int), "_effect_classes": None}


# The fields that a class has gained, with their values for an object that was stored without them.
_ADDED_FIELDS: dict[str, Callable[[State], State]] = {
    "CapacitySelector": lambda old: (
        {"rule": "capacity", "counts": "auto"} | (_unmeasured(old) if "pvalues_" in old else {})
    ),
    "Curves": lambda old: {
        "contrasts": 1,
        "true_columns": old["columns"],
        "units_per_row": 1.0,
        "prior_freedom": 0.0,
        "width_of_luck": 0.0,
    },
    "CutCurve": lambda _: {"pvalue": None},
    "Forecast": lambda _: {"copied_rows": np.zeros(0, int), "_shorter": None, "_obstacle": None},
    "Recovery": lambda _: {"agreement": float("nan")},
    "SampleSize": lambda _: {"capacity": None, "recovery": None, "power": None},
    "TwoExponentials": lambda old: {"origin": 0.0, "amplitudes": (old["a"], old["c"])},
}


def _take_attributes(self: object, state: State) -> None:
    vars(self).update(state)


def stored(cls: T) -> T:
    """Let pickles name this class as `ascsample.NAME`, and give old ones the fields that they lack."""
    cls.__module__ = _PACKAGE
    added = _ADDED_FIELDS.get(cls.__name__)
    if added is None:
        return cls
    restore = getattr(cls, "__setstate__", _take_attributes)

    def restore_whole(self: object, state: State) -> None:
        lacking = {name: value for name, value in added(state).items() if name not in state}
        restore(self, state | lacking)

    cls.__setstate__ = restore_whole  # type: ignore[attr-defined]
    return cls


def forward_former_homes(find: Callable[[str], object]) -> None:
    """Put a module that asks `find` in place of each former home, and of the folders above it."""
    for home in _FORMER_HOMES:
        parts = home.split(".")
        # These two folders still exist.
        first = 2 if parts[0] in ("centroid", "subsets") else 1
        for depth in range(first, len(parts) + 1):
            module = ModuleType(".".join([_PACKAGE, *parts[:depth]]))
            vars(module)["__getattr__"] = find
            sys.modules[module.__name__] = module
