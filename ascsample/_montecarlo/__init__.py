"""Averaging to a tolerance, Sobol points, the search over β, and threads."""
