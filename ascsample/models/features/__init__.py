"""Feature selection by capacity."""
