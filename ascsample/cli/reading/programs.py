"""What is particular to the tables that laboratory programs write."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Row, listed, padded, readings
from .grid import UNASSIGNED, Grid, Table

_MOST_ANNOTATION = 20  # columns at the left, among which a layout's annotation is sought


def _gct_table(grid: Grid) -> Table:
    """The second line counts the rows, the samples, and in version 1.3 the annotations of each."""
    top = grid[:3].rows()
    sizes = " ".join(top[1]).split() if len(top) == 3 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise ValueError(
            "it begins as GCT does, but its second row does not hold 2 or 4 sizes above a header"
        )
    annotations, descriptions = map(int, sizes[2:] or ("1", "0"))
    start = 3 + descriptions
    if (rows := len(grid[start:])) < int(sizes[0]):
        raise ValueError(
            f"its second row promises {sizes[0]} rows of values, but it has {rows}; "
            "if it is not cut short, correct that number"
        )
    return Table(
        grid=grid[np.r_[2, start : len(grid)]],
        described=grid[3:start].rows(),
        aside=_annotation("GCT", top[2][: 1 + annotations]),
    )


def _characteristics(rows: list[Row]) -> list[Row]:
    """Give each tag of GEO's "tag: value" cells a row. Samples may list their tags in different orders."""
    by_tag: dict[str, Row] = {}
    for row in rows:
        if not row[0].startswith("!Sample_characteristics"):
            continue
        channel = ":ch2" if row[0].endswith("_ch2") else ""  # a two-colour array holds two samples
        for place, cell in enumerate(row):
            tag, colon, value = cell.partition(":")
            if colon:
                name = tag.strip() + channel
                by_tag.setdefault(name, padded([name], len(row)))[place] = value.strip()
    return list(by_tag.values())


def _series_table(grid: Grid) -> Table:
    body = grid[~grid.begins_with("!")]
    if len(body) < 2:
        raise ValueError("this series matrix holds no values; GEO keeps those of sequencing in other files")
    rows = [padded(row, grid.width) for row in grid[grid.begins_with("!Sample_")].rows()]
    return Table(grid=body, described=rows + _characteristics(rows), aside=_annotation("GEO", ["ID_REF"]))


def _data_section(grid: Grid) -> Table:
    """The sections of a sequencer's sample sheet begin with lines such as [Reads] and [BCLConvert_Data]."""
    titles = grid.texts(0)
    starts = np.flatnonzero(grid.begins_with("[")).tolist()
    for start, stop in pairwise([*starts, len(grid)]):
        if titles[start].endswith("Data]") and stop > start + 1:
            return Table(grid=grid[start + 1 : stop])
    raise ValueError("it begins as Illumina's sample sheet does, but has no rows under [Data]")


class Gap(NamedTuple):
    """A code for a missing value. With `beside`, it is one only where those are the column's other values."""

    columns: str  # a pattern for their names
    code: float
    beside: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Layout:
    """It is known by its first cell, by a header that holds its annotation, or by a counter."""

    program: str
    first_cell: str = ""
    unwrap: Callable[[Grid], Table] | None = None  # takes the table out of the lines around it
    described_gap: str = ""  # in the rows that describe the samples
    annotation: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    counters: tuple[str, ...] = ()  # of the reads that belong to no gene


_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_PEDIGREE = ("IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_PEDIGREE_GAPS = (Gap("SEX", 0), Gap("PHENOTYPE", -9), Gap("PHENOTYPE", 0, beside=(1, 2)))
LAYOUTS = (  # the first that fits is taken
    Layout(program="GCT", first_cell=r"#1\.[23]", unwrap=_gct_table, described_gap="-666"),
    Layout(program="GEO", first_cell=r"!(Series|Sample)_\w+", unwrap=_series_table),
    Layout(program="Illumina", first_cell=r"\[Header\]", unwrap=_data_section),
    Layout(program="featureCounts", annotation=("Geneid", "Chr", "Start", "End", "Strand", "Length")),
    Layout(program="PLINK", annotation=("FID", *_PEDIGREE), gaps=_PEDIGREE_GAPS),  # .raw
    Layout(program="PLINK", annotation=_PEDIGREE, gaps=_PEDIGREE_GAPS),
    Layout(program="PLINK", annotation=("CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT")),  # .traw
    Layout(program="PLINK", annotation=("FID", "IID"), gaps=(Gap(".*", -9),)),  # phenotypes and covariates
    Layout(program="mothur", annotation=("label", "Group", "numOtus")),
    Layout(program="HTSeq", counters=tuple(f"__{name}" for name in _HTSEQ)),
    Layout(program="HTSeq", counters=tuple(f"X__{name}" for name in _HTSEQ)),  # as R renames columns
    Layout(program="HTSeq", counters=_HTSEQ),  # as old versions wrote them
    Layout(program="STAR", counters=("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")),
)
_COUNTERS = {name for layout in LAYOUTS for name in layout.counters}


def _annotation(program: str, names: Row) -> dict[str, str]:
    return dict.fromkeys(names, f"annotation in the layout of {program}")


def unwrapped(grid: Grid) -> Table:
    """Return the table without the lines that a known program puts around it."""
    first_cell = grid[:1].texts(0)[0]
    for layout in LAYOUTS:
        if layout.unwrap and re.fullmatch(layout.first_cell, first_cell):
            table = layout.unwrap(grid)
            described = [
                ["" if cell == layout.described_gap else cell for cell in row] for row in table.described
            ]
            return replace(table, described=described)
    return Table(grid=grid)


def _with_gaps(name: str, cells: Any, gaps: tuple[Gap, ...]) -> Any:
    for gap in (gap for gap in gaps if re.fullmatch(gap.columns, name, re.IGNORECASE)):
        found = {cell: readings(str(cell).strip()).get(".") for cell in pc.unique(cells).to_pylist()}
        numbers = {cell: number.value for cell, number in found.items() if number}
        codes = [cell for cell, number in numbers.items() if number == gap.code]
        if codes and (not gap.beside or set(numbers.values()) == {gap.code, *gap.beside}):
            cells = pc.if_else(pc.is_in(cells, pa.array(codes)), None, cells)
    return cells


def with_annotation(table: Table) -> Table:
    """If the header is that of a known program, set its annotation aside and empty its codes for a gap."""
    written = {name.upper().removeprefix("#"): name for name in table.header[:_MOST_ANNOTATION]}
    for layout in LAYOUTS:
        names = [written.get(name.upper(), "") for name in layout.annotation]
        if names and all(names):
            grid = table.grid
            if layout.gaps:
                pairs = zip(table.header, grid.table.columns, strict=False)
                columns = (_with_gaps(name, cells, layout.gaps) for name, cells in pairs)
                grid = replace(grid, table=Grid.of(columns).table)
            return replace(table, grid=grid, aside={**table.aside, **_annotation(layout.program, names)})
    return table


def _counters_among(names: Row) -> list[str]:
    """One without an underscore is a plain word, and proves nothing alone."""
    found = list(filter(_COUNTERS.__contains__, names))
    return found if "_" in "".join(found) else []


def without_counters(table: Table, notes: list[str]) -> Table:
    """The counters stand among the genes, whether those are the columns or the rows."""
    grid = table.grid
    names = grid.texts(0) if grid.column(0).type == "string" else []
    if rows := _counters_among(names):
        notes.append(f"skipped the rows {listed(rows)}: each is {UNASSIGNED}")
        grid = grid[~np.isin(names, rows)]
    if not grid:
        raise ValueError(f"each of its rows is {UNASSIGNED}")
    columns = dict.fromkeys(_counters_among(table.header), UNASSIGNED)
    return replace(table, grid=grid, aside={**table.aside, **columns})
