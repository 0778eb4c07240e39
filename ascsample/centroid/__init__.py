"""The sparse centroid: its estimators and the capacity functions built on them."""
