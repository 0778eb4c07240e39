"""Pickles from release 0.1 look for the warning here."""

from .estimators.uniform import UniformBiasWarning

__all__ = ["UniformBiasWarning"]
