"""The capacity of cutting a graph in two."""
