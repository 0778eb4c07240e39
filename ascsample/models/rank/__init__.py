"""Rank selection for the truncated SVD."""
