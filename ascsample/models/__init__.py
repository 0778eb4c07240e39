"""The capacity of a model on users' data."""
