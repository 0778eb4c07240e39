"""Approximation Set Coding: how much information an algorithm reliably extracts from noisy data.

The names in `__all__` are the public interface; every submodule is private. Each name loads its
module on first use, so the import is instant and needs no optional package.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_MODULES = {
    "Capacity": "_results",
    "Curve": "_results",
    "Estimate": "_results",
    "Table": "_table",
    "capacity_ceiling": "centroid.capacity",
    "expected_log_partition": "centroid.capacity",
    "generalization_capacity": "centroid.capacity",
    "information_curve": "centroid.capacity",
    "information_gradient": "centroid.capacity",
    "make_sparse_centroid": "centroid.model",
    "MixtureNoise": "centroid.noise",
    "required_samples": "centroid.planning",
    "UniformBiasWarning": "centroid.uniform",
    "fit_two_exponentials": "experiments.fit",
    "sweep": "experiments.sweep",
    "SubsetDistribution": "subsets.distribution",
    "uniform_supports": "subsets.uniform",
}

__all__ = [
    "Capacity",
    "Curve",
    "Estimate",
    "MixtureNoise",
    "SubsetDistribution",
    "Table",
    "UniformBiasWarning",
    "capacity_ceiling",
    "expected_log_partition",
    "fit_two_exponentials",
    "generalization_capacity",
    "information_curve",
    "information_gradient",
    "make_sparse_centroid",
    "required_samples",
    "sweep",
    "uniform_supports",
]

if TYPE_CHECKING:
    from ._results import Capacity, Curve, Estimate
    from ._table import Table
    from .centroid.capacity import (
        capacity_ceiling,
        expected_log_partition,
        generalization_capacity,
        information_curve,
        information_gradient,
    )
    from .centroid.model import make_sparse_centroid
    from .centroid.noise import MixtureNoise
    from .centroid.planning import required_samples
    from .centroid.uniform import UniformBiasWarning
    from .experiments.fit import fit_two_exponentials
    from .experiments.sweep import sweep
    from .subsets.distribution import SubsetDistribution
    from .subsets.uniform import uniform_supports
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
