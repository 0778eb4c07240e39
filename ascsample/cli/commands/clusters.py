"""`ascsample clusters`: choose the number of clusters in a table."""

import argparse

import numpy as np
import pandas as pd

from ..._core.results import Table
from ...structure.clusters.selection import SHAPES, select_clusters
from .. import common, measured
from ..common import whole_number

_UNEVEN = 20  # a column with so many times the median spread all but decides the distances


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measured.add_file_arguments(parser)
    common.add_counts_flag(parser)
    parser.add_argument("--max-clusters", type=whole_number, metavar="K", help="default 8 to 64, as needed")
    parser.add_argument("--shape", choices=SHAPES, default="round", help="of the clusters (default round)")
    parser.add_argument("--standardize", action="store_true", help="give every column the variance 1 first")
    parser.add_argument(
        "--draws",
        type=whole_number,
        default=10,
        help="k-means starts anew for every five (default 10)",
    )
    common.add_output_flags(parser, "each row's cluster", "capacity against the number of clusters")


def run(arguments: argparse.Namespace) -> None:
    data = measured.read_measurements(arguments, arguments.counts)
    tables = data.tables
    spreads = np.vstack(data.tables).std(axis=0)
    varying = np.ptp(np.vstack(tables), axis=0) > 0
    if arguments.standardize:
        tables = [table / np.where(varying, spreads, 1.0) for table in tables]
    elif (
        arguments.shape == "round" and varying.any() and spreads.max() > _UNEVEN * np.median(spreads[varying])
    ):
        data.notes.append(
            f"the column {data.names[spreads.argmax()]!r} outweighs the others; consider --standardize"
        )
    options = {name: getattr(arguments, name) for name in ("max_clusters", "shape", "draws", "workers")}
    named = (pd.DataFrame(table, columns=data.names) for table in tables)
    selection = select_clusters(*named, **options, counts=False, rng=arguments.seed, progress=True)
    rows = zip(data.row_names or range(1, len(tables[0]) + 1), selection.labels.tolist(), strict=True)
    files = common.save_table(arguments.out, Table(("row", "cluster"), tuple(rows)))
    files += measured.save_selection_plot(selection, arguments.plot)
    choice = measured.selection_text(selection, selection.raw_capacity)
    sizes = f"sizes: {', '.join(map(str, np.bincount(selection.labels)))}"
    result = measured.selection_data(selection) | {
        "raw_capacity": selection.raw_capacity,
        "labels": selection.labels,
        "skipped": data.skipped,
    }
    common.report(arguments, "\n".join([*data.lines, *choice, sizes]), result, files, data.notes)
