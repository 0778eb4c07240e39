"""The one table reader. What it drops or reinterprets goes into its notes; what is ambiguous is refused."""

from .sheet import Sheet, add_reading_flags, read_sheet

__all__ = ["Sheet", "add_reading_flags", "read_sheet"]
