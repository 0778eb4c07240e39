"""Round results to the digits that mean something. The rest differ from one processor to another."""

import math
from typing import Any

from .._table import Table

_ERROR_DIGITS = 3
_PLAIN_DIGITS = 6  # of a number that has no standard error
_MOST_DIGITS = 10
# The column of each one's standard error, unless that is its name with "_stderr".
_ERROR_COLUMNS = {"value": "stderr", "capacity": "stderr", "fit": "stderr", "true_capacity": "true_stderr"}


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _rounded(row: dict[str, Any], column: str) -> Any:
    cell = row[column]
    if not isinstance(cell, float):
        return cell
    if column.endswith("stderr"):
        return significant(cell, _ERROR_DIGITS)
    error = row.get(f"{column}_stderr", row.get(_ERROR_COLUMNS.get(column, "")))
    if error is None:
        return significant(cell, _MOST_DIGITS if column == "ceiling" else _PLAIN_DIGITS)
    if 0 < error < math.inf:
        cell = round(cell, _ERROR_DIGITS - 1 - math.floor(math.log10(significant(error, _ERROR_DIGITS))))
    return significant(cell, _MOST_DIGITS) + 0.0  # the sum has no negative zero


def meaningful(table: Table) -> Table:
    """Keep three digits of each standard error, and its value to the same place."""
    return Table(table.columns, tuple(tuple(_rounded(row, column) for column in row) for row in table))
