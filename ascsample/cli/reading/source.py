"""The way from a file to a `Sheet`, step by step."""

from collections.abc import Callable, Collection
from dataclasses import replace

import pyarrow as pa

from . import FileOptions
from .formats import failing_as, open_table
from .grid import Grid
from .layout import trimmed, with_header, without_margins
from .programs import unwrapped, with_annotation, without_counters
from .samples import join, lie_in_columns, sample_names
from .sheet import Sheet
from .turning import turned


def _read_samples(options: FileOptions, hints: Collection[str | None]) -> Sheet | None:
    """The flags are about the table, but a user has no other way to name the sheet's encoding or mark."""
    if options.samples is None:
        return None
    own = FileOptions(encoding=options.encoding, decimal=options.decimal, header="yes")
    samples = read_sheet(options.samples, own, hints)
    samples.may_be_turned = False
    return samples


def read_sheet(
    name: str,
    options: FileOptions,
    hints: Collection[str | None] = (),
    rearrange: Callable[[Grid, list[str]], Grid] = lambda grid, notes: grid,
) -> Sheet:
    """Read the file `name`, or standard input for "-", and join its sample sheet if the options name one.

    `hints` are names to expect in its header. `rearrange` may rewrite the rows before the header is sought.
    """
    source = "standard input" if name == "-" else name
    if name == options.samples:
        raise ValueError(f"--samples must name another file than the table, got {source} for both")
    samples = _read_samples(options, hints)
    expected = {hint.casefold() for hint in hints if hint}
    notes: list[str] = []
    with failing_as(source, ValueError):
        table = open_table(name, options, notes, may_be_one_column=not expected)
        if not table.is_typed:
            table = unwrapped(rearrange(trimmed(table.grid, options), notes))
            table = without_margins(table, options, expected, notes)
        if samples and not options.transpose:
            options = replace(options, transpose=lie_in_columns(table, samples))
        if not table.is_typed:
            table = with_header(table, options, expected, notes)
        table = with_annotation(table)
        if options.transpose and table.header:
            names = sample_names(samples) if samples else []
            table, options = turned(table, options, expected, names, notes)
        table = without_counters(table, notes)
    pa.default_memory_pool().release_unused()  # room for the matrix of numbers
    sheet = Sheet(source, table, options, notes)
    if samples:
        join(sheet, samples)
    return sheet
