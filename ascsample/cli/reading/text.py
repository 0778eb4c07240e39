"""Find the delimiter of a text, and let Arrow cut it into cells."""

import csv
import re
from collections import Counter
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from . import FileOptions
from .cells import SAMPLE, readings
from .grid import Grid, check_cells

# Arrow cuts a block of bytes at a time. A small one stays in the cache, which halves the time, but each
# costs a call for every column, so it should hold many rows.
_SMALL_BLOCK, _BLOCK, _BLOCK_ROWS = 2**20, 2**23, 512
_SAMPLE_LENGTH, _FEWEST_SAMPLED = 2**19, 8  # of very long lines, fewer show the delimiter
_DELIMITERS = "\t;|, "  # best first: a comma may also be a decimal mark, and a space part of a name
_NEARLY_AS_REGULAR = 0.7  # leaves room for titles and footnotes
_DAMAGE = {  # each pattern begins with a plain character, which is sought much faster
    "\0": "holds a NUL, so the file is damaged or not text, xlsx, Parquet or npy",
    # The next stray mark would close it, and the rows between the two would pass for one cell.
    r'"(?<![^\n\t]")(?!\s)[^"\n]*\n(?:[^"\n\t]*\t){2}': "has a quotation mark that is never closed in it",
}


def _as_csv(text: str, delimiter: str) -> str:
    """Remove gaps that align columns or hide the start of a quoted cell, and double inner quotes."""
    if delimiter in " \t" and "\\" in text:
        text = re.sub(r'\\"(?![\t\n])', '""', text)  # R's write.table escapes a quotation mark as C does
    if delimiter == " ":
        return "\n".join(re.sub("[ \t]{2,}|\t", " ", line).strip() for line in text.split("\n"))
    quoted_cell = rf'(?<![^\n{re.escape(delimiter)}]) *("[^"]*(?:""[^"]*)*")'
    return re.sub(quoted_cell, r"\1", text) if '"' in text and ' "' in text else text


def _tabbed_names_quoted(text: str, width: int) -> str:
    """Above rows that spaces part, a header may be parted by tabs, and have spaces in its names."""
    *top, rest = text.split("\n", SAMPLE)
    for place, line in enumerate(top):
        if len(names := re.split(r"\s*\t\s*", line.strip())) == width > 1 and '"' not in line:
            top[place] = " ".join(f'"{name}"' for name in names)
    return "\n".join([*top, rest])


def _usual_width(sample: str, delimiter: str) -> tuple[int, float]:
    """Return the commonest number of cells, and the share of rows that have it. One cell does not count."""
    widths = Counter(map(len, csv.reader(_as_csv(sample, delimiter).split("\n"), delimiter=delimiter)))
    shares = ((width, count / widths.total()) for width, count in widths.most_common() if width > 1)
    return next(shares, (1, 0.0))


def _guess_delimiter(sample: str, may_be_one_column: bool) -> str:
    shares = {delimiter: _usual_width(sample, delimiter)[1] for delimiter in _DELIMITERS}
    with_commas = (word.strip('"') for word in sample.split() if "," in word)
    if shares[" "] >= shares[","] and ", " not in sample and all(map(readings, with_commas)):
        shares[","] = 0  # its commas are all inside numbers
    if (best := max(shares.values())) <= 0.5:
        mark = max(_DELIMITERS.strip(" "), key=shares.__getitem__)
        return mark if shares[mark] or may_be_one_column else " "
    chosen = next(delimiter for delimiter, share in shares.items() if share >= _NEARLY_AS_REGULAR * best)
    # A column of lists, such as a taxonomy, has its own mark in every row but the header.
    return "," if shares[","] == 1 > shares[chosen] else chosen


def _is_one_column(text: str) -> bool:
    """Whether lines such as 1,5 hold decimal commas: they stand right under one name, or are like 3,05."""
    top = [line[0].strip() for line in islice(re.finditer(r".*\n|.+", text), 2 * SAMPLE)]
    is_number = re.compile(r"[-+]?\d+((\.\d{3})*,\d+)?([eE][-+]?\d+|%)?").fullmatch
    start = next((place for place, line in enumerate(top) if is_number(line)), len(top))
    name = top[start - 1] if start else ""
    numbers = " ".join(top[start:])
    if "," in name or "," not in numbers or not all(map(is_number, filter(None, top[start:]))):
        return False
    return name.lstrip('"')[:1].isalpha() or bool(re.search(r"-0,|,0\d", numbers))


def _cut(content: Any, delimiter: str, width: int, block: int) -> Grid:
    """Arrow takes the rows that have `width` cells, and hands back the odd ones, such as a title."""
    names = list(map(str, range(width)))
    odd: dict[int, Any] = {}
    try:
        table = arrow_csv.read_csv(
            content,
            arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: odd.update({row.number: row}) or "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, "string"), check_utf8=False),
        )
    except pa.ArrowInvalid:
        raise ValueError(f"a quotation mark is never closed, or a row has over {block} bytes") from None
    last = len(table) + len(odd)
    if last not in odd or odd.pop(last).text.lstrip(delimiter) != "\0":
        raise ValueError(f"row {last}: a quotation mark is never closed")
    lines = np.arange(1, last)
    if odd:
        check_cells(last * max(row.actual_columns for row in odd.values()))
        others = Grid.of(zip_longest(*csv.reader((row.text for row in odd.values()), delimiter=delimiter)))
        order = np.argsort(np.argsort(np.isin(lines, list(odd)), kind="stable"))
        table = pa.concat_tables([table, others.table], promote_options="default").take(order)
    return Grid(table, lines, delimiter)


def _cleaned(text: str) -> str:
    """Remove end-of-file marks and invisible characters, and give all lines one ending."""
    text = text.rstrip("\x1a\0").replace("\ufeff", "").replace("\u200b", "")
    text = re.sub("\r+\n|\r", "\n", text) if "\r" in text else text
    for pattern, cause in _DAMAGE.items():
        if pattern[0] in text and (found := re.search(pattern, text)):
            row = text.count("\n", 0, found.start()) + 1
            raise ValueError(f"row {row} {cause}")
    return text


def _sample(text: str) -> str:
    """Return the first lines that are neither comments nor GEO's descriptions."""
    lines = [line[0] for line in islice(re.finditer(r"(?m)^(?![#!]).*\S.*", text), 2 * SAMPLE)]
    longest = max(map(len, lines), default=1)
    return "\n".join(lines[: max(_SAMPLE_LENGTH // longest, _FEWEST_SAMPLED)])


def cut_text(text: str, options: FileOptions, notes: list[str], may_be_one_column: bool = False) -> Grid:
    """Rows that the options skip are emptied, so that the others keep their numbers."""
    csv.field_size_limit(_BLOCK)
    text = _cleaned(text)
    declared = re.match(r'"?sep=([ -~\t])"? *\n', text, re.IGNORECASE)
    if skipped := options.skip_rows or bool(declared):
        text = re.sub(r".*\n|.+", "\n", text, count=skipped)
    if options.comment:
        text = re.sub(f"(?m)^{re.escape(options.comment)}.*", "", text)
    sample = _sample(text)
    delimiter = options.delimiter or (declared[1] if declared else "")
    if not delimiter and may_be_one_column and _is_one_column(text):
        notes.append("read one column, whose commas are decimal marks; --delimiter , reads two")
        delimiter = "|"
    delimiter = delimiter or _guess_delimiter(sample, may_be_one_column)
    width = _usual_width(sample, delimiter)[0]
    if delimiter == " ":
        text = _tabbed_names_quoted(text, width)
    # A last row of our own shows whether every quotation mark is closed.
    end = "\n" * (not text.endswith("\n")) + delimiter * width + "\0"
    # Arrow encodes several times as fast as Python does.
    encoded = pa.array([_as_csv(text, delimiter), end], "large_string").buffers()[-1]
    longest = max(map(len, sample.split("\n")))
    block = min(max(_BLOCK_ROWS * longest, _SMALL_BLOCK), _BLOCK)
    del text
    lines = int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
    check_cells(lines * width)
    return _cut(encoded, delimiter, width, block)
