"""Cluster validation by capacity."""
