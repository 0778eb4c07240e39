"""The one table reader. What it drops or reinterprets goes into its notes; what is ambiguous is refused.

`source` opens a file, `rows` cuts text into rows, `layout` finds the table among them, `numbers` reads its
columns, and `sheet` says which of those are measurements.
"""

from .options import Options, add_reading_flags, reading_options
from .sheet import Sheet
from .source import read_sheet

__all__ = ["Options", "Sheet", "add_reading_flags", "read_sheet", "reading_options"]
