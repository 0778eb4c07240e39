"""Sweeps, the curve fit, Table I and the figures."""
