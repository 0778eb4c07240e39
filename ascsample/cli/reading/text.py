"""Find the delimiter of a text, and let Arrow cut it into cells."""

import csv
import re
from collections import Counter
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from ..._optional import require
from .grid import SAMPLE, Grid
from .options import Options

MAX_CELLS = 5 * 10**7
_BLOCK = 2**23  # bytes that Arrow cuts at a time; the whole text at once would take twice the memory
_DELIMITERS = "\t;|, "  # best first: a comma may also be a decimal mark, and a space part of a name
_NEARLY_AS_REGULAR = 0.7


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"the table has about {count} cells, and the limit is {MAX_CELLS:.0e}; npy has none")


def _unpadded(text: str, delimiter: str) -> str:
    """Remove the gaps that align columns, and those that would hide the start of a quoted cell."""
    if delimiter == " ":
        return "\n".join(re.sub("[ \t]{2,}|\t", " ", line).strip() for line in text.split("\n"))
    quoted_cell = rf'(?<![^\n{re.escape(delimiter)}]) *("[^"]*(?:""[^"]*)*")'
    return re.sub(quoted_cell, r"\1", text) if '"' in text and ' "' in text else text


def _usual_width(sample: list[str], delimiter: str) -> tuple[int, float]:
    """Return the commonest number of cells, and the share of rows that have it. One cell does not count."""
    try:
        widths = Counter(
            map(len, csv.reader((_unpadded(line, delimiter) for line in sample), delimiter=delimiter))
        )
    except csv.Error:  # a long line that this delimiter does not cut
        return 1, 0.0
    return next(
        ((width, count / widths.total()) for width, count in widths.most_common() if width > 1), (1, 0.0)
    )


def _guess_delimiter(sample: list[str]) -> str:
    shares = {delimiter: _usual_width(sample, delimiter)[1] for delimiter in _DELIMITERS}
    if (best := max(shares.values())) <= 0.5:
        return max(_DELIMITERS.strip(" "), key=shares.__getitem__)
    return next(delimiter for delimiter, share in shares.items() if share >= _NEARLY_AS_REGULAR * best)


def _is_one_column(top: list[str]) -> bool:
    """Whether lines such as 1,5 hold decimal commas: they stand right under one name, or are like 3,05."""
    is_number = re.compile(r"[-+]?\d+(,\d+)?").fullmatch
    start = next((place for place, line in enumerate(top) if is_number(line)), len(top))
    name, numbers = top[start - 1] if start else "", " ".join(top[start:])
    if "," in name or "," not in numbers or not all(map(is_number, filter(None, top[start:]))):
        return False
    return name[:1].isalpha() or bool(re.search(r"-0,|,0\d", numbers))


def _cut(text: str, delimiter: str, width: int) -> Grid:
    """Arrow takes the rows that have `width` cells, and hands back the odd ones, such as a title."""
    arrow, arrow_csv = require("pyarrow", "learn"), require("pyarrow.csv", "learn")
    check_cells(text.count("\n") * width)
    names, odd = list(map(str, range(width))), dict[int, Any]()
    last_row = delimiter * width + "\0"  # an open quotation mark would swallow it
    table = arrow_csv.read_csv(
        arrow.array([text, "\n", last_row], "large_string").buffers()[-1],
        arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: odd.update({row.number: row}) or "skip",
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, "string"), check_utf8=False),
    )
    count = len(table) + len(odd)
    if count not in odd or odd.pop(count).text != last_row:
        raise ValueError(f"row {count}: a quotation mark is never closed")
    check_cells(len(odd) * max((row.actual_columns for row in odd.values()), default=0))
    odd_columns = zip_longest(*csv.reader((row.text for row in odd.values()), delimiter=delimiter))
    odd_table = arrow.table({str(place): cells for place, cells in enumerate(odd_columns)})
    columns = arrow.concat_tables([table, odd_table], promote_options="default").columns
    lines = np.arange(1, count)
    is_odd = np.isin(lines, list(odd))
    return Grid(columns, np.argsort(np.argsort(is_odd, kind="stable")), lines, delimiter)


def cut_text(text: str, options: Options, notes: list[str], may_be_one_column: bool = False) -> Grid:
    """Rows that the options skip are emptied, so that the others keep their numbers."""
    text = text.rstrip("\x1a\0").replace("\ufeff", "").replace("\u200b", "")  # end marks, and invisible ones
    text = re.sub("\r+\n|\r", "\n", text) if "\r" in text else text
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"row {row} holds a NUL character, so the file is damaged or is not text")
    declared = re.match(r'"?sep=([ -~\t])"? *\n', text, re.IGNORECASE)
    if skipped := options.skip_rows or bool(declared):
        text = re.sub(r".*\n|.+", "\n", text, count=skipped)
    if options.comment:
        text = re.sub(f"(?m)^{re.escape(options.comment)}.*", "", text)
    sample = [line[0] for line in islice(re.finditer(r"(?m)^(?!#).*\S.*", text), 2 * SAMPLE)]
    delimiter = options.delimiter or (declared[1] if declared else "")
    top = [line[0].strip() for line in islice(re.finditer(r".*\n|.+", text), 2 * SAMPLE)]
    if not delimiter and may_be_one_column and _is_one_column(top):
        notes.append("read one column, whose commas are decimal marks; --delimiter , reads two")
        delimiter = "|"
    delimiter = delimiter or _guess_delimiter(sample)
    return _cut(_unpadded(text, delimiter), delimiter, width=_usual_width(sample, delimiter)[0])
